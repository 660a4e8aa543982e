//! Crawlers: from folders of files to partitioned tables, kept current for the cost of what changed.
//!
//! | Step | Module |
//! |---|---|
//! | Which folders to look at: all, the new ones, or those that S3 events name | `run`, `events` |
//! | Listing them, and recognising each file that no earlier run has seen | `survey`, `memory` |
//! | Where tables begin, what their keys are, and which files belong to each | `roots`, `datasets`, `names` |
//! | What must change in the catalog, keeping what a person changed | `plan`, `tables`, `schema`, `partitions` |
//! | One commit for those changes, the crawler's memory and its history | `run`, `history` |

mod datasets;
mod events;
mod exclusions;
mod history;
mod memory;
mod names;
mod options;
mod partitions;
mod plan;
mod roots;
mod run;
mod schema;
mod survey;
mod tables;

use itertools::Itertools;
use serde_json::Value;

use self::options::Options;
pub(crate) use self::run::run_claimed;
use crate::catalog::{Catalog, Change, Crawler, Lease, Schedule};
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::report::Notice;
use crate::rows::Rows;
use crate::scan::information_schema;
use crate::sql::ddl::{CrawlerAction, CrawlerDefinition, CrawlerOption, Placed, print};
use crate::storage::Location;
use crate::types::hive;

/// How the targets of Glue crawlers that are not files begin.
const DATABASE_TARGETS: &[&str] = &["jdbc:", "dynamodb:", "mongodb:", "mongodb+srv:", "arn:aws:dynamodb:"];

pub(crate) async fn execute(action: &CrawlerAction, context: &Context) -> Result<Option<Rows>> {
    match action {
        CrawlerAction::Crawl { definition, dry_run } => {
            run::crawl(&define(None, definition, context).await?, *dry_run, context).await
        }
        CrawlerAction::Run { name, dry_run } => run::crawl(&find(name, context).await?, *dry_run, context).await,
        CrawlerAction::Create { name, if_not_exists, definition } => {
            let crawler = define(Some(name.value.clone()), definition, context).await?;
            match context.catalog.commit(vec![Change::CreateCrawler(crawler.clone())]).await {
                Err(error) if error.kind() == Kind::AlreadyExists && *if_not_exists => {}
                outcome => {
                    outcome.and_then(|()| announce_schedule(&crawler, context)).map_err(|error| error.at(name.at))?
                }
            }
            Ok(None)
        }
        CrawlerAction::Alter { name, options } => {
            let old = find(name, context).await?;
            let (_lease, mut new) = (claim(&old, &*context.catalog).await?, old.clone());
            configure(&mut new, options)?;
            new.stamp(context.now);
            context.catalog.commit(vec![Change::DropCrawler(old), Change::CreateCrawler(new.clone())]).await?;
            announce_schedule(&new, context).map(|()| None)
        }
        CrawlerAction::Drop { name, if_exists } => {
            let crawler = match find(name, context).await {
                Err(error) if error.kind() == Kind::NotFound && *if_exists => return Ok(None),
                found => found?,
            };
            let _lease = claim(&crawler, &*context.catalog).await?;
            context.catalog.commit(removal(crawler)).await.map(|()| None)
        }
        CrawlerAction::ShowAll => Rows::from_arrays(information_schema::crawlers(context).await?).map(Some),
        CrawlerAction::ShowCreate { name } => {
            Rows::from_text(["create crawler"], &[[statement(&find(name, context).await?)]]).map(Some)
        }
        CrawlerAction::ShowCrawls { name } => {
            let mut crawls = context.catalog.settled_crawls().await?;
            if let Some(name) = name {
                crawls.retain(|crawl| is_named(crawl.crawler.as_deref(), &name.value));
                // History outlives its crawler.
                if crawls.is_empty() {
                    find(name, context).await?;
                }
            }
            Rows::from_arrays(information_schema::crawls(&crawls)).map(Some)
        }
    }
}

/// The changes that drop a crawler, and what it remembers. Its tables and its history stay.
pub(crate) fn removal(crawler: Crawler) -> Vec<Change> {
    let scope = memory::scope(&crawler);
    vec![Change::DropCrawler(crawler), Change::Forget { scope }]
}

/// Fails on a definition that could not run.
pub(crate) fn check(crawler: &Crawler) -> Result<()> {
    crawler.folders.iter().try_for_each(|text| folder(text).map(drop))?;
    Options::of(crawler).map(drop)
}

