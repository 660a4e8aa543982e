//! Guesses at row counts, from the sizes of tables and rules of thumb. Files tell us nothing of distinct values.

use std::collections::HashMap;

use datafusion::common::Column;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan, Operator, TableScan};

/// For a source that cannot be sampled, such as `information_schema`.
const UNKNOWN_ROWS: f64 = 1000.0;
/// A table this small is a list of names, of which an equality picks one.
const LOOKUP_ROWS: f64 = 300.0;
const ROWS_PER_GROUP: f64 = 4.0;
const ELEMENTS_PER_ARRAY: f64 = 4.0;
/// The share of rows that pass each kind of test.
const EQUALITY: f64 = 0.1;
const OTHER_TEST: f64 = 0.4;

pub(super) struct Sizes<'a>(pub &'a HashMap<TableScan, usize>);

impl Sizes<'_> {
    pub fn rows(&self, plan: &LogicalPlan) -> f64 {
        let inputs = || plan.inputs().into_iter().map(|input| self.rows(input)).sum::<f64>();
        let rows = match plan {
            LogicalPlan::TableScan(scan) => self.0.get(scan).map_or(UNKNOWN_ROWS, |rows| *rows as f64),
            LogicalPlan::Values(values) => values.values.len() as f64,
            LogicalPlan::Filter(filter) => {
                let rows = inputs();
                let names_one = |term: &&Expr| matches!(term, Expr::BinaryExpr(test) if test.op == Operator::Eq);
                match rows <= LOOKUP_ROWS && split_conjunction(&filter.predicate).iter().any(names_one) {
                    true => 1.0,
                    false => rows * share(&filter.predicate),
                }
            }
            LogicalPlan::Aggregate(aggregate) => {
                let keys = aggregate.group_expr.iter().map(|key| self.distinct(key, &aggregate.input));
                keys.product::<f64>().min(inputs() / ROWS_PER_GROUP)
            }
            LogicalPlan::Unnest(_) => inputs() * ELEMENTS_PER_ARRAY,
            LogicalPlan::Join(join) => self.joined(join),
            _ => plan.fetch().ok().flatten().map_or_else(inputs, |most| inputs().min(most as f64)),
        };
        rows.max(1.0)
    }

    fn joined(&self, join: &Join) -> f64 {
        let (left, right) = (self.rows(&join.left), self.rows(&join.right));
        let values = |(a, b): &(Expr, Expr)| self.distinct(a, &join.left).min(self.distinct(b, &join.right));
        let pairs =
            left * right / join.on.iter().map(values).fold(1.0, f64::max) * join.filter.as_ref().map_or(1.0, share);
        match join.join_type {
            JoinType::Inner => pairs,
            JoinType::Left => pairs.max(left),
            JoinType::Right => pairs.max(right),
            JoinType::Full => pairs.max(left + right),
            JoinType::LeftSemi => pairs.min(left),
            JoinType::RightSemi => pairs.min(right),
            JoinType::LeftAnti | JoinType::LeftMark => left,
            JoinType::RightAnti | JoinType::RightMark => right,
        }
    }

    /// The most values that a key can have: the rows of the table it comes from, before any filter on its data.
    pub fn distinct(&self, key: &Expr, plan: &LogicalPlan) -> f64 {
        key.column_refs().into_iter().map(|column| self.origin(column, plan)).fold(1.0, f64::max)
    }

    fn origin(&self, column: &Column, plan: &LogicalPlan) -> f64 {
        if let LogicalPlan::Projection(projection) = plan
            && let Some(at) = projection.schema.maybe_index_of_column(column)
        {
            return self.distinct(&projection.expr[at], &projection.input);
        }
        let source = plan.inputs().into_iter().find(|input| input.schema().has_column(column));
        source.map_or_else(|| self.rows(plan), |input| self.origin(column, input))
    }
}

pub(super) fn share(condition: &Expr) -> f64 {
    match condition {
        Expr::BinaryExpr(test) => match test.op {
            Operator::And => share(&test.left) * share(&test.right),
            Operator::Or => (share(&test.left) + share(&test.right)).min(1.0),
            Operator::Eq => EQUALITY,
            Operator::NotEq => 1.0 - EQUALITY,
            _ => OTHER_TEST,
        },
        Expr::InList(list) if !list.negated => (EQUALITY * list.list.len() as f64).min(OTHER_TEST),
        Expr::Like(_) | Expr::IsNull(_) => EQUALITY,
        Expr::ScalarFunction(call) if call.name() == "$like_words" => EQUALITY,
        Expr::InList(_) | Expr::IsNotNull(_) => 1.0 - EQUALITY,
        Expr::Not(test) => (1.0 - share(test)).max(EQUALITY),
        _ => OTHER_TEST,
    }
}
