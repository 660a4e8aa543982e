//! Adds, replaces and drops partitions, in batches of Glue's sizes.
//!
//! A partition has no version, so each is read again just before it is replaced or dropped.

use std::collections::{HashMap, HashSet};

use futures::future::join_all;
use itertools::Itertools;
use serde_json::{Value, json};
use twox_hash::XxHash3_128;

use super::client::{ALREADY_EXISTS, Backoff, Client, NOT_FOUND, failed, is_throttling, take_list};
use super::commit::{Commit, some_of};
use super::{CONCURRENT_CALLS, about_table, folder, search, stored};
use crate::catalog::refusals::{already_exists, conflict, describe_partition};
use crate::catalog::{Descriptor, Existing, Json, Partition, Table, shape};
use crate::error::{Error, Result};
use crate::report::counted;

/// One of Glue's calls that change many partitions.
struct Batch {
    operation: &'static str,
    list: &'static str,
    size: usize,
    entry: fn(&Partition) -> Value,
    verb: &'static str,
    /// The fault of an item that is no failure of the call.
    expected: Option<&'static str>,
}

const CREATE: Batch = Batch {
    operation: "BatchCreatePartition",
    list: "PartitionInputList",
    size: 100,
    entry: |partition| shape::partition_input(partition).into(),
    verb: "added",
    expected: Some(ALREADY_EXISTS),
};

const UPDATE: Batch = Batch {
    operation: "BatchUpdatePartition",
    list: "Entries",
    size: 100,
    entry: |partition| json!({ "PartitionValueList": partition.values, "PartitionInput": shape::partition_input(partition) }),
    verb: "changed",
    expected: None,
};

const DELETE: Batch = Batch {
    operation: "BatchDeletePartition",
    list: "PartitionsToDelete",
    size: 25,
    entry: |partition| json!({ "Values": partition.values }),
    verb: "dropped",
    expected: Some(NOT_FOUND),
};

/// An item that failed inside a successful reply.
struct Fault {
    values: Vec<String>,
    code: String,
    message: String,
}

impl Fault {
    fn read(mut json: Json) -> Self {
        let values = json.remove("PartitionValues").or_else(|| json.remove("PartitionValueList"));
        let detail = json.remove("ErrorDetail").unwrap_or_default();
        let text = |member: &str| detail[member].as_str().unwrap_or_default().to_owned();
        let values = values.and_then(|values| serde_json::from_value(values).ok()).unwrap_or_default();
        Self { values, code: text("ErrorCode"), message: text("ErrorMessage") }
    }
}

#[derive(Default)]
struct Outcome {
    done: usize,
    faults: Vec<Fault>,
    /// The failure of a whole call.
    stop: Option<Error>,
}

impl Batch {
    /// Items that were throttled are sent again.
    async fn send(&self, client: &Client, table: &Table, partitions: &[Partition]) -> Outcome {
        let (mut outcome, mut backoff) = (Outcome::default(), Backoff::default());
        let mut left = partitions.iter().collect_vec();
        while !left.is_empty() {
            let mut request = about_table(&table.name, json!({}));
            request[self.list] = left.iter().copied().map(self.entry).collect();
            let errors = match client.call(self.operation, &request).await {
                Ok(mut reply) => take_list(&mut reply, "Errors"),
                Err(failure) => return Outcome { stop: Some(failure.into()), ..outcome },
            };
            outcome.done += left.len().saturating_sub(errors.len());
            let can_repeat =
                |fault: &Fault| is_throttling(&fault.code) && left.iter().any(|it| it.values == fault.values);
            let (throttled, others): (Vec<_>, Vec<_>) = errors.into_iter().map(Fault::read).partition(can_repeat);
            outcome.faults.extend(others);
            left.retain(|partition| throttled.iter().any(|fault| fault.values == partition.values));
            if !left.is_empty() && !backoff.wait().await {
                outcome.faults.extend(throttled);
                break;
            }
        }
        outcome
    }

    fn refused(&self, table: &Table, faults: &[Fault]) -> Error {
        let line = |it: &Fault| format!("{} ({}: {})", describe_partition(table, &it.values), it.code, it.message);
        let lines = faults.iter().sorted_by_key(|fault| &fault.values).map(line).collect_vec();
        let reason = format!("it refused {}: {}", counted(lines.len() as u64, "partition"), some_of(&lines, "; "));
        failed(self.operation, faults.first().map_or("", |fault| &fault.code), &reason)
    }
}

fn values_of(partitions: &[Partition]) -> Vec<Vec<String>> {
    partitions.iter().map(|partition| partition.values.clone()).collect()
}

