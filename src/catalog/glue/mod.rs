//! The AWS Glue Data Catalog as the catalog.
//!
//! | Step | Module |
//! |---|---|
//! | Signed calls, pages, and waiting out throttling | `client` |
//! | Partitions by a filter or by their values | `search`, `expression` |
//! | A commit as a series of calls that is safe to repeat | `commit`, `tables`, `partitions`, `crawlers` |
//!
//! Glue has no place for writes under way, leases, or a crawler's memory and history. Those are kept on this machine, in
//! an embedded catalog beside Glue.

mod client;
mod commit;
mod crawlers;
mod expression;
mod partitions;
mod search;
mod stored;
mod tables;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use futures::TryStreamExt;
use itertools::Itertools;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use twox_hash::XxHash3_64;

use self::client::Client;
use super::*;
use crate::storage::{Location, Storage};

/// How many batches of one statement are under way at once.
const CONCURRENT_CALLS: usize = 4;

#[derive(Debug)]
pub(crate) struct Glue {
    client: Client,
    folder: Option<PathBuf>,
    local: OnceCell<Embedded>,
}

impl Glue {
    /// The header of a call that is passed on, by which a server knows one that has come round to it again.
    pub(crate) const RELAYED: &str = "x-owlet-relayed";

    /// What Glue cannot hold goes into a file in `folder`, or without one lasts as long as this value.
    pub(crate) fn new(storage: Storage, folder: Option<PathBuf>) -> Self {
        Self { client: Client::new(storage), folder, local: OnceCell::new() }
    }

    /// Passes on another's call. A fault comes with Glue's name for it.
    pub(crate) async fn relay(&self, operation: &str, request: Json) -> Result<Vec<u8>, (String, Error)> {
        let reply = self.client.relaying().send(operation, &Value::Object(request)).await;
        reply.map(Vec::from).map_err(|failure| (failure.code.clone(), failure.into()))
    }

    async fn local(&self) -> Result<&Embedded> {
        let open = || async {
            let name = format!("{:016x}.db", XxHash3_64::oneshot(self.client.address().await?.as_bytes()));
            // A home folder that cannot be written to is no reason to refuse a query.
            let kept = self.folder.as_ref().and_then(|folder| Embedded::open(&folder.join(name)).ok());
            kept.map_or_else(Embedded::in_memory, Ok)
        };
        self.local.get_or_try_init(open).await
    }
}

/// A request about a table's partitions or indexes.
fn about_table(name: &TableName, mut request: Value) -> Value {
    request["DatabaseName"] = name.database.as_str().into();
    request["TableName"] = name.table.as_str().into();
    request
}

/// A location in our one spelling. Other writers end it with a slash, or begin it with `s3a://`.
fn folder(location: &str) -> String {
    Location::parse(location).map_or_else(|_| location.to_owned(), |folder| folder.to_string())
}

#[async_trait]
impl Catalog for Glue {
    async fn databases(&self) -> Result<Vec<Database>> {
        let listed = self.client.list("GetDatabases", json!({ "MaxResults": 100 }), "DatabaseList").await?;
        let databases: Vec<Database> = listed.into_iter().map(shape::read_database).try_collect()?;
        Ok(databases.into_iter().sorted_by(|a, b| a.name.cmp(&b.name)).collect())
    }

    async fn database(&self, name: &str) -> Result<Option<Database>> {
        let found = self.client.get("GetDatabase", &json!({ "Name": name }), "Database").await?;
        found.map(shape::read_database).transpose()
    }

    async fn table_names(&self, database: &str) -> Result<Vec<String>> {
        Ok(self.tables(database).await?.iter().map(|table| table.name.table.clone()).collect())
    }

    async fn tables(&self, database: &str) -> Result<Vec<Arc<Table>>> {
        Ok(stored::list(&self.client, database).await?.into_iter().map(|stored| Arc::new(stored.table)).collect())
    }

