//! Aggregates whose state is one number and a count: sums, means, extremes and bits.

use std::cmp::Ordering;
use std::convert::identity;
use std::marker::PhantomData;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, PrimitiveArray, UInt64Array};
use datafusion::arrow::datatypes::{
    ArrowNativeType, ArrowPrimitiveType, DataType, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int32Type,
    Int64Type, UInt64Type, i256,
};

use super::fold::{Fold, Remove, Stored, reader, results};
use super::{Built, texts, top};
use crate::error::{Error, Kind, Result};
use crate::query::function::{Call, Closure, Input, Output, miscalculated};
use crate::types::number::fits;
use crate::types::time::MICRO_DIGITS;
use crate::types::{MAX_DECIMAL_PRECISION, Type};

/// No count of decimals up to this precision can overflow 128 bits.
const SHORT_DECIMAL: u8 = 18;

/// A number that totals are kept in.
trait Number: ArrowNativeType {
    type Arrow: ArrowPrimitiveType<Native = Self>;
}

macro_rules! numbers {
    ($($native:ty: $arrow:ty),*) => {$(impl Number for $native { type Arrow = $arrow; })*};
}

numbers!(i32: Int32Type, i64: Int64Type, i128: Decimal128Type, i256: Decimal256Type, f32: Float32Type, f64: Float64Type);

#[derive(Clone, Copy)]
struct Total<N> {
    value: N,
    count: u64,
}

impl<N: Number> Stored for Total<N> {
    fn types() -> Vec<DataType> {
        vec![N::Arrow::DATA_TYPE, DataType::UInt64]
    }

    fn store(totals: Vec<Self>) -> Result<Vec<ArrayRef>> {
        let values = PrimitiveArray::<N::Arrow>::from_iter_values(totals.iter().map(|total| total.value));
        Ok(vec![Arc::new(values), Arc::new(UInt64Array::from_iter_values(totals.iter().map(|total| total.count)))])
    }

    fn load(columns: &[ArrayRef]) -> impl Iterator<Item = Result<Self>> {
        let (values, counts) = (columns[0].as_primitive::<N::Arrow>(), columns[1].as_primitive::<UInt64Type>());
        values.values().iter().zip(counts.values()).map(|(&value, &count)| Ok(Self { value, count }))
    }
}

type Finish<N> = Box<dyn Fn(Vec<Total<N>>, &Type) -> Result<ArrayRef> + Send + Sync>;

/// Widens each input `I` to an `N`, and joins those two at a time. A join gives `None` on overflow.
struct Running<I, N, W, J> {
    start: N,
    widen: W,
    join: J,
    finish: Finish<N>,
    /// The reverse of `join`, if Trino has one.
    unjoin: Option<fn(N, N) -> Option<N>>,
    input: PhantomData<fn(I)>,
}

impl<I, N, W, J> Fold for Running<I, N, W, J>
where
    I: for<'a> Input<'a> + 'static,
    N: Number,
    W: Fn(I) -> N + Send + Sync + 'static,
    J: Fn(N, N) -> Option<N> + Send + Sync + 'static,
{
    type State = Total<N>;
    type Batch<'a> = <I as Input<'a>>::Reader;

    fn empty(&self) -> Total<N> {
        Total { value: self.start, count: 0 }
    }

    fn read<'a>(&self, columns: &'a [ArrayRef]) -> Result<Self::Batch<'a>> {
        reader::<I>(columns, 0)
    }

    #[inline]
    fn add(&self, total: &mut Total<N>, batch: &Self::Batch<'_>, row: usize) -> Result<()> {
        self.merge(total, Total { value: (self.widen)(I::read(batch, row)), count: 1 })
    }

    #[inline]
    fn merge(&self, total: &mut Total<N>, later: Total<N>) -> Result<()> {
        total.value = (self.join)(total.value, later.value).ok_or_else(overflow)?;
        total.count += later.count;
        Ok(())
    }

    fn remover(&self) -> Option<impl Remove<Self>> {
        self.unjoin.map(|unjoin| {
            move |total: &mut Total<N>, batch: &Self::Batch<'_>, row| {
                total.value = unjoin(total.value, (self.widen)(I::read(batch, row))).ok_or_else(overflow)?;
                total.count -= 1;
                Ok(())
            }
        })
    }

    fn finish(&self, totals: Vec<Total<N>>, result: &Type) -> Result<ArrayRef> {
        (self.finish)(totals, result)
    }
}

