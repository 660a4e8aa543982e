//! Where Trino's answer hangs on whether it folds an expression as it plans, or compiles it to run on each row.
//!
//! It folds constants, and the columns computed straight from VALUES. Everything that reads a table is compiled.

use std::collections::HashMap;

use datafusion::logical_expr::JoinType;

use super::Lowering;
use super::in_list::any_equal;
use crate::query::relation::{Relation, Step};
use crate::query::scalar::{Op, Scalar, SlotId};
use crate::types::Type;

impl Lowering<'_> {
    /// The value of a column that `step` adds.
    pub(super) fn as_computed(&self, value: &Scalar, step: &Relation) -> Scalar {
        if !value.any(&mut |part| part.op == Op::In || part.function() == Some("json_parse")) {
            return value.clone();
        }
        let value = self.with_constants(value, &step.inputs);
        if step.is_spelled_out() { as_folded(value) } else { value }
    }

    /// The condition of `step`. With its constants in sight, it can prune partitions.
    pub(super) fn as_filter(&self, condition: &Scalar, step: &Relation) -> Scalar {
        match step.inputs.iter().all(Relation::is_spelled_out) {
            true => condition.clone(),
            false => self.with_constants(condition, &step.inputs),
        }
    }

    /// The value with literals for the columns that are the same in every row, such as a report's parameters.
    fn with_constants(&self, value: &Scalar, inputs: &[Relation]) -> Scalar {
        let (mut below, mut steps) = (inputs.first(), Vec::new());
        while let Some(Relation { step, inputs }) = below {
            match step {
                Step::Extend(columns) => steps.push(columns),
                Step::Keep(_) | Step::Filter(_) | Step::Unnest { .. } | Step::Mark { .. } => {}
                Step::Join { kind, .. } if *kind != JoinType::Full => {}
                _ => break,
            }
            below = inputs.first();
        }
        let mut known = HashMap::new();
        let settled = |value: &Scalar, known: &HashMap<SlotId, Scalar>| {
            let mut value = value.clone();
            value.replace(&mut |part| known.get(&part.as_slot()?.id).cloned());
            value
        };
        for (slot, value) in steps.into_iter().rev().flatten() {
            if value.slots().iter().all(|read| known.contains_key(&read.id))
                && let Ok(Some(constant)) = self.constant(&settled(value, &known))
            {
                known.insert(slot.id, Scalar::literal(constant, slot.ty.clone()));
            }
        }
        settled(value, &known)
    }
}

/// An expression over rows that the query spells out, in a form that escapes the short cuts of compiled ones.
fn as_folded(mut scalar: Scalar) -> Scalar {
    scalar.args = scalar.args.into_iter().map(as_folded).collect();
    match (&scalar.op, &scalar.args[..]) {
        (Op::In, [value, list @ ..]) if value.ty.is_nested() && !value.slots().is_empty() => any_equal(value, list),
        _ if scalar.function() == Some("json_parse") => Scalar::new(Op::Relabel, vec![scalar], Type::Json),
        _ => scalar,
    }
}

/// `CAST(json_parse(text) AS array(...))`, or a map or row, reads the text itself, and so keeps the order of its keys.
pub(super) fn cast_of_unparsed(cast: &Scalar) -> Option<Scalar> {
    let (Op::Call { lenient: false, .. }, Some("$cast"), [json]) = (&cast.op, cast.function(), &cast.args[..]) else {
        return None;
    };
    let is_compiled = cast.ty.is_nested() && json.function() == Some("json_parse") && !json.slots().is_empty();
    is_compiled.then(|| Scalar::new(Op::Relabel, json.args.clone(), Type::Json).cast(&cast.ty))
}
