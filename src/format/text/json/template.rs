//! Crosses an object by comparing it with an earlier one, since a program writes the same keys in the same order.
//!
//! All that lies between the values of that object is kept as literal bytes. If the next has the same literals around
//! valid values, then it is valid, and its keys need not be looked up. If not, it is read in the ordinary way.

use super::keys::Keys;
use super::syntax::{End, Json};
use crate::format::text::kernel::{Stops, accelerated};
use crate::format::text::span::Span;

/// How many bytes are compared at once.
const WIDTH: usize = 32;
/// After this many objects that differ, the template is replaced.
const PATIENCE: u8 = 64;
/// Objects nested deeper than this count as values.
const MAX_DEPTH: usize = 8;
const MAX_STEPS: usize = 1 << 14;

/// A literal, and perhaps a value after it.
#[derive(Clone)]
struct Step {
    literal: [u8; WIDTH],
    /// All ones for each byte of the literal.
    mask: [u8; WIDTH],
    length: usize,
    /// The depth of the value, if there is one.
    value: Option<u8>,
    /// The value's length while that has never varied, as with ids and times, or else 0. The next step can then start
    /// before this one is known to be right.
    fixed_length: u8,
}

/// A position, as a step and a distance from the start of its literal.
type Mark = (usize, u32);

#[derive(Clone, Default)]
pub(super) struct Template {
    steps: Vec<Step>,
    /// Where each step began in the last object that matched, and where the last one ended.
    starts: Vec<u32>,
    /// Each slot that is filled, and the two ends of its value.
    wanted: Vec<(usize, [Mark; 2])>,
    /// How many more objects may differ.
    patience: u8,
}

impl Template {
    /// As [`Keys::locate`].
    #[inline]
    pub fn locate(&mut self, keys: &Keys, json: &Json, open: usize, row: &mut [Span], is_repeated: &mut bool) -> End {
        if let Some(end) = accelerated(
            #[inline(always)]
            || self.follow(json, open),
        ) {
            let position = |(step, distance): Mark| self.starts[step] + distance;
            for (slot, [start, end]) in &self.wanted {
                row[*slot] = Span { start: position(*start), end: position(*end) };
            }
            return Ok(end);
        }
        let end = accelerated(
            #[inline(always)]
            || keys.locate(json, open, row, is_repeated),
        )?;
        self.patience = self.patience.saturating_sub(1);
        if self.patience == 0 && !*is_repeated && end + WIDTH <= json.bytes.len() {
            self.learn(json, open, row)?;
        }
        Ok(end)
    }

    #[inline(always)]
    fn follow(&mut self, json: &Json, mut at: usize) -> Option<usize> {
        let (json, (end, starts)) = (*json, self.starts.split_last_mut()?);
        for (step, start) in self.steps.iter_mut().zip(starts) {
            let text = json.ahead::<WIDTH>(at)?;
            // A plain loop, since `fold` is not always inlined, and then it is a call for each step.
            let mut differs = 0;
            for ((byte, literal), mask) in text.iter().zip(&step.literal).zip(&step.mask) {
                differs |= (byte ^ literal) & mask;
            }
            if differs != 0 {
                return None;
            }
            (*start, at) = (at as u32, at + step.length);
            if step.fixed_length > 0 && json.has_string_of(step.fixed_length.into(), at) {
                at += usize::from(step.fixed_length);
            } else if let Some(depth) = step.value {
                step.fixed_length = 0;
                at = json.likely_string(at, depth.into()).ok()?;
            }
        }
        *end = at as u32;
        Some(at)
    }

    /// `row` has the wanted values of this object.
    #[cold]
    fn learn(&mut self, json: &Json, open: usize, row: &[Span]) -> End {
        let mut values = Vec::new();
        let end = find_values(json, open, 0, &mut values)?;
        *self = Self { patience: PATIENCE, ..Self::default() };
        if values.len() + (end - open) / WIDTH > MAX_STEPS {
            return Ok(end);
        }
        let mut at = open;
        for (value, depth) in
            values.into_iter().map(|(value, depth)| (value, Some(depth))).chain([(Span::new(end, end), None)])
        {
            for piece in json.bytes[at..value.start as usize].chunks(WIDTH) {
                let mut step =
                    Step { literal: [0; WIDTH], mask: [0; WIDTH], length: piece.len(), value: None, fixed_length: 0 };
                step.literal[..piece.len()].copy_from_slice(piece);
                step.mask[..piece.len()].fill(!0);
                self.starts.push(at as u32);
                at += piece.len();
                if at == value.start as usize && json.is_plain_string(value) && value.len() <= Stops::WINDOW {
                    step.fixed_length = value.len() as u8;
                }
                self.steps.push(Step { value: depth.filter(|_| at == value.start as usize), ..step });
            }
            at = value.end as usize;
        }
        self.starts.push(end as u32);
        let mark = |position: u32| {
            let step = self.starts.partition_point(|start| *start <= position) - 1;
            (step, position - self.starts[step])
        };
        let filled = row.iter().enumerate().filter(|(_, span)| !span.is_null());
        self.wanted = filled.map(|(slot, span)| (slot, [span.start, span.end].map(mark))).collect();
        Ok(end)
    }
}

/// Adds the values in an object that are not objects themselves, each with its depth.
fn find_values(json: &Json, open: usize, depth: usize, values: &mut Vec<(Span, u8)>) -> End {
    json.members(open, depth, |member| match json.byte(member.value) {
        b'{' if depth < MAX_DEPTH => find_values(json, member.value, depth + 1, values),
        _ => json
            .member_value(member, depth)
            .inspect(|end| values.push((Span::new(member.value, *end), depth as u8 + 1))),
    })
}
