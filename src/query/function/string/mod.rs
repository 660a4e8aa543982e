//! Functions of text. Lengths and positions count code points, from 1.

pub(super) mod like;
pub(super) mod likeness;
pub(super) mod split;

use std::collections::HashMap;
use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

use super::lists::Lists;
use super::{Args, Body, Function, Nulls, Opt, invalid, require, scalar, unchecked};
use crate::error::Result;
use crate::types::Type;
use split::Searcher;

/// The most that padding or replacing may make of one value.
const MAX_BYTES: usize = 128 << 20;

pub(super) const FUNCTIONS: &[Function] = &[
    scalar("length(varchar) -> bigint", "How many characters, or bytes, there are.", length),
    scalar("length(char) -> bigint", "", length),
    scalar("lower(varchar(x)) -> varchar(x)", "In lower case.", lower),
    scalar("lower(char(x)) -> char(x)", "", lower),
    scalar("upper(varchar(x)) -> varchar(x)", "In upper case.", upper),
    scalar("upper(char(x)) -> char(x)", "", upper),
    scalar("concat(varchar...) -> varchar", "Joins its arguments, like `||`. NULL if any is NULL.", concat)
        .returning(|types| several(types, Type::VARCHAR)),
    scalar("concat(char, char) -> char", "", concat).returning(|types| match types {
        [Type::Char(a), Type::Char(b)] if a + b <= Type::MAX_CHAR_LENGTH => Ok(Type::Char(a + b)),
        _ => Err(invalid("the result is too long for a char")),
    }),
    scalar("concat_ws(varchar, varchar...) -> varchar", "Joins texts with a separator, skipping NULLs.", concat_ws)
        .with_nulls(Nulls::Taken),
    scalar("concat_ws(varchar, array(varchar)) -> varchar", "", concat_ws_array).with_nulls(Nulls::Taken),
    scalar(
        "substring(varchar(x), bigint) -> varchar(x)",
        "From a position, which counts from the end if negative.",
        cut,
    ),
    scalar("substring(varchar(x), bigint, bigint) -> varchar(x)", "", cut),
    scalar("substring(char(x), bigint) -> varchar(x)", "", cut),
    scalar("substring(char(x), bigint, bigint) -> varchar(x)", "", cut),
    scalar("substr(varchar(x), bigint) -> varchar(x)", "The same as substring, and for bytes too.", cut),
    scalar("substr(varchar(x), bigint, bigint) -> varchar(x)", "", cut),
    scalar("substr(char(x), bigint) -> varchar(x)", "", cut),
    scalar("substr(char(x), bigint, bigint) -> varchar(x)", "", cut),
    scalar("trim(varchar(x)) -> varchar(x)", "Without blanks, or the given characters, at either end.", trim),
    scalar("trim(varchar(x), varchar) -> varchar(x)", "", trim),
    scalar("trim(char(x)) -> varchar(x)", "", trim),
    scalar("trim(char(x), varchar) -> varchar(x)", "", trim),
    scalar("ltrim(varchar(x)) -> varchar(x)", "Without blanks, or the given characters, at the start.", ltrim),
    scalar("ltrim(varchar(x), varchar) -> varchar(x)", "", ltrim),
    scalar("ltrim(char(x)) -> varchar(x)", "", ltrim),
    scalar("ltrim(char(x), varchar) -> varchar(x)", "", ltrim),
    scalar("rtrim(varchar(x)) -> varchar(x)", "Without blanks, or the given characters, at the end.", rtrim),
    scalar("rtrim(varchar(x), varchar) -> varchar(x)", "", rtrim),
    scalar("rtrim(char(x)) -> varchar(x)", "", rtrim),
    scalar("rtrim(char(x), varchar) -> varchar(x)", "", rtrim),
    scalar("lpad(varchar, bigint, varchar) -> varchar", "Pads at the start, or cuts, to a length.", |a| pad(a, true)),
    scalar("rpad(varchar, bigint, varchar) -> varchar", "Pads at the end, or cuts, to a length.", |a| pad(a, false)),
    scalar("replace(varchar(x), varchar) -> varchar(x)", "Removes or replaces every occurrence.", replace),
    scalar("replace(varchar(x), varchar, varchar(y)) -> varchar", "", replace)
        .returning(|types| Ok(varchar_of(longest(&types[0]) + longest(&types[2]) * (longest(&types[0]) + 1)))),
    scalar("translate(varchar, varchar, varchar) -> varchar", "Maps one set of characters to another.", translate),
    scalar("reverse(varchar(x)) -> varchar(x)", "In the opposite order.", |a| {
        a.write1(|out, text: &str| extend(out, text.chars().rev()))
    }),
    scalar("starts_with(varchar, varchar) -> boolean", "Whether the text has this prefix.", |a| {
        a.map2(|text: &str, prefix: &str| Ok(text.starts_with(prefix)))
    }),
    scalar("strpos(varchar, varchar) -> bigint", "The position of the first or nth occurrence, or 0.", strpos),
    scalar("strpos(varchar, varchar, bigint) -> bigint", "", strpos),
    scalar("chr(bigint) -> varchar(1)", "The character with this code point.", |a| {
        a.write1(|out, code| extend(out, [character(code)?]))
    }),
    scalar("codepoint(varchar(1)) -> integer", "The code point of a character.", |a| {
        a.map1(|text: &str| text.chars().exactly_one().map(|c| c as i32).map_err(|_| invalid("expected one character")))
    }),
    scalar("normalize(varchar) -> varchar", "In a Unicode normal form: NFC unless NFD, NFKC or NFKD.", normalize),
    scalar("normalize(varchar, varchar) -> varchar", "", normalize),
    Function::new("word_stem(varchar) -> varchar", "", Body::Missing("no stemmer is bundled")),
];

