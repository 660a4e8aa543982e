//! User-defined functions: names of Java classes, kept for Hive and Spark. Our queries cannot call them.

use chrono::Utc;
use serde_json::{Value, json};

use super::call::{Call, check_name, with};
use super::fault::{Fault, INVALID, Outcome};
use crate::catalog::{Change, Expect, Json, Shelf, shape};
use crate::ddl::name_pattern;
use crate::server::api::{self, ACCOUNT};

/// What a function's key on its database's shelf begins with.
const PREFIX: &str = "function ";

const PAGE: usize = 100;

fn key(name: &str) -> String {
    format!("{PREFIX}{}", name.to_lowercase())
}

fn change(database: &str, name: &str, function: Option<Value>, expect: Expect) -> Change {
    let text = function.map(|function| function.to_string());
    Change::SetRecord { shelf: Shelf::Database(database.to_owned()), key: key(name), text, expect }
}

/// Stores the `FunctionInput`, by default under `name`, as it will be returned.
fn addition(call: &Call, database: &str, name: &str, created: Value) -> Outcome<Change> {
    let given: Json = call.required("FunctionInput")?;
    let name = shape::member::<Option<String>>(&given, "FunctionName")?.unwrap_or_else(|| name.to_owned());
    check_name("FunctionName", &name)?;
    let added = json!({"FunctionName": name, "DatabaseName": database, "CreateTime": created, "CatalogId": ACCOUNT});
    Ok(change(database, &name, Some(with(given, added)), Expect::Absent))
}

async fn find(call: &Call<'_>) -> Outcome<(String, String, Value)> {
    let (database, name) = (call.database("DatabaseName").await?.name, call.name("FunctionName")?);
    let text = call.catalog.record(&Shelf::Database(database.clone()), &key(&name)).await?;
    let text = text.ok_or_else(|| Fault::not_found(format!("function `{database}.{name}`")))?;
    Ok((database, name, api::parse(text.as_bytes(), INVALID)?))
}

pub(super) async fn create(call: &Call<'_>) -> Outcome {
    let database = call.database("DatabaseName").await?.name;
    call.commit(vec![addition(call, &database, "", api::seconds(Utc::now()).into())?]).await
}

pub(super) async fn get(call: &Call<'_>) -> Outcome {
    let (.., function) = find(call).await?;
    Ok(json!({"UserDefinedFunction": function}))
}

pub(super) async fn list(call: &Call<'_>) -> Outcome {
    let (pattern, kind) = (name_pattern(&call.name("Pattern")?)?, call.get::<Option<String>>("FunctionType")?);
    let databases = match call.input.contains_key("DatabaseName") {
        true => vec![call.database("DatabaseName").await?],
        false => call.catalog.databases().await?,
    };
    let mut found = Vec::new();
    for database in databases {
        for (key, text) in call.catalog.records(&Shelf::Database(database.name.clone())).await? {
            if key.strip_prefix(PREFIX).is_some_and(|name| pattern.is_match(name)) {
                let function: Value = api::parse(text.as_bytes(), INVALID)?;
                let own = function["FunctionType"].as_str().unwrap_or("REGULAR_FUNCTION");
                if kind.as_ref().is_none_or(|kind| kind == own) {
                    found.push((format!("{}\0{key}", database.name), function));
                }
            }
        }
    }
    let (page, next) = call.paging()?.page(found, |(key, _)| key.clone(), PAGE, PAGE, INVALID)?;
    let page: Value = page.into_iter().map(|(_, function)| function).collect();
    Ok(json!({"UserDefinedFunctions": page, "NextToken": next}))
}

pub(super) async fn update(call: &Call<'_>) -> Outcome {
    let (database, name, old) = find(call).await?;
    let new = addition(call, &database, &name, old["CreateTime"].clone())?;
    call.commit(vec![change(&database, &name, None, Expect::Present), new]).await
}

pub(super) async fn delete(call: &Call<'_>) -> Outcome {
    let (database, name, _) = find(call).await?;
    call.commit(vec![change(&database, &name, None, Expect::Present)]).await
}
