//! Encodes routed rows on every core, in bounded memory, however many partitions they belong to.
//!
//! Only a limited number of destinations have files open at once. The rows of the others are spilled to disk in
//! waves of that many destinations, and each wave is then written by a pass of its own. So unsorted input still gives
//! one file a partition.

use std::ops::Range;
use std::sync::{Arc, PoisonError};

use datafusion::arrow::array::{AsArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{concat_batches, take_record_batch};
use datafusion::arrow::datatypes::UInt32Type;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, SpillMetrics};
use datafusion::physical_plan::spill::{SpillManager, get_record_batch_memory_size};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use super::destination::Places;
use super::output::Outputs;
use super::route;
use crate::error::{Error, Result};
use crate::rows::Batches;
use crate::storage::Location;

/// With the spill files, this stays well within the usual limit of 1,024 open files.
const MAX_OPEN: usize = 256;
const MIN_OPEN: usize = 16;
/// The last of them takes all the later waves, and is divided again by its own pass.
const SPILL_FILES: usize = 128;

/// What an open file is reckoned to need. One on S3 also gathers the next part of its upload.
const LOCAL_FILE_BYTES: usize = 2 << 20;
const REMOTE_FILE_BYTES: usize = 12 << 20;
/// More than this would not make better files.
const MAX_MEMORY: usize = 2 << 30;

/// A run of rows that is worth a call to an encoder. Shorter ones are gathered, up to a number of bytes a worker.
const RUN_ROWS: usize = 4096;
const GATHER_BYTES: usize = 32 << 20;

/// Writes every row, and gives the finished files.
pub(super) async fn write_all(
    streams: Vec<Batches>,
    is_ordered: bool,
    places: Arc<dyn Places>,
) -> Result<Vec<Location>> {
    let context = places.context();
    // The query that makes the rows needs memory too.
    let memory = match context.runtime.memory_pool.memory_limit() {
        MemoryLimit::Finite(limit) => MAX_MEMORY.min(limit / 4),
        _ => MAX_MEMORY,
    };
    let is_remote = context.storage.is_remote(&Location::parse(&places.table().location)?);
    let open = (memory / if is_remote { REMOTE_FILE_BYTES } else { LOCAL_FILE_BYTES }).clamp(MIN_OPEN, MAX_OPEN);
    let workers = if is_ordered { 1 } else { context.threads };
    let metrics = SpillMetrics::new(&ExecutionPlanMetricsSet::new(), 0);
    let spills = SpillManager::new(context.runtime.clone(), metrics, route::schema(places.table()));

    let mut files = Vec::new();
    let mut waves = Vec::new();
    let (mut first, mut streams) = (0, streams);
    loop {
        let outputs = Arc::new(Outputs::new(first..first + open, memory, places.clone()));
        let later = Arc::new(std::sync::Mutex::new(Vec::from_iter((0..SPILL_FILES).map(|_| None))));
        let (spilled, manager) = (later.clone(), spills.clone());
        let spill = move |wave: usize, batch: &RecordBatch| {
            let mut files = spilled.lock().unwrap_or_else(PoisonError::into_inner);
            let file = match &mut files[wave] {
                Some(file) => file,
                absent => absent.insert(manager.create_in_progress_file("writing many partitions")?),
            };
            Ok(file.append_batch(batch).map(drop)?)
        };
        let gather = GATHER_BYTES.min(memory / (2 * workers));
        let pass = Pass { numbers: first..first + open, outputs: outputs.clone(), spill: Box::new(spill), gather };
        if let Err(error) = Arc::new(pass).run(streams, workers).await {
            outputs.abort().await;
            return Err(error);
        }
        files.extend(outputs.finish().await?);

        let later = std::mem::take(&mut *later.lock().unwrap_or_else(PoisonError::into_inner));
        for (wave, mut file) in later.into_iter().enumerate().rev().filter_map(|(wave, file)| Some((wave, file?))) {
            waves.extend(file.finish()?.map(|file| (first + (wave + 1) * open, file)));
        }
        let Some((next, file)) = waves.pop() else { return Ok(files) };
        (first, streams) = (next, vec![spills.read_spill_as_stream(file, None)?.map_err(Error::from).boxed()]);
    }
}

