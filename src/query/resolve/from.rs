//! The FROM clause: tables, subqueries, aliases and joins.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{JoinType, Operator};
use sqlparser::ast::{
    self, JoinConstraint, JoinOperator, Spanned, TableAlias, TableFactor, TableSampleKind, TableWithJoins,
};

use super::correlation::{Correlated, Joining, Role};
use super::expression::coalesce;
use super::predicate::comparison;
use super::{Field, Named, Resolver, at, not_athena, scope};
use crate::error::{Error, Kind, Result};
use crate::query::decorrelate;
use crate::query::relation::{Relation, Step};
use crate::query::scalar::Scalar;
use crate::sql::query::{Name, name_of};
use crate::types::Type;

const MAX_JOINED: usize = 250;

impl Resolver<'_> {
    pub(super) fn sources(&mut self, items: &[TableWithJoins]) -> Result<Named> {
        if items.iter().map(|item| 1 + item.joins.len()).sum::<usize>() > MAX_JOINED {
            return Err(Kind::QueryTextTooLarge.error(format!("one FROM joins more than {MAX_JOINED} tables")));
        }
        items.iter().try_fold(Named::default(), |left, item| {
            let right = self.joined(item, &left.fields)?;
            self.cross_join(left, right)
        })
    }

    /// `lateral` is what UNNEST and LATERAL may read from the left. JOIN binds tighter than a comma, and hides it.
    fn joined(&mut self, item: &TableWithJoins, lateral: &[Field]) -> Result<Named> {
        let first =
            self.factor(&item.relation, if item.joins.is_empty() { lateral } else { &[] }, Joining::default())?;
        item.joins.iter().try_fold(first, |left, join| self.join(left, join).map_err(at(join)))
    }

    fn factor(&mut self, factor: &TableFactor, left: &[Field], joining: Joining) -> Result<Named> {
        self.count_steps(1)?;
        let (rows, alias, sample) = match factor {
            TableFactor::Table { name, alias, args: None, with_ordinality: false, with_hints, sample, .. }
                if with_hints.is_empty() =>
            {
                let rows = self.with_query(name)?.map_or_else(|| self.table(&Name(name.clone())), Ok);
                (rows, alias, sample)
            }
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                let rows = self.seeing(if *lateral { left } else { &[] }, |resolver| resolver.query(subquery));
                if let Some(rows) = rows.as_ref().ok().filter(|_| *lateral) {
                    let position = subquery.span().into();
                    self.correlated.extend(Correlated::new(&rows.relation, Role::Lateral(joining), None, position));
                }
                (rows, alias, sample)
            }
            TableFactor::UNNEST { alias, array_exprs, with_ordinality, with_offset: false, .. } => {
                let aliases = alias.as_ref().map_or(0, |alias| alias.columns.len());
                (self.seeing(left, |r| r.unnest(array_exprs, aliases, *with_ordinality, joining.is_left)), alias, &None)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => (self.joined(table_with_joins, &[]), alias, &None),
            _ => (Err(Error::unsupported("a table function")), &None, &None),
        };
        let rows = rows.and_then(|rows| aliased(rows, alias.as_ref()));
        rows.and_then(|rows| self.sampled(rows, sample.as_ref())).map_err(at(factor))
    }

    /// Both methods keep each row by chance, which is all that SYSTEM promises too.
    fn sampled(&mut self, rows: Named, sample: Option<&TableSampleKind>) -> Result<Named> {
        let Some(TableSampleKind::AfterTableAlias(sample)) = sample else { return Ok(rows) };
        let (Some(_), Some(ast::TableSampleQuantity { value, unit: None, .. })) = (&sample.name, &sample.quantity)
        else {
            return Err(not_athena("such sample").hint("write TABLESAMPLE BERNOULLI (percent)"));
        };
        let percent = self.typed(value, &Type::Double, "a sample's percentage")?;
        match self.constant(&percent)? {
            Some(ScalarValue::Float64(Some(percent @ 0.0..=100.0))) => {
                let kept = Scalar::call("rand", Vec::new())?
                    .compare(Operator::Lt, Scalar::literal(percent / 100.0, Type::Double));
                Ok(Named { relation: rows.relation.filter([kept]), ..rows })
            }
            _ => Err(Kind::NumericValueOutOfRange.error("a sample's percentage is a constant from 0 to 100")),
        }
    }

    fn cross_join(&mut self, left: Named, right: Named) -> Result<Named> {
        let relation = match left.relation.step {
            Step::Unit => right.relation,
            _ => decorrelate::apply(left.relation, right.relation, &mut self.slots)?,
        };
        Ok(Named { relation, fields: [left.fields, right.fields].concat() })
    }

    fn join(&mut self, left: Named, join: &ast::Join) -> Result<Named> {
        let (kind, constraint) = match &join.join_operator {
            JoinOperator::CrossJoin(_) => (JoinType::Inner, None),
            JoinOperator::Join(on) | JoinOperator::Inner(on) => (JoinType::Inner, Some(on)),
            JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (JoinType::Left, Some(on)),
            JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (JoinType::Right, Some(on)),
            JoinOperator::FullOuter(on) => (JoinType::Full, Some(on)),
            _ => return Err(not_athena("such join")),
        };
        let is_unnest = matches!(join.relation, TableFactor::UNNEST { .. });
        let reach = match kind {
            JoinType::Inner | JoinType::Left => left.fields.clone(),
            _ => Vec::new(),
        };
        let has_condition = constraint.is_some_and(|constraint| {
            !matches!(constraint, JoinConstraint::On(ast::Expr::Value(on)) if on.value == ast::Value::Boolean(true))
        });
        let right = self.factor(&join.relation, &reach, Joining { is_left: kind == JoinType::Left, has_condition })?;
        let on = match constraint {
            None => return self.cross_join(left, right),
            Some(JoinConstraint::On(on)) => on,
            Some(JoinConstraint::Using(columns)) if !is_unnest => return self.join_using(left, kind, right, columns),
            Some(JoinConstraint::None) => return Err(not_athena("JOIN without ON or USING").hint("write CROSS JOIN")),
            Some(_) => return Err(Error::unsupported("NATURAL JOIN, or USING with UNNEST,")),
        };
        let fields = [&left.fields[..], &right.fields].concat();
        let on = self.seeing(&fields, |resolver| resolver.condition(on, "ON"))?;
        self.refuse_aggregates([&on], "ON")?;
        if is_unnest && on != Scalar::boolean(true) {
            return Err(Error::unsupported("a join with UNNEST on anything but TRUE").hint("filter in WHERE"));
        }
        let relation = if kind == JoinType::Inner || (is_unnest && kind == JoinType::Left) {
            let pairs = self.cross_join(left, right)?.relation;
            self.filter(pairs, on)?
        } else {
            let (left, right) = self.attach_to_sides(left.relation, right.relation, &on)?;
            self.join_on(left, kind, right, on)?
        };
        Ok(Named { relation, fields })
    }

    fn join_on(&mut self, left: Relation, kind: JoinType, right: Relation, on: Scalar) -> Result<Relation> {
        match kind {
            JoinType::Inner => Ok(decorrelate::apply(left, right, &mut self.slots)?.filter([on])),
            JoinType::Right => Ok(right.join(JoinType::Left, left, [on])),
            _ => decorrelate::join(left, right, Step::Join { kind, on }, &mut self.slots),
        }
    }

    /// Each column named comes once, first, and belongs to neither table.
    fn join_using(
        &mut self,
        mut left: Named,
        kind: JoinType,
        mut right: Named,
        names: &[ast::ObjectName],
    ) -> Result<Named> {
        let (mut on, mut merged, mut fields) = (Vec::new(), Vec::new(), Vec::new());
        for name in names {
            let [ast::ObjectNamePart::Identifier(ident)] = &name.0[..] else {
                return Err(not_athena("qualified names in USING"));
            };
            let name = name_of(ident)?;
            let take = |side: &mut Named| {
                let missing = || Kind::ColumnNotFound.error(format!("both sides of the join need a column `{name}`"));
                let slot = scope::find(&side.fields, &[], &name)?.ok_or_else(missing)?.slot.clone();
                side.fields.retain(|field| field.slot != slot);
                Ok::<_, Error>(slot.read())
            };
            let (a, b) = (take(&mut left)?, take(&mut right)?);
            on.push(comparison(a.clone(), Operator::Eq, b.clone())?);
            let mut sides = Self::unify(vec![a, b], "USING")?;
            let value = match kind {
                JoinType::Full => coalesce(sides)?,
                _ => sides.swap_remove(usize::from(kind == JoinType::Right)),
            };
            let slot = self.slots.fresh(value.ty.clone());
            fields.push(Field::new(Some(ident.value.clone()), slot.clone()));
            merged.push((slot, value));
        }
        let relation = self.join_on(left.relation, kind, right.relation, Scalar::all(on))?.extend(merged);
        Ok(Named { relation, fields: [fields, left.fields, right.fields].concat() })
    }
}

pub(super) fn aliased(mut rows: Named, alias: Option<&TableAlias>) -> Result<Named> {
    let Some(alias) = alias else { return Ok(rows) };
    let table = name_of(&alias.name)?;
    if !alias.columns.is_empty() {
        rows.fields.retain(|field| !field.hidden);
        let (named, has) = (alias.columns.len(), rows.fields.len());
        if named != has {
            let message = format!("`{table}` names {named} columns, but has {has}");
            return Err(Kind::MismatchedColumnAliases.error(message).at(alias.name.span));
        }
        for (field, column) in rows.fields.iter_mut().zip(&alias.columns) {
            if column.data_type.is_some() {
                return Err(not_athena("types in a list of column aliases").at(column.name.span));
            }
            field.name = name_of(&column.name).map(|_| Some(column.name.value.clone()))?;
        }
    }
    rows.fields.iter_mut().for_each(|field| field.table = vec![table.clone()]);
    Ok(rows)
}
