//! Writes Parquet with the standard annotations for lists and maps, and timestamps as 64-bit milliseconds.
//!
//! The library lays out the file and encodes any column. Plain columns of the commonest types, which it takes three
//! times as long over, are encoded by `chunk` instead.

mod bounds;
mod chunk;
mod hybrid;
#[cfg(test)]
mod tests;
mod values;

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use datafusion::parquet::arrow::arrow_writer::{
    ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriter, ArrowWriterOptions, compute_leaves,
};
use datafusion::parquet::basic::{Compression, GzipLevel, ZstdLevel};
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::parquet::file::writer::SerializedFileWriter;

use self::chunk::Chunk;
use crate::error::{Error, Kind, Result};
use crate::format::export::{self, Export};
use crate::format::{Encoder, Sink, WriteRequest, Writer};
use crate::types::Type;

/// Small enough that one file's row groups can be shared among cores, and skipped.
const GROUP_ROWS: usize = 256 << 10;
const GROUP_BYTES: usize = 64 << 20;

/// A column whose dictionary outgrows this has too many different values to gain from one.
const DICTIONARY_BYTES: usize = 256 << 10;

const GZIP_LEVEL: u32 = 3;
const ZSTD_LEVEL: i32 = 3;

#[derive(Clone, Copy)]
enum Codec {
    Gzip,
    Zstd,
    Other(Compression),
}

const CODECS: &[(&str, Codec)] = &[
    ("GZIP", Codec::Gzip),
    ("SNAPPY", Codec::Other(Compression::SNAPPY)),
    ("ZSTD", Codec::Zstd),
    ("LZ4", Codec::Other(Compression::LZ4)),
    ("NONE", Codec::Other(Compression::UNCOMPRESSED)),
    ("UNCOMPRESSED", Codec::Other(Compression::UNCOMPRESSED)),
];

pub(in crate::format) fn writer(request: &WriteRequest) -> Result<Arc<dyn Writer>> {
    let compression = match export::codec(request, "parquet.compression", CODECS, "Parquet")? {
        Codec::Gzip => Compression::GZIP(GzipLevel::try_new(GZIP_LEVEL).map_err(failed)?),
        Codec::Zstd => {
            let level = request.properties.get("compression_level").map_or(Some(ZSTD_LEVEL), |text| text.parse().ok());
            let invalid = || Kind::InvalidTableProperty.error("`compression_level` must be from 1 to 22");
            Compression::ZSTD(level.and_then(|level| ZstdLevel::try_new(level).ok()).ok_or_else(invalid)?)
        }
        Codec::Other(compression) => compression,
    };
    let properties = WriterProperties::builder()
        .set_compression(compression)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .build();
    let schema = Schema::new(export::fields(request, field, "Parquet")?);
    Ok(Arc::new(ParquetWriter {
        export: Arc::new(Export::new(&request.descriptor.columns, schema.into())),
        properties,
    }))
}

fn field(name: &str, ty: &Type) -> Option<Field> {
    let stored = match ty {
        Type::Timestamp(_) => DataType::Timestamp(TimeUnit::Millisecond, None),
        Type::Array(element) => DataType::List(field("element", element)?.into()),
        Type::Map(key, value) => {
            let (key, value) = (field("key", key)?.with_nullable(false), field("value", value)?);
            return Some(Field::new_map(name, "key_value", key, value, false, true));
        }
        Type::Row(row) => {
            DataType::Struct(row.iter().map(|part| field(part.name.as_deref()?, &part.ty)).collect::<Option<_>>()?)
        }
        _ => ty.storage(),
    };
    Some(Field::new(name, stored, true))
}

fn failed(error: ParquetError) -> Error {
    export::failed("Parquet", error)
}

struct ParquetWriter {
    export: Arc<Export>,
    properties: WriterProperties,
}

