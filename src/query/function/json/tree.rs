//! A JSON value in memory, and its compact text as Jackson writes it. Clones are cheap.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt::{self, Write};
use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::reader::{Reader, Token, plain_length};
use crate::types::number::{write_big_decimal, write_double, write_integer};

pub(super) type Member<'a> = (Cow<'a, str>, Json<'a>);

#[derive(Clone)]
pub(super) enum Json<'a> {
    Null,
    /// What the SQL/JSON forms make of an empty text. It is written as `null`, but is no scalar.
    Absent,
    Boolean(bool),
    Integer(i64),
    /// The digits of an integer too large for 64 bits.
    Huge(&'a str),
    /// Any number written with a point or an exponent, so `1.50` comes out as `1.5`.
    Double(f64),
    /// Digits and scale. Only SQL values and the literals of a path are decimals.
    Decimal(i128, u8),
    Text(Cow<'a, str>),
    Array(Rc<Vec<Json<'a>>>),
    Object(Rc<Vec<Member<'a>>>),
}

impl<'a> Json<'a> {
    /// Reads the value that the token begins. A repeated key keeps its first place and its last value.
    #[inline]
    pub fn read(token: Token<'a>, reader: &mut Reader<'a>) -> Option<Self> {
        Some(match token {
            Token::Null => Self::Null,
            Token::Boolean(value) => Self::Boolean(value),
            Token::Integer(digits) => digits.parse().map_or(Self::Huge(digits), Self::Integer),
            Token::Float(text) => Self::Double(text.parse().ok()?),
            Token::Text(text) => Self::Text(text.decode()),
            Token::Array => {
                let mut elements = Vec::new();
                while let Some(token) = reader.element()? {
                    elements.push(Self::read(token, reader)?);
                }
                Self::Array(elements.into())
            }
            Token::Object => {
                let mut members = Vec::new();
                while let Some((key, token)) = reader.member()? {
                    members.push((key.decode(), Self::read(token, reader)?));
                }
                Self::Object(distinct(members).into())
            }
        })
    }

    /// As [`Self::read`], but leaves out every member that is not on the way along these keys.
    pub fn read_along(token: Token<'a>, reader: &mut Reader<'a>, way: &[String]) -> Option<Self> {
        let (Token::Object, Some((wanted, onward))) = (token, way.split_first()) else {
            return Self::read(token, reader);
        };
        let mut last = None;
        while let Some(key) = reader.key()? {
            match key.is(wanted) {
                true => last = Some((key.decode(), Self::read_along(reader.token()?, reader, onward)?)),
                false => reader.pass_value()?,
            }
        }
        Some(Self::Object(Vec::from_iter(last).into()))
    }

    pub fn is_container(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Object(_))
    }

    pub fn is_scalar(&self) -> bool {
        !self.is_container() && !matches!(self, Self::Absent)
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null | Self::Absent => "null",
            Self::Boolean(_) => "boolean",
            Self::Integer(_) | Self::Huge(_) | Self::Double(_) | Self::Decimal(..) => "number",
            Self::Text(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }

    pub fn write(&self, out: &mut String) {
        match self {
            Self::Null | Self::Absent => out.push_str("null"),
            Self::Boolean(value) => out.push_str(if *value { "true" } else { "false" }),
            Self::Integer(value) => write_integer(out, *value),
            Self::Huge(digits) => out.push_str(digits),
            Self::Double(value) => write_bare_if(out, value.is_finite(), |out| write_double(out, *value)),
            Self::Decimal(digits, scale) => write_big_decimal(out, *digits, *scale),
            Self::Text(text) => write_string(out, text),
            Self::Array(elements) => write_all(out, '[', elements.iter(), ']', |out, item| item.write(out)),
            Self::Object(members) => write_all(out, '{', members.iter(), '}', |out, (key, value)| {
                write_string(out, key);
                out.push(':');
                value.write(out);
            }),
        }
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.write(&mut text);
        out.write_str(&text)
    }
}

fn distinct(members: Vec<Member>) -> Vec<Member> {
    const FEW: usize = 16;
    if members.len() < FEW && members.iter().array_combinations().all(|[a, b]| a.0 != b.0) {
        return members;
    }
    members.into_iter().collect::<IndexMap<_, _>>().into_iter().collect()
}

/// Java compares strings by their UTF-16 units.
pub(super) fn java_order(a: &str, b: &str) -> Ordering {
    if a.is_ascii() { a.cmp(b) } else { a.encode_utf16().cmp(b.encode_utf16()) }
}

pub(super) fn write_all<T>(
    out: &mut String,
    open: char,
    items: impl IntoIterator<Item = T>,
    close: char,
    mut write: impl FnMut(&mut String, T),
) {
    out.push(open);
    for (at, item) in items.into_iter().enumerate() {
        if at > 0 {
            out.push(',');
        }
        write(out, item);
    }
    out.push(close);
}

/// What JSON has no word for, such as NaN or a date, is quoted.
pub(super) fn write_bare_if(out: &mut String, is_bare: bool, write: impl FnOnce(&mut String)) {
    let quote = if is_bare { "" } else { "\"" };
    out.push_str(quote);
    write(out);
    out.push_str(quote);
}

/// Whether every character is in the basic plane.
#[inline]
pub(super) fn is_basic(text: &str) -> bool {
    text.is_ascii() || text.bytes().all(|byte| byte < 0xF0)
}

/// A character beyond the basic plane becomes two escapes.
pub(super) fn write_string(out: &mut String, text: &str) {
    write_quoted(out, text, |character| character.len_utf16() > 1);
}

/// `is_escaped` is asked only about characters beyond the basic plane.
pub(super) fn write_quoted(out: &mut String, text: &str, is_escaped: fn(char) -> bool) {
    out.push('"');
    if is_basic(text) && plain_length(text.as_bytes()) == text.len() {
        out.push_str(text);
        return out.push('"');
    }
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\u{8}' => out.push_str("\\b"),
            '\u{C}' => out.push_str("\\f"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if character < ' ' || is_escaped(character) => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    let _ = write!(out, "\\u{unit:04X}");
                }
            }
            _ => out.push(character),
        }
    }
    out.push('"');
}
