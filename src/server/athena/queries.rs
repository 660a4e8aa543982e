//! The queries that the server knows: admits them, gives each its turn, and forgets the oldest.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::execution::{Execution, Outcome, Request};
use super::statement::{Class, Ready};
use super::workgroups::State;
use super::{Answer, Athena, ListInput, check_batch, failure, files, invalid, page, refused, results, unprocessed};
use crate::error::{Error, Kind, Result};
use crate::server::api::{self, ApiError, Reply};
use crate::sql;
use crate::storage::Location;

/// Of queries, and again of other statements, so that DDL never waits behind queries.
const MOST_RUNNING: usize = 32;
const MOST_UNFINISHED: usize = 1000;

const MOST_FINISHED: usize = 10_000;
const MOST_KEPT_BYTES: u64 = 4 << 30;
const MOST_KEPT_IN_MEMORY: usize = 256 << 20;

const MOST_PARAMETER_CHARACTERS: usize = 1024;
const MOST_TOKEN_BYTES: usize = 128;

pub(super) struct Queries {
    known: Mutex<Known>,
    query_turns: Semaphore,
    other_turns: Semaphore,
    /// Keeps an id, and so the name of a result file, from coming again after a restart.
    salt: Uuid,
}

#[derive(Default)]
struct Known {
    /// Oldest first, each with the count of those that came before it.
    by_id: IndexMap<String, (u64, Arc<Execution>)>,
    submitted: u64,
    /// In the order that they ended, with the bytes that they take in memory and in all.
    finished: VecDeque<(String, usize, u64)>,
    in_memory: usize,
    in_all: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Id {
    query_execution_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Ids {
    query_execution_ids: Vec<String>,
}

/// The same `ClientRequestToken` gives the same id, which is how a repeated call is known.
pub(super) fn id_for(token: Option<&str>, salt: &[u8]) -> String {
    let digest = token.map(|token| Sha256::digest([salt, token.as_bytes()].concat()));
    let id = digest.and_then(|digest| digest.first_chunk().copied()).map(uuid::Builder::from_random_bytes);
    id.map_or_else(Uuid::new_v4, uuid::Builder::into_uuid).to_string()
}

pub(super) fn token_reused() -> ApiError {
    refused("IDEMPOTENT_PARAMETER_MISMATCH", "Idempotent parameters do not match: the token came with other input")
}

impl Default for Queries {
    fn default() -> Self {
        let [query_turns, other_turns] = [MOST_RUNNING; 2].map(Semaphore::new);
        Self { known: Mutex::default(), query_turns, other_turns, salt: Uuid::new_v4() }
    }
}

impl Queries {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find(&self, id: &str) -> Answer<Arc<Execution>> {
        let found = self.known().by_id.get(id).map(|(_, execution)| execution.clone());
        found.ok_or_else(|| refused("QUERY_EXECUTION_NOT_FOUND", format!("QueryExecution {id} was not found")))
    }

    /// Whether it is new, and so must be run.
    fn admit(&self, execution: &Arc<Execution>) -> Answer<bool> {
        let mut known = self.known();
        if let Some((_, earlier)) = known.by_id.get(&execution.id) {
            return if earlier.request == execution.request { Ok(false) } else { Err(token_reused()) };
        }
        if known.by_id.len() - known.finished.len() >= MOST_UNFINISHED {
            let message = format!("{MOST_UNFINISHED} queries are running or waiting already");
            let detail = Some(("Reason", "CONCURRENT_QUERY_LIMIT_EXCEEDED"));
            return Err(ApiError { detail, ..ApiError::new("TooManyRequestsException", message) });
        }
        known.submitted += 1;
        let number = known.submitted;
        known.by_id.insert(execution.id.clone(), (number, execution.clone()));
        Ok(true)
    }

    /// Counts a query among the finished, and forgets the oldest of those until the rest are within the limits.
    fn retire(&self, execution: &Execution) {
        let progress = execution.progress();
        let (of_results, in_all) = progress.results().map(results::Results::size).unwrap_or_default();
        let in_memory = of_results + execution.describe(&progress).to_string().len();
        let mut known = self.known();
        known.finished.push_back((execution.id.clone(), in_memory, in_all));
        known.in_memory += in_memory;
        known.in_all += in_all;
        while (known.finished.len() > MOST_FINISHED
            || known.in_all > MOST_KEPT_BYTES
            || known.in_memory > MOST_KEPT_IN_MEMORY)
            && let Some((id, in_memory, in_all)) = known.finished.pop_front()
        {
            known.in_memory -= in_memory;
            known.in_all -= in_all;
            known.by_id.shift_remove(&id);
        }
    }

    pub async fn get(&self, input: Id) -> Answer {
        let execution = self.find(&input.query_execution_id)?;
        let progress = execution.settled().await;
        Ok(json!({"QueryExecution": execution.describe(&progress)}))
    }

    pub async fn get_many(&self, input: Ids) -> Answer {
        check_batch("QueryExecutionIds", &input.query_execution_ids)?;
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for id in &input.query_execution_ids {
            match self.find(id) {
                Ok(execution) => found.push(execution.describe(&execution.settled().await)),
                Err(error) => missing.push(unprocessed("QueryExecutionId", id, &error)),
            }
        }
        Ok(json!({"QueryExecutions": found, "UnprocessedQueryExecutionIds": missing}))
    }

    pub fn stop(&self, input: Id) -> Answer {
        self.find(&input.query_execution_id)?.end(Outcome::Cancelled("Query cancelled by user"));
        Ok(json!({}))
    }

    pub async fn statistics(&self, input: Id) -> Answer {
        let execution = self.find(&input.query_execution_id)?;
        let progress = execution.settled().await;
        let scanned = execution.report.bytes_read.get();
        let rows = progress.results().map(|results| json!({"InputBytes": scanned, "OutputRows": results.count}));
        Ok(json!({"QueryRuntimeStatistics": {"Timeline": execution.timeline(&progress), "Rows": rows}}))
    }

    pub async fn results(&self, input: results::Input) -> Reply {
        let progress = self.find(&input.query_execution_id)?.settled().await;
        let state = progress.state();
        let message = match &progress.ended {
            Some((_, Outcome::Succeeded(results))) => return results.page(&input),
            Some((_, Outcome::Failed(error))) => {
                format!("Query did not finish successfully. Final query state: {state}. {}", api::describe(error))
            }
            Some(_) => format!("Query did not finish successfully. Final query state: {state}"),
            None => format!("Query has not yet finished. Current state: {state}"),
        };
        Err(refused("INVALID_QUERY_EXECUTION_STATE", message))
    }
}

impl Athena {
    pub(super) async fn start_query(self: &Arc<Self>, request: Request) -> Answer {
        let Request { query_string: text, execution_parameters: parameters, .. } = &request;
        sql::check_athena_size(text).map_err(failure)?;
        if parameters.len() > text.len() || parameters.iter().any(|it| it.chars().count() > MOST_PARAMETER_CHARACTERS) {
            let most = MOST_PARAMETER_CHARACTERS;
            return Err(invalid(format!(
                "ExecutionParameters has one item for each `?`, of at most {most} characters"
            )));
        }
        if request.client_request_token.as_ref().is_some_and(|token| token.len() > MOST_TOKEN_BYTES) {
            return Err(invalid(format!("ClientRequestToken may have at most {MOST_TOKEN_BYTES} characters")));
        }
        let workgroup = self.workgroup(&request.work_group).await?;
        if workgroup.state == State::Disabled {
            return Err(invalid(format!("WorkGroup {} is disabled.", workgroup.name)));
        }
        let output = self.output_of(&workgroup.results(&request.result_configuration)).await.map_err(failure)?;
        // As on Athena, text that cannot be parsed fails the call, and any other fault fails the query.
        let statement = match Ready::new(text, parameters, &workgroup.name, &self.store).await {
            Err(error) if error.kind() == Kind::SyntaxError => return Err(failure(error)),
            statement => statement,
        };
        let id = id_for(request.client_request_token.as_deref(), self.queries.salt.as_bytes());
        let execution = Arc::new(Execution::new(id.clone(), request, statement.as_ref().ok(), workgroup, output));
        if self.queries.admit(&execution)? {
            tokio::spawn(self.clone().see_through(execution, statement));
        }
        Ok(json!({"QueryExecutionId": id}))
    }

    /// The folder for a query's files, if it has one.
    async fn output_of(&self, results: &Map<String, Value>) -> Result<Option<Location>> {
        let Some(text) = results.get("OutputLocation").and_then(Value::as_str) else { return Ok(None) };
        let folder = files::output_folder(text)?;
        let is_remote = self.session.storage().await?.local_path(&folder)?.is_none();
        let encryption = results.get("EncryptionConfiguration").and_then(|it| it["EncryptionOption"].as_str());
        // S3 applies SSE_S3 by itself.
        match encryption.filter(|option| is_remote && *option != "SSE_S3") {
            Some(option) => Err(Error::unsupported(format_args!("encrypting results with {option}"))
                .hint("set default encryption on the bucket instead")),
            None => Ok(Some(folder)),
        }
    }

    async fn see_through(self: Arc<Self>, execution: Arc<Execution>, statement: Result<Ready>) {
        let is_query = matches!(execution.class, Class::Select | Class::Write);
        let turns = if is_query { &self.queries.query_turns } else { &self.queries.other_turns };
        let run = async {
            let statement = statement?;
            let _turn = tokio::select! {
                turn = turns.acquire() => turn,
                () = execution.ended() => return Ok(()),
            };
            let (athena, running) = (self.clone(), execution.clone());
            let work = move |context| async move { running.run(statement, context, &athena.store).await };
            self.session.spawn(execution.report.clone(), work).await
        };
        let mut stopping = self.stopping.clone();
        let cancel_on_signal = async {
            let _ = stopping.wait_for(|is_stopping| *is_stopping).await;
            execution.end(Outcome::Cancelled("the server is stopping"));
            std::future::pending().await
        };
        let outcome: Result<()> = tokio::select! {
            outcome = run => outcome,
            never = cancel_on_signal => never,
        };
        if let Err(error) = outcome {
            execution.end(Outcome::Failed(error));
        }
        self.queries.retire(&execution);
    }

    pub(super) async fn list_queries(&self, input: ListInput) -> Answer {
        self.workgroup(&input.work_group).await?;
        let all: Vec<(u64, Arc<Execution>)> = {
            let known = self.queries.known();
            known.by_id.values().rev().filter(|(_, it)| it.request.work_group == input.work_group).cloned().collect()
        };
        let (found, next) = page(&input.paging, all, |(number, _)| format!("{:020}", u64::MAX - number))?;
        Ok(json!({"QueryExecutionIds": Vec::from_iter(found.iter().map(|(_, it)| &it.id)), "NextToken": next}))
    }
}
