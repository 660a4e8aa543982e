//! The parts of a date, time or interval, which EXTRACT names too. A zoned timestamp gives those of its wall clock.

use chrono::{Datelike, NaiveDate};
use datafusion::arrow::array::ArrayRef;

use crate::error::{Kind, Result};
use crate::query::function::{Args, Function, Output, scalar};
use crate::types::Type;
use crate::types::time::{MICRO_DIGITS, MICROS_PER_DAY, MILLIS_PER_DAY, NANOS_PER_MILLI, Zoned, date_of, nanos_of};

/// Every field is defined for both kinds of timestamp, and for the other types listed.
macro_rules! fields {
    ($($name:literal $($other:literal)*: $kernel:expr, $description:literal;)*) => {
        &[$(
            $(scalar(concat!($name, "(", $other, ") -> bigint"), $description, $kernel),)*
            scalar(concat!($name, "(timestamp(p)) -> bigint"), "", $kernel),
            scalar(concat!($name, "(timestamp(p) with time zone) -> bigint"), "", $kernel),
        )*]
    };
}

pub(crate) const FUNCTIONS: &[Function] = fields! {
    "year" "date" "interval year to month": year, "The year.";
    "quarter" "date": quarter, "The quarter of the year, from 1 to 4.";
    "month" "date" "interval year to month": month, "The month, from 1 to 12.";
    "week" "date": week, "The ISO week, from 1 to 53.";
    "week_of_year" "date": week, "The same as `week`.";
    "year_of_week" "date": year_of_week, "The year that the ISO week belongs to.";
    "yow" "date": year_of_week, "The same as `year_of_week`.";
    "day" "date" "interval day to second": day, "The day of the month.";
    "day_of_month" "date" "interval day to second": day, "The same as `day`.";
    "day_of_week" "date": day_of_week, "From 1 for Monday to 7 for Sunday.";
    "dow" "date": day_of_week, "The same as `day_of_week`.";
    "day_of_year" "date": day_of_year, "The day of the year, from 1 to 366.";
    "doy" "date": day_of_year, "The same as `day_of_year`.";
    "hour" "time(p)" "time(p) with time zone" "interval day to second": |a| of_clock(a, 3_600_000, 24), "The hour, from 0 to 23.";
    "minute" "time(p)" "time(p) with time zone" "interval day to second": |a| of_clock(a, 60_000, 60), "The minute of the hour.";
    "second" "time(p)" "time(p) with time zone" "interval day to second": |a| of_clock(a, 1000, 60), "The second of the minute.";
    "millisecond" "time(p)" "time(p) with time zone" "interval day to second": |a| of_clock(a, 1, 1000), "The millisecond of the second.";
};

/// EXTRACT, unlike the functions, does not convert its operand. These let through only what has the field.
pub(crate) const CHECKS: &[Function] = &[
    scalar("$with_date(T) -> T", "", |a| a.array(0)).returning(|types| {
        use Type::{Date, IntervalDay, IntervalMonth, Timestamp, TimestampTz};
        having(types, "date", matches!(types, [Date | Timestamp(_) | TimestampTz(_) | IntervalDay | IntervalMonth]))
    }),
    scalar("$with_time(T) -> T", "", |a| a.array(0)).returning(|types| {
        use Type::{IntervalDay, Time, TimeTz, Timestamp, TimestampTz};
        having(
            types,
            "time of day",
            matches!(types, [Time(_) | TimeTz(_) | Timestamp(_) | TimestampTz(_) | IntervalDay]),
        )
    }),
    scalar("$with_zone(T) -> T", "", |a| a.array(0))
        .returning(|types| having(types, "time zone", matches!(types, [Type::TimeTz(_) | Type::TimestampTz(_)]))),
];

fn having(types: &[Type], part: &str, has_part: bool) -> Result<Type> {
    let lacking = || Kind::TypeMismatch.error(format!("{} has no {part} to extract from", types[0]));
    has_part.then(|| types[0].clone()).ok_or_else(lacking)
}

/// A number from each date, or from the date of each timestamp.
pub(super) fn of_date<R: Output>(a: &Args, part: fn(NaiveDate) -> R) -> Result<ArrayRef> {
    match a.types()[0] {
        Type::Date => a.map1(|days| Ok(part(date_of(days)?))),
        Type::Timestamp(..=MICRO_DIGITS) => {
            a.map1(|micros: i64| Ok(part(date_of(micros.div_euclid(MICROS_PER_DAY) as i32)?)))
        }
        _ => a.map1(|packed| Ok(part(Zoned::unpack(packed).wall()?.date()))),
    }
}

fn of_clock(a: &Args, size: i64, count: i64) -> Result<ArrayRef> {
    let part = |millis: i64| Ok(millis / size % count);
    match a.types()[0] {
        Type::IntervalDay => a.map1(part),
        Type::Time(_) => a.map1(|nanos: i64| part(nanos / NANOS_PER_MILLI)),
        Type::Timestamp(..=MICRO_DIGITS) => a.map1(|micros: i64| part(micros.rem_euclid(MICROS_PER_DAY) / 1000)),
        _ => a.map1(|packed| part(nanos_of(Zoned::unpack(packed).wall()?.time()) / NANOS_PER_MILLI)),
    }
}

fn year(a: &Args) -> Result<ArrayRef> {
    match a.types()[0] {
        Type::IntervalMonth => a.map1(|months: i32| Ok(i64::from(months / 12))),
        _ => of_date(a, |date| i64::from(date.year())),
    }
}

fn quarter(a: &Args) -> Result<ArrayRef> {
    of_date(a, |date| i64::from(date.quarter()))
}

fn month(a: &Args) -> Result<ArrayRef> {
    match a.types()[0] {
        Type::IntervalMonth => a.map1(|months: i32| Ok(i64::from(months % 12))),
        _ => of_date(a, |date| i64::from(date.month())),
    }
}

fn week(a: &Args) -> Result<ArrayRef> {
    of_date(a, |date| i64::from(date.iso_week().week()))
}

fn year_of_week(a: &Args) -> Result<ArrayRef> {
    of_date(a, |date| i64::from(date.iso_week().year()))
}

fn day(a: &Args) -> Result<ArrayRef> {
    match a.types()[0] {
        Type::IntervalDay => a.map1(|millis: i64| Ok(millis / MILLIS_PER_DAY)),
        _ => of_date(a, |date| i64::from(date.day())),
    }
}

fn day_of_week(a: &Args) -> Result<ArrayRef> {
    of_date(a, |date| i64::from(date.weekday().number_from_monday()))
}

fn day_of_year(a: &Args) -> Result<ArrayRef> {
    of_date(a, |date| i64::from(date.ordinal()))
}
