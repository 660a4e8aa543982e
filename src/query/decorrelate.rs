//! Turns a subquery that reads its outer query's row into joins.
//!
//! Where the outer row is only compared, those comparisons rise to become the join's condition. Anything else is
//! computed once for each distinct value of the outer columns that it reads, and joined back on those.

use std::collections::HashSet;

use datafusion::logical_expr::{JoinType, Operator};
use itertools::Itertools;

use super::function::compare::has_variants;
use super::relation::{AggregateCall, Relation, Step, WindowCall};
use super::scalar::{Op, Scalar, Slot, Slots};
use crate::error::{Error, Result};
use crate::types::Type;

/// The aggregates that give 0 for no rows. All others give NULL, as a left join does.
const COUNTS: [&str; 3] = ["count", "count_if", "approx_distinct"];

type Calls = Vec<(Slot, AggregateCall)>;

/// Each outer row beside each row that `inner` gives for it.
pub(super) fn apply(outer: Relation, mut inner: Relation, slots: &mut Slots) -> Result<Relation> {
    let correlated = correlation(&outer, &inner);
    match inner.step {
        Step::Unit => Ok(outer),
        // One row of constants, such as a report's parameters, becomes columns, which a filter can see through.
        Step::Values { slots, mut rows } if inner.is_one_constant_row() => {
            Ok(outer.extend(slots.into_iter().zip(rows.remove(0))))
        }
        _ if correlated.is_empty() && !inner.is_one_constant_row() => match outer.is_one_constant_row() {
            true => apply(inner, outer, slots),
            false => Ok(outer.join(JoinType::Inner, inner, [])),
        },
        Step::Extend(_) | Step::Filter(_) | Step::Unnest { .. } => {
            Ok(apply(outer, inner.inputs.remove(0), slots)?.then(inner.step))
        }
        Step::Keep(kept) => {
            let kept = outer.outputs().into_iter().chain(kept).collect();
            Ok(apply(outer, inner.inputs.remove(0), slots)?.then(Step::Keep(kept)))
        }
        Step::Aggregate { ref keys, ref calls } if keys.is_empty() => {
            let (calls, kept) = (calls.clone(), outer.outputs().into_iter().chain(inner.outputs()).collect());
            let (outer, (groups, on)) = match raise_through_aggregate(&inner, &correlated, slots) {
                Some(raised) => (outer, raised),
                None => pushed(outer, correlated, slots, |pushing| pushing.step(inner))?,
            };
            Ok(join_groups(outer, groups, on, &calls, slots).then(Step::Keep(kept)))
        }
        _ => join(outer, inner, Step::Join { kind: JoinType::Inner, on: Scalar::all([]) }, slots),
    }
}

/// A `Join` or `Mark` step whose right side may read its left.
pub(super) fn join(outer: Relation, inner: Relation, mut step: Step, slots: &mut Slots) -> Result<Relation> {
    let correlated = correlation(&outer, &inner);
    let (outer, (inner, conditions)) = match raise(&inner, &correlated, slots) {
        Some(raised) => (outer, raised),
        None => pushed(outer, correlated, slots, |pushing| pushing.push(inner))?,
    };
    add_conditions(&mut step, conditions);
    Ok(Relation { step, inputs: vec![outer, inner] })
}

fn correlation(outer: &Relation, inner: &Relation) -> Vec<Slot> {
    let available = outer.outputs();
    inner.free_slots().into_iter().filter(|slot| available.contains(slot)).collect()
}

fn reads(relation: &Relation, correlated: &[Slot]) -> bool {
    relation.free_slots().iter().any(|slot| correlated.contains(slot))
}

/// The outer rows, the inner ones for all of their values, and the conditions that pair them up again.
fn pushed(
    mut outer: Relation,
    mut correlated: Vec<Slot>,
    slots: &mut Slots,
    push: impl FnOnce(&mut Pushing) -> Result<(Relation, Vec<Slot>)>,
) -> Result<(Relation, (Relation, Vec<Scalar>))> {
    // The outer rows are read once for their values and again for the result, and the two must agree.
    if !outer.pruned(&correlated.iter().cloned().collect(), &mut HashSet::new()).is_repeatable() {
        if !outer.free_slots().is_empty() {
            return Err(Error::unsupported("a subquery that reads rows which another correlated subquery picks"));
        }
        outer = outer.then(Step::Once(slots.fresh(Type::Unknown).id));
    }
    // Values that are equal may yet give different answers, as one instant does in two zones.
    for slot in correlated.clone().iter().filter(|slot| has_variants(&slot.ty)) {
        let exact = slots.fresh(Type::Varbinary);
        outer = outer.extend([(exact.clone(), Scalar::call("$bytes", vec![slot.read()])?)]);
        correlated.push(exact);
    }
    let (inner, copies) = push(&mut Pushing { outer: &outer, correlated: &correlated, slots })?;
    Ok((outer, (inner, same(&correlated, &copies))))
}

