//! Aggregates that pick a few values of any type: the best by a key, or simply the first.

use std::cell::OnceCell;
use std::cmp::Ordering;
use std::collections::VecDeque;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::Int64Type;
use datafusion::arrow::row::Rows;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Built;
use super::encoded::{Codec, whole};
use super::fold::Fold;
use crate::error::Result;
use crate::query::function::compare::{canonical, unordered_null, with_nan_lowest};
use crate::query::function::{Call, Closure, invalid};
use crate::types::Type;

const MAX_KEPT: usize = 10_000;

struct Top {
    values: Codec,
    /// Without a key every value is as good as another, so the first stays.
    key: Option<Key>,
    wanted: Ordering,
    keep: Keep,
}

struct Key {
    argument: usize,
    ty: Type,
    codec: Codec,
    /// For arrays and rows. Its bytes first differ from those of `codec` at the first NULL inside a key.
    nulls_last: Option<Codec>,
}

#[derive(Clone, Copy)]
enum Keep {
    One,
    /// An array of as many as this argument says.
    Many(usize),
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Kept {
    limit: usize,
    /// The best comes first.
    better: VecDeque<Entry>,
    /// Apart from the others, so that keeping one short value allocates nothing.
    worst: Option<Entry>,
}

impl Kept {
    fn len(&self) -> usize {
        self.better.len() + usize::from(self.worst.is_some())
    }

    fn entries(&self) -> impl Iterator<Item = (Rank<'_>, &[u8])> {
        self.better.iter().chain(&self.worst).map(Entry::parts)
    }
}

/// A key and then its value.
#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    #[serde(with = "whole")]
    bytes: SmallVec<u8, 40>,
    key_length: usize,
    first_null: Option<usize>,
}

/// An encoded key, and where in it the first NULL is.
#[derive(Clone, Copy, Default)]
struct Rank<'a> {
    bytes: &'a [u8],
    first_null: Option<usize>,
}

impl Rank<'_> {
    /// Whether a comparison comes to a NULL before it is decided.
    #[inline]
    fn meets_null(self, other: Rank) -> bool {
        self.first_null.into_iter().chain(other.first_null).any(|at| self.bytes.get(..at) == other.bytes.get(..at))
    }
}

impl Entry {
    fn parts(&self) -> (Rank<'_>, &[u8]) {
        let (bytes, value) = self.bytes.split_at(self.key_length);
        (Rank { bytes, first_null: self.first_null }, value)
    }
}

struct Candidates<'a> {
    columns: &'a [ArrayRef],
    keys: Option<Rows>,
    keys_with_nulls_last: Option<Rows>,
    /// Late batches seldom hold a winner, and are then never encoded.
    values: OnceCell<Result<Rows>>,
}

impl Candidates<'_> {
    #[inline]
    fn rank(&self, row: usize) -> Rank<'_> {
        let Some(bytes) = self.keys.as_ref().map(|keys| keys.row(row).data()) else { return Rank::default() };
        let first_difference = |others: &Rows| bytes.iter().zip(others.row(row).data()).position(|(a, b)| a != b);
        Rank { bytes, first_null: self.keys_with_nulls_last.as_ref().and_then(first_difference) }
    }
}

impl Top {
    /// Keeps the value if its key earns a place. Of equal keys, the earlier is the better.
    #[inline]
    fn offer<'a>(&self, kept: &mut Kept, key: Rank, value: impl FnOnce() -> Result<&'a [u8]>) -> Result<()> {
        let beats = |entry: &Entry| key.bytes.cmp(entry.parts().0.bytes) == self.wanted;
        if let Some(worst) = &kept.worst {
            if key.meets_null(worst.parts().0) {
                return Err(unordered_null());
            }
            if kept.len() >= kept.limit {
                if !beats(worst) {
                    return Ok(());
                }
                kept.worst = kept.better.pop_back();
            }
        }
        let is_nested = self.key.as_ref().is_some_and(|key| key.nulls_last.is_some());
        if is_nested && kept.entries().any(|(other, _)| key.meets_null(other)) {
            return Err(unordered_null());
        }
        let mut bytes = SmallVec::from(key.bytes);
        bytes.extend(value()?);
        let entry = Entry { bytes, key_length: key.bytes.len(), first_null: key.first_null };
        if kept.worst.as_ref().is_some_and(beats) {
            kept.better.insert(kept.better.partition_point(|entry| !beats(entry)), entry);
        } else if let Some(former) = kept.worst.replace(entry) {
            kept.better.push_back(former);
        }
        Ok(())
    }
}

