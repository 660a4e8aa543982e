//! Any value as Athena prints it. A column's layout is looked at once; after that no value allocates.

use std::fmt::Write;
use std::net::Ipv6Addr;

use datafusion::arrow::array::{Array, AsArray, ListArray};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, Time64NanosecondType, TimestampMicrosecondType,
};
use uuid::Uuid;

use super::number::{write_decimal, write_double, write_integer, write_real};
use super::{Type, time};
use crate::error::{Error, Result};

type WriteRow<'a> = Box<dyn Fn(&mut String, usize) + Send + Sync + 'a>;

/// Prints the values of one array.
pub(crate) struct Printer<'a> {
    nulls: Option<&'a NullBuffer>,
    write: WriteRow<'a>,
}

impl<'a> Printer<'a> {
    pub fn new(array: &'a dyn Array, ty: &Type) -> Result<Self> {
        Self::fitting(array, ty).ok_or_else(|| Error::internal(format!("a column of {ty} has another layout")))
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }

    /// NULL is written `null`, as it is inside an array.
    #[inline]
    pub fn write(&self, out: &mut String, row: usize) {
        if self.is_null(row) { out.push_str("null") } else { (self.write)(out, row) }
    }

    fn fitting(array: &'a dyn Array, ty: &Type) -> Option<Self> {
        let write = match *ty {
            Type::Unknown | Type::Boolean => {
                let values = array.as_boolean_opt()?;
                Box::new(move |out: &mut String, row| out.push_str(if values.value(row) { "true" } else { "false" }))
            }
            Type::TinyInt => primitive::<Int8Type>(array, |out, value| write_integer(out, value.into()))?,
            Type::SmallInt => primitive::<Int16Type>(array, |out, value| write_integer(out, value.into()))?,
            Type::Integer => primitive::<Int32Type>(array, |out, value| write_integer(out, value.into()))?,
            Type::BigInt => primitive::<Int64Type>(array, write_integer)?,
            Type::Real => primitive::<Float32Type>(array, write_real)?,
            Type::Double => primitive::<Float64Type>(array, write_double)?,
            Type::Decimal(_, s) => primitive::<Decimal128Type>(array, move |out, value| write_decimal(out, value, s))?,
            Type::Varchar(_) | Type::Char(_) | Type::Json => {
                let values = array.as_string_view_opt()?;
                Box::new(move |out: &mut String, row| out.push_str(values.value(row)))
            }
            Type::Varbinary => binary(array, write_hex_pairs)?,
            Type::Uuid => binary(array, write_uuid)?,
            Type::IpAddress => binary(array, write_address)?,
            Type::Date => primitive::<Date32Type>(array, time::write_date)?,
            Type::Time(p) => primitive::<Time64NanosecondType>(array, move |out, t| time::write_time(out, t, p))?,
            Type::TimeTz(p) => primitive::<Decimal128Type>(array, move |out, t| time::write_zoned_time(out, t, p))?,
            Type::Timestamp(p @ ..=time::MICRO_DIGITS) => {
                primitive::<TimestampMicrosecondType>(array, move |out, t| time::write_timestamp(out, t, p))?
            }
            Type::Timestamp(p) => primitive::<Decimal128Type>(array, move |out, t| time::write_wall_clock(out, t, p))?,
            Type::TimestampTz(p) => primitive::<Decimal128Type>(array, move |out, t| time::write_zoned(out, t, p))?,
            Type::IntervalDay => primitive::<Int64Type>(array, time::write_interval_day)?,
            Type::IntervalMonth => primitive::<Int32Type>(array, time::write_interval_month)?,
            Type::Array(ref element) => {
                let lists = array.as_list_opt()?;
                let items = Self::fitting(lists.values(), element)?;
                list(lists, ['[', ']'], move |out, at| items.write(out, at))
            }
            Type::Map(ref key, ref value) => {
                let lists = array.as_list_opt()?;
                let [keys, values] = lists.values().as_struct_opt()?.columns() else { return None };
                let (keys, values) = (Self::fitting(keys, key)?, Self::fitting(values, value)?);
                list(lists, ['{', '}'], move |out, at| {
                    keys.write(out, at);
                    out.push('=');
                    values.write(out, at);
                })
            }
            Type::Row(ref fields) => {
                let columns = array.as_struct_opt()?.columns().iter().zip(fields);
                row(columns
                    .map(|(column, field)| Some((field.name.clone(), Self::fitting(column, &field.ty)?)))
                    .collect::<Option<_>>()?)
            }
        };
        Some(Self { nulls: array.nulls(), write })
    }
}

/// One value, for a message.
pub(crate) fn value(array: &dyn Array, ty: &Type, row: usize) -> Result<String> {
    let mut text = String::new();
    Printer::new(array, ty)?.write(&mut text, row);
    Ok(text)
}

fn primitive<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    write: impl Fn(&mut String, T::Native) + Send + Sync + 'a,
) -> Option<WriteRow<'a>> {
    let values = array.as_primitive_opt::<T>()?.values();
    Some(Box::new(move |out, row| write(out, values[row])))
}

fn binary(array: &dyn Array, write: fn(&mut String, &[u8])) -> Option<WriteRow<'_>> {
    let values = array.as_binary_view_opt()?;
    Some(Box::new(move |out, row| write(out, values.value(row))))
}

fn list<'a>(
    lists: &'a ListArray,
    [open, close]: [char; 2],
    write_item: impl Fn(&mut String, usize) + Send + Sync + 'a,
) -> WriteRow<'a> {
    let offsets = lists.value_offsets();
    Box::new(move |out, row| {
        out.push(open);
        for at in offsets[row]..offsets[row + 1] {
            out.push_str(if at == offsets[row] { "" } else { ", " });
            write_item(out, at as usize);
        }
        out.push(close);
    })
}

fn row(fields: Vec<(Option<String>, Printer<'_>)>) -> WriteRow<'_> {
    Box::new(move |out, row| {
        out.push('{');
        for (at, (name, values)) in fields.iter().enumerate() {
            out.push_str(if at == 0 { "" } else { ", " });
            if let Some(name) = name {
                out.extend([name, "="]);
            }
            values.write(out, row);
        }
        out.push('}');
    })
}

fn write_hex_pairs(out: &mut String, bytes: &[u8]) {
    for (at, byte) in bytes.iter().enumerate() {
        out.push_str(if at == 0 { "" } else { " " });
        data_encoding::HEXLOWER.encode_append(&[*byte], out);
    }
}

fn write_uuid(out: &mut String, bytes: &[u8]) {
    out.push_str(Uuid::from_slice(bytes).unwrap_or_default().hyphenated().encode_lower(&mut Uuid::encode_buffer()));
}

/// An IPv4 address is stored in its IPv6-mapped form.
fn write_address(out: &mut String, bytes: &[u8]) {
    let address = Ipv6Addr::from(<[u8; 16]>::try_from(bytes).unwrap_or_default());
    let _ = write!(out, "{}", address.to_canonical());
}
