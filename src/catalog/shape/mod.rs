//! The one mapping between the model and Glue's JSON, for the server and for the client alike.
//!
//! A reader takes a shape as it is sent (`TableInput`) or as it is returned (`Table`), and a writer gives the former.
//! Writing what was read gives the same JSON, but that the names of databases and tables are in lower case and a sparse
//! partition is filled in. What we cannot query still reads, and is refused when it is used.

mod crawler;
mod descriptor;
mod partition;
mod table;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) use self::crawler::{check_crawler, crawler_input, read_crawler};
pub(crate) use self::descriptor::{storage_descriptor, type_name};
pub(crate) use self::partition::{PartitionReader, RawPartition, partition_input};
pub(crate) use self::table::{check_readable, read_table, table_input};
use super::{Database, Json, Kept, Properties};
use crate::error::{Error, Kind, Result};

pub(crate) fn read_database(mut given: Json) -> Result<Database> {
    given.shift_remove("CatalogId");
    let mut database = Database {
        name: folded_name(&mut given)?,
        comment: member(&given, "Description")?,
        location: member(&given, "LocationUri")?,
        properties: parameters(&given)?,
        created: take_time(&mut given, "CreateTime"),
        kept: Kept::default(),
    };
    database.kept = Kept::between(&database_input(&database), &given);
    Ok(database)
}

pub(crate) fn database_input(database: &Database) -> Json {
    database.kept.restore(object(json!({
        "Name": database.name,
        "Description": database.comment,
        "LocationUri": database.location,
        "Parameters": database.properties,
    })))
}

/// The members of an object, less the nulls: Glue leaves out what is not set.
pub(crate) fn object(value: Value) -> Json {
    let Value::Object(mut members) = value else { return Json::new() };
    members.retain(|_, value| !value.is_null());
    members
}

/// A member, or if it is absent its type's default.
pub(crate) fn member<T: DeserializeOwned + Default>(given: &Json, name: &str) -> Result<T> {
    let read = given.get(name).filter(|value| !value.is_null()).map(T::deserialize).transpose();
    Ok(read.map_err(|cause| invalid(name, cause))?.unwrap_or_default())
}

fn invalid(member: &str, cause: serde_json::Error) -> Error {
    Kind::InvalidArguments.error(format!("{member} is not valid")).caused_by(cause)
}

fn parameters(given: &Json) -> Result<Properties> {
    let all: std::collections::BTreeMap<String, Option<String>> = member(given, "Parameters")?;
    Ok(all.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
}

fn folded_name(given: &mut Json) -> Result<String> {
    let name = member::<String>(given, "Name")?.to_lowercase();
    given.insert("Name".into(), name.clone().into());
    Ok(name)
}

/// Removes a time that the catalog sets, and gives it in milliseconds.
fn take_time(given: &mut Json, name: &str) -> i64 {
    given.shift_remove(name).and_then(|time| time.as_f64()).map_or(0, |seconds| (seconds * 1000.0).round() as i64)
}

fn unless_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
