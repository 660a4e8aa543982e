//! How serde writes the parts of an expression that are not plain data, so that a worker can compile it again.

use datafusion::logical_expr::WindowFrameUnits;
use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Serialize, Deserialize)]
#[serde(remote = "WindowFrameUnits")]
pub(super) enum Units {
    Rows,
    Range,
    Groups,
}

/// A function, as its signature.
pub(super) mod function {
    use super::*;
    use crate::query::function::{Function, with_signature};

    pub fn serialize<S: Serializer>(function: &Function, out: S) -> Result<S::Ok, S::Error> {
        with_signature(function.signature).ok_or_else(|| S::Error::custom("unlisted"))?.signature.serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<&'static Function, D::Error> {
        with_signature(&String::deserialize(input)?).ok_or_else(|| D::Error::custom("unknown function"))
    }
}

/// A comparison, as its place in a list.
pub(super) mod comparison {
    use datafusion::logical_expr::Operator::{self, Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};

    use super::*;

    const ALL: [Operator; 8] = [Eq, NotEq, Lt, LtEq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom];

    pub fn serialize<S: Serializer>(operator: &Operator, out: S) -> Result<S::Ok, S::Error> {
        ALL.iter().position(|known| known == operator).ok_or_else(|| S::Error::custom("no comparison"))?.serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Operator, D::Error> {
        ALL.get(usize::deserialize(input)?).copied().ok_or_else(|| D::Error::custom("no comparison"))
    }
}

/// A constant, as a batch of one row.
pub(super) mod value {
    use datafusion::arrow::array::RecordBatch;
    use datafusion::common::ScalarValue;

    use super::*;
    use crate::rows;

    pub fn serialize<S: Serializer>(value: &ScalarValue, out: S) -> Result<S::Ok, S::Error> {
        let bytes = || rows::to_bytes(&RecordBatch::try_from_iter([("", value.to_array()?)])?);
        bytes().map_err(S::Error::custom)?.serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<ScalarValue, D::Error> {
        let batch = rows::from_bytes(&Vec::deserialize(input)?).map_err(D::Error::custom)?;
        let column = batch.columns().first().ok_or_else(|| D::Error::custom("no value"))?;
        ScalarValue::try_from_array(column, 0).map_err(D::Error::custom)
    }
}
