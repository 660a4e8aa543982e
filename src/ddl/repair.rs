//! MSCK REPAIR TABLE: registers the `key=value` folders that are new, and forgets partitions whose folders are gone.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::{matching, partitions};
use crate::catalog::{Change, Existing, Partition, PartitionFilter, Table};
use crate::context::Context;
use crate::error::{Kind, Result};
use crate::format::SerDe;
use crate::partition::{self, Discovery};
use crate::report::{Notice, counted};
use crate::storage::{CONCURRENT_REQUESTS, Location, is_hidden};

/// How many different reasons for passing over a folder are given.
const MOST_REASONS: usize = 10;

pub(super) async fn run(table: Arc<Table>, add: bool, drop: bool, context: &Context) -> Result<()> {
    SerDe::refuse_foreign(&table.descriptor, &table.properties)?;
    matching::require_partitioned(&table)?;
    let root = Location::parse(&table.location)?;
    let Discovery { found, passed_over } = partition::discover(&table, &context.storage).await?;
    if found.is_empty() && passed_over.is_empty() {
        check_root(&root, drop, context).await?;
    }
    let (mut new, mut elsewhere) = compare(&table, found, context).await?;
    if !drop {
        // Only to report them, it is not worth reaching beyond the table's own folder.
        elsewhere.retain(|(known, _)| Location::parse(&known.location).is_ok_and(|at| at.relative_to(&root).is_some()));
    }
    let mut missing = Vec::new();
    for (known, namesake) in without_folder(elsewhere, context).await? {
        missing.push(known);
        new.extend(namesake.filter(|_| drop));
    }

    let mut notices = Vec::new();
    if !add {
        new.clear();
    } else {
        partitions::review(&table, &new, context);
        notices.extend(folders_passed_over(&passed_over).chain(key_in_capitals(&table, &root, &new)));
    }
    if let Some(first) = missing.first().filter(|_| !drop) {
        let message =
            format!("there is no folder for {} of `{}`", counted(missing.len() as u64, "partition"), table.name);
        let notice = Notice::new(format!("{message}, such as {}", first.location));
        notices.push(notice.hint(format!("MSCK REPAIR TABLE {} SYNC PARTITIONS drops them", table.name)));
        missing.clear();
    }
    let done = [("added", add, new.len()), ("dropped", drop, missing.len())].into_iter().filter(|(_, asked, _)| *asked);
    let done = done.map(|(verb, _, count)| format!("{verb} {}", counted(count as u64, "partition"))).join(" and ");
    notices.push(Notice::new(format!("repaired `{}`: {done}", table.name)));

    let dropping = Change::DropPartitions { table: table.clone(), partitions: missing };
    let adding = Change::AddPartitions { table, partitions: new, existing: Existing::Keep };
    context.catalog.commit(vec![dropping, adding]).await?;
    notices.into_iter().for_each(|notice| context.report.notice(notice));
    Ok(())
}

/// An empty root more often means a wrong mount or an absent disk than that all the data is gone.
async fn check_root(root: &Location, drop: bool, context: &Context) -> Result<()> {
    let listing = context.storage.list(root).await?;
    if listing.files.iter().any(|file| file.size > 0 && !is_hidden(file.location.name())) {
        context.report.notice(Notice::new(format!("the files directly in {root} belong to no partition")));
    } else if drop {
        let error = Kind::HiveFilesystemError.error(format!("{root} is missing or empty, so no partition was dropped"));
        return Err(error.hint("if the data is really gone, use ALTER TABLE ... DROP PARTITION"));
    } else {
        context.report.notice(Notice::new(format!("{root} is missing or empty")).hint("check the table's LOCATION"));
    }
    Ok(())
}

/// A registered partition that the walk did not find at its location, and any that it found with the same values.
type Unseen = (Partition, Option<Partition>);

/// Sets aside the found partitions that are registered already. `found` is in order of raw values.
async fn compare(table: &Table, mut found: Vec<Partition>, context: &Context) -> Result<(Vec<Partition>, Vec<Unseen>)> {
    let (mut is_new, mut unseen) = (vec![true; found.len()], Vec::new());
    let mut pages = context.catalog.partitions(table, &PartitionFilter::default());
    while let Some(page) = pages.try_next().await? {
        for known in page {
            let Ok(at) = found.binary_search_by(|partition| partition.values.cmp(&known.values)) else {
                unseen.push((known, None));
                continue;
            };
            is_new[at] = false;
            if found[at].location != known.location.trim_end_matches('/') {
                unseen.push((known, Some(found[at].clone())));
            }
        }
    }
    let mut is_new = is_new.into_iter();
    found.retain(|_| is_new.next() == Some(true));
    Ok((found, unseen))
}

async fn without_folder(unseen: Vec<Unseen>, context: &Context) -> Result<Vec<Unseen>> {
    let test = |unseen: Unseen| async move {
        let exists = context.storage.exists(&Location::parse(&unseen.0.location)?).await?;
        Ok((!exists).then_some(unseen))
    };
    let outcomes: Result<Vec<_>> = stream::iter(unseen).map(test).buffered(CONCURRENT_REQUESTS).try_collect().await;
    Ok(outcomes?.into_iter().flatten().collect())
}

fn folders_passed_over(folders: &[(Location, String)]) -> impl Iterator<Item = Notice> {
    let counts = folders.iter().counts_by(|(_, reason)| reason);
    folders.iter().unique_by(|(_, reason)| reason).take(MOST_REASONS).map(move |(first, reason)| {
        let others = counts.get(reason).map_or(0, |count| count - 1) as u64;
        let others = if others > 0 { format!(" (and {} like it)", counted(others, "folder")) } else { String::new() };
        Notice::new(format!("passed over {first}{others}: {reason}"))
            .hint("ALTER TABLE ... ADD PARTITION ... LOCATION registers a folder of any name")
    })
}

fn key_in_capitals(table: &Table, root: &Location, new: &[Partition]) -> Option<Notice> {
    let has_capitals = |folder: &str| folder.split('=').next().is_some_and(|key| key.contains(char::is_uppercase));
    let below_root = |partition: &&Partition| {
        partition.location.get(root.as_str().len()..).unwrap_or_default().split('/').any(has_capitals)
    };
    let first = new.iter().find(below_root)?;
    let notice = Notice::new(format!("Athena's MSCK would not add {}, since a key has capitals", first.location));
    Some(notice.hint(format!("there, use ALTER TABLE {} ADD PARTITION ... LOCATION", table.name)))
}
