//! Chooses a column's type by elimination: each value rules out the readings that would not give it back.

use ::serde::{Deserialize, Serialize};

use crate::format::text::value::{Spelling, boolean, hive_timestamp};
use crate::types::{Type, time};

/// In order of preference.
const READINGS: [(Type, Spelling); 12] = [
    (Type::Boolean, Spelling::Plain),
    (Type::BigInt, Spelling::Plain),
    (Type::Double, Spelling::Plain),
    (Type::BigInt, Spelling::DecimalPoint),
    (Type::Double, Spelling::DecimalPoint),
    (Type::Double, Spelling::DecimalComma),
    (Type::Date, Spelling::Plain),
    (Type::Timestamp(3), Spelling::Plain),
    (Type::Date, Spelling::DayFirst),
    (Type::Timestamp(3), Spelling::DayFirst),
    (Type::Date, Spelling::MonthFirst),
    (Type::Timestamp(3), Spelling::MonthFirst),
];

/// Sets of readings, by their places in [`READINGS`].
pub(super) mod among {
    pub const ALL: u16 = 0xfff;
    pub const BOOLEANS: u16 = 0b1;
    pub const PLAIN_NUMBERS: u16 = 0b110;
    pub const NUMBERS: u16 = 0b11_1110;
    pub const PLAIN_TIMES: u16 = 0b1100_0000;
    pub const TIMES: u16 = 0xfc0;
}

/// Things that some value has shown.
mod seen {
    pub const VALUE: u16 = 1;
    pub const EMPTY: u16 = 1 << 1;
    pub const COMMA: u16 = 1 << 2;
    pub const LEADING_ZERO: u16 = 1 << 3;
    pub const LONG_ID: u16 = 1 << 4;
    pub const TYPED: u16 = 1 << 5;
    pub const PADDING: u16 = 1 << 6;
    /// A date or time that is not ISO 8601's.
    pub const LOCAL_STYLE: u16 = 1 << 7;
    pub const OFFSET: u16 = 1 << 8;
    pub const DATE_ALONE: u16 = 1 << 9;
    pub const MANY_DIGITS: u16 = 1 << 10;
    /// A time finer than milliseconds.
    pub const FINE_TIME: u16 = 1 << 11;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Fits {
    readings: u16,
    seen: u16,
}

/// A column's type, and what there is to say about it.
pub(super) struct Choice {
    pub ty: Type,
    pub spelling: Spelling,
    /// Each completes "the column ...".
    pub notes: Vec<&'static str>,
}

impl Default for Fits {
    fn default() -> Self {
        Self { readings: among::ALL, seen: 0 }
    }
}

fn readings_of(text: &str, among: u16) -> u16 {
    let is_short_integer = text.len() < 16 && !text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
    if is_short_integer {
        return among & among::NUMBERS;
    }
    let readings = READINGS.iter().enumerate().filter(|(at, _)| among >> at & 1 == 1);
    let fitting = readings.filter(|(_, (ty, spelling))| match ty {
        Type::Boolean => boolean(text).is_some(),
        Type::BigInt => spelling.integer(text).is_some(),
        Type::Double => spelling.double(text).is_some(),
        Type::Date => spelling.date(text).is_some(),
        _ => spelling.timestamp(text).is_some(),
    });
    fitting.fold(0, |set, (at, _)| set | 1 << at)
}

fn overfills_double(text: &str) -> bool {
    let spellings = [Spelling::Plain, Spelling::DecimalPoint, Spelling::DecimalComma];
    text.len() > f64::DIGITS as usize && spellings.into_iter().any(|spelling| spelling.overfills_double(text))
}

fn is_finer_than_millis(time: &str) -> bool {
    let fraction = time.split_once(':').and_then(|(_, rest)| rest.split_once(['.', ',']));
    fraction.is_some_and(|(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).skip(3).any(|digit| digit != b'0'))
}

/// Whether some text looks like a value rather than a heading.
pub(super) fn is_typed(text: &str) -> bool {
    let text = text.trim();
    !text.is_empty() && (text.bytes().all(|byte| byte.is_ascii_digit()) || readings_of(text, among::ALL) != 0)
}

pub(super) fn is_time(text: &str) -> bool {
    readings_of(text.trim(), among::TIMES) != 0
}

impl Fits {
    /// Takes in a value that may be read in the given ways.
    pub fn observe(&mut self, value: &str, among: u16) {
        let text = value.trim();
        if text.is_empty() {
            self.seen |= seen::EMPTY;
            return;
        }
        let fitting = readings_of(text, self.readings & among);
        let has_many_digits = self.readings & among & among::NUMBERS != 0 && overfills_double(text);
        // Earlier values may have ruled out this one's readings. Most words are spared the second look.
        let is_typed = || {
            let is_digit = |c: char| c.is_ascii_digit();
            (text.starts_with(is_digit) || text.ends_with(is_digit) || boolean(text).is_some())
                && readings_of(text, among) != 0
        };
        let is_whole = || text.strip_prefix('-').unwrap_or(text).bytes().all(|byte| byte.is_ascii_digit());
        let is_time = fitting & among::TIMES != 0;
        let is_date_alone = is_time && time::parse_date(text).is_some();
        let has_no_zone = is_time && hive_timestamp(text, false).is_some();
        let has_offset = is_time && !has_no_zone && hive_timestamp(text, true).is_some();
        let may_be_number = among & among::NUMBERS != 0;
        let marks = [
            (seen::VALUE, true),
            (seen::TYPED, fitting != 0 || !self.has(seen::TYPED) && is_typed()),
            (seen::MANY_DIGITS, has_many_digits),
            (seen::FINE_TIME, is_time && is_finer_than_millis(text)),
            (seen::COMMA, fitting != 0 && text.contains(',')),
            (seen::PADDING, fitting != 0 && text.len() < value.len()),
            (seen::LEADING_ZERO, may_be_number && text.len() > 1 && text.starts_with('0') && is_whole()),
            (seen::LONG_ID, may_be_number && fitting == 0 && text.len() > 15 && is_whole()),
            (seen::DATE_ALONE, is_date_alone),
            (seen::OFFSET, has_offset),
            (seen::LOCAL_STYLE, is_time && !(is_date_alone || has_no_zone || has_offset)),
        ];
        self.seen = marks.into_iter().fold(self.seen, |seen, (mark, is_seen)| if is_seen { seen | mark } else { seen });
        self.readings = fitting;
    }

