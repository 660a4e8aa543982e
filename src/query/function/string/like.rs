//! LIKE with a pattern that varies from row to row, or that seeks words anywhere. Other constant ones are DataFusion's.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, ByteView, StringViewArray};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::kernels::comparison;
use memchr::memmem::Finder;

use crate::error::Result;
use crate::query::function::{Args, Function, Opt, invalid, miscalculated, scalar};

pub(in crate::query::function) const FUNCTIONS: &[Function] = &[
    scalar("$like(varchar, varchar) -> boolean", "", like),
    scalar("$like(varchar, varchar, varchar) -> boolean", "", like),
    scalar("$like(char, varchar) -> boolean", "", like),
    scalar("$like(char, varchar, varchar) -> boolean", "", like),
    scalar("$like_words(varchar, varchar) -> boolean", "", like_words),
];

/// The most bytes that a string view holds itself.
const INLINE: u32 = 12;

fn like(a: &Args) -> Result<ArrayRef> {
    let patterns = a.map3(|_: &str, pattern, Opt(escape)| with_backslashes(pattern, escape))?;
    Ok(Arc::new(comparison::like(&a.array(0)?, &patterns)?))
}

/// For a constant pattern such as `%one%two%` or `%one%end`, with no `_` and no escape.
fn like_words(a: &Args) -> Result<ArrayRef> {
    let texts = a.array(0)?;
    let (texts, pattern) = (texts.as_string_view(), a.column::<&str>(1)?.get(0).unwrap_or_default());
    let (words, end) = pattern.rsplit_once('%').unwrap_or_default();
    let words: Vec<_> = words.split('%').filter(|word| !word.is_empty()).map(Finder::new).collect();
    let Some((first, others)) = words.split_first() else { return like(a) };
    let mut search = Search::new(first, texts);
    let mut matches = |row| {
        let rest = search.after_word(row)?;
        let rest = others.iter().try_fold(rest, |rest, word| rest.get(word.find(rest)? + word.needle().len()..))?;
        rest.ends_with(end.as_bytes()).then_some(())
    };
    let matched = BooleanBuffer::collect_bool(texts.len(), |row| matches(row).is_some());
    Ok(Arc::new(BooleanArray::new(matched, texts.nulls().cloned())))
}

/// Seeks a word in strings that mostly lie one after another, so that one search passes over many that lack it.
struct Search<'a> {
    word: &'a Finder<'a>,
    texts: &'a StringViewArray,
    is_packed: bool,
    /// The buffer and offset at which the last search began, and the offset of what it found.
    last: Option<((u32, u32), usize)>,
}

impl<'a> Search<'a> {
    fn new(word: &'a Finder<'a>, texts: &'a StringViewArray) -> Self {
        let held: usize = texts.data_buffers().iter().map(|buffer| buffer.len()).sum();
        Self { word, texts, is_packed: held <= 2 * texts.total_buffer_bytes_used(), last: None }
    }

    /// What follows the word's first place in a row.
    #[inline]
    fn after_word(&mut self, row: usize) -> Option<&'a [u8]> {
        let ByteView { length, buffer_index, offset, .. } = ByteView::from(self.texts.views()[row]);
        let (place, start, skipped) = ((buffer_index, offset), offset as usize, self.word.needle().len());
        if length <= INLINE || !self.is_packed || self.last.is_some_and(|(begun, _)| place < begun) {
            let text = self.texts.value(row).as_bytes();
            return text.get(self.word.find(text)? + skipped..);
        }
        let buffer = self.texts.data_buffers().get(buffer_index as usize)?;
        let found = match self.last {
            Some(((searched, _), found)) if searched == buffer_index && found >= start => found,
            _ => {
                let found = self.word.find(buffer.get(start..)?).map_or(buffer.len(), |at| start + at);
                self.last.insert((place, found)).1
            }
        };
        buffer.get(found + skipped..start + length as usize)
    }
}

/// Trino's pattern, which has no escape unless one is named, as a pattern in which the backslash is one.
pub(crate) fn with_backslashes(pattern: &str, escape: Option<&str>) -> Result<String> {
    let escape = escape.map(str::parse::<char>).transpose().map_err(|_| invalid("ESCAPE takes one character"))?;
    let (mut out, mut chars) = (String::new(), pattern.chars());
    // Where the first and the last wildcard stand in `out`, and whether any is a `_`.
    let (mut between, mut has_blank) = (None, false);
    while let Some(mut c) = chars.next() {
        let is_escaped = Some(c) == escape;
        if is_escaped {
            let next = chars.next().filter(|next| matches!(next, '%' | '_') || *next == c);
            c = next.ok_or_else(|| invalid("the escape character must come before %, _ or itself"))?;
        }
        if c == '\\' || (is_escaped && matches!(c, '%' | '_')) {
            out.push('\\');
        } else if matches!(c, '%' | '_') {
            between.get_or_insert(out.len()..0).end = out.len();
            has_blank |= c == '_';
        }
        out.push(c);
    }
    if has_blank && between.is_some_and(|between| out[between].chars().any(|c| c.len_utf16() > 1)) {
        return Err(miscalculated("a LIKE pattern with `_` and, between wildcards, a character such as an emoji")
            .hint("use regexp_like"));
    }
    Ok(out)
}
