//! Trino's text for each kind of value. Printing never fails, whatever number a file held.

use chrono::{Datelike, NaiveDate};

use super::{MICROS_PER_DAY, MILLIS_PER_DAY, NANOS_PER_DAY, NANOS_PER_MILLI, NANOS_PER_SECOND, Zoned, tick};

/// The calendar repeats after 400 years.
const DAYS_PER_CYCLE: i64 = 146_097;

/// Zeros fill the width, after any minus sign.
#[inline]
pub(crate) fn write_padded(out: &mut String, number: i64, width: usize) {
    if width == 2 && (0..100).contains(&number) {
        out.push(char::from(b'0' + number as u8 / 10));
        return out.push(char::from(b'0' + number as u8 % 10));
    }
    if number < 0 {
        out.push('-');
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number.unsigned_abs());
    out.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
    out.push_str(digits);
}

/// A year of five digits has a plus sign.
pub(crate) fn write_date(out: &mut String, days: i32) {
    write_day(out, days.into(), "+");
}

/// As a cast to varchar writes it, with no plus sign.
pub(crate) fn write_plain_date(out: &mut String, days: i32) {
    write_day(out, days.into(), "");
}

fn write_day(out: &mut String, days: i64, before_long_year: &str) {
    let date = NaiveDate::from_epoch_days(days.rem_euclid(DAYS_PER_CYCLE) as i32).unwrap_or_default();
    let year = i64::from(date.year()) + days.div_euclid(DAYS_PER_CYCLE) * 400;
    if year > 9999 {
        out.push_str(before_long_year);
    }
    write_padded(out, year, 4);
    for part in [date.month(), date.day()] {
        out.push('-');
        write_padded(out, part.into(), 2);
    }
}

pub(crate) fn write_time(out: &mut String, nanos: i64, precision: u8) {
    let seconds = nanos / NANOS_PER_SECOND;
    write_padded(out, seconds / 3600, 2);
    for part in [seconds / 60 % 60, seconds % 60] {
        out.push(':');
        write_padded(out, part, 2);
    }
    if precision > 0 {
        out.push('.');
        write_padded(out, nanos % NANOS_PER_SECOND / tick(precision), precision.into());
    }
}

pub(crate) fn write_timestamp(out: &mut String, micros: i64, precision: u8) {
    write_day(out, micros.div_euclid(MICROS_PER_DAY), "+");
    out.push(' ');
    write_time(out, micros.rem_euclid(MICROS_PER_DAY) * 1000, precision);
}

/// A packed [`Zoned`] without its zone.
pub(crate) fn write_wall_clock(out: &mut String, packed: i128, precision: u8) {
    let wall = Zoned::unpack(packed).local();
    write_day(out, wall.nanos.div_euclid(NANOS_PER_DAY.into()) as i64, "+");
    out.push(' ');
    write_time(out, wall.time_of_day(), precision);
}

pub(crate) fn write_zoned(out: &mut String, packed: i128, precision: u8) {
    write_wall_clock(out, packed, precision);
    out.push(' ');
    Zoned::unpack(packed).zone.write(out);
}

pub(crate) fn write_zoned_time(out: &mut String, packed: i128, precision: u8) {
    let value = Zoned::unpack(packed);
    write_time(out, value.time_of_day(), precision);
    write_offset(out, value.offset().unwrap_or_default(), ":");
}

/// Hours and minutes ahead of UTC, always with a sign.
pub(crate) fn write_offset(out: &mut String, seconds: i32, separator: &str) {
    out.push(if seconds < 0 { '-' } else { '+' });
    let minutes = i64::from(seconds.unsigned_abs() / 60);
    write_padded(out, minutes / 60, 2);
    out.push_str(separator);
    write_padded(out, minutes % 60, 2);
}

pub(crate) fn write_interval_day(out: &mut String, millis: i64) {
    if millis < 0 {
        out.push('-');
    }
    write_padded(out, (millis / MILLIS_PER_DAY).abs(), 1);
    out.push(' ');
    write_time(out, (millis % MILLIS_PER_DAY).abs() * NANOS_PER_MILLI, 3);
}

pub(crate) fn write_interval_month(out: &mut String, months: i32) {
    if months < 0 {
        out.push('-');
    }
    write_padded(out, (months / 12).abs().into(), 1);
    out.push('-');
    write_padded(out, (months % 12).abs().into(), 1);
}
