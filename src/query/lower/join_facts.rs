//! Stops DataFusion from taking two facts about a join's input for facts about its output.
//!
//! A column that is constant on one side of an outer join is no longer so once NULLs pad it, and the order of the
//! build side does not survive equal rows of the probe side. Trusting either would skip a sort or split a group.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::JoinType;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter_pushdown::{FilterDescription, FilterPushdownPhase};
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

type Plan = Arc<dyn ExecutionPlan>;

/// Must run before any rule that reads orders.
#[derive(Debug)]
pub(in crate::query) struct HideJoinFacts;

impl PhysicalOptimizerRule for HideJoinFacts {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        plan.transform_up(|node| {
            let hashed = node.downcast_ref::<HashJoinExec>().map(|join| (*join.join_type(), join.left(), join.right()));
            let looped =
                node.downcast_ref::<NestedLoopJoinExec>().map(|join| (*join.join_type(), join.left(), join.right()));
            let Some((kind, build, probe)) = hashed.or(looped) else { return Ok(Transformed::no(node)) };
            let pads_build = matches!(kind, JoinType::Right | JoinType::Full);
            let pads_probe = matches!(kind, JoinType::Left | JoinType::Full);
            let inputs = [
                (build, (pads_build && has_constants(build)) || is_ever_sorted(build)?),
                (probe, pads_probe && has_constants(probe)),
            ];
            let inputs = inputs.map(|(input, hide)| if hide { JoinInput::over(input.clone()) } else { input.clone() });
            replace_children_if_necessary(node, inputs.into()).map(Transformed::yes)
        })
        .data()
    }

    fn name(&self) -> &str {
        "hide_join_facts"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn has_constants(plan: &Plan) -> bool {
    !plan.properties().equivalence_properties().constants().is_empty()
}

/// A window gets its sort from a later rule.
fn is_ever_sorted(plan: &Plan) -> Result<bool> {
    plan.exists(|node| Ok(node.is::<SortExec>() || node.is::<WindowAggExec>() || node.is::<BoundedWindowAggExec>()))
}

/// Passes rows on, and tells nothing of their order or constants.
#[derive(Debug)]
pub(super) struct JoinInput {
    input: Plan,
    properties: Arc<PlanProperties>,
}

impl JoinInput {
    pub fn over(input: Plan) -> Plan {
        let unknown = EquivalenceProperties::new(input.schema());
        let properties = Arc::new(PlanProperties::clone(input.properties()).with_eq_properties(unknown));
        Arc::new(Self { input, properties })
    }
}

impl DisplayAs for JoinInput {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl ExecutionPlan for JoinInput {
    fn name(&self) -> &str {
        "JoinInput"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Plan>) -> Result<Plan> {
        Ok(Self::over(inputs.pop().unwrap_or_else(|| self.input.clone())))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn gather_filters_for_pushdown(
        &self,
        _: FilterPushdownPhase,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        _: &ConfigOptions,
    ) -> Result<FilterDescription> {
        FilterDescription::from_children(filters, &self.children())
    }

    fn execute(&self, part: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.input.execute(part, context)
    }
}
