//! What the catalog holds. Plain data: names are in lower case, and locations are text as the user gave it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::Kept;
use crate::types::Type;

pub(crate) type Properties = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Database {
    pub name: String,
    pub comment: Option<String>,
    pub location: Option<String>,
    pub properties: Properties,
    /// In milliseconds since 1970, or 0 if that is not known. The catalog sets it.
    #[serde(default)]
    pub created: i64,
    #[serde(default)]
    pub kept: Kept,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct TableName {
    pub database: String,
    pub table: String,
}

impl fmt::Display for TableName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}", self.database, self.table)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    /// `Unknown` if a Glue client gave a type that we cannot read.
    pub ty: Type,
    pub comment: Option<String>,
}

/// How files are laid out and read. Partitions share one wherever they agree, so it holds no location.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Descriptor {
    pub columns: Vec<Column>,
    pub input_format: String,
    pub output_format: String,
    pub serde: String,
    pub serde_properties: Properties,
    pub buckets: Option<Buckets>,
    #[serde(default)]
    pub kept: Kept,
}

impl Descriptor {
    /// What the files call a column, by the SerDe property `mapping.<column>`.
    pub(crate) fn name_in_files<'a>(&'a self, column: &'a str) -> &'a str {
        self.serde_properties.get(&format!("mapping.{column}")).map_or(column, String::as_str)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Buckets {
    pub columns: Vec<String>,
    pub count: u32,
    /// Each column, and whether it ascends.
    pub sorted_by: Vec<(String, bool)>,
}

/// A table, or a view with its columns in `descriptor`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Table {
    pub name: TableName,
    pub location: String,
    pub descriptor: Arc<Descriptor>,
    pub partition_keys: Vec<Column>,
    pub indexes: Vec<PartitionIndex>,
    pub properties: Properties,
    pub view: Option<View>,
    #[serde(default)]
    pub revision: Revision,
    #[serde(default)]
    pub kept: Kept,
}

/// What the catalog itself says of a definition. Times are in milliseconds since 1970, or 0 if not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Revision {
    /// Glue's `VersionId`, which grows with each update.
    pub version: u64,
    pub created: i64,
    pub updated: i64,
}

impl Table {
    /// When the definition last changed, in seconds since 1970.
    pub(crate) const CHANGED_AT: &str = "transient_lastDdlTime";

    /// The name of the crawler that made the table.
    pub(crate) const CRAWLED_BY: &str = "UPDATED_BY_CRAWLER";

    /// An external table with no index and no properties of the user's.
    pub(crate) fn new(name: TableName, location: String, descriptor: Arc<Descriptor>, keys: Vec<Column>) -> Self {
        let properties = Properties::from([("EXTERNAL".to_owned(), "TRUE".to_owned())]);
        Self {
            name,
            location,
            descriptor,
            partition_keys: keys,
            indexes: Vec::new(),
            properties,
            view: None,
            revision: Revision::default(),
            kept: Kept::default(),
        }
    }

    /// Notes that the definition changed.
    pub(crate) fn stamp(&mut self, now: DateTime<Utc>) {
        self.properties.insert(Self::CHANGED_AT.to_owned(), now.timestamp().to_string());
    }

    /// Whether one of our crawlers made it. Glue's own give each partition a schema, and leave this second mark.
    pub(crate) fn is_crawled(&self) -> bool {
        self.properties.contains_key(Self::CRAWLED_BY)
            && !self.properties.contains_key("CrawlerSchemaSerializerVersion")
    }

    /// The data columns, then the partition keys.
    pub(crate) fn columns(&self) -> impl Iterator<Item = &Column> {
        self.descriptor.columns.iter().chain(&self.partition_keys)
    }

    /// The index that every partitioned table has: its keys, in their own order.
    pub(crate) fn primary_index(&self) -> PartitionIndex {
        PartitionIndex {
            name: "primary".into(),
            keys: self.partition_keys.iter().map(|key| key.name.clone()).collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct View {
    pub query: String,
    /// Where the query's unqualified names are looked up.
    pub database: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PartitionIndex {
    pub name: String,
    pub keys: Vec<String>,
}

/// Its identity is its raw values: `m=1` and `m=01` are two partitions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Partition {
    /// Unescaped text, one a key. NULL is `__HIVE_DEFAULT_PARTITION__`.
    pub values: Vec<String>,
    pub location: String,
    pub descriptor: Arc<Descriptor>,
    /// In milliseconds since 1970. The catalog sets it where it is 0.
    pub created: i64,
    pub kept: Kept,
}

impl Partition {
    pub(crate) fn new(values: Vec<String>, location: String, descriptor: Arc<Descriptor>) -> Self {
        Self { values, location, descriptor, created: 0, kept: Kept::default() }
    }
}

/// An `s3://` prefix that is read from a local folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mount {
    pub prefix: String,
    pub folder: PathBuf,
}
