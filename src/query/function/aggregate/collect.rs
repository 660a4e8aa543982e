//! Aggregates that keep every row, or every distinct one, and do their work at the end.
//!
//! DISTINCT and ORDER BY are two of them: they hand the rows that they kept to another aggregate.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array, UInt32Array};
use datafusion::arrow::compute::{SortOptions, take_arrays};
use datafusion::arrow::datatypes::Int64Type;
use datafusion::arrow::row::Rows;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::encoded::{Codec, Gathered, whole};
use super::fold::{Fold, results};
use super::seen::Seen;
use super::{Aggregator, Built};
use crate::error::{Error, Kind, Result};
use crate::query::function::compare::{canonical, has_variants};
use crate::query::function::lists::{Lists, offsets};
use crate::query::function::{Call, Closure, higher_order, invalid, map};
use crate::types::Type;

/// Trino's limit on the result of LISTAGG.
const MAX_JOINED_BYTES: usize = 1 << 20;

type Finish = Box<dyn Fn(Gathered) -> Result<ArrayRef> + Send + Sync>;

/// Keeps every row in which the first `required` arguments are not NULL.
struct Every {
    codec: Codec,
    required: usize,
    finish: Finish,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Run {
    #[serde(with = "whole")]
    bytes: Vec<u8>,
    lengths: Vec<usize>,
}

impl Fold for Every {
    type State = Run;
    type Batch<'a> = Rows;

    fn empty(&self) -> Run {
        Run::default()
    }

    fn read(&self, columns: &[ArrayRef]) -> Result<Rows> {
        self.codec.encode(columns)
    }

    fn add(&self, run: &mut Run, rows: &Rows, row: usize) -> Result<()> {
        let bytes = rows.row(row).data();
        run.bytes.extend_from_slice(bytes);
        run.lengths.push(bytes.len());
        Ok(())
    }

    fn merge(&self, run: &mut Run, later: Run) -> Result<()> {
        if run.lengths.is_empty() {
            *run = later;
        } else {
            run.bytes.extend(later.bytes);
            run.lengths.extend(later.lengths);
        }
        Ok(())
    }

    fn finish(&self, runs: Vec<Run>, _: &Type) -> Result<ArrayRef> {
        let mut rows = runs
            .iter()
            .flat_map(|run| run.lengths.iter().scan(run.bytes.as_slice(), |rest, length| rest.split_off(..*length)));
        (self.finish)(self.codec.decode(runs.iter().map(|run| run.lengths.len()).collect(), &mut rows)?)
    }

    fn keeps_null(&self, argument: usize) -> bool {
        argument >= self.required
    }

    fn heap_size(run: &Run) -> usize {
        run.bytes.capacity() + run.lengths.capacity() * size_of::<usize>()
    }
}

fn every(types: &[Type], required: usize, result: &Type, finish: Finish) -> Built {
    Every { codec: Codec::new(types)?, required, finish }.giving(result)
}

/// Keeps the first row of each distinct key, in the order seen, with one more column that counts the key's rows.
struct Firsts {
    types: Vec<Type>,
    key: Range<usize>,
    key_codec: Codec,
    /// Absent where the key spells out the whole row.
    row_codec: Option<Codec>,
    required: usize,
    /// The one argument is a map, and its entries are the rows.
    of_entries: bool,
    finish: Finish,
}

struct Keyed {
    keys: Rows,
    rows: Option<Rows>,
    maps: Option<Lists>,
}

impl Firsts {
    fn new(types: &[Type], key: Range<usize>, required: usize, finish: Finish) -> Result<Self> {
        let needs_rows = key.len() < types.len() || types.iter().any(has_variants);
        let (key_codec, row_codec) = (Codec::new(&types[key.clone()])?, needs_rows.then(|| Codec::new(types)));
        let (types, row_codec) = (types.to_vec(), row_codec.transpose()?);
        Ok(Self { types, key, key_codec, row_codec, required, of_entries: false, finish })
    }
}

impl Fold for Firsts {
    type State = Seen;
    type Batch<'a> = Keyed;

