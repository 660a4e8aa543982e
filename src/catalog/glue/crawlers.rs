//! Keeps crawlers as Glue's own. They run here, so only their definitions go to Glue.

use serde_json::{Value, json};

use super::client::{ALREADY_EXISTS, Client, Failure};
use crate::catalog::refusals::{already_exists, conflict};
use crate::catalog::{Crawler, Json, shape};
use crate::error::{Error, Result};

/// Glue returns every policy, but a crawler's options are only those that differ from the defaults.
fn read(json: Json) -> Result<Crawler> {
    let mut crawler = shape::read_crawler(json)?;
    let input = shape::crawler_input(&crawler);
    for name in ["recrawl", "on_schema_change", "on_delete"] {
        let mut plainer = crawler.clone();
        plainer.options.remove(name);
        if shape::crawler_input(&plainer) == input {
            crawler = plainer;
        }
    }
    Ok(crawler)
}

pub(super) async fn list(client: &Client) -> Result<Vec<Crawler>> {
    let listed = client.list("GetCrawlers", json!({}), "Crawlers").await?;
    let mut crawlers = listed.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    crawlers.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(crawlers)
}

pub(super) async fn create(client: &Client, crawler: &Crawler) -> Result<()> {
    match client.call("CreateCrawler", &Value::Object(input(crawler)?)).await {
        Err(failure) if failure.code == ALREADY_EXISTS => Err(already_exists(describe(crawler))),
        outcome => outcome.map(drop).map_err(explain),
    }
}

pub(super) async fn update(client: &Client, old: &Crawler, new: &Crawler) -> Result<()> {
    check_as_read(client, old).await?;
    let mut request = input(new)?;
    // Glue leaves alone what is not given, and clears what is empty.
    for (member, _) in shape::crawler_input(old).into_iter().filter(|(_, value)| value.is_string()) {
        request.entry(member).or_insert_with(|| "".into());
    }
    client.call("UpdateCrawler", &Value::Object(request)).await.map(drop).map_err(explain)
}

pub(super) async fn remove(client: &Client, crawler: &Crawler) -> Result<()> {
    check_as_read(client, crawler).await?;
    client.call("DeleteCrawler", &json!({ "Name": crawler.name })).await?;
    Ok(())
}

async fn check_as_read(client: &Client, crawler: &Crawler) -> Result<()> {
    let found = client.get("GetCrawler", &json!({ "Name": crawler.name }), "Crawler").await?;
    match found.map(read).transpose()? {
        Some(now) if now == *crawler => Ok(()),
        _ => Err(conflict(describe(crawler))),
    }
}

/// Refuses an option that would not come back.
fn input(crawler: &Crawler) -> Result<Json> {
    let input = shape::crawler_input(crawler);
    let held = shape::read_crawler(input.clone())?.options;
    let is_lost = |name: &String, value: &Value| name != "role" && *value != json!([]) && !held.contains_key(name);
    match crawler.options.iter().find(|(name, value)| is_lost(name, value)) {
        Some((name, _)) => Err(Error::unsupported(format!("keeping a crawler's option `{name}` in Glue"))
            .hint("Glue's crawlers have no such setting; CRAWL takes it")),
        None => Ok(input),
    }
}

fn describe(crawler: &Crawler) -> String {
    format!("crawler `{}`", crawler.name.as_deref().unwrap_or_default())
}

fn explain(failure: Failure) -> Error {
    match Error::from(failure) {
        error if error.message().to_lowercase().contains("role") => {
            error.hint("Glue keeps a crawler only with an IAM role that it can assume: add the option role = 'name'")
        }
        error => error,
    }
}
