//! Parquet files. `flat` decodes the common kinds of column, and the `parquet` crate's push decoder all others.
//!
//! Each row group is judged just before it is read, by the predicate as it stands then: first by its statistics and
//! bloom filters, then page by page, and then row by row, if few rows pass, before the other columns are decoded.

mod flat;
mod footer;
mod prune;
mod read;
mod write;

pub(crate) use self::footer::columns;
pub(super) use self::read::reader;
pub(super) use self::write::writer;
