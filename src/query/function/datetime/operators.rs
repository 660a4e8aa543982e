//! `+`, `-`, `*` and `/` with an interval on either side or as the result.

use datafusion::arrow::array::ArrayRef;

use super::arithmetic::{add_to_date, add_to_time, add_to_timestamp, add_to_zoned, on_its_clock};
use crate::error::{Error, Kind, Result};
use crate::query::function::{Args, Function, Input, Output, invalid, miscalculated, scalar};
use crate::types::Type;
use crate::types::number::divide_rounding;
use crate::types::time::{MICRO_DIGITS, MILLIS_PER_DAY, NANOS_PER_MILLI, Unit, Zoned};

const PICOS_PER_MILLI: i64 = 1_000_000_000;

/// A value may come before or after the interval that is added to it.
macro_rules! operators {
    (shifts: $($value:literal $interval:literal,)* rows: $($signature:literal $kernel:expr,)*) => {
        &[
            $(
                scalar(concat!("$add(", $value, ", ", $interval, ") -> ", $value), "", |a| shift(a, 0, 1))
                    .returning(shifted),
                scalar(concat!("$add(", $interval, ", ", $value, ") -> ", $value), "", |a| shift(a, 1, 1))
                    .returning(shifted),
                scalar(concat!("$subtract(", $value, ", ", $interval, ") -> ", $value), "", |a| shift(a, 0, -1))
                    .returning(shifted),
            )*
            $(scalar($signature, "", $kernel),)*
        ]
    };
}

pub(crate) const FUNCTIONS: &[Function] = operators! {
    shifts:
    "date" "interval day to second",
    "date" "interval year to month",
    "time(p)" "interval day to second",
    "time(p) with time zone" "interval day to second",
    "timestamp(p)" "interval day to second",
    "timestamp(p)" "interval year to month",
    "timestamp(p) with time zone" "interval day to second",
    "timestamp(p) with time zone" "interval year to month",
    rows:
    "$subtract(time(p), time(p)) -> interval day to second"
        |a| a.map2(|x: i64, y: i64| to_millis((x - y).into())),
    "$subtract(time(p) with time zone, time(p) with time zone) -> interval day to second"
        |a| a.map2(|x, y| to_millis(Zoned::unpack(x).nanos - Zoned::unpack(y).nanos)),
    "$subtract(timestamp(p), timestamp(p)) -> interval day to second"
        between_timestamps,
    "$subtract(timestamp(p) with time zone, timestamp(p) with time zone) -> interval day to second"
        |a| a.map2(|x, y| between_instants(Zoned::unpack(x).nanos, Zoned::unpack(y).nanos)),
    "$add(interval day to second, interval day to second) -> interval day to second"
        |a| exact(a, i64::checked_add),
    "$add(interval year to month, interval year to month) -> interval year to month"
        |a| exact(a, i32::checked_add),
    "$subtract(interval day to second, interval day to second) -> interval day to second"
        |a| exact(a, i64::checked_sub),
    "$subtract(interval year to month, interval year to month) -> interval year to month"
        |a| exact(a, i32::checked_sub),
    "$negate(interval day to second) -> interval day to second"
        |a| a.map1(|x: i64| x.checked_neg().ok_or_else(too_long)),
    "$negate(interval year to month) -> interval year to month"
        |a| a.map1(|x: i32| x.checked_neg().ok_or_else(too_long)),
    "$multiply(interval day to second, bigint) -> interval day to second"
        |a| exact(a, i64::checked_mul),
    "$multiply(bigint, interval day to second) -> interval day to second"
        |a| exact(a, i64::checked_mul),
    "$multiply(interval year to month, bigint) -> interval year to month"
        |a| a.map2(repeat_months),
    "$multiply(bigint, interval year to month) -> interval year to month"
        |a| a.map2(|n, x| repeat_months(x, n)),
    "$multiply(interval day to second, double) -> interval day to second"
        |a| a.map2(scale),
    "$multiply(double, interval day to second) -> interval day to second"
        |a| a.map2(|n, x| scale(x, n)),
    "$multiply(interval year to month, double) -> interval year to month"
        |a| a.map2(|x: i32, n| months(scale(x.into(), n)?)),
    "$multiply(double, interval year to month) -> interval year to month"
        |a| a.map2(|n, x: i32| months(scale(x.into(), n)?)),
    "$divide(interval day to second, double) -> interval day to second"
        |a| a.map2(divide),
    "$divide(interval year to month, double) -> interval year to month"
        |a| a.map2(|x: i32, n| months(divide(x.into(), n)?)),
};

