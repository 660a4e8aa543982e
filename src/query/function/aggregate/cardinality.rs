//! `approx_distinct`: HyperLogLog with Trino's hashes, bucket counts and switch from sparse to dense.
//!
//! Estimates are Trino's own, except from about 1 to 5 values a bucket. There it corrects a bias from measured
//! tables, and we use the formula in Ertl's "New cardinality estimation algorithms for HyperLogLog sketches".

use std::ops::RangeInclusive;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::buffer::ScalarBuffer;
use serde::{Deserialize, Serialize};

use super::Built;
use super::fold::{Fold, results};
use super::hashes::Hash;
use crate::error::Result;
use crate::query::function::compare::canonical;
use crate::query::function::{Call, Closure, Input, invalid};
use crate::types::Type;

const DEFAULT_ERROR: f64 = 0.023;
/// While they are few, hashes are told apart by so many leading bits.
const SPARSE_BITS: u32 = 26;
const ERRORS: RangeInclusive<f64> = 0.004_062_5..=0.26;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Sketch {
    /// How many leading bits of a hash choose its bucket. Zero until the first row.
    bits: u32,
    /// In order, for as long as they are few.
    hashes: Vec<u64>,
    buckets: Vec<u8>,
}

impl Sketch {
    #[inline]
    fn insert(&mut self, hash: u64) {
        if let Some(bucket) = self.buckets.get_mut((hash >> (64 - self.bits)) as usize) {
            let zeros = ((hash << self.bits) | (1 << (self.bits - 1))).leading_zeros();
            *bucket = (zeros as u8 + 1).max(*bucket);
            return;
        }
        let prefix = |hash: &u64| hash >> (64 - SPARSE_BITS);
        match self.hashes.binary_search_by_key(&prefix(&hash), prefix) {
            // The lesser has at least as many leading zeros.
            Ok(at) => self.hashes[at] = hash.min(self.hashes[at]),
            Err(at) => self.hashes.insert(at, hash),
        }
        // Trino switches once its list, of 4-byte entries grown ten at a time, outweighs its 4-bit buckets.
        if 4 * ((self.hashes.len() - 1).next_multiple_of(10) + 1) > 16 + (1 << self.bits) / 2 {
            self.make_dense();
        }
    }

    fn make_dense(&mut self) {
        self.buckets.resize(1 << self.bits, 0);
        std::mem::take(&mut self.hashes).into_iter().for_each(|hash| self.insert(hash));
    }

    fn estimate(&self) -> f64 {
        if self.buckets.is_empty() {
            return self.hashes.len() as f64;
        }
        let size = self.buckets.len() as f64;
        let empty = self.buckets.iter().filter(|bucket| **bucket == 0).count() as f64;
        if empty > 0.4 * size {
            return size * (size / empty).ln();
        }
        let alpha = match self.bits {
            4 => 0.673,
            5 => 0.697,
            6 => 0.709,
            _ => 0.7213 / (1.0 + 1.079 / size),
        };
        let harmonic: f64 = self.buckets.iter().map(|bucket| 0.5_f64.powi((*bucket).into())).sum();
        let raw = alpha * size * size / harmonic;
        if raw > 5.0 * size {
            return raw;
        }
        let correction: f64 = (0..6).map(|k| (empty / size).powi(2 << k) * f64::from(1 << k)).sum();
        alpha * size * size / (harmonic + size * correction)
    }
}

struct Cardinality(Type);

impl Fold for Cardinality {
    type State = Sketch;
    /// The hashes, and the standard errors if given.
    type Batch<'a> = (Vec<u64>, Option<ScalarBuffer<f64>>);

    fn empty(&self) -> Sketch {
        Sketch::default()
    }

    fn read<'a>(&self, columns: &'a [ArrayRef]) -> Result<Self::Batch<'a>> {
        // Trino counts booleans exactly, and never looks at the error.
        Ok((
            Hash::Xx.of(&canonical(&columns[0], &self.0)?, &self.0)?,
            columns.get(1).filter(|_| self.0 != Type::Boolean).and_then(f64::reader),
        ))
    }

    #[inline]
    fn add(&self, sketch: &mut Sketch, (hashes, errors): &Self::Batch<'_>, row: usize) -> Result<()> {
        if sketch.bits == 0 {
            let error = errors.as_ref().map_or(DEFAULT_ERROR, |errors| errors[row]);
            if !ERRORS.contains(&error) {
                return Err(invalid(format!("the standard error must be from {} to {}", ERRORS.start(), ERRORS.end())));
            }
            sketch.bits = ((1.0816 / (error * error)).ceil() as u32).next_power_of_two().ilog2();
        }
        sketch.insert(hashes[row]);
        Ok(())
    }

    fn merge(&self, sketch: &mut Sketch, later: Sketch) -> Result<()> {
        if sketch.bits == 0 {
            *sketch = later;
        } else if later.buckets.is_empty() {
            later.hashes.into_iter().for_each(|hash| sketch.insert(hash));
        } else if sketch.bits == later.bits {
            sketch.make_dense();
            sketch.buckets.iter_mut().zip(later.buckets).for_each(|(own, other)| *own = other.max(*own));
        } else {
            return Err(invalid("the standard error must be the same for every row"));
        }
        Ok(())
    }

    fn finish(&self, sketches: Vec<Sketch>, result: &Type) -> Result<ArrayRef> {
        results(sketches, result, |sketch| Ok(Some(sketch.estimate().round() as i64)))
    }

    fn heap_size(sketch: &Sketch) -> usize {
        sketch.hashes.capacity() * size_of::<u64>() + sketch.buckets.capacity()
    }
}

pub(super) fn build(call: &Call, _: &[Closure]) -> Built {
    Cardinality(call.arguments[0].clone()).giving(&call.result)
}
