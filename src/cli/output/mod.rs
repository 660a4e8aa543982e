//! Prints rows as they arrive, in each of the formats. Batches are turned into text on several threads at once.

mod json;
mod lines;
mod table;

use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use futures::future::ready;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use tokio::task::JoinError;
use tokio::time::{Instant, timeout_at};

use super::terminal::printable;
use crate::error::{Error, Result};
use crate::rows::{Batches, ResultColumn, Rows};

/// How long rows past the cap are counted before the query is stopped.
const COUNTING_TIME: Duration = Duration::from_secs(1);

/// So few rows are printed sooner than another thread wakes.
const FEW_ROWS: usize = 32;

/// The headings of results that are a document, one line a row. A frame would only get in the way of copying them.
const DOCUMENTS: [&str; 3] = ["createtab_stmt", "create view", "Query Plan"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    Table,
    Vertical,
    Csv,
    Tsv,
    Json,
    Jsonl,
    Markdown,
}

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub format: Format,
    pub escape_formulas: bool,
    /// Absent for a pipe or a file, which get every row in full.
    pub screen: Option<Screen>,
    pub threads: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Screen {
    pub width: usize,
    pub max_rows: usize,
}

/// Takes whole lines of output.
pub(super) type Sink<'a> = &'a mut dyn FnMut(&str) -> Result<()>;

/// How much of a result there was, and how much of it was left out.
#[derive(Default)]
pub(super) struct Printed {
    pub rows: u64,
    pub hidden_rows: u64,
    pub hidden_columns: usize,
    /// The query was stopped, so it has at least `rows` rows.
    pub stopped: bool,
}

pub(super) async fn print(mut rows: Rows, layout: Layout, sink: Sink<'_>) -> Result<Printed> {
    let mut printed = Printed::default();
    let is_document = matches!(&rows.columns[..], [only] if DOCUMENTS.contains(&only.name.as_str()));
    if let (Some(screen), Format::Table | Format::Vertical, false) = (layout.screen, layout.format, is_document) {
        let shown = cap(rows.batches, screen.max_rows, &mut printed).await?;
        rows.batches = stream::iter(shown).map(Ok).boxed();
    }
    let shown = match layout.format {
        Format::Table if !is_document => table::print(rows, layout, sink, &mut printed.hidden_columns).await?,
        _ => print_lines(rows, layout, sink).await?,
    };
    printed.rows = shown + printed.hidden_rows;
    Ok(printed)
}

/// The first rows. The rest are counted, if that is quick.
async fn cap(mut batches: Batches, mut room: usize, printed: &mut Printed) -> Result<Vec<RecordBatch>> {
    let mut shown = Vec::new();
    while printed.hidden_rows == 0 {
        let Some(batch) = batches.try_next().await? else { return Ok(shown) };
        let taken = batch.num_rows().min(room);
        room -= taken;
        printed.hidden_rows = (batch.num_rows() - taken) as u64;
        shown.push(batch.slice(0, taken));
    }
    let deadline = Instant::now() + COUNTING_TIME;
    while Instant::now() < deadline
        && let Ok(next) = timeout_at(deadline, batches.try_next()).await
    {
        let Some(batch) = next? else { return Ok(shown) };
        printed.hidden_rows += batch.num_rows() as u64;
    }
    printed.stopped = true;
    Ok(shown)
}

/// Prints a format whose rows do not depend on each other, and gives their number.
async fn print_lines(rows: Rows, layout: Layout, sink: Sink<'_>) -> Result<u64> {
    let mut sink = |text: &str| if layout.screen.is_some() { sink(&printable(text)) } else { sink(text) };
    // The heading waits for the first rows, so that a query that fails at once prints nothing.
    let mut heading = Some(lines::heading(&rows.columns, layout));
    let mut chunks = convert(rows, layout.threads, move |columns, batch, before| {
        Ok((lines::rows(columns, batch, before, layout)?, batch.num_rows() as u64))
    });
    let mut count = 0;
    while let Some((text, rows)) = chunks.try_next().await? {
        heading.take().map_or(Ok(()), |heading| sink(&heading))?;
        sink(&text)?;
        count += rows;
    }
    sink(&(heading.unwrap_or_default() + lines::ending(layout.format)))?;
    Ok(count)
}

/// Applies `work` to each batch and the number of rows before it, on up to `threads` threads, keeping the order.
fn convert<T: Send + 'static>(
    rows: Rows,
    threads: usize,
    work: impl Fn(&[ResultColumn], &RecordBatch, u64) -> Result<T> + Copy + Send + 'static,
) -> BoxStream<'static, Result<T>> {
    let columns: Arc<[ResultColumn]> = rows.columns.into();
    let mut seen = 0;
    let start = move |batch: Result<RecordBatch>| {
        let (columns, before) = (columns.clone(), seen);
        seen += batch.as_ref().map_or(0, |batch| batch.num_rows() as u64);
        let is_small = batch.as_ref().is_ok_and(|batch| batch.num_rows() <= FEW_ROWS);
        let work = move || work(&columns, &batch?, before);
        if is_small {
            return ready(work()).left_future();
        }
        let failed = |cause: JoinError| Err(Error::internal("cannot print a value").caused_by(cause));
        tokio::task::spawn_blocking(work).map(move |done| done.unwrap_or_else(failed)).right_future()
    };
    rows.batches.map(start).buffered(threads).boxed()
}
