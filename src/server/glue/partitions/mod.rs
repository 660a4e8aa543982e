//! Partitions. A call for one is a batch of one, whose only failure is the call's.

mod read;
mod write;

use serde_json::Value;

pub(super) use self::read::{batch_get, get, list, named};
pub(super) use self::write::{batch_create, batch_delete, batch_update, create, delete, update};
use super::call::Call;
use super::fault::{Fault, Outcome};
use crate::catalog::{Json, Table, shape};

fn describe(table: &Table, values: &[String]) -> String {
    format!("partition {} of `{}`", Value::from(values), table.name)
}

fn check_arity(table: &Table, values: &[String]) -> Outcome<()> {
    match table.partition_keys.len() {
        0 => Err(Fault::invalid(format!("`{}` has no partition keys", table.name))),
        keys if keys == values.len() => Ok(()),
        keys => Err(Fault::invalid(format!("{} needs {keys} values, one for each key", describe(table, values)))),
    }
}

/// The `Values` of each item in a batch.
fn value_lists(call: &Call, member: &str, most: usize) -> Outcome<Vec<Vec<String>>> {
    call.batch::<Json>(member, most)?.iter().map(|item| Ok(shape::member(item, "Values")?)).collect()
}
