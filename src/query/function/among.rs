//! Looking for each row's value in a constant list by hashing, so that the list's length hardly matters.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion::arrow::row::{RowConverter, SortField};
use foldhash::HashMap;

use super::compare::{canonical, equality};
use super::lists::Lists;
use super::{Args, Function, Nulls, scalar};
use crate::error::Result;
use crate::types::Type;
use crate::types::storage::items;

/// So few items are compared one by one.
pub(super) const SHORT_LIST: usize = 4;

pub(super) const FUNCTIONS: &[Function] =
    &[scalar("$among(T, array(T)) -> boolean", "", among).with_nulls(Nulls::Pass)];

/// For each value sought, the first item that is not distinct from it.
pub(super) fn first_alike(items: &ArrayRef, sought: &ArrayRef, ty: &Type) -> Result<Vec<Option<usize>>> {
    let converter = RowConverter::new(vec![SortField::new(ty.storage())])?;
    let items = converter.convert_columns(&[canonical(items, ty)?])?;
    let sought = converter.convert_columns(&[canonical(sought, ty)?])?;
    let firsts: HashMap<_, _> = (0..items.num_rows()).rev().map(|at| (items.row(at).data(), at)).collect();
    Ok(sought.iter().map(|value| firsts.get(value.data()).copied()).collect())
}

/// Marks as NULL each value that is NULL or holds one, at any depth.
pub(crate) fn deep_nulls(values: &dyn Array) -> Option<NullBuffer> {
    let inner = match (values.as_list_opt::<i32>(), values.as_struct_opt()) {
        (Some(lists), _) => deep_nulls(lists.values())
            .map(|nulls| (0..lists.len()).map(|row| items(lists, row).all(|item| nulls.is_valid(item))).collect()),
        (_, Some(rows)) => {
            rows.columns().iter().fold(None, |all, field| NullBuffer::union(all.as_ref(), deep_nulls(field).as_ref()))
        }
        _ => None,
    };
    NullBuffer::union(values.nulls(), inner.as_ref()).filter(|nulls| nulls.null_count() > 0)
}

/// IN, for a constant list without any NULL. As in Trino, a value that holds one gives NULL, however else it differs.
fn among(a: &Args) -> Result<ArrayRef> {
    let (values, items, ty) = (a.array(0)?, Lists::of(a, 1)?.items, &a.types()[0]);
    let (alike, equal, nulls) =
        (first_alike(&items, &values, ty)?, equality(&values, &items, ty)?, deep_nulls(&values));
    // NaN is like itself, but not equal.
    let found =
        BooleanBuffer::collect_bool(a.rows(), |row| alike[row].is_some_and(|item| equal(row, item) == Some(true)));
    Ok(Arc::new(BooleanArray::new(found, nulls)))
}
