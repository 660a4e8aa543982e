//! JSON: Trino's own functions here, the SQL standard's in [`standard`], and both kinds of cast.
//!
//! A `json` value is compact text. These functions take any text too, and most give NULL where it is malformed.

mod construct;
mod copy;
pub(super) mod from_sql;
mod locator;
mod path;
mod reader;
pub(super) mod standard;
pub(super) mod to_sql;
mod tree;

use datafusion::arrow::array::ArrayRef;

use self::copy::{Copier, Style};
use self::locator::Locator;
use self::reader::{Reader, Token};

use super::{Args, Function, Output, invalid, scalar};
use crate::error::{Error, Result};
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    scalar(
        "json_extract_scalar(varchar(x), varchar) -> varchar(x)",
        "The string, number or boolean at a path, as text.",
        extract_scalar,
    ),
    scalar("json_extract_scalar(json, varchar) -> varchar", "", extract_scalar),
    scalar("json_extract(varchar, varchar) -> json", "The JSON at a path such as '$.items[0]'.", extract),
    scalar("json_extract(json, varchar) -> json", "", extract),
    scalar("json_size(varchar, varchar) -> bigint", "How many members or elements the value at a path has.", size),
    scalar("json_size(json, varchar) -> bigint", "", size),
    scalar("json_parse(varchar) -> json", "Reads JSON, and sorts the keys of its objects.", |a| {
        let mut copier = Copier::new(Style::Sorted);
        a.write1(|out, text| copier.whole(text, out).ok_or_else(|| malformed(text)))
    }),
    scalar("json_format(json) -> varchar", "The JSON as text.", |a| a.array(0)),
    scalar("is_json_scalar(varchar) -> boolean", "Whether the JSON is neither an array nor an object.", is_scalar),
    scalar("is_json_scalar(json) -> boolean", "", is_scalar),
    scalar("json_array_length(varchar) -> bigint", "How many elements a JSON array has.", |a| {
        a.map1(|text| Ok(length(text)))
    }),
    scalar("json_array_length(json) -> bigint", "", |a| a.map1(|text| Ok(length(text)))),
    scalar(
        "json_array_get(varchar, bigint) -> json",
        "An element, from 0 or from the end. A string loses its quotes.",
        get,
    ),
    scalar("json_array_get(json, bigint) -> json", "", get),
    scalar("json_array_contains(varchar, bigint) -> boolean", "Whether a JSON array has this element.", contains),
    scalar("json_array_contains(varchar, double) -> boolean", "", contains),
    scalar("json_array_contains(varchar, boolean) -> boolean", "", contains),
    scalar("json_array_contains(varchar, varchar) -> boolean", "", contains),
    scalar("json_array_contains(json, bigint) -> boolean", "", contains),
    scalar("json_array_contains(json, double) -> boolean", "", contains),
    scalar("json_array_contains(json, boolean) -> boolean", "", contains),
    scalar("json_array_contains(json, varchar) -> boolean", "", contains),
];

/// The start of a text that may be long, for a message.
fn excerpt(text: &str) -> String {
    text.char_indices().nth(80).map_or_else(|| text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}

fn malformed(text: &str) -> Error {
    invalid(format!("'{}' is not JSON", excerpt(text)))
}

fn at_path<'a, R: Output>(a: &'a Args, read: impl Fn(Token<'a>, &mut Reader<'a>) -> Option<R>) -> Result<ArrayRef> {
    let mut locators = a.memo(Locator::compile);
    a.map2(|text, path| {
        let mut reader = Reader::new(text);
        Ok(locators.get(path)?.find(&mut reader).and_then(|token| read(token, &mut reader)))
    })
}

fn extract_scalar(a: &Args) -> Result<ArrayRef> {
    at_path(a, |token, _| token.text())
}

fn extract(a: &Args) -> Result<ArrayRef> {
    let (texts, paths, mut locators) = (a.column::<&str>(0)?, a.column::<&str>(1)?, a.memo(Locator::compile));
    let mut copier = Copier::new(Style::Streamed);
    a.write_each(|out, row| {
        let Some((text, path)) = texts.get(row).zip(paths.get(row)) else { return Ok(false) };
        let mut reader = Reader::new(text);
        Ok(locators.get(path)?.find(&mut reader).and_then(|token| copier.value(token, &mut reader, out)).is_some())
    })
}

fn size(a: &Args) -> Result<ArrayRef> {
    at_path(a, |token, reader| reader.count(token))
}

fn is_scalar(a: &Args) -> Result<ArrayRef> {
    a.map1(|text| {
        let mut reader = Reader::new(text);
        let token = reader.token().filter(|token| reader.skip(*token).is_some() && reader.is_done());
        Ok(!matches!(token.ok_or_else(|| malformed(text))?, Token::Array | Token::Object))
    })
}

/// A reader inside the array that the text begins with.
fn in_array(text: &str) -> Option<Reader<'_>> {
    let mut reader = Reader::new(text);
    matches!(reader.token()?, Token::Array).then_some(reader)
}

fn length(text: &str) -> Option<i64> {
    in_array(text)?.count(Token::Array)
}

fn get(a: &Args) -> Result<ArrayRef> {
    let element = |text, index: i64| {
        let index = usize::try_from(if index < 0 { index + length(text)? } else { index }).ok()?;
        let mut reader = in_array(text)?;
        let token = reader.find_element(index)?;
        if !matches!(token, Token::Array | Token::Object) {
            return token.text();
        }
        let mut text = String::new();
        Copier::new(Style::Rebuilt).value(token, &mut reader, &mut text)?;
        Some(text.into())
    };
    a.map2(|text, index| Ok(element(text, index)))
}

fn contains(a: &Args) -> Result<ArrayRef> {
    match a.types()[1] {
        Type::Boolean => a.map2(|text, wanted: bool| {
            Ok(any(text, &|token| matches!(token, Token::Boolean(value) if value == wanted)))
        }),
        Type::BigInt => a.map2(|text, wanted: i64| {
            Ok(any(text, &|token| matches!(token, Token::Integer(digits) if digits.parse() == Ok(wanted))))
        }),
        Type::Double => a.map2(|text, wanted: f64| {
            let is_wanted = |token: Token| matches!(token, Token::Float(number) if number.parse() == Ok(wanted));
            Ok(if wanted.is_finite() { any(text, &is_wanted) } else { Some(false) })
        }),
        _ => a.map2(|text, wanted: &str| Ok(any(text, &|token| matches!(token, Token::Text(text) if text.is(wanted))))),
    }
}

fn any(text: &str, is_wanted: &dyn Fn(Token) -> bool) -> Option<bool> {
    let mut reader = in_array(text)?;
    while let Some(token) = reader.element()? {
        if is_wanted(token) {
            return Some(true);
        }
        reader.skip(token)?;
    }
    Some(false)
}
