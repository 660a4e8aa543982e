//! Reads the row groups that start in a range of a file.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::parquet::DecodeResult;
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::arrow_reader::{ArrowPredicateFn, RowFilter};
use datafusion::parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};
use datafusion::parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use datafusion::physical_expr::utils::reassign_expr_columns;
use datafusion::physical_plan::PhysicalExpr;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryFutureExt, stream};
use indexmap::IndexMap;
use tokio::sync::OnceCell;

use super::flat::{self, MISCOUNTED};
use super::footer::Footer;
use super::prune::Candidate;
use crate::error::Result;
use crate::format::adapt::{Binding, Declared, Selection};
use crate::format::skipping::{Filter, Predicate, columns_of};
use crate::format::{BATCH_ROWS, Reader, Request, SerDe};
use crate::rows::Batches;
use crate::storage::{File, Location};

/// How many footers are kept for the other ranges of their files.
const KEPT_FOOTERS: usize = 16;

/// Filtering before the other columns are decoded pays only while fewer than one row in this many passes.
const SPARSE: usize = 10;

/// Whole pages go unread only while fewer than one row in this many passes.
const RARE: usize = 1000;

pub(in crate::format) fn reader(request: Request) -> Result<Arc<dyn Reader>> {
    let declared = Declared::new(request, SerDe::Parquet)?;
    let rarity = Arc::new(AtomicUsize::new(usize::MAX));
    Ok(Arc::new(ParquetReader { declared, predicate: Predicate::default(), footers: Mutex::default(), rarity }))
}

struct ParquetReader {
    declared: Arc<Declared>,
    predicate: Predicate,
    footers: Mutex<IndexMap<Location, Arc<OnceCell<Arc<Footer>>>>>,
    /// How many rows there were for each that passed the predicate, when it was last tried.
    rarity: Arc<AtomicUsize>,
}

impl Reader for ParquetReader {
    fn can_split(&self, _: &File) -> bool {
        true
    }

    fn read(self: Arc<Self>, file: File, range: Range<u64>) -> Batches {
        let batches = |split| stream::try_unfold(split, Split::next);
        Split::open(self, file, range).map_ok(batches).try_flatten_stream().boxed()
    }

    fn row_count(self: Arc<Self>, file: File) -> BoxFuture<'static, Result<Option<u64>>> {
        async move { Ok(self.footer(file).await?.metadata.metadata().file_metadata().num_rows().try_into().ok()) }
            .boxed()
    }
}

impl ParquetReader {
    async fn footer(&self, file: File) -> Result<Arc<Footer>> {
        let cell = {
            let mut footers = self.footers.lock().unwrap_or_else(PoisonError::into_inner);
            if footers.len() > KEPT_FOOTERS {
                footers.shift_remove_index(0);
            }
            footers.entry(file.location.clone()).or_default().clone()
        };
        cell.get_or_try_init(|| Footer::read(file).map_ok(Arc::new)).await.cloned()
    }
}

struct Split {
    reader: Arc<ParquetReader>,
    footer: Arc<Footer>,
    binding: Arc<Binding>,
    wanted: Selection,
    groups: std::vec::IntoIter<usize>,
    current: Option<Current>,
}

/// A row group under way.
enum Current {
    Flat(Box<flat::Group>),
    General(Box<Decoding>),
}

struct Decoding {
    decoder: ParquetPushDecoder,
    /// The rows still to come, where no filter can drop any.
    expected: Option<usize>,
    /// A filter to try on the first batch, to learn whether it has become worth applying early.
    trial: Option<Arc<Filter>>,
}

