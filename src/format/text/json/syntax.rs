//! JSON's grammar, strict as Hive's SerDe has it or lenient as OpenX's: checks a value and finds where it ends.
//!
//! Nothing is built. Strings are crossed by their [`Stops`], so their bytes are never looked at one by one.

use crate::format::text::kernel::Stops;
use crate::format::text::span::{Span, line_end};

/// How deep arrays and objects may nest.
pub(crate) const MAX_DEPTH: usize = 500;

/// Where and why some text is not JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Broken {
    pub at: u32,
    pub flaw: Flaw,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    NoObject,
    NoValue,
    NoKey,
    NoColon,
    OpenObject,
    OpenArray,
    OpenString,
    OpenComment,
    BadEscape,
    BadLiteral,
    TooDeep,
}

impl Flaw {
    #[cold]
    pub fn at<T>(self, at: usize) -> Result<T, Broken> {
        Err(Broken { at: at as u32, flaw: self })
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::NoObject => "an object should start here",
            Self::NoValue => "a value is missing",
            Self::NoKey => "a key is missing",
            Self::NoColon => "`:` is missing after a key",
            Self::OpenObject => "`,` or `}` is missing",
            Self::OpenArray => "`,` or `]` is missing",
            Self::OpenString => "a string is not closed, or holds a control character",
            Self::OpenComment => "a comment is not closed",
            Self::BadEscape => "a backslash starts no valid escape",
            Self::BadLiteral => "a value is neither quoted, a number, true, false nor null",
            Self::TooDeep => "arrays and objects nest more than 500 deep",
        }
    }
}

/// The position after a value.
pub(crate) type End = Result<usize, Broken>;

/// A key, and the start of its value.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    /// With its quotes, if it has any.
    pub key: Span,
    /// Whether the key is just what lies between two double quotes.
    pub is_plain: bool,
    pub value: usize,
    /// If the value is a string: a position in it, not past its first stop.
    resume: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Json<'a> {
    pub bytes: &'a [u8],
    stops: &'a [u8],
    /// Allows single quotes or none, comments, `;` for `,`, `=` or `=>` for `:`, and gaps in arrays.
    pub lenient: bool,
    /// Whether a line break is a blank like any other.
    pub multiline: bool,
}

impl<'a> Json<'a> {
    pub fn new(bytes: &'a [u8], stops: &'a Stops, lenient: bool, multiline: bool) -> Self {
        Self { bytes, stops: stops.bits(), lenient, multiline }
    }

    /// Past the end, every byte is a line feed.
    #[inline(always)]
    pub fn byte(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(b'\n')
    }

    #[inline(always)]
    fn has_pair(&self, at: usize, pair: &[u8; 2]) -> bool {
        self.ahead(at) == Some(pair)
    }

