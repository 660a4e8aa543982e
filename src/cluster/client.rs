//! `--cluster`: runs a plan as one job or several. What needs the catalog happens here, before any job starts.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::{ExecutionPlan, collect, replace_children_if_necessary};
use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};
use tonic::transport::Endpoint;

use super::job::{self, Finished};
use super::program::Setting;
use super::protocol::{Call, Line, Outcome, Reply};
use super::scheduler::WORKER_WAIT;
use super::stages::{self, gathered_from};
use super::{Network, Operators, encode};
use crate::context::{Cluster, Context};
use crate::error::Result;
use crate::query::ship::{Constants, config};
use crate::report::Notice;
use crate::report::ship::Tally;
use crate::rows::Batches;
use crate::scan::ship::{Supply, is_pruned_by, reads_catalog};
use crate::write::ship::WriteExec;

/// How long the scheduler may take to answer, beyond its wait for a worker.
const PATIENCE: Duration = Duration::from_secs(3);

/// The most rows of a join's build side that are fetched to prune the other, and then sent along with each task.
const MOST_FETCHED_ROWS: i64 = 100_000;

pub(crate) struct Client {
    address: String,
    network: Network,
    endpoint: Endpoint,
    /// Made on the session's threads, which keep it alive.
    line: OnceLock<Line>,
}

impl Client {
    /// Nothing is called until the first query.
    pub(crate) fn new(address: &str, network: Network) -> Result<Self> {
        Ok(Self { address: address.to_owned(), endpoint: network.endpoint(address)?, network, line: OnceLock::new() })
    }

    fn line(&self) -> &Line {
        self.line.get_or_init(|| Line { address: self.address.clone(), channel: self.endpoint.connect_lazy() })
    }
}

#[async_trait]
impl Cluster for Client {
    async fn cores(&self) -> Result<usize> {
        let greeting = async { self.line().call(Call::Hello).await?.try_next().await };
        match tokio::time::timeout(WORKER_WAIT + PATIENCE, greeting).await.unwrap_or(Ok(None))? {
            Some(Reply::Cores(cores)) => Ok(cores),
            _ => Err(self.line().unreachable("it does not answer")),
        }
    }

    async fn run(
        &self,
        plan: Operators,
        cores: usize,
        answers: &[Option<ScalarValue>],
        context: &Context,
    ) -> Result<Option<Batches>> {
        let constants = Constants::new(context.now, answers);
        let setting = encode(&Setting { rules: context.storage.rules(), constants, strict: context.strict })?;
        let mut scans = Vec::new();
        for node in nodes(&plan) {
            scans.extend(Supply::of(node.as_ref())?.map(|supply| (node, supply)));
        }
        // Tried before anything is listed, so that the plan can still run here as if nothing had happened.
        if let Err(reason) = stages::cut(&plan, &scans, cores, &setting) {
            context.report.notice(Notice::ran_here(reason.message()));
            return Ok(None);
        }
        let mut query = Query { client: self, cores, setting, context, scans };
        let plan = query.prepare(plan).await?;
        let (finished, tallies) = query.execute(&plan, false).await?;
        tallies.into_iter().for_each(|tally| context.report.add(tally));
        Ok(Some(finished.rows(&self.network)))
    }
}

fn nodes(plan: &Operators) -> Vec<Operators> {
    let (mut found, mut pending) = (Vec::new(), vec![plan]);
    while let Some(node) = pending.pop() {
        pending.extend(node.children().into_iter().rev());
        found.push(node.clone());
    }
    found
}

struct Query<'a> {
    client: &'a Client,
    cores: usize,
    setting: Vec<u8>,
    context: &'a Context,
    scans: Vec<(Operators, Supply)>,
}

