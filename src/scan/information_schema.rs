//! The tables of `information_schema`, made from the catalog when a query names them.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringViewArray, TimestampMicrosecondArray,
};
use datafusion::catalog::MemTable;
use itertools::Itertools;

use super::{Source, SourceColumn};
use crate::catalog::{CATALOG_NAME, Crawl, CrawlState, Crawler, INFORMATION_SCHEMA, Schedule, Table, TableName};
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::types::Type;

const ATHENAS: [&str; 4] = ["schemata", "tables", "columns", "views"];
const OURS: [&str; 4] = ["partition_indexes", "crawlers", "crawls", "crawl_changes"];

/// The names of its tables, in order.
pub(crate) fn table_names() -> Vec<String> {
    ATHENAS.into_iter().chain(OURS).map(str::to_owned).sorted().collect()
}

/// A column's name, type and values.
type Values = (&'static str, Type, ArrayRef);

pub(crate) async fn information_schema(name: &str, context: &Context) -> Result<Source> {
    if context.strict && OURS.contains(&name) {
        return Err(Error::beyond_athena(format_args!("`{INFORMATION_SCHEMA}.{name}`")));
    }
    let values = match name {
        "schemata" => {
            let databases = context.catalog.databases().await?;
            vec![text("catalog_name", &databases, |_| CATALOG_NAME), text("schema_name", &databases, |db| &db.name)]
        }
        "tables" => tables(&all_tables(context).await?),
        "columns" => columns(&all_tables(context).await?),
        "views" => views(&all_tables(context).await?),
        "partition_indexes" => partition_indexes(&indexed_tables(context).await?),
        "crawlers" => crawlers(context).await?,
        "crawls" => crawls(&context.catalog.settled_crawls().await?),
        "crawl_changes" => crawl_changes(context).await?,
        _ => {
            let error = Kind::TableNotFound.error(format!("table `{INFORMATION_SCHEMA}.{name}` does not exist"));
            return Err(error.suggest(name, table_names()));
        }
    };
    let batch =
        RecordBatch::try_from_iter_with_nullable(values.iter().map(|(name, _, array)| (name, array.clone(), true)))?;
    let columns =
        values.into_iter().map(|(name, ty, _)| SourceColumn { name: name.into(), ty, hidden: false }).collect();
    Ok(Source { columns, provider: Arc::new(MemTable::try_new(batch.schema(), vec![vec![batch]])?) })
}

async fn all_tables(context: &Context) -> Result<Vec<Arc<Table>>> {
    let mut tables = Vec::new();
    for database in context.catalog.databases().await? {
        tables.extend(context.catalog.tables(&database.name).await?);
    }
    Ok(tables)
}

async fn indexed_tables(context: &Context) -> Result<Vec<Arc<Table>>> {
    let mut tables = Vec::new();
    for table in all_tables(context).await? {
        tables.push(context.catalog.with_indexes(table).await?);
    }
    Ok(tables)
}

fn maybe<'a, R, S: AsRef<str>>(name: &'static str, rows: &'a [R], cell: impl Fn(&'a R) -> Option<S>) -> Values {
    (name, Type::VARCHAR, Arc::new(rows.iter().map(cell).collect::<StringViewArray>()))
}

fn text<'a, R, S: AsRef<str>>(name: &'static str, rows: &'a [R], cell: impl Fn(&'a R) -> S) -> Values {
    maybe(name, rows, |row| Some(cell(row)))
}

fn count<R>(name: &'static str, rows: &[R], cell: fn(&R) -> u64) -> Values {
    (name, Type::BigInt, Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| cell(row).cast_signed()))))
}

fn seconds(name: &'static str, crawls: &[Crawl], cell: fn(&Crawl) -> Option<f64>) -> Values {
    (name, Type::Double, Arc::new(crawls.iter().map(cell).collect::<Float64Array>()))
}

fn time(name: &'static str, milliseconds: impl Iterator<Item = Option<i64>>) -> Values {
    let micros: TimestampMicrosecondArray = milliseconds.map(|time| time?.checked_mul(1000)).collect();
    (name, Type::Timestamp(3), Arc::new(micros))
}

/// The three columns that name a table, then the rest.
fn of_tables<R>(rows: &[R], name: fn(&R) -> &TableName, rest: Vec<Values>) -> Vec<Values> {
    let catalog = text("table_catalog", rows, |_| CATALOG_NAME);
    let names =
        [text("table_schema", rows, |row| &name(row).database), text("table_name", rows, |row| &name(row).table)];
    [catalog].into_iter().chain(names).chain(rest).collect()
}

fn tables(tables: &[Arc<Table>]) -> Vec<Values> {
    let kind = text("table_type", tables, |table| if table.is_view() { "VIEW" } else { "BASE TABLE" });
    of_tables(tables, |table| &table.name, vec![kind])
}

