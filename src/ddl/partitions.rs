//! Adds, drops and renames partitions by hand. No folder is looked at, and none is moved.

use std::sync::Arc;

use futures::TryStreamExt;
use itertools::Itertools;

use super::{folder, matching};
use crate::catalog::{Change, Existing, KeyValue, Partition, Table};
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::partition::{self, Projection};
use crate::report::Notice;
use crate::sql::ddl::{Comparison, Condition, Operator, PartitionSpec, Placed};
use crate::types::Type;

pub(super) async fn add(
    table: Arc<Table>,
    specs: &[(PartitionSpec, Option<Placed>)],
    if_not_exists: bool,
    context: &Context,
) -> Result<()> {
    let partition = |(spec, location): &(PartitionSpec, Option<Placed>)| -> Result<Partition> {
        let values = matching::values(&table, spec)?;
        let location = location.as_ref().map_or_else(|| partition::default_location(&table, &values), folder)?;
        Ok(Partition::new(values, location, table.descriptor.clone()))
    };
    let partitions: Vec<_> = specs.iter().map(partition).try_collect()?;
    review(&table, &partitions, context);
    let existing = if if_not_exists { Existing::Keep } else { Existing::Fail };
    context.catalog.commit(vec![Change::AddPartitions { table, partitions, existing }]).await.map_err(|error| {
        if error.kind() == Kind::AlreadyExists {
            error.hint("ADD IF NOT EXISTS passes over such a partition")
        } else {
            error
        }
    })
}

/// Points out new partitions that queries will ignore or fail on.
pub(super) fn review(table: &Table, partitions: &[Partition], context: &Context) {
    note_projection(table, context);
    let typed = table.partition_keys.iter().enumerate().filter(|(_, key)| key.ty != Type::VARCHAR);
    for (place, key) in typed {
        if let Some(fault) = partitions.iter().find_map(|partition| KeyValue::read(&partition.values[place], key).err())
        {
            let message = format!("queries on `{}` will fail: {}", table.name, fault.message());
            context.report.notice(Notice { hint: fault.next_step().map(str::to_owned), ..Notice::new(message) });
        }
    }
}

pub(super) fn note_projection(table: &Table, context: &Context) {
    if !matches!(Projection::of(table, context.now), Ok(None)) {
        let message =
            format!("`{}` uses partition projection, so queries ignore its registered partitions", table.name);
        context.report.notice(Notice::new(message));
    }
}

pub(super) async fn drop(
    table: Arc<Table>,
    specs: &[Placed<Vec<Comparison>>],
    if_exists: bool,
    context: &Context,
) -> Result<()> {
    let mut partitions = Vec::new();
    for spec in specs {
        let found = meant_by(&table, spec, context).await?;
        if found.is_empty() && !if_exists {
            return Err(no_such_partition(&table).at(spec.at));
        }
        partitions.extend(found);
    }
    partitions.sort_by(|a, b| a.values.cmp(&b.values));
    partitions.dedup_by(|a, b| a.values == b.values);
    context.catalog.commit(vec![Change::DropPartitions { table, partitions }]).await
}

/// A partition spelled exactly as in the spec is the only one meant: `m = '01'` then leaves `m=1` alone.
async fn meant_by(table: &Table, spec: &Placed<Vec<Comparison>>, context: &Context) -> Result<Vec<Partition>> {
    let Placed { value: terms, at } = spec;
    let condition = Condition::All(terms.iter().cloned().map(Condition::Compare).collect());
    let pages = matching::select(table, &condition, context)?;
    let pairs = terms.iter().map(|term| (term.key.clone(), term.value.clone())).collect();
    match matching::values(table, &Placed { value: pairs, at: *at }) {
        Ok(values) if terms.iter().all(|term| term.operator == Operator::Equal) => {
            let exact = context.catalog.partitions_named(table, vec![values]).await?;
            if !exact.is_empty() {
                return Ok(exact);
            }
        }
        _ if context.strict => {
            return Err(Error::beyond_athena("DROP PARTITION with a comparison or only some keys").at(*at));
        }
        _ => {}
    }
    pages.try_concat().await
}

pub(super) async fn rename(
    table: Arc<Table>,
    from: &PartitionSpec,
    to: &PartitionSpec,
    context: &Context,
) -> Result<()> {
    let before = named(&table, from, context).await?;
    let after = Partition { values: matching::values(&table, to)?, ..before.clone() };
    review(&table, std::slice::from_ref(&after), context);
    replace(table, before, after, context).await.map_err(|error| error.at(to.at))
}

pub(super) async fn replace(table: Arc<Table>, before: Partition, after: Partition, context: &Context) -> Result<()> {
    let drop = Change::DropPartitions { table: table.clone(), partitions: vec![before] };
    context
        .catalog
        .commit(vec![drop, Change::AddPartitions { table, partitions: vec![after], existing: Existing::Fail }])
        .await
}

/// The one partition that has the spec's raw values.
pub(super) async fn named(table: &Table, spec: &PartitionSpec, context: &Context) -> Result<Partition> {
    let found = context.catalog.partitions_named(table, vec![matching::values(table, spec)?]).await?.pop();
    found.ok_or_else(|| no_such_partition(table).at(spec.at))
}

fn no_such_partition(table: &Table) -> Error {
    Kind::NotFound
        .error(format!("`{}` has no such partition", table.name))
        .hint(format!("SHOW PARTITIONS {} lists them", table.name))
}
