//! The history of crawlers: `ListCrawls` and `GetCrawlerMetrics`.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::Utc;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{Call, check_count, seconds, without_nulls};
use super::crawlers::{self, MOST_NAMES, name_of};
use super::fault::{Fault, INVALID, Outcome};
use crate::catalog::{Catalog, Crawl, CrawlChanges, CrawlState, Crawler};
use crate::server::api::Paging;

const DEFAULT_PAGE: usize = 20;
const LARGEST_PAGE: usize = 1000;
const MAX_SUMMARY_LENGTH: usize = 1024;

/// How many of the latest runs the median is of.
const RUNS_FOR_MEDIAN: usize = 100;

/// Up to `size` crawls, newest first, leaving out those of an earlier crawler of the same name.
pub(super) async fn history(catalog: &Arc<dyn Catalog>, crawler: &Crawler, size: usize) -> Outcome<Vec<Crawl>> {
    let mut crawls = catalog.crawls_of(name_of(crawler), size).await?;
    for crawl in crawls.iter().filter(|crawl| crawl.state == CrawlState::Running).cloned().collect_vec() {
        if catalog.settle(crawl).await? {
            crawls = catalog.crawls_of(name_of(crawler), size).await?;
        }
    }
    crawls.retain(|crawl| crawl.started >= crawler.revision.created);
    Ok(crawls)
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Filter {
    field_name: String,
    filter_operator: String,
    field_value: String,
}

impl Filter {
    fn holds(&self, crawl: &Crawl) -> Outcome<bool> {
        let (field, text) = (self.field_name.as_str(), self.field_value.as_str());
        let number =
            || text.parse::<f64>().map_err(|_| Fault::invalid(format!("{field} needs a number, not '{text}'")));
        let order = match field {
            "CRAWL_ID" => Some(crawl.id.as_str().cmp(text)),
            "STATE" => Some(crawl.state.name().cmp(text)),
            "START_TIME" => (crawl.started as f64).partial_cmp(&number()?),
            "END_TIME" => ended(crawl).map_or(f64::NAN, |time| time as f64).partial_cmp(&number()?),
            "DPU_HOUR" => dpu_hours(crawl).partial_cmp(&number()?),
            _ => return Err(Fault::invalid(format!("'{field}' is not a FieldName of crawls"))),
        };
        Ok(order.is_some_and(match self.filter_operator.as_str() {
            "EQ" => Ordering::is_eq,
            "NE" => Ordering::is_ne,
            "LT" => Ordering::is_lt,
            "LE" => Ordering::is_le,
            "GT" => Ordering::is_gt,
            "GE" => Ordering::is_ge,
            other => return Err(Fault::invalid(format!("'{other}' is not a FilterOperator"))),
        }))
    }
}

fn ended(crawl: &Crawl) -> Option<i64> {
    (crawl.state != CrawlState::Running).then(|| crawl.started.saturating_add(crawl.milliseconds.unwrap_or(0)))
}

/// A DPU has four cores.
fn dpu_hours(crawl: &Crawl) -> f64 {
    crawl.cpu_seconds / 4.0 / 3600.0
}

pub(super) async fn list(call: &Call<'_>) -> Outcome {
    let (crawler, paging) = (crawlers::find(call, &call.name("CrawlerName")?).await?, call.paging()?);
    let (size, filters) = (paging.size(DEFAULT_PAGE, LARGEST_PAGE, INVALID)?, call.get::<Vec<Filter>>("Filters")?);
    let after = paging.after(INVALID)?;
    let needed = if filters.is_empty() && after.is_none() { size + 1 } else { usize::MAX };
    let mut crawls = history(call.catalog, &crawler, needed).await?;
    if let Some(after) = after {
        crawls.drain(..crawls.iter().position(|crawl| crawl.id == after).map_or(crawls.len(), |at| at + 1));
    }
    for filter in &filters {
        // Even with no crawl to test, a filter that is wrong is refused.
        filter.holds(&Crawl::default())?;
        crawls.retain(|crawl| filter.holds(crawl).unwrap_or(false));
    }
    let next = crawls.get(size).and(crawls.get(size - 1)).map(|last| Paging::token(&last.id));
    let mut page = Vec::new();
    for crawl in crawls.iter().take(size) {
        let changes = call.catalog.crawl_changes(&crawl.id).await?;
        page.push(without_nulls(json!({
            "CrawlId": crawl.id,
            "State": crawl.state.name(),
            "StartTime": seconds(crawl.started),
            "EndTime": ended(crawl).and_then(seconds),
            "Summary": (crawl.state == CrawlState::Completed).then(|| summary(&changes)),
            "ErrorMessage": crawl.error,
            "MessagePrefix": crawl.id,
            "DPUHour": dpu_hours(crawl),
        })));
    }
    Ok(json!({"Crawls": page, "NextToken": next}))
}

/// By object and action, how many there were and in which tables.
type Tally<'a> = BTreeMap<(&'a str, &'a str), (usize, BTreeSet<&'a str>)>;

