//! A whole query: WITH, its body, then ORDER BY, OFFSET and LIMIT.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use sqlparser::ast::{self, LimitClause, OrderByExpr, OrderByKind, OrderBySort, SetExpr, Spanned, Value};

use super::{Field, Named, Resolver, at, not_athena};
use crate::error::{Kind, Result};
use crate::query::relation::{Relation, SortKey, Step, WindowCall};
use crate::query::scalar::Scalar;
use crate::types::Type;

/// Rows that still have the columns that they will be sorted by.
pub(super) struct Unsorted {
    pub rows: Named,
    pub keys: Vec<SortKey>,
}

impl Resolver<'_> {
    pub(super) fn query(&mut self, query: &ast::Query) -> Result<Named> {
        let with_queries = self.visible.with_queries.len();
        let outcome = self.in_own_block(|resolver| {
            query.with.iter().try_for_each(|with| resolver.with(with))?;
            resolver.sorted(query)
        });
        self.visible.with_queries.truncate(with_queries);
        outcome.map_err(at(query))
    }

    pub(super) fn in_own_block<T>(&mut self, resolve: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let enclosing = std::mem::take(&mut self.block);
        let outcome = resolve(self);
        self.block = enclosing;
        outcome
    }

    fn sorted(&mut self, query: &ast::Query) -> Result<Named> {
        let order_by = match query.order_by.as_ref().map(|order_by| &order_by.kind) {
            Some(OrderByKind::Expressions(keys)) => &keys[..],
            _ => &[],
        };
        let Unsorted { rows, keys } = match &*query.body {
            SetExpr::Select(select) => self.select(select, order_by)?,
            body => {
                let Named { relation, fields } = self.body(body)?;
                let mut keys = self.order_by(order_by, &fields)?;
                self.refuse_aggregates(keys.iter().map(|key| &key.value), "ORDER BY")?;
                let relation = self.compute(relation, keys.iter_mut().map(|key| &mut key.value).collect())?;
                Unsorted { rows: Named { relation, fields }, keys }
            }
        };
        let slots = rows.slots();
        let relation = self.limited(rows.relation, keys, query)?.then(Step::Keep(slots));
        Ok(Named { relation, fields: rows.fields })
    }

    /// The select list's names come before those of the input.
    pub(super) fn order_by(&mut self, keys: &[OrderByExpr], outputs: &[Field]) -> Result<Vec<SortKey>> {
        self.seeing(outputs, |resolver| {
            let key = |key: &OrderByExpr| {
                let value = match by_position(&key.expr, outputs, "ORDER BY")? {
                    Some(field) => field.slot.read(),
                    None => resolver.scalar(&key.expr)?,
                };
                sort_key(key, value)
            };
            keys.iter().map(key).collect()
        })
    }

    fn limited(&mut self, mut rows: Relation, keys: Vec<SortKey>, query: &ast::Query) -> Result<Relation> {
        let (limit, offset) = match &query.limit_clause {
            Some(LimitClause::LimitOffset { limit, offset, .. }) => (limit.as_ref(), offset.as_ref().map(|o| &o.value)),
            _ => (None, None),
        };
        if let Some((_, offset)) = limit.zip(offset).filter(|(limit, offset)| limit.span() < offset.span()) {
            return Err(not_athena("OFFSET after LIMIT").hint("write OFFSET first").at(offset.span()));
        }
        let skip = offset.map_or(Ok(0), |offset| self.row_count(offset))?;
        let mut fetch = limit.map(|limit| self.row_count(limit)).transpose()?;
        if let Some(clause) = &query.fetch {
            if limit.is_some() {
                return Err(not_athena("LIMIT together with FETCH"));
            }
            let count = clause.quantity.as_ref().map_or(Ok(1), |count| self.row_count(count))?;
            if count == 0 {
                return Err(Kind::NumericValueOutOfRange.error("FETCH needs at least one row"));
            }
            match (clause.with_ties, keys.is_empty()) {
                (false, _) => fetch = Some(count),
                (true, true) => return Err(Kind::MissingOrderBy.error("FETCH WITH TIES needs ORDER BY")),
                (true, false) => {
                    let rank = self.slots.fresh(Type::BigInt);
                    let last = Scalar::bigint(i64::try_from(count.saturating_add(skip)).unwrap_or(i64::MAX));
                    let ranked =
                        rows.then(Step::Window(vec![(rank.clone(), WindowCall::ranking("rank", &[], keys.clone())?)]));
                    rows = ranked.filter([rank.read().compare(Operator::LtEq, last)]);
                }
            }
        }
        let rows = if keys.is_empty() { rows } else { rows.then(Step::Sort(keys)) };
        Ok(if skip == 0 && fetch.is_none() { rows } else { rows.then(Step::Limit { skip, fetch }) })
    }

    fn row_count(&mut self, count: &ast::Expr) -> Result<usize> {
        let value = self.scalar(count)?;
        let is_plain = matches!(count, ast::Expr::Value(_)) && value.ty.is_integer();
        match self.constant(&value.cast(&Type::BigInt)).ok().flatten().filter(|_| is_plain) {
            Some(ScalarValue::Int64(Some(rows @ 0..))) => Ok(usize::try_from(rows).unwrap_or(usize::MAX)),
            _ => Err(Kind::SyntaxError.error("expected a number of rows").at(count.span())),
        }
    }

    /// The same rows in fresh slots of these types.
    pub(super) fn converted(&mut self, rows: Named, types: impl IntoIterator<Item = Type>) -> Named {
        let slots: Vec<_> = types.into_iter().map(|ty| self.slots.fresh(ty)).collect();
        let values = rows.fields.iter().zip(&slots).map(|(field, slot)| field.slot.read().cast(&slot.ty));
        let relation = rows.relation.project(&slots, values);
        Named {
            relation,
            fields: rows.fields.into_iter().zip(slots).map(|(field, slot)| Field { slot, ..field }).collect(),
        }
    }
}

/// The item that a bare number counts to, in GROUP BY or ORDER BY.
pub(super) fn by_position<'a, T>(expr: &ast::Expr, items: &'a [T], clause: &str) -> Result<Option<&'a T>> {
    let ast::Expr::Value(ast::ValueWithSpan { value: Value::Number(digits, _), span }) = expr else { return Ok(None) };
    let Ok(position) = digits.parse::<i64>() else { return Ok(None) };
    let item = usize::try_from(position).ok().and_then(|position| items.get(position.checked_sub(1)?));
    item.map(Some).ok_or_else(|| {
        Kind::InvalidColumnReference.error(format!("{clause} {position} is not in the select list")).at(*span)
    })
}

/// NULLs come last in either direction unless told otherwise.
pub(super) fn sort_key(key: &OrderByExpr, value: Scalar) -> Result<SortKey> {
    if !value.ty.is_orderable() {
        return Err(Kind::TypeMismatch.error(format!("{} cannot be put in order", value.ty)).at(key.span()));
    }
    let ascending = match key.options.sort {
        None | Some(OrderBySort::Asc) => true,
        Some(OrderBySort::Desc) => false,
        Some(OrderBySort::Using(_)) => return Err(not_athena("ORDER BY ... USING").at(key.span())),
    };
    Ok(SortKey { value, ascending, nulls_first: key.options.nulls_first == Some(true) })
}
