//! Date patterns in three languages, compiled once to the same steps: Joda-Time's, `java.time`'s and MySQL's.
//!
//! Names are English. Parsing follows Joda-Time, on which Trino builds its MySQL patterns too.

mod compile;
mod format;
mod parse;
mod settle;

use chrono::NaiveDateTime;

use crate::types::time::{Unit, Zone};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// A compiled pattern.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    steps: Vec<Step>,
    order: settle::Order,
}

/// What a text says. Fields that the pattern lacks are those of 1970-01-01 00:00.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Parsed {
    pub wall: NaiveDateTime,
    pub zone: Option<Zone>,
}

#[derive(Clone, Debug)]
enum Step {
    Literal(String),
    /// Printed in at least `width` digits, and read from `least` to `most` digits.
    Number {
        field: Field,
        width: usize,
        least: usize,
        most: usize,
    },
    /// The last two digits of a year in the century from `first`. If `lenient`, a whole year is read too.
    ShortYear {
        field: Field,
        first: i64,
        lenient: bool,
    },
    Fraction {
        width: usize,
        most: usize,
    },
    Name {
        field: Field,
        full: bool,
    },
    Offset {
        separator: &'static str,
        zero: Option<&'static str>,
    },
    ZoneId,
    ZoneName {
        full: bool,
    },
}

impl Step {
    fn field(&self) -> Option<Field> {
        match self {
            Self::Number { field, .. } | Self::ShortYear { field, .. } | Self::Name { field, .. } => Some(*field),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Field {
    Era,
    Century,
    Year,
    YearOfEra,
    WeekYear,
    Month,
    Week,
    DayOfYear,
    Day,
    Weekday,
    HalfDay,
    /// 0 to 23.
    Hour,
    /// 1 to 24.
    ClockHour,
    /// 0 to 11.
    HalfDayHour,
    /// 1 to 12.
    HalfDayClockHour,
    Minute,
    Second,
}

impl Field {
    fn unit(self) -> Unit {
        match self {
            Self::Era | Self::Century | Self::Year | Self::YearOfEra | Self::WeekYear => Unit::Year,
            Self::Month => Unit::Month,
            Self::Week => Unit::Week,
            Self::DayOfYear | Self::Day | Self::Weekday => Unit::Day,
            Self::HalfDay | Self::Hour | Self::ClockHour | Self::HalfDayHour | Self::HalfDayClockHour => Unit::Hour,
            Self::Minute => Unit::Minute,
            Self::Second => Unit::Second,
        }
    }

    /// Each value with its full name. The short name is the first three letters.
    fn names(self) -> impl Iterator<Item = (i64, &'static str)> {
        let (first, names): (i64, &[&str]) = match self {
            Self::Month => (1, &MONTHS),
            Self::Weekday => (1, &WEEKDAYS),
            Self::HalfDay => (0, &["AM", "PM"]),
            _ => (0, &["BC", "AD"]),
        };
        (first..).zip(names.iter().copied())
    }
}

fn short(name: &str) -> &str {
    name.get(..3).unwrap_or(name)
}

impl Pattern {
    /// The smallest unit that the pattern shows, if it shows any.
    pub fn finest(&self) -> Option<Unit> {
        let unit = |step: &Step| match step {
            Step::Fraction { .. } => Some(Unit::Millisecond),
            _ => step.field().map(Field::unit),
        };
        self.steps.iter().filter_map(unit).min()
    }

    pub fn shows_zone(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Offset { .. } | Step::ZoneId | Step::ZoneName { .. }))
    }
}
