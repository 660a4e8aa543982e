//! The operators on numbers. Exact types fail on overflow and on division by zero; floats follow IEEE 754.
//!
//! Each operator first runs a loop without branches or NULL checks, which only notes whether any row was awkward.
//! If one was, the batch is done again row by row.

use datafusion::arrow::array::{Array, ArrayRef, new_null_array};
use datafusion::arrow::buffer::{NullBuffer, ScalarBuffer};
use datafusion::arrow::datatypes::{ArrowNativeType, i256};

use super::numbers::{Whole, Wide, overflow, sizes};
use super::values::finish_numbers;
use super::{Args, Function, Input, Output, invalid, scalar, unchecked};
use crate::error::{Error, Kind, Result};
use crate::types::number::{divide_rounding, fits, pow10};
use crate::types::{MAX_DECIMAL_PRECISION, Type};

/// A kernel for every integer type, from one of their `overflowing_` methods.
macro_rules! integers {
    ($method:ident, divides: $divides:literal) => {
        |a| match a.result() {
            Type::TinyInt => integers!(a, i8, $method, $divides),
            Type::SmallInt => integers!(a, i16, $method, $divides),
            Type::Integer => integers!(a, i32, $method, $divides),
            _ => integers!(a, i64, $method, $divides),
        }
    };
    ($a:ident, $integer:ty, $method:ident, $divides:literal) => {{
        let quick = |x: $integer, y| if $divides && y == 0 { (0, true) } else { x.$method(y) };
        pairwise($a, quick, &|x, y| match quick(x, y) {
            (value, false) => Ok(value),
            _ if y == 0 => Err(division_by_zero()),
            _ if $divides && *$a.result() != Type::BigInt => Err(unchecked(overflow($a.result()).message())),
            _ => Err(overflow($a.result())),
        })
    }};
}

/// A NaN is awkward only because its sign has to be cleared.
macro_rules! floats {
    ($float:ty, $operator:tt) => {
        |a| pairwise(a, |x: $float, y| (x $operator y, (x $operator y).is_nan()), &|x, y| Ok(x $operator y))
    };
}

pub(super) const FUNCTIONS: &[Function] = &[
    scalar("$add(I, I) -> I", "", integers!(overflowing_add, divides: false)),
    scalar("$add(decimal, decimal) -> decimal", "", |a| add_decimals(a, 1)).returning(sum_type),
    scalar("$add(real, real) -> real", "", floats!(f32, +)),
    scalar("$add(double, double) -> double", "", floats!(f64, +)),
    scalar("$subtract(I, I) -> I", "", integers!(overflowing_sub, divides: false)),
    scalar("$subtract(decimal, decimal) -> decimal", "", |a| add_decimals(a, -1)).returning(sum_type),
    scalar("$subtract(real, real) -> real", "", floats!(f32, -)),
    scalar("$subtract(double, double) -> double", "", floats!(f64, -)),
    scalar("$multiply(I, I) -> I", "", integers!(overflowing_mul, divides: false)),
    scalar("$multiply(decimal, decimal) -> decimal", "", multiply_decimals).returning(product_type),
    scalar("$multiply(real, real) -> real", "", floats!(f32, *)),
    scalar("$multiply(double, double) -> double", "", floats!(f64, *)),
    scalar("$divide(I, I) -> I", "", integers!(overflowing_div, divides: true)),
    scalar("$divide(decimal, decimal) -> decimal", "", divide_decimals).returning(quotient_type),
    scalar("$divide(real, real) -> real", "", floats!(f32, /)),
    scalar("$divide(double, double) -> double", "", floats!(f64, /)),
    scalar("$modulus(I, I) -> I", "", |a| integer_remainder(a, division_by_zero)),
    scalar("$modulus(decimal, decimal) -> decimal", "", decimal_remainder).returning(remainder_type),
    scalar("$modulus(real, real) -> real", "", float_remainder),
    scalar("$modulus(double, double) -> double", "", float_remainder),
    scalar("mod(I, I) -> I", "The remainder of a division, with the sign of the dividend.", |a| {
        integer_remainder(a, || unchecked("division by zero").hint("`try` catches this from the % operator"))
    }),
    scalar("mod(decimal, decimal) -> decimal", "", decimal_remainder).returning(remainder_type),
    scalar("mod(real, real) -> real", "", float_remainder),
    scalar("mod(double, double) -> double", "", float_remainder),
    scalar("$negate(I) -> I", "", |a| a.map1(|Whole(x)| Whole::of(a.result(), x.checked_neg()))),
    scalar("$negate(decimal(p, s)) -> decimal(p, s)", "", |a| a.map1(|x: i128| Ok(x.wrapping_neg()))),
    scalar("$negate(real) -> real", "", |a| a.map1(|x: f32| Ok(-x))),
    scalar("$negate(double) -> double", "", |a| a.map1(|x: f64| Ok(-x))),
];

/// `quick` gives a result and whether it may be wrong; it also sees whatever lies under a NULL.
fn pairwise<T>(a: &Args, quick: impl Fn(T, T) -> (T, bool), careful: &dyn Fn(T, T) -> Result<T>) -> Result<ArrayRef>
where
    T: ArrowNativeType + Output + for<'a> Input<'a, Reader = ScalarBuffer<T>>,
{
    let (left, right) = (a.raw(0)?, a.raw(1)?);
    if [left, right].iter().any(|side| side.null_count() == side.len()) {
        return Ok(new_null_array(&a.result().storage(), a.rows()));
    }
    let (xs, ys) = T::reader(left).zip(T::reader(right)).ok_or_else(|| Error::internal("operands differ in type"))?;
    let (values, awkward) = match (&*xs, &*ys) {
        (&[x], ys) => gather(ys.iter().map(|y| quick(x, *y))),
        (xs, &[y]) => gather(xs.iter().map(|x| quick(*x, y))),
        (xs, ys) => gather(xs.iter().zip(ys).map(|(x, y)| quick(*x, *y))),
    };
    if awkward {
        return a.map2(careful);
    }
    let [left, right] = [left, right].map(|side| side.nulls().filter(|nulls| nulls.null_count() > 0));
    finish_numbers(values, NullBuffer::union(left, right), &a.result().storage())
}

