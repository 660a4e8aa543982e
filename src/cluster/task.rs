//! Runs one task on a worker's session, and tells the client what came of it before Ballista hears that it has ended.
//!
//! A fault in the query or its data goes to the client whole. One in Ballista's shuffles goes to Ballista, which retries.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::error::BallistaError;
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor};
use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::{DataFusionError, Result as PlanResult};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::SessionConfig;
use futures::{StreamExt, TryStreamExt, future, stream};
use tokio::sync::{Notify, mpsc, watch};

use super::fragment::Fragment;
use super::program::{Bindings, Setting};
use super::protocol::{Call, Line, Note, Outcome, Reply};
use super::stages::{TaskId, Ticket, gathered_from};
use super::{Operators, decode};
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::report::Report;
use crate::rows;
use crate::scan::ship::Opened;
use crate::session::Session;
use crate::storage::ship::Connections;
use crate::write::ship::{Answer, Client, Question};

/// What the tasks of a worker share.
pub(super) struct Shop {
    /// For its threads and memory. Its catalog is empty, and no task looks at it.
    pub session: Session,
    pub connections: Connections,
    pub line: Line,
    /// Has the worker ask the scheduler for work.
    pub poll: Arc<Notify>,
    /// Changes when the scheduler is lost.
    pub lost: watch::Sender<()>,
}

pub(super) struct Engine(pub Arc<Shop>);

impl ExecutionEngine for Engine {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        number: usize,
        outputs: Vec<usize>,
        plan: Operators,
        folder: &str,
        config: &SessionConfig,
    ) -> PlanResult<Arc<dyn QueryStageExecutor>> {
        let (running, ended) = watch::channel(());
        let task = Arc::new(Task {
            shop: self.0.clone(),
            job: job.to_string(),
            stops: [ended, self.0.lost.subscribe()],
            runs: Mutex::default(),
            failure: OnceLock::new(),
        });
        let bound = plan.transform_up(|node| {
            let Some(mut fragment) = node.downcast_ref::<Fragment>().cloned() else { return Ok(Transformed::no(node)) };
            fragment.task = Some(task.clone());
            Ok(Transformed::yes(Arc::new(fragment) as Operators))
        })?;
        let stock = DefaultExecutionEngine::new();
        let stock = stock.create_query_stage_exec(job, stage, number, outputs, bound.data, folder, config)?;
        Ok(Arc::new(Running { stock, task, _running: running }))
    }
}

/// Is dropped once Ballista has the task's status, also if it was cancelled, which Ballista's own writers ignore.
struct Running {
    stock: Arc<dyn QueryStageExecutor>,
    task: Arc<Task>,
    _running: watch::Sender<()>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.shop.poll.notify_one();
    }
}

impl fmt::Debug for Running {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "a task of job {}", self.task.job)
    }
}

impl fmt::Display for Running {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

#[async_trait]
impl QueryStageExecutor for Running {
    async fn execute_query_stage(
        &self,
        number: usize,
        context: Arc<TaskContext>,
    ) -> PlanResult<Vec<ShuffleWritePartition>> {
        let written = self.stock.execute_query_stage(number, context).await;
        let note = self.task.note();
        if note.failure.is_some() || (written.is_ok() && !note.outcomes.is_empty()) {
            self.task.shop.line.send(Call::Tell { job: self.task.job.clone(), note }).await?;
        }
        written
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        self.stock.collect_plan_metrics()
    }
}

pub(super) struct Task {
    shop: Arc<Shop>,
    job: String,
    stops: [watch::Receiver<()>; 2],
    /// Under a union, a task has several fragments.
    runs: Mutex<Vec<Run>>,
    failure: OnceLock<Error>,
}

struct Run {
    task: TaskId,
    report: Arc<Report>,
    scans: Vec<(usize, Opened)>,
}

impl Task {
    pub fn start(self: Arc<Self>, fragment: Fragment, stock: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (schema, task) = (fragment.schema(), self.clone());
        let (sender, mut receiver) = mpsc::channel(2);
        let work = self.shop.session.spawn(Arc::default(), |context| async move {
            let [mut ended, mut lost] = task.stops.clone();
            tokio::select! {
                outcome = task.clone().run(fragment, context, stock, sender) => return Ok(outcome),
                _ = ended.changed() => {}
                _ = lost.changed() => {}
            }
            Ok(Err(BallistaError::Cancelled.into_datafusion()))
        });
        let end =
            async move { work.await.unwrap_or_else(|error| Err(error.into())).err().map(|it| Err(self.fail(it))) };
        let batches = stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok);
        Box::pin(RecordBatchStreamAdapter::new(schema, batches.chain(stream::once(end).filter_map(future::ready))))
    }

    async fn run(
        self: Arc<Self>,
        Fragment { orders, tickets, inputs, .. }: Fragment,
        own: Context,
        stock: Arc<TaskContext>,
        out: mpsc::Sender<RecordBatch>,
    ) -> PlanResult<()> {
        let batch = tickets.execute(0, stock.clone())?.try_next().await?;
        let ticket = batch.as_ref().and_then(|batch| batch.columns().first()?.as_binary_opt::<i32>()?.iter().next()?);
        let Ticket { task, shares } = decode(ticket.unwrap_or_default())?;
        let Setting { rules, constants, strict } = decode(&orders.setting)?;
        let storage = self.shop.connections.storage(&rules, &own.storage);
        let context = Context { storage, strict, now: constants.now(), ..own };
        let report = context.report.clone();
        let bindings = Bindings {
            constants,
            context,
            // The program gathers a whole input itself, perhaps in order.
            inputs: inputs.iter().map(|input| gathered_from(input).unwrap_or(input).clone()).collect(),
            shares: Mutex::new(shares.into_iter().collect()),
            client: self.clone(),
            opened: Mutex::default(),
        };
        let (plan, scans) = bindings.load(&orders.program, &stock)?;
        self.runs.lock().unwrap_or_else(PoisonError::into_inner).push(Run { task, report, scans });
        let mut batches = execute_stream(plan, stock)?;
        while let Some(batch) = batches.try_next().await?
            && (batch.num_rows() == 0 || out.send(rows::compact(&batch)?).await.is_ok())
        {}
        Ok(())
    }

    /// Keeps a fault of ours for the client, and gives what Ballista should hear.
    fn fail(&self, error: DataFusionError) -> DataFusionError {
        if matches!(error.find_root(), DataFusionError::External(cause) if cause.is::<BallistaError>()) {
            return error;
        }
        BallistaError::General(self.failure.get_or_init(|| error.into()).to_string()).into_datafusion()
    }

    fn note(&self) -> Note {
        let runs = std::mem::take(&mut *self.runs.lock().unwrap_or_else(PoisonError::into_inner));
        let outcomes = runs.into_iter().map(|Run { task, report, scans }| Outcome {
            task,
            tally: report.tally(),
            found: scans.iter().map(|(number, scan)| (*number, scan.found())).collect(),
        });
        let outcomes = outcomes.filter(|outcome| !outcome.tally.is_empty()).collect();
        Note { outcomes, failure: self.failure.get().cloned() }
    }
}

#[async_trait]
impl Client for Task {
    async fn ask(&self, question: Question) -> Result<Answer> {
        match self.shop.line.call(Call::Ask { job: self.job.clone(), question }).await?.try_next().await? {
            Some(Reply::Answered(answer)) => Ok(answer),
            _ => Err(Kind::UserCanceled.error("the statement has ended")),
        }
    }
}
