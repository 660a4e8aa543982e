//! Forms that decide whether their arguments are evaluated at all, and checks that the planner puts in.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, UInt32Array, new_null_array};
use datafusion::arrow::compute::{cast, concat, interleave};
use datafusion::arrow::datatypes::{DataType, Float64Type};

use super::{Args, Body, Function, Lambda, is_catchable, miscalculated, scalar};
use crate::error::{Error, Kind, Result};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("coalesce(T, T...) -> T", "The first argument that is not NULL.", Body::Special),
    Function::new(
        "grouping(T...) -> integer",
        "A bit for each column that the row's grouping set leaves out.",
        Body::Special,
    ),
    Function::new("if(boolean, T) -> T", "The second argument if the first is true, else the third.", Body::Special),
    Function::new("if(boolean, T, T) -> T", "", Body::Special),
    Function::new("nullif(T, U) -> T", "NULL if the two are equal, else the first.", Body::Special),
    Function::new("try(T) -> T", "NULL in place of a bad cast, argument, division or overflow.", Body::Special),
    Function::new("typeof(T) -> varchar", "The name of the argument's type.", Body::Special),
    Function::new("current_catalog() -> varchar", "", Body::Missing("the only catalog is 'awsdatacatalog'")),
    Function::new("current_schema() -> varchar", "", Body::Missing("write the database's name")),
    Function::new("current_user() -> varchar", "", Body::Missing("owlet has no users")),
    scalar("fail(varchar) -> unknown", "Fails the query with this message.", |a| {
        a.map1(|message: &str| Err::<bool, _>(Kind::GenericUserError.error(message)))
    }),
    scalar("$coalesce(T, function(T)...) -> T", "", coalesce),
    scalar("$fail_if(boolean, varchar) -> boolean", "", |a| {
        a.map2(|fails: bool, what: &str| if fails { Err(Error::unsupported(what)) } else { Ok(false) })
    }),
    scalar("$not_nan(T) -> T", "", |a| {
        let values = a.array(0)?;
        match cast(&values, &DataType::Float64)?.as_primitive::<Float64Type>().iter().flatten().any(f64::is_nan) {
            true => Err(miscalculated("ALL and `<> ANY` over a NaN").hint("leave it out with `WHERE NOT is_nan(x)`")),
            false => Ok(values),
        }
    }),
    scalar("$only(bigint, T) -> T", "", |a| a.map1(|rows: i64| at_most_one(rows).map(|()| true)).and(a.array(1))),
    scalar("$fitting(varchar, bigint) -> varchar", "", |a| {
        a.map2(|text: &str, most: i64| match text.trim_end_matches(' ').chars().count() as i64 <= most {
            true => Ok(text),
            false => Err(Kind::InvalidCastArgument.error(format!("'{text}' does not fit in {most} characters"))),
        })
    }),
    scalar("$try(function(T)) -> T", "", |a| attempt(a, &a.lambda(0)?, every_row(a))),
    scalar("$let(T, function(T, U)) -> U", "", |a| a.lambda(1)?.apply(&[a.array(0)?], &every_row(a).collect())),
];

/// Checks the number of rows that a subquery gave where one value is wanted.
pub(crate) fn at_most_one(rows: i64) -> Result<()> {
    if rows > 1 { Err(Kind::SubqueryMultipleRows.error("a scalar subquery gave more than one row")) } else { Ok(()) }
}

/// Evaluates its lambda, and so hides it from DataFusion.
pub(crate) static APART: Function =
    scalar("$apart(function(T)) -> T", "", |a| a.lambda(0)?.apply(&[], &every_row(a).collect()));

fn every_row(a: &Args) -> Range<u32> {
    0..a.rows() as u32
}

fn coalesce(a: &Args) -> Result<ArrayRef> {
    let mut result = a.array(0)?;
    for at in 1..a.types().len() {
        if result.null_count() == 0 {
            break;
        }
        let missing: UInt32Array = every_row(a).filter(|row| result.is_null(*row as usize)).collect();
        let fallback = a.lambda(at)?.apply(&[], &missing)?;
        let mut sources: Vec<_> = (0..a.rows()).map(|row| (0, row)).collect();
        for (next, row) in missing.values().iter().enumerate() {
            sources[*row as usize] = (1, next);
        }
        result = interleave(&[&result, &fallback], &sources)?;
    }
    Ok(result)
}

/// Halves a batch that fails until the failing rows stand alone.
fn attempt(a: &Args, body: &Lambda, rows: Range<u32>) -> Result<ArrayRef> {
    match body.apply(&[], &rows.clone().collect()) {
        Err(error) if is_catchable(&error) && rows.len() == 1 => Ok(new_null_array(&a.result().storage(), 1)),
        Err(error) if is_catchable(&error) => {
            let middle = rows.start.midpoint(rows.end);
            Ok(concat(&[&attempt(a, body, rows.start..middle)?, &attempt(a, body, middle..rows.end)?])?)
        }
        other => other,
    }
}
