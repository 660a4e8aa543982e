//! Rewrites JSON text compactly, as Jackson writes it, without building the value in memory.

use std::borrow::Cow;
use std::ops::Range;

use super::reader::{Quoted, Reader, Token};
use super::tree::{Json, is_basic, java_order, write_string};

/// Keeps its scratch space from one value to the next.
#[derive(Default)]
pub(super) struct Copier<'a> {
    sorts: bool,
    /// The members of the objects that are open: each key, and where the member was written.
    members: Vec<(Cow<'a, str>, Range<usize>)>,
    unsorted: String,
}

impl<'a> Copier<'a> {
    /// Puts keys in order, and keeps the last value of a repeated one, so that equal values have equal text.
    pub fn sorting() -> Self {
        Self { sorts: true, ..Self::default() }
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
            Token::Text(text) => string(text, out),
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
            string(key, out);
            out.push(':');
            self.value(reader.token()?, reader, out)?;
            out.push(',');
            if self.sorts {
                self.members.push((key.decode(), start - body..out.len() - body));
            }
        }
        let members = &mut self.members[first..];
        if !members.is_sorted_by(|a, b| java_order(&a.0, &b.0).is_lt()) {
            members.sort_by(|a, b| java_order(&a.0, &b.0));
            self.unsorted.clear();
            self.unsorted.push_str(&out[body..]);
            out.truncate(body);
            let lasts = members.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last);
            out.extend(lasts.map(|(_, place)| &self.unsorted[place.clone()]));
        }
        self.members.truncate(first);
        close(out, '}');
        Some(())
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

#[inline]
fn string(text: Quoted, out: &mut String) {
    let Some(plain) = text.plain().filter(|plain| is_basic(plain)) else { return write_string(out, &text.decode()) };
    out.push('"');
    out.push_str(plain);
    out.push('"');
}
