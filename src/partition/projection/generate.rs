//! Streams the projected partitions that a filter allows, choosing one key at a time in the template's order.

use std::sync::{Arc, Mutex, PoisonError};

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;

use super::Projection;
use super::dimension::{Selection, Value};
use crate::catalog::{Partition, Partitions, ValueSet};
use crate::error::Result;
use crate::partition::unescape;
use crate::storage::{Detail, Listing, Location, Storage};

/// Up to this many folders are tried one by one. That is cheap: on S3, neighbours share one listing.
const MOST_PROBES: u64 = 2000;
const PAGE: usize = 1000;
const CONCURRENT_PARENTS: usize = 16;

/// The values chosen so far, one place a key.
type Choice = Vec<Option<Value>>;
type Choices = BoxStream<'static, Result<Choice>>;

/// The choosing of one key.
struct Step {
    projection: Arc<Projection>,
    key: usize,
    selection: Arc<Selection>,
    /// Where to look for folders, and how many slashes a value has, if listing beats trying.
    listing: Option<(Storage, usize)>,
}

impl Projection {
    /// The partitions whose values are in `sets`, one set a key. Given `storage`, some without a folder are left out.
    pub(crate) fn partitions(self: Arc<Self>, sets: &[ValueSet], storage: Option<&Storage>) -> Result<Partitions> {
        let selections = self.dimensions.iter().zip(sets).map(|(dimension, set)| Ok(dimension.given(set)?.select(set)));
        let selections: Vec<_> = selections.collect::<Result<_>>()?;
        let order = self.template.slots.iter().map(|(key, _)| *key).unique().collect_vec();
        let mut choices: Choices = stream::iter([Ok(vec![None; order.len()])]).boxed();
        if selections.iter().any(|selection| selection.upper_bound() == 0) {
            return Ok(stream::empty().boxed());
        }
        for (at, &key) in order.iter().enumerate() {
            let selection = selections[key].clone();
            let below = order[at..].iter().map(|key| selections[*key].upper_bound()).fold(1, u64::saturating_mul);
            let is_wide = below > MOST_PROBES && selection.upper_bound() > 1;
            let listing = storage.filter(|_| is_wide).and_then(|storage| {
                let slashes = selection.dimension.slashes()?;
                Some((storage.clone(), if self.template.escapes { 0 } else { slashes }))
            });
            let step = Arc::new(Step { projection: self.clone(), key, selection, listing });
            choices = choices
                .map_ok(move |choice| step.clone().extend(choice))
                .try_buffered(CONCURRENT_PARENTS)
                .try_flatten()
                .boxed();
        }
        let partition = move |choice: Result<Choice>| {
            let choice = choice?;
            let location = self.template.location(&choice)?.to_string();
            let values = choice.into_iter().flatten().map(|value| value.raw).collect();
            Ok(Partition::new(values, location, self.table.descriptor.clone()))
        };
        Ok(choices.map(partition).chunks(PAGE).map(|page| page.into_iter().collect()).boxed())
    }
}

impl Step {
    async fn extend(self: Arc<Self>, choice: Choice) -> Result<Choices> {
        // The parent may be closed to us, or no folder at all (a key in the bucket's name). Trying needs no parent.
        let values = match self.existing(&choice).await {
            Some(found) => stream::iter(found).boxed(),
            None => {
                let pause = |tried| async move {
                    tokio::task::consume_budget().await;
                    tried
                };
                stream::iter(self.selection.clone().values()).filter_map(pause).boxed()
            }
        };
        let with = move |value| {
            let mut choice = choice.clone();
            choice[self.key] = Some(value);
            Ok(choice)
        };
        Ok(values.map(with).boxed())
    }

    /// The allowed values that have a folder, if that can be found out.
    async fn existing(&self, choice: &Choice) -> Option<Vec<Value>> {
        let (storage, slashes) = self.listing.as_ref()?;
        let template = &self.projection.template;
        let before = template.render(choice);
        let (parent, stem) = before.split_at(before.rfind('/')? + 1);
        let extremes = self.selection.extremes().filter(|_| !template.escapes);
        let tails = folders_below(storage, template.parse(parent).ok()?, stem, *slashes, extremes).await.ok()?;

        let slot = template.slots.iter().position(|(key, _)| *key == self.key)?;
        let after = &template.slots[slot].1;
        let ends_name = after.contains('/') || slot + 1 == template.slots.len();
        let after = after.split('/').next().unwrap_or_default();
        let spellings = tails.iter().flat_map(|tail| {
            let cuts = (1..=tail.len()).filter_map(|at| tail.split_at_checked(at));
            cuts.filter(|(_, rest)| if ends_name { *rest == after } else { rest.starts_with(after) })
                .map(|(text, _)| text)
        });
        let values = spellings.map(|text| if template.escapes { unescape(text) } else { text.into() }).unique();
        Some(values.filter_map(|text| self.selection.recognise(&text)).collect())
    }
}

/// The paths with so many slashes below `parent` that start with `stem`, less the stem, in order.
///
/// No folder is entered whose path shows that all below it lies outside `extremes`.
async fn folders_below(
    storage: &Storage,
    parent: Location,
    stem: &str,
    slashes: usize,
    extremes: Option<(String, String)>,
) -> Result<Vec<String>> {
    let found = Arc::new(Mutex::new(Vec::new()));
    let (root, stem, shared) = (parent.clone(), stem.to_owned(), found.clone());
    let visit = move |folder: &Location, depth: usize, listing: Listing| {
        let tail = |name: &String| Some(folder.join(name).relative_to(&root)?.strip_prefix(&stem)?.to_owned());
        if depth == slashes {
            shared.lock().unwrap_or_else(PoisonError::into_inner).extend(listing.folders.iter().filter_map(tail));
            return Ok(Vec::new());
        }
        let may_hold_some = |tail: String| {
            extremes
                .as_ref()
                .is_none_or(|(least, greatest)| (tail >= *least || least.starts_with(&tail)) && tail <= *greatest)
        };
        Ok(listing.folders.into_iter().filter(|name| tail(name).is_some_and(may_hold_some)).collect())
    };
    storage.walk(&parent, Detail::Folders, Arc::new(visit)).await?;
    let mut tails = std::mem::take(&mut *found.lock().unwrap_or_else(PoisonError::into_inner));
    tails.sort_unstable();
    Ok(tails)
}