/// The result type of a concatenation, which Trino refuses for one argument.
pub(super) fn several(types: &[Type], result: Type) -> Result<Type> {
    require(types.len() > 1, "concat needs at least two arguments").map(|()| result)
}

/// The greatest length that a varchar type allows.
pub(super) fn longest(ty: &Type) -> u128 {
    if let Type::Varchar(Some(length)) = ty { (*length).into() } else { i32::MAX as u128 }
}

pub(super) fn varchar_of(length: u128) -> Type {
    Type::Varchar((length < i32::MAX as u128).then_some(length as u32))
}

pub(super) fn check_size(bytes: usize) -> Result<()> {
    require(bytes <= MAX_BYTES, "the result would be larger than 128 MiB")
}

pub(super) fn character(code: i64) -> Result<char> {
    u32::try_from(code).ok().and_then(char::from_u32).ok_or_else(|| invalid(format!("{code} is not a code point")))
}

/// The byte at which a character starts, counting from 0, or the end of the text.
pub(super) fn offset(text: &str, characters: usize) -> usize {
    match text.as_bytes().get(..characters) {
        None => text.len(),
        Some(head) if head.is_ascii() => characters,
        Some(_) => text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at),
    }
}

/// The position of the character that starts at a byte.
pub(super) fn position(text: &str, byte: usize) -> i64 {
    text[..byte].chars().count() as i64 + 1
}

fn extend(out: &mut String, characters: impl IntoIterator<Item = char>) -> Result<()> {
    out.extend(characters);
    Ok(())
}

fn length(a: &Args) -> Result<ArrayRef> {
    a.map1(|text: &str| Ok(text.chars().count() as i64))
}

/// One character always maps to one, whatever stands around it.
fn recase(a: &Args, ascii: fn(&mut str), other: fn(char) -> char) -> Result<ArrayRef> {
    a.write1(|out, text: &str| {
        if !text.is_ascii() {
            return extend(out, text.chars().map(other));
        }
        out.push_str(text);
        ascii(out);
        Ok(())
    })
}

fn lower(a: &Args) -> Result<ArrayRef> {
    recase(a, str::make_ascii_lowercase, |letter| letter.to_lowercase().next().unwrap_or(letter))
}

