//! SQL's equality and ordering for any type, where Arrow's would differ.
//!
//! Arrow holds NaN equal to itself, tells zones and the order of map entries apart, and has no unknown for a NULL
//! inside an array or row.

use std::cmp::Ordering;
use std::slice;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array, make_array, make_comparator};
use datafusion::arrow::compute::{SortOptions, interleave, take};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type};
use datafusion::arrow::row::{RowConverter, SortField};
use itertools::Itertools;

use super::lists::Lists;
use super::numbers::Wide;
use super::{Args, Function, Nulls, scalar};
use crate::error::{Error, Kind, Result};
use crate::types::Type;
use crate::types::storage::{items, row_array};
use crate::types::time::{Zone, Zoned};

const NULLS_LAST: SortOptions = SortOptions { descending: false, nulls_first: false };

pub(super) const FUNCTIONS: &[Function] = &[
    scalar("greatest(O...) -> O", "The largest argument, or NULL if any is NULL.", |a| extreme(a, Ordering::Greater)),
    scalar("least(O...) -> O", "The smallest argument, or NULL if any is NULL.", |a| extreme(a, Ordering::Less)),
    scalar("$canonical(T) -> T", "", |a| canonical(&a.array(0)?, a.result())),
    scalar("$bytes(T) -> varbinary", "", |a| {
        let values = a.array(0)?;
        let rows = RowConverter::new(vec![SortField::new(values.data_type().clone())])?
            .convert_columns(slice::from_ref(&values))?;
        a.each(|row| Ok(values.is_valid(row).then(|| rows.row(row).data())))
    }),
    scalar("$nan_lowest(T) -> T", "", |a| with_nan_lowest(canonical(&a.array(0)?, a.result())?)),
    scalar("$equal(T, T) -> boolean", "", |a| {
        if let Some(answers) = between_doubles(a, |x, y| x == y)? {
            return Ok(answers);
        }
        let equal = equality(&a.array(0)?, &a.array(1)?, &a.types()[0])?;
        a.each(|row| Ok(equal(row, row)))
    })
    .with_nulls(Nulls::Pass),
    scalar("$less(O, O) -> boolean", "", |a| {
        between_doubles(a, |x, y| x < y)?.map_or_else(|| ordered(a, Ordering::is_lt), Ok)
    })
    .with_nulls(Nulls::Pass),
    scalar("$less_or_equal(O, O) -> boolean", "", |a| {
        between_doubles(a, |x, y| x <= y)?.map_or_else(|| ordered(a, Ordering::is_le), Ok)
    })
    .with_nulls(Nulls::Pass),
    scalar("$can_order(O, O) -> boolean", "", |a| {
        let (left, right) = (a.array(0)?, a.array(1)?);
        let order = ranking(&left, &right, &a.types()[0], Ordering::Less)?;
        a.each(|row| if left.is_null(row) || right.is_null(row) { Ok(true) } else { order(row, row).map(|_| true) })
    }),
];

/// Compares a row of one array with a row of another.
pub(crate) type Comparer<T> = Box<dyn Fn(usize, usize) -> T + Send + Sync>;

type MakeComparer<'a, T> = &'a dyn Fn(&ArrayRef, &ArrayRef, &Type) -> Result<Comparer<T>>;

/// Whether [`canonical`] can change a value of this type.
pub(crate) fn has_variants(ty: &Type) -> bool {
    ty.contains(&|ty| matches!(ty, Type::Real | Type::Double | Type::TimeTz(_) | Type::TimestampTz(_) | Type::Map(..)))
}

/// One spelling for values that are not distinct: UTC, sorted map entries, one zero and one NaN.
pub(crate) fn canonical(array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    Ok(match ty {
        _ if !has_variants(ty) => array.clone(),
        Type::Real => {
            let tidy = |x: f32| if x.is_nan() { f32::NAN } else { x + 0.0 };
            Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float32Type>(tidy))
        }
        Type::Double => {
            let tidy = |x: f64| if x.is_nan() { f64::NAN } else { x + 0.0 };
            Arc::new(array.as_primitive::<Float64Type>().unary::<_, Float64Type>(tidy))
        }
        Type::Array(element) => {
            let lists = Lists::new(array)?;
            lists.with_items(canonical(&lists.items, element)?)?
        }
        Type::Map(key, value) => {
            let maps = Lists::new(array)?;
            let entries = canonical(&maps.items, &entry_type(key, value))?;
            let keys = entries.as_struct().column(0);
            let by_key = make_comparator(keys, keys, NULLS_LAST)?;
            let mut order = (0..entries.len() as u32).collect_vec();
            for row in 0..maps.rows() {
                order[maps.items_of(row)].sort_unstable_by(|a, b| by_key(*a as usize, *b as usize));
            }
            maps.with_items(take(&entries, &UInt32Array::from(order), None)?)?
        }
        Type::Row(fields) => {
            let columns = array.as_struct().columns().iter().zip(fields);
            row_array(
                columns.map(|(column, field)| canonical(column, &field.ty)).try_collect()?,
                array.nulls().cloned(),
            )?
        }
        _ => {
            let in_utc = |packed| Zoned { zone: Zone::UTC, ..Zoned::unpack(packed) }.pack();
            let instants = array.as_primitive::<Decimal128Type>().unary::<_, Decimal128Type>(in_utc);
            Arc::new(instants.with_data_type(ty.storage()))
        }
    })
}

