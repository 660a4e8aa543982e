//! Building arrays and rows, and taking them apart again.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array, new_empty_array};
use datafusion::arrow::compute::{interleave, is_null, nullif};
use itertools::Itertools;

use super::lists::offsets;
use super::{Args, Function, Nulls, scalar};
use crate::error::{Error, Result};
use crate::types::Type;
use crate::types::storage::{list_array, row_array};

/// The resolver types these itself: no signature can say that each field has a type of its own.
pub(crate) static ROW: Function = scalar("$row(T...) -> U", "", |a| row_array(a.arrays()?, None));
pub(crate) static FIELD: Function = scalar("$field(T, integer) -> U", "", field).with_nulls(Nulls::Pass);
pub(crate) static ORDINALS: Function = scalar("$ordinals(T...) -> array(bigint)", "", ordinals);

pub(super) const FUNCTIONS: &[Function] =
    &[scalar("$array() -> array(unknown)", "", array), scalar("$array(T...) -> array(T)", "", array)];

fn array(a: &Args) -> Result<ArrayRef> {
    let columns: Vec<&dyn Array> = (0..a.types().len()).map(|at| a.raw(at).map(AsRef::as_ref)).try_collect()?;
    let offsets = offsets(std::iter::repeat_n(columns.len(), a.rows()))?;
    if columns.is_empty() {
        return list_array(offsets, new_empty_array(&Type::Unknown.storage()), None);
    }
    let source = |(row, at): (usize, usize)| (at, row.min(columns[at].len() - 1));
    let sources = (0..a.rows()).cartesian_product(0..columns.len()).map(source).collect_vec();
    list_array(offsets, interleave(&columns, &sources)?, None)
}

fn field(a: &Args) -> Result<ArrayRef> {
    let rows = a.array(0)?;
    let at = a.column::<i32>(1)?.get(0).and_then(|at| usize::try_from(at).ok());
    let field = rows.as_struct_opt().zip(at).and_then(|(rows, at)| rows.columns().get(at));
    let field = field.ok_or_else(|| Error::internal("the row has no such field"))?;
    Ok(if rows.null_count() == 0 { field.clone() } else { nullif(field, &is_null(&rows)?)? })
}

/// Counts from 1 to the length of the longest of each row's arrays, for WITH ORDINALITY.
fn ordinals(a: &Args) -> Result<ArrayRef> {
    let arrays = a.arrays()?;
    let lists = arrays.iter().filter_map(|array| array.as_list_opt::<i32>()).collect_vec();
    let longest = |row| lists.iter().filter(|list| list.is_valid(row)).map(|list| list.value_length(row)).max();
    let lengths = (0..a.rows()).map(|row| longest(row).unwrap_or(0)).collect_vec();
    let numbers = Int64Array::from_iter_values(lengths.iter().flat_map(|length| 1..=i64::from(*length)));
    list_array(offsets(lengths.iter().map(|length| *length as usize))?, Arc::new(numbers), None)
}
