//! What is left of a relation once everything that nobody reads is gone.
//!
//! Trino plans subqueries only after this, so a part that it could not plan does no harm if it is never read.

use std::collections::HashSet;

use super::relation::{Relation, Step};
use super::scalar::{Scalar, Slot};

impl Relation {
    /// Only the steps and columns that the `needed` slots depend on. Adds every slot that those read to `used`.
    ///
    /// Each `Limit` gets a `Keep` above it, to say what is read of it. The result is for judging, not for running.
    pub(super) fn pruned(&self, needed: &HashSet<Slot>, used: &mut HashSet<Slot>) -> Self {
        let mut step = self.step.clone();
        let mut read = needed.clone();
        let positions = |slots: &[Slot]| (0..slots.len()).filter(|at| needed.contains(&slots[*at])).collect::<Vec<_>>();
        match &mut step {
            Step::Extend(columns) => columns.retain(|(slot, _)| needed.contains(slot)),
            Step::Window(calls) => calls.retain(|(slot, _)| needed.contains(slot)),
            Step::Keep(kept) => {
                kept.retain(|slot| needed.contains(slot));
                read = kept.iter().cloned().collect();
            }
            Step::Aggregate { keys, calls } => {
                calls.retain(|(slot, _)| needed.contains(slot));
                read = keys.iter().cloned().collect();
            }
            Step::Unnest { arrays, .. } => read.extend(arrays.iter().map(|(array, _)| array.clone())),
            Step::Union { slots, sources } => {
                let kept = positions(slots);
                read =
                    sources.iter().flat_map(|source| kept.iter().filter_map(|at| source.get(*at).cloned())).collect();
            }
            _ => {}
        }
        let is_idle = match &step {
            Step::Window(calls) => calls.is_empty(),
            Step::Mark { mark, .. } => !needed.contains(mark),
            Step::Sort(_) | Step::Limit { skip: 0, fetch: Some(1..) } => self.inputs.iter().all(Self::has_one_row),
            _ => false,
        };
        if let Some(input) = self.inputs.first().filter(|_| is_idle) {
            return input.pruned(needed, used);
        }
        read.extend(step.scalars().into_iter().flat_map(Scalar::slots));
        used.extend(read.iter().cloned());
        let is_limit = matches!(step, Step::Limit { .. });
        let pruned = Self { step, inputs: self.inputs.iter().map(|input| input.pruned(&read, used)).collect() };
        if !is_limit {
            return pruned;
        }
        let kept = pruned.outputs().into_iter().filter(|slot| needed.contains(slot)).collect();
        pruned.then(Step::Keep(kept))
    }
}
