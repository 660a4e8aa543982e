//! Creates, updates and deletes partitions. The items of a batch that can succeed do so in one commit.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use axum::http::request::Parts;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{check_arity, describe, named, value_lists};
use crate::catalog::shape::{self, PartitionReader, RawPartition};
use crate::catalog::{Change, Existing, Json, Partition, Table};
use crate::error::Kind;
use crate::partition::default_location;
use crate::server::glue::call::{Call, check_count};
use crate::server::glue::fault::{EXISTS, Fault, Outcome};
use crate::server::glue::indexes;
use crate::server::{Server, api};

const MOST_CREATED: usize = 100;
const MOST_UPDATED: usize = 100;
const MOST_DELETED: usize = 25;
const MAX_VALUE_LENGTH: usize = 1024;

/// The items that failed, by their values.
type Failures = Vec<(Vec<String>, Fault)>;

fn errors(member: &str, failures: Failures) -> Value {
    let error = |(values, fault): (Vec<String>, Fault)| json!({member: values, "ErrorDetail": fault.detail()});
    json!({"Errors": failures.into_iter().map(error).collect::<Value>()})
}

fn only(mut failures: Failures) -> Outcome {
    failures.pop().map_or(Ok(json!({})), |(_, fault)| Err(fault))
}

fn exists(table: &Table, values: &[String]) -> Fault {
    Fault::new(EXISTS, format!("{} already exists", describe(table, values)))
}

/// Checks a partition that a caller gave, and gives it a location if it has none.
fn complete(table: &Table, partition: &mut Partition) -> Outcome<()> {
    check_arity(table, &partition.values)?;
    if partition.values.iter().any(|value| value.is_empty() || value.chars().count() > MAX_VALUE_LENGTH) {
        return Err(Fault::invalid(format!("a partition value must have 1 to {MAX_VALUE_LENGTH} characters")));
    }
    indexes::check_values(table, &partition.values)?;
    if partition.location.is_empty() {
        partition.location = default_location(table, &partition.values).unwrap_or_default();
    }
    Ok(())
}

/// Those of the partitions that are there, by their values.
async fn stored(call: &Call<'_>, table: &Table, values: Vec<Vec<String>>) -> Outcome<HashMap<Vec<String>, Partition>> {
    let found = call.catalog.partitions_named(table, values).await?;
    Ok(found.into_iter().map(|partition| (partition.values.clone(), partition)).collect())
}

pub(in super::super) async fn create(call: &Call<'_>) -> Outcome {
    let table = call.table("TableName").await?;
    let partition = PartitionReader::new(&table).read(call.required("PartitionInput")?)?;
    only(add(call, table, vec![partition]).await?)
}

pub(in super::super) async fn batch_create(server: &Arc<Server>, head: &Parts, body: &[u8]) -> Outcome<Vec<u8>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Input<'a> {
        database_name: String,
        table_name: String,
        #[serde(borrow)]
        partition_input_list: Vec<RawPartition<'a>>,
    }
    let input: Input =
        serde_json::from_slice(body).map_err(|cause| Fault::invalid(format!("the request is not valid: {cause}")))?;
    check_count("PartitionInputList", input.partition_input_list.len(), MOST_CREATED)?;
    let names = shape::object(json!({"DatabaseName": input.database_name}));
    let call = Call::new(server, head, names);
    let table = call.table_named(&input.table_name).await?;
    let mut reader = PartitionReader::new(&table);
    let partitions = input.partition_input_list.iter().map(|given| reader.read_raw(given)).collect::<Result<_, _>>()?;
    Ok(api::reply(&errors("PartitionValues", add(&call, table, partitions).await?))?)
}

