//! A run of inner joins as its inputs and the conditions between them.

use datafusion::common::NullEquality;
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan};
use itertools::Itertools;

use super::Ordering;
use super::estimate::{Sizes, share};

/// Choosing takes cubic time, so a longer run keeps the order that it was written in.
const MAX_INPUTS: usize = 32;

#[derive(Default)]
pub(super) struct Graph {
    inputs: Vec<LogicalPlan>,
    keys: Vec<Key>,
    filters: Vec<Expr>,
}

struct Key {
    sides: (Expr, Expr),
    /// How many values it can have. Keys that are equal to each other share the smallest bound.
    values: f64,
}

/// Inputs that have been joined so far, and the rows expected of them.
type Part = (f64, LogicalPlan);

fn has_all(plans: &[&LogicalPlan], expr: &Expr) -> bool {
    expr.column_refs().iter().all(|column| plans.iter().any(|plan| plan.schema().has_column(column)))
}

impl Graph {
    /// `None` where there is no order to choose.
    pub fn of(plan: &LogicalPlan, sizes: &Sizes) -> Option<Self> {
        let mut graph = Self::default();
        graph.inputs = graph.take_apart(plan, sizes);
        // Copies of one subquery have columns of the same names, which only their projections keep apart.
        let names_differ = graph.inputs.iter().flat_map(|input| input.schema().columns()).all_unique();
        let keys_are_plain = graph
            .keys
            .iter()
            .flat_map(|key| [&key.sides.0, &key.sides.1])
            .all(|side| graph.inputs.iter().filter(|input| has_all(&[input], side)).count() == 1);
        if !(3..=MAX_INPUTS).contains(&graph.inputs.len()) || !names_differ || !keys_are_plain {
            return None;
        }
        for (a, b) in (0..graph.keys.len()).cartesian_product(0..graph.keys.len()) {
            let ((p, q), (r, s)) = (&graph.keys[a].sides, &graph.keys[b].sides);
            if [p, q].iter().any(|side| [r, s].contains(side)) {
                graph.keys[a].values = graph.keys[a].values.min(graph.keys[b].values);
            }
        }
        Some(graph)
    }

    /// Gives the inputs, and keeps the conditions.
    fn take_apart(&mut self, plan: &LogicalPlan, sizes: &Sizes) -> Vec<LogicalPlan> {
        let mut below = plan;
        while let LogicalPlan::Projection(projection) = below
            && projection.expr.iter().all(|expr| matches!(expr, Expr::Column(_)))
        {
            below = &projection.input;
        }
        let LogicalPlan::Join(join) = below else { return vec![plan.clone()] };
        if join.join_type == JoinType::LeftSemi {
            return self.sink_semi_join(join, sizes).unwrap_or_else(|| vec![plan.clone()]);
        }
        let is_plain = join.join_type == JoinType::Inner && join.null_equality == NullEquality::NullEqualsNothing;
        if !is_plain || join.filter.as_ref().is_some_and(Expr::is_volatile) {
            return vec![plan.clone()];
        }
        self.keys.extend(join.on.iter().map(|(a, b)| Key {
            sides: (a.clone(), b.clone()),
            values: sizes.distinct(a, &join.left).min(sizes.distinct(b, &join.right)),
        }));
        self.filters.extend(join.filter.iter().flat_map(split_conjunction).cloned());
        [self.take_apart(&join.left, sizes), self.take_apart(&join.right, sizes)].concat()
    }

    /// A semi join that tests one input against something smaller is best done on that input, before the others.
    fn sink_semi_join(&mut self, semi: &Join, sizes: &Sizes) -> Option<Vec<LogicalPlan>> {
        let mut below = Self::default();
        let mut inputs = below.take_apart(&semi.left, sizes);
        let is_tested = |input: &&mut LogicalPlan| {
            semi.on.iter().map(|(key, _)| key).chain(&semi.filter).all(|expr| has_all(&[input, &semi.right], expr))
        };
        let is_alone = inputs.len() == 1;
        let tested = inputs
            .iter_mut()
            .find(is_tested)
            .filter(|input| !is_alone && sizes.rows(&semi.right) < sizes.rows(input))?;
        *tested =
            LogicalPlan::Join(Join { left: tested.clone().into(), schema: tested.schema().clone(), ..semi.clone() });
        self.keys.extend(below.keys);
        self.filters.extend(below.filters);
        Some(inputs)
    }

    pub fn joined(mut self, ordering: &mut Ordering) -> Result<LogicalPlan> {
        let inputs = std::mem::take(&mut self.inputs).into_iter();
        let mut parts: Vec<Part> =
            inputs.map(|input| Ok((ordering.sizes.rows(&input), ordering.rewrite(input)?))).collect::<Result<_>>()?;
        while let Some((_, a, b)) = (0..parts.len())
            .array_combinations()
            .map(|[a, b]| (self.cost(&parts[a], &parts[b]), a, b))
            .min_by(|(x, ..), (y, ..)| x.0.cmp(&y.0).then(x.1.total_cmp(&y.1)))
        {
            let rows = self.rows(&parts[a], &parts[b]);
            let (right, left) = (parts.remove(b), parts.remove(a));
            let on = self.keys_between(&left.1, &right.1).map(|(_, a, b)| (a.clone(), b.clone())).collect();
            let filter = conjunction(self.filters.extract_if(.., |filter| has_all(&[&left.1, &right.1], filter)));
            parts.push((
                rows,
                ordering.join([left, right], JoinType::Inner, on, filter, NullEquality::NullEqualsNothing)?,
            ));
        }
        Ok(parts.pop().map(|(_, plan)| plan).unwrap_or_default())
    }

    /// A pair with no key between them is a last resort. Then come the rows given, and those put in the hash table.
    fn cost(&self, left: &Part, right: &Part) -> (bool, f64) {
        (self.keys_between(&left.1, &right.1).next().is_none(), self.rows(left, right) + left.0.min(right.0))
    }

    /// Each key's bound, its left side and its right.
    fn keys_between<'a>(
        &'a self,
        left: &LogicalPlan,
        right: &LogicalPlan,
    ) -> impl Iterator<Item = (f64, &'a Expr, &'a Expr)> {
        let both_ways = self.keys.iter().flat_map(|Key { sides: (a, b), values }| [(*values, a, b), (*values, b, a)]);
        both_ways.filter(move |(_, a, b)| has_all(&[left], a) && has_all(&[right], b))
    }

    fn rows(&self, (left_rows, left): &Part, (right_rows, right): &Part) -> f64 {
        // Several keys together name at most as many rows as the smaller of their tables has.
        let (mut values, mut most) = (1.0, 1.0_f64);
        for (bound, _, _) in self.keys_between(left, right) {
            (values, most) = (values * bound, most.max(bound));
        }
        let filters = self.filters.iter().filter(|filter| has_all(&[left, right], filter));
        let values = values.min(most.max(left_rows.min(*right_rows)));
        (left_rows * right_rows / values * filters.map(share).product::<f64>()).max(1.0)
    }
}
