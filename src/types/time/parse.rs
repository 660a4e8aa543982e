//! Reads the text of Trino's literals and casts. `None` means that the text has another form; nothing is trimmed.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};

use super::{MAX_PRECISION, MICROS_PER_DAY, NANOS_PER_DAY, NANOS_PER_SECOND, Zone, Zoned, days_of, micros_of, tick};
use crate::error::{Error, Kind, Result};
use crate::types::Type;

/// The part of a text that is still to be read.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    pub fn new(text: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self(text.as_ref())
    }

    pub fn rest(self) -> &'a [u8] {
        self.0
    }

    pub fn end(self) -> Option<()> {
        self.0.is_empty().then_some(())
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        self.expect(byte).is_some()
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Option<()> {
        self.0 = self.0.strip_prefix(&[byte])?;
        Some(())
    }

    /// Takes this text, in any case.
    #[inline]
    pub fn word(&mut self, word: &str) -> Option<()> {
        let (head, rest) = self.0.split_at_checked(word.len())?;
        head.eq_ignore_ascii_case(word.as_bytes()).then(|| self.0 = rest)
    }

    /// 1 or -1.
    pub fn sign(&mut self) -> Option<i64> {
        if self.eat(b'-') { Some(-1) } else { self.expect(b'+').map(|()| 1) }
    }

    #[inline]
    pub fn digits(&mut self, most: usize) -> &'a [u8] {
        let (digits, rest) = self.0.split_at(self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count());
        self.0 = rest;
        digits
    }

    /// Takes as many digits as it may, and never more than fit in the result.
    #[inline]
    pub fn number(&mut self, least: usize, most: usize) -> Option<i64> {
        let digits = self.digits(most.min(18));
        (digits.len() >= least).then(|| value(digits))
    }

    /// The digits after a point, as nanoseconds. Finer ones are dropped.
    #[inline]
    pub fn fraction(&mut self, most: usize) -> Option<i64> {
        let digits = self.digits(most);
        (!digits.is_empty()).then(|| nanos(digits))
    }

    /// `+hh`, `+hhmm` or `+hh:mm`, and perhaps zero seconds.
    pub fn offset_minutes(&mut self) -> Option<i64> {
        let (sign, hours) = (self.sign()?, self.number(2, 2)?);
        let colon = self.eat(b':');
        if !colon && !self.0.first().is_some_and(u8::is_ascii_digit) {
            return Some(sign * hours * 60);
        }
        let minutes = self.number(2, 2).filter(|minutes| *minutes < 60)?;
        self.word(if colon { ":00" } else { "00" });
        Some(sign * (hours * 60 + minutes))
    }

    #[inline]
    fn date(&mut self, least_year_digits: usize) -> Option<NaiveDate> {
        let year = self.sign().unwrap_or(1) * self.number(least_year_digits, 9)?;
        let month = self.expect(b'-').and(self.number(1, 2))?;
        let day = self.expect(b'-').and(self.number(1, 2))?;
        NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32)
    }

    /// Whole seconds since midnight, and the digits of the fraction.
    #[inline]
    fn clock(&mut self) -> Option<Clock<'a>> {
        let hour = self.number(1, 2).filter(|hour| *hour < 24)?;
        let minute = self.expect(b':').and(self.number(1, 2)).filter(|minute| *minute < 60)?;
        let mut clock = Clock { seconds: hour * 3600 + minute * 60, fraction: &[] };
        if self.eat(b':') {
            clock.seconds += self.number(1, 2).filter(|second| *second < 60)?;
            if self.eat(b'.') {
                clock.fraction = Some(self.digits(usize::MAX)).filter(|digits| !digits.is_empty())?;
            }
        }
        Some(clock)
    }

    /// Leaves any zone unread.
    #[inline]
    fn timestamp(&mut self) -> Option<(NaiveDate, Clock<'a>)> {
        let date = self.date(4)?;
        if !self.0.is_empty() {
            self.expect(b' ')?;
        }
        Some((date, if self.0.first().is_some_and(u8::is_ascii_digit) { self.clock()? } else { Clock::default() }))
    }

    /// All that follows a time: nothing, which is UTC, or `+hh:mm`.
    fn zone_of_time(self) -> Option<Zone> {
        match self.0.trim_ascii_start() {
            [] => Some(Zone::UTC),
            offset @ [_, _, _, b':', _, _] => Zone::from_minutes(Self(offset).offset_minutes()?),
            _ => None,
        }
    }

    fn zone(self) -> Option<Zone> {
        if self.0.is_empty() { Some(Zone::UTC) } else { Zone::named(str::from_utf8(self.0.trim_ascii_start()).ok()?) }
    }
}

