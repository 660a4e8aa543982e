//! The scan as an operator. Its output streams all draw on one stream of work, so none idles while another has much left.

use std::fmt;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::error::Result as PlanResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_expr::expressions::DynamicFilterPhysicalExpr;
use datafusion::physical_expr_common::physical_expr::fmt_sql;
use datafusion::physical_plan::coop::cooperative;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::filter_pushdown::{ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, RecordOutput};
use datafusion::physical_plan::stream::{RecordBatchReceiverStream, RecordBatchStreamAdapter};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs, apply_expression_roots,
};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt, future};
use itertools::Itertools;
use tokio::sync::Mutex;

use super::spec::{Filter, Spec};
use super::splits::{Run, Work};
use super::{Subject, read};
use crate::error::{Error, Result};
use crate::rows::Batches;

/// On S3 a worker mostly waits, so there are at least this many, and several feed each output stream.
const REMOTE_WORKERS: usize = 24;
/// A guess at the bytes of a value whose size varies.
const VARIABLE_WIDTH: usize = 32;

#[derive(Clone)]
pub(super) struct ScanExec {
    pub spec: Arc<Spec>,
    pub total_partitions: Option<u64>,
    /// Counted only for EXPLAIN.
    chosen_partitions: OnceLock<u64>,
    estimated_rows: Option<usize>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
    /// Made when the first row is asked for. By then, a join above has seen its other side.
    pub work: Arc<Mutex<Option<Work>>>,
}

impl ScanExec {
    pub fn new(spec: Spec, streams: usize, total_partitions: Option<u64>, estimated_rows: Option<usize>) -> Self {
        let streams = match spec.subject {
            Subject::Partitions => 1,
            Subject::Data => streams.max(1),
        };
        let (equivalences, partitioning) =
            (EquivalenceProperties::new(spec.output.clone()), Partitioning::UnknownPartitioning(streams));
        let properties =
            PlanProperties::new(equivalences, partitioning, EmissionType::Incremental, Boundedness::Bounded);
        Self {
            spec: Arc::new(spec),
            total_partitions,
            chosen_partitions: OnceLock::new(),
            estimated_rows,
            properties: Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative)),
            metrics: ExecutionPlanMetricsSet::new(),
            work: Arc::default(),
        }
    }

    fn start(&self) -> Result<Work> {
        let run = Arc::new(Run::new(self.spec.clone())?);
        Ok(match self.spec.subject {
            Subject::Partitions => {
                run.partition_runs()?.map_ok(move |page| stream::iter([read::partitions(&run, page)]).boxed()).boxed()
            }
            Subject::Data => {
                self.spec.context.report.partitions_total.add(self.total_partitions.unwrap_or(0));
                run.clone().read(run.bundles()?)
            }
        })
    }

    async fn next_work(self) -> Result<Option<(Batches, Self)>> {
        let mut shared = self.work.lock().await;
        let work = match &mut *shared {
            Some(work) => work,
            unstarted => unstarted.insert(self.start()?.fuse().boxed()),
        };
        let next = work.try_next().await?;
        drop(shared);
        Ok(next.map(|batches| (batches, self)))
    }

    fn worker(&self) -> BoxStream<'static, PlanResult<RecordBatch>> {
        stream::try_unfold(self.clone(), Self::next_work).try_flatten().map_err(|error: Error| error.into()).boxed()
    }

    /// The batches of several workers, each a task of its own.
    fn crew(&self, size: usize) -> SendableRecordBatchStream {
        let mut crew = RecordBatchReceiverStream::builder(self.spec.output.clone(), 1);
        for _ in 0..size {
            let (mut batches, out) = (self.worker(), crew.tx());
            crew.spawn(async move {
                while let Some(batch) = batches.next().await
                    && out.send(batch).await.is_ok()
                {}
                Ok(())
            });
        }
        crew.build()
    }

    /// Where partitions come from, in words.
    fn access(&self) -> String {
        let Spec { context, table, projection, sets, .. } = &*self.spec;
        match context.catalog.index_for(table, &self.spec.catalog_filter(sets.clone())) {
            _ if projection.is_some() => "projected".to_owned(),
            _ if context.catalog.is_glue() => "listed by Glue".to_owned(),
            Some(index) => format!("index: {} ({})", index.name, index.keys.join(", ")),
            None => "no index".to_owned(),
        }
    }
}

