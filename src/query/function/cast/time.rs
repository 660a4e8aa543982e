//! Casts of dates, times, timestamps and intervals. A value that gains a zone gets UTC; one that loses it keeps its
//! wall clock.

use datafusion::arrow::array::ArrayRef;

use super::text::{check_length, parse, print};
use crate::error::Result;
use crate::query::function::{Args, Input, Kernel, miscalculated};
use crate::types::Type;
use crate::types::number::trim;
use crate::types::time::{
    MICRO_DIGITS, MICROS_PER_DAY, NANOS_PER_DAY, NANOS_PER_SECOND, Zone, Zoned, days_of, out_of_range, parse_date,
    parse_local_timestamp, parse_time, parse_zoned, parse_zoned_time, round_micros, round_time, write_plain_date,
};

pub(super) fn kernel(from: &Type, to: &Type) -> Option<Kernel> {
    use Type::{Date, IntervalDay, IntervalMonth, Time, TimeTz, Timestamp, TimestampTz, Varchar};
    Some(match (from, to) {
        (Date, Varchar(_)) => |a| {
            a.write1(|out, days| {
                write_plain_date(out, days);
                check_length(a, out)
            })
        },
        (Time(_) | TimeTz(_) | Timestamp(_) | TimestampTz(_) | IntervalDay | IntervalMonth, Varchar(_)) => print,
        (Varchar(_), Date) => |a| parse(a, |text| parse_date(trim(text))),
        (Varchar(_), Time(_)) => |a| parse(a, |text| parse_time(text, precision(a))),
        (Varchar(_), TimeTz(_)) => |a| parse(a, |text| parse_zoned_time(trim(text), precision(a))),
        (Varchar(_), Timestamp(..=MICRO_DIGITS)) => {
            |a| parse(a, |text| parse_local_timestamp(trim(text), precision(a)))
        }
        (Varchar(_), Timestamp(_)) => {
            |a| parse(a, |text| Some(Zoned::unpack(parse_zoned(trim(text), precision(a))?).local().pack()))
        }
        (Varchar(_), TimestampTz(_)) => |a| parse(a, |text| parse_zoned(trim(text), precision(a))),
        // The commonest casts stay in 64 bits.
        (Date, Timestamp(..=MICRO_DIGITS)) => {
            |a| a.map1(|days: i32| i64::from(days).checked_mul(MICROS_PER_DAY).ok_or_else(out_of_range))
        }
        (Timestamp(..=MICRO_DIGITS), Date) => |a| a.map1(|micros: i64| Ok(micros.div_euclid(MICROS_PER_DAY) as i32)),
        (Timestamp(..=MICRO_DIGITS), Timestamp(..=MICRO_DIGITS)) => {
            |a| a.map1(|micros| Ok(round_micros(micros, precision(a))))
        }
        (Date, Timestamp(_) | TimestampTz(_)) => {
            |a| convert(a, |days: i32| Zoned::in_utc(i128::from(days) * i128::from(NANOS_PER_DAY)))
        }
        (Time(_), Time(_) | TimeTz(_) | Timestamp(_) | TimestampTz(_)) => {
            |a| convert(a, |nanos: i64| today(a, Zoned::in_utc(nanos.into())))
        }
        (TimeTz(_), Time(_) | Timestamp(_)) => {
            |a| convert(a, |packed| today(a, Zoned::in_utc(Zoned::unpack(packed).time_of_day().into())))
        }
        (TimeTz(_), TimeTz(_) | TimestampTz(_)) => |a| convert(a, |packed| today(a, Zoned::unpack(packed))),
        (Timestamp(..=MICRO_DIGITS), Time(_) | TimeTz(_) | Timestamp(_) | TimestampTz(_)) => {
            |a| convert(a, |micros: i64| Zoned::in_utc(i128::from(micros) * 1000))
        }
        (Timestamp(_) | TimestampTz(_), Date | Time(_) | TimeTz(_) | Timestamp(_) | TimestampTz(_)) => {
            |a| convert(a, Zoned::unpack)
        }
        _ => return None,
    })
}

#[inline]
fn precision(a: &Args) -> u8 {
    a.result().time_precision()
}

/// Reads each value as an instant in a zone, and keeps as much of that as the result's type holds.
fn convert<'a, T: Input<'a>>(a: &'a Args, read: impl Fn(T) -> Zoned) -> Result<ArrayRef> {
    let digits = precision(a);
    match a.result() {
        Type::Date => a.map1(|value| Ok(days_of(read(value).wall()?.date()))),
        Type::Time(_) => a.map1(|value| Ok(round_time(time_of_day(a, read(value))?, digits))),
        Type::TimeTz(_) => a.map1(|value| {
            let value = read(value);
            Ok(Zoned::time(round_time(value.time_of_day(), digits), fixed_zone(value)?).pack())
        }),
        Type::Timestamp(..=MICRO_DIGITS) => a.map1(|value| read(value).local().rounded(digits).micros()),
        Type::Timestamp(_) => a.map1(|value| Ok(read(value).local().rounded(digits).pack())),
        _ => a.map1(|value| Ok(read(value).rounded(digits).pack())),
    }
}

/// Moves a time from the first day of 1970 to the day of the statement.
fn today(a: &Args, time: Zoned) -> Zoned {
    Zoned { nanos: i128::from(days_of(a.now().date_naive())) * i128::from(NANOS_PER_DAY) + time.nanos, ..time }
}

fn time_of_day(a: &Args, value: Zoned) -> Result<i64> {
    let nanos = value.time_of_day();
    if value.nanos < 0 && nanos % NANOS_PER_SECOND >= 1000 && matches!(a.types()[0], Type::Timestamp(_)) {
        return Err(miscalculated("the time of a timestamp before 1970 that has a fraction of a second")
            .hint("cast it to timestamp with time zone first"));
    }
    Ok(nanos)
}

/// Trino looks the offset up as if the wall clock were UTC's.
fn fixed_zone(value: Zoned) -> Result<Zone> {
    let offset = value.offset()?;
    let is_agreed = offset == value.zone.offset_at(value.wall()?);
    let zone = Zone::from_minutes(i64::from(offset / 60)).filter(|_| is_agreed);
    zone.ok_or_else(|| miscalculated("the offset of a time within hours of a change of the clocks"))
}
