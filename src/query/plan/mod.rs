//! A resolved query, ready to run on DataFusion.

mod first;

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, execute_stream, execute_stream_partitioned};
use datafusion::prelude::SessionConfig;
use futures::{StreamExt, TryStreamExt};

use super::function::cast;
use super::joins::{self, Ordered};
use super::lower::{grouping, join_keys, short_circuit};
use super::relation::Relation;
use super::resolve::{Resolved, resolve};
use super::scalar::{Scalar, Slot, Slots};
use super::{optimizer, ordered};
use crate::catalog::TableName;
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::report::Notice;
use crate::rows::{Batches, ResultColumn, Rows};
use crate::scan;
use crate::sql::query::Query;
use crate::types::Type;

/// Up to this many rows, one hash table that all threads read is faster than dividing both sides among them.
const MAX_SHARED_BUILD: f64 = 4e6;
/// On a cluster, each task builds that table for itself.
const MAX_COPIED_BUILD: f64 = 2e5;
/// A shuffle has a piece for each pair of a task that writes and one that reads, and the scheduler tracks them all.
const MAX_SHUFFLE_PARTS: usize = 256;

type Operators = Arc<dyn ExecutionPlan>;

pub(crate) struct Plan {
    relation: Relation,
    outputs: Vec<Slot>,
    columns: Vec<ResultColumn>,
    unnamed: Vec<bool>,
    questions: Vec<(Relation, Slot)>,
    slots: Slots,
    context: Context,
}

/// Checks a query against the catalog. No data is read until its rows are asked for.
pub(crate) async fn plan(query: &Query, context: &Context) -> Result<Plan> {
    Plan::new(query, context, None).await
}

impl Plan {
    pub(super) async fn new(query: &Query, context: &Context, defining: Option<TableName>) -> Result<Self> {
        let Resolved { query, questions, slots } = resolve(query, context, defining).await?;
        let columns = query.fields.iter().enumerate().map(|(at, field)| ResultColumn {
            name: field.name.clone().unwrap_or_else(|| format!("_col{at}")),
            ty: field.slot.ty.clone(),
        });
        Ok(Self {
            outputs: query.slots(),
            columns: columns.collect(),
            unnamed: query.fields.iter().map(|field| field.name.is_none()).collect(),
            relation: query.relation,
            questions,
            slots,
            context: context.clone(),
        })
    }

    pub fn columns(&self) -> &[ResultColumn] {
        &self.columns
    }

    /// Whether the column is an expression with no alias.
    pub fn is_unnamed(&self, at: usize) -> bool {
        self.unnamed.get(at) == Some(&true)
    }

    /// Gives each target the column at a position, or NULL, converted as INSERT converts it.
    pub fn arrange(mut self, targets: Vec<(Option<usize>, ResultColumn)>) -> Result<Self> {
        let values = targets.iter().map(|(source, target)| match source.and_then(|at| self.outputs.get(at)) {
            Some(source) => assigned(source.read(), target),
            None => Ok(Scalar::null(&target.ty)),
        });
        let values = values.collect::<Result<Vec<_>>>()?;
        self.outputs = values.iter().map(|value| self.slots.fresh(value.ty.clone())).collect();
        self.relation = self.relation.project(&self.outputs, values);
        self.columns = targets.into_iter().map(|(_, target)| target).collect();
        self.unnamed.clear();
        Ok(self)
    }

    pub async fn rows(self) -> Result<Rows> {
        Ok(Rows { columns: self.columns.clone(), batches: self.rows_through(|plan| plan).await? })
    }

    /// The rows of a further operator, which runs wherever the query does.
    pub async fn rows_through(self, last: impl FnOnce(Operators) -> Operators) -> Result<Batches> {
        let cores = match &self.context.cluster {
            Some(cluster) => Some(cluster.cores().await?),
            None => None,
        };
        let state = self.state(cores);
        let mut answers = self.no_answers();
        let plan = self.prepared(&self.relation, &self.outputs, &mut answers, &state, cores).await?;
        self.start(last(plan), &answers, &state, cores).await
    }

    /// The rows as several streams, to be read at the same time. They are computed in this process.
    pub async fn partitioned(self) -> Result<Vec<Batches>> {
        let state = self.state(None);
        let streams = execute_stream_partitioned(self.executable(&state).await?, state.task_ctx())?;
        Ok(streams.into_iter().map(batches).collect())
    }

