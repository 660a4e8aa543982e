//! Rows as LazySimpleSerDe, OpenCSVSerde and strict tables read them.

use std::sync::Arc;

use data_encoding::BASE64;
use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{Date32Type, TimestampMicrosecondType};

use super::{Layout, Line, Lines, Refusal, Values};
use crate::catalog::Column;
use crate::error::Result;
use crate::format::text::delimited::lazy::Lazy;
use crate::format::text::delimited::open_csv::OpenCsv;
use crate::format::text::plan::{Settings, property};
use crate::format::text::value::Spelling;
use crate::format::{SerDe, export};
use crate::types::Type;
use crate::types::storage::items;

const LINE_BREAK: &str = "it holds a line break";
const LIKE_NULL: &str = "it would read back as NULL";

pub(super) fn lines(columns: &[Column], serde: SerDe, settings: Settings) -> Result<Arc<dyn Lines>> {
    let is_strict = settings.is_on(property::STRICT);
    let headings = columns.iter().map(|column| settings.former_name(&column.name).replace(['\r', '\n'], " ")).collect();
    let lazy = Lazy::new(settings, columns.iter().map(|column| &column.ty))?;
    if serde == SerDe::LazySimple && !is_strict {
        return Ok(Arc::new(LazyLines { lazy, headings }));
    }
    if let Some(column) = columns.iter().find(|column| column.ty.is_nested()) {
        return Err(export::unwritable(column, "CSV"));
    }
    let open_csv = OpenCsv::new(settings)?;
    let spellings = columns.iter().map(|column| Spelling::of(settings, &column.name));
    Ok(Arc::new(CsvLines {
        separator: if serde == SerDe::OpenCsv { open_csv.separator.into() } else { vec![lazy.delimiters[0]] },
        escape: (!is_strict).then_some(open_csv.escape),
        quote: open_csv.quote,
        null: (serde == SerDe::LazySimple).then_some(lazy.null),
        spellings: is_strict.then(|| spellings.collect()).transpose()?,
        is_multiline: settings.is_on(property::MULTILINE),
        headings,
    }))
}

struct LazyLines {
    lazy: Lazy,
    headings: Vec<String>,
}

impl Lines for LazyLines {
    fn header(&self) -> Vec<u8> {
        self.headings.iter().map(String::as_bytes).collect::<Vec<_>>().join(&self.lazy.delimiters[0])
    }

    fn write(&self, columns: &[Values], row: usize, line: &mut Line) -> Result<(), Refusal> {
        for (at, values) in columns.iter().enumerate() {
            line.bytes.extend((at > 0).then_some(self.lazy.delimiters[0]));
            self.value(values, row, 1, line).map_err(|reason| (at, reason))?;
        }
        Ok(())
    }
}

impl LazyLines {
    /// `depth` is how many delimiters are in use around the value.
    fn value(&self, values: &Values, row: usize, depth: usize, line: &mut Line) -> Result<(), &'static str> {
        let (Lazy { delimiters, null, .. }, start) = (&self.lazy, line.bytes.len());
        if values.array.is_null(row) {
            line.bytes.extend(null);
            return Ok(());
        }
        match &values.layout {
            Layout::Text(texts) => {
                self.scalar(texts.value(row).as_bytes(), depth, self.lazy.escape, &mut line.bytes)?
            }
            Layout::Binary(bytes) => {
                self.scalar(BASE64.encode(bytes.value(row)).as_bytes(), depth, None, &mut line.bytes)?
            }
            Layout::Printed(printer) => {
                self.scalar(values.print(printer, row, &mut line.scratch).as_bytes(), depth, None, &mut line.bytes)?;
            }
            Layout::List(lists, sides) => {
                for (count, item) in items(lists, row).enumerate() {
                    line.bytes.extend((count > 0).then_some(delimiters[depth]));
                    for (side, values) in sides.iter().enumerate() {
                        line.bytes.extend((side > 0).then(|| delimiters[depth + 1]));
                        self.value(values, item, depth + sides.len(), line)?;
                    }
                }
                if line.bytes.len() == start && !items(lists, row).is_empty() {
                    return Err("it would read back as an empty array");
                }
            }
            Layout::Fields(fields) => {
                for (at, values) in fields.iter().enumerate() {
                    line.bytes.extend((at > 0).then_some(delimiters[depth]));
                    self.value(values, row, depth + 1, line)?;
                }
            }
        }
        match (line.bytes[start..] == *null, self.lazy.escape, &values.layout) {
            (false, ..) => {}
            (true, Some(escape), Layout::Text(_)) if null.first().is_some_and(|first| *first != escape) => {
                line.bytes.insert(start, escape);
            }
            _ => return Err(LIKE_NULL),
        }
        Ok(())
    }

    fn scalar(&self, text: &[u8], depth: usize, escape: Option<u8>, out: &mut Vec<u8>) -> Result<(), &'static str> {
        let (first, others) = (self.lazy.delimiters[0], &self.lazy.delimiters[1..depth]);
        let is_special = |byte: u8| byte == first || Some(byte) == self.lazy.escape || others.contains(&byte);
        let is_plain = memchr::memchr3(first, b'\n', b'\r', text).is_none()
            && (others.is_empty() && self.lazy.escape.is_none() || !text.iter().copied().any(is_special));
        if is_plain {
            out.extend_from_slice(text);
            return Ok(());
        }
        for byte in text {
            match escape {
                _ if matches!(byte, b'\n' | b'\r') => return Err(LINE_BREAK),
                _ if !is_special(*byte) => out.push(*byte),
                Some(escape) => out.extend([escape, *byte]),
                None => return Err("it holds a delimiter, and there is no escape for it"),
            }
        }
        Ok(())
    }
}

