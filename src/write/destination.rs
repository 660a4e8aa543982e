//! Finds the folder and format for each partition that a write meets, and numbers them in order of first sight.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;
use itertools::Itertools;
use tokio::sync::Mutex;

use super::Purpose;
use super::journal::Journal;
use crate::catalog::{Descriptor, Partition, Table};
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::format::{self, WriteRequest, Writer, class};
use crate::partition::{self, Projection};
use crate::report::Notice;
use crate::storage::{CONCURRENT_REQUESTS, Location};
use crate::types::hive;

/// How many partitions, times their buckets, Athena writes in one statement.
const ATHENA_PARTITIONS: usize = 100;

/// A partition's raw values, and a bucket in it.
pub(super) type Key = (Vec<String>, Option<u32>);

/// Where the rows of one key go.
#[derive(Clone)]
pub(super) struct Destination {
    pub folder: Location,
    pub writer: Arc<dyn Writer>,
    pub bucket: Option<u32>,
}

/// Says where rows go. Every task that can make a file holds it.
#[async_trait]
pub(super) trait Places: Send + Sync {
    fn table(&self) -> &Table;

    fn context(&self) -> &Context;

    /// The number of each key, counting from 0 in order of first sight.
    async fn number(&self, keys: Vec<Key>) -> Result<Vec<u32>>;

    async fn get(&self, number: usize) -> Result<Destination>;

    /// Where a file is about to be made. `name` spells its name around the part that tells this write from others.
    fn new_file(&self, folder: &Location, name: &dyn Fn(&str) -> String) -> Location;

    /// Is asked before a file is finished, which on S3 makes it appear.
    async fn may_finish(&self) -> Result<()> {
        Ok(())
    }
}

/// The places of a write that has the catalog at hand.
pub(super) struct Destinations {
    pub table: Arc<Table>,
    pub journal: Arc<Journal>,
    pub context: Context,
    pub purpose: Purpose,
    pub known: Mutex<Known>,
    projection: Option<Projection>,
}

#[derive(Default)]
pub(super) struct Known {
    keys: IndexMap<Key, Destination>,
    partitions: HashMap<Vec<String>, Destination>,
    pub writers: HashMap<Arc<Descriptor>, Arc<dyn Writer>>,
    pub to_register: Vec<Partition>,
}

/// The writer for the table's columns in a descriptor's format.
pub(super) fn writer(table: &Table, descriptor: Arc<Descriptor>) -> Result<Arc<dyn Writer>> {
    if descriptor.input_format == class::SYMLINK_INPUT {
        return Err(Error::unsupported("writing to a table of symlink manifests"));
    }
    let properties = format::properties(table, &descriptor);
    let columns = table.descriptor.columns.clone();
    format::writer(&WriteRequest { descriptor: Arc::new(Descriptor { columns, ..(*descriptor).clone() }), properties })
}

impl Destinations {
    pub(super) async fn new(
        table: Arc<Table>,
        purpose: Purpose,
        journal: Arc<Journal>,
        context: &Context,
    ) -> Result<Self> {
        if purpose != Purpose::Insert {
            journal.note(&[Location::parse(&table.location)?]).await?;
        }
        let projection = Projection::of(&table, context.now)?;
        Ok(Self { table, journal, context: context.clone(), purpose, projection, known: Mutex::default() })
    }

    /// The partitions to add to the catalog.
    pub(super) async fn new_partitions(&self) -> Vec<Partition> {
        std::mem::take(&mut self.known.lock().await.to_register)
    }

    async fn admit(&self, unseen: Vec<Vec<String>>, known: &mut Known) -> Result<()> {
        let table = &self.table;
        let is_registered = !table.partition_keys.is_empty() && self.projection.is_none();
        let mut existing = HashMap::new();
        if is_registered && self.purpose == Purpose::Insert {
            let found = self.context.catalog.partitions_named(table, unseen.clone()).await?;
            existing.extend(found.into_iter().map(|partition| (partition.values.clone(), partition)));
        }
        let (mut folders, mut unregistered) = (Vec::new(), Vec::new());
        for values in unseen {
            let registered = existing.remove(&values);
            let is_new = is_registered && registered.is_none();
            let partition = registered.map_or_else(|| self.place(values), Ok)?;
            let folder = Location::parse(&partition.location)?;
            let writer = match known.writers.get(&partition.descriptor) {
                Some(writer) => writer.clone(),
                None => self.writer_for(&partition)?,
            };
            known.writers.entry(partition.descriptor.clone()).or_insert_with(|| writer.clone());
            known
                .partitions
                .insert(partition.values.clone(), Destination { folder: folder.clone(), writer, bucket: None });
            if is_new {
                known.to_register.push(partition);
                unregistered.push(folder.clone());
            }
            folders.push(folder);
        }
        if !table.partition_keys.is_empty() {
            self.context.report.partitions_written.add(folders.len() as u64);
        }
        if self.purpose == Purpose::Insert {
            let checks = stream::iter(unregistered).map(|folder| self.require_no_data(folder));
            checks.buffer_unordered(CONCURRENT_REQUESTS).try_collect::<()>().await?;
            self.journal.note(&folders).await?;
        }
        Ok(())
    }

