//! Dates, times, timestamps and intervals: their stored numbers, their wall clocks and their text, as in Trino.
//!
//! The calendar is the proleptic Gregorian one. Patterns such as `yyyy-MM-dd` are left to `java::datetime`.

mod interval;
mod parse;
mod print;
mod unit;
mod zone;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

pub(crate) use interval::parse_interval;
pub(crate) use parse::{
    Cursor, literal_type, parse_date, parse_local_timestamp, parse_time, parse_timestamp, parse_zoned, parse_zoned_time,
};
pub(crate) use print::{
    write_date, write_interval_day, write_interval_month, write_offset, write_padded, write_plain_date, write_time,
    write_timestamp, write_wall_clock, write_zoned, write_zoned_time,
};
pub(crate) use unit::Unit;
pub(crate) use zone::{Zone, Zoned};

use super::Type;
use crate::error::{Error, Kind, Result};

pub(crate) const MILLIS_PER_DAY: i64 = 86_400_000;
pub(crate) const MICROS_PER_DAY: i64 = MILLIS_PER_DAY * 1000;
pub(crate) const NANOS_PER_DAY: i64 = MICROS_PER_DAY * 1000;
pub(crate) const NANOS_PER_SECOND: i64 = 1_000_000_000;
pub(crate) const NANOS_PER_MILLI: i64 = 1_000_000;

/// Up to this many fractional digits, a timestamp without a zone is stored in microseconds.
pub(crate) const MICRO_DIGITS: u8 = 6;
/// The most fractional digits of any time or timestamp.
pub(crate) const MAX_PRECISION: u8 = 9;

impl Type {
    /// The fractional digits of a time or timestamp, and 0 for any other type.
    pub(crate) fn time_precision(&self) -> u8 {
        match self {
            Self::Time(digits) | Self::TimeTz(digits) | Self::Timestamp(digits) | Self::TimestampTz(digits) => *digits,
            _ => 0,
        }
    }
}

/// As on Athena, `try` does not catch this.
pub(crate) fn out_of_range() -> Error {
    Kind::GenericInternalError.error("the date or time is out of range")
}

#[inline]
pub(crate) fn date_of(days: i32) -> Result<NaiveDate> {
    NaiveDate::from_epoch_days(days).ok_or_else(out_of_range)
}

#[inline]
pub(crate) fn days_of(date: NaiveDate) -> i32 {
    date.to_epoch_days()
}

#[inline]
pub(crate) fn wall_of(micros: i64) -> Result<NaiveDateTime> {
    DateTime::from_timestamp_micros(micros).map(|instant| instant.naive_utc()).ok_or_else(out_of_range)
}

#[inline]
pub(crate) fn micros_of(wall: NaiveDateTime) -> i64 {
    wall.and_utc().timestamp_micros()
}

/// Nanoseconds since midnight.
pub(crate) fn nanos_of(time: NaiveTime) -> i64 {
    i64::from(time.num_seconds_from_midnight()) * NANOS_PER_SECOND + i64::from(time.nanosecond())
}

/// The nanoseconds between neighbouring values that have this many fractional digits.
#[inline]
pub(crate) fn tick(precision: u8) -> i64 {
    10_i64.pow(MAX_PRECISION.saturating_sub(precision).into())
}

/// Halves round towards the future, before 1970 too.
#[inline]
pub(crate) fn round_micros(micros: i64, precision: u8) -> i64 {
    round(micros, (tick(precision) / 1000).max(1))
}

/// A time that rounds up to midnight begins the day again.
pub(crate) fn round_time(nanos: i64, precision: u8) -> i64 {
    round(nanos, tick(precision)).rem_euclid(NANOS_PER_DAY)
}

#[inline]
fn round(value: i64, step: i64) -> i64 {
    let raised = value.saturating_add(step / 2);
    raised.saturating_sub(raised.rem_euclid(step))
}
