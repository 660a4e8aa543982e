//! The rows of databases and tables.

use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, params};

use super::partitions::Store;
use super::{conflict, decode, definitions, encode, now, records, signed, texts};
use crate::catalog::refusals::{already_exists, check_droppable, check_storable, describe_table};
use crate::catalog::{Database, Revision, Shelf, Table, TableName, no_such_database, no_such_table};
use crate::error::{Kind, Result};

/// The catalog's own tables that have a `table_id`.
const OWNED: &[&str] = &["partitions", "index_entries", "descriptors", "crawled_tables", "table_versions", "records"];

/// How many earlier definitions a table keeps, as in Glue.
const MOST_VERSIONS: u64 = 100_000;

pub(super) fn find_database(db: &Connection, name: &str) -> Result<Option<Database>> {
    Ok(definitions(db, "SELECT definition FROM databases WHERE name = ?", &[&name])?.pop())
}

pub(super) fn create_database(db: &Connection, database: &Database) -> Result<()> {
    let definition = encode(&Database { created: now(), ..database.clone() })?;
    match db.execute("INSERT OR IGNORE INTO databases VALUES (?, ?)", params![database.name, definition])? {
        0 => Err(already_exists(format!("database `{}`", database.name))),
        _ => Ok(()),
    }
}

pub(super) fn update_database(db: &Connection, old: &Database, new: &Database) -> Result<()> {
    if find_database(db, &old.name)?.as_ref() != Some(old) {
        return Err(conflict(format!("database `{}`", old.name)));
    }
    db.execute("UPDATE databases SET definition = ? WHERE name = ?", params![encode(new)?, old.name])?;
    Ok(())
}

pub(super) fn drop_database(db: &Connection, name: &str, cascade: bool) -> Result<()> {
    let tables = names(db, name)?;
    check_droppable(name, if cascade { &[] } else { &tables })?;
    for table in tables {
        drop_table(db, &TableName { database: name.to_owned(), table })?;
    }
    records::clear(db, &Shelf::Database(name.to_owned()))?;
    db.execute("DELETE FROM databases WHERE name = ?", [name])?;
    Ok(())
}

pub(super) fn names(db: &Connection, database: &str) -> Result<Vec<String>> {
    texts(db, "SELECT name FROM tables WHERE database = ? ORDER BY name", &[&database])
}

pub(super) fn id(db: &Connection, name: &TableName) -> Result<Option<i64>> {
    let mut select = db.prepare_cached("SELECT id FROM tables WHERE database = ? AND name = ?")?;
    Ok(select.query_row([&name.database, &name.table], |row| row.get(0)).optional()?)
}

pub(super) fn find(db: &Connection, name: &TableName) -> Result<Option<(i64, Arc<Table>)>> {
    let mut select = db.prepare_cached("SELECT id, definition FROM tables WHERE database = ? AND name = ?")?;
    let found = select.query_row([&name.database, &name.table], |row| <(i64, String)>::try_from(row)).optional()?;
    found.map(|(id, definition)| Ok((id, decode(&definition)?))).transpose()
}

pub(super) fn create_table(db: &Connection, table: &Table) -> Result<()> {
    check_free(db, &table.name)?;
    let created = now();
    let table = Table { revision: Revision { version: 0, created, updated: created }, ..table.clone() };
    let row = params![table.name.database, table.name.table, definition(&table)?];
    db.execute("INSERT INTO tables (database, name, definition) VALUES (?, ?, ?)", row)?;
    Ok(())
}

pub(super) fn update_table(db: &Connection, old: &Table, new: &Table) -> Result<()> {
    // The caller may hold the table as it created it, without the times that we gave it.
    let is_as_read = |stored: &Table| {
        stored.revision.version == old.revision.version && *stored == Table { revision: stored.revision, ..old.clone() }
    };
    let found = find(db, &old.name)?.filter(|(_, stored)| is_as_read(stored));
    let (id, old) = found.ok_or_else(|| conflict(format!("table `{}`", old.name)))?;
    let mut new = Table { revision: old.revision, ..new.clone() };
    // In Glue, indexes are no part of a definition.
    if new.indexes == old.indexes || new != (Table { indexes: new.indexes.clone(), ..Table::clone(&old) }) {
        archive(db, id, &old)?;
        new.revision = Revision { version: old.revision.version + 1, updated: now(), ..old.revision };
    }
    if new.name != old.name {
        check_free(db, &new.name)?;
    }
    let row = params![new.name.database, new.name.table, definition(&new)?, id];
    db.execute("UPDATE tables SET database = ?, name = ?, definition = ? WHERE id = ?", row)?;
    Store::of(db, &new)?.reindex(db, &old)
}

fn archive(db: &Connection, id: i64, table: &Table) -> Result<()> {
    let version = table.revision.version;
    db.execute("INSERT INTO table_versions VALUES (?, ?, ?)", (id, signed(version), encode(table)?))?;
    if let Some(too_old) = version.checked_sub(MOST_VERSIONS) {
        db.execute("DELETE FROM table_versions WHERE table_id = ? AND version <= ?", [id, signed(too_old)])?;
    }
    Ok(())
}

pub(super) fn versions(db: &Connection, name: &TableName, newest: u64, size: usize) -> Result<Vec<Arc<Table>>> {
    let (id, present) = find(db, name)?.ok_or_else(|| no_such_table(name))?;
    let select =
        "SELECT definition FROM table_versions WHERE table_id = ? AND version <= ? ORDER BY version DESC LIMIT ?";
    let earlier = definitions(db, select, &[&id, &signed(newest), &signed(size)])?;
    let present = Some(present).filter(|table| table.revision.version <= newest);
    Ok(present.into_iter().chain(earlier).take(size).collect())
}

pub(super) fn drop_version(db: &Connection, name: &TableName, version: u64) -> Result<()> {
    let id = id(db, name)?.ok_or_else(|| no_such_table(name))?;
    match db.execute("DELETE FROM table_versions WHERE table_id = ? AND version = ?", [id, signed(version)])? {
        0 => Err(Kind::NotFound.error(format!("`{name}` has no earlier version {version}"))),
        _ => Ok(()),
    }
}

pub(super) fn drop_table(db: &Connection, name: &TableName) -> Result<()> {
    let delete = "DELETE FROM tables WHERE database = ? AND name = ? RETURNING id";
    let id: Option<i64> = db.query_row(delete, [&name.database, &name.table], |row| row.get(0)).optional()?;
    let id = id.ok_or_else(|| no_such_table(name))?;
    for owned in OWNED {
        db.execute(&format!("DELETE FROM {owned} WHERE table_id = ?"), [id])?;
    }
    Ok(())
}

fn check_free(db: &Connection, name: &TableName) -> Result<()> {
    find_database(db, &name.database)?.ok_or_else(|| no_such_database(&name.database))?;
    find(db, name)?.map_or(Ok(()), |(_, known)| Err(already_exists(describe_table(&known))))
}

fn definition(table: &Table) -> Result<String> {
    check_storable(table)?;
    encode(table)
}
