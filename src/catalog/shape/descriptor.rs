//! `StorageDescriptor` and `Column`.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{member, object, parameters, unless_empty};
use crate::catalog::{Buckets, Column, Descriptor, Json, Kept};
use crate::error::Result;
use crate::types::{Type, hive};

/// `columns`, if given, are truer than the descriptor's own. `given` has no `Location`.
pub(super) fn read(given: &Json, columns: Option<Vec<Column>>) -> Result<Descriptor> {
    let serde: Json = member(given, "SerdeInfo")?;
    let listed = read_columns(given, "Columns")?;
    let mut descriptor = Descriptor {
        columns: columns.unwrap_or(listed),
        input_format: member(given, "InputFormat")?,
        output_format: member(given, "OutputFormat")?,
        serde: member(&serde, "SerializationLibrary")?,
        serde_properties: parameters(&serde)?,
        buckets: read_buckets(given)?,
        kept: Kept::default(),
    };
    descriptor.kept = Kept::between(&storage_descriptor(&descriptor), given);
    Ok(descriptor)
}

pub(super) fn read_columns(given: &Json, name: &str) -> Result<Vec<Column>> {
    let read = |column: &Json| {
        Ok(Column {
            name: member::<String>(column, "Name")?.to_lowercase(),
            ty: hive::parse(&member::<String>(column, "Type")?).unwrap_or(Type::Unknown),
            comment: member(column, "Comment")?,
        })
    };
    member::<Vec<Json>>(given, name)?.iter().map(read).collect()
}

fn read_buckets(given: &Json) -> Result<Option<Buckets>> {
    let columns = member::<Vec<String>>(given, "BucketColumns")?.iter().map(|name| name.to_lowercase()).collect_vec();
    let mut sorted_by = Vec::new();
    for order in member::<Vec<Json>>(given, "SortColumns")? {
        sorted_by.push((member::<String>(&order, "Column")?.to_lowercase(), member::<i64>(&order, "SortOrder")? == 1));
    }
    let count = u32::try_from(member::<i64>(given, "NumberOfBuckets")?).unwrap_or(0);
    Ok((count > 0 && !columns.is_empty()).then_some(Buckets { columns, count, sorted_by }))
}

/// All but the `Location`. What the model does not say is as Athena's DDL leaves it.
pub(crate) fn storage_descriptor(descriptor: &Descriptor) -> Json {
    let buckets = descriptor.buckets.as_ref();
    let sorted_by = buckets.iter().flat_map(|buckets| &buckets.sorted_by);
    let sorted_by = sorted_by.map(|(name, ascends)| json!({"Column": name, "SortOrder": u8::from(*ascends)}));
    descriptor.kept.restore(object(json!({
        "Columns": columns(&descriptor.columns),
        "InputFormat": unless_empty(&descriptor.input_format),
        "OutputFormat": unless_empty(&descriptor.output_format),
        "Compressed": false,
        "NumberOfBuckets": buckets.map_or(-1, |buckets| i64::from(buckets.count)),
        "SerdeInfo": object(json!({
            "SerializationLibrary": unless_empty(&descriptor.serde),
            "Parameters": descriptor.serde_properties,
        })),
        "BucketColumns": buckets.iter().flat_map(|buckets| &buckets.columns).collect_vec(),
        "SortColumns": sorted_by.collect_vec(),
        "Parameters": {},
        "SkewedInfo": {"SkewedColumnNames": [], "SkewedColumnValues": [], "SkewedColumnValueLocationMaps": {}},
        "StoredAsSubDirectories": false,
    })))
}

/// A column's type for people to read. One that we do not know is as the client spelled it.
pub(crate) fn type_name(descriptor: &Descriptor, column: &Column) -> String {
    let given = || {
        let at = descriptor.columns.iter().position(|other| other.name == column.name)?;
        Some(storage_descriptor(descriptor).get("Columns")?.get(at)?.get("Type")?.as_str()?.to_owned())
    };
    (column.ty == Type::Unknown).then(given).flatten().unwrap_or_else(|| hive::name(&column.ty))
}

pub(super) fn columns(columns: &[Column]) -> Value {
    let one = |it: &Column| object(json!({"Name": it.name, "Type": hive::name(&it.ty), "Comment": it.comment}));
    columns.iter().map(one).collect()
}
