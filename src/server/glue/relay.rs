//! The Glue API under `--catalog glue`: a call about the catalog goes on to Glue, and its answer comes back as it is.
//!
//! It goes with the server's credentials, so nothing else that Glue can do, such as running a job, is passed on.

use axum::http::request::Parts;

use super::fault::{CONCURRENT, EXISTS, Fault, INVALID, NOT_FOUND, Outcome};
use crate::catalog::{Glue, Json};
use crate::server::api::{self, ApiError};

/// An operation that is passed on is a verb and a noun, perhaps in the plural.
const VERBS: &[&str] = &["Create", "Get", "Search", "Update", "Delete"];
const NOUNS: &[&str] = &[
    "ColumnStatisticsForPartition",
    "ColumnStatisticsForTable",
    "Database",
    "Partition",
    "PartitionIndex",
    "PartitionIndexes",
    "Table",
    "TableVersion",
    "UserDefinedFunction",
];

/// Glue's faults that keep their names. Any other is a denial, or the server's own.
const FAULTS: &[&str] = &[
    CONCURRENT,
    EXISTS,
    INVALID,
    NOT_FOUND,
    "ConflictException",
    "GlueEncryptionException",
    "InvalidStateException",
    "OperationTimeoutException",
    "ResourceNotReadyException",
    "ResourceNumberLimitExceededException",
    "ThrottlingException",
    "ValidationException",
];

pub(super) async fn call(glue: &Glue, head: &Parts, operation: &str, body: &[u8]) -> Outcome<Vec<u8>> {
    if !is_about_catalog(operation) {
        let mut error = ApiError::unknown_operation("Glue", operation);
        error.message += " under --catalog glue; call Glue itself";
        return Err(error.into());
    }
    if head.headers.contains_key(Glue::RELAYED) {
        return Err(Fault::invalid("the server's own AWS_ENDPOINT_URL_GLUE leads back to it, and must lead to Glue"));
    }
    let mut input: Json = api::parse(body, INVALID)?;
    // Clients put here the account that our STS makes up.
    input.shift_remove("CatalogId");
    glue.relay(operation, input).await.map_err(|(code, error)| match FAULTS.iter().find(|name| **name == code) {
        Some(name) => Fault::new(name, error.message()),
        None => error.into(),
    })
}

fn is_about_catalog(operation: &str) -> bool {
    let single = operation.strip_prefix("Batch").unwrap_or(operation);
    let noun = VERBS.iter().find_map(|verb| single.strip_prefix(*verb)).unwrap_or_default();
    NOUNS.iter().any(|known| matches!(noun.strip_prefix(*known), Some("" | "s")))
}
