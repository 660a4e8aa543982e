//! One query, from its submission to its end, and how the API describes it.
//!
//! It ends once: by succeeding, failing or being cancelled, whichever comes first.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::watch;

use super::files::{Files, Names};
use super::results::Results;
use super::statement::{Class, Ready};
use super::store::Store;
use super::workgroups::{self, WorkGroup};
use crate::catalog::CATALOG_NAME;
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::report::Report;
use crate::server::api;
use crate::storage::Location;

/// How long after its submission a call about a query waits for its end. Clients sleep about as long between polls.
const FIRST_POLL: Duration = Duration::from_secs(1);

/// How often the bytes scanned are held against the workgroup's limit.
const METER_INTERVAL: Duration = Duration::from_millis(20);

/// The input of `StartQueryExecution`.
#[derive(PartialEq, Eq, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Request {
    pub query_string: String,
    pub client_request_token: Option<String>,
    #[serde(default)]
    query_execution_context: Scope,
    #[serde(default)]
    pub result_configuration: Map<String, Value>,
    #[serde(default = "workgroups::primary")]
    pub work_group: String,
    #[serde(default)]
    pub execution_parameters: Vec<String>,
    result_reuse_configuration: Option<Value>,
}

#[derive(Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Scope {
    database: Option<String>,
    catalog: Option<String>,
}

#[derive(Clone)]
pub(super) enum Outcome {
    Succeeded(Arc<Results>),
    Failed(Error),
    Cancelled(&'static str),
}

#[derive(Clone, Default)]
pub(super) struct Progress {
    started: Option<DateTime<Utc>>,
    /// Whether the statement has made its change, so that it is too late to cancel it.
    has_taken_effect: bool,
    pub ended: Option<(DateTime<Utc>, Outcome)>,
}

impl Progress {
    pub fn state(&self) -> &'static str {
        match &self.ended {
            Some((_, Outcome::Succeeded(_))) => "SUCCEEDED",
            Some((_, Outcome::Failed(_))) => "FAILED",
            Some((_, Outcome::Cancelled(_))) => "CANCELLED",
            None if self.started.is_some() => "RUNNING",
            None => "QUEUED",
        }
    }

    pub fn results(&self) -> Option<&Results> {
        if let Some((_, Outcome::Succeeded(results))) = &self.ended { Some(results) } else { None }
    }
}

pub(super) struct Execution {
    pub id: String,
    pub request: Request,
    pub class: Class,
    subtype: Option<&'static str>,
    workgroup: WorkGroup,
    names: Option<Names>,
    submitted: DateTime<Utc>,
    pub report: Arc<Report>,
    progress: watch::Sender<Progress>,
}

impl Execution {
    pub fn new(
        id: String,
        request: Request,
        statement: Option<&Ready>,
        workgroup: WorkGroup,
        output: Option<Location>,
    ) -> Self {
        let (class, subtype) = statement.map(Ready::class).unzip();
        let class = class.unwrap_or(Class::Select);
        let names = output.map(|folder| Names::new(folder, &id, class));
        let progress = watch::Sender::new(Progress::default());
        Self { id, request, class, subtype, workgroup, names, submitted: Utc::now(), report: Arc::default(), progress }
    }

    pub fn progress(&self) -> Progress {
        self.progress.borrow().clone()
    }

    pub async fn ended(&self) {
        let _ = self.progress.subscribe().wait_for(|progress| progress.ended.is_some()).await;
    }

    /// Waits for a young query, so that a small one is finished by the first poll.
    pub async fn settled(&self) -> Progress {
        let age = (Utc::now() - self.submitted).to_std().unwrap_or_default();
        if age < FIRST_POLL {
            let _ = tokio::time::timeout(FIRST_POLL - age, self.ended()).await;
        }
        self.progress()
    }

    pub fn end(&self, outcome: Outcome) {
        self.progress.send_modify(|progress| {
            let is_too_late = progress.has_taken_effect && matches!(outcome, Outcome::Cancelled(_));
            if progress.ended.is_none() && !is_too_late {
                progress.ended = Some((Utc::now(), outcome));
            }
        });
    }

    /// Runs the statement and writes its files, until the query ends in any way.
    pub async fn run(&self, statement: Ready, mut context: Context, store: &Store) -> Result<()> {
        self.progress.send_modify(|progress| progress.started = Some(Utc::now()));
        let Scope { database, catalog } = &self.request.query_execution_context;
        if let Some(catalog) = catalog.as_ref().filter(|name| !name.eq_ignore_ascii_case(CATALOG_NAME)) {
            return Err(Kind::CatalogNotFound.error(format!("there is no catalog `{catalog}`")));
        }
        // awswrangler sends some names in Hive's quotes.
        context.database = database.as_ref().map_or(context.database, |name| name.trim_matches('`').to_lowercase());
        context.warehouse = self.names.as_ref().map(|names| names.folder.join("tables")).or(context.warehouse);
        let mut files = self.names.clone().map(|names| Files::new(names, self.class, context.storage.clone()));
        tokio::select! {
            biased;
            () = self.ended() => {}
            () = self.meter() => {}
            outcome = Box::pin(self.produce(statement, &context, store, &mut files)) => {
                self.end(outcome.map_or_else(Outcome::Failed, |results| Outcome::Succeeded(Arc::new(results))));
            }
        }
        if let Some(files) = files.filter(|_| self.progress().results().is_none()) {
            files.discard().await;
        }
        Ok(())
    }

