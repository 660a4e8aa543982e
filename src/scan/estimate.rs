//! Guesses how many rows a scan gives, so that a join builds on its smaller side. It looks at a bounded sample.

use std::sync::Arc;

use futures::TryStreamExt;

use super::Subject;
use super::spec::Spec;
use crate::error::Result;
use crate::storage::{Location, Portion};

/// Past this many chosen partitions, the filter is taken to choose the whole table.
const MOST_COUNTED: usize = 5000;
const SAMPLED: usize = 8;
/// How much more a folder is taken to hold than the first portion of its listing, if there is more.
const UNLISTED_FACTOR: u64 = 8;
/// For formats that do not say how many rows a file has.
const BYTES_PER_ROW: f64 = 64.0;

/// Keeps what it lists in `spec`, so that the scan does not list it again.
pub(super) async fn rows(spec: &mut Spec, total_partitions: Option<u64>) -> Result<usize> {
    let mut pages = Arc::new(spec.clone()).partitions(spec.catalog_filter(spec.sets.clone()))?;
    let mut chosen = Vec::new();
    while chosen.len() <= MOST_COUNTED
        && let Some(page) = pages.try_next().await?
    {
        chosen.extend(page.entries);
    }
    let count = total_partitions.filter(|_| chosen.len() > MOST_COUNTED).map_or(chosen.len() as f64, |all| all as f64);
    if spec.subject == Subject::Partitions || chosen.is_empty() {
        return Ok(count as usize);
    }
    let stride = chosen.len().div_ceil(SAMPLED);
    let sample: Vec<_> = chosen.into_iter().step_by(stride).collect();
    let listed = spec.list(&sample).await?;

    let weight = |portion: &Portion| if portion.rest.is_some() { UNLISTED_FACTOR } else { 1 };
    let bytes: u64 =
        listed.iter().map(|portion| weight(portion) * portion.files.iter().map(|file| file.size).sum::<u64>()).sum();
    let largest = sample
        .iter()
        .zip(&listed)
        .flat_map(|(entry, portion)| portion.files.iter().map(move |file| (entry, file)))
        .max_by_key(|(_, file)| file.size)
        .map(|(entry, file)| (entry.item.descriptor.clone(), file.clone()));
    let mut bytes_per_row = BYTES_PER_ROW;
    if let Some((descriptor, file)) = largest
        && let Some(rows) = spec.reader(&descriptor)?.row_count(file.clone()).await?
    {
        bytes_per_row = file.size as f64 / rows.max(1) as f64;
    }
    let folders = sample.iter().map(|entry| Location::parse(&entry.item.location)).collect::<Result<Vec<_>>>()?;
    spec.listed = Arc::new(folders.into_iter().zip(listed).collect());
    // A sample without files must not make a table of many partitions look like the smallest.
    let rows = (bytes as f64 / bytes_per_row / sample.len() as f64).max(1.0) * count;
    Ok(rows.min(1e12) as usize)
}
