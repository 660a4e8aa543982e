//! Reads partitions: by a filter, in parallel segments, or by their values.

use std::collections::{HashSet, VecDeque};

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Backoff, Client, Failure, NOT_FOUND, failed, parse};
use super::{CONCURRENT_CALLS, about_table, expression};
use crate::catalog::refusals::conflict;
use crate::catalog::shape::{PartitionReader, RawPartition};
use crate::catalog::{KeyValue, Partition, PartitionFilter, Partitions, Table};
use crate::error::{Error, Kind, Result};

const SEGMENTS: usize = 5;
const PAGE_SIZE: usize = 1000;
const MOST_GOT: usize = 1000;

/// What Glue says of an expression that it cannot parse, or cannot test a stored value against.
const EXPRESSION_FAULTS: &[&str] = &["InvalidInputException", "InvalidStateException", "ValidationException"];

/// In order, the whole table is one run. Otherwise a run is about a page of each segment, so small tables have an order
/// all the same.
pub(super) fn partitions(client: &Client, table: &Table, filter: &PartitionFilter, in_order: bool) -> Partitions {
    let search = Search {
        client: client.clone(),
        table: table.clone(),
        filter: filter.clone(),
        run_length: if in_order { usize::MAX } else { SEGMENTS * PAGE_SIZE },
        expressions: expression::candidates(&table.partition_keys, &filter.sets).into(),
        pages: None,
        seen: HashSet::new(),
    };
    stream::try_unfold(search, Search::next_run).boxed()
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page<'a> {
    #[serde(borrow)]
    partitions: Option<Vec<RawPartition<'a>>>,
    unprocessed_keys: Option<Vec<Value>>,
}

struct Search {
    client: Client,
    table: Table,
    filter: PartitionFilter,
    run_length: usize,
    /// Those not yet tried.
    expressions: VecDeque<Option<String>>,
    pages: Option<BoxStream<'static, Result<Bytes, Failure>>>,
    /// A partition comes twice if the search starts again, or if pages shift under another writer.
    seen: HashSet<Vec<String>>,
}

impl Search {
    async fn next_run(mut self) -> Result<Option<(Vec<Partition>, Self)>> {
        let mut run = Vec::new();
        while run.len() < self.run_length
            && let Some(page) = self.next_page().await?
        {
            let mut found = read(&self.table, &parse::<Page>("GetPartitions", &page)?)?;
            found.retain(|partition| {
                self.filter.admits(&self.table.partition_keys, &partition.values)
                    && self.seen.insert(partition.values.clone())
            });
            run.append(&mut found);
        }
        sort(&self.table, &mut run);
        if self.filter.descending {
            run.reverse();
        }
        Ok((!run.is_empty()).then_some((run, self)))
    }

    async fn next_page(&mut self) -> Result<Option<Bytes>> {
        loop {
            let mut pages = self.pages.take().unwrap_or_else(|| self.begin());
            match pages.try_next().await {
                // Every segment starts again, since segments need not divide another expression's answer alike.
                Err(failure) if EXPRESSION_FAULTS.contains(&failure.code.as_str()) && !self.expressions.is_empty() => {}
                outcome => {
                    self.pages = Some(pages);
                    return outcome.map_err(|failure| explain(&self.table, failure));
                }
            }
        }
    }

    fn begin(&mut self) -> BoxStream<'static, Result<Bytes, Failure>> {
        let mut request = about_table(&self.table.name, json!({ "MaxResults": PAGE_SIZE }));
        if let Some(expression) = self.expressions.pop_front().flatten() {
            request["Expression"] = expression.into();
        }
        let segment = |number: usize| {
            request["Segment"] = json!({ "SegmentNumber": number, "TotalSegments": SEGMENTS });
            self.client.pages("GetPartitions", request.clone())
        };
        stream::select_all((0..SEGMENTS).map(segment)).fuse().boxed()
    }
}

/// As the embedded catalog orders them: by each key's value, then NULL, then what is not of its type.
fn sort(table: &Table, partitions: &mut [Partition]) {
    partitions.sort_by_cached_key(|partition| {
        let typed =
            partition.values.iter().zip(&table.partition_keys).map(|(raw, key)| {
                KeyValue::read(raw, key).map_or((2, None), |value| (u8::from(value.is_none()), value))
            });
        (typed.collect_vec(), partition.values.clone())
    });
}

fn read(table: &Table, page: &Page) -> Result<Vec<Partition>> {
    let mut reader = PartitionReader::new(table);
    let partitions: Vec<Partition> = page.partitions.iter().flatten().map(|raw| reader.read_raw(raw)).try_collect()?;
    match partitions.iter().find(|partition| partition.values.len() != table.partition_keys.len()) {
        Some(Partition { values, .. }) => Err(Kind::HiveInvalidMetadata
            .error(format!("the partition {values:?} does not have one value for each key of `{}`", table.name))
            .hint("remove it with `aws glue delete-partition`")),
        None => Ok(partitions),
    }
}

fn explain(table: &Table, failure: Failure) -> Error {
    if failure.code == NOT_FOUND { conflict(format!("table `{}`", table.name)) } else { failure.into() }
}

/// Those of the partitions with these values that exist, in key order.
pub(super) async fn named(client: &Client, table: &Table, values: &[Vec<String>]) -> Result<Vec<Partition>> {
    let keys = values.iter().filter(|values| !values.is_empty()).unique();
    let keys = keys.map(|values| json!({ "Values": values })).collect_vec();
    let batches = keys.chunks(MOST_GOT).map(|keys| get_batch(client, table, keys.to_vec())).collect_vec();
    let mut found: Vec<Partition> = stream::iter(batches).buffer_unordered(CONCURRENT_CALLS).try_concat().await?;
    sort(table, &mut found);
    Ok(found)
}

async fn get_batch(client: &Client, table: &Table, mut keys: Vec<Value>) -> Result<Vec<Partition>> {
    let (mut found, mut backoff) = (Vec::new(), Backoff::default());
    while !keys.is_empty() {
        let request = about_table(&table.name, json!({ "PartitionsToGet": keys }));
        let reply = client.send("BatchGetPartition", &request).await.map_err(|failure| explain(table, failure))?;
        let page: Page = parse("BatchGetPartition", &reply)?;
        found.extend(read(table, &page)?);
        let left = page.unprocessed_keys.unwrap_or_default();
        // To take them for missing would have a write register them anew.
        if left.len() >= keys.len() && !backoff.wait().await {
            return Err(failed("BatchGetPartition", "", "it kept leaving partitions unprocessed"));
        }
        keys = left;
    }
    Ok(found)
}
