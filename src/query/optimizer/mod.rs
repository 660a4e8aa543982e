//! The rules of DataFusion's optimiser that we use, each kept from the plans that it gets wrong.
//!
//! Its simplifier is left out, since it merges IN lists without regard to NULL; `lower` simplifies instead.

pub(super) mod facts;
mod filters;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{FunctionalDependencies, NullEquality};
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::common_subexpr_eliminate::CommonSubexprEliminate;
use datafusion::optimizer::eliminate_cross_join::EliminateCrossJoin;
use datafusion::optimizer::eliminate_filter::EliminateFilter;
use datafusion::optimizer::eliminate_group_by_constant::EliminateGroupByConstant;
use datafusion::optimizer::eliminate_limit::EliminateLimit;
use datafusion::optimizer::eliminate_outer_join::EliminateOuterJoin;
use datafusion::optimizer::extract_equijoin_predicate::ExtractEquijoinPredicate;
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::optimizer::optimize_unions::OptimizeUnions;
use datafusion::optimizer::propagate_empty_relation::PropagateEmptyRelation;
use datafusion::optimizer::push_down_limit::PushDownLimit;
use datafusion::optimizer::single_distinct_to_groupby::SingleDistinctToGroupBy;
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;

use self::facts::HideFacts;
use self::filters::PushFilters;

pub(super) fn rules() -> Vec<Arc<dyn OptimizerRule + Send + Sync>> {
    vec![
        Arc::new(OptimizeUnions::new()),
        Arc::new(ExtractEquijoinPredicate::new()),
        Arc::new(EliminateFilter::new()),
        Arc::new(AvoidCrossJoins),
        Arc::new(EliminateLimit::new()),
        Arc::new(PropagateEmptyRelation::new()),
        Arc::new(EliminateOuterJoin::new()),
        Arc::new(PushDownLimit::new()),
        Arc::new(PushFilters),
        Arc::new(SingleDistinctToGroupBy::new()),
        Arc::new(EliminateGroupByConstant::new()),
        Arc::new(CommonSubexprEliminate::new()),
        Arc::new(DropUnusedColumns),
    ]
}

pub(super) fn physical_rules() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let mut rules = PhysicalOptimizer::new().rules;
    // No scan has exact statistics for it to answer from, and over VALUES it leaves a broken plan.
    rules.retain(|rule| rule.name() != "aggregate_statistics");
    rules.insert(0, Arc::new(HideFacts));
    rules
}

/// DataFusion gives every join of a run the same treatment of NULL keys, so they must all have it already.
#[derive(Debug)]
struct AvoidCrossJoins;

impl OptimizerRule for AvoidCrossJoins {
    fn name(&self) -> &str {
        "eliminate_cross_join"
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let matches_nulls = |node: &LogicalPlan| {
            Ok(matches!(node, LogicalPlan::Join(join) if join.null_equality == NullEquality::NullEqualsNull))
        };
        if plan.exists(matches_nulls)? {
            Ok(Transformed::no(plan))
        } else {
            EliminateCrossJoin::new().rewrite(plan, config)
        }
    }
}

/// DataFusion also drops a key of GROUP BY that it thinks another one determines, and UNNEST does not change its mind.
#[derive(Debug)]
pub(super) struct DropUnusedColumns;

impl OptimizerRule for DropUnusedColumns {
    fn name(&self) -> &str {
        "optimize_projections"
    }

    fn rewrite(&self, mut plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        if plan.exists(|node| Ok(matches!(node, LogicalPlan::Aggregate(groups) if knows_keys(&groups.input))))? {
            plan = plan.transform_up(forget_keys).data()?;
        }
        OptimizeProjections::new().rewrite(plan, config)
    }
}

fn knows_keys(plan: &LogicalPlan) -> bool {
    !plan.schema().functional_dependencies().is_empty()
}

fn forget_keys(mut node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let schema = match &mut node {
        LogicalPlan::Aggregate(node) => &mut node.schema,
        LogicalPlan::Join(node) => &mut node.schema,
        LogicalPlan::Projection(node) => &mut node.schema,
        LogicalPlan::Union(node) => &mut node.schema,
        LogicalPlan::Unnest(node) => &mut node.schema,
        LogicalPlan::Window(node) => &mut node.schema,
        // The others have their input's schema, or no keys.
        _ => return Ok(Transformed::no(node)),
    };
    *schema = Arc::new((**schema).clone().with_functional_dependencies(FunctionalDependencies::empty())?);
    Ok(Transformed::yes(node))
}
