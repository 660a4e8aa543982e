//! The catalog in one SQLite file, which any number of processes may use at once.
//!
//! Readers never wait. Writers take turns, and a commit is on disk before it returns.

mod crawls;
mod lease;
mod open;
mod partitions;
mod records;
mod seek;
mod shared;
mod tables;
#[cfg(test)]
mod tests;
mod writes;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use rusqlite::{Connection, OpenFlags, OptionalExtension, ToSql, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::partitions::{Cursor, Store};
use self::shared::Shared;
use super::refusals::conflict;
use super::*;

#[derive(Debug)]
pub(crate) struct Embedded {
    db: Shared,
    /// Absent for a catalog in memory.
    path: Option<PathBuf>,
    leased: lease::Names,
}

impl Embedded {
    /// Makes the file, and its folder, if they are not there.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let unreachable = |cause| open::cannot_open(path).caused_by(cause);
        let connection = open::file(&std::path::absolute(path).map_err(unreachable)?)?;
        let path = Some(path.canonicalize().map_err(unreachable)?);
        Ok(Self { db: Shared::new(connection, path.clone()), path, leased: lease::Names::default() })
    }

    pub(crate) fn in_memory() -> Result<Self> {
        Ok(Self { db: Shared::new(open::in_memory()?, None), path: None, leased: lease::Names::default() })
    }
}

#[async_trait]
impl Catalog for Embedded {
    async fn databases(&self) -> Result<Vec<Database>> {
        self.db.run(|db| definitions(db, "SELECT definition FROM databases ORDER BY name", &[])).await
    }

    async fn database(&self, name: &str) -> Result<Option<Database>> {
        let name = name.to_owned();
        self.db.run(move |db| tables::find_database(db, &name)).await
    }

    async fn table_names(&self, database: &str) -> Result<Vec<String>> {
        let database = database.to_owned();
        self.db.run(move |db| tables::names(db, &database)).await
    }

    async fn tables(&self, database: &str) -> Result<Vec<Arc<Table>>> {
        let (select, database) =
            ("SELECT definition FROM tables WHERE database = ? ORDER BY name", database.to_owned());
        self.db.run(move |db| definitions(db, select, &[&database])).await
    }

    async fn table(&self, name: &TableName) -> Result<Option<Arc<Table>>> {
        let name = name.clone();
        self.db.run(move |db| Ok(tables::find(db, &name)?.map(|(_, table)| table))).await
    }

    async fn partition_count(&self, table: &Table) -> Result<Option<u64>> {
        let (select, name) = ("SELECT partition_count FROM tables WHERE database = ? AND name = ?", table.name.clone());
        let count = self.db.run(move |db| {
            Ok(db.query_row(select, [name.database, name.table], |row| row.get::<_, i64>(0)).optional()?)
        });
        Ok(Some(count.await?.unwrap_or(0).unsigned_abs()))
    }

    fn partitions(&self, table: &Table, filter: &PartitionFilter) -> Partitions {
        let (shared, path, table, filter) = (self.db.clone(), self.path.clone(), table.clone(), filter.clone());
        let start = async move {
            // With a transaction of its own, every page is of one moment, however slowly they are asked for.
            let (db, begin) = match path {
                Some(path) => (Shared::new(open::connect(&path, OpenFlags::empty())?, None), "BEGIN"),
                None => (shared, ""),
            };
            let store = db.run(move |db| {
                db.execute_batch(begin)?;
                Store::of(db, &table)
            });
            let cursor = Cursor::new(store.await?, filter);
            Ok::<_, Error>(stream::try_unfold((db, cursor), next_page))
        };
        stream::once(start).try_flatten().boxed()
    }

    fn index_for(&self, table: &Table, filter: &PartitionFilter) -> Option<PartitionIndex> {
        seek::Order::best(table, filter).map(|order| order.index)
    }

    async fn partitions_named(&self, table: &Table, values: Vec<Vec<String>>) -> Result<Vec<Partition>> {
        let table = table.clone();
        let work = move |db: &mut Connection| {
            let db = db.transaction()?;
            let mut store = Store::of(&db, &table)?;
            values.iter().filter_map(|values| store.get(&db, values).transpose()).collect()
        };
        self.db.run(work).await
    }

