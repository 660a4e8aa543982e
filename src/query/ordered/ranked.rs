//! Finds a filter such as `row_number() OVER (...) <= 3`, and drops the rows that cannot pass it before they are sorted.
//!
//! The sort, the window and the filter stay, so they alone decide the result.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column, Literal};
use datafusion::physical_expr::window::StandardWindowExpr;
use datafusion::physical_expr::{PhysicalExpr, split_conjunction};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec, WindowUDFExpr};
use datafusion::physical_plan::{ChildrenPropertiesMode, ExecutionPlan, ReplaceChildrenOptions, WindowExpr};

use super::leaders::{Contest, Ranking};

type Plan = Arc<dyn ExecutionPlan>;

/// `node` is the filter.
pub(super) fn pruned(node: &Plan, filter: &FilterExec) -> Result<Option<Plan>> {
    for (column, most) in split_conjunction(filter.predicate()).into_iter().filter_map(upper_bound) {
        if let Some(input) = bounded(filter.input(), column, most)? {
            return with_input(node, Some(input));
        }
    }
    Ok(None)
}

/// A column, and the positive number that the test keeps it from exceeding.
fn upper_bound(test: &Arc<dyn PhysicalExpr>) -> Option<(usize, usize)> {
    let test = test.downcast_ref::<BinaryExpr>()?;
    let ScalarValue::Int64(Some(bound)) = test.right().downcast_ref::<Literal>()?.value() else { return None };
    let most = match test.op() {
        Operator::Eq | Operator::LtEq => *bound,
        Operator::Lt => bound.checked_sub(1)?,
        _ => return None,
    };
    Some((test.left().downcast_ref::<Column>()?.index(), usize::try_from(most).ok().filter(|most| *most > 0)?))
}

/// Follows the column down to the window that makes it, through operators that treat each row by itself.
fn bounded(node: &Plan, column: usize, most: usize) -> Result<Option<Plan>> {
    let [input] = node.children()[..] else { return Ok(None) };
    let calls = node.downcast_ref::<WindowAggExec>().map(WindowAggExec::window_expr);
    let input = if let Some(calls) = calls.or(node.downcast_ref().map(BoundedWindowAggExec::window_expr)) {
        let call = column.checked_sub(input.schema().fields().len()).and_then(|at| calls.get(at));
        // Any other function might read the rows that come later.
        let call = call.filter(|call| !call.order_by().is_empty() && calls.iter().all(|call| ranking(call).is_some()));
        let Some((call, ranking)) = call.zip(call.and_then(ranking)) else { return Ok(None) };
        let (partition_by, order_by) = (call.partition_by().to_vec(), call.order_by().to_vec());
        before_sorting(input, Contest { partition_by, order_by, ranking, places: most })?
    } else if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
        let source = projection.expr().get(column).and_then(|source| source.expr.downcast_ref::<Column>());
        source.map_or(Ok(None), |source| bounded(input, source.index(), most))?
    } else if only_moves_rows(node) {
        bounded(input, column, most)?
    } else {
        None
    };
    with_input(node, input)
}

fn ranking(call: &Arc<dyn WindowExpr>) -> Option<Ranking> {
    let function = call.as_any().downcast_ref::<StandardWindowExpr>()?.get_standard_func_expr();
    match function.as_any().downcast_ref::<WindowUDFExpr>()?.fun().name() {
        "row_number" => Some(Ranking::RowNumber),
        "rank" => Some(Ranking::Rank),
        "dense_rank" => Some(Ranking::DenseRank),
        _ => None,
    }
}

/// Goes as far down as the rows are only moved and sorted.
fn before_sorting(node: &Plan, contest: Contest) -> Result<Option<Plan>> {
    match node.children()[..] {
        [input] if only_moves_rows(node) => with_input(node, before_sorting(input, contest)?),
        _ => Ok(Some(contest.operator(node))),
    }
}

fn only_moves_rows(node: &Plan) -> bool {
    let sorts = node.is::<SortExec>() || node.is::<SortPreservingMergeExec>();
    (sorts || node.is::<RepartitionExec>() || node.is::<CoalescePartitionsExec>()) && node.fetch().is_none()
}

fn with_input(node: &Plan, input: Option<Plan>) -> Result<Option<Plan>> {
    let options = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Keep);
    input.map(|input| node.clone().replace_children(vec![input], options)).transpose()
}
