//! Makes any text safe to show: data must never move the cursor, recolour the screen or reorder a line.

use std::borrow::Cow;

/// The text on one line, with each character that a terminal would obey spelled as an escape.
pub(super) fn one_line(text: &str) -> Cow<'_, str> {
    escape(text, is_command)
}

/// Like [`one_line`], but line breaks and tabs stay.
pub(super) fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |c| is_command(c) && !matches!(c, '\n' | '\t'))
}

/// Control characters, and the marks that turn the direction of what follows.
fn is_command(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Unlike `any`, this does not stop early, and so tests many bytes at once.
#[inline]
pub(super) fn has_byte(text: &str, test: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(false, |found, byte| found | test(byte))
}

fn escape(text: &str, is_unsafe: fn(char) -> bool) -> Cow<'_, str> {
    if !has_byte(text, |byte| !matches!(byte, b' '..=b'~')) || !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            _ if !is_unsafe(c) => safe.push(c),
            '\n' | '\r' | '\t' => safe.extend(c.escape_default()),
            _ => safe.push_str(&format!("\\u{:04x}", u32::from(c))),
        }
    }
    Cow::Owned(safe)
}