impl Split {
    async fn open(reader: Arc<ParquetReader>, file: File, range: Range<u64>) -> Result<Self> {
        let footer = reader.footer(file).await?;
        let binding = Arc::new(reader.declared.bind(footer.fields(), &footer.file)?);
        let groups = footer.metadata.metadata().row_groups();
        // A damaged offset must still fall in some range, or its rows would go missing without an error.
        let is_ours = |group: &RowGroupMetaData| range.contains(&start(group).min(footer.file.size - 1));
        let groups: Vec<_> = groups.iter().enumerate().filter(|(_, group)| is_ours(group)).map(|(at, _)| at).collect();
        Ok(Self { wanted: binding.select_all()?, reader, footer, binding, groups: groups.into_iter(), current: None })
    }

    async fn next(mut self) -> Result<Option<(RecordBatch, Self)>> {
        loop {
            let current = match &mut self.current {
                Some(Current::General(current)) => current,
                Some(Current::Flat(group)) => {
                    if let Some(batch) = group.next().await? {
                        return Ok(Some((batch, self)));
                    }
                    self.current = None;
                    continue;
                }
                None => {
                    let Some(group) = self.groups.next() else { return Ok(None) };
                    self.current = Self::begin(&self.reader, &self.footer, &self.binding, &self.wanted, group).await?;
                    continue;
                }
            };
            let Footer { guard, file, .. } = self.footer.as_ref();
            match guard.decode(|| current.decoder.try_decode())? {
                DecodeResult::NeedsData(ranges) => {
                    let bytes = guard.fetch(file, &ranges).await?;
                    guard.decode(|| current.decoder.push_ranges(ranges, bytes))?;
                }
                DecodeResult::Data(decoded) => {
                    current.expected = current.expected.map(|rows| rows.wrapping_sub(decoded.num_rows()));
                    let batch = self.binding.batch(&self.wanted, &decoded)?;
                    if let Some(filter) = current.trial.take() {
                        let passed = evaluate(&filter.early, &batch).true_count();
                        note_rarity(&self.reader.rarity, batch.num_rows(), passed);
                    }
                    return Ok(Some((batch, self)));
                }
                DecodeResult::Finished if current.expected.is_some_and(|rows| rows != 0) => {
                    return Err(guard.damaged(MISCOUNTED));
                }
                DecodeResult::Finished => self.current = None,
            }
        }
    }

    /// `None` if no row of the group can match.
    async fn begin(
        reader: &ParquetReader,
        footer: &Arc<Footer>,
        binding: &Arc<Binding>,
        wanted: &Selection,
        index: usize,
    ) -> Result<Option<Current>> {
        let group = footer.metadata.metadata().row_group(index);
        let rows = usize::try_from(group.num_rows()).map_err(|_| footer.guard.damaged("a row count is negative"))?;
        let (mut metadata, mut pages, mut early, mut trial) = (&footer.metadata, None, None, None);
        let (filter, rarity) = (reader.predicate.current(&reader.declared), reader.rarity.load(Ordering::Relaxed));
        let mut skips_pages = false;
        if let Some(filter) = &filter {
            let candidate = Candidate { footer, binding, filter, index, group };
            let passes = footer.guard.decode(|| Ok::<_, Infallible>(candidate.passes_statistics()))?;
            if !passes || !candidate.passes_bloom_filters().await? {
                return Ok(None);
            }
            let tested = binding.select(columns_of(&filter.early))?;
            let leaves_columns = rows > BATCH_ROWS && (1..wanted.fields.len()).contains(&tested.fields.len());
            if leaves_columns && rarity >= SPARSE {
                early = Some(row_filter(reader, footer, binding, filter, tested)?);
            } else if leaves_columns {
                trial = Some(filter.clone());
            }
            // With the pages' offsets, those that hold no row that passed are not fetched either.
            if rows > BATCH_ROWS && (early.is_some() || filter.pruning.is_some()) && candidate.has_page_index() {
                metadata = footer.with_page_index().await?;
                pages = footer.guard.decode(|| Ok::<_, Infallible>(candidate.pages(metadata.metadata())))?;
                skips_pages = pages.is_some() || (early.is_some() && rarity >= RARE);
            }
        }

        // Only the general decoder fetches single pages, which matters where few are wanted or bytes are slow to come.
        let wants_few_pages = skips_pages || (footer.file.is_remote() && (early.is_some() || trial.is_some()));
        let filter = filter.filter(|_| rows > BATCH_ROWS);
        if !wants_few_pages && let Some(group) = flat::Group::new(footer, binding, &wanted.schema, group, filter) {
            return Ok(Some(Current::Flat(Box::new(group))));
        }
        let expected = early.is_none().then(|| pages.as_ref().map_or(rows, |pages| pages.row_count()));
        let mut builder = ParquetPushDecoderBuilder::new_with_metadata(metadata.clone())
            .with_row_groups(vec![index])
            .with_projection(mask(footer, binding, wanted))
            .with_batch_size(if wanted.columns.is_empty() { 16 * BATCH_ROWS } else { BATCH_ROWS });
        if let Some(pages) = pages {
            builder = builder.with_row_selection(pages);
        }
        if let Some(early) = early {
            builder = builder.with_row_filter(early);
        }
        let decoder = footer.guard.decode(|| builder.build())?;
        Ok(Some(Current::General(Box::new(Decoding { decoder, expected, trial }))))
    }
}

