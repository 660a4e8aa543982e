//! Translates the typed plan into DataFusion's, exactly typed, so that none of DataFusion's coercion rules apply.

mod aggregate;
mod compare;
mod fields;
mod folding;
pub(super) mod grouping;
mod in_list;
pub(super) mod join_keys;
pub(super) mod logic;
mod relation;
mod scalar;
#[cfg(feature = "cluster")]
pub(crate) mod ship;
pub(super) mod short_circuit;
mod strict;
mod udf;
mod window;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion::common::{Column, ScalarValue};
use datafusion::datasource::MemTable;
use datafusion::logical_expr::Expr;
use indexmap::IndexSet;

use super::relation::Relation;
use super::scalar::{Slot, SlotId};

pub(super) struct Lowering<'a> {
    now: DateTime<Utc>,
    /// The values of the uncorrelated subqueries that have been run.
    answers: &'a [Option<ScalarValue>],
    /// What the slots that hold tables' columns are called, to keep EXPLAIN readable.
    labels: RefCell<HashMap<SlotId, String>>,
    /// The columns and rows of each [`Step::Once`](super::relation::Step::Once) that has been run.
    stored: HashMap<SlotId, (Vec<Slot>, Arc<MemTable>)>,
    missing: RefCell<Missing>,
}

/// What must run before a plan can. Until then, the plan is only fit to be shown.
#[derive(Default)]
pub(super) struct Missing {
    pub subqueries: BTreeSet<usize>,
    /// Relations to store, and the columns wanted of each.
    pub rows: BTreeMap<SlotId, (Relation, IndexSet<Slot>)>,
}

impl<'a> Lowering<'a> {
    pub fn new(now: DateTime<Utc>, answers: &'a [Option<ScalarValue>]) -> Self {
        Self { now, answers, labels: RefCell::default(), stored: HashMap::new(), missing: RefCell::default() }
    }

    pub fn with_stored(self, stored: HashMap<SlotId, (Vec<Slot>, Arc<MemTable>)>) -> Self {
        Self { stored, ..self }
    }

    /// A slot's label is settled when it is first asked for.
    fn label(&self, slot: SlotId, wish: &str) -> String {
        self.labels.borrow_mut().entry(slot).or_insert_with(|| wish.to_owned()).clone()
    }

    fn name(&self, slot: SlotId) -> String {
        format!("{}#{}", self.label(slot, ""), slot.0)
    }

    fn column(&self, slot: SlotId) -> Expr {
        Expr::Column(Column::new_unqualified(self.name(slot)))
    }
}
