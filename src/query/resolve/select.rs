//! One SELECT, in the order that SQL evaluates it: FROM, WHERE, GROUP BY, HAVING, windows, the list, DISTINCT.

use itertools::Itertools;
use sqlparser::ast::{
    self, AccessExpr, Distinct, Expr, OrderByExpr, SelectItem, SelectItemQualifiedWildcardKind, Spanned,
};

use super::query::Unsorted;
use super::scope::spread;
use super::{Field, Named, Resolver, at, not_athena};
use crate::error::{Kind, Position, Result};
use crate::query::scalar::Scalar;
use crate::sql::query::name_of;

/// One column of the select list.
pub(super) struct Item<'a> {
    pub field: Field,
    pub value: Scalar,
    source: &'a SelectItem,
}

impl Item<'_> {
    pub fn is_written_as(&self, other: &Expr) -> bool {
        matches!(self.source, SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } if expr == other)
    }
}

impl Resolver<'_> {
    pub(super) fn select(&mut self, select: &ast::Select, order_by: &[OrderByExpr]) -> Result<Unsorted> {
        if !select.lateral_views.is_empty() || matches!(select.distinct, Some(Distinct::On(_))) {
            return Err(not_athena("DISTINCT ON or LATERAL VIEW").at(Position::from(select.select_token.0.span)));
        }
        let input = self.sources(&select.from)?;
        self.declare_windows(&select.named_window)?;
        self.seeing(&input.fields.clone(), |resolver| resolver.clauses(select, input, order_by))
    }

    fn clauses(&mut self, select: &ast::Select, input: Named, order_by: &[OrderByExpr]) -> Result<Unsorted> {
        let mut relation = input.relation;
        if let Some(condition) = &select.selection {
            let condition = self.condition(condition, "WHERE")?;
            self.refuse_aggregates([&condition], "WHERE")?;
            relation = self.filter(relation, condition)?;
        }
        let mut items = Vec::new();
        for source in &select.projection {
            for (name, value) in self.item(source, &input.fields).map_err(at(source))? {
                items.push(Item { field: Field::new(name, self.slots.fresh(value.ty.clone())), value, source });
            }
        }
        let grouping = self.group_by(&select.group_by, &items)?;
        let mut having = select.having.as_ref().map(|condition| self.condition(condition, "HAVING")).transpose()?;
        having.iter().try_for_each(|having| self.refuse_windows(having, "HAVING"))?;

        let fields = items.iter().map(|item| item.field.clone()).collect_vec();
        let mut keys = self.order_by(order_by, &fields)?;
        let outputs = fields.iter().map(|field| field.slot.clone()).collect_vec();
        if select.distinct == Some(Distinct::Distinct) {
            keys.iter().zip(order_by).try_for_each(|(key, source)| require_selected(&key.value, source, &items))?;
        }
        for key in &mut keys {
            key.value.replace(&mut |part| {
                let is_listed = |item: &&Item| item.value == *part && part.as_literal().is_none();
                items.iter().find(is_listed).map(|item| item.field.slot.read())
            });
        }

        if grouping.is_some() || having.is_some() || self.has_aggregates() {
            let groups;
            (relation, groups) = self.aggregate(relation, grouping.unwrap_or_default(), &input.fields, &outputs)?;
            for item in &mut items {
                groups.rewrite(&mut item.value).map_err(at(item.source))?;
            }
            for (key, source) in keys.iter_mut().zip(order_by) {
                groups.rewrite(&mut key.value).map_err(at(source))?;
            }
            if let Some((mut condition, source)) = having.take().zip(select.having.as_ref()) {
                groups.rewrite(&mut condition).map_err(at(source))?;
                relation = self.filter(relation, condition)?;
            }
        }
        relation = self.attach(relation, items.iter().map(|item| &item.value).collect())?;
        relation = relation.extend(items.into_iter().map(|item| (item.field.slot, item.value)));
        if select.distinct == Some(Distinct::Distinct) {
            relation = relation.distinct(outputs);
        }
        relation = self.compute(relation, keys.iter_mut().map(|key| &mut key.value).collect())?;
        Ok(Unsorted { rows: Named { relation, fields }, keys })
    }

    fn item(&mut self, item: &SelectItem, input: &[Field]) -> Result<Vec<(Option<String>, Scalar)>> {
        let columns_of = |scope: &[Field], table: &[String]| {
            let fields = scope.iter().filter(|field| !field.hidden && field.table.ends_with(table));
            fields.map(|field| (field.name.clone(), field.slot.read())).collect_vec()
        };
        let fields_of = |row: Scalar| {
            spread(&row).ok_or_else(|| Kind::TypeMismatch.error(format!("`.*` takes a table or a row, not {}", row.ty)))
        };
        match item {
            SelectItem::UnnamedExpr(expr) => Ok(vec![(heading(expr), self.scalar(expr)?)]),
            SelectItem::ExprWithAlias { expr, alias } => {
                name_of(alias)?;
                Ok(vec![(Some(alias.value.clone()), self.scalar(expr)?)])
            }
            SelectItem::Wildcard(_) if input.is_empty() => Err(Kind::ColumnNotFound.error("SELECT * needs a FROM")),
            SelectItem::Wildcard(_) => Ok(columns_of(input, &[])),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::Expr(row), options) => {
                renamed(fields_of(self.scalar(row)?)?, options)
            }
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                let path = name.0.iter().filter_map(|part| part.as_ident().cloned()).collect_vec();
                let table = path.iter().map(name_of).collect::<Result<Vec<_>>>()?;
                let mut in_reach = self.visible.scopes.iter().rev().map(|scope| columns_of(scope, &table));
                let columns = match (in_reach.find(|columns| !columns.is_empty()), &path[..]) {
                    (Some(columns), _) => Ok(columns),
                    (_, [only]) => Err(Kind::TableNotFound
                        .error(format!("there is no table `{only}` in FROM"))
                        .hint(format!("for the fields of a row, write ({only}).*"))),
                    _ => fields_of(self.column(&path)?),
                };
                renamed(columns?, options)
            }
            SelectItem::ExprWithAliases { .. } => Err(not_athena("list of aliases here")),
        }
    }
}