impl Writer for ParquetWriter {
    fn extension(&self) -> &'static str {
        ".parquet"
    }

    fn create(&self, sink: Sink) -> Result<Box<dyn Encoder>> {
        let options = ArrowWriterOptions::new().with_properties(self.properties.clone()).with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(sink, self.export.schema.clone(), options).map_err(failed)?;
        let (file, factory) = writer.into_serialized_writer().map_err(failed)?;
        Ok(Box::new(ParquetEncoder { export: self.export.clone(), file, factory, columns: Vec::new(), rows: 0 }))
    }
}

struct ParquetEncoder {
    export: Arc<Export>,
    file: SerializedFileWriter<Sink>,
    factory: ArrowRowGroupWriterFactory,
    /// The row group being filled. There are no columns until it has rows.
    columns: Vec<Column>,
    rows: usize,
}

enum Column {
    Ours(Box<Chunk>),
    /// One for each leaf.
    Library(Vec<ArrowColumnWriter>),
}

impl ParquetEncoder {
    fn begin_group(&mut self) -> Result<(), ParquetError> {
        let (schema, leaves) =
            (self.file.schema_descr(), self.factory.create_column_writers(self.file.flushed_row_groups().len())?);
        let mut leaves = leaves.into_iter().enumerate().peekable();
        for (at, field) in self.export.schema.fields().iter().enumerate() {
            let own: Vec<_> =
                std::iter::from_fn(|| leaves.next_if(|(leaf, _)| schema.get_column_root_idx(*leaf) == at)).collect();
            let chunk =
                own.first().and_then(|(leaf, _)| Chunk::new(field, schema.column(*leaf), self.file.properties()));
            self.columns.push(match chunk {
                Some(chunk) => Column::Ours(Box::new(chunk)),
                None => Column::Library(own.into_iter().map(|(_, writer)| writer).collect()),
            });
        }
        Ok(())
    }

    fn add(&mut self, mut batch: RecordBatch) -> Result<(), ParquetError> {
        while batch.num_rows() > 0 {
            if self.rows == 0 {
                self.begin_group()?;
            }
            let rows = batch.num_rows().min(GROUP_ROWS - self.rows);
            for ((column, array), field) in
                self.columns.iter_mut().zip(batch.columns()).zip(self.export.schema.fields())
            {
                match column {
                    Column::Ours(chunk) => chunk.write(array.slice(0, rows))?,
                    Column::Library(writers) => {
                        let leaves = compute_leaves(field, &array.slice(0, rows))?;
                        writers.iter_mut().zip(&leaves).try_for_each(|(writer, leaf)| writer.write(leaf))?;
                    }
                }
            }
            (batch, self.rows) = (batch.slice(rows, batch.num_rows() - rows), self.rows + rows);
            let size = self.sum(Chunk::size, ArrowColumnWriter::get_estimated_total_bytes);
            if self.rows >= GROUP_ROWS || size >= GROUP_BYTES {
                self.end_group()?;
            }
        }
        Ok(())
    }

    fn sum(&self, ours: fn(&Chunk) -> usize, library: fn(&ArrowColumnWriter) -> usize) -> usize {
        let each = self.columns.iter().map(|column| match column {
            Column::Ours(chunk) => ours(chunk),
            Column::Library(writers) => writers.iter().map(library).sum(),
        });
        each.sum()
    }

    fn end_group(&mut self) -> Result<(), ParquetError> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        for column in self.columns.drain(..) {
            match column {
                Column::Ours(chunk) => chunk.close().and_then(|(bytes, closed)| group.append_column(&bytes, closed))?,
                Column::Library(writers) => {
                    writers.into_iter().try_for_each(|writer| writer.close()?.append_to_row_group(&mut group))?;
                }
            }
        }
        group.close().map(drop)
    }
}

impl Encoder for ParquetEncoder {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.add(self.export.batch(batch)?).map_err(failed)
    }

    fn buffered(&self) -> usize {
        self.sum(Chunk::memory, ArrowColumnWriter::memory_size)
    }

    fn release(&mut self) -> Result<()> {
        self.end_group().map_err(failed)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.end_group().map_err(failed)?;
        self.file.into_inner().map_err(failed)?.flush().map_err(|error| failed(error.into()))
    }
}
