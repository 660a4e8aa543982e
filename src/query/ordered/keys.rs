//! Sort keys as strings of bytes, and the order of many of them.
//!
//! The bytes in which the keys differ are packed into one integer with the row's number, so most of a sort compares
//! integers that lie side by side. Only rows that tie on those go on to later bytes.

use std::ops::Range;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::row::{RowConverter, Rows, SortField};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalSortExpr;
use smallvec::SmallVec;

/// How many bytes of a key an entry has room for, above the row's number.
const PACKED: usize = 12;
/// How many bytes of the keys are searched at a time for those that differ.
const WINDOW: usize = 32;
/// So few rows are sorted by their whole keys.
const FEW: usize = 12;

pub(super) struct Encoder {
    order: Vec<PhysicalSortExpr>,
    converter: RowConverter,
}

impl Encoder {
    pub fn new(order: &[PhysicalSortExpr], schema: &Schema) -> Result<Self> {
        let field = |key: &PhysicalSortExpr| Ok(SortField::new_with_options(key.expr.data_type(schema)?, key.options));
        let converter = RowConverter::new(order.iter().map(field).collect::<Result<_>>()?)?;
        Ok(Self { order: order.to_vec(), converter })
    }

    /// Keys whose bytes sort as the rows do. None is the beginning of another.
    pub fn encode(&self, batch: &RecordBatch) -> Result<Rows> {
        let columns = self.order.iter().map(|key| key.expr.evaluate(batch)?.into_array(batch.num_rows()));
        Ok(self.converter.convert_columns(&columns.collect::<Result<Vec<ArrayRef>>>()?)?)
    }

    pub fn empty(&self) -> Rows {
        self.converter.empty_rows(0, 0)
    }
}

/// Puts rising numbers in the order of their keys, of which none may be the beginning of another. Ties keep their order.
pub(super) fn sorted<'a>(numbers: impl Iterator<Item = u32>, key: impl Fn(u32) -> &'a [u8]) -> Vec<u32> {
    let mut entries: Vec<_> = numbers.map(u128::from).collect();
    // Each run has keys that agree before some byte.
    let mut runs: Vec<(Range<usize>, usize)> = vec![(0..entries.len(), 0)];
    while let Some((run, from)) = runs.pop() {
        let (mut start, entries) = (run.start, &mut entries[run]);
        let rest = |entry: u128| key(entry as u32).get(from..).unwrap_or_default();
        let Some(decided) = sort_by_leading_bytes(entries, rest) else { continue };
        for tied in entries.chunk_by_mut(|a, b| a >> u32::BITS == b >> u32::BITS) {
            match tied.len() {
                1 => {}
                2..=FEW => tied.sort_by_key(|entry| rest(*entry)),
                count => runs.push((start..start + count, from + decided)),
            }
            start += tied.len();
        }
    }
    entries.iter().map(|entry| *entry as u32).collect()
}

/// Says how many bytes it went by, unless there are no more that could break a tie.
fn sort_by_leading_bytes<'a>(entries: &mut [u128], key: impl Fn(u128) -> &'a [u8]) -> Option<usize> {
    let first = key(*entries.first()?);
    let (mut differences, mut longest) = ([0_u8; WINDOW], 0);
    for entry in &*entries {
        let key = key(*entry);
        longest = longest.max(key.len());
        differences.iter_mut().zip(first.iter().zip(key)).for_each(|(seen, (a, b))| *seen |= a ^ b);
    }
    let varies = |at: &usize| *at >= first.len() || differences[*at] != 0;
    let mut varying = (0..longest.min(WINDOW)).filter(varies);
    let chosen: SmallVec<usize, PACKED> = varying.by_ref().take(PACKED).collect();
    for entry in &mut *entries {
        let (key, mut packed) = (key(*entry), [0; size_of::<u128>()]);
        packed.iter_mut().zip(&chosen).for_each(|(byte, at)| *byte = key.get(*at).copied().unwrap_or(0));
        *entry = u128::from_be_bytes(packed) | u128::from(*entry as u32);
    }
    entries.sort_unstable();
    varying.next().or((longest > WINDOW).then_some(WINDOW))
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn agrees_with_a_plain_stable_sort() {
        let mut random = StdRng::seed_from_u64(7);
        for _ in 0..200 {
            let (rows, longest, rarity) =
                (random.random_range(0..400), random.random_range(1..120), random.random_range(1..60));
            let mut key = || {
                let length = if random.random_bool(0.8) { longest } else { random.random_range(0..longest) };
                // The last byte occurs nowhere else, so no key begins another.
                (0..length).map(|_| u8::from(random.random_ratio(1, rarity + 1)) * 200).chain([9]).collect_vec()
            };
            let keys = (0..rows).map(|_| key()).collect_vec();
            let key = |row: u32| keys[row as usize].as_slice();
            assert_eq!(super::sorted(0..rows, key), (0..rows).sorted_by_key(|row| key(*row)).collect_vec());
        }
    }
}
