//! Keeps the rows that may rank among the first of their partition, in the order in which they came.
//!
//! Each partition has a bar, which is the key of its last leader. Rows that clear it are held, and whenever those
//! have doubled, the bars are raised. If that drops too few rows, or memory runs out, all the rest pass.

use std::cmp::Ordering;
use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, BooleanBufferBuilder, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{BatchCoalescer, filter_record_batch};
use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::arrow::row::Rows;
use datafusion::error::Result;
use datafusion::physical_expr::{PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupClustering;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::compact::compacted;
use super::keys::Encoder;
use super::operator::{Flow, Operator, Task};

/// The bars are not raised for fewer rows than this.
const FEWEST_JUDGED: usize = 1 << 14;
/// After this many rows it is fair to ask whether enough are being dropped.
const TRIAL_ROWS: usize = 200_000;
/// Rows are numbered in 32 bits.
const MOST_HELD: usize = 1 << 30;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ranking {
    RowNumber,
    Rank,
    DenseRank,
}

#[derive(Clone)]
pub(super) struct Contest {
    pub partition_by: Vec<Arc<dyn PhysicalExpr>>,
    pub order_by: Vec<PhysicalSortExpr>,
    pub ranking: Ranking,
    /// At least 1.
    pub places: usize,
}

impl Contest {
    pub fn operator(self, input: &Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        let (keys, order) = (self.partition_by.iter().join(", "), self.order_by.iter().join(", "));
        let detail = format!("first {} of each [{keys}] by [{order}]", self.places);
        Operator::over(input, ("Leaders", detail), None, move |task| {
            let leaders = Leaders::new(self.clone(), &task.input.schema())?;
            Ok(stream::once(leaders.run(task)).try_flatten().boxed())
        })
    }

    /// The last leader among one partition's rows, unless there are places left.
    fn bar(&self, rows: &mut [Entrant], keys: &Rows) -> Option<Entrant> {
        let (order, last) = (|a: &Entrant, b: &Entrant| a.compare(keys, b, keys), self.places - 1);
        if self.ranking == Ranking::DenseRank {
            rows.sort_unstable_by(order);
            return rows.iter().dedup_by(|a, b| order(a, b).is_eq()).nth(last).copied();
        }
        (last < rows.len()).then(|| *rows.select_nth_unstable_by(last, |a, b| order(a, b).then(a.row.cmp(&b.row))).1)
    }

    /// Whether a row is a leader, given how its key and its arrival compare with the bar's.
    #[inline]
    fn clears(&self, key: Ordering, is_later: bool) -> bool {
        key.is_lt() || (key.is_eq() && !(is_later && self.ranking == Ranking::RowNumber))
    }
}

/// A row with the start of its key, which settles most comparisons without a trip to another part of memory.
#[derive(Clone, Copy, Default)]
struct Entrant {
    start: [u32; 3],
    row: u32,
}

impl Entrant {
    #[inline]
    fn new(row: usize, key: &[u8]) -> Self {
        let word = |at: usize| match key.get(at..).unwrap_or_default() {
            [a, b, c, d, ..] => u32::from_be_bytes([*a, *b, *c, *d]),
            short => short.iter().zip([24, 16, 8]).map(|(byte, shift)| u32::from(*byte) << shift).sum(),
        };
        Self { start: [word(0), word(4), word(8)], row: row as u32 }
    }

    #[inline]
    fn compare(&self, keys: &Rows, other: &Self, other_keys: &Rows) -> Ordering {
        let whole = || keys.row(self.row as usize).cmp(&other_keys.row(other.row as usize));
        self.start.cmp(&other.start).then_with(whole)
    }
}

struct Leaders {
    contest: Contest,
    encoder: Encoder,
    /// Numbers the partitions, if there are several.
    partitions: Option<Box<dyn GroupValues>>,
    /// For each partition, one of the rows held.
    bars: Vec<Option<Entrant>>,
    batches: Vec<RecordBatch>,
    bytes: usize,
    /// The key and the partition of each row held.
    keys: Rows,
    owners: Vec<u32>,
}

impl Leaders {
    fn new(contest: Contest, schema: &Schema) -> Result<Self> {
        let fields = contest.partition_by.iter().map(|key| Ok(Field::new("key", key.data_type(schema)?, true)));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        let partitions =
            (!fields.is_empty()).then(|| new_group_values(Arc::new(Schema::new(fields)), &GroupClustering::None));
        let encoder = Encoder::new(&contest.order_by, schema)?;
        Ok(Self {
            contest,
            partitions: partitions.transpose()?,
            bars: Vec::new(),
            batches: Vec::new(),
            bytes: 0,
            keys: encoder.empty(),
            owners: Vec::new(),
            encoder,
        })
    }

    async fn run(mut self, mut task: Task) -> Result<Flow> {
        let (memory, mut seen, mut kept) = (task.memory(true), 0, 0);
        while let Some(batch) = task.input.try_next().await? {
            let _timer = task.busy.timer();
            seen += batch.num_rows();
            self.enter(&batch)?;
            let is_short = memory.try_resize(self.size()).is_err();
            if is_short || self.owners.len() > FEWEST_JUDGED.max(2 * kept) {
                self.raise_bars()?;
                kept = self.owners.len();
                if is_short || kept > MOST_HELD || (seen > TRIAL_ROWS && kept > seen / 10 * 9) {
                    return Ok(stream::iter(self.batches).map(Ok).chain(task.input).boxed());
                }
            }
        }
        let _timer = task.busy.timer();
        self.raise_bars()?;
        Ok(stream::iter(self.batches).map(Ok).boxed())
    }

    fn size(&self) -> usize {
        let numbers = size_of_val(&self.bars[..]) + size_of_val(&self.owners[..]);
        // Raising the bars copies what stays.
        2 * (self.bytes + self.keys.size() + numbers) + self.partitions.as_ref().map_or(0, |known| known.size())
    }

    fn enter(&mut self, batch: &RecordBatch) -> Result<()> {
        let (rows, keys) = (batch.num_rows(), self.encoder.encode(batch)?);
        let mut owners = vec![0; rows];
        if let Some(partitions) = &mut self.partitions {
            let columns = self.contest.partition_by.iter().map(|key| key.evaluate(batch)?.into_array(rows));
            partitions.intern(&columns.collect::<Result<Vec<_>>>()?, &mut owners)?;
        }
        self.bars.resize(self.partitions.as_ref().map_or(1, |known| known.len()), None);
        let cleared = BooleanBuffer::collect_bool(rows, |row| {
            let entrant = Entrant::new(row, keys.row(row).data());
            self.bars[owners[row]].is_none_or(|bar| self.contest.clears(entrant.compare(&keys, &bar, &self.keys), true))
        });
        for row in cleared.set_indices() {
            self.keys.push(keys.row(row));
            self.owners.push(owners[row] as u32);
        }
        let entered = filter_record_batch(batch, &BooleanArray::from(cleared))?;
        if entered.num_rows() > 0 {
            self.batches.push(compacted(&entered, &mut self.bytes)?);
        }
        Ok(())
    }

    /// Finds each partition's leaders, and lets go of its other rows.
    fn raise_bars(&mut self) -> Result<()> {
        let Some(schema) = self.batches.first().map(RecordBatch::schema) else { return Ok(()) };
        let keys = std::mem::replace(&mut self.keys, self.encoder.empty());
        let owners = std::mem::take(&mut self.owners);
        let (mut rows, starts) = by_owner(&owners, &keys, self.bars.len());
        let mut stays = BooleanBufferBuilder::new(owners.len());
        stays.append_n(owners.len(), true);
        for (ends, bar) in starts.windows(2).zip(&mut self.bars) {
            let rows = &mut rows[ends[0]..ends[1]];
            *bar = self.contest.bar(rows, &keys);
            let Some(bar) = bar else { continue };
            for row in rows.iter().filter(|row| row.row != bar.row) {
                stays.set_bit(row.row as usize, self.contest.clears(row.compare(&keys, bar, &keys), row.row > bar.row));
            }
        }
        let stays = stays.finish();
        // A row's new number is never above its old one, so a bar that has moved matches no later row.
        for (place, row) in (0..).zip(stays.set_indices()) {
            if let Some(bar) = self.bars[owners[row] as usize].as_mut().filter(|bar| bar.row as usize == row) {
                bar.row = place;
            }
            self.keys.push(keys.row(row));
            self.owners.push(owners[row]);
        }
        let (mut gathered, mut start) = (BatchCoalescer::new(schema, FEWEST_JUDGED / 2), 0);
        for batch in self.batches.drain(..) {
            let stays = BooleanArray::from(stays.slice(start, batch.num_rows()));
            start += batch.num_rows();
            gathered.push_batch_with_filter(batch, &stays)?;
        }
        gathered.finish_buffered_batch()?;
        self.bytes = 0;
        while let Some(batch) = gathered.next_completed_batch() {
            self.batches.push(compacted(&batch, &mut self.bytes)?);
        }
        Ok(())
    }
}

/// The rows of one partition after those of another, and where each partition starts and the last one ends.
fn by_owner(owners: &[u32], keys: &Rows, partitions: usize) -> (Vec<Entrant>, Vec<usize>) {
    let mut starts = vec![0; partitions + 1];
    owners.iter().for_each(|owner| starts[*owner as usize] += 1);
    (1..=partitions).for_each(|at| starts[at] += starts[at - 1]);
    let mut rows = vec![Entrant::default(); owners.len()];
    for (row, owner) in owners.iter().enumerate().rev() {
        starts[*owner as usize] -= 1;
        rows[starts[*owner as usize]] = Entrant::new(row, keys.row(row).data());
    }
    (rows, starts)
}
