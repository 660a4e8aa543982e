//! Serves LIMIT, `ORDER BY key LIMIT n`, `min(key)` and `max(key)` by walking partitions in order until rows turn up.
//!
//! A partition's existence says nothing about its rows, so they are always read. They may still come out in any order:
//! the sort or the aggregate stays in the plan, and only sees fewer of them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::row::{RowConverter, SortField};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::described::Described;
use super::partitions::Pages;
use super::sets::is_seekable;
use super::spec::Spec;
use crate::catalog::{Partition, PartitionFilter, ValueSet};
use crate::error::Result;

/// The plan above wants only the first rows in some order.
#[derive(Clone, Debug)]
pub(super) struct Top {
    /// The partition keys that the order starts with.
    pub keys: Vec<(usize, SortOptions)>,
    pub rows: usize,
    /// Whether the order goes on to other columns, so that rows which tie on the keys must all be read.
    pub needs_ties: bool,
}

impl Top {
    pub fn any(rows: usize) -> Self {
        Self { keys: Vec::new(), rows, needs_ties: false }
    }
}

/// Counts rows by the rank of their partitions, to tell when later ranks can no longer matter.
pub(super) struct Cutoff {
    top: Top,
    /// The total, and the rows of each rank that is still in the running.
    pub found: Mutex<(usize, BTreeMap<u64, usize>)>,
}

impl Cutoff {
    pub fn new(top: Top) -> Self {
        Self { top, found: Mutex::default() }
    }

    pub fn note(&self, rank: u64, rows: usize) {
        let (total, by_rank) = &mut *self.found.lock().unwrap_or_else(PoisonError::into_inner);
        *total += rows;
        *by_rank.entry(rank).or_default() += rows;
        while let Some(last) = by_rank.last_entry().filter(|last| *total - last.get() >= self.top.rows.max(1)) {
            *total -= last.remove();
        }
    }

    pub fn excludes(&self, rank: u64) -> bool {
        let (total, by_rank) = &*self.found.lock().unwrap_or_else(PoisonError::into_inner);
        let is_beyond = |(last, _): (&u64, _)| if self.top.needs_ties { rank > *last } else { rank >= *last };
        *total >= self.top.rows && by_rank.last_key_value().is_some_and(is_beyond)
    }
}

impl Spec {
    /// The chosen partitions, ranked and in order if the plan above has one.
    pub fn ranked_partitions(self: &Arc<Self>) -> Result<Pages> {
        let filter = self.catalog_filter(self.current_sets()?);
        let keys = self.top.as_ref().map(|top| top.keys.clone()).unwrap_or_default();
        let Some(&(first, options)) = keys.first() else { return self.partitions(filter) };
        // The catalog can walk the table's first key in order; any other order means seeing every partition first.
        let key = &self.table.partition_keys[0];
        let index = self.context.catalog.index_for(&self.table, &filter);
        let is_presorted = first == 0
            && self.projection.is_none()
            && !self.context.catalog.is_glue()
            && is_seekable(key)
            && index.is_none_or(|index| index == self.table.primary_index());
        let pages = if is_presorted { self.by_first_key(filter, options)? } else { self.partitions(filter)? };
        let sorter = Sorter { spec: self.clone(), keys, is_presorted, pages, held: Vec::new(), rank: 0 };
        let next = |mut sorter: Sorter| async move { Ok(sorter.next().await?.map(|page| (page, sorter))) };
        Ok(stream::try_unfold(sorter, next).boxed())
    }

    fn by_first_key(self: &Arc<Self>, filter: PartitionFilter, options: SortOptions) -> Result<Pages> {
        let pass = |only: ValueSet| {
            let mut filter = PartitionFilter { descending: options.descending, ..filter.clone() };
            filter.sets[0] = filter.sets[0].intersect(&only);
            self.partitions(filter)
        };
        let (nulls, values) = (pass(ValueSet::null())?, pass(ValueSet::all().with_null(false))?);
        Ok(if options.nulls_first { nulls.chain(values) } else { values.chain(nulls) }.boxed())
    }
}

/// Holds partitions back until no later one can sort before them.
struct Sorter {
    spec: Arc<Spec>,
    keys: Vec<(usize, SortOptions)>,
    is_presorted: bool,
    pages: Pages,
    /// If presorted, these all agree on the first key.
    held: Vec<Described<Partition>>,
    rank: u64,
}

impl Sorter {
    async fn next(&mut self) -> Result<Option<Described<Partition>>> {
        while let Some(mut page) = self.pages.try_next().await? {
            if self.is_presorted {
                let column = page.values.column(0).clone();
                let last = column.slice(column.len() - 1, 1);
                let before_last = (0..column.len()).rfind(|at| *column.slice(*at, 1) != *last).map_or(0, |at| at + 1);
                let ends_held = self.held.first().is_some_and(|held| *held.values.column(0).slice(0, 1) != *last);
                if before_last > 0 || ends_held {
                    self.held.push(page.take_front(before_last));
                    let complete = std::mem::replace(&mut self.held, vec![page]);
                    return self.sort(complete).map(Some);
                }
            }
            self.held.push(page);
        }
        self.pages = stream::empty().boxed();
        let rest = std::mem::take(&mut self.held);
        if rest.is_empty() { Ok(None) } else { self.sort(rest).map(Some) }
    }

    fn sort(&mut self, pages: Vec<Described<Partition>>) -> Result<Described<Partition>> {
        let mut all = Described::concat(&self.spec.partition_schema, pages)?;
        let columns = self.keys.iter().map(|(key, _)| all.values.column(*key).clone()).collect_vec();
        let fields = columns.iter().zip(&self.keys);
        let fields =
            fields.map(|(column, (_, options))| SortField::new_with_options(column.data_type().clone(), *options));
        let rows = RowConverter::new(fields.collect())?.convert_columns(&columns)?;
        let order = (0..all.len()).sorted_by_key(|at| rows.row(*at)).collect_vec();
        for ties in order.chunk_by(|a, b| rows.row(*a) == rows.row(*b)) {
            self.rank += 1;
            ties.iter().for_each(|at| all.entries[*at].rank = self.rank);
        }
        all.pick(order.into_iter().map(|at| at as u32).collect())
    }
}
