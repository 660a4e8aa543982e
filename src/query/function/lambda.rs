//! Lambdas at run time. A body is compiled once, and evaluated for all the elements of a batch together.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, UInt32Array, new_empty_array, new_null_array,
};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{Column, Literal};
use itertools::Itertools;

use super::lists::concatenated;
use crate::error::Result;

/// Evaluating the body for one row alone costs about as much as copying this many elements. A captured array is copied
/// for each element that the lambda is given, which is quadratic in `transform(sequence(1, n), i -> a[i])`.
const RUN_COST: usize = 2000;

/// A compiled lambda. The optimiser cannot see inside, so it never moves work out of one.
#[derive(Clone, Debug)]
pub(crate) struct Closure {
    pub body: Arc<dyn PhysicalExpr>,
    /// The parameters, then what the body captures.
    pub schema: SchemaRef,
    /// Which of the call's captured inputs those are.
    pub captures: Vec<usize>,
    pub volatile: bool,
}

impl Closure {
    /// Evaluates the body on arrays that match its schema.
    pub fn evaluate(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef> {
        if rows == 0 {
            return Ok(new_empty_array(&self.body.data_type(&self.schema)?));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?;
        Ok(self.body.evaluate(&batch)?.into_array(rows)?)
    }
}

/// A lambda argument with the values that it captures in one batch.
pub(crate) struct Lambda<'a> {
    pub(super) closure: &'a Closure,
    pub(super) captured: &'a [ArrayRef],
}

impl Lambda<'_> {
    /// One result for each entry of `rows`, which says which row of the batch that entry's parameters belong to.
    ///
    /// Pass only elements that really are in their arrays: the body may fail on any other.
    pub fn apply(&self, parameters: &[ArrayRef], rows: &UInt32Array) -> Result<ArrayRef> {
        let runs = || rows.values().chunk_by(|a, b| a == b);
        let copied: usize = self.captures().map(|captured| items_copied(captured, rows)).sum();
        if copied > RUN_COST && copied / RUN_COST > runs().count() {
            let mut start = 0;
            let results = runs().map(|run| {
                start += run.len();
                let parameters = parameters.iter().map(|values| values.slice(start - run.len(), run.len()));
                self.apply_in_row(parameters.collect(), run[0] as usize, run.len())
            });
            return concatenated(&results.collect::<Result<Vec<_>>>()?);
        }
        let mut columns = parameters.to_vec();
        for captured in self.captures() {
            let rows = if captured.len() == 1 { &UInt32Array::from_value(0, rows.len()) } else { rows };
            columns.push(take(captured, rows, None)?);
        }
        self.closure.evaluate(columns, rows.len())
    }

    /// For `count` entries of one row, whose captured values become constants of the body, and so are not copied.
    fn apply_in_row(&self, mut columns: Vec<ArrayRef>, row: usize, count: usize) -> Result<ArrayRef> {
        let (first, captures) = (columns.len(), self.captures().collect_vec());
        let with_constant = |part: Arc<dyn PhysicalExpr>| {
            let place = part.downcast_ref::<Column>().and_then(|column| column.index().checked_sub(first));
            let Some(captured) = place.and_then(|at| captures.get(at)) else { return Ok(Transformed::no(part)) };
            let value = ScalarValue::try_from_array(captured, row.min(captured.len() - 1))?;
            Ok(Transformed::yes(Arc::new(Literal::new(value)) as Arc<dyn PhysicalExpr>))
        };
        let body = self.closure.body.clone().transform_up(with_constant)?.data;
        columns.extend(captures.iter().map(|captured| new_null_array(captured.data_type(), count)));
        Closure { body, ..self.closure.clone() }.evaluate(columns, count)
    }

    fn captures(&self) -> impl Iterator<Item = &ArrayRef> {
        self.closure.captures.iter().map(|at| &self.captured[*at])
    }
}

/// How many elements of arrays, or entries of maps, it would take to give each of the rows its own.
fn items_copied(captured: &ArrayRef, rows: &UInt32Array) -> usize {
    let Some(lists) = captured.as_list_opt::<i32>() else { return 0 };
    rows.values().iter().map(|row| lists.value_length((*row as usize).min(lists.len() - 1)) as usize).sum()
}
