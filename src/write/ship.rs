//! A write on a cluster. Tasks make the files; the client says where they go, and commits them.
//!
//! Each attempt at a task names its files differently, and gives their names as its rows. The scheduler keeps the rows
//! of one attempt a task, so the client knows which files count, and removes the others before it commits. An attempt
//! asks the client before it finishes a file and as it ends, and removes its own files unless it is answered.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, PoisonError};

use async_trait::async_trait;
use datafusion::arrow::array::{AsArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result as PlanResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties,
};
use futures::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use uuid::Uuid;

use super::destination::{self, Destination, Destinations, Key, Places};
use super::{journal, write_streams};
use crate::catalog::{Descriptor, Table};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::format::Writer;
use crate::query::Plan;
use crate::storage::Location;

type Operators = Arc<dyn ExecutionPlan>;

/// What every task of a write is told.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Writing {
    table: Arc<Table>,
    id: String,
    is_ordered: bool,
}

/// An attempt asks where the rows of some keys go. With no keys, it only asks whether it is still wanted.
#[derive(Serialize, Deserialize)]
pub(crate) struct Question {
    attempt: String,
    keys: Vec<Key>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Answer {
    descriptors: Vec<Arc<Descriptor>>,
    /// For each key, its folder and its place in `descriptors`.
    folders: Vec<(Location, usize)>,
}

/// The client of a write, or the way to it.
#[async_trait]
pub(crate) trait Client: Send + Sync {
    async fn ask(&self, question: Question) -> Result<Answer>;
}

struct Coordinator {
    destinations: Arc<Destinations>,
    /// The attempts that may have made a file.
    attempts: Mutex<HashSet<String>>,
}

#[async_trait]
impl Client for Coordinator {
    async fn ask(&self, Question { attempt, keys }: Question) -> Result<Answer> {
        if keys.is_empty() {
            return Ok(Answer::default());
        }
        self.attempts.lock().await.insert(attempt);
        let numbers = self.destinations.number(keys).await?;
        let (descriptors, writers): (_, Vec<_>) =
            self.destinations.known.lock().await.writers.clone().into_iter().unzip();
        let mut folders = Vec::new();
        for number in numbers {
            let Destination { folder, writer, .. } = self.destinations.get(number as usize).await?;
            let at = writers.iter().position(|known| Arc::ptr_eq(known, &writer));
            folders.push((folder, at.ok_or_else(|| Error::internal("a partition has no format"))?));
        }
        Ok(Answer { descriptors, folders })
    }
}

/// Gives the finished files, which are not yet published. No other file of this write is left.
pub(super) async fn write_on_workers(plan: Plan, destinations: Arc<Destinations>) -> Result<Vec<Location>> {
    let Destinations { table, journal, context, purpose, known, .. } = &*destinations;
    let coordinator = Arc::new(Coordinator { destinations: destinations.clone(), attempts: Mutex::default() });
    let write = |input: Operators| {
        let is_ordered = purpose.keeps_order(input.output_partitioning().partition_count());
        let writing = Writing { table: table.clone(), id: journal.id.to_string(), is_ordered };
        WriteExec::over(input, writing, coordinator.clone(), context.clone())
    };
    let rows: Vec<_> = plan.rows_through(write).await?.try_collect().await?;
    let texts = |column: usize| rows.iter().flat_map(move |rows| rows.column(column).as_string::<i32>()).flatten();
    let files: Vec<_> = texts(0).map(Location::parse).try_collect()?;
    if coordinator.attempts.lock().await.len() > texts(1).unique().count() {
        journal::remove_files(journal.id, &files.iter().map(Location::name).collect(), context).await?;
        let folders: HashSet<_> = files.iter().filter_map(Location::parent).collect();
        let has_file = |location: &str| Location::parse(location).is_ok_and(|folder| folders.contains(&folder));
        known.lock().await.to_register.retain(|partition| has_file(&partition.location));
    }
    Ok(files)
}

/// The places of one attempt.
struct Attempt {
    /// The write's id, then its own.
    name: String,
    table: Arc<Table>,
    client: Arc<dyn Client>,
    context: Context,
    known: Mutex<Known>,
    /// The files that go with it when it is dropped.
    unclaimed: std::sync::Mutex<Vec<Location>>,
}

#[derive(Default)]
struct Known {
    keys: IndexMap<Key, Destination>,
    writers: HashMap<Arc<Descriptor>, Arc<dyn Writer>>,
}

#[async_trait]
impl Places for Attempt {
    fn table(&self) -> &Table {
        &self.table
    }

    fn context(&self) -> &Context {
        &self.context
    }

    /// An attempt has one stream, which asks about each key once.
    async fn number(&self, keys: Vec<Key>) -> Result<Vec<u32>> {
        let question = Question { attempt: self.name.clone(), keys: keys.clone() };
        let Answer { descriptors, folders } = self.client.ask(question).await?;
        let (known, mut numbers) = (&mut *self.known.lock().await, Vec::new());
        for (key, (folder, at)) in keys.into_iter().zip(folders) {
            let descriptor = descriptors.get(at).ok_or_else(|| Error::internal("a partition has no format"))?;
            let writer = match known.writers.get(descriptor) {
                Some(writer) => writer.clone(),
                None => destination::writer(&self.table, descriptor.clone())?,
            };
            known.writers.insert(descriptor.clone(), writer.clone());
            let destination = Destination { folder, writer, bucket: key.1 };
            numbers.push(known.keys.insert_full(key, destination).0 as u32);
        }
        Ok(numbers)
    }

