//! Rewrites a Java pattern in the syntax of Rust's engines.
//!
//! Every literal is escaped and every shorthand spelled out, so nothing leans on where the two syntaxes happen to agree.

use std::mem::take;

/// What is wrong with a pattern.
type Parsed<T = ()> = Result<T, &'static str>;

/// The reason for a pattern that Joni takes, and that we cannot run.
pub(super) const BYTE_ESCAPE: &str = "a `\\x` or octal escape above 7F, which Athena reads as a byte of UTF-8,";

const JAVA_LINE_ENDS: &[char] = &['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
const HORIZONTAL_SPACE: &str = r"\x20\t\xA0\x{1680}\x{180E}\x{2000}-\x{200A}\x{202F}\x{205F}\x{3000}";
const VERTICAL_SPACE: &str = r"\n-\r\x85\x{2028}\x{2029}";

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
    ("word", r"\w"),
    ("xdigit", "0-9A-Fa-f"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flavour {
    Java,
    /// Only `\n` ends a line, named classes cover Unicode, and an unknown escape is the letter itself.
    Joni,
}

#[derive(Clone, Debug)]
pub(super) struct Translation {
    /// For the backtracking engine.
    pub exact: String,
    /// For the linear engine, if it can run the pattern.
    pub linear: Option<String>,
    /// `$` also matches before a final line break, which takes lookahead; `linear` is for texts that end otherwise.
    pub awkward_endings: &'static [char],
    /// One entry a group.
    pub names: Vec<Option<String>>,
}

impl Translation {
    pub fn of(pattern: &str, flavour: Flavour, whole: bool) -> Parsed<Self> {
        let out = Self { exact: String::new(), linear: Some(String::new()), awkward_endings: &[], names: Vec::new() };
        let mut reader = Reader { rest: pattern, flavour, out, mode: Mode::default(), outer: Vec::new() };
        reader.emit(if whole { r"\A(?:" } else { "" });
        while let Some(next) = reader.next() {
            reader.item(next)?;
        }
        reader.close_implied();
        reader.emit(if whole { r")\z" } else { "" });
        if reader.outer.is_empty() { Ok(reader.out) } else { Err("a `(` is not closed") }
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        self.names.iter().rposition(|known| known.as_deref() == Some(name)).map(|at| at + 1)
    }
}

/// What holds until the end of the enclosing group.
#[derive(Clone, Copy, Default)]
struct Mode {
    ignore_case: bool,
    dot_all: bool,
    multiline: bool,
    comments: bool,
    behind: bool,
    /// Joni reads `a(?i)b|c` as `a(?i:b|c)`. So many such groups are open.
    implied_groups: usize,
}

enum Escape {
    Character(char),
    Class(String),
}

struct Reader<'a> {
    rest: &'a str,
    flavour: Flavour,
    out: Translation,
    mode: Mode,
    outer: Vec<Mode>,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    /// The text before `end`, which is passed too.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.rest.split_once(end)?;
        self.rest = after;
        Some(before)
    }

    fn until_or_rest(&mut self, end: &str) -> &'a str {
        self.until(end).unwrap_or_else(|| take(&mut self.rest))
    }

    fn is_java(&self) -> bool {
        self.flavour == Flavour::Java
    }

    fn emit(&mut self, text: &str) {
        self.emit_each(text, text);
    }

    fn emit_each(&mut self, linear: &str, exact: &str) {
        self.out.exact.push_str(exact);
        self.out.linear.iter_mut().for_each(|out| out.push_str(linear));
    }

    fn emit_backtracking(&mut self, text: &str) {
        self.out.linear = None;
        self.emit(text);
    }

    fn item(&mut self, next: char) -> Parsed {
        match next {
            '#' if self.mode.comments => drop(self.until_or_rest("\n")),
            _ if self.mode.comments && next.is_ascii_whitespace() => {}
            '\\' => self.escape()?,
            '[' => self.class().map(|class| self.emit(&class))?,
            '(' => self.group()?,
            ')' => {
                self.close_implied();
                self.mode = self.outer.pop().ok_or("a `)` has no `(`")?;
                self.emit(")");
            }
            '|' => self.emit("|"),
            '.' if self.mode.dot_all => self.emit("(?s:.)"),
            '.' if self.is_java() => self.emit(r"[^\n\r\x85\x{2028}\x{2029}]"),
            '.' => self.emit("."),
            '^' if self.mode.multiline => self.line_anchor("(?m:^)", r"(?:\A|(?m:^)(?!\z))"),
            '^' => self.emit(r"\A"),
            '$' if self.mode.multiline && self.is_java() => self.emit("(?mR:$)"),
            '$' if self.mode.multiline => self.emit("(?m:$)"),
            '$' => self.end_anchor(),
            '*' | '+' | '?' => self.repeat(&next.to_string(), false)?,
            '{' => self.counted()?,
            _ => self.emit(&literal(next)),
        }
        Ok(())
    }

    fn close_implied(&mut self) {
        let inherited = self.outer.last().map_or(0, |outer| outer.implied_groups);
        self.emit(&")".repeat(self.mode.implied_groups - inherited));
    }

    fn line_anchor(&mut self, linear: &str, exact: &str) {
        self.out.awkward_endings = if self.is_java() { JAVA_LINE_ENDS } else { &['\n'] };
        self.emit_each(linear, exact);
    }

    fn end_anchor(&mut self) {
        let exact =
            if self.is_java() { r"(?:(?=(?:\r\n|[\n\r\x85\x{2028}\x{2029}])\z)|\z)" } else { r"(?:(?=\n\z)|\z)" };
        self.line_anchor(r"\z", exact);
    }

    fn counted(&mut self) -> Parsed {
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let (counts, after) = self.rest.split_at(self.rest.find(|c| !matches!(c, '0'..='9' | ',')).unwrap_or(0));
        let (least, most) = counts.split_once(',').unwrap_or((counts, counts));
        match after.strip_prefix('}') {
            Some(after) if is_number(least) && (is_number(most) || most.is_empty()) => {
                self.rest = after;
                return self.repeat(&format!("{{{counts}}}"), least == most);
            }
            _ if self.is_java() => return Err("a `{` starts no count"),
            _ => self.emit(r"\{"),
        }
        Ok(())
    }

    fn repeat(&mut self, count: &str, fixed: bool) -> Parsed {
        if self.out.exact.is_empty() || self.out.exact.ends_with(['(', '|', ':']) {
            return Err("there is nothing to repeat");
        }
        if self.mode.behind && !fixed && !self.is_java() {
            return Err("a lookbehind must have a fixed length");
        }
        self.emit(count);
        if self.eat("?") {
            self.emit("?");
        } else if self.eat("+") {
            self.emit_backtracking("+");
        }
        Ok(())
    }

    fn group(&mut self) -> Parsed {
        self.outer.push(self.mode);
        if let Some(opening) = ["?=", "?!", "?>", "?<=", "?<!"].into_iter().find(|opening| self.eat(opening)) {
            self.mode.behind |= opening.starts_with("?<");
            self.emit_backtracking(&format!("({opening}"));
        } else if self.eat("?<") {
            let is_name = |name: &&str| name.starts_with(|c: char| c.is_alphabetic() || c == '_');
            let name = self.until(">").filter(is_name).ok_or("a group's name is malformed")?;
            self.out.names.push(Some(name.to_owned()));
            self.emit("(");
        } else if self.eat("?#") && !self.is_java() {
            self.outer.pop();
            self.until(")").ok_or("a comment is not closed")?;
        } else if self.eat("?") {
            self.flags()?;
        } else {
            self.out.names.push(None);
            self.emit("(");
        }
        Ok(())
    }

    fn flags(&mut self) -> Parsed {
        let (mut on, ignored_case) = (true, self.mode.ignore_case);
        let end = loop {
            match self.next() {
                Some('-') => on = false,
                Some('i') => self.mode.ignore_case = on,
                Some('s') => self.mode.dot_all = on,
                Some('m') => self.mode.multiline = on,
                Some('x') => self.mode.comments = on,
                Some('u') if self.is_java() => {}
                Some(end @ (':' | ')')) => break end,
                _ => return Err("a group has an unknown option"),
            }
        };
        if end == ':' {
            self.emit("(?:");
        } else {
            self.outer.pop();
            if !self.is_java() {
                self.mode.implied_groups += 1;
                self.emit("(?:");
            }
        }
        if self.mode.ignore_case != ignored_case {
            self.emit(if ignored_case { "(?-i)" } else { "(?i)" });
        }
        Ok(())
    }

    fn escape(&mut self) -> Parsed {
        match self.next().ok_or("it ends in a backslash")? {
            letter @ ('A' | 'z' | 'b' | 'B') => self.emit(&format!(r"\{letter}")),
            'Z' => self.end_anchor(),
            letter @ ('p' | 'P') if self.rest.starts_with(['C', 'L', 'M', 'N', 'P', 'S', 'Z']) => {
                let members = self.property()?;
                self.emit(&format!("[{}{members}]", if letter == 'P' { "^" } else { "" }));
            }
            'G' => self.emit_backtracking(r"\G"),
            'R' if self.is_java() => self.emit(&format!(r"(?:\r\n|[{VERTICAL_SPACE}])")),
            'Q' => self.until_or_rest(r"\E").chars().for_each(|quoted| self.emit(&literal(quoted))),
            'k' if self.eat("<") => {
                let group = self.until(">").and_then(|name| self.out.group_named(name));
                self.back_reference(group.ok_or("a back reference names no group")?);
            }
            digit @ '1'..='9' if self.is_java() || !self.starts_octal(digit) => {
                let mut group = digit as usize - '0' as usize;
                while let Some(digit) = self.rest.chars().next().and_then(|next| next.to_digit(10))
                    && group * 10 + digit as usize <= self.out.names.len()
                {
                    group = group * 10 + digit as usize;
                    self.next();
                }
                self.back_reference(group);
            }
            letter => match self.escaped(letter)? {
                Escape::Character(character) => self.emit(&literal(character)),
                Escape::Class(class) => self.emit(&class),
            },
        }
        Ok(())
    }

    /// Joni takes several digits for a character's code, unless there are that many groups.
    fn starts_octal(&self, first: char) -> bool {
        let more = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        more > 0 && format!("{first}{}", &self.rest[..more]).parse().is_ok_and(|n: usize| n > self.out.names.len())
    }

    fn back_reference(&mut self, group: usize) {
        self.emit_backtracking(&format!(r"(?:\{group})"));
    }

    /// The escapes that mean the same inside and outside a class.
    fn escaped(&mut self, letter: char) -> Parsed<Escape> {
        let class = |members: &str| {
            Ok(Escape::Class(format!("[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" })))
        };
        let is_byte = !self.is_java() && (letter.is_digit(8) || (letter == 'x' && !self.rest.starts_with('{')));
        let code = match letter {
            'd' | 'D' => return class("0-9"),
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
        char::from_u32(code).map(Escape::Character).ok_or("an escape names no character")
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
        match (0xD800..0xDC00).contains(&first) && self.eat(r"\u") {
            true => 0x10000 + ((first & 0x3FF) << 10) + (self.code(0, 16, 4) & 0x3FF),
            false => first,
        }
    }

    /// The members of the class that follows `\p`.
    fn property(&mut self) -> Parsed<String> {
        let name = if self.eat("{") { self.until("}").map(str::to_owned) } else { self.next().map(String::from) };
        let name = name.ok_or("a `\\p` is malformed")?;
        let (negation, name) = name.strip_prefix('^').map_or(("", &*name), |name| ("^", name));
        let members = match self.posix(&name.to_ascii_lowercase()) {
            Some(members) => members,
            None if name.starts_with("Is") && !self.is_java() => return Err("a class's name takes no `Is`"),
            None if name.eq_ignore_ascii_case("InBasicLatin") => r"\x00-\x7F".to_owned(),
            None => format!(r"\p{{{}}}", name.strip_prefix("java").unwrap_or(name)),
        };
        Ok(format!("[{negation}{members}]"))
    }

    fn posix(&self, name: &str) -> Option<String> {
        let (_, members) = POSIX_CLASSES.iter().find(|(known, _)| *known == name)?;
        Some(if self.is_java() { format!("[:{name}:]") } else { (*members).to_owned() })
    }

    /// Reads what follows a `[`.
    fn class(&mut self) -> Parsed<String> {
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
            _ => Ok(Escape::Character(first)),
        }
    }

    fn range(&mut self, first: char) -> Parsed<String> {
        let low = match self.member(first)? {
            Escape::Character(low) => low,
            Escape::Class(class) => return Ok(class),
        };
        if self.rest.starts_with("-]") || self.rest.starts_with("-[") || !self.eat("-") {
            return Ok(literal(low));
        }
        match self.next().ok_or("a `[` is not closed").and_then(|next| self.member(next))? {
            Escape::Character(high) if low <= high => Ok(format!("{}-{}", literal(low), literal(high))),
            _ => Err("a range in a class is malformed"),
        }
    }
}

fn literal(character: char) -> String {
    match character.is_alphanumeric() {
        true => character.into(),
        false => format!(r"\x{{{:X}}}", character as u32),
    }
}
