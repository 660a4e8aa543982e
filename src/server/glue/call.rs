//! One call: its members within Glue's limits, and the things in the catalog that they name.

use std::sync::Arc;

use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::fault::{Fault, Outcome};
use crate::catalog::{Catalog, Change, Database, Json, Table, TableName, shape};
use crate::server::Server;
use crate::server::api::{self, Paging};

const MAX_NAME_LENGTH: usize = 255;
const MAX_EXPRESSION_LENGTH: usize = 2048;

pub(super) struct Call<'a> {
    pub server: &'a Arc<Server>,
    pub catalog: &'a Arc<dyn Catalog>,
    pub input: Json,
    is_java: bool,
}

impl<'a> Call<'a> {
    pub fn new(server: &'a Arc<Server>, head: &Parts, input: Json) -> Self {
        let is_java = api::header(head, "user-agent").is_some_and(|agent| agent.contains("aws-sdk-java"));
        Self { server, catalog: server.session.catalog(), input, is_java }
    }

    /// Glue returns a number or a flag even if it was never set, and Trino and Hive fail where one is missing. So
    /// Java's clients get those members, while all others get back just what was stored.
    pub fn fill_in(&self, members: &mut Json, defaults: &[(&str, Value)]) {
        for (name, value) in defaults.iter().filter(|_| self.is_java) {
            members.entry(*name).or_insert_with(|| value.clone());
        }
    }

    pub fn fill_in_descriptor(&self, storage: &mut Json) {
        let unset = || Value::Bool(false);
        self.fill_in(
            storage,
            &[("NumberOfBuckets", 0.into()), ("Compressed", unset()), ("StoredAsSubDirectories", unset())],
        );
    }

    /// For a table or a partition.
    pub fn fill_in_storage(&self, owner: &mut Json) {
        if let Some(Value::Object(storage)) = owner.get_mut("StorageDescriptor") {
            self.fill_in_descriptor(storage);
        }
    }

    /// A member, or if it is absent its type's default.
    pub fn get<T: DeserializeOwned + Default>(&self, member: &str) -> Outcome<T> {
        Ok(shape::member(&self.input, member)?)
    }

    pub fn required<T: DeserializeOwned>(&self, member: &str) -> Outcome<T> {
        self.get::<Option<T>>(member)?.ok_or_else(|| Fault::invalid(format!("{member} is required")))
    }

    /// A required list of no more than `most` items.
    pub fn batch<T: DeserializeOwned>(&self, member: &str, most: usize) -> Outcome<Vec<T>> {
        let items: Vec<T> = self.required(member)?;
        check_count(member, items.len(), most).map(|()| items)
    }

    pub fn name(&self, member: &str) -> Outcome<String> {
        let name: String = self.required(member)?;
        check_name(member, &name).map(|()| name)
    }

    /// The `Expression`, unless it is blank.
    pub fn expression(&self) -> Outcome<Option<String>> {
        let text: String = self.get("Expression")?;
        if text.chars().count() > MAX_EXPRESSION_LENGTH {
            return Err(Fault::invalid(format!("Expression has more than {MAX_EXPRESSION_LENGTH} characters")));
        }
        Ok(Some(text).filter(|text| !text.trim().is_empty()))
    }

    pub fn paging(&self) -> Outcome<Paging> {
        Ok(Paging { max_results: self.get("MaxResults")?, next_token: self.get("NextToken")? })
    }

    pub async fn database(&self, member: &str) -> Outcome<Database> {
        self.database_named(&self.name(member)?.to_lowercase()).await
    }

    pub async fn database_named(&self, name: &str) -> Outcome<Database> {
        self.catalog.database(name).await?.ok_or_else(|| Fault::not_found(format!("database `{name}`")))
    }

    /// The table that a member names, in `DatabaseName`.
    pub async fn table(&self, member: &str) -> Outcome<Arc<Table>> {
        self.table_named(&self.name(member)?).await
    }

    pub async fn table_named(&self, table: &str) -> Outcome<Arc<Table>> {
        let name = TableName { database: self.name("DatabaseName")?.to_lowercase(), table: table.to_lowercase() };
        match self.catalog.table(&name).await? {
            Some(table) => Ok(table),
            None => self.database_named(&name.database).await.and(Err(Fault::not_found(format!("table `{name}`")))),
        }
    }

    /// Gives the empty answer.
    pub async fn commit(&self, changes: Vec<Change>) -> Outcome {
        self.catalog.commit(changes).await?;
        Ok(json!({}))
    }
}

pub(super) fn check_name(member: &str, name: &str) -> Outcome<()> {
    match (1..=MAX_NAME_LENGTH).contains(&name.chars().count()) && !name.contains(char::is_control) {
        true => Ok(()),
        false => Err(Fault::invalid(format!("{member} must have 1 to {MAX_NAME_LENGTH} printable characters"))),
    }
}

pub(super) fn check_count(member: &str, count: usize, most: usize) -> Outcome<()> {
    if count > most { Err(Fault::invalid(format!("{member} has {count} items, and may have {most}"))) } else { Ok(()) }
}

/// A time in milliseconds as the wire has it, unless it is not known.
pub(super) fn seconds(milliseconds: i64) -> Option<f64> {
    (milliseconds != 0).then(|| milliseconds as f64 / 1000.0)
}

/// A definition, with the members that the catalog adds to it.
pub(super) fn with(mut definition: Json, added: Value) -> Value {
    definition.extend(shape::object(added));
    definition.into()
}

pub(super) fn without_nulls(object: Value) -> Value {
    shape::object(object).into()
}