/// A name in ORDER BY means the select list's column first, so `ORDER BY lower(s)` does not match `SELECT s, lower(s)`.
fn require_selected(key: &Scalar, source: &OrderByExpr, items: &[Item]) -> Result<()> {
    let is_key = |item: &Item| {
        item.value == *key
            || (item.field.slot.read() == *key && matches!(source.expr, Expr::Identifier(_) | Expr::Value(_)))
            || (key.slots().is_empty() && item.is_written_as(&source.expr))
    };
    if items.iter().any(is_key) {
        return Ok(());
    }
    Err(Kind::ExpressionNotInDistinct
        .error("with SELECT DISTINCT, ORDER BY can only use what is selected")
        .hint("select the expression, and order by its alias or position")
        .at(source.span()))
}

/// `t.* AS (a, b)`, whose list the parser hands on in the place of another dialect's EXCLUDE.
fn renamed(
    columns: Vec<(Option<String>, Scalar)>,
    options: &ast::WildcardAdditionalOptions,
) -> Result<Vec<(Option<String>, Scalar)>> {
    let aliases = match &options.opt_exclude {
        None => return Ok(columns),
        Some(ast::ExcludeSelectItem::Single(_)) => return Err(not_athena("alias for `.*`").hint("write AS (a, b)")),
        Some(ast::ExcludeSelectItem::Multiple(aliases)) => aliases,
    };
    if aliases.len() != columns.len() {
        let message = format!("AS names {} columns, but there are {}", aliases.len(), columns.len());
        return Err(Kind::MismatchedColumnAliases.error(message));
    }
    let rename = |(alias, (_, value)): (&ast::ObjectName, (Option<String>, Scalar))| match &alias.0[..] {
        [ast::ObjectNamePart::Identifier(alias)] => name_of(alias).map(|_| (Some(alias.value.clone()), value)),
        _ => Err(not_athena("qualified aliases")),
    };
    aliases.iter().zip(columns).map(rename).collect()
}

/// A path of names keeps its last, as it is spelled here. A field of anything else, as in `a[1].b`, has none.
fn heading(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Identifier(name) => Some(name.value.clone()),
        Expr::CompoundIdentifier(path) => path.last().map(|name| name.value.clone()),
        Expr::CompoundFieldAccess { root, access_chain } => {
            access_chain.iter().try_fold(heading(root)?, |_, step| match step {
                AccessExpr::Dot(field) => heading(field),
                AccessExpr::Subscript(_) => None,
            })
        }
        _ => None,
    }
}
