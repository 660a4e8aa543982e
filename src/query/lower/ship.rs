//! Our functions as plain data for a cluster's workers, which compile each call again from what the resolver made.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion::common::ScalarValue;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::logical_expr::{AggregateUDF, Expr, ScalarUDF, WindowFunctionDefinition, WindowUDF};
use datafusion::physical_plan::ExecutionPlan;
use serde::{Deserialize, Serialize};

use super::Lowering;
use super::aggregate::Aggregate;
use super::udf::Udf;
use super::window::Window;
use crate::error::{Error, Result};
use crate::query::function::{Call, CallSite};
use crate::query::optimizer::facts::Opaque;
pub(crate) use crate::query::plan::{config, finish, shuffle_parts};
use crate::query::relation::{AggregateCall, WindowCall};
use crate::query::scalar::Scalar;

/// What any expression of a statement may refer to.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Constants {
    now: (i64, u32),
    answers: Vec<Option<Answer>>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Answer(#[serde(with = "crate::query::wire::value")] ScalarValue);

#[derive(Serialize, Deserialize)]
pub(crate) struct ScalarCall {
    call: Arc<Call>,
    lenient: bool,
    /// One entry an argument.
    lambdas: Vec<Option<Scalar>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Aggregation {
    Ours(Box<AggregateCall>),
    /// One of DataFusion's, by name.
    Stock(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Windowing(WindowCall);

fn stock_aggregate(name: &str) -> Result<Arc<AggregateUDF>> {
    [count_udaf(), min_udaf(), max_udaf()].into_iter().find(|known| known.name() == name).ok_or_else(|| unknown(name))
}

fn unknown(name: &str) -> Error {
    Error::unsupported(format_args!("sending `{name}` to a worker"))
}

impl ScalarCall {
    pub fn of(function: &ScalarUDF) -> Result<Self> {
        let Udf { site, lambdas, .. } =
            function.inner().downcast_ref::<Udf>().ok_or_else(|| unknown(function.name()))?;
        let mut lambdas = lambdas.iter().cloned();
        let lambdas = site.closures.iter().map(|closure| closure.as_ref().and_then(|_| lambdas.next())).collect();
        Ok(Self { call: site.call.clone(), lenient: site.lenient, lambdas })
    }
}

impl Aggregation {
    pub fn of(function: &AggregateUDF) -> Result<Self> {
        Ok(match function.inner().downcast_ref::<Aggregate>() {
            Some(ours) => Self::Ours(Box::new(ours.source.clone())),
            None => Self::Stock(stock_aggregate(function.name())?.name().to_owned()),
        })
    }
}

impl Windowing {
    pub fn of(function: &WindowUDF) -> Result<Self> {
        let ours = function.inner().downcast_ref::<Window>().ok_or_else(|| unknown(function.name()))?;
        Ok(Self(ours.source.clone()))
    }
}

impl Constants {
    pub fn new(now: DateTime<Utc>, answers: &[Option<ScalarValue>]) -> Self {
        let answers = answers.iter().map(|answer| answer.clone().map(Answer)).collect();
        Self { now: (now.timestamp(), now.timestamp_subsec_nanos()), answers }
    }

    pub fn now(&self) -> DateTime<Utc> {
        DateTime::from_timestamp(self.now.0, self.now.1).unwrap_or_default()
    }

    fn lowering<T>(&self, work: impl FnOnce(&Lowering) -> T) -> T {
        let answers: Vec<_> = self.answers.iter().map(|answer| Some(answer.as_ref()?.0.clone())).collect();
        work(&Lowering::new(self.now(), &answers))
    }

    pub fn scalar(&self, ScalarCall { call, lenient, lambdas }: ScalarCall) -> Result<Arc<ScalarUDF>> {
        let mut captured = Vec::new();
        let closures = self.lowering(|lowering| {
            let compile = |lambda: &Option<Scalar>| {
                lambda.as_ref().map(|lambda| lowering.closure(&call, lambda, &mut captured)).transpose()
            };
            lambdas.iter().map(compile).collect::<Result<Vec<_>>>()
        })?;
        let inputs = lambdas.iter().filter(|lambda| lambda.is_none()).count() + captured.len();
        let site = CallSite::new(call, closures, lenient, self.now());
        Ok(Arc::new(Udf::new(site, lambdas.into_iter().flatten().collect(), inputs).into()))
    }

    pub fn aggregate(&self, aggregation: Aggregation) -> Result<Arc<AggregateUDF>> {
        match aggregation {
            Aggregation::Stock(name) => stock_aggregate(&name),
            Aggregation::Ours(call) => match self.lowering(|lowering| lowering.aggregate(&call, true))? {
                Expr::AggregateFunction(lowered) => Ok(lowered.func),
                _ => Err(unknown(call.call.function.name())),
            },
        }
    }

    pub fn window(&self, Windowing(call): Windowing) -> Result<Arc<WindowUDF>> {
        match &self.lowering(|lowering| lowering.window(&call))? {
            Expr::WindowFunction(lowered) if let WindowFunctionDefinition::WindowUDF(function) = &lowered.fun => {
                Ok(function.clone())
            }
            _ => Err(unknown(call.call.function.name())),
        }
    }
}

/// Whether this is the one operator of ours that is in a plan before [`finish`].
pub(crate) fn is_opaque(plan: &dyn ExecutionPlan) -> bool {
    plan.is::<Opaque>()
}

pub(crate) fn opaque(input: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
    Opaque::over(input)
}
