//! CREATE EXTERNAL TABLE. As on Athena no file is read, so what will fail a query later gets a notice now.

use std::collections::HashSet;
use std::sync::Arc;

use super::folder;
use crate::catalog::{Buckets, Change, Column, Descriptor, Table};
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::format::{self, SerDe, class};
use crate::partition::Projection;
use crate::report::Notice;
use crate::sql::ddl::{Placed, StoredAs, TableDefinition, TableRef};
use crate::types::{Type, hive};

/// What STORED AS may name: a SerDe, an input format and an output format. The first is the default.
const FORMATS: &[(&str, class::Classes)] = &[
    ("textfile", class::TEXTFILE),
    ("parquet", class::PARQUET),
    ("orc", class::ORC),
    ("avro", class::AVRO),
    ("ion", [class::ION_SERDE, class::ION_INPUT, class::ION_OUTPUT]),
    ("sequencefile", [class::LAZY_SIMPLE_SERDE, class::SEQUENCEFILE_INPUT, class::SEQUENCEFILE_OUTPUT]),
    ("rcfile", [class::RCFILE_SERDE, class::RCFILE_INPUT, class::RCFILE_OUTPUT]),
];

/// Table properties that mean something, for telling a slip of the hand from a property of the user's own.
const KNOWN_PROPERTIES: &[&str] = &[
    "skip.header.line.count",
    "skip.footer.line.count",
    "projection.enabled",
    "storage.location.template",
    "partition_filtering.enabled",
    "write.compression",
    "parquet.compression",
    "serialization.encoding",
    "serialization.null.format",
    "serialization.format",
    "ignore.malformed.json",
    "use.null.for.invalid.data",
    "parquet.column.index.access",
    "orc.column.index.access",
    "separatorChar",
    "quoteChar",
    "escapeChar",
    "field.delim",
    "line.delim",
    "input.regex",
    "timestamp.formats",
    "case.insensitive",
];