    fn empty(&self) -> Seen {
        Seen::default()
    }

    fn read(&self, columns: &[ArrayRef]) -> Result<Keyed> {
        let maps = self.of_entries.then(|| Lists::new(&columns[0])).transpose()?;
        let columns = maps.as_ref().map_or(columns, Lists::fields);
        let keys: Vec<_> = self.key.clone().map(|at| canonical(&columns[at], &self.types[at])).try_collect()?;
        let rows = self.row_codec.as_ref().map(|codec| codec.encode(columns)).transpose()?;
        Ok(Keyed { keys: self.key_codec.encode(&keys)?, rows, maps })
    }

    fn add(&self, seen: &mut Seen, batch: &Keyed, row: usize) -> Result<()> {
        for row in batch.maps.as_ref().map_or(row..row + 1, |maps| maps.items_of(row)) {
            seen.note(batch.keys.row(row).data(), batch.rows.as_ref().map_or(&[], |rows| rows.row(row).data()), 1);
        }
        Ok(())
    }

    fn merge(&self, seen: &mut Seen, later: Seen) -> Result<()> {
        if seen.count() == 0 {
            *seen = later;
        } else {
            later.firsts().for_each(|first| seen.note(first.key, first.row, first.count));
        }
        Ok(())
    }

    fn finish(&self, states: Vec<Seen>, _: &Type) -> Result<ArrayRef> {
        let (firsts, lengths) = (states.iter().flat_map(Seen::firsts), states.iter().map(Seen::count).collect());
        let mut gathered = match &self.row_codec {
            Some(codec) => codec.decode(lengths, &mut firsts.clone().map(|first| first.row))?,
            None => self.key_codec.decode(lengths, &mut firsts.clone().map(|first| first.key))?,
        };
        gathered.columns.push(Arc::new(Int64Array::from(firsts.map(|first| first.count).collect_vec())));
        drop(states);
        (self.finish)(gathered)
    }

    fn keeps_null(&self, argument: usize) -> bool {
        argument >= self.required
    }

