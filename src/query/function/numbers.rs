//! Lets one kernel serve every width of integer, or both widths of float, by working in the widest.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::buffer::ScalarBuffer;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;

use super::{Input, Output};
use crate::error::{Error, Kind, Result};
use crate::types::Type;

/// Up to this precision Trino holds a decimal in 64 bits, and has other code for it.
pub(super) const SHORT_PRECISION: u8 = 18;

/// A tinyint, smallint, integer or bigint.
#[derive(Clone, Copy)]
pub(super) struct Whole(pub i64);

/// A real or a double.
#[derive(Clone, Copy)]
pub(super) struct Wide(pub f64);

impl Whole {
    /// A result of this type. `None` stands for one that overflowed even 64 bits.
    #[inline]
    pub fn of(ty: &Type, value: Option<i64>) -> Result<Self> {
        value.filter(|value| Self::wrapped(ty, *value).0 == *value).map(Self).ok_or_else(|| overflow(ty))
    }

    /// The bits that fit in this type.
    #[inline]
    pub fn wrapped(ty: &Type, value: i64) -> Self {
        let spare = i64::BITS - Self::bits(ty);
        Self(value << spare >> spare)
    }

    #[inline]
    pub fn bits(ty: &Type) -> u32 {
        match ty {
            Type::TinyInt => i8::BITS,
            Type::SmallInt => i16::BITS,
            Type::Integer => i32::BITS,
            _ => i64::BITS,
        }
    }
}

macro_rules! widened {
    ($($wrapper:ident: $number:ty, $storage:ident;)*) => {$(
        impl Input<'_> for $wrapper {
            type Reader = ScalarBuffer<$number>;
            fn reader(array: &ArrayRef) -> Option<Self::Reader> {
                <$number>::reader(&cast(array, &DataType::$storage).ok()?)
            }
            #[inline]
            fn read(reader: &Self::Reader, row: usize) -> Self {
                Self(reader[row])
            }
        }

        impl Output for $wrapper {
            type Builder = <$number as Output>::Builder;
            fn builder(rows: usize) -> Self::Builder {
                <$number>::builder(rows)
            }
            #[inline]
            fn push(builder: &mut Self::Builder, value: Option<Self>) {
                <$number>::push(builder, value.map(|value| value.0));
            }
            fn finish(builder: Self::Builder, storage: &DataType) -> Result<ArrayRef> {
                Ok(cast(&<$number>::finish(builder, &DataType::$storage)?, storage)?)
            }
        }
    )*};
}

widened! {
    Whole: i64, Int64;
    Wide: f64, Float64;
}

/// The precision and scale of an exact number type.
pub(super) fn sizes(ty: &Type) -> (u8, u8) {
    ty.as_decimal().unwrap_or((1, 0))
}

#[cold]
pub(super) fn overflow(ty: &Type) -> Error {
    Kind::NumericValueOutOfRange.error(format!("the value is out of range for {ty}"))
}
