//! Measures of how alike two texts are, and codes that alike texts share.

use crate::error::Result;
use crate::query::function::{Function, invalid, require, scalar};

/// Trino's limit on the cells of the table that an edit distance fills.
const MAX_EDIT_CELLS: usize = 1_000_000;
const SOUNDEX_DIGITS: &[u8; 26] = b"01230120022455012623010202";

pub(in crate::query::function) const FUNCTIONS: &[Function] = &[
    scalar("levenshtein_distance(varchar, varchar) -> bigint", "The fewest edits from one text to the other.", |a| {
        a.map2(|x: &str, y: &str| {
            let (x_length, y_length) = (x.chars().count(), y.chars().count());
            let cells = x_length.max(y_length).saturating_mul(x_length.min(y_length).saturating_sub(1));
            require(cells <= MAX_EDIT_CELLS, "the texts are too long for an edit distance")?;
            Ok(strsim::levenshtein(x, y) as i64)
        })
    }),
    scalar("hamming_distance(varchar, varchar) -> bigint", "In how many places two texts of one length differ.", |a| {
        a.map2(|x, y| strsim::hamming(x, y).map(|n| n as i64).map_err(|_| invalid("the texts must have one length")))
    }),
    scalar("soundex(varchar) -> varchar(4)", "A code for how an English name sounds.", |a| a.write1(soundex)),
    scalar("luhn_check(varchar) -> boolean", "Whether the digits end in their Luhn check digit.", |a| a.map1(luhn)),
];

fn soundex(out: &mut String, text: &str) -> Result<()> {
    let mut last = b'0';
    // Java sees a wider character as two halves, of which neither is a letter.
    let is_letter = |character: &char| character.is_alphabetic() && character.len_utf16() == 1;
    for letter in text.chars().filter(is_letter).flat_map(char::to_uppercase) {
        if out.len() == 4 {
            break;
        }
        let digit = (letter as usize).checked_sub('A' as usize).and_then(|at| SOUNDEX_DIGITS.get(at));
        let digit = *digit.ok_or_else(|| invalid(format!("soundex has no code for '{letter}'")))?;
        match letter {
            _ if out.is_empty() => out.push(letter),
            'H' | 'W' => continue,
            _ if digit != b'0' && digit != last => out.push(digit.into()),
            _ => {}
        }
        last = digit;
    }
    while (1..4).contains(&out.len()) {
        out.push('0');
    }
    Ok(())
}

fn luhn(text: &str) -> Result<bool> {
    require(text.bytes().all(|byte| byte.is_ascii_digit()), "luhn_check takes only digits")?;
    let weighted = text.bytes().rev().enumerate().map(|(at, byte)| u64::from(byte - b'0') << (at % 2));
    Ok(!text.is_empty() && weighted.map(|value| value / 10 + value % 10).sum::<u64>().is_multiple_of(10))
}
