//! The definitions of crawlers: the same crawlers as SQL's.

use chrono::Utc;
use serde_json::{Value, json};

use super::call::{Call, seconds, with, without_nulls};
use super::fault::{Fault, INVALID, Outcome};
use super::{crawls, databases, runs, tags};
use crate::catalog::{Change, CrawlState, Crawler, Json, Properties, shape};
use crate::crawler;

const DEFAULT_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;
pub(super) const MOST_NAMES: usize = 100;

/// The option that Glue has no word for, and that an update therefore keeps.
const OURS_ALONE: &str = "encoding";

pub(super) fn name_of(crawler: &Crawler) -> &str {
    crawler.name.as_deref().unwrap_or_default()
}

pub(super) async fn find(call: &Call<'_>, name: &str) -> Outcome<Crawler> {
    let found = call.catalog.crawlers().await?.into_iter().find(|crawler| name_of(crawler) == name);
    found.ok_or_else(|| Fault::not_found(format!("crawler `{name}`")))
}

pub(super) async fn replace(call: &Call<'_>, old: Crawler, new: Crawler) -> Outcome {
    call.commit(vec![Change::DropCrawler(old), Change::CreateCrawler(new)]).await
}

/// The page asked for, of the crawlers that pass a test.
pub(super) async fn page(call: &Call<'_>, test: impl Fn(&Crawler) -> bool) -> Outcome<(Vec<Crawler>, Option<String>)> {
    let all = call.catalog.crawlers().await?.into_iter().filter(test).collect();
    Ok(call.paging()?.page(all, |crawler| name_of(crawler).to_owned(), DEFAULT_PAGE, LARGEST_PAGE, INVALID)?)
}

/// Reads a whole definition, and refuses now what could never run.
async fn define(call: &Call<'_>, definition: Json) -> Outcome<Crawler> {
    let crawler = shape::read_crawler(definition)?;
    crawler::check(&crawler)?;
    databases::check_free("DatabaseName", &crawler.database)?;
    tags::check(&crawler.tags)?;
    let is = |option: &str, word: &str| crawler.options.get(option).is_some_and(|value| value == word);
    let sets_policy = ["RecrawlPolicy", "SchemaChangePolicy"].iter().any(|member| call.input.contains_key(*member));
    if sets_policy && is("recrawl", "new_folders") {
        let policy = &shape::crawler_input(&crawler)["SchemaChangePolicy"];
        if policy["UpdateBehavior"] != "LOG" || !is("on_delete", "log") {
            return Err(Fault::invalid(
                "with CRAWL_NEW_FOLDERS_ONLY, both behaviors of SchemaChangePolicy must be LOG",
            ));
        }
    }
    for folder in &crawler.folders {
        call.server.session.check_location(folder).await?;
    }
    Ok(crawler)
}

async fn output(call: &Call<'_>, crawler: &Crawler) -> Outcome {
    // Asked first: a run that is over by now is then in the history as ended.
    let here = call.server.runs.state(name_of(crawler));
    let recent = crawls::history(call.catalog, crawler, 2).await?;
    let running = recent.first().filter(|crawl| crawl.state == CrawlState::Running);
    let last = recent.iter().find(|crawl| crawl.state != CrawlState::Running).map(|crawl| {
        let status = match crawl.state {
            CrawlState::Completed => "SUCCEEDED",
            CrawlState::Stopped => "CANCELLED",
            _ => "FAILED",
        };
        without_nulls(json!({
            "Status": status,
            "ErrorMessage": crawl.error,
            "MessagePrefix": crawl.id,
            "StartTime": seconds(crawl.started),
        }))
    });
    let state = if crawler.is_paused { "NOT_SCHEDULED" } else { "SCHEDULED" };
    let mut definition = shape::crawler_input(crawler);
    definition.shift_remove("Schedule");
    let added = json!({
        "State": here.or(running.map(|_| "RUNNING")).unwrap_or("READY"),
        "Schedule": crawler.schedule().map(|text| json!({"ScheduleExpression": text, "State": state})),
        "CrawlElapsedTime": running.map_or(0, |crawl| (Utc::now().timestamp_millis() - crawl.started).max(0)),
        "CreationTime": seconds(crawler.revision.created).or(seconds(crawler.revision.updated)),
        "LastUpdated": seconds(crawler.revision.updated),
        "LastCrawl": last,
        "Version": crawler.revision.version,
    });
    Ok(with(definition, added))
}

