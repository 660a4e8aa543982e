//! Tells the scans below a join which integer keys its hash table holds, as a bitmap.
//!
//! DataFusion has a scan look every row up in the hash table itself, which costs as much as the join. A bitmap stays in
//! the cache, and can be asked of a dictionary. Like any such filter it only spares work, so it may pass too much.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::buffer::{BooleanBuffer, ScalarBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type, Schema};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{NullEquality, ScalarValue};
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::ColumnarValue;
use datafusion::logical_expr::Operator::{GtEq, LtEq};
use datafusion::physical_expr::expressions::{BinaryExpr, DynamicFilterPhysicalExpr, in_list, lit};
use datafusion::physical_expr::utils::conjunction;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use crate::query::ordered::operator::{Flow, Operator};

/// Up to this many keys are also listed, so that partitions can be sought and bloom filters asked.
const MOST_LISTED: usize = 150;
/// Keys get a bit for every value of their range if it is under either of these, and are otherwise hashed.
const FEW_BITS: u64 = 1 << 23;
const MOST_BITS_PER_KEY: u64 = 64;
const HASHED_BITS_PER_KEY: u64 = 16;
/// 2 to the 64th, over the golden ratio.
const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;

type Plan = Arc<dyn ExecutionPlan>;
type Expression = Arc<dyn PhysicalExpr>;

/// Takes over the filter of each join that has one hash table, and only integers for keys.
pub(in crate::query) fn publish_keys(plan: Plan) -> Result<Plan> {
    plan.transform_up(|node| {
        let Some(join) = node.downcast_ref::<HashJoinExec>() else { return Ok(Transformed::no(node)) };
        let is_integer = |ty: DataType| ty.is_signed_integer() || ty == DataType::Date32;
        let suits = *join.partition_mode() == PartitionMode::CollectLeft
            && join.null_equality() == NullEquality::NullEqualsNothing
            && join.on().iter().all(|(key, _)| key.data_type(&join.left().schema()).is_ok_and(is_integer));
        let filter = join.dynamic_expressions_produced().pop().filter(|_| suits);
        let Some(filter) = filter.and_then(|filter| Arc::downcast::<DynamicFilterPhysicalExpr>(filter).ok()) else {
            return Ok(Transformed::no(node));
        };
        let keys = Arc::new(JoinKeys { on: join.on().to_vec(), probed: join.right().schema(), filter });
        let label = ("JoinKeys", join.on().iter().map(|(built, _)| built).join(", "));
        let built = Operator::over(join.left(), label, None, move |task| Ok(keys.clone().watch(task.input)));
        join.builder()
            .reset_state()
            .with_new_children(vec![built, join.right().clone()])?
            .build_exec()
            .map(Transformed::yes)
    })
    .data()
}

struct JoinKeys {
    on: Vec<(Expression, Expression)>,
    probed: Arc<Schema>,
    filter: Arc<DynamicFilterPhysicalExpr>,
}

impl JoinKeys {
    /// Passes on the rows that go into the hash table, and fills in the filter after the last of them.
    fn watch(self: Arc<Self>, input: SendableRecordBatchStream) -> Flow {
        // The join holds these batches too, and accounts for them.
        let batches = stream::try_unfold((self, input, Vec::new()), |(keys, mut input, mut seen)| async move {
            let Some(batch) = input.try_next().await? else { return keys.publish(&seen).map(|()| None) };
            seen.push(batch.clone());
            Ok(Some((batch, (keys, input, seen))))
        });
        batches.fuse().boxed()
    }

    fn publish(&self, batches: &[RecordBatch]) -> Result<()> {
        let mut terms = Vec::new();
        for (built, probed) in &self.on {
            let mut keys = Vec::with_capacity(batches.iter().map(RecordBatch::num_rows).sum());
            for batch in batches {
                let array = built.evaluate(batch)?.into_array(batch.num_rows())?;
                let values = integers(&array)?;
                match array.nulls() {
                    Some(nulls) => keys.extend(nulls.valid_indices().map(|row| values[row])),
                    None => keys.extend_from_slice(&values),
                }
            }
            terms.extend(self.tests(probed, &keys)?);
        }
        self.filter.update(conjunction(terms))?;
        self.filter.mark_complete();
        Ok(())
    }

