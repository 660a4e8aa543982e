//! Brings a table's schema up to its files while keeping whatever a person has changed.
//!
//! It is a three-way merge. The base is what the crawler gave the table last time, and columns are matched by their
//! names in the files, so that a renamed one is still known.

use std::collections::HashMap;

use itertools::Itertools;

use crate::catalog::{Column, Descriptor, Properties};

fn by_source(descriptor: &Descriptor) -> HashMap<String, &Column> {
    descriptor.columns.iter().map(|column| (source(descriptor, column), column)).collect()
}

fn source(descriptor: &Descriptor, column: &Column) -> String {
    descriptor.name_in_files(&column.name).to_lowercase()
}

pub(super) fn merge(base: &Descriptor, ours: &Descriptor, found: &Descriptor) -> Descriptor {
    let pick = |field: fn(&Descriptor) -> &String| field(if field(ours) == field(base) { found } else { ours }).clone();
    Descriptor {
        columns: merge_columns(base, ours, found),
        input_format: pick(|descriptor| &descriptor.input_format),
        output_format: pick(|descriptor| &descriptor.output_format),
        serde: pick(|descriptor| &descriptor.serde),
        serde_properties: merge_properties(&base.serde_properties, &ours.serde_properties, &found.serde_properties),
        buckets: ours.buckets.clone(),
        kept: ours.kept.clone(),
    }
}

fn merge_columns(base: &Descriptor, ours: &Descriptor, found: &Descriptor) -> Vec<Column> {
    let (before, kept, now) = (by_source(base), by_source(ours), by_source(found));
    let updated = |column: &Column| {
        let source = source(ours, column);
        match (before.get(&source), now.get(&source)) {
            (Some(before), Some(now)) if before.ty == column.ty => {
                Some(Column { ty: now.ty.clone(), ..column.clone() })
            }
            (Some(before), None) if *before == column => None,
            _ => Some(column.clone()),
        }
    };
    let mut columns = ours.columns.iter().filter_map(updated).collect_vec();
    for column in &found.columns {
        let source = source(found, column);
        if !before.contains_key(&source)
            && !kept.contains_key(&source)
            && columns.iter().all(|other| other.name != column.name)
        {
            columns.push(column.clone());
        }
    }
    // Text is read by position, so unless a person has arranged the columns they follow the files.
    let order =
        |descriptor: &Descriptor| descriptor.columns.iter().map(|column| source(descriptor, column)).collect_vec();
    if order(ours) == order(base) {
        let places: HashMap<_, _> = order(found).into_iter().zip(0..).collect();
        let place =
            |column: &Column| places.get(&source(ours, column)).or_else(|| places.get(&source(found, column))).copied();
        columns.sort_by_cached_key(|column| place(column).unwrap_or(usize::MAX));
    }
    columns
}

pub(super) fn merge_properties(base: &Properties, ours: &Properties, found: &Properties) -> Properties {
    let merged =
        |key: &String| Some((key.clone(), if ours.get(key) == base.get(key) { found } else { ours }.get(key)?.clone()));
    ours.keys().chain(found.keys()).filter_map(merged).collect()
}
