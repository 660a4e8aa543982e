//! Reads strict JSON token by token, with no allocation. `None` means that the text is malformed.
//!
//! Like Jackson, which Trino uses, it looks no further than it is asked to, so a value before a fault is still found.

use std::borrow::Cow;

/// Jackson's limit on nesting.
const MAX_DEPTH: u32 = 1000;

/// A scalar, or the opening of a container.
#[derive(Clone, Copy)]
pub(super) enum Token<'a> {
    Null,
    Boolean(bool),
    Integer(&'a str),
    /// A number with a point or an exponent.
    Float(&'a str),
    Text(Quoted<'a>),
    Array,
    Object,
}

impl<'a> Token<'a> {
    /// A number keeps its spelling. `null` and containers have no text.
    #[inline]
    pub fn text(self) -> Option<Cow<'a, str>> {
        match self {
            Self::Boolean(value) => Some(if value { "true" } else { "false" }.into()),
            Self::Integer(text) | Self::Float(text) => Some(text.into()),
            Self::Text(text) => Some(text.decode()),
            Self::Null | Self::Array | Self::Object => None,
        }
    }
}

/// What stands between two quotes. Its escapes are known to be sound.
#[derive(Clone, Copy)]
pub(super) struct Quoted<'a> {
    raw: &'a str,
    has_escapes: bool,
}

impl<'a> Quoted<'a> {
    #[inline]
    pub fn is(self, text: &str) -> bool {
        if self.has_escapes { self.unescaped() == text } else { self.raw == text }
    }

    #[inline]
    pub fn decode(self) -> Cow<'a, str> {
        if self.has_escapes { self.unescaped().into() } else { self.raw.into() }
    }

    /// The text, if it has no escapes.
    #[inline]
    pub fn plain(self) -> Option<&'a str> {
        (!self.has_escapes).then_some(self.raw)
    }

    /// Half of a surrogate pair becomes `?`, as it does when Java encodes it.
    fn unescaped(self) -> String {
        let (mut text, mut rest) = (String::with_capacity(self.raw.len()), self.raw);
        while let Some(at) = rest.find('\\') {
            text.push_str(&rest[..at]);
            rest = &rest[at..];
            let units = std::iter::from_fn(|| {
                let (unit, length) = escape(rest.as_bytes())?;
                rest = &rest[length..];
                Some(unit)
            });
            text.extend(char::decode_utf16(units).map(|character| character.unwrap_or('?')));
        }
        text + rest
    }
}

/// The UTF-16 unit and the length of the escape that the text begins with.
fn escape(text: &[u8]) -> Option<(u16, usize)> {
    let byte = match text.strip_prefix(b"\\")?.first()? {
        b'u' => {
            let unit =
                text.get(2..6)?.iter().try_fold(0, |unit, digit| Some(unit * 16 + char::from(*digit).to_digit(16)?))?;
            return Some((unit as u16, 6));
        }
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        byte @ (b'"' | b'\\' | b'/') => *byte,
        _ => return None,
    };
    Some((byte.into(), 2))
}

/// How many bytes come before the first quote, backslash or control character. Looks at eight at a time.
#[inline(always)]
pub(super) fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xFF;
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES * 0x80);
    let (words, tail) = bytes.as_chunks::<8>();
    for (at, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let found =
            below(word, 0x20) | below(word ^ (ONES * u64::from(b'"')), 1) | below(word ^ (ONES * u64::from(b'\\')), 1);
        if found != 0 {
            return at * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|byte| !matches!(byte, ..0x20 | b'"' | b'\\')).count()
}

pub(super) struct Reader<'a> {
    text: &'a str,
    at: usize,
    depth: u32,
    /// Whether a container has just opened, so that no comma is due.
    is_first: bool,
}

impl<'a> Reader<'a> {
    /// A byte order mark is passed over.
    pub fn new(text: &'a str) -> Self {
        Self { text: text.strip_prefix('\u{FEFF}').unwrap_or(text), at: 0, depth: 0, is_first: false }
    }

    /// Zero, which JSON has nowhere, stands for the end.
    #[inline]
    fn byte(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    #[inline]
    fn peek(&mut self) -> u8 {
        loop {
            let byte = self.byte();
            if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\n' | b'\r') {
                return byte;
            }
            self.at += 1;
        }
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Option<()> {
        (self.peek() == byte).then(|| self.at += 1)
    }

    /// Whether only blanks are left.
    pub fn is_done(&mut self) -> bool {
        self.peek() == 0 && self.at == self.text.len()
    }

    #[inline]
    pub fn token(&mut self) -> Option<Token<'a>> {
        match self.peek() {
            b'"' => self.string().map(Token::Text),
            b'-' | b'0'..=b'9' => self.number(),
            b'[' => self.open(Token::Array),
            b'{' => self.open(Token::Object),
            b't' => self.word("true", Token::Boolean(true)),
            b'f' => self.word("false", Token::Boolean(false)),
            _ => self.word("null", Token::Null),
        }
    }

