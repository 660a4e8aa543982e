//! The ways in which a catalog can change.
//!
//! A change that was worked out from an earlier read carries what was read. If that no longer holds, the commit fails
//! with `TRANSACTION_CONFLICT`, and the statement may start again.

use std::sync::Arc;

use super::{
    Crawl, CrawlChanges, Crawler, Database, Descriptor, Expect, Mount, Partition, Shelf, Table, TableName, WriteId,
};

pub(crate) enum Change {
    CreateDatabase(Database),
    UpdateDatabase {
        old: Database,
        new: Database,
    },
    DropDatabase {
        name: String,
        cascade: bool,
    },
    CreateTable(Arc<Table>),
    /// May rename the table and change its indexes, but while it has partitions, not the number of its keys.
    UpdateTable {
        old: Arc<Table>,
        new: Arc<Table>,
    },
    DropTable(TableName),
    /// Forgets one of a table's earlier definitions.
    DropTableVersion {
        table: TableName,
        version: u64,
    },
    AddPartitions {
        table: Arc<Table>,
        partitions: Vec<Partition>,
        existing: Existing,
    },
    /// Each must still be as it was read. To alter a partition, drop it and add it in one commit.
    DropPartitions {
        table: Arc<Table>,
        partitions: Vec<Partition>,
    },
    /// Edits the descriptor of every partition.
    Redescribe {
        table: Arc<Table>,
        edit: Box<dyn Fn(&mut Descriptor) + Send + Sync>,
    },
    /// Replaces any mount of the same prefix.
    Mount(Mount),
    Unmount {
        prefix: String,
    },
    /// From now on, files whose names carry the id are hidden. Take a lease on the id first.
    BeginWrite(WriteId),
    /// Records folders or files that the write is about to fill, so that its leftovers can be found.
    NoteWrite {
        id: WriteId,
        locations: Vec<String>,
    },
    CommitWrite(WriteId),
    /// Ends a write whose files have been removed.
    AbandonWrite(WriteId),
    CreateCrawler(Crawler),
    /// It must still be as it was read. To alter a crawler, drop it and create it in one commit.
    DropCrawler(Crawler),
    /// Also removes the crawls that are over twelve months old. Take a lease on its id first.
    BeginCrawl(Crawl),
    /// It must still be running.
    EndCrawl {
        crawl: Crawl,
        changes: Vec<CrawlChanges>,
    },
    /// Records who made a table, with a note that follows the table until it is dropped.
    ClaimTable {
        table: TableName,
        owner: String,
        note: String,
    },
    /// Sets or removes a crawler's notes, by key.
    Remember {
        scope: i64,
        notes: Vec<(String, Option<String>)>,
    },
    Forget {
        scope: i64,
    },
    /// Sets a record, or with no text removes it.
    SetRecord {
        shelf: Shelf,
        key: String,
        text: Option<String>,
        expect: Expect,
    },
}

/// What to do on adding a partition that is there already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Existing {
    Fail,
    Keep,
    /// Keep it if its location is the same, as when two writers fill one new partition; else it is a conflict.
    MustAgree,
}
