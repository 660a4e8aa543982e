//! Sorts a stream of any size. What fits in its share of memory is sorted in one piece; beyond that, the pieces go to
//! disk and are merged.
//!
//! DataFusion's sort merges hundreds of small runs even in memory, and counts shared text so often that it gives up.

use std::sync::Arc;

use datafusion::arrow::array::{Array, RecordBatch};
use datafusion::arrow::compute::{BatchCoalescer, interleave};
use datafusion::arrow::row::Rows;
use datafusion::error::Result;
use datafusion::execution::SpillFile;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation, UnboundedMemoryPool};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, SpillMetrics};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::streaming_merge::StreamingMergeBuilder;
use datafusion::physical_plan::spill::SpillManager;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::future::ready;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::compact::compacted;
use super::keys::{self, Encoder};
use super::operator::{Flow, Operator, Task};

/// Up to this LIMIT, DataFusion's heap is faster, and its memory is small.
const MOST_IN_HEAP: usize = 50_000;
/// A row's number is that of its batch, and then this many bits for its place there.
const PLACE_BITS: u32 = 13;
const BATCH_ROWS: usize = 1 << PLACE_BITS;
const MOST_BATCHES: usize = 1 << (u32::BITS - PLACE_BITS);
/// Long rows make a batch before it has [`BATCH_ROWS`]. This much is held whatever the memory limit.
const BATCH_BYTES: usize = 1 << 20;
/// How many files are merged into one, which bounds the files that are open and the memory that merging takes.
const MERGED_AT_ONCE: usize = 32;
/// The most of a run that one batch may be, in a file and in the result.
const FILE_SHARE: usize = 4 * MERGED_AT_ONCE;
const RESULT_SHARE: usize = 16;
/// A batch of this size is not worth cutting up.
const SMALL_BYTES: usize = 64 << 10;

pub(super) fn operator(planned: &SortExec) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    let (order, fetch, input) = (planned.expr().clone(), planned.fetch(), planned.input());
    if fetch.is_some_and(|rows| rows <= MOST_IN_HEAP)
        || input.schema().fields().is_empty()
        || input.equivalence_properties().ordering_satisfy(order.clone())?
    {
        return Ok(None);
    }
    let detail = format!("expr=[{order}]{}", fetch.map(|rows| format!(", fetch={rows}")).unwrap_or_default());
    Ok(Some(Operator::over(input, ("Sort", detail), Some(planned.properties()), move |task| {
        let sorter = Sorter::new(task, order.clone(), fetch)?;
        Ok(stream::once(sorter.run()).try_flatten().boxed())
    })))
}

struct Sorter {
    task: Task,
    order: LexOrdering,
    fetch: Option<usize>,
    encoder: Encoder,
    held: Held,
    memory: MemoryReservation,
    spills: SpillManager,
    /// Sorted files, each with how many times its rows have been merged. Those merged most come first.
    files: Vec<(usize, Arc<dyn SpillFile>)>,
    /// How many rows the last full run had.
    run_rows: usize,
}

impl Sorter {
    fn new(task: Task, order: LexOrdering, fetch: Option<usize>) -> Result<Self> {
        let (schema, counts) = (task.input.schema(), SpillMetrics::new(&task.metrics, task.part));
        Ok(Self {
            encoder: Encoder::new(&order, &schema)?,
            held: Held::default(),
            memory: task.memory(true),
            spills: SpillManager::new(task.context.runtime_env(), counts, schema),
            files: Vec::new(),
            run_rows: 0,
            task,
            order,
            fetch,
        })
    }

    async fn run(mut self) -> Result<Flow> {
        let (mut waiting, mut waiting_bytes) = (BatchCoalescer::new(self.task.input.schema(), BATCH_ROWS), 0);
        let mut has_ended = false;
        while !has_ended {
            match self.task.input.try_next().await? {
                Some(batch) => waiting.push_batch(compacted(&batch, &mut waiting_bytes)?)?,
                None => has_ended = true,
            }
            if has_ended || waiting_bytes > BATCH_BYTES {
                waiting.finish_buffered_batch()?;
            }
            while let Some(batch) = waiting.next_completed_batch() {
                waiting_bytes = 0;
                if !self.hold(&batch)? {
                    self.run_rows = self.held.keys.iter().map(Rows::num_rows).sum();
                    self.spill().await?;
                }
            }
        }
        if self.files.is_empty() {
            let (bytes, rows) = (self.held.bytes, self.sort_held(RESULT_SHARE));
            self.memory.resize(bytes);
            // The account stays open until the last row has gone.
            return Ok(rows.scan(self.memory, |_, batch| ready(Some(batch))).boxed());
        }
        self.spill().await?;
        self.merge(0, RESULT_SHARE)
    }

