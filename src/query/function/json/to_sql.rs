//! JSON values as SQL values, a level of nesting at a time. A scalar converts as the SQL value of its own kind would.

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, BooleanArray, Decimal128Array, Float64Array, Int64Array, NullBufferBuilder, StringViewArray,
    StringViewBuilder, new_null_array,
};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::{interleave, nullif};
use itertools::Itertools;

use super::copy::{Copier, Style};
use super::reader::{Reader, Token};
use super::tree::Json;
use super::{excerpt, in_array};
use crate::error::{Kind, Result};
use crate::query::function::lists::{ItemSet, offsets};
use crate::query::function::{Args, cast};
use crate::types::storage::{list_array, row_array};
use crate::types::{MAX_DECIMAL_PRECISION, RowField, Type};

/// The text of a value, or a field that its object lacks, and the row of the batch that it is part of.
type Item<'a> = (Option<&'a str>, usize);

pub(crate) fn cast(a: &Args) -> Result<ArrayRef> {
    let (texts, mut failed) = (a.column::<&str>(0)?, vec![false; a.rows()]);
    let array = convert(&(0..a.rows()).map(|row| (texts.get(row), row)).collect_vec(), a.result(), &mut failed)?;
    match failed.iter().position(|failed| *failed) {
        None => Ok(array),
        Some(_) if a.lenient() => Ok(nullif(&array, &BooleanArray::from(failed))?),
        Some(row) => {
            let text = excerpt(texts.get(row).unwrap_or_default());
            Err(Kind::InvalidCastArgument.error(format!("cannot cast JSON '{text}' to {}", a.result())))
        }
    }
}

/// Marks the rows in which something does not convert.
fn convert(items: &[Item], to: &Type, failed: &mut [bool]) -> Result<ArrayRef> {
    let array: ArrayRef = match to {
        Type::Json => {
            let (mut values, mut copier) = (StringViewBuilder::with_capacity(items.len()), Copier::new(Style::Rebuilt));
            let mut out = String::new();
            for (text, _) in items {
                out.clear();
                let copied = text.and_then(|text| copier.whole(text, &mut out));
                values.append_option(copied.map(|()| &out));
            }
            Arc::new(values.finish())
        }
        Type::Array(element) => {
            let (offsets, nulls, inner) = flatten(items, elements)?;
            list_array(offsets, convert(&inner, element, failed)?, nulls)?
        }
        Type::Map(key, value) => maps(items, key, value, failed)?,
        Type::Row(fields) => rows(items, fields, failed)?,
        _ => {
            let values = items.iter().map(|(text, _)| read_scalar((*text)?, to)).collect_vec();
            scalars(&values.iter().map(Option::as_ref).collect_vec(), to)?
        }
    };
    let is_null = |text: &str| matches!(read_scalar(text, to), Some(Json::Null));
    for at in array.nulls().map(|nulls| !nulls.inner()).iter().flat_map(BooleanBuffer::set_indices) {
        let (text, row) = items[at];
        failed[row] |= !text.is_none_or(is_null);
    }
    Ok(array)
}

fn read_scalar<'a>(text: &'a str, to: &Type) -> Option<Json<'a>> {
    let mut reader = Reader::new(text);
    let token = reader.token().filter(|token| !matches!(token, Token::Array | Token::Object))?;
    match (token, to) {
        // A double might lose some of its digits.
        (Token::Float(digits), Type::Decimal(..)) => Some(Json::Text(digits.into())),
        _ => Json::read(token, &mut reader),
    }
    .filter(|_| reader.is_done())
}

/// Adds the elements, and gives `None` unless the text is an array.
fn elements<'a>(text: &'a str, row: usize, all: &mut Vec<Item<'a>>) -> Option<()> {
    let mut reader = in_array(text)?;
    while let Some(element) = reader.element_text()? {
        all.push((Some(element), row));
    }
    reader.is_done().then_some(())
}

/// Adds the members, and gives `None` unless the text is an object.
fn members<'a>(text: &'a str, row: usize, all: &mut Vec<(Cow<'a, str>, Item<'a>)>) -> Option<()> {
    let mut reader = Reader::new(text);
    reader.token().filter(|token| matches!(token, Token::Object))?;
    while let Some(key) = reader.key()? {
        all.push((key.decode(), (Some(reader.value_text()?), row)));
    }
    reader.is_done().then_some(())
}

