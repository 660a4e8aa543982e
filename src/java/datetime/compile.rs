//! What each letter of each pattern language means.

use chrono::{Datelike, Utc};
use itertools::Itertools;

use super::settle::Order;
use super::{Field, Pattern, Step};
use crate::error::{Error, Kind, Result};

const MOST_YEAR_DIGITS: usize = 9;

enum Token {
    Text(String),
    /// A letter, and how often it is repeated.
    Run(char, usize),
}

impl Pattern {
    /// The language of `format_datetime`, `parse_datetime` and `timestamp.formats`.
    pub fn joda(pattern: &str) -> Result<Self> {
        Self::lettered(pattern, joda_step)
    }

    /// The language of `DateTimeFormatter`, which partition projection uses.
    pub fn java(pattern: &str) -> Result<Self> {
        Self::lettered(pattern, java_step)
    }

    fn lettered(pattern: &str, step: fn(char, usize, bool) -> Option<Step>) -> Result<Self> {
        let tokens = tokens(pattern);
        let steps = tokens.iter().enumerate().map(|(at, token)| match token {
            Token::Text(text) => Ok(Step::Literal(text.clone())),
            Token::Run(letter, count) => step(*letter, *count, tokens.get(at + 1).is_some_and(is_number))
                .ok_or_else(|| unknown(&letter.to_string().repeat(*count), pattern)),
        });
        Self::of(steps.try_collect()?)
    }

    fn of(steps: Vec<Step>) -> Result<Self> {
        if steps.is_empty() {
            return Err(Kind::InvalidFunctionArgument.error("the date pattern is empty"));
        }
        let has_fraction = steps.iter().any(|step| matches!(step, Step::Fraction { .. }));
        Ok(Self { order: Order::of(steps.iter().filter_map(Step::field), has_fraction), steps })
    }

    /// The language of `date_format` and `date_parse`.
    pub fn mysql(pattern: &str) -> Result<Self> {
        let (mut steps, mut characters) = (Vec::new(), pattern.chars());
        while let Some(character) = characters.next() {
            match if character == '%' { characters.next() } else { None } {
                Some('r') => steps.extend(Self::mysql("%h:%i:%s %p")?.steps),
                Some('T') => steps.extend(Self::mysql("%H:%i:%s")?.steps),
                Some(code @ ('D' | 'U' | 'u' | 'V' | 'w' | 'X')) => return Err(unknown(&format!("%{code}"), pattern)),
                Some(code) => steps.push(mysql_step(code)),
                None if character == '%' => {}
                None => steps.push(Step::Literal(character.into())),
            }
        }
        Self::of(steps)
    }
}

fn unknown(part: &str, pattern: &str) -> Error {
    let error =
        Kind::InvalidFunctionArgument.error(format!("`{part}` is not supported in the date pattern '{pattern}'"));
    match part.chars().next() {
        Some('%') => error,
        Some('Y') => error.hint("`Y` is the year of the week; the calendar year is `y`"),
        _ => error.hint("put letters that stand for themselves in single quotes"),
    }
}

fn tokens(pattern: &str) -> Vec<Token> {
    let (mut tokens, mut characters, mut quoted) = (Vec::new(), pattern.chars().peekable(), false);
    while let Some(character) = characters.next() {
        if character == '\'' && characters.next_if_eq(&'\'').is_none() {
            quoted = !quoted;
        } else if character.is_ascii_alphabetic() && !quoted {
            tokens.push(Token::Run(character, 1 + characters.peeking_take_while(|next| *next == character).count()));
        } else if let Some(Token::Text(text)) = tokens.last_mut() {
            text.push(character);
        } else {
            tokens.push(Token::Text(character.into()));
        }
    }
    tokens
}

fn is_number(token: &Token) -> bool {
    matches!(token, Token::Run(letter, count) if "cCxyYdhHmsSeDFwWkK".contains(*letter) || (*letter == 'M' && *count <= 2))
}

fn number(field: Field, width: usize, most: usize) -> Step {
    Step::Number { field, width, least: 1, most: most.max(width) }
}

/// A year that a number follows takes only as many digits as it has letters.
fn year(field: Field, count: usize, before_number: bool) -> Step {
    number(field, count, if before_number { count } else { MOST_YEAR_DIGITS })
}

