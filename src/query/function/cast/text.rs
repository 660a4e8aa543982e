//! Casts to and from text and bytes, other than those of times and JSON.

use std::fmt::Write;
use std::iter::repeat_n;
use std::net::IpAddr;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use uuid::Uuid;

use super::refusal;
use crate::error::{Error, Result};
use crate::query::function::numbers::{Whole, sizes};
use crate::query::function::string::offset;
use crate::query::function::{Args, Kernel, Output, unchecked};
use crate::types::Type;
use crate::types::number::{self, Digits};
use crate::types::text::Printer;

pub(super) fn kernel(from: &Type, to: &Type) -> Option<Kernel> {
    Some(match (from, to) {
        (Type::Varchar(_) | Type::Char(_), Type::Varchar(_) | Type::Char(_)) => resize,
        (Type::Varchar(_), _) => return parser(to),
        (Type::Double, Type::Varchar(_)) => |a| a.write1(|out, value| write_float(a, out, value, write_double)),
        (Type::Real, Type::Varchar(_)) => |a| a.write1(|out, value: f32| write_float(a, out, value.into(), write_real)),
        (Type::Boolean, Type::Varchar(_)) | (Type::Uuid | Type::IpAddress, Type::Varchar(None)) => print,
        (_, Type::Varchar(_)) if from.is_number() => print,
        (Type::Varbinary, Type::Uuid) => |a| a.map1(|bytes| sixteen_bytes(a, bytes)),
        (Type::Varbinary, Type::IpAddress) => |a| {
            a.map1(|bytes: &[u8]| match <[u8; 4]>::try_from(bytes) {
                Ok(short) => Ok(address_bytes(short.into())),
                Err(_) => sixteen_bytes(a, bytes),
            })
        },
        _ => return None,
    })
}

fn parser(to: &Type) -> Option<Kernel> {
    Some(match to {
        Type::Boolean => |a| parse(a, parse_boolean),
        Type::Real => |a| parse(a, number::parse_real),
        Type::Double => |a| parse(a, number::parse_double),
        Type::Decimal(..) => |a| {
            let (precision, scale) = sizes(a.result());
            parse(a, |text| number::parse_decimal(text, precision, scale).ok())
        },
        Type::Varbinary => |a| Ok(Arc::new(a.array(0)?.as_string_view().clone().to_binary_view())),
        Type::Uuid => |a| parse(a, |text| Some(*Uuid::try_parse(text).ok().filter(|_| text.len() == 36)?.as_bytes())),
        Type::IpAddress => |a| parse(a, |text| parse_address(text).map(address_bytes)),
        _ if to.is_integer() => |a| parse(a, |text| Whole::of(a.result(), Some(text.parse().ok()?)).ok()),
        _ => return None,
    })
}

/// `try_cast` is how dirty columns are read, so there a bad value costs no message.
pub(super) fn parse<T: Output>(a: &Args, read: impl Fn(&str) -> Option<T>) -> Result<ArrayRef> {
    a.map1(|text: &str| match read(text) {
        None if !a.lenient() => Err(unreadable(a, text)),
        value => Ok(value),
    })
}

fn unreadable(a: &Args, text: &str) -> Error {
    refusal(a, format_args!("'{text}'")).hint("try_cast gives NULL for such a value")
}

fn parse_boolean(text: &str) -> Option<bool> {
    let is_one_of = |words: [&str; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_one_of(["true", "t", "1"]) { Some(true) } else { is_one_of(["false", "f", "0"]).then_some(false) }
}

/// An IPv6 address may end in a zone, which is dropped.
fn parse_address(text: &str) -> Option<IpAddr> {
    text.split_once('%').filter(|_| text.contains(':')).map_or(text, |(address, _)| address).parse().ok()
}

fn address_bytes(address: IpAddr) -> [u8; 16] {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().octets(),
        IpAddr::V6(address) => address.octets(),
    }
}

fn sixteen_bytes(a: &Args, bytes: &[u8]) -> Result<[u8; 16]> {
    bytes.try_into().map_err(|_| refusal(a, format_args!("{} bytes", bytes.len())))
}

/// Text is cut without a word, and a char padded.
fn resize(a: &Args) -> Result<ArrayRef> {
    let (length, padded) = match *a.result() {
        Type::Char(length) => (length as usize, true),
        Type::Varchar(Some(length)) => (length as usize, false),
        _ => (usize::MAX, false),
    };
    a.write1(|out, text: &str| {
        out.push_str(&text[..offset(text, length)]);
        if padded {
            out.extend(repeat_n(' ', length - out.chars().count()));
        }
        Ok(())
    })
}

pub(super) fn print(a: &Args) -> Result<ArrayRef> {
    let array = a.array(0)?;
    let values = Printer::new(&array, &a.types()[0])?;
    a.write_each(|out, row| {
        if values.is_null(row) {
            return Ok(false);
        }
        values.write(out, row);
        check_length(a, out).map(|()| true)
    })
}

/// Unlike text, a number is never cut to fit.
pub(super) fn check_length(a: &Args, text: &str) -> Result<()> {
    match a.result() {
        Type::Varchar(Some(length)) if text.len() > *length as usize => match &a.types()[0] {
            from if from.is_number() || matches!(from, Type::Date) => Err(refusal(a, text)),
            _ => Err(unchecked(refusal(a, text).message())),
        },
        _ => Ok(()),
    }
}

/// A cast always gives an exponent (`1.5E0`), though a result column does not.
fn write_float(a: &Args, out: &mut String, value: f64, write: fn(&mut String, f64)) -> Result<()> {
    match value {
        0.0 => out.push_str(if value.is_sign_negative() { "-0E0" } else { "0E0" }),
        _ if value.is_finite() => write(out, value),
        _ => number::write_double(out, value),
    }
    check_length(a, out)
}

fn write_double(out: &mut String, value: f64) {
    Digits::of(value).into_iter().for_each(|digits| digits.write_scientific(out));
}

/// The digits that a real prints with, rounded again to seven.
fn write_real(out: &mut String, value: f64) {
    number::write_real(out, value as f32);
    let value = out.parse().unwrap_or(value);
    // In a whole number that fits 64 bits, Java rounds a half upwards rather than to even.
    let value = if value as i64 as f64 == value { value * (1.0 + f64::EPSILON) } else { value };
    out.clear();
    let _ = write!(out, "{value:.6E}");
    let end = out.find('E').unwrap_or(out.len());
    let kept = out[..end].trim_end_matches('0');
    out.replace_range(kept.len() + usize::from(kept.ends_with('.'))..end, "");
}
