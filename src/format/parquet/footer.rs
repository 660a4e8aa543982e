//! A Parquet file's footer, and the types to decode its columns in. An embedded Arrow schema is ignored, as by Athena.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Fields, Schema, TimeUnit};
use datafusion::parquet::DecodeResult;
use datafusion::parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use datafusion::parquet::arrow::parquet_to_arrow_schema;
use datafusion::parquet::basic::Type as Physical;
use datafusion::parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataPushDecoder};
use tokio::sync::OnceCell;

use crate::catalog::Column;
use crate::error::Result;
use crate::format::adapt::{self, leaf_count, map_leaves};
use crate::format::guard::Guard;
use crate::storage::File;

/// Enough for most footers to come in one request. On disk, a second read costs less than copying that much.
const REMOTE_TAIL_BYTES: u64 = 32 << 10;
const LOCAL_TAIL_BYTES: u64 = 4 << 10;

pub(super) struct Footer {
    pub file: File,
    pub guard: Guard,
    pub metadata: ArrowReaderMetadata,
    /// For each top-level field, the number of its first leaf.
    pub first_leaves: Vec<usize>,
    with_page_index: OnceCell<ArrowReaderMetadata>,
}

/// The columns to declare for a file.
pub(crate) async fn columns(file: &File) -> Result<Vec<Column>> {
    adapt::columns(Footer::read(file.clone()).await?.fields(), &file.location)
}

impl Footer {
    pub(super) async fn read(file: File) -> Result<Self> {
        let guard = Guard { format: "Parquet", file: file.location.clone() };
        let decoder = guard.open(|| ParquetMetaDataPushDecoder::try_new(file.size))?;
        let mut decoder = decoder.with_page_index_policy(PageIndexPolicy::Skip);
        let tail =
            file.size.saturating_sub(if file.is_remote() { REMOTE_TAIL_BYTES } else { LOCAL_TAIL_BYTES })..file.size;
        let bytes = file.read(tail.clone()).await?;
        guard.open(|| decoder.push_range(tail, bytes))?;
        let metadata = finish(decoder, &file, &guard).await?;
        let metadata = guard.open(|| with_decoded_types(metadata))?;
        let leaves = metadata.schema().fields().iter().map(|field| leaf_count(field.data_type()));
        let first_leaves = leaves.scan(0, |next, count| Some(std::mem::replace(next, *next + count))).collect();
        Ok(Self { file, guard, metadata, first_leaves, with_page_index: OnceCell::new() })
    }

    pub(super) fn fields(&self) -> &Fields {
        self.metadata.schema().fields()
    }

    /// The metadata with the page index, which is read the first time that it could help.
    pub(super) async fn with_page_index(&self) -> Result<&ArrowReaderMetadata> {
        let read = async || {
            let known = self.metadata.metadata().as_ref().clone();
            let decoder =
                self.guard.open(|| ParquetMetaDataPushDecoder::try_new_with_metadata(self.file.size, known))?;
            let decoder = decoder.with_page_index_policy(PageIndexPolicy::Optional);
            let metadata = finish(decoder, &self.file, &self.guard).await?;
            self.guard.open(|| with_decoded_types(metadata))
        };
        self.with_page_index.get_or_try_init(read).await
    }
}

async fn finish(mut decoder: ParquetMetaDataPushDecoder, file: &File, guard: &Guard) -> Result<ParquetMetaData> {
    loop {
        match guard.open(|| decoder.try_decode())? {
            DecodeResult::Data(metadata) => return Ok(metadata),
            DecodeResult::NeedsData(ranges) => {
                let bytes = guard.fetch(file, &ranges).await?;
                guard.open(|| decoder.push_ranges(ranges, bytes))?;
            }
            DecodeResult::Finished => return Err(guard.damaged("it has no footer")),
        }
    }
}

/// Strings are decoded as views into their pages, and INT96 as microseconds, since nanoseconds end in 2262.
fn with_decoded_types(metadata: ParquetMetaData) -> datafusion::parquet::errors::Result<ArrowReaderMetadata> {
    let descriptor = metadata.file_metadata().schema_descr();
    let mut physical = descriptor.columns().iter().map(|leaf| leaf.physical_type());
    let mut decoded = |natural: &DataType| match (physical.next(), natural) {
        (Some(Physical::INT96), DataType::Timestamp(..)) => DataType::Timestamp(TimeUnit::Microsecond, None),
        (_, DataType::Utf8) => DataType::Utf8View,
        (_, DataType::Binary) => DataType::BinaryView,
        _ => natural.clone(),
    };
    let natural = parquet_to_arrow_schema(descriptor, None)?;
    let fields: Fields = natural.fields().iter().map(|field| map_leaves(field, &mut decoded)).collect();
    ArrowReaderMetadata::try_new(
        Arc::new(metadata),
        ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields))),
    )
}
