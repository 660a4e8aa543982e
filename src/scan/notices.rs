//! Says why a scan found nothing to read.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included};
use std::sync::atomic::Ordering;

use futures::TryStreamExt;
use itertools::Itertools;

use super::spec::Spec;
use super::splits::Run;
use crate::catalog::{KeyValue, NULL_PARTITION, ValueSet};
use crate::error::Result;
use crate::report::Notice;

/// How many partitions are searched for values near the one asked for.
const MOST_SEARCHED: usize = 10_000;
const SUGGESTIONS: usize = 3;

/// Is called when all the work has been handed out.
pub(super) async fn explain_emptiness(run: &Run) -> Result<()> {
    let (spec, name) = (&run.spec, &run.spec.table.name);
    let [chosen, listed, files] = [&run.chosen, &run.listed, &run.files].map(|count| count.load(Ordering::Relaxed));
    let folder = run.first_folder.get().map_or("", String::as_str);
    let notice = match spec.projection {
        _ if files > 0 => return Ok(()),
        _ if spec.table.partition_keys.is_empty() && listed > 0 => {
            Notice::new(format!("`{name}` has no data files in {folder}"))
                .hint("check its LOCATION; files and folders whose names start with `_` or `.` are skipped")
        }
        _ if spec.table.partition_keys.is_empty() => return Ok(()),
        None if chosen == 0 && !spec.context.catalog.has_partitions(&spec.table).await? => Notice::new(format!(
            "`{name}` has no partitions, so it gives no rows"
        ))
        .hint(format!(
            "run MSCK REPAIR TABLE {name} if its folders are named key=value, or else ALTER TABLE {name} ADD PARTITION"
        )),
        // A join that matches nothing is no surprise.
        _ if chosen > listed || spec.current_sets()? != spec.sets => return Ok(()),
        _ if listed > 0 => {
            Notice::new(format!("the chosen partitions of `{name}` have no data files; the first is in {folder}"))
        }
        Some(_) => Notice::new(format!("no projected partition of `{name}` matches the filter and has a folder"))
            .hint("check its `projection.*` ranges and formats, and its `storage.location.template`"),
        None => {
            let notice = Notice::new(format!("no partition of `{name}` matches the filter"));
            nearest_values(spec).await?.into_iter().fold(notice, Notice::hint)
        }
    };
    spec.context.report.notice(notice);
    Ok(())
}

/// Finds the first key whose condition leaves no partition, and names the values that it has instead.
async fn nearest_values(spec: &Spec) -> Result<Option<String>> {
    let within = |keys: usize| {
        spec.context.catalog.partitions_in_any_order(&spec.table, &spec.catalog_filter(spec.sets[..keys].to_vec()))
    };
    for (at, (key, set)) in spec.table.partition_keys.iter().zip(&spec.sets).enumerate() {
        if set.is_all() || within(at + 1).try_any(|page| async move { !page.is_empty() }).await? {
            continue;
        }
        let (mut pages, mut known, mut searched) = (within(at), BTreeSet::new(), 0);
        while searched < MOST_SEARCHED
            && let Some(page) = pages.try_next().await?
        {
            searched += page.len();
            known.extend(page.into_iter().filter_map(|partition| partition.values.into_iter().nth(at)));
        }
        let asked = asked_for(set);
        let distance = |raw: &String| match (asked, KeyValue::read(raw, key)) {
            (Some(KeyValue::Number(asked)), Ok(Some(KeyValue::Number(value)))) => asked.abs_diff(value),
            (Some(KeyValue::Text(asked)), _) if essence(asked) == essence(raw) => 0,
            (Some(KeyValue::Text(asked)), _) => strsim::levenshtein(asked, raw) as u128,
            _ => u128::MAX,
        };
        let nearest = known.into_iter().sorted_by_cached_key(distance).take(SUGGESTIONS);
        let nearest =
            nearest.map(|raw| if raw == NULL_PARTITION { "NULL".to_owned() } else { format!("'{raw}'") }).join(", ");
        return Ok(Some(format!("the nearest values of `{}` are {nearest}", key.name)));
    }
    Ok(None)
}

fn asked_for(set: &ValueSet) -> Option<&KeyValue> {
    match set.ranges().first()? {
        (Included(value) | Excluded(value), _) | (_, Included(value) | Excluded(value)) => Some(value),
        _ => None,
    }
}

/// A value without its case, punctuation and leading zeros, in which people's spellings differ most.
fn essence(text: &str) -> String {
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    words.map(|word| word.trim_start_matches('0').to_lowercase()).collect()
}
