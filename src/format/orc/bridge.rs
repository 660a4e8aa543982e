//! Carries schemas and batches between DataFusion's release of Arrow and orc-rust's, through the IPC format.

use datafusion::arrow;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::datatypes::SchemaRef;

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const NO_BATCH: &str = "a batch was lost between two releases of Arrow";

pub(super) fn batch_from_orc(batch: &orc_arrow::array::RecordBatch) -> Outcome<RecordBatch> {
    let bytes = Vec::with_capacity(batch.get_array_memory_size());
    let mut writer = orc_arrow::ipc::writer::StreamWriter::try_new(bytes, batch.schema_ref())?;
    writer.write(batch)?;
    Ok(arrow::ipc::reader::StreamDecoder::new().decode(&mut Buffer::from(writer.into_inner()?))?.ok_or(NO_BATCH)?)
}

pub(super) fn batch_to_orc(batch: &RecordBatch) -> Outcome<orc_arrow::array::RecordBatch> {
    let mut writer = arrow::ipc::writer::StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    writer.write(batch)?;
    Ok(orc_arrow::ipc::reader::StreamDecoder::new().decode(&mut writer.into_inner()?.into())?.ok_or(NO_BATCH)?)
}

pub(super) fn schema_from_orc(schema: &orc_arrow::datatypes::Schema) -> Outcome<SchemaRef> {
    let bytes = orc_arrow::ipc::writer::StreamWriter::try_new(Vec::new(), schema)?.into_inner()?;
    Ok(arrow::ipc::reader::StreamReader::try_new(&bytes[..], None)?.schema())
}

pub(super) fn schema_to_orc(schema: &arrow::datatypes::Schema) -> Outcome<orc_arrow::datatypes::SchemaRef> {
    let bytes = arrow::ipc::writer::StreamWriter::try_new(Vec::new(), schema)?.into_inner()?;
    Ok(orc_arrow::ipc::reader::StreamReader::try_new(&bytes[..], None)?.schema())
}
