//! Moving, measuring and truncating by a named unit. In a zone, days follow the wall clock and hours do not.

use chrono::{Datelike, NaiveDateTime, NaiveTime};
use datafusion::arrow::array::ArrayRef;

use super::fields::of_date;
use crate::error::Result;
use crate::query::function::{Args, Function, invalid, scalar};
use crate::types::Type;
use crate::types::time::{
    MICRO_DIGITS, MILLIS_PER_DAY, NANOS_PER_MILLI, Unit, Zone, Zoned, date_of, days_of, micros_of, out_of_range,
    round_micros, round_time, wall_of,
};

pub(crate) const FUNCTIONS: &[Function] = &[
    scalar("date_add(varchar, bigint, date) -> date", "Adds a number of units, such as 'day'.", add),
    scalar("date_add(varchar, bigint, time(p)) -> time(p)", "", add),
    scalar("date_add(varchar, bigint, time(p) with time zone) -> time(p) with time zone", "", add),
    scalar("date_add(varchar, bigint, timestamp(p)) -> timestamp(p)", "", add),
    scalar("date_add(varchar, bigint, timestamp(p) with time zone) -> timestamp(p) with time zone", "", add),
    scalar("date_diff(varchar, date, date) -> bigint", "Whole units from the first value to the second.", difference),
    scalar("date_diff(varchar, time(p), time(p)) -> bigint", "", difference),
    scalar("date_diff(varchar, time(p) with time zone, time(p) with time zone) -> bigint", "", difference),
    scalar("date_diff(varchar, timestamp(p), timestamp(p)) -> bigint", "", difference),
    scalar("date_diff(varchar, timestamp(p) with time zone, timestamp(p) with time zone) -> bigint", "", difference),
    scalar("date_trunc(varchar, date) -> date", "The start of the unit. Weeks start on Monday.", truncate),
    scalar("date_trunc(varchar, time(p)) -> time(p)", "", truncate),
    scalar("date_trunc(varchar, time(p) with time zone) -> time(p) with time zone", "", truncate),
    scalar("date_trunc(varchar, timestamp(p)) -> timestamp(p)", "", truncate),
    scalar("date_trunc(varchar, timestamp(p) with time zone) -> timestamp(p) with time zone", "", truncate),
    scalar("last_day_of_month(date) -> date", "The last day of the value's month.", last_day),
    scalar("last_day_of_month(timestamp(p)) -> date", "", last_day),
    scalar("last_day_of_month(timestamp(p) with time zone) -> date", "", last_day),
];

fn unit(name: &str, ty: &Type) -> Result<Unit> {
    let (allowed, names) = match ty {
        Type::Date => (Unit::Day..=Unit::Year, "day, week, month, quarter or year"),
        Type::Time(_) | Type::TimeTz(_) => (Unit::Millisecond..=Unit::Hour, "millisecond, second, minute or hour"),
        _ => (Unit::Millisecond..=Unit::Year, "millisecond, second, minute, hour, day, week, month, quarter or year"),
    };
    let known = Unit::named(name).filter(|unit| allowed.contains(unit));
    known.ok_or_else(|| invalid(format!("'{name}' is not a unit of {ty}")).hint(format!("use {names}")))
}

fn midnight(days: i32) -> Result<NaiveDateTime> {
    Ok(date_of(days)?.and_time(NaiveTime::MIN))
}

/// The length of a unit of the clock.
fn nanos(unit: Unit) -> i64 {
    unit.millis().unwrap_or(MILLIS_PER_DAY) * NANOS_PER_MILLI
}

pub(super) fn add_to_date(days: i32, unit: Unit, count: i64) -> Result<i32> {
    Ok(days_of(unit.add(midnight(days)?, count)?.date()))
}

pub(super) fn add_to_time(time: i64, unit: Unit, count: i64, precision: u8) -> i64 {
    round_time(time + count % (MILLIS_PER_DAY * NANOS_PER_MILLI / nanos(unit)) * nanos(unit), precision)
}

/// Changes the wall clock of a packed time with time zone.
pub(super) fn on_its_clock(packed: i128, change: impl FnOnce(i64) -> Result<i64>) -> Result<i128> {
    let time = Zoned::unpack(packed);
    Ok(Zoned::time(change(time.time_of_day())?, time.zone).pack())
}

pub(super) fn add_to_timestamp(micros: i64, unit: Unit, count: i64) -> Result<i64> {
    match unit.millis() {
        Some(millis) => {
            count.checked_mul(millis * 1000).and_then(|step| micros.checked_add(step)).ok_or_else(out_of_range)
        }
        None => Ok(micros_of(unit.add(wall_of(micros)?, count)?)),
    }
}

pub(super) fn add_to_zoned(value: Zoned, unit: Unit, count: i64) -> Result<Zoned> {
    match unit < Unit::Day {
        true => Zoned { nanos: value.nanos + i128::from(count) * i128::from(nanos(unit)), ..value }.checked(),
        false => moved(value, unit.add(value.wall()?, count)?)?.checked(),
    }
}

