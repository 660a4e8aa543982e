//! Folds each of many overlapping ranges of rows, in time linear in the rows while the ranges move forwards.
//!
//! A [`Queue`] serves any aggregate. Sums and means slide as Trino's do, so that they round as Trino's do.

use std::ops::Range;

use datafusion::arrow::array::{ArrayRef, UInt64Array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::take;
use itertools::Itertools;

use super::fold::{Fold, Remove};
use crate::error::Result;
use crate::query::function::lists::concatenated;
use crate::types::Type;

/// Frames up to this long are folded afresh, in row order.
const SHORT_FRAME: usize = 16;
/// States may be large, so only this many wait to be finished.
const STATES_AT_ONCE: usize = 1024;

pub(super) fn evaluate<F: Fold>(
    fold: &F,
    batch: F::Batch<'_>,
    counted: Option<NullBuffer>,
    frames: &[Range<usize>],
    result: &Type,
) -> Result<ArrayRef> {
    let rows = Source { fold, batch, counted };
    let mut queue = Queue { suffixes: Vec::new(), tail: fold.empty(), tail_rows: 0..0 };
    let (remove, mut slider) = (fold.remover(), Slider { state: fold.empty(), rows: 0..0 });
    let (mut pieces, mut states, mut positions) = (Vec::new(), Vec::new(), Vec::with_capacity(frames.len()));
    for (position, (repeats, frame)) in (0..).zip(frames.iter().dedup_with_count()) {
        if states.len() == STATES_AT_ONCE {
            pieces.push(fold.finish(std::mem::take(&mut states), result)?);
        }
        states.push(match &remove {
            Some(remove) => slider.state_of(frame.clone(), &rows, remove)?,
            None => queue.state_of(frame.clone(), &rows)?,
        });
        positions.extend(std::iter::repeat_n::<u64>(position, repeats));
    }
    pieces.push(fold.finish(states, result)?);
    let values = concatenated(&pieces)?;
    Ok(if values.len() == frames.len() { values } else { take(&values, &UInt64Array::from(positions), None)? })
}

struct Source<'a, 'b, F: Fold> {
    fold: &'a F,
    batch: F::Batch<'b>,
    counted: Option<NullBuffer>,
}

impl<F: Fold> Source<'_, '_, F> {
    fn counted(&self, rows: Range<usize>) -> impl Iterator<Item = usize> {
        rows.filter(|row| self.counted.as_ref().is_none_or(|counted| counted.is_valid(*row)))
    }

    fn add(&self, state: &mut F::State, rows: Range<usize>) -> Result<()> {
        self.counted(rows).try_for_each(|row| self.fold.add(state, &self.batch, row))
    }

    fn folded(&self, rows: Range<usize>) -> Result<F::State> {
        let mut state = self.fold.empty();
        self.add(&mut state, rows)?;
        Ok(state)
    }
}

/// One state, which rows leave and join. It starts afresh unless more rows stay than leave.
struct Slider<S> {
    state: S,
    rows: Range<usize>,
}

impl<S: Clone> Slider<S> {
    fn state_of<F: Fold<State = S>>(
        &mut self,
        frame: Range<usize>,
        rows: &Source<F>,
        remove: &impl Remove<F>,
    ) -> Result<S> {
        let old = std::mem::replace(&mut self.rows, frame.clone());
        let staying = old.start.max(frame.start)..old.end.min(frame.end);
        if staying.len() * 2 <= old.len() {
            self.state = rows.folded(frame)?;
            return Ok(self.state.clone());
        }
        let mut leaving = rows.counted(old.start..staying.start).chain(rows.counted(staying.end..old.end));
        leaving.try_for_each(|row| remove(&mut self.state, &rows.batch, row))?;
        rows.add(&mut self.state, frame.start..staying.start)?;
        rows.add(&mut self.state, staying.end..frame.end)?;
        Ok(self.state.clone())
    }
}

/// A queue made of two stacks: a frame is one of the suffixes, and then the tail.
struct Queue<S> {
    /// Entry `n` holds the `n + 1` rows before the tail.
    suffixes: Vec<S>,
    tail: S,
    tail_rows: Range<usize>,
}

impl<S: Clone> Queue<S> {
    fn state_of<F: Fold<State = S>>(&mut self, frame: Range<usize>, rows: &Source<F>) -> Result<S> {
        let before_tail = self.tail_rows.start.checked_sub(frame.start).filter(|_| frame.end >= self.tail_rows.end);
        if before_tail != Some(0) && frame.start < self.tail_rows.end && frame.len() <= SHORT_FRAME {
            return rows.folded(frame);
        }
        if before_tail.is_none_or(|count| count > self.suffixes.len()) {
            self.restart(frame.clone(), rows)?;
        }
        rows.add(&mut self.tail, self.tail_rows.end..frame.end)?;
        self.tail_rows.end = frame.end;
        self.suffixes.truncate(self.tail_rows.start - frame.start);
        let Some(mut state) = self.suffixes.last().cloned() else { return Ok(self.tail.clone()) };
        rows.fold.merge(&mut state, self.tail.clone())?;
        Ok(state)
    }

    fn restart<F: Fold<State = S>>(&mut self, frame: Range<usize>, rows: &Source<F>) -> Result<()> {
        self.suffixes.clear();
        self.tail = rows.fold.empty();
        // Frames that do not overlap, as at the start of a group or partition, would never use the suffixes.
        if frame.start >= self.tail_rows.end {
            self.tail_rows = frame.start..frame.start;
            return Ok(());
        }
        self.tail_rows = frame.end..frame.end;
        for row in frame.rev() {
            let mut suffix = rows.folded(row..row + 1)?;
            if let Some(later) = self.suffixes.last() {
                rows.fold.merge(&mut suffix, later.clone())?;
            }
            self.suffixes.push(suffix);
        }
        Ok(())
    }
}