fn upper(a: &Args) -> Result<ArrayRef> {
    // Of the letters whose capital is two letters, only the Greek ones with a subscript iota also have a single one.
    recase(a, str::make_ascii_uppercase, |letter| {
        let capital = match letter as u32 {
            code @ 0x1F80..=0x1FAF => char::from_u32(code | 8),
            code @ (0x1FB3 | 0x1FC3 | 0x1FF3) => char::from_u32(code + 9),
            _ => letter.to_uppercase().exactly_one().ok(),
        };
        capital.unwrap_or(letter)
    })
}

fn concat(a: &Args) -> Result<ArrayRef> {
    let parts: Vec<_> = (0..a.types().len()).map(|at| a.column::<&str>(at)).try_collect()?;
    a.write_each(|out, row| {
        let whole = parts.iter().all(|part| part.get(row).map(|text| out.push_str(text)).is_some());
        check_size(out.len()).map(|()| whole)
    })
}

fn join<'a>(out: &mut String, separator: &str, parts: impl Iterator<Item = &'a str>) -> Result<bool> {
    for (at, part) in parts.enumerate() {
        out.extend([if at == 0 { "" } else { separator }, part]);
        check_size(out.len())?;
    }
    Ok(true)
}

fn concat_ws(a: &Args) -> Result<ArrayRef> {
    let separators = a.column::<&str>(0)?;
    let parts: Vec<_> = (1..a.types().len()).map(|at| a.column::<&str>(at)).try_collect()?;
    a.write_each(|out, row| {
        let Some(separator) = separators.get(row) else { return Ok(false) };
        join(out, separator, parts.iter().filter_map(|part| part.get(row)))
    })
}

fn concat_ws_array(a: &Args) -> Result<ArrayRef> {
    let (separators, lists) = (a.column::<&str>(0)?, Lists::of(a, 1)?);
    let parts = lists.items.as_string_view();
    a.write_each(|out, row| {
        let Some((separator, span)) = separators.get(row).zip(lists.get(row)) else { return Ok(false) };
        join(out, separator, span.filter(|at| parts.is_valid(*at)).map(|at| parts.value(at)))
    })
}

/// Which units `substr` takes, from 0; the range may run past the end. `total` is needed only for a negative start.
pub(super) fn window(start: i64, length: Option<i64>, total: impl FnOnce() -> usize) -> Range<usize> {
    let size = |number: u64| usize::try_from(number).unwrap_or(usize::MAX);
    let distance = size(start.unsigned_abs());
    let first = if start > 0 { Some(distance - 1) } else { total().checked_sub(distance) };
    let length = length.map_or(usize::MAX, |length| size(length.max(0).unsigned_abs()));
    first.map_or(0..0, |first| first..first.saturating_add(length))
}

/// Trino finds the end of some parts by a sum of 32-bit integers, and fails if it overflows.
#[inline]
pub(super) fn check_end(first: usize, length: Option<i64>, total: impl FnOnce() -> usize) -> Result<()> {
    let end = length.unwrap_or(0).min(i32::MAX.into()).saturating_add_unsigned(first as u64);
    match end > i32::MAX.into() && first < total() {
        true => Err(unchecked("the length is too great").hint("leave it out to take the rest")),
        false => Ok(()),
    }
}

fn cut(a: &Args) -> Result<ArrayRef> {
    a.map3(|text: &str, start, Opt(length)| {
        let wanted = window(start, length, || text.chars().count());
        if start < 0 {
            check_end(wanted.start, length, || text.len())?;
        }
        let rest = &text[offset(text, wanted.start)..];
        Ok(&rest[..offset(rest, wanted.len())])
    })
}

/// Java's blanks, which leave out the spaces that do not break.
fn is_blank(character: char) -> bool {
    match character {
        '\u{1C}'..='\u{1F}' => true,
        '\u{85}' | '\u{A0}' | '\u{2007}' | '\u{202F}' => false,
        _ => character.is_whitespace(),
    }
}

fn strip(a: &Args, start: bool, end: bool) -> Result<ArrayRef> {
    let padded = matches!(a.types()[0], Type::Char(_));
    a.map2(|text: &str, Opt(unwanted): Opt<&str>| {
        let is_unwanted = |character| unwanted.map_or_else(|| is_blank(character), |set| set.contains(character));
        let text = text.trim_end_matches(|character| (padded && character == ' ') || (end && is_unwanted(character)));
        Ok(if start { text.trim_start_matches(is_unwanted) } else { text })
    })
}

