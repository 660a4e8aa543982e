//! Header rows: the column names that they give, finding one in a file, and noticing one that is read as data.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use memchr::memmem::Finder;
use unicode_normalization::UnicodeNormalization;

use super::quoted::{Record, records};
use super::{DELIMITERS, Layout};
use crate::error::Kind;
use crate::format::SerDe;
use crate::format::text::parser::{Block, Fault, Tally, excerpt};
use crate::format::text::plan::{Plan, Settings, property};
use crate::format::text::span::{Span, line_end};
use crate::report::Notice;

/// How many rows may stand above a header.
pub(crate) const MAX_TITLE_ROWS: usize = 50;

/// Lower case, with one underscore for each run of anything but letters and digits.
pub(crate) fn column_name(heading: &str) -> String {
    let heading = heading.nfc().collect::<String>().to_lowercase();
    let words = heading.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

/// A distinct name for each heading.
pub(crate) fn column_names(headings: &[String]) -> Vec<String> {
    let (mut taken, mut copies) = (HashSet::new(), HashMap::new());
    let name = |(position, heading): (usize, &String)| {
        let stem = Some(column_name(heading)).filter(|name| !name.is_empty()).unwrap_or(format!("col{position}"));
        let (mut name, copy) = (stem.clone(), copies.entry(stem.clone()).or_insert(1));
        while !taken.insert(name.clone()) {
            *copy += 1;
            name = format!("{stem}_{copy}");
        }
        name
    };
    headings.iter().enumerate().map(name).collect()
}

/// The headings by which a strict table finds its columns in each file.
pub(in crate::format::text) struct Header {
    known: HashSet<String>,
    /// The heading of each wanted column.
    wanted: Vec<String>,
    delimiter: u8,
    hint: String,
}

impl Header {
    pub fn is_named(plan: &Plan, settings: Settings) -> bool {
        plan.is_strict
            && matches!(plan.serde, SerDe::LazySimple | SerDe::OpenCsv)
            && settings.get(property::HEADER).is_some()
    }

    pub fn new(plan: &Plan, settings: Settings, delimiter: u8) -> Option<Self> {
        let listed: Vec<&str> =
            settings.get(property::HEADER).filter(|_| Self::is_named(plan, settings))?.split(',').collect();
        let wanted = plan.columns.iter().map(|column| settings.former_name(&column.name).to_owned()).collect();
        let known = listed.iter().map(|heading| (*heading).to_owned()).collect();
        let hint = format!("move the file, or crawl again; the table expects the headings {}", listed.join(", "));
        Some(Self { known, wanted, delimiter, hint })
    }

    /// How many of a record's fields are known headings, and whether that leaves no doubt.
    fn score(&self, record: &Record) -> (usize, bool) {
        let count = column_names(&record.fields).into_iter().zip(&record.fields);
        let count = count.filter(|(name, field)| !field.is_empty() && self.known.contains(name)).count();
        (count, 2 * count > self.known.len())
    }

    /// Sets the layout from the likeliest header among a file's first rows, and gives the position after it.
    pub(super) fn find(&self, head: &Block, layout: &mut Layout) -> Result<usize, Fault> {
        let bytes = head.text.bytes;
        let mut best: Option<(usize, u8, Record)> = None;
        for delimiter in [self.delimiter].into_iter().chain(DELIMITERS) {
            let mut is_sure = false;
            let is_enough = |records: &[Record]| {
                is_sure = records.last().is_some_and(|record| self.score(record).1);
                is_sure || records.len() > MAX_TITLE_ROWS
            };
            for record in records(bytes, delimiter, is_enough) {
                let (score, _) = self.score(&record);
                if score > best.as_ref().map_or(0, |(best, ..)| *best) {
                    best = Some((score, delimiter, record));
                }
            }
            if is_sure {
                break;
            }
        }
        let Some((_, delimiter, header)) = best else {
            if head.is_last && bytes.iter().all(|byte| byte.is_ascii_whitespace() || DELIMITERS.contains(byte)) {
                return Ok(bytes.len());
            }
            let message =
                format!("the file starts with {}, and has no header", excerpt(&bytes[..line_end(bytes, 0).0]));
            return Err(Fault { at: 0, error: Kind::HiveBadData.error(message).hint(&self.hint) });
        };
        let positions: HashMap<String, usize> = column_names(&header.fields).into_iter().zip(0..).collect();
        let fields = self.wanted.iter().map(|heading| positions.get(heading).copied()).collect();
        let (width, line) = (header.fields.len(), bytes[header.start..header.end].trim_ascii_end());
        // In a single column, a value may well be the same word as the heading.
        let header_line = (width > 1).then(|| Arc::new(Finder::new(line).into_owned()));
        *layout = Layout { delimiter, width, fields, is_spaced: header.is_spaced(), header_line };
        Ok(header.end)
    }
}

/// Whether a record is the header once more, as where files were joined end to end.
pub(crate) fn is_repeat(record: &[u8], header_line: &[u8]) -> bool {
    record.strip_prefix("\u{feff}".as_bytes()).unwrap_or(record).trim_ascii_end() == header_line
}

/// A last row that is labelled as a total may be data, so it is kept. But it would double every sum.
pub(super) fn note_if_total(block: &mut Block, plan: &Plan, delimiter: u8) {
    const LABELS: [&str; 4] = ["total", "totals", "grand_total", "sum"];
    let bytes = block.text.bytes;
    let Some(last) = bytes.iter().rposition(u8::is_ascii_alphanumeric) else { return };
    let start = memchr::memrchr2(b'\n', b'\r', &bytes[..last]).map_or(0, |at| at + 1);
    let line = Span::new(start, line_end(bytes, start).0);
    let label =
        line.of(bytes).split(|byte| *byte == delimiter).find(|field| field.iter().any(u8::is_ascii_alphanumeric));
    if label.is_some_and(|label| LABELS.contains(&&*column_name(&String::from_utf8_lossy(label)))) {
        block.note(Tally::of(1, line), |line| {
            Notice::new(format!("a row of totals in {} is being read as data", plan.table().name)).hint(format!(
                "it is {}; to leave it out, {}",
                excerpt(line),
                plan.ddl.set(property::FOOTER_LINES, "1")
            ))
        });
    }
}

/// A first line in which most fields spell their own column's name is a header.
pub(super) fn note_if_read_as_data(head: &mut Block, plan: &Plan, delimiter: u8) {
    let (bytes, table) = (head.text.bytes, plan.table());
    let line = Span::new(0, line_end(bytes, 0).0);
    let letters = |text| <[u8]>::iter(text).filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase);
    let fields = line.of(bytes).split(|byte| *byte == delimiter).zip(&table.descriptor.columns);
    let named =
        fields.filter(|(field, column)| !field.is_empty() && letters(field).eq(letters(column.name.as_bytes())));
    if 2 * named.count() > table.descriptor.columns.len() {
        head.note_rows(Tally::of(1, line), |_| {
            Notice::new(format!("a header row in {} is being read as data", table.name))
                .hint(plan.ddl.set(property::HEADER_LINES, "1"))
        });
    }
}
