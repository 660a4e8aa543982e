//! The statements around a query that write no data: CREATE VIEW, EXPLAIN and SHOW FUNCTIONS.

use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, StringArray};
use datafusion::arrow::compute::like;
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::metrics::MetricType;
use itertools::Itertools;

use super::function::{self, Body};
use super::plan::{Plan, plan};
use crate::catalog::{Change, Column, Descriptor, Table, View};
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::rows::Rows;
use crate::scan;
use crate::sql::query::{CreateView, Explain, Statement};
use crate::types::Type;

pub(crate) async fn execute(statement: Statement, context: &Context) -> Result<Option<Rows>> {
    match statement {
        Statement::Select(query) => plan(&query, context).await?.rows().await.map(Some),
        Statement::CreateView(view) => create_view(view, context).await.map(|()| None),
        Statement::Explain { kind, statement } => explain(kind, *statement, context).await.map(Some),
        Statement::ShowFunctions { like } => show_functions(like.as_deref().unwrap_or("%")).map(Some),
        _ => Err(Error::internal("the statement belongs to another layer")),
    }
}

async fn create_view(view: CreateView, context: &Context) -> Result<()> {
    let (name, position) = (view.name.within(&context.database)?, view.name.position());
    if !view.query.parameters.is_empty() {
        return Err(Kind::InvalidParameterUsage.error("a view cannot have parameters"));
    }
    let plan = Plan::new(&view.query, context, Some(name.clone())).await?;
    let mut columns = Vec::<Column>::new();
    for (at, column) in plan.columns().iter().enumerate() {
        let name = column.name.to_lowercase();
        let fault = if plan.is_unnamed(at) {
            Kind::MissingColumnName.error(format!("column {} of the view has no name", at + 1)).hint("add AS name")
        } else if columns.iter().any(|earlier| earlier.name == name) {
            Kind::DuplicateColumnName.error(format!("the view has two columns called `{name}`"))
        } else if column.ty == Type::Unknown {
            Kind::ColumnTypeUnknown.error(format!("column `{name}` has no type")).hint("write CAST(NULL AS type)")
        } else {
            columns.push(Column { name, ty: column.ty.clone(), comment: None });
            continue;
        };
        return Err(fault.at(position));
    }
    let mut new =
        Table::new(name, String::new(), Arc::new(Descriptor { columns, ..Descriptor::default() }), Vec::new());
    new.properties = view.comment.map(|comment| ("comment".to_owned(), comment)).into_iter().collect();
    new.view = Some(View { query: view.text, database: context.database.clone() });
    new.stamp(context.now);
    let change = match context.catalog.table(&new.name).await? {
        Some(old) if view.replace && old.is_view() => {
            // What other tools have attached to the view stays.
            let theirs = old.properties.clone().into_iter().filter(|(key, _)| key != "comment");
            new.properties = theirs.chain(new.properties).collect();
            new.kept = old.kept.clone();
            Arc::make_mut(&mut new.descriptor).kept = old.descriptor.kept.clone();
            Change::UpdateTable { old, new: Arc::new(new) }
        }
        _ => Change::CreateTable(Arc::new(new)),
    };
    context.catalog.commit(vec![change]).await.map_err(|error| error.at(position))
}

async fn explain(kind: Explain, mut statement: Statement, context: &Context) -> Result<Rows> {
    let is_run = kind == Explain::Analyze;
    if is_run && !matches!(statement, Statement::Select(_)) {
        return Err(Error::unsupported("EXPLAIN ANALYZE of a statement that writes"));
    }
    let plan =
        plan(statement.query_mut().ok_or_else(|| Error::unsupported("EXPLAIN without a query"))?, context).await?;
    match kind {
        Explain::Unsupported(option) => return Err(Error::unsupported(format!("EXPLAIN ({option})"))),
        Explain::Validate => {
            return Rows::from_arrays(vec![("Valid", Type::Boolean, Arc::new(BooleanArray::from(vec![true])))]);
        }
        Explain::Plan | Explain::Analyze => {}
    }
    let mut lines = Vec::new();
    for (title, operators) in plan.operators(is_run).await? {
        scan::count_partitions(&operators).await?;
        let shown = if is_run { DisplayableExecutionPlan::with_metrics } else { DisplayableExecutionPlan::new };
        let text = shown(operators.as_ref()).set_metric_types(vec![MetricType::Summary]).indent(false).to_string();
        lines.extend(title.lines().chain(text.lines()).map(|line| [line.replacen("Exec:", ":", 1)]));
    }
    Rows::from_text(["Query Plan"], &lines)
}

fn show_functions(pattern: &str) -> Result<Rows> {
    let functions =
        function::listed().map(|(_, function)| function).sorted_by_key(|function| function.name()).collect_vec();
    let names = StringArray::from_iter_values(functions.iter().map(|function| function.name()));
    let matches = like(&names, &StringArray::new_scalar(pattern))?;
    let rows =
        functions.into_iter().zip(matches.values()).filter(|(_, matches)| *matches).filter_map(|(function, _)| {
            let (call, result) = function.signature.split_once(" -> ")?;
            let arguments = call.split_once('(')?.1.strip_suffix(')')?;
            let kind = match function.body {
                Body::Aggregate(_) => "aggregate",
                Body::Window(_) => "window",
                _ => "scalar",
            };
            let described = [function].into_iter().chain(function::overloads(function.name()).iter().copied());
            let description = described.map(|overload| overload.description).find(|text| !text.is_empty());
            let deterministic = if function.volatile { "false" } else { "true" };
            Some([function.name(), result, arguments, kind, deterministic, description.unwrap_or_default()])
        });
    let headings = ["Function", "Return Type", "Argument Types", "Function Type", "Deterministic", "Description"];
    Rows::from_text(headings, &rows.collect_vec())
}