/// An interval of days has milliseconds, so the result has them too.
fn shifted(types: &[Type]) -> Result<Type> {
    let least = if types.contains(&Type::IntervalDay) { 3 } else { 0 };
    let widened = types.iter().find_map(|ty| match ty {
        Type::Time(p) => Some(Type::Time(least.max(*p))),
        Type::TimeTz(p) => Some(Type::TimeTz(least.max(*p))),
        Type::Timestamp(p) => Some(Type::Timestamp(least.max(*p))),
        Type::TimestampTz(p) => Some(Type::TimestampTz(least.max(*p))),
        _ => None,
    });
    Ok(widened.unwrap_or(Type::Date))
}

fn shift(a: &Args, at: usize, sign: i64) -> Result<ArrayRef> {
    match *a.result() {
        Type::Date => each_shifted(a, at, sign, |days, unit, count| match unit {
            Unit::Month => add_to_date(days, unit, count),
            _ if count % MILLIS_PER_DAY == 0 => add_to_date(days, Unit::Day, count / MILLIS_PER_DAY),
            _ => Err(invalid("a date moves only by whole days").hint("cast the date to a timestamp first")),
        }),
        Type::Time(p) => each_shifted(a, at, sign, |time, _, millis| shift_time(time, millis, p)),
        Type::TimeTz(p) => {
            each_shifted(a, at, sign, |packed, _, millis| on_its_clock(packed, |time| shift_time(time, millis, p)))
        }
        Type::Timestamp(..=MICRO_DIGITS) => each_shifted(a, at, sign, add_to_timestamp),
        _ => {
            each_shifted(
                a,
                at,
                sign,
                |packed, unit, count| Ok(add_to_zoned(Zoned::unpack(packed), unit, count)?.pack()),
            )
        }
    }
}

fn shift_time(time: i64, millis: i64, precision: u8) -> Result<i64> {
    if millis.checked_mul(PICOS_PER_MILLI).is_none() {
        return Err(miscalculated("a time plus more than 106 days").hint("use date_add, or leave the whole days out"));
    }
    Ok(add_to_time(time, Unit::Millisecond, millis, precision))
}

/// Argument `at` is the value, and the other one the interval.
fn each_shifted<'a, T: Input<'a> + Output>(
    a: &'a Args,
    at: usize,
    sign: i64,
    add: impl Fn(T, Unit, i64) -> Result<T>,
) -> Result<ArrayRef> {
    let values = a.column::<T>(at)?;
    let row = |row, unit, count: Option<i64>| {
        values.get(row).zip(count).map(|(value, count)| add(value, unit, count.saturating_mul(sign))).transpose()
    };
    if a.types()[1 - at] == Type::IntervalMonth {
        let months = a.column::<i32>(1 - at)?;
        return a.each(|at| row(at, Unit::Month, months.get(at).map(i64::from)));
    }
    let millis = a.column::<i64>(1 - at)?;
    a.each(|at| row(at, Unit::Millisecond, millis.get(at)))
}

fn too_long() -> Error {
    Kind::NumericValueOutOfRange.error("the interval is too long")
}

fn exact<'a, T: Input<'a> + Output>(a: &'a Args, operator: fn(T, T) -> Option<T>) -> Result<ArrayRef> {
    a.map2(|x, y| operator(x, y).ok_or_else(too_long))
}

/// Halves round towards the future.
fn to_millis(nanos: i128) -> Result<i64> {
    (nanos + i128::from(NANOS_PER_MILLI / 2)).div_euclid(NANOS_PER_MILLI.into()).try_into().map_err(|_| too_long())
}

/// Digits past the sixth do not count.
fn between_timestamps(a: &Args) -> Result<ArrayRef> {
    let between = |end: i64, start: i64| to_millis((i128::from(end) - i128::from(start)) * 1000);
    match a.types()[0] {
        Type::Timestamp(..=MICRO_DIGITS) => a.map2(between),
        _ => a.map2(|end, start| between(Zoned::unpack(end).micros()?, Zoned::unpack(start).micros()?)),
    }
}

/// Trino subtracts the parts below a millisecond by themselves, and rounds their half away from zero.
fn between_instants(end: i128, start: i128) -> Result<i64> {
    let milli = i128::from(NANOS_PER_MILLI);
    let parts = divide_rounding(end.rem_euclid(milli) - start.rem_euclid(milli), milli);
    (end.div_euclid(milli) - start.div_euclid(milli) + parts).try_into().map_err(|_| too_long())
}

fn months(count: i64) -> Result<i32> {
    count.try_into().map_err(|_| too_long())
}

fn repeat_months(length: i32, times: i64) -> Result<i32> {
    months(times.saturating_mul(length.into()))
}

fn scale(length: i64, factor: f64) -> Result<i64> {
    if factor.is_nan() {
        Err(invalid("an interval cannot be multiplied by NaN"))
    } else {
        Ok((length as f64 * factor) as i64)
    }
}

fn divide(length: i64, divisor: f64) -> Result<i64> {
    match divisor.is_nan() || divisor == 0.0 {
        true => Err(invalid(format!("an interval cannot be divided by {divisor}"))),
        false => Ok((length as f64 / divisor) as i64),
    }
}
