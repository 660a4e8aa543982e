//! `min` and `max` of text. Most rows lose by the first four bytes, which their views hold.

use std::cmp::Ordering;

use datafusion::arrow::array::{ArrayRef, StringViewArray};

use super::fold::{Fold, reader, results};
use crate::error::Result;
use crate::types::Type;

/// Keeps the value that compares so with the others.
pub(super) struct Extreme(pub Ordering);

impl Fold for Extreme {
    /// The first four bytes as a number, padded with zeros, and the text.
    type State = Option<(u32, String)>;
    type Batch<'a> = &'a StringViewArray;

    fn empty(&self) -> Self::State {
        None
    }

    fn read<'a>(&self, columns: &'a [ArrayRef]) -> Result<Self::Batch<'a>> {
        reader::<&str>(columns, 0)
    }

    #[inline]
    fn add(&self, best: &mut Self::State, texts: &Self::Batch<'_>, row: usize) -> Result<()> {
        let head = ((texts.views()[row] >> 32) as u32).swap_bytes();
        let wins = |(its_head, text): &(u32, String)| head.cmp(its_head).then_with(|| texts.value(row).cmp(text));
        if best.as_ref().is_none_or(|best| wins(best) == self.0) {
            let best = best.get_or_insert_default();
            best.0 = head;
            texts.value(row).clone_into(&mut best.1);
        }
        Ok(())
    }

    fn merge(&self, best: &mut Self::State, later: Self::State) -> Result<()> {
        if later.as_ref().is_some_and(|later| best.as_ref().is_none_or(|best| later.cmp(best) == self.0)) {
            *best = later;
        }
        Ok(())
    }

    fn finish(&self, states: Vec<Self::State>, result: &Type) -> Result<ArrayRef> {
        results(states, result, |best| Ok(best.map(|(_, text)| text)))
    }

    fn heap_size(best: &Self::State) -> usize {
        best.as_ref().map_or(0, |(_, text)| text.capacity())
    }
}
