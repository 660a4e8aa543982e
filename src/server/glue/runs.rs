//! Crawls that this server runs, on a call or by a schedule. Each goes on after the call that began it has returned.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::json;
use tokio::sync::{oneshot, watch};

use super::call::Call;
use super::crawlers::{find, name_of};
use super::crawls;
use super::fault::{Fault, Outcome};
use crate::catalog::{Change, CrawlState, Crawler, Database, Lease, Schedule};
use crate::crawler;
use crate::error::{Error, Kind};
use crate::server::Server;

/// As in Glue.
const MOST_RUNNING: usize = 150;

const MINUTE: u64 = 60_000;

/// The crawlers that are running here, each with whether it was told to stop.
#[derive(Default)]
pub(in crate::server) struct Runs(Mutex<HashMap<String, watch::Sender<bool>>>);

impl Runs {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, watch::Sender<bool>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A crawler's `State`, unless it is not running here.
    pub(super) fn state(&self, name: &str) -> Option<&'static str> {
        self.lock().get(name).map(|stop| if *stop.borrow() { "STOPPING" } else { "RUNNING" })
    }
}

/// Keeps others, in any process, from running or changing the crawler.
pub(super) async fn claim(server: &Server, crawler: &Crawler) -> Outcome<Lease> {
    crawler::claim(crawler, &**server.session.catalog()).await.map_err(|error| match error.kind() {
        Kind::GenericUserError => Fault::new("CrawlerRunningException", error.message()),
        _ => error.into(),
    })
}

pub(super) async fn start(call: &Call<'_>) -> Outcome {
    launch(call.server, find(call, &call.name("Name")?).await?).await.map(|()| json!({}))
}

/// Returns once the history shows the run.
async fn launch(server: &Arc<Server>, crawler: Crawler) -> Outcome<()> {
    let (lease, name) = (claim(server, &crawler).await?, name_of(&crawler).to_owned());
    if server.runs.lock().len() >= MOST_RUNNING {
        let message = format!("{MOST_RUNNING} crawlers are running already");
        return Err(Fault::new("ResourceNumberLimitExceededException", message));
    }
    // Like Glue's, a crawler makes its database if that is missing.
    if crawler.tables.is_empty() && server.session.catalog().database(&crawler.database).await?.is_none() {
        let database = Database { name: crawler.database.clone(), ..Database::default() };
        server.session.catalog().commit(vec![Change::CreateDatabase(database)]).await.map_err(Fault::raced)?;
    }
    let ((stop, mut stopped), (begin, begun)) = (watch::channel(false), oneshot::channel());
    server.runs.lock().insert(name.clone(), stop);
    let mut stopping = server.stopping.clone();
    let work = server.session.spawn(Arc::default(), move |context| async move {
        // Dropping the crawl records it as stopped, and nothing of it is committed.
        tokio::select! {
            biased;
            outcome = crawler::run_claimed(&crawler, &context, || _ = begin.send(())) => outcome,
            _ = stopped.changed() => Ok(()),
            _ = stopping.changed() => Ok(()),
        }
    });
    let server = server.clone();
    let run = tokio::spawn(async move {
        let outcome = work.await;
        // Both end under one lock, so that whoever sees READY can start the crawler, and no later run is forgotten.
        let mut runs = server.runs.lock();
        runs.remove(&name);
        drop(lease);
        outcome
    });
    if begun.await.is_err() {
        run.await.map_err(|cause| Error::internal("a crawl was cut short").caused_by(cause))??;
    }
    Ok(())
}

pub(super) async fn stop(call: &Call<'_>) -> Outcome {
    let name = call.name("Name")?;
    let crawler = find(call, &name).await?;
    let was_told = call.server.runs.lock().get(&name).map(|stop| stop.send_replace(true));
    let (exception, fact) = match was_told {
        Some(false) => return Ok(json!({})),
        Some(true) => ("CrawlerStoppingException", "is stopping already"),
        None => match crawls::history(call.catalog, &crawler, 1).await?.pop().map(|crawl| crawl.state) {
            Some(CrawlState::Running) => ("CrawlerNotRunningException", "was not started by this server"),
            _ => ("CrawlerNotRunningException", "is not running"),
        },
    };
    Err(Fault::new(exception, format!("crawler `{name}` {fact}")))
}

/// Starts crawlers as they fall due, until the server stops. Times that passed while none ran are not made up for.
pub(in crate::server) async fn run_schedules(server: Arc<Server>) {
    let (mut stopping, mut since) = (server.stopping.clone(), Utc::now());
    loop {
        let to_next_minute = MINUTE - Utc::now().timestamp_millis().unsigned_abs() % MINUTE;
        tokio::select! {
            () = tokio::time::sleep(Duration::from_millis(to_next_minute)) => {}
            _ = stopping.changed() => return,
        }
        let now = Utc::now();
        // If the catalog cannot be read now, what is due is started a minute later.
        let Ok(crawlers) = server.session.catalog().crawlers().await else { continue };
        for crawler in crawlers {
            // A time at which the crawler is still running is skipped.
            let _ = start_if_due(&server, crawler, since, now).await;
        }
        since = now;
    }
}

async fn start_if_due(server: &Arc<Server>, crawler: Crawler, since: DateTime<Utc>, now: DateTime<Utc>) -> Outcome<()> {
    let Some(schedule) = crawler.schedule().filter(|_| !crawler.is_paused) else { return Ok(()) };
    let Some(due) = Schedule::parse(schedule)?.next_after(since).filter(|due| *due <= now) else { return Ok(()) };
    // Another server on the same catalog may have been quicker.
    let last = crawls::history(server.session.catalog(), &crawler, 1).await?.pop();
    if last.is_some_and(|last| last.started >= due.timestamp() * 1000) { Ok(()) } else { launch(server, crawler).await }
}
