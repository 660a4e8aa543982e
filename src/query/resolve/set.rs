//! Query bodies other than SELECT: UNION, INTERSECT, EXCEPT and VALUES.

use datafusion::logical_expr::Operator;
use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};

use super::scope::spread;
use super::{Field, Named, Resolver, at, common_type, not_athena};
use crate::error::{Kind, Result};
use crate::query::relation::{AggregateCall, Relation, Step, WindowCall};
use crate::query::scalar::{Scalar, Slot};
use crate::types::Type;

impl Resolver<'_> {
    pub(super) fn body(&mut self, body: &SetExpr) -> Result<Named> {
        match body {
            SetExpr::Select(select) => {
                let rows = self.in_own_block(|resolver| resolver.select(select, &[]))?.rows;
                let slots = rows.slots();
                Ok(Named { relation: rows.relation.then(Step::Keep(slots)), ..rows })
            }
            SetExpr::Query(query) => self.query(query),
            SetExpr::Values(values) => self.values(values),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                // A long run of UNIONs becomes one step, not a deep tree.
                let (mut first, mut rest) = (left, vec![right]);
                while let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier: inner, right } =
                    &**first
                    && (op, inner) == (&SetOperator::Union, set_quantifier)
                {
                    first = left;
                    rest.push(right);
                }
                let parts = rest.into_iter().chain([first]).rev().map(|part| match &**part {
                    SetExpr::Query(query) if query.with.is_some() => Err(at(&**part)(
                        not_athena(&format!("WITH on one side of {op}")).hint("write SELECT * FROM (WITH ...)"),
                    )),
                    _ => self.body(part),
                });
                let parts = parts.collect::<Result<_>>()?;
                self.combine(parts, op, *set_quantifier == SetQuantifier::All)
            }
            _ => Err(not_athena("such query")),
        }
        .map_err(at(body))
    }

    pub(super) fn combine(&mut self, parts: Vec<Named>, operator: &SetOperator, all: bool) -> Result<Named> {
        let types: Vec<Vec<_>> = parts.iter().map(|part| part.fields.iter().map(|f| &f.slot.ty).collect()).collect();
        let types = column_types(&types, &operator.to_string())?;
        let slots: Vec<_> = types.iter().map(|ty| self.slots.fresh(ty.clone())).collect();
        let names = parts.iter().take(1).flat_map(|first| &first.fields).map(|field| field.name.clone());
        let fields = names.zip(&slots).map(|(name, slot)| Field::new(name, slot.clone())).collect();
        let parts = parts.into_iter().map(|part| {
            let part = self.converted(part, types.clone());
            let slots = part.slots();
            (part.relation, slots)
        });
        let parts = parts.collect();
        let relation = match operator {
            SetOperator::Union if all => Relation::union(slots, parts),
            SetOperator::Union => Relation::union(slots.clone(), parts).distinct(slots),
            _ => self.compare_sides(parts, slots, *operator == SetOperator::Intersect, all)?,
        };
        Ok(Named { relation, fields })
    }

    /// Groups both sides together, and keeps a row by the sides that it is on. ALL numbers the copies first.
    fn compare_sides(
        &mut self,
        parts: Vec<(Relation, Vec<Slot>)>,
        slots: Vec<Slot>,
        both: bool,
        all: bool,
    ) -> Result<Relation> {
        let mut marked = Vec::new();
        for (side, (mut rows, mut columns)) in (0..).zip(parts) {
            if all {
                let copy = self.slots.fresh(Type::BigInt);
                rows = rows
                    .then(Step::Window(vec![(copy.clone(), WindowCall::ranking("row_number", &columns, Vec::new())?)]));
                columns.push(copy);
            }
            let mark = self.slots.fresh(Type::BigInt);
            columns.push(mark.clone());
            marked.push((rows.extend([(mark, Scalar::bigint(side))]), columns));
        }
        let [copy, side, first, last] = [(); 4].map(|()| self.slots.fresh(Type::BigInt));
        let keys: Vec<_> = slots.iter().cloned().chain(all.then_some(copy)).collect();
        let calls = vec![
            (first.clone(), AggregateCall::named("min", vec![side.read()])?),
            (last.clone(), AggregateCall::named("max", vec![side.read()])?),
        ];
        let is = |slot: Slot, side: i64| slot.read().compare(Operator::Eq, Scalar::bigint(side));
        let mut rows = Relation::union([keys.clone(), vec![side]].concat(), marked);
        if all {
            // Trino counts the copies by sorting both sides together.
            rows = self.checking_order(rows, &slots.iter().map(Slot::read).collect::<Vec<_>>())?;
        }
        let groups = rows.then(Step::Aggregate { keys, calls });
        Ok(groups.filter([is(first, 0), is(last, both.into())]).then(Step::Keep(slots)))
    }

    fn values(&mut self, values: &ast::Values) -> Result<Named> {
        let mut rows = Vec::new();
        for row in values.rows.iter().flat_map(|row| &row.content) {
            rows.push(match row {
                ast::Expr::Tuple(items) => self.scalars(items)?,
                other => {
                    let value = self.scalar(other)?;
                    spread(&value).map_or(vec![value], |fields| fields.into_iter().map(|(_, value)| value).collect())
                }
            });
        }
        self.refuse_aggregates(rows.iter().flatten(), "VALUES")?;
        self.refuse_subqueries(rows.iter().flatten(), "VALUES")?;
        let types: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(|value| &value.ty).collect()).collect();
        let slots: Vec<_> = column_types(&types, "VALUES")?.into_iter().map(|ty| self.slots.fresh(ty)).collect();
        let converted =
            |row: Vec<Scalar>| row.into_iter().zip(&slots).map(|(value, slot)| value.cast(&slot.ty)).collect();
        let rows: Vec<Vec<_>> = rows.into_iter().map(converted).collect();
        let fields = slots.iter().map(|slot| Field::new(None, slot.clone())).collect();
        if rows.iter().flatten().all(|value| value.slots().is_empty()) {
            return Ok(Named { relation: Relation::leaf(Step::Values { slots, rows }), fields });
        }
        let mut parts = Vec::new();
        for row in rows {
            let own = self.slots.like(&slots);
            parts.push((Relation::default().project(&own, row), own));
        }
        Ok(Named { relation: Relation::union(slots, parts), fields })
    }
}

fn column_types(rows: &[Vec<&Type>], what: &str) -> Result<Vec<Type>> {
    let width = rows.first().map_or(0, Vec::len);
    if let Some(other) = rows.iter().find(|row| row.len() != width) {
        return Err(Kind::TypeMismatch.error(format!("{what} cannot mix {width} columns and {}", other.len())));
    }
    (0..width).map(|at| common_type(rows.iter().map(|row| row[at]), &format!("column {} of {what}", at + 1))).collect()
}