    async fn produce(
        &self,
        statement: Ready,
        context: &Context,
        store: &Store,
        files: &mut Option<Files>,
    ) -> Result<Results> {
        let mut results = Results::new(self.class);
        // A wrong bucket should come to light before anything has changed. Nothing may be written there yet, since
        // awswrangler has UNLOAD fill that same folder, which must be empty.
        if let Some(names) = self.names.as_ref().filter(|_| self.class.has_effects()) {
            context.storage.exists(&names.folder).await?;
        }
        let rows = statement.run(context, store).await?;
        self.progress.send_modify(|progress| progress.has_taken_effect = self.class.has_effects());
        if let Some(rows) = rows {
            results.gather(rows, files).await?;
        }
        if self.class == Class::Write {
            results.count = self.report.rows_written.get();
            results.gather_manifest(&self.report.written_files(), files)?;
        }
        self.check_bytes();
        if let Some(files) = files {
            files.finish(&self.id, &results.columns).await.map_err(|error| match self.class.has_effects() {
                true => error.hint("the statement itself has taken effect"),
                false => error,
            })?;
        }
        Ok(results)
    }

    fn check_bytes(&self) {
        if self.workgroup.most_bytes_scanned().is_some_and(|most| self.report.bytes_read.get() > most) {
            self.end(Outcome::Cancelled("Bytes scanned limit was exceeded"));
        }
    }

    /// Never returns.
    async fn meter(&self) {
        while self.workgroup.most_bytes_scanned().is_some() {
            tokio::time::sleep(METER_INTERVAL).await;
            self.check_bytes();
        }
        std::future::pending().await
    }

    pub fn timeline(&self, progress: &Progress) -> Value {
        let end = progress.ended.as_ref().map_or_else(Utc::now, |(moment, _)| *moment);
        let start = progress.started.unwrap_or(end);
        let milliseconds = |from: DateTime<Utc>, to: DateTime<Utc>| (to - from).num_milliseconds().max(0);
        json!({
            "QueryQueueTimeInMillis": milliseconds(self.submitted, start),
            "EngineExecutionTimeInMillis": milliseconds(start, end),
            "TotalExecutionTimeInMillis": milliseconds(self.submitted, end),
        })
    }

    /// The `QueryExecution` of the API.
    pub fn describe(&self, progress: &Progress) -> Value {
        let Request { query_execution_context: scope, execution_parameters: parameters, .. } = &self.request;
        let mut results = self.workgroup.results(&self.request.result_configuration);
        results.extend(self.names.as_ref().map(|names| ("OutputLocation".to_owned(), json!(names.result.as_str()))));
        let mut statistics = self.timeline(progress);
        statistics["DataScannedInBytes"] = self.report.bytes_read.get().into();
        statistics["DataManifestLocation"] =
            json!(self.names.as_ref().and_then(|it| Some(it.manifest.as_ref()?.as_str())));
        statistics["ResultReuseInformation"] = json!({"ReusedPreviousResult": false});
        json!({
            "QueryExecutionId": self.id,
            "Query": self.request.query_string,
            "StatementType": self.class.statement_type(),
            "SubstatementType": self.subtype,
            "ResultConfiguration": results,
            "ManagedQueryResultsConfiguration": self.workgroup.has_managed_results().then(|| json!({"Enabled": true})),
            "ResultReuseConfiguration": self.request.result_reuse_configuration,
            "QueryExecutionContext": {"Database": scope.database, "Catalog": scope.catalog},
            "Status": self.status(progress),
            "Statistics": statistics,
            "WorkGroup": self.workgroup.name,
            "EngineVersion": workgroups::engine_version(),
            "ExecutionParameters": Some(parameters).filter(|parameters| !parameters.is_empty()),
        })
    }

    fn status(&self, progress: &Progress) -> Value {
        let (moment, outcome) = progress.ended.clone().unzip();
        let (reason, error) = match outcome {
            Some(Outcome::Failed(error)) => (api::describe(&error), Some(self.athena_error(&error))),
            Some(Outcome::Cancelled(reason)) => (reason.to_owned(), None),
            // Athena has no place for notices, and this one is where people look.
            _ => (self.report.notices().iter().join("\n"), None),
        };
        json!({
            "State": progress.state(),
            "StateChangeReason": Some(reason).filter(|reason| !reason.is_empty()),
            "SubmissionDateTime": api::seconds(self.submitted),
            "CompletionDateTime": moment.map(api::seconds),
            "AthenaError": error,
        })
    }

    /// Category 1 is the system's fault and 2 the user's. The types are from Athena's catalog of errors.
    fn athena_error(&self, error: &Error) -> Value {
        let (category, number) = match error.kind() {
            Kind::GenericInternalError => (1, 100),
            Kind::SyntaxError | Kind::ColumnNotFound => (2, 1006),
            Kind::NotSupported => (2, 1200),
            Kind::TableNotFound | Kind::SchemaNotFound | Kind::CatalogNotFound | Kind::NotFound => (2, 1301),
            Kind::PermissionDenied => (2, 1500),
            _ if self.class == Class::Definition => (2, 1003),
            _ => (2, 1000),
        };
        json!({"ErrorCategory": category, "ErrorType": number, "Retryable": false, "ErrorMessage": api::describe(error)})
    }
}
