//! Cutting text at a delimiter, which is taken literally.

use datafusion::arrow::array::ArrayRef;
use indexmap::IndexMap;
use itertools::Itertools;
use memchr::memmem::Finder;

use crate::error::Result;
use crate::query::function::{Args, Function, Opt, invalid, require, scalar, unchecked};

pub(in crate::query::function) const FUNCTIONS: &[Function] = &[
    scalar("split(varchar(x), varchar) -> array(varchar(x))", "The pieces between delimiters, or so many.", split),
    scalar("split(varchar(x), varchar, bigint) -> array(varchar(x))", "", split),
    scalar("split_part(varchar(x), varchar, bigint) -> varchar(x)", "The nth piece, or NULL past the last.", part),
    scalar(
        "split_to_map(varchar, varchar, varchar) -> map(varchar, varchar)",
        "A map, given the delimiter of entries and that of key and value.",
        |a| a.map3(split_to_map),
    ),
    scalar(
        "split_to_multimap(varchar, varchar, varchar) -> map(varchar, array(varchar))",
        "As split_to_map, with every value of a key.",
        |a| a.map3(split_to_multimap),
    ),
];

/// Keeps the searcher for the text last sought, since making one costs more than most searches.
pub(super) struct Searcher<'a>(Finder<'a>);

impl<'a> Searcher<'a> {
    pub fn new() -> Self {
        Self(Finder::new(""))
    }

    #[inline]
    pub fn of(&mut self, sought: &'a str) -> &Finder<'a> {
        if !std::ptr::eq(self.0.needle(), sought.as_bytes()) {
            self.0 = Finder::new(sought);
        }
        &self.0
    }

    /// As `str::split`, for a delimiter that is not empty.
    pub fn pieces<'t>(&mut self, text: &'t str, delimiter: &'a str) -> impl Iterator<Item = &'t str> {
        let (finder, mut rest) = (self.of(delimiter), Some(text));
        std::iter::from_fn(move || {
            let text = rest?;
            let end = finder.find(text.as_bytes());
            rest = end.map(|end| &text[end + delimiter.len()..]);
            Some(end.map_or(text, |end| &text[..end]))
        })
    }
}

fn split(a: &Args) -> Result<ArrayRef> {
    let mut searcher = Searcher::new();
    a.map3(|text: &str, delimiter: &str, Opt(limit): Opt<i64>| {
        require(!delimiter.is_empty(), "the delimiter must not be empty")?;
        let Some(limit) = limit else { return Ok(searcher.pieces(text, delimiter).collect_vec()) };
        require((1..=i32::MAX.into()).contains(&limit), "the limit must be a positive integer")?;
        Ok(text.splitn(limit as usize, delimiter).collect())
    })
}

/// With an empty delimiter, each character is a piece.
fn part(a: &Args) -> Result<ArrayRef> {
    let mut searcher = Searcher::new();
    a.map3(|text: &str, delimiter: &str, index: i64| {
        require(index > 0, "the index must be greater than zero")?;
        let before = usize::try_from(index - 1).unwrap_or(usize::MAX);
        Ok(match delimiter {
            "" if index > i32::MAX.into() => return Err(unchecked("the index is out of range")),
            "" => text.matches(|_| true).nth(before),
            _ => searcher.pieces(text, delimiter).nth(before),
        })
    })
}

fn split_to_multimap<'a>(text: &'a str, between: &str, within: &str) -> Result<Vec<(&'a str, Vec<&'a str>)>> {
    let usable = !between.is_empty() && !within.is_empty() && between != within;
    require(usable, "the two delimiters must differ, and neither may be empty")?;
    let mut map = IndexMap::<_, Vec<_>>::new();
    for entry in text.split_terminator(between) {
        let (key, value) = entry
            .split(within)
            .collect_tuple()
            .ok_or_else(|| invalid(format!("the entry '{entry}' must hold '{within}' exactly once")))?;
        map.entry(key).or_default().push(value);
    }
    Ok(map.into_iter().collect())
}

fn split_to_map<'a>(text: &'a str, between: &str, within: &str) -> Result<Vec<(&'a str, &'a str)>> {
    let single = |(key, values): (_, Vec<_>)| match values[..] {
        [value] => Ok((key, value)),
        _ => Err(invalid(format!("the key '{key}' occurs twice")).hint("split_to_multimap keeps every value")),
    };
    split_to_multimap(text, between, within)?.into_iter().map(single).collect()
}
