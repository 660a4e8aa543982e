//! The Glue API over the embedded catalog: the operations are the rows of [`answer`].
//!
//! Each call that changes anything is one commit, and starts again if another writer came between its read and that
//! commit. `catalog::shape` maps the JSON of definitions; here are Glue's limits, errors and pages.

mod call;
mod crawlers;
mod crawls;
mod databases;
mod fault;
mod functions;
mod indexes;
mod partitions;
mod relay;
mod runs;
mod search;
mod statistics;
mod tables;
mod tags;

use std::sync::Arc;

use axum::http::request::Parts;
use serde_json::json;

use self::call::Call;
use self::fault::{Fault, INVALID, Outcome};
pub(super) use self::runs::{Runs, run_schedules};
use super::Server;
use super::api::{self, ApiError, Reply};

/// How often a call starts again before its caller hears of the conflict.
const ATTEMPTS: usize = 200;

pub(super) async fn call(server: &Arc<Server>, head: &Parts, operation: &str, body: &[u8]) -> Reply {
    if let Some(glue) = server.session.catalog().as_glue() {
        return relay::call(glue, head, operation, body).await.map_err(|fault| fault.error);
    }
    let mut attempts = 1;
    loop {
        match answer(server, head, operation, body).await {
            Err(fault) if fault.is_race && attempts < ATTEMPTS => attempts += 1,
            outcome => return outcome.map_err(|fault| fault.error),
        }
    }
}

async fn answer(server: &Arc<Server>, head: &Parts, operation: &str, body: &[u8]) -> Outcome<Vec<u8>> {
    // These handle partitions by the thousand, and so keep clear of JSON trees.
    match operation {
        "BatchCreatePartition" => return partitions::batch_create(server, head, body).await,
        "BatchGetPartition" => {
            return partitions::batch_get(&Call::new(server, head, api::parse(body, INVALID)?)).await;
        }
        "GetPartitions" => return partitions::list(&Call::new(server, head, api::parse(body, INVALID)?)).await,
        _ => {}
    }
    let call = &Call::new(server, head, api::parse(body, INVALID)?);
    let output = match operation {
        "CreateDatabase" => databases::create(call).await,
        "GetDatabase" => databases::get(call).await,
        "GetDatabases" => databases::list(call).await,
        "UpdateDatabase" => databases::update(call).await,
        "DeleteDatabase" => databases::delete(call).await,

        "CreateTable" => tables::create(call).await,
        "GetTable" => tables::get(call).await,
        "GetTables" => tables::list(call).await,
        "SearchTables" => search::tables(call).await,
        "UpdateTable" => tables::update(call).await,
        "DeleteTable" => tables::delete(call).await,
        "BatchDeleteTable" => tables::batch_delete(call).await,
        "GetTableVersion" => tables::get_version(call).await,
        "GetTableVersions" => tables::list_versions(call).await,
        "DeleteTableVersion" => tables::delete_version(call).await,
        "BatchDeleteTableVersion" => tables::batch_delete_versions(call).await,

        "CreatePartition" => partitions::create(call).await,
        "GetPartition" => partitions::get(call).await,
        "UpdatePartition" => partitions::update(call).await,
        "BatchUpdatePartition" => partitions::batch_update(call).await,
        "DeletePartition" => partitions::delete(call).await,
        "BatchDeletePartition" => partitions::batch_delete(call).await,

        "CreatePartitionIndex" => indexes::create(call).await,
        "GetPartitionIndexes" => indexes::list(call).await,
        "DeletePartitionIndex" => indexes::delete(call).await,

        "GetColumnStatisticsForTable" => statistics::get(call, false).await,
        "GetColumnStatisticsForPartition" => statistics::get(call, true).await,
        "UpdateColumnStatisticsForTable" => statistics::update(call, false).await,
        "UpdateColumnStatisticsForPartition" => statistics::update(call, true).await,
        "DeleteColumnStatisticsForTable" => statistics::delete(call, false).await,
        "DeleteColumnStatisticsForPartition" => statistics::delete(call, true).await,

        "CreateUserDefinedFunction" => functions::create(call).await,
        "GetUserDefinedFunction" => functions::get(call).await,
        "GetUserDefinedFunctions" => functions::list(call).await,
        "UpdateUserDefinedFunction" => functions::update(call).await,
        "DeleteUserDefinedFunction" => functions::delete(call).await,

        "CreateCrawler" => crawlers::create(call).await,
        "GetCrawler" => crawlers::get(call).await,
        "GetCrawlers" => crawlers::list(call).await,
        "BatchGetCrawlers" => crawlers::batch_get(call).await,
        "ListCrawlers" => crawlers::list_names(call).await,
        "UpdateCrawler" => crawlers::update(call).await,
        "DeleteCrawler" => crawlers::delete(call).await,
        "UpdateCrawlerSchedule" => crawlers::update_schedule(call).await,
        "StartCrawlerSchedule" => crawlers::pause_schedule(call, false).await,
        "StopCrawlerSchedule" => crawlers::pause_schedule(call, true).await,
        "StartCrawler" => runs::start(call).await,
        "StopCrawler" => runs::stop(call).await,
        "GetCrawlerMetrics" => crawls::metrics(call).await,
        "ListCrawls" => crawls::list(call).await,

        "TagResource" => tags::add(call).await,
        "UntagResource" => tags::remove(call).await,
        "GetTags" => tags::get(call).await,

        // None can be made, so there are none.
        "GetConnections" => Ok(json!({"ConnectionList": []})),
        "GetConnection" => Err(Fault::not_found(format!("connection `{}`", call.name("Name")?))),

        _ => Err(ApiError::unknown_operation("Glue", operation).into()),
    };
    Ok(api::reply(&call::without_nulls(output?))?)
}
