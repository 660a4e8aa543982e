//! A call or comparison that, like Trino's, leaves its later operands alone in the rows where one is NULL.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, RecordBatch};
use datafusion::arrow::compute::{and, is_not_null};
use datafusion::arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr::expressions::BinaryExpr;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_expr_common::datum::apply_cmp;

use super::udf::Udf;
use crate::error::Error;
use crate::query::function::{CallSite, is_unchecked};

pub(super) type Operand = Arc<dyn PhysicalExpr>;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Strict<T = Operand>(pub T);

fn site(node: &Operand) -> Option<&CallSite> {
    Some(&node.downcast_ref::<ScalarFunctionExpr>()?.fun().inner().downcast_ref::<Udf>()?.site)
}

impl Strict {
    /// Whether it would make a difference to this node.
    pub fn applies_to(node: &Operand) -> bool {
        let is_strict = || match node.downcast_ref::<BinaryExpr>() {
            Some(test) => test.op().negate().is_some() && test.op().returns_null_on_null(),
            None => site(node).is_some_and(|site| site.call.function.nulls().pass_at(0)),
        };
        in_order(node).into_iter().skip(1).any(may_fail) && is_strict()
    }
}

pub(super) fn may_fail(operand: &Operand) -> bool {
    operand.exists(|part| Ok(part.is::<ScalarFunctionExpr>())).unwrap_or(true)
}

/// Trino evaluates `a > b` as `b < a`.
fn turned(test: &BinaryExpr) -> Option<Operator> {
    test.op().swap().filter(|_| matches!(test.op(), Operator::Gt | Operator::GtEq))
}

fn in_order(node: &Operand) -> Vec<&Operand> {
    match node.downcast_ref::<BinaryExpr>() {
        Some(test) if turned(test).is_some() => vec![test.right(), test.left()],
        _ => node.children(),
    }
}

/// The rows in which none of the values is NULL.
fn all_present<'a>(mut values: impl Iterator<Item = &'a ColumnarValue>, rows: usize) -> Result<BooleanArray> {
    let everywhere = BooleanArray::from(vec![true; rows]);
    values.try_fold(everywhere, |open, value| Ok(and(&open, &is_not_null(&value.to_array(rows)?)?)?))
}

impl fmt::Display for Strict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl PhysicalExpr for Strict {
    fn data_type(&self, schema: &Schema) -> Result<DataType> {
        self.0.data_type(schema)
    }

    fn return_field(&self, schema: &Schema) -> Result<FieldRef> {
        self.0.return_field(schema)
    }

    /// Picking rows out costs time, so it is done only once an operand has failed.
    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let (rows, mut values) = (batch.num_rows(), Vec::new());
        for operand in in_order(&self.0) {
            values.push(operand.evaluate(batch).or_else(|error| {
                let error = Error::from(error);
                // Trino works constants out before it sees a row, and stops at a failure that it does not expect.
                if is_unchecked(&error) && collect_columns(operand).is_empty() {
                    return Err(error.into());
                }
                let settles = |at: &usize| site(&self.0).is_none_or(|site| site.call.function.nulls().pass_at(*at));
                let open = all_present((0..values.len()).filter(settles).map(|at| &values[at]), rows)?;
                if open.true_count() == rows { Err(error.into()) } else { operand.evaluate_selection(batch, &open) }
            })?);
        }
        match (site(&self.0), self.0.downcast_ref::<BinaryExpr>(), &values[..]) {
            (Some(site), ..) => Ok(site.invoke(values, rows)?),
            (_, Some(test), [first, second]) => apply_cmp(turned(test).unwrap_or(*test.op()), first, second),
            _ => Err(Error::internal("neither a call nor a comparison").into()),
        }
    }

    fn children(&self) -> Vec<&Operand> {
        self.0.children()
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Operand>) -> Result<Operand> {
        Ok(Arc::new(Self(self.0.clone().with_new_children(children)?)))
    }

    fn is_volatile_node(&self) -> bool {
        self.0.is_volatile_node()
    }

    fn fmt_sql(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt_sql(out)
    }
}
