//! What a statement has to say beside its rows: counts of its work, and notices that explain a surprise.
//!
//! Any thread may add to a report while the shell reads it to show progress.

#[cfg(feature = "cluster")]
pub(crate) mod ship;

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// A count that only grows.
#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    /// The count so far.
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// Something that the user would not expect, though the statement went on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    /// What happened.
    pub message: String,
    /// How to change it.
    pub hint: Option<String>,
    /// For a notice about data: how often it happened, and where first.
    pub occurrences: Option<Occurrences>,
}

/// How often a surprise was met in the data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Occurrences {
    /// How many values, lines or files.
    pub count: u64,
    /// The first file, in order of name.
    pub file: String,
    /// The first line in that file, where it has lines.
    pub line: Option<u64>,
}

impl Notice {
    const RAN_HERE: &str = "the query ran here and not on the cluster, because";

    pub(crate) fn ran_here(reason: &str) -> Self {
        Self::new(format!("{} {reason}", Self::RAN_HERE))
    }

    pub(crate) fn is_ran_here(&self) -> bool {
        self.message.starts_with(Self::RAN_HERE)
    }

    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, occurrences: None }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(crate) fn seen(self, count: u64, file: impl Into<String>, line: Option<u64>) -> Self {
        Self { occurrences: Some(Occurrences { count, file: file.into(), line }), ..self }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)?;
        let Some(Occurrences { count, file, line }) = &self.occurrences else { return Ok(()) };
        let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
        match count {
            1 => write!(out, " (once, in {file}{line})"),
            _ => write!(out, " ({count} times, first in {file}{line})"),
        }
    }
}

/// The work and the notices of one statement. Complete once its rows have been read.
#[derive(Debug, Default)]
pub struct Report {
    /// Partitions that the scanned tables have.
    pub partitions_total: Counter,
    /// Partitions whose folders were listed.
    pub partitions_read: Counter,
    /// Files and folders seen in listings.
    pub objects_listed: Counter,
    /// Files opened.
    pub files_read: Counter,
    /// Bytes read from those files, before decompression.
    pub bytes_read: Counter,
    /// Rows written.
    pub rows_written: Counter,
    /// Partitions written to.
    pub partitions_written: Counter,
    /// Files written.
    pub files_written: Counter,
    /// Bytes in those files.
    pub bytes_written: Counter,
    /// The addresses of those files, once their write has committed.
    written: Mutex<Vec<String>>,
    /// By message. A refuted one stays as `None`.
    notices: Mutex<IndexMap<String, Option<Notice>>>,
}

impl Report {
    /// Notices with the same message become one, with the sum of their counts and the earliest place.
    pub(crate) fn notice(&self, notice: Notice) {
        let mut notices = self.notices.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(known) = notices.get_mut(&notice.message) else {
            notices.insert(notice.message.clone(), Some(notice));
            return;
        };
        let Some(known) = known else { return };
        if let (Some(old), Some(new)) = (&mut known.occurrences, notice.occurrences) {
            old.count += new.count;
            if (&new.file, new.line) < (&old.file, old.line) {
                (old.file, old.line, known.hint) = (new.file, new.line, notice.hint);
            }
        }
    }

    /// Drops the notice with this message, whether it has come or is still to come.
    pub(crate) fn refute(&self, message: &str) {
        self.notices.lock().unwrap_or_else(PoisonError::into_inner).insert(message.to_owned(), None);
    }

    pub(crate) fn wrote(&self, files: impl Iterator<Item = String>) {
        self.written.lock().unwrap_or_else(PoisonError::into_inner).extend(files);
    }

    /// The addresses of the files that the statement added.
    pub fn written_files(&self) -> Vec<String> {
        self.written.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The notices so far.
    pub fn notices(&self) -> Vec<Notice> {
        self.notices.lock().unwrap_or_else(PoisonError::into_inner).values().flatten().cloned().collect()
    }
}

/// A number with its noun: `1 file`, `12,000 files`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}
