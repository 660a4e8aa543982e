//! Reads the stripes that start in a range of a file.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Date32Array, Float64Array, Int64Array, RecordBatch, StringArray, UInt64Array,
};
use datafusion::arrow::datatypes::{DataType, Fields, Schema};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use orc_rust::array_decoder::NaiveStripeDecoder;
use orc_rust::projection::ProjectionMask;
use orc_rust::reader::metadata::FileMetadata;
use orc_rust::statistics::TypeStatistics;
use orc_rust::stripe::{Stripe, StripeMetadata};

use super::bridge;
use super::fetched::Fetched;
use crate::catalog::Column;
use crate::error::{Error, Result};
use crate::format::adapt::{self, Binding, Declared, Selection, map_leaves};
use crate::format::guard::Guard;
use crate::format::skipping::{Bounds, Predicate};
use crate::format::{BATCH_ROWS, Reader, Request, SerDe};
use crate::rows::Batches;
use crate::storage::File;

/// Enough for most footers to come in one read.
const TAIL_BYTES: u64 = 32 << 10;

/// The type that asks orc-rust for a timestamp's nanoseconds in 128 bits. Its others overflow, or refuse to round.
const NANOSECONDS: DataType = DataType::Decimal128(38, 9);

pub(in crate::format) fn reader(request: Request) -> Result<Arc<dyn Reader>> {
    Ok(Arc::new(OrcReader { declared: Declared::new(request, SerDe::Orc)?, predicate: Predicate::default() }))
}

/// The columns to declare for a file.
pub(crate) async fn columns(file: &File) -> Result<Vec<Column>> {
    adapt::columns(&Footer::read(file.clone()).await?.fields, &file.location)
}

struct OrcReader {
    declared: Arc<Declared>,
    predicate: Predicate,
}

impl Reader for OrcReader {
    fn can_split(&self, _: &File) -> bool {
        true
    }

    fn read(self: Arc<Self>, file: File, range: Range<u64>) -> Batches {
        let stripes = async move {
            let footer = Footer::read(file).await?;
            let binding = self.declared.bind(&footer.fields, &footer.file)?;
            // A damaged offset must still fall in some range, or its rows would go missing without an error.
            let is_ours = |stripe: &&StripeMetadata| range.contains(&stripe.offset().min(footer.file.size - 1));
            let stripes: Vec<_> = footer.metadata.stripe_metadatas().iter().filter(is_ours).cloned().collect();
            let split = Arc::new(Split { reader: self, wanted: binding.select_all()?, footer, binding });
            Ok::<_, Error>(stream::iter(stripes).then(move |stripe| split.clone().read(stripe)).try_flatten())
        };
        stripes.try_flatten_stream().boxed()
    }

    fn row_count(self: Arc<Self>, file: File) -> BoxFuture<'static, Result<Option<u64>>> {
        Footer::read(file).map_ok(|footer| Some(footer.metadata.number_of_rows())).boxed()
    }
}

struct Footer {
    file: File,
    guard: Guard,
    metadata: FileMetadata,
    fields: Fields,
}

impl Footer {
    async fn read(file: File) -> Result<Self> {
        let guard = Guard { format: "ORC", file: file.location.clone() };
        let tail = file.size.saturating_sub(TAIL_BYTES)..file.size;
        let metadata =
            Fetched::run(&file, &guard, tail, |fetched| guard.open(|| super::tail::metadata(fetched))).await?;
        let rows = metadata.stripe_metadatas().iter().map(StripeMetadata::number_of_rows).try_fold(0, u64::checked_add);
        if rows != Some(metadata.number_of_rows()) {
            return Err(guard.damaged("its stripes do not hold as many rows as it declares"));
        }
        let schema = metadata.root_data_type().create_arrow_schema(&Default::default());
        let fields = guard.open(|| bridge::schema_from_orc(&schema))?.fields.clone();
        Ok(Self { file, guard, metadata, fields })
    }

    /// The number that ORC gives a top-level field, among all the fields at any depth.
    fn column_id(&self, field: usize) -> Option<usize> {
        Some(self.metadata.root_data_type().children().get(field)?.data_type().column_index())
    }
}