    /// The bounds are for statistics to be judged by.
    fn tests(&self, probed: &Expression, keys: &[i64]) -> Result<Vec<Expression>> {
        let Some((&least, &greatest)) = keys.iter().min().zip(keys.iter().max()) else { return Ok(vec![lit(false)]) };
        let ty = probed.data_type(&self.probed)?;
        let constant = |key: i64| ScalarValue::from(key).cast_to(&ty).map(lit);
        let bound = |operator, key| {
            constant(key).map(|key| Arc::new(BinaryExpr::new(probed.clone(), operator, key)) as Expression)
        };
        let among = Among { key: probed.clone(), set: Arc::new(Bitmap::of(keys, least, greatest)) };
        let mut tests: Vec<Expression> = vec![Arc::new(among), bound(GtEq, least)?, bound(LtEq, greatest)?];
        let listed = keys.iter().copied().unique().take(MOST_LISTED + 1).collect_vec();
        if listed.len() <= MOST_LISTED {
            tests.push(in_list(probed.clone(), listed.into_iter().map(constant).try_collect()?, &false, &self.probed)?);
        }
        Ok(tests)
    }
}

fn integers(array: &ArrayRef) -> Result<ScalarBuffer<i64>> {
    if array.data_type().primitive_width() == Some(4) {
        return Ok(array.to_data().buffer::<i32>(0).iter().take(array.len()).map(|key| i64::from(*key)).collect());
    }
    Ok(cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().values().clone())
}

/// A key's bit is its distance from the least, or else the top bits of that distance scattered.
struct Bitmap {
    least: i64,
    shift: Option<u32>,
    words: Vec<u64>,
}

impl Bitmap {
    fn of(keys: &[i64], least: i64, greatest: i64) -> Self {
        let (range, count) = (greatest.abs_diff(least), keys.len() as u64);
        let (bits, shift) = if range < FEW_BITS.max(MOST_BITS_PER_KEY * count) {
            (range + 1, None)
        } else {
            let bits = (HASHED_BITS_PER_KEY * count).next_power_of_two().max(1 << 16);
            (bits, Some(u64::BITS - bits.trailing_zeros()))
        };
        // The last word stays empty, for keys that are out of range.
        let mut bitmap = Self { least, shift, words: vec![0; bits.div_ceil(64) as usize + 1] };
        for key in keys {
            let bit = bitmap.bit(*key);
            bitmap.words[(bit / 64) as usize] |= 1 << (bit % 64);
        }
        bitmap
    }

    #[inline]
    fn bit(&self, key: i64) -> u64 {
        let distance = key.wrapping_sub(self.least).cast_unsigned();
        self.shift.map_or(distance, |shift| distance.wrapping_mul(SCATTER) >> shift)
    }

    fn may_hold(&self, keys: &[i64]) -> BooleanBuffer {
        let (words, Some(last)) = (self.words.as_slice(), self.words.len().checked_sub(1)) else {
            return BooleanBuffer::new_unset(keys.len());
        };
        let holds = |bit: u64| words[(bit / 64).min(last as u64) as usize] >> (bit % 64) & 1;
        let word = |keys: &[i64]| keys.iter().rfold(0, |word, key| word << 1 | holds(self.bit(*key)));
        BooleanBuffer::new(keys.chunks(64).map(|keys| word(keys).to_le()).collect::<Vec<u64>>().into(), 0, keys.len())
    }
}

/// Whether a key may be among those of a join.
#[derive(Clone)]
struct Among {
    key: Expression,
    set: Arc<Bitmap>,
}

impl PartialEq for Among {
    fn eq(&self, other: &Self) -> bool {
        self.key.eq(&other.key) && Arc::ptr_eq(&self.set, &other.set)
    }
}

impl Eq for Among {}

impl Hash for Among {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

impl fmt::Debug for Among {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl fmt::Display for Among {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} among the keys of a join", self.key)
    }
}

impl PhysicalExpr for Among {
    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, schema: &Schema) -> Result<bool> {
        self.key.nullable(schema)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let keys = self.key.evaluate(batch)?.into_array(batch.num_rows())?;
        let held = self.set.may_hold(&integers(&keys)?);
        Ok(ColumnarValue::Array(Arc::new(BooleanArray::new(held, keys.nulls().cloned()))))
    }

    fn children(&self) -> Vec<&Expression> {
        vec![&self.key]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Expression>) -> Result<Expression> {
        Ok(Arc::new(Self { key: children.pop().unwrap_or_else(|| self.key.clone()), set: self.set.clone() }))
    }

    fn fmt_sql(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