async fn find(name: &Placed, context: &Context) -> Result<Crawler> {
    let crawlers = context.catalog.crawlers().await?;
    // SQL has its names in lower case, and Glue's API does not.
    let alike = crawlers.iter().filter(|crawler| is_named(crawler.name.as_deref(), &name.value));
    alike.max_by_key(|crawler| crawler.name.as_ref() == Some(&name.value)).cloned().ok_or_else(|| {
        let error = name.error(Kind::NotFound, format!("crawler `{}` does not exist", name.value));
        error.suggest(&name.value, crawlers.iter().filter_map(|crawler| crawler.name.as_ref()))
    })
}

fn is_named(name: Option<&str>, folded: &str) -> bool {
    name.is_some_and(|name| name.to_lowercase() == folded)
}

/// Keeps everyone else from running or changing the crawler.
pub(crate) async fn claim(crawler: &Crawler, catalog: &dyn Catalog) -> Result<Lease> {
    catalog.lease(&format!("crawler {}", memory::scope(crawler))).await?.ok_or_else(|| {
        let what = crawler
            .name
            .as_ref()
            .map_or_else(|| format!("a crawl of {}", crawler.targets()), |name| format!("crawler `{name}`"));
        Kind::GenericUserError.error(format!("{what} is already running")).hint("SHOW CRAWLS tells when it has ended")
    })
}

async fn define(name: Option<String>, definition: &CrawlerDefinition, context: &Context) -> Result<Crawler> {
    let mut tables = Vec::new();
    for table in &definition.tables {
        let resolved = table.resolve(&context.database);
        partitions::declared(&resolved, context).await.map_err(|error| error.at(table.at))?;
        tables.push(resolved);
    }
    let database = match &definition.database {
        Some(name) => context.catalog.require_database(&name.value).await.map_err(|error| error.at(name.at))?.name,
        None => context.database.clone(),
    };
    let folders =
        definition.folders.iter().map(|text| folder(&text.value).map_err(|error| error.at(text.at))).try_collect()?;
    let tables = tables.into_iter().unique().collect();
    let mut crawler = Crawler { name, database, folders, tables, ..Crawler::default() };
    configure(&mut crawler, &definition.options)?;
    Ok(crawler)
}

fn folder(text: &str) -> Result<String> {
    if DATABASE_TARGETS.iter().any(|prefix| text.to_lowercase().starts_with(prefix)) {
        return Err(Error::unsupported("crawling a database").hint("export its tables to files, and crawl those"));
    }
    Ok(Location::parse(text)?.to_string())
}

/// Sets options, or with NULL returns them to their defaults.
fn configure(crawler: &mut Crawler, options: &[CrawlerOption]) -> Result<()> {
    if let Some((name, _)) = options.iter().duplicates_by(|(name, _)| &name.value).next() {
        return Err(name.error(Kind::InvalidArguments, format!("the option `{}` is given twice", name.value)));
    }
    for (name, value) in options {
        Options::default().set(&name.value, &value.value).map_err(|error| error.at(name.at))?;
        match &value.value {
            Value::Null => crawler.options.remove(&name.value),
            value => crawler.options.insert(name.value.clone(), value.clone()),
        };
    }
    Options::of(crawler).map(drop)
}

fn announce_schedule(crawler: &Crawler, context: &Context) -> Result<()> {
    if let Some(schedule) = crawler.schedule() {
        let message = match Schedule::parse(schedule)?.next_after(context.now) {
            Some(time) => format!("by its schedule, the crawler is next due at {time}"),
            None => "the crawler's schedule has no time left in the future".to_owned(),
        };
        context.report.notice(Notice::new(message));
    }
    Ok(())
}

/// The CREATE CRAWLER that makes it.
fn statement(crawler: &Crawler) -> String {
    fn literal(value: &Value) -> String {
        match value {
            Value::String(text) => print::string(text),
            Value::Array(items) => format!("ARRAY[{}]", items.iter().map(literal).join(", ")),
            other => other.to_string(),
        }
    }
    let targets = if crawler.tables.is_empty() {
        let folders = crawler.folders.iter().map(|folder| print::string(folder)).join(", ");
        format!("{folders} INTO {}", hive::quoted(&crawler.database))
    } else {
        format!("TABLE {}", crawler.tables.iter().map(print::table_name).join(", "))
    };
    let options = crawler.options.iter().map(|(name, value)| format!("{name} = {}", literal(value))).join(", ");
    let options = if options.is_empty() { options } else { format!(" WITH ({options})") };
    format!("CREATE CRAWLER {} ON {targets}{options}", hive::quoted(crawler.name.as_deref().unwrap_or_default()))
}
