//! A call from our table of functions, as DataFusion's optimiser and executor see it.

use std::hash::{Hash, Hasher};

use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility};

use crate::query::function::CallSite;
use crate::query::scalar::Scalar;

#[derive(Debug)]
pub(super) struct Udf {
    pub site: CallSite,
    /// Two calls are the same only if their lambdas are.
    pub lambdas: Vec<Scalar>,
    signature: Signature,
}

impl Udf {
    pub fn new(site: CallSite, lambdas: Vec<Scalar>, inputs: usize) -> Self {
        let volatility = if site.is_volatile() { Volatility::Volatile } else { Volatility::Immutable };
        let signature = if inputs == 0 { Signature::nullary(volatility) } else { Signature::any(inputs, volatility) };
        Self { site, lambdas, signature }
    }

    fn identity(&self) -> impl Eq + Hash {
        (&self.site.call, self.site.lenient, &self.lambdas)
    }
}

impl PartialEq for Udf {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Udf {}

impl Hash for Udf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl ScalarUDFImpl for Udf {
    fn name(&self) -> &str {
        self.site.call.function.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.site.call.result.storage())
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(self.site.invoke(args.args, args.number_rows)?)
    }
}
