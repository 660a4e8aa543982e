//! Decodes a row group whose wanted columns are all flat and in the common encodings, as most are.
//!
//! The predicate's terms narrow a window of rows one after another, and only the rows that are left are decoded. A term
//! on one column is judged once for each entry of that column's dictionary. The `parquet` crate still finds the
//! pages, and its own decoder, which reads every other row group, is what this one is tested against.

mod codes;
mod column;
mod page;
mod picks;
mod plain;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, new_null_array};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::parquet::file::metadata::RowGroupMetaData;

use self::column::Column;
use self::picks::Picks;
use super::footer::Footer;
use crate::error::Result;
use crate::format::BATCH_ROWS;
use crate::format::adapt::Binding;
use crate::format::skipping::Filter;
use crate::format::terms::Term;

pub(super) const MISCOUNTED: &str = "a row group does not hold as many rows as it declares";

/// When few rows pass, a window grows up to this many batches, so that what is left of it is worth passing on.
const WIDEST_WINDOW: usize = 4;

/// A row group under way.
pub(super) struct Group {
    footer: Arc<Footer>,
    binding: Arc<Binding>,
    schema: SchemaRef,
    /// Each wanted column, unless the file lacks it.
    columns: Vec<Option<Column>>,
    filter: Option<Arc<Filter>>,
    /// By a term's number: whether each entry of its column's dictionary passes, then whether NULL does.
    verdicts: HashMap<usize, Option<Arc<[bool]>>>,
    unread: Range<u32>,
    window: usize,
}

impl Group {
    /// `None` if it has to be left to the general decoder. The filter only spares work.
    pub(super) fn new(
        footer: &Arc<Footer>,
        binding: &Arc<Binding>,
        schema: &SchemaRef,
        group: &RowGroupMetaData,
        filter: Option<Arc<Filter>>,
    ) -> Option<Self> {
        let rows = u32::try_from(group.num_rows()).ok().filter(|rows| *rows > 0)?;
        let column = |wanted| {
            let Some(source) = binding.source(wanted) else { return Some(None) };
            let chunk = group.columns().get(*footer.first_leaves.get(source.field)?)?;
            Column::new(chunk, footer.fields().get(source.field)?.data_type(), rows).map(Some)
        };
        let columns: Vec<_> = (0..schema.fields().len()).map(column).collect::<Option<_>>()?;
        columns.iter().any(Option::is_some).then(|| Self {
            footer: footer.clone(),
            binding: binding.clone(),
            schema: schema.clone(),
            columns,
            filter,
            verdicts: HashMap::new(),
            unread: 0..rows,
            window: BATCH_ROWS,
        })
    }

    pub(super) async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let (filter, all): (_, Vec<_>) = (self.filter.clone(), (0..self.columns.len()).collect());
        while !self.unread.is_empty() {
            let terms = filter.as_ref().map(|filter| filter.terms.due()).unwrap_or_default();
            let tested: Vec<_> = terms.iter().flat_map(|term| term.columns.iter().copied()).collect();
            self.fetch(if tested.is_empty() { &all } else { &tested }).await?;
            let window = self.next_window(if tested.is_empty() { &[0] } else { &tested })?;
            let mut rows = Picks::Span(window.clone());
            for alike in terms.chunk_by(|a, b| a.columns == b.columns) {
                if rows.len() == 0 || !self.narrow(&mut rows, alike)? {
                    break;
                }
            }
            self.window = BATCH_ROWS * (window.len() / rows.len().max(1)).min(WIDEST_WINDOW);
            if rows.len() > 0 {
                self.fetch(&all).await?;
                let arrays = all.iter().map(|column| self.array(*column, &rows)).collect::<Result<_>>()?;
                return Ok(Some(RecordBatch::try_new(self.schema.clone(), arrays)?));
            }
        }
        Ok(None)
    }

    async fn fetch(&mut self, wanted: &[usize]) -> Result<()> {
        let (mut columns, mut ranges) = (Vec::new(), Vec::new());
        for (at, column) in self.columns.iter_mut().enumerate() {
            if let Some(column) = column
                && let Some(range) = column.missing().filter(|_| wanted.contains(&at))
            {
                columns.push(column);
                ranges.push(range);
            }
        }
        if !ranges.is_empty() {
            let Footer { guard, file, .. } = self.footer.as_ref();
            for (column, bytes) in columns.into_iter().zip(guard.fetch(file, &ranges).await?) {
                guard.decode(|| column.fill(bytes))?;
            }
        }
        Ok(())
    }

    /// The next rows, which lie in one page of each of these columns, so that those can be read more than once.
    fn next_window(&mut self, columns: &[usize]) -> Result<Range<u32>> {
        let start = self.unread.start;
        let mut end = start.saturating_add(self.window as u32).min(self.unread.end);
        for at in columns {
            if let Some(Some(column)) = self.columns.get_mut(*at) {
                end = end.min(self.footer.guard.decode(|| column.seek(start))?);
            }
        }
        self.unread.start = end;
        Ok(start..end)
    }

    /// Drops the rows that fail some terms on the same columns. Gives false, and keeps the rows, if a term met an
    /// error: the query will meet it again, where it can be reported properly.
    fn narrow(&mut self, rows: &mut Picks, terms: &[&Term]) -> Result<bool> {
        let Some(first) = terms.first() else { return Ok(true) };
        if let &[at] = first.columns.as_slice()
            && let Some(verdicts) = self.verdicts(at, terms)
            && let Some(Some(column)) = self.columns.get_mut(at)
            && let Some(codes) = self.footer.guard.decode(|| column.codes(rows))?
        {
            // A code that is out of range is kept, to be found when its value is read.
            let verdicts = &*verdicts;
            let passes = |at: usize| verdicts.get(codes[at] as usize).copied().unwrap_or(true);
            rows.retain(&BooleanBuffer::collect_bool(codes.len(), passes));
            terms.iter().for_each(|term| term.note(rows.len(), codes.len()));
            return Ok(true);
        }
        let arrays = first.columns.iter().map(|column| self.array(*column, rows)).collect::<Result<Vec<_>>>()?;
        let mut kept = BooleanBuffer::new_set(rows.len());
        for term in terms {
            let Some(passed) = term.passed(arrays.clone()) else { return Ok(false) };
            term.note(passed.count_set_bits(), passed.len());
            kept = &kept & &passed;
        }
        rows.retain(&kept);
        Ok(true)
    }

    fn verdicts(&mut self, column: usize, terms: &[&Term]) -> Option<Arc<[bool]>> {
        let dictionary = self.columns.get(column)?.as_ref()?.dictionary.as_ref()?;
        let judge = || {
            let entries = self.binding.array(column, dictionary).ok()?;
            let (null, mut verdicts) = (new_null_array(entries.data_type(), 1), vec![true; entries.len() + 1]);
            for term in terms {
                let (of_entries, of_null) = (term.passed(vec![entries.clone()])?, term.passed(vec![null.clone()])?);
                let passed = of_entries.iter().chain(&of_null);
                verdicts.iter_mut().zip(passed).for_each(|(verdict, passed)| *verdict &= passed);
            }
            Some(verdicts.into())
        };
        self.verdicts.entry(terms.first()?.number).or_insert_with(judge).clone()
    }

    /// A wanted column's values in the table's type.
    fn array(&mut self, at: usize, rows: &Picks) -> Result<ArrayRef> {
        match self.columns.get_mut(at) {
            Some(Some(column)) => self.binding.array(at, &self.footer.guard.decode(|| column.read(rows))?),
            _ => Ok(new_null_array(self.schema.field(at).data_type(), rows.len())),
        }
    }
}
