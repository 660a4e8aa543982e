//! Databases.

use serde_json::{Value, json};

use super::call::{Call, check_name, seconds, with};
use super::fault::{Fault, INVALID, Outcome};
use super::tags;
use crate::catalog::{Change, Database, INFORMATION_SCHEMA, Properties, shape};
use crate::server::api::ACCOUNT;

const PAGE: usize = 100;

fn given(call: &Call) -> Outcome<Database> {
    let database = shape::read_database(call.required("DatabaseInput")?)?;
    check_free("DatabaseInput.Name", &database.name).map(|()| database)
}

/// Fails on a name that no database may have.
pub(super) fn check_free(member: &str, name: &str) -> Outcome<()> {
    if name == INFORMATION_SCHEMA {
        return Err(Fault::invalid(format!("the database `{INFORMATION_SCHEMA}` is built in")));
    }
    check_name(member, name)
}

fn output(database: &Database) -> Value {
    with(shape::database_input(database), json!({"CreateTime": seconds(database.created), "CatalogId": ACCOUNT}))
}

pub(super) async fn create(call: &Call<'_>) -> Outcome {
    let database = given(call)?;
    let tags = call.get("Tags")?;
    tags::check(&tags)?;
    let mut changes = tags::of_database(&database.name, &Properties::new(), &tags);
    changes.insert(0, Change::CreateDatabase(database));
    call.commit(changes).await
}

pub(super) async fn get(call: &Call<'_>) -> Outcome {
    Ok(json!({"Database": output(&call.database("Name").await?)}))
}

pub(super) async fn list(call: &Call<'_>) -> Outcome {
    let all = call.catalog.databases().await?;
    let (page, next) = call.paging()?.page(all, |database| database.name.clone(), PAGE, PAGE, INVALID)?;
    Ok(json!({"DatabaseList": page.iter().map(output).collect::<Value>(), "NextToken": next}))
}

pub(super) async fn update(call: &Call<'_>) -> Outcome {
    let old = call.database("Name").await?;
    let new = Database { created: old.created, ..given(call)? };
    if new.name != old.name {
        return Err(Fault::invalid("a database cannot be renamed"));
    }
    call.commit(vec![Change::UpdateDatabase { old, new }]).await
}

pub(super) async fn delete(call: &Call<'_>) -> Outcome {
    let name = call.database("Name").await?.name;
    call.commit(vec![Change::DropDatabase { name, cascade: true }]).await
}