fn start(group: &RowGroupMetaData) -> u64 {
    group.columns().first().map_or(0, chunk_start)
}

/// The offset of a column's first page. Some writers give 0 for a dictionary that they did not write.
pub(super) fn chunk_start(chunk: &ColumnChunkMetaData) -> u64 {
    chunk.dictionary_page_offset().filter(|offset| *offset > 0).unwrap_or(chunk.data_page_offset()).unsigned_abs()
}

fn mask(footer: &Footer, binding: &Binding, selection: &Selection) -> ProjectionMask {
    let mut leaves = Vec::new();
    for source in selection.columns.iter().filter_map(|column| binding.source(*column)) {
        if let Some((field, first)) = footer.fields().get(source.field).zip(footer.first_leaves.get(source.field)) {
            source.adapter.leaves(field.data_type(), *first, &mut leaves);
        }
    }
    ProjectionMask::leaves(footer.metadata.parquet_schema(), leaves)
}

fn row_filter(
    reader: &ParquetReader,
    footer: &Footer,
    binding: &Arc<Binding>,
    filter: &Filter,
    tested: Selection,
) -> Result<RowFilter> {
    let mask = mask(footer, binding, &tested);
    let expression = reassign_expr_columns(filter.early.clone(), &tested.schema)?;
    let (binding, rarity) = (binding.clone(), reader.rarity.clone());
    let (mut seen, mut passed) = (0, 0);
    let test = move |decoded: RecordBatch| {
        let kept = match binding.batch(&tested, &decoded) {
            Ok(batch) => evaluate(&expression, &batch),
            Err(_) => keep_all(&decoded),
        };
        (seen, passed) = (seen + kept.len(), passed + kept.true_count());
        note_rarity(&rarity, seen, passed);
        Ok(kept)
    };
    Ok(RowFilter::new(vec![Box::new(ArrowPredicateFn::new(mask, test))]))
}

fn note_rarity(rarity: &AtomicUsize, seen: usize, passed: usize) {
    rarity.store(seen.checked_div(passed).unwrap_or(usize::MAX), Ordering::Relaxed);
}

/// On an error every row is kept, so that the query meets the error where it can be reported properly.
fn evaluate(expression: &Arc<dyn PhysicalExpr>, batch: &RecordBatch) -> BooleanArray {
    let outcome = expression.evaluate(batch).and_then(|value| value.into_array(batch.num_rows()));
    outcome.ok().and_then(|kept| kept.as_boolean_opt().cloned()).unwrap_or_else(|| keep_all(batch))
}

fn keep_all(batch: &RecordBatch) -> BooleanArray {
    BooleanArray::from(vec![true; batch.num_rows()])
}
