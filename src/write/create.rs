//! CTAS and UNLOAD, which fill a folder that holds nothing yet.

use std::sync::Arc;

use itertools::Itertools;
use uuid::Uuid;

use super::properties::{Given, Layout};
use super::{Purpose, destination, journal, write};
use crate::catalog::{Change, Column, Database, Descriptor, Lease, Table, TableName};
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::partition;
use crate::query::{self, Plan};
use crate::rows::ResultColumn;
use crate::sql::query::{CreateTableAs, Unload};
use crate::storage::{Detail, Listing, Location};
use crate::types::{RowField, Type, hive};

pub(super) async fn create_table_as(statement: CreateTableAs, context: &Context) -> Result<()> {
    let name = statement.name.within(&context.database)?;
    let layout = Given::for_table(&statement.properties)?;
    let database = context.catalog.require_database(&name.database).await?;
    // On Glue, a writer that died may have left this very table half made.
    journal::clear_dead_writes(context).await?;
    if context.catalog.table(&name).await?.is_some() {
        let exists = Kind::AlreadyExists.error(format!("table `{name}` already exists"));
        return if statement.if_not_exists { Ok(()) } else { Err(exists.hint("INSERT INTO adds rows to a table")) };
    }
    let plan = query::plan(&statement.query, context).await?;
    let columns = columns(&plan, &column_names(&plan, statement.columns)?)?;
    if let Some(column) = plan.columns().iter().find(|column| column.ty.contains(&is_inexact_timestamp)) {
        return Err(Error::unsupported(format_args!("storing column `{}` as {}", column.name, column.ty))
            .hint("tables hold milliseconds: CAST it to timestamp(3)"));
    }
    let location = match &layout.location {
        Some(location) => Location::parse(location)?,
        None => fresh_location(&name, &database, context)?,
    };
    let mut table = describe(name, &location, columns, layout)?;
    table.properties.extend(statement.comment.map(|comment| ("comment".to_owned(), comment)));
    table.stamp(context.now);

    let _claim = claim(&location, context).await?;
    match statement.with_data {
        true => write(plan, Arc::new(table), Purpose::CreateTable, context).await,
        false => context.catalog.commit(vec![Change::CreateTable(Arc::new(table))]).await,
    }
}

pub(super) async fn unload(statement: Unload, context: &Context) -> Result<()> {
    let layout = Given::for_unload(&statement.properties)?;
    let location = Location::parse(&statement.location)?;
    let plan = query::plan(&statement.query, context).await?;
    let names: Vec<_> = plan.columns().iter().map(|column| column.name.to_lowercase()).collect();
    let columns = columns(&plan, &names)?;
    let sources = columns.iter().map(|column| ResultColumn { name: column.name.clone(), ty: column.ty.clone() });
    let plan = plan.arrange((0..).map(Some).zip(sources).collect())?;
    let name = TableName { database: context.database.clone(), table: "unload".to_owned() };
    let table = describe(name, &location, columns, layout)?;

    let _claim = claim(&location, context).await?;
    write(plan, Arc::new(table), Purpose::Unload, context).await
}

fn column_names(plan: &Plan, aliases: Vec<String>) -> Result<Vec<String>> {
    let given = plan.columns();
    if aliases.is_empty() {
        if let Some(at) = (0..given.len()).find(|&at| plan.is_unnamed(at)) {
            return Err(Kind::MissingColumnName
                .error(format!("column {} of the query has no name", at + 1))
                .hint("name it with AS"));
        }
        return Ok(given.iter().map(|column| column.name.to_lowercase()).collect());
    }
    if aliases.len() != given.len() {
        let message = format!("the table names {} columns, but the query has {}", aliases.len(), given.len());
        return Err(Kind::MismatchedColumnAliases.error(message));
    }
    Ok(aliases)
}

fn columns(plan: &Plan, names: &[String]) -> Result<Vec<Column>> {
    if let Some(name) = names.iter().duplicates().next() {
        return Err(Kind::DuplicateColumnName.error(format!("the query has two columns named `{name}`")));
    }
    let column = |(name, given): (&String, &ResultColumn)| {
        let ty = as_declared(&given.ty);
        if ty == Type::Unknown {
            return Err(Kind::ColumnTypeUnknown
                .error(format!("column `{name}` is only ever NULL, so it has no type"))
                .hint("write CAST(NULL AS varchar), or another type"));
        }
        if !hive::storable(&ty) || hive::depth(&ty) > hive::MAX_DEPTH {
            let is_anonymous = |ty: &Type| matches!(ty, Type::Row(row) if row.iter().any(|field| field.name.is_none()));
            let hint = match ty.contains(&is_anonymous) {
                true => "name the fields, as in CAST(x AS ROW(a integer, b varchar))",
                false => "CAST it to a type that tables have, such as varchar or timestamp(3)",
            };
            return Err(Error::unsupported(format_args!("storing column `{name}` as {ty}")).hint(hint));
        }
        if name.is_empty() || name.contains(',') || name.trim() != name {
            return Err(Error::unsupported(format_args!("the column name `{name}`"))
                .hint("a stored name has no comma, and no blank at either end"));
        }
        Ok(Column { name: name.clone(), ty, comment: None })
    };
    names.iter().zip(plan.columns()).map(column).collect()
}

