//! GROUP BY, with its grouping sets, and the rule that only keys and aggregates survive it.

use std::collections::BTreeSet;

use datafusion::logical_expr::Operator;
use indexmap::IndexSet;
use itertools::Itertools;
use sqlparser::ast::{Expr, GroupByExpr};

use super::pending::Work;
use super::query::by_position;
use super::select::Item;
use super::{Field, Resolver, at, not_athena};
use crate::error::{Error, Kind, Result};
use crate::query::relation::{AggregateCall, Relation, Step};
use crate::query::scalar::{Op, Scalar, Slot};
use crate::types::Type;

/// Trino's limit.
const MAX_SETS: usize = 2048;

pub(super) struct Grouping {
    keys: IndexSet<Scalar>,
    /// Each set, as positions in `keys`.
    sets: Vec<Vec<usize>>,
}

impl Default for Grouping {
    fn default() -> Self {
        Self { keys: IndexSet::new(), sets: vec![Vec::new()] }
    }
}

/// What can be read once the rows are grouped.
pub(super) struct Groups {
    replacements: Vec<(Scalar, Scalar)>,
    /// The input's columns that are no keys.
    gone: Vec<Field>,
}

impl Groups {
    pub fn rewrite(&self, value: &mut Scalar) -> Result<()> {
        value.replace(&mut |part| {
            let found = self.replacements.iter().find(|(key, _)| key == part && key.as_literal().is_none());
            found.map(|(_, replacement)| replacement.clone())
        });
        self.check(&value.slots())
    }

    fn check(&self, read: &[Slot]) -> Result<()> {
        let Some(field) = self.gone.iter().find(|field| read.contains(&field.slot)) else { return Ok(()) };
        let name = field.name.as_deref().unwrap_or("a column");
        Err(Kind::ExpressionNotAggregate
            .error(format!("`{name}` must be in GROUP BY or inside an aggregate"))
            .hint(format!("if any one value will do, write arbitrary({name})")))
    }
}

