//! GROUP BY with a few plain keys, by tables that are several times faster than DataFusion's for such keys.
//!
//! It stands in for DataFusion's operator, with the same accumulators, and hands its groups over to that operator when
//! they outgrow memory or the sizes that it is good at.

mod keys;
mod numbers;
mod run;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, GroupClusteringMode};
use futures::{StreamExt, TryFutureExt};
use itertools::Itertools;

use self::run::Run;
use crate::query::ordered::operator::Operator;

/// Each further key costs two more look-ups for a row.
const MOST_KEYS: usize = 4;

type Plan = Arc<dyn ExecutionPlan>;

pub(in crate::query) fn number_groups(plan: Plan) -> Result<Plan> {
    plan.transform_up(|node| {
        Ok(match node.downcast_ref::<AggregateExec>().filter(|stock| suits(stock)) {
            Some(stock) => Transformed::yes(operator(stock)),
            None => Transformed::no(node),
        })
    })
    .data()
}

fn suits(stock: &AggregateExec) -> bool {
    let (keys, schema) = (stock.group_expr().expr(), stock.input().schema());
    (1..=MOST_KEYS).contains(&keys.len())
        && stock.group_expr().is_single()
        && stock.limit_options().is_none()
        && *stock.mode() != AggregateMode::PartialReduce
        && *stock.group_clustering_mode() == GroupClusteringMode::None
        && stock.aggr_expr().iter().all(|call| call.groups_accumulator_supported())
        && keys.iter().all(|(key, _)| key.data_type(&schema).is_ok_and(|ty| keys::is_supported(&ty)))
}

fn operator(stock: &AggregateExec) -> Plan {
    let keys = stock.group_expr().expr().iter().map(|(_, name)| name).format(", ");
    let calls = stock.aggr_expr().iter().map(|call| call.human_display().unwrap_or(call.name())).format(", ");
    let label = ("Grouping", format!("mode={:?}, keys=[{keys}], aggr=[{calls}]", stock.mode()));
    let planned = stock.clone();
    Operator::over(stock.input(), label, Some(stock.properties()), move |task| {
        Ok(Run::new(planned.clone(), &task)?.finish(task.input).try_flatten_stream().boxed())
    })
}
