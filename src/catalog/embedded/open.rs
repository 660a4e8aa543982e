//! Opens a catalog file, making or upgrading it as needed. A file that is not ours to change is left as it was.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use crate::error::{Error, Kind, Result};

/// "owlt", in the SQLite header.
const APPLICATION_ID: i32 = 0x6f77_6c74;

/// A file's format version is the number of these that it has been through.
const MIGRATIONS: &[&str] = &[include_str!("schema.sql"), include_str!("server.sql")];

/// How long to wait for another process's transaction.
const PATIENCE: Duration = Duration::from_secs(300);

pub(super) fn in_memory() -> Result<Connection> {
    let mut connection = Connection::open_in_memory()?;
    migrate(&mut connection, Path::new(":memory:"))?;
    Ok(connection)
}

pub(super) fn file(path: &Path) -> Result<Connection> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(|cause| cannot_open(path).caused_by(cause))?;
    }
    // SQLite takes a file of one byte for an empty one.
    if fs::metadata(path).is_ok_and(|found| found.len() == 1) {
        return Err(foreign(path));
    }
    let has_log = super::beside(path, "-wal").exists();
    let mut connection = connect(path, OpenFlags::SQLITE_OPEN_CREATE)?;
    // Closing would fold another program's log into its database.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
    if version(&connection, path)? < MIGRATIONS.len() {
        migrate(&mut connection, path)?;
    }
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    use_log(&connection).map_err(|cause| cannot_open(path).caused_by(cause))?;
    Ok(connection)
}

/// A connection with no checks, for a file that has passed them.
pub(super) fn connect(path: &Path, extra: OpenFlags) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX | extra;
    let connection = Connection::open_with_flags(path, flags).map_err(|cause| cannot_open(path).caused_by(cause))?;
    connection.busy_timeout(PATIENCE)?;
    Ok(connection)
}

/// The format version, which is 0 for an empty file.
fn version(connection: &Connection, path: &Path) -> Result<usize> {
    let header = connection.query_row(
        "SELECT * FROM pragma_application_id, pragma_user_version, pragma_schema_version",
        [],
        |row| <(i32, i32, i32)>::try_from(row),
    );
    match header {
        Ok((0, 0, 0)) => Ok(0),
        Ok((APPLICATION_ID, found, _)) => {
            usize::try_from(found).ok().filter(|found| *found <= MIGRATIONS.len()).ok_or_else(|| {
                let (path, known) = (path.display(), MIGRATIONS.len());
                Kind::HiveMetastoreError
                    .error(format!("the catalog {path} is from a newer owlet: its format is {found}, not {known}"))
                    .hint("upgrade owlet, or name another file with --catalog")
            })
        }
        Err(cause) if cause.sqlite_error_code() != Some(ErrorCode::NotADatabase) => {
            Err(cannot_open(path).caused_by(cause))
        }
        _ => Err(foreign(path)),
    }
}

fn migrate(connection: &mut Connection, path: &Path) -> Result<()> {
    let transaction = connection
        .transaction_with_behavior(TransactionBehavior::Immediate)
        .map_err(|cause| cannot_open(path).caused_by(cause))?;
    // Read again under the lock: another process may have come first.
    for migration in MIGRATIONS.iter().skip(version(&transaction, path)?) {
        transaction.execute_batch(migration)?;
    }
    let current = MIGRATIONS.len();
    transaction.execute_batch(&format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {current}"))?;
    Ok(transaction.commit()?)
}

/// Turns on the write-ahead log. SQLite does not wait for the lock that this takes, so we do.
fn use_log(connection: &Connection) -> rusqlite::Result<()> {
    let began = Instant::now();
    loop {
        match connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL") {
            Err(cause) if cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && began.elapsed() < PATIENCE => {
                std::thread::sleep(Duration::from_millis(rand::random_range(1..10)));
            }
            outcome => return outcome,
        }
    }
}

pub(super) fn cannot_open(path: &Path) -> Error {
    Kind::HiveMetastoreError.error(format!("cannot open the catalog {}", path.display()))
}

fn foreign(path: &Path) -> Error {
    Kind::HiveMetastoreError
        .error(format!("{} is not an owlet catalog", path.display()))
        .hint("name another file with --catalog; one that does not exist is made")
}