struct Split {
    reader: Arc<OrcReader>,
    footer: Footer,
    binding: Binding,
    wanted: Selection,
}

impl Split {
    async fn read(self: Arc<Self>, stripe: StripeMetadata) -> Result<Batches> {
        if let Some(filter) = self.reader.predicate.current(&self.reader.declared)
            && filter.may_match(&self.binding, &[stripe.number_of_rows()], &|at| self.bounds(&stripe, at)) == [false]
        {
            return Ok(stream::empty().boxed());
        }
        let Footer { file, guard, metadata, fields } = &self.footer;
        let ids = self.wanted.fields.iter().filter_map(|field| self.footer.column_id(*field));
        let root = metadata.root_data_type();
        let projected = root.project(&ProjectionMask::roots(root, ids));
        let start = stripe.offset().saturating_add(stripe.index_length()).saturating_add(stripe.data_length());
        let load = |fetched: &mut Fetched| guard.decode(|| Stripe::new(fetched, metadata, &projected, &stripe));
        let streams = Fetched::run(file, guard, start..start.saturating_add(stripe.footer_length()), load).await?;

        let mut decoded = |ty: &DataType| if matches!(ty, DataType::Timestamp(..)) { NANOSECONDS } else { ty.clone() };
        let fields = self.wanted.fields.iter().filter_map(|at| Some(map_leaves(fields.get(*at)?, &mut decoded)));
        let schema = guard.decode(|| bridge::schema_to_orc(&Schema::new(fields.collect::<Fields>())))?;
        let decoder = guard.decode(|| NaiveStripeDecoder::new(streams, schema, BATCH_ROWS))?;
        Ok(stream::try_unfold(decoder, move |decoder| std::future::ready(self.next(decoder))).boxed())
    }

    fn next(&self, mut decoder: NaiveStripeDecoder) -> Result<Option<(RecordBatch, NaiveStripeDecoder)>> {
        let Some(decoded) = self.footer.guard.decode(|| decoder.next().transpose())? else { return Ok(None) };
        if decoded.num_columns() != self.wanted.fields.len() {
            return Err(self.footer.guard.damaged("a column ends before its stripe does"));
        }
        let decoded = self.footer.guard.decode(|| bridge::batch_from_orc(&decoded))?;
        Ok(Some((self.binding.batch(&self.wanted, &decoded)?, decoder)))
    }

    fn bounds(&self, stripe: &StripeMetadata, column: usize) -> Option<Bounds> {
        let id = self.footer.column_id(self.binding.source(column)?.field)?;
        let statistics = stripe.column_statistics().get(id)?;
        let both: Option<ArrayRef> = match statistics.type_statistics() {
            Some(TypeStatistics::Integer { min, max, .. }) => Some(Arc::new(Int64Array::from(vec![*min, *max]))),
            Some(TypeStatistics::Double { min, max, .. }) if !min.is_nan() => {
                Some(Arc::new(Float64Array::from(vec![*min, *max])))
            }
            Some(TypeStatistics::Date { min, max }) => Some(Arc::new(Date32Array::from(vec![*min, *max]))),
            // Old writers ordered strings by UTF-16, which agrees with UTF-8 only if the bounds are plain.
            Some(TypeStatistics::String {
                lower_bound, upper_bound, is_exact_min: true, is_exact_max: true, ..
            }) if lower_bound.is_ascii() && upper_bound.is_ascii() => {
                Some(Arc::new(StringArray::from(vec![lower_bound.as_str(), upper_bound])))
            }
            _ => None,
        };
        // A writer that keeps no statistics seems to have counted no values.
        let values = Some(statistics.number_of_values()).filter(|values| *values > 0 || statistics.has_null());
        Some(Bounds {
            least: both.as_ref().map(|both| both.slice(0, 1)),
            greatest: both.map(|both| both.slice(1, 1)),
            nulls: Some(UInt64Array::from(vec![values.and_then(|values| stripe.number_of_rows().checked_sub(values))])),
        })
    }
}
