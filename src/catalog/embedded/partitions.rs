//! Reads and writes the partitions of one table, keeping its indexes and its count in step.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::seek::{self, Order};
use super::{conflict, decode, encode, now, tables};
use crate::catalog::refusals::{already_exists, describe_partition};
use crate::catalog::{Bookmark, Descriptor, Existing, Kept, PageRequest, Partition, PartitionFilter, Table, ValueTest};
use crate::error::{Error, Kind, Result};

/// The first page is small, so that a query with a LIMIT starts at once.
const PAGE_SIZES: Range<usize> = 256..8192;

/// A seek costs about as much as testing this many partitions. Leaps let a filter on later keys use the index too.
const REFUSALS_BEFORE_A_LEAP: usize = 6;

pub(super) struct Store {
    id: i64,
    /// As it is now, with its present indexes.
    table: Arc<Table>,
    primary: Order,
    descriptors: HashMap<i64, Arc<Descriptor>>,
}

impl Store {
    /// Fails if the table is no longer the one that the caller read.
    pub(super) fn of(db: &Connection, seen: &Table) -> Result<Self> {
        let same = |now: &Table| now.partition_keys == seen.partition_keys && now.location == seen.location;
        let found = tables::find(db, &seen.name)?.filter(|(_, now)| same(now));
        let (id, table) = found.ok_or_else(|| conflict(format!("table `{}`", seen.name)))?;
        Ok(Self { id, primary: Order::primary(&table), table, descriptors: HashMap::new() })
    }

    pub(super) fn get(&mut self, db: &Connection, values: &[impl AsRef<str>]) -> Result<Option<Partition>> {
        let mut select = db.prepare_cached(
            "SELECT key, location, descriptor_id, created, kept FROM partitions WHERE table_id = ? AND key = ?",
        )?;
        let mut rows = select.query(params![self.id, self.primary.key(&self.table, values)])?;
        rows.next()?.map(|row| self.partition(db, values, row)).transpose()
    }

    pub(super) fn in_use(&self, db: &Connection, locations: Vec<String>) -> Result<HashSet<String>> {
        let mut select = db.prepare_cached(
            // Glue's clients like to end a location with a slash.
            "SELECT 1 FROM partitions INDEXED BY partitions_by_location
             WHERE table_id = ?1 AND location IN (?2, ?2 || '/')",
        )?;
        let mut used = HashSet::new();
        for location in locations {
            if select.exists(params![self.id, location])? {
                used.insert(location);
            }
        }
        Ok(used)
    }