    async fn get(&self, number: usize) -> Result<Destination> {
        let found = self.known.lock().await.keys.get_index(number).map(|(_, found)| found.clone());
        found.ok_or_else(|| Error::internal("no such destination"))
    }

    fn new_file(&self, folder: &Location, name: &dyn Fn(&str) -> String) -> Location {
        let location = folder.join(&name(&self.name));
        self.unclaimed.lock().unwrap_or_else(PoisonError::into_inner).push(location.clone());
        location
    }

    async fn may_finish(&self) -> Result<()> {
        self.client.ask(Question { attempt: self.name.clone(), keys: Vec::new() }).await.map(drop)
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        let files = std::mem::take(self.unclaimed.get_mut().unwrap_or_else(PoisonError::into_inner));
        let (storage, Ok(runtime)) = (self.context.storage.clone(), Handle::try_current()) else { return };
        runtime.spawn(async move {
            for file in files {
                // The client removes what it finds too, and reports what it cannot.
                let _ = storage.delete(&file).await;
            }
        });
    }
}

/// Writes each partition of its input, and gives a row for each file: its location, and the attempt that made it.
#[derive(Clone)]
pub(crate) struct WriteExec {
    pub writing: Writing,
    pub client: Arc<dyn Client>,
    input: Operators,
    context: Context,
    properties: Arc<PlanProperties>,
}

impl WriteExec {
    pub fn over(input: Operators, writing: Writing, client: Arc<dyn Client>, context: Context) -> Operators {
        let schema = Schema::new(["file", "attempt"].map(|name| Field::new(name, DataType::Utf8, false)).to_vec());
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::new(schema)),
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
            EmissionType::Final,
            Boundedness::Bounded,
        );
        Arc::new(Self { writing, client, input, context, properties: Arc::new(properties) })
    }

    /// The same write, with its rows moved so that tasks do not make more files than one machine would.
    pub fn gathered(&self, is_small: bool, parts: usize) -> Result<Operators> {
        let (table, schema, input) = (&self.writing.table, self.input.schema(), self.input.clone());
        let is_bucketed = table.descriptor.buckets.is_some();
        let key = |at: usize| Arc::new(Column::new(schema.field(at).name(), at)) as Arc<dyn PhysicalExpr>;
        let mut keys = (table.descriptor.columns.len()..schema.fields().len()).map(key).collect_vec();
        keys.retain(|key| self.input.equivalence_properties().is_expr_constant(key).is_none());
        let input: Operators = match input.output_partitioning().partition_count() {
            1 => input,
            _ if is_small || (keys.is_empty() && is_bucketed) => Arc::new(CoalescePartitionsExec::new(input)),
            _ if keys.is_empty() => input,
            _ => Arc::new(RepartitionExec::try_new(input, Partitioning::Hash(keys, parts))?),
        };
        Ok(Self::over(input, self.writing.clone(), self.client.clone(), self.context.clone()))
    }

    async fn write(self, rows: SendableRecordBatchStream) -> Result<RecordBatch> {
        let attempt = Arc::new(Attempt {
            name: format!("{}-{:016x}", self.writing.id, Uuid::new_v4().as_u64_pair().1),
            table: self.writing.table,
            client: self.client,
            context: self.context,
            known: Mutex::default(),
            unclaimed: std::sync::Mutex::default(),
        });
        let rows = rows.map_err(Error::from).boxed();
        let files = write_streams(vec![rows], self.writing.is_ordered, attempt.clone()).await?;
        attempt.may_finish().await?;
        attempt.unclaimed.lock().unwrap_or_else(PoisonError::into_inner).clear();
        let locations = StringArray::from_iter_values(files.iter().map(Location::as_str));
        let attempts = StringArray::from_iter_values(files.iter().map(|_| &attempt.name));
        let schema = self.properties.eq_properties.schema().clone();
        Ok(RecordBatch::try_new(schema, vec![Arc::new(locations), Arc::new(attempts)])?)
    }
}

impl fmt::Debug for WriteExec {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Write {}", self.writing.table.name)
    }
}

impl DisplayAs for WriteExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

impl ExecutionPlan for WriteExec {
    fn name(&self) -> &str {
        "Write"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Operators> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Operators>) -> PlanResult<Operators> {
        let Self { writing, client, input, context, .. } = Arc::unwrap_or_clone(self);
        Ok(Self::over(inputs.pop().unwrap_or(input), writing, client, context))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> PlanResult<TreeNodeRecursion>,
    ) -> PlanResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, part: usize, context: Arc<TaskContext>) -> PlanResult<SendableRecordBatchStream> {
        let files = stream::once(self.clone().write(self.input.execute(part, context)?));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), files.map_err(Into::into))))
    }
}
