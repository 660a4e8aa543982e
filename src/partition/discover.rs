//! Finds the partitions of a table from its `key=value` folders, as MSCK REPAIR TABLE does.
//!
//! A partition's own folder is never listed, so the cost does not grow with the number of files.

use std::sync::{Arc, Mutex, PoisonError};

use itertools::Itertools;

use super::{name, unescape};
use crate::catalog::{Column, Partition, Table};
use crate::error::{Kind, Result};
use crate::storage::{Detail, Listing, Location, Storage, is_hidden};

/// What a table's folders hold.
#[derive(Debug, Default)]
pub(crate) struct Discovery {
    /// In order of their raw values.
    pub found: Vec<Partition>,
    /// Folders that are no partitions, each with the reason, in order. Hidden ones are left out.
    pub passed_over: Vec<(Location, String)>,
}

pub(crate) async fn discover(table: &Table, storage: &Storage) -> Result<Discovery> {
    let root = Location::parse(&table.location)?;
    let shared = Arc::new(Mutex::new(Discovery::default()));
    let visit = {
        let (table, root, shared) = (table.clone(), root.clone(), shared.clone());
        move |folder: &Location, depth: usize, listing: Listing| {
            let above = folder.relative_to(&root).unwrap_or_default();
            let (here, entered) = sort_out(&table, folder, above, depth, listing.folders);
            let mut all = shared.lock().unwrap_or_else(PoisonError::into_inner);
            all.found.extend(here.found);
            all.passed_over.extend(here.passed_over);
            Ok(entered)
        }
    };
    storage.walk(&root, Detail::Folders, Arc::new(visit)).await?;

    let mut all = std::mem::take(&mut *shared.lock().unwrap_or_else(PoisonError::into_inner));
    all.passed_over.sort();
    // Each folder gave a sorted run, which the stable sort merges cheaply.
    all.found.sort_by(|a, b| a.values.cmp(&b.values));
    match all.found.iter().tuple_windows().find(|(a, b)| a.values == b.values) {
        None => Ok(all),
        Some((a, b)) => Err(Kind::AlreadyExists
            .error(format!(
                "{} and {} are both the partition {}",
                a.location,
                b.location,
                name(&table.partition_keys, &a.values)
            ))
            .hint("merge the two folders, or register one of them with ALTER TABLE ... ADD PARTITION ... LOCATION")),
    }
}

/// Divides the subfolders of `folder`, which is at the path `above` in the table, and names those to enter.
fn sort_out(
    table: &Table,
    folder: &Location,
    above: &str,
    depth: usize,
    names: Vec<String>,
) -> (Discovery, Vec<String>) {
    let (mut here, mut entered) = (Discovery::default(), Vec::new());
    let Some(key) = table.partition_keys.get(depth) else { return (here, entered) };
    if depth > 0 && names.iter().all(|name| is_hidden(name) && value_in(name, key).is_err()) {
        here.passed_over.push((folder.clone(), format!("it has no `{}=` folders", key.name)));
    }
    let outer =
        above.split('/').filter_map(|name| name.split_once('=')).map(|(_, value)| unescape(value)).collect_vec();
    for name in names {
        match value_in(&name, key) {
            Ok(_) if depth + 1 < table.partition_keys.len() => entered.push(name),
            Ok(value) => here.found.push(Partition::new(
                outer.iter().map(|value| value.to_string()).chain([unescape(value).into_owned()]).collect(),
                folder.join(&name).as_str().to_owned(),
                table.descriptor.clone(),
            )),
            Err(_) if is_hidden(&name) => {}
            Err(reason) => here.passed_over.push((folder.join(&name), reason)),
        }
    }
    (here, entered)
}

/// The escaped value in a folder's name, or why it has none for this key. The key may be in any case.
fn value_in<'a>(name: &'a str, key: &Column) -> Result<&'a str, String> {
    match name.split_once('=') {
        Some((found, _)) if found != key.name && unescape(found).to_lowercase() != key.name => {
            Err(format!("its key is `{found}`, where `{}` comes next", key.name))
        }
        Some((_, "")) => Err("its value is empty".to_owned()),
        Some((_, value)) => Ok(value),
        None => Err(format!("its name is not of the form `{}=value`", key.name)),
    }
}
