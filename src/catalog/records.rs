//! What the server stores for its clients and SQL never reads: workgroups, tags, functions, column statistics.
//!
//! A record is text under a key, on a shelf. A shelf that belongs to something goes when its owner does.

use super::TableName;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Shelf {
    /// One of the whole catalog.
    Named(String),
    Database(String),
    Table(TableName),
    /// That of the partition with these raw values.
    Partition(TableName, Vec<String>),
}

/// What must be true of a record for it to be set or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Expect {
    Any,
    /// Else the commit fails with `ALREADY_EXISTS`.
    Absent,
    /// Else the commit fails with `NOT_FOUND`.
    Present,
}
