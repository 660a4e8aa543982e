//! SQL values as JSON text. A row becomes an object, and the keys of a map are sorted.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, ListArray};
use datafusion::arrow::datatypes::{Date32Type, Decimal128Type, Float32Type, Float64Type};
use itertools::Itertools;

use super::tree::{java_order, write_all, write_bare_if, write_string};
use crate::error::Result;
use crate::query::function::Args;
use crate::types::Type;
use crate::types::number::write_big_decimal;
use crate::types::storage::items;
use crate::types::text::Printer;
use crate::types::time::write_plain_date;

/// Writes one row of an array.
pub(super) type Writer<'a> = Box<dyn Fn(&mut String, usize) + 'a>;

pub(crate) fn cast(a: &Args) -> Result<ArrayRef> {
    let array = a.array(0)?;
    let write = writer(&array, &a.types()[0])?;
    a.write_each(|out, row| Ok(array.is_valid(row).then(|| write(out, row)).is_some()))
}

/// A type that JSON lacks is written as a string, and NULL as `null`.
pub(super) fn writer<'a>(array: &'a ArrayRef, ty: &Type) -> Result<Writer<'a>> {
    let present: Writer = match ty {
        Type::Array(element) => {
            let lists = array.as_list();
            let item = writer(lists.values(), element)?;
            Box::new(move |out, row| write_all(out, '[', items(lists, row), ']', &item))
        }
        Type::Map(key, value) => map_writer(array.as_list(), key, value)?,
        Type::Row(fields) => {
            let named = array.as_struct().columns().iter().zip(fields);
            let named =
                named.map(|(column, field)| Ok((field.name.clone().unwrap_or_default(), writer(column, &field.ty)?)));
            let named = named.collect::<Result<Vec<_>>>()?;
            Box::new(move |out, row| {
                write_all(out, '{', &named, '}', |out, (name, value)| write_member(out, name, value, row))
            })
        }
        Type::Varchar(_) | Type::Char(_) => Box::new(|out, row| write_string(out, array.as_string_view().value(row))),
        Type::Date => Box::new(|out, row| {
            write_bare_if(out, false, |out| write_plain_date(out, array.as_primitive::<Date32Type>().value(row)));
        }),
        &Type::Decimal(_, scale) => {
            Box::new(move |out, row| write_big_decimal(out, array.as_primitive::<Decimal128Type>().value(row), scale))
        }
        _ => {
            let (printer, ty) = (Printer::new(array, ty)?, ty.clone());
            let is_bare = move |row| match ty {
                Type::Real => array.as_primitive::<Float32Type>().value(row).is_finite(),
                Type::Double => array.as_primitive::<Float64Type>().value(row).is_finite(),
                _ => ty.is_integer() || matches!(ty, Type::Boolean | Type::Json),
            };
            Box::new(move |out, row| write_bare_if(out, is_bare(row), |out| printer.write(out, row)))
        }
    };
    Ok(Box::new(move |out, row| if array.is_null(row) { out.push_str("null") } else { present(out, row) }))
}

pub(super) fn write_member(out: &mut String, key: &str, value: &Writer, row: usize) {
    write_string(out, key);
    out.push(':');
    value(out, row);
}

fn map_writer<'a>(maps: &'a ListArray, key: &Type, value: &Type) -> Result<Writer<'a>> {
    let entries = maps.values().as_struct();
    let (keys, value) = (Printer::new(entries.column(0), key)?, writer(entries.column(1), value)?);
    Ok(Box::new(move |out, row| {
        let named = items(maps, row).map(|at| {
            let mut key = String::new();
            keys.write(&mut key, at);
            (key, at)
        });
        let sorted = named.sorted_by(|a, b| java_order(&a.0, &b.0));
        write_all(out, '{', sorted, '}', |out, (key, at)| write_member(out, &key, &value, at));
    }))
}
