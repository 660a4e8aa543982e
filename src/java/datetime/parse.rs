//! Reads the fields of a text by a pattern. `settle` makes a date of them.

use smallvec::SmallVec;

use super::{Field, Parsed, Pattern, Step, short};
use crate::types::time::{Cursor, Zone};

/// The only zone names that Joda-Time reads.
const ZONE_NAMES: [(&str, &str); 11] = [
    ("UTC", "UTC"),
    ("UT", "UTC"),
    ("GMT", "UTC"),
    ("EST", "America/New_York"),
    ("EDT", "America/New_York"),
    ("CST", "America/Chicago"),
    ("CDT", "America/Chicago"),
    ("MST", "America/Denver"),
    ("MDT", "America/Denver"),
    ("PST", "America/Los_Angeles"),
    ("PDT", "America/Los_Angeles"),
];
const LONGEST_ZONE_ID: usize = 32;

#[derive(Default)]
struct Found {
    /// One for each step that has a field.
    values: SmallVec<i32, 8>,
    nanos: u32,
    zone: Option<Zone>,
}

impl Pattern {
    /// `None` unless the whole text fits, and names a real date and time.
    pub fn parse(&self, text: &str) -> Option<Parsed> {
        let (mut text, mut found) = (Cursor::new(text), Found::default());
        self.steps.iter().try_for_each(|step| found.read(step, &mut text))?;
        text.end()?;
        Some(Parsed { wall: self.order.settle(&found.values, found.nanos)?, zone: found.zone })
    }
}

impl Found {
    #[inline]
    fn read(&mut self, step: &Step, text: &mut Cursor) -> Option<()> {
        match step {
            Step::Literal(literal) => text.word(literal)?,
            Step::Number { field, least, most, .. } => {
                let sign = if matches!(field, Field::Year | Field::WeekYear) { text.sign() } else { None };
                self.push(sign.unwrap_or(1) * text.number(*least, *most)?)?;
            }
            Step::ShortYear { first, lenient, .. } => {
                let sign = if *lenient { text.sign() } else { None };
                let before = text.rest().len();
                let year = if *lenient { text.number(1, 9)? } else { text.number(2, 2)? };
                let is_short = sign.is_none() && before - text.rest().len() == 2;
                self.push(if is_short { first + (year - first).rem_euclid(100) } else { sign.unwrap_or(1) * year })?;
            }
            Step::Fraction { most, .. } => self.nanos = text.fraction(*most)? as u32,
            Step::Name { field, .. } => {
                let (value, _) =
                    field.names().find(|(_, name)| text.word(name).or_else(|| text.word(short(name))).is_some())?;
                self.push(value)?;
            }
            Step::Offset { .. } => {
                self.zone = Some(Zone::from_minutes(text.word("Z").map(|()| 0).or_else(|| text.offset_minutes())?)?);
            }
            Step::ZoneId => {
                text.rest().first().filter(|first| first.is_ascii_alphabetic())?;
                let mut names =
                    (1..=LONGEST_ZONE_ID).rev().filter_map(|end| str::from_utf8(text.rest().get(..end)?).ok());
                let (name, zone) = names.find_map(|name| Some((name, Zone::named(name)?)))?;
                self.zone = text.word(name).and(Some(zone));
            }
            Step::ZoneName { full } => {
                let (name, id) =
                    ZONE_NAMES.iter().find(|(name, _)| !full && text.rest().starts_with(name.as_bytes()))?;
                self.zone = text.word(name).and(Zone::named(id));
            }
        }
        Some(())
    }

    #[inline]
    fn push(&mut self, value: i64) -> Option<()> {
        self.values.push(value.try_into().ok()?);
        Some(())
    }
}
