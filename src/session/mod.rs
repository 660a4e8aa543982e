//! The one way in: the text of a statement goes in, and rows, notices and statistics come out.
//!
//! A session keeps what lasts from one statement to the next, gives each a fresh [`Context`], and hands it to the
//! layer that knows its kind. It prints nothing.

mod options;
mod workers;

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use chrono::{DateTime, Utc};
use datafusion::execution::runtime_env::RuntimeEnv;
use futures::FutureExt;
use futures::future::BoxFuture;
use tempfile::TempDir;

pub use self::options::Options;
use self::workers::Workers;
pub(crate) use self::workers::{STACK_BYTES, panic_error};
use crate::catalog::{Catalog, Embedded, Glue, WriteSnapshot};
use crate::context::{Cluster, Context};
use crate::error::{Kind, Result};
use crate::query::{self, Prepared};
use crate::report::Report;
use crate::rows::Rows;
use crate::sql::{self, Statement};
use crate::storage::{Access, Location, Mount, Storage};

/// A catalog, a current database and the threads that run statements. Clones are the same session.
///
/// Its futures and streams work under any executor.
#[derive(Clone)]
pub struct Session {
    shared: Arc<Shared>,
    workers: Workers,
}

struct Shared {
    catalog: Arc<dyn Catalog>,
    storage: Storage,
    mounts: Vec<Mount>,
    /// If given, the only local folders in reach beside the mounts and the warehouse.
    allowed: Option<Vec<PathBuf>>,
    threads: usize,
    memory: Arc<RuntimeEnv>,
    warehouse: Option<Location>,
    cluster: Option<Arc<dyn Cluster>>,
    /// Holds the warehouse of a catalog in memory, whose tables end with it.
    _scratch: Option<TempDir>,
    settings: Mutex<Settings>,
    prepared: Mutex<Prepared>,
}

#[derive(Clone)]
struct Settings {
    database: String,
    strict: bool,
    clock: Option<DateTime<Utc>>,
}

impl Session {
    /// Opens the catalog and starts the threads. Nothing remote is touched until a statement needs it.
    pub fn open(options: Options) -> Result<Self> {
        Self::open_on(None, options)
    }

    /// The same, with queries run on a cluster if one is given.
    pub(crate) fn open_on(cluster: Option<Arc<dyn Cluster>>, options: Options) -> Result<Self> {
        let threads = options.thread_count()?;
        let mounts = options.mounts.iter().map(|(prefix, folder)| Mount::new(prefix, folder)).collect::<Result<_>>()?;
        let storage = Storage::new(Access {
            allow_remote: options.allow_remote,
            unsigned: options.unsigned,
            writable: options.writable.clone(),
        });
        let catalog: Arc<dyn Catalog> = match &options.catalog {
            folder if options.glue => Arc::new(Glue::new(storage.clone(), folder.clone())),
            Some(file) => Arc::new(Embedded::open(file)?),
            None => Arc::new(Embedded::in_memory()?),
        };
        let (scratch, warehouse) = match &options.catalog {
            // Nobody else who uses Glue could read a table on this machine.
            _ if options.glue && options.writable.is_none() => (None, None),
            Some(file) => (None, Some(file.with_extension("tables"))),
            None => {
                let parent = options.writable.clone().unwrap_or_else(std::env::temp_dir);
                // Without a folder for temporary files, only a new table that names no location fails.
                let scratch = private_folder(&parent).ok();
                let warehouse = scratch.as_ref().map(|scratch| scratch.path().to_owned());
                (scratch, warehouse)
            }
        };
        let shared = Shared {
            catalog,
            memory: options.memory()?,
            storage,
            mounts,
            allowed: options.allowed,
            threads,
            warehouse: warehouse.and_then(|folder| Location::parse(folder.to_str()?).ok()),
            cluster,
            _scratch: scratch,
            prepared: Mutex::default(),
            settings: Mutex::new(Settings {
                database: options.database.to_lowercase(),
                strict: options.strict,
                clock: None,
            }),
        };
        Ok(Self { shared: Arc::new(shared), workers: Workers::start(threads)? })
    }

    /// Runs one statement, when the result is awaited. [`statements`] cuts a script into statements.
    pub fn execute(&self, statement: &str) -> Execution {
        let report = Arc::<Report>::default();
        let work = self.shared.clone().run(statement.to_owned(), report.clone());
        let session = self.clone();
        let outcome = async move {
            let rows = session.workers.spawn(work).await?;
            Ok(rows.map(|rows| Rows {
                columns: rows.columns,
                batches: session.workers.drive(rows.batches, session.shared),
            }))
        };
        Execution { report, outcome: outcome.boxed() }
    }

    /// The database that unqualified names are in.
    pub fn database(&self) -> String {
        self.shared.settings().database.clone()
    }

    /// Fixes the moment that `now()` and projected ranges see, or with `None` goes back to the real time.
    pub fn set_clock(&self, now: Option<DateTime<Utc>>) {
        self.shared.settings().clock = now;
    }

    /// Sets whether to refuse whatever Athena would refuse.
    pub fn set_strict(&self, strict: bool) {
        self.shared.settings().strict = strict;
    }

