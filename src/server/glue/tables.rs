//! Tables, and their versions.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value, json};

use super::call::{Call, check_name, seconds, with};
use super::fault::{CONCURRENT, Fault, INVALID, Outcome};
use super::indexes;
use crate::catalog::{Change, Json, Table, TableName, shape};
use crate::ddl::name_pattern;
use crate::error::Error;
use crate::server::api::{ACCOUNT, Paging};

/// The size of a page, and of a batch.
const MOST: usize = 100;

fn given(call: &Call) -> Outcome<Table> {
    if ["OpenTableFormatInput", "UpdateOpenTableFormatInput"].iter().any(|member| call.input.contains_key(*member)) {
        return Err(Error::unsupported("writing an Iceberg table's metadata").into());
    }
    let table = shape::read_table(&call.name("DatabaseName")?, call.required("TableInput")?)?;
    check_name("TableInput.Name", &table.name.table)?;
    table.columns().try_for_each(|column| check_name("a column's Name", &column.name))?;
    Ok(table)
}

pub(super) fn output(call: &Call, table: &Table) -> Value {
    let added = json!({
        "DatabaseName": table.name.database,
        "CreateTime": seconds(table.revision.created),
        "UpdateTime": seconds(table.revision.updated),
        "CreatedBy": format!("arn:aws:iam::{ACCOUNT}:root"),
        "IsRegisteredWithLakeFormation": false,
        "CatalogId": ACCOUNT,
        "VersionId": table.revision.version.to_string(),
    });
    let mut definition = shape::table_input(table);
    call.fill_in(&mut definition, &[("Retention", 0.into())]);
    call.fill_in_storage(&mut definition);
    with(definition, added)
}

pub(super) async fn create(call: &Call<'_>) -> Outcome {
    let mut table = given(call)?;
    for index in call.get::<Vec<Json>>("PartitionIndexes")? {
        indexes::add(&mut table, &index)?;
    }
    call.commit(vec![Change::CreateTable(Arc::new(table))]).await
}

pub(super) async fn get(call: &Call<'_>) -> Outcome {
    let table = call.table("Name").await?;
    Ok(json!({"Table": output(call, &table)}))
}

pub(super) async fn list(call: &Call<'_>) -> Outcome {
    let (database, paging) = (call.database("DatabaseName").await?.name, call.paging()?);
    let pattern = call.expression()?.map(|text| name_pattern(&text)).transpose()?;
    let (size, mut after) = (paging.size(MOST, MOST, INVALID)?, paging.after(INVALID)?.unwrap_or_default());
    let mut found = Vec::new();
    while found.len() <= size {
        let page = call.catalog.table_page(&database, &after, if pattern.is_some() { MOST } else { size + 1 }).await?;
        let Some(last) = page.last() else { break };
        after = last.name.table.clone();
        found.extend(page.into_iter().filter(|it| pattern.as_ref().is_none_or(|regex| regex.is_match(&it.name.table))));
    }
    let (page, next) = paging.page(found, |table| table.name.table.clone(), MOST, MOST, INVALID)?;
    let attributes: Vec<String> = call.get("AttributesToGet")?;
    let wants = |attribute: &str| attributes.iter().any(|it| it == attribute);
    let shown = |table: &Arc<Table>| {
        let whole = output(call, table);
        if attributes.is_empty() || wants("DEFAULT") {
            return whole;
        }
        let kind = whole.get("TableType").filter(|_| wants("TABLE_TYPE"));
        with(Json::new(), json!({"Name": table.name.table, "DatabaseName": database, "TableType": kind}))
    };
    Ok(json!({"TableList": page.iter().map(shown).collect::<Value>(), "NextToken": next}))
}

pub(super) async fn update(call: &Call<'_>) -> Outcome {
    let mut new = given(call)?;
    let old = call.table_named(&call.get::<Option<String>>("Name")?.unwrap_or_else(|| new.name.table.clone())).await?;
    let version = old.revision.version;
    if let Some(seen) = call.get::<Option<String>>("VersionId")?.filter(|seen| *seen != version.to_string()) {
        return Err(Fault::new(CONCURRENT, format!("`{}` is at version {version}, not {seen}", old.name)));
    }
    indexes::carry_over(&old, &mut new)?;
    let forget = Change::DropTableVersion { table: new.name.clone(), version };
    let mut changes = vec![Change::UpdateTable { old, new: Arc::new(new) }];
    changes.extend(call.get::<bool>("SkipArchive")?.then_some(forget));
    call.commit(changes).await
}

