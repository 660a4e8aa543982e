//! Operations on the bits of two's complement integers.

use datafusion::arrow::array::ArrayRef;

use super::numbers::Whole;
use super::{Args, Function, require, scalar, unchecked};
use crate::error::Result;
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    scalar("bitwise_and(bigint, bigint) -> bigint", "The bits set in both.", |a| a.map2(|x: i64, y: i64| Ok(x & y))),
    scalar("bitwise_or(bigint, bigint) -> bigint", "The bits set in either.", |a| a.map2(|x: i64, y: i64| Ok(x | y))),
    scalar("bitwise_xor(bigint, bigint) -> bigint", "The bits that differ.", |a| a.map2(|x: i64, y: i64| Ok(x ^ y))),
    scalar("bitwise_not(bigint) -> bigint", "Every bit flipped.", |a| a.map1(|x: i64| Ok(!x))),
    scalar("bit_count(bigint, bigint) -> bigint", "How many bits are set, in an integer of so many bits.", |a| {
        a.map2(|value: i64, bits: i64| {
            require((2..=64).contains(&bits), "the number of bits must be from 2 to 64")?;
            let kept = value << (64 - bits);
            require(kept >> (64 - bits) == value, "the value does not fit in that many bits")?;
            Ok(i64::from(kept.count_ones()))
        })
    }),
    scalar("bitwise_left_shift(I, integer) -> I", "Shifts left, within the type's width.", |a| {
        shift(a, i64::unbounded_shl)
    }),
    scalar("bitwise_right_shift(I, integer) -> I", "Shifts right, filling with zeros.", |a| {
        let mask = u64::MAX >> (u64::BITS - Whole::bits(a.result()));
        check_right_shift(a)?;
        shift(a, |value, places| (value.cast_unsigned() & mask).unbounded_shr(places).cast_signed())
    }),
    scalar("bitwise_right_shift_arithmetic(I, integer) -> I", "Shifts right, keeping the sign.", |a| {
        shift(a, i64::unbounded_shr)
    }),
];

/// By a negative multiple of 64, Trino drops the sign and moves nothing, which only a bigint has room for.
fn check_right_shift(a: &Args) -> Result<()> {
    let (values, counts) = (a.column::<Whole>(0)?, a.column::<i32>(1)?);
    let overflows = |(Whole(value), places): (Whole, i32)| value < 0 && places < 0 && places % 64 == 0;
    match *a.result() != Type::BigInt
        && (0..a.rows()).any(|row| values.get(row).zip(counts.get(row)).is_some_and(overflows))
    {
        true => Err(unchecked(format!("the value is out of range for {}", a.result()))),
        false => Ok(()),
    }
}

/// As in Java, only the last six bits of a negative count matter.
fn shift(a: &Args, shift: impl Fn(i64, u32) -> i64) -> Result<ArrayRef> {
    a.map2(|Whole(value), places: i32| {
        Ok(Whole::wrapped(a.result(), shift(value, u32::try_from(places).unwrap_or(places.cast_unsigned() % 64))))
    })
}