async fn outputs(call: &Call<'_>, crawlers: &[Crawler]) -> Outcome<Vec<Value>> {
    let mut all = Vec::new();
    for crawler in crawlers {
        all.push(output(call, crawler).await?);
    }
    Ok(all)
}

pub(super) async fn create(call: &Call<'_>) -> Outcome {
    call.name("Name")?;
    call.required::<String>("Role")?;
    call.commit(vec![Change::CreateCrawler(define(call, call.input.clone()).await?)]).await
}

pub(super) async fn get(call: &Call<'_>) -> Outcome {
    let crawler = find(call, &call.name("Name")?).await?;
    let shown = output(call, &crawler).await?;
    Ok(json!({"Crawler": shown}))
}

pub(super) async fn list(call: &Call<'_>) -> Outcome {
    let (page, next) = page(call, |_| true).await?;
    let shown = outputs(call, &page).await?;
    Ok(json!({"Crawlers": shown, "NextToken": next}))
}

pub(super) async fn batch_get(call: &Call<'_>) -> Outcome {
    let (mut names, mut found) = (call.batch::<String>("CrawlerNames", MOST_NAMES)?, call.catalog.crawlers().await?);
    found.retain(|crawler| names.iter().any(|name| name == name_of(crawler)));
    names.retain(|name| found.iter().all(|crawler| name != name_of(crawler)));
    let shown = outputs(call, &found).await?;
    Ok(json!({"Crawlers": shown, "CrawlersNotFound": names}))
}

pub(super) async fn list_names(call: &Call<'_>) -> Outcome {
    let tags: Properties = call.get("Tags")?;
    let (page, next) = page(call, |it| tags.iter().all(|(key, value)| it.tags.get(key) == Some(value))).await?;
    Ok(json!({"CrawlerNames": page.iter().map(name_of).collect::<Value>(), "NextToken": next}))
}

/// Replaces the members that are given, and keeps the others.
pub(super) async fn update(call: &Call<'_>) -> Outcome {
    let old = find(call, &call.name("Name")?).await?;
    let _lease = runs::claim(call.server, &old).await?;
    let mut definition = shape::crawler_input(&old);
    definition.extend(call.input.clone());
    let given = define(call, definition).await?;
    let is_paused = old.is_paused && given.schedule() == old.schedule();
    let mut new = Crawler { is_paused, tags: old.tags.clone(), revision: old.revision, ..given };
    new.options.extend(old.options.get(OURS_ALONE).map(|value| (OURS_ALONE.to_owned(), value.clone())));
    new.stamp(Utc::now());
    replace(call, old, new).await
}

pub(super) async fn delete(call: &Call<'_>) -> Outcome {
    let old = find(call, &call.name("Name")?).await?;
    let _lease = runs::claim(call.server, &old).await?;
    call.commit(crawler::removal(old)).await
}

/// With no `Schedule`, the crawler has none from now on.
pub(super) async fn update_schedule(call: &Call<'_>) -> Outcome {
    let (old, schedule) = (find(call, &call.name("CrawlerName")?).await?, call.get::<String>("Schedule")?);
    let mut new = old.clone();
    if schedule.is_empty() {
        new.options.remove("schedule");
        new.is_paused = false;
    } else {
        new.options.insert("schedule".into(), schedule.into());
    }
    crawler::check(&new)?;
    new.stamp(Utc::now());
    replace(call, old, new).await
}

pub(super) async fn pause_schedule(call: &Call<'_>, is_paused: bool) -> Outcome {
    let name = call.name("CrawlerName")?;
    let old = find(call, &name).await?;
    let (exception, fact) = match (old.schedule(), old.is_paused, is_paused) {
        (None, _, false) => ("NoScheduleException", "has no schedule"),
        (None, _, true) | (_, true, true) => ("SchedulerNotRunningException", "is not on a schedule"),
        (_, false, false) => ("SchedulerRunningException", "is on its schedule already"),
        _ => return replace(call, old.clone(), Crawler { is_paused, ..old }).await,
    };
    Err(Fault::new(exception, format!("crawler `{name}` {fact}")))
}
