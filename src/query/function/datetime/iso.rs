//! ISO 8601, read as leniently as Joda-Time reads it. Only the form with nanoseconds is strict.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Weekday};
use datafusion::arrow::array::ArrayRef;

use crate::error::{Error, Kind, Result};
use crate::query::function::{Args, invalid};
use crate::types::Type;
use crate::types::time::{
    Cursor, MICRO_DIGITS, NANOS_PER_MILLI, NANOS_PER_SECOND, Zone, Zoned, days_of, write_offset, write_plain_date,
    write_timestamp, write_wall_clock,
};

pub(super) fn read_date(a: &Args) -> Result<ArrayRef> {
    a.map1(|text: &str| {
        let mut rest = Cursor::new(text);
        date(&mut rest).filter(|_| rest.end().is_some()).map(days_of).ok_or_else(|| malformed(text, "date"))
    })
}

pub(super) fn read_timestamp(a: &Args) -> Result<ArrayRef> {
    a.map1(|text| Ok(timestamp(text).ok_or_else(|| malformed(text, "timestamp"))?.checked()?.pack()))
}

pub(super) fn read_nanos(a: &Args) -> Result<ArrayRef> {
    a.map1(|text| Ok(strict_timestamp(text).ok_or_else(|| malformed(text, "timestamp"))?.pack()))
}

fn malformed(text: &str, what: &str) -> Error {
    let error = invalid(format!("'{text}' is not an ISO 8601 {what}"));
    if text.trim().contains(' ') { error.hint("CAST reads a timestamp with a blank before its time") } else { error }
}

fn date(text: &mut Cursor) -> Option<NaiveDate> {
    let year = (text.sign().unwrap_or(1) * text.number(1, 9)?) as i32;
    let part = |text: &mut Cursor, most| if text.eat(b'-') { text.number(1, most) } else { Some(1) }.map(|n| n as u32);
    if text.word("-W").is_some() {
        let (week, day) = (text.number(1, 2)? as u32, part(text, 1)? as u8);
        return NaiveDate::from_isoywd_opt(year, week, Weekday::try_from(day.checked_sub(1)?).ok()?);
    }
    match text.rest() {
        [b'-', _, b'0'..=b'9', b'0'..=b'9', ..] => NaiveDate::from_yo_opt(year, part(text, 3)?),
        _ => NaiveDate::from_ymd_opt(year, part(text, 2)?, part(text, 2)?),
    }
}

/// Milliseconds since midnight. The last part written may have a fraction.
fn time(text: &mut Cursor) -> Option<i64> {
    let mut millis = 0;
    for (size, count) in [(3_600_000, 24), (60_000, 60), (1000, 60)] {
        millis += text.number(1, 2).filter(|part| *part < count)? * size;
        if text.eat(b'.') || text.eat(b',') {
            return Some(millis + text.fraction(9)? * size / NANOS_PER_SECOND);
        }
        if size == 1000 || !text.eat(b':') {
            break;
        }
    }
    Some(millis)
}

fn offset(text: &mut Cursor) -> Option<i64> {
    text.end().or_else(|| text.word("Z")).map(|()| 0).or_else(|| text.offset_minutes())
}

fn timestamp(text: &str) -> Option<Zoned> {
    let mut text = Cursor::new(text);
    let has_date = !matches!(text.rest(), [b'T' | b't', ..]);
    let day = if has_date { date(&mut text)? } else { DateTime::UNIX_EPOCH.date_naive() };
    text.end().or_else(|| text.word("T"))?;
    let millis = if has_date && !matches!(text.rest(), [b'0'..=b'9', ..]) { 0 } else { time(&mut text)? };
    let minutes = offset(&mut text)?;
    let zone = text.end().and(Zone::from_minutes(minutes))?;
    let instant = i64::from(days_of(day)) * 86_400_000 + millis - minutes * 60_000;
    Some(Zoned { nanos: i128::from(instant) * i128::from(NANOS_PER_MILLI), zone })
}

/// `2031-04-09T07:05[:00[.123456789]][+02:00[[Europe/Oslo]]]`
fn strict_timestamp(text: &str) -> Option<Zoned> {
    let (text, region) = match text.strip_suffix(']').and_then(|text| text.split_once('[')) {
        Some((text, region)) => (text, Some(Zone::named(region)?)),
        None => (text, None),
    };
    let mut text = Cursor::new(text);
    let year = text.number(4, 4)? as i32;
    let mut part = |separator| Some(text.word(separator).and_then(|()| text.number(2, 2))? as u32);
    let day = NaiveDate::from_ymd_opt(year, part("-")?, part("-")?)?;
    let mut wall = NaiveDateTime::new(day, NaiveTime::from_hms_opt(part("T")?, part(":")?, 0)?);
    if text.eat(b':') {
        wall += TimeDelta::seconds(text.number(2, 2).filter(|second| *second < 60)?);
        wall += TimeDelta::nanoseconds(text.expect(b'.').and_then(|()| text.fraction(9)).unwrap_or(0));
    }
    let has_colon = matches!(text.rest(), [] | [_] | [_, _, _, b':', ..]);
    let minutes = offset(&mut text).filter(|_| has_colon)?;
    let zone = text.end().and(region.or(Zone::from_minutes(minutes)))?;
    Some(Zoned::at_offset(wall, minutes as i32 * 60, zone))
}

/// Long enough for a year of six digits and a sign.
pub(super) fn text_type(types: &[Type]) -> Result<Type> {
    let (whole, precision) =
        (if matches!(types[0], Type::TimestampTz(_)) { 28 } else { 22 }, types[0].time_precision());
    Ok(Type::Varchar(Some(whole + u32::from(precision) + u32::from(precision > 0))))
}

fn join_with_t(out: &mut String) {
    if let Some(blank) = out.find(' ') {
        out.replace_range(blank..=blank, "T");
    }
}

pub(super) fn write(a: &Args) -> Result<ArrayRef> {
    let precision = a.types()[0].time_precision();
    match a.types()[0] {
        Type::Date => a.write1(|out, days| {
            write_plain_date(out, days);
            Ok(())
        }),
        Type::Timestamp(..=MICRO_DIGITS) => a.write1(|out, micros| {
            write_timestamp(out, micros, precision);
            join_with_t(out);
            Ok(())
        }),
        Type::Timestamp(_) => a.write1(|out, packed| {
            write_wall_clock(out, packed, precision);
            join_with_t(out);
            Ok(())
        }),
        _ => a.write1(|out, packed| write_zoned(out, Zoned::unpack(packed), precision)),
    }
}

fn write_zoned(out: &mut String, value: Zoned, precision: u8) -> Result<()> {
    let wall = value.wall()?;
    write_wall_clock(out, value.pack(), precision);
    join_with_t(out);
    match value.offset()? {
        0 => out.push('Z'),
        offset if offset % 60 == 0 => write_offset(out, offset, ":"),
        _ => {
            return Err(
                Kind::InvalidArguments.error(format!("ISO 8601 cannot write the offset of {} at {wall}", value.zone))
            );
        }
    }
    Ok(())
}
