//! Mathematical functions. Outside its domain, a function of doubles gives NaN rather than failing.
//!
//! Libraries differ in the last digit, so each function comes from the one that most often agrees with Java.

use std::f64::consts::{E, LN_2, PI};

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type};

use super::lists::Lists;
use super::numbers::{Whole, overflow};
use super::{Args, Function, Opt, invalid, scalar, unchecked};
use crate::error::Result;
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    scalar("abs(I) -> I", "The absolute value.", |a| a.map1(|Whole(x)| Whole::of(a.result(), x.checked_abs()))),
    scalar("abs(decimal(p, s)) -> decimal(p, s)", "", |a| a.map1(|x: i128| Ok(x.wrapping_abs()))),
    scalar("abs(real) -> real", "", |a| unary(a, f64::abs)),
    scalar("abs(double) -> double", "", |a| unary(a, f64::abs)),
    scalar("sign(I) -> I", "-1, 0 or 1.", |a| a.map1(|Whole(x)| Ok(Whole(x.signum())))),
    scalar("sign(decimal) -> decimal(1, 0)", "", |a| a.map1(|x: i128| Ok(x.signum()))),
    scalar("sign(real) -> real", "", |a| unary(a, sign)),
    scalar("sign(double) -> double", "", |a| unary(a, sign)),
    scalar("sqrt(double) -> double", "The square root.", |a| unary(a, f64::sqrt)),
    scalar("cbrt(double) -> double", "The cube root.", |a| unary(a, f64::cbrt)),
    scalar("power(double, double) -> double", "The first argument to the power of the second.", power),
    scalar("pow(double, double) -> double", "The same as power.", power),
    scalar("exp(double) -> double", "Euler's number to this power.", |a| unary(a, f64::exp)),
    scalar("ln(double) -> double", "The natural logarithm.", |a| unary(a, f64::ln)),
    scalar("log2(double) -> double", "The logarithm to base 2.", |a| unary(a, |x| x.ln() / LN_2)),
    scalar("log10(double) -> double", "The logarithm to base 10.", |a| unary(a, libm::log10)),
    scalar("log(double, double) -> double", "The logarithm of the second argument, with the first as base.", |a| {
        a.map2(|base: f64, x: f64| Ok(x.ln() / base.ln()))
    }),
    scalar("sin(double) -> double", "The sine of an angle in radians.", |a| unary(a, f64::sin)),
    scalar("cos(double) -> double", "The cosine of an angle in radians.", |a| unary(a, f64::cos)),
    scalar("tan(double) -> double", "The tangent of an angle in radians.", |a| unary(a, f64::tan)),
    scalar("asin(double) -> double", "The arc sine.", |a| unary(a, libm::asin)),
    scalar("acos(double) -> double", "The arc cosine.", |a| unary(a, libm::acos)),
    scalar("atan(double) -> double", "The arc tangent.", |a| unary(a, libm::atan)),
    scalar("atan2(double, double) -> double", "The angle of the point with this y and x.", |a| {
        a.map2(|y, x| Ok(libm::atan2(y, x)))
    }),
    scalar("sinh(double) -> double", "The hyperbolic sine.", |a| unary(a, f64::sinh)),
    scalar("cosh(double) -> double", "The hyperbolic cosine.", |a| unary(a, libm::cosh)),
    scalar("tanh(double) -> double", "The hyperbolic tangent.", |a| unary(a, f64::tanh)),
    scalar("degrees(double) -> double", "Radians as degrees.", |a| unary(a, f64::to_degrees)),
    scalar("radians(double) -> double", "Degrees as radians.", |a| unary(a, f64::to_radians)),
    scalar("e() -> double", "Euler's number.", |a| constant(a, E)),
    scalar("pi() -> double", "The number π.", |a| constant(a, PI)),
    scalar("infinity() -> double", "Positive infinity.", |a| constant(a, f64::INFINITY)),
    scalar("nan() -> double", "Not a number.", |a| constant(a, f64::NAN)),
    scalar("is_finite(double) -> boolean", "Whether it is neither infinite nor NaN.", |a| test(a, f64::is_finite)),
    scalar("is_infinite(double) -> boolean", "Whether it is infinite.", |a| test(a, f64::is_infinite)),
    scalar("is_nan(double) -> boolean", "Whether it is NaN.", |a| test(a, f64::is_nan)),
    scalar(
        "random() -> double",
        "A random number from 0, or the first of two bounds, to below 1 or the last.",
        fraction,
    )
    .volatile(),
    scalar("random(I) -> I", "", random_integer).volatile(),
    scalar("random(I, I) -> I", "", random_integer).volatile(),
    scalar("rand() -> double", "The same as random.", fraction).volatile(),
    scalar("rand(I) -> I", "", random_integer).volatile(),
    scalar("rand(I, I) -> I", "", random_integer).volatile(),
    scalar("from_base(varchar, bigint) -> bigint", "Reads a number in a base from 2 to 36.", |a| {
        a.map2(|text: &str, base| {
            i64::from_str_radix(text, radix(base)?)
                .map_err(|_| invalid(format!("'{text}' is no bigint in base {base}")))
        })
    }),
    scalar("to_base(bigint, bigint) -> varchar(64)", "Writes a number in a base from 2 to 36.", |a| a.write2(to_base)),
    scalar(
        "width_bucket(double, double, double, bigint) -> bigint",
        "The number of a value's bucket, given two bounds and a count of buckets, or the buckets' lower bounds.",
        |a| a.map4(even_bucket),
    ),
    scalar("width_bucket(double, array(double)) -> bigint", "", listed_bucket),
];

