//! Hides from DataFusion the facts about the inputs of joins and unions that it draws wrong conclusions from.
//!
//! A column that is constant on one side of an outer join is no longer so once NULLs pad it, and the order of the
//! build side does not survive equal rows of the probe side. Trusting either would skip a sort or split a group. A
//! constant in each branch of a union drops out of a sort's keys, though the branches then share one bound for LIMIT.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter_pushdown::{FilterDescription, FilterPushdownPhase};
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

type Plan = Arc<dyn ExecutionPlan>;

/// Must run before any rule that reads orders.
#[derive(Debug)]
pub(super) struct HideFacts;

impl PhysicalOptimizerRule for HideFacts {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        plan.transform_up(|node| {
            let is_join = node.is::<HashJoinExec>() || node.is::<NestedLoopJoinExec>();
            if !is_join && !node.is::<UnionExec>() {
                return Ok(Transformed::no(node));
            }
            let inputs = node.children().into_iter().enumerate().map(|(side, input)| {
                let misleads = has_constants(input) || (is_join && side == 0 && is_ever_sorted(input)?);
                Ok(if misleads { Opaque::over(input.clone()) } else { input.clone() })
            });
            let inputs = inputs.collect::<Result<_>>()?;
            replace_children_if_necessary(node, inputs).map(Transformed::yes)
        })
        .data()
    }

    fn name(&self) -> &str {
        "hide_facts"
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
pub(in crate::query) struct Opaque {
    input: Plan,
    properties: Arc<PlanProperties>,
}

impl Opaque {
    pub fn over(input: Plan) -> Plan {
        let unknown = EquivalenceProperties::new(input.schema());
        let properties = Arc::new(PlanProperties::clone(input.properties()).with_eq_properties(unknown));
        Arc::new(Self { input, properties })
    }
}

impl DisplayAs for Opaque {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl ExecutionPlan for Opaque {
    fn name(&self) -> &str {
        "Opaque"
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
