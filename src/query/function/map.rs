//! Functions of maps. Those that take a lambda are in [`higher_order`](super::higher_order).
//!
//! A map is a list of entries whose keys differ and are not NULL; whatever makes one here checks that.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, new_empty_array};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::Float64Type;

use super::compare::{Comparer, equality};
use super::lists::{Finder, ItemSet, Lists, Picks, item_type, one_each};
use super::{Args, Function, invalid, scalar};
use crate::error::{Error, Result};
use crate::types::storage::{list_array, row_array};
use crate::types::{Type, text};

pub(super) const FUNCTIONS: &[Function] = &[
    scalar("$subscript(map(K, V), K) -> V", "", |a| look_up(a, true)),
    scalar("element_at(map(K, V), K) -> V", "", |a| look_up(a, false)),
    scalar("map() -> map(unknown, unknown)", "A map from an array of keys and one of values, or an empty one.", empty),
    scalar("map(array(K), array(V)) -> map(K, V)", "", from_arrays),
    scalar("map_from_entries(array(row(K, V))) -> map(K, V)", "A map from (key, value) rows.", |a| {
        checked(a, &Lists::of(a, 0)?)
    }),
    scalar(
        "multimap_from_entries(array(row(K, V))) -> map(K, array(V))",
        "A map from each key of the (key, value) rows to all its values.",
        |a| grouped(&Lists::spread(a, 0)?, item_type(a.result())),
    ),
    scalar("map_entries(map(K, V)) -> array(row(K, V))", "The entries, as (key, value) rows.", |a| a.array(0)),
    scalar("map_keys(map(K, V)) -> array(K)", "The keys.", |a| side(a, 0)),
    scalar("map_values(map(K, V)) -> array(V)", "The values.", |a| side(a, 1)),
    scalar(
        "map_concat(map(K, V)...) -> map(K, V)",
        "The entries of all the maps. The last value of a key wins.",
        concat,
    ),
    scalar(
        "cosine_similarity(map(varchar, double), map(varchar, double)) -> double",
        "The cosine of the angle between two sparse vectors.",
        cosine_similarity,
    ),
];

fn look_up(a: &Args, must_exist: bool) -> Result<ArrayRef> {
    let (maps, sought) = (Lists::of(a, 0)?, a.raw(1)?);
    let finder = Finder::new(a, &maps.fields()[0])?;
    one_each(a, &maps.fields()[1], |row| {
        let key = row.min(sought.len() - 1);
        let entries = maps.get(row).filter(|_| sought.is_valid(key))?;
        let found = finder.narrowed(entries, row).find(|at| finder.equals(*at, row) == Some(true));
        found.map(Ok).or_else(|| {
            must_exist.then(|| {
                let key = text::value(sought, &a.types()[1], key)?;
                Err(invalid(format!("the map has no key `{key}`")).hint("element_at gives NULL instead"))
            })
        })
    })
}

fn empty(a: &Args) -> Result<ArrayRef> {
    let nothing = new_empty_array(&Type::Unknown.storage());
    list_array(OffsetBuffer::new_zeroed(a.rows()), row_array(vec![nothing.clone(), nothing], None)?, None)
}

fn side(a: &Args, field: usize) -> Result<ArrayRef> {
    let maps = Lists::spread(a, 0)?;
    maps.with_items(maps.fields()[field].clone())
}

fn null_key() -> Error {
    invalid("a map's key must not be NULL, or hold one")
}

/// Checks that keys can be those of one map.
struct KeyCheck<'a> {
    keys: &'a ArrayRef,
    ty: &'a Type,
    seen: ItemSet,
    equal: Comparer<Option<bool>>,
}

impl<'a> KeyCheck<'a> {
    fn new(keys: &'a ArrayRef, ty: &'a Type) -> Result<Self> {
        Ok(Self { keys, ty, seen: ItemSet::new(keys, ty)?, equal: equality(keys, keys, ty)? })
    }

    fn check(&mut self, mut keys: Range<usize>) -> Result<()> {
        self.seen.clear();
        keys.try_for_each(|key| match (self.equal)(key, key) {
            None => Err(null_key()),
            Some(_) if self.seen.insert(key) => Ok(()),
            Some(_) => Err(invalid(format!("the key `{}` occurs twice", text::value(self.keys, self.ty, key)?))),
        })
    }
}

