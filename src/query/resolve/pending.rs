//! Parts of an expression that are steps of the plan: aggregates, window functions and subqueries.
//!
//! Each stands in its expression as a slot, and waits here until its clause attaches it to the rows.

use datafusion::logical_expr::{JoinType, Operator};
use itertools::Itertools;
use sqlparser::ast::{self, Spanned};

use super::correlation::{Correlated, Role};
use super::predicate::comparison;
use super::{Field, Resolver};
use crate::error::{Error, Kind, Position, Result};
use crate::query::decorrelate;
use crate::query::function::construct::ROW;
use crate::query::relation::{AggregateCall, Relation, Step, WindowCall};
use crate::query::scalar::{Op, Scalar, Slot};
use crate::types::{RowField, Type};

pub(super) struct Pending {
    pub slot: Slot,
    pub work: Work,
    pub position: Position,
}

pub(super) enum Work {
    Aggregate(AggregateCall),
    Grouping(Vec<Scalar>),
    Window(WindowCall),
    /// A correlated subquery with exactly one row, which has the slot.
    Value(Relation),
    Exists(Relation),
    /// Whether the test holds for any of the rows: IN, ANY and, negated, ALL.
    Any {
        rows: Relation,
        test: Scalar,
    },
}

impl Work {
    pub fn scalars_mut(&mut self) -> Vec<&mut Scalar> {
        match self {
            Self::Window(call) => call.scalars_mut(),
            Self::Any { test, .. } => vec![test],
            _ => Vec::new(),
        }
    }
}

impl Pending {
    pub fn is_aggregate(&self) -> bool {
        matches!(self.work, Work::Aggregate(_) | Work::Grouping(_))
    }

    /// The slots that must be there before it can be attached.
    pub fn reads(&self) -> Vec<Slot> {
        match &self.work {
            Work::Aggregate(call) => call.scalars().into_iter().flat_map(Scalar::slots).collect(),
            Work::Window(call) => call.scalars().into_iter().flat_map(Scalar::slots).collect(),
            Work::Grouping(_) => Vec::new(),
            Work::Value(rows) | Work::Exists(rows) => rows.free_slots().into_iter().collect(),
            Work::Any { rows, test } => rows.free_slots().into_iter().chain(test.slots()).collect(),
        }
    }
}