fn columns(tables: &[Arc<Table>]) -> Vec<Values> {
    let rows = tables.iter().flat_map(|table| table.columns().enumerate().map(move |(at, column)| (table, at, column)));
    let rows: Vec<_> = rows.collect();
    let rest = vec![
        text("column_name", &rows, |(.., column)| &column.name),
        count("ordinal_position", &rows, |(_, at, _)| *at as u64 + 1),
        maybe("column_default", &rows, |_| None::<&str>),
        text("is_nullable", &rows, |_| "YES"),
        text("data_type", &rows, |(.., column)| column.ty.to_string()),
        maybe("comment", &rows, |(.., column)| column.comment.as_ref()),
        maybe("extra_info", &rows, |(table, at, _)| (*at >= table.descriptor.columns.len()).then_some("partition key")),
    ];
    of_tables(&rows, |(table, ..)| &table.name, rest)
}

fn views(tables: &[Arc<Table>]) -> Vec<Values> {
    let rows: Vec<_> = tables.iter().filter_map(|table| Some((&table.name, table.view.as_ref()?))).collect();
    of_tables(&rows, |(name, _)| name, vec![text("view_definition", &rows, |(_, view)| &view.query)])
}

fn partition_indexes(tables: &[Arc<Table>]) -> Vec<Values> {
    let rows: Vec<_> = tables.iter().flat_map(|table| table.indexes.iter().map(|index| (&table.name, index))).collect();
    let rest = vec![
        text("index_name", &rows, |(_, index)| &index.name),
        text("keys", &rows, |(_, index)| index.keys.join(", ")),
    ];
    of_tables(&rows, |(name, _)| name, rest)
}

/// Also the rows of SHOW CRAWLERS.
pub(crate) async fn crawlers(context: &Context) -> Result<Vec<Values>> {
    let (crawlers, history) = (context.catalog.crawlers().await?, context.catalog.settled_crawls().await?);
    let last = |crawler: &Crawler| history.iter().find(|crawl| crawl.crawler == crawler.name);
    let is_running = |crawler| last(crawler).is_some_and(|crawl| crawl.state == CrawlState::Running);
    let next = |crawler: &Crawler| Schedule::parse(crawler.schedule()?).ok()?.next_after(context.now);
    Ok(vec![
        maybe("crawler", &crawlers, |crawler| crawler.name.as_ref()),
        text("state", &crawlers, |crawler| if is_running(crawler) { "RUNNING" } else { "READY" }),
        text("targets", &crawlers, Crawler::targets),
        maybe("database", &crawlers, |crawler| crawler.tables.is_empty().then_some(&crawler.database)),
        maybe("schedule", &crawlers, Crawler::schedule),
        time("next_run", crawlers.iter().map(|crawler| Some(next(crawler)?.timestamp_millis()))),
        time("last_run", crawlers.iter().map(|crawler| Some(last(crawler)?.started))),
        maybe("last_state", &crawlers, |crawler| Some(last(crawler)?.state.name())),
    ])
}

/// Also the rows of SHOW CRAWLS.
pub(crate) fn crawls(crawls: &[Crawl]) -> Vec<Values> {
    vec![
        maybe("crawler", crawls, |crawl| crawl.crawler.as_ref()),
        text("state", crawls, |crawl| crawl.state.name()),
        time("start_time", crawls.iter().map(|crawl| Some(crawl.started))),
        time("end_time", crawls.iter().map(|crawl| crawl.started.checked_add(crawl.milliseconds?))),
        seconds("duration_seconds", crawls, |crawl| Some(crawl.milliseconds? as f64 / 1000.0)),
        maybe("summary", crawls, |crawl| crawl.summary.as_ref()),
        maybe("error", crawls, |crawl| crawl.error.as_ref()),
        count("objects_listed", crawls, |crawl| crawl.objects_listed),
        count("files_read", crawls, |crawl| crawl.files_read),
        count("bytes_read", crawls, |crawl| crawl.bytes_read),
        seconds("cpu_seconds", crawls, |crawl| crawl.milliseconds.and(Some(crawl.cpu_seconds))),
        text("targets", crawls, |crawl| &crawl.targets),
        text("crawl_id", crawls, |crawl| &crawl.id),
    ]
}

async fn crawl_changes(context: &Context) -> Result<Vec<Values>> {
    let (history, mut groups) = (context.catalog.crawls().await?, Vec::new());
    for crawl in &history {
        groups.extend(context.catalog.crawl_changes(&crawl.id).await?.into_iter().map(|group| (crawl, group)));
    }
    let rows = groups.iter().flat_map(|(crawl, group)| group.items.iter().map(move |item| (*crawl, group, item)));
    let rows: Vec<_> = rows.collect();
    let applied: BooleanArray = rows.iter().map(|(_, group, _)| Some(group.applied)).collect();
    Ok(vec![
        text("crawl_id", &rows, |(crawl, ..)| &crawl.id),
        maybe("crawler", &rows, |(crawl, ..)| crawl.crawler.as_ref()),
        text("table_schema", &rows, |(_, group, _)| &group.table.database),
        text("table_name", &rows, |(_, group, _)| &group.table.table),
        text("object", &rows, |(_, group, _)| &group.object),
        text("action", &rows, |(_, group, _)| &group.action),
        text("name", &rows, |(.., (name, _))| name),
        text("detail", &rows, |(.., (_, detail))| detail),
        ("applied", Type::Boolean, Arc::new(applied)),
    ])
}
