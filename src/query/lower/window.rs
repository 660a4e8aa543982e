//! Turns calls with OVER into DataFusion's, once their frames are checked.
//!
//! DataFusion only sorts the rows. Its own frames take no offset from a column, compare
//! values one scalar at a time, and need aggregates that can take a row back.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result as EngineResult;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{
    Expr, LimitEffect, PartitionEvaluator, Signature, WindowFrame, WindowFrameUnits, WindowUDF, WindowUDFImpl,
};
use datafusion::physical_expr::PhysicalExpr;
use itertools::Itertools;

use super::Lowering;
use super::aggregate::{ANY_ARGUMENTS, sort_options};
use crate::error::{Kind, Result};
use crate::query::function::Body;
use crate::query::function::window::{Edge, Layout, Partitions};
use crate::query::relation::{FrameBound, SortKey, WindowCall};
use crate::query::scalar::Scalar;
use crate::types::Type;

type Compute = Arc<dyn Fn(&Partitions) -> Result<ArrayRef> + Send + Sync>;

impl Lowering<'_> {
    pub(super) fn window(&self, window: &WindowCall) -> Result<Expr> {
        let compute: Compute = match window.call.function.body {
            Body::Window(compute) => Arc::new(compute),
            _ => {
                let aggregator = self.aggregator(&window.call, &window.args)?;
                Arc::new(move |rows| aggregator.over(rows.arguments(), &rows.frames()?))
            }
        };
        let mut inputs = self.values(&window.args)?;
        let arguments = inputs.len();
        let partition_by: Vec<_> = window.partition_by.iter().map(|key| self.key(key)).try_collect()?;
        let order_by: Vec<_> = window.order_by.iter().map(|key| self.sort(key)).try_collect()?;
        inputs.extend(partition_by.iter().chain(order_by.iter().map(|key| &key.expr)).cloned());
        let layout = Layout {
            arguments,
            partition_keys: partition_by.len(),
            order: sort_options(&window.order_by),
            ignore_nulls: window.ignore_nulls,
            units: window.units,
            start: self.edge(window, &window.start, &mut inputs)?,
            end: self.edge(window, &window.end, &mut inputs)?,
        };
        let function = Window { source: window.clone(), evaluator: Evaluator(Arc::new((layout, compute))) };
        let streams = function.streams();
        let mut call = WindowFunction::new(Arc::new(WindowUDF::new_from_impl(function)), inputs);
        (call.params.partition_by, call.params.order_by) = (partition_by, order_by);
        call.params.window_frame = WindowFrame::new(streams.then_some(true));
        Ok(call.into())
    }

    /// Adds the columns that an edge needs to `inputs`.
    fn edge(&self, window: &WindowCall, bound: &FrameBound, inputs: &mut Vec<Expr>) -> Result<Edge> {
        let (offset, following) = match bound {
            FrameBound::Unbounded => return Ok(Edge::Unbounded),
            FrameBound::CurrentRow => return Ok(Edge::CurrentRow),
            FrameBound::Preceding(offset) => (offset, false),
            FrameBound::Following(offset) => (offset, true),
        };
        let (units, column) = (window.units, inputs.len());
        if units != WindowFrameUnits::Rows && window.order_by.is_empty() {
            return Err(Kind::MissingOrderBy.error(format!("a {units} frame with an offset needs ORDER BY")));
        }
        inputs.push(self.expr(offset)?);
        if units == WindowFrameUnits::Range {
            for value in key_and_limit(window, offset, following)? {
                inputs.push(self.sort(&SortKey { value, ..window.order_by[0].clone() })?.expr);
            }
        } else if !matches!(offset.ty.as_decimal(), Some((_, 0))) {
            return Err(Kind::TypeMismatch.error(format!("a {units} offset must be an integer, not {}", offset.ty)));
        }
        Ok(Edge::Offset { column, following })
    }
}

/// The sort key and the value at the edge of a RANGE frame, in one type.
fn key_and_limit(window: &WindowCall, offset: &Scalar, following: bool) -> Result<[Scalar; 2]> {
    let [key] = window.order_by.as_slice() else {
        return Err(Kind::InvalidOrderBy.error("a RANGE frame with an offset needs exactly one sort key"));
    };
    let mismatch =
        || Kind::TypeMismatch.error(format!("a RANGE of {} cannot be offset by {}", key.value.ty, offset.ty));
    if !offset.ty.is_number() && !matches!(offset.ty, Type::IntervalDay | Type::IntervalMonth) {
        return Err(mismatch());
    }
    let operator = if following == key.ascending { "$add" } else { "$subtract" };
    let limit = Scalar::call(operator, vec![key.value.clone(), offset.clone()]).map_err(|_| mismatch())?;
    let common = limit.ty.common(&key.value.ty).ok_or_else(mismatch)?;
    Ok([key.value.clone().cast(&common), limit.cast(&common)])
}

#[derive(Debug)]
pub(super) struct Window {
    pub source: WindowCall,
    evaluator: Evaluator,
}

impl Window {
    /// Numbering all the rows needs none of them kept.
    fn streams(&self) -> bool {
        self.name() == "row_number" && self.source.partition_by.is_empty()
    }
}

impl PartialEq for Window {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Eq for Window {}

impl Hash for Window {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.source.hash(state);
    }
}

impl WindowUDFImpl for Window {
    fn name(&self) -> &str {
        self.source.call.function.name()
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn partition_evaluator(&self, _: PartitionEvaluatorArgs) -> EngineResult<Box<dyn PartitionEvaluator>> {
        Ok(if self.streams() { Box::new(Counter(0)) } else { Box::new(self.evaluator.clone()) })
    }

    fn field(&self, args: WindowUDFFieldArgs) -> EngineResult<FieldRef> {
        Ok(Arc::new(Field::new(args.name(), self.source.call.result.storage(), true)))
    }

    fn limit_effect(&self, _: &[Arc<dyn PhysicalExpr>]) -> LimitEffect {
        if self.streams() { LimitEffect::None } else { LimitEffect::Unknown }
    }
}

#[derive(Clone)]
struct Evaluator(Arc<(Layout, Compute)>);

impl fmt::Debug for Evaluator {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.0.fmt(out)
    }
}

impl PartitionEvaluator for Evaluator {
    fn evaluate_all(&mut self, columns: &[ArrayRef], rows: usize) -> EngineResult<ArrayRef> {
        let (layout, compute) = &*self.0;
        Ok(compute(&Partitions { layout, columns, rows })?)
    }
}

#[derive(Debug)]
struct Counter(i64);

impl PartitionEvaluator for Counter {
    fn evaluate(&mut self, _: &[ArrayRef], _: &Range<usize>) -> EngineResult<ScalarValue> {
        self.0 += 1;
        Ok(self.0.into())
    }

    fn is_causal(&self) -> bool {
        true
    }

    fn supports_bounded_execution(&self) -> bool {
        true
    }
}
