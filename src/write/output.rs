//! The files that are open during one pass.
//!
//! A destination has one file at a time, unless it takes so large a share of the rows that one core could not keep up.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, PoisonError};

use datafusion::arrow::array::RecordBatch;
use tokio::sync::{Mutex, MutexGuard, OnceCell};
use tokio::task::JoinSet;

use super::destination::{Destination, Places};
use crate::error::{Error, Result};
use crate::format::Encoder;
use crate::storage::{Location, NewFile};

/// A file ends once it is this large, except a bucket's, which has to be the only one.
const FILE_BYTES: usize = 256 << 20;
/// A destination may have one more file open for each of these that it has taken.
const ROWS_FOR_ANOTHER_FILE: usize = 128 << 10;
/// Past this much in all, an encoder that holds a good row group passes it on. With sorted input it would otherwise
/// wait for the end, and memory that is used again is faster than fresh.
const AMPLE_BYTES: usize = 64 << 20;
const GOOD_GROUP_BYTES: usize = 4 << 20;
/// Encoded bytes are passed on in pieces of at least this size.
const PIECE_BYTES: usize = 64 << 10;

pub(super) struct Outputs {
    places: Arc<dyn Places>,
    first: usize,
    outputs: Vec<Output>,
    rows: AtomicUsize,
    /// The memory that the encoders hold, and how much they may.
    buffered: AtomicUsize,
    memory: usize,
    finished: Mutex<Vec<Location>>,
}

struct Output {
    destination: OnceCell<Destination>,
    slots: Vec<Mutex<Option<OpenFile>>>,
    rows: AtomicUsize,
    files: AtomicUsize,
}

impl Outputs {
    pub(super) fn new(numbers: Range<usize>, memory: usize, places: Arc<dyn Places>) -> Self {
        let slots = if places.table().descriptor.buckets.is_some() { 1 } else { places.context().threads };
        let output = |_| Output {
            destination: OnceCell::new(),
            slots: (0..slots).map(|_| Mutex::new(None)).collect(),
            rows: 0.into(),
            files: 0.into(),
        };
        let (first, outputs) = (numbers.start, numbers.map(output).collect());
        Self { places, first, outputs, rows: 0.into(), buffered: 0.into(), memory, finished: Mutex::default() }
    }

    /// Adds rows to the destination at this place among the open ones.
    pub(super) async fn write(&self, at: usize, batch: &RecordBatch) -> Result<()> {
        let output = &self.outputs[at];
        let destination = output.destination.get_or_try_init(|| self.places.get(self.first + at)).await?;
        let mut slot = self.slot(output, batch.num_rows()).await;
        let file = match &mut *slot {
            Some(file) => file,
            vacant => vacant.insert(self.create(at, destination, output.files.fetch_add(1, Relaxed)).await?),
        };
        file.encoder.write(batch)?;
        self.pass_on(file).await?;
        self.places.context().report.rows_written.add(batch.num_rows() as u64);
        if let Some(full) = slot.take_if(|file| file.size >= FILE_BYTES && destination.bucket.is_none()) {
            self.buffered.fetch_sub(full.buffered, Relaxed);
            let location = full.finish().await?;
            self.finished.lock().await.push(location);
        }
        drop(slot);
        match self.buffered.load(Relaxed) {
            buffered if buffered > self.memory => self.release_largest(0).await,
            buffered if buffered > AMPLE_BYTES => self.release_largest(GOOD_GROUP_BYTES).await,
            _ => Ok(()),
        }
    }