/// A value that has variants is compared by its bytes, which have a slot of their own.
fn same(left: &[Slot], right: &[Slot]) -> Vec<Scalar> {
    let pairs = left.iter().zip(right).filter(|(slot, _)| !has_variants(&slot.ty));
    pairs.map(|(a, b)| a.read().compare(Operator::IsNotDistinctFrom, b.read())).collect()
}

fn add_conditions(join: &mut Step, conditions: Vec<Scalar>) {
    if let Step::Join { on, .. } | Step::Mark { on, .. } = join {
        *on = Scalar::all(conditions.into_iter().chain([on.clone()]));
    }
}

/// A left join in which an outer row with no group gets what the aggregates give for no rows.
fn join_groups(outer: Relation, groups: Relation, on: Vec<Scalar>, calls: &Calls, slots: &mut Slots) -> Relation {
    let is_count = |slot: &Slot| calls.iter().any(|(s, call)| s == slot && COUNTS.contains(&call.call.function.name()));
    let (counts, others): (Vec<_>, Vec<_>) = groups.outputs().into_iter().partition(is_count);
    let found = slots.like(&counts);
    let kept = others.into_iter().chain(found.clone()).collect();
    let groups = groups.extend(found.iter().cloned().zip(counts.iter().map(Slot::read))).then(Step::Keep(kept));
    let or_zero = |found: &Slot| Scalar::case([(found.read().is_null(), Scalar::bigint(0))], found.read());
    outer.join(JoinType::Left, groups, on).extend(counts.into_iter().zip(found.iter().map(or_zero)))
}

/// The relation without the conditions that read the outer row, and those conditions. `None` if more reads it.
fn raise(relation: &Relation, correlated: &[Slot], slots: &mut Slots) -> Option<(Relation, Vec<Scalar>)> {
    if !reads(relation, correlated) {
        return Some((relation.clone(), Vec::new()));
    }
    let mut step = relation.step.clone();
    let mut conditions = Vec::new();
    let raisable_inputs = match &mut step {
        Step::Filter(on) | Step::Join { kind: JoinType::Inner, on } => {
            let (raised, kept): (_, Vec<_>) = on.clone().conjuncts().into_iter().partition(|c| c.reads_any(correlated));
            (conditions, *on) = (raised, Scalar::all(kept));
            2
        }
        Step::Aggregate { keys, .. } if !keys.is_empty() => {
            return raise_through_aggregate(relation, correlated, slots);
        }
        Step::Join { kind: JoinType::Full, .. } => return None,
        Step::Extend(_)
        | Step::Keep(_)
        | Step::Sort(_)
        | Step::Unnest { .. }
        | Step::Join { .. }
        | Step::Mark { .. } => 1,
        _ => return None,
    };
    if step.scalars().iter().any(|scalar| scalar.reads_any(correlated)) {
        return None;
    }
    let mut inputs = Vec::new();
    for input in &relation.inputs {
        let (input, raised) = raise(input, correlated, slots)?;
        if inputs.len() >= raisable_inputs && !raised.is_empty() {
            return None;
        }
        conditions.splice(..0, raised);
        inputs.push(input);
    }
    if let Step::Keep(kept) = &mut step {
        let available = inputs.iter().flat_map(Relation::outputs).collect_vec();
        let compared = conditions.iter().flat_map(Scalar::slots).filter(|slot| available.contains(slot));
        *kept = kept.drain(..).chain(compared).unique().collect();
    }
    Some((Relation { step, inputs }, conditions))
}

/// Equalities with the outer row rise through an aggregate by becoming keys of it.
fn raise_through_aggregate(rows: &Relation, correlated: &[Slot], slots: &mut Slots) -> Option<(Relation, Vec<Scalar>)> {
    let Step::Aggregate { mut keys, calls } = rows.step.clone() else { return None };
    if rows.step.scalars().iter().any(|scalar| scalar.reads_any(correlated)) {
        return None;
    }
    let (input, mut conditions) = raise(rows.inputs.first()?, correlated, slots)?;
    let (own, mut computed) = (input.outputs(), Vec::new());
    for condition in conditions.iter_mut().filter(|condition| condition.reads_any(&own)) {
        let (Op::Compare(Operator::Eq), [a, b]) = (&condition.op, &mut condition.args[..]) else { return None };
        let (inner, outer) = if a.reads_any(correlated) { (b, a) } else { (a, b) };
        if inner.reads_any(correlated) || outer.reads_any(&own) {
            return None;
        }
        let key = slots.fresh(inner.ty.clone());
        computed.push((key.clone(), std::mem::replace(inner, key.read())));
        keys.push(key);
    }
    Some((input.extend(computed).then(Step::Aggregate { keys, calls }), conditions))
}