/// Sets the sign of every canonical NaN, at any depth, which makes it sort before all numbers.
pub(super) fn with_nan_lowest(array: ArrayRef) -> Result<ArrayRef> {
    let data = match array.data_type() {
        DataType::Float32 => {
            array.as_primitive::<Float32Type>().unary::<_, Float32Type>(|x| if x.is_nan() { -x } else { x }).into()
        }
        DataType::Float64 => {
            array.as_primitive::<Float64Type>().unary::<_, Float64Type>(|x| if x.is_nan() { -x } else { x }).into()
        }
        DataType::List(_) | DataType::Struct(_) => {
            let data = array.to_data();
            let children = data.child_data().iter().map(|child| with_nan_lowest(make_array(child.clone())));
            let children = children.map_ok(|child| child.to_data()).try_collect()?;
            data.into_builder().child_data(children).build()?
        }
        _ => return Ok(array),
    };
    Ok(make_array(data))
}

/// The order of ORDER BY: NULL is last and NaN just before it. `Equal` means not distinct, for maps too.
pub(crate) fn total_order(left: &ArrayRef, right: &ArrayRef, ty: &Type) -> Result<Comparer<Ordering>> {
    Ok(make_comparator(&canonical(left, ty)?, &canonical(right, ty)?, NULLS_LAST)?)
}

/// The `=` operator: `None` where a NULL, at any depth, leaves the answer unknown.
pub(crate) fn equality(left: &ArrayRef, right: &ArrayRef, ty: &Type) -> Result<Comparer<Option<bool>>> {
    let present: Comparer<Option<bool>> = match ty {
        Type::Array(element) => list_equality(left, right, element)?,
        Type::Map(key, value) => list_equality(&canonical(left, ty)?, &canonical(right, ty)?, &entry_type(key, value))?,
        Type::Row(_) => {
            let fields = by_field(left, right, ty, &equality)?;
            Box::new(move |a, b| all(fields.iter().map(|equal| equal(a, b))))
        }
        _ => {
            let order = plain_order(left, right, ty)?;
            Box::new(move |a, b| Some(order(a, b) == Some(Ordering::Equal)))
        }
    };
    if left.null_count() + right.null_count() == 0 {
        return Ok(present);
    }
    let (left, right) = (left.clone(), right.clone());
    Ok(Box::new(move |a, b| if left.is_null(a) || right.is_null(b) { None } else { present(a, b) }))
}

/// The order in which values are sorted or picked. NaN is the furthest from the `wanted` end, and a NULL an error.
pub(super) fn ranking(
    left: &ArrayRef,
    right: &ArrayRef,
    ty: &Type,
    wanted: Ordering,
) -> Result<Comparer<Result<Ordering>>> {
    let keys =
        |array: &ArrayRef| if wanted.is_gt() { with_nan_lowest(canonical(array, ty)?) } else { canonical(array, ty) };
    lexical_order(&keys(left)?, &keys(right)?, ty)
}

fn lexical_order(left: &ArrayRef, right: &ArrayRef, ty: &Type) -> Result<Comparer<Result<Ordering>>> {
    let decides = |order: &Result<Ordering>| !matches!(order, Ok(Ordering::Equal));
    let present: Comparer<Result<Ordering>> = match ty {
        Type::Array(element) => {
            let (left, right) = (left.as_list::<i32>().clone(), right.as_list::<i32>().clone());
            let order = lexical_order(left.values(), right.values(), element)?;
            Box::new(move |a, b| {
                let (a, b) = (items(&left, a), items(&right, b));
                let by_length = a.len().cmp(&b.len());
                a.zip(b).map(|(a, b)| order(a, b)).find(decides).unwrap_or(Ok(by_length))
            })
        }
        Type::Row(_) => {
            let fields = by_field(left, right, ty, &lexical_order)?;
            Box::new(move |a, b| fields.iter().map(|order| order(a, b)).find(decides).unwrap_or(Ok(Ordering::Equal)))
        }
        _ => {
            let order = make_comparator(left, right, NULLS_LAST)?;
            Box::new(move |a, b| Ok(order(a, b)))
        }
    };
    if left.null_count() + right.null_count() == 0 {
        return Ok(present);
    }
    let (left, right) = (left.clone(), right.clone());
    Ok(Box::new(move |a, b| if left.is_null(a) || right.is_null(b) { Err(unordered_null()) } else { present(a, b) }))
}

