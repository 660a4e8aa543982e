//! Replaces each row's partition keys with the number of its destination.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupClustering;
use futures::{StreamExt, TryStreamExt, stream};

use super::destination::{Key, Places};
use crate::catalog::{NULL_PARTITION, Table};
use crate::error::{Kind, Result};
use crate::partition::bucket;
use crate::rows::Batches;
use crate::types::{Type, text};

/// The table's data columns, then the number.
pub(super) fn schema(table: &Table) -> SchemaRef {
    let types = table.descriptor.columns.iter().map(|column| column.ty.storage());
    anonymous(types.chain([DataType::UInt32]))
}

fn anonymous(types: impl Iterator<Item = DataType>) -> SchemaRef {
    Arc::new(Schema::new(types.enumerate().map(|(at, ty)| Field::new(format!("c{at}"), ty, true)).collect::<Vec<_>>()))
}

pub(super) fn route(batches: Batches, places: Arc<dyn Places>) -> Result<Batches> {
    let table = places.table();
    let bucket = table.descriptor.buckets.as_ref().map(|_| DataType::UInt32);
    let keys = anonymous(table.partition_keys.iter().map(|key| key.ty.storage()).chain(bucket));
    let groups = (!keys.fields().is_empty()).then(|| new_group_values(keys, &GroupClustering::None)).transpose()?;
    let router = Router { schema: schema(table), places, groups, numbers: Vec::new() };
    let batches = batches.try_filter(|batch| std::future::ready(batch.num_rows() > 0));
    let next = |(mut batches, mut router): (Batches, Router)| async move {
        let Some(batch) = batches.try_next().await? else { return Ok(None) };
        Ok(Some((router.route(batch).await?, (batches, router))))
    };
    Ok(stream::try_unfold((batches.boxed(), router), next).boxed())
}

struct Router {
    places: Arc<dyn Places>,
    schema: SchemaRef,
    /// The keys that this stream has met; absent if the table has neither partitions nor buckets.
    groups: Option<Box<dyn GroupValues>>,
    /// For each of them, its destination.
    numbers: Vec<u32>,
}

impl Router {
    async fn route(&mut self, batch: RecordBatch) -> Result<RecordBatch> {
        let table = self.places.table();
        let mut data = batch.columns().to_vec();
        let mut keys = data.split_off(table.descriptor.columns.len());
        let buckets = bucket::numbers(&table.descriptor, &data)?;
        keys.extend(buckets.clone().map(|buckets| Arc::new(buckets) as ArrayRef));
        let mut groups = vec![0; batch.num_rows()];
        if let Some(known) = &mut self.groups {
            known.intern(&keys, &mut groups)?;
        }

        let known = self.numbers.len();
        let mut first_rows = vec![0; self.groups.as_ref().map_or(1, |groups| groups.len()) - known];
        if !first_rows.is_empty() {
            for (row, group) in groups.iter().enumerate().filter(|(_, group)| **group >= known) {
                first_rows[group - known] = row;
            }
            let key = |&row: &usize| -> Result<Key> {
                let values =
                    keys.iter().zip(&table.partition_keys).map(|(values, key)| raw_value(values, &key.ty, row));
                Ok((values.collect::<Result<_>>()?, buckets.as_ref().map(|buckets| buckets.value(row))))
            };
            let new = first_rows.iter().map(key).collect::<Result<_>>()?;
            self.numbers.extend(self.places.number(new).await?);
        }
        data.push(Arc::new(UInt32Array::from_iter_values(groups.iter().map(|group| self.numbers[*group]))));
        Ok(RecordBatch::try_new(self.schema.clone(), data)?)
    }
}

/// A key's value as Hive spells it: without the zeros that end a fraction, and with empty text as NULL.
fn raw_value(values: &ArrayRef, ty: &Type, row: usize) -> Result<String> {
    let text = if values.is_null(row) { String::new() } else { text::value(values, ty, row)? };
    match ty {
        _ if text.is_empty() => Ok(NULL_PARTITION.to_owned()),
        _ if text == NULL_PARTITION => Err(Kind::HiveInvalidPartitionValue
            .error(format!("the partition value '{NULL_PARTITION}' would read back as NULL"))),
        Type::Decimal(_, 1..) | Type::Timestamp(1..) => Ok(text.trim_end_matches('0').trim_end_matches('.').to_owned()),
        _ => Ok(text),
    }
}