fn from_arrays(a: &Args) -> Result<ArrayRef> {
    let (keys, values) = (Lists::of(a, 0)?, Lists::of(a, 1)?);
    let (mut check, mut value_picks) = (KeyCheck::new(&keys.items, item_type(a.result()))?, Picks::default());
    let key_picks = Picks::each(a, |row, picks| {
        let (keys, values) = (keys.get(row)?, values.get(row)?);
        if keys.len() != values.len() {
            return Some(Err(invalid(format!("there are {} keys but {} values", keys.len(), values.len()))));
        }
        Some(check.check(keys.clone()).map(|()| {
            picks.extend(keys);
            value_picks.extend(values);
        }))
    })?;
    key_picks.around(row_array(vec![key_picks.taken(&keys.items)?, value_picks.taken(&values.items)?], None)?)
}

fn check_entries(lists: &Lists, mut entries: Range<usize>) -> Result<()> {
    match entries.all(|entry| lists.items.is_valid(entry)) {
        true => Ok(()),
        false => Err(invalid("a map's entry must not be NULL")),
    }
}

/// Maps from lists of entries that nothing has checked yet.
pub(super) fn checked(a: &Args, lists: &Lists) -> Result<ArrayRef> {
    let mut check = KeyCheck::new(&lists.fields()[0], item_type(a.result()))?;
    let picks = Picks::each(a, |row, picks| {
        let entries = lists.get(row)?;
        picks.extend(entries.clone());
        Some(check_entries(lists, entries.clone()).and_then(|()| check.check(entries)))
    })?;
    picks.lists(&lists.items)
}

/// Maps from each key in lists of entries to an array of its values.
pub(super) fn grouped(lists: &Lists, key: &Type) -> Result<ArrayRef> {
    let (keys, values) = (&lists.fields()[0], &lists.fields()[1]);
    let (mut firsts, mut key_picks, mut value_picks) = (ItemSet::new(keys, key)?, Picks::default(), Picks::default());
    let mut by_first = Vec::new();
    for row in 0..lists.rows() {
        let entries = lists.items_of(row);
        check_entries(lists, entries.clone())?;
        if entries.clone().any(|entry| keys.is_null(entry)) {
            return Err(null_key());
        }
        firsts.reset_to(entries.clone());
        by_first.clear();
        by_first.extend(entries.map(|entry| (firsts.get(entry), entry)));
        by_first.sort_unstable();
        for run in by_first.chunk_by(|a, b| a.0 == b.0) {
            key_picks.extend(run[0].0);
            value_picks.extend(run.iter().map(|(_, entry)| *entry));
            value_picks.close(true)?;
        }
        key_picks.close(lists.get(row).is_some())?;
    }
    key_picks.around(row_array(vec![key_picks.taken(keys)?, value_picks.lists(values)?], None)?)
}

/// The first `count` arguments as ranges of the same entries, and a set that can hold their keys.
fn joined(a: &Args, count: usize) -> Result<(Vec<Lists>, ItemSet)> {
    let all = Lists::joined(a, count)?;
    let keys = ItemSet::new(&all[0].fields()[0], item_type(&a.types()[0]))?;
    Ok((all, keys))
}

fn concat(a: &Args) -> Result<ArrayRef> {
    let (all, mut keys) = joined(a, a.types().len())?;
    if all.len() < 2 {
        return Err(invalid("`map_concat` needs at least two arguments"));
    }
    let picks = Picks::each(a, |row, picks| {
        keys.clear();
        for maps in all.iter().rev() {
            picks.extend(maps.get(row)?.filter(|entry| keys.insert(*entry)));
        }
        Some(Ok(()))
    })?;
    picks.lists(&all[0].items)
}

fn cosine_similarity(a: &Args) -> Result<ArrayRef> {
    let (all, mut keys) = joined(a, 2)?;
    let values = all[0].fields()[1].as_primitive::<Float64Type>();
    let length = |vector: Range<usize>| {
        let squares = vector.map(|at| values.is_valid(at).then(|| values.value(at) * values.value(at)));
        squares.sum::<Option<f64>>().map(f64::sqrt)
    };
    let mut cosine = |row| {
        let (left, right) = (all[0].get(row)?, all[1].get(row)?);
        keys.reset_to(right.clone());
        let products = left.clone().filter_map(|at| Some(values.value(at) * values.value(keys.get(at)?)));
        Some(products.fold(0.0, |sum, product| sum + product) / (length(left)? * length(right)?))
    };
    a.each(|row| Ok(cosine(row)))
}
