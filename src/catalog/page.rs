//! Partitions for a caller that comes back for each page, with nothing held in between.

use serde::{Deserialize, Serialize};

use super::PartitionFilter;
use crate::error::Result;

pub(crate) type ValueTest = dyn Fn(&[&str]) -> Result<bool> + Send;

pub(crate) struct PageRequest {
    pub filter: PartitionFilter,
    /// A further test of the raw values that pass the filter.
    pub test: Box<ValueTest>,
    pub after: Option<Bookmark>,
    pub size: usize,
}

/// The last partition of a page. It stays good when partitions, that one too, are added and dropped.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Bookmark {
    /// The keys of the index that the first page used, since the order depends on it.
    pub order: Vec<String>,
    pub values: Vec<String>,
}