#[inline]
fn value(digits: &[u8]) -> i64 {
    digits.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0'))
}

#[inline]
fn nanos(fraction: &[u8]) -> i64 {
    let kept = &fraction[..fraction.len().min(MAX_PRECISION.into())];
    value(kept) * tick(kept.len() as u8)
}

#[derive(Default)]
struct Clock<'a> {
    seconds: i64,
    fraction: &'a [u8],
}

impl Clock<'_> {
    fn second_on(&self, date: NaiveDate) -> NaiveDateTime {
        date.and_time(NaiveTime::MIN + TimeDelta::seconds(self.seconds))
    }

    /// Since midnight. Rounding may make it a whole day.
    #[inline]
    fn nanos(&self, precision: u8) -> i64 {
        let (kept, dropped) = self.fraction.split_at(self.fraction.len().min(precision.into()));
        let carry = if dropped.first().is_some_and(|digit| *digit >= b'5') { tick(precision) } else { 0 };
        self.seconds * NANOS_PER_SECOND + nanos(kept) + carry
    }
}

/// `y-m-d`, as days since 1970.
#[inline]
pub(crate) fn parse_date(text: impl AsRef<[u8]>) -> Option<i32> {
    let mut text = Cursor::new(&text);
    let date = text.date(1)?;
    text.end().map(|()| days_of(date))
}

/// `h:m[:s[.f]]`, as nanoseconds since midnight.
pub(crate) fn parse_time(text: impl AsRef<[u8]>, precision: u8) -> Option<i64> {
    let mut text = Cursor::new(&text);
    let clock = text.clock()?;
    text.end().map(|()| clock.nanos(precision) % NANOS_PER_DAY)
}

/// A time and its offset, as a packed [`Zoned`].
pub(crate) fn parse_zoned_time(text: &str, precision: u8) -> Option<i128> {
    let mut text = Cursor::new(text);
    let nanos = text.clock()?.nanos(precision);
    Some(Zoned::time(nanos, text.zone_of_time()?).pack())
}

/// `yyyy-m-d[ h:m[:s[.f]]]`, as microseconds since 1970.
#[inline]
pub(crate) fn parse_timestamp(text: impl AsRef<[u8]>, precision: u8) -> Option<i64> {
    let mut text = Cursor::new(&text);
    let (date, clock) = text.timestamp()?;
    text.end().map(|()| i64::from(days_of(date)) * MICROS_PER_DAY + clock.nanos(precision) / 1000)
}

/// As [`parse_timestamp`], but a zone may follow: the result is then the wall clock there.
pub(crate) fn parse_local_timestamp(text: &str, precision: u8) -> Option<i64> {
    parse_timestamp(text, precision).or_else(|| Zoned::unpack(parse_zoned(text, precision)?).wall().ok().map(micros_of))
}

/// A timestamp and its zone, which is UTC if none is written, as a packed [`Zoned`].
pub(crate) fn parse_zoned(text: impl AsRef<[u8]>, precision: u8) -> Option<i128> {
    let mut text = Cursor::new(&text);
    let (date, clock) = text.timestamp()?;
    let mut value = Zoned::from_wall(clock.second_on(date), text.zone()?).checked().ok()?;
    value.nanos += i128::from(Clock { seconds: 0, ..clock }.nanos(precision));
    Some(value.pack())
}

/// The type of a TIMESTAMP or TIME literal, which has as much precision as its text has digits.
pub(crate) fn literal_type(literal: &str, is_time: bool) -> Result<Type> {
    let name = if is_time { "TIME" } else { "TIMESTAMP" };
    let malformed = || Kind::InvalidLiteral.error(format!("'{literal}' is not a valid {name} literal"));
    let mut text = Cursor::new(literal);
    let read = if is_time { text.clock().map(|clock| (NaiveDate::default(), clock)) } else { text.timestamp() };
    let (date, clock) = read.ok_or_else(malformed)?;
    let zone = if is_time { text.zone_of_time() } else { text.zone() };
    zone.and_then(|zone| zone.offset_of(clock.second_on(date))).ok_or_else(malformed)?;
    let precision = u8::try_from(clock.fraction.len()).ok().filter(|digits| *digits <= 12).ok_or_else(malformed)?;
    let ty = match (is_time, !text.rest().trim_ascii().is_empty()) {
        (true, true) => Type::TimeTz(precision),
        (true, false) => Type::Time(precision),
        (false, true) => Type::TimestampTz(precision),
        (false, false) => Type::Timestamp(precision),
    };
    if precision > MAX_PRECISION { Err(Error::unsupported(ty)) } else { Ok(ty) }
}
