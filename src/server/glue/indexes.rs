//! Partition indexes. One is built within the call that makes it, so it is always `ACTIVE`.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value, json};

use super::call::{Call, check_name};
use super::fault::{EXISTS, Fault, Outcome};
use crate::catalog::{Change, Column, Json, KeyValue, PartitionIndex, Table, shape};
use crate::types::{Type, hive};

const MOST_INDEXES: usize = 3;

fn key<'a>(table: &'a Table, name: &str) -> Option<&'a Column> {
    table.partition_keys.iter().find(|key| key.name == name)
}

/// Adds a `PartitionIndex` to a definition.
pub(super) fn add(table: &mut Table, given: &Json) -> Outcome<()> {
    let name: String = shape::member(given, "IndexName")?;
    let keys = shape::member::<Vec<String>>(given, "Keys")?.iter().map(|key| key.to_lowercase()).collect_vec();
    check_name("IndexName", &name)?;
    if keys.is_empty() || !keys.iter().all_unique() {
        return Err(Fault::invalid("an index needs one or more Keys, each named once"));
    }
    for name in &keys {
        use Type::*;
        match key(table, name).map(|key| &key.ty) {
            Some(Varchar(_) | Char(_) | TinyInt | SmallInt | Integer | BigInt | Date) => {}
            Some(ty) => {
                return Err(Fault::invalid(format!("`{name}` is of type {}, which no index takes", hive::name(ty))));
            }
            None => return Err(Fault::invalid(format!("`{name}` is not a partition key of `{}`", table.name))),
        }
    }
    if table.indexes.iter().any(|index| index.name.eq_ignore_ascii_case(&name)) {
        return Err(Fault::new(EXISTS, format!("`{}` already has a partition index `{name}`", table.name)));
    }
    if table.indexes.len() >= MOST_INDEXES {
        let message = format!("a table may have {MOST_INDEXES} partition indexes");
        return Err(Fault::new("ResourceNumberLimitExceededException", message));
    }
    table.indexes.push(PartitionIndex { name, keys });
    Ok(())
}

/// Gives a new definition the indexes of the old one, whose keys it must leave as they are.
pub(super) fn carry_over(old: &Table, new: &mut Table) -> Outcome<()> {
    for index in &old.indexes {
        let typed = |table: &Table, name: &str| {
            table.partition_keys.iter().find_position(|key| key.name == name).map(|(at, key)| (at, key.ty.clone()))
        };
        if let Some(name) = index.keys.iter().find(|name| typed(old, name) != typed(new, name)) {
            return Err(Fault::invalid(format!(
                "the key `{name}` cannot change while the index `{}` has it",
                index.name
            )));
        }
    }
    new.indexes.clone_from(&old.indexes);
    Ok(())
}

/// As in Glue, a value of an indexed key must be of the key's type.
pub(super) fn check_values(table: &Table, values: &[String]) -> Outcome<()> {
    for (key, value) in table.partition_keys.iter().zip(values) {
        if key.ty != Type::VARCHAR && table.indexes.iter().any(|index| index.keys.contains(&key.name)) {
            KeyValue::read(value, key).map_err(|error| Fault::invalid(error.message()))?;
        }
    }
    Ok(())
}

async fn indexed(call: &Call<'_>) -> Outcome<Arc<Table>> {
    Ok(call.catalog.with_indexes(call.table("TableName").await?).await?)
}

pub(super) async fn create(call: &Call<'_>) -> Outcome {
    let old = indexed(call).await?;
    let mut new = Table::clone(&old);
    add(&mut new, &call.required("PartitionIndex")?)?;
    call.commit(vec![Change::UpdateTable { old, new: Arc::new(new) }]).await
}

pub(super) async fn list(call: &Call<'_>) -> Outcome {
    let table = indexed(call).await?;
    let output = |index: &PartitionIndex| {
        let keys = index.keys.iter().filter_map(|name| key(&table, name));
        let keys: Value = keys.map(|key| json!({"Name": key.name, "Type": hive::name(&key.ty)})).collect();
        json!({"IndexName": index.name, "Keys": keys, "IndexStatus": "ACTIVE"})
    };
    Ok(json!({"PartitionIndexDescriptorList": table.indexes.iter().map(output).collect::<Value>()}))
}

pub(super) async fn delete(call: &Call<'_>) -> Outcome {
    let (old, name) = (indexed(call).await?, call.name("IndexName")?);
    let mut new = Table::clone(&old);
    new.indexes.retain(|index| !index.name.eq_ignore_ascii_case(&name));
    if new.indexes.len() == old.indexes.len() {
        return Err(Fault::not_found(format!("partition index `{name}` of `{}`", old.name)));
    }
    call.commit(vec![Change::UpdateTable { old, new: Arc::new(new) }]).await
}
