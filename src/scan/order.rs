//! Serves LIMIT, `ORDER BY key LIMIT n`, `min(key)` and `max(key)` by walking partitions in order until rows turn up.
//!
//! A partition's existence says nothing about its rows, so they are always read. They may still come out in any order:
//! the sort or the aggregate stays in the plan, and only sees fewer of them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::row::{OwnedRow, Row, RowConverter, Rows, SortField};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::described::Described;
use super::partitions::Pages;
use super::sets::is_seekable;
use super::spec::Spec;
use crate::catalog::{Partition, PartitionFilter, ValueSet};
use crate::error::Result;

/// How many partitions are kept from one look at them all, and how many times more from each further look.
const FIRST_ROUND: usize = 10_000;
const GROWTH: usize = 32;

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
        let ranker = Ranker::new(self.partition_schema.clone(), keys)?;
        if is_presorted {
            let walk = Walk { ranker, pages: self.by_first_key(filter, options)?, held: Vec::new() };
            let next = |mut walk: Walk| async move { Ok(walk.next().await?.map(|page| (page, walk))) };
            return Ok(stream::try_unfold(walk, next).boxed());
        }
        let rounds = Rounds { spec: self.clone(), filter, ranker, after: None, room: FIRST_ROUND };
        Ok(stream::try_unfold(Some(rounds), Rounds::next).boxed())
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

type Page = Described<Partition>;

/// Takes partitions that come in the order of the first key, and holds them back until no later one can sort earlier.
struct Walk {
    ranker: Ranker,
    pages: Pages,
    /// These all agree on the first key.
    held: Vec<Page>,
}

impl Walk {
    async fn next(&mut self) -> Result<Option<Page>> {
        while let Some(mut page) = self.pages.try_next().await? {
            let column = page.values.column(0).clone();
            let last = column.slice(column.len() - 1, 1);
            let before_last = (0..column.len()).rfind(|at| *column.slice(*at, 1) != *last).map_or(0, |at| at + 1);
            let ends_held = self.held.first().is_some_and(|held| *held.values.column(0).slice(0, 1) != *last);
            if before_last > 0 || ends_held {
                self.held.push(page.take_front(before_last));
                return self.ranker.sort(std::mem::replace(&mut self.held, vec![page]));
            }
            self.held.push(page);
        }
        self.pages = stream::empty().boxed();
        self.ranker.sort(std::mem::take(&mut self.held))
    }
}

/// Takes partitions that come in no useful order. Each round sees them all, and keeps only the first of those left.
struct Rounds {
    spec: Arc<Spec>,
    filter: PartitionFilter,
    ranker: Ranker,
    /// The last key of the round before.
    after: Option<OwnedRow>,
    /// How many to keep, beside those that tie with the last.
    room: usize,
}

impl Rounds {
    async fn next(rounds: Option<Self>) -> Result<Option<(Page, Option<Self>)>> {
        let Some(mut rounds) = rounds else { return Ok(None) };
        let (mut pages, mut last) = (rounds.spec.partitions(rounds.filter.clone())?, None);
        let (mut held, mut count, mut most) = (Vec::new(), 0, 2 * rounds.room);
        while let Some(page) = pages.try_next().await? {
            let page = rounds.within(page, last.as_ref())?;
            count += page.len();
            held.extend((page.len() > 0).then_some(page));
            if count > most {
                let all = Described::concat(&rounds.ranker.schema, held)?;
                let keys = rounds.ranker.keys(&all)?;
                last = Some(keys.iter().collect_vec().select_nth_unstable(rounds.room).1.owned());
                let first = rounds.within(all, last.as_ref())?;
                (count, most, held) = (first.len(), 2 * first.len(), vec![first]);
            }
        }
        let page = rounds.ranker.sort(held)?;
        let rest = last.map(|last| Self { after: Some(last), room: rounds.room.saturating_mul(GROWTH), ..rounds });
        Ok(page.map(|page| (page, rest)))
    }

    fn within(&self, page: Page, last: Option<&OwnedRow>) -> Result<Page> {
        let keys = self.ranker.keys(&page)?;
        let is_within = |key: Row| {
            self.after.as_ref().is_none_or(|after| key > after.row()) && last.is_none_or(|last| key <= last.row())
        };
        page.pick(keys.iter().positions(is_within).map(|at| at as u32).collect())
    }
}

struct Ranker {
    schema: SchemaRef,
    columns: Vec<usize>,
    converter: RowConverter,
    rank: u64,
}

impl Ranker {
    fn new(schema: SchemaRef, keys: Vec<(usize, SortOptions)>) -> Result<Self> {
        let field = |(key, options): &(usize, SortOptions)| {
            SortField::new_with_options(schema.field(*key).data_type().clone(), *options)
        };
        let converter = RowConverter::new(keys.iter().map(field).collect())?;
        Ok(Self { columns: keys.iter().map(|(key, _)| *key).collect(), converter, schema, rank: 0 })
    }

    fn keys(&self, page: &Page) -> Result<Rows> {
        let columns = self.columns.iter().map(|key| page.values.column(*key).clone()).collect_vec();
        Ok(self.converter.convert_columns(&columns)?)
    }

    /// Ranks the partitions after those that it was given before. `None` if there are none.
    fn sort(&mut self, pages: Vec<Page>) -> Result<Option<Page>> {
        let mut all = Described::concat(&self.schema, pages)?;
        let rows = self.keys(&all)?;
        let order = (0..all.len()).sorted_by_key(|at| rows.row(*at)).collect_vec();
        for ties in order.chunk_by(|a, b| rows.row(*a) == rows.row(*b)) {
            self.rank += 1;
            ties.iter().for_each(|at| all.entries[*at].rank = self.rank);
        }
        (!order.is_empty()).then(|| all.pick(order.into_iter().map(|at| at as u32).collect())).transpose()
    }
}
