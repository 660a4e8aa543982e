//! The kit for arrays and maps: read them as ranges of one flat array, and build results by picking from it.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, NullBufferBuilder, Scalar, UInt32Array};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use datafusion::arrow::compute::kernels::cmp::eq;
use datafusion::arrow::compute::{concat, take};
use datafusion::arrow::row::{RowConverter, SortField};
use foldhash::HashMap;
use itertools::Itertools;

use super::among::{SHORT_LIST, first_alike};
use super::compare::{Comparer, canonical, equality, has_variants};
use super::{Args, invalid};
use crate::error::{Error, Result};
use crate::types::Type;
use crate::types::storage::list_array;

/// In place of an item's position, picks NULL.
pub(super) const NULL: usize = u32::MAX as usize;

/// A column of arrays, or of maps as arrays of entries.
pub(super) struct Lists {
    /// Unless [joined](Self::joined), exactly the items of the arrays that are not NULL.
    pub items: ArrayRef,
    offsets: OffsetBuffer<i32>,
    nulls: Option<NullBuffer>,
}

impl Lists {
    pub fn new(array: &ArrayRef) -> Result<Self> {
        let list = array.as_list_opt::<i32>().ok_or_else(|| Error::internal("an array has another layout"))?;
        let bounds = list.offsets();
        if list.null_count() > 0 && bounds.lengths().enumerate().any(|(row, length)| length > 0 && list.is_null(row)) {
            let loose = Self { items: list.values().clone(), offsets: bounds.clone(), nulls: list.nulls().cloned() };
            let mut picks = Picks::default();
            for row in 0..list.len() {
                picks.extend(loose.get(row).unwrap_or_default());
                picks.close(list.is_valid(row))?;
            }
            return Self::new(&picks.lists(&loose.items)?);
        }
        let (first, last) = (bounds[0] as usize, bounds[list.len()] as usize);
        let offsets = if first == 0 { bounds.clone() } else { OffsetBuffer::from_lengths(bounds.lengths()) };
        Ok(Self { items: list.values().slice(first, last - first), offsets, nulls: list.nulls().cloned() })
    }

    /// An argument. A constant stays one array, which every row reads.
    pub fn of(a: &Args, at: usize) -> Result<Self> {
        Self::new(a.raw(at)?)
    }

    /// An argument in which every row has items of its own.
    pub fn spread(a: &Args, at: usize) -> Result<Self> {
        Self::new(&a.array(at)?)
    }

    /// The first `count` arguments, of one type, as ranges of the same items.
    pub fn joined(a: &Args, count: usize) -> Result<Vec<Self>> {
        let mut all: Vec<_> = (0..count).map(|at| Self::of(a, at)).try_collect()?;
        let starts = offsets(all.iter().map(|lists| lists.items.len()))?;
        let items = concatenated(&all.iter().map(|lists| lists.items.clone()).collect_vec())?;
        for (lists, start) in all.iter_mut().zip(starts.iter()) {
            lists.offsets = OffsetBuffer::new(lists.offsets.iter().map(|offset| offset + start).collect());
            lists.items = items.clone();
        }
        Ok(all)
    }

    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The positions of a row's items, or `None` for NULL.
    #[inline]
    pub fn get(&self, row: usize) -> Option<Range<usize>> {
        let row = if self.rows() == 1 { 0 } else { row };
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| self.items_of(row))
    }

    /// For lists that are no constant. NULL has no items.
    #[inline]
    pub fn items_of(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// The keys and the values of maps.
    pub fn fields(&self) -> &[ArrayRef] {
        self.items.as_struct_opt().map_or(&[], |entries| entries.columns())
    }

    /// The row that each item belongs to.
    pub fn owners(&self) -> UInt32Array {
        owners(self.offsets.lengths())
    }

    /// Lists of the same lengths, with other items.
    pub fn with_items(&self, items: ArrayRef) -> Result<ArrayRef> {
        list_array(self.offsets.clone(), items, self.nulls.clone())
    }
}