async fn add(call: &Call<'_>, table: Arc<Table>, given: Vec<Partition>) -> Outcome<Failures> {
    let (mut fresh, mut failures) = (Vec::new(), Failures::new());
    for mut partition in given {
        match complete(&table, &mut partition) {
            Ok(()) => fresh.push(partition),
            Err(fault) => failures.push((partition.values, fault)),
        }
    }
    let change =
        |partitions| vec![Change::AddPartitions { table: table.clone(), partitions, existing: Existing::Fail }];
    // Nearly always, all are new.
    match call.catalog.commit(change(fresh.clone())).await {
        Err(error) if error.kind() == Kind::AlreadyExists => {}
        outcome => return Ok(outcome.map(|()| failures)?),
    }
    let values = fresh.iter().map(|partition| partition.values.clone()).collect();
    let mut taken: HashSet<_> = stored(call, &table, values).await?.into_keys().collect();
    for partition in fresh.extract_if(.., |partition| !taken.insert(partition.values.clone())) {
        let fault = exists(&table, &partition.values);
        failures.push((partition.values, fault));
    }
    call.catalog.commit(change(fresh)).await.map_err(Fault::raced)?;
    Ok(failures)
}

pub(in super::super) async fn update(call: &Call<'_>) -> Outcome {
    only(replace(call, std::slice::from_ref(&call.input)).await?)
}

pub(in super::super) async fn batch_update(call: &Call<'_>) -> Outcome {
    Ok(errors("PartitionValueList", replace(call, &call.batch("Entries", MOST_UPDATED)?).await?))
}

/// Other `Values` rename a partition, which is how Hive's client does that.
async fn replace(call: &Call<'_>, entries: &[Json]) -> Outcome<Failures> {
    let table = call.table("TableName").await?;
    let (mut reader, mut edits) = (PartitionReader::new(&table), Vec::new());
    for entry in entries {
        let values: Vec<String> = shape::member(entry, "PartitionValueList")?;
        let given: Option<Json> = shape::member(entry, "PartitionInput")?;
        let mut new = reader.read(given.ok_or_else(|| Fault::invalid("PartitionInput is required"))?)?;
        if new.values.is_empty() {
            new.values.clone_from(&values);
        }
        edits.push((values, new));
    }
    let concerned = edits.iter().flat_map(|(values, new)| [values.clone(), new.values.clone()]).collect();
    let before = stored(call, &table, concerned).await?;
    let (mut after, mut failures) = (before.clone(), Failures::new());
    for (values, mut new) in edits {
        let fault = match after.get(&values) {
            None => check_arity(&table, &values).err().or_else(|| Some(Fault::not_found(describe(&table, &values)))),
            Some(_) if new.values != values && after.contains_key(&new.values) => Some(exists(&table, &new.values)),
            Some(old) => {
                new.created = old.created;
                if new.location.is_empty() {
                    new.location.clone_from(&old.location);
                }
                complete(&table, &mut new).err()
            }
        };
        match fault {
            Some(fault) => failures.push((values, fault)),
            None => {
                after.remove(&values);
                after.insert(new.values.clone(), new);
            }
        }
    }
    let drop = Change::DropPartitions { table: table.clone(), partitions: before.into_values().collect() };
    let add = Change::AddPartitions { table, partitions: after.into_values().collect(), existing: Existing::Fail };
    call.catalog.commit(vec![drop, add]).await.map_err(Fault::raced)?;
    Ok(failures)
}

pub(in super::super) async fn delete(call: &Call<'_>) -> Outcome {
    let table = call.table("TableName").await?;
    let partitions = vec![named(call, &table).await?];
    call.commit(vec![Change::DropPartitions { table, partitions }]).await
}

pub(in super::super) async fn batch_delete(call: &Call<'_>) -> Outcome {
    let (table, mut wanted) = (call.table("TableName").await?, value_lists(call, "PartitionsToDelete", MOST_DELETED)?);
    let found = stored(call, &table, wanted.clone()).await?;
    wanted.retain(|values| !found.contains_key(values));
    let missing = |values: Vec<String>| {
        let fault = Fault::not_found(describe(&table, &values));
        (values, fault)
    };
    let failures = wanted.into_iter().map(missing).collect();
    call.commit(vec![Change::DropPartitions { table, partitions: found.into_values().collect() }]).await?;
    Ok(errors("PartitionValues", failures))
}
