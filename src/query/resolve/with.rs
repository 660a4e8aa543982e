//! WITH queries. Each is resolved once, and its plan is copied to wherever it is named.

use std::ops::ControlFlow;

use itertools::Itertools;
use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier, visit_relations};

use super::from::aliased;
use super::{Named, Resolver, at};
use crate::error::{Kind, Result};
use crate::query::relation::{AggregateCall, Step};
use crate::query::scalar::Scalar;
use crate::sql::query::name_of;
use crate::types::Type;

/// Athena's limit. It is so low that a recursive query is simply unrolled, as Trino does.
const MAX_RECURSION: usize = 10;

impl Resolver<'_> {
    pub(super) fn with(&mut self, with: &ast::With) -> Result<()> {
        let enclosing = self.visible.with_queries.len();
        for entry in &with.cte_tables {
            let name = name_of(&entry.alias.name)?;
            if self.visible.with_queries[enclosing..].iter().any(|(known, _)| *known == name) {
                return Err(Kind::DuplicateNamedQuery
                    .error(format!("WITH names `{name}` twice"))
                    .at(entry.alias.name.span));
            }
            if let Some(twice) = entry
                .alias
                .columns
                .iter()
                .map(|column| &column.name)
                .duplicates_by(|name| name.value.to_lowercase())
                .next()
            {
                return Err(Kind::DuplicateColumnName
                    .error(format!("`{name}` lists `{}` twice", twice.value))
                    .at(twice.span));
            }
            if with.recursive && entry.alias.columns.is_empty() {
                return Err(Kind::MissingColumnAliases
                    .error(format!("in WITH RECURSIVE, `{name}` must list its columns"))
                    .at(entry.alias.name.span));
            }
            let rows = match with.recursive && mentions(&entry.query, &name) {
                true => self.recursive(entry, &name).map_err(at(entry))?,
                false => aliased(self.query(&entry.query)?, Some(&entry.alias))?,
            };
            self.visible.with_queries.push((name, rows));
        }
        Ok(())
    }

    pub(super) fn with_query(&mut self, name: &ast::ObjectName) -> Result<Option<Named>> {
        let Some((_, rows)) = self.visible.with_queries.iter().rfind(|(known, _)| is_name(name, known)) else {
            return Ok(None);
        };
        let (rows, mut steps) = (rows.clone(), 0);
        rows.relation.visit(&mut |_| steps += 1);
        self.count_steps(steps)?;
        let types = types(&rows);
        Ok(Some(self.converted(rows, types)))
    }

    fn recursive(&mut self, entry: &ast::Cte, name: &str) -> Result<Named> {
        let ast::Query { body, with: None, order_by: None, limit_clause: None, fetch: None, .. } = &*entry.query else {
            return Err(Kind::NotSupported.error("a recursive query cannot have its own WITH, ORDER BY or LIMIT"));
        };
        let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } = &**body else {
            return Err(Kind::NotSupported.error("a recursive query is a first query, UNION, and a step"));
        };
        let mut levels = vec![aliased(self.body(left)?, Some(&entry.alias))?];
        let declared = types(&levels[0]);
        for depth in 1..=MAX_RECURSION + 1 {
            self.visible.with_queries.push((name.to_owned(), levels[depth - 1].clone()));
            let step = self.body(right)?;
            self.visible.with_queries.pop();
            let found = types(&step);
            if found.len() != declared.len() || found.iter().zip(&declared).any(|(found, ty)| !found.coerces_to(ty)) {
                let (found, declared) = (Type::tuple(found), Type::tuple(declared));
                return Err(Kind::TypeMismatch
                    .error(format!("the step of `{name}` gives {found}, but its first query gives {declared}"))
                    .hint("CAST the first query's columns to the wider types"));
            }
            levels.push(aliased(self.converted(step, declared.clone()), Some(&entry.alias))?);
        }
        if let Some(too_deep) = levels.pop() {
            levels.push(self.must_be_empty(too_deep)?);
        }
        aliased(self.combine(levels, &SetOperator::Union, *set_quantifier == SetQuantifier::All)?, Some(&entry.alias))
    }

    /// No rows, or an error if there are any.
    fn must_be_empty(&mut self, rows: Named) -> Result<Named> {
        let (slots, found) = (rows.slots(), self.slots.fresh(Type::Boolean));
        let calls = vec![(found.clone(), AggregateCall::named("bool_or", vec![Scalar::boolean(true)])?)];
        let what = Scalar::text(format!("recursion deeper than {MAX_RECURSION} levels"));
        let checked = rows.relation.then(Step::Aggregate { keys: Vec::new(), calls });
        let checked = checked.filter([Scalar::call("$fail_if", vec![found.read(), what])?]);
        Ok(Named { relation: checked.project(&slots, slots.iter().map(|slot| Scalar::null(&slot.ty))), ..rows })
    }
}

fn types(rows: &Named) -> Vec<Type> {
    rows.fields.iter().map(|field| field.slot.ty.clone()).collect()
}

fn is_name(name: &ast::ObjectName, known: &str) -> bool {
    matches!(&name.0[..], [only] if only.as_ident().is_some_and(|ident| ident.value.to_lowercase() == known))
}

fn mentions(query: &ast::Query, name: &str) -> bool {
    visit_relations(
        query,
        |found| if is_name(found, name) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) },
    )
    .is_break()
}
