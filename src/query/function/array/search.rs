//! Finding elements, by index, by value or by order.

use std::cmp::Ordering;
use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::buffer::NullBuffer;

use crate::error::{Error, Kind, Result};
use crate::query::function::compare::{Comparer, ranking, total_order};
use crate::query::function::lists::{Finder, Lists, Picks, item_type, one_each};
use crate::query::function::{Args, invalid, unchecked};
use crate::types::Type;

pub(super) fn zero_index() -> Error {
    invalid("array indices start at 1")
}

/// The item at an index from 1, or from the end if negative.
pub(super) fn item_at(mut items: Range<usize>, index: i64) -> Option<usize> {
    let skipped = usize::try_from(index.unsigned_abs().checked_sub(1)?).ok()?;
    if index > 0 { items.nth(skipped) } else { items.nth_back(skipped) }
}

pub(super) fn subscript(a: &Args) -> Result<ArrayRef> {
    let (lists, indices) = (Lists::of(a, 0)?, a.column::<i64>(1)?);
    one_each(a, &lists.items, |row| {
        let (items, index) = (lists.get(row)?, indices.get(row)?);
        Some(item_at(items.clone(), index).filter(|_| index > 0).ok_or_else(|| {
            match index {
                0 => zero_index(),
                _ => invalid(format!("an array of {} has no element {index}", items.len()))
                    .hint("element_at gives NULL instead, and counts negative indices from the end"),
            }
        }))
    })
}

pub(super) fn element_at(a: &Args) -> Result<ArrayRef> {
    let (lists, indices) = (Lists::of(a, 0)?, a.column::<i64>(1)?);
    one_each(a, &lists.items, |row| match (lists.get(row)?, indices.get(row)?) {
        (_, 0) => Some(Err(zero_index())),
        (_, i64::MIN) => Some(Err(unchecked("the index is out of range"))),
        (items, index) => item_at(items, index).map(Ok),
    })
}

pub(super) fn cardinality(a: &Args) -> Result<ArrayRef> {
    let array = a.array(0)?;
    let lists = array.as_list::<i32>();
    a.each(|row| Ok(lists.is_valid(row).then(|| i64::from(lists.value_length(row)))))
}

/// The elements of the first argument, compared with the second.
struct Search {
    lists: Lists,
    finder: Finder,
    sought_nulls: Option<NullBuffer>,
}

impl Search {
    fn new(a: &Args) -> Result<Self> {
        let (lists, sought) = (Lists::of(a, 0)?, a.raw(1)?);
        let sought_nulls = if sought.null_count() > 0 { a.array(1)?.nulls().cloned() } else { None };
        Ok(Self { finder: Finder::new(a, &lists.items)?, lists, sought_nulls })
    }

    /// `None` if either argument is NULL.
    fn items(&self, row: usize) -> Option<Range<usize>> {
        self.lists.get(row).filter(|_| self.sought_nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)))
    }

    /// A NULL element matches nothing. A NULL deeper down that leaves the answer open is an error.
    #[inline]
    fn matches(&self, item: usize, row: usize) -> Result<bool> {
        match self.finder.equals(item, row) {
            Some(equal) => Ok(equal),
            None if self.lists.items.is_null(item) => Ok(false),
            None => Err(Kind::NotSupported.error("arrays and rows that hold NULL cannot be searched for")),
        }
    }

    fn first(&self, items: Range<usize>, row: usize) -> Result<Option<usize>> {
        let items = self.finder.narrowed(items, row);
        items.map(|item| Ok(self.matches(item, row)?.then_some(item))).find_map(Result::transpose).transpose()
    }
}

pub(super) fn contains(a: &Args) -> Result<ArrayRef> {
    let search = Search::new(a)?;
    let nulls = search.lists.items.nulls().filter(|nulls| nulls.null_count() > 0);
    a.each(|row| {
        let Some(mut items) = search.items(row) else { return Ok(None) };
        let found = search.first(items.clone(), row)?.is_some();
        Ok((found || nulls.is_none_or(|nulls| items.all(|item| nulls.is_valid(item)))).then_some(found))
    })
}

