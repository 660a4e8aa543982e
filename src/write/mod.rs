//! CTAS, INSERT INTO and UNLOAD: a query's rows become new files, and appear all at once or not at all.
//!
//! A statement is checked first ([`create`], [`insert`]). Each row is then given the number of its folder and bucket
//! ([`route`], [`destination`]) and encoded into that place's file ([`pass`], [`output`]). The files stay hidden until
//! one catalog transaction commits them with the table and partitions that they belong to ([`journal`]).

mod create;
mod destination;
mod insert;
mod journal;
mod output;
mod pass;
mod properties;
mod route;
#[cfg(feature = "cluster")]
pub(crate) mod ship;

use std::sync::Arc;

use self::destination::{Destinations, Places};
use self::journal::Journal;
use crate::catalog::{Change, Existing, Table};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::query::Plan;
use crate::rows::{Batches, Rows};
use crate::sql::query::Statement;
use crate::storage::Location;

/// What a write does beside adding files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Purpose {
    CreateTable,
    Insert,
    /// Its table only describes the files, and never reaches the catalog.
    Unload,
}

impl Purpose {
    /// A query with ORDER BY gives one stream, and UNLOAD keeps its order within each file.
    fn keeps_order(self, streams: usize) -> bool {
        self == Self::Unload && streams == 1
    }
}

/// Runs a statement that [is a write](Statement::is_write). As on Athena it gives no rows; the report has the counts.
pub(crate) async fn execute(statement: Statement, context: &Context) -> Result<Option<Rows>> {
    match statement {
        Statement::CreateTableAs(statement) => create::create_table_as(statement, context).await?,
        Statement::Insert(statement) => insert::insert(statement, context).await?,
        Statement::Unload(statement) => create::unload(statement, context).await?,
        _ => return Err(Error::internal("the statement is no write")),
    }
    Ok(None)
}

/// Writes the rows of a plan whose columns are the table's: the data columns, then the partition keys.
async fn write(plan: Plan, table: Arc<Table>, purpose: Purpose, context: &Context) -> Result<()> {
    let journal = Arc::new(Journal::begin(context).await?);
    let attempt = async {
        let destinations = Arc::new(Destinations::new(table.clone(), purpose, journal.clone(), context).await?);
        let files = make_files(plan, destinations.clone()).await?;
        context.storage.publish(&files).await?;

        let partitions = destinations.new_partitions().await;
        let mut changes = Vec::from_iter((purpose == Purpose::CreateTable).then(|| Change::CreateTable(table.clone())));
        if purpose != Purpose::Unload && !partitions.is_empty() {
            changes.push(Change::AddPartitions { table, partitions, existing: Existing::MustAgree });
        }
        journal.commit(changes).await.map(|()| context.report.wrote(files.iter().map(ToString::to_string)))
    };
    let outcome = attempt.await;
    if outcome.is_err() {
        journal.abandon().await;
    }
    outcome
}

/// Gives the finished files, which are not yet published.
async fn make_files(plan: Plan, destinations: Arc<Destinations>) -> Result<Vec<Location>> {
    #[cfg(feature = "cluster")]
    if destinations.context.cluster.is_some() {
        return ship::write_on_workers(plan, destinations).await;
    }
    let streams = plan.partitioned().await?;
    let is_ordered = destinations.purpose.keeps_order(streams.len());
    write_streams(streams, is_ordered, destinations).await
}

async fn write_streams(streams: Vec<Batches>, is_ordered: bool, places: Arc<dyn Places>) -> Result<Vec<Location>> {
    let routed = streams.into_iter().map(|stream| route::route(stream, places.clone()));
    pass::write_all(routed.collect::<Result<_>>()?, is_ordered, places).await
}
