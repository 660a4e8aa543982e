//! Rounding in each direction, for every number type. A result stays in its argument's family of types.

use datafusion::arrow::array::ArrayRef;

use super::math::unary;
use super::numbers::{SHORT_PRECISION, Whole, Wide, overflow, sizes};
use super::{Args, Function, Opt, scalar, unchecked};
use crate::error::Result;
use crate::types::number::{divide_rounding, fits, pow10};
use crate::types::{MAX_DECIMAL_PRECISION, Type};

pub(super) const FUNCTIONS: &[Function] = &[
    scalar("ceiling(I) -> I", "Rounds up to a whole number.", |a| a.array(0)),
    scalar("ceiling(decimal) -> decimal", "", |a| to_whole(a, divide_up)).returning(rounded_type),
    scalar("ceiling(real) -> real", "", |a| unary(a, f64::ceil)),
    scalar("ceiling(double) -> double", "", |a| unary(a, f64::ceil)),
    scalar("ceil(I) -> I", "The same as ceiling.", |a| a.array(0)),
    scalar("ceil(decimal) -> decimal", "", |a| to_whole(a, divide_up)).returning(rounded_type),
    scalar("ceil(real) -> real", "", |a| unary(a, f64::ceil)),
    scalar("ceil(double) -> double", "", |a| unary(a, f64::ceil)),
    scalar("floor(I) -> I", "Rounds down to a whole number.", |a| a.array(0)),
    scalar("floor(decimal) -> decimal", "", |a| to_whole(a, i128::div_euclid)).returning(rounded_type),
    scalar("floor(real) -> real", "", |a| unary(a, f64::floor)),
    scalar("floor(double) -> double", "", |a| unary(a, f64::floor)),
    scalar("round(I) -> I", "Rounds to a whole number, or to so many places; halves go away from zero.", |a| {
        a.array(0)
    }),
    scalar("round(decimal) -> decimal", "", |a| to_whole(a, divide_rounding)).returning(rounded_type),
    scalar("round(real) -> real", "", round_float),
    scalar("round(double) -> double", "", round_float),
    scalar("round(I, integer) -> I", "", round_integer),
    scalar("round(decimal, integer) -> decimal", "", |a| to_places(a, divide_rounding, SHORT_PRECISION)).returning(
        |types| {
            let (precision, scale) = sizes(&types[0]);
            Ok(Type::Decimal(MAX_DECIMAL_PRECISION.min(precision + 1), scale))
        },
    ),
    scalar("round(real, integer) -> real", "", round_float),
    scalar("round(double, integer) -> double", "", round_float),
    scalar("truncate(decimal) -> decimal", "Drops the digits after the point, or those past so many places.", |a| {
        to_whole(a, i128::wrapping_div)
    })
    .returning(|types| {
        let (precision, scale) = sizes(&types[0]);
        Ok(Type::Decimal(1.max(precision - scale), 0))
    }),
    scalar("truncate(real) -> real", "", |a| unary(a, f64::trunc)),
    scalar("truncate(double) -> double", "", |a| unary(a, f64::trunc)),
    scalar("truncate(decimal(p, s), integer) -> decimal(p, s)", "", |a| {
        to_places(a, i128::wrapping_div, MAX_DECIMAL_PRECISION)
    }),
];

/// Divides by a power of ten, rounding one way or another.
type Divide = fn(i128, i128) -> i128;

fn divide_up(digits: i128, unit: i128) -> i128 {
    -(-digits).div_euclid(unit)
}

/// With room for a carry.
fn rounded_type(types: &[Type]) -> Result<Type> {
    let (precision, scale) = sizes(&types[0]);
    Ok(Type::Decimal(precision - scale + scale.min(1), 0))
}

fn to_whole(a: &Args, divide: Divide) -> Result<ArrayRef> {
    let unit = pow10(sizes(&a.types()[0]).1);
    a.map1(|digits| Ok(divide(digits, unit)))
}

/// To drop more digits than any decimal has gives zero, or an overflow if the result's type has over `most_digits`.
fn to_places(a: &Args, divide: Divide, most_digits: u8) -> Result<ArrayRef> {
    let (precision, scale) = sizes(a.result());
    a.map2(|digits, places: i32| {
        let dropped = u8::try_from((i64::from(scale) - i64::from(places)).max(0)).ok();
        let Some(unit) = dropped.filter(|dropped| *dropped <= MAX_DECIMAL_PRECISION).map(pow10) else {
            return if precision <= most_digits { Ok(0) } else { Err(overflow(a.result())) };
        };
        let rounded = divide(digits, unit) * unit;
        if fits(rounded, MAX_DECIMAL_PRECISION) { Ok(rounded) } else { Err(overflow(a.result())) }
    })
}

fn round_integer(a: &Args) -> Result<ArrayRef> {
    a.map2(|Whole(value), places: i32| {
        let unit = 10_i64.checked_pow(places.min(0).unsigned_abs()).map(i128::from);
        let rounded: Option<i64> = unit.and_then(|unit| (divide_rounding(value.into(), unit) * unit).try_into().ok());
        let is_unchecked = rounded.is_some() && *a.result() == Type::Integer;
        Whole::of(a.result(), rounded).map_err(|error| if is_unchecked { unchecked(error.message()) } else { error })
    })
}

/// Scales, rounds and scales back, all in doubles, so `round(1.005, 2)` is 1.0 here as in Trino.
fn round_float(a: &Args) -> Result<ArrayRef> {
    let mut last = (0, 1.0);
    a.map2(|Wide(value), Opt(places): Opt<i32>| {
        let places = places.unwrap_or(0);
        if last.0 != places {
            last = (places, 10_f64.powf(places.into()));
        }
        let (factor, sign) = (last.1, if value < 0.0 { -1.0 } else { 1.0 });
        let scaled = if value == 0.0 { 0.0 } else { value.abs() * factor };
        Ok(Wide(if scaled.is_finite() { sign * (scaled.round() / factor) } else { value }))
    })
}
