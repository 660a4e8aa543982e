//! Time zones, and the timestamp that carries one.

use std::fmt;

use chrono::{DateTime, Datelike, MappedLocalTime, NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone, Timelike};
use chrono_tz::{OffsetName, TZ_VARIANTS, Tz};

use super::{Cursor, NANOS_PER_DAY, NANOS_PER_MILLI, NANOS_PER_SECOND, out_of_range, tick, write_offset};
use crate::error::{Error, Kind, Result};

const MAX_OFFSET_MINUTES: i32 = 14 * 60;
const FIRST_REGION: u16 = 2048;
/// The tables of `chrono_tz` end here, though the rules for summer time go on.
const LAST_TABULATED_YEAR: i32 = 2099;

/// UTC (0), an offset in whole minutes, or a region of the tz database.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Zone(u16);

impl Zone {
    pub const UTC: Self = Self(0);

    pub fn from_minutes(minutes: i64) -> Option<Self> {
        let minutes = i32::try_from(minutes)
            .ok()
            .filter(|minutes| (-MAX_OFFSET_MINUTES..=MAX_OFFSET_MINUTES).contains(minutes))?;
        Some(if minutes == 0 { Self::UTC } else { Self((minutes + MAX_OFFSET_MINUTES + 1) as u16) })
    }

    /// Reads a name as Java's `ZoneId` does: case counts, and abbreviations such as `EST` are unknown.
    pub fn named(name: &str) -> Option<Self> {
        if let Some(hours) = name.strip_prefix("Etc/GMT").and_then(|hours| hours.parse::<i8>().ok()) {
            // These names count westwards.
            return name.parse::<Tz>().ok().and(Self::from_minutes(i64::from(hours) * -60));
        }
        match name.strip_prefix("Etc/").unwrap_or(name) {
            "UTC" | "UCT" | "GMT" | "GMT0" | "Universal" => return Some(Self::UTC),
            _ if matches!(name, "Z" | "UT" | "Greenwich" | "Zulu") => return Some(Self::UTC),
            "EST" | "MST" | "HST" | "ROC" | "Greenwich" | "Zulu" => return None,
            _ => {}
        }
        let offset = ["UTC", "GMT", "UT"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        match offset.starts_with(['+', '-']) {
            true => Self::from_offset(offset),
            false => name.parse::<Tz>().ok().map(|region| Self(FIRST_REGION + region as u16)),
        }
    }

    pub fn require(name: &str) -> Result<Self> {
        Self::named(name).ok_or_else(|| Self::unknown(name))
    }

    fn unknown(name: &str) -> Error {
        Kind::InvalidFunctionArgument
            .error(format!("'{name}' is not a valid time zone"))
            .suggest(name, TZ_VARIANTS.iter().map(|region| region.name()).filter(|known| *known != name))
    }

    fn from_offset(text: &str) -> Option<Self> {
        let mut text = Cursor::new(text);
        let minutes = match text.rest() {
            [_, _] => text.sign()? * text.number(1, 1)? * 60,
            _ => text.offset_minutes()?,
        };
        text.end().and(Self::from_minutes(minutes))
    }

    fn region(self) -> Option<Tz> {
        TZ_VARIANTS.get(usize::from(self.0.checked_sub(FIRST_REGION)?)).copied()
    }

    fn fixed_seconds(self) -> i32 {
        if self.0 == 0 || self.0 >= FIRST_REGION { 0 } else { (i32::from(self.0) - MAX_OFFSET_MINUTES - 1) * 60 }
    }

    /// Seconds ahead of UTC at an instant.
    #[inline]
    pub fn offset_at(self, utc: NaiveDateTime) -> i32 {
        match self.region() {
            Some(region) => region.offset_from_utc_datetime(&tabulated(utc)).fix().local_minus_utc(),
            None => self.fixed_seconds(),
        }
    }

    /// The offset of a wall clock: the earlier one where it repeats, and `None` where it is skipped.
    pub fn offset_of(self, wall: NaiveDateTime) -> Option<i32> {
        let Some(region) = self.region() else { return Some(self.fixed_seconds()) };
        match region.offset_from_local_datetime(&tabulated(wall)) {
            MappedLocalTime::Single(offset) | MappedLocalTime::Ambiguous(offset, _) => {
                Some(offset.fix().local_minus_utc())
            }
            MappedLocalTime::None => None,
        }
    }

    /// Such as `CEST`, where the tz database has one.
    pub fn abbreviation(self, utc: NaiveDateTime) -> Option<String> {
        match self.region() {
            Some(region) => region.offset_from_utc_datetime(&tabulated(utc)).abbreviation().map(str::to_owned),
            None => (self == Self::UTC).then(|| "UTC".to_owned()),
        }
    }

    pub fn write(self, out: &mut String) {
        match self.region() {
            Some(region) => out.push_str(region.name()),
            None if self == Self::UTC => out.push_str("UTC"),
            None => write_offset(out, self.fixed_seconds(), ":"),
        }
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut name = String::new();
        self.write(&mut name);
        out.write_str(&name)
    }
}

/// The same moment in a year that the tables cover and whose dates fall on the same weekdays.
fn tabulated(moment: NaiveDateTime) -> NaiveDateTime {
    if moment.year() <= LAST_TABULATED_YEAR {
        return moment;
    }
    let is_twin =
        |twin: &NaiveDate| twin.weekday() == moment.weekday() && twin.leap_year() == moment.date().leap_year();
    let mut twins = (0..28).filter_map(|back| moment.date().with_year(LAST_TABULATED_YEAR - back));
    twins.find(is_twin).map_or(moment, |twin| twin.and_time(moment.time()))
}

/// A `timestamp with time zone`: an instant, and the zone that it is shown in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Zoned {
    /// Since 1970 began in UTC.
    pub nanos: i128,
    pub zone: Zone,
}

