//! Tables as DataFusion sees them. A scan prunes partitions, lists the survivors and reads their files, all lazily.
//!
//! | Step | Module |
//! |---|---|
//! | What the plan above needs: struct fields, an order, an estimate | `refine`, `estimate` |
//! | Filters, sorted by whether they test a partition, a file or a row | `provider`, `spec`, `sets` |
//! | Partitions from the catalog or a projection | `partitions`, `order`, `notices` |
//! | Their files, cut and bundled into work | `files`, `splits` |
//! | Workers that share that work, and add partition values to what `format` reads | `exec`, `read` |
//!
//! DataFusion does not test again the filters that we call exact: those on keys and hidden columns alone.

mod described;
mod estimate;
mod exec;
mod files;
mod hidden;
pub(crate) mod information_schema;
mod notices;
mod order;
mod partitions;
mod provider;
mod read;
mod refine;
mod sets;
#[cfg(feature = "cluster")]
pub(crate) mod ship;
mod spec;
mod splits;

use std::sync::Arc;

use datafusion::catalog::TableProvider;

pub(crate) use self::exec::count_partitions;
pub(crate) use self::files::EXCLUSIONS;
use self::hidden::Hidden;
pub(crate) use self::information_schema::information_schema;
use self::provider::HiveTable;
pub(crate) use self::provider::sample;
pub(crate) use self::refine::refine;
use crate::catalog::{Column, Table};
use crate::context::Context;
use crate::error::{Kind, Result};
use crate::format::{self, SerDe};
use crate::types::Type;

/// Something that can stand in FROM. The provider's schema has these columns, in order.
pub(crate) struct Source {
    pub columns: Vec<SourceColumn>,
    pub provider: Arc<dyn TableProvider>,
}

#[derive(Clone, Debug)]
pub(crate) struct SourceColumn {
    pub name: String,
    pub ty: Type,
    /// Whether `*` leaves it out.
    pub hidden: bool,
}

/// What one row of a scan stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Subject {
    Data,
    Partitions,
}

/// The rows of a table.
pub(crate) async fn table(table: Arc<Table>, context: &Context) -> Result<Source> {
    crate::catalog::shape::check_readable(&table)?;
    SerDe::of(&table.descriptor, &format::properties(&table, &table.descriptor))?;
    let mut columns: Vec<_> = table.descriptor.columns.iter().chain(&table.partition_keys).map(shown).collect();
    columns.extend(Hidden::of(&table).map(|hidden| SourceColumn {
        name: hidden.name().into(),
        ty: hidden.ty(),
        hidden: true,
    }));
    source(table, Subject::Data, columns, context)
}

/// `"t$partitions"`: one row a partition, whether or not it has files.
pub(crate) async fn partitions_table(table: Arc<Table>, context: &Context) -> Result<Source> {
    SerDe::refuse_foreign(&table.descriptor, &table.properties)?;
    if table.partition_keys.is_empty() {
        let name = &table.name;
        return Err(
            Kind::TableNotFound.error(format!("`{name}$partitions` does not exist: `{name}` is not partitioned"))
        );
    }
    let columns = table.partition_keys.iter().map(shown).collect();
    source(table, Subject::Partitions, columns, context)
}

fn shown(column: &Column) -> SourceColumn {
    SourceColumn { name: column.name.clone(), ty: column.ty.clone(), hidden: false }
}

fn source(table: Arc<Table>, subject: Subject, columns: Vec<SourceColumn>, context: &Context) -> Result<Source> {
    Ok(Source { provider: Arc::new(HiveTable::new(table, subject, &columns, context)?), columns })
}
