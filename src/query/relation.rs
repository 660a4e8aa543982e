//! The typed plan of a query: steps that make and pass on [slots](Slot).
//!
//! It is close to DataFusion's logical plan, but may read slots of an enclosing query until it is decorrelated.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::logical_expr::{JoinType, WindowFrameUnits};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::function::Call;
use super::function::compare::has_variants;
use super::scalar::{Scalar, Slot, SlotId, bind_values};
use crate::error::Result;

#[derive(Clone, Debug, Default)]
pub(crate) struct Relation {
    pub step: Step,
    pub inputs: Vec<Relation>,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Step {
    /// One row with no columns.
    #[default]
    Unit,
    /// One slot for each column of the provider.
    Scan {
        name: String,
        provider: Arc<dyn TableProvider>,
        slots: Vec<Slot>,
    },
    /// Rows that read no slot.
    Values {
        slots: Vec<Slot>,
        rows: Vec<Vec<Scalar>>,
    },
    /// Adds columns to those of its input.
    Extend(Vec<(Slot, Scalar)>),
    /// Keeps only these columns.
    Keep(Vec<Slot>),
    Filter(Scalar),
    Join {
        kind: JoinType,
        on: Scalar,
    },
    /// The left rows, each with whether any right row matches.
    Mark {
        on: Scalar,
        mark: Slot,
    },
    Aggregate {
        keys: Vec<Slot>,
        calls: Vec<(Slot, AggregateCall)>,
    },
    Window(Vec<(Slot, WindowCall)>),
    /// Turns columns of arrays into their elements, side by side. `outer` keeps a row that has none.
    Unnest {
        arrays: Vec<(Slot, Slot)>,
        outer: bool,
    },
    Sort(Vec<SortKey>),
    Limit {
        skip: usize,
        fetch: Option<usize>,
    },
    /// Its input is computed once, and stored for every copy of the step, which this number names.
    Once(SlotId),
    /// UNION ALL. Each input gives the slots listed for it.
    Union {
        slots: Vec<Slot>,
        sources: Vec<Vec<Slot>>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SortKey {
    pub value: Scalar,
    pub ascending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct AggregateCall {
    pub call: Call,
    /// Empty for `count(*)`.
    pub args: Vec<Scalar>,
    pub distinct: bool,
    pub filter: Option<Scalar>,
    pub order_by: Vec<SortKey>,
}

/// A call of a window function or an aggregate, with OVER.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct WindowCall {
    pub call: Call,
    pub args: Vec<Scalar>,
    pub ignore_nulls: bool,
    pub partition_by: Vec<Scalar>,
    pub order_by: Vec<SortKey>,
    #[serde(with = "super::wire::Units")]
    pub units: WindowFrameUnits,
    pub start: FrameBound,
    pub end: FrameBound,
}

/// An offset is as the user typed it: nothing has checked its type or sign.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum FrameBound {
    Unbounded,
    Preceding(Scalar),
    CurrentRow,
    Following(Scalar),
}

impl Relation {
    pub fn leaf(step: Step) -> Self {
        Self { step, inputs: Vec::new() }
    }

    pub fn then(self, step: Step) -> Self {
        Self { step, inputs: vec![self] }
    }

    pub fn extend(self, columns: impl IntoIterator<Item = (Slot, Scalar)>) -> Self {
        let columns: Vec<_> = columns.into_iter().collect();
        if columns.is_empty() { self } else { self.then(Step::Extend(columns)) }
    }

    /// Only these columns, under new slots.
    pub fn project(self, slots: &[Slot], values: impl IntoIterator<Item = Scalar>) -> Self {
        self.extend(slots.iter().cloned().zip(values)).then(Step::Keep(slots.to_vec()))
    }

    pub fn filter(self, conditions: impl IntoIterator<Item = Scalar>) -> Self {
        let condition = Scalar::all(conditions);
        if condition.args.is_empty() { self } else { self.then(Step::Filter(condition)) }
    }

    pub fn join(self, kind: JoinType, right: Self, on: impl IntoIterator<Item = Scalar>) -> Self {
        Self { step: Step::Join { kind, on: Scalar::all(on) }, inputs: vec![self, right] }
    }

    pub fn distinct(self, keys: Vec<Slot>) -> Self {
        self.then(Step::Aggregate { keys, calls: Vec::new() })
    }

    pub fn union(slots: Vec<Slot>, parts: impl IntoIterator<Item = (Self, Vec<Slot>)>) -> Self {
        let (inputs, sources) = parts.into_iter().unzip();
        Self { step: Step::Union { slots, sources }, inputs }
    }

    /// The slots that its rows have.
    pub fn outputs(&self) -> Vec<Slot> {
        let passed = match &self.step {
            Step::Keep(slots) | Step::Union { slots, .. } | Step::Scan { slots, .. } | Step::Values { slots, .. } => {
                return slots.clone();
            }
            Step::Aggregate { keys, .. } => keys.clone(),
            Step::Mark { .. } | Step::Join { kind: JoinType::LeftSemi | JoinType::LeftAnti, .. } => {
                self.inputs.iter().take(1).flat_map(Self::outputs).collect()
            }
            _ => self.inputs.iter().flat_map(Self::outputs).collect(),
        };
        passed.into_iter().chain(self.step.made()).collect()
    }

    /// Whether it is sure to have exactly one row.
    pub fn has_one_row(&self) -> bool {
        match (&self.step, &self.inputs[..]) {
            (Step::Unit, _) => true,
            (Step::Values { rows, .. }, _) => rows.len() == 1,
            (Step::Aggregate { keys, .. }, _) => keys.is_empty(),
            (Step::Extend(_) | Step::Keep(_) | Step::Sort(_) | Step::Once(_) | Step::Union { .. }, [input]) => {
                input.has_one_row()
            }
            _ => false,
        }
    }

    pub fn is_one_constant_row(&self) -> bool {
        let is_constant = || self.step.scalars().iter().all(|value| !value.is_volatile());
        match (&self.step, &self.inputs[..]) {
            (Step::Unit | Step::Values { .. }, _) => self.has_one_row() && is_constant(),
            (Step::Extend(_) | Step::Keep(_), [input]) => input.is_one_constant_row() && is_constant(),
            _ => false,
        }
    }

    /// Whether its rows are those of VALUES, or of a SELECT with no FROM, with no more done than to compute columns.
    pub fn is_spelled_out(&self) -> bool {
        use Step::{Extend, Keep, Limit, Union, Unit, Values};
        matches!(self.step, Unit | Values { .. } | Extend(_) | Keep(_) | Limit { .. } | Union { .. })
            && self.inputs.iter().all(Self::is_spelled_out)
    }

    /// Whether it is sure to give the same rows each time that it is computed.
    pub fn is_repeatable(&self) -> bool {
        let ignores_order = |call: &Call| match call.function.name() {
            "count" | "count_if" | "bool_and" | "bool_or" | "rank" | "dense_rank" => true,
            name => ["min", "max", "sum"].contains(&name) && !has_variants(&call.result),
        };
        let is_settled = match &self.step {
            Step::Once(_) => return true,
            Step::Limit { .. } => false,
            Step::Aggregate { keys, calls } => {
                keys.iter().all(|key| !has_variants(&key.ty)) && calls.iter().all(|(_, call)| ignores_order(&call.call))
            }
            Step::Window(calls) => {
                calls.iter().all(|(_, call)| call.units != WindowFrameUnits::Rows && ignores_order(&call.call))
            }
            _ => true,
        };
        is_settled
            && !self.step.scalars().iter().any(|value| value.is_volatile())
            && self.inputs.iter().all(Self::is_repeatable)
    }

    /// The slots that it reads from enclosing queries.
    pub fn free_slots(&self) -> IndexSet<Slot> {
        let own: IndexSet<_> = self.inputs.iter().flat_map(Self::outputs).collect();
        let read = self.step.scalars().into_iter().flat_map(Scalar::slots).filter(|slot| !own.contains(slot));
        read.chain(self.inputs.iter().flat_map(Self::free_slots)).collect()
    }

    pub fn visit(&self, visitor: &mut dyn FnMut(&Step)) {
        visitor(&self.step);
        self.inputs.iter().for_each(|input| input.visit(visitor));
    }
}

/// Lists the expressions of steps and calls, once for shared access and once for exclusive.
macro_rules! scalars {
    ($name:ident, $iter:ident, $($mutable:tt)?) => {
        impl Step {
            pub fn $name(&$($mutable)? self) -> Vec<&$($mutable)? Scalar> {
                match self {
                    Self::Values { rows, .. } => rows.$iter().flatten().collect(),
                    Self::Extend(columns) => columns.$iter().map(|(_, value)| value).collect(),
                    Self::Filter(on) | Self::Join { on, .. } | Self::Mark { on, .. } => vec![on],
                    Self::Aggregate { calls, .. } => calls.$iter().flat_map(|(_, call)| call.$name()).collect(),
                    Self::Window(calls) => calls.$iter().flat_map(|(_, call)| call.$name()).collect(),
                    Self::Sort(keys) => keys.$iter().map(|key| &$($mutable)? key.value).collect(),
                    _ => Vec::new(),
                }
            }
        }

        impl AggregateCall {
            pub fn $name(&$($mutable)? self) -> Vec<&$($mutable)? Scalar> {
                let keys = self.order_by.$iter().map(|key| &$($mutable)? key.value);
                self.args.$iter().chain(keys).chain(self.filter.$iter()).collect()
            }
        }

        impl WindowCall {
            pub fn $name(&$($mutable)? self) -> Vec<&$($mutable)? Scalar> {
                let keys = self.order_by.$iter().map(|key| &$($mutable)? key.value);
                let bounds = [&$($mutable)? self.start, &$($mutable)? self.end].into_iter();
                let offsets = bounds.filter_map(|bound| match bound {
                    FrameBound::Preceding(offset) | FrameBound::Following(offset) => Some(offset),
                    FrameBound::Unbounded | FrameBound::CurrentRow => None,
                });
                self.args.$iter().chain(self.partition_by.$iter()).chain(keys).chain(offsets).collect()
            }
        }
    };
}

scalars!(scalars, iter,);
scalars!(scalars_mut, iter_mut, mut);

impl Step {
    /// The slots that it adds to those it passes on.
    fn made(&self) -> Vec<Slot> {
        match self {
            Self::Extend(columns) => columns.iter().map(|(slot, _)| slot.clone()).collect(),
            Self::Aggregate { calls, .. } => calls.iter().map(|(slot, _)| slot.clone()).collect(),
            Self::Window(calls) => calls.iter().map(|(slot, _)| slot.clone()).collect(),
            Self::Unnest { arrays, .. } => arrays.iter().map(|(_, element)| element.clone()).collect(),
            Self::Mark { mark, .. } => vec![mark.clone()],
            _ => Vec::new(),
        }
    }
}

impl AggregateCall {
    pub fn named(name: &str, args: Vec<Scalar>) -> Result<Self> {
        let (call, args) = bind_values(name, args)?;
        Ok(Self { call, args, distinct: false, filter: None, order_by: Vec::new() })
    }
}

impl WindowCall {
    /// `row_number` or `rank`.
    pub fn ranking(name: &str, partition_by: &[Slot], order_by: Vec<SortKey>) -> Result<Self> {
        let (call, args) = bind_values(name, Vec::new())?;
        Ok(Self {
            call,
            args,
            ignore_nulls: false,
            partition_by: partition_by.iter().map(Slot::read).collect(),
            order_by,
            units: WindowFrameUnits::Rows,
            start: FrameBound::Unbounded,
            end: FrameBound::CurrentRow,
        })
    }
}
