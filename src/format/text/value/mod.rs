//! Turns a column of spans into an array, a whole column at a time.

mod exact;
mod hive;
mod misfit;
mod nested;
mod quick;
mod rules;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BinaryViewArray, BooleanArray, PrimitiveArray, StringViewArray};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimestampMicrosecondType,
};

pub(crate) use self::exact::Spelling;
pub(crate) use self::hive::{boolean, radix_integer, timestamp as hive_timestamp};
pub(super) use self::nested::{Lists, rows};
pub(super) use self::rules::Rules;
use super::kernel::Views;
use super::parser::{Block, Fault, Tally};
use super::plan::ColumnPlan;
use super::span::{Span, Text};
use crate::error::Error;
use crate::format::SerDe;
use crate::types::number::{self, BadDecimal};
use crate::types::{Type, hive as hive_type};

/// One column's values on their way into an array. Those that do not fit are counted, and their spans made NULL.
struct Conversion<'a> {
    rules: &'a Rules,
    ty: &'a Type,
    text: &'a Text<'a>,
    spans: Vec<Span>,
    misfits: Tally,
}

impl ColumnPlan {
    /// `ty` is the column's stored type, or one inside it.
    pub fn scalars(
        &self,
        block: &mut Block,
        ty: &Type,
        spans: Vec<Span>,
        kept: Option<&BooleanBuffer>,
    ) -> Result<ArrayRef, Fault> {
        if ty.is_text() {
            return self.text(block, ty, spans, kept);
        }
        let rules = &self.rules;
        let mut values = Conversion { rules, ty, text: &block.text, spans, misfits: Tally::default() };
        let array = match *ty {
            Type::Boolean => values.booleans(),
            Type::TinyInt => values.integers::<Int8Type>(),
            Type::SmallInt => values.integers::<Int16Type>(),
            Type::Integer => values.integers::<Int32Type>(),
            Type::BigInt => values.integers::<Int64Type>(),
            Type::Real => {
                values.fill::<Float32Type>(|bytes, n| quick::scaled(bytes, n)?.real(), &|text| rules.real(text))
            }
            Type::Double => {
                values.fill::<Float64Type>(|bytes, n| quick::scaled(bytes, n)?.double(), &|text| rules.double(text))
            }
            Type::Decimal(precision, scale) => values.fill::<Decimal128Type>(
                |bytes, n| quick::scaled(bytes, n)?.decimal(scale).filter(|digits| number::fits(*digits, precision)),
                &|text| rules.decimal(text, precision, scale).ok(),
            ),
            Type::Date => values.fill::<Date32Type>(quick::date, &|text| rules.date(text)),
            Type::Timestamp(precision) => {
                values.fill::<TimestampMicrosecondType>(quick::timestamp, &|text| rules.timestamp(text, precision))
            }
            Type::Varbinary => values.binaries(),
            _ => {
                let error = Error::unsupported(format_args!("reading {} from text", hive_type::name(ty)));
                return Err(Fault { at: 0, error });
            }
        };
        let misfits = values.misfits;
        self.misfits(block, ty, misfits).map(|()| array)
    }

    /// Hive's JSON SerDe, which otherwise fails, makes NULL of a decimal that is no number.
    pub fn forgives(&self, ty: &Type, text: &[u8]) -> bool {
        let is_malformed = || self.rules.decimal(&String::from_utf8_lossy(text), 38, 0) == Err(BadDecimal::Malformed);
        self.rules.serde == SerDe::HiveJson && matches!(ty, Type::Decimal(..)) && is_malformed()
    }

