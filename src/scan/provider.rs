//! The `TableProvider`: sorts filters by what they test, and settles what a scan will read.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableScan, TableType};
use datafusion::physical_expr::utils::reassign_expr_columns;
use datafusion::physical_plan::ExecutionPlan;

use super::exec::ScanExec;
use super::hidden::Hidden;
use super::order::Top;
use super::spec::Spec;
use super::{SourceColumn, Subject, estimate, sets};
use crate::catalog::Table;
use crate::context::Context;
use crate::error::Result;
use crate::format::{Part, Wanted};
use crate::partition::Projection;
use crate::storage::{Location, Portion};
use datafusion::datasource::{provider_as_source, source_as_provider};

/// The schema is the data columns, then the keys, then the hidden columns.
#[derive(Clone)]
pub(super) struct HiveTable {
    context: Context,
    table: Arc<Table>,
    subject: Subject,
    projection: Option<Arc<Projection>>,
    schema: SchemaRef,
    pub needs: Needs,
    /// What a sample of the scan has found.
    estimated_rows: Option<usize>,
    listed: Arc<HashMap<Location, Portion>>,
}

/// What the plan above a scan will do with its rows, as `refine` finds it.
#[derive(Clone, Debug, Default)]
pub(super) struct Needs {
    /// By column. One that is absent is wanted whole.
    pub parts: BTreeMap<usize, Part>,
    pub top: Option<Top>,
}

/// What must be known to test a filter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Partition,
    File,
    Row,
}

impl HiveTable {
    pub fn new(table: Arc<Table>, subject: Subject, columns: &[SourceColumn], context: &Context) -> Result<Self> {
        let fields: Vec<_> = columns.iter().map(|column| Field::new(&column.name, column.ty.storage(), true)).collect();
        let (schema, projection) = (Arc::new(Schema::new(fields)), Projection::of(&table, context.now)?.map(Arc::new));
        Ok(Self {
            context: context.clone(),
            table,
            subject,
            projection,
            schema,
            needs: Needs::default(),
            estimated_rows: None,
            listed: Arc::default(),
        })
    }

    fn data_columns(&self) -> usize {
        if self.subject == Subject::Data { self.table.descriptor.columns.len() } else { 0 }
    }

    /// Which partition key a column is.
    pub fn key(&self, column: usize) -> Option<usize> {
        column.checked_sub(self.data_columns()).filter(|key| *key < self.table.partition_keys.len())
    }

    fn column_level(&self, name: &str) -> Level {
        match self.schema.index_of(name) {
            Ok(column) if column < self.data_columns() => Level::Row,
            Ok(column) if self.key(column).is_some() || name == Hidden::Partition.name() => Level::Partition,
            _ => Level::File,
        }
    }

    fn level(&self, filter: &Expr) -> Level {
        filter.column_refs().iter().map(|column| self.column_level(&column.name)).max().unwrap_or(Level::Partition)
    }

    /// Every key, and those of the hidden columns that are known at this level.
    fn schema_at(&self, level: Level, hidden: &[Hidden]) -> SchemaRef {
        let keys = self.table.partition_keys.iter().map(|key| Field::new(&key.name, key.ty.storage(), true));
        let hidden = hidden.iter().filter(|hidden| self.column_level(hidden.name()) <= level);
        let hidden = hidden.map(|hidden| Field::new(hidden.name(), hidden.ty().storage(), true));
        Arc::new(Schema::new(keys.chain(hidden).collect::<Vec<_>>()))
    }

