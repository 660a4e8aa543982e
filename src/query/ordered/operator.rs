//! An operator with one input, made from a function that turns each stream of rows into another.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, RecordOutput, Time};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::TryStreamExt;
use futures::stream::BoxStream;

pub(in crate::query) type Flow = BoxStream<'static, Result<RecordBatch>>;

/// What an operator is given for one of its streams.
pub(in crate::query) struct Task {
    pub input: SendableRecordBatchStream,
    pub context: Arc<TaskContext>,
    pub part: usize,
    pub metrics: ExecutionPlanMetricsSet,
    /// The time that EXPLAIN ANALYZE shows.
    pub busy: Time,
    name: &'static str,
}

impl Task {
    /// An account with the memory limit. An operator that can make do with less gets only a fair share.
    pub fn memory(&self, can_spill: bool) -> MemoryReservation {
        MemoryConsumer::new(self.name).with_can_spill(can_spill).register(self.context.memory_pool())
    }
}

#[derive(Clone)]
pub(in crate::query) struct Operator {
    name: &'static str,
    detail: String,
    input: Arc<dyn ExecutionPlan>,
    /// Absent if they are the input's.
    properties: Option<Arc<PlanProperties>>,
    run: Arc<dyn Fn(Task) -> Result<Flow> + Send + Sync>,
    metrics: ExecutionPlanMetricsSet,
}

impl Operator {
    /// Without `properties`, its rows must be some of the input's, in their order.
    pub fn over(
        input: &Arc<dyn ExecutionPlan>,
        (name, detail): (&'static str, String),
        properties: Option<&Arc<PlanProperties>>,
        run: impl Fn(Task) -> Result<Flow> + Send + Sync + 'static,
    ) -> Arc<dyn ExecutionPlan> {
        let (input, properties) = (input.clone(), properties.cloned());
        Arc::new(Self { name, detail, input, properties, run: Arc::new(run), metrics: Default::default() })
    }
}

impl fmt::Debug for Operator {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.name, self.detail)
    }
}

impl DisplayAs for Operator {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

impl ExecutionPlan for Operator {
    fn name(&self) -> &str {
        self.name
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.properties.as_ref().unwrap_or_else(|| self.input.properties())
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        let input = inputs.pop().unwrap_or_else(|| self.input.clone());
        Ok(Arc::new(Self { input, metrics: Default::default(), ..Arc::unwrap_or_clone(self) }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(&self, part: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (input, counts) = (self.input.execute(part, context.clone())?, BaselineMetrics::new(&self.metrics, part));
        let (metrics, busy) = (self.metrics.clone(), counts.elapsed_compute().clone());
        let rows = (self.run)(Task { input, context, part, metrics, busy, name: self.name })?;
        let rows = rows.map_ok(move |batch| batch.record_output(&counts));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }
}