    /// So many bytes from a position on, if the block has them.
    #[inline(always)]
    pub fn ahead<const N: usize>(&self, at: usize) -> Option<&'a [u8; N]> {
        // Blocks are short, and saying so spares a test for overflow.
        let at = at as u32 as usize;
        self.bytes.get(at..at + N)?.first_chunk()
    }

    /// The first quote, backslash or control character from a position on.
    #[inline(always)]
    pub fn next_stop(&self, from: usize) -> usize {
        Stops::next(self.stops, from)
    }

    /// Whether a string with no escapes lies here, and is so long with its quotes: from 2 to [`Stops::WINDOW`].
    #[inline(always)]
    pub fn has_string_of(&self, length: usize, at: usize) -> bool {
        let quotes = 1 | 1 << (length - 1);
        Stops::window(self.stops, at) & ((1 << length) - 1) == quotes
            && self.byte(at) == b'"'
            && self.byte(at + length - 1) == b'"'
    }

    /// The first position that holds neither a blank nor a comment.
    #[inline(always)]
    pub fn token(&self, at: usize) -> End {
        match self.byte(at) {
            b'"' | b'0'.. => Ok(at),
            _ => self.token_slowly(at),
        }
    }

    fn token_slowly(&self, mut at: usize) -> End {
        loop {
            at = match (self.byte(at), self.byte(at + 1)) {
                (b' ' | b'\t', _) => at + 1,
                (b'\n' | b'\r', _) if self.multiline && at < self.bytes.len() => at + 1,
                (b'#', _) | (b'/', b'/') if self.lenient => line_end(self.bytes, at).0,
                (b'/', b'*') if self.lenient => self.comment(at + 2)?,
                _ => return Ok(at),
            };
        }
    }

    fn comment(&self, mut at: usize) -> End {
        while !self.has_pair(at, b"*/") {
            if at >= self.bytes.len() || !self.multiline && matches!(self.byte(at), b'\n' | b'\r') {
                return Flaw::OpenComment.at(at);
            }
            at += 1;
        }
        Ok(at + 2)
    }

    /// Crosses the value that starts at a position.
    pub fn value(&self, at: usize, depth: usize) -> End {
        match self.byte(at) {
            b'"' => self.string(at + 1),
            b'{' => self.members(at, depth, |member| self.member_value(member, depth)),
            b'[' => self.elements(at, depth, |at| at.map_or(Ok(0), |at| self.value(at, depth + 1))),
            b'\'' if self.lenient => self.single_quoted(at + 1),
            _ => self.literal(at),
        }
    }

    /// As [`Json::value`], with no call for a string that has no escapes.
    #[inline(always)]
    pub fn likely_string(&self, at: usize, depth: usize) -> End {
        if self.byte(at) != b'"' {
            return self.likely_number(at, depth);
        }
        let stop = self.next_stop(at + 1);
        if self.byte(stop) == b'"' { Ok(stop + 1) } else { self.string(stop) }
    }

    /// Crosses the value of a member of an object at this depth.
    #[inline(always)]
    pub fn member_value(&self, member: Member, depth: usize) -> End {
        match self.byte(member.value) {
            b'"' if self.byte(member.resume) == b'"' => Ok(member.resume + 1),
            b'"' => self.string(member.resume),
            _ => self.likely_number(member.value, depth + 1),
        }
    }

    /// As [`Json::value`], with no call for a member's number that has neither sign nor exponent.
    #[inline(always)]
    fn likely_number(&self, at: usize, depth: usize) -> End {
        let mut end = match self.byte(at) {
            b'1'..=b'9' => self.digits(at),
            b'0' => at + 1,
            _ => return self.value(at, depth),
        };
        if self.byte(end) == b',' {
            return Ok(end);
        } else if self.byte(end) == b'.' && self.byte(end + 1).is_ascii_digit() {
            end = self.digits(end + 1);
        }
        if matches!(self.byte(end), b',' | b'}') { Ok(end) } else { self.literal(at) }
    }

    /// Crosses an object. `visit` crosses each member's value.
    #[inline(always)]
    pub fn members(&self, open: usize, depth: usize, mut visit: impl FnMut(Member) -> End) -> End {
        if depth >= MAX_DEPTH {
            return Flaw::TooDeep.at(open);
        }
        let mut at = self.token(open + 1)?;
        if self.byte(at) == b'}' {
            return Ok(at + 1);
        }
        let mut is_quoted = self.byte(at) == b'"';
        loop {
            let end = visit(self.member(at, is_quoted)?)?;
            if self.has_pair(end, b",\"") {
                (at, is_quoted) = (end + 1, true);
            } else if self.has_pair(end, b", ") && self.byte(end + 2) == b'"' {
                (at, is_quoted) = (end + 2, true);
            } else {
                at = self.token(end)?;
                match self.byte(at) {
                    b'}' => return Ok(at + 1),
                    b',' => {}
                    b';' if self.lenient => {}
                    _ => return Flaw::OpenObject.at(at),
                }
                at = self.token(at + 1)?;
                is_quoted = self.byte(at) == b'"';
            }
        }
    }

    /// One window of stops usually shows the end of the key and both ends of a string after it.
    #[inline(always)]
    fn member(&self, at: usize, is_quoted: bool) -> Result<Member, Broken> {
        let window = Stops::window(self.stops, at + 1);
        let key_end = at + 1 + window.trailing_zeros() as usize;
        if is_quoted && window != 0 && self.has_pair(key_end, b"\":") {
            let key = Span::new(at, key_end + 1);
            let value = if self.byte(key_end + 2) == b'"' {
                key_end + 2
            } else if self.has_pair(key_end + 2, b" \"") {
                key_end + 3
            } else {
                let value = self.token(key_end + 2)?;
                return Ok(Member { key, is_plain: true, value, resume: value + 1 });
            };
            let after_key = window & (window - 1);
            let in_value = after_key & after_key.wrapping_sub(1);
            let resume = if in_value == 0 { value + 1 } else { at + 1 + in_value.trailing_zeros() as usize };
            return Ok(Member { key, is_plain: true, value, resume });
        }
        self.member_slowly(at)
    }

    fn member_slowly(&self, at: usize) -> Result<Member, Broken> {
        let key_end = match self.byte(at) {
            b'"' => self.string(at + 1)?,
            b'\'' if self.lenient => self.single_quoted(at + 1)?,
            byte if self.lenient && !ends_literal(byte) => self.literal(at)?,
            _ => return Flaw::NoKey.at(at),
        };
        let colon = self.token(key_end)?;
        let value = self.token(match self.byte(colon) {
            b':' => colon + 1,
            b'=' if self.lenient => colon + 1 + usize::from(self.byte(colon + 1) == b'>'),
            _ => return Flaw::NoColon.at(colon),
        })?;
        Ok(Member { key: Span::new(at, key_end), is_plain: false, value, resume: value + 1 })
    }

    /// Crosses an array. `visit` crosses each element; for a gap, which stands for null, its result is not used.
    #[inline(always)]
    pub fn elements(&self, open: usize, depth: usize, mut visit: impl FnMut(Option<usize>) -> End) -> End {
        if depth >= MAX_DEPTH {
            return Flaw::TooDeep.at(open);
        }
        let mut at = self.token(open + 1)?;
        if self.byte(at) == b']' {
            return Ok(at + 1);
        }
        loop {
            let is_gap = self.lenient && matches!(self.byte(at), b',' | b';' | b']');
            let end = visit((!is_gap).then_some(at))?;
            if !is_gap {
                at = if self.byte(end) == b',' { end } else { self.token(end)? };
            }
            match self.byte(at) {
                b']' => return Ok(at + 1),
                b',' => {}
                b';' if self.lenient => {}
                _ => return Flaw::OpenArray.at(at),
            }
            at = self.token(at + 1)?;
        }
    }

    fn string(&self, mut at: usize) -> End {
        loop {
            at = self.next_stop(at);
            if self.byte(at) == b'"' {
                return Ok(at + 1);
            }
            match self.byte(at) {
                b'\\' => at = self.escape(at)?,
                b'\n' | b'\r' => return Flaw::OpenString.at(at),
                _ if self.lenient => at += 1,
                _ => return Flaw::OpenString.at(at),
            }
        }
    }

    fn single_quoted(&self, mut at: usize) -> End {
        loop {
            match self.byte(at) {
                b'\'' => return Ok(at + 1),
                b'\\' => at = self.escape(at)?,
                b'\n' | b'\r' => return Flaw::OpenString.at(at),
                _ => at += 1,
            }
        }
    }

    #[inline(always)]
    fn escape(&self, at: usize) -> End {
        match self.byte(at + 1) {
            escaped if self.lenient && escaped != b'u' && escaped >= b' ' => Ok(at + 2),
            b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Ok(at + 2),
            b'u' if (2..6).all(|digit| self.byte(at + digit).is_ascii_hexdigit()) => Ok(at + 6),
            b'u' | b'\n' | b'\r' => Flaw::BadEscape.at(at),
            _ if self.lenient => Ok(at + 2),
            _ => Flaw::BadEscape.at(at),
        }
    }

    /// Crosses a number or a bare word.
    fn literal(&self, at: usize) -> End {
        let digits = self.digits(at);
        let is_integer = digits > at && (self.byte(at) != b'0' || digits == at + 1);
        let mut end = digits;
        if is_integer && self.byte(end) == b'.' && self.byte(end + 1).is_ascii_digit() {
            end = self.digits(end + 1);
        }
        if is_integer && ends_literal(self.byte(end)) {
            return Ok(end);
        }
        while !ends_literal(self.byte(end)) {
            end += 1;
        }
        match Span::new(at, end).of(self.bytes) {
            [] => Flaw::NoValue.at(at),
            word if self.lenient || is_strict_literal(word) => Ok(end),
            _ => Flaw::BadLiteral.at(end),
        }
    }

    /// Crosses digits eight at a time, so that the length of a number costs no mispredicted branch.
    #[inline(always)]
    fn digits(&self, mut at: usize) -> usize {
        while let Some(word) = self.ahead(at) {
            let values = u64::from_le_bytes(*word) ^ u64::from_le_bytes([b'0'; 8]);
            let others = (values.wrapping_add(u64::from_le_bytes([0x76; 8])) | values) & u64::from_le_bytes([0x80; 8]);
            if others != 0 {
                return at + others.trailing_zeros() as usize / 8;
            }
            at += 8;
        }
        at + self.bytes.iter().skip(at).take_while(|byte| byte.is_ascii_digit()).count()
    }
}

#[inline(always)]
fn ends_literal(byte: u8) -> bool {
    const ENDS: [bool; 256] = {
        let (mut ends, mut bytes) = ([false; 256], b" \r\n\t\x0c{}[]/\\:,=;#".as_slice());
        while let [byte, rest @ ..] = bytes {
            ends[*byte as usize] = true;
            bytes = rest;
        }
        ends
    };
    ENDS[usize::from(byte)]
}

fn is_strict_literal(word: &[u8]) -> bool {
    /// What follows one or more digits.
    fn after_digits(text: &[u8]) -> Option<&[u8]> {
        let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        text.get(count..).filter(|_| count > 0)
    }
    let after_number = || {
        let unsigned = word.strip_prefix(b"-").unwrap_or(word);
        let rest = unsigned.strip_prefix(b"0").or_else(|| after_digits(unsigned))?;
        match rest.strip_prefix(b".").map_or(Some(rest), after_digits)? {
            [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => after_digits(exponent),
            rest => Some(rest),
        }
    };
    matches!(word, b"true" | b"false" | b"null") || after_number() == Some(&[])
}
