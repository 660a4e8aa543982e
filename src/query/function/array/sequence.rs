//! `sequence`: evenly spaced integers, dates or timestamps.

use chrono::{NaiveDateTime, NaiveTime};
use datafusion::arrow::array::ArrayRef;

use crate::error::Result;
use crate::query::function::{Args, Input, Opt, invalid, unchecked};
use crate::types::time::{MICRO_DIGITS, MILLIS_PER_DAY, Unit, Zoned, date_of, days_of, micros_of, wall_of};

/// Trino's limit.
const MAX_LENGTH: i128 = 10_000;

/// The distance of each element from the start. With no step, they go by ones towards the stop.
fn distances(direction: i128, span: i128, step: Option<i128>) -> Result<impl Iterator<Item = i128>> {
    let step = step.unwrap_or(if direction < 0 { -1 } else { 1 });
    if step == 0 {
        return Err(invalid("the step must not be zero"));
    }
    if direction.signum() == -step.signum() {
        return Err(invalid("the step must lead from the start towards the stop"));
    }
    if span / step >= MAX_LENGTH {
        return Err(invalid(format!("a sequence must not have more than {MAX_LENGTH} elements")));
    }
    Ok((0..=span / step).map(move |steps| steps * step))
}

fn evenly(start: i64, stop: i64, step: Option<i128>) -> Result<impl Iterator<Item = i64>> {
    let span = i128::from(stop) - i128::from(start);
    Ok(distances(span, span, step)?.map(move |distance| (i128::from(start) + distance) as i64))
}

/// Each element is counted from the start, so that a short month does not shorten the ones after it.
fn monthly<T>(start: NaiveDateTime, stop: NaiveDateTime, step: i32, store: fn(NaiveDateTime) -> T) -> Result<Vec<T>> {
    let months = distances(stop.cmp(&start) as i128, Unit::Month.between(start, stop).into(), Some(step.into()))?;
    months.map(|months| Unit::Month.add(start, months as i64).map(store)).collect()
}

pub(super) fn integers(a: &Args) -> Result<ArrayRef> {
    a.map3(|start, stop, Opt::<i64>(step)| Ok(evenly(start, stop, step.map(i128::from))?.collect::<Vec<_>>()))
}

pub(super) fn dates(a: &Args) -> Result<ArrayRef> {
    a.map3(|start: i32, stop: i32, Opt::<i64>(step)| {
        if step.is_some_and(|millis| millis % MILLIS_PER_DAY != 0) {
            return Err(invalid("the step between dates must be whole days"));
        }
        let step = step.map(|millis| (millis / MILLIS_PER_DAY).into());
        Ok(evenly(start.into(), stop.into(), step)?.map(|days| days as i32).collect::<Vec<_>>())
    })
}

pub(super) fn dates_by_month(a: &Args) -> Result<ArrayRef> {
    let midnight = |days| date_of(days).map(|date| date.and_time(NaiveTime::MIN));
    a.map3(|start, stop, step| monthly(midnight(start)?, midnight(stop)?, step, |wall| days_of(wall.date())))
}

pub(super) fn timestamps(a: &Args) -> Result<ArrayRef> {
    let tick = 10_i64.pow(MICRO_DIGITS.saturating_sub(a.types()[0].time_precision()).into());
    in_micros(a, |start, stop, millis: i64| {
        let micros: Vec<_> = evenly(start, stop, Some(i128::from(millis) * 1000))?.collect();
        match micros.iter().all(|micros| micros % tick == 0) {
            true => Ok(micros),
            false => Err(unchecked("the step has more digits than the timestamps").hint("CAST them to timestamp(3)")),
        }
    })
}

pub(super) fn timestamps_by_month(a: &Args) -> Result<ArrayRef> {
    in_micros(a, |start, stop, step| monthly(wall_of(start)?, wall_of(stop)?, step, micros_of))
}

/// Digits past the sixth take no part, and every element has those of the start.
fn in_micros<'a, S: Input<'a>>(a: &'a Args, series: impl Fn(i64, i64, S) -> Result<Vec<i64>>) -> Result<ArrayRef> {
    if a.types()[0].time_precision() <= MICRO_DIGITS {
        return a.map3(series);
    }
    a.map3(|start, stop, step| {
        let (start, stop) = (Zoned::unpack(start), Zoned::unpack(stop));
        let with_rest = |micros| Zoned::in_utc(i128::from(micros) * 1000 + start.nanos.rem_euclid(1000)).pack();
        Ok(series(start.micros()?, stop.micros()?, step)?.into_iter().map(with_rest).collect::<Vec<_>>())
    })
}
