//! Cuts a plan into stages, within which a task needs nothing of any other task.
//!
//! Cuts fall where DataFusion moves rows between partitions, at unions, and under the build side of a join.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::JoinType;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{Column, DynamicFilterPhysicalExpr, lit};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::filter::{FilterExec, FilterExecBuilder};
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, PartitionMode};
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::union::{InterleaveExec, UnionExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning, replace_children_if_necessary};
use serde::{Deserialize, Serialize};

use super::program::{Leaf, program};
use super::{MAX_MESSAGE_BYTES, Operators, encode, partitions};
use crate::error::{Error, Kind, Result};
use crate::query::ship::shuffle_parts;
use crate::rows;
use crate::scan::ship::{Share, Supply, reads_catalog};
use crate::write::ship::WriteExec;

/// One task writes what comes of less input than this, since more would only make small files.
const SMALL_WRITE_BYTES: u64 = 16 << 20;

/// Every task is sent a stub for each branch of its union, and protobuf reads only so many unions within each other.
const MAX_BRANCHES: usize = 500;
const MAX_NESTED_UNIONS: usize = 20;

/// The number of a stage, and one of its partitions.
pub(super) type TaskId = (usize, usize);

#[derive(Serialize, Deserialize)]
pub(super) struct Stage {
    pub orders: Orders,
    /// An encoded [`Ticket`] for each task.
    pub tickets: Vec<Vec<u8>>,
    pub inputs: Vec<Input>,
}

/// What all the tasks of a stage are told.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Orders {
    /// The columns of its rows, as an empty batch.
    pub columns: Vec<u8>,
    pub setting: Vec<u8>,
    pub program: Vec<u8>,
    /// For each input, whether every task reads all of it.
    pub whole: Vec<bool>,
}

/// What one task is told.
#[derive(Serialize, Deserialize)]
pub(super) struct Ticket {
    pub task: TaskId,
    /// By the number of the scan.
    pub shares: Vec<(usize, Share)>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Input {
    /// Every task reads every partition.
    Whole(Stage),
    /// The rows are divided among the tasks by the columns at these places.
    Hashed(Stage, Vec<usize>),
    /// Each task runs one partition of one of these, with no shuffle between.
    Union(Vec<Stage>),
}

/// The scans of a statement's plan, each with the operator that it stands for.
pub(super) type Scans = [(Operators, Supply)];

pub(super) fn cut(plan: &Operators, scans: &Scans, cores: usize, setting: &[u8]) -> Result<Stage> {
    let mut cutter = Cutter { scans, cores, setting, stages: 0, unions: 0, scanned: 0, bytes: 0 };
    let spread = plan.clone().transform_up(|node| Ok(Transformed::yes(cutter.spread(node)?)))?;
    let stage = cutter.stage(spread.data)?;
    if cutter.bytes > MAX_MESSAGE_BYTES - (1 << 20) {
        return Err(Kind::QueryTextTooLarge
            .error(format!("the plan and the names of its files take more than {} MiB", MAX_MESSAGE_BYTES >> 20))
            .hint("read fewer partitions at once, or compact small files"));
    }
    Ok(stage)
}

struct Cutter<'a> {
    scans: &'a Scans,
    cores: usize,
    setting: &'a [u8],
    stages: usize,
    /// How many unions are above the present node.
    unions: usize,
    /// The size of the files met so far.
    scanned: u64,
    /// The size of the stages cut so far.
    bytes: usize,
}

/// What the stage being cut reads.
#[derive(Default)]
struct Sources {
    inputs: Vec<Input>,
    scans: Vec<usize>,
}

impl Sources {
    fn add(&mut self, input: Input, like: &Operators) -> Result<Operators> {
        self.inputs.push(input);
        Leaf::input(self.inputs.len() - 1, like)
    }
}