/// The parts of each item, end to end. An item that has no such parts is NULL.
fn flatten<'a, T>(
    items: &[Item<'a>],
    add_parts: fn(&'a str, usize, &mut Vec<T>) -> Option<()>,
) -> Result<(OffsetBuffer<i32>, Option<NullBuffer>, Vec<T>)> {
    let (mut all, mut lengths, mut nulls) = (Vec::new(), Vec::new(), NullBufferBuilder::new(items.len()));
    for (text, row) in items {
        let before = all.len();
        let is_present = text.and_then(|text| add_parts(text, *row, &mut all)).is_some();
        if !is_present {
            all.truncate(before);
        }
        nulls.append(is_present);
        lengths.push(all.len() - before);
    }
    Ok((offsets(lengths)?, nulls.finish(), all))
}

fn maps(items: &[Item], key: &Type, value: &Type, failed: &mut [bool]) -> Result<ArrayRef> {
    let (offsets, nulls, members) = flatten(items, members)?;
    let names: ArrayRef = Arc::new(StringViewArray::from_iter_values(members.iter().map(|(name, _)| name)));
    let keys = cast::convert(&names, &Type::VARCHAR, key, true)?;
    let mut seen = ItemSet::new(&keys, key)?;
    for (ends, (_, row)) in offsets.windows(2).zip(items) {
        seen.clear();
        failed[*row] |= (ends[0] as usize..ends[1] as usize).any(|at| keys.is_null(at) || !seen.insert(at));
    }
    let values = convert(&members.iter().map(|(_, value)| *value).collect_vec(), value, failed)?;
    list_array(offsets, row_array(vec![keys, values], None)?, nulls)
}

/// An array fills the fields in order, and an object by name.
fn rows(items: &[Item], fields: &[RowField], failed: &mut [bool]) -> Result<ArrayRef> {
    let names: Option<Vec<&str>> = fields.iter().map(|field| field.name.as_deref()).collect();
    let names = names.filter(|names| names.iter().all_unique());
    let mut columns: Vec<Vec<Item>> = vec![items.iter().map(|(_, row)| (None, *row)).collect(); fields.len()];
    let (mut placed, mut named) = (Vec::new(), Vec::new());
    let mut fill = |at: usize| {
        let (text, row) = (items[at].0?, items[at].1);
        placed.clear();
        if elements(text, row, &mut placed).is_some() && placed.len() == columns.len() {
            columns.iter_mut().zip(&placed).for_each(|(column, element)| column[at] = *element);
            return Some(());
        }
        named.clear();
        let (names, ()) = (names.as_ref()?, members(text, row, &mut named)?);
        named.iter().try_for_each(|(key, value)| match names.iter().position(|name| is_named(key, name)) {
            Some(field) => std::mem::replace(&mut columns[field][at], *value).0.is_none().then_some(()),
            None => Some(()),
        })
    };
    let nulls: NullBuffer = (0..items.len()).map(|at| fill(at).is_some()).collect();
    let columns = columns.iter().zip(fields).map(|(column, field)| convert(column, &field.ty, failed));
    row_array(columns.try_collect()?, Some(nulls))
}

fn is_named(key: &str, field: &str) -> bool {
    match key.is_ascii() {
        true => key.len() == field.len() && key.bytes().map(|byte| byte.to_ascii_lowercase()).eq(field.bytes()),
        false => key.chars().flat_map(char::to_lowercase).eq(field.chars()),
    }
}

/// NULL for `null`, for a container and for a scalar that does not convert.
pub(super) fn scalars(items: &[Option<&Json>], to: &Type) -> Result<ArrayRef> {
    let mut groups: Vec<(Type, Vec<&Json>)> = Vec::new();
    let mut places = Vec::with_capacity(items.len());
    for item in items {
        let Some((json, ty)) = item.and_then(|json| Some((json, own_type(json)?))) else {
            places.push((0, 0));
            continue;
        };
        let group = groups.iter().position(|(known, _)| *known == ty).unwrap_or_else(|| {
            groups.push((ty, Vec::new()));
            groups.len() - 1
        });
        places.push((group + 1, groups[group].1.len()));
        groups[group].1.push(json);
    }
    let mut arrays = vec![new_null_array(&to.storage(), 1)];
    for (ty, values) in &groups {
        arrays.push(match cast::exists(ty, to) {
            true => cast::convert(&gather(values, ty), ty, to, true)?,
            false => new_null_array(&to.storage(), values.len()),
        });
    }
    Ok(interleave(&arrays.iter().map(AsRef::as_ref).collect_vec(), &places)?)
}

fn own_type(json: &Json) -> Option<Type> {
    match json {
        Json::Boolean(_) => Some(Type::Boolean),
        Json::Integer(_) => Some(Type::BigInt),
        Json::Double(_) => Some(Type::Double),
        Json::Decimal(_, scale) => Some(Type::Decimal(MAX_DECIMAL_PRECISION, *scale)),
        Json::Text(_) | Json::Huge(_) => Some(Type::VARCHAR),
        Json::Null | Json::Absent | Json::Array(_) | Json::Object(_) => None,
    }
}

fn gather(values: &[&Json], ty: &Type) -> ArrayRef {
    macro_rules! gathered {
        ($array:ty: $($pattern:pat => $value:expr),*) => {
            values.iter().map(|json| match json { $($pattern => Some($value),)* _ => None }).collect::<$array>()
        };
    }
    match ty {
        Type::Boolean => Arc::new(gathered!(BooleanArray: Json::Boolean(value) => *value)),
        Type::BigInt => Arc::new(gathered!(Int64Array: Json::Integer(value) => *value)),
        Type::Double => Arc::new(gathered!(Float64Array: Json::Double(value) => *value)),
        Type::Decimal(..) => {
            Arc::new(gathered!(Decimal128Array: Json::Decimal(digits, _) => *digits).with_data_type(ty.storage()))
        }
        _ => Arc::new(gathered!(StringViewArray: Json::Text(text) => text.as_ref(), Json::Huge(digits) => *digits)),
    }
}