    /// The row has all the columns but `table_id`, in their order.
    fn partition(&mut self, db: &Connection, values: &[impl AsRef<str>], row: &Row) -> Result<Partition> {
        let id = row.get(2)?;
        let descriptor = match self.descriptors.entry(id) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => {
                let text: String =
                    db.query_row("SELECT definition FROM descriptors WHERE id = ?", [id], |row| row.get(0))?;
                place.insert(decode(&text)?).clone()
            }
        };
        Ok(Partition {
            values: values.iter().map(|raw| raw.as_ref().to_owned()).collect(),
            location: row.get(1)?,
            descriptor,
            created: row.get::<_, Option<i64>>(3)?.unwrap_or(0),
            kept: Kept(row.get(4)?),
        })
    }

    fn descriptor_id(&self, db: &Connection, descriptor: &Descriptor) -> Result<i64> {
        let row = params![self.id, encode(descriptor)?];
        let mut select = db.prepare_cached("SELECT id FROM descriptors WHERE table_id = ? AND definition = ?")?;
        Ok(match select.query_row(row, |row| row.get(0)).optional()? {
            Some(id) => id,
            None => db.prepare_cached("INSERT INTO descriptors (table_id, definition) VALUES (?, ?)")?.insert(row)?,
        })
    }

    /// Costs the same for any number of partitions, since they share their descriptors.
    pub(super) fn redescribe(&self, db: &Connection, edit: &dyn Fn(&mut Descriptor)) -> Result<()> {
        let mut select = db.prepare("SELECT id, definition FROM descriptors WHERE table_id = ?")?;
        let rows: Vec<_> = select.query_map([self.id], |row| <(i64, String)>::try_from(row))?.try_collect()?;
        for (id, definition) in rows {
            let mut descriptor = decode(&definition)?;
            edit(&mut descriptor);
            db.execute("UPDATE descriptors SET definition = ? WHERE id = ?", (encode(&descriptor)?, id))?;
        }
        Ok(())
    }

    pub(super) fn add(&mut self, db: &Connection, partitions: &[Partition], existing: Existing) -> Result<()> {
        let keys = self.table.partition_keys.len();
        if keys == 0 && !partitions.is_empty() || partitions.iter().any(|partition| partition.values.len() != keys) {
            return Err(Error::internal(format!("a partition does not match the keys of `{}`", self.table.name)));
        }
        // In key order, the B-tree only ever grows at one edge.
        let keyed = partitions.iter().map(|partition| (self.primary.key(&self.table, &partition.values), partition));
        let keyed = keyed.sorted_by(|a, b| a.0.cmp(&b.0));
        let mut insert = db.prepare_cached("INSERT OR IGNORE INTO partitions VALUES (?, ?, ?, ?, ?, ?)")?;
        let (mut descriptor_ids, mut added, now) = (HashMap::new(), Vec::new(), now());
        for (key, partition) in keyed {
            let descriptor = match descriptor_ids.entry(Arc::as_ptr(&partition.descriptor)) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(place) => *place.insert(self.descriptor_id(db, &partition.descriptor)?),
            };
            let created = if partition.created == 0 { now } else { partition.created };
            if insert.execute(params![self.id, key, partition.location, descriptor, created, partition.kept.0])? == 1 {
                added.push(&partition.values);
            } else if existing == Existing::Fail {
                return Err(already_exists(self.describe(partition)));
            } else if existing == Existing::MustAgree
                && self.get(db, &partition.values)?.is_none_or(|known| known.location != partition.location)
            {
                return Err(conflict(self.describe(partition)));
            }
        }
        for order in Order::secondary(&self.table) {
            self.enter(db, &order, added.iter().map(|values| order.key(&self.table, values)).collect())?;
        }
        self.count(db, added.len() as i64)
    }

    pub(super) fn remove(&mut self, db: &Connection, partitions: &[Partition]) -> Result<()> {
        let secondary = Order::secondary(&self.table);
        let mut delete = db.prepare_cached("DELETE FROM partitions WHERE table_id = ? AND key = ?")?;
        let mut unlist =
            db.prepare_cached("DELETE FROM index_entries WHERE table_id = ? AND index_name = ? AND key = ?")?;
        for partition in partitions {
            if self.get(db, &partition.values)?.as_ref() != Some(partition) {
                return Err(conflict(self.describe(partition)));
            }
            delete.execute(params![self.id, self.primary.key(&self.table, &partition.values)])?;
            for order in &secondary {
                unlist.execute(params![self.id, order.index.name, order.key(&self.table, &partition.values)])?;
            }
        }
        self.count(db, -(partitions.len() as i64))
    }

    /// Builds the indexes that the table has gained since it was `old`, and clears those that it has lost.
    pub(super) fn reindex(&mut self, db: &Connection, old: &Table) -> Result<()> {
        if !old.partition_keys.iter().map(|key| &key.ty).eq(self.table.partition_keys.iter().map(|key| &key.ty)) {
            return self.rekey(db, old);
        }
        for lost in old.indexes.iter().filter(|index| !self.table.indexes.contains(index)) {
            db.execute("DELETE FROM index_entries WHERE table_id = ? AND index_name = ?", params![self.id, lost.name])?;
        }
        for order in Order::secondary(&self.table).iter().filter(|order| !old.indexes.contains(&order.index)) {
            let mut select = db.prepare("SELECT key FROM partitions WHERE table_id = ?")?;
            let entries = select.query_map([self.id], |row| {
                let key: Vec<u8> = row.get(0)?;
                Ok(order.key(&self.table, &seek::raw_values(&key, self.table.partition_keys.len())))
            })?;
            self.enter(db, order, entries.collect::<Result<_, _>>()?)?;
        }
        Ok(())
    }

    /// Stores every partition anew, since the types of the keys decide their order.
    fn rekey(&mut self, db: &Connection, old: &Table) -> Result<()> {
        let (keys, mut all) = (old.partition_keys.len(), Vec::new());
        let mut select =
            db.prepare("SELECT key, location, descriptor_id, created, kept FROM partitions WHERE table_id = ?")?;
        let mut rows = select.query([self.id])?;
        while let Some(row) = rows.next()? {
            if keys != self.table.partition_keys.len() {
                let message = format!("`{}` has partitions, so the number of its keys cannot change", old.name);
                return Err(Kind::InvalidArguments.error(message).hint("drop its partitions first"));
            }
            all.push(self.partition(db, &seek::raw_values(&row.get::<_, Vec<u8>>(0)?, keys), row)?);
        }
        db.execute("DELETE FROM partitions WHERE table_id = ?", [self.id])?;
        db.execute("DELETE FROM index_entries WHERE table_id = ?", [self.id])?;
        self.count(db, -(all.len() as i64))?;
        self.add(db, &all, Existing::Fail)
    }

    fn enter(&self, db: &Connection, order: &Order, mut keys: Vec<Vec<u8>>) -> Result<()> {
        keys.sort_unstable();
        let mut insert = db.prepare_cached("INSERT INTO index_entries VALUES (?, ?, ?)")?;
        for key in keys {
            insert.execute(params![self.id, order.index.name, key])?;
        }
        Ok(())
    }

    fn count(&self, db: &Connection, more: i64) -> Result<()> {
        db.execute("UPDATE tables SET partition_count = partition_count + ? WHERE id = ?", [more, self.id])?;
        Ok(())
    }

    fn describe(&self, partition: &Partition) -> String {
        describe_partition(&self.table, &partition.values)
    }
}

