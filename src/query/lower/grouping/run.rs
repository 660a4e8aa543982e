//! One thread's share of a grouping.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::cast::as_boolean_array;
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_plan::aggregates::{
    AggregateExec, AggregateInputMode, AggregateMode, PhysicalGroupBy, aggregate_expressions, evaluate_many,
};
use datafusion::physical_plan::metrics::Time;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use futures::{StreamExt, TryStreamExt, stream};

use super::keys::Keys;
use crate::query::ordered::operator::{Flow, Task};

/// Past this many groups, DataFusion's single table is the faster for text or several keys.
const MANY_GROUPS: usize = 1 << 17;
/// Past this many, a number might not fit in a slot.
const MOST_GROUPS: usize = 1 << 30;

pub(super) struct Run {
    plan: AggregateExec,
    context: Arc<TaskContext>,
    keys: Keys,
    /// The arguments of each aggregate, then the keys.
    inputs: Vec<Vec<Arc<dyn PhysicalExpr>>>,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
    memory: MemoryReservation,
    busy: Time,
    rows: usize,
}

impl Run {
    pub(super) fn new(plan: AggregateExec, task: &Task) -> Result<Self> {
        let keys = plan.group_expr().input_exprs();
        let mut inputs = aggregate_expressions(plan.aggr_expr(), plan.mode(), keys.len())?;
        let accumulators =
            plan.aggr_expr().iter().map(|call| call.create_groups_accumulator()).collect::<Result<_>>()?;
        let (context, memory, busy) = (task.context.clone(), task.memory(true), task.busy.clone());
        let numbered = Keys::new(keys.len());
        inputs.push(keys);
        Ok(Self { plan, context, keys: numbered, inputs, accumulators, memory, busy, rows: 0 })
    }

    pub(super) async fn finish(mut self, mut input: SendableRecordBatchStream) -> Result<Flow> {
        while let Some(batch) = input.try_next().await? {
            if batch.num_rows() > 0 && !self.add(&batch)? {
                return self.hand_over(input.boxed());
            }
        }
        drop(input);
        let (schema, as_states) = (self.plan.schema(), *self.plan.mode() == AggregateMode::Partial);
        self.memory.shrink(self.memory.size() / 2);
        self.emit(schema, as_states)
    }

    fn has_raw_input(&self) -> bool {
        self.plan.mode().input_mode() == AggregateInputMode::Raw
    }

    /// Gives whether to go on.
    fn add(&mut self, batch: &RecordBatch) -> Result<bool> {
        let _timer = self.busy.timer();
        let mut inputs = evaluate_many(&self.inputs, batch)?;
        let keys = inputs.pop().unwrap_or_default();
        let (numbers, is_raw) = (self.keys.number(&keys)?, self.has_raw_input());
        let groups = self.keys.groups;
        for ((accumulator, arguments), filter) in self.accumulators.iter_mut().zip(inputs).zip(self.plan.filter_expr())
        {
            if is_raw {
                let passed = filter.as_ref().map(|test| test.evaluate(batch)?.into_array(numbers.len())).transpose()?;
                let passed = passed.as_ref().map(|passed| as_boolean_array(passed)).transpose()?;
                accumulator.update_batch(&arguments, &numbers, passed, groups)?;
            } else {
                accumulator.merge_batch(&arguments, &numbers, groups)?;
            }
        }
        self.rows += numbers.len();
        let is_one_number = matches!(keys.as_slice(), [key] if key.data_type().is_primitive());
        let spares_little = *self.plan.mode() == AggregateMode::Partial && groups * 10 > self.rows * 8;
        let most = if is_one_number && !spares_little { MOST_GROUPS } else { MANY_GROUPS };
        // Handing over copies the groups, so there must be room for them twice.
        let size = self.keys.size() + self.accumulators.iter().map(|accumulator| accumulator.size()).sum::<usize>();
        Ok(groups <= most && self.memory.try_resize(2 * size).is_ok())
    }

    fn emit(self, schema: SchemaRef, as_states: bool) -> Result<Flow> {
        let Self { keys, accumulators, memory, context, .. } = self;
        let (groups, step) = (keys.groups, context.session_config().batch_size());
        if groups == 0 {
            return Ok(stream::empty().boxed());
        }
        let mut columns: Vec<ArrayRef> = keys.finish()?;
        for mut accumulator in accumulators {
            if as_states {
                columns.extend(accumulator.state(EmitTo::All)?);
            } else {
                columns.push(accumulator.evaluate(EmitTo::All)?);
            }
        }
        let all = RecordBatch::try_new(schema, columns)?;
        let part = move |start| {
            let _held_until_the_end = &memory;
            Ok(all.slice(start, step.min(groups - start)))
        };
        Ok(stream::iter((0..groups).step_by(step).map(part)).boxed())
    }

    /// Leaves the rest of the input to DataFusion's operator, which can spill.
    fn hand_over(self, rest: Flow) -> Result<Flow> {
        let (plan, context, is_raw) = (self.plan.clone(), self.context.clone(), self.has_raw_input());
        let stock = |mode, keys: PhysicalGroupBy, schema: SchemaRef, input: Flow| {
            let source = Arc::new(Source { schema: schema.clone(), batches: Some(input).into() });
            let input = Arc::new(StreamingTableExec::try_new(schema, vec![source], None, [], false, None)?);
            let (calls, filters) = (plan.aggr_expr().to_vec(), plan.filter_expr().to_vec());
            AggregateExec::try_new(mode, keys, calls, filters, input, plan.input_schema())?.execute(0, context.clone())
        };
        self.memory.free();
        let (mut keys, mut schema, mut rest) = (plan.group_expr().clone(), plan.input().schema(), rest);
        if is_raw {
            let partial = stock(AggregateMode::Partial, keys.clone(), schema, rest)?;
            (keys, schema) = (keys.as_final(), partial.schema());
            rest = partial.boxed();
        }
        let mut output = self.emit(schema.clone(), true)?.chain(rest).boxed();
        if *plan.mode() != AggregateMode::Partial {
            output = stock(AggregateMode::Final, keys, schema, output)?.boxed();
        }
        let schema = plan.schema();
        Ok(output.map(move |batch| Ok(RecordBatch::try_new(schema.clone(), batch?.columns().to_vec())?)).boxed())
    }
}

/// A stream that is under way, as the input of an operator.
struct Source {
    schema: SchemaRef,
    batches: std::sync::Mutex<Option<Flow>>,
}

impl std::fmt::Debug for Source {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("the rest of a grouping")
    }
}

impl PartitionStream for Source {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = self.batches.lock().ok().and_then(|mut batches| batches.take());
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), stream::iter(batches).flatten()))
    }
}