/// Has each scan in a plan count the partitions that its filters choose, for EXPLAIN to show. No file is opened.
pub(crate) async fn count_partitions(plan: &Arc<dyn ExecutionPlan>) -> Result<()> {
    let mut pending = vec![plan];
    while let Some(node) = pending.pop() {
        pending.extend(node.children());
        let Some(scan) = node.downcast_ref::<ScanExec>() else { continue };
        let pages = scan.spec.partitions(scan.spec.catalog_filter(scan.spec.sets.clone()))?;
        let count = pages.try_fold(0, |count, page| future::ok(count + page.len() as u64)).await?;
        scan.chosen_partitions.get_or_init(|| count);
    }
    Ok(())
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, out)
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spec = &self.spec;
        let suffix = if spec.subject == Subject::Partitions { "$partitions" } else { "" };
        let columns = spec.output.fields().iter().map(|field| field.name()).join(", ");
        write!(out, "Scan {}{suffix}: columns: [{columns}]", spec.table.name)?;
        if !spec.table.partition_keys.is_empty() {
            let counts = self.chosen_partitions.get().into_iter().chain(&self.total_partitions).join(" of ");
            write!(out, ", {counts} partitions, {}", self.access())?;
        }
        for (label, filters) in [("partition filter", &spec.partition_filters), ("file filter", &spec.file_filters)] {
            if !filters.is_empty() {
                write!(out, ", {label}: {}", filters.iter().map(|filter| fmt_sql(filter.as_ref())).join(" AND "))?;
            }
        }
        if let Some(top) = &spec.top {
            let keys = top.keys.iter().map(|(key, options)| {
                format!(" by {}{}", spec.table.partition_keys[*key].name, if options.descending { " DESC" } else { "" })
            });
            write!(out, ", first {} rows{}", top.rows, keys.format(" then"))?;
        }
        if spec.dynamic.is_empty() { Ok(()) } else { write!(out, ", filtered at run time") }
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "Scan"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> PlanResult<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn reset_state(self: Arc<Self>) -> PlanResult<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { work: Arc::default(), ..Arc::unwrap_or_clone(self) }))
    }

    /// A join fills in its filter only if it finds it here.
    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Filter) -> PlanResult<TreeNodeRecursion>,
    ) -> PlanResult<TreeNodeRecursion> {
        apply_expression_roots(&self.spec.dynamic, visit)
    }

    fn handle_child_pushdown_result(
        &self,
        _: FilterPushdownPhase,
        offered: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> PlanResult<FilterPushdownPropagation<Arc<dyn ExecutionPlan>>> {
        let mut spec = Spec::clone(&self.spec);
        for offer in &offered.parent_filters {
            if offer.filter.exists(|expr| Ok(expr.is::<DynamicFilterPhysicalExpr>()))? {
                spec.dynamic.push(offer.filter.clone());
            }
        }
        let answer = FilterPushdownPropagation::all_unsupported(offered);
        if spec.dynamic.len() == self.spec.dynamic.len() {
            return Ok(answer);
        }
        Ok(answer.with_updated_node(Arc::new(Self { spec: Arc::new(spec), work: Arc::default(), ..self.clone() })))
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], args: &StatisticsArgs) -> PlanResult<Arc<Statistics>> {
        let mut statistics = Statistics::new_unknown(&self.spec.output);
        if let Some(rows) = self.estimated_rows {
            let rows = rows / args.partition().map_or(1, |_| self.properties.partitioning.partition_count());
            let width = |ty: &DataType| ty.primitive_width().unwrap_or(VARIABLE_WIDTH);
            let mut bytes = 0_usize;
            for (column, field) in statistics.column_statistics.iter_mut().zip(self.spec.output.fields()) {
                let size = rows.saturating_mul(width(field.data_type()));
                (column.byte_size, bytes) = (Precision::Inexact(size), bytes.saturating_add(size));
            }
            (statistics.num_rows, statistics.total_byte_size) =
                (Precision::Inexact(rows), Precision::Inexact(bytes.max(rows)));
        }
        Ok(Arc::new(statistics))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> PlanResult<SendableRecordBatchStream> {
        let metrics = BaselineMetrics::new(&self.metrics, partition);
        let batches = if self.spec.subject == Subject::Data && self.spec.top.is_none() && self.spec.is_remote() {
            let (scan, size) = (self.clone(), REMOTE_WORKERS.div_ceil(self.spec.context.threads.max(1)));
            stream::once(async move { scan.crew(size) }).flatten().boxed()
        } else {
            self.worker()
        };
        let batches = batches.map_ok(move |batch| batch.record_output(&metrics));
        Ok(Box::pin(cooperative(RecordBatchStreamAdapter::new(self.spec.output.clone(), batches.boxed()))))
    }
}
