//! Looking for each row's value in a constant list by hashing, so that the list's length hardly matters.

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::row::{RowConverter, SortField};
use foldhash::HashMap;
use itertools::Itertools;

use super::compare::{canonical, equality};
use super::lists::Lists;
use super::{Args, Function, scalar};
use crate::error::Result;
use crate::types::Type;

/// So few items are compared one by one.
pub(crate) const SHORT_LIST: usize = 4;

pub(super) const FUNCTIONS: &[Function] = &[scalar("$among(T, array(T)) -> boolean", "", among)];

/// For each value sought, the first item that is not distinct from it.
pub(super) fn first_alike(items: &ArrayRef, sought: &ArrayRef, ty: &Type) -> Result<Vec<Option<usize>>> {
    let converter = RowConverter::new(vec![SortField::new(ty.storage())])?;
    let items = converter.convert_columns(&[canonical(items, ty)?])?;
    let sought = converter.convert_columns(&[canonical(sought, ty)?])?;
    let firsts: HashMap<_, _> = (0..items.num_rows()).rev().map(|at| (items.row(at).data(), at)).collect();
    Ok(sought.iter().map(|value| firsts.get(value.data()).copied()).collect())
}

/// IN, for a constant list of values that may hold NULL or NaN at any depth.
fn among(a: &Args) -> Result<ArrayRef> {
    let (values, items, ty) = (a.array(0)?, Lists::of(a, 1)?.items, &a.types()[0]);
    let (alike, equal) = (first_alike(&items, &values, ty)?, equality(&values, &items, ty)?);
    let (own_value, own_item) = (equality(&values, &values, ty)?, equality(&items, &items, ty)?);
    let doubtful = (0..items.len()).filter(|item| own_item(*item, *item) != Some(true)).collect_vec();
    a.each(|row| {
        let is_unknown = |item| equal(row, item).is_none();
        let unknown = match (own_value(row, row) == Some(true), alike[row]) {
            (true, Some(_)) => return Ok(Some(true)),
            (true, None) => doubtful.iter().copied().any(is_unknown),
            // It equals nothing, and the question is whether it surely differs from everything.
            (false, _) => (0..items.len()).any(is_unknown),
        };
        Ok((!unknown).then_some(false))
    })
}