    fn text(
        &self,
        block: &mut Block,
        ty: &Type,
        mut spans: Vec<Span>,
        kept: Option<&BooleanBuffer>,
    ) -> Result<ArrayRef, Fault> {
        if let Some(kept) = kept {
            spans = kept.set_indices().map(|row| spans[row]).collect();
        }
        if let Type::Varchar(Some(length)) | Type::Char(length) = *ty {
            for span in spans.iter_mut().filter(|span| !span.is_null()) {
                *span = resized(&mut block.text, *span, length as usize, matches!(ty, Type::Char(_)));
            }
        }
        let (mut views, mut has_nulls) = (Views::for_lengths(spans.iter().map(|span| span.len() as u32)), false);
        for span in &spans {
            if span.is_null() {
                has_nulls = true;
                views.push_empty();
            } else {
                views.push(block.text.from(*span), span.len());
            }
        }
        let bytes = match views.into_text(has_nulls.then(|| validity(&spans))) {
            Ok(text) => return Ok(Arc::new(text)),
            Err(bytes) => bytes,
        };
        let mut invalid = Tally::default();
        spans.iter().filter(|span| str::from_utf8(block.text.get(**span)).is_err()).for_each(|span| invalid.add(*span));
        self.not_utf8(block, invalid)?;
        Ok(Arc::new(bytes.iter().map(|value| value.map(String::from_utf8_lossy)).collect::<StringViewArray>()))
    }
}

/// Cuts a value to so many characters, or pads it to them.
fn resized(text: &mut Text, span: Span, characters: usize, pads: bool) -> Span {
    if !pads && span.len() <= characters {
        return span;
    }
    let value = text.get(span);
    let starts = || value.iter().enumerate().filter(|(_, byte)| **byte & 0xc0 != 0x80);
    match starts().nth(characters) {
        Some((length, _)) => Span { start: span.start, end: span.start + length as u32 },
        None if pads => {
            let padded = [value, &b" ".repeat(characters - starts().count())].concat();
            text.rewrite(text.origin(span) as u32, |out| out.extend(padded))
        }
        None => span,
    }
}

fn validity(spans: &[Span]) -> NullBuffer {
    BooleanBuffer::collect_bool(spans.len(), |row| !spans[row].is_null()).into()
}

impl Conversion<'_> {
    fn fill<T: ArrowPrimitiveType>(
        &mut self,
        quickly: impl Fn(&[u8], usize) -> Option<T::Native>,
        slowly: &dyn Fn(&str) -> Option<T::Native>,
    ) -> ArrayRef {
        let (text, is_usual, mut has_nulls) = (self.text, self.rules.is_usual(self.ty), false);
        let mut spans = std::mem::take(&mut self.spans);
        let values = spans.iter_mut().map(|span| {
            let bytes = text.bytes.get(span.start as usize..).filter(|_| is_usual);
            bytes.and_then(|bytes| quickly(bytes, span.len())).unwrap_or_else(|| {
                let value = self.convert(span, &|bytes| slowly(simdutf8::basic::from_utf8(bytes).ok()?));
                has_nulls |= value.is_none();
                value.unwrap_or_default()
            })
        });
        let values: Vec<T::Native> = values.collect();
        let array = PrimitiveArray::<T>::new(values.into(), has_nulls.then(|| validity(&spans)));
        Arc::new(array.with_data_type(self.ty.storage()))
    }

    #[inline(never)]
    fn convert<V>(&mut self, span: &mut Span, read: &dyn Fn(&[u8]) -> Option<V>) -> Option<V> {
        if span.is_null() {
            return None;
        }
        let bytes = self.text.get(*span);
        let value = read(bytes);
        if value.is_none() {
            if !self.rules.means_null(bytes) {
                self.misfits.add(*span);
            }
            *span = Span::NULL;
        }
        value
    }

    fn integers<T: ArrowPrimitiveType<Native: TryFrom<i64>>>(&mut self) -> ArrayRef {
        let rules = self.rules;
        self.fill::<T>(|bytes, n| quick::integer(bytes, n)?.try_into().ok(), &|text| {
            rules.integer(text)?.try_into().ok()
        })
    }

    fn booleans(&mut self) -> ArrayRef {
        let (rules, spans) = (self.rules, std::mem::take(&mut self.spans));
        let read = |bytes: &[u8]| match bytes {
            b"true" => Some(true),
            b"false" => Some(false),
            _ => rules.boolean(&String::from_utf8_lossy(bytes)),
        };
        Arc::new(spans.into_iter().map(|mut span| self.convert(&mut span, &read)).collect::<BooleanArray>())
    }

    fn binaries(&mut self) -> ArrayRef {
        let (rules, spans) = (self.rules, std::mem::take(&mut self.spans));
        let values = spans.into_iter().map(|mut span| self.convert(&mut span, &|bytes| rules.binary(bytes)));
        Arc::new(values.collect::<BinaryViewArray>())
    }
}
