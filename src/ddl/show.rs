//! The SHOW statements, with Athena's column names.

use std::sync::Arc;

use futures::TryStreamExt;
use regex::{Captures, Regex, RegexBuilder};

use super::{alter, matching, partitions};
use crate::catalog::{INFORMATION_SCHEMA, PartitionIndex, Table};
use crate::context::Context;
use crate::error::{Kind, Result};
use crate::format;
use crate::partition;
use crate::report::Notice;
use crate::rows::Rows;
use crate::scan::information_schema;
use crate::sql::ddl::{Condition, Placed, Show, TableRef, print};

pub(super) async fn run(show: &Show, context: &Context) -> Result<Rows> {
    match show {
        Show::Databases { pattern } => {
            let names = context.catalog.databases().await?.into_iter().map(|database| database.name);
            column("database_name", matching_names(names.collect(), pattern.as_ref(), context)?)
        }
        Show::Tables { database: Some(name), pattern, only_views: false } if name.value == INFORMATION_SCHEMA => {
            column("tab_name", matching_names(information_schema::table_names(), pattern.as_ref(), context)?)
        }
        Show::Tables { database, pattern, only_views } => {
            let database = match database {
                Some(name) => super::database(name, context).await?,
                None => context.catalog.require_database(&context.database).await?,
            };
            let (heading, names) = if *only_views {
                let views = context.catalog.tables(&database.name).await?.into_iter().filter(|table| table.is_view());
                ("views", views.map(|view| view.name.table.clone()).collect())
            } else {
                ("tab_name", context.catalog.table_names(&database.name).await?)
            };
            column(heading, matching_names(names, pattern.as_ref(), context)?)
        }
        Show::Columns(name) => {
            column("field", super::described(name, context).await?.columns().map(|column| column.name.clone()))
        }
        Show::Partitions { table, condition, limit } => {
            let table = partitioned(table, context).await?;
            column("partition", partition_names(&table, condition, limit.unwrap_or(usize::MAX), context).await?)
        }
        Show::PartitionIndexes(name) => {
            let row = |index: &PartitionIndex| [index.name.clone(), index.keys.join(", ")];
            let table = context.catalog.with_indexes(partitioned(name, context).await?).await?;
            let rows: Vec<_> = table.indexes.iter().map(row).collect();
            Rows::from_text(["index_name", "keys"], &rows)
        }
        Show::Properties { table, key } => {
            let table = super::table_or_view(table, context).await?;
            let Some(key) = key else {
                let rows: Vec<_> = table.properties.iter().map(|(key, value)| [key, value]).collect();
                return Rows::from_text(["prpt_name", "prpt_value"], &rows);
            };
            let value = table.properties.get(&key.value).ok_or_else(|| alter::no_such_property(&table, key))?;
            column("prpt_value", [value.clone()])
        }
        Show::Create { table, view } => definition(table, *view, context).await,
        Show::Mounts => {
            let mounts = context.catalog.mounts().await?.into_iter();
            let rows: Vec<_> = mounts.map(|mount| [mount.prefix, mount.folder.display().to_string()]).collect();
            Rows::from_text(["prefix", "folder"], &rows)
        }
    }
}

fn column(heading: &str, values: impl IntoIterator<Item = String>) -> Result<Rows> {
    Rows::from_text([heading], &values.into_iter().map(|value| [value]).collect::<Vec<_>>())
}

async fn partitioned(name: &TableRef, context: &Context) -> Result<Arc<Table>> {
    let table = super::table(name, context).await?;
    matching::require_partitioned(&table).map_err(|error| error.at(name.at))?;
    Ok(table)
}

/// A pattern is a regular expression in which `*` also stands for any run of characters, unless it follows a class.
pub(crate) fn name_pattern(pattern: &str) -> Result<Regex, regex::Error> {
    let stars = Regex::new(r"([.\])]|\\.)?\*")?;
    let repeated = |star: &Captures<'_>| format!("{}*", star.get(1).map_or(".", |class| class.as_str()));
    let whole = format!("^(?:{})$", stars.replace_all(pattern.trim(), repeated));
    RegexBuilder::new(&whole).case_insensitive(true).build()
}

fn matching_names(mut names: Vec<String>, pattern: Option<&Placed>, context: &Context) -> Result<Vec<String>> {
    let Some(pattern) = pattern else { return Ok(names) };
    let invalid = |_| pattern.error(Kind::InvalidArguments, "the pattern is not a valid regular expression");
    let regex = name_pattern(&pattern.value).map_err(invalid)?;
    names.retain(|name| regex.is_match(name));
    if names.is_empty() && pattern.value.contains('%') {
        context.report.notice(Notice::new("`%` is an ordinary character here").hint("`*` stands for any characters"));
    }
    Ok(names)
}

async fn partition_names(table: &Table, condition: &Condition, limit: usize, context: &Context) -> Result<Vec<String>> {
    partitions::note_projection(table, context);
    let (mut pages, mut names) = (matching::select(table, condition, context)?, Vec::new());
    while names.len() < limit
        && let Some(page) = pages.try_next().await?
    {
        names.extend(page.iter().map(|partition| partition::name(&table.partition_keys, &partition.values)));
    }
    names.truncate(limit);
    Ok(names)
}

async fn definition(name: &TableRef, wants_view: bool, context: &Context) -> Result<Rows> {
    let table = super::table_or_view(name, context).await?;
    let wrong = |what: &str| {
        let error = Kind::NotSupported.error(format!("`{}` is a {what}", table.name)).at(name.at);
        Err(error.hint(format!("use SHOW CREATE {}", what.to_uppercase())))
    };
    if table.is_view() && table.view.is_none() {
        crate::catalog::shape::check_readable(&table).map_err(|error| error.at(name.at))?;
    }
    let (heading, text) = match (&table.view, wants_view) {
        (Some(view), true) => {
            let [database, name] = [&table.name.database, &table.name.table].map(|name| name.replace('"', "\"\""));
            ("create view", format!("CREATE VIEW \"{database}\".\"{name}\" AS\n{}", view.query))
        }
        (None, false) => ("createtab_stmt", print::create_table(&table)),
        (Some(_), false) => return wrong("view"),
        (None, true) => return wrong("table"),
    };
    // These are only for a notice, and many a role may read a table but not its indexes.
    let table = context.catalog.with_indexes(table.clone()).await.unwrap_or(table);
    for index in &table.indexes {
        let notice = Notice::new(format!("Athena's DDL has no place for the partition index `{}`", index.name));
        context.report.notice(notice.hint(print::add_index(&table.name, index)));
    }
    if let Some(key) = format::properties(&table, &table.descriptor).keys().find(|key| key.starts_with("owlet.")) {
        let message =
            format!("Athena ignores `owlet.` properties such as '{key}', and may read these files differently");
        context.report.notice(Notice::new(message));
    }
    column(heading, text.lines().map(str::to_owned))
}