fn running<I: for<'a> Input<'a> + 'static, N: Number>(
    call: &Call,
    start: N,
    widen: impl Fn(I) -> N + Send + Sync + 'static,
    join: impl Fn(N, N) -> Option<N> + Send + Sync + 'static,
    finish: Finish<N>,
) -> Built {
    Running { start, widen, join, finish, unjoin: None, input: PhantomData }.giving(&call.result)
}

/// NULL for no values, and otherwise what `result` makes of the total and the count. Its `None` is an overflow.
fn unless_empty<N: Number, R: Output + 'static>(result: fn(N, u64) -> Option<R>) -> Finish<N> {
    Box::new(move |totals, ty| {
        results(totals, ty, |Total { value, count }| {
            (count > 0).then(|| result(value, count).ok_or_else(overflow)).transpose()
        })
    })
}

fn as_it_is<N: Number + Output>() -> Finish<N> {
    unless_empty(|value, _| Some(value))
}

#[cold]
fn overflow() -> Error {
    Kind::NumericValueOutOfRange.error("the sum is too large for its type").hint("cast the values to double first")
}

fn plus(a: f64, b: f64) -> Option<f64> {
    Some(a + b)
}

/// Totals any number as a double, as Trino does for every mean but that of decimals.
fn in_doubles(call: &Call, finish: Finish<f64>) -> Built {
    fn of<I: for<'a> Input<'a> + 'static>(
        call: &Call,
        widen: impl Fn(I) -> f64 + Send + Sync + 'static,
        finish: Finish<f64>,
    ) -> Built {
        let subtracts = matches!((call.function.name(), &call.result), (_, Type::Double) | ("avg", Type::Real));
        let unjoin = subtracts.then_some::<fn(f64, f64) -> _>(|a, b| Some(a - b));
        Running { start: 0.0, widen, join: plus, finish, unjoin, input: PhantomData }.giving(&call.result)
    }
    match call.arguments[0] {
        Type::Double => of(call, identity, finish),
        Type::Real => of(call, |x: f32| x.into(), finish),
        Type::IntervalMonth => of(call, |x: i32| x.into(), finish),
        _ => of(call, |x: i64| x as f64, finish),
    }
}

fn in_decimals(call: &Call, precision: u8, short: Finish<i128>, long: Finish<i256>) -> Built {
    match precision <= SHORT_DECIMAL {
        true => running(call, 0, identity, |a: i128, b| Some(a.wrapping_add(b)), short),
        false => running(call, i256::ZERO, i256::from_i128, |a, b| Some(a.wrapping_add(b)), long),
    }
}

pub(super) fn sum(call: &Call, _: &[Closure]) -> Built {
    match call.arguments[0] {
        Type::Double => in_doubles(call, as_it_is()),
        Type::Real => in_doubles(call, unless_empty(|sum, _| Some(sum as f32))),
        Type::IntervalMonth => running(call, 0, identity, i32::checked_add, as_it_is()),
        Type::Decimal(precision, _) => {
            let long = unless_empty(|sum: i256, _| sum.to_i128().filter(|sum| fits(*sum, MAX_DECIMAL_PRECISION)));
            in_decimals(call, precision, as_it_is(), long)
        }
        _ => {
            let unjoin = (call.result == Type::BigInt).then_some::<fn(i64, i64) -> _>(i64::checked_sub);
            Running {
                start: 0,
                widen: identity,
                join: i64::checked_add,
                finish: as_it_is(),
                unjoin,
                input: PhantomData,
            }
            .giving(&call.result)
        }
    }
}

/// Java's rounding, in which a half goes up whatever the sign.
pub(super) fn round_half_up(x: f64) -> i64 {
    (if x - x.floor() >= 0.5 { x.ceil() } else { x.floor() }) as i64
}

fn decimal_mean(sum: i256, count: u64) -> Option<i128> {
    let half = i256::from_i128((count / 2).into()).wrapping_mul(sum.signum());
    sum.wrapping_add(half).checked_div(i256::from_i128(count.into()))?.to_i128()
}

