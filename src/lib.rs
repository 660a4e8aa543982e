//! Amazon Athena and the Glue Data Catalog in one small library and binary.
//!
//! A [`Session`] runs Athena's DDL and queries over local folders or S3, and gives [`Rows`] as Arrow batches.
//!
//! ```
//! # futures::executor::block_on(async {
//! let session = owlet::Session::open(owlet::Options::default())?;
//! let rows = session.execute("SELECT 7 / 2").await?.expect("a query has rows");
//! assert_eq!(rows.into_text().await?, [[Some("3".to_owned())]]);
//! # Ok::<(), owlet::Error>(())
//! # }).unwrap();
//! ```

mod catalog;
pub mod cli;
#[cfg(feature = "cluster")]
mod cluster;
mod context;
mod crawler;
mod ddl;
mod error;
mod format;
mod java;
mod partition;
mod query;
mod report;
mod rows;
mod scan;
mod server;
mod session;
mod sql;
mod storage;
mod types;
mod write;

pub use datafusion::arrow;
pub use error::{Error, Kind, Position, Result};
pub use report::{Counter, Notice, Occurrences, Report};
pub use rows::{Batches, ResultColumn, Rows};
pub use session::{Execution, Options, Session, statements};
pub use types::{RowField, Type};
