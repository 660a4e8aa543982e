//! Writes ORC, in the types that orc-rust's writer has: no decimals, arrays, maps or structs.

use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use orc_rust::ArrowWriterBuilder;
use orc_rust::compression::CompressionType;
use orc_rust::error::OrcError;

use super::bridge;
use crate::error::{Error, Result};
use crate::format::export::{self, Export};
use crate::format::{Encoder, Sink, WriteRequest, Writer};
use crate::types::Type;

const STRIPE_BYTES: usize = 32 << 20;

const CODECS: &[(&str, Option<CompressionType>)] = &[
    ("ZLIB", Some(CompressionType::Zlib)),
    ("GZIP", Some(CompressionType::Zlib)),
    ("SNAPPY", Some(CompressionType::Snappy)),
    ("ZSTD", Some(CompressionType::Zstd)),
    ("LZ4", Some(CompressionType::Lz4)),
    ("NONE", None),
];

pub(in crate::format) fn writer(request: &WriteRequest) -> Result<Arc<dyn Writer>> {
    let schema = Schema::new(export::fields(request, field, "ORC")?);
    let export = Arc::new(Export::new(&request.descriptor.columns, schema.into()));
    Ok(Arc::new(OrcWriter { export, codec: export::codec(request, "orc.compress", CODECS, "ORC")? }))
}

fn field(name: &str, ty: &Type) -> Option<Field> {
    let stored = match ty {
        Type::Decimal(..) | Type::Array(_) | Type::Map(..) | Type::Row(_) => return None,
        Type::Varchar(_) | Type::Char(_) => DataType::LargeUtf8,
        Type::Varbinary => DataType::LargeBinary,
        _ => ty.storage(),
    };
    Some(Field::new(name, stored, true))
}

fn failed(error: OrcError) -> Error {
    match error {
        OrcError::EncodeTimestamp { .. } => export::failed("ORC", "it cannot hold a time in the last second of 1969"),
        _ => export::failed("ORC", error),
    }
}

struct OrcWriter {
    export: Arc<Export>,
    codec: Option<CompressionType>,
}

impl Writer for OrcWriter {
    fn extension(&self) -> &'static str {
        ".orc"
    }

    fn create(&self, sink: Sink) -> Result<Box<dyn Encoder>> {
        let schema = bridge::schema_to_orc(&self.export.schema).map_err(|error| export::failed("ORC", error))?;
        let builder = ArrowWriterBuilder::new(sink, schema).with_stripe_byte_size(STRIPE_BYTES);
        let builder = self.codec.into_iter().fold(builder, ArrowWriterBuilder::with_compression);
        let (steps, received) = mpsc::sync_channel(0);
        let encode = move || {
            let mut writer = builder.try_build()?;
            for step in received {
                match step {
                    Step::Write(batch) => writer.write(&batch)?,
                    Step::Flush => writer.flush_stripe()?,
                    Step::Finish => return writer.close(),
                }
            }
            Ok(())
        };
        let thread = thread::Builder::new().spawn(encode).map_err(|error| export::failed("ORC", error))?;
        Ok(Box::new(OrcEncoder { export: self.export.clone(), steps, thread: Some(thread), taken: 0 }))
    }
}

enum Step {
    Write(orc_arrow::array::RecordBatch),
    Flush,
    Finish,
}

/// orc-rust's writer may not move between threads, so each has one of its own.
struct OrcEncoder {
    export: Arc<Export>,
    steps: SyncSender<Step>,
    thread: Option<JoinHandle<Result<(), OrcError>>>,
    /// The size of the rows since the last flush. orc-rust does not say how much of a stripe it holds.
    taken: usize,
}

impl OrcEncoder {
    /// The thread hangs up only when it has failed.
    fn send(&mut self, step: Step) -> Result<()> {
        self.steps.send(step).or_else(|_| self.join())
    }

    fn join(&mut self) -> Result<()> {
        let outcome = self.thread.take().and_then(|thread| thread.join().ok());
        outcome.ok_or_else(|| Error::internal("the ORC writer stopped"))?.map_err(failed)
    }
}

impl Encoder for OrcEncoder {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let batch = self.export.batch(batch)?;
        self.taken += batch.get_array_memory_size();
        self.send(Step::Write(bridge::batch_to_orc(&batch).map_err(|error| export::failed("ORC", error))?))
    }

    fn buffered(&self) -> usize {
        self.taken.min(STRIPE_BYTES)
    }

    fn release(&mut self) -> Result<()> {
        if std::mem::take(&mut self.taken) > 0 { self.send(Step::Flush) } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.send(Step::Finish)?;
        self.join()
    }
}
