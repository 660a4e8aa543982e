//! What every part of one statement works with.

use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use datafusion::common::ScalarValue;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::physical_plan::ExecutionPlan;

use crate::catalog::{Catalog, WriteSnapshot};
use crate::error::Result;
use crate::report::Report;
use crate::rows::Batches;
use crate::storage::{Location, Storage};

/// Made anew for each statement, and cheap to clone.
#[derive(Clone)]
pub(crate) struct Context {
    pub catalog: Arc<dyn Catalog>,
    pub storage: Storage,
    pub report: Arc<Report>,
    /// Where unqualified names are looked up.
    pub database: String,
    /// The one moment that `now()` and projected ranges see.
    pub now: DateTime<Utc>,
    /// The writes that were committed as the statement began.
    pub writes: Arc<WriteSnapshot>,
    /// Whether to refuse what Athena would refuse, though we could do it.
    pub strict: bool,
    pub threads: usize,
    /// The memory pool and the place to spill to.
    pub runtime: Arc<RuntimeEnv>,
    /// Where a new table goes when neither it nor its database has a location.
    pub warehouse: Option<Location>,
    /// Where queries run, if not in this process.
    pub cluster: Option<Arc<dyn Cluster>>,
}

/// Other processes that run plans.
#[async_trait]
pub(crate) trait Cluster: Send + Sync {
    /// How many tasks they run at once. Fails if there is nobody to run any.
    async fn cores(&self) -> Result<usize>;

    /// The plan's rows, or `None` and a notice if it has to run here. `answers` are the values of its subqueries.
    async fn run(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        cores: usize,
        answers: &[Option<ScalarValue>],
        context: &Context,
    ) -> Result<Option<Batches>>;
}
