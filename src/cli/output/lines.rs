//! The formats that write each row by itself. `csv` and `tsv` lose nothing: NULL and empty text stay apart.

use datafusion::arrow::array::RecordBatch;
use unicode_width::UnicodeWidthStr;

use super::{Format, Layout, json};
use crate::cli::terminal::{has_byte, one_line, printable};
use crate::error::Result;
use crate::rows::{BatchText, ResultColumn};
use crate::types::Type;

pub(super) fn heading(columns: &[ResultColumn], layout: Layout) -> String {
    let mut out = String::new();
    match layout.format {
        Format::Csv | Format::Tsv | Format::Markdown => {
            for (at, column) in columns.iter().enumerate() {
                field(Some(&column.name), &Type::VARCHAR, at, layout, &mut out);
            }
            end_row(layout.format, &mut out);
        }
        Format::Json => out.push('['),
        Format::Table | Format::Vertical | Format::Jsonl => {}
    }
    if layout.format == Format::Markdown {
        out.extend(columns.iter().map(|column| if column.ty.is_number() { "| ---: " } else { "| --- " }));
        out.push_str("|\n");
    }
    out
}

pub(super) fn ending(format: Format) -> &'static str {
    if format == Format::Json { "\n]\n" } else { "" }
}

/// The text of a batch that has `before` rows before it.
pub(super) fn rows(columns: &[ResultColumn], batch: &RecordBatch, before: u64, layout: Layout) -> Result<String> {
    match layout.format {
        Format::Json | Format::Jsonl => json::rows(columns, batch, before, layout.format),
        Format::Vertical => vertical(columns, batch, before),
        Format::Table | Format::Csv | Format::Tsv | Format::Markdown => {
            let (mut values, mut out) = (BatchText::new(columns, batch)?, String::new());
            for row in 0..batch.num_rows() {
                for (at, column) in columns.iter().enumerate() {
                    field(values.get(row, at), &column.ty, at, layout, &mut out);
                }
                end_row(layout.format, &mut out);
            }
            Ok(out)
        }
    }
}

fn end_row(format: Format, out: &mut String) {
    out.push_str(if format == Format::Markdown { " |\n" } else { "\n" });
}

fn field(value: Option<&str>, ty: &Type, at: usize, layout: Layout, out: &mut String) {
    out.push_str(match (layout.format, at) {
        (Format::Markdown, 0) => "| ",
        (Format::Markdown, _) => " | ",
        (_, 0) => "",
        (Format::Csv, _) => ",",
        _ => "\t",
    });
    let is_formula = |text: &str| layout.escape_formulas && !ty.is_number() && text.starts_with(FORMULA_STARTS);
    match (layout.format, value) {
        (Format::Csv, None) => {}
        (Format::Tsv, None) => out.push_str("\\N"),
        (_, None) => out.push_str("NULL"),
        (Format::Csv, Some(text)) if is_formula(text) => csv(&format!("'{text}"), out),
        (Format::Csv, Some(text)) => csv(text, out),
        (Format::Tsv, Some(text)) if is_formula(text) => tsv(&format!("'{text}"), out),
        (Format::Tsv, Some(text)) => tsv(text, out),
        (Format::Markdown, Some(text)) => markdown(text, out),
        (_, Some(text)) => out.push_str(&printable(text)),
    }
}

const FORMULA_STARTS: [char; 7] = ['=', '+', '-', '@', '\t', '\r', '\n'];

/// Empty text is quoted and NULL is not, as in PostgreSQL; the `csv` crate cannot choose quoting field by field.
fn csv(text: &str, out: &mut String) {
    if text.is_empty() || has_byte(text, |byte| matches!(byte, b',' | b'"' | b'\n' | b'\r')) {
        out.push('"');
        text.split_inclusive('"').for_each(|part| out.extend([part, if part.ends_with('"') { "\"" } else { "" }]));
        out.push('"');
    } else {
        out.push_str(text);
    }
}

fn tsv(text: &str, out: &mut String) {
    if !has_byte(text, |byte| matches!(byte, b'\t' | b'\n' | b'\r' | b'\\')) {
        return out.push_str(text);
    }
    for c in text.chars() {
        match c {
            '\t' | '\n' | '\r' | '\\' => out.extend(c.escape_default()),
            _ => out.push(c),
        }
    }
}

fn markdown(text: &str, out: &mut String) {
    let (text, mut written) = (one_line(text), 0);
    for (at, byte) in text.bytes().enumerate() {
        // An underscore that follows a letter or digit cannot open emphasis.
        if matches!(byte, b'\\' | b'|' | b'`' | b'*' | b'[' | b']' | b'<' | b'&' | b'~')
            || (byte == b'_' && !text[..at].ends_with(char::is_alphanumeric))
        {
            out.extend([&text[written..at], "\\"]);
            written = at;
        }
    }
    out.push_str(&text[written..]);
}

fn vertical(columns: &[ResultColumn], batch: &RecordBatch, before: u64) -> Result<String> {
    let names: Vec<_> = columns.iter().map(|column| one_line(&column.name)).collect();
    let width = names.iter().map(|name| name.width()).max().unwrap_or(0);
    let labels: Vec<_> = names.iter().map(|name| format!("{name}{} │ ", " ".repeat(width - name.width()))).collect();
    let (mut values, mut out) = (BatchText::new(columns, batch)?, String::new());
    for row in 0..batch.num_rows() {
        out += &format!("── row {} ──\n", before + row as u64 + 1);
        for (at, label) in labels.iter().enumerate() {
            out.extend([label, &*one_line(values.get(row, at).unwrap_or("NULL")), "\n"]);
        }
    }
    Ok(out)
}
