//! A scan on a cluster. The client prunes and lists, and deals the files out in shares; a task reads one share.
//!
//! A scan that stops once it has enough rows is dealt a little at a time. What the tasks found goes into the client's
//! [`Cutoff`](super::order::Cutoff), which then decides, as it does on one machine, whether more has to be read.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::{Arc, PoisonError};

use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::physical_expr::utils::collect_columns;

use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt, stream};
use indexmap::IndexSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::Subject;
use super::described::{Entry, take_rows};
use super::exec::ScanExec;
use super::files::Listed;
use super::order::Top;
use super::spec::{Filter, Spec};
use super::splits::{Bundle, Bundles, Run, Split};
use crate::catalog::{Descriptor, Partition, Table};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::format::Wanted;
use crate::rows;
use crate::storage::ship::Sighting;

/// A share is about this large, unless there would be more of them than a number a core, or fewer than one.
const SHARE_BYTES: u64 = 64 << 20;
const MOST_SHARES_A_CORE: usize = 8;
/// Opening a file costs as much as reading this many bytes.
const OPENING_BYTES: u64 = 8 << 10;
/// A scan that stops early doubles up to this many bundles, and then grows faster, since it reads them all again.
const FEW_BUNDLES: usize = 8;

/// What every task of a scan is told.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reading {
    table: Arc<Table>,
    wanted: Vec<Wanted>,
    /// How many rows are wanted, and whether those that tie with them are too.
    top: Option<(usize, bool)>,
}

/// What one task reads.
#[derive(Serialize, Deserialize)]
pub(crate) struct Share {
    descriptors: Vec<Arc<Descriptor>>,
    bundles: Vec<Vec<Piece>>,
    /// Partition values and hidden columns, one row a piece.
    values: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Piece {
    file: Sighting,
    range: Range<u64>,
    descriptor: usize,
    partition: Vec<String>,
    rank: u64,
    fault: Option<Error>,
}

/// How many rows a task found in partitions of each rank.
pub(crate) type Found = Vec<(u64, usize)>;

/// Whether this scan's rows come from the catalog, which only the client has.
pub(crate) fn reads_catalog(plan: &dyn ExecutionPlan) -> bool {
    plan.downcast_ref::<ScanExec>().is_some_and(|scan| scan.spec.subject == Subject::Partitions)
}

/// Whether this is a scan that the run-time filter with this id could spare some partitions.
pub(crate) fn is_pruned_by(plan: &dyn ExecutionPlan, id: u64) -> bool {
    let Some(ScanExec { spec, .. }) = plan.downcast_ref::<ScanExec>() else { return false };
    let is_on_key = |filter: &&Filter| {
        collect_columns(filter).iter().any(|column| spec.partition_schema.index_of(column.name()).is_ok())
    };
    spec.dynamic.iter().filter(is_on_key).any(|filter| filter.expression_id() == Some(id))
}

/// The client's side of a scan: the files that it has listed so far.
pub(crate) struct Supply {
    run: Arc<Run>,
    total_partitions: Option<u64>,
    /// Made when first drawn on. By then, a join above has seen its other side.
    rest: Option<Bundles>,
    taken: Vec<Bundle>,
}

impl Supply {
    /// `None` for an operator that is no scan of files.
    pub fn of(plan: &dyn ExecutionPlan) -> Result<Option<Self>> {
        let Some(scan) = plan.downcast_ref::<ScanExec>().filter(|_| !reads_catalog(plan)) else { return Ok(None) };
        let run = Arc::new(Run::new(scan.spec.clone())?);
        Ok(Some(Self { run, total_partitions: scan.total_partitions, rest: None, taken: Vec::new() }))
    }

    /// With the filters that a reader may use to skip rows.
    pub fn reading(&self) -> (Reading, Vec<Filter>) {
        let Spec { table, wanted, top, row_filters, .. } = &*self.run.spec;
        let top = top.as_ref().map(|top| (top.rows, top.needs_ties));
        (Reading { table: table.clone(), wanted: wanted.clone(), top }, row_filters.clone())
    }

    pub fn stops_early(&self) -> bool {
        self.run.cutoff.is_some()
    }

    /// Lists all the files, or if the scan stops early, some more. Says whether there were any that matter.
    pub async fn draw(&mut self) -> Result<bool> {
        let had = self.taken.len();
        let enough = match had {
            _ if !self.stops_early() => usize::MAX,
            0..FEW_BUNDLES => 2 * had + 1,
            _ => FEW_BUNDLES * had,
        };
        let rest = match &mut self.rest {
            Some(rest) => rest,
            unstarted => {
                self.run.spec.context.report.partitions_total.add(self.total_partitions.unwrap_or(0));
                unstarted.insert(self.run.clone().bundles()?.fuse().boxed())
            }
        };
        while self.taken.len() < enough
            && let Some(mut bundle) = rest.try_next().await?
        {
            bundle.splits.retain(|split| !self.run.excludes(split.entry.rank));
            self.taken.extend(Some(bundle).filter(|bundle| !bundle.splits.is_empty()));
        }
        Ok(self.taken.len() > had)
    }

    /// Takes note of what the tasks found in all that has been drawn.
    pub fn note(&self, found: Found) {
        let Some(cutoff) = &self.run.cutoff else { return };
        *cutoff.found.lock().unwrap_or_else(PoisonError::into_inner) = Default::default();
        found.into_iter().for_each(|(rank, rows)| cutoff.note(rank, rows));
    }

