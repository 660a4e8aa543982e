//! The rows of writes. A finished write keeps its row, since a statement that began earlier may still ask about it.

use rusqlite::Connection;

use super::{conflict, texts};
use crate::catalog::{PendingWrite, WriteId};
use crate::error::Result;

pub(super) fn begin(db: &Connection, id: WriteId) -> Result<()> {
    db.execute("INSERT INTO writes (id, pending) VALUES (?, 1)", [id.to_string()])?;
    Ok(())
}

pub(super) fn note(db: &Connection, id: WriteId, locations: &[String]) -> Result<()> {
    let (id, mut insert) = (id.to_string(), db.prepare_cached("INSERT OR IGNORE INTO write_locations VALUES (?, ?)")?);
    for location in locations {
        insert.execute([&id, location])?;
    }
    Ok(())
}

pub(super) fn finish(db: &Connection, id: WriteId, committed: bool) -> Result<()> {
    let (id, at) = (id.to_string(), committed.then_some(clock(db)? + 1));
    let update = "UPDATE writes SET pending = 0, committed_at = ? WHERE id = ? AND pending";
    if db.execute(update, (at, &id))? == 0 && committed {
        return Err(conflict(format!("the write {id}")));
    }
    db.execute("DELETE FROM write_locations WHERE id = ?", [id])?;
    Ok(())
}

pub(super) fn pending(db: &Connection) -> Result<Vec<PendingWrite>> {
    let ids = texts(db, "SELECT id FROM writes WHERE pending", &[])?;
    let with_locations = |id: WriteId| -> Result<PendingWrite> {
        let locations = texts(db, "SELECT location FROM write_locations WHERE id = ?", &[&id.to_string()])?;
        Ok(PendingWrite { id, locations })
    };
    ids.iter().filter_map(|id| WriteId::in_name(id)).map(with_locations).collect()
}

pub(super) fn clock(db: &Connection) -> Result<i64> {
    Ok(db.prepare_cached("SELECT coalesce(max(committed_at), 0) FROM writes")?.query_row([], |row| row.get(0))?)
}

pub(super) fn uncommitted_at(db: &Connection, id: WriteId, clock: i64) -> Result<bool> {
    let select = "SELECT 1 FROM writes WHERE id = ? AND (committed_at IS NULL OR committed_at > ?)";
    Ok(db.prepare_cached(select)?.exists((id.to_string(), clock))?)
}
