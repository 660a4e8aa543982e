//! ALTER TABLE, apart from adding, dropping and renaming partitions.

use std::sync::Arc;

use itertools::Itertools;

use super::create::{check_buckets, check_distinct, columns, review};
use super::{folder, matching, partitions};
use crate::catalog::{Change, Column, Descriptor, PartitionIndex, Properties, Table};
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::format::SerDe;
use crate::report::Notice;
use crate::sql::ddl::{Alteration, ColumnPlace, Placed, StorageEdit};

pub(super) async fn run(mut old: Arc<Table>, alteration: &Alteration, context: &Context) -> Result<()> {
    if !matches!(alteration, Alteration::SetProperties(_) | Alteration::UnsetProperties { .. }) {
        SerDe::refuse_foreign(&old.descriptor, &old.properties)?;
    }
    if matches!(alteration, Alteration::AddIndex { .. } | Alteration::DropIndex { .. }) {
        old = context.catalog.with_indexes(old).await?;
    }
    let mut new = Table::clone(&old);
    new.stamp(context.now);
    match alteration {
        Alteration::AddPartitions { partitions, if_not_exists } => {
            return partitions::add(old, partitions, *if_not_exists, context).await;
        }
        Alteration::DropPartitions { specs, if_exists } => {
            return partitions::drop(old, specs, *if_exists, context).await;
        }
        Alteration::RenamePartition { from, to } => return partitions::rename(old, from, to, context).await,
        Alteration::Storage { partition: Some(spec), edit, .. } => {
            let before = partitions::named(&old, spec, context).await?;
            let mut after = before.clone();
            apply(edit, &old, &mut after.location, Arc::make_mut(&mut after.descriptor))?;
            return partitions::replace(old, before, after, context).await;
        }
        Alteration::Storage { partition: None, edit, cascade } => {
            apply(edit, &old, &mut new.location, Arc::make_mut(&mut new.descriptor))?;
            // A crawled table's partitions have no schema of their own.
            let cascade = *cascade || old.is_crawled();
            return change_storage(old, Arc::new(new), edit, cascade, context).await;
        }
        Alteration::SetProperties(properties) => {
            new.properties.extend(properties.clone().into_iter().filter(|(key, _)| key != "EXTERNAL"));
        }
        Alteration::UnsetProperties { keys, if_exists } => {
            for key in keys {
                if new.properties.remove(&key.value).is_none() && !if_exists {
                    return Err(no_such_property(&old, key));
                }
            }
        }
        Alteration::Rename(name) => new.name = name.resolve(&context.database),
        Alteration::AddIndex { name, keys, if_not_exists } => {
            let index = index(&old, name, keys)?;
            match old.indexes.iter().chain([&old.primary_index()]).any(|known| known.name.to_lowercase() == index.name)
            {
                false => new.indexes.push(index),
                true if *if_not_exists => return Ok(()),
                true => {
                    let message = format!("`{}` already has a partition index `{}`", old.name, name.value);
                    return Err(name.error(Kind::AlreadyExists, message));
                }
            }
        }
        Alteration::DropIndex { name, if_exists } => {
            new.indexes.retain(|index| index.name.to_lowercase() != name.value);
            if new.indexes.len() == old.indexes.len() && !if_exists {
                let message = format!("`{}` has no partition index `{}`", old.name, name.value);
                return Err(name
                    .error(Kind::NotFound, message)
                    .suggest(&name.value, old.indexes.iter().map(|index| &index.name)));
            }
        }
    }
    let new = Arc::new(new);
    context.catalog.commit(vec![Change::UpdateTable { old, new: new.clone() }]).await?;
    if matches!(alteration, Alteration::SetProperties(_) | Alteration::UnsetProperties { .. }) {
        review(&new, context);
    }
    Ok(())
}

pub(super) fn no_such_property(table: &Table, key: &Placed) -> Error {
    let error = key.error(Kind::NotFound, format!("`{}` has no property '{}'", table.name, key.value));
    error.suggest(&key.value, table.properties.keys())
}

fn index(table: &Table, name: &Placed, keys: &[Placed]) -> Result<PartitionIndex> {
    matching::distinct_keys(table, keys.iter())?;
    Ok(PartitionIndex { name: name.value.clone(), keys: keys.iter().map(|key| key.value.clone()).collect() })
}

