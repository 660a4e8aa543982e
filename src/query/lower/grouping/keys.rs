//! Numbers the groups of rows: first each key's values by themselves, then those numbers two at a time.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StringViewArray, UInt32Array};
use datafusion::arrow::compute::{concat, filter, take};
use datafusion::arrow::datatypes::{ArrowNativeType, DataType};
use datafusion::error::Result;
use hashbrown::HashMap;

use super::numbers::{Hashed, Integers, claim};

/// The most bytes that a string view holds itself.
const INLINE: u32 = 12;
/// About what an entry of a map costs beside its key's bytes.
const ENTRY_BYTES: usize = 64;

pub(super) fn is_supported(ty: &DataType) -> bool {
    matches!(ty, DataType::Boolean | DataType::Utf8View) || matches!(ty.primitive_width(), Some(1 | 2 | 4 | 8 | 16))
}

pub(super) struct Keys {
    columns: Vec<Values>,
    /// One for each column after the first.
    pairs: Vec<Pairs>,
    /// For each column, the groups' values in order.
    seen: Vec<Vec<ArrayRef>>,
    seen_bytes: usize,
    pub groups: usize,
}

impl Keys {
    pub(super) fn new(columns: usize) -> Self {
        Self {
            columns: (0..columns).map(|_| Values::default()).collect(),
            pairs: (1..columns).map(|_| Pairs::default()).collect(),
            seen: vec![Vec::new(); columns],
            seen_bytes: 0,
            groups: 0,
        }
    }

    /// Each row's group.
    pub(super) fn number(&mut self, arrays: &[ArrayRef]) -> Result<Vec<usize>> {
        let (mut numbers, mut count) = (Vec::new(), 0);
        for (at, (column, array)) in self.columns.iter_mut().zip(arrays).enumerate() {
            let own = column.number(array)?;
            (numbers, count) = match at.checked_sub(1).and_then(|at| self.pairs.get_mut(at)) {
                Some(pairs) => (pairs.number(&numbers, &own, column.count), pairs.count),
                None => (own, column.count),
            };
        }
        if count as usize > self.groups {
            let rows = UInt32Array::from(examples(&numbers, self.groups, count as usize));
            for (seen, array) in self.seen.iter_mut().zip(arrays) {
                let new = take(array, &rows, None)?;
                let new = new.as_string_view_opt().map_or(new.clone(), |text| std::sync::Arc::new(text.gc()));
                self.seen_bytes += new.get_array_memory_size();
                seen.push(new);
            }
            self.groups = count as usize;
        }
        Ok(numbers)
    }

    pub(super) fn size(&self) -> usize {
        let columns = self.columns.iter().map(|values| values.narrow.size() + values.wide.size() + values.long_bytes);
        self.seen_bytes + columns.chain(self.pairs.iter().map(|pairs| pairs.table.size())).sum::<usize>()
    }

    /// The keys of all the groups, of which there must be some.
    pub(super) fn finish(self) -> Result<Vec<ArrayRef>> {
        drop((self.columns, self.pairs));
        let whole = |parts: Vec<ArrayRef>| Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?);
        self.seen.into_iter().map(whole).collect()
    }
}

/// A row for each number from `first` up to `end`.
fn examples(numbers: &[usize], first: usize, end: usize) -> Vec<u32> {
    // Rows with older numbers all go to a spare place at the end.
    let mut rows = vec![0; end - first + 1];
    for (row, number) in (0..).zip(numbers) {
        rows[number.wrapping_sub(first).min(end - first)] = row;
    }
    rows.pop();
    rows
}

/// The distinct values of one column.
#[derive(Default)]
struct Values {
    count: u32,
    null: Option<u32>,
    narrow: Integers,
    /// Decimals, and strings that fit in their views.
    wide: Hashed<u128>,
    long: HashMap<Box<str>, u32>,
    long_bytes: usize,
}

impl Values {
    fn number(&mut self, array: &ArrayRef) -> Result<Vec<usize>> {
        let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else {
            return Ok(self.number_present(array));
        };
        let present = self.number_present(&filter(array, &BooleanArray::from(nulls.inner().clone()))?);
        let mut numbers = vec![*self.null.get_or_insert_with(|| claim(&mut self.count)) as usize - 1; array.len()];
        nulls.valid_indices().zip(present).for_each(|(row, number)| numbers[row] = number);
        Ok(numbers)
    }

