//! The rows of crawlers, their history, and their notes.

use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension};

use super::{conflict, decode, encode, now, tables};
use crate::catalog::{Crawl, CrawlChanges, Crawler, Revision, Table, TableName, no_such_table};
use crate::error::{Kind, Result};

/// Twelve months, in milliseconds.
const HISTORY: i64 = 366 * 24 * 60 * 60 * 1000;

pub(super) fn create(db: &Connection, crawler: &Crawler) -> Result<()> {
    let name = crawler.name.as_deref().unwrap_or_default();
    let (created, mut crawler) = (now(), crawler.clone());
    if crawler.revision.version == 0 {
        crawler.revision = Revision { version: 1, created, updated: created };
    }
    match db.execute("INSERT OR IGNORE INTO crawlers VALUES (?, ?)", (name, encode(&crawler)?))? {
        0 => Err(Kind::AlreadyExists.error(format!("crawler `{name}` already exists"))),
        _ => Ok(()),
    }
}

pub(super) fn remove(db: &Connection, crawler: &Crawler) -> Result<()> {
    let name = crawler.name.as_deref().unwrap_or_default();
    let delete = "DELETE FROM crawlers WHERE name = ? RETURNING definition";
    match db.query_row(delete, [name], |row| row.get::<_, String>(0)).optional()? {
        Some(definition) if decode::<Crawler>(&definition)? == *crawler => Ok(()),
        _ => Err(conflict(format!("crawler `{name}`"))),
    }
}

pub(super) fn begin(db: &Connection, crawl: &Crawl) -> Result<()> {
    let oldest = [crawl.started.saturating_sub(HISTORY)];
    db.execute("DELETE FROM crawl_changes WHERE crawl_id IN (SELECT id FROM crawls WHERE started < ?)", oldest)?;
    db.execute("DELETE FROM crawls WHERE started < ?", oldest)?;
    db.execute("INSERT INTO crawls VALUES (?, ?, 1, ?)", (&crawl.id, crawl.started, encode(crawl)?))?;
    Ok(())
}

pub(super) fn end(db: &Connection, crawl: &Crawl, changes: &[CrawlChanges]) -> Result<()> {
    let update = "UPDATE crawls SET running = 0, definition = ? WHERE id = ? AND running";
    if db.execute(update, (encode(crawl)?, &crawl.id))? == 0 {
        return Err(conflict(format!("crawl {}", crawl.id)));
    }
    for group in changes {
        db.prepare_cached("INSERT INTO crawl_changes VALUES (?, ?)")?.execute((&crawl.id, encode(group)?))?;
    }
    Ok(())
}

pub(super) fn claim(db: &Connection, table: &TableName, owner: &str, note: &str) -> Result<()> {
    let (id, _) = tables::find(db, table)?.ok_or_else(|| no_such_table(table))?;
    db.execute("REPLACE INTO crawled_tables VALUES (?, ?, ?)", (id, owner, note))?;
    Ok(())
}

pub(super) fn claimed(db: &Connection, owner: &str) -> Result<Vec<(Arc<Table>, String)>> {
    let mut select = db.prepare(
        "SELECT definition, note FROM crawled_tables JOIN tables ON id = table_id WHERE owner = ? ORDER BY id",
    )?;
    let rows = select.query_and_then([owner], |row| Ok((decode(&row.get::<_, String>(0)?)?, row.get(1)?)))?;
    rows.collect()
}

pub(super) fn notes(db: &Connection, scope: i64, keys: Option<Vec<String>>) -> Result<Vec<(String, String)>> {
    let Some(keys) = keys else {
        let mut select = db.prepare("SELECT key, note FROM crawl_notes WHERE scope = ?")?;
        return Ok(select.query_map([scope], |row| row.try_into())?.collect::<Result<_, _>>()?);
    };
    let mut select = db.prepare("SELECT key, note FROM crawl_notes WHERE scope = ? AND key = ?")?;
    let found =
        keys.iter().filter_map(|key| select.query_row((scope, key), |row| row.try_into()).optional().transpose());
    Ok(found.collect::<Result<_, _>>()?)
}

pub(super) fn remember(db: &Connection, scope: i64, notes: &[(String, Option<String>)]) -> Result<()> {
    let mut set = db.prepare("REPLACE INTO crawl_notes VALUES (?, ?, ?)")?;
    let mut unset = db.prepare("DELETE FROM crawl_notes WHERE scope = ? AND key = ?")?;
    for (key, note) in notes {
        match note {
            Some(note) => set.execute((scope, key, note))?,
            None => unset.execute((scope, key))?,
        };
    }
    Ok(())
}

pub(super) fn forget(db: &Connection, scope: i64) -> Result<()> {
    db.execute("DELETE FROM crawl_notes WHERE scope = ?", [scope])?;
    Ok(())
}