impl Cutter<'_> {
    /// Gives a scan a partition for each share, and frees the plan of what partitions would share in one process.
    fn spread(&mut self, node: Operators) -> Result<Operators> {
        let parts = shuffle_parts(self.cores);
        let scan = self.scans.iter().enumerate().find(|(_, (scan, _))| Arc::ptr_eq(scan, &node));
        if let Some((number, (_, supply))) = scan {
            self.scanned += supply.bytes();
            return Leaf::scan(number, supply, supply.share_count(self.cores), &node);
        }
        if let Some(filter) = node.downcast_ref::<FilterExec>() {
            // A filter that is filled in at run time only spares work.
            let fixed = filter.predicate().clone().transform_down(|test| {
                Ok(if test.is::<DynamicFilterPhysicalExpr>() {
                    Transformed::yes(lit(true))
                } else {
                    Transformed::no(test)
                })
            })?;
            return Ok(Arc::new(FilterExecBuilder::from(filter).with_predicate(fixed.data).build()?));
        }
        if let Some(join) = node.downcast_ref::<HashJoinExec>() {
            let fresh = join.builder().reset_state();
            let is_shared = *join.partition_mode() == PartitionMode::CollectLeft && partitions(&node) > 1;
            if !is_shared || !emits_build_side(*join.join_type()) {
                return Ok(fresh.build_exec()?);
            }
            let (left, right): (Vec<_>, Vec<_>) = join.on().iter().cloned().unzip();
            let hashed = |input: &Operators, keys| {
                RepartitionExec::try_new(input.clone(), Partitioning::Hash(keys, parts))
                    .map(|it| Arc::new(it) as Operators)
            };
            let inputs =
                vec![hashed(gathered_from(join.left()).unwrap_or(join.left()), left)?, hashed(join.right(), right)?];
            return Ok(fresh
                .with_partition_mode(PartitionMode::Partitioned)
                .with_new_children(inputs)?
                .build_exec()?);
        }
        if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>()
            && emits_build_side(*join.join_type())
            && partitions(&node) > 1
        {
            let inputs = vec![join.left().clone(), Arc::new(CoalescePartitionsExec::new(join.right().clone()))];
            return Ok(replace_children_if_necessary(node, inputs)?);
        }
        match node.downcast_ref::<WriteExec>() {
            Some(write) => write.gathered(self.scanned < SMALL_WRITE_BYTES, parts),
            // Only a plan that is being tried out still has these.
            None if reads_catalog(node.as_ref()) => Ok(Arc::new(EmptyExec::new(node.schema()))),
            None => Ok(node),
        }
    }

    fn stage(&mut self, plan: Operators) -> Result<Stage> {
        let (number, mut sources) = (self.stages, Sources::default());
        self.stages += 1;
        // Ballista sends the types of its rows in the same way.
        program(Arc::new(EmptyExec::new(plan.schema())))?;
        let mut tickets: Vec<_> =
            (0..partitions(&plan)).map(|part| Ticket { task: (number, part), shares: Vec::new() }).collect();
        let orders = Orders {
            columns: rows::to_bytes(&RecordBatch::new_empty(plan.schema()))?,
            setting: self.setting.to_vec(),
            program: program(self.within(plan, &mut sources)?)?,
            whole: sources.inputs.iter().map(|input| matches!(input, Input::Whole(_))).collect(),
        };
        for scan in sources.scans {
            let shares = self.scans[scan].1.shares(self.cores)?;
            if shares.len() != tickets.len() {
                return Err(Error::internal("a scan does not fit its stage"));
            }
            tickets.iter_mut().zip(shares).for_each(|(ticket, share)| ticket.shares.push((scan, share)));
        }
        let tickets: Vec<_> = tickets.iter().map(encode).collect::<Result<_>>()?;
        self.bytes += [&orders.setting, &orders.program].into_iter().chain(&tickets).map(Vec::len).sum::<usize>();
        Ok(Stage { orders, tickets, inputs: sources.inputs })
    }

    /// The part of a plan that runs in the present stage, whose partitions are this node's.
    fn within(&mut self, node: Operators, sources: &mut Sources) -> Result<Operators> {
        if let Some(leaf) = node.downcast_ref::<Leaf>() {
            sources.scans.extend(leaf.scan);
            return Ok(node);
        }
        if let Some(repartition) = node.downcast_ref::<RepartitionExec>() {
            return self.shuffled(repartition, &node, sources);
        }
        if node.is::<UnionExec>() {
            return sources.add(self.union(&node)?, &node);
        }
        let (own, gathers) =
            (partitions(&node), node.is::<CoalescePartitionsExec>() || node.is::<SortPreservingMergeExec>());
        let unsupported = || Error::unsupported(format_args!("dividing its {} among workers", node.name()));
        if node.children().is_empty() && own > 1 && !node.is::<EmptyExec>() {
            return Err(unsupported());
        }
        let mut children = Vec::new();
        for child in node.children() {
            children.push(match (partitions(child), gathered_from(child)) {
                (count, _) if count == own => self.within(child.clone(), sources)?,
                (1, Some(parts)) => Arc::new(CoalescePartitionsExec::new(self.whole(parts, sources)?)),
                (count, _) if count == 1 || gathers => self.whole(child, sources)?,
                _ => return Err(unsupported()),
            });
        }
        if node.is::<InterleaveExec>() {
            // The same in a task, which has one partition of each and no longer knows how they were hashed.
            return Ok(Arc::new(CoalescePartitionsExec::new(UnionExec::try_new(children)?)));
        }
        Ok(replace_children_if_necessary(node, children)?)
    }

    fn union(&mut self, node: &Operators) -> Result<Input> {
        if node.children().len() > MAX_BRANCHES || self.unions == MAX_NESTED_UNIONS {
            return Err(Error::unsupported("sending so large a union to a worker"));
        }
        self.unions += 1;
        let branches = node.children().into_iter().map(|branch| self.stage(branch.clone())).collect::<Result<_>>()?;
        self.unions -= 1;
        Ok(Input::Union(branches))
    }

    fn whole(&mut self, plan: &Operators, sources: &mut Sources) -> Result<Operators> {
        sources.add(Input::Whole(self.stage(plan.clone())?), plan)
    }

    /// Ballista hashes plain columns: the stage below adds any key that is more, and this one drops it again.
    fn shuffled(&mut self, step: &RepartitionExec, node: &Operators, sources: &mut Sources) -> Result<Operators> {
        let Partitioning::Hash(keys, _) = step.partitioning() else {
            return Err(Error::unsupported("dealing rows out to workers in turn"));
        };
        let own = columns(node);
        let (mut sent, mut places) = (own.clone(), Vec::new());
        for key in keys {
            places.push(key.downcast_ref::<Column>().map_or(sent.len(), Column::index));
            if !key.is::<Column>() {
                sent.push(ProjectionExpr::new(key.clone(), format!("$key{}", sent.len())));
            }
        }
        let mut rows = if sent.len() == own.len() {
            sources.add(Input::Hashed(self.stage(step.input().clone())?, places), node)?
        } else {
            let keyed: Operators = Arc::new(ProjectionExec::try_new(sent, step.input().clone())?);
            let like: Operators = Arc::new(EmptyExec::new(keyed.schema()).with_partitions(partitions(node)));
            let received = sources.add(Input::Hashed(self.stage(keyed)?, places), &like)?;
            Arc::new(ProjectionExec::try_new(own, received)?)
        };
        // In one process, the rows of a single partition stay in order as they are divided.
        if let Some(order) = node.output_ordering() {
            rows = Arc::new(SortExec::new(order.clone(), rows).with_preserve_partitioning(true));
        }
        Ok(rows)
    }
}

fn columns(plan: &Operators) -> Vec<ProjectionExpr> {
    let column = |at, name: &str| ProjectionExpr::new(Arc::new(Column::new(name, at)) as Arc<dyn PhysicalExpr>, name);
    plan.schema().fields().iter().enumerate().map(|(at, field)| column(at, field.name())).collect()
}

/// The input of a step that only puts partitions together.
pub(super) fn gathered_from(plan: &Operators) -> Option<&Operators> {
    plan.downcast_ref::<CoalescePartitionsExec>().filter(|step| step.fetch().is_none()).map(|step| step.input())
}

/// Whether a join has to know of every match of a build row before it can give that row, or leave it out.
fn emits_build_side(kind: JoinType) -> bool {
    matches!(kind, JoinType::Left | JoinType::Full | JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark)
}
