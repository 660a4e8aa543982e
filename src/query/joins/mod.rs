//! Chooses the order of joins, and which side of each goes into the hash table.
//!
//! DataFusion joins in the order written. Here each run of inner joins is taken apart and put together again, the
//! pair with the smallest expected result first. A wrong guess costs time, and never changes an answer.

mod estimate;
mod graph;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinConstraint, NullEquality};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan, Projection};
use datafusion::optimizer::{Optimizer, OptimizerContext};
use futures::future::join_all;
use itertools::Itertools;

use self::estimate::Sizes;
use self::graph::Graph;
use super::optimizer::DropUnusedColumns;
use crate::scan;

pub(super) struct Ordered {
    pub plan: LogicalPlan,
    /// The rows expected in the largest hash table.
    pub largest_build: f64,
}

pub(super) async fn order(plan: LogicalPlan, state: &dyn Session) -> Result<Ordered> {
    let mut scans = Vec::new();
    plan.apply(|node| {
        let LogicalPlan::Join(_) = node else { return Ok(TreeNodeRecursion::Continue) };
        node.apply(|below| {
            if let LogicalPlan::TableScan(scan) = below {
                scans.push(scan.clone());
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(TreeNodeRecursion::Jump)
    })?;
    if scans.is_empty() {
        return Ok(Ordered { plan, largest_build: 0.0 });
    }
    let sampled = join_all(scans.into_iter().unique().map(|scan| scan::sample(scan, state))).await;
    let sampled: HashMap<_, _> = sampled.into_iter().flatten().collect();
    let mut ordering = Ordering { sizes: Sizes(&sampled), largest_build: 0.0 };
    let plan = ordering.rewrite(plan)?.transform_up(|node| {
        // The sampled scan remembers what it has listed. Scans are equal whatever their source.
        let LogicalPlan::TableScan(scan) = &node else { return Ok(Transformed::no(node)) };
        Ok(sampled
            .get_key_value(scan)
            .map_or(Transformed::no(node), |(scan, _)| Transformed::yes(LogicalPlan::TableScan(scan.clone()))))
    })?;
    let narrowing = Optimizer::with_rules(vec![Arc::new(DropUnusedColumns)]);
    let plan = narrowing.optimize(plan.data, &OptimizerContext::new(), |_, _| {})?;
    Ok(Ordered { plan, largest_build: ordering.largest_build })
}

struct Ordering<'a> {
    sizes: Sizes<'a>,
    largest_build: f64,
}

impl Ordering<'_> {
    fn rewrite(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let LogicalPlan::Join(join) = &plan else {
            return Ok(plan.map_children(|input| self.rewrite(input).map(Transformed::yes))?.data);
        };
        let joined = match Graph::of(&plan, &self.sizes) {
            Some(graph) => graph.joined(self)?,
            None => {
                let [left, right] = [&join.left, &join.right].map(|side| self.rewrite(LogicalPlan::clone(side)));
                self.smaller_first(join, left?, right?)?
            }
        };
        let columns = plan.schema().columns().into_iter().map(Expr::from).collect();
        Ok(LogicalPlan::Projection(Projection::try_new(columns, Arc::new(joined))?))
    }

    fn smaller_first(&mut self, like: &Join, left: LogicalPlan, right: LogicalPlan) -> Result<LogicalPlan> {
        let sides = [left, right].map(|side| (self.sizes.rows(&side), side));
        self.join(sides, like.join_type, like.on.clone(), like.filter.clone(), like.null_equality)
    }

    /// DataFusion builds on the left. Each side comes with its expected rows.
    fn join(
        &mut self,
        mut sides: [(f64, LogicalPlan); 2],
        mut kind: JoinType,
        mut on: Vec<(Expr, Expr)>,
        filter: Option<Expr>,
        nulls: NullEquality,
    ) -> Result<LogicalPlan> {
        if sides[1].0 < sides[0].0 {
            sides.reverse();
            kind = kind.swap();
            on.iter_mut().for_each(|(left, right)| std::mem::swap(left, right));
        }
        self.largest_build = self.largest_build.max(sides[0].0);
        let [left, right] = sides.map(|(_, side)| Arc::new(side));
        Join::try_new(left, right, on, filter, kind, JoinConstraint::On, nulls, false).map(LogicalPlan::Join)
    }
}
