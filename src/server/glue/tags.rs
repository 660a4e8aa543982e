//! Tags, which crawlers and databases can have.

use serde_json::json;

use super::call::{Call, check_count};
use super::crawlers;
use super::fault::{Fault, Outcome};
use crate::catalog::{Change, Crawler, Expect, Properties, Shelf};

const MOST_TAGS: usize = 50;

/// What a tag's key on its database's shelf begins with.
const PREFIX: &str = "tag ";

enum Resource {
    Crawler(Box<Crawler>),
    Database(String),
}

pub(super) fn check(tags: &Properties) -> Outcome<()> {
    check_count("Tags", tags.len(), MOST_TAGS)
}

/// What takes a database from one set of tags to another.
pub(super) fn of_database(database: &str, old: &Properties, new: &Properties) -> Vec<Change> {
    let change = |key: &String| Change::SetRecord {
        shelf: Shelf::Database(database.to_owned()),
        key: format!("{PREFIX}{key}"),
        text: new.get(key).cloned(),
        expect: Expect::Any,
    };
    old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).map(change).collect()
}

/// What `ResourceArn` names, whatever its region and account, and the tags that it has.
async fn find(call: &Call<'_>) -> Outcome<(Resource, Properties)> {
    let arn: String = call.required("ResourceArn")?;
    let parts: Vec<_> = arn.splitn(6, ':').collect();
    let resource = if let ["arn", _, "glue", _, _, resource] = parts[..] { resource.split_once('/') } else { None };
    match resource {
        Some(("crawler", name)) => {
            let crawler = crawlers::find(call, name).await?;
            let tags = crawler.tags.clone();
            Ok((Resource::Crawler(Box::new(crawler)), tags))
        }
        Some(("database", name)) => {
            let name = call.database_named(&name.to_lowercase()).await?.name;
            let records = call.catalog.records(&Shelf::Database(name.clone())).await?.into_iter();
            let tags = records.filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?.to_owned(), value)));
            Ok((Resource::Database(name), tags.collect()))
        }
        _ => Err(Fault::invalid(format!("'{arn}' is not the ARN of a Glue crawler or database"))),
    }
}

async fn edit(call: &Call<'_>, added: Properties, removed: Vec<String>) -> Outcome {
    let (resource, old) = find(call).await?;
    let tags: Properties = old.clone().into_iter().chain(added).filter(|(key, _)| !removed.contains(key)).collect();
    check(&tags)?;
    match resource {
        Resource::Database(name) => call.commit(of_database(&name, &old, &tags)).await,
        Resource::Crawler(old) => {
            let new = Crawler { tags, ..Crawler::clone(&old) };
            crawlers::replace(call, *old, new).await
        }
    }
}

pub(super) async fn add(call: &Call<'_>) -> Outcome {
    edit(call, call.required("TagsToAdd")?, Vec::new()).await
}

pub(super) async fn remove(call: &Call<'_>) -> Outcome {
    edit(call, Properties::new(), call.batch("TagsToRemove", MOST_TAGS)?).await
}

pub(super) async fn get(call: &Call<'_>) -> Outcome {
    let (_, tags) = find(call).await?;
    Ok(json!({"Tags": tags}))
}