pub(super) fn average(call: &Call, _: &[Closure]) -> Built {
    match call.arguments[0] {
        Type::Decimal(precision, scale) => {
            let short = unless_empty(|sum, count| decimal_mean(i256::from_i128(sum), count));
            let means = unless_empty(decimal_mean);
            let long: Finish<i256> = Box::new(move |totals, ty| {
                match scale > 0 && totals.iter().any(|total| total.value.to_i128().is_none()) {
                    true => {
                        Err(miscalculated("the mean of decimals whose sum passes 128 bits").hint("cast them to double"))
                    }
                    false => means(totals, ty),
                }
            });
            in_decimals(call, precision, short, long)
        }
        Type::Real => in_doubles(call, unless_empty(|sum, count| Some((sum / count as f64) as f32))),
        Type::IntervalDay => in_doubles(call, unless_empty(|sum, count| Some(round_half_up(sum / count as f64)))),
        Type::IntervalMonth => {
            in_doubles(call, unless_empty(|sum, count| i32::try_from(round_half_up(sum / count as f64)).ok()))
        }
        _ => in_doubles(call, unless_empty(|sum, count| Some(sum / count as f64))),
    }
}

pub(super) fn geometric_mean(call: &Call, _: &[Closure]) -> Built {
    fn mean(logarithms: f64, count: u64) -> Option<f64> {
        Some((logarithms / count as f64).exp())
    }
    match call.arguments[0] {
        Type::Real => {
            let finish = unless_empty(|logarithms, count| mean(logarithms, count).map(|mean| mean as f32));
            running(call, 0.0, |x: f32| f64::from(x).ln(), plus, finish)
        }
        Type::Double => running(call, 0.0, f64::ln, plus, unless_empty(mean)),
        _ => running(call, 0.0, |x: i64| (x as f64).ln(), plus, unless_empty(mean)),
    }
}

fn in_trues(call: &Call, finish: Finish<i64>) -> Built {
    running(call, 0, |x: bool| x.into(), i64::checked_add, finish)
}

pub(super) fn count_if(call: &Call, _: &[Closure]) -> Built {
    in_trues(call, Box::new(|totals, ty| results(totals, ty, |total| Ok(Some(total.value)))))
}

pub(super) fn every(call: &Call, _: &[Closure]) -> Built {
    in_trues(call, unless_empty(|trues: i64, count| Some(trues.cast_unsigned() == count)))
}

pub(super) fn any(call: &Call, _: &[Closure]) -> Built {
    in_trues(call, unless_empty(|trues: i64, _| Some(trues > 0)))
}

pub(super) fn bitwise_and(call: &Call, _: &[Closure]) -> Built {
    running(call, -1, identity, |a: i64, b| Some(a & b), as_it_is())
}

pub(super) fn bitwise_or(call: &Call, _: &[Closure]) -> Built {
    running(call, 0, identity, |a: i64, b| Some(a | b), as_it_is())
}

/// `min` or `max`. NaN loses to every number, either way.
pub(super) fn extreme(call: &Call, wanted: Ordering) -> Built {
    fn among<N>(call: &Call, wanted: Ordering, [lowest, highest]: [N; 2]) -> Built
    where
        N: Number + Output + PartialOrd + for<'a> Input<'a>,
    {
        let join = move |best: N, other: N| {
            let replaced = other.partial_cmp(&best) == Some(wanted) || best.partial_cmp(&best).is_none();
            Some(if replaced { other } else { best })
        };
        running(call, if wanted.is_lt() { highest } else { lowest }, identity, join, as_it_is())
    }
    match call.result {
        Type::Real => among(call, wanted, [f32::NAN; 2]),
        Type::Double => among(call, wanted, [f64::NAN; 2]),
        Type::Integer | Type::Date => among(call, wanted, [i32::MIN, i32::MAX]),
        Type::BigInt | Type::Timestamp(..=MICRO_DIGITS) => among(call, wanted, [i64::MIN, i64::MAX]),
        Type::Decimal(..) => among(call, wanted, [i128::MIN, i128::MAX]),
        Type::Varchar(_) => texts::Extreme(wanted).giving(&call.result),
        _ => top::values(call, 0, wanted),
    }
}

struct Count;

impl Fold for Count {
    type State = i64;
    type Batch<'a> = ();

    fn empty(&self) -> i64 {
        0
    }

    fn read(&self, _: &[ArrayRef]) -> Result<()> {
        Ok(())
    }

    fn add(&self, count: &mut i64, (): &(), _: usize) -> Result<()> {
        self.merge(count, 1)
    }

    fn merge(&self, count: &mut i64, later: i64) -> Result<()> {
        *count += later;
        Ok(())
    }

    fn finish(&self, counts: Vec<i64>, result: &Type) -> Result<ArrayRef> {
        results(counts, result, |count| Ok(Some(count)))
    }
}

pub(super) fn count(call: &Call, _: &[Closure]) -> Built {
    Count.giving(&call.result)
}
