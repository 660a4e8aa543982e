//! Finds partitions, and writes their JSON at the cost of copying it.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use twox_hash::XxHash64;

use super::{check_arity, describe, value_lists};
use crate::catalog::{Bookmark, Json, PageRequest, Partition, PartitionFilter, Table, shape};
use crate::ddl::matching;
use crate::error::Error;
use crate::server::api::{self, ACCOUNT, Paging};
use crate::server::glue::call::{Call, seconds, with};
use crate::server::glue::fault::{Fault, INVALID, Outcome};
use crate::sql::ddl::expression;

/// The size of a page, and of a batch.
const MOST: usize = 1000;

const MOST_SEGMENTS: u64 = 10;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Segment {
    segment_number: u64,
    total_segments: u64,
}

impl Segment {
    /// It goes by the values alone, so a partition stays in its segment whatever else is added or dropped.
    fn holds(&self, values: &[&str]) -> bool {
        let hash = || values.iter().fold(0, |seed, value| XxHash64::oneshot(seed, value.as_bytes()));
        self.total_segments == 1 || hash() % self.total_segments == self.segment_number
    }
}

/// The partition in `PartitionValues`.
pub(in super::super) async fn named(call: &Call<'_>, table: &Table) -> Outcome<Partition> {
    let values: Vec<String> = call.required("PartitionValues")?;
    check_arity(table, &values)?;
    let found = call.catalog.partitions_named(table, vec![values.clone()]).await?.pop();
    found.ok_or_else(|| Fault::not_found(describe(table, &values)))
}

pub(in super::super) async fn get(call: &Call<'_>) -> Outcome {
    let table = call.table("TableName").await?;
    let partition = named(call, &table).await?;
    let mut output = shape::partition_input(&partition);
    call.fill_in_storage(&mut output);
    output.insert("CreationTime".into(), creation_time(&table, &partition).into());
    Ok(json!({"Partition": with(output, owner(&table))}))
}

pub(in super::super) async fn batch_get(call: &Call<'_>) -> Outcome<Vec<u8>> {
    let (table, wanted) = (call.table("TableName").await?, value_lists(call, "PartitionsToGet", MOST)?);
    wanted.iter().try_for_each(|values| check_arity(&table, values))?;
    let found = call.catalog.partitions_named(&table, wanted.into_iter().unique().collect()).await?;
    reply(call, &table, &found, json!({"UnprocessedKeys": []}))
}

pub(in super::super) async fn list(call: &Call<'_>) -> Outcome<Vec<u8>> {
    let (table, paging) = (call.table("TableName").await?, call.paging()?);
    let segment = call.get::<Option<Segment>>("Segment")?.unwrap_or(Segment { segment_number: 0, total_segments: 1 });
    if segment.total_segments > MOST_SEGMENTS || segment.segment_number >= segment.total_segments {
        return Err(Fault::invalid(format!("there may be 1 to {MOST_SEGMENTS} segments, which are numbered from 0")));
    }
    let after = paging.after(INVALID)?.map(|text| serde_json::from_str::<Bookmark>(&text)).transpose();
    let mut request = PageRequest {
        filter: PartitionFilter::default(),
        test: Box::new(move |values| Ok(segment.holds(values))),
        after: after.map_err(|_| Fault::invalid("NextToken is not from GetPartitions"))?,
        size: paging.size(MOST, MOST, INVALID)?,
    };
    if let Some(text) = call.expression()? {
        let invalid = |error: Error| Fault::invalid(format!("Expression is not valid: {}", api::describe(&error)));
        request = matching::narrow(&table, &expression(&text).map_err(invalid)?, request).map_err(invalid)?;
    }
    let (found, next) = call.catalog.partition_page(&table, request).await?;
    let next = next.map(|bookmark| Paging::token(&json!(bookmark).to_string()));
    reply(call, &table, &found, json!({"NextToken": next}))
}

fn owner(table: &Table) -> Value {
    json!({"DatabaseName": table.name.database, "TableName": table.name.table, "CatalogId": ACCOUNT})
}

fn creation_time(table: &Table, partition: &Partition) -> Option<f64> {
    seconds(partition.created).or(seconds(table.revision.created))
}

/// `{"Partitions": [...]}`, and the other members. What partitions share is turned into text once.
fn reply(call: &Call, table: &Table, partitions: &[Partition], others: Value) -> Outcome<Vec<u8>> {
    let has_columns = !call.get::<bool>("ExcludeColumnSchema")?;
    let (owner, mut descriptors) = (further(shape::object(owner(table))), HashMap::new());
    let mut out = br#"{"Partitions":["#.to_vec();
    for (at, partition) in partitions.iter().enumerate() {
        let descriptor = descriptors.entry(Arc::as_ptr(&partition.descriptor)).or_insert_with(|| {
            let mut members = shape::storage_descriptor(&partition.descriptor);
            members.retain(|name, _| has_columns || name != "Columns");
            call.fill_in_descriptor(&mut members);
            further(members)
        });
        if at == 0 {
            out.reserve(partitions.len() * (descriptor.len() + owner.len() + 2 * partition.location.len() + 100));
        } else {
            out.push(b',');
        }
        push(&mut out, r#"{"Values":"#, &partition.values)?;
        out.extend_from_slice(owner.as_bytes());
        if let Some(time) = creation_time(table, partition) {
            push(&mut out, r#","CreationTime":"#, &time)?;
        }
        if !partition.kept.is_empty() {
            out.extend_from_slice(further(partition.kept.restore(Json::new())).as_bytes());
        }
        push(&mut out, r#","StorageDescriptor":{"Location":"#, &partition.location)?;
        out.extend_from_slice(descriptor.as_bytes());
        out.extend_from_slice(b"}}");
    }
    out.extend_from_slice(format!("]{}}}", further(shape::object(others))).as_bytes());
    Ok(out)
}

/// Members as they follow another in an object: each after a comma.
fn further(members: Json) -> String {
    members.into_iter().map(|(name, value)| format!(",{}:{value}", Value::from(name))).join("")
}

fn push(out: &mut Vec<u8>, before: &str, value: &impl Serialize) -> Outcome<()> {
    out.extend_from_slice(before.as_bytes());
    Ok(serde_json::to_writer(out, value)
        .map_err(|cause| Error::internal("cannot write a partition").caused_by(cause))?)
}
