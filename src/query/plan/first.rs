//! What runs before a query does: its uncorrelated subqueries, which become constants and can then prune partitions,
//! and the relations that it reads twice but must compute only once.

use std::collections::{BTreeSet, HashMap};
use std::slice;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::ScalarValue;
use datafusion::datasource::MemTable;
use datafusion::execution::SessionState;
use datafusion::execution::memory_pool::MemoryConsumer;
use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};

use super::{Operators, Plan, finish};
use crate::error::{Kind, Result};
use crate::query::function::at_most_one;
use crate::query::lower::{Lowering, Missing};
use crate::query::ordered::compact::compacted;
use crate::query::relation::Relation;
use crate::query::scalar::Slot;

type Answers = Vec<Option<ScalarValue>>;

impl Plan {
    pub(super) fn no_answers(&self) -> Answers {
        vec![None; self.questions.len()]
    }

    /// The operators for these columns, after running all that they wait for.
    pub(super) fn prepared<'a>(
        &'a self,
        relation: &'a Relation,
        columns: &'a [Slot],
        answers: &'a mut Answers,
        state: &'a SessionState,
        cores: Option<usize>,
    ) -> BoxFuture<'a, Result<Operators>> {
        async move {
            let mut stored = HashMap::new();
            loop {
                let lowering = Lowering::new(self.context.now, answers).with_stored(stored.clone());
                let (plan, Missing { subqueries, rows }) = lowering.plan(relation, columns)?;
                if subqueries.is_empty() && rows.is_empty() {
                    return self.physical(plan, state).await;
                }
                for number in subqueries {
                    if answers[number].is_some() {
                        continue;
                    }
                    let (relation, value) = &self.questions[number];
                    let plan = self.prepared(relation, slice::from_ref(value), answers, state, cores).await?;
                    let found: Vec<_> = self.start(plan, answers, state, cores).await?.try_collect().await?;
                    answers[number] = Some(only_value(&found, value)?);
                }
                for (id, (relation, slots)) in rows {
                    let slots = Vec::from_iter(slots);
                    let plan = self.prepared(&relation, &slots, answers, state, cores).await?;
                    stored.insert(id, (slots, self.in_memory(plan, answers, state, cores).await?));
                }
            }
        }
        .boxed()
    }

    async fn in_memory(
        &self,
        plan: Operators,
        answers: &Answers,
        state: &SessionState,
        cores: Option<usize>,
    ) -> Result<Arc<MemTable>> {
        let memory = MemoryConsumer::new("stored rows").register(&self.context.runtime.memory_pool);
        let (schema, mut found) = (plan.schema(), Vec::new());
        let mut batches = self.start(plan, answers, state, cores).await?;
        while let Some(batch) = batches.try_next().await? {
            let mut size = 0;
            found.push(compacted(&batch, &mut size)?);
            memory.try_grow(size).map_err(|_| {
                Kind::ExceededMemoryLimit
                    .error("the rows that a correlated subquery reads need more memory than the limit")
                    .hint("raise --memory-limit, or write the subquery as a join")
            })?;
        }
        Ok(Arc::new(MemTable::try_new(schema, vec![found])?))
    }

    /// The operators of the query and of its subqueries, none of which has run.
    pub(super) async fn unanswered(&self, state: &SessionState) -> Result<Vec<(String, Operators)>> {
        let (mut plans, mut waiting) = (Vec::new(), BTreeSet::new());
        let mut next = Some((String::new(), &self.relation, &self.outputs[..]));
        while let Some((title, relation, columns)) = next {
            let (plan, missing) = Lowering::new(self.context.now, &[]).plan(relation, columns)?;
            plans.push((title, finish(self.physical(plan, state).await?)?));
            // Each subquery uses only earlier ones.
            waiting.extend(missing.subqueries);
            next = waiting.pop_last().map(|number| {
                let (relation, value) = &self.questions[number];
                (format!("$subquery({number}), which runs first:"), relation, slice::from_ref(value))
            });
        }
        plans[1..].reverse();
        Ok(plans)
    }
}

fn only_value(found: &[RecordBatch], value: &Slot) -> Result<ScalarValue> {
    at_most_one(found.iter().map(|batch| batch.num_rows() as i64).sum())?;
    Ok(match found.iter().find(|batch| batch.num_rows() > 0) {
        Some(batch) => ScalarValue::try_from_array(batch.column(0), 0)?,
        None => ScalarValue::try_new_null(&value.ty.storage())?,
    })
}