/// A search that goes on from page to page.
pub(super) struct Cursor {
    store: Store,
    filter: PartitionFilter,
    order: Order,
    ranges: VecDeque<Range<Vec<u8>>>,
    page_size: usize,
}

impl Cursor {
    pub(super) fn new(store: Store, filter: PartitionFilter) -> Self {
        let order = Order::best(&store.table, &filter).unwrap_or_else(|| Order::primary(&store.table));
        Self::in_order(store, filter, order)
    }

    fn in_order(store: Store, filter: PartitionFilter, order: Order) -> Self {
        let mut ranges = if filter.indexed { order.ranges(&filter) } else { vec![seek::starting_with(Vec::new())] };
        if filter.descending {
            ranges.reverse();
        }
        Self { store, filter, order, ranges: ranges.into(), page_size: PAGE_SIZES.start }
    }

    pub(super) fn one_page(
        db: &Connection,
        store: Store,
        PageRequest { filter, test, after, size }: PageRequest,
    ) -> Result<(Vec<Partition>, Option<Bookmark>)> {
        let mut cursor = match after {
            None => Self::new(store, filter),
            Some(after) => Self::resume(store, filter, &after)?,
        };
        // One more shows whether there is a next page.
        cursor.page_size = size.saturating_add(1);
        let mut page = cursor.next_page(db, &*test)?;
        let has_more = page.len() > size;
        page.truncate(size);
        let last = page.last().filter(|_| has_more);
        let next = last.map(|last| Bookmark { order: cursor.order.index.keys, values: last.values.clone() });
        Ok((page, next))
    }

    fn resume(store: Store, filter: PartitionFilter, after: &Bookmark) -> Result<Self> {
        let mut orders = Order::secondary(&store.table).into_iter().chain([Order::primary(&store.table)]);
        let order = orders.find(|order| order.index.keys == after.order).ok_or_else(|| {
            let error = Kind::InvalidArguments.error("the partition index of the earlier pages is gone");
            error.hint("start again from the first page")
        })?;
        let first = [order.key(&store.table, &after.values), vec![0]].concat();
        let mut cursor = Self::in_order(store, filter, order);
        cursor.ranges.retain(|range| range.end > first);
        if let Some(range) = cursor.ranges.front_mut().filter(|range| range.start < first) {
            range.start = first;
        }
        Ok(cursor)
    }

    pub(super) fn is_done(&self) -> bool {
        self.ranges.is_empty()
    }

    /// Empty only when nothing is left.
    pub(super) fn next_page(&mut self, db: &Connection, test: &ValueTest) -> Result<Vec<Partition>> {
        let (table, primary) = (self.store.table.clone(), self.order.is_primary());
        let query = if primary {
            "SELECT key, location, descriptor_id, created, kept FROM partitions
             WHERE table_id = ?1 AND key >= ?3 AND key < ?4 ORDER BY key"
        } else {
            "SELECT key FROM index_entries WHERE table_id = ?1 AND index_name = ?2 AND key >= ?3 AND key < ?4 ORDER BY key"
        };
        let descending = self.filter.descending;
        let mut select = db.prepare_cached(&[query, if descending { " DESC" } else { "" }].concat())?;
        let (mut page, mut refused) = (Vec::new(), 0);
        while let Some(range) = self.ranges.pop_front() {
            let mut rows = select.query(params![self.store.id, self.order.index.name, range.start, range.end])?;
            while let Some(row) = rows.next()? {
                let key = row.get_ref(0)?.as_blob().map_err(|cause| super::damaged().caused_by(cause))?;
                if page.len() == self.page_size {
                    let rest = if descending { range.start..[key, &[0]].concat() } else { key.to_vec()..range.end };
                    self.ranges.push_front(rest);
                    self.page_size = (self.page_size * 4).min(PAGE_SIZES.end);
                    return Ok(page);
                }
                let values = seek::raw_values(key, table.partition_keys.len());
                if !self.filter.admits(&table.partition_keys, &values) {
                    refused += 1;
                    if refused >= REFUSALS_BEFORE_A_LEAP
                        && self.filter.indexed
                        && !descending
                        && let Some(next) = self.order.leap(&table, &self.filter, &values)
                    {
                        self.ranges.push_front(next..range.end);
                        break;
                    }
                    continue;
                }
                refused = 0;
                if !test(&values)? {
                    continue;
                }
                if primary {
                    page.push(self.store.partition(db, &values, row)?);
                } else {
                    page.extend(self.store.get(db, &values)?);
                }
            }
        }
        Ok(page)
    }
}
