//! Databases, tables and partitions, in the shape that Glue gives them.
//!
//! Everything is read through [`Catalog`] and changed by a list of [`Change`]s that takes effect wholly or not at all,
//! or on [`Glue`] as nearly so as it can.
//! The catalog never looks at data files, and knows nothing of SQL.

mod change;
mod crawls;
mod embedded;
mod glue;
mod kept;
mod key;
mod model;
mod page;
mod records;
mod refusals;
pub(crate) mod shape;
mod value_set;
mod view;
mod writes;

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use futures::TryStreamExt;
use futures::stream::BoxStream;

pub(crate) use change::{Change, Existing};
pub(crate) use crawls::{Crawl, CrawlChanges, CrawlState, Crawler, Schedule};
pub(crate) use embedded::Embedded;
pub(crate) use glue::Glue;
pub(crate) use kept::{Json, Kept};
pub(crate) use key::{KeyValue, NULL_PARTITION, key_array};
pub(crate) use model::*;
pub(crate) use page::{Bookmark, PageRequest, ValueTest};
pub(crate) use records::{Expect, Shelf};
pub(crate) use value_set::{PartitionFilter, ValueRange, ValueSet};
pub(crate) use writes::{PendingWrite, WriteId, WriteSnapshot};

use crate::error::{Error, Kind, Result};

/// The database that is used when none is chosen.
pub(crate) const DEFAULT_DATABASE: &str = "default";

/// The name that queries give the catalog.
pub(crate) const CATALOG_NAME: &str = "awsdatacatalog";

/// The built-in database that describes the others.
pub(crate) const INFORMATION_SCHEMA: &str = "information_schema";

/// In how many of Glue's databases a missing table is looked for.
const MOST_SEARCHED_DATABASES: usize = 25;

/// Partitions, a page at a time.
pub(crate) type Partitions = BoxStream<'static, Result<Vec<Partition>>>;

/// A claim on a name. It ends when it is dropped or its process dies.
pub(crate) type Lease = Box<dyn Send + Sync>;

/// A store of table definitions. Lists come in order of name.
#[async_trait]
pub(crate) trait Catalog: Send + Sync + std::fmt::Debug {
    async fn databases(&self) -> Result<Vec<Database>>;

    async fn database(&self, name: &str) -> Result<Option<Database>>;

    /// The names of a database's tables and views.
    async fn table_names(&self, database: &str) -> Result<Vec<String>>;

    async fn tables(&self, database: &str) -> Result<Vec<Arc<Table>>>;

    async fn table(&self, name: &TableName) -> Result<Option<Arc<Table>>>;

    /// The table with its `indexes`, which Glue gives only by a call of their own.
    async fn with_indexes(&self, table: Arc<Table>) -> Result<Arc<Table>> {
        Ok(table)
    }

    /// Itself, if it is AWS Glue's.
    fn as_glue(&self) -> Option<&Glue> {
        None
    }

    /// Costs the same for any number of partitions, and is `None` where it could not.
    async fn partition_count(&self, table: &Table) -> Result<Option<u64>>;

    /// The partitions that pass the filter, as of one moment, in the order of [the index used](Self::index_for) or
    /// else of the keys.
    fn partitions(&self, table: &Table, filter: &PartitionFilter) -> Partitions;

    /// The same partitions. Where order has a price, the first come sooner.
    fn partitions_in_any_order(&self, table: &Table, filter: &PartitionFilter) -> Partitions {
        self.partitions(table, filter)
    }

    /// The index that [`partitions`](Self::partitions) seeks in, if it need not test every partition.
    fn index_for(&self, table: &Table, filter: &PartitionFilter) -> Option<PartitionIndex>;

    /// The partitions that have exactly these raw values. Missing ones are left out.
    async fn partitions_named(&self, table: &Table, values: Vec<Vec<String>>) -> Result<Vec<Partition>>;

    /// Those of the folders that are the location of one of the table's partitions.
    async fn locations_in_use(&self, table: &Table, locations: Vec<String>) -> Result<HashSet<String>>;

    async fn mounts(&self) -> Result<Vec<Mount>>;

    /// Applies the changes in order, all or none, and durably.
    async fn commit(&self, changes: Vec<Change>) -> Result<()>;

    /// Claims a name among all users of this catalog, or gives `None` while a living one holds it.
    async fn lease(&self, name: &str) -> Result<Option<Lease>>;

    /// The writes that were begun and neither committed nor abandoned.
    async fn pending_writes(&self) -> Result<Vec<PendingWrite>>;

    /// A number that grows with every committed write.
    async fn write_clock(&self) -> Result<u64>;

