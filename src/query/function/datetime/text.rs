//! Dates and durations to and from text.

use std::sync::LazyLock;

use chrono::NaiveDateTime;
use datafusion::arrow::array::ArrayRef;
use itertools::Itertools;
use regex::Regex;

use super::iso;
use crate::error::{Error, Result};
use crate::java::datetime::{Parsed, Pattern};
use crate::query::function::{Args, Function, cast, invalid, scalar};
use crate::types::Type;
use crate::types::time::{
    MICRO_DIGITS, MICROS_PER_DAY, Unit, Zone, Zoned, micros_of, parse_date, round_micros, wall_of,
};

type Compile = fn(&str) -> Result<Pattern>;

pub(crate) const FUNCTIONS: &[Function] = &[
    scalar("date(varchar) -> date", "The same as a cast to date.", cast::apply),
    scalar("date(timestamp(p)) -> date", "", cast::apply),
    scalar("date(timestamp(p) with time zone) -> date", "", cast::apply),
    scalar("date_format(timestamp(p), varchar) -> varchar", "Text by a MySQL pattern, such as '%Y-%m-%d'.", |a| {
        format(a, Pattern::mysql)
    }),
    scalar("date_format(timestamp(p) with time zone, varchar) -> varchar", "", |a| format(a, Pattern::mysql)),
    scalar("format_datetime(timestamp(p), varchar) -> varchar", "Text by a Joda pattern, such as 'yyyy-MM-dd'.", |a| {
        format(a, zoneless)
    }),
    scalar("format_datetime(timestamp(p) with time zone, varchar) -> varchar", "", |a| format(a, Pattern::joda)),
    scalar("date_parse(varchar, varchar) -> timestamp(3)", "Reads text by a MySQL pattern.", |a| {
        let mut patterns = a.memo(Pattern::mysql);
        a.map2(|text, pattern| {
            // Trino reads this one as a cast does, so its year may be longer.
            if pattern == "%Y-%m-%d" {
                return Ok(i64::from(parse_date(text).ok_or_else(|| misfit(text, pattern))?) * MICROS_PER_DAY);
            }
            let Parsed { wall, .. } = patterns.get(pattern)?.parse(text).ok_or_else(|| misfit(text, pattern))?;
            Ok(micros_of(wall).div_euclid(1000) * 1000)
        })
    }),
    scalar("parse_datetime(varchar, varchar) -> timestamp(3) with time zone", "Reads text by a Joda pattern.", |a| {
        let mut patterns = a.memo(Pattern::joda);
        a.map2(|text, pattern| {
            let Parsed { wall, zone } = patterns.get(pattern)?.parse(text).ok_or_else(|| misfit(text, pattern))?;
            existing(Unit::Millisecond.floor(wall)?, zone.unwrap_or_default())
        })
    }),
    scalar("from_iso8601_date(varchar) -> date", "Reads an ISO 8601 date, week date or ordinal date.", iso::read_date),
    scalar("from_iso8601_timestamp(varchar) -> timestamp(3) with time zone", "Reads ISO 8601.", iso::read_timestamp),
    scalar(
        "from_iso8601_timestamp_nanos(varchar) -> timestamp(9) with time zone",
        "Reads ISO 8601 to the nanosecond.",
        iso::read_nanos,
    ),
    scalar("to_iso8601(date) -> varchar(16)", "Text in ISO 8601.", iso::write),
    scalar("to_iso8601(timestamp(p)) -> varchar", "", iso::write).returning(iso::text_type),
    scalar("to_iso8601(timestamp(p) with time zone) -> varchar", "", iso::write).returning(iso::text_type),
    scalar("parse_duration(varchar) -> interval day to second", "Reads a length such as '1.5h'.", |a| {
        a.map1(|text| duration(text).ok_or_else(|| not_a_duration(text)))
    }),
    scalar("to_milliseconds(interval day to second) -> bigint", "The interval in milliseconds.", |a| a.array(0)),
    scalar("human_readable_seconds(double) -> varchar", "Seconds as weeks, days, hours, minutes and seconds.", |a| {
        a.map1(readable)
    }),
];

fn zoneless(pattern: &str) -> Result<Pattern> {
    let compiled = Some(Pattern::joda(pattern)?).filter(|compiled| !compiled.shows_zone());
    compiled.ok_or_else(|| {
        invalid(format!("the pattern '{pattern}' shows a time zone, and the timestamp has none"))
            .hint("give it one with `with_timezone`")
    })
}

/// Trino rounds to milliseconds first.
fn format(a: &Args, compile: Compile) -> Result<ArrayRef> {
    let mut patterns = a.memo(compile);
    match a.types()[0] {
        Type::Timestamp(..=MICRO_DIGITS) => a.write2(|out, micros, pattern| {
            patterns.get(pattern)?.format(out, wall_of(round_micros(micros, 3))?);
            Ok(())
        }),
        Type::TimestampTz(..=3) => {
            a.write2(|out, packed, pattern| patterns.get(pattern)?.format_zoned(out, Zoned::unpack(packed)))
        }
        _ => {
            a.write2(|out, packed, pattern| patterns.get(pattern)?.format_zoned(out, Zoned::unpack(packed).rounded(3)))
        }
    }
}

fn misfit(text: &str, pattern: &str) -> Error {
    invalid(format!("'{text}' is not a date of the form '{pattern}'"))
}

fn existing(wall: NaiveDateTime, zone: Zone) -> Result<i128> {
    let offset = zone.offset_of(wall).ok_or_else(|| invalid(format!("the clocks of {zone} skip {wall}")))?;
    Ok(Zoned::at_offset(wall, offset, zone).checked()?.pack())
}

fn duration(text: &str) -> Option<i64> {
    static FORM: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?-u)^\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*$").ok());
    let (_, [amount, unit]) = FORM.as_ref()?.captures(text)?.extract();
    let millis_each = match unit {
        "ns" => 1e-6,
        "us" => 1e-3,
        "ms" => 1.0,
        "s" => 1e3,
        "m" => 6e4,
        "h" => 3.6e6,
        "d" => 8.64e7,
        _ => return None,
    };
    let millis = (amount.parse::<f64>().ok()? * millis_each + 0.5).floor();
    (millis <= i64::MAX as f64).then_some(millis as i64)
}

fn not_a_duration(text: &str) -> Error {
    invalid(format!("'{text}' is not a duration")).hint("write a number and one of ns, us, ms, s, m, h and d")
}

fn readable(seconds: f64) -> Result<String> {
    if !seconds.is_finite() {
        return Err(invalid("the number of seconds must be finite"));
    }
    let total = seconds.abs().round() as i64;
    let parts = [
        (total / 604_800, "week"),
        (total / 86_400 % 7, "day"),
        (total / 3600 % 24, "hour"),
        (total / 60 % 60, "minute"),
        (total % 60, "second"),
    ];
    let shown = parts.into_iter().filter(|(count, unit)| *count > 0 || (total == 0 && *unit == "second"));
    Ok(shown.map(|(count, unit)| format!("{count} {unit}{}", if count == 1 { "" } else { "s" })).join(", "))
}