pub(super) async fn table(name: &TableRef, definition: &TableDefinition, context: &Context) -> Result<()> {
    let resolved = name.resolve(&context.database);
    super::database(&Placed { value: resolved.database.clone(), at: name.at }, context).await?;
    check_distinct(&[], definition.columns.iter().chain(&definition.partition_keys))?;
    if let Some(key) =
        definition.partition_keys.iter().find(|key| key.value.ty.is_nested() || key.value.ty == Type::Varbinary)
    {
        return Err(Error::unsupported(format!("a partition key of type {}", hive::name(&key.value.ty))).at(key.at));
    }
    let missing = |what: &str| Kind::HiveInvalidMetadata.error(format!("table `{resolved}` needs {what}")).at(name.at);
    if definition.columns.is_empty() {
        return Err(missing("at least one column").hint("CRAWL 'location' works the columns out from the files"));
    }
    let location = definition.location.as_ref();
    let location =
        location.ok_or_else(|| missing("a LOCATION").hint("add LOCATION 's3://bucket/folder/', or a path"))?;

    let keys = columns(&definition.partition_keys);
    let mut table = Table::new(resolved, folder(location)?, Arc::new(descriptor(definition)?), keys);
    table.stamp(context.now);
    table.properties.extend(definition.properties.clone().into_iter().filter(|(key, _)| key != "EXTERNAL"));
    let table = Arc::new(table);
    context.catalog.commit(vec![Change::CreateTable(table.clone())]).await.map_err(|error| error.at(name.at))?;
    review(&table, context);
    if table.location.contains(['*', '?']) {
        let notice =
            Notice::new(format!("a LOCATION is a folder, so the wildcard in {} is taken literally", table.location));
        context.report.notice(notice.hint(r#"name the folder, and filter on "$path" to choose among its files"#));
    }
    Ok(())
}

fn descriptor(definition: &TableDefinition) -> Result<Descriptor> {
    let (_, text) = FORMATS[0];
    let [serde, input, output] = match &definition.stored_as {
        None => text,
        Some(StoredAs::Classes { input, output }) => [text[0], input, output],
        Some(StoredAs::Named(name)) => named_format(name)?,
    };
    let mut descriptor = Descriptor {
        columns: columns(&definition.columns),
        input_format: input.to_owned(),
        output_format: output.to_owned(),
        serde: definition.serde.as_deref().unwrap_or(serde).to_owned(),
        serde_properties: definition.serde_properties.clone(),
        buckets: definition.buckets.as_ref().map(|buckets| buckets.value.clone()),
        ..Descriptor::default()
    };
    descriptor.serde_properties.entry("serialization.format".to_owned()).or_insert_with(|| "1".to_owned());
    if let Some(buckets) = &definition.buckets {
        check_buckets(&buckets.value, &descriptor.columns).map_err(|error| error.at(buckets.at))?;
    }
    Ok(descriptor)
}

fn named_format(name: &Placed) -> Result<[&'static str; 3]> {
    FORMATS.iter().find(|(known, _)| *known == name.value).map(|(_, classes)| *classes).ok_or_else(|| {
        let error = name.error(Kind::SyntaxError, format!("`{}` is not a format that STORED AS knows", name.value));
        match name.value.as_str() {
            "csv" | "tsv" => error.hint("write ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' instead"),
            "json" | "jsonfile" => error.hint(format!("write ROW FORMAT SERDE '{}' instead", class::OPENX_JSON_SERDE)),
            _ => error.suggest(&name.value, FORMATS.iter().map(|(known, _)| known.to_uppercase())),
        }
    })
}

pub(super) fn columns(placed: &[Placed<Column>]) -> Vec<Column> {
    placed.iter().map(|column| column.value.clone()).collect()
}

/// Fails if a new column has the name of a kept one, or of another new one.
pub(super) fn check_distinct<'a>(kept: &[&'a Column], new: impl IntoIterator<Item = &'a Placed<Column>>) -> Result<()> {
    let mut names: HashSet<_> = kept.iter().map(|column| &column.name).collect();
    match new.into_iter().find(|column| !names.insert(&column.value.name)) {
        Some(column) => Err(column
            .error(Kind::DuplicateColumnName, format!("there are two columns named `{}`", column.value.name))
            .hint("names ignore case, and a partition key is not listed among the other columns")),
        None => Ok(()),
    }
}

pub(super) fn check_buckets(buckets: &Buckets, columns: &[Column]) -> Result<()> {
    let mut names = buckets.columns.iter().chain(buckets.sorted_by.iter().map(|(name, _)| name));
    match names.find(|name| columns.iter().all(|column| column.name != **name)) {
        Some(name) => Err(Kind::ColumnNotFound
            .error(format!("the table is bucketed on `{name}`, which is not among its data columns"))
            .suggest(name, columns.iter().map(|column| &column.name))),
        None => Ok(()),
    }
}

/// Points out the settings that Athena would store without a word, and then ignore or fail on.
pub(super) fn review(table: &Table, context: &Context) {
    let properties = format::properties(table, &table.descriptor);
    let faults = [SerDe::of(&table.descriptor, &properties).err(), Projection::of(table, context.now).err()];
    for fault in faults.into_iter().flatten() {
        let message = format!("queries on `{}` will fail: {}", table.name, fault.message());
        context.report.notice(Notice { hint: fault.next_step().map(str::to_owned), ..Notice::new(message) });
    }
    for key in properties.keys().filter(|key| !KNOWN_PROPERTIES.contains(&key.as_str())) {
        let is_near = |known: &&&str| strsim::damerau_levenshtein(&key.to_lowercase(), &known.to_lowercase()) <= 2;
        if let Some(known) = KNOWN_PROPERTIES.iter().find(is_near) {
            let notice = Notice::new(format!("the property '{key}' is stored, but has no effect"));
            context.report.notice(notice.hint(format!("did you mean '{known}'?")));
        }
    }
}
