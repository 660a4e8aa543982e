//! The one Arrow layout of each type. Every array that crosses a layer has exactly this layout.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, ListArray, StructArray};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields, TimeUnit};

use super::Type;
use super::time::MICRO_DIGITS;
use crate::error::Result;

impl Type {
    /// How values of this type are held in Arrow arrays.
    ///
    /// | Type | Storage |
    /// |---|---|
    /// | unknown | booleans, all NULL |
    /// | varchar, char, json | string views; a char is padded to its length, and JSON is compact text |
    /// | varbinary, uuid, ipaddress | binary views; the last two hold 16 bytes |
    /// | time | nanoseconds since midnight |
    /// | timestamp | microseconds since 1970; with more than 6 digits, as a timestamp in the zone UTC |
    /// | timestamp with time zone | a 128-bit integer: nanoseconds since 1970 UTC, then 16 bits that name the zone |
    /// | time with time zone | as a timestamp with that zone on the first UTC day of 1970 |
    /// | intervals | milliseconds in 64 bits, or months in 32 |
    /// | map | a list of key and value pairs |
    /// | row | a struct whose fields are named by position |
    pub fn storage(&self) -> DataType {
        match self {
            Self::Unknown | Self::Boolean => DataType::Boolean,
            Self::TinyInt => DataType::Int8,
            Self::SmallInt => DataType::Int16,
            Self::Integer | Self::IntervalMonth => DataType::Int32,
            Self::BigInt | Self::IntervalDay => DataType::Int64,
            Self::Real => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal(precision, scale) => DataType::Decimal128(*precision, scale.cast_signed()),
            Self::Varchar(_) | Self::Char(_) | Self::Json => DataType::Utf8View,
            Self::Varbinary | Self::Uuid | Self::IpAddress => DataType::BinaryView,
            Self::Date => DataType::Date32,
            Self::Time(_) => DataType::Time64(TimeUnit::Nanosecond),
            Self::Timestamp(..=MICRO_DIGITS) => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Timestamp(_) | Self::TimestampTz(_) | Self::TimeTz(_) => DataType::Decimal128(38, 0),
            Self::Array(element) => DataType::List(item(element.storage())),
            Self::Map(key, value) => DataType::List(item(DataType::Struct(fields([key.storage(), value.storage()])))),
            Self::Row(row) => DataType::Struct(fields(row.iter().map(|field| field.ty.storage()))),
        }
    }
}

fn item(element: DataType) -> FieldRef {
    Arc::new(Field::new_list_field(element, true))
}

fn fields(types: impl IntoIterator<Item = DataType>) -> Fields {
    types.into_iter().enumerate().map(|(at, ty)| Field::new(format!("f{at}"), ty, true)).collect()
}

/// Arrays from their elements, or maps from a [`row_array`] of keys and values.
pub(crate) fn list_array(offsets: OffsetBuffer<i32>, items: ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    Ok(Arc::new(ListArray::try_new(item(items.data_type().clone()), offsets, items, nulls)?))
}

/// Where the elements of one array, or the entries of one map, are among the values of them all.
#[inline]
pub(crate) fn items(lists: &ListArray, row: usize) -> Range<usize> {
    lists.offsets()[row] as usize..lists.offsets()[row + 1] as usize
}

/// Rows from one array a field. Under a NULL row, the fields may hold anything.
pub(crate) fn row_array(columns: Vec<ArrayRef>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let fields = fields(columns.iter().map(|column| column.data_type().clone()));
    Ok(Arc::new(StructArray::try_new(fields, columns, nulls)?))
}
