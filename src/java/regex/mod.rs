//! Regular expressions in Java's syntax.
//!
//! A pattern runs in linear time on the `regex` crate, unless it needs backtracking (lookaround, back references,
//! possessive or atomic parts), which `fancy-regex` gives it.

mod translate;

use std::ops::Range;
use std::sync::OnceLock;

use translate::{BLOCK, BYTE_ESCAPE, DISPUTED_LETTERS, EMPTY_ROUNDS, Flavour, Translation};

use crate::error::{Error, Kind, Result};

/// Steps that one search may take back: some seconds' worth, which only a pattern with nested repeats reaches.
const MAX_BACKTRACKS: usize = 200_000_000;
const MAX_COMPILED_BYTES: usize = 64 << 20;

/// A compiled pattern. A clone has scratch space of its own, so threads that each hold one do not contend.
#[derive(Clone, Debug)]
pub(crate) struct Regex {
    source: String,
    translation: Translation,
    linear: Option<regex::Regex>,
    /// See [`short_ending`].
    short_ending: Option<usize>,
    backtracking: OnceLock<Result<fancy_regex::Regex>>,
}

/// Where the groups of the last match lie. Reusing one saves allocations.
#[derive(Clone, Debug, Default)]
pub(crate) struct Captures {
    scratch: Option<regex::CaptureLocations>,
    spans: Vec<Option<Range<usize>>>,
}

impl Captures {
    /// Group 0 is the whole match. `None` if the group took no part.
    #[inline]
    pub fn get(&self, group: usize) -> Option<Range<usize>> {
        self.spans.get(group)?.clone()
    }
}

impl Regex {
    /// As `java.util.regex` finds it anywhere in a text. Flags go in front, as in `(?si)`.
    pub fn new(pattern: &str) -> Result<Self> {
        Self::compile(pattern, Flavour::Java, false)
    }

    /// As `java.util.regex` matches it against a whole text.
    pub fn whole(pattern: &str) -> Result<Self> {
        Self::compile(pattern, Flavour::Java, true)
    }

    /// As Trino's functions find it. Their engine, Joni, departs from Java in small ways.
    pub fn sql(pattern: &str) -> Result<Self> {
        Self::compile(pattern, Flavour::Joni, false)
    }

    fn compile(pattern: &str, flavour: Flavour, whole: bool) -> Result<Self> {
        let translation = Translation::of(pattern, flavour, whole).map_err(|reason| match reason {
            BYTE_ESCAPE => Error::unsupported(reason).hint(r"name the character, as in \x{A0}"),
            BLOCK => Error::unsupported(reason).hint(r"name a script, as in \p{Greek}, or write a range"),
            EMPTY_ROUNDS => Error::unsupported(reason).hint("make the inner group match at least one character"),
            _ => malformed(pattern, reason),
        })?;
        let build = |linear: &String| regex::RegexBuilder::new(linear).size_limit(MAX_COMPILED_BYTES).build();
        let linear = translation.linear.as_ref().map(build).transpose().map_err(|error| match error {
            regex::Error::CompiledTooBig(_) => {
                Error::unsupported("so large a regular expression").hint("lower its counts")
            }
            _ => refused(pattern, &error),
        })?;
        let is_anchored = |linear: &&str| flavour == Flavour::Joni && linear.contains(r"\z");
        let short_ending = translation.linear.as_deref().filter(is_anchored).and_then(short_ending);
        let regex =
            Self { source: pattern.to_owned(), translation, linear, short_ending, backtracking: OnceLock::new() };
        if regex.linear.is_none() {
            regex.backtracking()?;
        }
        Ok(regex)
    }

    /// How many groups there are, not counting the whole match.
    pub fn groups(&self) -> usize {
        self.translation.names.len()
    }

    /// The number of `(?<name>...)`.
    pub fn group_named(&self, name: &str) -> Option<usize> {
        self.translation.group_named(name)
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        match self.linear_for(text) {
            _ if self.overshoots(text) => Ok(false),
            Some(linear) => Ok(linear.is_match(text)),
            None => self.backtracking()?.is_match(text).map_err(|_| self.too_slow()),
        }
    }

    /// The first match at or after a byte offset, which must lie between characters.
    pub fn find_at(&self, text: &str, start: usize) -> Result<Option<Range<usize>>> {
        Ok(match self.finder_for(text) {
            _ if self.overshoots(text) => None,
            Some(linear) => linear.find_at(text, start).map(|found| found.range()),
            None if self.is_ruled_out(text, start) => None,
            None => self.backtracking()?.find_from_pos(text, start).map_err(|_| self.too_slow())?.map(Range::from),
        })
    }

