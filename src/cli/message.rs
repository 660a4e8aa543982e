//! The words on standard error: errors, notices and the line of statistics.

use std::io::{self, Write};
use std::time::Duration;

use bytesize::ByteSize;
use console::{StyledObject, Term, style};
use indicatif::HumanCount;
use unicode_width::UnicodeWidthStr;

use super::script::Place;
use super::terminal::{one_line, printable};
use crate::error::Error;
use crate::report::{Notice, Report, counted};

/// The most characters of a long line that are shown around the caret.
const WIDEST_EXCERPT: usize = 120;
/// Room for the line number and the marks of a cut.
const EXCERPT_MARGIN: usize = 12;

const DOLLARS_PER_TERABYTE: f64 = 5.0;
const MEGABYTE: u64 = 1 << 20;
const LEAST_BILLED_MEGABYTES: u64 = 10;

pub(super) fn say(text: &str) {
    // With standard error closed there is nowhere left to complain.
    let _ = writeln!(io::stderr(), "{text}");
}

pub(super) fn styled<D>(text: D) -> StyledObject<D> {
    style(text).for_stderr()
}

/// Athena's name for the fault and the message, then the place, then the hint.
pub(super) fn error(error: &Error, place: Option<&Place<'_>>) -> String {
    let (name, whole) = (error.kind().name(), error.to_string());
    let mut text = format!("{}{}", styled(name).red().bold(), printable(whole.strip_prefix(name).unwrap_or(&whole)));
    if let Some(Place { script, line, excerpt }) = place {
        let script = script.map(|name| format!("{}:", one_line(name)));
        match (script, excerpt) {
            (script, Some((source, column))) => {
                text += &format!("\n  at {}{line}:{column}", script.as_deref().unwrap_or("line "));
                text += &pointer(*line, source, *column);
            }
            (Some(script), None) => text += &format!("\n  at {script}{line}"),
            (None, None) => {}
        }
    }
    text + &hint(error.next_step())
}

/// The line of source, with a caret under one of its characters.
fn pointer(line: usize, source: &str, column: usize) -> String {
    let characters: Vec<char> = source.replace('\t', " ").chars().collect();
    let at = column.saturating_sub(1).min(characters.len());
    let screen = Term::stderr().size_checked().map_or(usize::MAX, |(_, width)| width.into());
    let room = screen.saturating_sub(EXCERPT_MARGIN).clamp(2, WIDEST_EXCERPT);
    let from = at.saturating_sub(room / 2).min(characters.len().saturating_sub(room));
    let to = characters.len().min(from + room);
    let part = |characters: &[char]| one_line(&String::from_iter(characters)).into_owned();
    let cut = |is_cut: bool| if is_cut { "…" } else { "" };
    let before = format!("{}{}", cut(from > 0), part(&characters[from..at]));
    let after = format!("{}{}", part(&characters[at..to]), cut(to < characters.len()));
    let number = line.to_string();
    let gutter = |label: &str| styled(format!("  {label:>0$} |", number.len())).dim();
    let caret = styled("^").red().bold();
    format!("\n{} {before}{after}\n{} {}{caret}", gutter(&number), gutter(""), " ".repeat(before.width()))
}

pub(super) fn notice(notice: &Notice) -> String {
    format!("{}: {}{}", styled("notice").yellow().bold(), printable(&notice.to_string()), hint(notice.hint.as_deref()))
}

fn hint(hint: Option<&str>) -> String {
    hint.map(|hint| format!("\n  {}: {}", styled("hint").cyan(), printable(hint))).unwrap_or_default()
}

pub(super) fn duration(elapsed: Duration) -> String {
    match elapsed.as_millis() {
        milliseconds @ ..1000 => format!("{milliseconds} ms"),
        _ => format!("{:.2} s", elapsed.as_secs_f64()),
    }
}

/// What a statement has read and written so far, one phrase for each.
pub(super) fn work(report: &Report) -> Vec<String> {
    let mut phrases = Vec::new();
    let (read, total) = (report.partitions_read.get(), report.partitions_total.get());
    if total > 0 {
        phrases.push(format!("{} of {}", HumanCount(read), counted(total, "partition")));
    } else if read > 0 {
        phrases.push(counted(read, "partition"));
    }
    if report.files_read.get() > 0 {
        let (files, bytes) = (counted(report.files_read.get(), "file"), ByteSize(report.bytes_read.get()));
        phrases.push(format!("{bytes} in {files}"));
    }
    if report.files_written.get() > 0 {
        let (rows, files) = (counted(report.rows_written.get(), "row"), counted(report.files_written.get(), "file"));
        phrases.push(format!("{rows} written to {files} ({})", ByteSize(report.bytes_written.get())));
    }
    phrases
}

/// The line after a statement. `result` is `3 rows`, or what stands for it.
pub(super) fn statistics(result: &str, elapsed: Duration, report: &Report, billed: bool) -> String {
    let mut phrases = vec![format!("{result} in {}", duration(elapsed))];
    phrases.extend(work(report));
    if billed && report.files_read.get() > 0 {
        phrases.push(format!("{} on Athena", bill(report.bytes_read.get())));
    }
    styled(phrases.join(" · ")).dim().to_string()
}

/// Athena's list price for a query that scans this much.
fn bill(bytes: u64) -> String {
    let megabytes = bytes.div_ceil(MEGABYTE).max(LEAST_BILLED_MEGABYTES);
    let dollars = megabytes as f64 / MEGABYTE as f64 * DOLLARS_PER_TERABYTE;
    format!("${dollars:.0$}", if dollars < 0.1 { 5 } else { 2 })
}

#[cfg(test)]
mod tests {
    use super::bill;

    #[test]
    fn the_bill_is_five_dollars_a_terabyte_from_ten_megabytes_up() {
        assert_eq!([1, 10 << 20, 1 << 30, 3 << 40].map(bill), ["$0.00005", "$0.00005", "$0.00488", "$15.00"]);
    }
}
