//! Finds which of an object's keys are wanted, and where their values lie.

use super::syntax::{End, Json, Member};
use crate::format::text::span::Span;

/// How keys are compared with names.
#[derive(Clone, Copy)]
pub(crate) struct Matching {
    pub ignores_case: bool,
    /// Whether the key `a.b` also feeds the name `a_b`.
    pub dots_are_underscores: bool,
}

/// How many of a key's first bytes are compared as one number.
const HEAD: usize = 16;

#[derive(Clone, Default)]
struct Key {
    head: u128,
    /// The bits of the head that count: none past the key's end, nor those for case if that is ignored.
    significant: u128,
    text: Box<[u8]>,
    slot: usize,
}

/// The wanted keys of one kind of object. Each has a slot in a row of spans.
#[derive(Clone)]
pub(super) struct Keys {
    matching: Matching,
    /// Set at the [`glance`] of each key. Most unwanted keys get no further than this.
    glances: [bool; 256],
    /// Open addressing, at most a quarter full.
    table: Vec<Option<Key>>,
    /// Whether a key that is not found as it stands may be found when it is rewritten.
    needs_rewriting: bool,
    pub slots: usize,
}

impl Keys {
    /// Takes the keys of each name, and gives each name's slot. Names with the same first key share one.
    pub fn new(names: &[Vec<String>], matching: Matching) -> (Self, Vec<usize>) {
        let keys = || names.iter().flatten();
        let needs_rewriting = matching.dots_are_underscores || keys().any(|key| !key.is_ascii());
        let table = vec![None; (4 * keys().count()).next_power_of_two()];
        let mut known = Self { matching, glances: [needs_rewriting; 256], table, needs_rewriting, slots: 0 };
        let mut slots = Vec::new();
        for first in names.iter().filter_map(|keys| keys.first()) {
            slots.push(known.insert(first, known.slots));
            known.slots += 1;
        }
        for (keys, slot) in names.iter().zip(&slots) {
            for alias in keys.iter().skip(1) {
                known.insert(alias, *slot);
            }
        }
        (known, slots)
    }

    /// The key's slot, which is the given one if the key is new.
    fn insert(&mut self, key: &str, slot: usize) -> usize {
        let text = if self.matching.ignores_case { key.to_lowercase() } else { key.to_owned() }.into_bytes();
        if let Some(slot) = self.find(&text, text.len()) {
            return slot;
        }
        let mut significant = [0; HEAD];
        for (bits, byte) in significant.iter_mut().zip(&text) {
            *bits = if self.matching.ignores_case && byte.is_ascii_alphabetic() { !0x20 } else { !0 };
        }
        let (head, significant) = (head(&text), u128::from_le_bytes(significant));
        let mut place = self.place(head, &text);
        while self.table[place].is_some() {
            place = (place + 1) % self.table.len();
        }
        self.glances[glance(text.len(), text.last().copied().unwrap_or(b'"'))] = true;
        self.table[place] = Some(Key { head: head & significant, significant, text: text.into(), slot });
        slot
    }

    /// Where to start looking for a key, whatever its case.
    #[inline(always)]
    fn place(&self, head: u128, key: &[u8]) -> usize {
        let start = if key.len() < 8 { head as u64 & ((1 << (8 * key.len())) - 1) } else { head as u64 };
        let end = key.last_chunk().map_or(0, |end| u64::from_le_bytes(*end));
        let case = u64::from_le_bytes([0x20; 8]);
        let mixed = u128::from((start | case) ^ (end | case).rotate_left(29)) * 0x9e37_79b9_7f4a_7c15;
        ((mixed >> 64) as usize ^ (mixed as u64 >> 40) as usize) & (self.table.len() - 1)
    }

    /// The slot of the key in the first `length` of these bytes.
    #[inline(always)]
    fn find(&self, bytes: &[u8], length: usize) -> Option<usize> {
        let (head, key) = (head(bytes), bytes.get(..length)?);
        let mut place = self.place(head, key);
        loop {
            let known = self.table.get(place)?.as_ref()?;
            if known.text.len() == length && head & known.significant == known.head {
                let is_same = match self.matching.ignores_case {
                    _ if length <= HEAD => true,
                    true => key[HEAD..].eq_ignore_ascii_case(&known.text[HEAD..]),
                    false => *key == *known.text,
                };
                if is_same {
                    return Some(known.slot);
                }
            }
            place = (place + 1) & (self.table.len() - 1);
        }
    }

    #[inline(always)]
    pub fn slot(&self, json: &Json, member: Member) -> Option<usize> {
        if member.is_plain {
            let key = member.key.inside();
            if !self.glances[glance(key.len(), json.byte(key.end as usize - 1))] {
                return None;
            }
            let slot = self.find(json.bytes.get(key.start as usize..)?, key.len());
            if slot.is_some() || !self.needs_rewriting {
                return slot;
            }
        }
        self.slot_slowly(json, member.key)
    }

    fn slot_slowly(&self, json: &Json, key: Span) -> Option<usize> {
        let mut text = Vec::new();
        json.write_content(key, &mut text);
        if self.matching.ignores_case && !text.is_ascii() {
            text = String::from_utf8_lossy(&text).to_lowercase().into_bytes();
        }
        self.find(&text, text.len()).or_else(|| {
            text.iter_mut().filter(|byte| **byte == b'.').for_each(|dot| *dot = b'_');
            self.find(&text, text.len()).filter(|_| self.matching.dots_are_underscores)
        })
    }

    /// Crosses an object, and notes in `row` where the wanted values lie. Of a repeated key, the last counts.
    #[inline(always)]
    pub fn locate(&self, json: &Json, open: usize, row: &mut [Span], is_repeated: &mut bool) -> End {
        let json = *json;
        json.members(
            open,
            0,
            #[inline(always)]
            |member| {
                let end = json.member_value(member, 0)?;
                if let Some(span) = self.slot(&json, member).and_then(|slot| row.get_mut(slot)) {
                    *is_repeated |= !span.is_null();
                    *span = Span::new(member.value, end);
                }
                Ok(end)
            },
        )
    }

    /// Two wanted keys of an object that differ only in case.
    pub fn collision(&self, json: &Json, open: usize) -> Option<[String; 2]> {
        let (mut spellings, mut collision) = (vec![None::<String>; self.slots], None);
        let crossed = json.members(open, 0, |member| {
            if let Some(first) = self.slot(json, member).and_then(|slot| spellings.get_mut(slot)) {
                let mut key = Vec::new();
                json.write_content(member.key, &mut key);
                let key = String::from_utf8_lossy(&key).into_owned();
                let first = first.get_or_insert_with(|| key.clone());
                if *first != key && first.to_lowercase() == key.to_lowercase() {
                    collision = Some([first.clone(), key]);
                }
            }
            json.member_value(member, 0)
        });
        crossed.ok().and(collision)
    }
}

/// Sums up a key by its length and the byte before its closing quote, in any case.
#[inline(always)]
fn glance(length: usize, last: u8) -> usize {
    (length * 37 + usize::from(last | 0x20)) % 256
}

#[inline(always)]
fn head(bytes: &[u8]) -> u128 {
    #[cold]
    fn padded(bytes: &[u8]) -> u128 {
        bytes.iter().rev().fold(0, |head, byte| head << 8 | u128::from(*byte))
    }
    bytes.first_chunk().map_or_else(|| padded(bytes), |head| u128::from_le_bytes(*head))
}
