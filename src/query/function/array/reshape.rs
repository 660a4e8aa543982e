//! New arrays from the elements of others, whatever their values.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use itertools::Itertools;
use rand::seq::SliceRandom;

use super::search::{item_at, zero_index};
use crate::error::Result;
use crate::query::function::lists::{Lists, NULL, Picks, concatenated, item_type};
use crate::query::function::{Args, Opt, cast, invalid, unchecked};
use crate::types::Type;
use crate::types::storage::row_array;

// Trino's limits.
const MAX_REPEATS: usize = 10_000;
const MAX_COMBINATION: usize = 5;
const MAX_COMBINED_ELEMENTS: usize = 100_000;

/// Arrays of the first argument's elements, which `pick` chooses.
fn rearranged(
    a: &Args,
    mut pick: impl FnMut(usize, Range<usize>, &mut Picks) -> Option<Result<()>>,
) -> Result<ArrayRef> {
    let lists = Lists::of(a, 0)?;
    Picks::each(a, |row, picks| pick(row, lists.get(row)?, picks))?.lists(&lists.items)
}

pub(super) fn concat(a: &Args) -> Result<ArrayRef> {
    let all = Lists::joined(a, a.types().len())?;
    if all.len() < 2 {
        return Err(invalid("`concat` needs at least two arguments"));
    }
    let picks = Picks::each(a, |row, picks| {
        all.iter().try_for_each(|lists| lists.get(row).map(|items| picks.extend(items))).map(Ok)
    })?;
    picks.lists(&all[0].items)
}

/// Joins the arguments at these positions, in the order of the call.
pub(super) fn attach(a: &Args, array: usize, element: usize) -> Result<ArrayRef> {
    let (lists, elements) = (Lists::of(a, array)?, a.array(element)?);
    let picks = Picks::each(a, |row, picks| {
        let (items, added) = (lists.get(row).filter(|_| elements.is_valid(row))?, lists.items.len() + row);
        picks.extend((element < array).then_some(added));
        picks.extend(items.chain((element > array).then_some(added)));
        Some(Ok(()))
    })?;
    picks.lists(&concatenated(&[lists.items, elements])?)
}

pub(super) fn reverse(a: &Args) -> Result<ArrayRef> {
    rearranged(a, |_, items, picks| {
        picks.extend(items.rev());
        Some(Ok(()))
    })
}

pub(super) fn shuffle(a: &Args) -> Result<ArrayRef> {
    rearranged(a, |_, items, picks| {
        picks.extend(items);
        picks.open().shuffle(&mut rand::rng());
        Some(Ok(()))
    })
}

pub(super) fn slice(a: &Args) -> Result<ArrayRef> {
    let (starts, lengths) = (a.column::<i64>(1)?, a.column::<i64>(2)?);
    rearranged(a, |row, items, picks| match (starts.get(row)?, usize::try_from(lengths.get(row)?)) {
        (_, Err(_)) => Some(Err(invalid("the length must not be negative"))),
        (0, _) => Some(Err(zero_index())),
        // Trino adds the two, and finds nothing before an end that has wrapped around.
        (start, Ok(length)) if from_start(start, items.len()).checked_add_unsigned(length as u64).is_none() => {
            Some(Ok(()))
        }
        (start, Ok(length)) => {
            picks.extend((item_at(items.clone(), start).unwrap_or(items.end)..items.end).take(length));
            Some(Ok(()))
        }
    })
}

fn from_start(index: i64, length: usize) -> i64 {
    if index < 0 { index + length as i64 + 1 } else { index }
}

pub(super) fn trim(a: &Args) -> Result<ArrayRef> {
    let counts = a.column::<i64>(1)?;
    rearranged(a, |row, items, picks| {
        let count = counts.get(row)?;
        let kept = usize::try_from(count).ok().and_then(|count| items.len().checked_sub(count));
        let kept = kept.ok_or_else(|| invalid(format!("{count} elements cannot be cut from {}", items.len())));
        Some(kept.map(|kept| picks.extend(items.take(kept))))
    })
}

pub(super) fn flatten(a: &Args) -> Result<ArrayRef> {
    let outer = Lists::of(a, 0)?;
    let inner = Lists::new(&outer.items)?;
    let picks = Picks::each(a, |row, picks| {
        picks.extend(outer.get(row)?.flat_map(|array| inner.items_of(array)));
        Some(Ok(()))
    })?;
    picks.lists(&inner.items)
}