    async fn slot<'a>(&self, output: &'a Output, rows: usize) -> MutexGuard<'a, Option<OpenFile>> {
        let (own, all) = (output.rows.fetch_add(rows, Relaxed) + rows, self.rows.fetch_add(rows, Relaxed) + rows);
        let share = (output.slots.len() * own).div_ceil(all).min(1 + own / ROWS_FOR_ANOTHER_FILE);
        match output.slots.iter().take(share).find_map(|slot| slot.try_lock().ok()) {
            Some(free) => free,
            None => output.slots[0].lock().await,
        }
    }

    async fn create(&self, at: usize, destination: &Destination, serial: usize) -> Result<OpenFile> {
        let extension = destination.writer.extension();
        // The destination's number keeps apart two partitions that share a folder.
        let name = |id: &str| match destination.bucket {
            Some(bucket) => format!("{bucket:06}_0_{id}{extension}"),
            None => format!("{id}-{}-{serial}{extension}", self.first + at),
        };
        let (location, encoded) = (self.places.new_file(&destination.folder, &name), Encoded::default());
        let encoder = destination.writer.create(Box::new(encoded.clone()))?;
        let file = self.places.context().storage.create(&location).await?;
        Ok(OpenFile { location, encoder, encoded, file, size: 0, buffered: 0, places: self.places.clone() })
    }

    async fn pass_on(&self, file: &mut OpenFile) -> Result<()> {
        let buffered = file.encoder.buffered();
        self.buffered.fetch_add(buffered, Relaxed);
        self.buffered.fetch_sub(std::mem::replace(&mut file.buffered, buffered), Relaxed);
        if let Some(bytes) = file.encoded.take(PIECE_BYTES) {
            file.size += bytes.len();
            file.file.write(bytes.into()).await?;
        }
        Ok(())
    }

    async fn release_largest(&self, at_least: usize) -> Result<()> {
        let idle = self.outputs.iter().flat_map(|output| &output.slots).filter_map(|slot| slot.try_lock().ok());
        let mut largest = idle.max_by_key(|slot| slot.as_ref().map(|file| file.buffered));
        if let Some(file) = largest.as_mut().and_then(|slot| slot.as_mut()).filter(|file| file.buffered >= at_least) {
            file.encoder.release()?;
            self.pass_on(file).await?;
        }
        Ok(())
    }

    async fn take_files(&self) -> Vec<OpenFile> {
        let mut files = Vec::new();
        for output in &self.outputs {
            for slot in &output.slots {
                files.extend(slot.lock().await.take());
            }
        }
        files
    }

    /// Ends every file. All have ended, well or not, when this returns.
    pub(super) async fn finish(&self) -> Result<Vec<Location>> {
        let mut tasks: JoinSet<_> = self.take_files().await.into_iter().map(OpenFile::finish).collect();
        let mut outcomes: Vec<_> = self.finished.lock().await.drain(..).map(Ok).collect();
        while let Some(outcome) = tasks.join_next().await {
            outcomes.push(outcome.unwrap_or_else(|stopped| Err(Error::internal(stopped.to_string()))));
        }
        outcomes.into_iter().collect()
    }

    /// Tells S3 to drop the uploads under way. The error that led here is the one to report.
    pub(super) async fn abort(&self) {
        futures::future::join_all(self.take_files().await.into_iter().map(|open| open.file.abort())).await;
    }
}

struct OpenFile {
    location: Location,
    encoder: Box<dyn Encoder>,
    encoded: Encoded,
    file: NewFile,
    size: usize,
    /// What the encoder held when it was last asked.
    buffered: usize,
    places: Arc<dyn Places>,
}

impl OpenFile {
    async fn finish(mut self) -> Result<Location> {
        self.encoder.finish()?;
        self.file.write(self.encoded.take(0).unwrap_or_default().into()).await?;
        if let Err(refusal) = self.places.may_finish().await {
            return self.file.abort().await.and(Err(refusal));
        }
        let report = &self.places.context().report;
        report.bytes_written.add(self.file.finish().await?);
        report.files_written.add(1);
        Ok(self.location)
    }
}

/// Bytes on their way from an encoder, which writes synchronously, to a file, which may have to wait.
#[derive(Clone, Default)]
struct Encoded(Arc<std::sync::Mutex<Vec<u8>>>);

impl Encoded {
    fn take(&self, at_least: usize) -> Option<Vec<u8>> {
        let mut bytes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        (bytes.len() >= at_least).then(|| std::mem::take(&mut *bytes))
    }
}

impl io::Write for Encoded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
