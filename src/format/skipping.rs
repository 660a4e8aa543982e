//! Decides from statistics which parts of a file cannot hold a row that the scan's predicate wants.
//!
//! Bounds go through the same conversion as the values, so they compare rightly after a change of type. Whatever is
//! unknown, or fails to convert, keeps the part.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, Float64Array, UInt64Array};
use datafusion::arrow::compute::{cast, nullif};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{self, BinaryExpr};
use datafusion::physical_expr::utils::{collect_columns, conjunction, split_conjunction};
use datafusion::physical_expr_common::physical_expr::{is_volatile, snapshot_generation, snapshot_physical_expr};
use datafusion::physical_optimizer::pruning::{PruningPredicate, PruningPredicateBuilder, PruningStatistics};
use datafusion::physical_plan::PhysicalExpr;
use itertools::Itertools;

use super::adapt::{Binding, Declared};
use super::terms::Terms;

/// The scan's predicate, which a join or a top-k may tighten while the query runs.
#[derive(Default)]
pub(super) struct Predicate(Mutex<Option<(u64, Option<Arc<Filter>>)>>);

/// The predicate as it stood at one moment.
pub(super) struct Filter {
    /// A test to apply before the other columns are decoded. It passes at least the rows that the predicate does.
    pub early: Arc<dyn PhysicalExpr>,
    pub terms: Terms,
    /// The wanted columns that it looks at, in order.
    pub columns: Vec<usize>,
    pub pruning: Option<Arc<PruningPredicate>>,
    /// The columns in which a NaN may pass. Statistics leave NaN out, though it sorts after every number.
    open_ended: Vec<usize>,
}

/// What a file says of one column in each of several parts, in the file's type.
pub(super) struct Bounds {
    pub least: Option<ArrayRef>,
    pub greatest: Option<ArrayRef>,
    pub nulls: Option<UInt64Array>,
}

impl Predicate {
    pub(super) fn current(&self, declared: &Declared) -> Option<Arc<Filter>> {
        let predicate = declared.request.predicate.as_ref()?;
        let generation = snapshot_generation(predicate);
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if latest.as_ref().is_none_or(|(known, _)| *known != generation) {
            *latest = Some((generation, Filter::new(predicate, declared).map(Arc::new)));
        }
        latest.as_ref()?.1.clone()
    }
}

impl Filter {
    fn new(predicate: &Arc<dyn PhysicalExpr>, declared: &Declared) -> Option<Self> {
        let snapshot = snapshot_physical_expr(predicate.clone()).ok()?;
        // The scan tests every row again, and `rand() < 0.5` tested twice would keep a quarter.
        let expression =
            conjunction(split_conjunction(&snapshot).into_iter().filter(|term| !is_volatile(term)).cloned());
        let columns = columns_of(&expression);
        let pruning =
            PruningPredicateBuilder::new().with_file_schema(declared.schema.clone()).build(expression.clone());
        let passes_nan =
            |column: &usize| pruning.as_ref().and_then(|pruning| passes_nan(pruning, *column)) == Some(true);
        let open_ended = columns.iter().copied().filter(passes_nan).collect();
        // A top-k looks at all of its keys, though the first decides nearly every row.
        let first = first_column(&expression).filter(|_| columns.len() == declared.schema.fields().len());
        let terms = Terms::of(&expression, &declared.schema);
        let early = first.and_then(|first| implied(&expression, first)).unwrap_or(expression);
        (!columns.is_empty()).then_some(Self { early, terms, columns, pruning, open_ended })
    }

    /// For parts with these numbers of rows, whether each may hold a match. `bounds` is asked about wanted columns.
    pub(super) fn may_match(
        &self,
        binding: &Binding,
        rows: &[u64],
        bounds: &dyn Fn(usize) -> Option<Bounds>,
    ) -> Vec<bool> {
        let every_part = || vec![true; rows.len()];
        let Some(pruning) = &self.pruning else { return every_part() };
        let rows = UInt64Array::from(rows.to_vec());
        let known = self.columns.iter().filter_map(|&column| {
            let name = pruning.schema().fields().get(column)?.name().as_str();
            if binding.source(column).is_none() {
                return Some((name, Bounds { least: None, greatest: None, nulls: Some(rows.clone()) }));
            }
            binding.ordered_type(column)?;
            let Bounds { least, greatest, nulls } = bounds(column)?;
            let convert = |values: Option<ArrayRef>| without_nan(binding.array(column, &values?).ok()?);
            let greatest = greatest.filter(|_| !self.open_ended.contains(&column));
            Some((name, Bounds { least: convert(least), greatest: convert(greatest), nulls }))
        });
        pruning.prune(&Parts { columns: known.collect(), rows }).unwrap_or_else(|_| every_part())
    }
}

/// A bound that is NaN says nothing: some writers give one for any part that holds a NaN.
fn without_nan(bounds: ArrayRef) -> Option<ArrayRef> {
    if !bounds.data_type().is_floating() {
        return Some(bounds);
    }
    let doubles = cast(&bounds, &DataType::Float64).ok()?;
    nullif(&bounds, &BooleanArray::from_unary(doubles.as_primitive::<Float64Type>(), f64::is_nan)).ok()
}

/// The wanted columns that an expression looks at, in order.
pub(super) fn columns_of(expression: &Arc<dyn PhysicalExpr>) -> Vec<usize> {
    collect_columns(expression).iter().map(|column| column.index()).sorted().collect()
}

pub(super) fn first_column(expression: &Arc<dyn PhysicalExpr>) -> Option<usize> {
    let own = expression.downcast_ref::<expressions::Column>().map(expressions::Column::index);
    own.or_else(|| expression.children().into_iter().find_map(first_column))
}

/// What a predicate implies of one column alone. A term on others may leave an AND, but voids an OR.
pub(super) fn implied(predicate: &Arc<dyn PhysicalExpr>, column: usize) -> Option<Arc<dyn PhysicalExpr>> {
    let Some(both) = predicate.downcast_ref::<BinaryExpr>().filter(|both| both.op().is_logic_operator()) else {
        return (columns_of(predicate) == [column]).then(|| predicate.clone());
    };
    match (implied(both.left(), column), implied(both.right(), column)) {
        (Some(left), Some(right)) => Some(Arc::new(BinaryExpr::new(left, *both.op(), right))),
        (left, right) => left.or(right).filter(|_| *both.op() == Operator::And),
    }
}

/// Judges a row of which it is only known that this column is NaN; `None` if the column cannot be.
fn passes_nan(pruning: &PruningPredicate, column: usize) -> Option<bool> {
    let field = pruning.schema().fields().get(column).filter(|field| field.data_type().is_floating())?;
    let nan = cast(&Float64Array::from(vec![f64::NAN]), field.data_type()).ok();
    let bounds = Bounds { least: nan.clone(), greatest: nan, nulls: Some(vec![0].into()) };
    let verdict = pruning.prune(&Parts { columns: vec![(field.name(), bounds)], rows: vec![1].into() });
    Some(verdict.map_or(true, |verdict| verdict.contains(&true)))
}

struct Parts<'a> {
    columns: Vec<(&'a str, Bounds)>,
    rows: UInt64Array,
}

impl Parts<'_> {
    fn bounds(&self, column: &Column) -> Option<&Bounds> {
        self.columns.iter().find(|(name, _)| *name == column.name).map(|(_, bounds)| bounds)
    }
}

impl PruningStatistics for Parts<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bounds(column)?.least.clone()
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bounds(column)?.greatest.clone()
    }

    fn num_containers(&self) -> usize {
        self.rows.len()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.bounds(column)?.nulls.clone()?))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(self.rows.clone()))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