/// Another wall clock in the same zone, at the same offset if the zone allows.
fn moved(value: Zoned, wall: NaiveDateTime) -> Result<Zoned> {
    let offset = value.offset()?;
    let same = Zoned::at_offset(wall, offset, value.zone);
    if same.offset()? == offset { Ok(same) } else { Zoned::from_joda_wall(wall, value.zone) }
}

/// Trino adds no more units to a timestamp than an integer holds, even of milliseconds.
#[inline]
fn short(count: i64) -> Result<i64> {
    let too_many =
        |_| invalid("the number of units must fit in an integer").hint("use a larger unit, or from_unixtime");
    i32::try_from(count).map(i64::from).map_err(too_many)
}

fn add(a: &Args) -> Result<ArrayRef> {
    let mut units = a.memo(|name| unit(name, a.result()));
    match *a.result() {
        Type::Date => a.map3(|name, count, days| add_to_date(days, *units.get(name)?, count)),
        Type::Time(p) => a.map3(|name, count, time| Ok(add_to_time(time, *units.get(name)?, count, p))),
        Type::TimeTz(p) => a.map3(|name, count, packed| {
            on_its_clock(packed, |time| Ok(add_to_time(time, *units.get(name)?, count, p)))
        }),
        Type::Timestamp(p @ ..=MICRO_DIGITS) => a.map3(|name, count, micros| {
            Ok(round_micros(add_to_timestamp(micros, *units.get(name)?, short(count)?)?, p))
        }),
        ref ty => a.map3(|name, count, packed| {
            Ok(add_to_zoned(Zoned::unpack(packed), *units.get(name)?, short(count)?)?
                .rounded(ty.time_precision())
                .pack())
        }),
    }
}

/// Timestamps are first cut to milliseconds. Zoned ones with more digits than that are measured in UTC, as in Trino.
fn difference(a: &Args) -> Result<ArrayRef> {
    let mut units = a.memo(|name| unit(name, &a.types()[1]));
    match a.types()[1] {
        Type::Date => a.map3(|name, from, to| Ok(units.get(name)?.between(midnight(from)?, midnight(to)?))),
        Type::Time(_) => a.map3(|name, from: i64, to: i64| Ok((to - from) / nanos(*units.get(name)?))),
        Type::TimeTz(_) => a.map3(|name, from, to| {
            Ok((Zoned::unpack(to).nanos - Zoned::unpack(from).nanos) as i64 / nanos(*units.get(name)?))
        }),
        Type::Timestamp(..=MICRO_DIGITS) => a.map3(|name, from: i64, to: i64| {
            let (unit, from, to) = (units.get(name)?, from.div_euclid(1000), to.div_euclid(1000));
            let wall = |millis: i64| wall_of(millis.saturating_mul(1000));
            Ok(match unit.millis() {
                Some(millis) => (to - from) / millis,
                None => unit.between(wall(from)?, wall(to)?),
            })
        }),
        _ => a.map3(|name, from, to| {
            let (unit, from) = (*units.get(name)?, Zoned::unpack(from));
            let from = if a.types()[1].time_precision() > 3 { Zoned { zone: Zone::UTC, ..from } } else { from };
            let to = Zoned { zone: from.zone, ..Zoned::unpack(to) };
            let clock =
                |value: Zoned| Unit::Millisecond.floor(if unit < Unit::Day { value.utc() } else { value.wall() }?);
            Ok(unit.between(clock(from)?, clock(to)?))
        }),
    }
}

fn truncate(a: &Args) -> Result<ArrayRef> {
    let mut units = a.memo(|name| unit(name, a.result()));
    match a.result() {
        Type::Date => a.map2(|name, days| Ok(days_of(units.get(name)?.floor(midnight(days)?)?.date()))),
        Type::Time(_) => a.map2(|name, time: i64| Ok(time - time % nanos(*units.get(name)?))),
        Type::TimeTz(_) => {
            a.map2(|name, packed| on_its_clock(packed, |time| Ok(time - time % nanos(*units.get(name)?))))
        }
        Type::Timestamp(..=MICRO_DIGITS) => a.map2(|name, micros: i64| match *units.get(name)? {
            unit if unit <= Unit::Day => Ok(micros.saturating_sub(micros.rem_euclid(nanos(unit) / 1000))),
            unit => Ok(micros_of(unit.floor(wall_of(micros)?)?)),
        }),
        _ => a.map2(|name, packed| {
            let (unit, value) = (*units.get(name)?, Zoned::unpack(packed));
            let wall = unit.floor(value.wall()?)?;
            Ok(if unit < Unit::Day { Zoned::at_offset(wall, value.offset()?, value.zone) } else { moved(value, wall)? }
                .pack())
        }),
    }
}

fn last_day(a: &Args) -> Result<ArrayRef> {
    of_date(a, |date| days_of(date) + i32::from(date.num_days_in_month()) - date.day().cast_signed())
}