/// Fields in quotes. OpenCSVSerde puts them around every field, and a strict table only where they are needed.
struct CsvLines {
    separator: Vec<u8>,
    quote: String,
    /// Without one, a quote is doubled.
    escape: Option<String>,
    null: Option<Vec<u8>>,
    /// Present in a strict table.
    spellings: Option<Vec<Spelling>>,
    is_multiline: bool,
    headings: Vec<String>,
}

impl Lines for CsvLines {
    fn header(&self) -> Vec<u8> {
        let mut header = Vec::new();
        for (at, heading) in self.headings.iter().enumerate() {
            header.extend(if at > 0 { &self.separator[..] } else { &[] });
            self.field(heading, &mut header);
        }
        header
    }

    fn write(&self, columns: &[Values], row: usize, line: &mut Line) -> Result<(), Refusal> {
        // OpenCSVSerde has NULL only where a row ends early.
        let last = columns.iter().rposition(|values| self.spellings.is_some() || values.array.is_valid(row));
        let mut is_blank = true;
        for (at, values) in columns.iter().enumerate().take(last.map_or(0, |last| last + 1)) {
            line.bytes.extend(if at > 0 { &self.separator[..] } else { &[] });
            if values.array.is_null(row) {
                match &self.null {
                    Some(null) => line.bytes.extend(null),
                    None if self.spellings.is_some() && !values.ty.is_text() => {}
                    None => return Err((at, "OpenCSVSerde has no way to write NULL")),
                }
                is_blank &= self.null.as_ref().is_none_or(Vec::is_empty);
                continue;
            }
            let text = self.text(values, at, row, &mut line.scratch).map_err(|reason| (at, reason))?;
            if !self.is_multiline && text.contains(['\n', '\r']) {
                return Err((at, LINE_BREAK));
            } else if self.null.as_deref() == Some(text.as_bytes()) {
                return Err((at, LIKE_NULL));
            }
            is_blank &= text.trim_ascii().is_empty();
            self.field(&text, &mut line.bytes);
        }
        if is_blank && self.spellings.is_some() { Err((0, "the row is blank, and would be skipped")) } else { Ok(()) }
    }
}

impl CsvLines {
    fn text(&self, values: &Values, column: usize, row: usize, scratch: &mut String) -> Result<String, &'static str> {
        let spelling = self.spellings.as_ref().and_then(|spellings| spellings.get(column));
        Ok(match (&values.layout, values.ty, spelling) {
            (Layout::Text(texts), ..) => texts.value(row).to_owned(),
            (Layout::Binary(bytes), ..) if self.null.is_some() => BASE64.encode(bytes.value(row)),
            (Layout::Binary(bytes), ..) => {
                String::from_utf8(bytes.value(row).to_vec()).map_err(|_| "it is not UTF-8")?
            }
            (_, Type::Date, None) => values.array.as_primitive::<Date32Type>().value(row).to_string(),
            (_, Type::Timestamp(_), None) => {
                values.array.as_primitive::<TimestampMicrosecondType>().value(row).div_euclid(1000).to_string()
            }
            (Layout::Printed(printer), ty, Some(Spelling::DecimalComma)) if ty.is_number() => {
                values.print(printer, row, scratch).replace('.', ",")
            }
            (Layout::Printed(printer), ..) => values.print(printer, row, scratch).to_owned(),
            (Layout::List(..) | Layout::Fields(_), ..) => return Err("it is nested"),
        })
    }

    fn field(&self, text: &str, out: &mut Vec<u8>) {
        let quote = &self.quote;
        let escaped = match &self.escape {
            Some(escape) => text.replace(escape, &escape.repeat(2)).replace(quote, &format!("{escape}{quote}")),
            None if text.bytes().any(|byte| b"\"\r\n".contains(&byte) || self.separator.contains(&byte)) => {
                text.replace(quote, &quote.repeat(2))
            }
            None => return out.extend(text.bytes()),
        };
        out.extend([quote, &escaped, quote].into_iter().flat_map(|part| part.bytes()));
    }
}
