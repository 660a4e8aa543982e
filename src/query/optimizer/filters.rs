//! Moves filters towards the tables, by DataFusion's rule, wherever that keeps the answer.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, Operator, lit};
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::query::lower::logic::{all, comparison};

#[derive(Debug)]
pub(super) struct PushFilters;

impl OptimizerRule for PushFilters {
    fn name(&self) -> &str {
        "push_down_filter"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let LogicalPlan::Filter(Filter { predicate, mut input, .. }) = plan else {
            return if is_barrier(&plan) {
                Ok(Transformed::no(plan))
            } else {
                PushDownFilter::new().rewrite(plan, config)
            };
        };
        let mut terms = split_conjunction_owned(predicate);
        // DataFusion would merge these itself, and then push them past the checks below.
        while let LogicalPlan::Filter(below) = &*input {
            terms = [split_conjunction_owned(below.predicate.clone()), terms].concat();
            input = below.input.clone();
        }
        let stays = is_barrier(&input);
        // A random test is made once for each row that it was written over, so it does not move.
        let (random, others): (Vec<_>, Vec<_>) = terms.into_iter().map(restored).partition(Expr::is_volatile);
        if random.is_empty() && !stays {
            return PushDownFilter::new().rewrite(filtered(others, input)?, config);
        }
        if stays || others.is_empty() {
            return filtered([others, random].concat(), input).map(Transformed::no);
        }
        PushDownFilter::new()
            .rewrite(filtered(others, input)?, config)?
            .map_data(|rows| filtered(random, Arc::new(rows)))
    }
}

/// An aggregate without keys gives a row even for no rows. A join's random condition is for each pair.
fn is_barrier(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
        LogicalPlan::Join(join) => join.filter.as_ref().is_some_and(Expr::is_volatile),
        _ => false,
    }
}

fn filtered(terms: Vec<Expr>, input: Arc<LogicalPlan>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Filter(Filter::new(all(terms), input)))
}

/// A column may have turned into a constant on the way down.
fn restored(term: Expr) -> Expr {
    use Operator::{Eq, Gt, GtEq, Lt, LtEq};
    let term = match term {
        Expr::BinaryExpr(test) if matches!(test.op, Eq | Lt | LtEq | Gt | GtEq) => {
            comparison(*test.left, test.op, *test.right)
        }
        other => other,
    };
    // False lets the optimiser drop the input unread.
    if term.as_literal().is_some_and(ScalarValue::is_null) { lit(false) } else { term }
}
