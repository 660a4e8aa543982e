//! The input of `CreateCrawler`, and `Crawler`: Glue's settings as the options that SQL has.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{invalid, member, object, take_time, unless_empty};
use crate::catalog::{Crawler, DEFAULT_DATABASE, Json, Kept, Revision, TableName};
use crate::error::{Error, Kind, Result};
use crate::storage::Location;

/// Glue's words for the values of an option, and ours. The first is Glue's default.
type Words = [(&'static str, &'static str)];

const RECRAWL: &Words =
    &[("CRAWL_EVERYTHING", "everything"), ("CRAWL_NEW_FOLDERS_ONLY", "new_folders"), ("CRAWL_EVENT_MODE", "events")];
const ON_DELETE: &Words = &[("DEPRECATE_IN_DATABASE", "deprecate"), ("DELETE_FROM_DATABASE", "delete"), ("LOG", "log")];
const ON_UPDATE: &Words = &[("UPDATE_IN_DATABASE", "update"), ("LOG", "log")];

const MERGE: &str = "MergeNewColumns";

/// Glue requires a role. Ours crawl with the process's own credentials.
const ROLE: &str = "AWSGlueServiceRole-owlet";

const SET_BY_GLUE: &[&str] = &["CatalogId", "CrawlElapsedTime", "LastCrawl", "State", "Tags"];

pub(crate) fn read_crawler(mut given: Json) -> Result<Crawler> {
    let mut crawler = Crawler {
        name: member(&given, "Name")?,
        database: unless_empty(&member::<String>(&given, "DatabaseName")?).unwrap_or(DEFAULT_DATABASE).to_lowercase(),
        tags: member(&given, "Tags")?,
        revision: Revision {
            version: given.shift_remove("Version").and_then(|version| version.as_u64()).unwrap_or(0),
            created: take_time(&mut given, "CreationTime"),
            updated: take_time(&mut given, "LastUpdated"),
        },
        ..Crawler::default()
    };
    given.retain(|name, _| !SET_BY_GLUE.contains(&name.as_str()));
    if let Some(Value::Object(schedule)) = given.get("Schedule").cloned() {
        crawler.is_paused = member::<String>(&schedule, "State")? == "NOT_SCHEDULED";
        given.insert("Schedule".into(), member::<String>(&schedule, "ScheduleExpression")?.into());
    }
    let mut options = read_targets(&member(&given, "Targets")?, &mut crawler)?;
    options.extend(read_settings(&mut given)?);
    crawler.options = options.into_iter().collect();
    crawler.kept = Kept::between(&crawler_input(&crawler), &given);
    Ok(crawler)
}

/// Sets the crawler's folders and tables, and gives the options that Glue keeps with them.
fn read_targets(targets: &Json, crawler: &mut Crawler) -> Result<Json> {
    let folders: Vec<Json> = member(targets, "S3Targets")?;
    let tables: Vec<Json> = member(targets, "CatalogTargets")?;
    let (mut exclusions, mut samples) = (Vec::<Vec<String>>::new(), Vec::<Option<i64>>::new());
    for target in &folders {
        let path: String = member(target, "Path")?;
        // Glue takes a bare `bucket/prefix`.
        let path = if path.contains(':') || path.starts_with('/') { path } else { format!("s3://{path}") };
        crawler.folders.push(Location::parse(&path).map_or(path, |folder| folder.to_string()));
        exclusions.push(member(target, "Exclusions")?);
        samples.push(member(target, "SampleSize")?);
    }
    for target in &tables {
        let database = member::<String>(target, "DatabaseName")?.to_lowercase();
        let name = |table: String| TableName { database: database.clone(), table: table.to_lowercase() };
        crawler.tables.extend(member::<Vec<String>>(target, "Tables")?.into_iter().map(name));
    }
    let exclusions = if exclusions.iter().all_equal() {
        exclusions.pop().unwrap_or_default()
    } else {
        let pairs = crawler.folders.iter().zip(&exclusions);
        pairs.flat_map(|(folder, globs)| globs.iter().map(move |glob| format!("{}{glob}", address(folder)))).collect()
    };
    let queue = |name: &str| folders.iter().chain(&tables).find_map(|it| unless_empty(it.get(name)?.as_str()?));
    // Reading more files than was asked is never wrong.
    let sample_size = samples.into_iter().collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max());
    Ok(object(json!({
        "exclusions": Some(exclusions).filter(|globs| !globs.is_empty()),
        "sample_size": sample_size,
        "event_queue": queue("EventQueueArn"),
        "dead_letter_queue": queue("DlqEventQueueArn"),
    })))
}

/// How an exclusion that is for one folder alone begins.
fn address(folder: &str) -> String {
    format!("{}{folder}/", if folder.starts_with('/') { "file://" } else { "" })
}