    /// Whether this catalog knows the write, and had not committed it when its clock read `clock`.
    async fn write_uncommitted_at(&self, id: WriteId, clock: u64) -> Result<bool>;

    async fn crawlers(&self) -> Result<Vec<Crawler>>;

    /// Newest first.
    async fn crawls(&self) -> Result<Vec<Crawl>>;

    async fn crawl_changes(&self, crawl_id: &str) -> Result<Vec<CrawlChanges>>;

    /// The tables that an owner [claimed](Change::ClaimTable), with their notes, oldest first. A catalog
    /// that cannot search all its databases looks in the one where the owner makes tables.
    async fn claimed_tables(&self, owner: &str, database: &str) -> Result<Vec<(Arc<Table>, String)>>;

    /// The keys and texts of [remembered](Change::Remember) notes: those with the given keys, or all.
    async fn crawl_notes(&self, scope: i64, keys: Option<Vec<String>>) -> Result<Vec<(String, String)>>;

    /// Up to `size` of one crawler's crawls, newest first.
    async fn crawls_of(&self, crawler: &str, size: usize) -> Result<Vec<Crawl>> {
        let crawls = self.crawls().await?.into_iter();
        Ok(crawls.filter(|crawl| crawl.crawler.as_deref() == Some(crawler)).take(size).collect())
    }

    /// Up to `size` of a database's tables and views, from after the given name.
    async fn table_page(&self, database: &str, after: &str, size: usize) -> Result<Vec<Arc<Table>>> {
        let tables = self.tables(database).await?.into_iter();
        Ok(tables.filter(|table| table.name.table.as_str() > after).take(size).collect())
    }

    /// One page, and unless it is the last, where the next begins. A late page costs no more than the first.
    async fn partition_page(&self, _: &Table, _: PageRequest) -> Result<(Vec<Partition>, Option<Bookmark>)> {
        Err(only_embedded("serving partitions"))
    }

    /// Up to `size` of a table's definitions, the present one included, from version `newest` down.
    async fn table_versions(&self, _: &TableName, _newest: u64, _size: usize) -> Result<Vec<Arc<Table>>> {
        Err(only_embedded("serving table versions"))
    }

    /// The keys and texts on a shelf, in order of key.
    async fn records(&self, shelf: &Shelf) -> Result<Vec<(String, String)>>;

    async fn record(&self, shelf: &Shelf, key: &str) -> Result<Option<String>>;
}

impl dyn Catalog {
    /// Whether it is AWS Glue's: one without transactions, that other machines share, and where order has a price.
    pub(crate) fn is_glue(&self) -> bool {
        self.as_glue().is_some()
    }

    pub(crate) async fn has_partitions(&self, table: &Table) -> Result<bool> {
        match self.partition_count(table).await? {
            Some(count) => Ok(count > 0),
            None => {
                let pages = self.partitions_in_any_order(table, &PartitionFilter::default());
                pages.try_any(|page| async move { !page.is_empty() }).await
            }
        }
    }

    /// The database, or an error that names the nearest one.
    pub(crate) async fn require_database(&self, name: &str) -> Result<Database> {
        match self.database(name).await? {
            Some(database) => Ok(database),
            None => Err(no_such_database(name).suggest(name, self.databases().await?.iter().map(|known| &known.name))),
        }
    }

    /// The table or view, or an error that names the nearest one.
    pub(crate) async fn require_table(&self, name: &TableName) -> Result<Arc<Table>> {
        if let Some(table) = self.table(name).await? {
            return Ok(table);
        }
        self.require_database(&name.database).await?;
        // This is only for a hint, so it is not worth many calls to Glue, nor a fault of its own.
        let most = if self.is_glue() { MOST_SEARCHED_DATABASES } else { usize::MAX };
        for database in self.databases().await.unwrap_or_default().into_iter().take(most) {
            let namesake = TableName { database: database.name, table: name.table.clone() };
            if matches!(self.table(&namesake).await, Ok(Some(_))) {
                return Err(no_such_table(name).hint(format!("did you mean `{namesake}`?")));
            }
        }
        Err(no_such_table(name).suggest(&name.table, self.table_names(&name.database).await.unwrap_or_default()))
    }
}

fn only_embedded(what: &str) -> Error {
    Kind::NotSupported.error(format!("{what} needs an embedded catalog"))
}

fn no_such_database(name: &str) -> Error {
    Kind::SchemaNotFound.error(format!("database `{name}` does not exist"))
}

fn no_such_table(name: &TableName) -> Error {
    Kind::TableNotFound.error(format!("table `{name}` does not exist"))
}