    pub(crate) fn threads(&self) -> usize {
        self.shared.threads
    }

    pub(crate) fn catalog(&self) -> &Arc<dyn Catalog> {
        &self.shared.catalog
    }

    /// Storage as the next statement would see it.
    pub(crate) async fn storage(&self) -> Result<Storage> {
        self.shared.storage(Arc::default()).await
    }

    /// Fails on a local location that statements could not reach. Text that is no location reaches nothing, and passes.
    pub(crate) async fn check_location(&self, text: &str) -> Result<()> {
        match Location::parse(text) {
            Ok(location) if !location.is_s3() => self.storage().await?.check_reach(&location),
            _ => Ok(()),
        }
    }

    /// Starts work on the session's threads, with a statement's context. Dropping the future stops it.
    pub(crate) fn spawn<T, F>(
        &self,
        report: Arc<Report>,
        work: impl FnOnce(Context) -> F + Send + 'static,
    ) -> BoxFuture<'static, Result<T>>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let shared = self.shared.clone();
        self.workers.spawn(async move { work(shared.context(report).await?).await }).boxed()
    }
}

impl Shared {
    fn settings(&self) -> MutexGuard<'_, Settings> {
        self.settings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The catalog's mounts are read each time, since another process may have changed them.
    async fn storage(&self, report: Arc<Report>) -> Result<Storage> {
        let kept = self.catalog.mounts().await?;
        let mut mounts = kept.iter().map(|it| Mount::new(&it.prefix, &it.folder)).collect::<Result<Vec<_>>>()?;
        mounts.extend_from_slice(&self.mounts);
        let storage = self.storage.for_statement(mounts, report);
        let Some(mut allowed) = self.allowed.clone() else { return Ok(storage) };
        allowed.extend(self.warehouse.iter().filter(|folder| !folder.is_s3()).map(|folder| folder.as_str().into()));
        Ok(storage.confined_to(&allowed))
    }

    async fn context(&self, report: Arc<Report>) -> Result<Context> {
        let Settings { database, strict, clock } = self.settings().clone();
        Ok(Context {
            catalog: self.catalog.clone(),
            storage: self.storage(report.clone()).await?,
            report,
            database,
            now: clock.unwrap_or_else(Utc::now),
            writes: Arc::new(WriteSnapshot::take(self.catalog.clone()).await?),
            strict,
            threads: self.threads,
            runtime: self.memory.clone(),
            warehouse: self.warehouse.clone(),
            cluster: self.cluster.clone(),
        })
    }

    async fn run(self: Arc<Self>, text: String, report: Arc<Report>) -> Result<Option<Rows>> {
        let statement = parse(&text)?;
        let context = self.context(report).await?;
        if context.strict {
            sql::check_athena_size(&text)?;
        }
        match statement {
            Statement::Use(name) => {
                let database = self.catalog.require_database(&name).await?;
                self.settings().database = database.name;
                Ok(None)
            }
            Statement::Ddl(statement) => crate::ddl::execute(statement, &context).await,
            Statement::Query(statement) => {
                let resolved = self.prepared.lock().unwrap_or_else(PoisonError::into_inner).resolve(*statement)?;
                match resolved {
                    None => Ok(None),
                    Some(statement) => run_query(statement, &context).await,
                }
            }
        }
    }
}

/// Runs a statement of the Trino side, once any EXECUTE has been replaced by what it names.
pub(crate) async fn run_query(statement: sql::query::Statement, context: &Context) -> Result<Option<Rows>> {
    match statement.is_write() {
        true => crate::write::execute(statement, context).await,
        false => query::execute(statement, context).await,
    }
}

/// Parses the one statement of a text. Places in errors count from the start of the text.
pub(crate) fn parse(text: &str) -> Result<Statement> {
    match &sql::split(text)[..] {
        [] => Err(Kind::SyntaxError.error("there is no statement to run")),
        [only] => sql::parse(&text[..only.offset + only.text.len()]),
        [_, second, ..] => Err(Kind::SyntaxError.error("only one statement can be run at a time").at(second.start)),
    }
}

/// A temporary folder that other users cannot read.
pub(crate) fn private_folder(parent: &std::path::Path) -> std::io::Result<TempDir> {
    tempfile::Builder::new().prefix("owlet.").permissions(PermissionsExt::from_mode(0o700)).tempdir_in(parent)
}

/// The statements of a script, without their semicolons.
pub fn statements(script: &str) -> Vec<&str> {
    sql::split(script).into_iter().map(|piece| piece.text).collect()
}

/// A statement under way. It gives rows, or `None` if it has none by nature. Dropping it or its rows cancels it.
#[must_use = "a statement runs only when awaited"]
pub struct Execution {
    report: Arc<Report>,
    outcome: BoxFuture<'static, Result<Option<Rows>>>,
}

impl Execution {
    /// The statement's counts and notices, which grow while it runs.
    pub fn report(&self) -> Arc<Report> {
        self.report.clone()
    }
}

impl Future for Execution {
    type Output = Result<Option<Rows>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut std::task::Context<'_>) -> Poll<Self::Output> {
        self.outcome.poll_unpin(context)
    }
}
