//! Arrays as sets, in which NULL equals NULL and NaN equals NaN. Results keep the order of first occurrence.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Int64Array};

use super::search::Sorter;
use crate::error::Result;
use crate::query::function::Args;
use crate::query::function::lists::{ItemSet, Lists, Picks, item_type};
use crate::types::storage::row_array;

/// Every argument, and a set that can hold their elements.
struct Operands {
    lists: Vec<Lists>,
    set: ItemSet,
}

impl Operands {
    fn new(a: &Args) -> Result<Self> {
        let lists = Lists::joined(a, a.types().len())?;
        Ok(Self { set: ItemSet::new(&lists[0].items, item_type(&a.types()[0]))?, lists })
    }

    fn pair(&self, row: usize) -> Option<(Range<usize>, Range<usize>)> {
        self.lists[0].get(row).zip(self.lists[1].get(row))
    }

    fn items(&self) -> &ArrayRef {
        &self.lists[0].items
    }
}

pub(super) fn union(a: &Args) -> Result<ArrayRef> {
    let Operands { lists, mut set } = Operands::new(a)?;
    let picks = Picks::each(a, |row, picks| {
        set.clear();
        for lists in &lists {
            picks.extend(lists.get(row)?.filter(|item| set.insert(*item)));
        }
        Some(Ok(()))
    })?;
    picks.lists(&lists[0].items)
}

pub(super) fn intersect(a: &Args) -> Result<ArrayRef> {
    let (mut operands, mut shared) = (Operands::new(a)?, Vec::new());
    let picks = Picks::each(a, |row, picks| {
        let ((left, right), set) = (operands.pair(row)?, &mut operands.set);
        // As in Trino, the longer array gives the order.
        let (longer, shorter) = if left.len() < right.len() { (right, left) } else { (left, right) };
        set.reset_to(shorter);
        shared.extend(longer.filter(|item| set.get(*item).is_some()));
        set.clear();
        picks.extend(shared.drain(..).filter(|item| set.insert(*item)));
        Some(Ok(()))
    })?;
    picks.lists(operands.items())
}

pub(super) fn except(a: &Args) -> Result<ArrayRef> {
    let mut operands = Operands::new(a)?;
    let picks = Picks::each(a, |row, picks| {
        let (left, right) = operands.pair(row)?;
        // With nothing to take away, Trino leaves repeats in.
        let keeps_all = right.is_empty();
        operands.set.reset_to(right);
        picks.extend(left.filter(|item| keeps_all || operands.set.insert(*item)));
        Some(Ok(()))
    })?;
    picks.lists(operands.items())
}

pub(super) fn overlap(a: &Args) -> Result<ArrayRef> {
    let mut operands = Operands::new(a)?;
    let items = operands.items().clone();
    let sorter = Sorter::new(&items, item_type(&a.types()[0]))?;
    a.each(|row| {
        let Some((left, right)) = operands.pair(row) else { return Ok(None) };
        sorter.check_merge(left.clone(), right.clone())?;
        operands.set.reset_to(right.clone());
        let found = left.clone().any(|item| operands.set.get(item).is_some() && items.is_valid(item));
        let is_known = found || left.is_empty() || right.is_empty() || left.chain(right).all(|i| items.is_valid(i));
        Ok(is_known.then_some(found))
    })
}

pub(super) fn contains_sequence(a: &Args) -> Result<ArrayRef> {
    let operands = Operands::new(a)?;
    a.each(|row| {
        Ok(operands.pair(row).map(|(whole, part)| {
            let occurs_at = |start| (start..).zip(part.clone()).all(|(item, other)| operands.set.same(item, other));
            (whole.start..(whole.end + 1).saturating_sub(part.len())).any(occurs_at)
        }))
    })
}

pub(super) fn histogram(a: &Args) -> Result<ArrayRef> {
    let (Operands { lists, mut set }, mut counts) = (Operands::new(a)?, Vec::<i64>::new());
    let items = &lists[0].items;
    let picks = Picks::each(a, |row, picks| {
        set.clear();
        for item in lists[0].get(row)?.filter(|item| items.is_valid(*item)) {
            if let Some(entry) = set.get(item) {
                counts[entry] += 1;
            } else {
                set.insert_with(item, counts.len());
                picks.push(item);
                counts.push(1);
            }
        }
        Some(Ok(()))
    })?;
    picks.around(row_array(vec![picks.taken(items)?, Arc::new(Int64Array::from(counts))], None)?)
}
