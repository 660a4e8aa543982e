//! Reads a bundle of splits, and puts partition values and hidden columns beside what the readers give.

use std::sync::Arc;
use std::vec;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use datafusion::arrow::compute::{concat_batches, take};
use datafusion::common::tree_node::TreeNode;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::utils::{conjunction_opt, reassign_expr_columns};
use futures::{StreamExt, TryStreamExt, stream};

use super::described::{Described, Entry, take_rows, true_rows};
use super::files::Listed;
use super::spec::{Filter, Spec};
use super::splits::{Bundle, Run, Split};
use crate::catalog::{Descriptor, Partition};
use crate::error::{Error, Kind, Result};
use crate::format::{self, Reader, Request};
use crate::partition;
use crate::rows::Batches;

/// Smaller batches are joined, since every operator above pays for each batch.
const SMALL_BATCH: usize = 1024;
const SMALL_BATCH_BYTES: usize = 256 << 10;

struct Reading {
    run: Arc<Run>,
    values: RecordBatch,
    splits: vec::IntoIter<Split>,
    /// The split being read, and its file's row in `values`.
    open: Option<(Entry<Listed>, u32, Batches)>,
}

pub(super) fn bundle(run: Arc<Run>, bundle: Bundle) -> Batches {
    let reading = Reading { run, values: bundle.values, splits: bundle.splits.into_iter(), open: None };
    let next =
        |mut reading: Reading| async move { Ok::<_, Error>(reading.next().await?.map(|batch| (batch, reading))) };
    stream::try_unfold(reading, next).boxed()
}

/// The rows of `"t$partitions"`.
pub(super) fn partitions(run: &Run, page: Described<Partition>) -> Result<RecordBatch> {
    for entry in &page.entries {
        entry.fault.clone().map_or(Ok(()), Err)?;
        run.cutoff.iter().for_each(|cutoff| cutoff.note(entry.rank, 1));
    }
    run.spec.assemble(&[], &page.values, (0..page.len() as u32).collect(), page.len())
}

impl Reading {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let (mut batches, mut sources, mut rows, mut rank) = (Vec::new(), Vec::new(), 0, 0);
        let has_constants = self.run.spec.output.fields().len() > self.run.spec.wanted.len();
        // Rows that count towards a cutoff are passed on at once, so that it takes effect at once.
        while rows < if self.run.cutoff.is_some() { 1 } else { SMALL_BATCH } {
            let Some((batch, row, its_rank)) = self.read().await? else { break };
            (rows, rank) = (rows + batch.num_rows(), its_rank);
            sources.resize(if has_constants { rows } else { 0 }, row);
            let is_large = batch.get_array_memory_size() >= SMALL_BATCH_BYTES;
            batches.push(batch);
            if is_large {
                break;
            }
        }
        let data = match batches.as_slice() {
            [] => return Ok(None),
            [only] => only.clone(),
            [first, ..] => concat_batches(first.schema_ref(), &batches)?,
        };
        let batch = self.run.spec.assemble(data.columns(), &self.values, sources, rows)?;
        if let Some(cutoff) = &self.run.cutoff {
            // A filter that fails here will fail above, or else these rows just do not count.
            cutoff.note(rank, self.run.spec.passing(&batch).unwrap_or(0));
        }
        Ok(Some(batch))
    }

    /// The next rows of any split, with their file's row in `values` and its rank.
    async fn read(&mut self) -> Result<Option<(RecordBatch, u32, u64)>> {
        loop {
            if let Some((entry, row, batches)) = &mut self.open
                && !self.run.excludes(entry.rank)
                && let Some(batch) =
                    batches.try_next().await.map_err(|error| self.run.spec.blame(error, &entry.item.partition))?
            {
                if batch.num_rows() == 0 {
                    tokio::task::consume_budget().await;
                    continue;
                }
                return entry.fault.clone().map_or(Ok(Some((batch, *row, entry.rank))), Err);
            }
            self.open = None;
            let Some(Split { entry, range, reader, row }) =
                self.splits.find(|split| !self.run.excludes(split.entry.rank))
            else {
                return Ok(None);
            };
            if range.start == 0 {
                self.run.spec.context.report.files_read.add(1);
            }
            tokio::task::consume_budget().await;
            let batches = reader.read(entry.item.file.clone(), range);
            self.open = Some((entry, row, batches));
        }
    }
}

impl Spec {
    pub fn reader(&self, descriptor: &Arc<Descriptor>) -> Result<Arc<dyn Reader>> {
        let mut request = Request {
            table: self.table.clone(),
            descriptor: descriptor.clone(),
            properties: format::properties(&self.table, descriptor),
            wanted: self.wanted.clone(),
            predicate: None,
            report: self.context.report.clone(),
        };
        let schema = request.schema();
        let mut terms: Vec<Filter> = Vec::new();
        let mut lost_guard = false;
        for filter in self.row_filters.iter().chain(&self.dynamic) {
            // A function may fail on the very rows that an earlier term, which the reader cannot test, keeps from it.
            let is_unsafe = lost_guard && filter.exists(|expr| Ok(expr.is::<ScalarFunctionExpr>()))?;
            match reassign_expr_columns(filter.clone(), &schema) {
                Ok(term) if !is_unsafe => terms.push(term),
                _ => lost_guard = true,
            }
        }
        request.predicate = conjunction_opt(terms);
        format::reader(request)
    }

    /// Names the partition in an error about its stored columns, which readers know only by their descriptor.
    pub fn blame(&self, error: Error, partition: &Partition) -> Error {
        if error.kind() != Kind::HivePartitionSchemaMismatch || partition.values.is_empty() {
            return error;
        }
        let name = partition::name(&self.table.partition_keys, &partition.values);
        let hint = error.next_step().unwrap_or("drop the partition and add it again, to give it the table's columns");
        error.kind().error(format!("in partition {name}, {}", error.message())).hint(hint)
    }

    /// An output batch from data columns, and for each of its rows the row of `values` that has its other columns.
    fn assemble(&self, data: &[ArrayRef], values: &RecordBatch, sources: Vec<u32>, rows: usize) -> Result<RecordBatch> {
        let (mut data, sources) = (data.iter(), UInt32Array::from(sources));
        let columns = self.output.fields().iter().map(|field| match values.column_by_name(field.name()) {
            Some(constants) => Ok(take(constants, &sources, None)?),
            None => data.next().cloned().ok_or_else(|| Error::internal(format!("no reader gave `{}`", field.name()))),
        });
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(self.output.clone(), columns.collect::<Result<_>>()?, &options)?)
    }

    /// How many rows the filters above will let through.
    fn passing(&self, batch: &RecordBatch) -> Result<usize> {
        let narrow = |batch: RecordBatch, filter| take_rows(&batch, true_rows(filter, &batch)?);
        Ok(self.row_filters.iter().try_fold(batch.clone(), narrow)?.num_rows())
    }
}
