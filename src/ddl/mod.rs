//! Runs DDL. Each statement reads the catalog, works out its changes, and commits them at once.
//!
//! No statement here writes or removes a data file, and only MSCK and crawls look at any.

mod alter;
mod create;
mod describe;
pub(crate) mod matching;
mod partitions;
mod repair;
mod show;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::show::name_pattern;
use crate::catalog::{self, Change, Column, Database, Descriptor, INFORMATION_SCHEMA, Table};
use crate::context::Context;
use crate::crawler;
use crate::error::{Error, Kind, Result};
use crate::rows::Rows;
use crate::scan;
use crate::sql::ddl::{Action, Placed, Statement, TableRef};
use crate::storage::{Location, Mount};

/// How often a statement starts again after another has changed what it read.
const MOST_ATTEMPTS: u64 = 100;

/// The statement's rows, if it is of a kind that has any.
pub(crate) async fn execute(statement: Statement, context: &Context) -> Result<Option<Rows>> {
    if let Some(addition) = statement.beyond_athena.filter(|_| context.strict) {
        return Err(Error::beyond_athena(addition.value).at(addition.at));
    }
    let mut attempt = 1;
    loop {
        match run(&statement.action, context).await {
            Err(error) if error.kind() == Kind::TransactionConflict && attempt < MOST_ATTEMPTS => attempt += 1,
            outcome => return outcome,
        }
        tokio::time::sleep(Duration::from_millis(rand::random_range(0..attempt))).await;
    }
}

async fn run(action: &Action, context: &Context) -> Result<Option<Rows>> {
    match action {
        Action::Show(show) => return show::run(show, context).await.map(Some),
        Action::Describe(describe) => return describe::run(describe, context).await.map(Some),
        Action::Crawler(action) => return crawler::execute(action, context).await,
        Action::CreateDatabase { database, if_not_exists } => {
            tolerate(create_database(database.clone(), context).await, *if_not_exists, &[Kind::AlreadyExists])
        }
        Action::AlterDatabase { name, properties, location } => {
            let old = database(name, context).await?;
            let mut new = old.clone();
            new.properties.extend(properties.clone());
            new.location = location.as_ref().map(folder).transpose()?.or(new.location);
            context.catalog.commit(vec![Change::UpdateDatabase { old, new }]).await
        }
        Action::DropDatabase { name, if_exists, cascade } => {
            tolerate(drop_database(name, *cascade, context).await, *if_exists, &[Kind::SchemaNotFound])
        }
        Action::CreateTable { name, if_not_exists, definition } => {
            tolerate(create::table(name, definition, context).await, *if_not_exists, &[Kind::AlreadyExists])
        }
        Action::AlterTable { table: name, alteration } => {
            alter::run(table(name, context).await?, alteration, context).await.map_err(|error| error.at(name.at))
        }
        Action::DropTable { name, if_exists, view } => {
            tolerate(drop_table(name, *view, context).await, *if_exists, &[Kind::TableNotFound, Kind::SchemaNotFound])
        }
        Action::Repair { table: name, add, drop } => {
            repair::run(table(name, context).await?, *add, *drop, context).await
        }
        Action::Mount { prefix, folder } => mount(prefix, folder, context).await,
        Action::Unmount { prefix } => context.catalog.commit(vec![Change::Unmount { prefix: folder(prefix)? }]).await,
    }?;
    Ok(None)
}

/// IF EXISTS and IF NOT EXISTS. Trying first leaves no gap for another process between a test and the change.
fn tolerate(outcome: Result<()>, wanted: bool, kinds: &[Kind]) -> Result<()> {
    outcome.or_else(|error| if wanted && kinds.contains(&error.kind()) { Ok(()) } else { Err(error) })
}

async fn database(name: &Placed, context: &Context) -> Result<Database> {
    context.catalog.require_database(&name.value).await.map_err(|error| error.at(name.at))
}

async fn table_or_view(name: &TableRef, context: &Context) -> Result<Arc<Table>> {
    context.catalog.require_table(&name.resolve(&context.database)).await.map_err(|error| error.at(name.at))
}

/// A table or view, or one of the built-in tables, which have nothing but columns.
async fn described(name: &TableRef, context: &Context) -> Result<Arc<Table>> {
    let resolved = name.resolve(&context.database);
    if resolved.database != INFORMATION_SCHEMA {
        return table_or_view(name, context).await;
    }
    let source = scan::information_schema(&resolved.table, context).await.map_err(|error| error.at(name.at))?;
    let columns = source.columns.into_iter().map(|column| Column { name: column.name, ty: column.ty, comment: None });
    let descriptor = Descriptor { columns: columns.collect(), ..Descriptor::default() };
    Ok(Arc::new(Table::new(resolved, String::new(), Arc::new(descriptor), Vec::new())))
}

async fn table(name: &TableRef, context: &Context) -> Result<Arc<Table>> {
    let found = table_or_view(name, context).await?;
    match found.is_view() {
        true => Err(Kind::NotSupported.error(format!("`{}` is a view, not a table", found.name)).at(name.at)),
        false => Ok(found),
    }
}

/// A LOCATION in the one spelling that is stored.
fn folder(location: &Placed) -> Result<String> {
    Ok(Location::parse(&location.value).map_err(|error| error.at(location.at))?.to_string())
}

async fn create_database(mut database: Database, context: &Context) -> Result<()> {
    if database.name == INFORMATION_SCHEMA {
        return Err(Kind::AlreadyExists.error(format!("database `{INFORMATION_SCHEMA}` is built in")));
    }
    database.location = database.location.map(|text| Location::parse(&text)).transpose()?.map(|at| at.to_string());
    context.catalog.commit(vec![Change::CreateDatabase(database)]).await
}

async fn drop_database(name: &Placed, cascade: bool, context: &Context) -> Result<()> {
    let name = database(name, context).await?.name;
    context.catalog.commit(vec![Change::DropDatabase { name, cascade }]).await
}

async fn drop_table(name: &TableRef, view: bool, context: &Context) -> Result<()> {
    let found = table_or_view(name, context).await?;
    if found.is_view() != view {
        let (what, statement) = if view { ("table", "DROP TABLE") } else { ("view", "DROP VIEW") };
        let error = Kind::GenericUserError.error(format!("`{}` is a {what}", found.name));
        return Err(error.at(name.at).hint(format!("use {statement}")));
    }
    context.catalog.commit(vec![Change::DropTable(found.name.clone())]).await
}

async fn mount(prefix: &Placed, folder: &Placed, context: &Context) -> Result<()> {
    let mount = Mount::new(&prefix.value, Path::new(&folder.value)).map_err(|error| error.at(prefix.at))?;
    if !mount.folder.is_dir() {
        return Err(folder.error(Kind::NotFound, format!("there is no folder {}", mount.folder.display())));
    }
    let mount = catalog::Mount { prefix: mount.prefix.to_string(), folder: mount.folder };
    context.catalog.commit(vec![Change::Mount(mount)]).await
}
