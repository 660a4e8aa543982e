//! Runs window functions over sorted rows, a batch of whole partitions at a time.
//!
//! DataFusion's operator holds its entire input outside the memory limit, and calls a function once a partition.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::compute::{concat_batches, partition};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::physical_plan::windows::WindowAggExec;
use datafusion::physical_plan::{ExecutionPlan, WindowExpr};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::compact::compacted;
use super::operator::{Operator, Task};
use crate::error::Kind;

pub(super) fn operator(planned: &WindowAggExec) -> Arc<dyn ExecutionPlan> {
    let (calls, schema) = (planned.window_expr().to_vec(), planned.schema());
    let detail = calls.iter().map(|call| call.name()).join(", ");
    Operator::over(planned.input(), ("Window", detail), Some(planned.properties()), move |task| {
        let (size, memory) = (task.context.session_config().batch_size(), task.memory(false));
        let run =
            Run { calls: calls.clone(), schema: schema.clone(), task, held: Vec::new(), last_key: Vec::new(), memory };
        let sliced = move |rows: RecordBatch| {
            let starts = (0..rows.num_rows()).step_by(size);
            stream::iter(
                starts.map(move |start| compacted(&rows.slice(start, size.min(rows.num_rows() - start)), &mut 0)),
            )
        };
        Ok(stream::try_unfold(Some(run), Run::next).map_ok(sliced).try_flatten().boxed())
    })
}

struct Run {
    calls: Vec<Arc<dyn WindowExpr>>,
    schema: SchemaRef,
    task: Task,
    /// The rows of the partition that has not ended yet.
    held: Vec<RecordBatch>,
    last_key: Vec<ArrayRef>,
    memory: MemoryReservation,
}

impl Run {
    async fn next(run: Option<Self>) -> Result<Option<(RecordBatch, Option<Self>)>> {
        let Some(mut run) = run else { return Ok(None) };
        while let Some(batch) = run.task.input.try_next().await? {
            let Some(start) = run.last_start(&batch)? else {
                run.hold(batch)?;
                continue;
            };
            run.held.push(batch.slice(0, start));
            let finished = run.evaluate()?;
            run.hold(batch.slice(start, batch.num_rows() - start))?;
            return Ok(Some((finished, Some(run))));
        }
        Ok(Some((run.evaluate()?, None)))
    }

    /// The row at which the last partition to start in this batch does so.
    fn last_start(&mut self, batch: &RecordBatch) -> Result<Option<usize>> {
        let (keys, rows) = (self.calls[0].partition_by(), batch.num_rows());
        if keys.is_empty() || rows == 0 {
            return Ok(None);
        }
        let keys: Vec<_> = keys.iter().map(|key| key.evaluate(batch)?.into_array(rows)).try_collect()?;
        let start = partition(&keys)?.ranges().last().map_or(0, |last| last.start);
        let previous = std::mem::replace(&mut self.last_key, keys.iter().map(|key| key.slice(start, 1)).collect());
        Ok((start > 0 || previous != self.last_key).then_some(start))
    }

    fn hold(&mut self, batch: RecordBatch) -> Result<()> {
        let mut size = 0;
        self.held.push(compacted(&batch, &mut size)?);
        self.memory.try_grow(size).map_err(|_| {
            Kind::ExceededMemoryLimit
                .error("one partition of a window needs more memory than the limit")
                .hint("raise --memory-limit, select fewer columns, or add a key to PARTITION BY")
        })?;
        Ok(())
    }

    fn evaluate(&mut self) -> Result<RecordBatch> {
        let _timer = self.task.busy.timer();
        let rows = concat_batches(&self.task.input.schema(), &std::mem::take(&mut self.held))?;
        self.memory.free();
        if rows.num_rows() == 0 {
            return Ok(RecordBatch::new_empty(self.schema.clone()));
        }
        let results = self.calls.iter().map(|window| window.evaluate(&rows));
        let columns = rows.columns().iter().cloned().map(Ok).chain(results).collect::<Result<_>>()?;
        Ok(RecordBatch::try_new(self.schema.clone(), columns)?)
    }
}
