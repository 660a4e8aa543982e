//! Rewrites a Java pattern in the syntax of Rust's engines.
//!
//! Every literal is escaped and every shorthand spelled out, so nothing leans on where the two syntaxes happen to agree.

mod characters;

use std::mem::take;

use characters::{CATEGORIES, Escape, VERTICAL_SPACE, literal, span};

/// What is wrong with a pattern.
type Parsed<T = ()> = Result<T, &'static str>;

/// The reasons for patterns that Joni takes, and that we cannot run.
pub(super) const BYTE_ESCAPE: &str = "a `\\x` or octal escape above 7F, which Athena reads as a byte of UTF-8,";
pub(super) const EMPTY_ROUNDS: &str = "repeating a group that repeats what may match nothing, which Athena miscounts,";
pub(super) const BLOCK: &str = "a Unicode block in a regular expression";

/// Joni and Rust disagree on whether these belong to a word.
pub(super) const DISPUTED_LETTERS: [char; 8] = ['²', '³', '¹', '¼', '½', '¾', '\u{200C}', '\u{200D}'];
const JONI_WORD: &str = r"[[\w²³¹¼½¾]&&[^\x{200C}\x{200D}]]";
const JAVA_LINE_ENDS: &[char] = &['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flavour {
    Java,
    /// Only `\n` ends a line, named classes cover Unicode, and an unknown escape is the letter itself.
    Joni,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Translation {
    /// For the backtracking engine.
    pub exact: String,
    /// For the linear engine, if it can run the pattern.
    pub linear: Option<String>,
    /// `$` also matches before a final line break, which takes lookahead; `linear` is for texts that end otherwise.
    pub awkward_endings: &'static [char],
    /// Whether `linear` is only for texts without [`DISPUTED_LETTERS`].
    pub seeks_words: bool,
    /// A repeat ends with a round that matches nothing, which `linear` passes over. It then tells only if there is a match.
    pub has_empty_rounds: bool,
    /// One entry a group.
    pub names: Vec<Option<String>>,
}

impl Translation {
    pub fn of(pattern: &str, flavour: Flavour, whole: bool) -> Parsed<Self> {
        let out = Self { linear: Some(String::new()), ..Self::default() };
        let mut reader = Reader {
            rest: pattern,
            flavour,
            out,
            mode: Mode::default(),
            outer: Vec::new(),
            cuts_names: false,
            empty_round: None,
        };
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
    /// Where the group starts in the exact pattern.
    start: usize,
    width: Width,
}

/// Follows whether the group being read may match nothing, back references aside.
#[derive(Clone, Copy, Default)]
struct Width {
    has_empty_branch: bool,
    /// Whether an item of this branch, before its last, needs a character.
    earlier_consume: bool,
    last_consumes: bool,
    last_start: usize,
}

impl Width {
    fn push(&mut self, start: usize, consumes: bool) {
        self.earlier_consume |= self.last_consumes;
        (self.last_start, self.last_consumes) = (start, consumes);
    }

    fn may_be_empty(self) -> bool {
        self.has_empty_branch || !(self.earlier_consume || self.last_consumes)
    }
}

struct Reader<'a> {
    rest: &'a str,
    flavour: Flavour,
    out: Translation,
    mode: Mode,
    outer: Vec<Mode>,
    /// Joni notes a greedy repeat where it also notes a name of one letter, as in `\pL`, and does not clear the note
    /// inside brackets. So it reads `a+[\p{Lu}]` as `a+[\p{L}u}]`.
    cuts_names: bool,
    /// Where the latest group starts that is repeated without end and may match nothing.
    empty_round: Option<usize>,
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
            '(' => self.group()?,
            ')' => {
                self.close_implied();
                let inside = self.mode;
                self.mode = self.outer.pop().ok_or("a `)` has no `(`")?;
                self.mode.width.push(inside.start, !inside.width.may_be_empty());
                self.emit(")");
            }
            '|' => {
                self.mode.width = Width { has_empty_branch: self.mode.width.may_be_empty(), ..Width::default() };
                self.emit("|");
            }
            '*' => self.repeat(0, None)?,
            '+' => self.repeat(1, None)?,
            '?' => self.repeat(0, Some(1))?,
            '{' => self.counted()?,
            _ => self.atom(next)?,
        }
        Ok(())
    }

    fn atom(&mut self, next: char) -> Parsed {
        let is_anchor =
            matches!(next, '^' | '$') || (next == '\\' && self.rest.starts_with(['A', 'z', 'Z', 'b', 'B', 'G']));
        self.mode.width.push(self.out.exact.len(), !is_anchor);
        match next {
            '\\' => self.escape()?,
            '[' => self.class().map(|class| self.emit(&class))?,
            '.' if self.mode.dot_all => self.emit("(?s:.)"),
            '.' if self.is_java() => self.emit(r"[^\n\r\x85\x{2028}\x{2029}]"),
            '.' => self.emit("."),
            '^' if self.mode.multiline => self.line_anchor("(?m:^)", r"(?:\A|(?m:^)(?!\z))"),
            '^' => self.emit(r"\A"),
            '$' if self.mode.multiline && self.is_java() => self.emit("(?mR:$)"),
            '$' if self.mode.multiline => self.emit("(?m:$)"),
            '$' => self.end_anchor(),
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

    fn word_boundary(&mut self, is_wanted: bool) {
        let (after_word, after_other) = if is_wanted { ('!', '=') } else { ('=', '!') };
        let exact =
            format!("(?-i:(?<={JONI_WORD})(?{after_word}{JONI_WORD})|(?<!{JONI_WORD})(?{after_other}{JONI_WORD}))");
        self.out.seeks_words = true;
        self.emit_each(if is_wanted { r"\b" } else { r"\B" }, &exact);
    }

    fn counted(&mut self) -> Parsed {
        let (counts, after) = self.rest.split_at(self.rest.find(|c| !matches!(c, '0'..='9' | ',')).unwrap_or(0));
        let (least, most) = counts.split_once(',').unwrap_or((counts, counts));
        match after.strip_prefix('}') {
            Some(after) if !least.is_empty() && !most.contains(',') => {
                self.rest = after;
                let number = |digits: &str| digits.parse().map_err(|_| "a count is too large");
                self.repeat(number(least)?, (!most.is_empty()).then(|| number(most)).transpose()?)
            }
            _ if self.is_java() => Err("a `{` starts no count"),
            _ => self.atom('{'),
        }
    }

    fn repeat(&mut self, least: u32, most: Option<u32>) -> Parsed {
        if self.out.exact.is_empty() || self.out.exact.ends_with(['(', '|', ':']) {
            return Err("there is nothing to repeat");
        }
        if self.mode.behind && most != Some(least) && !self.is_java() {
            return Err("a lookbehind must have a fixed length");
        }
        let start = self.mode.width.last_start;
        if most.is_none() && !self.is_java() && self.empty_round.is_some_and(|inner| inner > start) {
            return Err(EMPTY_ROUNDS);
        }
        if !self.mode.width.last_consumes && self.out.exact.ends_with(')') {
            // With a lookahead inside, `fancy-regex` runs the repeat itself and does not hand it to the linear engine.
            self.out.exact.insert_str(start, "(?:");
            self.out.exact.push_str("(?=))");
            if most.is_none() {
                (self.out.has_empty_rounds, self.empty_round) = (true, Some(start));
            }
        }
        self.mode.width.last_consumes &= least > 0;
        self.emit(&format!("{{{least},{}}}", most.map_or(String::new(), |most| most.to_string())));
        self.cuts_names = !self.is_java() && !self.rest.starts_with('?');
        if self.eat("?") {
            self.emit("?");
        } else if self.eat("+") {
            self.emit_backtracking("+");
        }
        Ok(())
    }

    fn group(&mut self) -> Parsed {
        self.outer.push(self.mode);
        (self.mode.start, self.mode.width) = (self.out.exact.len(), Width::default());
        if let Some(opening) = ["?=", "?!", "?>", "?<=", "?<!"].into_iter().find(|opening| self.eat(opening)) {
            self.mode.behind |= opening.starts_with("?<");
            self.mode.width.has_empty_branch = opening != "?>";
            self.emit_backtracking(&format!("({opening}"));
        } else if self.eat("?<") {
            let is_name = |name: &&str| name.starts_with(|c: char| c.is_alphabetic() || c == '_');
            let name = self.until(">").filter(is_name).ok_or("a group's name is malformed")?;
            if !self.is_java() && self.out.group_named(name).is_some() {
                return Err("two groups have one name");
            }
            self.out.names.push(Some(name.to_owned()));
            self.emit("(");
        } else if self.eat("?#") && !self.is_java() {
            self.leave_non_group();
            self.until(")").ok_or("a comment is not closed")?;
        } else if self.eat("?") {
            self.flags()?;
        } else {
            self.out.names.push(None);
            self.emit("(");
        }
        Ok(())
    }

    /// For brackets that only look like a group.
    fn leave_non_group(&mut self) {
        self.mode.width = self.outer.pop().unwrap_or_default().width;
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
            self.leave_non_group();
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
            letter @ ('b' | 'B') if !self.is_java() => self.word_boundary(letter == 'b'),
            letter @ ('A' | 'z' | 'b' | 'B') => self.emit(&format!(r"\{letter}")),
            'Z' => self.end_anchor(),
            letter @ ('p' | 'P') if self.rest.starts_with(CATEGORIES) => {
                self.cuts_names = !self.is_java();
                let members = self.property()?;
                self.emit_named(&format!("[{}{members}]", if letter == 'P' { "^" } else { "" }));
            }
            letter @ ('p' | 'P') if self.rest.starts_with('{') => {
                self.cuts_names = false;
                self.single(letter)?;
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
            letter => self.single(letter)?,
        }
        Ok(())
    }

    /// An escape that stands for one character.
    fn single(&mut self, letter: char) -> Parsed {
        match self.escaped(letter)? {
            Escape::Code(code) => self.emit(&span(code, code)),
            Escape::Class(class) => self.emit_named(&class),
        }
        Ok(())
    }

    /// Outside brackets, Joni keeps a named class to its own case.
    fn emit_named(&mut self, class: &str) {
        match self.mode.ignore_case && !self.is_java() {
            true => self.emit(&format!("(?-i:{class})")),
            false => self.emit(class),
        }
    }

    /// Joni takes several digits for a character's code, unless there are that many groups.
    fn starts_octal(&self, first: char) -> bool {
        let more = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        more > 0 && format!("{first}{}", &self.rest[..more]).parse().is_ok_and(|n: usize| n > self.out.names.len())
    }

    fn back_reference(&mut self, group: usize) {
        self.cuts_names = false;
        self.emit_backtracking(&format!(r"(?:\{group})"));
    }
}
