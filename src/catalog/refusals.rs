//! The changes that every catalog refuses, in the same words.

use itertools::Itertools;

use super::{DEFAULT_DATABASE, Table};
use crate::error::{Error, Kind, Result};
use crate::types::hive;

pub(super) fn conflict(what: String) -> Error {
    Kind::TransactionConflict.error(format!("{what} was changed by another statement")).hint("run this one again")
}

pub(super) fn already_exists(what: String) -> Error {
    Kind::AlreadyExists.error(format!("{what} already exists"))
}

pub(super) fn describe_table(table: &Table) -> String {
    format!("{} `{}`", if table.is_view() { "view" } else { "table" }, table.name)
}

pub(super) fn describe_partition(table: &Table, values: &[String]) -> String {
    let pairs = table.partition_keys.iter().zip(values);
    let spec = pairs.map(|(key, value)| format!("{} = '{value}'", key.name)).join(", ");
    format!("partition ({spec}) of `{}`", table.name)
}

/// `tables` are those that would go with the database although the statement did not say CASCADE.
pub(super) fn check_droppable(database: &str, tables: &[String]) -> Result<()> {
    match tables.first() {
        _ if database == DEFAULT_DATABASE => {
            Err(Kind::PermissionDenied.error("the database `default` cannot be dropped"))
        }
        Some(table) => Err(Kind::SchemaNotEmpty
            .error(format!("database `{database}` still has tables, such as `{table}`"))
            .hint("add CASCADE to drop them too; their files stay")),
        None => Ok(()),
    }
}

/// Refuses what could be stored but not read back.
pub(super) fn check_storable(table: &Table) -> Result<()> {
    match table.columns().find(|column| hive::depth(&column.ty) > hive::MAX_DEPTH) {
        Some(column) => Err(Error::unsupported(format!(
            "column `{}`, which nests more than {} levels deep,",
            column.name,
            hive::MAX_DEPTH
        ))),
        None => Ok(()),
    }
}