pub(super) fn position(a: &Args) -> Result<ArrayRef> {
    let search = Search::new(a)?;
    a.each(|row| {
        let Some(items) = search.items(row) else { return Ok(None) };
        Ok(Some(search.first(items.clone(), row)?.map_or(0, |item| (item - items.start) as i64 + 1)))
    })
}

pub(super) fn remove(a: &Args) -> Result<ArrayRef> {
    let search = Search::new(a)?;
    let picks = Picks::each(a, |row, picks| {
        Some(search.items(row)?.try_for_each(|item| {
            picks.extend((!search.matches(item, row)?).then_some(item));
            Ok(())
        }))
    })?;
    picks.lists(&search.lists.items)
}

pub(super) fn extreme(a: &Args, wanted: Ordering) -> Result<ArrayRef> {
    let lists = Lists::of(a, 0)?;
    let items = &lists.items;
    let order = ranking(items, items, a.result(), wanted)?;
    one_each(a, items, |row| {
        // Those before the first NULL are compared all the same, which can fail.
        let all = lists.get(row)?;
        let mut candidates = all.clone().take_while(|item| items.is_valid(*item));
        let first = candidates.next()?;
        let best: Result<_> =
            candidates.try_fold(first, |best, item| Ok(if order(item, best)? == wanted { item } else { best }));
        Some(best).filter(|best| best.is_err() || all.clone().all(|item| items.is_valid(item)))
    })
}

/// The order of `array_sort`, with a check that fails where it would meet a NULL inside an element.
pub(super) struct Sorter {
    items: ArrayRef,
    order: Comparer<Ordering>,
    strict: Option<Comparer<Result<Ordering>>>,
}

impl Sorter {
    pub fn new(items: &ArrayRef, ty: &Type) -> Result<Self> {
        let strict = ty.is_nested().then(|| ranking(items, items, ty, Ordering::Less)).transpose()?;
        Ok(Self { items: items.clone(), order: total_order(items, items, ty)?, strict })
    }

    /// Walks two arrays in sorted order, as Trino does to find an element that they share, only to fail where it would.
    pub fn check_merge(&self, left: Range<usize>, right: Range<usize>) -> Result<()> {
        let Some(strict) = self.strict.as_ref().filter(|_| !left.is_empty() && !right.is_empty()) else {
            return Ok(());
        };
        let sorted = |items: Range<usize>| {
            let mut positions: Vec<_> = items.filter(|at| self.items.is_valid(*at)).map(|at| at as u32).collect();
            self.sort(&mut positions).map(|()| positions)
        };
        let (left, right, mut a, mut b) = (sorted(left)?, sorted(right)?, 0, 0);
        while let Some((x, y)) = left.get(a).zip(right.get(b)) {
            match strict(*x as usize, *y as usize)? {
                Ordering::Less => a += 1,
                Ordering::Greater => b += 1,
                Ordering::Equal => break,
            }
        }
        Ok(())
    }

    fn sort(&self, positions: &mut [u32]) -> Result<()> {
        positions.sort_by(|a, b| (self.order)(*a as usize, *b as usize));
        let Some(strict) = &self.strict else { return Ok(()) };
        let mut present = positions.windows(2).filter(|pair| self.items.is_valid(pair[1] as usize));
        present.try_for_each(|pair| strict(pair[0] as usize, pair[1] as usize).map(drop))
    }
}

pub(super) fn sort(a: &Args) -> Result<ArrayRef> {
    let lists = Lists::of(a, 0)?;
    let sorter = Sorter::new(&lists.items, item_type(a.result()))?;
    let picks = Picks::each(a, |row, picks| {
        picks.extend(lists.get(row)?);
        Some(sorter.sort(picks.open()))
    })?;
    picks.lists(&lists.items)
}
