//! Keeps a table's partitions in step with its folders.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::options::OnDelete;
use super::plan::{Action, DEPRECATED, Object, Plan};
use super::roots::{Key, Root};
use super::run::Job;
use super::survey::{Content, Folder, Reach, Survey};
use crate::catalog::{Change, Existing, KeyValue, Partition, PartitionFilter, Table, TableName};
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::partition;
use crate::report::Notice;
use crate::sql::ddl::print;
use crate::storage::{CONCURRENT_REQUESTS, Location};

/// The folder of each partition, by its raw values.
type Found = BTreeMap<Vec<String>, Location>;

/// The partitions that these folders are in.
pub(super) fn of<'a>(root: &Root, folders: impl Iterator<Item = &'a Folder>) -> Result<Found> {
    let mut found = Found::new();
    for (values, location) in folders.filter_map(|folder| root.partition_of(&folder.location)) {
        match found.entry(values) {
            Entry::Occupied(other) if *other.get() != location => {
                let error = Kind::AlreadyExists.error(format!("{} and {location} are the same partition", other.get()));
                return Err(error.hint("merge the two folders, or leave one out with `exclusions`"));
            }
            Entry::Vacant(place) if !place.key().is_empty() => drop(place.insert(location)),
            _ => {}
        }
    }
    Ok(found)
}

pub(super) fn add(table: &Arc<Table>, found: Found, plan: &mut Plan) {
    let partition = |(values, location): (_, Location)| {
        Partition::new(values, location.as_str().to_owned(), table.descriptor.clone())
    };
    let partitions = found.into_iter().map(partition).collect_vec();
    plan.record(&table.name, (Action::Add, Object::Partition), true, items(table, &partitions));
    for partition in &partitions {
        plan.show(|| print::add_partition(table, partition));
    }
    plan.changes.push(Change::AddPartitions { table: table.clone(), partitions, existing: Existing::Keep });
}

/// Each partition's name, and its location where the name does not tell it.
fn items(table: &Table, partitions: &[Partition]) -> Vec<(String, String)> {
    let item = |partition: &Partition| {
        let name = partition::name(&table.partition_keys, &partition.values);
        let location = if partition.location.ends_with(&name) { String::new() } else { partition.location.clone() };
        (name, location)
    };
    partitions.iter().map(item).collect()
}

/// How the registered partitions differ from the folders.
#[derive(Default)]
pub(super) struct Difference {
    new: Found,
    gone: Vec<Partition>,
    /// Deprecated ones that have files again.
    back: Vec<Partition>,
    /// Whether the table is known to have no files at all.
    pub leaves_nothing: bool,
}

fn is_deprecated(partition: &Partition) -> bool {
    partition.descriptor.serde_properties.contains_key(DEPRECATED)
}

/// `folders` are those of the survey that hold the table's files.
pub(super) async fn compare(
    job: &Job<'_>,
    reach: &Reach,
    survey: &Survey,
    table: &Table,
    root: &Root,
    folders: &[&Folder],
) -> Result<Difference> {
    let Context { catalog, storage, .. } = job.context;
    let mut difference = Difference {
        new: of(root, folders.iter().copied().filter(|folder| folder.is_fresh))?,
        ..Difference::default()
    };
    let named = survey.folders.iter().filter(|_| matches!(reach, Reach::Named(_)));
    let named = named.filter_map(|folder| Some(root.partition_of(&folder.location)?.0)).collect_vec();
    let mut pages = match reach {
        Reach::Everything => catalog.partitions(table, &PartitionFilter::default()),
        _ => {
            let values = difference.new.keys().chain(&named).unique().cloned().collect();
            stream::iter([catalog.partitions_named(table, values).await]).boxed()
        }
    };
    let mut unseen = Vec::new();
    while let Some(page) = pages.try_next().await? {
        for known in page {
            match difference.new.remove(&known.values) {
                Some(_) if is_deprecated(&known) => difference.back.push(known),
                Some(_) => {}
                None => unseen.push(known),
            }
        }
    }
    // A second partition over the same folder would double its rows.
    let taken = catalog.locations_in_use(table, difference.new.values().map(Location::to_string).collect()).await?;
    difference.new.retain(|_, folder| !taken.contains(folder.as_str()));
    // A partition may have been given a LOCATION of its own, so each is judged by what is there.
    let candidates = unseen.len();
    let test = |known: Partition| async move {
        Ok::<_, Error>(storage.files(&Location::parse(&known.location)?).await?.is_empty().then_some(known))
    };
    let gone: Vec<_> = stream::iter(unseen).map(test).buffered(CONCURRENT_REQUESTS).try_collect().await?;
    difference.gone = gone.into_iter().flatten().collect();

    let is_bare = folders.is_empty() && difference.gone.len() == candidates && table.location == root.location.as_str();
    difference.leaves_nothing = match reach {
        Reach::Everything => is_bare,
        Reach::NewFolders => false,
        Reach::Named(_) => is_bare && !named.is_empty() && !storage.exists(&root.location).await?,
    };
    if matches!(reach, Reach::Named(_)) && (difference.leaves_nothing || !difference.gone.is_empty()) {
        for target in job.targets.iter().filter(|target| root.location.relative_to(target).is_some()) {
            job.require(target).await?;
        }
    }
    Ok(difference)
}

