//! Turns files into rows and rows into files, by the rules of each Hive SerDe.
//!
//! A [`Reader`] gives batches in the table's types, whatever a partition or a file declares. Which files to read,
//! partition values and hidden columns are left to `scan`; naming and publishing written files, to `write`.

pub(crate) mod adapt;
pub(crate) mod avro;
pub(crate) mod class;
mod codec;
#[cfg(test)]
mod columnar_tests;
mod export;
mod guard;
pub(crate) mod orc;
pub(crate) mod parquet;
mod presence;
pub(crate) mod recognise;
mod serde;
mod skipping;
mod terms;
mod text;

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::physical_plan::PhysicalExpr;
use futures::future::BoxFuture;

pub(crate) use self::presence::Presence;
pub(crate) use self::serde::SerDe;
use crate::catalog::{Column, Descriptor, Properties, Table};
use crate::error::Result;
use crate::report::Report;
use crate::rows::Batches;
use crate::storage::File;

/// How many rows a reader aims to put in a batch.
pub(crate) const BATCH_ROWS: usize = 8192;

/// What a scan wants from all the files that share one descriptor.
#[derive(Clone)]
pub(crate) struct Request {
    pub table: Arc<Table>,
    /// The partition's own, or the table's if it has no partitions.
    pub descriptor: Arc<Descriptor>,
    /// From [`properties`].
    pub properties: Properties,
    /// The columns of each batch, in order, each at most once. With none, batches hold only a row count.
    pub wanted: Vec<Wanted>,
    /// Over [`Request::schema`]. A reader may drop the rows for which it is not true; the scan tests them again.
    pub predicate: Option<Arc<dyn PhysicalExpr>>,
    /// For notices and `bytes_read`.
    pub report: Arc<Report>,
}

/// One of the table's data columns.
#[derive(Clone, Debug, PartialEq, Eq, ::serde::Serialize, ::serde::Deserialize)]
pub(crate) struct Wanted {
    /// Its position among the table's columns.
    pub column: usize,
    pub part: Part,
}

/// How much of a value a query looks at. A row keeps its whole layout, but its other fields may come back NULL.
#[derive(Clone, Debug, PartialEq, Eq, ::serde::Serialize, ::serde::Deserialize)]
pub(crate) enum Part {
    Whole,
    /// Some fields of a row, by position.
    Fields(BTreeMap<usize, Part>),
}

impl Part {
    /// What is wanted of one field of a row, if anything.
    pub(crate) fn field(&self, position: usize) -> Option<&Self> {
        match self {
            Self::Whole => Some(self),
            Self::Fields(fields) => fields.get(&position),
        }
    }
}

impl Request {
    /// Each wanted column as the table declares it.
    pub(crate) fn columns(&self) -> impl Iterator<Item = (&Wanted, &Column)> {
        self.wanted.iter().filter_map(|wanted| Some((wanted, self.table.descriptor.columns.get(wanted.column)?)))
    }

    /// The schema of every batch: the table's names and storage types, all nullable.
    pub(crate) fn schema(&self) -> SchemaRef {
        let fields = self.columns().map(|(_, column)| Field::new(&column.name, column.ty.storage(), true));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }
}

/// Reads the files of one [`Request`]. Costly to make and cheap to use, so a scan keeps one for each descriptor.
pub(crate) trait Reader: Send + Sync {
    /// Whether parts of this file can be read apart. If not, the only range to ask for is `0..size`.
    fn can_split(&self, file: &File) -> bool;

    /// The rows that belong to a range of bytes. Ranges that tile a file, cut anywhere, give each row exactly once.
    ///
    /// Nothing is read until the stream is polled, and every error names the file.
    fn read(self: Arc<Self>, file: File, range: Range<u64>) -> Batches;

    /// How many rows the file has, in a format that tells without reading them.
    fn row_count(self: Arc<Self>, _file: File) -> BoxFuture<'static, Result<Option<u64>>> {
        Box::pin(async { Ok(None) })
    }
}

/// What a write asks of a format.
pub(crate) struct WriteRequest {
    /// The format, and the columns of the batches to come.
    pub descriptor: Arc<Descriptor>,
    /// From [`properties`]. They name the compression too (`write.compression`, `compression_level`, ...).
    pub properties: Properties,
}

/// Where an [`Encoder`] puts its bytes.
pub(crate) type Sink = Box<dyn io::Write + Send>;

/// Writes the files of one [`WriteRequest`]. Making one checks the types and properties, before any byte is written.
pub(crate) trait Writer: Send + Sync {
    /// How a file's name must end for it to be read back, with the dot; possibly nothing.
    fn extension(&self) -> &'static str;

    /// Starts a file.
    fn create(&self, sink: Sink) -> Result<Box<dyn Encoder>>;
}

/// One file being written.
pub(crate) trait Encoder: Send {
    /// Adds rows. The batch's columns are matched by position.
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;

    /// About how many bytes of memory it holds.
    fn buffered(&self) -> usize;

    /// Passes what it holds to the sink, where the format can, at the price of a short row group or stripe.
    fn release(&mut self) -> Result<()> {
        Ok(())
    }

    /// Ends the file and flushes the sink. A file that is dropped instead is incomplete.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// The properties that a SerDe sees: its own, overlaid with the table's.
pub(crate) fn properties(table: &Table, descriptor: &Descriptor) -> Properties {
    descriptor.serde_properties.iter().chain(&table.properties).map(|(k, v)| (k.clone(), v.clone())).collect()
}

/// The reader for a request, or the reason that its files cannot be read rightly.
pub(crate) fn reader(request: Request) -> Result<Arc<dyn Reader>> {
    match SerDe::of(&request.descriptor, &request.properties)? {
        SerDe::Parquet => parquet::reader(request),
        SerDe::Orc => orc::reader(request),
        SerDe::Avro => avro::reader(request),
        serde => text::reader(request, serde),
    }
}

/// The writer for a request, or the reason that such files cannot be written.
pub(crate) fn writer(request: &WriteRequest) -> Result<Arc<dyn Writer>> {
    match SerDe::of(&request.descriptor, &request.properties)? {
        SerDe::Parquet => parquet::writer(request),
        SerDe::Orc => orc::writer(request),
        SerDe::Avro => avro::writer(request),
        serde => text::writer(request, serde),
    }
}