/// For a real result, `f` must give a value that a real holds.
pub(super) fn unary(a: &Args, f: fn(f64) -> f64) -> Result<ArrayRef> {
    let doubles = cast(&a.array(0)?, &DataType::Float64)?;
    let tidy = |x: f64| if x.is_nan() { f64::NAN } else { x };
    Ok(cast(&doubles.as_primitive::<Float64Type>().unary::<_, Float64Type>(|x| tidy(f(x))), &a.result().storage())?)
}

fn test(a: &Args, f: fn(f64) -> bool) -> Result<ArrayRef> {
    a.map1(|x| Ok(f(x)))
}

fn constant(a: &Args, value: f64) -> Result<ArrayRef> {
    a.each(|_| Ok(value))
}

fn sign(x: f64) -> f64 {
    if x == 0.0 { x } else { x.signum() }
}

fn power(a: &Args) -> Result<ArrayRef> {
    // C gives 1 for these; Java does not.
    a.map2(|x: f64, y: f64| Ok(if x.abs() == 1.0 && !y.is_finite() { f64::NAN } else { x.powf(y) }))
}

fn fraction(a: &Args) -> Result<ArrayRef> {
    a.each(|_| Ok(rand::random::<f64>()))
}

fn random_integer(a: &Args) -> Result<ArrayRef> {
    a.map2(|Whole(first), Opt(second)| match second.map_or(0..first, |Whole(end)| first..end) {
        range if range.is_empty() => Err(invalid(format!("the upper bound must be greater than {}", range.start))),
        range => Ok(Whole(rand::random_range(range))),
    })
}

fn radix(base: i64) -> Result<u32> {
    u32::try_from(base).ok().filter(|base| (2..=36).contains(base)).ok_or_else(|| invalid("the base must be 2 to 36"))
}

fn to_base(out: &mut String, value: i64, base: i64) -> Result<()> {
    let (radix, size) = (radix(base)?, value.unsigned_abs());
    let base = u64::from(radix);
    let digit = |place| char::from_digit((size / base.pow(place) % base) as u32, radix);
    out.push_str(if value < 0 { "-" } else { "" });
    out.extend((0..=size.checked_ilog(base).unwrap_or(0)).rev().filter_map(digit));
    if out.len() > 64 { Err(unchecked("the digits and the sign do not fit in varchar(64)")) } else { Ok(()) }
}

fn even_bucket(value: f64, first: f64, last: f64, count: i64) -> Result<i64> {
    if count <= 0 || value.is_nan() || !first.is_finite() || !last.is_finite() || first == last {
        return Err(invalid("width_bucket needs a number, two different finite bounds and a positive count"));
    }
    let (low, high) = (first.min(last), first.max(last));
    let bucket = match value {
        _ if value < low => 0,
        _ if value >= high => count.checked_add(1).ok_or_else(|| overflow(&Type::BigInt))?,
        _ => (count as f64 * (value - low) / (high - low) + 1.0) as i64,
    };
    Ok(if first < last { bucket } else { (count - bucket).wrapping_add(1) })
}

/// As in Trino, only the bounds that the search meets are checked, and a NULL bound counts as zero.
fn listed_bucket(a: &Args) -> Result<ArrayRef> {
    let (values, lists) = (a.column::<f64>(0)?, Lists::of(a, 1)?);
    let bounds = lists.items.as_primitive::<Float64Type>();
    let bound = |at: usize| if bounds.is_valid(at) { bounds.value(at) } else { 0.0 };
    a.each(|row| {
        let Some((value, span)) = values.get(row).zip(lists.get(row)) else { return Ok(None) };
        if span.is_empty() || value.is_nan() {
            return Err(invalid("width_bucket needs a number and at least one bound"));
        }
        let (mut low, mut high) = (span.start, span.end);
        while low < high {
            let middle = low.midpoint(high);
            if bound(low) > bound(high - 1) || !bound(middle).is_finite() {
                return Err(invalid("the bounds must be finite and in ascending order"));
            }
            (low, high) = if value < bound(middle) { (low, middle) } else { (middle + 1, high) };
        }
        Ok(Some((low - span.start) as i64))
    })
}