fn trim(a: &Args) -> Result<ArrayRef> {
    strip(a, true, true)
}

fn ltrim(a: &Args) -> Result<ArrayRef> {
    strip(a, true, false)
}

fn rtrim(a: &Args) -> Result<ArrayRef> {
    strip(a, false, true)
}

/// The length to pad to, once it and the padding are found usable.
pub(super) fn padded_length(length: i64, padding: &[u8]) -> Result<usize> {
    let length = usize::try_from(length).map_err(|_| invalid("the length must not be negative"))?;
    require(!padding.is_empty(), "the padding must not be empty")?;
    check_size(length).map(|()| length)
}

fn pad(a: &Args, at_start: bool) -> Result<ArrayRef> {
    a.write3(|out, text: &str, length, padding: &str| {
        let length = padded_length(length, padding.as_bytes())?;
        let text = &text[..offset(text, length)];
        let (before, after) = if at_start { ("", text) } else { (text, "") };
        out.push_str(before);
        out.extend(padding.chars().cycle().take(length - text.chars().count()));
        out.push_str(after);
        Ok(())
    })
}

fn replace(a: &Args) -> Result<ArrayRef> {
    let mut searcher = Searcher::new();
    a.write3(|out, text: &str, old: &str, Opt(new): Opt<&str>| match old {
        "" => join(out, new.unwrap_or_default(), text.split(old)).map(drop),
        _ => join(out, new.unwrap_or_default(), searcher.pieces(text, old)).map(drop),
    })
}

fn translate(a: &Args) -> Result<ArrayRef> {
    let (mut last, mut table) = (("", ""), HashMap::<_, _, foldhash::fast::RandomState>::default());
    a.write3(|out, text: &str, from: &str, to: &str| {
        if last != (from, to) {
            last = (from, to);
            table.clear();
            let mut replacements = to.chars();
            for (character, replacement) in from.chars().map(|character| (character, replacements.next())) {
                table.entry(character).or_insert(replacement);
            }
        }
        extend(out, text.chars().filter_map(|character| table.get(&character).copied().unwrap_or(Some(character))))
    })
}

/// Occurrences may overlap, and a negative instance counts them from the end.
fn strpos(a: &Args) -> Result<ArrayRef> {
    let mut searcher = Searcher::new();
    a.map3(|text: &str, sought: &str, Opt(instance): Opt<i64>| {
        let instance = instance.unwrap_or(1);
        require(instance != 0 && instance != i64::MIN, "the instance must not be 0 or the least bigint")?;
        if sought.is_empty() {
            return Ok(1);
        }
        let (text_bytes, finder) = (text.as_bytes(), searcher.of(sought));
        let find = |last: Option<usize>| match (instance > 0, last) {
            (true, _) => {
                let start = last.map_or(0, |last| last + 1);
                finder.find(&text_bytes[start..]).map(|at| start + at)
            }
            (false, _) => memchr::memmem::rfind(
                &text_bytes[..last.map_or(text.len(), |at| at + sought.len() - 1)],
                finder.needle(),
            ),
        };
        let found = (0..instance.unsigned_abs()).try_fold(None, |last, _| find(last).map(Some));
        // From the end, Trino counts the position in Java's 16-bit units.
        let place =
            |at: usize| if instance > 0 { position(text, at) } else { text[..at].encode_utf16().count() as i64 + 1 };
        Ok(found.flatten().map_or(0, place))
    })
}

fn normalize(a: &Args) -> Result<ArrayRef> {
    a.write2(|out, text: &str, Opt(form): Opt<&str>| match form.unwrap_or("NFC") {
        "NFC" => extend(out, text.nfc()),
        "NFD" => extend(out, text.nfd()),
        "NFKC" => extend(out, text.nfkc()),
        "NFKD" => extend(out, text.nfkd()),
        _ => Err(invalid("the normal form must be NFC, NFD, NFKC or NFKD")),
    })
}
