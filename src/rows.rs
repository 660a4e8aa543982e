//! The result of a statement: typed columns and a stream of batches.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StringViewArray, make_array,
};
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::error::Result;
use crate::types::Type;
use crate::types::text::Printer;

/// Batches whose arrays have the [storage](Type::storage) of their columns' types.
pub type Batches = BoxStream<'static, Result<RecordBatch>>;

/// One column of a result. Two may share a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResultColumn {
    /// The heading, spelled as in the query.
    pub name: String,
    /// The type of its values.
    pub ty: Type,
}

/// Rows that are produced as they are read. Dropping them stops the work.
pub struct Rows {
    /// The columns, in order.
    pub columns: Vec<ResultColumn>,
    /// The values.
    pub batches: Batches,
}

impl Rows {
    /// Reads every row into memory, with each value as Athena prints it and `None` for NULL.
    pub async fn into_text(mut self) -> Result<Vec<Vec<Option<String>>>> {
        let mut rows = Vec::new();
        while let Some(batch) = self.batches.try_next().await? {
            let mut values = BatchText::new(&self.columns, &batch)?;
            for row in 0..batch.num_rows() {
                let texts = (0..self.columns.len()).map(|column| values.get(row, column).map(str::to_owned));
                rows.push(texts.collect());
            }
        }
        Ok(rows)
    }

    /// Rows that are already in memory, one array a column.
    pub(crate) fn from_arrays(columns: Vec<(&str, Type, ArrayRef)>) -> Result<Self> {
        let arrays = columns.iter().map(|(name, _, array)| (name, array.clone(), true));
        let batch = RecordBatch::try_from_iter_with_nullable(arrays)?;
        let columns = columns.into_iter().map(|(name, ty, _)| ResultColumn { name: name.to_owned(), ty }).collect();
        Ok(Self { columns, batches: stream::iter([Ok(batch)]).boxed() })
    }

    /// Rows of text, as SHOW and DESCRIBE give.
    pub(crate) fn from_text<const N: usize, S: AsRef<str>>(names: [&str; N], rows: &[[S; N]]) -> Result<Self> {
        let column = |at: usize| Arc::new(StringViewArray::from_iter_values(rows.iter().map(|row| &row[at]))) as _;
        Self::from_arrays(names.into_iter().enumerate().map(|(at, name)| (name, Type::VARCHAR, column(at))).collect())
    }
}

/// A batch in Arrow's stream format.
pub(crate) fn to_bytes(batch: &RecordBatch) -> Result<Vec<u8>> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
    writer.write(&compact(batch)?)?;
    Ok(writer.into_inner()?)
}

pub(crate) fn from_bytes(bytes: &[u8]) -> Result<RecordBatch> {
    let reader = StreamReader::try_new(bytes, None)?;
    Ok(concat_batches(&reader.schema(), &reader.collect::<Result<Vec<_>, _>>()?)?)
}

/// The same rows with no text but their own. A view may point into a whole block of a file, which Arrow would write.
pub(crate) fn compact(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(compact_array).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)
}

fn compact_array(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        nested if nested.is_nested() => {
            let data = array.to_data();
            let compacted = |child: &ArrayData| Ok(compact_array(&make_array(child.clone()))?.into_data());
            let children = data.child_data().iter().map(compacted).collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => array.clone(),
    })
}

/// The values of a batch as Athena prints them, through one buffer.
pub(crate) struct BatchText<'a> {
    printers: Vec<Printer<'a>>,
    buffer: String,
}

impl<'a> BatchText<'a> {
    pub(crate) fn new(columns: &'a [ResultColumn], batch: &'a RecordBatch) -> Result<Self> {
        let printers = batch.columns().iter().zip(columns).map(|(array, column)| Printer::new(array, &column.ty));
        Ok(Self { printers: printers.collect::<Result<_>>()?, buffer: String::new() })
    }

    /// `None` for NULL.
    pub(crate) fn get(&mut self, row: usize, column: usize) -> Option<&str> {
        let printer = &self.printers[column];
        if printer.is_null(row) {
            return None;
        }
        self.buffer.clear();
        printer.write(&mut self.buffer, row);
        Some(&self.buffer)
    }
}
