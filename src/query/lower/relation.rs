//! Steps of the plan. Each is told which slots are wanted above it, and computes no others.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::{Column, NullHandling, TableReference, UnnestOptions};
use datafusion::datasource::provider_as_source;
use datafusion::functions_aggregate::count::count;
use datafusion::logical_expr::{
    Aggregate, Expr, JoinType, LogicalPlan, LogicalPlanBuilder, Projection, Union, Values, lit,
};
use indexmap::IndexSet;
use itertools::Itertools;

use super::{Lowering, Missing};
use crate::error::{Error, Result};
use crate::query::function::compare::has_variants;
use crate::query::relation::{AggregateCall, Relation, Step};
use crate::query::scalar::{Op, Scalar, Slot, SlotId};
use crate::types::Type;

type Wanted = HashSet<SlotId>;

fn and_those_of<'a>(wanted: &Wanted, scalars: impl IntoIterator<Item = &'a Scalar>) -> Wanted {
    wanted.iter().copied().chain(scalars.into_iter().flat_map(Scalar::slots).map(|slot| slot.id)).collect()
}

fn only_wanted<'a, T>(columns: &'a [(Slot, T)], wanted: &Wanted) -> Vec<&'a (Slot, T)> {
    columns.iter().filter(|(slot, _)| wanted.contains(&slot.id)).collect()
}

/// The argument of a plain `count(DISTINCT value)`.
fn counted_once(call: &AggregateCall) -> Option<&Scalar> {
    let [value] = call.args.as_slice() else { return None };
    let is_plain =
        call.filter.is_none() && call.order_by.is_empty() && !value.ty.is_nested() && value.ty != Type::Unknown;
    (call.distinct && is_plain && call.call.function.name() == "count").then_some(value)
}

