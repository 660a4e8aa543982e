//! Turns calls of aggregates into DataFusion's. DISTINCT and ORDER BY are done inside the aggregate, so each call
//! may have an order of its own and the input needs no sorting.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::error::Result as EngineResult;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::COUNT_STAR_EXPANSION;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Expr, GroupsAccumulator, Signature, TypeSignature, Volatility, lit,
};
use itertools::Itertools;

use super::Lowering;
use crate::error::{Error, Result};
use crate::query::function::aggregate::{self, Aggregator};
use crate::query::function::compare::has_variants;
use crate::query::function::{Body, Call};
use crate::query::relation::{AggregateCall, SortKey};
use crate::query::scalar::{Op, Scalar};
use crate::types::Type;

/// The resolver has checked the arguments already.
pub(super) static ANY_ARGUMENTS: LazyLock<Signature> = LazyLock::new(|| {
    Signature::one_of(vec![TypeSignature::Nullary, TypeSignature::VariadicAny], Volatility::Immutable)
});

impl Lowering<'_> {
    pub(super) fn aggregate(&self, aggregate: &AggregateCall, grouped: bool) -> Result<Expr> {
        let AggregateCall { call, args, distinct, filter, order_by } = aggregate;
        let filter = filter.as_ref().map(|filter| self.expr(filter).map(Box::new)).transpose()?;
        let called = |function, args, distinct| {
            Ok(Expr::AggregateFunction(AggregateFunction::new_udf(function, args, distinct, filter, Vec::new(), None)))
        };
        match (call.function.name(), args.as_slice()) {
            ("count", []) => return called(count_udaf(), vec![lit(COUNT_STAR_EXPANSION)], false),
            // DataFusion would give each group a table of its own, of tens of kilobytes.
            ("count", [value]) if *distinct && grouped && !value.ty.storage().is_primitive() => {}
            // It would also count a whole batch's memory for each row or array that it keeps.
            ("count", [value]) if *distinct && value.ty.is_nested() => {}
            ("count", [value]) if *distinct => return called(count_udaf(), vec![self.key(value)?], true),
            ("count", [value]) => return called(count_udaf(), vec![self.expr(value)?], false),
            ("min" | "max", [value]) if grouped && matches!(value.ty, Type::Varchar(_)) => {}
            ("min", [value]) if sorts_plainly(&value.ty) => return called(min_udaf(), vec![self.expr(value)?], false),
            ("max", [value]) if sorts_plainly(&value.ty) => return called(max_udaf(), vec![self.expr(value)?], false),
            _ => {}
        }

        let (mut aggregator, mut inputs) = (self.aggregator(call, args)?, self.values(args)?);
        let keys = order_by.iter().map(|key| &key.value);
        let types = args.iter().filter(|arg| !is_lambda(arg)).chain(keys).map(|value| value.ty.clone()).collect_vec();
        if !order_by.is_empty() {
            inputs.extend(order_by.iter().map(|key| Ok(self.sort(key)?.expr)).collect::<Result<Vec<_>>>()?);
            aggregator = aggregate::ordered(aggregator, &types, &sort_options(order_by), &call.result)?;
        }
        let of_distinct = aggregate::distinct(aggregator.clone(), &types, &call.result)?;
        // DataFusion may turn a DISTINCT that it knows of into a GROUP BY, which is right for one plain value only.
        let is_declared = *distinct && matches!(types.as_slice(), [ty] if !has_variants(ty));
        if *distinct && !is_declared {
            aggregator = of_distinct.clone();
        }
        let function = Aggregate { name: engine_name(call), source: aggregate.clone(), aggregator, of_distinct };
        called(Arc::new(AggregateUDF::new_from_impl(function)), inputs, is_declared)
    }

    pub(super) fn aggregator(&self, call: &Call, args: &[Scalar]) -> Result<Arc<dyn Aggregator>> {
        let Body::Aggregate(build) = call.function.body else {
            return Err(Error::internal(format!("{:?} is not an aggregate", call.function)));
        };
        let mut captured = Vec::new();
        let lambdas = args.iter().filter(|arg| is_lambda(arg));
        let closures: Vec<_> = lambdas.map(|lambda| self.closure(call, lambda, &mut captured)).try_collect()?;
        if !captured.is_empty() {
            return Err(Error::unsupported("a column inside the lambda of an aggregate"));
        }
        build(call, &closures)
    }

    /// The arguments that are not lambdas.
    pub(super) fn values(&self, args: &[Scalar]) -> Result<Vec<Expr>> {
        args.iter().filter(|arg| !is_lambda(arg)).map(|arg| self.expr(arg)).collect()
    }
}

fn is_lambda(arg: &Scalar) -> bool {
    matches!(arg.op, Op::Lambda(_))
}

pub(super) fn sort_options(keys: &[SortKey]) -> Vec<SortOptions> {
    keys.iter().map(|key| SortOptions { descending: !key.ascending, nulls_first: key.nulls_first }).collect()
}

/// Whether DataFusion's `min` and `max` are right for this type, and fast.
fn sorts_plainly(ty: &Type) -> bool {
    !has_variants(ty) && !ty.is_nested() && ty.storage() != DataType::Boolean
}

/// The optimiser applies whatever is called `sum`, `min` or `max` to its own results, and derives filters from the
/// last two. Only a sum that rounds nothing at the end can bear that.
fn engine_name(call: &Call) -> String {
    match call.function.name() {
        name @ "sum" if call.result != Type::Real => name.to_owned(),
        name @ ("sum" | "min" | "max") => format!("{name}_of"),
        name => name.to_owned(),
    }
}

pub(super) struct Aggregate {
    name: String,
    pub source: AggregateCall,
    aggregator: Arc<dyn Aggregator>,
    of_distinct: Arc<dyn Aggregator>,
}

impl Aggregate {
    fn aggregator(&self, distinct: bool) -> Arc<dyn Aggregator> {
        if distinct { self.of_distinct.clone() } else { self.aggregator.clone() }
    }
}

impl PartialEq for Aggregate {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Eq for Aggregate {}

impl Hash for Aggregate {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.source.hash(state);
    }
}

impl fmt::Debug for Aggregate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.call.function.fmt(out)
    }
}

impl AggregateUDFImpl for Aggregate {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn return_type(&self, _: &[DataType]) -> EngineResult<DataType> {
        Ok(self.source.call.result.storage())
    }

    fn state_fields(&self, args: StateFieldsArgs) -> EngineResult<Vec<FieldRef>> {
        let types = self.aggregator(args.is_distinct).state_types().into_iter().enumerate();
        Ok(types.map(|(at, ty)| Arc::new(Field::new(format!("{}[{at}]", args.name), ty, true))).collect())
    }

    fn accumulator(&self, args: AccumulatorArgs) -> EngineResult<Box<dyn Accumulator>> {
        Ok(self.aggregator(args.is_distinct).ungrouped())
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, args: AccumulatorArgs) -> EngineResult<Box<dyn GroupsAccumulator>> {
        Ok(self.aggregator(args.is_distinct).grouped())
    }
}
