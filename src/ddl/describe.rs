//! DESCRIBE, with Hive's sections and labels.

use itertools::Itertools;

use super::{alter, partitions};
use crate::catalog::{Column, Descriptor, Partition, Properties, Table, shape};
use crate::context::Context;
use crate::error::{Kind, Result};
use crate::format::class;
use crate::rows::Rows;
use crate::sql::ddl::{Describe, Detail, Placed};
use crate::types::{Type, hive};

/// The comment that Hive gives a column whose SerDe has none for it.
const FROM_SERDE: &str = "from deserializer";

#[derive(Default)]
struct Lines(Vec<[String; 3]>);

impl Lines {
    fn push(&mut self, cells: [&str; 3]) {
        self.0.push(cells.map(str::to_owned));
    }

    fn column(&mut self, descriptor: &Descriptor, column: &Column, no_comment: &str) {
        self.push([
            &column.name,
            &shape::type_name(descriptor, column),
            column.comment.as_deref().unwrap_or(no_comment),
        ]);
    }

    fn section(&mut self, title: &str) {
        self.push(["", "", ""]);
        self.push([title, "", ""]);
    }

    fn field(&mut self, label: &str, value: &str) {
        self.push([label, value, ""]);
    }

    fn properties(&mut self, label: &str, properties: &Properties) {
        self.field(label, "");
        properties.iter().for_each(|(key, value)| self.push(["", key, value]));
    }
}

pub(super) async fn run(describe: &Describe, context: &Context) -> Result<Rows> {
    let table = super::described(&describe.table, context).await?;
    let partition = match &describe.partition {
        Some(spec) => Some(partitions::named(&table, spec, context).await?),
        None => None,
    };
    let descriptor = partition.as_ref().map_or(&table.descriptor, |partition| &partition.descriptor);
    let mut lines = Lines::default();
    if let Some((name, steps)) = describe.path.split_first() {
        let mut columns = [&descriptor.columns[..], &table.partition_keys].concat();
        let column = columns.swap_remove(alter::position(&table, &columns, name)?);
        let column = steps.iter().try_fold(column, step)?;
        fields(&column.ty)
            .unwrap_or(vec![column])
            .iter()
            .for_each(|column| lines.column(descriptor, column, FROM_SERDE));
    } else {
        columns(&mut lines, &table, descriptor);
        match describe.detail {
            Some(Detail::Formatted) => formatted(&mut lines, &table, partition.as_ref(), descriptor),
            Some(Detail::Extended) => extended(&mut lines, &table, partition.as_ref(), descriptor),
            None => {}
        }
    }
    Rows::from_text(["col_name", "data_type", "comment"], &lines.0)
}

fn fields(ty: &Type) -> Option<Vec<Column>> {
    let Type::Row(fields) = ty else { return None };
    Some(fields.iter().map(|field| part(field.name.as_deref().unwrap_or_default(), &field.ty)).collect())
}

fn part(name: &str, ty: &Type) -> Column {
    Column { name: name.to_owned(), ty: ty.clone(), comment: None }
}

fn step(column: Column, name: &Placed) -> Result<Column> {
    let parts = match &column.ty {
        Type::Array(element) => vec![part("$elem$", element)],
        Type::Map(key, value) => vec![part("$key$", key), part("$value$", value)],
        other => fields(other).unwrap_or_default(),
    };
    parts.iter().find(|part| part.name == name.value).cloned().ok_or_else(|| {
        let error = name.error(Kind::ColumnNotFound, format!("`{}` has no part `{}`", column.name, name.value));
        error.hint(format!("its type is {}", hive::name(&column.ty)))
    })
}

