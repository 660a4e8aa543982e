//! Our own operators for work that needs rows in order: sorts, windows, and the first rows of each partition.
//!
//! They take the place of DataFusion's in a plan that is optimised already, and keep its schemas and partitions.

pub(super) mod compact;
mod keys;
mod leaders;
pub(super) mod operator;
mod ranked;
mod sort;
mod window;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::windows::WindowAggExec;

pub(super) fn rewrite(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let ours = |node: Arc<dyn ExecutionPlan>| {
        let replacement = if let Some(filter) = node.downcast_ref::<FilterExec>() {
            ranked::pruned(&node, filter)?
        } else if let Some(planned) = node.downcast_ref::<SortExec>() {
            sort::operator(planned)?
        } else if let Some(join) = node.downcast_ref::<HashJoinExec>() {
            compact::built_side(&node, join)?
        } else {
            node.downcast_ref::<WindowAggExec>().map(window::operator)
        };
        Ok(replacement.map_or(Transformed::no(node), Transformed::yes))
    };
    plan.transform_down(ours).data()
}