/// As the catalog has it: names in lower case, milliseconds, and no varchar(0), which is the type of `''`.
fn as_declared(ty: &Type) -> Type {
    match ty {
        Type::Varchar(Some(0)) => Type::Varchar(Some(1)),
        Type::Timestamp(_) => Type::Timestamp(3),
        Type::Array(element) => Type::array(as_declared(element)),
        Type::Map(key, value) => Type::map(as_declared(key), as_declared(value)),
        Type::Row(fields) => {
            let declared = |field: &RowField| RowField {
                name: field.name.as_deref().map(str::to_lowercase),
                ty: as_declared(&field.ty),
            };
            Type::Row(fields.iter().map(declared).collect())
        }
        _ => ty.clone(),
    }
}

fn is_inexact_timestamp(ty: &Type) -> bool {
    matches!(ty, Type::Timestamp(precision) if *precision != 3)
}

/// The table that the files will make up, once it is known that they can be written.
fn describe(name: TableName, location: &Location, mut columns: Vec<Column>, layout: Layout) -> Result<Table> {
    let keys = take_keys(&mut columns, &layout.partitioned_by)?;
    for name in layout.descriptor.buckets.iter().flat_map(|buckets| &buckets.columns) {
        let Some(column) = columns.iter().find(|column| column.name == *name) else {
            let error =
                Kind::InvalidTableProperty.error(format!("`bucketed_by` names `{name}`, which is no data column"));
            return Err(error.suggest(name, columns.iter().map(|column| &column.name)));
        };
        if !partition::bucket::can_hash(&column.ty) {
            return Err(Error::unsupported(format_args!("bucketing by `{name}`, of type {},", hive::name(&column.ty))));
        }
    }
    let mut table = Table::new(name, location.to_string(), Arc::new(Descriptor { columns, ..layout.descriptor }), keys);
    table.properties.extend(layout.properties);
    destination::writer(&table, table.descriptor.clone())?;
    Ok(table)
}

fn take_keys(columns: &mut Vec<Column>, names: &[String]) -> Result<Vec<Column>> {
    if let Some(name) = names.iter().find(|name| columns.iter().all(|column| column.name != **name)) {
        let error = Kind::InvalidTableProperty.error(format!("`partitioned_by` names `{name}`, which the query lacks"));
        return Err(error.suggest(name, columns.iter().map(|column| &column.name)));
    }
    let keys = columns.split_off(columns.len().saturating_sub(names.len()));
    if !keys.iter().map(|key| &key.name).eq(names) {
        return Err(Kind::HiveColumnOrderMismatch
            .error("the partition keys must be the query's last columns, in the order of `partitioned_by`")
            .hint(format!("end the SELECT list with {}", names.join(", "))));
    }
    if columns.is_empty() {
        return Err(Kind::InvalidTableProperty.error("the query has no columns but its partition keys"));
    }
    match keys.iter().find(|key| key.ty.is_nested() || key.ty == Type::Varbinary) {
        Some(key) => Err(Error::unsupported(format_args!("partitioning by `{}`, of type {},", key.name, key.ty))),
        None => Ok(keys),
    }
}

/// Dropping a table leaves its files, so the next one of that name needs another folder.
fn fresh_location(name: &TableName, database: &Database, context: &Context) -> Result<Location> {
    let parent = match (&database.location, &context.warehouse) {
        (Some(location), _) => Location::parse(location)?,
        (None, Some(warehouse)) => warehouse.join(&format!("{}.db", partition::escape(&name.database))),
        (None, None) => {
            return Err(Kind::InvalidTableProperty
                .error(format!("table `{name}` needs a place, and database `{}` has no LOCATION", name.database))
                .hint("add WITH (external_location = '...')"));
        }
    };
    Ok(parent.join(&format!("{}-{:08x}", partition::escape(&name.table), Uuid::new_v4().as_fields().0)))
}

/// Checks that a folder holds no files, and keeps other CTAS and UNLOAD statements out of it.
async fn claim(folder: &Location, context: &Context) -> Result<Lease> {
    let taken = |why: String| {
        Kind::HivePathAlreadyExists.error(why).hint("files are never overwritten or deleted; write to a new folder")
    };
    let real = context.storage.local_path(folder)?.map_or(folder.to_string(), |path| path.display().to_string());
    let lease = context.catalog.lease(&real).await?;
    let lease = lease.ok_or_else(|| taken(format!("another statement is writing to {folder}")))?;
    journal::clear_dead_writes(context).await?;
    let root = folder.clone();
    let refuse_files = move |_: &Location, _, listing: Listing| match listing
        .files
        .iter()
        .find(|file| !file.location.name().ends_with("_$folder$"))
    {
        Some(file) => Err(taken(format!("{root} is not empty: it holds {}", file.location))),
        None => Ok(listing.folders),
    };
    context.storage.walk(folder, Detail::Files, Arc::new(refuse_files)).await?;
    Ok(lease)
}
