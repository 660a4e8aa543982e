//! Keeps workgroups, named queries and prepared statements in the catalog, so that they outlive the server.
//!
//! Glue has no place for them: on that catalog they are kept in the data folder.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::catalog::{Catalog, Change, Expect, Shelf};
use crate::error::{Error, Result};

pub(super) struct Store {
    catalog: Arc<dyn Catalog>,
}

/// Where one kind of thing is kept.
pub(super) fn shelf(name: &str) -> Shelf {
    Shelf::Named(format!("athena {name}"))
}

/// The change that keeps a value.
pub(super) fn put(shelf: Shelf, key: &str, value: &impl Serialize, expect: Expect) -> Change {
    Change::SetRecord { shelf, key: key.to_owned(), text: Some(serde_json::json!(value).to_string()), expect }
}

pub(super) fn remove(shelf: Shelf, key: &str, expect: Expect) -> Change {
    Change::SetRecord { shelf, key: key.to_owned(), text: None, expect }
}

impl Store {
    pub fn new(catalog: Arc<dyn Catalog>) -> Self {
        Self { catalog }
    }

    pub async fn get<T: DeserializeOwned>(&self, shelf: Shelf, key: &str) -> Result<Option<T>> {
        self.catalog.record(&shelf, key).await?.map(|text| decode(&text)).transpose()
    }

    /// In order of key.
    pub async fn all<T: DeserializeOwned>(&self, shelf: Shelf) -> Result<Vec<T>> {
        self.catalog.records(&shelf).await?.iter().map(|(_, text)| decode(text)).collect()
    }

    pub async fn commit(&self, changes: Vec<Change>) -> Result<()> {
        self.catalog.commit(changes).await
    }
}

fn decode<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|cause| Error::internal("a record in the catalog is damaged").caused_by(cause))
}