    fn heap_size(seen: &Seen) -> usize {
        seen.heap_size()
    }
}

/// Passes each distinct row of these types on once.
pub(crate) fn distinct(inner: Arc<dyn Aggregator>, types: &[Type], result: &Type) -> Built {
    let width = types.len();
    let finish = move |rows: Gathered| inner.over(&rows.columns[..width], &rows.groups());
    Firsts::new(types, 0..width, 0, Box::new(finish))?.giving(result)
}

/// Passes rows on in the order of their last columns, one for each of `order`, and without those.
pub(crate) fn ordered(inner: Arc<dyn Aggregator>, types: &[Type], order: &[SortOptions], result: &Type) -> Built {
    let width = types.len() - order.len();
    let sorter = Codec::sorting(types[width..].iter().zip(order.iter().copied()))?;
    let finish = move |rows: Gathered| {
        let (keys, groups) = (sorter.encode(&rows.columns[width..])?, rows.groups());
        let mut sorted = (0..keys.num_rows() as u32).collect_vec();
        for group in &groups {
            sorted[group.clone()].sort_by_key(|row| keys.row(*row as usize));
        }
        inner.over(&take_arrays(&rows.columns[..width], &UInt32Array::from(sorted), None)?, &groups)
    };
    every(types, 0, result, Box::new(finish))
}

pub(super) fn array(call: &Call, _: &[Closure]) -> Built {
    every(&call.arguments, 0, &call.result, Box::new(|rows| rows.arrays(0)))
}

pub(super) fn joined(call: &Call, _: &[Closure]) -> Built {
    let finish = |rows: Gathered| {
        let (texts, separators) = (rows.columns[0].as_string_view(), rows.columns.get(1).map(AsArray::as_string_view));
        results(rows.groups(), &Type::VARCHAR, |group| {
            let Some(first) = group.clone().next() else { return Ok(None) };
            let separator = separators.map_or("", |separators| separators.value(first));
            let mut lengths = group.clone().scan(0, |length, row| {
                *length += texts.value(row).len() + separator.len();
                Some(*length - separator.len())
            });
            let fitting = lengths.position(|length| length > MAX_JOINED_BYTES).unwrap_or(group.len());
            let ending = match (group.len() - fitting, &rows.columns[..]) {
                (0, _) => None,
                (left_out, [_, _, filler, counts]) => {
                    let count = counts.as_boolean().value(first).then(|| format!("({left_out})"));
                    Some(filler.as_string_view().value(first).to_owned() + &count.unwrap_or_default())
                }
                _ => {
                    let message = format!("the result of LISTAGG is longer than {MAX_JOINED_BYTES} bytes");
                    return Err(Kind::ExceededFunctionMemoryLimit
                        .error(message)
                        .hint("use array_join(array_agg(...))"));
                }
            };
            Ok(Some(group.take(fitting).map(|row| texts.value(row)).chain(ending.as_deref()).join(separator)))
        })
    };
    every(&call.arguments, 1, &call.result, Box::new(finish))
}

pub(super) fn multimap(call: &Call, _: &[Closure]) -> Built {
    let key = call.arguments[0].clone();
    every(&call.arguments, 1, &call.result, Box::new(move |rows| map::grouped(&Lists::new(&rows.maps()?)?, &key)))
}

/// Trino combines states only where it splits the work. Here all rows go through the first lambda, in turn.
pub(super) fn reduce(call: &Call, closures: &[Closure]) -> Built {
    let step = closures.first().cloned().ok_or_else(|| Error::internal("`reduce_agg` has no lambda"))?;
    let finish = move |rows: Gathered| {
        higher_order::fold(&Lists::new(&rows.arrays(0)?)?, &rows.firsts(1)?, &|parameters, rows| {
            step.evaluate(parameters.to_vec(), rows.len())
        })
    };
    every(&call.arguments[..2], 2, &call.result, Box::new(finish))
}

/// With one argument this is `histogram`, since the counts then come second.
pub(super) fn map(call: &Call, _: &[Closure]) -> Built {
    Firsts::new(&call.arguments, 0..1, 1, Box::new(|rows| rows.maps()))?.giving(&call.result)
}

pub(super) fn map_union(call: &Call, _: &[Closure]) -> Built {
    let Type::Map(key, value) = call.result.clone() else { return Err(Error::internal("`map_union` needs maps")) };
    let firsts = Firsts::new(&[*key, *value], 0..1, 1, Box::new(|rows| rows.maps()))?;
    Firsts { of_entries: true, ..firsts }.giving(&call.result)
}

/// Counts exactly, whatever the capacity.
pub(super) fn most_frequent(call: &Call, _: &[Closure]) -> Built {
    let finish = |rows: Gathered| {
        let [buckets, capacities, counts] = [0, 2, 3].map(|at| rows.columns[at].as_primitive::<Int64Type>().values());
        if buckets.iter().any(|buckets| *buckets <= 1) || capacities.iter().any(|capacity| *capacity <= 0) {
            return Err(invalid("`approx_most_frequent` needs at least 2 buckets, and a positive capacity"));
        }
        let commonest = |group: Range<usize>| {
            let most = group.clone().next().map_or(0, |first| buckets[first] as usize);
            group.sorted_by_key(|row| Reverse(counts[*row])).take(most).map(|row| row as u32).collect_vec()
        };
        let kept = rows.groups().into_iter().map(commonest).collect_vec();
        let entries = [rows.columns[1].clone(), rows.columns[3].clone()];
        let columns = take_arrays(&entries, &UInt32Array::from(kept.concat()), None)?;
        Gathered { offsets: offsets(kept.iter().map(Vec::len))?, columns }.maps()
    };
    Firsts::new(&call.arguments, 1..2, 3, Box::new(finish))?.giving(&call.result)
}
