//! Writes delimited text and JSON lines. What is written reads back the same, or the write fails and names the value.

mod delimited;
mod json;

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, BinaryViewArray, ListArray, RecordBatch, StringViewArray};
use encoding_rs::Encoding;

use super::plan::{Settings, property};
use crate::catalog::Column;
use crate::error::{Error, Kind, Result};
use crate::format::codec::{Codec, Compressor};
use crate::format::{Encoder, SerDe, Sink, WriteRequest, Writer, export};
use crate::types::Type;
use crate::types::text::{self, Printer};

const CODECS: &[(&str, Option<Codec>)] = &[
    ("GZIP", Some(Codec::Gzip)),
    ("NONE", None),
    ("UNCOMPRESSED", None),
    ("ZSTD", Some(Codec::Zstd)),
    ("SNAPPY", Some(Codec::Snappy)),
    ("LZ4", Some(Codec::Lz4)),
    ("BZIP2", Some(Codec::Bzip2)),
    ("DEFLATE", Some(Codec::Deflate)),
];

/// How one format spells a row.
trait Lines: Send + Sync {
    /// What to put on a header line, if it is to have anything.
    fn header(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Appends a row, without its line break.
    fn write(&self, columns: &[Values], row: usize, line: &mut Line) -> Result<(), Refusal>;
}

/// A column whose value the format cannot hold, and why.
type Refusal = (usize, &'static str);

#[derive(Default)]
struct Line {
    bytes: Vec<u8>,
    scratch: String,
}

/// An array, ready to be read row by row.
struct Values<'a> {
    ty: &'a Type,
    array: &'a dyn Array,
    layout: Layout<'a>,
}

enum Layout<'a> {
    Text(&'a StringViewArray),
    Binary(&'a BinaryViewArray),
    Printed(Printer<'a>),
    /// An array's elements, or a map's keys and values.
    List(&'a ListArray, Vec<Values<'a>>),
    Fields(Vec<Values<'a>>),
}

impl<'a> Values<'a> {
    fn new(array: &'a dyn Array, ty: &'a Type) -> Result<Self> {
        let fields = |array: &'a dyn Array, types: Vec<&'a Type>| {
            array.as_struct().columns().iter().zip(types).map(|(array, ty)| Self::new(array, ty)).collect::<Result<_>>()
        };
        let layout = match ty {
            Type::Varchar(_) | Type::Char(_) => Layout::Text(array.as_string_view()),
            Type::Varbinary => Layout::Binary(array.as_binary_view()),
            Type::Array(element) => {
                Layout::List(array.as_list(), vec![Self::new(array.as_list::<i32>().values(), element)?])
            }
            Type::Map(key, value) => {
                Layout::List(array.as_list(), fields(array.as_list::<i32>().values(), vec![key, value])?)
            }
            Type::Row(row) => Layout::Fields(fields(array, row.iter().map(|field| &field.ty).collect())?),
            _ => Layout::Printed(Printer::new(array, ty)?),
        };
        Ok(Self { ty, array, layout })
    }

    /// A number, a truth value or a time, as Hive spells it.
    fn print<'s>(&self, printer: &Printer, row: usize, scratch: &'s mut String) -> &'s str {
        scratch.clear();
        printer.write(scratch, row);
        match self.ty {
            Type::Timestamp(1..) => scratch.trim_end_matches('0').trim_end_matches('.'),
            _ => scratch,
        }
    }
}

#[derive(Clone)]
struct TextWriter {
    columns: Arc<[Column]>,
    lines: Arc<dyn Lines>,
    format: &'static str,
    codec: Option<Codec>,
    level: i32,
    encoding: Option<&'static Encoding>,
    header_lines: usize,
    footer_lines: usize,
}

pub(in crate::format) fn writer(request: &WriteRequest, serde: SerDe) -> Result<Arc<dyn Writer>> {
    let (settings, columns) = (Settings(&request.properties), &request.descriptor.columns);
    let (format, lines): (_, Arc<dyn Lines>) = match serde {
        SerDe::LazySimple | SerDe::OpenCsv => ("text", delimited::lines(columns, serde, settings)?),
        SerDe::HiveJson | SerDe::OpenXJson => ("JSON", Arc::new(json::JsonLines::new(columns, serde, settings))),
        _ => {
            return Err(Error::unsupported("writing to a table that is read by a pattern, or to a CloudTrail table")
                .hint("write to a table of Parquet, JSON or delimited text"));
        }
    };
    let encoding = settings.encoding()?;
    if let Some(encoding) = encoding.filter(|encoding| encoding.output_encoding() != *encoding) {
        return Err(Error::unsupported(format_args!("writing text in {}", encoding.name())));
    }
    let has_named_header = settings.is_on(property::STRICT) && settings.get(property::HEADER).is_some();
    Ok(Arc::new(TextWriter {
        columns: columns.as_slice().into(),
        lines,
        format,
        codec: export::codec(request, "write.compression", CODECS, format)?,
        level: settings.get("compression_level").and_then(|level| level.parse().ok()).unwrap_or(3),
        encoding,
        header_lines: settings.count(property::HEADER_LINES)?.max(has_named_header.into()),
        footer_lines: settings.count(property::FOOTER_LINES)?,
    }))
}

impl Writer for TextWriter {
    fn extension(&self) -> &'static str {
        self.codec.map_or("", Codec::extension)
    }

    fn create(&self, sink: Sink) -> Result<Box<dyn Encoder>> {
        let mut file = TextFile { writer: self.clone(), output: Some(Output::Resting(sink)), is_empty: true };
        if let Some(titles) = self.header_lines.checked_sub(1) {
            file.put(&[vec![b'\n'; titles], self.lines.header(), vec![b'\n']].concat())?;
        }
        Ok(Box::new(file))
    }
}

struct TextFile {
    writer: TextWriter,
    /// `None` after an error.
    output: Option<Output>,
    is_empty: bool,
}

/// Every codec reads streams that are joined end to end, so a file can let go of its compressor and start another.
enum Output {
    Resting(Sink),
    Compressing(Box<dyn Compressor>),
}

impl TextFile {
    fn failed(&self, cause: impl std::fmt::Display) -> Error {
        export::failed(self.writer.format, cause)
    }

    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        let TextWriter { codec, level, encoding, .. } = self.writer;
        let text = encoding.map(|encoding| (encoding, String::from_utf8_lossy(bytes)));
        let encoded = match &text {
            None => bytes.into(),
            Some((encoding, text)) => match encoding.encode(text) {
                (encoded, _, false) => encoded,
                _ => return Err(self.failed(format_args!("a value has a character that {} lacks", encoding.name()))),
            },
        };
        // A reader drops one byte-order mark, so a first value that starts with one needs another.
        let mark = super::split::BYTE_ORDER_MARK;
        let lead = if std::mem::take(&mut self.is_empty) && encoded.starts_with(mark) { mark } else { &[] };
        let mut compressor = match self.output.take() {
            Some(Output::Compressing(compressor)) => compressor,
            Some(Output::Resting(sink)) => Codec::encoder(codec, level, sink).map_err(|cause| self.failed(cause))?,
            None => return Err(Error::internal("a file was written to after it had failed")),
        };
        compressor.write_all(lead).and_then(|()| compressor.write_all(&encoded)).map_err(|cause| self.failed(cause))?;
        self.output = Some(Output::Compressing(compressor));
        Ok(())
    }
}