/// Brings the distinct outer values down to the steps that read them.
struct Pushing<'a> {
    outer: &'a Relation,
    correlated: &'a [Slot],
    slots: &'a mut Slots,
}

impl Pushing<'_> {
    fn values(&mut self) -> Result<(Relation, Vec<Slot>)> {
        let (mut keys, mut calls, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for slot in self.correlated {
            if has_variants(&slot.ty) {
                let any = self.slots.fresh(slot.ty.clone());
                values.push(any.read());
                calls.push((any, AggregateCall::named("arbitrary", vec![slot.read()])?));
            } else {
                values.push(slot.read());
                keys.push(slot.clone());
            }
        }
        let copies = self.slots.like(self.correlated);
        Ok((self.outer.clone().then(Step::Aggregate { keys, calls }).project(&copies, values), copies))
    }

    /// The rows for every outer value, and the slots that say which value a row is for.
    fn push(&mut self, relation: Relation) -> Result<(Relation, Vec<Slot>)> {
        if !reads(&relation, self.correlated) {
            let (values, copies) = self.values()?;
            return Ok((values.join(JoinType::Inner, relation, []), copies));
        }
        match &relation.step {
            Step::Aggregate { keys, calls } if keys.is_empty() => {
                let calls = calls.clone();
                let ((groups, keys), (values, copies)) = (self.step(relation)?, self.values()?);
                Ok((join_groups(values, groups, same(&copies, &keys), &calls, self.slots), copies))
            }
            _ => self.step(relation),
        }
    }

    fn step(&mut self, Relation { mut step, mut inputs }: Relation) -> Result<(Relation, Vec<Slot>)> {
        if let Step::Union { slots, sources } = step {
            let copies = self.slots.like(self.correlated);
            let parts = inputs
                .into_iter()
                .zip(sources)
                .map(|(input, source)| self.push(input).map(|(input, copies)| (input, [source, copies].concat())));
            return Ok((Relation::union([slots, copies.clone()].concat(), parts.collect::<Result<Vec<_>>>()?), copies));
        }
        let (first, copies) = self.push(inputs.remove(0))?;
        match &mut step {
            Step::Join { kind: JoinType::Full, .. } => {
                return Err(Error::unsupported("FULL JOIN in a correlated subquery"));
            }
            Step::Limit { skip, fetch } => return Ok((self.limit_each(first, &copies, *skip, *fetch)?, copies)),
            Step::Keep(kept) | Step::Aggregate { keys: kept, .. } => kept.extend(copies.clone()),
            Step::Window(calls) => {
                calls.iter_mut().for_each(|(_, call)| call.partition_by.extend(copies.iter().map(Slot::read)));
            }
            _ => {}
        }
        if let Some(right) = inputs.pop_if(|right| reads(right, self.correlated)) {
            let (right, right_copies) = self.push(right)?;
            add_conditions(&mut step, same(&copies, &right_copies));
            inputs.push(right);
        }
        for scalar in step.scalars_mut() {
            scalar.replace(&mut |part| {
                self.correlated
                    .iter()
                    .zip(&copies)
                    .find(|(slot, _)| part.op == Op::Slot(slot.id))
                    .map(|(_, copy)| copy.read())
            });
        }
        inputs.insert(0, first);
        Ok((Relation { step, inputs }, copies))
    }

    fn limit_each(&mut self, rows: Relation, copies: &[Slot], skip: usize, fetch: Option<usize>) -> Result<Relation> {
        let order = if let Step::Sort(keys) = &rows.step { keys.clone() } else { Vec::new() };
        let number = self.slots.fresh(Type::BigInt);
        let bound =
            |operator, rows| number.read().compare(operator, Scalar::bigint(i64::try_from(rows).unwrap_or(i64::MAX)));
        let last = fetch.map(|fetch| bound(Operator::LtEq, skip.saturating_add(fetch)));
        let numbered =
            rows.then(Step::Window(vec![(number.clone(), WindowCall::ranking("row_number", copies, order)?)]));
        Ok(numbered.filter(last.into_iter().chain([bound(Operator::Gt, skip)])))
    }
}
