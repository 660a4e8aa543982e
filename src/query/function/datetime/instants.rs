//! The statement's clock, Unix time and time zones.

use chrono::NaiveDateTime;
use datafusion::arrow::array::ArrayRef;

use crate::error::{Error, Result};
use crate::query::function::{Args, Function, Opt, Output, invalid, scalar, unchecked};
use crate::types::Type;
use crate::types::number::rescale;
use crate::types::time::{
    MICRO_DIGITS, NANOS_PER_MILLI, NANOS_PER_SECOND, Unit, Zone, Zoned, days_of, micros_of, nanos_of, out_of_range,
    wall_of,
};

pub(crate) const FUNCTIONS: &[Function] = &[
    scalar("now() -> timestamp(3) with time zone", "When the statement began.", now),
    scalar("current_timestamp() -> timestamp(3) with time zone", "The same as `now`; written with no brackets.", now),
    scalar("current_date() -> date", "Today in UTC; written with no brackets.", |a| {
        clock(a, |now| days_of(now.date()))
    }),
    scalar("localtimestamp() -> timestamp(3)", "`now` without its zone; written with no brackets.", |a| {
        clock(a, micros_of)
    }),
    scalar("localtime() -> time(3)", "The time of day in UTC; written with no brackets.", |a| {
        clock(a, |now| nanos_of(now.time()))
    }),
    scalar("current_time() -> time(3) with time zone", "`localtime` with its zone; written with no brackets.", |a| {
        clock(a, |now| Zoned::time(nanos_of(now.time()), Zone::UTC).pack())
    }),
    scalar("current_timezone() -> varchar", "Always 'UTC'.", |a| a.each(|_| Ok("UTC"))),
    scalar(
        "from_unixtime(double) -> timestamp(3) with time zone",
        "The instant this many seconds after 1970 began.",
        from_unix,
    ),
    scalar("from_unixtime(double, varchar) -> timestamp(3) with time zone", "", from_unix),
    scalar("from_unixtime(double, bigint, bigint) -> timestamp(3) with time zone", "", |a| {
        a.map3(|seconds, hours: i64, minutes: i64| {
            // Trino lets the sum wrap around, and checks its range only once it is an integer.
            let minutes = i32::try_from(hours.wrapping_mul(60).wrapping_add(minutes));
            after_epoch(seconds, offset(minutes.map_err(|_| unchecked("the offset is out of range"))?.into())?)
        })
    }),
    scalar(
        "from_unixtime_nanos(bigint) -> timestamp(9) with time zone",
        "The instant this many nanoseconds after 1970 began.",
        |a| a.map1(|nanos: i64| Ok(Zoned { nanos: nanos.into(), zone: Zone::UTC }.pack())),
    ),
    scalar("from_unixtime_nanos(decimal) -> timestamp(9) with time zone", "", |a| {
        let scale = a.types()[0].as_decimal().map_or(0, |(_, scale)| scale);
        a.map1(|digits| {
            Ok(Zoned { nanos: rescale(digits, scale, 0).ok_or_else(out_of_range)?, zone: Zone::UTC }.checked()?.pack())
        })
    }),
    scalar("to_unixtime(timestamp(p) with time zone) -> double", "Seconds since 1970 began.", to_unix),
    scalar(
        "at_timezone(timestamp(p) with time zone, varchar) -> timestamp(p) with time zone",
        "The same instant in another zone.",
        |a| {
            let mut zones = a.memo(Zone::require);
            a.map2(|packed, name| Ok(Zoned { zone: *zones.get(name)?, ..Zoned::unpack(packed) }.pack()))
        },
    ),
    scalar(
        "at_timezone(timestamp(p) with time zone, interval day to second) -> timestamp(p) with time zone",
        "",
        at_offset,
    ),
    scalar(
        "with_timezone(timestamp(p), varchar) -> timestamp(p) with time zone",
        "The instant at which a zone's clocks show this.",
        |a| {
            let mut zones = a.memo(Zone::require);
            let mut placed = |wall, name| Ok(Zoned::from_joda_wall(wall, *zones.get(name)?)?.pack());
            match a.types()[0] {
                Type::Timestamp(..=MICRO_DIGITS) => a.map2(|micros, name| placed(wall_of(micros)?, name)),
                _ => a.map2(|packed, name| placed(Zoned::unpack(packed).utc()?, name)),
            }
        },
    ),
    scalar("$time_at_zone(time(p) with time zone, varchar) -> time(p) with time zone", "", |a| {
        // A time has no date, so a region stands for the offset that it has now.
        let mut zones = a.memo(|name| offset(i64::from(Zone::require(name)?.offset_at(a.now().naive_utc())) / 60));
        a.map2(|packed, name| Ok(Zoned { zone: *zones.get(name)?, ..Zoned::unpack(packed) }.pack()))
    }),
    scalar("$time_at_zone(time(p) with time zone, interval day to second) -> time(p) with time zone", "", at_offset),
    scalar("timezone_hour(timestamp(p) with time zone) -> bigint", "The hours of the zone's offset.", offset_hours),
    scalar("timezone_hour(time(p) with time zone) -> bigint", "", offset_hours),
    scalar(
        "timezone_minute(timestamp(p) with time zone) -> bigint",
        "The minutes of the zone's offset.",
        offset_minutes,
    ),
    scalar("timezone_minute(time(p) with time zone) -> bigint", "", offset_minutes),
];