    /// The size of what has been drawn.
    pub fn bytes(&self) -> u64 {
        self.taken.iter().map(cost).sum()
    }

    /// At least 1.
    pub fn share_count(&self, cores: usize) -> usize {
        let a_core = (self.bytes() / SHARE_BYTES).div_ceil(cores.max(1) as u64) as usize;
        (cores * a_core.clamp(1, MOST_SHARES_A_CORE)).min(self.taken.len()).max(1)
    }

    /// Deals the largest bundle first, each to the share that has least.
    pub fn shares(&self, cores: usize) -> Result<Vec<Share>> {
        let mut dealt = vec![Vec::new(); self.share_count(cores)];
        let mut loads: BinaryHeap<Reverse<(u64, usize)>> = (0..dealt.len()).map(|share| Reverse((0, share))).collect();
        for (size, at) in self.taken.iter().map(cost).zip(0..).sorted_by_key(|(size, _)| Reverse(*size)) {
            let Some(mut lightest) = loads.peek_mut() else { break };
            lightest.0.0 += size;
            dealt[lightest.0.1].push(at);
        }
        let in_order = |own: Vec<usize>| own.into_iter().sorted().map(|at| &self.taken[at]).collect_vec();
        dealt.into_iter().map(|own| self.share(&in_order(own))).collect()
    }

    fn share(&self, bundles: &[&Bundle]) -> Result<Share> {
        let mut descriptors = IndexSet::new();
        let mut last: Option<(&Arc<Descriptor>, usize)> = None;
        let (mut pieces, mut values) = (Vec::new(), Vec::new());
        for bundle in bundles {
            let mut own = Vec::new();
            for Split { entry: Entry { item, fault, rank }, range, .. } in &bundle.splits {
                let Partition { descriptor, values: partition, .. } = &*item.partition;
                let known = last.filter(|(last, _)| Arc::ptr_eq(last, descriptor)).map(|(_, at)| at);
                let at = known.unwrap_or_else(|| descriptors.insert_full(descriptor.clone()).0);
                last = Some((descriptor, at));
                let (file, range, partition) = (item.file.sighting(), range.clone(), partition.clone());
                own.push(Piece { file, range, descriptor: at, partition, rank: *rank, fault: fault.clone() });
            }
            pieces.push(own);
            values.push(take_rows(&bundle.values, bundle.splits.iter().map(|split| split.row).collect())?);
        }
        let values = rows::to_bytes(&concat_batches(&self.run.spec.file_schema, &values)?)?;
        Ok(Share { descriptors: descriptors.into_iter().collect(), bundles: pieces, values })
    }
}

fn cost(bundle: &Bundle) -> u64 {
    bundle.splits.iter().map(|split| OPENING_BYTES + split.range.end - split.range.start).sum()
}

/// A worker's side of a scan.
#[derive(Clone)]
pub(crate) struct Opened(Arc<Run>);

impl Opened {
    pub fn found(&self) -> Found {
        let found = self.0.cutoff.as_ref().map(|cutoff| cutoff.found.lock().unwrap_or_else(PoisonError::into_inner));
        found.map(|found| found.1.clone().into_iter().collect()).unwrap_or_default()
    }
}

impl Reading {
    /// The operator that reads a share, as one partition.
    pub fn open(
        self,
        output: SchemaRef,
        row_filters: Vec<Filter>,
        Share { descriptors, bundles, values }: Share,
        context: &Context,
    ) -> Result<(Arc<dyn ExecutionPlan>, Opened)> {
        let values = rows::from_bytes(&values)?;
        let spec = Spec {
            context: context.clone(),
            table: self.table,
            subject: Subject::Data,
            projection: None,
            output,
            wanted: self.wanted,
            hidden: Vec::new(),
            partition_schema: values.schema(),
            file_schema: values.schema(),
            sets: Vec::new(),
            partition_filters: Vec::new(),
            file_filters: Vec::new(),
            row_filters,
            dynamic: Vec::new(),
            top: self.top.map(|(rows, needs_ties)| Top { keys: Vec::new(), rows, needs_ties }),
            listed: Arc::default(),
        };
        let mut scan = ScanExec::new(spec, 1, None, None);
        let run = Arc::new(Run::new(scan.spec.clone())?);
        let (reader, mut rows) = (run.clone(), 0..);
        let mut split = move |Piece { file, range, descriptor, partition, rank, fault }| {
            let descriptor = descriptors.get(descriptor).ok_or_else(|| Error::internal("a file has no format"))?;
            let partition = Arc::new(Partition::new(partition, String::new(), Arc::clone(descriptor)));
            let (file, reader) = (reader.spec.context.storage.sighted(file)?, reader.reader(&partition)?);
            let entry = Entry { item: Listed { file, partition, bucket_by_place: None }, fault, rank };
            Ok(Split { entry, range, reader, row: rows.next().unwrap_or_default() })
        };
        let bundles = stream::iter(bundles).map(move |pieces| {
            Ok(Bundle { splits: pieces.into_iter().map(&mut split).collect::<Result<_>>()?, values: values.clone() })
        });
        scan.work = Arc::new(Mutex::new(Some(run.clone().read(bundles.boxed()).fuse().boxed())));
        Ok((Arc::new(scan), Opened(run)))
    }
}