async fn change_storage(
    old: Arc<Table>,
    new: Arc<Table>,
    edit: &StorageEdit,
    cascade: bool,
    context: &Context,
) -> Result<()> {
    let (columns, settings) = match edit {
        StorageEdit::SetSerdeProperties(properties) => (None, properties.clone()),
        _ if old.is_crawled() => (Some(new.descriptor.columns.clone()), new.descriptor.serde_properties.clone()),
        _ => (Some(new.descriptor.columns.clone()), Properties::new()),
    };
    let pass_on = Box::new(move |descriptor: &mut Descriptor| {
        descriptor.columns = columns.as_ref().unwrap_or(&descriptor.columns).clone();
        descriptor.serde_properties.extend(settings.clone());
    });
    let moves = matches!(edit, StorageEdit::SetLocation(_));
    let passed_on = (cascade && !moves).then(|| Change::Redescribe { table: new.clone(), edit: pass_on });
    let (kept, hint) = match edit {
        StorageEdit::SetLocation(_) => ("locations", "ALTER TABLE ... PARTITION (...) SET LOCATION moves one"),
        StorageEdit::SetSerdeProperties(_) => ("SerDe properties", "with CASCADE, the statement changes them too"),
        _ => ("columns", "REPLACE COLUMNS (...) CASCADE changes them too"),
    };
    // Partitions are read with the columns that they lack, so adding some surprises no one.
    let may_surprise = passed_on.is_none() && !matches!(edit, StorageEdit::AddColumns(_));
    let left_alone = may_surprise && context.catalog.has_partitions(&old).await?;
    let update = Change::UpdateTable { old, new: new.clone() };
    context.catalog.commit([update].into_iter().chain(passed_on).collect()).await?;
    if left_alone {
        let notice = Notice::new(format!("the partitions that `{}` already has keep their own {kept}", new.name));
        context.report.notice(notice.hint(hint));
    }
    Ok(())
}

/// Edits the storage of a table, or of one of its partitions.
fn apply(edit: &StorageEdit, table: &Table, location: &mut String, descriptor: &mut Descriptor) -> Result<()> {
    match edit {
        StorageEdit::SetLocation(new) => *location = folder(new)?,
        StorageEdit::SetSerdeProperties(properties) => descriptor.serde_properties.extend(properties.clone()),
        StorageEdit::AddColumns(added) => {
            check_distinct(&descriptor.columns.iter().chain(&table.partition_keys).collect_vec(), added)?;
            descriptor.columns.extend(columns(added));
        }
        StorageEdit::ReplaceColumns(all) => {
            check_distinct(&table.partition_keys.iter().collect_vec(), all)?;
            descriptor.columns = columns(all);
        }
        StorageEdit::ChangeColumn { old, new, place } => change_column(table, descriptor, old, new, place.as_ref())?,
    }
    descriptor.buckets.as_ref().map_or(Ok(()), |buckets| check_buckets(buckets, &descriptor.columns))
}

fn change_column(
    table: &Table,
    descriptor: &mut Descriptor,
    old: &Placed,
    new: &Placed<Column>,
    place: Option<&ColumnPlace>,
) -> Result<()> {
    if table.partition_keys.iter().any(|key| key.name == old.value) {
        let error = Error::unsupported("changing a partition key").at(old.at);
        return Err(error.hint("drop the table and create it again; its files stay"));
    }
    let was_at = position(table, &descriptor.columns, old)?;
    let comment = descriptor.columns.remove(was_at).comment;
    check_distinct(&descriptor.columns.iter().chain(&table.partition_keys).collect_vec(), [new])?;
    let at = match place {
        None => was_at,
        Some(ColumnPlace::First) => 0,
        Some(ColumnPlace::After(other)) => position(table, &descriptor.columns, other)? + 1,
    };
    descriptor.columns.insert(at, Column { comment: new.value.comment.clone().or(comment), ..new.value.clone() });
    if table.is_crawled() && old.value != new.value.name {
        // Its name was the crawler's guess, so a new one should not lose the values.
        let source = descriptor.name_in_files(&old.value).to_owned();
        descriptor.serde_properties.remove(&format!("mapping.{}", old.value));
        descriptor.serde_properties.insert(format!("mapping.{}", new.value.name), source);
    }
    if let Some(buckets) = &mut descriptor.buckets {
        let names = buckets.columns.iter_mut().chain(buckets.sorted_by.iter_mut().map(|(name, _)| name));
        names.filter(|name| **name == old.value).for_each(|name| name.clone_from(&new.value.name));
    }
    Ok(())
}

pub(super) fn position(table: &Table, columns: &[Column], name: &Placed) -> Result<usize> {
    columns.iter().position(|column| column.name == name.value).ok_or_else(|| {
        let error = name.error(Kind::ColumnNotFound, format!("`{}` has no column `{}`", table.name, name.value));
        error.suggest(&name.value, columns.iter().map(|column| &column.name))
    })
}
