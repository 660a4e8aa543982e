//! Trino's hashes of values. Which of them collide decides what `approx_distinct` answers.

use std::slice;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use twox_hash::XxHash64;

use super::encoded::Codec;
use super::fold::reader;
use crate::error::Result;
use crate::query::function::Input;
use crate::query::function::lists::Lists;
use crate::types::Type;
use crate::types::time::{MICRO_DIGITS, Zoned};

#[derive(Clone, Copy)]
pub(super) enum Hash {
    Xx,
    /// The cheaper one that Trino's hash tables use. A row takes it of its fields, whichever is asked for.
    Code,
}

fn of_bytes(bytes: &[u8]) -> u64 {
    XxHash64::oneshot(0, bytes)
}

fn combined(so_far: u64, next: u64) -> u64 {
    so_far.wrapping_mul(31).wrapping_add(next)
}

fn each<T: for<'a> Input<'a>>(column: &ArrayRef, hash: impl Fn(T) -> u64) -> Result<Vec<u64>> {
    let values = reader::<T>(slice::from_ref(column), 0)?;
    Ok((0..column.len()).map(|row| hash(T::read(&values, row))).collect())
}

impl Hash {
    /// The values must be canonical. A NULL gives 0.
    pub fn of(self, column: &ArrayRef, ty: &Type) -> Result<Vec<u64>> {
        let mut hashes = self.of_any(column, ty)?;
        if let Some(nulls) = column.logical_nulls() {
            (!nulls.inner()).set_indices().for_each(|row| hashes[row] = 0);
        }
        Ok(hashes)
    }

    #[inline]
    fn of_long(self, value: i64) -> u64 {
        match self {
            Self::Xx => of_bytes(&value.to_le_bytes()),
            Self::Code => {
                (value as u64).wrapping_mul(0xC2B2_AE3D_27D4_EB4F).rotate_left(31).wrapping_mul(0x9E37_79B1_85EB_CA87)
            }
        }
    }

    fn of_plain(self, column: &ArrayRef, ty: &Type) -> Result<Vec<u64>> {
        let (long, xx) = (|value| self.of_long(value), |value| Self::Xx.of_long(value));
        match ty {
            Type::BigInt | Type::Double | Type::Timestamp(..=MICRO_DIGITS) | Type::IntervalDay => each(column, long),
            Type::Integer | Type::Real | Type::Date | Type::IntervalMonth => each(column, |x: i32| long(x.into())),
            Type::TinyInt | Type::SmallInt => each(&cast(column, &DataType::Int64)?, long),
            Type::Boolean => each(&cast(column, &DataType::Int64)?, xx),
            Type::Time(_) => each(column, |nanos: i64| long(nanos.wrapping_mul(1000))),
            Type::TimeTz(_) => each(column, |x| long(Zoned::unpack(x).nanos as i64)),
            Type::TimestampTz(..=3) => each(column, |x| long(Zoned::unpack(x).nanos.div_euclid(1_000_000) as i64)),
            Type::Decimal(..=18, _) => each(column, |x: i128| long(x as i64)),
            Type::Decimal(..) => each(column, |x: i128| xx(x as i64) ^ xx((x >> 64) as i64)),
            Type::Varchar(_) | Type::Json => Ok(column.as_string_view().bytes_iter().map(of_bytes).collect()),
            Type::Varbinary => Ok(column.as_binary_view().bytes_iter().map(of_bytes).collect()),
            _ => {
                let rows = Codec::new(slice::from_ref(ty))?.encode(slice::from_ref(column))?;
                Ok(rows.iter().map(|row| of_bytes(row.data())).collect())
            }
        }
    }

    fn of_any(self, column: &ArrayRef, ty: &Type) -> Result<Vec<u64>> {
        let per_list = |lists: &Lists, items: &[u64], step: fn(u64, u64) -> u64| {
            (0..lists.rows()).map(|row| items[lists.items_of(row)].iter().copied().fold(0, step)).collect()
        };
        Ok(match ty {
            Type::Array(element) => {
                let lists = Lists::new(column)?;
                per_list(&lists, &self.of(&lists.items, element)?, combined)
            }
            Type::Map(key, value) => {
                let maps = Lists::new(column)?;
                let (keys, values) = (self.of(&maps.fields()[0], key)?, self.of(&maps.fields()[1], value)?);
                let entries: Vec<_> = keys.into_iter().zip(values).map(|(key, value)| key ^ value).collect();
                per_list(&maps, &entries, u64::wrapping_add)
            }
            Type::Row(fields) => {
                let mut hashes = vec![1; column.len()];
                for (values, field) in column.as_struct().columns().iter().zip(fields) {
                    let codes = Self::Code.of(values, &field.ty)?;
                    hashes.iter_mut().zip(codes).for_each(|(hash, code)| *hash = combined(*hash, code));
                }
                hashes
            }
            _ => return self.of_plain(column, ty),
        })
    }
}
