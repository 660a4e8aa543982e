//! Reads tables as Glue holds them, with what only an update needs.

use itertools::Itertools;
use serde_json::{Value, json};

use super::about_table;
use super::client::Client;
use crate::catalog::{Json, PartitionIndex, Table, TableName, shape};
use crate::error::Result;

/// The parameters in which a crawled table carries its claim, so that any machine can go on with the crawl.
const CLAIM_OWNER: &str = "owlet.crawl.owner";
const CLAIM_NOTE: &str = "owlet.crawl.note";

pub(super) struct Stored {
    /// Without its indexes.
    pub table: Table,
    pub claim: Option<Claim>,
    pub version: Option<Value>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Claim {
    pub owner: String,
    pub note: String,
}

fn read(database: &str, mut json: Json) -> Result<Stored> {
    let version = json.get("VersionId").filter(|version| version.is_string()).cloned();
    let claim = json.get_mut("Parameters").and_then(Value::as_object_mut).and_then(|parameters| {
        let mut take = |name: &str| Some(parameters.shift_remove(name)?.as_str()?.to_owned());
        Some(Claim { owner: take(CLAIM_OWNER)?, note: take(CLAIM_NOTE)? })
    });
    Ok(Stored { table: shape::read_table(database, json)?, claim, version })
}

/// The `TableInput` that stores a table and its claim.
pub(super) fn input(table: &Table, claim: Option<&Claim>) -> Json {
    let mut table = table.clone();
    if let Some(Claim { owner, note }) = claim.cloned() {
        table.properties.extend([(CLAIM_OWNER.to_owned(), owner), (CLAIM_NOTE.to_owned(), note)]);
    }
    shape::table_input(&table)
}

pub(super) fn request(name: &TableName) -> Value {
    json!({ "DatabaseName": name.database, "Name": name.table })
}

pub(super) async fn get(client: &Client, name: &TableName) -> Result<Option<Stored>> {
    client.get("GetTable", &request(name), "Table").await?.map(|json| read(&name.database, json)).transpose()
}

/// In order of name.
pub(super) async fn list(client: &Client, database: &str) -> Result<Vec<Stored>> {
    let listed = client.list("GetTables", json!({ "DatabaseName": database, "MaxResults": 100 }), "TableList").await?;
    let tables: Vec<Stored> = listed.into_iter().map(|json| read(database, json)).try_collect()?;
    Ok(tables.into_iter().sorted_by(|a, b| a.table.name.cmp(&b.table.name)).collect())
}

/// Those that are in use or being built.
pub(super) async fn indexes(client: &Client, table: &Table) -> Result<Vec<PartitionIndex>> {
    if table.partition_keys.is_empty() || table.view.is_some() {
        return Ok(Vec::new());
    }
    let request = about_table(&table.name, json!({}));
    let listed = client.list("GetPartitionIndexes", request, "PartitionIndexDescriptorList").await?;
    let index = |json: Json| {
        if matches!(json.get("IndexStatus").and_then(Value::as_str), Some("DELETING" | "FAILED")) {
            return None;
        }
        let keys = json.get("Keys")?.as_array()?.iter().filter_map(|key| key["Name"].as_str()).map(str::to_lowercase);
        Some(PartitionIndex { name: json.get("IndexName")?.as_str()?.to_owned(), keys: keys.collect() })
    };
    Ok(listed.into_iter().filter_map(index).collect())
}
