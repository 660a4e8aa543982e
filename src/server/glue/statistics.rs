//! Column statistics of tables and partitions. They are kept for other engines; our queries do not read them.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::json;

use super::call::Call;
use super::fault::{Fault, INVALID, Outcome};
use super::partitions;
use crate::catalog::{Change, Expect, Json, Shelf, Table, shape};
use crate::server::api;

const MOST_READ: usize = 100;
const MOST_WRITTEN: usize = 25;

async fn subject(call: &Call<'_>, is_partition: bool) -> Outcome<(Arc<Table>, Shelf)> {
    let table = call.table("TableName").await?;
    let shelf = match is_partition {
        true => Shelf::Partition(table.name.clone(), partitions::named(call, &table).await?.values),
        false => Shelf::Table(table.name.clone()),
    };
    Ok((table, shelf))
}

fn has_column(table: &Table, name: &str) -> bool {
    table.columns().any(|column| column.name == name)
}

pub(super) async fn get(call: &Call<'_>, is_partition: bool) -> Outcome {
    let (table, shelf) = subject(call, is_partition).await?;
    let stored: HashMap<_, _> = call.catalog.records(&shelf).await?.into_iter().collect();
    let (mut found, mut errors) = (Vec::<Json>::new(), Vec::new());
    for name in call.batch::<String>("ColumnNames", MOST_READ)? {
        let key = name.to_lowercase();
        match stored.get(&key).filter(|_| has_column(&table, &key)) {
            Some(text) => found.push(api::parse(text.as_bytes(), INVALID)?),
            None => {
                let detail = Fault::not_found(format!("statistics of the column `{name}`")).detail();
                errors.push(json!({"ColumnName": name, "Error": detail}));
            }
        }
    }
    Ok(json!({"ColumnStatisticsList": found, "Errors": errors}))
}

pub(super) async fn update(call: &Call<'_>, is_partition: bool) -> Outcome {
    let (table, shelf) = subject(call, is_partition).await?;
    let (mut changes, mut errors) = (Vec::new(), Vec::new());
    for given in call.batch::<Json>("ColumnStatisticsList", MOST_WRITTEN)? {
        let key = shape::member::<String>(&given, "ColumnName")?.to_lowercase();
        if has_column(&table, &key) {
            let text = Some(json!(given).to_string());
            changes.push(Change::SetRecord { shelf: shelf.clone(), key, text, expect: Expect::Any });
        } else {
            let detail = Fault::not_found(format!("column `{key}` of `{}`", table.name)).detail();
            errors.push(json!({"ColumnStatistics": given, "Error": detail}));
        }
    }
    call.commit(changes).await?;
    Ok(json!({"Errors": errors}))
}

/// That there are none is no fault: engines clear a column's statistics without looking first.
pub(super) async fn delete(call: &Call<'_>, is_partition: bool) -> Outcome {
    let ((_, shelf), key) = (subject(call, is_partition).await?, call.name("ColumnName")?.to_lowercase());
    call.commit(vec![Change::SetRecord { shelf, key, text: None, expect: Expect::Any }]).await
}
