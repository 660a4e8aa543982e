//! The parts of a pattern that stand for one character: literals, escapes and classes.

use std::mem::take;

use super::{BLOCK, BYTE_ESCAPE, JONI_WORD, Parsed, Reader};

/// The classes whose names are one letter.
pub(super) const CATEGORIES: [char; 7] = ['C', 'L', 'M', 'N', 'P', 'S', 'Z'];
const HORIZONTAL_SPACE: &str = r"\x20\t\xA0\x{1680}\x{180E}\x{2000}-\x{200A}\x{202F}\x{205F}\x{3000}";
pub(super) const VERTICAL_SPACE: &str = r"\n-\r\x85\x{2028}\x{2029}";

/// The POSIX classes as Joni has them. Java's are ASCII only, like Rust's.
const POSIX_CLASSES: &[(&str, &str)] = &[
    ("alnum", r"\p{Alphabetic}\p{Nd}"),
    ("alpha", r"\p{Alphabetic}"),
    ("ascii", r"\x00-\x7F"),
    ("blank", r"\t\p{Zs}"),
    ("cntrl", r"\p{Cc}"),
    ("digit", r"\p{Nd}"),
    ("graph", r"[^\p{White_Space}\p{Cc}\p{Cn}]"),
    ("lower", r"\p{Lowercase}"),
    ("print", r"[^\p{Cc}\p{Cn}]"),
    ("punct", r"\p{P}"),
    ("space", r"\p{White_Space}"),
    ("upper", r"\p{Uppercase}"),
    ("word", JONI_WORD),
    ("xdigit", "0-9A-Fa-f"),
];

pub(super) enum Escape {
    /// To Joni it may be a surrogate, which no text holds.
    Code(u32),
    Class(String),
}

