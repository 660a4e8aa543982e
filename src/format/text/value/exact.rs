//! How people spell values, for strict tables: many forms are read, but none that would lose or invent anything.
//!
//! The crawler chooses types with these same functions, so what it saw in its sample always reads back.

use std::borrow::Cow;

use chrono::{Month, NaiveDate};
use smallvec::SmallVec;

use crate::error::Result;
use crate::format::text::plan::{Settings, property};
use crate::types::number;
use crate::types::time::{Cursor, MICROS_PER_DAY, days_of};

/// No double has more significant digits, even when written out in full.
const MAX_DOUBLE_DIGITS: usize = 767;

/// What settles the forms that could mean two things, such as `1,234` and `01/02/2031`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Spelling {
    #[default]
    Plain,
    /// `1.234,5`
    DecimalComma,
    /// `1,234.5`
    DecimalPoint,
    DayFirst,
    MonthFirst,
}

impl Spelling {
    const ALL: [Self; 5] = [Self::Plain, Self::DecimalComma, Self::DecimalPoint, Self::DayFirst, Self::MonthFirst];

    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::DecimalComma => "decimal comma",
            Self::DecimalPoint => "decimal point",
            Self::DayFirst => "day first",
            Self::MonthFirst => "month first",
        }
    }

    pub fn of(settings: Settings, column: &str) -> Result<Self> {
        let keys = [column, settings.former_name(column)].map(|name| format!("{}{name}", property::SPELLING));
        let Some((key, name)) = keys.iter().find_map(|key| Some((key, settings.get(key)?))) else {
            return Ok(Self::Plain);
        };
        let known = Self::ALL.into_iter().find(|spelling| spelling.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| settings.invalid(key, "'decimal comma', 'decimal point', 'day first' or 'month first'"))
    }

    /// A number as a program would write it. One with a leading zero is a code, not a number.
    pub fn number(self, text: &str) -> Option<Cow<'_, str>> {
        let (point, group) = match self {
            Self::DecimalComma => (',', Some('.')),
            Self::DecimalPoint => ('.', Some(',')),
            _ => ('.', None),
        };
        let unsigned = text.strip_prefix(['-', '\u{2212}']).unwrap_or(text);
        let (whole, rest) = unsigned.split_at(unsigned.find([point, 'e', 'E']).unwrap_or(unsigned.len()));
        let is_mark = |c| group.is_some_and(|group| [group, ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'].contains(&c));
        let mut groups = whole.split(is_mark);
        let first = groups.next()?;
        let is_grouped = first.len() < whole.len();
        let is_valid = whole.chars().all(|c| c.is_ascii_digit() || is_mark(c))
            && groups.all(|group| group.len() == 3)
            && (!is_grouped || (1..=3).contains(&first.len()))
            && (whole == "0" || !whole.starts_with('0'))
            && rest.chars().all(|c| c.is_ascii_digit() || [point, 'e', 'E', '+', '-'].contains(&c));
        is_valid.then(|| match is_grouped || point == ',' || text.starts_with('\u{2212}') {
            true => {
                let sign = if unsigned.len() < text.len() { "-" } else { "" };
                format!("{sign}{}{}", whole.replace(is_mark, ""), rest.replace(',', ".")).into()
            }
            false => text.into(),
        })
    }

    pub fn integer(self, text: &str) -> Option<i64> {
        self.number(text)?.parse().ok()
    }

    /// Unless digits would be lost.
    pub fn double(self, text: &str) -> Option<f64> {
        self.nearest_double(text).filter(|value| spells_double(text, *value))
    }

    /// Whether the text is a number with more digits than a double holds.
    pub fn overfills_double(self, text: &str) -> bool {
        self.nearest_double(text).is_some_and(|value| !spells_double(text, value))
    }

    /// A whole number too long to be held exactly is an id, not a quantity.
    fn nearest_double(self, text: &str) -> Option<f64> {
        if matches!(text, "NaN" | "Infinity" | "-Infinity") {
            return number::parse_double(text);
        }
        let number = self.number(text)?;
        let value: f64 = number.parse().ok()?;
        let is_exact = value.abs() < (1_u64 << f64::MANTISSA_DIGITS) as f64 || number.contains(['.', 'e', 'E']);
        (is_exact && value.is_finite()).then_some(value)
    }

    /// As days.
    pub fn date(self, text: &str) -> Option<i64> {
        let mut text = Cursor::new(text);
        let days = self.days(&mut text)?;
        text.end().map(|()| days)
    }

    /// A date, then perhaps a time and its offset, as microseconds in UTC.
    pub fn timestamp(self, text: &str) -> Option<i64> {
        let mut text = Cursor::new(text);
        let midnight = self.days(&mut text)? * MICROS_PER_DAY;
        if text.end().is_some() {
            return Some(midnight);
        }
        [", ", " ", "T", ":"].into_iter().find_map(|joint| text.word(joint))?;
        let mut hour = text.number(1, 2).filter(|hour| *hour < 24)?;
        let minute = text.expect(b':').and(text.number(2, 2)).filter(|minute| *minute < 60)?;
        let (mut second, mut nanos) = (0, 0);
        if text.eat(b':') {
            second = text.number(2, 2).filter(|second| *second < 60)?;
            nanos = if text.eat(b'.') || text.eat(b',') { text.fraction(9)? } else { 0 };
        }
        let blanks = |text: &mut Cursor| text.word(" ").or_else(|| text.word("\u{202f}"));
        blanks(&mut text);
        if let Some(half) = ["AM", "PM"].into_iter().position(|half| text.word(half).is_some()) {
            hour = Some(hour).filter(|hour| (1..=12).contains(hour))? % 12 + 12 * half as i64;
            blanks(&mut text);
        }
        ["Z", "UTC", "GMT"].into_iter().find_map(|zone| text.word(zone));
        let offset = if text.end().is_some() { 0 } else { text.offset_minutes().filter(|m| m.abs() <= 18 * 60)? };
        text.end().map(|()| midnight + ((hour * 60 + minute - offset) * 60 + second) * 1_000_000 + nanos / 1000)
    }

    /// The year has four digits, and comes first or last.
    fn days(self, text: &mut Cursor) -> Option<i64> {
        let first = DatePart::read(text)?;
        let mark = [". ", "-", "/", ".", " "].into_iter().find(|mark| text.word(mark).is_some())?;
        let second = DatePart::read(text)?;
        let is_named = [first, second].iter().any(|part| matches!(part, DatePart::Month(_)));
        if is_named {
            [", ", mark, " "].into_iter().find_map(|mark| text.word(mark))?;
        } else {
            text.word(mark).filter(|()| mark != " ")?;
        }
        let (year, month, day) = match (first, second, DatePart::read(text)?, self) {
            (DatePart::Year(year), DatePart::Short(month) | DatePart::Month(month), DatePart::Short(day), _)
            | (DatePart::Short(day), DatePart::Month(month), DatePart::Year(year), _)
            | (DatePart::Month(month), DatePart::Short(day), DatePart::Year(year), _)
            | (DatePart::Short(day), DatePart::Short(month), DatePart::Year(year), Self::DayFirst)
            | (DatePart::Short(month), DatePart::Short(day), DatePart::Year(year), Self::MonthFirst) => {
                (year, month, day)
            }
            _ => return None,
        };
        NaiveDate::from_ymd_opt(year, month, day).map(|date| days_of(date).into())
    }
}

