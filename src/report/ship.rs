//! A worker's report as plain data, which the client adds to the statement's.

use std::sync::PoisonError;

use serde::{Deserialize, Serialize};

use super::{Counter, Notice, Report};

#[derive(Serialize, Deserialize)]
pub(crate) struct Tally {
    counts: Vec<u64>,
    /// By message. A refuted one is `None`.
    notices: Vec<(String, Option<Notice>)>,
}

impl Tally {
    pub fn is_empty(&self) -> bool {
        self.notices.is_empty() && self.counts.iter().all(|count| *count == 0)
    }
}

impl Report {
    /// The counters that reading and writing files add to. Only the client lists, and deals with partitions.
    fn of_tasks(&self) -> [&Counter; 5] {
        [&self.files_read, &self.bytes_read, &self.rows_written, &self.files_written, &self.bytes_written]
    }

    pub(crate) fn tally(&self) -> Tally {
        let notices = self.notices.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Tally { counts: self.of_tasks().map(Counter::get).into(), notices: notices.into_iter().collect() }
    }

    pub(crate) fn add(&self, tally: Tally) {
        self.of_tasks().into_iter().zip(tally.counts).for_each(|(counter, count)| counter.add(count));
        for (message, notice) in tally.notices {
            notice.map_or_else(|| self.refute(&message), |notice| self.notice(notice));
        }
    }
}