    /// The operators that run the query, and those of the subqueries that would run first. `run` runs it all.
    pub(super) async fn operators(mut self, run: bool) -> Result<Vec<(String, Operators)>> {
        if self.context.cluster.take().is_some() && run {
            self.context.report.notice(Notice::ran_here("EXPLAIN ANALYZE measures one process"));
        }
        let state = self.state(None);
        if !run {
            return self.unanswered(&state).await;
        }
        let plan = self.executable(&state).await?;
        execute_stream(plan.clone(), state.task_ctx())?.try_for_each(|_| async { Ok(()) }).await?;
        Ok(vec![(String::new(), plan)])
    }

    /// The plan for this process, once all that it waits for has run.
    async fn executable(&self, state: &SessionState) -> Result<Operators> {
        finish(self.prepared(&self.relation, &self.outputs, &mut self.no_answers(), state, None).await?)
    }

    async fn start(
        &self,
        plan: Operators,
        answers: &[Option<ScalarValue>],
        state: &SessionState,
        cores: Option<usize>,
    ) -> Result<Batches> {
        if let Some((cluster, cores)) = self.context.cluster.as_ref().zip(cores)
            && let Some(rows) = cluster.run(plan.clone(), cores, answers, &self.context).await?
        {
            return Ok(rows);
        }
        Ok(batches(execute_stream(finish(plan)?, state.task_ctx())?))
    }

    /// Holds DataFusion's own operators, which a cluster can send. [`finish`] puts ours in.
    async fn physical(&self, plan: LogicalPlan, state: &SessionState) -> Result<Operators> {
        let Ordered { plan, largest_build } =
            joins::order(state.optimizer().optimize(plan, state, |_, _| {})?, state).await?;
        let (plan, mut state) = (scan::refine(plan)?, state.clone());
        let most_rows = if self.context.cluster.is_some() { MAX_COPIED_BUILD } else { MAX_SHARED_BUILD };
        let options = &mut state.config_mut().options_mut().optimizer;
        (options.join_reordering, options.repartition_joins) = (false, largest_build > most_rows);
        Ok(state.query_planner().create_physical_plan(&plan, &state).await?)
    }

    /// For this process, or for a cluster of so many cores.
    fn state(&self, cores: Option<usize>) -> SessionState {
        let config = match cores {
            None => config().with_target_partitions(self.context.threads),
            Some(cores) => config()
                .with_target_partitions(shuffle_parts(cores))
                .with_round_robin_repartition(false)
                .with_repartition_file_scans(false),
        };
        SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(self.context.runtime.clone())
            .with_optimizer_rules(optimizer::rules())
            .with_physical_optimizer_rules(optimizer::physical_rules())
            .build()
    }
}

/// The settings that operators are planned and run with, here and on a cluster's workers.
pub(crate) fn config() -> SessionConfig {
    let mut config = SessionConfig::new();
    // DataFusion builds this filter from the plain columns alone, so `max(a), max(b + 1)` would lose rows.
    config.options_mut().optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    // Its two planners disagree on whether some CASE can be NULL, and it would then refuse to aggregate one.
    config.options_mut().execution.skip_physical_aggregate_schema_check = true;
    // A join's keys index its table directly if their range is this narrow, however few they are.
    config.options_mut().execution.perfect_hash_join_small_build_threshold = 1 << 18;
    config
}

/// With one part, a cluster's plan would have no place at which to gather the tasks of a scan.
pub(crate) fn shuffle_parts(cores: usize) -> usize {
    cores.clamp(2, MAX_SHUFFLE_PARTS)
}

/// Puts our own operators and expressions into an optimised plan.
///
/// On a cluster, each task does this to its own part of the plan, which has one partition and other leaves. So a
/// rewrite keeps a node's schema and partitions, and relies on nothing outside the nodes that it replaces.
pub(crate) fn finish(plan: Operators) -> Result<Operators> {
    let plan = ordered::rewrite(short_circuit::guard_plan(plan)?)?;
    Ok(join_keys::publish_keys(grouping::number_groups(plan)?)?)
}

fn batches(stream: SendableRecordBatchStream) -> Batches {
    stream.map_err(Error::from).boxed()
}

/// INSERT converts within a family of types, in either direction, and fails rather than cut text short.
fn assigned(value: Scalar, target: &ResultColumn) -> Result<Scalar> {
    if value.ty.common(&target.ty).is_none() || !cast::exists(&value.ty, &target.ty) {
        let ResultColumn { name, ty } = target;
        return Err(Kind::TypeMismatch.error(format!("column `{name}` is {ty}, but the query gives it {}", value.ty)));
    }
    let value = match target.ty {
        Type::Varchar(Some(length)) | Type::Char(length) if !value.ty.coerces_to(&target.ty) => {
            Scalar::call("$fitting", vec![value.cast(&Type::VARCHAR), Scalar::bigint(length.into())])?
        }
        _ => value,
    };
    Ok(value.cast(&target.ty))
}
