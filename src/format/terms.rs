//! The scan's predicate as terms that a reader can try one after another, each on the rows that the last one left.
//!
//! The plan above tests every row again, so a term that drops few rows is not worth trying twice, and takes a rest.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::tree_node::TreeNode;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::utils::{reassign_expr_columns, split_conjunction};
use datafusion::physical_plan::PhysicalExpr;

use super::skipping::{columns_of, first_column, implied};

/// How many turns a term sits out.
const REST: u32 = 24;
/// A term rests when more than this many rows in ten pass: a comparison is cheap, and a function is not.
const MOST_PASSING: usize = 9;
const MOST_PASSING_A_CALL: usize = 6;

pub(super) struct Terms(Vec<Term>);

pub(super) struct Term {
    pub number: usize,
    /// The wanted columns that it looks at, in order.
    pub columns: Vec<usize>,
    schema: SchemaRef,
    test: Arc<dyn PhysicalExpr>,
    has_call: bool,
    rest: AtomicU32,
}

impl Terms {
    pub(super) fn of(predicate: &Arc<dyn PhysicalExpr>, schema: &Schema) -> Self {
        let mut terms = Vec::new();
        for term in split_conjunction(predicate) {
            // A top-k looks at all of its keys, though the first decides nearly every row.
            let first = first_column(term).filter(|_| columns_of(term).len() > 1);
            for test in first.and_then(|first| implied(term, first)).into_iter().chain([term.clone()]) {
                terms.extend(Term::new(terms.len(), test, schema));
            }
        }
        Self(terms)
    }

    /// Those whose turn it is. A call may fail, so it does not rest while a later term could hide its row.
    pub(super) fn due(&self) -> Vec<&Term> {
        let mut due = Vec::new();
        for term in self.0.iter().rev() {
            let is_resting = term.rest.try_update(Relaxed, Relaxed, |turns| turns.checked_sub(1)).is_ok();
            if !is_resting || (term.has_call && !due.is_empty()) {
                due.push(term);
            }
        }
        due.reverse();
        due
    }
}

impl Term {
    fn new(number: usize, test: Arc<dyn PhysicalExpr>, schema: &Schema) -> Option<Self> {
        let columns = Some(columns_of(&test)).filter(|columns| !columns.is_empty())?;
        let schema = Arc::new(schema.project(&columns).ok()?);
        let has_call = test.exists(|part| Ok(part.is::<ScalarFunctionExpr>())).ok()?;
        let test = reassign_expr_columns(test, &schema).ok()?;
        Some(Self { number, columns, schema, test, has_call, rest: AtomicU32::new(0) })
    }

    /// The rows for which it is true, given its columns. `None` if it fails.
    pub(super) fn passed(&self, columns: Vec<ArrayRef>) -> Option<BooleanBuffer> {
        let batch = RecordBatch::try_new(self.schema.clone(), columns).ok()?;
        let answers = self.test.evaluate(&batch).ok()?.into_array(batch.num_rows()).ok()?;
        let answers = answers.as_boolean_opt()?;
        Some(answers.nulls().map_or_else(|| answers.values().clone(), |nulls| answers.values() & nulls.inner()))
    }

    pub(super) fn note(&self, passed: usize, tried: usize) {
        if passed * 10 > tried * if self.has_call { MOST_PASSING_A_CALL } else { MOST_PASSING } {
            self.rest.store(REST, Relaxed);
        }
    }
}