fn joda_step(letter: char, count: usize, before_number: bool) -> Option<Step> {
    Some(match letter {
        'x' | 'y' | 'Y' if count == 2 => Step::ShortYear {
            field: if letter == 'x' { Field::WeekYear } else { Field::Year },
            first: i64::from(Utc::now().year()) - 80,
            lenient: !before_number,
        },
        'x' => year(Field::WeekYear, count, before_number),
        'y' => year(Field::Year, count, before_number),
        'Y' => year(Field::YearOfEra, count, before_number),
        'C' => number(Field::Century, count, count),
        'w' => number(Field::Week, count, 2),
        'e' => number(Field::Weekday, count, 1),
        'z' => Step::ZoneName { full: count >= 4 },
        'Z' if count >= 3 => Step::ZoneId,
        'Z' => Step::Offset { separator: if count == 2 { ":" } else { "" }, zero: None },
        _ => return shared_step(letter, count),
    })
}

fn java_step(letter: char, count: usize, before_number: bool) -> Option<Step> {
    let step = match (letter, count) {
        ('y' | 'u', 2) => Step::ShortYear { field: Field::Year, first: 2000, lenient: false },
        ('y' | 'u', _) => year(Field::Year, count, before_number),
        ('M' | 'L' | 'E', 5..) => return None,
        ('L', _) => shared_step('M', count)?,
        ('V', 2) => Step::ZoneId,
        ('z', ..=3) => Step::ZoneName { full: false },
        ('Z', ..=3) | ('x', 2) => Step::Offset { separator: "", zero: None },
        ('x', 3) => Step::Offset { separator: ":", zero: None },
        ('X', 2) => Step::Offset { separator: "", zero: Some("Z") },
        ('X', 3) => Step::Offset { separator: ":", zero: Some("Z") },
        _ => shared_step(letter, count)?,
    };
    Some(match step {
        Step::Number { field, width, most, .. } => Step::Number { field, width, least: width, most },
        step => step,
    })
}

/// The letters on which Joda-Time and `java.time` agree.
fn shared_step(letter: char, count: usize) -> Option<Step> {
    let name = |field| Step::Name { field, full: count >= 4 };
    Some(match letter {
        'G' => name(Field::Era),
        'M' if count >= 3 => name(Field::Month),
        'E' => name(Field::Weekday),
        'a' => name(Field::HalfDay),
        'M' => number(Field::Month, count, 2),
        'D' => number(Field::DayOfYear, count, 3),
        'd' => number(Field::Day, count, 2),
        'H' => number(Field::Hour, count, 2),
        'k' => number(Field::ClockHour, count, 2),
        'K' => number(Field::HalfDayHour, count, 2),
        'h' => number(Field::HalfDayClockHour, count, 2),
        'm' => number(Field::Minute, count, 2),
        's' => number(Field::Second, count, 2),
        'S' => Step::Fraction { width: count.min(18), most: count.min(18) },
        _ => return None,
    })
}

fn mysql_step(code: char) -> Step {
    match code {
        'a' | 'W' => Step::Name { field: Field::Weekday, full: code == 'W' },
        'b' | 'M' => Step::Name { field: Field::Month, full: code == 'M' },
        'p' => Step::Name { field: Field::HalfDay, full: false },
        'Y' => number(Field::Year, 4, 4),
        'y' => Step::ShortYear { field: Field::Year, first: 1970, lenient: false },
        'x' => number(Field::WeekYear, 4, 4),
        'v' => number(Field::Week, 2, 2),
        'm' => number(Field::Month, 2, 2),
        'c' => number(Field::Month, 1, 2),
        'j' => number(Field::DayOfYear, 3, 3),
        'd' => number(Field::Day, 2, 2),
        'e' => number(Field::Day, 1, 2),
        'H' => number(Field::Hour, 2, 2),
        'k' => number(Field::Hour, 1, 2),
        'h' | 'I' => number(Field::HalfDayClockHour, 2, 2),
        'l' => number(Field::HalfDayClockHour, 1, 2),
        'i' => number(Field::Minute, 2, 2),
        's' | 'S' => number(Field::Second, 2, 2),
        'f' => Step::Fraction { width: 6, most: 9 },
        other => Step::Literal(other.into()),
    }
}