pub(super) async fn delete(call: &Call<'_>) -> Outcome {
    let name = call.table("Name").await?.name.clone();
    call.commit(vec![Change::DropTable(name)]).await
}

pub(super) async fn batch_delete(call: &Call<'_>) -> Outcome {
    let database = call.database("DatabaseName").await?.name;
    let (mut changes, mut errors) = (Vec::new(), Vec::new());
    for table in call.batch::<String>("TablesToDelete", MOST)?.into_iter().unique_by(|name| name.to_lowercase()) {
        let name = TableName { database: database.clone(), table: table.to_lowercase() };
        if call.catalog.table(&name).await?.is_some() {
            changes.push(Change::DropTable(name));
        } else {
            let detail = Fault::not_found(format!("table `{name}`")).detail();
            errors.push(json!({"TableName": table, "ErrorDetail": detail}));
        }
    }
    call.catalog.commit(changes).await.map_err(Fault::raced)?;
    Ok(json!({"Errors": errors}))
}

fn version_number(id: &str) -> Outcome<u64> {
    id.parse().map_err(|_| Fault::invalid(format!("a VersionId is a whole number, and '{id}' is not")))
}

fn version_output(call: &Call, table: &Table) -> Value {
    json!({"Table": output(call, table), "VersionId": table.revision.version.to_string()})
}

async fn version(call: &Call<'_>, table: &Table, number: u64) -> Outcome<Arc<Table>> {
    let found = call.catalog.table_versions(&table.name, number, 1).await?.pop();
    let found = found.filter(|found| found.revision.version == number);
    found.ok_or_else(|| Fault::not_found(format!("version {number} of `{}`", table.name)))
}

pub(super) async fn get_version(call: &Call<'_>) -> Outcome {
    let mut table = call.table("TableName").await?;
    if let Some(id) = call.get::<Option<String>>("VersionId")? {
        table = version(call, &table, version_number(&id)?).await?;
    }
    Ok(json!({"TableVersion": version_output(call, &table)}))
}

/// Newest first. A token is the version that the next page begins with.
pub(super) async fn list_versions(call: &Call<'_>) -> Outcome {
    let (table, paging) = (call.table("TableName").await?, call.paging()?);
    let size = paging.size(MOST, MOST, INVALID)?;
    let newest = paging.after(INVALID)?.map_or(Ok(u64::MAX), |id| version_number(&id))?;
    let found = call.catalog.table_versions(&table.name, newest, size + 1).await?;
    let next = found.get(size).map(|next| Paging::token(&next.revision.version.to_string()));
    let page: Value = found.iter().take(size).map(|table| version_output(call, table)).collect();
    Ok(json!({"TableVersions": page, "NextToken": next}))
}

async fn version_removal(call: &Call<'_>, table: &Table, id: &str) -> Outcome<Change> {
    let number = version_number(id)?;
    if number == table.revision.version {
        return Err(Fault::invalid(format!("version {number} is the present one of `{}`", table.name)));
    }
    version(call, table, number).await?;
    Ok(Change::DropTableVersion { table: table.name.clone(), version: number })
}

pub(super) async fn delete_version(call: &Call<'_>) -> Outcome {
    let table = call.table("TableName").await?;
    call.commit(vec![version_removal(call, &table, &call.name("VersionId")?).await?]).await
}

pub(super) async fn batch_delete_versions(call: &Call<'_>) -> Outcome {
    let (table, mut changes, mut errors) = (call.table("TableName").await?, Vec::new(), Vec::new());
    let ids = call.batch::<String>("VersionIds", MOST)?;
    for id in ids.into_iter().unique_by(|id| id.parse::<u64>().map_err(|_| id.clone())) {
        match version_removal(call, &table, &id).await {
            Ok(change) => changes.push(change),
            Err(fault) => {
                errors.push(json!({"TableName": table.name.table, "VersionId": id, "ErrorDetail": fault.detail()}));
            }
        }
    }
    call.catalog.commit(changes).await.map_err(Fault::raced)?;
    Ok(json!({"Errors": errors}))
}