/// The significant digits of a number.
fn digits(number: &str) -> SmallVec<u8, 24> {
    let mantissa = number.bytes().take_while(|byte| !matches!(byte, b'e' | b'E'));
    let mut digits: SmallVec<_, _> = mantissa.filter(u8::is_ascii_digit).skip_while(|digit| *digit == b'0').collect();
    while digits.last() == Some(&b'0') {
        digits.pop();
    }
    digits
}

/// Whether text is a double's shortest spelling, or one to a fixed length, as `%.17g` gives.
fn spells_double(text: &str, value: f64) -> bool {
    if text.len() <= f64::DIGITS as usize {
        return true;
    }
    let written = digits(text);
    let places = written.len().saturating_sub(1).min(MAX_DOUBLE_DIGITS);
    written == digits(ryu::Buffer::new().format(value)) || written == digits(&format!("{value:.places$e}"))
}

#[derive(Clone, Copy)]
enum DatePart {
    Year(i32),
    /// One or two digits.
    Short(u32),
    /// By its English name.
    Month(u32),
}

impl DatePart {
    fn read(text: &mut Cursor) -> Option<Self> {
        let letters = text.rest().iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        if letters > 0 {
            let name = str::from_utf8(&text.rest()[..letters]).ok()?;
            return text.word(name).and(name.parse::<Month>().ok()).map(|month| Self::Month(month.number_from_month()));
        }
        let digits = str::from_utf8(text.digits(5)).ok()?;
        match digits.len() {
            1 | 2 => digits.parse().ok().map(Self::Short),
            4 => digits.parse().ok().map(Self::Year),
            _ => None,
        }
    }
}