impl Resolver<'_> {
    pub(super) fn group_by(&mut self, clause: &GroupByExpr, items: &[Item]) -> Result<Option<Grouping>> {
        let elements = match clause {
            GroupByExpr::Expressions(elements, modifiers) if modifiers.is_empty() => elements,
            _ => return Err(not_athena("such GROUP BY")),
        };
        let (quantifier, elements) = match &elements[..] {
            [Expr::Identifier(first), rest @ ..] if first.quote_style.is_none() && first.value.starts_with('$') => {
                (first.value.as_str(), rest)
            }
            all => ("", all),
        };
        let mut grouping = Grouping::default();
        for element in elements {
            let sets = self.grouping_sets(element, items, &mut grouping.keys).map_err(at(element))?;
            if sets.len() * grouping.sets.len() > MAX_SETS {
                return Err(too_many_sets());
            }
            grouping.sets = grouping.sets.iter().cartesian_product(&sets).map(|(a, b)| [&a[..], b].concat()).collect();
        }
        if quantifier == "$distinct" {
            grouping.sets =
                grouping.sets.into_iter().unique_by(|set| set.iter().copied().collect::<BTreeSet<_>>()).collect();
        }
        self.refuse_aggregates(&grouping.keys, "GROUP BY")?;
        Ok((!elements.is_empty()).then_some(grouping))
    }

    fn grouping_sets(
        &mut self,
        element: &Expr,
        items: &[Item],
        keys: &mut IndexSet<Scalar>,
    ) -> Result<Vec<Vec<usize>>> {
        let takes_columns = matches!(element, Expr::GroupingSets(_) | Expr::Rollup(_) | Expr::Cube(_));
        let mut position = |expr: &Expr| {
            // A subquery that was resolved again would be another value.
            let repeated = || items.iter().find(|item| item.is_written_as(expr));
            let listed = if takes_columns { None } else { by_position(expr, items, "GROUP BY")?.or_else(repeated) };
            match listed.map_or_else(|| self.scalar(expr), |item| Ok(item.value.clone()))? {
                key if takes_columns && key.as_slot().is_none() => Err(Kind::InvalidColumnReference
                    .error("ROLLUP, CUBE and GROUPING SETS take only names of columns")
                    .hint("compute the key in a subquery")),
                key => Ok(keys.insert_full(key).0),
            }
        };
        let mut positions = |lists: &[Vec<Expr>]| -> Result<Vec<Vec<usize>>> {
            lists.iter().map(|exprs| exprs.iter().map(&mut position).collect()).collect()
        };
        match element {
            Expr::GroupingSets(sets) => positions(sets),
            Expr::Rollup(units) => {
                positions(units).map(|units| (0..=units.len()).rev().map(|count| units[..count].concat()).collect())
            }
            Expr::Cube(units) if units.len() > MAX_SETS.ilog2() as usize => Err(too_many_sets()),
            Expr::Cube(units) => Ok(positions(units)?.into_iter().powerset().map(|units| units.concat()).collect()),

            Expr::Tuple(columns) => positions(std::slice::from_ref(columns)),
            key => positions(&[vec![key.clone()]]),
        }
    }

    /// `outputs` are the select list's slots, which an aggregate in ORDER BY must not read.
    pub(super) fn aggregate(
        &mut self,
        input: Relation,
        grouping: Grouping,
        fields: &[Field],
        outputs: &[Slot],
    ) -> Result<(Relation, Groups)> {
        let (mut calls, mut groupings) = (Vec::new(), Vec::new());
        for pending in self.block.pending.extract_if(.., |pending| pending.is_aggregate()) {
            match pending.work {
                Work::Aggregate(call) if call.scalars().iter().any(|arg| arg.reads_any(outputs)) => {
                    let message = "an aggregate in ORDER BY cannot use a name from the select list";
                    return Err(Kind::ColumnNotFound.error(message).at(pending.position));
                }
                Work::Aggregate(call) => calls.push((pending.slot, call)),
                Work::Grouping(columns) => groupings.push((pending.slot, columns, pending.position)),
                _ => {}
            }
        }
        let mut values = grouping.keys.iter().cloned().collect_vec();
        let arguments = calls.iter_mut().flat_map(|(_, call)| call.scalars_mut());
        let mut relation = self.compute(input, values.iter_mut().chain(arguments).collect())?;

        let keys = values.iter().map(|value| self.slots.fresh(value.ty.clone())).collect_vec();
        let set = self.slots.fresh(Type::BigInt);
        relation = match grouping.sets.len() {
            1 => relation.extend(keys.iter().cloned().zip(values)).then(Step::Aggregate { keys: keys.clone(), calls }),
            _ => self.aggregate_sets(relation, &grouping, keys.iter().cloned().zip(values).collect(), &set, calls)?,
        };

        // A key that is a plain column gets its slot back, for the subqueries that read it.
        let columns = grouping.keys.iter().zip(&keys).filter(|(key, _)| fields.iter().any(|f| f.slot.read() == **key));
        let restored = columns.filter_map(|(key, slot)| Some((key.as_slot()?, slot.read()))).collect_vec();
        let gone =
            fields.iter().filter(|field| restored.iter().all(|(slot, _)| *slot != field.slot)).cloned().collect();
        let mut replacements = grouping.keys.iter().cloned().zip(keys.iter().map(Slot::read)).collect_vec();
        for (slot, columns, position) in groupings {
            replacements.push((slot.read(), grouping.left_out(&columns, &set).map_err(|error| error.at(position))?));
        }
        let groups = Groups { replacements, gone };
        for pending in &mut self.block.pending {
            pending
                .work
                .scalars_mut()
                .into_iter()
                .try_for_each(|value| groups.rewrite(value))
                .map_err(|e| e.at(pending.position))?;
            groups.check(&pending.reads()).map_err(|error| error.at(pending.position))?;
        }
        Ok((relation.extend(restored), groups))
    }

    /// Repeats each row for every set, with the keys that the set leaves out made NULL.
    fn aggregate_sets(
        &mut self,
        input: Relation,
        grouping: &Grouping,
        keys: Vec<(Slot, Scalar)>,
        set: &Slot,
        mut calls: Vec<(Slot, AggregateCall)>,
    ) -> Result<Relation> {
        let numbers = |wanted: &dyn Fn(&Vec<usize>) -> bool| {
            grouping.sets.iter().positions(wanted).map(|number| Scalar::bigint(number as i64)).collect_vec()
        };
        let (all_sets, real) = (self.slots.fresh(Type::array(Type::BigInt)), self.slots.fresh(Type::Boolean));
        let masked = keys.iter().enumerate().map(|(at, (slot, value))| {
            let is_in_set = Scalar::test(Op::In, [vec![set.read()], numbers(&|set| set.contains(&at))].concat());
            (slot.clone(), Scalar::case([(is_in_set, value.clone())], Scalar::null(&slot.ty)))
        });
        let own = input.outputs();
        let mut relation = input
            .extend([
                (all_sets.clone(), Scalar::call("$array", numbers(&|_| true))?),
                (real.clone(), Scalar::boolean(true)),
            ])
            .then(Step::Unnest { arrays: vec![(all_sets, set.clone())], outer: false })
            .extend(masked);
        let keys = [set.clone()].into_iter().chain(keys.into_iter().map(|(slot, _)| slot)).collect_vec();

        // A set with no keys has its one group even when there are no rows, so add a row that no aggregate counts.
        let totals = numbers(&Vec::is_empty);
        if !totals.is_empty() {
            let read = calls.iter().flat_map(|(_, call)| call.scalars()).flat_map(Scalar::slots);
            let read = read.filter(|slot| own.contains(slot)).chain([real.clone()]);
            let slots = keys.iter().cloned().chain(read).unique().collect_vec();
            let blank =
                |number| [number].into_iter().chain(slots[1..].iter().map(|slot| Scalar::null(&slot.ty))).collect();
            let blanks =
                Relation::leaf(Step::Values { slots: slots.clone(), rows: totals.into_iter().map(blank).collect() });
            relation = Relation::union(slots.clone(), [(relation, slots.clone()), (blanks, slots)]);
            for (_, call) in &mut calls {
                call.filter = Some(Scalar::all(call.filter.take().into_iter().chain([real.read()])));
            }
        }
        Ok(relation.then(Step::Aggregate { keys, calls }))
    }
}

impl Grouping {
    /// The value of `grouping(columns)`, given the number of the row's set.
    fn left_out(&self, columns: &[Scalar], set: &Slot) -> Result<Scalar> {
        let positions = columns.iter().map(|column| self.keys.get_index_of(column)).collect::<Option<Vec<_>>>();
        let positions =
            positions.ok_or_else(|| Kind::InvalidArguments.error("grouping() takes columns of GROUP BY"))?;
        let bits = |set: &Vec<usize>| {
            let bits = positions.iter().fold(0, |bits, key| bits << 1 | i32::from(!set.contains(key)));
            Scalar::literal(bits, Type::Integer)
        };
        let is_set = |number: usize| set.read().compare(Operator::Eq, Scalar::bigint(number as i64));
        let others = self.sets.iter().enumerate().skip(1).map(|(number, set)| (is_set(number), bits(set)));
        Ok(Scalar::case(others, self.sets.first().map_or(Scalar::null(&Type::Integer), bits)))
    }
}

fn too_many_sets() -> Error {
    Kind::QueryTextTooLarge.error(format!("GROUP BY has more than {MAX_SETS} grouping sets"))
}
