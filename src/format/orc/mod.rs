//! ORC files, through orc-rust. A stripe is skipped by its statistics, and only the wanted columns' streams are read.

mod bridge;
mod fetched;
mod read;
mod tail;
mod write;

pub(crate) use self::read::columns;
pub(super) use self::read::reader;
pub(super) use self::write::writer;