impl Difference {
    pub(super) fn apply(mut self, job: &Job<'_>, table: &Arc<Table>, plan: &mut Plan) {
        add(table, self.new, plan);
        plan.record(&table.name, (Action::Update, Object::Partition), true, items(table, &self.back));
        mark(table, self.back, None, plan);
        if job.options.on_delete == OnDelete::Deprecate {
            self.gone.retain(|partition| !is_deprecated(partition));
            plan.record(&table.name, (Action::Deprecate, Object::Partition), true, items(table, &self.gone));
            return mark(table, self.gone, Some(job.context.now.timestamp_millis()), plan);
        }
        let applied = job.options.on_delete == OnDelete::Delete;
        plan.record(&table.name, (Action::Delete, Object::Partition), applied, items(table, &self.gone));
        if applied {
            self.gone.iter().for_each(|partition| plan.show(|| print::drop_partition(table, partition)));
            plan.changes.push(Change::DropPartitions { table: table.clone(), partitions: self.gone });
        }
    }
}

/// Sets or clears the time at which partitions were deprecated.
fn mark(table: &Arc<Table>, before: Vec<Partition>, time: Option<i64>, plan: &mut Plan) {
    let mut after = before.clone();
    for partition in &mut after {
        let properties = &mut Arc::make_mut(&mut partition.descriptor).serde_properties;
        properties.remove(DEPRECATED);
        properties.extend(time.map(|time| (DEPRECATED.to_owned(), time.to_string())));
    }
    plan.changes.push(Change::DropPartitions { table: table.clone(), partitions: before });
    plan.changes.push(Change::AddPartitions { table: table.clone(), partitions: after, existing: Existing::Fail });
}

/// A table whose partitions a crawler ON TABLE can keep.
pub(super) async fn declared(name: &TableName, context: &Context) -> Result<Arc<Table>> {
    let table = context.catalog.require_table(name).await?;
    if table.partition_keys.is_empty() {
        let error =
            Kind::NotSupported.error(format!("`{name}` has no partition keys, so a crawler has nothing to keep"));
        return Err(error.hint("queries see its new files at once"));
    }
    Ok(table)
}

/// Keeps the partitions of a table that a person declared.
pub(super) async fn follow(
    job: &Job<'_>,
    reach: &Reach,
    survey: &Survey,
    table: &Arc<Table>,
    plan: &mut Plan,
) -> Result<()> {
    let location = Location::parse(&table.location)?;
    let has_data = |folder: &&Folder| folder.files.iter().any(|file| file.finding.content == Content::Unread);
    let inside = survey
        .folders
        .iter()
        .filter(|folder| folder.location.relative_to(&location).is_some())
        .filter(has_data)
        .collect_vec();
    // Beside `key=value` folders, one of another name is no partition. Without any, the names are the values.
    let registered = job
        .context
        .catalog
        .partitions_in_any_order(table, &PartitionFilter::default())
        .try_next()
        .await?
        .unwrap_or_default();
    let registered: Vec<_> = registered.iter().map(|partition| Location::parse(&partition.location)).try_collect()?;
    let paths = || {
        inside
            .iter()
            .map(|folder| &folder.location)
            .chain(&registered)
            .filter_map(|folder| folder.relative_to(&location))
    };
    let keys = table.partition_keys.iter().enumerate().map(|(depth, key)| Key {
        name: key.name.clone(),
        in_path: paths().any(|path| path.split('/').nth(depth).is_some_and(|part| part.contains('='))),
    });
    let root = Root { location: location.clone(), keys: keys.collect(), reason: String::new() };

    let fits = |folder: &&Folder| {
        let typed = |values: Vec<String>| {
            values.iter().zip(&table.partition_keys).all(|(raw, key)| KeyValue::read(raw, key).is_ok())
        };
        root.partition_of(&folder.location).is_some_and(|(values, _)| typed(values))
    };
    let (folders, others): (Vec<_>, Vec<_>) = inside.iter().copied().partition(fits);
    if let Some(first) = others.first() {
        let notice = Notice::new(format!("a folder does not fit the partition keys of `{}`", table.name));
        plan.say(notice.seen(others.len() as u64, first.location.as_str(), None));
    }
    compare(job, reach, survey, table, &root, &folders).await?.apply(job, table, plan);
    Ok(())
}
