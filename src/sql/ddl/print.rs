//! Writes a table as the DDL that makes it, laid out as Athena's SHOW CREATE TABLE does.

use itertools::Itertools;

pub(crate) use super::literal::string;
use crate::catalog::{Buckets, Column, Partition, PartitionIndex, Properties, Table, TableName, shape};
use crate::types::hive::quoted;

pub(crate) fn table_name(name: &TableName) -> String {
    if name.database.contains('.') || name.table.contains('.') {
        format!("{}.{}", quoted(&name.database), quoted(&name.table))
    } else {
        quoted(&name.to_string())
    }
}

pub(crate) fn create_table(table: &Table) -> String {
    let descriptor = &table.descriptor;
    let mut lines =
        vec![format!("CREATE EXTERNAL TABLE {}{}", table_name(&table.name), columns(table, &descriptor.columns))];
    lines.extend(table.properties.get("comment").map(|comment| format!("COMMENT {}", string(comment))));
    if !table.partition_keys.is_empty() {
        lines.push(format!("PARTITIONED BY {}", columns(table, &table.partition_keys)));
    }
    lines.extend(descriptor.buckets.as_ref().map(buckets));
    lines.push(format!("ROW FORMAT SERDE\n  {}", string(&descriptor.serde)));
    let implied = |key: &str, value: &str| (key, value) == ("serialization.format", "1");
    lines.extend(properties("WITH SERDEPROPERTIES", &descriptor.serde_properties, implied));
    lines.push(format!("STORED AS INPUTFORMAT\n  {}", string(&descriptor.input_format)));
    lines.push(format!("OUTPUTFORMAT\n  {}", string(&descriptor.output_format)));
    lines.push(format!("LOCATION\n  {}", string(&table.location)));
    lines.extend(properties("TBLPROPERTIES", &table.properties, |key, _| ["EXTERNAL", "comment"].contains(&key)));
    lines.join("\n")
}

pub(crate) fn add_index(table: &TableName, index: &PartitionIndex) -> String {
    let keys = index.keys.iter().map(|key| quoted(key)).join(", ");
    format!("ALTER TABLE {} ADD PARTITION INDEX {} ({keys})", table_name(table), quoted(&index.name))
}

pub(crate) fn add_partition(table: &Table, partition: &Partition) -> String {
    let (name, location) = (table_name(&table.name), string(&partition.location));
    format!("ALTER TABLE {name} ADD PARTITION ({}) LOCATION {location}", spec(table, partition))
}

pub(crate) fn drop_partition(table: &Table, partition: &Partition) -> String {
    format!("ALTER TABLE {} DROP PARTITION ({})", table_name(&table.name), spec(table, partition))
}

fn spec(table: &Table, partition: &Partition) -> String {
    let pairs = table.partition_keys.iter().zip(&partition.values);
    pairs.map(|(key, value)| format!("{} = {}", quoted(&key.name), string(value))).join(", ")
}

pub(crate) fn columns(table: &Table, columns: &[Column]) -> String {
    indented(columns.iter().map(|column| {
        let comment = column.comment.as_ref().map(|comment| format!(" COMMENT {}", string(comment)));
        format!(
            "{} {}{}",
            quoted(&column.name),
            shape::type_name(&table.descriptor, column),
            comment.unwrap_or_default()
        )
    }))
}

fn buckets(buckets: &Buckets) -> String {
    let mut text = format!("CLUSTERED BY {}\n", indented(buckets.columns.iter().map(|name| quoted(name))));
    if !buckets.sorted_by.is_empty() {
        let sort =
            |(name, ascends): &(String, bool)| format!("{} {}", quoted(name), if *ascends { "ASC" } else { "DESC" });
        text += &format!("SORTED BY {}\n", indented(buckets.sorted_by.iter().map(sort)));
    }
    format!("{text}INTO {} BUCKETS", buckets.count)
}

fn properties(clause: &str, properties: &Properties, implied: fn(&str, &str) -> bool) -> Option<String> {
    Some(format!("{clause} {}", pairs(properties.iter().filter(|(key, value)| !implied(key, value)))?))
}

/// `('key'='value', ...)`, if there are any.
pub(crate) fn pairs<'a>(properties: impl Iterator<Item = (&'a String, &'a String)>) -> Option<String> {
    let mut pairs = properties.map(|(key, value)| format!("{}={}", string(key), string(value))).peekable();
    pairs.peek().is_some().then(|| indented(pairs))
}

fn indented(mut items: impl Iterator<Item = String>) -> String {
    format!("(\n  {})", items.join(",\n  "))
}