impl Fold for Top {
    type State = Kept;
    type Batch<'a> = Candidates<'a>;

    fn empty(&self) -> Kept {
        Kept::default()
    }

    fn read<'a>(&self, columns: &'a [ArrayRef]) -> Result<Candidates<'a>> {
        let mut batch = Candidates { columns, keys: None, keys_with_nulls_last: None, values: OnceCell::new() };
        if let Some(key) = &self.key {
            let keys = canonical(&columns[key.argument], &key.ty)?;
            let keys = [if self.wanted.is_gt() { with_nan_lowest(keys)? } else { keys }];
            batch.keys = Some(key.codec.encode(&keys)?);
            batch.keys_with_nulls_last = key.nulls_last.as_ref().map(|codec| codec.encode(&keys)).transpose()?;
        }
        Ok(batch)
    }

    #[inline]
    fn add(&self, kept: &mut Kept, batch: &Candidates, row: usize) -> Result<()> {
        if self.key.is_none() && kept.worst.is_some() {
            return Ok(());
        }
        if kept.limit == 0 {
            kept.limit = match self.keep {
                Keep::Many(at) => usize::try_from(batch.columns[at].as_primitive::<Int64Type>().value(row))
                    .ok()
                    .filter(|limit| (1..=MAX_KEPT).contains(limit))
                    .ok_or_else(|| invalid(format!("the number of values to keep must be from 1 to {MAX_KEPT}")))?,
                Keep::One => 1,
            };
        }
        self.offer(kept, batch.rank(row), || {
            let values = batch.values.get_or_init(|| self.values.encode(&batch.columns[..1]));
            Ok(values.as_ref().map_err(Clone::clone)?.row(row).data())
        })
    }

    fn merge(&self, kept: &mut Kept, later: Kept) -> Result<()> {
        if kept.limit == 0 {
            *kept = later;
            return Ok(());
        }
        later.entries().try_for_each(|(key, value)| self.offer(kept, key, || Ok(value)))
    }

    fn finish(&self, states: Vec<Kept>, _: &Type) -> Result<ArrayRef> {
        let lengths = states.iter().map(Kept::len).collect();
        let mut values = states.iter().flat_map(Kept::entries).map(|(_, value)| value);
        let gathered = self.values.decode(lengths, &mut values)?;
        if let Keep::Many(_) = self.keep {
            return gathered.arrays(0);
        }
        gathered.firsts(0)
    }

    fn keeps_null(&self, argument: usize) -> bool {
        argument == 0 && self.key.as_ref().is_some_and(|key| key.argument != 0)
    }

    fn heap_size(kept: &Kept) -> usize {
        let each = kept.worst.as_ref().filter(|worst| worst.bytes.spilled()).map_or(0, |worst| worst.bytes.capacity());
        kept.better.capacity() * size_of::<Entry>() + kept.len() * each
    }
}

fn top(call: &Call, key: Option<Key>, wanted: Ordering, keep: Keep) -> Built {
    Top { values: Codec::new(&call.arguments[..1])?, key, wanted, keep }.giving(&call.result)
}

/// The first argument where the argument `key` is least or greatest. An argument after the key says how many.
pub(super) fn values(call: &Call, key: usize, wanted: Ordering) -> Built {
    let keep = if call.arguments.len() > key + 1 { Keep::Many(key + 1) } else { Keep::One };
    let (ty, codec) = (call.arguments[key].clone(), Codec::new(&call.arguments[key..=key])?);
    let order = SortOptions { descending: false, nulls_first: false };
    let nulls_last = ty.is_nested().then(|| Codec::sorting([(&ty, order)])).transpose()?;
    top(call, Some(Key { argument: key, ty, codec, nulls_last }), wanted, keep)
}

pub(super) fn arbitrary(call: &Call, _: &[Closure]) -> Built {
    top(call, None, Ordering::Less, Keep::One)
}
