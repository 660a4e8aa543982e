//! `TableInput` and `Table`, views among them.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::json;

use super::descriptor::{self, read_columns, storage_descriptor};
use super::{folded_name, member, object, parameters, take_time};
use crate::catalog::{Json, Kept, Properties, Revision, Table, TableName, view};
use crate::error::{Error, Kind, Result};
use crate::types::Type;

const VIEW: &str = "VIRTUAL_VIEW";

/// What marks one of Athena's views. A view's own comment takes the place of the second.
const VIEW_PARAMETERS: [(&str, &str); 2] = [("presto_view", "true"), ("comment", "Presto View")];

/// What Glue returns and does not take, beside the times and the version.
const SET_BY_GLUE: &[&str] = &[
    "CatalogId",
    "CreatedBy",
    "DatabaseName",
    "IcebergTableMetadata",
    "IsMaterializedView",
    "IsMultiDialectView",
    "IsRegisteredWithLakeFormation",
    "RLSProperties",
    "Status",
];

/// The table has no indexes: Glue gives them apart.
pub(crate) fn read_table(database: &str, mut given: Json) -> Result<Table> {
    given.retain(|name, _| !SET_BY_GLUE.contains(&name.as_str()));
    let revision = Revision {
        version: given.shift_remove("VersionId").and_then(|id| id.as_str()?.parse().ok()).unwrap_or(0),
        created: take_time(&mut given, "CreateTime"),
        updated: take_time(&mut given, "UpdateTime"),
    };
    let name = TableName { database: database.to_lowercase(), table: folded_name(&mut given)? };
    let (view, columns) = view::decode(&member::<String>(&given, "ViewOriginalText")?, &name.database).unzip();
    let mut properties = parameters(&given)?;
    if view.is_some() {
        properties.retain(|key, value| !VIEW_PARAMETERS.contains(&(key.as_str(), value.as_str())));
    }
    let mut storage: Json = member(&given, "StorageDescriptor")?;
    let location = member(&storage, "Location")?;
    storage.shift_remove("Location");
    let mut table = Table {
        name,
        location,
        descriptor: Arc::new(descriptor::read(&storage, columns)?),
        // A view's encoding names all its columns.
        partition_keys: if view.is_some() { Vec::new() } else { read_columns(&given, "PartitionKeys")? },
        indexes: Vec::new(),
        properties,
        view,
        revision,
        kept: Kept::default(),
    };
    table.kept = Kept::between(&table_input(&table), &given);
    Ok(table)
}

pub(crate) fn table_input(table: &Table) -> Json {
    let mut storage = storage_descriptor(&table.descriptor);
    if !table.location.is_empty() || table.view.is_some() {
        storage.insert("Location".into(), table.location.clone().into());
    }
    let view = table.view.as_ref();
    let marks = view.iter().flat_map(|_| VIEW_PARAMETERS).map(|(key, value)| (key.to_owned(), value.to_owned()));
    table.kept.restore(object(json!({
        "Name": table.name.table,
        "Owner": "hadoop",
        "Retention": 0,
        "StorageDescriptor": storage,
        "PartitionKeys": descriptor::columns(&table.partition_keys),
        "ViewOriginalText": view.map(|view| view::encode(view, &table.descriptor.columns)),
        "ViewExpandedText": view.map(|_| "/* Presto View */"),
        "TableType": if view.is_some() { VIEW } else { "EXTERNAL_TABLE" },
        "Parameters": marks.chain(table.properties.clone()).collect::<Properties>(),
    })))
}

impl Table {
    /// True also of a view that Hive or Spark made, whose query we cannot read.
    pub(crate) fn is_view(&self) -> bool {
        let is_marked = || table_input(self).get("TableType").is_some_and(|kind| kind == VIEW);
        self.view.is_some() || (!self.kept.is_empty() && is_marked())
    }
}

/// Fails on what a Glue client may store and no query can read.
pub(crate) fn check_readable(table: &Table) -> Result<()> {
    if table.kept.is_empty() && table.descriptor.kept.is_empty() {
        return Ok(());
    }
    let (name, stored) = (&table.name, table_input(table));
    if table.is_view() {
        let error = Error::unsupported(format!("the view `{name}`, which is not in Athena's encoding,"));
        return Err(
            error.hint("a view that Hive or Spark made is in another SQL; CREATE OR REPLACE VIEW defines it again")
        );
    }
    if stored.contains_key("TargetTable") {
        return Err(Error::unsupported(format!("the resource link `{name}`")).hint("query the table that it names"));
    }
    if let Some(column) = table.columns().find(|column| column.ty == Type::Unknown) {
        let ty = descriptor::type_name(&table.descriptor, column);
        let error = Error::unsupported(format!("the type '{ty}' of the column `{}` of `{name}`", column.name));
        return Err(error.hint("ALTER TABLE ... CHANGE COLUMN gives it another"));
    }
    match table.columns().map(|column| &column.name).duplicates().next() {
        Some(twice) => Err(Kind::HiveInvalidMetadata.error(format!("`{name}` has two columns named `{twice}`"))),
        None => Ok(()),
    }
}
