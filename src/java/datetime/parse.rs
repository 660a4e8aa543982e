//! Reads a text by a pattern. As in Joda-Time, fields are set from the largest, and a smaller one may override.

use std::ops::RangeInclusive;

use chrono::{Datelike, NaiveDate, NaiveTime, TimeDelta};

use super::{Field, Parsed, Pattern, Step, short};
use crate::types::time::{Cursor, Zone};

/// The only zone names that Joda-Time reads.
const ZONE_NAMES: [(&str, &str); 11] = [
    ("UTC", "UTC"),
    ("UT", "UTC"),
    ("GMT", "UTC"),
    ("EST", "America/New_York"),
    ("EDT", "America/New_York"),
    ("CST", "America/Chicago"),
    ("CDT", "America/Chicago"),
    ("MST", "America/Denver"),
    ("MDT", "America/Denver"),
    ("PST", "America/Los_Angeles"),
    ("PDT", "America/Los_Angeles"),
];
const LONGEST_ZONE_ID: usize = 32;

#[derive(Default)]
struct Found {
    fields: [Option<i32>; Field::COUNT],
    nanos: u32,
    zone: Option<Zone>,
}

impl Pattern {
    /// `None` unless the whole text fits, and names a real date and time.
    pub fn parse(&self, text: &str) -> Option<Parsed> {
        let (mut text, mut found) = (Cursor::new(text), Found::default());
        self.steps.iter().try_for_each(|step| found.read(step, &mut text))?;
        text.end()?;
        Some(Parsed { wall: found.date()?.and_time(found.time()?), zone: found.zone })
    }
}

impl Found {
    #[inline]
    fn read(&mut self, step: &Step, text: &mut Cursor) -> Option<()> {
        match step {
            Step::Literal(literal) => text.word(literal)?,
            Step::Number { field, least, most, .. } => {
                let sign = if matches!(field, Field::Year | Field::WeekYear) { text.sign() } else { None };
                self.set(*field, sign.unwrap_or(1) * text.number(*least, *most)?)?;
            }
            Step::ShortYear { field, first, lenient } => {
                let sign = if *lenient { text.sign() } else { None };
                let before = text.rest().len();
                let year = if *lenient { text.number(1, 9)? } else { text.number(2, 2)? };
                let is_short = sign.is_none() && before - text.rest().len() == 2;
                self.set(
                    *field,
                    if is_short { first + (year - first).rem_euclid(100) } else { sign.unwrap_or(1) * year },
                )?;
            }
            Step::Fraction { most, .. } => self.nanos = text.fraction(*most)? as u32,
            Step::Name { field, .. } => {
                let (value, _) =
                    field.names().find(|(_, name)| text.word(name).or_else(|| text.word(short(name))).is_some())?;
                self.set(*field, value)?;
            }
            Step::Offset { .. } => {
                self.zone = Some(Zone::from_minutes(text.word("Z").map(|()| 0).or_else(|| text.offset_minutes())?)?);
            }
            Step::ZoneId => {
                text.rest().first().filter(|first| first.is_ascii_alphabetic())?;
                let mut names =
                    (1..=LONGEST_ZONE_ID).rev().filter_map(|end| str::from_utf8(text.rest().get(..end)?).ok());
                let (name, zone) = names.find_map(|name| Some((name, Zone::named(name)?)))?;
                self.zone = text.word(name).and(Some(zone));
            }
            Step::ZoneName { full } => {
                let (name, id) =
                    ZONE_NAMES.iter().find(|(name, _)| !full && text.rest().starts_with(name.as_bytes()))?;
                self.zone = text.word(name).and(Zone::named(id));
            }
        }
        Some(())
    }

    fn set(&mut self, field: Field, value: i64) -> Option<()> {
        self.fields[field as usize] = Some(value.try_into().ok()?);
        Some(())
    }

    fn get(&self, field: Field) -> Option<i32> {
        self.fields[field as usize]
    }

    /// `Some(None)` for an absent field, and `None` for one out of range.
    fn within(&self, field: Field, range: RangeInclusive<i32>) -> Option<Option<u32>> {
        self.get(field).map_or(Some(None), |value| range.contains(&value).then_some(Some(value as u32)))
    }