    fn spec(&self, state: &dyn Session, columns: &[usize], filters: &[Expr], limit: Option<usize>) -> PlanResult<Spec> {
        let output = Arc::new(self.schema.project(columns)?);
        let is_needed = |hidden: &Hidden| {
            let mut tested = filters.iter().flat_map(Expr::column_refs);
            output.index_of(hidden.name()).is_ok() || tested.any(|column| column.name == hidden.name())
        };
        let hidden: Vec<_> = Hidden::of(&self.table).filter(is_needed).collect();
        let [partition_schema, file_schema] =
            [Level::Partition, Level::File].map(|level| self.schema_at(level, &hidden));

        let whole = DFSchema::try_from(self.schema.clone())?;
        let physical = filters.iter().map(|filter| state.create_physical_expr(filter.clone(), &whole));
        let physical = physical.collect::<PlanResult<Vec<_>>>()?;
        let at = |level: Level, schema: &Schema| {
            let own = filters.iter().zip(&physical).filter(move |(filter, _)| self.level(filter) == level);
            own.map(|(_, filter)| reassign_expr_columns(filter.clone(), schema)).collect::<Vec<_>>().into_iter()
        };
        let wanted = columns.iter().filter(|column| **column < self.data_columns());
        let wanted = wanted
            .map(|&column| Wanted { column, part: self.needs.parts.get(&column).cloned().unwrap_or(Part::Whole) });
        Ok(Spec {
            context: self.context.clone(),
            table: self.table.clone(),
            subject: self.subject,
            projection: self.projection.clone(),
            wanted: wanted.collect(),
            sets: sets::allowed(&self.table.partition_keys, &physical),
            partition_filters: at(Level::Partition, &partition_schema).collect::<PlanResult<_>>()?,
            file_filters: at(Level::File, &file_schema).collect::<PlanResult<_>>()?,
            // If its columns are not asked for, the optimiser has since found the filter needless.
            row_filters: at(Level::Row, &output).flatten().collect(),
            dynamic: Vec::new(),
            top: limit.map(Top::any).or_else(|| self.needs.top.clone()),
            listed: self.listed.clone(),
            hidden,
            output,
            partition_schema,
            file_schema,
        })
    }
}

pub(super) fn hive_table(scan: &TableScan) -> Option<HiveTable> {
    source_as_provider(&scan.source).ok()?.downcast_ref::<HiveTable>().cloned()
}

/// Guesses how many rows a scan has before filters on its data, and gives the scan with what it has listed for that.
///
/// A fault that spoils the guess will fail the scan too, unless the query never reaches that partition.
pub(crate) async fn sample(scan: TableScan, state: &dyn Session) -> Option<(TableScan, usize)> {
    let mut table = hive_table(&scan)?;
    let mut spec = table.spec(state, &[], &unnormalize_cols(scan.filters.clone()), None).ok()?;
    let total = spec.total_partitions().await.ok()?;
    let rows = estimate::rows(&mut spec, total).await.ok()?;
    (table.estimated_rows, table.listed) = (Some(rows), spec.listed);
    Some((TableScan { source: provider_as_source(Arc::new(table)), ..scan }, rows))
}

impl fmt::Debug for HiveTable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "HiveTable({})", self.table.name)
    }
}

#[async_trait]
impl TableProvider for HiveTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> PlanResult<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| {
            Ok(match self.level(filter) {
                _ if filter.exists(|expr| Ok(reaches_outside(expr)))? => TableProviderFilterPushDown::Unsupported,
                Level::Partition | Level::File => TableProviderFilterPushDown::Exact,
                Level::Row => TableProviderFilterPushDown::Inexact,
            })
        };
        filters.iter().map(support).collect()
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        let columns = projection.map_or_else(|| (0..self.schema.fields().len()).collect(), <[_]>::to_vec);
        let spec = self.spec(state, &columns, filters, limit)?;
        let total = spec.total_partitions().await?;
        Ok(Arc::new(ScanExec::new(spec, state.config().target_partitions(), total, self.estimated_rows)))
    }
}

/// Whether an expression needs more than the row at hand.
pub(super) fn reaches_outside(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::Exists(_)
            | Expr::InSubquery(_)
            | Expr::SetComparison(_)
            | Expr::ScalarSubquery(_)
            | Expr::OuterReferenceColumn(..)
    )
}
