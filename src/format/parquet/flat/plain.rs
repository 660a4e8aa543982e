//! Values in Parquet's PLAIN encoding, which dictionaries use too.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{ArrayData, ArrayRef, StringViewArray, make_array};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::datatypes::{ArrowNativeType, DataType};
use datafusion::parquet::basic::Type as Physical;
use datafusion::parquet::data_type::Int96;
use datafusion::parquet::errors::{ParquetError, Result};
use datafusion::parquet::schema::types::ColumnDescriptor;

use super::picks::Picks;
use crate::format::text::kernel::Views;

/// The bytes before each string, which give its length.
const LENGTH: usize = 4;
/// Strings that take up to this many bytes each, on average, are copied.
const SHORT_STRING: usize = 20;

/// How a column's values are kept, and what they become.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    Boolean,
    /// Numbers that Arrow keeps in the same four or eight bytes.
    Same4,
    Same8,
    TinyInt,
    SmallInt,
    Decimal4,
    Decimal8,
    /// Big-endian, in this many bytes.
    Decimal(usize),
    Int96,
    Text,
    Binary,
}

impl Layout {
    pub(super) fn of(leaf: &ColumnDescriptor, decoded: &DataType) -> Option<Self> {
        Some(match (leaf.physical_type(), decoded) {
            (Physical::BOOLEAN, DataType::Boolean) => Self::Boolean,
            (Physical::INT32, DataType::Int8) => Self::TinyInt,
            (Physical::INT32, DataType::Int16) => Self::SmallInt,
            (Physical::INT32, DataType::Decimal128(..)) => Self::Decimal4,
            (Physical::INT64, DataType::Decimal128(..)) => Self::Decimal8,
            (Physical::INT32 | Physical::FLOAT, _) if decoded.primitive_width() == Some(4) => Self::Same4,
            (Physical::INT64 | Physical::DOUBLE, _) if decoded.primitive_width() == Some(8) => Self::Same8,
            (Physical::FIXED_LEN_BYTE_ARRAY, DataType::Decimal128(..)) if (1..=16).contains(&leaf.type_length()) => {
                Self::Decimal(leaf.type_length() as usize)
            }
            (Physical::INT96, DataType::Timestamp(..)) => Self::Int96,
            (Physical::BYTE_ARRAY, DataType::Utf8View) => Self::Text,
            (Physical::BYTE_ARRAY, DataType::BinaryView) => Self::Binary,
            _ => return None,
        })
    }

    fn width(self) -> Option<usize> {
        match self {
            Self::Same4 | Self::TinyInt | Self::SmallInt | Self::Decimal4 => Some(4),
            Self::Same8 | Self::Decimal8 => Some(8),
            Self::Decimal(width) => Some(width),
            Self::Int96 => Some(12),
            Self::Boolean | Self::Text | Self::Binary => None,
        }
    }
}

/// A page's values, any of which can be read at any time.
pub(super) struct Plain {
    bytes: Bytes,
    layout: Layout,
    /// Where each string's length is, and where the last string ends.
    starts: Vec<u32>,
}

impl Plain {
    /// `None` unless the bytes hold `count` values.
    pub(super) fn parse(bytes: Bytes, layout: Layout, count: usize) -> Option<Self> {
        let all: &[u8] = bytes.get(..).filter(|all| all.len() / layout.width().unwrap_or(LENGTH) >= count)?;
        let (mut starts, mut end) = (Vec::new(), 0);
        if layout.width().is_none() {
            starts.resize(count + 1, 0);
            for start in &mut starts[1..] {
                end += LENGTH + u32::from_le_bytes(*all.get(end..)?.first_chunk()?) as usize;
                *start = end as u32;
            }
        }
        (end <= all.len()).then_some(Self { bytes, layout, starts })
    }

    pub(super) fn read(&self, picks: &Picks, decoded: &DataType) -> Result<ArrayRef> {
        let values = match self.layout {
            Layout::Same4 => self.fixed(picks, i32::from_le_bytes),
            Layout::Same8 => self.fixed(picks, i64::from_le_bytes),
            Layout::TinyInt => self.fixed(picks, |bytes| i32::from_le_bytes(bytes) as i8),
            Layout::SmallInt => self.fixed(picks, |bytes| i32::from_le_bytes(bytes) as i16),
            Layout::Decimal4 => self.fixed(picks, |bytes| i128::from(i32::from_le_bytes(bytes))),
            Layout::Decimal8 => self.fixed(picks, |bytes| i128::from(i64::from_le_bytes(bytes))),
            Layout::Decimal(width) => Buffer::from_vec(picks.map(|at| big_endian(&self.bytes[at * width..], width))),
            Layout::Int96 => self.fixed(picks, microseconds),
            Layout::Text if let Some(text) = self.in_place(picks) => return Ok(Arc::new(text)),
            Layout::Text => {
                let text = self.views(picks).into_text(None);
                return Ok(Arc::new(text.map_err(|_| ParquetError::General("a string is not UTF-8".into()))?));
            }
            Layout::Binary | Layout::Boolean => return Ok(Arc::new(self.views(picks).into_binary(None))),
        };
        Ok(make_array(ArrayData::builder(decoded.clone()).len(picks.len()).add_buffer(values).build()?))
    }

    fn fixed<const WIDTH: usize, T: ArrowNativeType>(&self, picks: &Picks, value: impl Fn([u8; WIDTH]) -> T) -> Buffer {
        let all = self.bytes.as_chunks::<WIDTH>().0;
        Buffer::from_vec(match picks {
            Picks::Span(span) => all[span.start as usize..span.end as usize].iter().map(|one| value(*one)).collect(),
            Picks::Listed(_) => picks.map(|at| value(all[at])),
        })
    }

    /// A run of long strings is left in its page.
    fn in_place(&self, picks: &Picks) -> Option<StringViewArray> {
        let Picks::Span(span) = picks else { return None };
        let starts = self.starts.get(span.start as usize..=span.end as usize)?;
        let (first, end) = (*starts.first()?, *starts.last()?);
        if (end - first) as usize <= SHORT_STRING * span.len() {
            return None;
        }
        let spans = starts
            .iter()
            .zip(&starts[1..])
            .map(|(start, next)| (start - first + LENGTH as u32, next - start - LENGTH as u32));
        Views::in_place(self.bytes.slice(first as usize..end as usize).into(), spans)
    }

    fn views(&self, picks: &Picks) -> Views {
        let (mut views, bytes, starts) = (Views::with_capacity(picks.len()), &self.bytes[..], &self.starts[..]);
        picks.map(|at| {
            let start = starts[at] as usize + LENGTH;
            views.push(&bytes[start..], starts[at + 1] as usize - start);
        });
        views
    }
}

/// The signed number in the first `width` bytes.
#[inline]
fn big_endian(bytes: &[u8], width: usize) -> i128 {
    let word = bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    });
    i128::from_be_bytes(word) >> (128 - 8 * width)
}

fn microseconds(bytes: [u8; 12]) -> i64 {
    let (words, mut moment) = (bytes.as_chunks().0, Int96::new());
    moment.set_data(u32::from_le_bytes(words[0]), u32::from_le_bytes(words[1]), u32::from_le_bytes(words[2]));
    moment.to_micros()
}