/// Also fills in the policies that are not given, since Glue returns them.
fn read_settings(given: &mut Json) -> Result<Json> {
    let mut choose = |policy: &str, name: &str, words: &Words, default: Option<&str>| -> Result<&'static str> {
        let mut members: Json = member(given, policy)?;
        let word: Option<String> = member(&members, name)?;
        let chosen = words.iter().find(|(glues, _)| word.as_deref().or(default).is_none_or(|word| word == *glues));
        let (glues, ours) = chosen.ok_or_else(|| {
            Kind::InvalidArguments.error(format!("{name} must be one of {}", words.iter().map(|it| it.0).join(", ")))
        })?;
        members.insert(name.into(), (*glues).into());
        given.insert(policy.into(), members.into());
        Ok(*ours)
    };
    let recrawl = choose("RecrawlPolicy", "RecrawlBehavior", RECRAWL, None)?;
    let default = (recrawl == "new_folders").then_some("LOG");
    let on_update = choose("SchemaChangePolicy", "UpdateBehavior", ON_UPDATE, default)?;
    let on_delete = choose("SchemaChangePolicy", "DeleteBehavior", ON_DELETE, default)?;
    given.entry("Classifiers").or_insert(json!([]));

    let text: String = member(given, "Configuration")?;
    let configuration = serde_json::from_str::<Json>(unless_empty(&text).unwrap_or("{}"));
    let configuration = Value::Object(configuration.map_err(|cause| invalid("Configuration", cause))?);
    let tables = &configuration["CrawlerOutput"]["Tables"];
    Ok(object(json!({
        "recrawl": recrawl,
        "on_schema_change": if tables["AddOrUpdateBehavior"] == MERGE { "add_columns" } else { on_update },
        "on_delete": on_delete,
        "partition_index": configuration["CreatePartitionIndex"],
        "table_level": configuration["Grouping"]["TableLevelConfiguration"],
        "max_tables": tables["TableThreshold"],
        "table_prefix": unless_empty(&member::<String>(given, "TablePrefix")?),
        "schedule": unless_empty(&member::<String>(given, "Schedule")?),
    })))
}

/// Its `Schedule` is text, and it has no `Tags`.
pub(crate) fn crawler_input(crawler: &Crawler) -> Json {
    let option = |name: &str| crawler.options.get(name);
    let is = |name: &str, ours: &str| option(name).and_then(Value::as_str).map(|it| it.eq_ignore_ascii_case(ours));
    let word = |name: &str, words: &Words| {
        words.iter().find(|(_, ours)| is(name, ours) == Some(true)).or(words.first()).map(|(glues, _)| *glues)
    };
    let merges = is("on_schema_change", "add_columns").unwrap_or(true);
    // With new folders only, Glue takes no policy but LOG, which merging overrides.
    let policy = |name: &str, words: &Words, is_default: bool| {
        if is_default && is("recrawl", "new_folders") == Some(true) { Some("LOG") } else { word(name, words) }
    };
    let section = |members: Value| Some(object(members)).filter(|members| !members.is_empty());
    let tables = section(json!({
        "AddOrUpdateBehavior": merges.then_some(MERGE),
        "TableThreshold": option("max_tables"),
    }));
    let configuration = section(json!({
        "CrawlerOutput": section(json!({"Tables": tables})),
        "Grouping": section(json!({"TableLevelConfiguration": option("table_level")})),
        "CreatePartitionIndex": option("partition_index"),
    }));
    let configuration = configuration.map(|mut members| {
        members.shift_insert(0, "Version".into(), 1.0.into());
        Value::Object(members).to_string()
    });
    crawler.kept.restore(object(json!({
        "Name": crawler.name,
        "Role": option("role").and_then(Value::as_str).unwrap_or(ROLE),
        "DatabaseName": crawler.database,
        "Targets": targets(crawler),
        "Classifiers": [],
        "Schedule": option("schedule"),
        "TablePrefix": option("table_prefix"),
        "RecrawlPolicy": {"RecrawlBehavior": word("recrawl", RECRAWL)},
        "SchemaChangePolicy": {
            "UpdateBehavior": policy("on_schema_change", ON_UPDATE, merges),
            "DeleteBehavior": policy("on_delete", ON_DELETE, option("on_delete").is_none()),
        },
        "Configuration": configuration,
    })))
}

fn targets(crawler: &Crawler) -> Value {
    let option = |name: &str| crawler.options.get(name);
    let target = |mut members: Value| {
        members["EventQueueArn"] = json!(option("event_queue"));
        members["DlqEventQueueArn"] = json!(option("dead_letter_queue"));
        object(members)
    };
    let folder = |path: &String| {
        let globs = option("exclusions").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        let own = globs.filter_map(|it| Crawler::exclusion_in(path, it));
        target(json!({"Path": path, "Exclusions": own.collect_vec(), "SampleSize": option("sample_size")}))
    };
    let in_database = |tables: &[TableName]| {
        let names = tables.iter().map(|name| &name.table).collect_vec();
        target(json!({"DatabaseName": tables.first().map(|name| &name.database), "Tables": names}))
    };
    let tables = crawler.tables.chunk_by(|a, b| a.database == b.database).map(in_database).collect_vec();
    json!({"S3Targets": crawler.folders.iter().map(folder).collect_vec(), "CatalogTargets": tables})
}

/// Fails on what Glue's crawlers can be given and ours cannot do.
pub(crate) fn check_crawler(crawler: &Crawler) -> Result<()> {
    let stored = crawler_input(crawler);
    let is_used = |list: &Value| list.as_array().is_some_and(|items| !items.is_empty());
    if stored.get("Classifiers").is_some_and(is_used) {
        return Err(Error::unsupported("a custom classifier"));
    }
    let targets: Json = member(&stored, "Targets")?;
    let kinds = targets.iter().filter(|(_, list)| is_used(list)).map(|(kind, _)| kind.as_str()).collect_vec();
    match kinds.iter().find(|kind| !["S3Targets", "CatalogTargets"].contains(kind)) {
        Some(kind) => Err(Error::unsupported(format!("a crawler with {kind}"))),
        None if kinds.len() == 1 => Ok(()),
        None => Err(Kind::InvalidArguments.error("a crawler needs either S3Targets or CatalogTargets")),
    }
}