/// In Glue's terms, where a change of columns and a deprecation are both updates.
fn tally(changes: &[CrawlChanges]) -> Tally<'_> {
    let applied = || changes.iter().filter(|group| group.applied && !group.items.is_empty());
    let is_new = |group: &&CrawlChanges| group.object == "TABLE" && group.action == "ADD";
    let new: BTreeSet<_> = applied().filter(is_new).map(|group| &group.table).collect();
    let mut tally = Tally::new();
    for group in applied() {
        let (object, action) = match (group.object.as_str(), group.action.as_str()) {
            ("COLUMN", _) if new.contains(&group.table) => continue,
            ("COLUMN", _) => ("TABLE", "UPDATE"),
            (object, "DEPRECATE") => (object, "UPDATE"),
            other => other,
        };
        let (count, tables) = tally.entry((object, action)).or_default();
        let is_first = tables.insert(&group.table.table);
        *count += if object == "TABLE" { usize::from(is_first) } else { group.items.len() };
    }
    tally
}

/// Glue's layout: JSON, whose innermost objects are JSON text once more. Names are left out if they do not fit.
fn summary(changes: &[CrawlChanges]) -> String {
    let tally = tally(changes);
    let text = |has_names: bool| {
        let mut summary = json!({});
        for ((object, action), (count, tables)) in &tally {
            let details = if has_names { json!({"names": tables}) } else { json!({}) };
            summary[*object][*action] = json!({"Details": details, "Count": count}).to_string().into();
        }
        summary.to_string()
    };
    Some(text(true)).filter(|text| text.len() <= MAX_SUMMARY_LENGTH).unwrap_or_else(|| text(false))
}

pub(super) async fn metrics(call: &Call<'_>) -> Outcome {
    let names: Vec<String> = call.get("CrawlerNameList")?;
    check_count("CrawlerNameList", names.len(), MOST_NAMES)?;
    let (page, next) =
        crawlers::page(call, |it| names.is_empty() || names.iter().any(|name| name == name_of(it))).await?;
    let mut all = Vec::<Value>::new();
    for crawler in &page {
        let (running, done): (Vec<_>, Vec<_>) =
            history(call.catalog, crawler, RUNS_FOR_MEDIAN).await?.into_iter().partition(|it| ended(it).is_none());
        let changes = match done.first() {
            Some(last) => call.catalog.crawl_changes(&last.id).await?,
            None => Vec::new(),
        };
        let tally = tally(&changes);
        let tables = |action: &'static str| tally.get(&("TABLE", action)).map_or(0, |(count, _)| *count);
        let times = done.iter().filter_map(|crawl| crawl.milliseconds).sorted().collect_vec();
        let median = times.get(times.len() / 2).copied().unwrap_or(0);
        let left = running.first().map_or(0, |crawl| crawl.started + median - Utc::now().timestamp_millis());
        let in_seconds = |milliseconds: i64| milliseconds.max(0) as f64 / 1000.0;
        all.push(json!({
            "CrawlerName": crawler.name,
            "TimeLeftSeconds": in_seconds(left),
            "StillEstimating": !running.is_empty() && times.is_empty(),
            "LastRuntimeSeconds": in_seconds(done.first().and_then(|last| last.milliseconds).unwrap_or(0)),
            "MedianRuntimeSeconds": in_seconds(median),
            "TablesCreated": tables("ADD"),
            "TablesUpdated": tables("UPDATE"),
            "TablesDeleted": tables("DELETE"),
        }));
    }
    Ok(json!({"CrawlerMetricsList": all, "NextToken": next}))
}
