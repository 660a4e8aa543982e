//! The kit behind every aggregate: a state for each group, which rows are added to and other states merged into.
//!
//! It deals with FILTER, NULL arguments, memory accounting and passing states between threads.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, LargeBinaryBuilder};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::Result as EngineResult;
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Built;
use crate::error::{Error, Result};
use crate::query::function::{Input, Output};
use crate::types::Type;

pub(super) trait Fold: Send + Sync + Sized + 'static {
    type State: Stored;
    /// The arguments for a batch of rows, ready to be read.
    type Batch<'a>;

    fn empty(&self) -> Self::State;
    fn read<'a>(&self, columns: &'a [ArrayRef]) -> Result<Self::Batch<'a>>;
    fn add(&self, state: &mut Self::State, batch: &Self::Batch<'_>, row: usize) -> Result<()>;
    /// The rows of `later` count as coming after those of `state`.
    fn merge(&self, state: &mut Self::State, later: Self::State) -> Result<()>;
    fn finish(&self, states: Vec<Self::State>, result: &Type) -> Result<ArrayRef>;

    /// Takes a row back out of a state. Only for an aggregate with which Trino does so, since it shows in the rounding.
    fn remover(&self) -> Option<impl Remove<Self>> {
        None::<fn(&mut Self::State, &Self::Batch<'_>, usize) -> _>
    }

    /// Whether a row counts although this argument is NULL.
    fn keeps_null(&self, _argument: usize) -> bool {
        false
    }

    /// About how many bytes a state owns. It is asked for every row, so it must not loop.
    fn heap_size(_state: &Self::State) -> usize {
        0
    }

    fn giving(self, result: &Type) -> Built {
        Ok(Arc::new(Folding { fold: self, result: result.clone() }))
    }
}

pub(super) trait Remove<F: Fold>: Fn(&mut F::State, &F::Batch<'_>, usize) -> Result<()> {}

impl<F: Fold, R: Fn(&mut F::State, &F::Batch<'_>, usize) -> Result<()>> Remove<F> for R {}

/// A state that can travel as columns, to another thread or to disk.
pub(super) trait Stored: Clone + Send + Sync + 'static {
    fn types() -> Vec<DataType>;
    fn store(states: Vec<Self>) -> Result<Vec<ArrayRef>>;
    fn load(columns: &[ArrayRef]) -> impl Iterator<Item = Result<Self>>;
}

impl<T: Serialize + DeserializeOwned + Clone + Send + Sync + 'static> Stored for T {
    fn types() -> Vec<DataType> {
        vec![DataType::LargeBinary]
    }

    fn store(states: Vec<Self>) -> Result<Vec<ArrayRef>> {
        let (mut column, mut bytes) = (LargeBinaryBuilder::with_capacity(states.len(), 0), Vec::new());
        for state in states {
            bytes.clear();
            postcard::to_extend(&state, &mut bytes).map_err(damaged)?;
            column.append_value(&bytes);
        }
        Ok(vec![Arc::new(column.finish())])
    }

    fn load(columns: &[ArrayRef]) -> impl Iterator<Item = Result<Self>> {
        columns[0].as_binary::<i64>().iter().map(|bytes| postcard::from_bytes(bytes.unwrap_or(&[])).map_err(damaged))
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::internal(format!("a partial aggregate is damaged: {cause}"))
}

/// The reader of one argument.
pub(super) fn reader<'a, T: Input<'a>>(columns: &'a [ArrayRef], at: usize) -> Result<T::Reader> {
    columns.get(at).and_then(T::reader).ok_or_else(|| Error::internal(format!("an aggregate misreads argument {at}")))
}

/// An array of one result a state, in which `None` is NULL.
pub(super) fn results<S, R: Output>(
    states: Vec<S>,
    result: &Type,
    mut finish: impl FnMut(S) -> Result<Option<R>>,
) -> Result<ArrayRef> {
    let mut builder = R::builder(states.len());
    for state in states {
        R::push(&mut builder, finish(state)?);
    }
    R::finish(builder, &result.storage())
}

/// An aggregate that is set up for one call.
pub(crate) trait Aggregator: Send + Sync {
    fn state_types(&self) -> Vec<DataType>;
    fn grouped(self: Arc<Self>) -> Box<dyn GroupsAccumulator>;
    fn ungrouped(self: Arc<Self>) -> Box<dyn Accumulator>;
    /// One result for each range of rows.
    fn over(&self, columns: &[ArrayRef], frames: &[Range<usize>]) -> Result<ArrayRef>;
}

struct Folding<F> {
    fold: F,
    result: Type,
}

impl<F: Fold> Folding<F> {
    /// The rows that count, unless all do.
    fn counted(&self, columns: &[ArrayRef], filter: Option<&BooleanArray>) -> Option<NullBuffer> {
        let passed = filter.and_then(|filter| NullBuffer::union(Some(&filter.values().clone().into()), filter.nulls()));
        let required = columns.iter().enumerate().filter(|(at, _)| !self.fold.keeps_null(*at));
        let counted = required.fold(passed, |counted, (_, column)| NullBuffer::union(counted.as_ref(), column.nulls()));
        counted.filter(|counted| counted.null_count() > 0)
    }

    #[inline]
    fn each_row(
        &self,
        columns: &[ArrayRef],
        filter: Option<&BooleanArray>,
        mut visit: impl FnMut(&F::Batch<'_>, usize) -> Result<()>,
    ) -> Result<()> {
        let batch = self.fold.read(columns)?;
        match self.counted(columns, filter) {
            None => (0..row_count(columns)).try_for_each(|row| visit(&batch, row)),
            Some(counted) => counted.valid_indices().try_for_each(|row| visit(&batch, row)),
        }
    }
}

fn row_count(columns: &[ArrayRef]) -> usize {
    columns.first().map_or(0, |column| column.len())
}

impl<F: Fold> Aggregator for Folding<F> {
    fn state_types(&self) -> Vec<DataType> {
        F::State::types()
    }

    fn grouped(self: Arc<Self>) -> Box<dyn GroupsAccumulator> {
        Box::new(Groups { of: self, states: Vec::new(), heap_size: 0 })
    }

    fn ungrouped(self: Arc<Self>) -> Box<dyn Accumulator> {
        Box::new(Whole { state: self.fold.empty(), of: self })
    }

    fn over(&self, columns: &[ArrayRef], frames: &[Range<usize>]) -> Result<ArrayRef> {
        super::frames::evaluate(&self.fold, self.fold.read(columns)?, self.counted(columns, None), frames, &self.result)
    }
}

struct Groups<F: Fold> {
    of: Arc<Folding<F>>,
    states: Vec<F::State>,
    heap_size: usize,
}

impl<F: Fold> Groups<F> {
    fn emit(&mut self, emit: EmitTo) -> Vec<F::State> {
        let states = emit.take_needed(&mut self.states);
        self.heap_size = self.heap_size.saturating_sub(states.iter().map(F::heap_size).sum());
        states
    }
}

/// Changes a state, and keeps a running total of heap sizes right.
#[inline]
fn accounted<F: Fold>(
    state: &mut F::State,
    heap_size: &mut usize,
    change: impl FnOnce(&mut F::State) -> Result<()>,
) -> Result<()> {
    let before = F::heap_size(state);
    change(state)?;
    *heap_size = (*heap_size + F::heap_size(state)).saturating_sub(before);
    Ok(())
}

impl<F: Fold> GroupsAccumulator for Groups<F> {
    fn update_batch(
        &mut self,
        columns: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> EngineResult<()> {
        let fold = &self.of.fold;
        self.states.resize(group_count, fold.empty());
        let (states, heap_size) = (self.states.as_mut_slice(), &mut self.heap_size);
        Ok(self.of.each_row(columns, filter, |batch, row| {
            accounted::<F>(&mut states[groups[row]], heap_size, |state| fold.add(state, batch, row))
        })?)
    }

    fn merge_batch(&mut self, columns: &[ArrayRef], groups: &[usize], group_count: usize) -> EngineResult<()> {
        let fold = &self.of.fold;
        self.states.resize(group_count, fold.empty());
        for (later, group) in F::State::load(columns).zip(groups) {
            accounted::<F>(&mut self.states[*group], &mut self.heap_size, |state| fold.merge(state, later?))?;
        }
        Ok(())
    }

    fn convert_to_state(&self, columns: &[ArrayRef], filter: Option<&BooleanArray>) -> EngineResult<Vec<ArrayRef>> {
        let mut states = vec![self.of.fold.empty(); row_count(columns)];
        self.of.each_row(columns, filter, |batch, row| self.of.fold.add(&mut states[row], batch, row))?;
        Ok(F::State::store(states)?)
    }

    fn state(&mut self, emit: EmitTo) -> EngineResult<Vec<ArrayRef>> {
        Ok(F::State::store(self.emit(emit))?)
    }

    fn evaluate(&mut self, emit: EmitTo) -> EngineResult<ArrayRef> {
        let states = self.emit(emit);
        Ok(self.of.fold.finish(states, &self.of.result)?)
    }

    fn size(&self) -> usize {
        self.states.capacity() * size_of::<F::State>() + self.heap_size
    }
}

/// The one state of a query without GROUP BY.
struct Whole<F: Fold> {
    of: Arc<Folding<F>>,
    state: F::State,
}

impl<F: Fold> Whole<F> {
    fn take(&mut self) -> F::State {
        std::mem::replace(&mut self.state, self.of.fold.empty())
    }
}

impl<F: Fold> fmt::Debug for Whole<F> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(std::any::type_name::<F>())
    }
}

impl<F: Fold> Accumulator for Whole<F> {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> EngineResult<()> {
        // A local state stays in registers.
        let mut state = self.take();
        self.of.each_row(columns, None, |batch, row| self.of.fold.add(&mut state, batch, row))?;
        self.state = state;
        Ok(())
    }

    fn merge_batch(&mut self, columns: &[ArrayRef]) -> EngineResult<()> {
        Ok(F::State::load(columns).try_for_each(|later| self.of.fold.merge(&mut self.state, later?))?)
    }

    fn state(&mut self) -> EngineResult<Vec<ScalarValue>> {
        F::State::store(vec![self.take()])?.iter().map(|column| ScalarValue::try_from_array(column, 0)).collect()
    }

    fn evaluate(&mut self) -> EngineResult<ScalarValue> {
        let state = self.take();
        ScalarValue::try_from_array(&self.of.fold.finish(vec![state], &self.of.result)?, 0)
    }

    fn size(&self) -> usize {
        size_of::<Self>() + F::heap_size(&self.state)
    }
}
