//! The SQL that a workgroup keeps: prepared statements, which EXECUTE runs, and named queries, which are only text.

use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::store::{self, Store, shelf};
use super::{
    Answer, Athena, ListInput, check_batch, failure, invalid, page, queries, refused, statement, unprocessed,
    workgroups,
};
use crate::catalog::{Change, Expect, Shelf};
use crate::error::{Error, Kind, Result};
use crate::server::api::{self, ApiError};
use crate::sql;

const NAMED: &str = "named queries";

fn prepared_in(workgroup: &str) -> Shelf {
    shelf(&format!("statements of {workgroup}"))
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Prepared {
    pub statement_name: String,
    pub query_statement: String,
    #[serde(alias = "WorkGroup")]
    pub work_group_name: String,
    pub description: Option<String>,
    pub last_modified_time: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct PreparedName {
    statement_name: String,
    work_group: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct PreparedNames {
    prepared_statement_names: Vec<String>,
    work_group: String,
}

#[derive(PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Named {
    #[serde(default)]
    named_query_id: String,
    name: String,
    description: Option<String>,
    #[serde(default)]
    database: String,
    query_string: String,
    #[serde(default = "workgroups::primary")]
    work_group: String,
    #[serde(skip_serializing)]
    client_request_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct NamedId {
    named_query_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct NamedIds {
    named_query_ids: Vec<String>,
}

/// A statement's name is an SQL name, so its case does not count.
impl Store {
    pub async fn prepared(&self, workgroup: &str, name: &str) -> Result<Prepared> {
        let found = self.get(prepared_in(workgroup), &name.to_lowercase()).await?;
        found.ok_or_else(|| Kind::NotFound.error(format!("workgroup {workgroup} has no prepared statement `{name}`")))
    }

    pub async fn prepare(&self, mut prepared: Prepared) -> Result<()> {
        statement::check_preparable(&prepared.query_statement)?;
        prepared.last_modified_time = Some(api::seconds(Utc::now()));
        let key = prepared.statement_name.to_lowercase();
        self.commit(vec![store::put(prepared_in(&prepared.work_group_name), &key, &prepared, Expect::Any)]).await
    }

    pub async fn deallocate(&self, workgroup: &str, name: &str) -> Result<()> {
        self.prepared(workgroup, name).await?;
        self.commit(vec![store::remove(prepared_in(workgroup), &name.to_lowercase(), Expect::Any)]).await
    }
}

fn prepared_failure(error: Error) -> ApiError {
    match error.kind() {
        Kind::NotFound => ApiError::new("ResourceNotFoundException", error.message()),
        _ => failure(error),
    }
}

impl Athena {
    pub(super) async fn create_prepared(&self, prepared: Prepared) -> Answer {
        let Prepared { statement_name: name, work_group_name: workgroup, .. } = &prepared;
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_@:".contains(&byte);
        let starts_well = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
        if !starts_well || name.len() > 256 || !name.bytes().all(is_allowed) {
            return Err(invalid(
                "a statement's name is a letter or `_`, then up to 255 letters, digits, `_`, `@` and `:`",
            ));
        }
        self.workgroup(workgroup).await?;
        if self.store.prepared(workgroup, name).await.is_ok() {
            return Err(invalid(format!("Prepared Statement {name} already exists in WorkGroup {workgroup}")));
        }
        self.store.prepare(prepared).await.map(|()| json!({})).map_err(failure)
    }

    pub(super) async fn get_prepared(&self, input: PreparedName) -> Answer {
        let found = self.store.prepared(&input.work_group, &input.statement_name).await;
        Ok(json!({"PreparedStatement": found.map_err(prepared_failure)?}))
    }

    pub(super) async fn get_many_prepared(&self, input: PreparedNames) -> Answer {
        self.workgroup(&input.work_group).await?;
        if input.prepared_statement_names.len() > 256 {
            return Err(invalid("PreparedStatementNames may have at most 256 items"));
        }
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for name in &input.prepared_statement_names {
            match self.store.prepared(&input.work_group, name).await {
                Ok(prepared) => found.push(prepared),
                Err(error) => missing.push(unprocessed("StatementName", name, &prepared_failure(error))),
            }
        }
        Ok(json!({"PreparedStatements": found, "UnprocessedPreparedStatementNames": missing}))
    }

    pub(super) async fn list_prepared(&self, input: ListInput) -> Answer {
        self.workgroup(&input.work_group).await?;
        let all: Vec<Prepared> = self.store.all(prepared_in(&input.work_group)).await.map_err(failure)?;
        let (found, next) = page(&input.paging, all, |prepared| prepared.statement_name.to_lowercase())?;
        let summary =
            |it: &Prepared| json!({"StatementName": it.statement_name, "LastModifiedTime": it.last_modified_time});
        Ok(json!({"PreparedStatements": Vec::from_iter(found.iter().map(summary)), "NextToken": next}))
    }

    pub(super) async fn update_prepared(&self, prepared: Prepared) -> Answer {
        self.store.prepared(&prepared.work_group_name, &prepared.statement_name).await.map_err(prepared_failure)?;
        self.store.prepare(prepared).await.map(|()| json!({})).map_err(failure)
    }

    pub(super) async fn delete_prepared(&self, input: PreparedName) -> Answer {
        let removal = self.store.deallocate(&input.work_group, &input.statement_name).await;
        removal.map(|()| json!({})).map_err(prepared_failure)
    }

    async fn named(&self, id: &str) -> Answer<Named> {
        let found = self.store.get(shelf(NAMED), id).await.map_err(failure)?;
        found.ok_or_else(|| refused("NAMED_QUERY_NOT_FOUND", format!("NamedQuery {id} does not exist")))
    }

    async fn named_in(&self, workgroup: &str) -> Result<Vec<String>> {
        let all: Vec<Named> = self.store.all(shelf(NAMED)).await?;
        Ok(all.into_iter().filter(|named| named.work_group == workgroup).map(|named| named.named_query_id).collect())
    }

    async fn keep_named(&self, named: &Named, expect: Expect) -> Answer<()> {
        sql::check_athena_size(&named.query_string).map_err(failure)?;
        self.store.commit(vec![store::put(shelf(NAMED), &named.named_query_id, named, expect)]).await.map_err(failure)
    }

    pub(super) async fn create_named(&self, mut named: Named) -> Answer {
        self.workgroup(&named.work_group).await?;
        named.named_query_id = queries::id_for(named.client_request_token.take().as_deref(), NAMED.as_bytes());
        match self.named(&named.named_query_id).await {
            Ok(earlier) if earlier == named => {}
            Ok(_) => return Err(queries::token_reused()),
            Err(_) => self.keep_named(&named, Expect::Any).await?,
        }
        Ok(json!({"NamedQueryId": named.named_query_id}))
    }

    pub(super) async fn get_named(&self, input: NamedId) -> Answer {
        Ok(json!({"NamedQuery": self.named(&input.named_query_id).await?}))
    }

    pub(super) async fn get_many_named(&self, input: NamedIds) -> Answer {
        check_batch("NamedQueryIds", &input.named_query_ids)?;
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for id in &input.named_query_ids {
            match self.named(id).await {
                Ok(named) => found.push(named),
                Err(error) => missing.push(unprocessed("NamedQueryId", id, &error)),
            }
        }
        Ok(json!({"NamedQueries": found, "UnprocessedNamedQueryIds": missing}))
    }

    pub(super) async fn list_named(&self, input: ListInput) -> Answer {
        self.workgroup(&input.work_group).await?;
        let (ids, next) = page(&input.paging, self.named_in(&input.work_group).await.map_err(failure)?, String::clone)?;
        Ok(json!({"NamedQueryIds": ids, "NextToken": next}))
    }

    pub(super) async fn update_named(&self, new: Named) -> Answer {
        let old = self.named(&new.named_query_id).await?;
        let named = Named { database: old.database, work_group: old.work_group, ..new };
        self.keep_named(&named, Expect::Present).await.map(|()| json!({}))
    }

    pub(super) async fn delete_named(&self, input: NamedId) -> Answer {
        let removal =
            store::remove(shelf(NAMED), &self.named(&input.named_query_id).await?.named_query_id, Expect::Any);
        self.store.commit(vec![removal]).await.map(|()| json!({})).map_err(failure)
    }

    /// The changes that would empty a workgroup.
    pub(super) async fn removal_of_saved(&self, workgroup: &str) -> Result<Vec<Change>> {
        let ids = self.named_in(workgroup).await?;
        let prepared: Vec<Prepared> = self.store.all(prepared_in(workgroup)).await?;
        let prepared = prepared.iter().map(|it| (prepared_in(workgroup), it.statement_name.to_lowercase()));
        let all = ids.into_iter().map(|id| (shelf(NAMED), id)).chain(prepared);
        Ok(all.map(|(shelf, key)| store::remove(shelf, &key, Expect::Any)).collect())
    }
}