impl Zoned {
    #[inline]
    pub fn unpack(packed: i128) -> Self {
        Self { nanos: packed >> 16, zone: Zone(packed as u16) }
    }

    #[inline]
    pub fn pack(self) -> i128 {
        self.nanos << 16 | i128::from(self.zone.0)
    }

    pub fn in_utc(nanos: i128) -> Self {
        Self { nanos, zone: Zone::UTC }
    }

    /// A `time with time zone`, from the nanoseconds since midnight at a fixed offset.
    pub fn time(nanos: i64, zone: Zone) -> Self {
        Self {
            nanos: (nanos - i64::from(zone.fixed_seconds()) * NANOS_PER_SECOND).rem_euclid(NANOS_PER_DAY).into(),
            zone,
        }
    }

    /// The same wall clock in UTC.
    pub fn local(self) -> Self {
        Self::in_utc(self.nanos + i128::from(i64::from(self.offset().unwrap_or_default()) * NANOS_PER_SECOND))
    }

    /// Nanoseconds since midnight on the wall clock.
    pub fn time_of_day(self) -> i64 {
        self.local().nanos.rem_euclid(NANOS_PER_DAY.into()) as i64
    }

    /// Whole microseconds since 1970 began in UTC.
    pub fn micros(self) -> Result<i64> {
        self.nanos.div_euclid(1000).try_into().map_err(|_| out_of_range())
    }

    /// A wall clock that the zone skips moves forward by the length of the gap.
    pub fn from_wall(wall: NaiveDateTime, zone: Zone) -> Self {
        let before_gap = || zone.offset_at(wall.checked_sub_signed(TimeDelta::days(1)).unwrap_or(wall));
        Self::at_offset(wall, zone.offset_of(wall).unwrap_or_else(before_gap), zone)
    }

    /// Where a wall clock repeats, Joda-Time takes the earlier instant west of Greenwich and the later one east of it.
    pub fn from_joda_wall(wall: NaiveDateTime, zone: Zone) -> Result<Self> {
        let offset = Self::at_offset(wall, zone.offset_at(wall), zone).offset()?;
        let value = Self::at_offset(wall, offset, zone);
        Ok(if value.offset()? == offset { value } else { Self::from_wall(wall, zone) })
    }

    /// Trino keeps the milliseconds in 52 bits, which is some 71,000 years each way.
    #[inline]
    pub fn checked(self) -> Result<Self> {
        const LIMIT: i128 = (1 << 51) * NANOS_PER_MILLI as i128;
        if (-LIMIT..LIMIT).contains(&self.nanos) { Ok(self) } else { Err(out_of_range()) }
    }

    #[inline]
    pub fn at_offset(wall: NaiveDateTime, offset: i32, zone: Zone) -> Self {
        let seconds = wall.and_utc().timestamp() - i64::from(offset);
        Self { nanos: i128::from(seconds) * i128::from(NANOS_PER_SECOND) + i128::from(wall.nanosecond()), zone }
    }

    #[inline]
    pub fn utc(self) -> Result<NaiveDateTime> {
        // 128-bit division is slow, and needed only some centuries away from today.
        let instant = i64::try_from(self.nanos).map(DateTime::from_timestamp_nanos).ok().or_else(|| {
            let second = i128::from(NANOS_PER_SECOND);
            DateTime::from_timestamp(
                self.nanos.div_euclid(second).try_into().ok()?,
                self.nanos.rem_euclid(second) as u32,
            )
        });
        instant.map(|instant| instant.naive_utc()).ok_or_else(out_of_range)
    }

    /// Seconds ahead of UTC.
    pub fn offset(self) -> Result<i32> {
        Ok(self.zone.offset_at(self.utc()?))
    }

    #[inline]
    pub fn wall(self) -> Result<NaiveDateTime> {
        let utc = self.utc()?;
        match self.zone.offset_at(utc) {
            0 => Ok(utc),
            offset => utc.checked_add_signed(TimeDelta::seconds(offset.into())).ok_or_else(out_of_range),
        }
    }

    /// Halves round towards the future.
    pub fn rounded(self, precision: u8) -> Self {
        let raised = self.nanos + i128::from(tick(precision) / 2);
        Self { nanos: raised - raised.rem_euclid(tick(precision).into()), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_region_keeps_its_name() {
        for region in TZ_VARIANTS {
            assert_eq!(Zone(FIRST_REGION + region as u16).to_string(), region.name());
        }
    }
}
