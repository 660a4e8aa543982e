//! Operators that never fail on a row which an earlier operand has settled, as in `b <> 0 AND a / b > 1`, or in
//! `c * (a / b)` where `c` is NULL.
//!
//! DataFusion evaluates each operand on a whole batch. These replace its operators only after it has finished
//! optimising, so it still sees plain conjunctions and comparisons.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{Array, BooleanArray, RecordBatch};
use datafusion::arrow::compute::{and_kleene, or_kleene};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::cast::as_boolean_array;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::BinaryExpr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::{FilterExec, FilterExecBuilder};
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, NestedLoopJoinExecBuilder};
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};

use super::strict::{Operand, Strict, may_fail};

/// When fewer rows than one in this many are still open, picking them out costs less than it saves.
const SPARSE: usize = 5;

/// Guards every filter, join condition and projection of a plan.
pub(in crate::query) fn guard_plan(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    plan.transform_up(|node| {
        if let Some(filter) = node.downcast_ref::<FilterExec>() {
            let guarded = FilterExecBuilder::from(filter).with_predicate(guard(filter.predicate().clone())?).build()?;
            return Ok(Transformed::yes(Arc::new(guarded) as _));
        }
        if let Some(join) = node.downcast_ref::<HashJoinExec>()
            && let Some(filter) = join.filter()
        {
            return join.builder().with_filter(Some(guard_join(filter)?)).build_exec().map(Transformed::yes);
        }
        if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>()
            && let Some(filter) = join.filter()
        {
            let guarded = NestedLoopJoinExecBuilder::from(join).with_filter(Some(guard_join(filter)?)).build()?;
            return Ok(Transformed::yes(Arc::new(guarded) as _));
        }
        let Some(projection) = node.downcast_ref::<ProjectionExec>() else { return Ok(Transformed::no(node)) };
        let columns =
            projection.expr().iter().map(|column| Ok(ProjectionExpr::new(guard(column.expr.clone())?, &column.alias)));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        if columns == projection.expr() {
            return Ok(Transformed::no(node));
        }
        Ok(Transformed::yes(Arc::new(ProjectionExec::try_new(columns, projection.input().clone())?) as _))
    })
    .data()
}

fn guard_join(filter: &JoinFilter) -> Result<JoinFilter> {
    Ok(JoinFilter::new(guard(filter.expression().clone())?, filter.column_indices().to_vec(), filter.schema().clone()))
}

pub(super) fn guard(expr: Operand) -> Result<Operand> {
    // From the top down, so that no call below is wrapped yet.
    expr.transform_down(|node| {
        Ok(match node.downcast_ref::<BinaryExpr>() {
            Some(both) if both.op().is_logic_operator() && may_fail(both.right()) => {
                let sides = [both.left().clone(), both.right().clone()];
                Transformed::yes(Arc::new(ShortCircuit { operator: *both.op(), sides }) as _)
            }
            _ if Strict::applies_to(&node) => Transformed::yes(Arc::new(Strict(node)) as _),
            _ => Transformed::no(node),
        })
    })
    .data()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct ShortCircuit {
    operator: Operator,
    sides: [Operand; 2],
}

impl fmt::Display for ShortCircuit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "({} {} {})", self.sides[0], self.operator, self.sides[1])
    }
}

impl PhysicalExpr for ShortCircuit {
    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, schema: &Schema) -> Result<bool> {
        Ok(self.sides[0].nullable(schema)? || self.sides[1].nullable(schema)?)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let ([left, right], rows, is_and) = (&self.sides, batch.num_rows(), self.operator == Operator::And);
        let left_array = left.evaluate(batch)?.into_array(rows)?;
        let left = as_boolean_array(&left_array)?;
        let open = if is_and { left.values().clone() } else { !left.values() };
        let open = BooleanArray::from(left.nulls().map_or(open.clone(), |nulls| &open | &!nulls.inner()));
        let only_open = || right.evaluate_selection(batch, &open);
        let right = match open.true_count() {
            0 => return Ok(ColumnarValue::Array(left_array)),
            count if count == rows => right.evaluate(batch)?,
            count if count * SPARSE < rows => only_open()?,
            _ => right.evaluate(batch).or_else(|_| only_open())?,
        };
        let combine = if is_and { and_kleene } else { or_kleene };
        Ok(ColumnarValue::Array(Arc::new(combine(left, as_boolean_array(&right.into_array(rows)?)?)?)))
    }

    fn children(&self) -> Vec<&Operand> {
        self.sides.iter().collect()
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Operand>) -> Result<Operand> {
        Ok(Arc::new(Self {
            operator: self.operator,
            sides: children.try_into().unwrap_or_else(|_| self.sides.clone()),
        }))
    }

    fn fmt_sql(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
