//! One nullable, flat column of a row group: its pages, its statistics and its page index.

use std::io;

use bytes::Bytes;
use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::datatypes::Field;
use datafusion::parquet::basic::{Compression, Encoding, EncodingMask};
use datafusion::parquet::column::page::{CompressedPage, Page, PageWriter};
use datafusion::parquet::column::writer::ColumnCloseResult;
use datafusion::parquet::errors::Result;
use datafusion::parquet::file::metadata::{
    ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder, PageEncodingStats,
};
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use datafusion::parquet::schema::types::ColumnDescPtr;
use itertools::Itertools;

use super::bounds::Bounds;
use super::hybrid;
use super::values::{Add, PAGE_ROWS, Values, adder};

pub(super) struct Chunk {
    column: ColumnDescPtr,
    compression: Compression,
    add: Add,
    /// The page being filled. Its levels are 0 for NULL and 1 for a value, and are listed only up to the last NULL.
    values: Values,
    rows: usize,
    levels: Vec<u16>,
    /// The pages that have ended. They wait for the dictionary, which goes before them.
    pages: Vec<CompressedPage>,
    size: usize,
    nulls: usize,
    bounds: Bounds,
    index: ColumnIndexBuilder,
}

impl Chunk {
    /// `None` if the type or the codec is for the library.
    pub fn new(field: &Field, column: ColumnDescPtr, properties: &WriterProperties) -> Option<Self> {
        let compression = properties.compression(column.path());
        let is_suited = field.is_nullable() && compression != Compression::LZ4 && cfg!(target_endian = "little");
        Some(Self {
            add: adder(field.data_type()).filter(|_| is_suited)?,
            index: ColumnIndexBuilder::new(column.physical_type()),
            column,
            compression,
            values: Values::default(),
            rows: 0,
            levels: Vec::new(),
            pages: Vec::new(),
            size: 0,
            nulls: 0,
            bounds: Bounds::None,
        })
    }

    /// The bytes of the pages that have ended.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn memory(&self) -> usize {
        self.size + self.values.memory() + 2 * self.levels.capacity()
    }

    pub fn write(&mut self, mut array: ArrayRef) -> Result<()> {
        while !array.is_empty() {
            let rows = (self.add)(&mut self.values, array.slice(0, array.len().min(PAGE_ROWS - self.rows)).as_ref());
            if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
                self.levels.resize(self.rows, 1);
                self.levels.extend(nulls.iter().take(rows).map(u16::from));
            }
            (array, self.rows) = (array.slice(rows, array.len() - rows), self.rows + rows);
            if self.rows >= PAGE_ROWS || self.values.is_page_full() {
                self.end_page()?;
            }
        }
        Ok(())
    }

    fn end_page(&mut self) -> Result<()> {
        // The levels come after their length.
        let (rows, mut bytes) = (std::mem::take(&mut self.rows), vec![0; 4]);
        let nulls = self.levels.iter().filter(|level| **level == 0).count();
        if nulls == 0 {
            hybrid::repeat(1, rows, 1, &mut bytes);
        } else {
            self.levels.resize(rows, 1);
            hybrid::encode(&self.levels, 1, &mut bytes);
        }
        self.levels.clear();
        let length = bytes.len() as u32 - 4;
        bytes[..4].copy_from_slice(&length.to_le_bytes());
        let (encoding, bounds) = self.values.end_page(&mut bytes);

        let statistics = bounds.statistics(self.column.physical_type(), nulls);
        let nans = statistics.nan_count_opt().map(u64::cast_signed);
        match statistics.min_bytes_opt().zip(statistics.max_bytes_opt()) {
            Some((least, greatest)) => self.index.append(false, least.into(), greatest.into(), nulls as i64, nans),
            None if nulls == rows => self.index.append(true, Vec::new(), Vec::new(), nulls as i64, nans),
            // Not every reader knows what to make of a page whose bounds are NaN.
            None => self.index.to_invalid(),
        }
        self.bounds.widen(bounds);
        let buf = compress(self.compression, &bytes)?;
        (self.size, self.nulls) = (self.size + buf.len(), self.nulls + nulls);
        let (def_level_encoding, rep_level_encoding) = (Encoding::RLE, Encoding::RLE);
        let page = Page::DataPage {
            buf,
            num_values: rows as u32,
            encoding,
            def_level_encoding,
            rep_level_encoding,
            statistics: None,
        };
        self.pages.push(CompressedPage::new(page, bytes.len()));
        Ok(())
    }

    /// The bytes of the chunk, and what the footer is to say of them.
    pub fn close(mut self) -> Result<(Bytes, ColumnCloseResult)> {
        if self.rows > 0 {
            self.end_page()?;
        }
        if self.values.needs_dictionary {
            let dictionary = &self.values.dictionary;
            let (buf, num_values) = (compress(self.compression, &dictionary.plain)?, dictionary.ends.len() as u32);
            self.size += buf.len();
            let page = Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false };
            self.pages.insert(0, CompressedPage::new(page, dictionary.plain.len()));
        }
        let kinds = self.pages.iter().map(|page| (page.page_type(), page.encoding())).dedup_with_count();
        let kinds: Vec<_> = kinds
            .map(|(count, (page_type, encoding))| PageEncodingStats { page_type, encoding, count: count as i32 })
            .collect();
        let encodings =
            EncodingMask::new_from_encodings(kinds.iter().map(|kind| &kind.encoding).chain([&Encoding::RLE]));

        let mut out = TrackedWrite::new(Vec::with_capacity(self.size + 64 * self.pages.len()));
        let (mut offsets, mut first_offset, mut rows, mut inflated) = (OffsetIndexBuilder::new(), None, 0, 0);
        for page in self.pages {
            let is_data = page.compressed_page().is_data_page();
            let written = SerializedPageWriter::new(&mut out).write_page(page)?;
            inflated += written.uncompressed_size as i64;
            if is_data {
                first_offset.get_or_insert(written.offset as i64);
                offsets.append_offset_and_size(written.offset as i64, written.compressed_size as i32);
                offsets.append_row_count(written.num_values.into());
                rows += i64::from(written.num_values);
            }
        }
        let bytes = Bytes::from(out.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(self.column.clone())
            .set_compression(self.compression)
            .set_encodings_mask(encodings)
            .set_page_encoding_stats(kinds)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(inflated)
            .set_num_values(rows)
            .set_data_page_offset(first_offset.unwrap_or(0))
            .set_dictionary_page_offset(self.values.needs_dictionary.then_some(0))
            .set_statistics(self.bounds.statistics(self.column.physical_type(), self.nulls));
        let closed = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: rows as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: self.index.valid().then(|| self.index.build()).transpose()?,
            offset_index: Some(offsets.build()),
        };
        Ok((bytes, closed))
    }
}

fn compress(compression: Compression, bytes: &[u8]) -> io::Result<Bytes> {
    let mut packed = match compression {
        Compression::SNAPPY => snap::raw::Encoder::new().compress_vec(bytes)?,
        Compression::ZSTD(level) => zstd::bulk::compress(bytes, level.compression_level())?,
        Compression::GZIP(level) => {
            let level = libdeflater::CompressionLvl::new(level.compression_level().cast_signed()).unwrap_or_default();
            let mut compressor = libdeflater::Compressor::new(level);
            let mut packed = vec![0; compressor.gzip_compress_bound(bytes.len())];
            let length = compressor.gzip_compress(bytes, &mut packed).map_err(io::Error::other)?;
            packed.truncate(length);
            packed
        }
        _ => bytes.to_vec(),
    };
    packed.shrink_to_fit();
    Ok(packed.into())
}
