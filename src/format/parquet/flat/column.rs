//! One column of a row group, read from front to back. A page is decompressed only if a row of it is asked for.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{ArrayRef, BooleanArray, UInt32Array, new_null_array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::{concat, take};
use datafusion::arrow::datatypes::DataType;
use datafusion::parquet::basic::{Compression, Encoding};
use datafusion::parquet::column::page::PageReader;
use datafusion::parquet::errors::{ParquetError, Result};
use datafusion::parquet::file::metadata::ColumnChunkMetaData;
use datafusion::parquet::file::serialized_reader::SerializedPageReader;

use super::page::{Page, Values, expanded};
use super::picks::Picks;
use super::plain::{Layout, Plain};

pub(super) struct Column {
    /// As if it were alone in a file.
    chunk: ColumnChunkMetaData,
    place: Range<u64>,
    /// Whether we decompress its pages ourselves.
    is_snappy: bool,
    layout: Layout,
    decoded: DataType,
    pages: Option<SerializedPageReader<Bytes>>,
    pub dictionary: Option<ArrayRef>,
    /// The rows of the current page, which is `page` once it has been decompressed.
    rows: Range<u32>,
    page: Option<Page>,
}

fn damaged() -> ParquetError {
    ParquetError::General("a page does not hold the values that it declares".into())
}

fn miscounted() -> ParquetError {
    ParquetError::General(super::MISCOUNTED.into())
}

impl Column {
    /// `None` for one that is nested, or has a rare type or encoding.
    pub(super) fn new(chunk: &ColumnChunkMetaData, decoded: &DataType, rows: u32) -> Option<Self> {
        #[expect(deprecated, reason = "old writers name it for every column")]
        let is_known = |encoding| {
            use Encoding::{BIT_PACKED, PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY};
            matches!(encoding, PLAIN | PLAIN_DICTIONARY | RLE_DICTIONARY | RLE | BIT_PACKED)
        };
        let leaf = chunk.column_descr();
        let is_flat = leaf.max_rep_level() == 0 && leaf.max_def_level() <= 1 && chunk.num_values() == i64::from(rows);
        let layout = Layout::of(leaf, decoded).filter(|_| is_flat && chunk.encodings().all(is_known))?;
        let start = super::super::read::chunk_start(chunk);
        let alone = chunk.clone().into_builder().set_dictionary_page_offset(None).set_data_page_offset(0);
        let is_snappy = chunk.compression() == Compression::SNAPPY;
        let alone = if is_snappy { alone.set_compression(Compression::UNCOMPRESSED) } else { alone };
        Some(Self {
            is_snappy,
            place: start..start.checked_add(chunk.compressed_size().try_into().ok()?)?,
            chunk: alone.build().ok()?,
            layout,
            decoded: decoded.clone(),
            pages: None,
            dictionary: (layout == Layout::Boolean).then(|| Arc::new(BooleanArray::from(vec![false, true])) as _),
            rows: 0..0,
            page: None,
        })
    }

    /// The bytes of the file that it has yet to be given.
    pub(super) fn missing(&self) -> Option<Range<u64>> {
        self.pages.is_none().then(|| self.place.clone())
    }

    pub(super) fn fill(&mut self, bytes: Bytes) -> Result<()> {
        let rows = self.chunk.num_values() as usize;
        self.pages = Some(SerializedPageReader::new(Arc::new(bytes), &self.chunk, rows, None)?);
        Ok(())
    }

    /// Moves on to the page that holds a row, and gives the row at which that page ends.
    pub(super) fn seek(&mut self, row: u32) -> Result<u32> {
        let pages = self.pages.as_mut().ok_or_else(damaged)?;
        while self.rows.end <= row {
            if self.page.take().is_none() && !self.rows.is_empty() {
                pages.skip_next_page()?;
            }
            let next = pages.peek_next_page()?.ok_or_else(miscounted)?;
            let count = u32::try_from(next.num_levels.unwrap_or(0)).map_err(|_| miscounted())?;
            let end = self.rows.end.checked_add(count).filter(|end| i64::from(*end) <= self.chunk.num_values());
            self.rows = self.rows.end..end.ok_or_else(miscounted)?;
            if next.is_dict {
                let stored = pages.get_next_page()?.filter(|_| self.dictionary.is_none()).ok_or_else(damaged)?;
                let count = stored.num_values();
                let bytes = expanded(stored.buffer().clone(), self.is_snappy);
                let values =
                    bytes.and_then(|bytes| Plain::parse(bytes, self.layout, count as usize)).ok_or_else(damaged)?;
                self.dictionary = Some(values.read(&Picks::Span(0..count), &self.decoded)?);
            } else if count == 0 {
                pages.skip_next_page()?;
            }
        }
        Ok(self.rows.end)
    }

    fn page(&mut self) -> Result<&Page> {
        Ok(match &mut self.page {
            Some(page) => page,
            unread => {
                let stored = self.pages.as_mut().ok_or_else(damaged)?.get_next_page()?.ok_or_else(miscounted)?;
                let is_nullable = self.chunk.column_descr().max_def_level() > 0;
                unread.insert(Page::parse(stored, self.layout, is_nullable, self.is_snappy).ok_or_else(damaged)?)
            }
        })
    }

    /// The dictionary codes of some rows of the current page, if it has codes. A NULL gets the one after the last.
    pub(super) fn codes(&mut self, rows: &Picks) -> Result<Option<Vec<u32>>> {
        let Some(null) = self.dictionary.as_ref().map(|dictionary| dictionary.len() as u32) else { return Ok(None) };
        let rows = rows.within(&self.rows);
        let page = self.page()?;
        let Values::Coded(codes) = &page.values else { return Ok(None) };
        let (values, nulls) = page.locate(rows);
        Ok(Some(spread(codes.read(&values), nulls.as_ref(), null)))
    }

    /// The values of some rows, at least one, of which none is before the current page.
    pub(super) fn read(&mut self, rows: &Picks) -> Result<ArrayRef> {
        let (mut parts, mut done) = (Vec::new(), 0);
        while let Some(row) = rows.first_from(done) {
            done = self.seek(row)?;
            parts.push(self.read_in_page(rows.within(&self.rows))?);
        }
        match parts.as_slice() {
            [only] => Ok(only.clone()),
            _ => Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?),
        }
    }

    fn read_in_page(&mut self, rows: Picks) -> Result<ArrayRef> {
        let (count, decoded, dictionary) = (rows.len(), self.decoded.clone(), self.dictionary.clone());
        let page = self.page()?;
        let (values, nulls) = page.locate(rows);
        let (source, places) = match &page.values {
            _ if values.len() == 0 => return Ok(new_null_array(&decoded, count)),
            Values::Coded(codes) => (dictionary.ok_or_else(damaged)?, codes.read(&values)),
            Values::Plain(plain) if nulls.is_none() => return plain.read(&values, &decoded),
            Values::Plain(plain) => (plain.read(&values, &decoded)?, (0..values.len() as u32).collect()),
        };
        Ok(take(&source, &UInt32Array::new(spread(places, nulls.as_ref(), 0).into(), nulls), None)?)
    }
}

/// One number for each row, from those of the rows that are not NULL.
fn spread(numbers: Vec<u32>, nulls: Option<&NullBuffer>, filler: u32) -> Vec<u32> {
    let Some(nulls) = nulls else { return numbers };
    let mut all = vec![filler; nulls.len()];
    nulls.valid_indices().zip(numbers).for_each(|(row, number)| all[row] = number);
    all
}