    fn year(&self) -> Option<i32> {
        let of_era = self.within(Field::YearOfEra, 1..=i32::MAX)?.map(|year| year as i32);
        let century = self.get(Field::Century).map(|century| century.saturating_mul(100));
        // With a leap year for the default, any day of any month can be read.
        let has_day =
            [Field::Month, Field::Week, Field::DayOfYear, Field::Day, Field::Weekday].map(|field| self.get(field));
        let default = if has_day.iter().any(Option::is_some) { 2000 } else { 1970 };
        Some(match (of_era, self.get(Field::Era)) {
            (Some(year), Some(0)) => 1 - year,
            _ => of_era.or(self.get(Field::Year)).or(self.get(Field::WeekYear)).or(century).unwrap_or(default),
        })
    }

    fn date(&self) -> Option<NaiveDate> {
        let mut date = NaiveDate::from_ymd_opt(self.year()?, self.within(Field::Month, 1..=12)?.unwrap_or(1), 1)?;
        let week = self.within(Field::Week, 1..=53)?;
        if week.is_some() || (self.get(Field::WeekYear).is_some() && self.get(Field::Month).is_none()) {
            let year = self.get(Field::WeekYear).unwrap_or(date.iso_week().year());
            date = NaiveDate::from_isoywd_opt(year, week.unwrap_or(1), chrono::Weekday::Mon)?;
        }
        let others = [Field::WeekYear, Field::Month, Field::DayOfYear, Field::Day];
        if let Some(week) = week.filter(|_| others.iter().all(|field| self.get(*field).is_none())) {
            // Joda-Time sets the year again, which shows when the week has moved the date into another one.
            let first = in_same_week(date, self.within(Field::Weekday, 1..=7)?.unwrap_or(1))?;
            let again = first.with_year(self.year()?).or_else(|| first.pred_opt()?.with_year(self.year()?))?;
            date = NaiveDate::from_isoywd_opt(again.iso_week().year(), week, chrono::Weekday::Mon)?;
        }
        if let Some(day) = self.within(Field::DayOfYear, 1..=366)? {
            date = date.with_ordinal(day)?;
        }
        if let Some(day) = self.within(Field::Day, 1..=31)? {
            date = date.with_day(day)?;
        }
        let Some(weekday) = self.within(Field::Weekday, 1..=7)? else { return Some(date) };
        let moved = in_same_week(date, weekday)?;
        if [Field::WeekYear, Field::Week, Field::DayOfYear, Field::Day].iter().any(|field| self.get(*field).is_some()) {
            return Some(moved);
        }
        // Joda-Time sets every field twice, which shows when the weekday has moved the date out of its month.
        let month = self.get(Field::Month).map_or(moved.month(), |_| date.month());
        let first = NaiveDate::from_ymd_opt(date.year(), month, 1)?;
        in_same_week(first.with_day(moved.day().min(first.num_days_in_month().into()))?, weekday)
    }

    fn time(&self) -> Option<NaiveTime> {
        let of_day = self.within(Field::Hour, 0..=23)?.or(self.within(Field::ClockHour, 1..=24)?.map(|hour| hour % 24));
        let hour = of_day.or(self.within(Field::HalfDay, 0..=1)?.map(|half| half * 12)).unwrap_or(0);
        let of_half = self.within(Field::HalfDayHour, 0..=11)?.or(self.within(Field::HalfDayClockHour, 1..=12)?);
        NaiveTime::from_hms_nano_opt(
            of_half.map_or(hour, |of_half| hour / 12 * 12 + of_half % 12),
            self.within(Field::Minute, 0..=59)?.unwrap_or(0),
            self.within(Field::Second, 0..=59)?.unwrap_or(0),
            self.nanos,
        )
    }
}

fn in_same_week(date: NaiveDate, weekday: u32) -> Option<NaiveDate> {
    date.checked_add_signed(TimeDelta::days(i64::from(weekday) - i64::from(date.weekday().number_from_monday())))
}
