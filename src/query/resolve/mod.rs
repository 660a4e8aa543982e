//! Gives a parsed query its meaning: finds every name, types every expression and builds the [`Relation`].
//!
//! Whatever Trino would refuse is refused here, with its place. Nothing here reads data.

mod call;
mod correlation;
mod expression;
mod from;
mod group;
mod literal;
mod order;
mod pending;
mod predicate;
mod query;
mod scope;
mod select;
mod set;
mod tables;
mod unnest;
mod window;
mod with;

use chrono::{DateTime, Utc};
use datafusion::common::ScalarValue;
use sqlparser::ast::{self, Spanned};

pub(super) use scope::Field;

use super::lower::Lowering;
use super::relation::Relation;
use super::scalar::{Scalar, Slot, Slots};
use crate::catalog::TableName;
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::sql::query::Query;
use crate::types::Type;

/// WITH queries and views are expanded wherever they are named, so a short text can mean a huge plan.
const MAX_STEPS: usize = 20_000;

/// Rows, and the names by which their columns go.
#[derive(Clone, Debug, Default)]
pub(super) struct Named {
    pub relation: Relation,
    pub fields: Vec<Field>,
}

impl Named {
    pub fn slots(&self) -> Vec<Slot> {
        self.fields.iter().map(|field| field.slot.clone()).collect()
    }
}

pub(super) struct Resolved {
    pub query: Named,
    /// The uncorrelated subqueries that stand for one value, each with its one column. One may use earlier ones.
    pub questions: Vec<(Relation, Slot)>,
    pub slots: Slots,
}

/// `defining` is the view that the query is about to become, which it must not read.
pub(super) async fn resolve(query: &Query, context: &Context, defining: Option<TableName>) -> Result<Resolved> {
    let tables = tables::load(query, context).await?;
    // Athena only analyses the query of a view, and plans it when the view is read.
    let is_planned = defining.is_none();
    let mut resolver = Resolver {
        tables: &tables,
        parameters: &query.parameters,
        now: context.now,
        database: context.database.clone(),
        views: defining.into_iter().collect(),
        missing: None,
        slots: Slots::default(),
        steps: 0,
        questions: Vec::new(),
        correlated: Vec::new(),
        visible: Visible::default(),
        block: Block::default(),
    };
    let outcome =
        resolver.query(&query.ast).and_then(|rows| if is_planned { resolver.planned(rows) } else { Ok(rows) });
    let Resolver { missing, questions, slots, .. } = resolver;
    match (outcome, missing) {
        (Err(error), Some(name)) if error.kind() == Kind::TableNotFound => {
            // The catalog knows the nearest names.
            let explained = context.catalog.require_table(&name).await.err().zip(error.position());
            Err(explained.map_or(error, |(explained, position)| explained.at(position)))
        }
        (outcome, _) => Ok(Resolved { query: outcome?, questions, slots }),
    }
}

struct Resolver<'a> {
    tables: &'a tables::Tables,
    parameters: &'a [ast::Expr],
    now: DateTime<Utc>,
    database: String,
    /// The views being expanded, outermost first.
    views: Vec<TableName>,
    missing: Option<TableName>,
    slots: Slots,
    steps: usize,
    questions: Vec<(Relation, Slot)>,
    correlated: Vec<correlation::Correlated>,
    visible: Visible,
    block: Block,
}

/// The names in reach, innermost last. A view sees none of its caller's.
#[derive(Default)]
struct Visible {
    scopes: Vec<Vec<Field>>,
    with_queries: Vec<(String, Named)>,
    lambda_parameters: usize,
}

/// What belongs to the one SELECT being resolved.
#[derive(Default)]
struct Block {
    pending: Vec<pending::Pending>,
    windows: Vec<(String, ast::WindowSpec)>,
    in_lambda: bool,
}

impl Resolver<'_> {
    /// Refuses what Trino does only once it has the whole query.
    fn planned(&mut self, rows: Named) -> Result<Named> {
        let questions = self.questions.iter().map(|(rows, value)| (rows, vec![value.clone()]));
        correlation::check(&self.correlated, &questions.chain([(&rows.relation, rows.slots())]).collect::<Vec<_>>())?;
        Ok(Named { relation: self.checking_last_sort(rows.relation)?, fields: rows.fields })
    }

    fn count_steps(&mut self, steps: usize) -> Result<()> {
        self.steps += steps;
        if self.steps > MAX_STEPS {
            return Err(Kind::QueryTextTooLarge
                .error(format!("with its views and WITH queries expanded, the query has over {MAX_STEPS} steps")));
        }
        Ok(())
    }

    /// The value of an expression that reads no row, or `None` for one that does.
    fn constant(&self, scalar: &Scalar) -> Result<Option<ScalarValue>> {
        Lowering::new(self.now, &[]).constant(scalar)
    }

    /// Converts the values to the type that they have in common.
    fn unify(values: Vec<Scalar>, what: &str) -> Result<Vec<Scalar>> {
        let ty = common_type(values.iter().map(|value| &value.ty), what)?;
        Ok(values.into_iter().map(|value| value.cast(&ty)).collect())
    }
}

fn common_type<'a>(types: impl IntoIterator<Item = &'a Type>, what: &str) -> Result<Type> {
    types.into_iter().try_fold(Type::Unknown, |so_far, ty| {
        so_far.common(ty).ok_or_else(|| Kind::TypeMismatch.error(format!("{what} cannot mix {so_far} and {ty}")))
    })
}

/// Places an error at a node. Working out a span walks the whole node, so only the innermost one does it.
fn at(node: &impl Spanned) -> impl FnOnce(Error) -> Error {
    move |error| if error.position().is_some() { error } else { error.at(node.span()) }
}

/// Syntax that sqlparser reads for the sake of other dialects.
fn not_athena(what: &str) -> Error {
    Kind::SyntaxError.error(format!("Athena has no {what}"))
}
