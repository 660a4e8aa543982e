//! Reading a listed file: by ranges, or from front to back.
//!
//! A file that was replaced or cut short since it was listed gives an error, never a mix of two versions.

use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use bytes::{Buf, Bytes};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use rustix::buffer::spare_capacity;
use tokio::runtime::Handle;

use super::bucket::Bucket;
use super::{Action, Location, changed, is_hidden, local};
use crate::error::{Error, Kind, Result};
use crate::report::Report;

/// Ranges this close together are fetched as one: S3 sends this much in less time than a request takes.
const MERGED_GAP: u64 = 1 << 20;
/// The most that one streaming request asks for, so that a slow reader never runs into the request's time limit.
const STREAMED_PIECE: u64 = 32 << 20;

/// A file as a listing showed it. It holds nothing open.
#[derive(Clone, Debug)]
pub(crate) struct File {
    pub location: Location,
    pub size: u64,
    /// Microseconds since 1970.
    pub modified: i64,
    pub(super) content: Content,
    pub(super) report: Arc<Report>,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    Local { path: Arc<Path>, inode: u64 },
    Remote { bucket: Arc<Bucket>, e_tag: Option<String> },
    Memory(Bytes),
}

impl File {
    /// A file whose bytes are already here.
    pub(crate) fn in_memory(location: Location, bytes: Bytes) -> Self {
        Self {
            location,
            size: bytes.len() as u64,
            modified: 0,
            content: Content::Memory(bytes),
            report: Arc::default(),
        }
    }

    pub(crate) fn is_remote(&self) -> bool {
        matches!(self.content, Content::Remote { .. })
    }

    /// Whether a table at `folder` has rows in this file.
    pub(super) fn is_data_of(&self, folder: &Location) -> bool {
        self.size > 0 && self.location.relative_to(folder).is_some_and(|path| !path.split('/').any(is_hidden))
    }

    /// The same file with all its bytes in memory, so that reading it takes no further request.
    pub(crate) async fn fetched(self) -> Result<Self> {
        let bytes = self.read(0..self.size).await?;
        Ok(Self { modified: self.modified, ..Self::in_memory(self.location, bytes) })
    }

    /// Exactly these bytes.
    pub(crate) async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_ranges(&[range]).await?.pop().unwrap_or_default())
    }

    /// The bytes of each range. On S3, near ranges share a request and the requests run together.
    pub(crate) async fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        if let Some(Range { start, end }) = ranges.iter().find(|range| range.start > range.end || range.end > self.size)
        {
            let Self { location, size, .. } = self;
            return Err(Kind::HiveBadData
                .error(format!("{location} is damaged: it points at bytes {start} to {end} of its {size}")));
        }
        self.report.bytes_read.add(ranges.iter().map(|range| range.end - range.start).sum());
        match &self.content {
            Content::Memory(all) => Ok(ranges.iter().map(|at| all.slice(at.start as usize..at.end as usize)).collect()),
            Content::Local { path, inode } => {
                let open = self.open(path, *inode)?;
                let read = |range: &Range<u64>| {
                    read_range(&open, range).map(Bytes::from).map_err(|cause| self.unreadable(cause))
                };
                ranges.iter().map(read).collect()
            }
            Content::Remote { bucket, e_tag } => {
                let fetch = |range: Range<u64>| async move {
                    let (length, mut pieces) =
                        (range.end - range.start, bucket.get(&self.location, e_tag, range).await?);
                    let mut bytes = Vec::with_capacity(length as usize);
                    while let Some(piece) = pieces.try_next().await? {
                        bytes.extend_from_slice(&piece);
                    }
                    if bytes.len() as u64 == length { Ok(bytes.into()) } else { Err(changed(&self.location)) }
                };
                object_store::coalesce_ranges(ranges, fetch, MERGED_GAP).boxed().await
            }
        }
    }

    /// Reads a range in order. It may reach past the end of the file, and only what is asked for is read.
    pub(crate) fn reader(&self, range: Range<u64>) -> FileReader {
        FileReader {
            file: self.clone(),
            left: range.start..range.end.min(self.size),
            open: None,
            piece: Bytes::new(),
            pieces: None,
        }
    }

    fn open(&self, path: &Path, inode: u64) -> Result<fs::File> {
        let open = fs::File::open(path).map_err(|cause| self.unreadable(cause))?;
        let found = open.metadata().map_err(|cause| self.unreadable(cause))?;
        if found.ino() == inode { Ok(open) } else { Err(changed(&self.location)) }
    }

    fn unreadable(&self, cause: io::Error) -> Error {
        local::failure(Action::Read, &self.location, cause)
    }
}

/// Into memory that is not cleared first.
fn read_range(file: &fs::File, range: &Range<u64>) -> io::Result<Vec<u8>> {
    let length = (range.end - range.start) as usize;
    let mut bytes = Vec::with_capacity(length);
    while bytes.len() < length {
        let offset = range.start + bytes.len() as u64;
        if rustix::io::retry_on_intr(|| rustix::io::pread(file, spare_capacity(&mut bytes), offset))? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    bytes.truncate(length);
    Ok(bytes)
}

/// A range of a file, read from front to back.
pub(crate) struct FileReader {
    file: File,
    left: Range<u64>,
    open: Option<fs::File>,
    /// What has come from S3 and is not yet handed on, and the rest of that answer.
    piece: Bytes,
    pieces: Option<BoxStream<'static, Result<Bytes>>>,
}

impl FileReader {
    /// Fills as much of the buffer as the range has left, and says how much that is.
    pub(crate) async fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let length = self.left.end.saturating_sub(self.left.start).min(buffer.len() as u64) as usize;
        if length == 0 {
            return Ok(0);
        }
        let (buffer, start) = (&mut buffer[..length], self.left.start);
        match &self.file.content {
            Content::Memory(all) => buffer.copy_from_slice(&all[start as usize..][..length]),
            Content::Local { path, inode } => {
                let open = match &mut self.open {
                    Some(open) => open,
                    closed => closed.insert(self.file.open(path, *inode)?),
                };
                open.read_exact_at(buffer, start).map_err(|cause| self.file.unreadable(cause))?;
            }
            Content::Remote { bucket, e_tag } => {
                let mut filled = 0;
                while filled < length {
                    if let (true, Some(pieces)) = (self.piece.is_empty(), &mut self.pieces) {
                        match pieces.next().await {
                            Some(piece) => self.piece = piece?,
                            None => self.pieces = None,
                        }
                    } else if self.piece.is_empty() {
                        let from = start + filled as u64;
                        let range = from..self.left.end.min(from + STREAMED_PIECE);
                        let mut pieces = bucket.get(&self.file.location, e_tag, range).await?;
                        self.piece = pieces.try_next().await?.ok_or_else(|| changed(&self.file.location))?;
                        self.pieces = Some(pieces);
                    }
                    let taken = self.piece.len().min(length - filled);
                    self.piece.copy_to_slice(&mut buffer[filled..][..taken]);
                    filled += taken;
                }
            }
        }
        self.left.start += length as u64;
        self.file.report.bytes_read.add(length as u64);
        Ok(length)
    }
}

/// For decoders that pull their input. While S3 is awaited, the thread's other tasks move elsewhere.
impl io::Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let must_wait = self.file.is_remote() && self.piece.len() < buffer.len();
        let reading = Self::read(self, buffer);
        let read = match must_wait {
            true => tokio::task::block_in_place(|| Handle::current().block_on(reading)),
            false => reading.now_or_never().unwrap_or_else(|| Err(Error::internal("a local read had to wait"))),
        };
        read.map_err(io::Error::other)
    }
}