/// New lists, as positions in an array of items.
#[derive(Default)]
pub(super) struct Picks {
    positions: Vec<u32>,
    lengths: Vec<usize>,
    present: Vec<bool>,
    closed: usize,
}

impl Picks {
    /// One list a row, from what `pick` adds. The list is NULL if that returns `None`.
    pub fn each(a: &Args, mut pick: impl FnMut(usize, &mut Self) -> Option<Result<()>>) -> Result<Self> {
        let mut picks = Self::default();
        for row in 0..a.rows() {
            let picked = pick(row, &mut picks).map(|picked| a.caught(picked)).transpose()?;
            picks.close(picked.flatten().is_some())?;
        }
        Ok(picks)
    }

    #[inline]
    pub fn push(&mut self, position: usize) {
        self.positions.push(position as u32);
    }

    #[inline]
    pub fn extend(&mut self, positions: impl IntoIterator<Item = usize>) {
        self.positions.extend(positions.into_iter().map(|position| position as u32));
    }

    /// What has been added to the list that is still open.
    pub fn open(&mut self) -> &mut [u32] {
        &mut self.positions[self.closed..]
    }

    /// Ends a list, or drops it for a NULL.
    #[inline]
    pub fn close(&mut self, present: bool) -> Result<()> {
        if !present {
            self.positions.truncate(self.closed);
        }
        self.lengths.push(self.positions.len() - self.closed);
        self.present.push(present);
        self.closed = self.positions.len();
        i32::try_from(self.closed).map(drop).map_err(|_| too_large())
    }

    /// The picked items, one list after another.
    pub fn taken(&self, items: &ArrayRef) -> Result<ArrayRef> {
        let mut nulls = NullBufferBuilder::new(0);
        let mut positions = self.positions.clone();
        if positions.contains(&(NULL as u32)) {
            for position in &mut positions {
                nulls.append(*position as usize != NULL);
                *position %= NULL as u32;
            }
        }
        Ok(take(items, &UInt32Array::new(ScalarBuffer::from(positions), nulls.finish()), None)?)
    }

    /// Lists of the picked lengths, around items that are in place already.
    pub fn around(&self, items: ArrayRef) -> Result<ArrayRef> {
        let nulls = self.present.contains(&false).then(|| NullBuffer::from(self.present.as_slice()));
        list_array(OffsetBuffer::from_lengths(self.lengths.iter().copied()), items, nulls)
    }

    /// The row that each picked item belongs to.
    pub fn owners(&self) -> UInt32Array {
        owners(self.lengths.iter().copied())
    }

    pub fn lists(&self, items: &ArrayRef) -> Result<ArrayRef> {
        self.around(self.taken(items)?)
    }
}

/// One item a row, or NULL where `pick` gives `None`.
pub(super) fn one_each(
    a: &Args,
    items: &ArrayRef,
    mut pick: impl FnMut(usize) -> Option<Result<usize>>,
) -> Result<ArrayRef> {
    let position = |row| Ok(a.caught(pick(row).transpose())?.flatten().map(|position| position as u32));
    Ok(take(items, &(0..a.rows()).map(position).collect::<Result<UInt32Array>>()?, None)?)
}

fn owners(lengths: impl Iterator<Item = usize>) -> UInt32Array {
    let mut owners = Vec::new();
    (0..).zip(lengths).for_each(|(row, length)| owners.resize(owners.len() + length, row));
    owners.into()
}

fn too_large() -> Error {
    invalid("the arrays are too large")
}

pub(super) fn offsets(lengths: impl IntoIterator<Item = usize>) -> Result<OffsetBuffer<i32>> {
    let lengths = lengths.into_iter().collect_vec();
    i32::try_from(lengths.iter().sum::<usize>()).map_err(|_| too_large())?;
    Ok(OffsetBuffer::from_lengths(lengths))
}

pub(super) fn concatenated(arrays: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(concat(&arrays.iter().map(AsRef::as_ref).collect_vec())?)
}

/// The element type of an array, or the key type of a map.
pub(super) fn item_type(ty: &Type) -> &Type {
    match ty {
        Type::Array(item) | Type::Map(item, _) => item,
        other => other,
    }
}

