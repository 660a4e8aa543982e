//! Turns the fields that a text names into one date and time, as Joda-Time does.
//!
//! It sets them on 1970-01-01 from the largest to the smallest, rounding down to the start of each, and then sets them
//! all again. So where fields overlap, as a week and a month do, the later one wins as far as it can.

use std::cmp::Reverse;

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Weekday};

use super::Field;

/// A leap year, so that any day of any month can be read without one.
const DEFAULT_YEAR: i32 = 2000;

/// The order in which a pattern's fields are set, each with its place among the values that a text gives.
#[derive(Clone, Debug)]
pub(super) struct Order {
    date: Vec<(Field, usize)>,
    time: Vec<(Field, usize)>,
    /// Whether the largest field is a month, a week or a day.
    lacks_year: bool,
    /// Whether setting the date's fields again can change it.
    is_set_twice: bool,
    ends_in_date: bool,
}

impl Order {
    pub fn of(fields: impl Iterator<Item = Field>, has_fraction: bool) -> Self {
        let mut fields: Vec<_> = fields.zip(0..).collect();
        fields.sort_by_key(|(field, _)| Reverse(field.size()));
        let (date, time): (Vec<_>, Vec<_>) =
            fields.into_iter().partition(|(field, _)| field.size() >= Field::Weekday.size());
        let lacks_year = date.first().is_some_and(|(field, _)| field.size() <= Field::Month.size());
        let is_plain = date.iter().map(|(field, _)| *field).eq([Field::Year, Field::Month, Field::Day]);
        Self { lacks_year, is_set_twice: !is_plain, ends_in_date: time.is_empty() && !has_fraction, date, time }
    }

    /// `None` if a value is out of its field's range.
    pub fn settle(&self, values: &[i32], nanos: u32) -> Option<NaiveDateTime> {
        let mut date = NaiveDate::from_yo_opt(if self.lacks_year { DEFAULT_YEAR } else { 1970 }, 1)?;
        for (field, at) in &self.date {
            date = field.start_of(field.set(date, values[*at])?)?;
        }
        if self.is_set_twice {
            date = self.set_again(date, values)?;
        }
        let mut clock = [0; 3];
        for (field, at) in &self.time {
            field.set_clock(&mut clock, values[*at].try_into().ok()?)?;
        }
        let [hour, minute, second] = clock;
        Some(date.and_time(NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)?))
    }

    fn set_again(&self, mut date: NaiveDate, values: &[i32]) -> Option<NaiveDate> {
        if self.lacks_year {
            date = with_year(date, DEFAULT_YEAR)?;
        }
        for (field, at) in &self.date {
            date = field.set(date, values[*at])?;
        }
        if let Some((last, _)) = self.date.last().filter(|_| self.ends_in_date) {
            date = last.start_of(date)?;
        }
        // The era BC has no first day, so something must have named a year in it.
        Some(date).filter(|date| date.year() > NaiveDate::MIN.year() + 1000)
    }
}

impl Field {
    /// The length of what the field divides, and of its own unit, in any measure that keeps their order.
    fn size(self) -> (u8, u8) {
        let [second, minute, hour, half_day, day, week, month, year, century, endless] =
            std::array::from_fn(|at| at as u8);
        match self {
            Self::Era => (endless, endless),
            Self::Century => (endless, century),
            Self::Year | Self::YearOfEra | Self::WeekYear => (endless, year),
            Self::Month => (year, month),
            Self::Week => (year, week),
            Self::DayOfYear => (year, day),
            Self::Day => (month, day),
            Self::Weekday => (week, day),
            Self::HalfDay => (day, half_day),
            Self::Hour | Self::ClockHour => (day, hour),
            Self::HalfDayHour | Self::HalfDayClockHour => (half_day, hour),
            Self::Minute => (hour, minute),
            Self::Second => (minute, second),
        }
    }

    #[inline]
    fn set(self, date: NaiveDate, value: i32) -> Option<NaiveDate> {
        let (count, year) = (value.unsigned_abs(), date.year());
        match self {
            Self::Era if (value == 1) == (year > 0) => Some(date),
            Self::Era => with_year(date, -year),
            Self::Century => with_year(date, value.checked_mul(100)?.checked_add(year.abs() % 100)? * sign(year)),
            Self::Year => with_year(date, value),
            Self::YearOfEra => with_year(date, if year > 0 { value } else { 1 - value }).filter(|_| value > 0),
            Self::WeekYear => {
                let in_week = |week| NaiveDate::from_isoywd_opt(value, week, date.weekday());
                in_week(date.iso_week().week()).or_else(|| in_week(52))
            }
            Self::Month => clamped(year, count, date.day()),
            Self::Week => NaiveDate::from_isoywd_opt(date.iso_week().year(), count, date.weekday()),
            Self::DayOfYear => date.with_ordinal(count),
            Self::Day => date.with_day(count),
            Self::Weekday if (1..=7).contains(&value) => {
                let days = i64::from(value) - i64::from(date.weekday().number_from_monday());
                date.checked_add_signed(TimeDelta::days(days))
            }
            _ => None,
        }
    }

    #[inline]
    fn start_of(self, date: NaiveDate) -> Option<NaiveDate> {
        match self {
            Self::Era if date.year() > 0 => NaiveDate::from_yo_opt(1, 1),
            Self::Era => Some(NaiveDate::MIN),
            Self::Century => NaiveDate::from_yo_opt(date.year() / 100 * 100, 1),
            Self::Year | Self::YearOfEra => date.with_ordinal(1),
            Self::WeekYear => NaiveDate::from_isoywd_opt(date.iso_week().year(), 1, Weekday::Mon),
            Self::Month => date.with_day(1),
            Self::Week => date.week(Weekday::Mon).checked_first_day(),
            _ => Some(date),
        }
    }

    #[inline]
    fn set_clock(self, [hour, minute, second]: &mut [u32; 3], value: u32) -> Option<()> {
        match (self, value) {
            (Self::HalfDay, _) => *hour = value * 12,
            (Self::Hour, 0..24) | (Self::ClockHour, 1..=24) => *hour = value % 24,
            (Self::HalfDayHour, 0..12) | (Self::HalfDayClockHour, 1..=12) => *hour = *hour / 12 * 12 + value % 12,
            (Self::Minute, 0..60) => *minute = value,
            (Self::Second, 0..60) => *second = value,
            _ => return None,
        }
        Some(())
    }
}

fn sign(year: i32) -> i32 {
    if year < 0 { -1 } else { 1 }
}

#[inline]
fn with_year(date: NaiveDate, year: i32) -> Option<NaiveDate> {
    date.with_year(year).or_else(|| clamped(year, date.month(), date.day()))
}

/// That day, or the last of a shorter month.
#[inline]
fn clamped(year: i32, month: u32, day: u32) -> Option<NaiveDate> {
    (day.min(28)..=day).rev().find_map(|day| NaiveDate::from_ymd_opt(year, month, day))
}