    async fn table(&self, name: &TableName) -> Result<Option<Arc<Table>>> {
        Ok(stored::get(&self.client, name).await?.map(|stored| Arc::new(stored.table)))
    }

    async fn with_indexes(&self, table: Arc<Table>) -> Result<Arc<Table>> {
        Ok(Arc::new(Table { indexes: stored::indexes(&self.client, &table).await?, ..Table::clone(&table) }))
    }

    fn as_glue(&self) -> Option<&Glue> {
        Some(self)
    }

    async fn partition_count(&self, _: &Table) -> Result<Option<u64>> {
        Ok(None)
    }

    fn partitions(&self, table: &Table, filter: &PartitionFilter) -> Partitions {
        search::partitions(&self.client, table, filter, true)
    }

    fn partitions_in_any_order(&self, table: &Table, filter: &PartitionFilter) -> Partitions {
        search::partitions(&self.client, table, filter, false)
    }

    /// Glue chooses for itself, and does not say which.
    fn index_for(&self, _: &Table, _: &PartitionFilter) -> Option<PartitionIndex> {
        None
    }

    async fn partitions_named(&self, table: &Table, values: Vec<Vec<String>>) -> Result<Vec<Partition>> {
        search::named(&self.client, table, &values).await
    }

    async fn locations_in_use(&self, table: &Table, locations: Vec<String>) -> Result<HashSet<String>> {
        let (mut unused, mut used) = (locations.into_iter().collect::<HashSet<_>>(), HashSet::new());
        let mut pages = self.partitions_in_any_order(table, &PartitionFilter::default());
        while !unused.is_empty()
            && let Some(page) = pages.try_next().await?
        {
            used.extend(page.iter().filter_map(|partition| unused.take(&folder(&partition.location))));
        }
        Ok(used)
    }

    async fn mounts(&self) -> Result<Vec<Mount>> {
        Ok(Vec::new())
    }

    async fn commit(&self, changes: Vec<Change>) -> Result<()> {
        commit::run(self, changes).await
    }

    async fn lease(&self, name: &str) -> Result<Option<Lease>> {
        self.local().await?.lease(name).await
    }

    async fn pending_writes(&self) -> Result<Vec<PendingWrite>> {
        self.local().await?.pending_writes().await
    }

    async fn write_clock(&self) -> Result<u64> {
        self.local().await?.write_clock().await
    }

    async fn write_uncommitted_at(&self, id: WriteId, clock: u64) -> Result<bool> {
        self.local().await?.write_uncommitted_at(id, clock).await
    }

    async fn crawlers(&self) -> Result<Vec<Crawler>> {
        crawlers::list(&self.client).await
    }

    async fn crawls(&self) -> Result<Vec<Crawl>> {
        self.local().await?.crawls().await
    }

    async fn crawl_changes(&self, crawl_id: &str) -> Result<Vec<CrawlChanges>> {
        self.local().await?.crawl_changes(crawl_id).await
    }

    async fn claimed_tables(&self, owner: &str, database: &str) -> Result<Vec<(Arc<Table>, String)>> {
        let tables = stored::list(&self.client, database).await?.into_iter();
        let claimed = tables.sorted_by_key(|stored| stored.table.revision.created).filter_map(|stored| {
            let claim = stored.claim.filter(|claim| claim.owner == owner)?;
            Some((Arc::new(stored.table), claim.note))
        });
        Ok(claimed.collect())
    }

    async fn crawl_notes(&self, scope: i64, keys: Option<Vec<String>>) -> Result<Vec<(String, String)>> {
        self.local().await?.crawl_notes(scope, keys).await
    }

    async fn records(&self, shelf: &Shelf) -> Result<Vec<(String, String)>> {
        self.local().await?.records(shelf).await
    }

    async fn record(&self, shelf: &Shelf, key: &str) -> Result<Option<String>> {
        self.local().await?.record(shelf, key).await
    }
}
