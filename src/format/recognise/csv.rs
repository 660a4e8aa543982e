//! Delimited text: which delimiter, where the header is, and what the columns hold.

use std::collections::{BTreeSet, HashSet};

use ::serde::{Deserialize, Serialize};
use indexmap::IndexMap;
use itertools::Itertools;

use super::fits::{Choice, Fits, among, is_time, is_typed};
use super::sample::Sample;
use super::{Description, Format, Verdict};
use crate::format::class;
use crate::format::text::delimited::DELIMITERS;
use crate::format::text::delimited::header::{MAX_TITLE_ROWS, column_names, is_repeat};
use crate::format::text::delimited::quoted::{Record, records};
use crate::format::text::plan::property;
use crate::format::text::span::count_breaks;
use crate::format::text::value::Spelling;
use crate::types::Type;

/// How many rows decide the delimiter and the header.
const DECIDING_ROWS: usize = 2 * MAX_TITLE_ROWS;
const MAX_HEADING: usize = 150;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Csv {
    delimiter: u8,
    /// Titles and header.
    skipped_lines: usize,
    has_header: bool,
    columns: Vec<(String, Fits)>,
    features: BTreeSet<Feature>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
enum Feature {
    Quotes,
    /// So a line break in quotes may have been missed.
    QuotesBeyondSample,
    LineBreaks,
    Backslashes,
    EmptyRows,
    BlanksAfterDelimiters,
    Utf16,
    /// The files differ in delimiter, titles or the places of columns.
    Layouts,
    RepeatedHeaders,
}

/// The first rows as one delimiter divides them.
struct Division {
    delimiter: u8,
    rows: Vec<Record>,
    /// The commonest number of fields.
    width: usize,
}

fn filled(record: &Record) -> usize {
    record.fields.iter().filter(|field| !field.trim().is_empty()).count()
}

/// The values in one column.
fn column(rows: &[Record], at: usize) -> impl Iterator<Item = &String> {
    rows.iter().filter_map(move |row| row.fields.get(at)).filter(|field| !field.is_empty())
}

fn is_typed_column(rows: &[Record], at: usize) -> bool {
    column(rows, at).next().is_some() && column(rows, at).all(|field| is_typed(field))
}

fn year(field: &str) -> Option<u16> {
    field.trim().parse().ok().filter(|year| (1900..2100).contains(year))
}

/// Whether a row names columns by date or year, above values that are neither. A year could also be an amount, so it
/// takes a word above typed values as well.
fn names_periods(row: &Record, below: &[Record]) -> bool {
    let is_period = |field: &String| year(field).is_some() || is_time(field);
    let fields = row.fields.iter().enumerate().filter(|(_, field)| !field.trim().is_empty());
    let (typed, words): (Vec<_>, Vec<_>) = fields.partition(|(_, field)| is_typed(field));
    let is_heading = |&(at, field): &(usize, &String)| {
        is_period(field) && is_typed_column(below, at) && !column(below, at).any(is_period)
    };
    let is_sure =
        typed.iter().any(|(_, field)| is_time(field)) || words.iter().any(|(at, _)| is_typed_column(below, *at));
    !typed.is_empty() && typed.iter().all(is_heading) && is_sure
}

/// Names are words, or else years in sequence, as above the columns of a pivot table.
fn could_be_header(record: &Record) -> bool {
    let typed = record.fields.iter().filter(|field| is_typed(field));
    let years: Option<Vec<u16>> = typed.map(|field| year(field)).collect();
    let is_pivot = |years: &[u16]| {
        years.len() > 1 && years.len() < filled(record) && years.windows(2).all(|pair| pair[0].abs_diff(pair[1]) == 1)
    };
    years.is_some_and(|years| years.is_empty() || is_pivot(&years))
        && record.fields.iter().all(|field| field.len() < MAX_HEADING)
}

impl Division {
    fn new(text: &str, delimiter: u8) -> Self {
        let mut rows = records(text.as_bytes(), delimiter, |rows| rows.len() >= DECIDING_ROWS);
        rows.retain(|row| filled(row) > 0);
        let counts = rows.iter().map(|row| row.fields.len()).filter(|width| *width > 1).counts();
        let width = counts.into_iter().max_by_key(|(width, count)| (*count, *width)).map_or(1, |(width, _)| width);
        Self { delimiter, rows, width }
    }

    fn regular(&self) -> impl Iterator<Item = &Record> {
        self.rows.iter().filter(|row| row.fields.len() == self.width)
    }

    /// The rows from the first that is wide enough.
    fn body(&self) -> &[Record] {
        &self.rows[self.rows.iter().take_while(|row| row.fields.len() < self.width).count()..]
    }

    /// Whether titles are at most half of the rows, or of so many. Comments do not count.
    fn is_mostly_body(&self, rows: usize) -> bool {
        let is_comment = |row: &&Record| row.fields.first().is_some_and(|field| field.starts_with('#'));
        2 * self.body().len() >= self.rows.iter().skip_while(is_comment).count().min(rows)
    }

    fn has_typed_column(&self, rows: &[Record]) -> bool {
        (0..self.width).any(|at| is_typed_column(rows, at))
    }

    fn typed_percent(&self) -> usize {
        let fields = self.regular().take(10).flat_map(|row| &row.fields);
        let (typed, all) = fields.fold((0, 0), |(typed, all), field| (typed + usize::from(is_typed(field)), all + 1));
        100 * typed / all.max(1)
    }

    /// Whether these are rows and not prose, in a file whose name does not say.
    fn is_convincing(&self) -> bool {
        let is_regular = 10 * self.regular().count() >= 9 * self.body().len() && self.is_mostly_body(usize::MAX);
        let has_sentences = self.regular().any(|row| row.fields.iter().skip(1).any(|field| field.starts_with(' ')));
        let is_typed = self.typed_percent() > 0;
        match self.delimiter {
            b' ' => {
                is_regular
                    && is_typed
                    && self.width > 2
                    && self.body().len() == self.rows.len()
                    && self.rows.len() > if could_be_header(&self.rows[0]) { 1 } else { 2 }
            }
            _ => is_regular && (is_typed || self.body().len() > 1 && !has_sentences),
        }
    }

    /// Whether it is a column of values, such as numbers, with or without a heading.
    fn is_one_typed_column(&self, text: &str) -> bool {
        let mut lines = self.rows.iter().skip(1).filter_map(|row| text.get(row.start..row.end));
        self.rows.len() > 1 && lines.all(is_typed)
    }

    /// The first row of the table proper, and whether it is a header.
    fn start(&self) -> Option<(&Record, bool)> {
        let fullest = self.rows.iter().map(filled).max()?.min(self.width);
        // A column of row numbers often has no heading.
        let named = |row: &Record| filled(row) + usize::from(row.fields.first().is_some_and(String::is_empty));
        let first_full = self.rows.iter().position(|row| named(row) >= fullest)?;
        let is_wide = |row: &Record| row.fields.len() >= self.width && 2 * filled(row) > fullest;
        let mut start = first_full;
        if !could_be_header(&self.rows[start]) {
            let above = self.rows[..first_full].iter().rposition(|row| is_wide(row) && could_be_header(row));
            start = above
                .unwrap_or_else(|| self.rows.iter().position(|row| row.fields.len() >= self.width).unwrap_or(start));
        }
        // A title with a comma in it can be as wide as the table.
        while let [title, next, below @ ..] = &self.rows[start..]
            && (title.end < next.start || title.is_spaced() && !next.is_spaced())
            && [title, next].into_iter().all(could_be_header)
            && named(next) >= fullest
            && self.has_typed_column(below)
        {
            start += 1;
        }
        let (row, below) = self.rows[start..].split_first()?;
        let is_like_its_column = |(at, field): (usize, &String)| {
            field.contains("://") || field.contains('@') || column(below, at).contains(field)
        };
        let is_repeated = below.iter().any(|other| other.fields == row.fields);
        let is_data =
            !self.has_typed_column(below) && !is_repeated && row.fields.iter().enumerate().any(is_like_its_column);
        Some((row, start <= MAX_TITLE_ROWS && (could_be_header(row) && !is_data || names_periods(row, below))))
    }
}

fn divide(sample: &Sample) -> Option<Division> {
    let text = sample.whole_lines();
    let present = DELIMITERS.into_iter().filter(|delimiter| text.as_bytes().contains(delimiter));
    let divisions = present.map(|delimiter| Division::new(text, delimiter)).filter(|division| division.width > 1);
    // Any other delimiter is less likely than a comma to be there by chance.
    let rank = |division: &Division| (division.regular().count(), division.typed_percent(), division.delimiter != b',');
    let best = divisions.max_by_key(rank).filter(|best| best.is_mostly_body(4));
    let single = || Division { width: 1, ..Division::new(text, b',') };
    match best {
        // Decimal commas under a single heading.
        Some(best) if best.delimiter == b',' && best.rows[0].fields.len() == 1 && best.is_one_typed_column(text) => {
            Some(Division::new(text, b';'))
        }
        Some(best)
            if best.is_convincing() || sample.is_named_csv() && 2 * best.regular().count() >= best.body().len() =>
        {
            Some(best)
        }
        Some(best) if sample.is_named_csv() && best.rows[0].fields.len() > 1 => Some(best),
        _ if sample.is_named_csv() || single().is_one_typed_column(text) => {
            let absent = DELIMITERS.into_iter().find(|delimiter| !text.as_bytes().contains(delimiter));
            Some(Division::new(text, absent?))
        }
        _ => Some(Division::new(text, b' ')).filter(Division::is_convincing),
    }
}

pub(super) fn recognise(sample: &Sample) -> Verdict {
    let text = sample.whole_lines();
    let division = divide(sample).filter(|_| !text.trim_start().starts_with("<?xml"));
    let Some(division) = division else { return Verdict::Other("text without regular rows".to_owned()) };
    let Some((first, has_header)) = division.start() else { return Verdict::NoRows };
    let (above, data) = text.split_at(if has_header { first.end } else { first.start });
    // The W3C's logs, CloudFront's among them, name their fields in a comment.
    let listed = above.lines().find_map(|line| line.strip_prefix("#Fields:")).filter(|_| !has_header);
    let mut headings: Vec<String> = match listed {
        _ if has_header => first.fields.clone(),
        Some(listed) => listed.split_whitespace().map(str::to_owned).collect(),
        None => Vec::new(),
    };
    headings.resize(if has_header { headings.len() } else { division.width }, String::new());
    let mut csv = Csv {
        delimiter: division.delimiter,
        skipped_lines: count_breaks(above.as_bytes(), above.len()) as usize,
        has_header,
        columns: column_names(&headings).into_iter().map(|name| (name, Fits::default())).collect(),
        features: BTreeSet::from_iter(sample.is_utf16.then_some(Feature::Utf16)),
    };
    csv.observe(data, sample.is_cut, (has_header && headings.len() > 1).then(|| &text[first.start..first.end]));
    csv.features.extend((has_header && first.is_spaced()).then_some(Feature::BlanksAfterDelimiters));
    if first.fields.iter().any(|heading| heading.contains(['\n', '\r'])) {
        csv.features.insert(Feature::LineBreaks);
    }
    // A delimiter at the end of each line makes no column.
    let is_idle = |(heading, (_, fits)): (&String, &(String, Fits))| heading.trim().is_empty() && !fits.has_values();
    let idle =
        headings.iter().zip(&csv.columns).skip(1).rev().take_while(|column| has_header && is_idle(*column)).count();
    csv.columns.truncate(headings.len() - idle);
    Format::Csv(csv).into()
}

impl Csv {
    fn observe(&mut self, data: &str, is_cut: bool, header: Option<&str>) {
        let rows = records(data.as_bytes(), self.delimiter, |_| false);
        for row in &rows {
            if header.is_some_and(|header| {
                is_repeat(&data.as_bytes()[row.start..row.end], header.trim_ascii_end().as_bytes())
            }) {
                self.features.insert(Feature::RepeatedHeaders);
                continue;
            }
            let has = |marks: &[char]| row.fields.iter().any(|field| field.contains(marks));
            let features = [
                (Feature::Quotes, row.has_quotes),
                (Feature::QuotesBeyondSample, row.has_quotes && is_cut),
                (Feature::LineBreaks, row.has_quotes && has(&['\n', '\r'])),
                (Feature::Backslashes, has(&['\\'])),
                (Feature::EmptyRows, filled(row) == 0),
            ];
            self.features.extend(features.into_iter().filter_map(|(feature, has_it)| has_it.then_some(feature)));
            for ((_, fits), field) in self.columns.iter_mut().zip(&row.fields).filter(|_| filled(row) > 0) {
                fits.observe(if field == "\\N" { "" } else { field }, among::ALL);
            }
        }
        if is_cut && rows.last().map_or(0, |row| row.end) < data.len() {
            self.features.extend([Feature::Quotes, Feature::LineBreaks]);
        }
    }

    pub fn merge(&self, other: &Self) -> Option<Self> {
        let is_same_dialect = (self.delimiter, self.skipped_lines) == (other.delimiter, other.skipped_lines);
        if self.has_header != other.has_header || !self.has_header && !is_same_dialect {
            return None;
        }
        let mut columns: IndexMap<_, _> = self.columns.iter().cloned().collect();
        for (name, fits) in &other.columns {
            columns.entry(name.clone()).and_modify(|known| *known = known.merge(*fits)).or_insert(*fits);
        }
        let is_aligned = self.columns.iter().zip(&other.columns).all(|(ours, theirs)| ours.0 == theirs.0);
        let mut features = &self.features | &other.features;
        features.extend((!is_same_dialect || !is_aligned).then_some(Feature::Layouts));
        (self.has_header || is_aligned).then(|| Self {
            columns: columns.into_iter().collect(),
            features,
            ..self.clone()
        })
    }

    /// The mark that the columns agree on. Semicolons are there because commas are taken, unless the numbers differ.
    fn decimal_mark(&self) -> Option<Spelling> {
        match self.columns.iter().filter_map(|(_, fits)| fits.decimal_mark()).dedup().at_most_one() {
            Ok(None) if self.delimiter == b';' => Some(Spelling::DecimalComma),
            mark => mark.ok().flatten(),
        }
    }

    pub fn describe(&self, table: &mut Description, hidden: &[String]) {
        let (mark, has) = (self.decimal_mark(), |feature| self.features.contains(&feature));
        let (mut unusual, mut suits_open_csv) = (Vec::new(), !has(Feature::Backslashes));
        for (name, fits) in &self.columns {
            let choice @ Choice { ty, spelling, notes } = &fits.choose(mark);
            table.notes.extend(notes.iter().map(|note| format!("column `{name}` {note}")));
            if *spelling != Spelling::Plain {
                table.set(&format!("{}{name}", property::SPELLING), spelling.name());
            }
            if !fits.suits_athena(choice, false) {
                unusual.push(format!("`{name}`"));
            }
            suits_open_csv &= ty.is_text() || !fits.has_empties() && !matches!(ty, Type::Date | Type::Timestamp(_));
            if self.has_header {
                table.add_column(name, ty.clone())
            } else {
                table.add_placed_column(name, ty.clone(), hidden)
            }
        }
        let delimiter = char::from(self.delimiter);
        if has(Feature::Quotes) && suits_open_csv {
            table.set_text_serde(class::OPEN_CSV_SERDE);
            table.set_for_serde(property::SEPARATOR, delimiter);
        } else {
            table.set_text_serde(class::LAZY_SIMPLE_SERDE);
            table.set_for_serde(property::DELIMITER, delimiter);
        }
        if self.skipped_lines > 0 {
            table.set(property::HEADER_LINES, self.skipped_lines);
        }
        if has(Feature::LineBreaks) || has(Feature::QuotesBeyondSample) || has(Feature::Utf16) {
            table.set(property::MULTILINE, true);
        }
        if self.has_header {
            table.set(property::HEADER, self.columns.iter().map(|(name, _)| name).join(","));
        }
        self.note_header(table);
        let hidden: HashSet<_> = hidden.iter().collect();
        let mut after_hidden = self.columns.iter().skip_while(|(name, _)| !hidden.contains(name));
        let reasons = [
            (has(Feature::Quotes) && !suits_open_csv, "it would keep their quotes"),
            (has(Feature::LineBreaks), "it would cut rows at line breaks inside quotes"),
            (has(Feature::EmptyRows), "it would make rows of their empty lines"),
            (has(Feature::RepeatedHeaders), "it would make rows of their repeated headers"),
            (has(Feature::BlanksAfterDelimiters), "it would keep the blank after each delimiter"),
            (has(Feature::Utf16), "it would not see that they are UTF-16"),
            (has(Feature::Layouts), "it takes columns by position, and their layouts differ"),
            (
                self.has_header && after_hidden.any(|(name, _)| !hidden.contains(name)),
                "it takes columns by position, and one of them is a partition key",
            ),
            (!unusual.is_empty(), &format!("it does not know how the values of {} are spelled", unusual.join(", "))),
        ];
        table.note_differences(
            &reasons.iter().filter(|(holds, _)| *holds).map(|(_, why)| (*why).to_owned()).collect_vec(),
        );
    }

    fn note_header(&self, table: &mut Description) {
        let is_all_text = table.descriptor.columns.iter().all(|column| column.ty.is_text());
        table.notes.extend(match (self.has_header, self.skipped_lines) {
            (false, _) if self.columns.first().is_some_and(|(name, _)| name == "col0") => {
                Some("the first row looks like data, so the columns are named by position".to_owned())
            }
            (true, line @ 2..) => Some(format!("the header ends on line {line}, and what is above it is skipped")),
            (true, _) if is_all_text => {
                Some("every column is text, and the first row is taken for a header".to_owned())
            }
            _ => None,
        });
    }
}
