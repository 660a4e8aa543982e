//! A stage as Ballista sees it: one closed operator, whose first input has a ticket in each partition.
//!
//! Ballista narrows a memory source to the partition of each task, so a task is sent its own files and no others.

use std::fmt;
use std::sync::Arc;

use ballista_core::serde::{BallistaCodec, BallistaLogicalExtensionCodec, BallistaPhysicalExtensionCodec};
use datafusion::arrow::array::{ArrayRef, BinaryArray, RecordBatch};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result as PlanResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{Distribution, EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, InputDistributionRequirements, Partitioning, PlanProperties,
};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};

use super::stages::{Input, Orders, Stage};
use super::task::Task;
use super::{Operators, decode, encode, partitions};
use crate::error::{Error, Result};
use crate::rows;

#[derive(Clone)]
pub(super) struct Fragment {
    pub orders: Arc<Orders>,
    pub tickets: Operators,
    pub inputs: Vec<Operators>,
    /// On a worker, what it runs in.
    pub task: Option<Arc<Task>>,
    properties: Arc<PlanProperties>,
}

/// The plan that Ballista divides into the same stages.
pub(super) fn assemble(Stage { orders, tickets, inputs }: Stage) -> Result<Operators> {
    let batch =
        |ticket: &[u8]| RecordBatch::try_from_iter([("ticket", Arc::new(BinaryArray::from(vec![ticket])) as ArrayRef)]);
    let tickets = tickets.into_iter().map(|ticket| Ok(vec![batch(&ticket)?])).collect::<Result<Vec<_>>>()?;
    let mut children: Vec<Operators> = vec![MemorySourceConfig::try_new_exec(&tickets, batch(&[])?.schema(), None)?];
    for input in inputs {
        children.push(match input {
            Input::Whole(stage) => Arc::new(CoalescePartitionsExec::new(assemble(stage)?)),
            Input::Union(stages) => UnionExec::try_new(stages.into_iter().map(assemble).collect::<Result<_>>()?)?,
            Input::Hashed(stage, places) => {
                let rows = assemble(stage)?;
                let schema = rows.schema();
                let key = |at: usize| {
                    Some(Arc::new(Column::new(schema.fields().get(at)?.name(), at)) as Arc<dyn PhysicalExpr>)
                };
                let keys = places.into_iter().filter_map(key).collect();
                Arc::new(RepartitionExec::try_new(rows, Partitioning::Hash(keys, tickets.len()))?)
            }
        });
    }
    Fragment::over(Arc::new(orders), children, None)
}

impl Fragment {
    fn over(orders: Arc<Orders>, mut inputs: Vec<Operators>, task: Option<Arc<Task>>) -> Result<Operators> {
        if inputs.len() != 1 + orders.whole.len() {
            return Err(Error::internal("a stage lacks an input"));
        }
        let tickets = inputs.remove(0);
        let properties = PlanProperties::new(
            EquivalenceProperties::new(rows::from_bytes(&orders.columns)?.schema()),
            Partitioning::UnknownPartitioning(partitions(&tickets)),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Ok(Arc::new(Self { orders, tickets, inputs, task, properties: Arc::new(properties) }))
    }
}

impl fmt::Debug for Fragment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl DisplayAs for Fragment {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

impl ExecutionPlan for Fragment {
    fn name(&self) -> &str {
        "Fragment"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Operators> {
        [&self.tickets].into_iter().chain(&self.inputs).collect()
    }

    /// Ballista leaves all of an input to a task that needs it as one partition.
    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        let needs = [&false].into_iter().chain(&self.orders.whole).map(|whole| match whole {
            true => Distribution::SinglePartition,
            false => Distribution::UnspecifiedDistribution,
        });
        InputDistributionRequirements::new(needs.collect())
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; 1 + self.inputs.len()]
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Operators>) -> PlanResult<Operators> {
        Ok(Self::over(self.orders.clone(), children, self.task.clone())?)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> PlanResult<TreeNodeRecursion>,
    ) -> PlanResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> PlanResult<SendableRecordBatchStream> {
        match &self.task {
            Some(task) if partitions(&self.tickets) == 1 => Ok(task.clone().start(self.clone(), context)),
            _ => Err(Error::internal("a stage was not narrowed to one task").into()),
        }
    }
}

/// For what the scheduler sends to workers. The first byte says whether an operator is a fragment or Ballista's.
#[derive(Debug, Default)]
pub(super) struct Codec(BallistaPhysicalExtensionCodec);

pub(super) fn codec() -> BallistaCodec {
    BallistaCodec::new(Arc::new(BallistaLogicalExtensionCodec::default()), Arc::new(Codec::default()))
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        plan: Operators,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> PlanResult<()> {
        out.push(plan.is::<Fragment>().into());
        let Some(fragment) = plan.downcast_ref::<Fragment>() else { return self.0.try_encode(plan, out, converter) };
        let Orders { columns, whole, .. } = &*fragment.orders;
        out.extend(match partitions(&plan) {
            // A branch of a union that is another task's.
            0 => encode(&Orders { columns: columns.clone(), whole: whole.clone(), ..Orders::default() })?,
            _ => encode(&fragment.orders)?,
        });
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Operators],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> PlanResult<Operators> {
        match bytes {
            [1, orders @ ..] => Ok(Fragment::over(decode(orders)?, inputs.to_vec(), None)?),
            _ => self.0.try_decode(bytes.get(1..).unwrap_or_default(), inputs, context, converter),
        }
    }
}