    /// Says whether there is room for more.
    fn hold(&mut self, batch: &RecordBatch) -> Result<bool> {
        let _timer = self.task.busy.timer();
        let (held, keys) = (&mut self.held, self.encoder.encode(batch)?);
        held.sorting_bytes += keys.size() + batch.num_rows() * (size_of::<u128>() + size_of::<u32>());
        held.batches.push(compacted(batch, &mut held.bytes)?);
        held.keys.push(keys);
        // A quarter more, which the operators above will find free when the first rows reach them.
        let needed = held.bytes + held.bytes / 4 + held.sorting_bytes;
        Ok((self.memory.try_resize(needed).is_ok() || needed < BATCH_BYTES) && held.batches.len() < MOST_BATCHES)
    }

    /// The rows in memory, in order, in batches that are each at most a share of them.
    fn sort_held(&mut self, share: usize) -> Flow {
        let busy = self.task.busy.clone();
        let Held { batches, keys, bytes, .. } = std::mem::take(&mut self.held);
        let mut numbers = {
            let _timer = busy.timer();
            let numbers = (0_u32..)
                .zip(&keys)
                .flat_map(|(batch, keys)| (0..keys.num_rows() as u32).map(move |place| (batch << PLACE_BITS) | place));
            keys::sorted(numbers, |number| {
                let (batch, place) = located(number);
                keys[batch].row(place).data()
            })
        };
        // Picking from the batches costs time for each of them, so the more there are, the more is picked at once.
        let most = BATCH_ROWS.max(4 * batches.len());
        let step = (numbers.len() / share.min(1 + bytes / SMALL_BYTES)).clamp(1, most);
        numbers.truncate(self.fetch.unwrap_or(usize::MAX));
        let picked = (0..numbers.len()).step_by(step).map(move |start| {
            let _timer = busy.timer();
            pick(&batches, &numbers[start..numbers.len().min(start + step)])
        });
        stream::iter(picked).boxed()
    }

    async fn spill(&mut self) -> Result<()> {
        let (mut rows, mut level) = (self.sort_held(FILE_SHARE), 0);
        loop {
            let mut file = self.spills.create_in_progress_file("sorting")?;
            while let Some(batch) = rows.try_next().await? {
                file.append_batch(&batch)?;
                // Writing never waits, and the statement may have been cancelled.
                tokio::task::coop::consume_budget().await;
            }
            drop(rows);
            self.files.extend(file.finish()?.map(|file| (level, file)));
            let first = self.files.partition_point(|(merges, _)| *merges > level);
            if self.files.len() - first < MERGED_AT_ONCE {
                self.memory.free();
                return Ok(());
            }
            (rows, level) = (self.merge(first, FILE_SHARE)?, level + 1);
        }
    }

    /// Merges the files from the `first` on. A batch of each is less than one run, so it asks for no memory.
    fn merge(&mut self, first: usize, share: usize) -> Result<Flow> {
        let files = self.files.drain(first..).map(|(_, file)| self.spills.read_spill_as_stream_unbuffered(file, None));
        let uncounted: Arc<dyn MemoryPool> = Arc::new(UnboundedMemoryPool::default());
        let merged = StreamingMergeBuilder::new()
            .with_streams(files.try_collect()?)
            .with_schema(self.task.input.schema())
            .with_expressions(&self.order)
            .with_fetch(self.fetch)
            .with_batch_size((self.run_rows / share).clamp(1, BATCH_ROWS))
            .with_metrics(BaselineMetrics::new(&ExecutionPlanMetricsSet::new(), 0))
            .with_reservation(MemoryConsumer::new("merge").register(&uncounted))
            .build()?;
        Ok(merged.map(|batch| compacted(&batch?, &mut 0)).boxed())
    }
}

#[derive(Default)]
struct Held {
    batches: Vec<RecordBatch>,
    keys: Vec<Rows>,
    bytes: usize,
    /// What is needed only until the order is known.
    sorting_bytes: usize,
}

fn located(number: u32) -> (usize, usize) {
    (number as usize >> PLACE_BITS, number as usize % BATCH_ROWS)
}

/// At least one row, by their numbers.
fn pick(batches: &[RecordBatch], numbers: &[u32]) -> Result<RecordBatch> {
    let (schema, places) = (batches[0].schema(), numbers.iter().copied().map(located).collect_vec());
    let columns = (0..schema.fields().len()).map(|at| {
        let sources: Vec<&dyn Array> = batches.iter().map(|batch| batch.column(at).as_ref()).collect();
        interleave(&sources, &places)
    });
    compacted(&RecordBatch::try_new(schema, columns.try_collect()?)?, &mut 0)
}
