//! Casts among numbers and booleans. They round halves away from zero, and fail rather than wrap.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int64Type};

use super::refusal;
use crate::error::Result;
use crate::query::function::numbers::{SHORT_PRECISION, Whole, Wide, sizes};
use crate::query::function::{Args, Kernel, miscalculated};
use crate::types::Type;
use crate::types::number::{self, Digits, Float, fits, pow10, rescale};

pub(super) fn kernel(from: &Type, to: &Type) -> Option<Kernel> {
    if ![from, to].iter().all(|ty| ty.is_number() || **ty == Type::Boolean) {
        return None;
    }
    Some(match (from, to) {
        (Type::Decimal(..), Type::Boolean) => |a| a.map1(|digits: i128| Ok(digits != 0)),
        (Type::Decimal(..), Type::Double) => decimal_to_double,
        (Type::Decimal(..), Type::Real) => decimal_to_real,
        (Type::Decimal(..), Type::Decimal(..)) => decimal_to_decimal,
        (Type::Decimal(..), _) => decimal_to_integer,
        (Type::Real, Type::Decimal(..)) => |a| a.map1(|value: f32| float_to_decimal(a, value)),
        (Type::Double, Type::Decimal(..)) => |a| a.map1(|value: f64| float_to_decimal(a, value)),
        (_, Type::Decimal(..)) => integer_to_decimal,
        _ if from.is_float() && to.is_integer() => float_to_integer,
        _ if from.is_integer() && to.is_integer() && !from.coerces_to(to) => {
            |a| a.map1(|Whole(value)| Whole::of(a.result(), Some(value)))
        }
        _ => |a| Ok(cast(&a.array(0)?, &a.result().storage())?),
    })
}

fn float_to_integer(a: &Args) -> Result<ArrayRef> {
    let in_range = i64::MIN as f64..i64::MAX as f64;
    // Trino clamps a real that is too large for a bigint, but refuses a double.
    let refuses = a.types()[0] == Type::Double && *a.result() == Type::BigInt;
    a.map1(|Wide(value)| match value.is_nan() || (refuses && !in_range.contains(&value)) {
        true => Err(refusal(a, float_text(value))),
        false => Whole::of(a.result(), Some(value.round() as i64)),
    })
}

fn float_to_decimal(a: &Args, value: impl Float) -> Result<i128> {
    let (precision, scale) = sizes(a.result());
    let digits = Digits::of(value).and_then(|digits| digits.to_decimal(precision, scale));
    digits.ok_or_else(|| refusal(a, float_text(value.into())))
}

fn integer_to_decimal(a: &Args) -> Result<ArrayRef> {
    let (precision, scale) = sizes(a.result());
    if a.types()[0].is_integer() && sizes(&a.types()[0]).0 + scale <= precision {
        let (integers, factor) = (cast(&a.array(0)?, &DataType::Int64)?, pow10(scale));
        let digits = integers.as_primitive::<Int64Type>().unary::<_, Decimal128Type>(|x| i128::from(x) * factor);
        return Ok(Arc::new(digits.with_data_type(a.result().storage())));
    }
    a.map1(|Whole(value)| match value == i64::MIN && scale == 0 && precision <= SHORT_PRECISION {
        true => Err(miscalculated("the least bigint as a shorter decimal")),
        false => resize(a, value.into(), 0, precision, scale),
    })
}

fn decimal_to_decimal(a: &Args) -> Result<ArrayRef> {
    let ((from_precision, from_scale), (precision, scale)) = (sizes(&a.types()[0]), sizes(a.result()));
    if scale < from_scale || precision - scale < from_precision - from_scale {
        return a.map1(|digits| resize(a, digits, from_scale, precision, scale));
    }
    let (array, factor) = (a.array(0)?, pow10(scale - from_scale));
    let digits = array.as_primitive::<Decimal128Type>();
    let digits = if factor == 1 { digits.clone() } else { digits.unary(|x| x.wrapping_mul(factor)) };
    Ok(Arc::new(digits.with_data_type(a.result().storage())))
}

fn resize(a: &Args, digits: i128, from: u8, precision: u8, scale: u8) -> Result<i128> {
    let resized = rescale(digits, from, scale).filter(|digits| fits(*digits, precision));
    resized.ok_or_else(|| refusal(a, decimal_text(digits, from)))
}

fn decimal_to_integer(a: &Args) -> Result<ArrayRef> {
    let (_, scale) = sizes(&a.types()[0]);
    a.map1(|digits| {
        let whole = rescale(digits, scale, 0).and_then(|whole| whole.try_into().ok());
        Whole::of(a.result(), whole).map_err(|_| refusal(a, decimal_text(digits, scale)))
    })
}

fn decimal_to_double(a: &Args) -> Result<ArrayRef> {
    let (precision, scale) = sizes(&a.types()[0]);
    if precision > SHORT_PRECISION {
        return a.map1(|digits| Ok(number::decimal_to_double(digits, scale)));
    }
    let (array, divisor) = (a.array(0)?, pow10(scale) as f64);
    Ok(Arc::new(array.as_primitive::<Decimal128Type>().unary::<_, Float64Type>(|x| x as i64 as f64 / divisor)))
}

fn decimal_to_real(a: &Args) -> Result<ArrayRef> {
    let (precision, scale) = sizes(&a.types()[0]);
    if precision > SHORT_PRECISION {
        return a.map1(|digits| Ok(number::decimal_to_real(digits, scale)));
    }
    let (array, divisor) = (a.array(0)?, pow10(scale) as f32);
    Ok(Arc::new(array.as_primitive::<Decimal128Type>().unary::<_, Float32Type>(|x| x as i64 as f32 / divisor)))
}

fn float_text(value: f64) -> String {
    let mut text = String::new();
    number::write_double(&mut text, value);
    text
}

fn decimal_text(digits: i128, scale: u8) -> String {
    let mut text = String::new();
    number::write_decimal(&mut text, digits, scale);
    text
}