    fn open(&mut self, token: Token<'a>) -> Option<Token<'a>> {
        (self.at, self.depth, self.is_first) = (self.at + 1, self.depth + 1, true);
        (self.depth <= MAX_DEPTH).then_some(token)
    }

    fn word(&mut self, word: &str, token: Token<'a>) -> Option<Token<'a>> {
        let rest = self.text.get(self.at..)?.strip_prefix(word)?;
        self.at += word.len();
        (!rest.starts_with(|next: char| next.is_alphanumeric() || next == '_')).then_some(token)
    }

    /// Passes over a string, and says where its text began and whether it has escapes.
    #[inline(always)]
    fn pass_string(&mut self) -> Option<(usize, bool)> {
        self.expect(b'"')?;
        let (bytes, start, mut has_escapes) = (self.text.as_bytes(), self.at, false);
        loop {
            self.at += plain_length(bytes.get(self.at..)?);
            if self.byte() == b'"' {
                self.at += 1;
                return Some((start, has_escapes));
            }
            self.at += escape(bytes.get(self.at..)?)?.1;
            has_escapes = true;
        }
    }

    #[inline(always)]
    fn string(&mut self) -> Option<Quoted<'a>> {
        let (start, has_escapes) = self.pass_string()?;
        Some(Quoted { raw: self.text.get(start..self.at - 1)?, has_escapes })
    }

    #[inline]
    fn digits(&mut self) -> Option<usize> {
        let start = self.at;
        while self.byte().is_ascii_digit() {
            self.at += 1;
        }
        Some(self.at - start).filter(|count| *count > 0)
    }

    /// Passes over a number, and says whether it is an integer.
    #[inline(always)]
    fn pass_number(&mut self) -> Option<bool> {
        self.at += usize::from(self.byte() == b'-');
        let first = self.byte();
        self.digits().filter(|count| first != b'0' || *count == 1)?;
        let whole_end = self.at;
        if self.byte() == b'.' {
            self.at += 1;
            self.digits()?;
        }
        if matches!(self.byte(), b'e' | b'E') {
            self.at += 1;
            self.at += usize::from(matches!(self.byte(), b'+' | b'-'));
            self.digits()?;
        }
        Some(self.at == whole_end)
    }

    fn number(&mut self) -> Option<Token<'a>> {
        let start = self.at;
        let is_integer = self.pass_number().filter(|_| self.depth > 0 || self.byte() <= b' ')?;
        let text = self.text.get(start..self.at)?;
        Some(if is_integer { Token::Integer(text) } else { Token::Float(text) })
    }

    #[inline]
    fn has_more(&mut self, close: u8) -> Option<bool> {
        let is_first = std::mem::take(&mut self.is_first);
        if self.expect(close).is_some() {
            self.depth -= 1;
            return Some(false);
        }
        if is_first { Some(true) } else { self.expect(b',').map(|()| true) }
    }

    /// The next element of the open array, or `Some(None)` at its end.
    #[inline]
    pub fn element(&mut self) -> Option<Option<Token<'a>>> {
        if self.has_more(b']')? { self.token().map(Some) } else { Some(None) }
    }

    /// The next key and value of the open object, or `Some(None)` at its end.
    #[inline]
    pub fn member(&mut self) -> Option<Option<(Quoted<'a>, Token<'a>)>> {
        let Some(key) = self.key()? else { return Some(None) };
        Some(Some((key, self.token()?)))
    }

    /// The next key of the open object, whose value is still to be read, or `Some(None)` at its end.
    #[inline(always)]
    pub fn key(&mut self) -> Option<Option<Quoted<'a>>> {
        if !self.has_more(b'}')? {
            return Some(None);
        }
        let key = self.string()?;
        self.expect(b':').map(|()| Some(key))
    }

    /// The text of the next element of the open array, or `Some(None)` at its end.
    #[inline]
    pub fn element_text(&mut self) -> Option<Option<&'a str>> {
        if self.has_more(b']')? { self.value_text().map(Some) } else { Some(None) }
    }

    /// Passes over a value, and gives its text.
    #[inline]
    pub fn value_text(&mut self) -> Option<&'a str> {
        self.peek();
        let start = self.at;
        self.pass_value()?;
        self.text.get(start..self.at)
    }

    /// The value of the first member with this key, in the open object.
    #[inline]
    pub fn find_member(&mut self, name: &str) -> Option<Token<'a>> {
        while let Some(key) = self.key()? {
            if key.is(name) {
                return self.token();
            }
            self.pass_value()?;
        }
        None
    }

    /// The element at this index of the open array.
    pub fn find_element(&mut self, index: usize) -> Option<Token<'a>> {
        for _ in 0..index {
            self.has_more(b']')?.then(|| self.pass_value())??;
        }
        self.element()?
    }

    /// Most of a document is only passed over, so this builds no token for the common kinds of value.
    #[inline(always)]
    pub fn pass_value(&mut self) -> Option<()> {
        match self.peek() {
            b'"' => self.pass_string().map(drop),
            b'-' | b'0'..=b'9' => self.pass_number().map(drop),
            _ => self.token().and_then(|token| self.skip(token)),
        }
    }

    /// Passes over whatever the token opened.
    #[inline]
    pub fn skip(&mut self, token: Token) -> Option<()> {
        if matches!(token, Token::Array | Token::Object) { self.count(token).map(drop) } else { Some(()) }
    }

    /// Passes over whatever the token opened, and says how many elements or members it had.
    pub fn count(&mut self, token: Token) -> Option<i64> {
        let (close, has_keys) = match token {
            Token::Array => (b']', false),
            Token::Object => (b'}', true),
            _ => return Some(0),
        };
        let mut count = 0;
        while self.has_more(close)? {
            if has_keys {
                self.pass_string()?;
                self.expect(b':')?;
            }
            self.pass_value()?;
            count += 1;
        }
        Some(count)
    }
}
