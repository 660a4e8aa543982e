//! Batches that keep alive little more than their own values, so that the memory limit can count them.
//!
//! Picking rows out of a column of text copies only pointers, into buffers that may hold far more.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, GenericByteViewArray, ListArray, RecordBatch, RecordBatchOptions, StructArray,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{ByteViewType, DataType};
use datafusion::error::Result;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::{ChildrenPropertiesMode, ExecutionPlan, ReplaceChildrenOptions};
use futures::StreamExt;
use itertools::Itertools;

use super::operator::Operator;

type Plan = Arc<dyn ExecutionPlan>;

/// The join that `node` is, holding compact rows. Dividing rows among threads leaves their text in buffers that are
/// mostly empty, and a join keeps all of one side.
pub(super) fn built_side(node: &Plan, join: &HashJoinExec) -> Result<Option<Plan>> {
    let has_text = join.left().schema().fields().iter().any(|field| !field.data_type().is_primitive());
    if !has_text || *join.partition_mode() != PartitionMode::Partitioned {
        return Ok(None);
    }
    let built = Operator::over(join.left(), ("Compact", "text".to_owned()), None, |task| {
        Ok(task.input.map(|batch| compacted(&batch?, &mut 0)).boxed())
    });
    let options = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Keep);
    node.clone().replace_children(vec![built, join.right().clone()], options).map(Some)
}

/// The same rows. About how many bytes they take is added to `size`.
pub(in crate::query) fn compacted(batch: &RecordBatch, size: &mut usize) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(|column| compact(column, size)).try_collect()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)
}

fn compact(array: &ArrayRef, size: &mut usize) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Utf8View => Arc::new(compact_views(array.as_string_view(), size)),
        DataType::BinaryView => Arc::new(compact_views(array.as_binary_view(), size)),
        DataType::List(item) => {
            let lists = array.as_list::<i32>();
            let (first, last) = (lists.offsets()[0] as usize, lists.offsets()[lists.len()] as usize);
            let items = compact(&lists.values().slice(first, last - first), size)?;
            *size += lists.len() * size_of::<i32>();
            let offsets = OffsetBuffer::from_lengths(lists.offsets().lengths());
            Arc::new(ListArray::try_new(item.clone(), offsets, items, lists.nulls().cloned())?)
        }
        DataType::Struct(fields) => {
            let columns = array.as_struct().columns().iter().map(|column| compact(column, size)).try_collect()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), columns, array.nulls().cloned(), array.len())?)
        }
        _ => {
            *size += array.to_data().get_slice_memory_size()?;
            array.clone()
        }
    })
}

fn compact_views<T: ByteViewType>(views: &GenericByteViewArray<T>, size: &mut usize) -> GenericByteViewArray<T> {
    let used = views.total_buffer_bytes_used();
    let kept: usize = views.data_buffers().iter().map(|buffer| buffer.capacity().max(buffer.len())).sum();
    let is_sparse = kept > 2 * used;
    *size += views.len() * size_of::<u128>() + if is_sparse { used } else { kept };
    if is_sparse { views.gc() } else { views.clone() }
}
