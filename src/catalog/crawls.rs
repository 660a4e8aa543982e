//! Saved crawlers, and the history of crawls.

use std::collections::BTreeMap;

use chrono::{DateTime, Timelike, Utc};
use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Catalog, Change, Kept, Properties, Revision, TableName};
use crate::error::{Kind, Result};

/// The shortest time between two scheduled runs, in minutes.
const SHORTEST_PERIOD: i64 = 5;

/// Has folders or tables, never both.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Crawler {
    /// Absent for a CRAWL statement.
    pub name: Option<String>,
    /// Where new tables go.
    pub database: String,
    pub folders: Vec<String>,
    pub tables: Vec<TableName>,
    /// Those that were given, as they were given.
    pub options: BTreeMap<String, serde_json::Value>,
    /// Whether its schedule is stopped.
    #[serde(default)]
    pub is_paused: bool,
    #[serde(default)]
    pub tags: Properties,
    /// The catalog sets it for a new crawler.
    #[serde(default)]
    pub revision: Revision,
    #[serde(default)]
    pub kept: Kept,
}

impl Crawler {
    pub(crate) fn schedule(&self) -> Option<&str> {
        self.options.get("schedule")?.as_str()
    }

    /// Notes that the definition changed.
    pub(crate) fn stamp(&mut self, now: DateTime<Utc>) {
        self.revision.version = self.revision.version.saturating_add(1);
        self.revision.updated = now.timestamp_millis();
    }

    /// An exclusion as it bears on one of the folders. One that is a whole address is for its own folder alone.
    pub(crate) fn exclusion_in<'a>(folder: &str, glob: &'a str) -> Option<&'a str> {
        match glob.contains("://") {
            true => glob.trim_start_matches("file://").strip_prefix(folder)?.strip_prefix('/'),
            false => Some(glob),
        }
    }

    /// What it crawls, for people to read.
    pub(crate) fn targets(&self) -> String {
        self.folders.iter().cloned().chain(self.tables.iter().map(TableName::to_string)).join(", ")
    }
}

/// Glue's `cron(minute hour day-of-month month day-of-week year)`, in UTC.
pub(crate) struct Schedule(Cron);

impl Schedule {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let invalid = |reason: &str| {
            Kind::InvalidArguments
                .error(format!("'{text}' is not a valid schedule: {reason}"))
                .hint("'cron(20 3 ? * SAT *)' runs on Saturdays at 03:20 UTC")
        };
        let inner = text.trim().strip_prefix("cron(").and_then(|rest| rest.strip_suffix(')')).unwrap_or_default();
        let Some([minute, hour, day, _, weekday, _]) = inner.split_whitespace().collect_array() else {
            return Err(invalid("it needs the form cron(minute hour day-of-month month day-of-week year)"));
        };
        if (day == "?") == (weekday == "?") {
            return Err(invalid("one of the two day fields must be ?"));
        }
        let parser = CronParser::builder().seconds(Seconds::Required).year(Year::Required);
        let parser = parser.alternative_weekdays(true).sloppy_ranges(true).build();
        let parse = |fields: &str| parser.parse(&format!("0 {fields}")).map_err(|cause| invalid(&cause.to_string()));
        let daily = parse(&format!("{minute} {hour} * * ? *"))?;
        let one_day = daily.iter_after(DateTime::UNIX_EPOCH).take(24 * 60);
        let minutes = one_day.map(|time| i64::from(time.num_seconds_from_midnight()) / 60);
        if minutes.tuple_windows().any(|(one, next)| (1..SHORTEST_PERIOD).contains(&(next - one).rem_euclid(24 * 60))) {
            return Err(invalid(&format!("runs must be at least {SHORTEST_PERIOD} minutes apart")));
        }
        parse(inner).map(Self)
    }

    pub(crate) fn next_after(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.0.find_next_occurrence(&time, false).ok()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum CrawlState {
    #[default]
    Running,
    Completed,
    Failed,
    Stopped,
}

impl CrawlState {
    /// The word in Glue's `ListCrawls`.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Running => "RUNNING",
            Self::Completed => "COMPLETED",
            Self::Failed => "FAILED",
            Self::Stopped => "STOPPED",
        }
    }
}

/// One run. While it lasts, its process holds a lease on its id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Crawl {
    pub id: String,
    pub crawler: Option<String>,
    pub targets: String,
    pub state: CrawlState,
    /// Milliseconds since 1970.
    pub started: i64,
    pub milliseconds: Option<i64>,
    pub cpu_seconds: f64,
    pub objects_listed: u64,
    pub files_read: u64,
    pub bytes_read: u64,
    pub summary: Option<String>,
    pub error: Option<String>,
}

/// Changes of one kind that a crawl found in one table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CrawlChanges {
    pub table: TableName,
    /// TABLE, COLUMN or PARTITION.
    pub object: String,
    /// ADD, UPDATE, DELETE or DEPRECATE.
    pub action: String,
    /// False where the crawler's policy is only to log them.
    pub applied: bool,
    /// The name of each object, and what there is to say about it.
    pub items: Vec<(String, String)>,
}

impl dyn Catalog {
    /// The crawls, newest first, after marking as failed any whose process has died.
    pub(crate) async fn settled_crawls(&self) -> Result<Vec<Crawl>> {
        for crawl in self.crawls().await?.into_iter().filter(|crawl| crawl.state == CrawlState::Running) {
            self.settle(crawl).await?;
        }
        self.crawls().await
    }

    /// Whether a crawl that was seen running is over. If its process has died, it is marked as failed.
    pub(crate) async fn settle(&self, crawl: Crawl) -> Result<bool> {
        let Some(_lease) = self.lease(&crawl.id).await? else { return Ok(false) };
        let error = Some("its process ended before it did".to_owned());
        let crawl = Crawl { state: CrawlState::Failed, error, ..crawl };
        match self.commit(vec![Change::EndCrawl { crawl, changes: Vec::new() }]).await {
            // It ended by itself since we looked.
            Err(error) if error.kind() == Kind::TransactionConflict => Ok(true),
            outcome => outcome.map(|()| true),
        }
    }
}
