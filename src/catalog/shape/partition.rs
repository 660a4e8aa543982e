//! `PartitionInput` and `Partition`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::descriptor::{self, storage_descriptor};
use super::{invalid, member, object, take_time};
use crate::catalog::{Descriptor, Json, Kept, Partition, Table};
use crate::error::Result;

/// An object whose members are not parsed yet. Most of each partition is the same text as in the one before.
pub(crate) type RawPartition<'a> = BTreeMap<&'a str, &'a RawValue>;

/// Reads the partitions of one table, so that those that agree share a descriptor.
pub(crate) struct PartitionReader {
    table: Arc<Descriptor>,
    /// By the text of their members.
    known: HashMap<String, Arc<Descriptor>, foldhash::fast::RandomState>,
}

impl PartitionReader {
    pub(crate) fn new(table: &Table) -> Self {
        Self { table: table.descriptor.clone(), known: HashMap::default() }
    }

    pub(crate) fn read(&mut self, given: Json) -> Result<Partition> {
        let text = Value::Object(given).to_string();
        self.read_raw(&serde_json::from_str(&text).map_err(|cause| invalid("the partition", cause))?)
    }

    /// The location is empty if none is given.
    pub(crate) fn read_raw(&mut self, given: &RawPartition) -> Result<Partition> {
        let mut storage: RawPartition = parsed(given, "StorageDescriptor")?;
        let location = parsed(&storage, "Location")?;
        storage.remove("Location");
        let mut rest = members(given, &["Values", "StorageDescriptor", "CatalogId", "DatabaseName", "TableName"])?;
        Ok(Partition {
            values: parsed(given, "Values")?,
            location,
            descriptor: self.descriptor(&storage)?,
            created: take_time(&mut rest, "CreationTime"),
            kept: Kept::between(&Json::new(), &rest),
        })
    }

    fn descriptor(&mut self, storage: &RawPartition) -> Result<Arc<Descriptor>> {
        if storage.is_empty() {
            return Ok(self.table.clone());
        }
        let parts: Vec<_> = storage.iter().flat_map(|(name, value)| [*name, value.get()]).collect();
        let text = parts.join("\0");
        if let Some(known) = self.known.get(&text) {
            return Ok(known.clone());
        }
        let mut given = members(storage, &[])?;
        self.fill(&mut given)?;
        let has_columns = !member::<Vec<Value>>(&given, "Columns")?.is_empty();
        let read = descriptor::read(&given, (!has_columns).then(|| self.table.columns.clone()))?;
        let shared = if read == *self.table { self.table.clone() } else { Arc::new(read) };
        self.known.insert(text, shared.clone());
        Ok(shared)
    }

    /// Takes from the table what a reader needs and a sparse descriptor lacks. Another SerDe gets only the columns.
    fn fill(&self, given: &mut Json) -> Result<()> {
        let (table, mut serde) = (storage_descriptor(&self.table), member::<Json>(given, "SerdeInfo")?);
        let library: String = member(&serde, "SerializationLibrary")?;
        let inherit = |own: &mut Json, from: &Json, name: &str| {
            if let Some(value) = from.get(name).filter(|value| **value != json!({}) && !own.contains_key(name)) {
                own.insert(name.into(), value.clone());
            }
        };
        inherit(given, &table, "Columns");
        if library.is_empty() || library == self.table.serde {
            inherit(given, &table, "InputFormat");
            inherit(given, &table, "OutputFormat");
            let tables_serde: Json = member(&table, "SerdeInfo")?;
            inherit(&mut serde, &tables_serde, "SerializationLibrary");
            inherit(&mut serde, &tables_serde, "Parameters");
            if !serde.is_empty() {
                given.insert("SerdeInfo".into(), serde.into());
            }
        }
        Ok(())
    }
}

fn parsed<'a, T: Deserialize<'a> + Default>(given: &RawPartition<'a>, name: &str) -> Result<T> {
    let read = given.get(name).copied().map(|raw| serde_json::from_str::<Option<T>>(raw.get())).transpose();
    Ok(read.map_err(|cause| invalid(name, cause))?.flatten().unwrap_or_default())
}

fn members(given: &RawPartition, except: &[&str]) -> Result<Json> {
    let names = given.keys().filter(|name| !except.contains(name));
    Ok(object(names.map(|name| Ok((*name, parsed::<Value>(given, name)?))).collect::<Result<_>>()?))
}

pub(crate) fn partition_input(partition: &Partition) -> Json {
    let mut storage = storage_descriptor(&partition.descriptor);
    storage.insert("Location".into(), partition.location.clone().into());
    partition.kept.restore(object(json!({"Values": partition.values, "StorageDescriptor": storage})))
}