impl Encoder for TextFile {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let TextWriter { columns, lines, format, .. } = &self.writer;
        let values = batch.columns().iter().zip(columns.iter()).map(|(array, column)| Values::new(array, &column.ty));
        let (values, mut line) = (values.collect::<Result<Vec<_>>>()?, Line::default());
        for row in 0..batch.num_rows() {
            if let Err((at, reason)) = lines.write(&values, row, &mut line) {
                let value = super::parser::excerpt(text::value(values[at].array, values[at].ty, row)?.as_bytes());
                let message = format!("cannot write {value} of column `{}` as {format}: {reason}", columns[at].name);
                return Err(Kind::HiveBadData.error(message).hint("write Parquet, or change the value in the query"));
            }
            line.bytes.push(b'\n');
        }
        drop(values);
        if line.bytes.is_empty() { Ok(()) } else { self.put(&line.bytes) }
    }

    fn buffered(&self) -> usize {
        let codec = self.writer.codec.filter(|_| matches!(self.output, Some(Output::Compressing(_))));
        codec.map_or(0, Codec::encoder_memory)
    }

    fn release(&mut self) -> Result<()> {
        self.output = match self.output.take() {
            Some(Output::Compressing(compressor)) => {
                Some(Output::Resting(compressor.into_sink().map_err(|cause| self.failed(cause))?))
            }
            other => other,
        };
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        if self.is_empty || self.writer.footer_lines > 0 {
            self.put(&vec![b'\n'; self.writer.footer_lines])?;
        }
        self.release()?;
        match self.output.take() {
            Some(Output::Resting(mut sink)) => sink.flush().map_err(|cause| self.failed(cause)),
            _ => Err(Error::internal("a file was finished after it had failed")),
        }
    }
}