impl Resolver<'_> {
    pub(super) fn defer(&mut self, work: Work, ty: Type, position: Position) -> Result<Scalar> {
        if self.block.in_lambda {
            return Err(Kind::ExpressionNotScalar.error("a lambda cannot hold an aggregate or a window function"));
        }
        let twin = self.block.pending.iter().find(|pending| match (&pending.work, &work) {
            (Work::Aggregate(a), Work::Aggregate(b)) => a == b,
            (Work::Window(a), Work::Window(b)) => a == b,
            (Work::Grouping(a), Work::Grouping(b)) => a == b,
            _ => false,
        });
        if let Some(twin) = twin {
            return Ok(twin.slot.read());
        }
        let slot = self.slots.fresh(ty);
        self.block.pending.push(Pending { slot: slot.clone(), work, position });
        Ok(slot.read())
    }

    pub(super) fn has_aggregates(&self) -> bool {
        self.block.pending.iter().any(Pending::is_aggregate)
    }

    /// The first work that these slots wait for, directly or not, and that passes the test.
    fn find_pending(&self, slots: &[Slot], test: fn(&Pending) -> bool) -> Option<&Pending> {
        let mut waited_for = self.block.pending.iter().filter(|pending| slots.contains(&pending.slot));
        waited_for
            .find_map(|pending| if test(pending) { Some(pending) } else { self.find_pending(&pending.reads(), test) })
    }

    pub(super) fn refuse_aggregates<'s>(
        &self,
        values: impl IntoIterator<Item = &'s Scalar>,
        place: &str,
    ) -> Result<()> {
        values.into_iter().filter(|_| !self.block.pending.is_empty()).try_for_each(|value| {
            self.refuse_windows(value, place)?;
            let Some(found) = self.find_pending(&value.slots(), Pending::is_aggregate) else { return Ok(()) };
            let kind = if place == "an aggregate" { Kind::NestedAggregation } else { Kind::ExpressionNotScalar };
            let error = kind.error(format!("{place} cannot hold an aggregate")).at(found.position);
            Err(if place == "WHERE" { error.hint("filter groups with HAVING") } else { error })
        })
    }

    pub(super) fn refuse_windows(&self, value: &Scalar, place: &str) -> Result<()> {
        self.find_pending(&value.slots(), |pending| matches!(pending.work, Work::Window(_))).map_or(Ok(()), |found| {
            let kind = if ["a window", "an aggregate", "HAVING"].contains(&place) {
                Kind::NestedWindow
            } else {
                Kind::ExpressionNotScalar
            };
            Err(kind
                .error(format!("{place} cannot hold a window function"))
                .hint("compute it in a subquery")
                .at(found.position))
        })
    }

    /// A subquery's rows and its value: the one column, or a row of several, or always a row with `as_row`.
    fn subquery(&mut self, query: &ast::Query, as_row: bool) -> Result<(Relation, Slot)> {
        if self.block.in_lambda {
            return Err(Error::unsupported("a subquery in a lambda"));
        }
        let rows = self.query(query)?;
        Ok(match &rows.slots()[..] {
            [only] if !as_row => (rows.relation, only.clone()),
            several => {
                let field = |field: &Field| RowField { name: field.name.clone(), ty: field.slot.ty.clone() };
                let ty = Type::Row(rows.fields.iter().map(field).collect());
                let row = Scalar::typed(&ROW, several.iter().map(Slot::read).collect(), ty);
                let slot = self.slots.fresh(row.ty.clone());
                (rows.relation.extend([(slot.clone(), row)]), slot)
            }
        })
    }

    pub(super) fn scalar_subquery(&mut self, query: &ast::Query) -> Result<Scalar> {
        let (rows, value) = self.subquery(query, false)?;
        let position = query.span().into();
        let correlated = Correlated::new(&rows, Role::Value, Some(&value), position);
        let result = self.single_value(rows, value, position)?;
        Ok(self.standing_for(correlated, result))
    }

    /// Notes a correlated subquery, to be judged once it is known what the query reads.
    fn standing_for(&mut self, subquery: Option<Correlated>, value: Scalar) -> Scalar {
        if let Some(mut subquery) = subquery {
            subquery.value = value.as_slot();
            self.correlated.push(subquery);
        }
        value
    }

    /// Trino 434 fails on one as it plans.
    pub(super) fn refuse_subqueries<'s>(
        &self,
        values: impl IntoIterator<Item = &'s Scalar>,
        place: &str,
    ) -> Result<()> {
        let mut is_subquery = |part: &Scalar| {
            matches!(part.op, Op::Answer(_)) || self.block.pending.iter().any(|work| part.op == Op::Slot(work.slot.id))
        };
        match values.into_iter().any(|value| value.any(&mut is_subquery)) {
            true => Err(Kind::NotSupported
                .error(format!("Athena cannot plan a subquery inside {place}"))
                .hint("compute the value in a SELECT, and use its column")),
            false => Ok(()),
        }
    }

    fn single_value(&mut self, mut rows: Relation, value: Slot, position: Position) -> Result<Scalar> {
        if rows.free_slots().is_empty() {
            self.questions.push((rows.then(Step::Limit { skip: 0, fetch: Some(2) }), value.clone()));
            return Ok(Scalar::new(Op::Answer(self.questions.len() - 1), Vec::new(), value.ty));
        }
        let (slot, mut result) = (self.slots.fresh(value.ty.clone()), value.read());
        if !rows.has_one_row() {
            let (count, any) = (self.slots.fresh(Type::BigInt), self.slots.fresh(value.ty.clone()));
            let calls = vec![
                (count.clone(), AggregateCall::named("count", Vec::new())?),
                (any.clone(), AggregateCall::named("arbitrary", vec![result])?),
            ];
            rows = rows.then(Step::Aggregate { keys: Vec::new(), calls });
            result = Scalar::call("$only", vec![count.read(), any.read()])?;
        }
        let work = Work::Value(rows.project(std::slice::from_ref(&slot), [result]));
        self.block.pending.push(Pending { slot: slot.clone(), work, position });
        Ok(slot.read())
    }

    pub(super) fn exists(&mut self, query: &ast::Query) -> Result<Scalar> {
        let (rows, position) = (self.subquery(query, false)?.0, query.span().into());
        if let Some(correlated) = Correlated::new(&rows, Role::Summary, None, position) {
            let exists = self.defer(Work::Exists(rows), Type::Boolean, position)?;
            return Ok(self.standing_for(Some(correlated), exists));
        }
        let found = self.slots.fresh(Type::Boolean);
        let first = rows.then(Step::Limit { skip: 0, fetch: Some(1) }).extend([(found.clone(), Scalar::boolean(true))]);
        Ok(self.single_value(first, found, position)?.is_null().negated())
    }

    pub(super) fn quantified(
        &mut self,
        left: Scalar,
        operator: Operator,
        all: bool,
        query: &ast::Query,
    ) -> Result<Scalar> {
        let (rows, value) = self.subquery(query, matches!(left.ty, Type::Row(_)))?;
        // Trino compares with the least and the greatest value, and so passes over a NaN that should settle these.
        let is_settled_by_nan = all != (operator == Operator::NotEq);
        let right = match value.ty.is_float() && is_settled_by_nan {
            true => Scalar::call("$not_nan", vec![value.read()])?,
            false => value.read(),
        };
        let (test, position) = (|operator| comparison(left, operator, right), query.span().into());
        let test = match operator {
            _ if !all => test(operator)?,
            Operator::NotEq => test(Operator::Eq)?,
            _ => test(operator)?.negated(),
        };
        let role = if operator == if all { Operator::NotEq } else { Operator::Eq } { Role::In } else { Role::Summary };
        let correlated = Correlated::new(&rows, role, Some(&value), position);
        let any = self.defer(Work::Any { rows, test }, Type::Boolean, position)?;
        let any = self.standing_for(correlated, any);
        Ok(if all { any.negated() } else { any })
    }

    fn take_pending(&mut self, slots: &[Slot]) -> Vec<Pending> {
        self.block.pending.extract_if(.., |pending| slots.contains(&pending.slot)).collect()
    }

    /// Adds the steps that these expressions wait for.
    pub(super) fn attach(&mut self, rows: Relation, values: Vec<&Scalar>) -> Result<Relation> {
        self.attach_slots(rows, &values.into_iter().flat_map(Scalar::slots).collect_vec())
    }

    fn attach_slots(&mut self, mut rows: Relation, slots: &[Slot]) -> Result<Relation> {
        let mut windows = Vec::new();
        for pending in self.take_pending(slots) {
            if let Work::Window(call) = pending.work {
                windows.push((pending.slot, call));
                continue;
            }
            // What it reads may be a window from this same list.
            rows = self.attach_windows(rows, std::mem::take(&mut windows), &pending.reads())?;
            rows = self.attach_subquery(rows, pending)?;
        }
        self.attach_windows(rows, windows, &[])
    }

    fn attach_windows(
        &mut self,
        mut rows: Relation,
        mut calls: Vec<(Slot, WindowCall)>,
        also: &[Slot],
    ) -> Result<Relation> {
        if !calls.is_empty() {
            rows = self
                .compute(rows, calls.iter_mut().flat_map(|(_, call)| call.scalars_mut()).collect())?
                .then(Step::Window(calls));
        }
        if also.is_empty() { Ok(rows) } else { self.attach_slots(rows, also) }
    }

    fn attach_subquery(&mut self, outer: Relation, Pending { slot, work, position }: Pending) -> Result<Relation> {
        let mark = |on, mark| Step::Mark { on, mark };
        let (rows, test) = match work {
            Work::Value(rows) => return decorrelate::apply(outer, rows, &mut self.slots),
            Work::Exists(rows) => return decorrelate::join(outer, rows, mark(Scalar::all([]), slot), &mut self.slots),
            Work::Any { rows, test } => (rows, test),
            _ => return Err(Kind::ExpressionNotScalar.error("an aggregate cannot stand here").at(position)),
        };
        let (matched, undecided) = (self.slots.fresh(Type::Boolean), self.slots.fresh(Type::Boolean));
        // Trino looks a value up in a set of the rows, where NaN finds NaN and a NULL field finds a NULL field.
        let is_lookup = test.op == Op::Compare(Operator::Eq) && rows.free_slots().is_empty();
        let on = match &test.args[..] {
            [left, right] if is_lookup && (left.ty.is_nested() || left.ty.is_float()) => Scalar::all([
                left.clone().compare(Operator::IsNotDistinctFrom, right.clone()),
                right.is_null().negated(),
            ]),
            _ => test.clone(),
        };
        let mut outer = decorrelate::join(outer, rows.clone(), mark(on, matched.clone()), &mut self.slots)?;
        let is_unknown = match (&test.op, &test.args[..]) {
            // Only a NULL operand leaves plain values undecided, so one look at the subquery settles it for all rows.
            (Op::Compare(_), [left, right]) if is_lookup || !left.ty.is_nested() => {
                let calls = vec![(undecided.clone(), AggregateCall::named("bool_or", vec![right.is_null()])?)];
                let has_null =
                    self.single_value(rows.then(Step::Aggregate { keys: Vec::new(), calls }), undecided, position)?;
                outer = self.attach(outer, vec![&has_null])?;
                Scalar::all([has_null.is_null().negated(), Scalar::test(Op::Or, vec![has_null, left.is_null()])])
            }
            _ => {
                outer = decorrelate::join(outer, rows, mark(test.is_null(), undecided.clone()), &mut self.slots)?;
                undecided.read()
            }
        };
        let branches = [(matched.read(), Scalar::boolean(true)), (is_unknown, Scalar::null(&Type::Boolean))];
        Ok(outer.extend([(slot, Scalar::case(branches, Scalar::boolean(false)))]))
    }

    /// For an outer join, whose condition cannot become a filter: each subquery goes to the side that it reads.
    pub(super) fn attach_to_sides(
        &mut self,
        mut left: Relation,
        mut right: Relation,
        on: &Scalar,
    ) -> Result<(Relation, Relation)> {
        let waiting = self.block.pending.iter().filter(|pending| on.reads_any(std::slice::from_ref(&pending.slot)));
        for (slot, reads) in waiting.map(|pending| (pending.slot.clone(), pending.reads())).collect_vec() {
            if let Some(subquery) = self.correlated.iter().find(|subquery| subquery.value.as_ref() == Some(&slot)) {
                return Err(Kind::NotSupported
                    .error("Athena has no correlated subquery in the ON of an outer join")
                    .hint("compute it in a subquery on the side that it reads")
                    .at(subquery.position));
            }
            match [&left, &right].map(|side| side.outputs().iter().any(|slot| reads.contains(slot))) {
                [true, true] => return Err(Error::unsupported("a subquery that reads both sides of an outer join")),
                [true, false] => left = self.attach_slots(left, &[slot])?,
                [false, _] => right = self.attach_slots(right, &[slot])?,
            }
        }
        Ok((left, right))
    }

    /// Computes the values into slots, and leaves each reading its slot. Constants and lambdas stay as they are.
    pub(super) fn compute(&mut self, rows: Relation, values: Vec<&mut Scalar>) -> Result<Relation> {
        let rows = self.attach(rows, values.iter().map(|value| &**value).collect())?;
        let mut computed = Vec::<(Slot, Scalar)>::new();
        for value in values {
            if matches!(value.op, Op::Slot(_) | Op::Lambda(_)) || (value.slots().is_empty() && !value.is_volatile()) {
                continue;
            }
            let known = computed.iter().find(|(_, known)| known == value).map(|(slot, _)| slot.clone());
            let slot = known.unwrap_or_else(|| {
                let slot = self.slots.fresh(value.ty.clone());
                computed.push((slot.clone(), value.clone()));
                slot
            });
            *value = slot.read();
        }
        Ok(rows.extend(computed))
    }

    /// Plain conditions go first, and a subquery that only keeps or drops rows becomes a semi or anti join.
    pub(super) fn filter(&mut self, rows: Relation, condition: Scalar) -> Result<Relation> {
        let waiting = self.block.pending.iter().map(|pending| pending.slot.clone()).collect_vec();
        let (late, plain): (Vec<_>, Vec<_>) =
            condition.conjuncts().into_iter().partition(|term| term.reads_any(&waiting));
        late.into_iter().try_fold(rows.filter(plain), |rows, term| {
            let (tested, kind) = match (&term.op, &term.args[..]) {
                (Op::Not, [inner]) => (inner, JoinType::LeftAnti),
                _ => (&term, JoinType::LeftSemi),
            };
            let pending = self.block.pending.iter().find(|pending| pending.slot.read() == *tested);
            let (inner, on) = match pending.map(|pending| &pending.work) {
                Some(Work::Exists(inner)) => (inner.clone(), Scalar::all([])),
                Some(Work::Any { rows, test }) if kind == JoinType::LeftSemi => (rows.clone(), test.clone()),
                _ => return Ok(self.attach(rows, vec![&term])?.filter([term])),
            };
            self.take_pending(&tested.slots());
            let joined = self.correlated.iter_mut().filter(|subquery| subquery.value == tested.as_slot());
            joined.for_each(|subquery| subquery.value = None);
            let rows = self.attach(rows, vec![&on])?;
            decorrelate::join(rows, inner, Step::Join { kind, on }, &mut self.slots)
        })
    }
}
