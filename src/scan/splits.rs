//! Turns partitions into a stream of work of about even size: parts of large files, and bundles of small ones.
//!
//! Listing and fetching run a bounded way ahead of the readers, and stop when the stream is dropped.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use futures::future::{self, try_join_all};
use futures::stream::{self, BoxStream, Fuse, FuturesOrdered};
use futures::{FutureExt, StreamExt, TryStreamExt};
use globset::GlobSet;
use tokio::task::JoinError;

use super::described::{Described, Entry};
use super::files::{self, Listed};
use super::order::Cutoff;
use super::partitions::Pages;
use super::spec::Spec;
use super::{notices, read};
use crate::catalog::{Descriptor, Partition};
use crate::error::{Error, Kind, Result};
use crate::format::Reader;
use crate::rows::Batches;
use crate::storage::{Portion, Unlisted};

const MIB: u64 = 1 << 20;
const ATHENA_PARTITION_LIMIT: u64 = 1_000_000;

/// The sizes of work that suit a store.
struct Pace {
    /// How many partitions one task lists.
    partitions: usize,
    /// The most files and bytes in a bundle. On S3, a file of up to that many bytes is fetched whole and ahead.
    bundle: (usize, u64),
    /// The least and most bytes in a part of a large file.
    part: (u64, u64),
}

const LOCAL: Pace = Pace { partitions: 128, bundle: (128, MIB), part: (MIB, 16 * MIB) };
const REMOTE: Pace = Pace { partitions: 256, bundle: (8, 2 * MIB), part: (8 * MIB, 32 * MIB) };
/// How much is under way at once on S3.
const REMOTE_LISTINGS: usize = 4;
const REMOTE_BUNDLES: usize = 32;

/// A range of one file.
pub(super) struct Split {
    pub entry: Entry<Listed>,
    pub range: Range<u64>,
    pub reader: Arc<dyn Reader>,
    /// The file's row in its bundle's `values`.
    pub row: u32,
}

/// What one worker reads before it asks for more.
pub(super) struct Bundle {
    pub splits: Vec<Split>,
    /// Partition values and hidden columns.
    pub values: RecordBatch,
}

pub(super) type Bundles = BoxStream<'static, Result<Bundle>>;
pub(super) type Work = BoxStream<'static, Result<Batches>>;

/// What the tasks of one run of a scan share.
pub(super) struct Run {
    pub spec: Arc<Spec>,
    pub cutoff: Option<Cutoff>,
    is_remote: bool,
    excluded: GlobSet,
    readers: Mutex<HashMap<Arc<Descriptor>, Arc<dyn Reader>>>,
    /// Partitions that passed the query's own filters, those then listed, and the files in them.
    pub chosen: AtomicU64,
    pub listed: AtomicU64,
    pub files: AtomicU64,
    pub first_folder: OnceLock<String>,
}

fn stopped(cause: JoinError) -> Error {
    Error::internal("a scan task stopped").caused_by(cause)
}

/// One partition, and what is still to be listed of it.
type Begun = (Described<Partition>, Unlisted);
type Progress = (Vec<Bundle>, Vec<Begun>);

/// Keeps some listings under way, and finishes the partitions that it has begun before it takes more.
struct Lister {
    run: Arc<Run>,
    ahead: usize,
    runs: Fuse<Pages>,
    begun: Vec<Begun>,
    tasks: FuturesOrdered<SpawnedTask<Result<Progress>>>,
}

impl Lister {
    async fn next(mut self) -> Result<Option<(Vec<Bundle>, Self)>> {
        self.begun.retain(|(partition, _)| !self.run.excludes(partition.entries[0].rank));
        while self.tasks.len() < self.ahead {
            self.tasks.push_back(match self.begun.pop() {
                Some(begun) => SpawnedTask::spawn(self.run.clone().list_more(begun)),
                None if let Some(partitions) = self.runs.try_next().await? => {
                    SpawnedTask::spawn(self.run.clone().list(partitions))
                }
                None => break,
            });
        }
        let Some((bundles, begun)) = self.tasks.try_next().await.map_err(stopped)?.transpose()? else {
            return Ok(None);
        };
        self.begun.extend(begun);
        Ok(Some((bundles, self)))
    }
}

