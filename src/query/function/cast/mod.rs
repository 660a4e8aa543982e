//! CAST between any two types. Under `try_cast` a value that does not convert is NULL, the whole of it if nested.

mod json;
mod nested;
mod number;
mod text;
mod time;

use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion::arrow::array::{ArrayRef, new_null_array};
use datafusion::logical_expr::ColumnarValue;

use super::{Args, Call, CallSite, Function, Kernel, Nulls, scalar};
use crate::error::{Error, Kind, Result};
use crate::types::Type;

pub(crate) static CAST: Function = scalar("$cast(T) -> U", "", apply).with_nulls(Nulls::Pass);

/// From `a.types()[0]` to `a.result()`.
pub(super) fn apply(a: &Args) -> Result<ArrayRef> {
    let (from, to) = (&a.types()[0], a.result());
    kernel(from, to).ok_or_else(|| Kind::TypeMismatch.error(format!("{from} cannot be cast to {to}")))?(a)
}

/// Whether Trino has this cast.
pub(crate) fn exists(from: &Type, to: &Type) -> bool {
    kernel(from, to).is_some()
}

/// Whether every value keeps its storage, so that there is nothing to compute.
pub(crate) fn changes_nothing(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Varchar(_) | Type::Char(_), Type::Varchar(None))
        | (Type::Uuid | Type::IpAddress, Type::Varbinary)
        | (Type::Unknown, Type::Boolean) => true,
        (Type::Varchar(Some(from)) | Type::Char(from), Type::Varchar(Some(to))) => from <= to,
        (Type::Time(from), Type::Time(to))
        | (Type::TimeTz(from), Type::TimeTz(to))
        | (Type::TimestampTz(from), Type::TimestampTz(to)) => from <= to,
        (Type::Timestamp(fewer), Type::Timestamp(more)) => fewer <= more && from.storage() == to.storage(),
        _ => from == to || nested::all_parts(from, to, changes_nothing),
    }
}

/// Casts an array that is not the argument of a call.
pub(crate) fn convert(array: &ArrayRef, from: &Type, to: &Type, lenient: bool) -> Result<ArrayRef> {
    // Only a cast from time to timestamp looks at the clock, and those come through `convert_part`.
    convert_at(array, from, to, lenient, DateTime::UNIX_EPOCH)
}

/// Casts a part of the nested value that is being cast.
fn convert_part(a: &Args, array: &ArrayRef, from: &Type, to: &Type) -> Result<ArrayRef> {
    convert_at(array, from, to, a.lenient(), a.now())
}

fn convert_at(array: &ArrayRef, from: &Type, to: &Type, lenient: bool, now: DateTime<Utc>) -> Result<ArrayRef> {
    let call = Call { function: &CAST, arguments: vec![from.clone()], result: to.clone() };
    let site = CallSite::new(Arc::new(call), vec![None], lenient, now);
    Ok(site.invoke(vec![ColumnarValue::Array(array.clone())], array.len())?.into_array(array.len())?)
}

fn kernel(from: &Type, to: &Type) -> Option<Kernel> {
    Some(match (from, to) {
        _ if changes_nothing(from, to) => |a| a.array(0),
        (Type::Unknown, _) => |a| Ok(new_null_array(&a.result().storage(), a.rows())),
        (Type::Json, _) | (_, Type::Json) => return json::kernel(from, to),
        _ if nested::all_parts(from, to, exists) => nested::cast,
        _ => return number::kernel(from, to).or_else(|| time::kernel(from, to)).or_else(|| text::kernel(from, to)),
    })
}

/// INVALID_CAST_ARGUMENT.
fn refusal(a: &Args, value: impl std::fmt::Display) -> Error {
    Kind::InvalidCastArgument.error(format!("cannot cast {value} to {}", a.result()))
}
