//! Rewrites JSON text compactly, as Jackson writes it, without building the value in memory.

use std::borrow::Cow;
use std::ops::Range;

use indexmap::IndexMap;

use super::reader::{Quoted, Reader, Token};
use super::tree::{Json, is_basic, java_order, write_quoted, write_string};

/// Trino writes JSON in three ways.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Style {
    /// Every member stays where it is.
    #[default]
    Streamed,
    /// Keys are put in order and a repeated one keeps its last value, so that equal values have equal text.
    Sorted,
    /// A repeated key keeps its first place and its last value. Characters beyond the basic plane are not escaped.
    Rebuilt,
}

/// Keeps its scratch space from one value to the next.
#[derive(Default)]
pub(super) struct Copier<'a> {
    style: Style,
    /// The members of the objects that are open: each key, and where the member was written.
    members: Vec<(Cow<'a, str>, Range<usize>)>,
    unsorted: String,
}

impl<'a> Copier<'a> {
    pub fn new(style: Style) -> Self {
        Self { style, ..Self::default() }
    }

    /// Writes a text's one value, which only blanks may follow.
    pub fn whole(&mut self, text: &'a str, out: &mut String) -> Option<()> {
        let mut reader = Reader::new(text);
        self.members.clear();
        self.value(reader.token()?, &mut reader, out).filter(|()| reader.is_done())
    }

    /// Writes the value that the token begins.
    #[inline]
    pub fn value(&mut self, token: Token<'a>, reader: &mut Reader<'a>, out: &mut String) -> Option<()> {
        match token {
            Token::Array => self.array(reader, out)?,
            Token::Object => self.object(reader, out)?,
            Token::Text(text) => self.string(text, out),
            Token::Integer(digits) if digits != "-0" => out.push_str(digits),
            scalar => Json::read(scalar, reader)?.write(out),
        }
        Some(())
    }

    fn array(&mut self, reader: &mut Reader<'a>, out: &mut String) -> Option<()> {
        out.push('[');
        while let Some(element) = reader.element()? {
            self.value(element, reader, out)?;
            out.push(',');
        }
        close(out, ']');
        Some(())
    }

    fn object(&mut self, reader: &mut Reader<'a>, out: &mut String) -> Option<()> {
        out.push('{');
        let (first, body) = (self.members.len(), out.len());
        while let Some(key) = reader.key()? {
            let start = out.len();
            self.string(key, out);
            out.push(':');
            self.value(reader.token()?, reader, out)?;
            out.push(',');
            if self.style != Style::Streamed {
                self.members.push((key.decode(), start - body..out.len() - body));
            }
        }
        let members = &mut self.members[first..];
        if !members.is_sorted_by(|a, b| java_order(&a.0, &b.0).is_lt()) {
            self.unsorted.clear();
            self.unsorted.push_str(&out[body..]);
            out.truncate(body);
            let written = |place: &Range<usize>| &self.unsorted[place.clone()];
            if self.style == Style::Sorted {
                members.sort_by(|a, b| java_order(&a.0, &b.0));
                out.extend(
                    members.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last).map(|(_, place)| written(place)),
                );
            } else {
                out.extend(
                    members.iter().map(|(key, place)| (key, written(place))).collect::<IndexMap<_, _>>().into_values(),
                );
            }
        }
        self.members.truncate(first);
        close(out, '}');
        Some(())
    }

    #[inline]
    fn string(&self, text: Quoted, out: &mut String) {
        match text.plain().filter(|plain| is_basic(plain)) {
            Some(plain) => {
                out.push('"');
                out.push_str(plain);
                out.push('"');
            }
            None if self.style == Style::Rebuilt => write_quoted(out, &text.decode(), |_| false),
            None => write_string(out, &text.decode()),
        }
    }
}

/// The bracket takes the place of the last part's comma.
#[inline]
fn close(out: &mut String, bracket: char) {
    if out.ends_with(',') {
        out.pop();
    }
    out.push(bracket);
}