    /// As [`find_at`](Self::find_at), and notes where the groups lie.
    pub fn capture_at(&self, text: &str, start: usize, captures: &mut Captures) -> Result<bool> {
        let Captures { scratch, spans } = captures;
        spans.clear();
        if self.overshoots(text) {
            return Ok(false);
        }
        if let Some(linear) = self.finder_for(text) {
            scratch.take_if(|scratch| scratch.len() != linear.captures_len());
            let scratch = scratch.get_or_insert_with(|| linear.capture_locations());
            if linear.captures_read_at(scratch, text, start).is_some() {
                spans.extend((0..scratch.len()).map(|group| scratch.get(group).map(|(start, end)| start..end)));
            }
        } else if !self.is_ruled_out(text, start)
            && let Some(found) = self.backtracking()?.captures_from_pos(text, start).map_err(|_| self.too_slow())?
        {
            spans.extend(found.iter().map(|group| group.map(Range::from)));
        }
        Ok(!spans.is_empty())
    }

    #[inline]
    fn overshoots(&self, text: &str) -> bool {
        self.short_ending.is_some_and(|bytes| text.ends_with(|last: char| last.len_utf8() > bytes))
    }

    #[inline]
    fn linear_for(&self, text: &str) -> Option<&regex::Regex> {
        let is_disputed = self.translation.seeks_words && !text.is_ascii() && text.contains(DISPUTED_LETTERS);
        self.linear.as_ref().filter(|_| !is_disputed && !text.ends_with(self.translation.awkward_endings))
    }

    /// Backtracking is slowest where there is no match.
    fn is_ruled_out(&self, text: &str, start: usize) -> bool {
        self.linear_for(text).is_some_and(|linear| !linear.is_match_at(text, start))
    }

    /// The linear engine, if it also agrees on where the match and its groups lie.
    #[inline]
    fn finder_for(&self, text: &str) -> Option<&regex::Regex> {
        self.linear_for(text).filter(|_| !self.translation.has_empty_rounds)
    }

    fn backtracking(&self) -> Result<&fancy_regex::Regex> {
        let build = || {
            fancy_regex::RegexBuilder::new(&self.translation.exact)
                .backtrack_limit(MAX_BACKTRACKS)
                .delegate_size_limit(MAX_COMPILED_BYTES)
                .build()
                .map_err(|error| refused(&self.source, &error))
        };
        self.backtracking.get_or_init(build).as_ref().map_err(Error::clone)
    }

    fn too_slow(&self) -> Error {
        Kind::NotSupported
            .error(format!("the regular expression '{}' backtracks too much on one value", self.source))
            .hint("avoid a repeat inside a repeat, or do without lookaround and back references")
    }
}

/// The most bytes that a pattern such as `/?$` can match. Joni starts that far before the end, and gives up if it
/// finds itself inside the last character, although the empty text after it would match.
fn short_ending(linear: &str) -> Option<usize> {
    let parsed = regex_syntax::parse(linear).ok()?;
    let ends = parsed.properties().look_set_suffix().contains(regex_syntax::hir::Look::End);
    parsed.properties().maximum_len().filter(|bytes| ends && (1..char::MAX_LEN_UTF8).contains(bytes))
}

fn malformed(pattern: &str, reason: &str) -> Error {
    Kind::InvalidFunctionArgument.error(format!("'{pattern}' is not a valid regular expression: {reason}"))
}

/// The libraries quote the translated pattern, which the user never wrote, before the line that gives the reason.
fn refused(pattern: &str, error: &dyn std::error::Error) -> Error {
    let message = error.to_string();
    malformed(pattern, message.rsplit([':', '\n']).next().unwrap_or_default().trim())
}

#[cfg(test)]
mod tests {
    use super::Regex;

    /// Where `java.util.regex` differs from Trino's engine, which the SQL tests cover. The spans are Java 17's.
    #[test]
    fn finds_what_java_finds() {
        for (pattern, text, span) in [
            (r"\h+", "a \t\u{A0}b", 1..5),
            (r"a\Rb", "a\r\nb", 0..4),
            (r"\p{Alpha}+", "éab", 2..4),
            (r"\p{IsAlphabetic}+", "éab", 0..4),
            (r"\p{Punct}", "a$", 1..2),
            ("[[:alpha:]]+", "bal:", 1..4),
            (".+", "a\rb", 0..1),
            ("a$", "a\r\n", 0..1),
            ("(?m)^b$", "a\r\nb\r\n", 3..4),
            (r"\0101\cA", "A\u{1}", 0..2),
            ("(?x)[a b]+ c", " abc", 1..4),
            ("(?<=a{1,2})b", "aab", 2..3),
            (r"\uD83D\uDE00", "😀", 0..4),
            (r"(a)\11", "aa1", 0..3),
        ] {
            assert_eq!(Regex::new(pattern).unwrap().find_at(text, 0).unwrap(), Some(span), "{pattern}");
        }
        assert!(Regex::new(r"\y").is_err() && Regex::new("a{").is_err());
    }
}