    /// Where a partition goes that the catalog does not have.
    fn place(&self, values: Vec<String>) -> Result<Partition> {
        let location = match &self.projection {
            _ if values.is_empty() => self.table.location.clone(),
            Some(projection) => projection.locate(&values)?,
            None => partition::default_location(&self.table, &values)?,
        };
        Ok(Partition::new(values, location, self.table.descriptor.clone()))
    }

    /// A partition reads its files by its own columns, so they must hold all that the table's do.
    fn writer_for(&self, partition: &Partition) -> Result<Arc<dyn Writer>> {
        let (table, own) = (&self.table, &partition.descriptor);
        let ours = &table.descriptor.columns;
        let name = partition::name(&table.partition_keys, &partition.values);
        let mismatch = |what: String| {
            Kind::HivePartitionSchemaMismatch
                .error(format!("cannot write to partition {name} of `{}`: {what}", table.name))
                .hint("a partition keeps the columns that it was added with; drop it and add it again")
        };
        if let Some((column, stored)) = ours.iter().zip(&own.columns).find(|(column, stored)| column.ty != stored.ty) {
            let (wanted, stored) = (hive::name(&column.ty), hive::name(&stored.ty));
            return Err(mismatch(format!("column `{}` is {wanted}, but {stored} there", column.name)));
        }
        let finds_later_columns =
            [class::PARQUET_SERDE, class::ORC_SERDE, class::AVRO_SERDE].contains(&own.serde.as_str());
        if let Some(column) = ours.get(own.columns.len()).filter(|_| !finds_later_columns) {
            return Err(mismatch(format!("it has no column `{}`", column.name)));
        }
        writer(table, own.clone())
    }

    /// Registering a folder that holds data would add rows that this statement did not write.
    async fn require_no_data(&self, folder: Location) -> Result<()> {
        for file in self.context.storage.files(&folder).await? {
            if self.context.writes.shows(file.location.as_str()).await? {
                return Err(Kind::HivePathAlreadyExists
                    .error(format!("{folder} already holds data, but is not a partition of `{}`", self.table.name))
                    .hint("to keep its rows, ADD PARTITION first; to replace them, ADD PARTITION at a new LOCATION"));
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Places for Destinations {
    fn table(&self) -> &Table {
        &self.table
    }

    fn context(&self) -> &Context {
        &self.context
    }

    /// The keys that are new are looked up, checked and recorded together.
    async fn number(&self, keys: Vec<Key>) -> Result<Vec<u32>> {
        let mut known = self.known.lock().await;
        let unseen = keys.iter().map(|(values, _)| values).filter(|values| !known.partitions.contains_key(*values));
        let unseen: Vec<_> = unseen.unique().cloned().collect();
        if !unseen.is_empty() {
            self.admit(unseen, &mut known).await?;
        }
        let mut numbers = Vec::with_capacity(keys.len());
        for key in keys {
            let partition = known.partitions.get(&key.0).ok_or_else(|| Error::internal("a partition has no folder"))?;
            let destination = Destination { bucket: key.1, ..partition.clone() };
            numbers.push(known.keys.insert_full(key, destination).0 as u32);
        }
        if known.keys.len() > ATHENA_PARTITIONS {
            let message =
                format!("Athena refuses to write more than {ATHENA_PARTITIONS} partitions or buckets at once");
            let hint = "on Athena, split the statement into several INSERTs by partition key";
            if self.context.strict {
                return Err(Kind::HiveTooManyOpenPartitions.error(message).hint(hint));
            }
            self.context.report.notice(Notice::new(message).hint(hint));
        }
        Ok(numbers)
    }

    async fn get(&self, number: usize) -> Result<Destination> {
        let known = self.known.lock().await;
        known
            .keys
            .get_index(number)
            .map(|(_, found)| found.clone())
            .ok_or_else(|| Error::internal("no such destination"))
    }

    fn new_file(&self, folder: &Location, name: &dyn Fn(&str) -> String) -> Location {
        folder.join(&name(&self.journal.id.to_string()))
    }
}