    fn number_present(&mut self, array: &ArrayRef) -> Vec<usize> {
        fn widened<T: ArrowNativeType + Into<i64>>(values: &[T], rows: usize) -> Vec<i64> {
            values.iter().take(rows).map(|value| (*value).into()).collect()
        }
        if let Some(text) = array.as_string_view_opt() {
            return self.number_text(text);
        }
        let (data, rows) = (array.to_data(), array.len());
        let integers = match array.data_type().primitive_width() {
            None => array.as_boolean().values().iter().map(i64::from).collect(),
            Some(1) => widened(data.buffer::<i8>(0), rows),
            Some(2) => widened(data.buffer::<i16>(0), rows),
            Some(4) => widened(data.buffer::<i32>(0), rows),
            Some(8) => return self.narrow.number(&data.buffer(0)[..rows], &mut self.count),
            Some(_) => return number_wide(&mut self.wide, &data.buffer(0)[..rows], &mut self.count),
        };
        self.narrow.number(&integers, &mut self.count)
    }

    fn number_text(&mut self, text: &StringViewArray) -> Vec<usize> {
        match text.data_buffers().iter().map(|buffer| buffer.len()).sum::<usize>() {
            0 => number_wide(&mut self.wide, text.views(), &mut self.count),
            // With so few bytes, long strings are rare or come from a dictionary: each view is looked up only once.
            bytes if bytes < 2 * text.len() => {
                let mut count = 0;
                let views = number_wide(&mut Hashed::default(), text.views(), &mut count);
                let rows = examples(&views, 0, count as usize);
                let numbers: Vec<_> = rows.into_iter().map(|row| self.number_string(text, row as usize)).collect();
                views.into_iter().map(|view| numbers[view]).collect()
            }
            _ => (0..text.len()).map(|row| self.number_string(text, row)).collect(),
        }
    }

    #[inline]
    fn number_string(&mut self, text: &StringViewArray, row: usize) -> usize {
        let view = text.views()[row];
        if view as u32 <= INLINE {
            return self.wide.number(view, &mut self.count);
        }
        let string = text.value(row);
        let held = self.long.get(string).copied().unwrap_or_else(|| {
            self.long_bytes += string.len() + ENTRY_BYTES;
            *self.long.entry(string.into()).or_insert(claim(&mut self.count))
        });
        held as usize - 1
    }
}

fn number_wide(table: &mut Hashed<u128>, keys: &[u128], count: &mut u32) -> Vec<usize> {
    let mut numbers = vec![0; keys.len()];
    numbers.iter_mut().zip(keys).for_each(|(number, key)| *number = table.number(*key, count));
    numbers
}

/// The distinct pairs of two numbers, packed as tightly as the second allows.
#[derive(Default)]
struct Pairs {
    count: u32,
    bits: u32,
    table: Integers,
}

impl Pairs {
    fn number(&mut self, firsts: &[usize], seconds: &[usize], second_count: u32) -> Vec<usize> {
        let (old, bits) = (self.bits, second_count.next_power_of_two().trailing_zeros());
        let keys: Vec<_> = firsts.iter().zip(seconds).map(|(a, b)| (*a as i64) << bits | *b as i64).collect();
        if bits > old {
            self.bits = bits;
            self.table.rebuild(&keys, &|key| key >> old << bits | key & ((1 << old) - 1));
        }
        self.table.number(&keys, &mut self.count)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use datafusion::arrow::array::{Int16Array, Int64Array};
    use datafusion::arrow::compute::take_arrays;
    use itertools::Itertools;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn row() -> impl Strategy<Value = (Option<i64>, Option<String>, Option<i16>)> {
        let big = prop_oneof![20 => -3..3_i64, 5 => -400..400_i64, 1 => Just(i64::MIN), 1 => i64::MAX - 2..];
        (prop::option::of(big), prop::option::of("(a string of some length)?[ab]?"), prop::option::of(-2..2_i16))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn each_distinct_row_has_one_number_that_gives_it_back(
            batches in prop::collection::vec(prop::collection::vec(row(), 1..60), 1..6),
        ) {
            let (mut keys, mut numbered) = (Keys::new(3), Vec::new());
            for rows in &batches {
                let arrays: Vec<ArrayRef> = vec![
                    Arc::new(rows.iter().map(|row| row.0).collect::<Int64Array>()),
                    Arc::new(rows.iter().map(|row| row.1.as_deref()).collect::<StringViewArray>()),
                    Arc::new(rows.iter().map(|row| row.2).collect::<Int16Array>()),
                ];
                numbered.push((keys.number(&arrays).unwrap(), arrays));
            }
            prop_assert_eq!(keys.groups, batches.iter().flatten().unique().count());
            let groups = keys.finish().unwrap();
            for (numbers, arrays) in numbered {
                let numbers = UInt32Array::from_iter_values(numbers.into_iter().map(|number| number as u32));
                prop_assert_eq!(take_arrays(&groups, &numbers, None).unwrap(), arrays);
            }
        }
    }
}
