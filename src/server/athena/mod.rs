//! The Athena API.
//!
//! Athena has two wire protocols. The older names the operation in a header and has all its input in the body;
//! [`routes`] turns a request of the newer into that form, so the rest knows only one.

mod execution;
mod files;
mod metadata;
mod queries;
mod results;
pub(super) mod routes;
mod saved;
mod spool;
mod statement;
mod store;
mod workgroups;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::watch;

use self::queries::Queries;
use self::store::Store;
use super::api::{self, ApiError, Paging, Reply};
use crate::error::{Error, Kind};
use crate::session::Session;

pub(super) const INVALID: &str = "InvalidRequestException";

/// The most items in a page or a batch, rows apart.
const MOST_ITEMS: usize = 50;

/// What an operation gives. Members that are null are left out of the reply.
type Answer<T = Value> = Result<T, ApiError>;

pub(super) struct Athena {
    session: Session,
    stopping: watch::Receiver<bool>,
    store: Store,
    queries: Queries,
}

impl Athena {
    pub fn new(session: Session, stopping: watch::Receiver<bool>) -> Arc<Self> {
        Arc::new(Self { store: Store::new(session.catalog().clone()), queries: Queries::default(), session, stopping })
    }

    pub async fn call(self: &Arc<Self>, operation: &str, input: Value) -> Reply {
        let mut output = match operation {
            "StartQueryExecution" => self.start_query(read(input)?).await,
            "GetQueryExecution" => self.queries.get(read(input)?).await,
            "BatchGetQueryExecution" => self.queries.get_many(read(input)?).await,
            "ListQueryExecutions" => self.list_queries(read(input)?).await,
            "StopQueryExecution" => self.queries.stop(read(input)?),
            "GetQueryRuntimeStatistics" => self.queries.statistics(read(input)?).await,
            "GetQueryResults" => return self.queries.results(read(input)?).await,

            "CreateWorkGroup" => self.create_workgroup(read(input)?).await,
            "GetWorkGroup" => self.get_workgroup(read(input)?).await,
            "ListWorkGroups" => self.list_workgroups(read(input)?).await,
            "UpdateWorkGroup" => self.update_workgroup(read(input)?).await,
            "DeleteWorkGroup" => self.delete_workgroup(read(input)?).await,
            "ListEngineVersions" => Ok(workgroups::engine_versions()),

            "CreatePreparedStatement" => self.create_prepared(read(input)?).await,
            "GetPreparedStatement" => self.get_prepared(read(input)?).await,
            "BatchGetPreparedStatement" => self.get_many_prepared(read(input)?).await,
            "ListPreparedStatements" => self.list_prepared(read(input)?).await,
            "UpdatePreparedStatement" => self.update_prepared(read(input)?).await,
            "DeletePreparedStatement" => self.delete_prepared(read(input)?).await,

            "CreateNamedQuery" => self.create_named(read(input)?).await,
            "GetNamedQuery" => self.get_named(read(input)?).await,
            "BatchGetNamedQuery" => self.get_many_named(read(input)?).await,
            "ListNamedQueries" => self.list_named(read(input)?).await,
            "UpdateNamedQuery" => self.update_named(read(input)?).await,
            "DeleteNamedQuery" => self.delete_named(read(input)?).await,

            "ListDataCatalogs" => Ok(metadata::catalogs()),
            "GetDataCatalog" => metadata::catalog(read(input)?),
            "ListDatabases" => metadata::databases(&self.session, read(input)?).await,
            "GetDatabase" => metadata::database(&self.session, read(input)?).await,
            "ListTableMetadata" => metadata::tables(&self.session, read(input)?).await,
            "GetTableMetadata" => metadata::table(&self.session, read(input)?).await,
            _ => Err(ApiError::unknown_operation("Athena", operation)),
        }?;
        drop_nulls(&mut output);
        api::reply(&output)
    }
}

fn read<T: DeserializeOwned>(input: Value) -> Answer<T> {
    serde_json::from_value(input).map_err(|cause| invalid(format!("the request is not valid: {cause}")))
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

/// The input of a call that lists what a workgroup has.
#[derive(serde::Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListInput {
    #[serde(default = "workgroups::primary")]
    work_group: String,
    #[serde(flatten)]
    paging: Paging,
}

/// One page of items that are in order of key, and the next one's token. Some calls allow a size of 0, for any.
fn page<T>(paging: &Paging, items: Vec<T>, key: impl Fn(&T) -> String) -> Answer<(Vec<T>, Option<String>)> {
    let paging = Paging { max_results: paging.max_results.filter(|size| *size != 0), ..paging.clone() };
    paging.page(items, key, MOST_ITEMS, MOST_ITEMS, INVALID)
}

fn check_batch(member: &str, items: &[String]) -> Answer<()> {
    if (1..=MOST_ITEMS).contains(&items.len()) {
        return Ok(());
    }
    Err(invalid(format!("{member} must have from 1 to {MOST_ITEMS} items, not {}", items.len())))
}

/// What a batch call says of an item that it could not give.
fn unprocessed(member: &str, item: &str, error: &ApiError) -> Value {
    serde_json::json!({member: item, "ErrorCode": "INVALID_INPUT", "ErrorMessage": error.message})
}

fn invalid(message: impl Into<String>) -> ApiError {
    refused("INVALID_INPUT", message)
}

/// An `InvalidRequestException`, with its `AthenaErrorCode`.
fn refused(code: &'static str, message: impl Into<String>) -> ApiError {
    ApiError { detail: Some(("AthenaErrorCode", code)), ..ApiError::new(INVALID, message) }
}

/// For `map_err`: a fault of the engine or the catalog as the failure of a call.
fn failure(error: Error) -> ApiError {
    let message = api::describe(&error);
    match error.kind() {
        Kind::GenericInternalError | Kind::HiveMetastoreError => ApiError::internal("InternalServerException", message),
        Kind::SyntaxError => refused("MALFORMED_QUERY", message),
        _ => invalid(message),
    }
}