pub(super) fn unordered_null() -> Error {
    Kind::NotSupported.error("arrays and rows that hold NULL cannot be put in order")
}

fn plain_order(left: &ArrayRef, right: &ArrayRef, ty: &Type) -> Result<Comparer<Option<Ordering>>> {
    Ok(match ty {
        Type::Real => {
            let [left, right] = [left, right].map(|array| array.as_primitive::<Float32Type>().values().clone());
            Box::new(move |a, b| left[a].partial_cmp(&right[b]))
        }
        Type::Double => {
            let [left, right] = [left, right].map(|array| array.as_primitive::<Float64Type>().values().clone());
            Box::new(move |a, b| left[a].partial_cmp(&right[b]))
        }
        _ => {
            let order = total_order(left, right, ty)?;
            Box::new(move |a, b| Some(order(a, b)))
        }
    })
}

fn list_equality(left: &ArrayRef, right: &ArrayRef, element: &Type) -> Result<Comparer<Option<bool>>> {
    let (left, right) = (left.as_list::<i32>().clone(), right.as_list::<i32>().clone());
    let equal = equality(left.values(), right.values(), element)?;
    Ok(Box::new(move |a, b| {
        let (a, b) = (items(&left, a), items(&right, b));
        if a.len() == b.len() { all(a.zip(b).map(|(a, b)| equal(a, b))) } else { Some(false) }
    }))
}

fn by_field<T>(left: &ArrayRef, right: &ArrayRef, row: &Type, comparer: MakeComparer<T>) -> Result<Vec<Comparer<T>>> {
    let Type::Row(fields) = row else { return Ok(Vec::new()) };
    let columns = left.as_struct().columns().iter().zip(right.as_struct().columns());
    columns.zip(fields).map(|((left, right), field)| comparer(left, right, &field.ty)).collect()
}

/// AND, with three values.
fn all(mut answers: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut unknown = false;
    let refuted = answers.any(|answer| {
        unknown |= answer.is_none();
        answer == Some(false)
    });
    if refuted { Some(false) } else { (!unknown).then_some(true) }
}

fn entry_type(key: &Type, value: &Type) -> Type {
    Type::tuple([key.clone(), value.clone()])
}

/// A whole batch at once, if the operands are doubles.
fn between_doubles(a: &Args, holds: impl Fn(f64, f64) -> bool) -> Result<Option<ArrayRef>> {
    if a.types().first() != Some(&Type::Double) {
        return Ok(None);
    }
    let (left, right) = (a.array(0)?, a.array(1)?);
    Ok(Some(Arc::new(BooleanArray::from_binary(
        left.as_primitive::<Float64Type>(),
        right.as_primitive::<Float64Type>(),
        holds,
    ))))
}

/// A NaN is neither less nor greater than anything, but inside an array or row it is the greatest number.
fn ordered(a: &Args, holds: impl Fn(Ordering) -> bool + Copy) -> Result<ArrayRef> {
    if a.types()[0].is_float() {
        return a.map2(|Wide(left), Wide(right)| Ok(left.partial_cmp(&right).is_some_and(holds)));
    }
    let (left, right) = (a.array(0)?, a.array(1)?);
    let order = ranking(&left, &right, &a.types()[0], Ordering::Less)?;
    a.each(|row| match left.is_null(row) || right.is_null(row) {
        true => Ok(None),
        false => Ok(Some(holds(order(row, row)?))),
    })
}

fn extreme(a: &Args, wanted: Ordering) -> Result<ArrayRef> {
    let mut best = a.array(0)?;
    for other in a.arrays()?.iter().skip(1) {
        let order = ranking(other, &best, a.result(), wanted)?;
        let source = |row| {
            let replaces = other.is_null(row) || (best.is_valid(row) && order(row, row)? == wanted);
            Ok((usize::from(replaces), row))
        };
        best = interleave(&[&best, other], &(0..a.rows()).map(source).collect::<Result<Vec<_>>>()?)?;
    }
    Ok(best)
}
