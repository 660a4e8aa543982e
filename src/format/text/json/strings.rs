//! The text that a JSON string stands for, and back.

use super::syntax::Json;
use crate::format::text::span::Span;

/// A key or a scalar, without its quotes.
pub(crate) enum Content {
    Plain(Span),
    /// It may hold escapes.
    Escaped(Span),
    /// It had no quotes.
    Bare(Span),
}

impl Json<'_> {
    /// Whether a token is in double quotes, and stands for just what lies between them.
    #[inline(always)]
    pub fn is_plain_string(&self, token: Span) -> bool {
        self.byte(token.start as usize) == b'"' && self.next_stop(token.start as usize + 1) + 1 == token.end as usize
    }

    #[inline(always)]
    pub fn content(&self, token: Span) -> Content {
        match self.byte(token.start as usize) {
            b'"' if self.is_plain_string(token) => Content::Plain(token.inside()),
            b'"' | b'\'' => Content::Escaped(token.inside()),
            _ => Content::Bare(token),
        }
    }

    /// The bytes of a value, less any quotes.
    #[inline(always)]
    pub fn bare_or_inside(&self, token: Span) -> &[u8] {
        if matches!(self.byte(token.start as usize), b'"' | b'\'') { token.inside() } else { token }.of(self.bytes)
    }

    /// Appends the text of a key or a scalar.
    pub fn write_content(&self, token: Span, out: &mut Vec<u8>) {
        match self.content(token) {
            Content::Plain(span) | Content::Bare(span) => out.extend_from_slice(span.of(self.bytes)),
            Content::Escaped(span) => self.unescape(span, out),
        }
    }

    /// Appends the text that the inside of a string stands for.
    pub fn unescape(&self, inside: Span, out: &mut Vec<u8>) {
        let (mut at, end) = (inside.start as usize, inside.end as usize);
        while at < end {
            let stop = self.next_stop(at).min(end);
            let (length, filled) = (stop - at, out.len() + stop - at);
            match self.ahead::<32>(at) {
                // Copying a fixed size needs no call.
                Some(window) if length <= window.len() => out.extend_from_slice(window),
                _ => out.extend_from_slice(Span::new(at, stop).of(self.bytes)),
            }
            out.truncate(filled);
            at = stop + push_stop(Span::new(stop, end).of(self.bytes), out);
        }
    }

    #[inline(always)]
    pub fn is_null(&self, value: Span) -> bool {
        value.is_null()
            || self.byte(value.start as usize) | 0x20 == b'n' && value.of(self.bytes).eq_ignore_ascii_case(b"null")
    }
}

/// Appends what the escape or the other stop at the start of some text stands for, and gives its length.
#[inline(always)]
fn push_stop(text: &[u8], out: &mut Vec<u8>) -> usize {
    const MEANINGS: [u8; 256] = {
        let (mut meanings, mut byte) = ([0; 256], 0);
        while byte < 256 {
            meanings[byte] = match byte as u8 {
                b'a' => 0x07,
                b'b' => 0x08,
                b'f' => 0x0c,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' | b'v' => b'\t',
                other => other,
            };
            byte += 1;
        }
        meanings
    };
    let (byte, length) = match *text {
        [] | [b'\\'] => return 1,
        [b'\\', b'u', ..] if let Some(unit) = code_unit(text) => {
            let low = std::iter::once_with(|| text.get(6..).and_then(code_unit)).flatten();
            let pair = || char::decode_utf16([unit].into_iter().chain(low)).next()?.ok();
            // Java writes half of a surrogate pair as a question mark.
            let character = char::from_u32(unit.into()).or_else(pair).unwrap_or('?');
            out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            return 6 * character.len_utf16();
        }
        [b'\\', escaped, ..] => (MEANINGS[usize::from(escaped)], 2),
        [other, ..] => (other, 1),
    };
    out.push(byte);
    length
}

/// The value of a leading `\uXXXX`.
fn code_unit(text: &[u8]) -> Option<u16> {
    let digits = text.strip_prefix(b"\\u")?.first_chunk::<4>()?;
    digits.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
}

/// Appends a string with its quotes.
pub(crate) fn quote(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for piece in text.split_inclusive(|byte| matches!(byte, b'"' | b'\\' | ..b' ')) {
        let Some((last, plain)) = piece.split_last() else { continue };
        out.extend_from_slice(plain);
        match last {
            b'"' | b'\\' => out.extend([b'\\', *last]),
            0x08 => out.extend(b"\\b"),
            0x0c => out.extend(b"\\f"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            b'\t' => out.extend(b"\\t"),
            ..b' ' => out.extend(format!("\\u{last:04x}").bytes()),
            _ => out.push(*last),
        }
    }
    out.push(b'"');
}