/// A plain loop keeps the flag in a register, which `collect` does not.
#[inline(always)]
fn gather<T: ArrowNativeType>(results: impl ExactSizeIterator<Item = (T, bool)>) -> (Vec<T>, bool) {
    let (mut values, mut awkward) = (vec![T::default(); results.len()], false);
    for (slot, (value, doubtful)) in values.iter_mut().zip(results) {
        *slot = value;
        awkward |= doubtful;
    }
    (values, awkward)
}

#[cold]
fn division_by_zero() -> Error {
    Kind::DivisionByZero.error("division by zero").hint("divide by nullif(divisor, 0) to get NULL instead")
}

fn integer_remainder(a: &Args, by_zero: fn() -> Error) -> Result<ArrayRef> {
    a.map2(|Whole(x), Whole(y)| if y == 0 { Err(by_zero()) } else { Ok(Whole(x.wrapping_rem(y))) })
}

fn float_remainder(a: &Args) -> Result<ArrayRef> {
    a.map2(|Wide(x), Wide(y)| Ok(Wide(x % y)))
}

/// The precision and scale of each operand.
fn operands(types: &[Type]) -> ((u8, u8), (u8, u8)) {
    (sizes(&types[0]), sizes(&types[1]))
}

fn decimal(precision: u8, scale: u8) -> Result<Type> {
    match scale <= MAX_DECIMAL_PRECISION {
        true => Ok(Type::Decimal(precision.clamp(1, MAX_DECIMAL_PRECISION), scale)),
        false => Err(invalid(format!("the result would have {scale} digits after the point, and a decimal holds 38"))),
    }
}

fn sum_type(types: &[Type]) -> Result<Type> {
    let ((p1, s1), (p2, s2)) = operands(types);
    decimal((p1 - s1).max(p2 - s2) + s1.max(s2) + 1, s1.max(s2))
}

fn product_type(types: &[Type]) -> Result<Type> {
    let ((p1, s1), (p2, s2)) = operands(types);
    decimal(p1 + p2, s1 + s2)
}

fn quotient_type(types: &[Type]) -> Result<Type> {
    let ((p1, s1), (_, s2)) = operands(types);
    decimal(p1 + s2 + s2.saturating_sub(s1), s1.max(s2))
}

fn remainder_type(types: &[Type]) -> Result<Type> {
    let ((p1, s1), (p2, s2)) = operands(types);
    decimal((p1 - s1).min(p2 - s2) + s1.max(s2), s1.max(s2))
}

/// What brings each operand to the greater of their scales.
fn alignment(a: &Args) -> (i128, i128) {
    let ((_, s1), (_, s2)) = operands(a.types());
    (pow10(s2.saturating_sub(s1)), pow10(s1.saturating_sub(s2)))
}

/// Nearly all decimals fit in 64 bits. The product of two such takes one instruction, and has under 38 digits.
#[inline]
fn short_product(x: i128, y: i128) -> (i128, bool) {
    let (short_x, short_y) = (i128::from(x as i64), i128::from(y as i64));
    (short_x * short_y, (short_x != x) | (short_y != y))
}

fn checked(a: &Args, digits: Option<i128>) -> Result<i128> {
    digits.filter(|digits| fits(*digits, MAX_DECIMAL_PRECISION)).ok_or_else(|| overflow(a.result()))
}

fn add_decimals(a: &Args, sign: i128) -> Result<ArrayRef> {
    let (left, right) = alignment(a);
    let right = right * sign;
    let quick = move |x, y| {
        let ((x, long_x), (y, long_y)) = (short_product(x, left), short_product(y, right));
        (x.wrapping_add(y), long_x | long_y)
    };
    let sum = |x: i128, y: i128| x.checked_mul(left)?.checked_add(y.checked_mul(right)?);
    pairwise(a, quick, &|x, y| checked(a, sum(x, y)))
}

fn multiply_decimals(a: &Args) -> Result<ArrayRef> {
    pairwise(a, short_product, &|x, y| checked(a, x.checked_mul(y)))
}

fn divide_decimals(a: &Args) -> Result<ArrayRef> {
    let ((_, s1), (_, s2)) = operands(a.types());
    let places = s1.max(s2) - s1 + s2;
    let quotient = |x: i128, y: i128| match x.checked_mul(pow10(places)) {
        _ if places >= MAX_DECIMAL_PRECISION => None,
        Some(scaled) => Some(divide_rounding(scaled, y)),
        None => {
            let half = i256::from_i128(y.abs() / 2 * x.signum());
            ((long_product(x, pow10(places)) + half) / i256::from_i128(y)).to_i128()
        }
    };
    a.map2(|x, y| if y == 0 { Err(division_by_zero()) } else { checked(a, quotient(x, y)) })
}

fn decimal_remainder(a: &Args) -> Result<ArrayRef> {
    let (left, right) = alignment(a);
    a.map2(|x: i128, y: i128| match x.checked_mul(left).zip(y.checked_mul(right)) {
        _ if y == 0 => Err(division_by_zero()),
        Some((x, y)) => Ok(x.wrapping_rem(y)),
        None => checked(a, (long_product(x, left) % long_product(y, right)).to_i128()),
    })
}

fn long_product(x: i128, y: i128) -> i256 {
    i256::from_i128(x).wrapping_mul(i256::from_i128(y))
}
