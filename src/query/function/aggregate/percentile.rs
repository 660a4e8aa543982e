//! `approx_percentile`: Dunning's merging t-digest, with the scale function, sizes and interpolation that Trino uses.
//!
//! A few dozen values are kept as they are. Beyond that the answer depends on the order of the rows, as in Trino.

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::buffer::ScalarBuffer;
use datafusion::arrow::datatypes::Int64Type;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Built;
use super::fold::{Fold, results};
use super::moments::doubles;
use super::totals::round_half_up;
use crate::error::Result;
use crate::query::function::lists::Lists;
use crate::query::function::{Call, Closure, Output, invalid};
use crate::types::Type;

const COMPRESSION: f64 = 100.0;
/// While rows still arrive, the digest is kept finer.
const WORKING_COMPRESSION: f64 = 2.0 * COMPRESSION;
const MAX_CENTROIDS: usize = 1260;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Centroid {
    mean: f64,
    weight: f64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Digest {
    centroids: Vec<Centroid>,
    min: f64,
    max: f64,
    /// Sweeps alternate in direction, so that neither end is favoured.
    backwards: bool,
    percentiles: Vec<f64>,
}

impl Digest {
    #[inline]
    fn push(&mut self, centroid: Centroid) {
        if self.centroids.len() >= MAX_CENTROIDS {
            self.compress(WORKING_COMPRESSION);
        }
        self.centroids.push(centroid);
    }

    /// As in Java, -0 is less than 0.
    #[inline]
    fn reach(&mut self, min: f64, max: f64) {
        self.min = std::cmp::min_by(self.min, min, f64::total_cmp);
        self.max = std::cmp::max_by(self.max, max, f64::total_cmp);
    }

    fn weight(&self) -> f64 {
        self.centroids.iter().map(|centroid| centroid.weight).sum()
    }

    /// Sorts the centroids and joins neighbours, the more freely the nearer they are to the median.
    fn compress(&mut self, compression: f64) {
        let total = self.weight();
        let scale = compression / (4.0 * (total / compression).ln() + 24.0);
        let room = |weight_before: f64| {
            let quantile = (weight_before / total).min(1.0);
            quantile * (1.0 - quantile) / scale
        };
        self.centroids.sort_unstable_by(|a, b| a.mean.total_cmp(&b.mean));
        if self.backwards {
            self.centroids.reverse();
        }
        let mut passed = 0.0;
        self.centroids.dedup_by(|next, open| {
            let weight = open.weight + next.weight;
            let fits = weight <= total * room(passed).min(room(passed + weight));
            if fits {
                *open = Centroid { mean: open.mean + (next.mean - open.mean) * next.weight / weight, weight };
            } else {
                passed += open.weight;
            }
            fits
        });
        if self.backwards {
            self.centroids.reverse();
        }
        self.backwards = !self.backwards;
    }

    /// The digest is compressed.
    fn value_at(&self, percentile: f64) -> f64 {
        let [first, .., last] = self.centroids[..] else { return self.centroids.first().map_or(f64::NAN, |c| c.mean) };
        let total = self.weight();
        let rank = percentile * total;
        // An end centroid reaches from the extreme value, which is one row, to its own middle.
        let from_end = |end: f64, centroid: Centroid, rank: f64| match rank < 1.0 || centroid.weight <= 2.0 {
            true => end,
            false => end + (rank - 1.0) / (centroid.weight / 2.0 - 1.0) * (centroid.mean - end),
        };
        if rank < 1.0 || rank < first.weight / 2.0 {
            return from_end(self.min, first, rank);
        }
        if rank >= total - 1.0 {
            return self.max;
        }
        let mut middle = first.weight / 2.0;
        for (left, right) in self.centroids.iter().tuple_windows() {
            let gap = (left.weight + right.weight) / 2.0;
            if middle + gap > rank {
                return between(*left, *right, rank - middle);
            }
            middle += gap;
        }
        from_end(self.max, last, total - rank)
    }
}

/// The value `offset` rows past the middle of `left`. A centroid of one row is that row, and is not smeared.
fn between(left: Centroid, right: Centroid, offset: f64) -> f64 {
    let (left_half, right_half) = (left.weight / 2.0, right.weight / 2.0);
    let share = match (left.weight == 1.0, right.weight == 1.0) {
        (true, _) if offset < left_half => return left.mean,
        (_, true) if offset >= left_half => return right.mean,
        (true, _) => (offset - left_half) / right_half,
        (_, true) => offset / left_half,
        _ => offset / (left_half + right_half),
    };
    left.mean + share * (right.mean - left.mean)
}

struct Percentile;

struct Samples {
    values: ScalarBuffer<f64>,
    /// The values as they came, if integers: a double must hold each exactly.
    integers: Option<ScalarBuffer<i64>>,
    weights: Option<ScalarBuffer<f64>>,
    accuracies: Option<ScalarBuffer<f64>>,
    percentiles: ScalarBuffer<f64>,
    percentile_arrays: Option<Lists>,
}

impl Samples {
    fn percentiles_of(&self, row: usize) -> Result<Vec<f64>> {
        let arrays = self.percentile_arrays.as_ref();
        let mut items = arrays.map_or(row..row + 1, |arrays| arrays.items_of(row));
        let percentiles = self.percentiles[items.clone()].to_vec();
        let has_null = arrays.is_some_and(|arrays| items.any(|item| arrays.items.is_null(item)));
        if has_null || !percentiles.iter().all(|percentile| (0.0..=1.0).contains(percentile)) {
            return Err(invalid("a percentile must be from 0 to 1"));
        }
        if self.accuracies.as_ref().is_some_and(|accuracies| accuracies[row] <= 0.0 || accuracies[row] >= 1.0) {
            return Err(invalid("the accuracy must be between 0 and 1"));
        }
        Ok(percentiles)
    }
}

impl Fold for Percentile {
    type State = Digest;
    type Batch<'a> = Samples;

    fn empty(&self) -> Digest {
        let (min, max) = (f64::INFINITY, f64::NEG_INFINITY);
        Digest { centroids: Vec::new(), min, max, backwards: false, percentiles: Vec::new() }
    }

    fn read(&self, columns: &[ArrayRef]) -> Result<Samples> {
        let weighted = columns.len() > 2;
        let percentiles = &columns[1 + usize::from(weighted)];
        let arrays = percentiles.data_type().is_nested().then(|| Lists::new(percentiles)).transpose()?;
        Ok(Samples {
            values: doubles(&columns[0])?,
            integers: columns[0].as_primitive_opt::<Int64Type>().map(|integers| integers.values().clone()),
            weights: weighted.then(|| doubles(&columns[1])).transpose()?,
            accuracies: columns.get(3).map(doubles).transpose()?,
            percentiles: doubles(arrays.as_ref().map_or(percentiles, |arrays| &arrays.items))?,
            percentile_arrays: arrays,
        })
    }

    #[inline]
    fn add(&self, digest: &mut Digest, samples: &Samples, row: usize) -> Result<()> {
        let (value, weight) = (samples.values[row], samples.weights.as_ref().map_or(1.0, |weights| weights[row]));
        if !value.is_finite() || samples.integers.as_ref().is_some_and(|integers| integers[row] != value as i64) {
            return Err(invalid("`approx_percentile` needs finite values that a double holds exactly"));
        }
        if !(1.0..f64::INFINITY).contains(&weight) {
            return Err(invalid("a weight must be at least 1"));
        }
        if digest.centroids.is_empty() {
            digest.percentiles = samples.percentiles_of(row)?;
        }
        digest.reach(value, value);
        digest.push(Centroid { mean: value, weight });
        Ok(())
    }

    fn merge(&self, digest: &mut Digest, later: Digest) -> Result<()> {
        if digest.centroids.is_empty() {
            *digest = later;
        } else {
            digest.reach(later.min, later.max);
            later.centroids.into_iter().for_each(|centroid| digest.push(centroid));
        }
        Ok(())
    }

    fn finish(&self, digests: Vec<Digest>, result: &Type) -> Result<ArrayRef> {
        match if let Type::Array(element) = result { element } else { result } {
            Type::BigInt => answers(digests, result, round_half_up),
            Type::Real => answers(digests, result, |value| value as f32),
            _ => answers(digests, result, |value| value),
        }
    }

    fn heap_size(digest: &Digest) -> usize {
        digest.centroids.capacity() * size_of::<Centroid>() + digest.percentiles.capacity() * size_of::<f64>()
    }
}

fn answers<R: Output>(digests: Vec<Digest>, result: &Type, convert: fn(f64) -> R) -> Result<ArrayRef> {
    let values = |mut digest: Digest| {
        digest.compress(COMPRESSION);
        let values = digest.percentiles.iter().map(|percentile| convert(digest.value_at(*percentile)));
        (!digest.centroids.is_empty()).then(|| values.collect_vec())
    };
    match result {
        Type::Array(_) => results(digests, result, |digest| Ok(values(digest))),
        _ => results(digests, result, |digest| Ok(values(digest).and_then(|mut values| values.pop()))),
    }
}

pub(super) fn build(call: &Call, _: &[Closure]) -> Built {
    Percentile.giving(&call.result)
}