impl Query<'_> {
    /// Puts rows in the place of what has to be known before files are listed, or can be read only here.
    fn prepare(&mut self, plan: Operators) -> BoxFuture<'_, Result<Operators>> {
        async move {
            if reads_catalog(plan.as_ref()) {
                return in_memory(collect(plan.clone(), self.here()).await?, &plan);
            }
            let mut children = Vec::new();
            for child in plan.children() {
                let mut child = self.prepare(child.clone()).await?;
                if children.is_empty()
                    && let Some(join) = plan.downcast_ref::<HashJoinExec>()
                    && let Some(filter) = pruning_filter(join)?
                {
                    child = self.build_first(join, filter, child).await?;
                }
                children.push(child);
            }
            Ok(replace_children_if_necessary(plan, children)?)
        }
        .boxed()
    }

    /// Fills in a join's filter by joining its build side to nothing, so that the other side lists fewer partitions.
    async fn build_first(
        &mut self,
        join: &HashJoinExec,
        filter: Arc<dyn PhysicalExpr>,
        build: Operators,
    ) -> Result<Operators> {
        let (finished, tallies) = self.execute(gathered_from(&build).unwrap_or(&build), true).await?;
        if finished.row_count() > MOST_FETCHED_ROWS {
            return Ok(build);
        }
        tallies.into_iter().for_each(|tally| self.context.report.add(tally));
        let rows = in_memory(finished.rows(&self.client.network).try_collect().await?, &build)?;
        let nothing = Arc::new(FilterExec::try_new(filter, Arc::new(EmptyExec::new(join.right().schema())))?);
        collect(join.builder().with_new_children(vec![rows.clone(), nothing])?.build_exec()?, self.here()).await?;
        Ok(rows)
    }

    /// Runs a plan, again and on more files for as long as a scan that stops early has not found enough.
    ///
    /// The tasks' tallies go into the report as they come, unless the job may be dropped: then they are given.
    async fn execute(&mut self, plan: &Operators, may_be_dropped: bool) -> Result<(Finished, Vec<Tally>)> {
        let within = nodes(plan);
        let is_own = |(scan, _): &(Operators, Supply)| within.iter().any(|node| Arc::ptr_eq(node, scan));
        let own: Vec<_> = (0..self.scans.len()).filter(|at| is_own(&self.scans[*at])).collect();
        let is_tentative = may_be_dropped || own.iter().any(|at| self.scans[*at].1.stops_early());
        let writer = plan.downcast_ref::<WriteExec>().map(|write| write.client.as_ref());
        let (report, mut last) = (&self.context.report, None::<(Result<Finished>, Vec<Tally>)>);
        loop {
            let mut has_grown = false;
            for at in &own {
                has_grown |= self.scans[*at].1.draw().await?;
            }
            match last.take().filter(|_| !has_grown) {
                Some((Ok(finished), tallies)) => return Ok((finished, tallies)),
                Some((Err(error), _)) => return Err(error),
                None => {}
            }
            let stage = stages::cut(plan, &self.scans, self.cores, &self.setting)?;
            let (mut tallies, mut finds) = (Vec::new(), Vec::new());
            let mut take = |Outcome { tally, found, .. }| {
                finds.extend(found);
                if is_tentative { tallies.push(tally) } else { report.add(tally) }
            };
            last = match job::run(self.client.line(), stage, writer, &mut take).await? {
                // Any other error may come of too few rows, as a division by their count would.
                Err(error) if error.kind().name().starts_with("HIVE_") => return Err(error),
                outcome => Some((outcome, tallies)),
            };
            for at in &own {
                let found = finds.iter().filter(|(scan, _)| scan == at).flat_map(|(_, found)| found.clone());
                self.scans[*at].1.note(found.collect());
            }
        }
    }

    fn here(&self) -> Arc<TaskContext> {
        Arc::new(TaskContext::default().with_session_config(config()).with_runtime(self.context.runtime.clone()))
    }
}

fn in_memory(rows: Vec<RecordBatch>, like: &Operators) -> Result<Operators> {
    Ok(MemorySourceConfig::try_new_exec(&[rows], like.schema(), None)?)
}

/// The filter that a join with a small build side fills in, if it is on the partition keys of a scan.
fn pruning_filter(join: &HashJoinExec) -> Result<Option<Arc<dyn PhysicalExpr>>> {
    let filter = join.dynamic_expressions_produced().pop();
    let Some(id) = filter.as_ref().and_then(|filter| filter.expression_id()) else { return Ok(None) };
    let prunes = join.right().exists(|node| Ok(is_pruned_by(node.as_ref(), id)))?;
    Ok(filter.filter(|_| prunes && *join.partition_mode() == PartitionMode::CollectLeft))
}
