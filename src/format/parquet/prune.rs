//! What a row group's statistics, bloom filters and page index rule out.

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::ScalarValue;
use datafusion::parquet::arrow::arrow_reader::RowSelection;
use datafusion::parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use datafusion::parquet::basic::Type as Physical;
use datafusion::parquet::bloom_filter::Sbbf;
use datafusion::parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use datafusion::physical_expr::utils::Guarantee;

use super::footer::Footer;
use crate::error::Result;
use crate::format::adapt::Binding;
use crate::format::skipping::{Bounds, Filter};
use crate::types::Type;

/// One row group, and the filter to judge it by.
pub(super) struct Candidate<'a> {
    pub footer: &'a Footer,
    pub binding: &'a Binding,
    pub filter: &'a Filter,
    pub index: usize,
    pub group: &'a RowGroupMetaData,
}

/// A wanted column of plain values, in one row group.
struct Leaf<'a> {
    index: usize,
    field: &'a Field,
    chunk: &'a ColumnChunkMetaData,
}

impl Candidate<'_> {
    pub(super) fn passes_statistics(&self) -> bool {
        let bounds = |column| {
            let leaf = self.leaf(column)?;
            // The first writers compared bytes and unsigned integers as signed.
            let is_bytes = matches!(leaf.chunk.column_type(), Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY);
            let is_ordered = !leaf.chunk.statistics()?.is_min_max_deprecated()
                || !(is_bytes || leaf.field.data_type().is_unsigned_integer());
            let converter = self.converter(&leaf)?;
            Some(Bounds {
                least: converter.row_group_mins([self.group]).ok().filter(|_| is_ordered),
                greatest: converter.row_group_maxes([self.group]).ok().filter(|_| is_ordered),
                nulls: converter.row_group_null_counts([self.group]).ok(),
            })
        };
        self.filter.may_match(self.binding, &[self.group.num_rows().unsigned_abs()], &bounds).contains(&true)
    }

    pub(super) async fn passes_bloom_filters(&self) -> Result<bool> {
        let Some(pruning) = &self.filter.pruning else { return Ok(true) };
        for required in pruning.literal_guarantees().iter().filter(|required| required.guarantee == Guarantee::In) {
            let column = pruning.schema().index_of(&required.column.name)?;
            // A value that was cut or rounded on the way is not the one that the writer hashed.
            let is_exact = |ty: &Type| ty.is_integer() || matches!(ty, Type::Date | Type::Varchar(None));
            let leaf = self.leaf(column).filter(|_| self.binding.ordered_type(column).is_some_and(is_exact));
            let Some(Leaf { chunk, field, .. }) = leaf else { continue };
            let Some((start, length)) = chunk.bloom_filter_offset().zip(chunk.bloom_filter_length()) else { continue };
            let range = start.unsigned_abs()..start.unsigned_abs() + u64::from(length.unsigned_abs());
            for bytes in self.footer.guard.fetch(&self.footer.file, &[range]).await? {
                let bloom = self.footer.guard.decode(|| {
                    let bloom = Sbbf::from_bytes(&bytes);
                    bloom.map(|bloom| required.literals.iter().any(|value| may_hold(&bloom, field.data_type(), value)))
                });
                if !bloom? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    pub(super) fn has_page_index(&self) -> bool {
        self.group.columns().iter().all(|chunk| chunk.offset_index_offset().is_some())
    }

    /// The rows of the pages that may match, unless that is all of them.
    pub(super) fn pages(&self, indexed: &ParquetMetaData) -> Option<RowSelection> {
        let selections = self.filter.columns.iter().filter_map(|&column| self.pages_of(column, indexed));
        selections.reduce(|left, right| left.intersection(&right))
    }

    /// Columns break their pages at different rows, so each is judged alone.
    fn pages_of(&self, column: usize, indexed: &ParquetMetaData) -> Option<RowSelection> {
        let leaf = self.leaf(column).filter(|leaf| leaf.chunk.column_index_offset().is_some())?;
        let (index, group) = (indexed.page_index()?.as_ref(), [&self.index]);
        let total = usize::try_from(self.group.num_rows()).ok()?;
        let locations = index.page_locations(self.index, leaf.index)?;
        let starts = locations.iter().map(|page| usize::try_from(page.first_row_index).ok());
        let starts: Vec<usize> = starts.chain([Some(total)]).collect::<Option<_>>()?;
        let pages: Vec<_> = starts.array_windows().map(|&[start, end]| start..end).collect();
        let rows: Vec<u64> = pages.iter().map(|page| page.len() as u64).collect();
        let converter = self.converter(&leaf)?;
        let bounds = |asked| {
            (asked == column).then(|| Bounds {
                least: converter.data_page_mins(index, group).ok(),
                greatest: converter.data_page_maxes(index, group).ok(),
                nulls: converter.data_page_null_counts(index, group).ok(),
            })
        };
        let matches = self.filter.may_match(self.binding, &rows, &bounds);
        let kept = pages.into_iter().zip(&matches).filter_map(|(page, matches)| matches.then_some(page));
        matches.contains(&false).then(|| RowSelection::from_consecutive_ranges(kept, total))
    }

    fn leaf(&self, column: usize) -> Option<Leaf<'_>> {
        self.binding.ordered_type(column)?;
        let field = self.binding.source(column)?.field;
        let index = *self.footer.first_leaves.get(field)?;
        let chunk = self.group.columns().get(index).filter(|chunk| chunk.column_type() != Physical::INT96)?;
        Some(Leaf { index, field: self.footer.fields().get(field)?, chunk })
    }

    fn converter<'a>(&'a self, leaf: &Leaf<'a>) -> Option<StatisticsConverter<'a>> {
        let converter = StatisticsConverter::from_column_index(leaf.index, leaf.field, self.group.schema_descr());
        Some(converter.ok()?.with_missing_null_counts_as_zero(false))
    }
}

/// Values are hashed in the file's physical type, which may be narrower than the table's.
fn may_hold(bloom: &Sbbf, found: &DataType, value: &ScalarValue) -> bool {
    use DataType as Found;
    match (found, value) {
        (Found::Utf8View, ScalarValue::Utf8View(Some(text))) => bloom.check(&text.as_str()),
        (Found::Int8 | Found::Int16 | Found::Int32 | Found::Date32, _) => match value.cast_to(&Found::Int32) {
            Ok(ScalarValue::Int32(Some(number))) => bloom.check(&number),
            _ => true,
        },
        (Found::Int64, _) => match value.cast_to(&Found::Int64) {
            Ok(ScalarValue::Int64(Some(number))) => bloom.check(&number),
            _ => true,
        },
        _ => true,
    }
}