impl Commit<'_> {
    /// A partition that is both dropped and added is replaced in one call, and none goes before the new ones are there.
    pub(super) async fn repartition(
        &mut self,
        table: &Table,
        mut dropped: Vec<Partition>,
        added: Vec<Partition>,
        existing: Existing,
    ) -> Result<()> {
        if dropped.is_empty() && added.is_empty() {
            return Ok(());
        }
        let now = stored::get(self.client, &table.name).await?.map(|stored| stored.table);
        if now.is_none_or(|now| now.partition_keys != table.partition_keys || now.location != table.location) {
            return Err(conflict(format!("table `{}`", table.name)));
        }
        let present = self.present(table, &dropped).await?;
        if let Some(changed) = dropped.iter().find(|read| present.get(&read.values) != Some(*read)) {
            return Err(conflict(describe_partition(table, &changed.values)));
        }
        let (replaced, new): (Vec<_>, Vec<_>) = added.into_iter().partition(|it| present.contains_key(&it.values));
        let staying: HashSet<_> = values_of(&replaced).into_iter().collect();
        dropped.retain(|partition| !staying.contains(&partition.values));
        self.add(table, new, existing).await?;
        self.send(&UPDATE, table, &replaced).await?;
        self.send(&DELETE, table, &dropped).await.map(drop)
    }

    async fn present(&self, table: &Table, partitions: &[Partition]) -> Result<HashMap<Vec<String>, Partition>> {
        let found = search::named(self.client, table, &values_of(partitions)).await?;
        Ok(found.into_iter().map(|partition| (partition.values.clone(), partition)).collect())
    }

    async fn add(&mut self, table: &Table, partitions: Vec<Partition>, existing: Existing) -> Result<()> {
        let exists = |values: &[String]| already_exists(describe_partition(table, values));
        if existing == Existing::Fail && !partitions.is_empty() {
            if let Some(twice) = values_of(&partitions).into_iter().duplicates().next() {
                return Err(exists(&twice));
            }
            // What a first attempt at the same statement added is not in the way of the second.
            let wanted = partitions.iter().map(|it| (&it.values, &it.location)).collect_vec();
            let key = format!("add {:x}", XxHash3_128::oneshot(json!([table.name, wanted]).to_string().as_bytes()));
            if self.left_unfinished(&key).await?.is_none() {
                if let Some(known) = search::named(self.client, table, &values_of(&partitions)).await?.first() {
                    return Err(exists(&known.values));
                }
                self.mark_unfinished(&key, "").await?;
            }
        }
        let mut partitions = partitions.into_iter().unique_by(|partition| partition.values.clone()).collect_vec();
        let taken = self.send(&CREATE, table, &partitions).await?;
        partitions.retain(|partition| existing != Existing::Keep && taken.contains(&partition.values));
        let present = self.present(table, &partitions).await?;
        let agrees = |ours: &Partition| {
            present.get(&ours.values).is_some_and(|theirs| folder(&theirs.location) == folder(&ours.location))
        };
        match partitions.iter().find(|partition| !agrees(partition)) {
            Some(ours) if existing == Existing::Fail => Err(exists(&ours.values)),
            Some(ours) => Err(conflict(describe_partition(table, &ours.values))),
            None => Ok(()),
        }
    }

    pub(super) async fn redescribe(
        &mut self,
        table: &Table,
        edit: &(dyn Fn(&mut Descriptor) + Send + Sync),
    ) -> Result<()> {
        let edited = |partitions: Vec<Partition>| -> Vec<Partition> {
            let differing = partitions.into_iter().filter_map(|partition| {
                let mut descriptor = Descriptor::clone(&partition.descriptor);
                edit(&mut descriptor);
                (descriptor != *partition.descriptor).then(|| Partition { descriptor: descriptor.into(), ..partition })
            });
            differing.collect()
        };
        let mut outdated = self.all_partitions(table).await?;
        while !outdated.is_empty() {
            let round = outdated.split_off(outdated.len().saturating_sub(UPDATE.size * CONCURRENT_CALLS));
            let fresh = search::named(self.client, table, &values_of(&edited(round))).await?;
            self.send(&UPDATE, table, &edited(fresh)).await?;
        }
        Ok(())
    }

    /// Goes on past items that fail, so as to report them all. Gives the values of those with the expected fault.
    async fn send(&mut self, batch: &Batch, table: &Table, partitions: &[Partition]) -> Result<HashSet<Vec<String>>> {
        let (client, mut faults, mut stop) = (self.client, Vec::new(), None);
        for round in partitions.chunks(batch.size * CONCURRENT_CALLS) {
            let calls = round.chunks(batch.size).map(|some| batch.send(client, table, some)).collect_vec();
            for outcome in join_all(calls).await {
                self.did_to_partitions(batch.verb, &table.name, outcome.done);
                faults.extend(outcome.faults);
                stop = stop.or(outcome.stop);
            }
            if stop.is_some() {
                break;
            }
        }
        let (expected, faults): (Vec<_>, Vec<_>) =
            faults.into_iter().partition(|fault: &Fault| Some(fault.code.as_str()) == batch.expected);
        let refused = (!faults.is_empty()).then(|| batch.refused(table, &faults));
        match (refused, stop) {
            (Some(refused), Some(stop)) => Err(stop.kind().error(format!("{}; {}", refused.message(), stop.message()))),
            (Some(error), None) | (None, Some(error)) => Err(error),
            (None, None) => Ok(expected.into_iter().map(|fault| fault.values).collect()),
        }
    }
}