fn columns(lines: &mut Lines, table: &Table, descriptor: &Descriptor) {
    let is_json = [class::HIVE_JSON_SERDE, class::OPENX_JSON_SERDE].contains(&descriptor.serde.as_str());
    descriptor
        .columns
        .iter()
        .for_each(|column| lines.column(descriptor, column, if is_json { FROM_SERDE } else { "" }));
    if !table.partition_keys.is_empty() {
        table.partition_keys.iter().for_each(|key| lines.column(descriptor, key, ""));
        lines.section("# Partition Information");
        lines.push(["# col_name", "data_type", "comment"]);
        lines.push(["", "", ""]);
        table.partition_keys.iter().for_each(|key| lines.column(descriptor, key, ""));
    }
}

fn table_type(table: &Table) -> &'static str {
    if table.is_view() { "VIRTUAL_VIEW" } else { "EXTERNAL_TABLE" }
}

fn formatted(lines: &mut Lines, table: &Table, partition: Option<&Partition>, descriptor: &Descriptor) {
    if let Some(partition) = partition {
        lines.section("# Detailed Partition Information");
        lines.field("Partition Value:", &format!("[{}]", partition.values.join(", ")));
        lines.field("Database:", &table.name.database);
        lines.field("Table:", &table.name.table);
        lines.field("Location:", &partition.location);
    } else {
        lines.section("# Detailed Table Information");
        lines.field("Database:", &table.name.database);
        lines.field("Location:", &table.location);
        lines.field("Table Type:", table_type(table));
        lines.properties("Table Parameters:", &table.properties);
    }
    if let Some(view) = &table.view {
        lines.section("# View Information");
        return lines.field("View Original Text:", &view.query);
    }
    let buckets = descriptor.buckets.as_ref();
    let sort = |(name, ascends): &(String, bool)| format!("Order(col:{name}, order:{})", u8::from(*ascends));
    lines.section("# Storage Information");
    lines.field("SerDe Library:", &descriptor.serde);
    lines.field("InputFormat:", &descriptor.input_format);
    lines.field("OutputFormat:", &descriptor.output_format);
    lines.field("Compressed:", "No");
    lines.field("Num Buckets:", &buckets.map_or(-1, |buckets| i64::from(buckets.count)).to_string());
    lines.field("Bucket Columns:", &format!("[{}]", buckets.iter().flat_map(|buckets| &buckets.columns).join(", ")));
    let sorted_by = buckets.iter().flat_map(|buckets| &buckets.sorted_by).map(sort).join(", ");
    lines.field("Sort Columns:", &format!("[{sorted_by}]"));
    lines.properties("Storage Desc Params:", &descriptor.serde_properties);
}

fn extended(lines: &mut Lines, table: &Table, partition: Option<&Partition>, descriptor: &Descriptor) {
    let schemas = |columns: &[Column]| {
        columns
            .iter()
            .map(|column| format!("FieldSchema(name:{}, type:{})", column.name, shape::type_name(descriptor, column)))
            .join(", ")
    };
    let pairs = |properties: &Properties| properties.iter().map(|(key, value)| format!("{key}={value}")).join(", ");
    let common = format!(
        "tableName:{}, dbName:{}, sd:StorageDescriptor(cols:[{}], location:{}, inputFormat:{}, outputFormat:{}, \
         serdeInfo:SerDeInfo(serializationLib:{}, parameters:{{{}}}))",
        table.name.table,
        table.name.database,
        schemas(&descriptor.columns),
        partition.map_or(&table.location, |partition| &partition.location),
        descriptor.input_format,
        descriptor.output_format,
        descriptor.serde,
        pairs(&descriptor.serde_properties),
    );
    lines.push(["", "", ""]);
    if let Some(partition) = partition {
        let dump = format!("Partition(values:[{}], {common})", partition.values.join(", "));
        return lines.field("Detailed Partition Information", &dump);
    }
    let (keys, properties, kind) = (schemas(&table.partition_keys), pairs(&table.properties), table_type(table));
    let dump = format!("Table({common}, partitionKeys:[{keys}], parameters:{{{properties}}}, tableType:{kind})");
    lines.field("Detailed Table Information", &dump);
}