    pub fn merge(self, other: Self) -> Self {
        Self { readings: self.readings & other.readings, seen: self.seen | other.seen }
    }

    pub fn has_values(self) -> bool {
        self.has(seen::VALUE)
    }

    pub fn has_empties(self) -> bool {
        self.has(seen::EMPTY)
    }

    fn has(self, mark: u16) -> bool {
        self.seen & mark != 0
    }

    fn allows(self, ty: &Type, spelling: Spelling) -> bool {
        READINGS
            .iter()
            .enumerate()
            .any(|(at, known)| self.readings >> at & 1 == 1 && known.0 == *ty && known.1 == spelling)
    }

    /// The decimal mark, if this column's numbers leave no doubt of it.
    pub fn decimal_mark(self) -> Option<Spelling> {
        let [point, comma] =
            [Spelling::DecimalPoint, Spelling::DecimalComma].map(|mark| self.allows(&Type::Double, mark));
        match (point, comma) {
            (true, false) => Some(Spelling::DecimalPoint),
            (false, true) if self.has(seen::COMMA) => Some(Spelling::DecimalComma),
            _ => None,
        }
    }

    /// `mark` is the decimal mark that the rest of the table points to.
    pub fn choose(self, mark: Option<Spelling>) -> Choice {
        let text = |note: Option<&'static str>| Choice {
            ty: Type::VARCHAR,
            spelling: Spelling::Plain,
            notes: Vec::from_iter(note),
        };
        let mark = self.decimal_mark().or(mark);
        let mut readings = READINGS.into_iter().filter(|(ty, spelling)| self.allows(ty, *spelling));
        // Points alone may be an address or a version, so it takes a comma to make a number of more than plain digits.
        let best = readings.find(|(ty, spelling)| {
            !ty.is_number() || *spelling == Spelling::Plain || self.has(seen::COMMA) && Some(*spelling) == mark
        });
        let is_either_way =
            self.allows(&Type::Double, Spelling::DecimalComma) && self.allows(&Type::Double, Spelling::DecimalPoint);
        const AMBIGUOUS_NUMBER: &str = "stays text: a number like 1,234 or 1.234 may be a fraction or thousands";
        match best {
            _ if !self.has_values() => text(Some("is text, since it has no values in the sample")),
            Some((Type::Double, Spelling::Plain)) if is_either_way && mark == Some(Spelling::DecimalComma) => {
                text(Some(AMBIGUOUS_NUMBER))
            }
            Some((ty, Spelling::DayFirst)) if self.allows(&ty, Spelling::MonthFirst) => {
                text(Some("stays text: its dates are ambiguous, and may have the day or the month first"))
            }
            Some((ty, spelling)) => {
                let note = match spelling {
                    Spelling::DecimalComma => Some("has decimal commas"),
                    Spelling::DecimalPoint => Some("has commas between thousands"),
                    Spelling::DayFirst => Some("has dates with the day first"),
                    Spelling::MonthFirst => Some("has dates with the month first"),
                    Spelling::Plain => self.has(seen::OFFSET).then_some("has times with an offset, which become UTC"),
                };
                let rounding = self.has(seen::FINE_TIME).then_some("has times that are rounded to milliseconds");
                Choice { ty, spelling, notes: note.into_iter().chain(rounding).collect() }
            }
            None if self.has(seen::LEADING_ZERO) => text(Some("stays text, to keep its leading zeros")),
            None if self.has(seen::LONG_ID) => text(Some("stays text: it has ids too long for a number to hold")),
            None if self.has(seen::MANY_DIGITS) => text(Some("stays text: it has more digits than a double holds")),
            None if is_either_way && self.has(seen::COMMA) => text(Some(AMBIGUOUS_NUMBER)),
            None => text(self.has(seen::TYPED).then_some("stays text: its values are not all of one type")),
        }
    }

    /// Whether Hive's SerDes would read the values as that choice does. Only OpenX knows offsets.
    pub fn suits_athena(self, choice: &Choice, knows_offsets: bool) -> bool {
        let unknown = match choice.ty {
            Type::Varchar(_) => 0,
            Type::Timestamp(_) => seen::LOCAL_STYLE | seen::DATE_ALONE | if knows_offsets { 0 } else { seen::OFFSET },
            _ => seen::LOCAL_STYLE | seen::PADDING,
        };
        choice.spelling == Spelling::Plain && !self.has(unknown)
    }
}