fn bounded(number: i32, least: usize, most: usize, what: &str) -> Result<usize> {
    let within = usize::try_from(number).ok().filter(|number| (least..=most).contains(number));
    within.ok_or_else(|| invalid(format!("the {what} must be from {least} to {most}, not {number}")))
}

pub(super) fn repeat(a: &Args) -> Result<ArrayRef> {
    let counts = a.column::<i32>(1)?;
    let picks = Picks::each(a, |row, picks| {
        Some(bounded(counts.get(row)?, 0, MAX_REPEATS, "count").map(|n| picks.extend(std::iter::repeat_n(row, n))))
    })?;
    picks.lists(&a.array(0)?)
}

/// Arrays of arrays. Given the second argument, `pick` adds and closes the inner ones, and says how many.
fn subarrays(a: &Args, pick: fn(Range<usize>, i32, &mut Picks) -> Result<usize>) -> Result<ArrayRef> {
    let (lists, sizes, mut inner) = (Lists::of(a, 0)?, a.column::<i32>(1)?, Picks::default());
    let outer = Picks::each(a, |row, outer| {
        Some(pick(lists.get(row)?, sizes.get(row)?, &mut inner).map(|count| outer.extend(0..count)))
    })?;
    outer.around(inner.lists(&lists.items)?)
}

pub(super) fn ngrams(a: &Args) -> Result<ArrayRef> {
    subarrays(a, |items, size, picks| {
        let size = bounded(size, 1, i32::MAX as usize, "size")?.min(items.len());
        for start in items.start..=items.end - size {
            picks.extend(start..start + size);
            picks.close(true)?;
        }
        Ok(items.len() - size + 1)
    })
}

pub(super) fn combinations(a: &Args) -> Result<ArrayRef> {
    subarrays(a, |items, size, picks| {
        let size = bounded(size, 0, MAX_COMBINATION, "size")?;
        let count = (0..size).fold(1_usize, |count, k| count.saturating_mul(items.len().saturating_sub(k)) / (k + 1));
        if count.saturating_mul(size) > MAX_COMBINED_ELEMENTS {
            return Err(invalid(format!("the combinations would have more than {MAX_COMBINED_ELEMENTS} elements")));
        }
        // Trino orders them by their last element first, which is the mirror image of the usual order.
        for combination in items.rev().combinations(size).collect_vec().into_iter().rev() {
            picks.extend(combination.into_iter().rev());
            picks.close(true)?;
        }
        Ok(count)
    })
}

/// The elements of the first `count` arguments side by side, padded with NULL, and the shape of their arrays.
pub(in crate::query::function) fn aligned(a: &Args, count: usize) -> Result<(Picks, Vec<ArrayRef>)> {
    let all: Vec<_> = (0..count).map(|at| Lists::of(a, at)).try_collect()?;
    let longest = |row| all.iter().try_fold(0, |longest, lists| Some(lists.get(row)?.len().max(longest)));
    let (mut shape, mut columns) = (Picks::default(), Vec::new());
    for lists in &all {
        shape = Picks::each(a, |row, picks| {
            picks.extend(lists.get(row)?.chain(std::iter::repeat(NULL)).take(longest(row)?));
            Some(Ok(()))
        })?;
        columns.push(shape.taken(&lists.items)?);
    }
    Ok((shape, columns))
}

pub(super) fn zip(a: &Args) -> Result<ArrayRef> {
    let (shape, columns) = aligned(a, a.types().len())?;
    shape.around(row_array(columns, None)?)
}

pub(super) fn join(a: &Args) -> Result<ArrayRef> {
    let (lists, separators, replacements) = (Lists::of(a, 0)?, a.column::<&str>(1)?, a.column::<Opt<&str>>(2)?);
    let texts = cast::convert(&lists.items, item_type(&a.types()[0]), &Type::VARCHAR, true)?;
    let (texts, json) = (texts.as_string_view(), lists.items.as_string_view_opt());
    let is_lost =
        |at| texts.is_null(at) && lists.items.is_valid(at) && json.is_some_and(|json| json.value(at) != "null");
    a.write_each(|out, row| {
        let (Some(items), Some(separator), Some(Opt(replacement))) =
            (lists.get(row), separators.get(row), replacements.get(row))
        else {
            return Ok(false);
        };
        if texts.null_count() > 0 && items.clone().any(is_lost) {
            return Err(unchecked("a JSON array or object cannot be joined as text"));
        }
        let parts = items.filter_map(|item| if texts.is_valid(item) { Some(texts.value(item)) } else { replacement });
        out.extend(Itertools::intersperse(parts, separator));
        Ok(true)
    })
}
