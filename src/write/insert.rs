//! INSERT INTO, which adds files to a table and registers the partitions that are new.

use itertools::Itertools;

use super::{Purpose, destination, journal, write};
use crate::catalog::{Table, shape};
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::query;
use crate::rows::ResultColumn;
use crate::sql::query::Insert;

pub(super) async fn insert(statement: Insert, context: &Context) -> Result<()> {
    let table = context.catalog.require_table(&statement.name.within(&context.database)?).await?;
    if table.view.is_some() {
        return Err(Error::unsupported(format_args!("inserting into the view `{}`", table.name)));
    }
    shape::check_readable(&table)?;
    destination::writer(&table, table.descriptor.clone())?;
    if table.descriptor.buckets.is_some() {
        return Err(Error::unsupported(format_args!("inserting into the bucketed table `{}`", table.name))
            .hint("a bucket is one file; make a new table with CREATE TABLE AS"));
    }
    let listed = listed_columns(&table, &statement.columns)?;
    let plan = query::plan(&statement.query, context).await?;
    if plan.columns().len() != listed.len() {
        let given = plan.columns().len();
        return Err(Kind::TypeMismatch
            .error(format!("the query has {given} columns, but {} are to be filled", listed.len()))
            .hint(format!("give {}, in that order", listed.join(", "))));
    }
    let sources = table.columns().map(|column| {
        let target = ResultColumn { name: column.name.clone(), ty: column.ty.clone() };
        (listed.iter().position(|name| *name == column.name), target)
    });
    let plan = plan.arrange(sources.collect())?;
    journal::clear_dead_writes(context).await?;
    write(plan, table, Purpose::Insert, context).await
}

fn listed_columns(table: &Table, listed: &[String]) -> Result<Vec<String>> {
    let known: Vec<_> = table.columns().map(|column| column.name.clone()).collect();
    if let Some(name) = listed.iter().find(|name| !known.contains(name)) {
        let error = Kind::ColumnNotFound.error(format!("`{}` has no column `{name}`", table.name));
        return Err(error.suggest(name, &known));
    }
    if let Some(name) = listed.iter().duplicates().next() {
        return Err(Kind::DuplicateColumnName.error(format!("column `{name}` is listed twice")));
    }
    Ok(if listed.is_empty() { known } else { listed.to_vec() })
}
