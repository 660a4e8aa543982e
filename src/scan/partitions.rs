//! Chooses the partitions that a scan will read, from their values alone. A table without keys has one.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, StringViewArray};
use datafusion::physical_expr_common::physical_expr::snapshot_physical_expr;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::described::{Described, Entry};
use super::hidden::Hidden;
use super::spec::Spec;
use super::{Subject, sets};
use crate::catalog::{Partition, PartitionFilter, ValueSet, key_array};
use crate::error::Result;
use crate::partition;

pub(super) type Pages = BoxStream<'static, Result<Described<Partition>>>;

impl Spec {
    /// Fails if the filters do not give an injected key its values.
    pub async fn total_partitions(&self) -> Result<Option<u64>> {
        match &self.projection {
            Some(projection) => projection.count(&self.sets).map(Some),
            None if self.table.partition_keys.is_empty() => Ok(Some(0)),
            None => self.context.catalog.partition_count(&self.table).await,
        }
    }

    /// The sets, less what joins have ruled out by now.
    pub fn current_sets(&self) -> Result<Vec<ValueSet>> {
        let known = self.dynamic.iter().cloned().map(snapshot_physical_expr).collect::<Result<Vec<_>, _>>()?;
        let possible = sets::allowed(&self.table.partition_keys, &known);
        Ok(self.sets.iter().zip(&possible).map(|(set, possible)| set.intersect(possible)).collect())
    }

    /// The partitions that pass `filter` and the query's own filters on keys.
    pub fn partitions(self: &Arc<Self>, filter: PartitionFilter) -> Result<Pages> {
        let Self { table, context, .. } = &**self;
        let pages = match &self.projection {
            Some(projection) => {
                let storage = (self.subject == Subject::Data).then_some(&context.storage);
                projection.clone().partitions(&filter.sets, storage)?
            }
            None if table.partition_keys.is_empty() => {
                let whole = Partition::new(Vec::new(), table.location.clone(), table.descriptor.clone());
                stream::iter([Ok(vec![whole])]).boxed()
            }
            None if context.catalog.is_glue() => context.catalog.partitions_in_any_order(table, &filter),
            None => context.catalog.partitions(table, &filter),
        };
        let spec = self.clone();
        let choose = move |page| {
            let chosen = spec.describe(page).and_then(|page| page.retain(&spec.partition_filters));
            async move {
                // Many pages may go by without a survivor, and the query must stay open to Ctrl-C.
                tokio::task::consume_budget().await;
                Ok(Some(chosen?).filter(|page| page.len() > 0))
            }
        };
        Ok(pages.try_filter_map(choose).boxed())
    }

    fn describe(&self, partitions: Vec<Partition>) -> Result<Described<Partition>> {
        let keys = &self.table.partition_keys;
        let column = |(at, key): (usize, _)| {
            key_array(key, &mut partitions.iter().filter_map(|own| own.values.get(at).map(String::as_str)))
        };
        let mut columns: Vec<ArrayRef> = keys.iter().enumerate().map(column).collect::<Result<_>>()?;
        if self.hidden.contains(&Hidden::Partition) {
            let names = partitions.iter().map(|own| partition::name(keys, &own.values));
            columns.push(Arc::new(StringViewArray::from_iter_values(names)));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(partitions.len()));
        let values = RecordBatch::try_new_with_options(self.partition_schema.clone(), columns, &options)?;
        Ok(Described {
            entries: partitions.into_iter().map(|item| Entry { item, fault: None, rank: 0 }).collect(),
            values,
        })
    }
}