fn clock<R: Output>(a: &Args, read: fn(NaiveDateTime) -> R) -> Result<ArrayRef> {
    let now = Unit::Millisecond.floor(a.now().naive_utc())?;
    a.each(|_| Ok(read(now)))
}

fn now(a: &Args) -> Result<ArrayRef> {
    clock(a, |now| Zoned::at_offset(now, 0, Zone::UTC).pack())
}

fn offset(minutes: i64) -> Result<Zone> {
    Zone::from_minutes(minutes).ok_or_else(|| invalid("a time zone's offset is at most 14 hours"))
}

fn at_offset(a: &Args) -> Result<ArrayRef> {
    a.map2(|packed, millis: i64| match millis % 60_000 {
        0 => Ok(Zoned { zone: offset(millis / 60_000)?, ..Zoned::unpack(packed) }.pack()),
        _ => Err(invalid("a time zone's offset is a whole number of minutes")),
    })
}

fn offset_hours(a: &Args) -> Result<ArrayRef> {
    a.map1(|packed| Ok(i64::from(Zoned::unpack(packed).offset()? / 3600)))
}

fn offset_minutes(a: &Args) -> Result<ArrayRef> {
    a.map1(|packed| Ok(i64::from(Zoned::unpack(packed).offset()? / 60 % 60)))
}

fn after_epoch(seconds: f64, zone: Zone) -> Result<i128> {
    let millis = seconds * 1000.0;
    let rounded = millis.floor() + f64::from(millis - millis.floor() >= 0.5);
    Ok(Zoned { nanos: i128::from(rounded as i64) * i128::from(NANOS_PER_MILLI), zone }.checked()?.pack())
}

/// Here alone, an unknown zone is a fault that `try` does not catch.
fn from_unix(a: &Args) -> Result<ArrayRef> {
    let mut zones =
        a.memo(|name| Zone::named(name).ok_or_else(|| Error::unsupported(format!("the time zone '{name}'"))));
    a.map2(|seconds, Opt(name)| after_epoch(seconds, name.map_or(Ok(Zone::UTC), |name| zones.get(name).copied())?))
}

/// Adds the parts as Trino does, so that the last digit agrees.
fn to_unix(a: &Args) -> Result<ArrayRef> {
    let in_millis = matches!(a.types()[0], Type::TimestampTz(..=3));
    a.map1(|packed| {
        let (nanos, milli) = (Zoned::unpack(packed).nanos, i128::from(NANOS_PER_MILLI));
        let seconds = nanos.div_euclid(milli) as i64 as f64 / 1000.0;
        Ok(if in_millis { seconds } else { seconds + nanos.rem_euclid(milli) as f64 / NANOS_PER_SECOND as f64 })
    })
}