impl Run {
    pub fn new(spec: Arc<Spec>) -> Result<Self> {
        Ok(Self {
            cutoff: spec.top.clone().map(Cutoff::new),
            is_remote: spec.is_remote(),
            excluded: files::exclusions(&spec.table)?,
            readers: Mutex::default(),
            chosen: AtomicU64::new(0),
            listed: AtomicU64::new(0),
            files: AtomicU64::new(0),
            first_folder: OnceLock::new(),
            spec,
        })
    }

    fn pace(&self) -> &'static Pace {
        if self.is_remote { &REMOTE } else { &LOCAL }
    }

    pub fn excludes(&self, rank: u64) -> bool {
        self.cutoff.as_ref().is_some_and(|cutoff| cutoff.excludes(rank))
    }

    /// The chosen partitions in runs for one task each. If few rows are wanted, the runs start short and double.
    pub fn partition_runs(self: &Arc<Self>) -> Result<Pages> {
        let first = if self.cutoff.is_some() { 1 } else { self.pace().partitions };
        let state = (self.clone(), self.spec.ranked_partitions()?, None::<Described<Partition>>, first);
        let runs = stream::try_unfold(state, |(run, mut pages, rest, length)| async move {
            let mut page = match rest {
                Some(rest) => rest,
                None => match pages.try_next().await? {
                    Some(page) => page,
                    None => return Ok(None),
                },
            };
            if page.entries.first().is_some_and(|entry| run.excludes(entry.rank)) {
                return Ok(None);
            }
            let front = page.take_front(length);
            run.chosen.fetch_add(front.len() as u64, Ordering::Relaxed);
            let (front, length) = (front.retain_possible(&run.spec.dynamic)?, (2 * length).min(run.pace().partitions));
            Ok(Some((front, (run, pages, Some(page).filter(|rest| rest.len() > 0), length))))
        });
        Ok(runs.try_filter(|run| future::ready(run.len() > 0)).boxed())
    }

    pub fn bundles(self: Arc<Self>) -> Result<Bundles> {
        let ahead = match self.cutoff {
            Some(_) => 1,
            None if self.is_remote => REMOTE_LISTINGS,
            None => self.spec.context.threads.max(1),
        };
        let lister = Lister {
            run: self.clone(),
            ahead,
            runs: self.partition_runs()?.fuse(),
            begun: Vec::new(),
            tasks: FuturesOrdered::new(),
        };
        let listed = stream::try_unfold(lister, Lister::next);
        let bundles = listed.map_ok(|bundles| stream::iter(bundles).map(Ok)).try_flatten();
        let end = stream::once(async move { notices::explain_emptiness(&self).await.map(|()| None) });
        Ok(bundles.chain(end.try_filter_map(future::ok)).boxed())
    }

    /// The rows of each bundle.
    pub fn read(self: Arc<Self>, mut bundles: Bundles) -> Work {
        if self.is_remote {
            let run = self.clone();
            bundles = bundles
                .map_ok(move |bundle| {
                    SpawnedTask::spawn(run.clone().fetch(bundle)).map(|done| done.map_err(stopped)?)
                })
                .try_buffer_unordered(REMOTE_BUNDLES)
                .boxed();
        }
        bundles.map_ok(move |bundle| read::bundle(self.clone(), bundle)).boxed()
    }

    async fn list(self: Arc<Self>, partitions: Described<Partition>) -> Result<Progress> {
        let (spec, count) = (&self.spec, partitions.len() as u64);
        if self.listed.fetch_add(count, Ordering::Relaxed) + count > ATHENA_PARTITION_LIMIT && spec.context.strict {
            let message = format!(
                "Athena reads at most {ATHENA_PARTITION_LIMIT} partitions of `{}` in one scan",
                spec.table.name
            );
            return Err(Kind::HiveExceededPartitionLimit.error(message));
        }
        if !spec.table.partition_keys.is_empty() {
            spec.context.report.partitions_read.add(count);
        }
        if let Some(first) = partitions.entries.first() {
            self.first_folder.get_or_init(|| first.item.location.clone());
        }
        let portions = spec.list(&partitions.entries).await?;
        self.divide(partitions, portions).await
    }

    async fn list_more(self: Arc<Self>, (partition, rest): Begun) -> Result<Progress> {
        let portion = self.spec.context.storage.portion(rest).await?;
        let portion = self.spec.data_files(&partition.entries[0].item, portion).await?;
        self.divide(partition, vec![portion]).await
    }

    async fn divide(&self, partitions: Described<Partition>, portions: Vec<Portion>) -> Result<Progress> {
        let (mut listed, mut begun) = (Vec::new(), Vec::new());
        for (at, Portion { files, rest }) in portions.into_iter().enumerate() {
            listed.push(files);
            begun.extend(rest.into_iter().flat_map(Unlisted::halves).map(|rest| (partitions.copy_of(at), rest)));
        }
        self.files.fetch_add(listed.iter().map(|files| files.len() as u64).sum(), Ordering::Relaxed);
        Ok((self.bundle(self.spec.choose_files(partitions, listed, &self.excluded).await?)?, begun))
    }

    fn bundle(&self, files: Described<Listed>) -> Result<Vec<Bundle>> {
        let Pace { bundle: (most_files, most_bytes), part: (least, most), .. } = *self.pace();
        let most_files = if self.is_remote && self.cutoff.is_some() { 1 } else { most_files };
        let total: u64 = files.entries.iter().map(|entry| entry.item.file.size).sum();
        let part = (total / (4 * self.spec.context.threads.max(1) as u64)).clamp(least, most);
        let mut bundles: Vec<Bundle> = Vec::new();
        let mut bytes = 0;
        let mut last: Option<(Arc<Descriptor>, Arc<dyn Reader>)> = None;
        for (row, entry) in (0..).zip(files.entries) {
            let Listed { file, partition, .. } = &entry.item;
            let reader = match last.take().filter(|(descriptor, _)| Arc::ptr_eq(descriptor, &partition.descriptor)) {
                Some((_, reader)) => reader,
                None => self.reader(partition)?,
            };
            last = Some((partition.descriptor.clone(), reader.clone()));
            let length = if file.size > part && reader.can_split(file) {
                file.size.div_ceil(file.size.div_ceil(part))
            } else {
                file.size
            };
            for start in (0..file.size).step_by(length.max(1) as usize) {
                let split = Split {
                    entry: entry.clone(),
                    range: start..file.size.min(start + length),
                    reader: reader.clone(),
                    row,
                };
                bytes += length;
                match bundles.last_mut().filter(|open| open.splits.len() < most_files && bytes <= most_bytes) {
                    Some(open) => open.splits.push(split),
                    None => {
                        bundles.push(Bundle { splits: vec![split], values: files.values.clone() });
                        bytes = length;
                    }
                }
            }
        }
        Ok(bundles)
    }

    async fn fetch(self: Arc<Self>, mut bundle: Bundle) -> Result<Bundle> {
        let wanted = bundle.splits.iter_mut().filter(|split| !self.excludes(split.entry.rank));
        let small = wanted
            .map(|split| &mut split.entry.item.file)
            .filter(|file| file.is_remote() && file.size <= REMOTE.bundle.1);
        let mut fetches = Vec::new();
        for file in small {
            fetches.push(async move { file.clone().fetched().await.map(|fetched| *file = fetched) });
        }
        try_join_all(fetches).await?;
        Ok(bundle)
    }

    pub fn reader(&self, partition: &Partition) -> Result<Arc<dyn Reader>> {
        let mut readers = self.readers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(reader) = readers.get(&partition.descriptor) {
            return Ok(reader.clone());
        }
        let reader = self.spec.reader(&partition.descriptor).map_err(|error| self.spec.blame(error, partition))?;
        readers.insert(partition.descriptor.clone(), reader.clone());
        Ok(reader)
    }
}