impl Lowering<'_> {
    /// A plan with exactly these columns, which may repeat.
    pub(in crate::query) fn plan(self, relation: &Relation, columns: &[Slot]) -> Result<(LogicalPlan, Missing)> {
        let rows = self.rows(relation, &columns.iter().map(|slot| slot.id).collect())?;
        let columns = columns.iter().enumerate().map(|(at, slot)| self.column(slot.id).alias(format!("_col{at}")));
        // The builder's own `project` would walk the whole plan once for each column.
        let plan = Projection::try_new(columns.collect(), Arc::new(rows.build()?))?;
        Ok((LogicalPlan::Projection(plan), self.missing.take()))
    }

    /// Has every wanted slot that the relation has, and perhaps others of its own.
    fn rows(&self, relation: &Relation, wanted: &Wanted) -> Result<LogicalPlanBuilder> {
        let step = &relation.step;
        let input = |at: usize, wanted: &Wanted| {
            self.rows(relation.inputs.get(at).ok_or_else(|| Error::internal("a step lacks an input"))?, wanted)
        };
        let with_own = || and_those_of(wanted, step.scalars());
        Ok(match step {
            Step::Unit => LogicalPlanBuilder::empty(true),
            Step::Scan { name, provider, slots } => self.scan(name, provider, slots, wanted)?,
            Step::Once(id) => match self.stored.get(id) {
                Some((slots, table)) => self.scan(&format!("stored {}", id.0), &(table.clone() as _), slots, wanted)?,
                None => {
                    // What lies below is stored, if need be, when this is.
                    let mut rows = std::mem::take(&mut self.missing.borrow_mut().rows);
                    let (_, slots) = rows.entry(*id).or_insert_with(|| (relation.inputs[0].clone(), IndexSet::new()));
                    slots.extend(relation.outputs().into_iter().filter(|slot| wanted.contains(&slot.id)));
                    let shown = input(0, wanted)?;
                    self.missing.borrow_mut().rows = rows;
                    shown
                }
            },
            Step::Values { slots, rows } => {
                let values = rows.iter().map(|row| self.exprs(row)).try_collect()?;
                LogicalPlan::Values(Values { schema: Arc::new(self.schema(slots)?), values }).into()
            }
            Step::Extend(columns) => {
                let columns = only_wanted(columns, wanted);
                let mut below = wanted.clone();
                below.retain(|id| columns.iter().all(|(slot, _)| slot.id != *id));
                let rows = input(0, &and_those_of(&below, columns.iter().map(|(_, value)| value)))?;
                let computed = columns.iter().map(|(slot, value)| self.named(slot, &self.as_computed(value, relation)));
                let computed = computed.try_collect()?;
                self.narrowed(rows, &below, computed)?
            }
            Step::Keep(kept) => {
                let wanted = kept.iter().map(|slot| slot.id).filter(|id| wanted.contains(id)).collect();
                self.narrowed(input(0, &wanted)?, &wanted, Vec::new())?
            }
            Step::Filter(condition) => {
                let condition = self.as_filter(condition, relation);
                let rows = input(0, &and_those_of(wanted, [&condition]))?;
                self.condition(&condition)?.into_iter().try_fold(rows, LogicalPlanBuilder::filter)?
            }
            Step::Join { kind, on } => {
                match (input(0, &with_own())?, input(1, &with_own())?.build()?, self.condition(on)?) {
                    (left, right, None) if *kind == JoinType::Inner => left.cross_join(right)?,
                    (left, right, on) => left.join_on(right, *kind, [on.unwrap_or(lit(true))])?,
                }
            }
            Step::Mark { on, mark } => {
                let (left, right) = (input(0, &with_own())?, input(1, &with_own())?);
                // DataFusion panics on a mark join whose right side has no column.
                let right =
                    if right.schema().fields().is_empty() { right.project([lit(true)])? } else { right }.build()?;
                let marked = left.join_on(right, JoinType::LeftMark, [self.condition(on)?.unwrap_or(lit(true))])?;
                let found = marked.schema().columns().pop().map(|found| Expr::from(found).alias(self.name(mark.id)));
                self.narrowed(marked, wanted, found.into_iter().collect())?
            }
            Step::Aggregate { keys, calls } => {
                let calls = only_wanted(calls, wanted);
                let keyed = keys.iter().map(|key| key.id).collect();
                self.groups(
                    input(0, &and_those_of(&keyed, calls.iter().flat_map(|(_, call)| call.scalars())))?,
                    keys,
                    &calls,
                )?
            }
            Step::Window(calls) => {
                let calls = only_wanted(calls, wanted);
                let mut rows = input(0, &and_those_of(wanted, calls.iter().flat_map(|(_, call)| call.scalars())))?;
                // One operator serves the calls that need the same order.
                for order in calls.iter().map(|(_, call)| (&call.partition_by, &call.order_by)).unique() {
                    let alike = calls.iter().filter(|(_, call)| (&call.partition_by, &call.order_by) == order);
                    let alike = alike.map(|(slot, call)| Ok(self.window(call)?.alias(self.name(slot.id))));
                    rows = rows.window(alike.collect::<Result<Vec<_>>>()?)?;
                }
                rows
            }
            Step::Unnest { arrays, outer } => {
                let rows = input(0, &wanted.iter().copied().chain(arrays.iter().map(|(array, _)| array.id)).collect())?;
                let renamed = arrays.iter().map(|(array, element)| self.column(array.id).alias(self.name(element.id)));
                let elements =
                    arrays.iter().map(|(_, element)| Column::new_unqualified(self.name(element.id))).collect();
                let nulls = if *outer { NullHandling::PreserveAndExpandEmpty } else { NullHandling::Drop };
                self.narrowed(rows, wanted, renamed.collect())?
                    .unnest_columns_with_options(elements, UnnestOptions::new().with_null_handling(nulls))?
            }
            Step::Sort(keys) => {
                input(0, &with_own())?.sort(keys.iter().map(|key| self.sort(key)).collect::<Result<Vec<_>>>()?)?
            }
            Step::Limit { skip, fetch } => input(0, wanted)?.limit(*skip, *fetch)?,
            Step::Union { slots, sources } => {
                let mut parts = Vec::new();
                for (at, source) in sources.iter().enumerate() {
                    let pairs = slots.iter().zip(source).filter(|(slot, _)| wanted.contains(&slot.id)).collect_vec();
                    let rows = input(at, &pairs.iter().map(|(_, source)| source.id).collect())?;
                    let columns = pairs.iter().map(|(slot, source)| self.named(slot, &source.read())).try_collect()?;
                    parts.push(Arc::new(self.narrowed(rows, &Wanted::new(), columns)?.build()?));
                }
                match &parts[..] {
                    [only] => only.clone().into(),
                    _ => LogicalPlan::Union(Union::try_new(parts)?).into(),
                }
            }
        })
    }

    fn named(&self, slot: &Slot, value: &Scalar) -> Result<Expr> {
        if let Op::Slot(source) = value.op {
            self.label(slot.id, &self.label(source, ""));
        }
        Ok(self.expr(value)?.alias(self.name(slot.id)))
    }

    /// The wanted columns of the rows, then the computed ones.
    fn narrowed(&self, rows: LogicalPlanBuilder, wanted: &Wanted, computed: Vec<Expr>) -> Result<LogicalPlanBuilder> {
        let is_wanted = |column: &Column| {
            column.name.rsplit('#').next().and_then(|id| id.parse().ok()).is_some_and(|id| wanted.contains(&SlotId(id)))
        };
        let kept = rows.schema().columns().into_iter().filter(is_wanted).collect_vec();
        if computed.is_empty() && kept.len() == rows.schema().fields().len() {
            return Ok(rows);
        }
        let columns = kept.into_iter().map(Expr::from).chain(computed).collect();
        Ok(LogicalPlan::Projection(Projection::try_new(columns, Arc::new(rows.build()?))?).into())
    }

    fn scan(
        &self,
        name: &str,
        provider: &Arc<dyn TableProvider>,
        slots: &[Slot],
        wanted: &Wanted,
    ) -> Result<LogicalPlanBuilder> {
        let positions = slots.iter().positions(|slot| wanted.contains(&slot.id)).collect_vec();
        let source = provider_as_source(provider.clone());
        let rows = LogicalPlanBuilder::scan(TableReference::bare(name), source, Some(positions.clone()))?;
        let columns = rows.schema().columns().into_iter().zip(positions).map(|(column, at)| {
            self.label(slots[at].id, &column.name);
            Expr::from(column).alias(self.name(slots[at].id))
        });
        self.narrowed(rows, &Wanted::new(), columns.collect())
    }

    fn groups(
        &self,
        rows: LogicalPlanBuilder,
        keys: &[Slot],
        calls: &[&(Slot, AggregateCall)],
    ) -> Result<LogicalPlanBuilder> {
        if keys.is_empty() && calls.is_empty() {
            return Ok(LogicalPlanBuilder::empty(true));
        }
        let (mut groups, mut aggregates, mut restored) = (Vec::new(), Vec::new(), Vec::new());
        for key in keys.iter().unique() {
            if !has_variants(&key.ty) {
                groups.push(self.column(key.id));
                continue;
            }
            // Group by the one spelling, and show one of the spellings that the rows had.
            let [canonical, shown] = ["key", "any"].map(|role| format!("{} {role}", self.name(key.id)));
            groups.push(self.key(&key.read())?.alias(&canonical));
            if !key.ty.is_float() {
                aggregates
                    .push(self.aggregate(&AggregateCall::named("arbitrary", vec![key.read()])?, true)?.alias(&shown));
            }
            let value = Column::new_unqualified(if key.ty.is_float() { canonical } else { shown });
            restored.push(Expr::from(value).alias(self.name(key.id)));
        }
        let mut rows = rows.build()?;
        if let [(slot, call)] = calls
            && let Some(value) = counted_once(call).filter(|_| aggregates.is_empty())
        {
            // As a grouping, the distinct values are shared among threads, and can spill.
            groups.push(self.key(value)?.alias(format!("{} distinct", self.name(slot.id))));
            rows = LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(rows), groups, Vec::new())?);
            groups = rows.schema().columns().into_iter().map(Expr::from).collect();
            aggregates.extend(groups.pop().map(|value| count(value).alias(self.name(slot.id))));
        } else {
            for (slot, call) in calls {
                aggregates.push(self.aggregate(call, !keys.is_empty())?.alias(self.name(slot.id)));
            }
        }
        let rows = LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(rows), groups, aggregates)?);
        self.narrowed(
            rows.into(),
            &keys.iter().chain(calls.iter().map(|(slot, _)| slot)).map(|slot| slot.id).collect(),
            restored,
        )
    }
}
