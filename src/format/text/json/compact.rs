//! The text that a `string` column gets for a JSON value that is no string.
//!
//! Blanks go and escapes become the shortest. OpenX also respells numbers as Java's `BigDecimal` prints them, and keeps
//! only the last of an object's members with one key.

use std::ops::Range;

use super::strings::{Content, quote};
use super::syntax::{End, Json};
use crate::format::text::span::{Span, Text};
use crate::format::text::value::radix_integer;

pub(super) struct Compactor<'a> {
    json: Json<'a>,
    /// The members written so far of each object still open.
    members: Vec<Written>,
    scratch: Vec<u8>,
}

#[derive(Clone)]
struct Written {
    key: Range<usize>,
    /// After the comma that follows the value.
    end: usize,
}

impl<'a> Compactor<'a> {
    pub fn new(json: Json<'a>) -> Self {
        Self { json, members: Vec::new(), scratch: Vec::new() }
    }

    /// Appends the value at a position. Its depth has been checked.
    pub fn write(&mut self, at: usize, out: &mut Vec<u8>) -> End {
        let json = self.json;
        let (end, close) = match json.byte(at) {
            b'{' => (self.write_members(at, out)?, b'}'),
            b'[' => {
                out.push(b'[');
                let end = json.elements(at, 0, |element| {
                    let end = element.map_or(Ok(0), |at| self.write(at, out));
                    out.extend(if element.is_some() { b",".as_slice() } else { b"null," });
                    end
                });
                (end?, b']')
            }
            _ => {
                let token = Span::new(at, json.value(at, 0)?);
                match json.content(token) {
                    Content::Bare(word) if json.lenient => match canonical(word.of(json.bytes)) {
                        Canonical::Same => out.extend(word.of(json.bytes)),
                        Canonical::Other(text) => out.extend(text.bytes()),
                        Canonical::Word => self.write_string(token, out),
                    },
                    Content::Bare(word) => out.extend(word.of(json.bytes)),
                    _ => self.write_string(token, out),
                }
                return Ok(token.end as usize);
            }
        };
        out.pop_if(|last| *last == b',');
        out.push(close);
        Ok(end)
    }

    fn write_members(&mut self, open: usize, out: &mut Vec<u8>) -> End {
        let (json, first) = (self.json, self.members.len());
        out.push(b'{');
        let start = out.len();
        let end = json.members(open, 0, |member| {
            let key_start = out.len();
            self.write_string(member.key, out);
            let key = key_start..out.len();
            out.push(b':');
            let end = self.write(member.value, out)?;
            out.push(b',');
            self.members.push(Written { key, end: out.len() });
            Ok(end)
        })?;
        let members = &mut self.members[first..];
        let key = |member: &Written| &out[member.key.clone()];
        members.sort_by(|a, b| a.key.len().cmp(&b.key.len()).then_with(|| key(a).cmp(key(b))));
        if json.lenient && members.windows(2).any(|pair| key(&pair[0]) == key(&pair[1])) {
            let mut last: Vec<_> = members.chunk_by(|a, b| key(a) == key(b)).filter_map(<[_]>::last).collect();
            last.sort_by_key(|member| member.end);
            let kept: Vec<u8> = last.iter().flat_map(|member| &out[member.key.start..member.end]).copied().collect();
            out.splice(start.., kept);
        }
        self.members.truncate(first);
        Ok(end)
    }

    fn write_string(&mut self, token: Span, out: &mut Vec<u8>) {
        let (json, start) = (self.json, out.len());
        match json.content(token) {
            Content::Plain(_) => out.extend(token.of(json.bytes)),
            Content::Bare(word) => quote(word.of(json.bytes), out),
            Content::Escaped(inside) => {
                self.scratch.clear();
                json.unescape(inside, &mut self.scratch);
                quote(&self.scratch, out);
            }
        }
        // OpenX keeps `</script>` from ending a web page's script.
        if json.lenient && out[start..].contains(&b'<') {
            let escaped = String::from_utf8_lossy(&out[start..]).replace("</", "<\\/");
            out.splice(start.., escaped.bytes());
        }
    }
}

/// OpenX's spelling of a value that has no quotes.
pub(super) fn canonical_span(text: &mut Text, word: Span) -> Span {
    match canonical(text.get(word)) {
        Canonical::Other(spelling) => text.rewrite(word.start, |out| out.extend(spelling.bytes())),
        Canonical::Same | Canonical::Word => word,
    }
}

enum Canonical {
    Same,
    Other(String),
    /// It is no number, truth value or null, so it counts as a string.
    Word,
}

fn canonical(word: &[u8]) -> Canonical {
    let is_digits = |digits: &[u8]| !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
    let unsigned = word.strip_prefix(b"-").unwrap_or(word);
    let is_plain = matches!(unsigned, [b'1'..=b'9', ..] | [b'0', b'.', b'1'..=b'9', ..])
        && unsigned.splitn(2, |byte| *byte == b'.').all(is_digits);
    if is_plain || matches!(word, b"0" | b"true" | b"false" | b"null") {
        return Canonical::Same;
    }
    let word = String::from_utf8_lossy(word).to_lowercase();
    let number = || radix_integer(&word).map(|number| number.to_string()).or_else(|| big_decimal(&word));
    if matches!(&*word, "true" | "false" | "null") { Some(word) } else { number() }
        .map_or(Canonical::Word, Canonical::Other)
}

/// A number as `BigDecimal.toString` gives it: with an exponent if it had a positive one, or is very small.
fn big_decimal(text: &str) -> Option<String> {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let written = [whole, fraction].concat();
    if written.is_empty() || !written.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let digits = Some(written.trim_start_matches('0')).filter(|digits| !digits.is_empty()).unwrap_or("0");
    let sign = if mantissa.starts_with('-') && digits != "0" { "-" } else { "" };
    let scale = fraction.len() as i64 - i64::from(exponent.parse::<i32>().ok()?);
    let magnitude = digits.len() as i64 - 1 - scale;
    let with_point = |digits: &str, before: usize| match digits.split_at(before) {
        (whole, "") => format!("{sign}{whole}"),
        (whole, fraction) => format!("{sign}{whole}.{fraction}"),
    };
    Some(match magnitude {
        _ if scale < 0 || magnitude < -6 => format!("{}E{magnitude:+}", with_point(digits, 1)),
        0.. => with_point(digits, magnitude as usize + 1),
        _ => with_point(&format!("{}{digits}", "0".repeat(magnitude.unsigned_abs() as usize)), 1),
    })
}