    async fn locations_in_use(&self, table: &Table, locations: Vec<String>) -> Result<HashSet<String>> {
        let table = table.clone();
        let work = move |db: &mut Connection| {
            let db = db.transaction()?;
            Store::of(&db, &table)?.in_use(&db, locations)
        };
        self.db.run(work).await
    }

    async fn mounts(&self) -> Result<Vec<Mount>> {
        let work = |db: &mut Connection| {
            let mut select = db.prepare_cached("SELECT prefix, folder FROM mounts ORDER BY prefix")?;
            let mounts = select
                .query_map([], |row| Ok(Mount { prefix: row.get(0)?, folder: row.get::<_, String>(1)?.into() }))?;
            Ok(mounts.collect::<Result<_, _>>()?)
        };
        self.db.run(work).await
    }

    async fn commit(&self, changes: Vec<Change>) -> Result<()> {
        let work = move |db: &mut Connection| {
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            changes.iter().try_for_each(|change| apply(&transaction, change))?;
            records::sweep(&transaction, &changes)?;
            Ok(transaction.commit()?)
        };
        self.db.write(work).await
    }

    async fn lease(&self, name: &str) -> Result<Option<Lease>> {
        let Some(path) = &self.path else { return Ok(self.leased.take(name)) };
        let folder = beside(path, "-locks");
        lease::on_file(&folder, name).map_err(|cause| {
            Kind::HiveMetastoreError.error(format!("cannot take a lock in {}", folder.display())).caused_by(cause)
        })
    }

    async fn pending_writes(&self) -> Result<Vec<PendingWrite>> {
        self.db.run(|db| writes::pending(db)).await
    }

    async fn write_clock(&self) -> Result<u64> {
        Ok(self.db.run(|db| writes::clock(db)).await?.cast_unsigned())
    }

    async fn write_uncommitted_at(&self, id: WriteId, clock: u64) -> Result<bool> {
        self.db.run(move |db| writes::uncommitted_at(db, id, clock.cast_signed())).await
    }

    async fn crawlers(&self) -> Result<Vec<Crawler>> {
        self.db.run(|db| definitions(db, "SELECT definition FROM crawlers ORDER BY name", &[])).await
    }

    async fn crawls(&self) -> Result<Vec<Crawl>> {
        self.db.run(|db| definitions(db, "SELECT definition FROM crawls ORDER BY rowid DESC", &[])).await
    }

    async fn crawl_changes(&self, crawl_id: &str) -> Result<Vec<CrawlChanges>> {
        let (select, id) =
            ("SELECT definition FROM crawl_changes WHERE crawl_id = ? ORDER BY rowid", crawl_id.to_owned());
        self.db.run(move |db| definitions(db, select, &[&id])).await
    }

    async fn claimed_tables(&self, owner: &str, _: &str) -> Result<Vec<(Arc<Table>, String)>> {
        let owner = owner.to_owned();
        self.db.run(move |db| crawls::claimed(db, &owner)).await
    }

    async fn crawl_notes(&self, scope: i64, keys: Option<Vec<String>>) -> Result<Vec<(String, String)>> {
        self.db.run(move |db| crawls::notes(db, scope, keys)).await
    }

    async fn crawls_of(&self, crawler: &str, size: usize) -> Result<Vec<Crawl>> {
        let select = "SELECT definition FROM crawls WHERE definition ->> 'crawler' = ? ORDER BY rowid DESC LIMIT ?";
        let crawler = crawler.to_owned();
        self.db.run(move |db| definitions(db, select, &[&crawler, &signed(size)])).await
    }

    async fn table_page(&self, database: &str, after: &str, size: usize) -> Result<Vec<Arc<Table>>> {
        let select = "SELECT definition FROM tables WHERE database = ? AND name > ? ORDER BY name LIMIT ?";
        let (database, after) = (database.to_owned(), after.to_owned());
        self.db.run(move |db| definitions(db, select, &[&database, &after, &signed(size)])).await
    }

    async fn partition_page(&self, table: &Table, request: PageRequest) -> Result<(Vec<Partition>, Option<Bookmark>)> {
        let table = table.clone();
        let work = move |db: &mut Connection| {
            let db = db.transaction()?;
            Cursor::one_page(&db, Store::of(&db, &table)?, request)
        };
        self.db.run(work).await
    }

    async fn table_versions(&self, name: &TableName, newest: u64, size: usize) -> Result<Vec<Arc<Table>>> {
        let name = name.clone();
        self.db.run(move |db| tables::versions(&*db.transaction()?, &name, newest, size)).await
    }