impl Reader<'_> {
    /// The escapes that mean the same inside and outside a class.
    pub(super) fn escaped(&mut self, letter: char) -> Parsed<Escape> {
        let class = |members: &str| {
            Ok(Escape::Class(format!("[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" })))
        };
        let is_byte = !self.is_java() && (letter.is_digit(8) || (letter == 'x' && !self.rest.starts_with('{')));
        let code = match letter {
            'd' | 'D' => return class("0-9"),
            // Joni ignores case after it has negated, so that `(?i)[\W]` holds `k`, by way of the kelvin sign.
            'W' if !self.is_java() => return Ok(Escape::Class(r"[\x00-/:-@\[-\^`\{-\x{10FFFF}]".to_owned())),
            'w' | 'W' => return class("0-9A-Za-z_"),
            's' | 'S' => return class(r"\t-\r\x20"),
            'h' | 'H' if self.is_java() => return class(HORIZONTAL_SPACE),
            'v' | 'V' if self.is_java() => return class(VERTICAL_SPACE),
            'p' | 'P' if self.is_java() || self.rest.starts_with('{') => return class(&self.property()?),
            'a' => 0x07,
            'b' => 0x08,
            't' => 0x09,
            'n' => 0x0A,
            'v' => 0x0B,
            'f' => 0x0C,
            'r' => 0x0D,
            'e' => 0x1B,
            'c' => self.next().ok_or("it ends in `\\c`")?.to_ascii_uppercase() as u32 ^ 0x40,
            'x' if self.eat("{") => {
                self.until("}").and_then(|hex| u32::from_str_radix(hex, 16).ok()).ok_or("a `\\x{` is malformed")?
            }
            'x' => self.code(0, 16, 2),
            'u' => self.utf16(),
            '0' if self.is_java() => self.code(0, 8, 3),
            '0'..='7' => self.code(letter as u32 - '0' as u32, 8, 2),
            _ if self.is_java() && letter.is_ascii_alphabetic() => return Err("it has an unknown escape"),
            _ => letter as u32,
        };
        if is_byte && code > 0x7F {
            return Err(BYTE_ESCAPE);
        }
        if code <= char::MAX as u32 { Ok(Escape::Code(code)) } else { Err("an escape names no character") }
    }

    fn code(&mut self, mut code: u32, radix: u32, most_digits: usize) -> u32 {
        for digit in self.rest.chars().take(most_digits).map_while(|next| next.to_digit(radix)) {
            code = code * radix + digit;
            self.next();
        }
        code
    }

    fn utf16(&mut self) -> u32 {
        let first = self.code(0, 16, 4);
        match self.is_java() && (0xD800..0xDC00).contains(&first) && self.eat(r"\u") {
            true => 0x10000 + ((first & 0x3FF) << 10) + (self.code(0, 16, 4) & 0x3FF),
            false => first,
        }
    }

    /// The members of the class that follows `\p`.
    pub(super) fn property(&mut self) -> Parsed<String> {
        let is_braced = self.eat("{");
        if is_braced && self.cuts_names && !self.rest.starts_with(CATEGORIES) {
            return Err("after a greedy repeat, Athena reads only one letter of a `\\p{name}` that is inside `[ ]`");
        }
        let negation = if is_braced && self.eat("^") { "^" } else { "" };
        let name = if is_braced && !self.cuts_names {
            self.until("}").map(str::to_owned)
        } else {
            self.next().map(String::from)
        };
        let name = &*name.ok_or("a `\\p` is malformed")?;
        let members = match self.posix(&name.to_ascii_lowercase()) {
            Some(members) => members,
            None if name.starts_with("Is") && !self.is_java() => return Err("a class's name takes no `Is`"),
            None if name.eq_ignore_ascii_case("InBasicLatin") => r"\x00-\x7F".to_owned(),
            None if name.starts_with("In") && name[2..].starts_with(char::is_uppercase) => return Err(BLOCK),
            None => format!(r"\p{{{}}}", name.strip_prefix("java").unwrap_or(name)),
        };
        Ok(format!("[{negation}{members}]"))
    }

    fn posix(&self, name: &str) -> Option<String> {
        let (_, members) = POSIX_CLASSES.iter().find(|(known, _)| *known == name)?;
        Some(if self.is_java() { format!("[:{name}:]") } else { (*members).to_owned() })
    }

    /// Reads what follows a `[`.
    pub(super) fn class(&mut self) -> Parsed<String> {
        let (mut class, mut depth, mut is_first) = (String::new(), 0, true);
        let mut next = '[';
        loop {
            let was_first = take(&mut is_first);
            match next {
                '[' if depth > 0
                    && let Some(members) = self.posix_bracket() =>
                {
                    class.push_str(&members)
                }
                '[' => {
                    class.push_str(if self.eat("^") { "[^" } else { "[" });
                    (depth, is_first) = (depth + 1, true);
                }
                ']' if !was_first && depth == 1 => return Ok(class + "]"),
                ']' if !was_first => {
                    class.push(']');
                    depth -= 1;
                }
                '&' if self.eat("&") => class.push_str("&&"),
                '\\' if self.eat("Q") => class.extend(self.until_or_rest(r"\E").chars().map(literal)),
                _ if self.mode.comments && self.is_java() && next.is_ascii_whitespace() => {}
                _ => class.push_str(&self.range(next)?),
            }
            next = self.next().ok_or("a `[` is not closed")?;
        }
    }

    /// `[:alpha:]`, which Java takes for a set of letters.
    fn posix_bracket(&mut self) -> Option<String> {
        let inside = self.rest.strip_prefix(':').filter(|_| !self.is_java())?;
        let (negation, inside) = inside.strip_prefix('^').map_or(("", inside), |inside| ("^", inside));
        let (name, after) = inside.split_at(inside.bytes().take_while(u8::is_ascii_lowercase).count());
        let members = self.posix(name)?;
        self.rest = after.strip_prefix(":]")?;
        Some(format!("[{negation}{members}]"))
    }

    fn member(&mut self, first: char) -> Parsed<Escape> {
        match first {
            '\\' => self.next().ok_or("it ends in a backslash").and_then(|letter| self.escaped(letter)),
            _ => Ok(Escape::Code(first.into())),
        }
    }

    fn range(&mut self, first: char) -> Parsed<String> {
        let low = match self.member(first)? {
            Escape::Code(low) => low,
            Escape::Class(class) => return Ok(class),
        };
        if self.rest.starts_with("-]") || self.rest.starts_with("-[") || !self.eat("-") {
            return Ok(span(low, low));
        }
        match self.next().ok_or("a `[` is not closed").and_then(|next| self.member(next))? {
            Escape::Code(high) if low <= high => Ok(span(low, high)),
            _ => Err("a range in a class is malformed"),
        }
    }
}

/// The characters from one code to another, as members of a class.
pub(super) fn span(low: u32, high: u32) -> String {
    let mut characters = (low..=high).filter_map(char::from_u32);
    match (characters.next(), characters.next_back()) {
        (Some(low), Some(high)) => format!("{}-{}", literal(low), literal(high)),
        (Some(only), None) => literal(only),
        (None, _) => r"[^\s\S]".to_owned(),
    }
}

pub(super) fn literal(character: char) -> String {
    match character.is_alphanumeric() {
        true => character.into(),
        false => format!(r"\x{{{:X}}}", character as u32),
    }
}