type Spill = Box<dyn Fn(usize, &RecordBatch) -> Result<()> + Send + Sync>;

/// A row takes one of several lanes: one for each open destination, then one for each spill file.
struct Pass {
    /// The destinations that are open.
    numbers: Range<usize>,
    outputs: Arc<Outputs>,
    spill: Spill,
    gather: usize,
}

impl Pass {
    /// Where there are fewer streams than workers, several take turns at one.
    async fn run(self: Arc<Self>, streams: Vec<Batches>, workers: usize) -> Result<()> {
        let streams: Vec<_> = streams.into_iter().map(|stream| Arc::new(Mutex::new(stream.fuse().boxed()))).collect();
        let turns = streams.iter().cycle().take(workers.max(streams.len()));
        let mut tasks: JoinSet<_> = turns.map(|stream| self.clone().work(stream.clone())).collect();
        while let Some(outcome) = tasks.join_next().await {
            if let Err(error) = outcome.unwrap_or_else(|stopped| Err(Error::internal(stopped.to_string()))) {
                tasks.shutdown().await;
                return Err(error);
            }
        }
        Ok(())
    }

    async fn work(self: Arc<Self>, stream: Arc<Mutex<Batches>>) -> Result<()> {
        let mut gathered = vec![Vec::new(); self.numbers.len() + SPILL_FILES];
        let mut held = 0;
        loop {
            let Some(batch) = stream.lock().await.try_next().await? else { break };
            for (lane, run) in self.divide(&batch)? {
                gathered[lane].push(run);
                if gathered[lane].iter().map(RecordBatch::num_rows).sum::<usize>() >= RUN_ROWS {
                    self.deliver(lane, &mut gathered[lane]).await?;
                }
            }
            // The shortest run keeps its whole batch alive.
            held += get_record_batch_memory_size(&batch);
            if held > self.gather {
                self.deliver_all(&mut gathered).await?;
                held = 0;
            }
        }
        self.deliver_all(&mut gathered).await
    }

    /// Sorts a batch by lane, keeping the order within each, and cuts it into runs.
    fn divide(&self, batch: &RecordBatch) -> Result<Vec<(usize, RecordBatch)>> {
        let numbers = batch.columns().last().ok_or_else(|| Error::internal("rows were not routed"))?;
        let open = self.numbers.len();
        let lane = |number: &u32| match *number as usize - self.numbers.start {
            at if at < open => at,
            at => open + (at / open - 1).min(SPILL_FILES - 1),
        };
        let lanes: Vec<usize> = numbers.as_primitive::<UInt32Type>().values().iter().map(lane).collect();
        let mut counts = vec![0; open + SPILL_FILES];
        lanes.iter().for_each(|lane| counts[*lane] += 1);
        let starts: Vec<usize> =
            counts.iter().scan(0, |next, count| Some(std::mem::replace(next, *next + count))).collect();
        let sorted = if lanes.is_sorted() {
            batch.clone()
        } else {
            let (mut next, mut order) = (starts.clone(), vec![0; lanes.len()]);
            for (row, lane) in (0..).zip(lanes) {
                order[next[lane]] = row;
                next[lane] += 1;
            }
            take_record_batch(batch, &UInt32Array::from(order))?
        };
        let runs = starts.into_iter().zip(counts).enumerate().filter(|(_, (_, count))| *count > 0);
        Ok(runs.map(|(lane, (start, count))| (lane, sorted.slice(start, count))).collect())
    }

    async fn deliver_all(&self, gathered: &mut [Vec<RecordBatch>]) -> Result<()> {
        for (lane, runs) in gathered.iter_mut().enumerate() {
            self.deliver(lane, runs).await?;
        }
        Ok(())
    }

    async fn deliver(&self, lane: usize, runs: &mut Vec<RecordBatch>) -> Result<()> {
        let Some(first) = runs.first() else { return Ok(()) };
        let mut batch = concat_batches(&first.schema(), runs.iter())?;
        runs.clear();
        match lane.checked_sub(self.numbers.len()) {
            Some(wave) => (self.spill)(wave, &batch),
            None => {
                batch.remove_column(batch.num_columns() - 1);
                self.outputs.write(lane, &batch).await
            }
        }
    }
}