    async fn records(&self, shelf: &Shelf) -> Result<Vec<(String, String)>> {
        let shelf = shelf.clone();
        self.db.run(move |db| records::all(db, &shelf)).await
    }

    async fn record(&self, shelf: &Shelf, key: &str) -> Result<Option<String>> {
        let (shelf, key) = (shelf.clone(), key.to_owned());
        self.db.run(move |db| records::get(db, &shelf, &key)).await
    }
}

async fn next_page((db, mut cursor): (Shared, Cursor)) -> Result<Option<(Vec<Partition>, (Shared, Cursor))>> {
    if cursor.is_done() {
        return Ok(None);
    }
    let (page, cursor) = db.run(move |db| Ok((cursor.next_page(db, &|_| Ok(true))?, cursor))).await?;
    Ok((!page.is_empty()).then_some((page, (db, cursor))))
}

fn apply(db: &Connection, change: &Change) -> Result<()> {
    match change {
        Change::CreateDatabase(database) => tables::create_database(db, database),
        Change::UpdateDatabase { old, new } => tables::update_database(db, old, new),
        Change::DropDatabase { name, cascade } => tables::drop_database(db, name, *cascade),
        Change::CreateTable(table) => tables::create_table(db, table),
        Change::UpdateTable { old, new } => tables::update_table(db, old, new),
        Change::DropTable(name) => tables::drop_table(db, name),
        Change::DropTableVersion { table, version } => tables::drop_version(db, table, *version),
        Change::AddPartitions { table, partitions, existing } => Store::of(db, table)?.add(db, partitions, *existing),
        Change::DropPartitions { table, partitions } => Store::of(db, table)?.remove(db, partitions),
        Change::Redescribe { table, edit } => Store::of(db, table)?.redescribe(db, edit),
        Change::Mount(Mount { prefix, folder }) => {
            db.execute("REPLACE INTO mounts VALUES (?, ?)", (prefix, folder.to_string_lossy()))?;
            Ok(())
        }
        Change::Unmount { prefix } => match db.execute("DELETE FROM mounts WHERE prefix = ?", [prefix])? {
            0 => Err(Kind::NotFound
                .error(format!("the catalog has no mount of {prefix}"))
                .hint("SHOW MOUNTS lists them")),
            _ => Ok(()),
        },
        Change::BeginWrite(id) => writes::begin(db, *id),
        Change::NoteWrite { id, locations } => writes::note(db, *id, locations),
        Change::CommitWrite(id) => writes::finish(db, *id, true),
        Change::AbandonWrite(id) => writes::finish(db, *id, false),
        Change::CreateCrawler(crawler) => crawls::create(db, crawler),
        Change::DropCrawler(crawler) => crawls::remove(db, crawler),
        Change::BeginCrawl(crawl) => crawls::begin(db, crawl),
        Change::EndCrawl { crawl, changes } => crawls::end(db, crawl, changes),
        Change::ClaimTable { table, owner, note } => crawls::claim(db, table, owner, note),
        Change::Remember { scope, notes } => crawls::remember(db, *scope, notes),
        Change::Forget { scope } => crawls::forget(db, *scope),
        Change::SetRecord { shelf, key, text, expect } => records::set(db, shelf, key, text.as_deref(), *expect),
    }
}

fn texts(db: &Connection, select: &str, arguments: &[&dyn ToSql]) -> Result<Vec<String>> {
    Ok(db.prepare_cached(select)?.query_map(arguments, |row| row.get(0))?.collect::<Result<_, _>>()?)
}

fn definitions<T: DeserializeOwned>(db: &Connection, select: &str, arguments: &[&dyn ToSql]) -> Result<Vec<T>> {
    texts(db, select, arguments)?.iter().map(|text| decode(text)).collect()
}

fn encode(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|cause| Error::internal("cannot store a definition").caused_by(cause))
}

fn decode<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|cause| damaged().caused_by(cause))
}

/// A bound, as SQLite takes it.
fn signed(bound: impl TryInto<i64>) -> i64 {
    bound.try_into().unwrap_or(i64::MAX)
}

fn now() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

/// The name of a file that goes with the catalog's.
fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn damaged() -> Error {
    Kind::HiveMetastoreError.error("the catalog is damaged")
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        Kind::HiveMetastoreError.error("cannot read or write the catalog").caused_by(cause)
    }
}
