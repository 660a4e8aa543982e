//! The rows of records, and the ends of their shelves.

use rusqlite::{Connection, OptionalExtension};

use super::partitions::Store;
use super::{encode, tables};
use crate::catalog::{Change, Expect, Shelf, no_such_database, no_such_table};
use crate::error::{Kind, Result};

/// The `table_id` and `shelf` of a shelf's rows. Fails if its database or table is not there.
fn place(db: &Connection, shelf: &Shelf) -> Result<(i64, String)> {
    let table_id = |name| tables::id(db, name)?.ok_or_else(|| no_such_table(name));
    Ok(match shelf {
        Shelf::Named(name) => (0, format!("named {name}")),
        Shelf::Database(name) => {
            tables::find_database(db, name)?.ok_or_else(|| no_such_database(name))?;
            (0, format!("database {name}"))
        }
        Shelf::Table(name) => (table_id(name)?, String::new()),
        Shelf::Partition(name, values) => (table_id(name)?, encode(values)?),
    })
}

pub(super) fn all(db: &Connection, shelf: &Shelf) -> Result<Vec<(String, String)>> {
    let mut select =
        db.prepare_cached("SELECT key, text FROM records WHERE table_id = ? AND shelf = ? ORDER BY key")?;
    Ok(select.query_map(place(db, shelf)?, |row| row.try_into())?.collect::<Result<_, _>>()?)
}

pub(super) fn get(db: &Connection, shelf: &Shelf, key: &str) -> Result<Option<String>> {
    let (table_id, shelf) = place(db, shelf)?;
    let mut select = db.prepare_cached("SELECT text FROM records WHERE table_id = ? AND shelf = ? AND key = ?")?;
    Ok(select.query_row((table_id, shelf, key), |row| row.get(0)).optional()?)
}

pub(super) fn set(db: &Connection, shelf: &Shelf, key: &str, text: Option<&str>, expect: Expect) -> Result<()> {
    match (expect, get(db, shelf, key)?) {
        (Expect::Absent, Some(_)) => return Err(Kind::AlreadyExists.error(format!("`{key}` already exists"))),
        (Expect::Present, None) => return Err(Kind::NotFound.error(format!("`{key}` does not exist"))),
        _ => {}
    }
    let (table_id, shelf) = place(db, shelf)?;
    match text {
        Some(text) => db.execute("REPLACE INTO records VALUES (?, ?, ?, ?)", (table_id, shelf, key, text))?,
        None => {
            db.execute("DELETE FROM records WHERE table_id = ? AND shelf = ? AND key = ?", (table_id, shelf, key))?
        }
    };
    Ok(())
}

pub(super) fn clear(db: &Connection, shelf: &Shelf) -> Result<()> {
    db.prepare_cached("DELETE FROM records WHERE table_id = ? AND shelf = ?")?.execute(place(db, shelf)?)?;
    Ok(())
}

/// Clears the shelves of the partitions that a commit has dropped for good. One that it altered is there again.
pub(super) fn sweep(db: &Connection, changes: &[Change]) -> Result<()> {
    for change in changes {
        let Change::DropPartitions { table, partitions } = change else { continue };
        let Some((id, now)) = tables::find(db, &table.name)? else { continue };
        if !db.prepare_cached("SELECT 1 FROM records WHERE table_id = ?")?.exists([id])? {
            continue;
        }
        let mut store = Store::of(db, &now)?;
        for partition in partitions {
            if store.get(db, &partition.values)?.is_none() {
                clear(db, &Shelf::Partition(table.name.clone(), partition.values.clone()))?;
            }
        }
    }
    Ok(())
}