/// Compares items with the second argument by `=`.
pub(super) enum Finder {
    /// The answer for each item, where one vectorised comparison with a constant gives it.
    Constant(BooleanArray),
    General {
        equal: Comparer<Option<bool>>,
        is_constant: bool,
        /// Where all rows search one long list: for each row, the first item that may be equal.
        firsts: Option<Vec<Option<usize>>>,
    },
}

impl Finder {
    pub fn new(a: &Args, items: &ArrayRef) -> Result<Self> {
        let (sought, ty) = (a.raw(1)?, &a.types()[1]);
        Ok(match sought.len() == 1 && !ty.is_nested() && !has_variants(ty) {
            true => Self::Constant(eq(items, &Scalar::new(sought))?),
            false => {
                let is_shared = a.raw(0)?.len() < sought.len() && items.len() > SHORT_LIST && !ty.is_nested();
                let firsts = is_shared.then(|| first_alike(items, sought, ty)).transpose()?;
                Self::General { equal: equality(items, sought, ty)?, is_constant: sought.len() == 1, firsts }
            }
        })
    }

    /// Some of a row's items, among which is the first that is equal.
    #[inline]
    pub fn narrowed(&self, items: Range<usize>, row: usize) -> Range<usize> {
        match self {
            Self::General { firsts: Some(firsts), .. } => firsts[row].map_or(0..0, |first| first..first + 1),
            _ => items,
        }
    }

    #[inline]
    pub fn equals(&self, item: usize, row: usize) -> Option<bool> {
        match self {
            Self::Constant(answers) => answers.is_valid(item).then(|| answers.value(item)),
            Self::General { equal, is_constant, .. } => equal(item, if *is_constant { 0 } else { row }),
        }
    }
}

/// A set of items that are distinct from each other, emptied for each row. Every item is hashed once a batch.
pub(super) struct ItemSet {
    /// Items that are not distinct have the same id.
    ids: Vec<u32>,
    /// For each id, when it was last inserted and with what value.
    members: Vec<(u64, usize)>,
    epoch: u64,
}

impl ItemSet {
    pub fn new(items: &ArrayRef, ty: &Type) -> Result<Self> {
        let rows = RowConverter::new(vec![SortField::new(ty.storage())])?.convert_columns(&[canonical(items, ty)?])?;
        let mut known = HashMap::default();
        let id = |bytes| {
            let next = known.len() as u32;
            *known.entry(bytes).or_insert(next)
        };
        let ids = rows.iter().map(|row| row.data()).map(id).collect();
        Ok(Self { ids, members: vec![(0, 0); known.len()], epoch: 1 })
    }

    pub fn clear(&mut self) {
        self.epoch += 1;
    }

    pub fn same(&self, item: usize, other: usize) -> bool {
        self.ids[item] == self.ids[other]
    }

    /// The value that an equal item was inserted with.
    #[inline]
    pub fn get(&self, item: usize) -> Option<usize> {
        let (epoch, value) = self.members[self.ids[item] as usize];
        (epoch == self.epoch).then_some(value)
    }

    /// Whether the item is new. If not, the earlier value stays.
    #[inline]
    pub fn insert_with(&mut self, item: usize, value: usize) -> bool {
        let is_new = self.get(item).is_none();
        if is_new {
            self.members[self.ids[item] as usize] = (self.epoch, value);
        }
        is_new
    }

    #[inline]
    pub fn insert(&mut self, item: usize) -> bool {
        self.insert_with(item, item)
    }

    /// Holds just these items.
    pub fn reset_to(&mut self, items: Range<usize>) {
        self.clear();
        for item in items {
            self.insert(item);
        }
    }
}

/// Where a column of booleans is true rather than false or NULL.
pub(super) fn trues(answers: &ArrayRef) -> BooleanBuffer {
    let values = answers.as_boolean().values();
    answers.nulls().map_or_else(|| values.clone(), |nulls| values & nulls.inner())
}
