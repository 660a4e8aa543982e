//! Makes new files, durably and never over an old one.
//!
//! A local file is written under a name that starts with a dot, which every engine skips, until it is published.
//! On S3 an object appears whole when it is finished.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use object_store::{ObjectStore, ObjectStoreExt, PutMode, PutPayload, WriteMultipart};

use super::bucket::{self, Bucket};
use super::{Action, Location, Place, Storage, local};
use crate::error::{Error, Kind, Result};

/// The size of the parts of a large upload. S3 takes 10,000 parts of at least 5 MiB.
const PART_SIZE: usize = 8 << 20;
const PARTS_IN_FLIGHT: usize = 4;
/// Flushes that wait together share the file system's commits.
const CONCURRENT_FLUSHES: usize = 16;

/// A file being written. Between calls it holds no descriptor, so thousands may be under way.
pub(crate) struct NewFile {
    location: Location,
    size: u64,
    sink: Sink,
}

enum Sink {
    Staged(PathBuf),
    Held(Arc<Bucket>, Vec<Bytes>),
    Uploading(WriteMultipart),
}

fn staged(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.tmp", path.file_name().unwrap_or_default().display()))
}

/// The name that a file was created under, whether or not it has been published.
pub(crate) fn published_name(listed: &str) -> &str {
    listed.strip_prefix('.').and_then(|name| name.strip_suffix(".tmp")).unwrap_or(listed)
}

fn append(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = OpenOptions::new().append(true).open(path)?;
    file.write_all(bytes)?;
    // This advice makes Linux start writing a large piece to disk, so that the flush at the end has less to wait for.
    #[cfg(target_os = "linux")]
    if bytes.len() >= 1 << 20 {
        let start = io::Seek::stream_position(&mut file)?.saturating_sub(bytes.len() as u64);
        _ = rustix::fs::fadvise(&file, start, None, rustix::fs::Advice::DontNeed);
    }
    Ok(())
}

/// Waits for the disk on a thread of its own.
async fn flush(path: PathBuf) -> io::Result<()> {
    tokio::task::spawn_blocking(move || fs::File::open(path)?.sync_all()).await?
}

impl Storage {
    pub(crate) async fn create(&self, location: &Location) -> Result<NewFile> {
        let sink = match self.place(location)? {
            Place::Remote(bucket) => Sink::Held(bucket, Vec::new()),
            Place::Local(path) if self.aws.access.writable.as_ref().is_some_and(|only| !path.starts_with(only)) => {
                return Err(Kind::PermissionDenied
                    .error(format!("{location} is outside the folder that this run may write to")));
            }
            Place::Local(path) => {
                let made =
                    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::File::create_new(staged(&path)));
                made.map_err(|cause| local::failure(Action::Write, location, cause))?;
                Sink::Staged(staged(&path))
            }
        };
        Ok(NewFile { location: location.clone(), size: 0, sink })
    }

    /// Gives finished files their own names, and makes those names durable.
    pub(crate) async fn publish(&self, locations: &[Location]) -> Result<()> {
        let mut folders = BTreeSet::new();
        for location in locations {
            let Place::Local(path) = self.place(location)? else { continue };
            let renamed = tempfile::TempPath::try_from_path(staged(&path))
                .and_then(|staged| staged.persist_noclobber(&path).map_err(|failed| failed.error));
            renamed.map_err(|cause| local::failure(Action::Write, location, cause))?;
            folders.extend(path.ancestors().skip(1).map(Path::to_owned));
        }
        let flushes = stream::iter(folders).map(|folder| async move {
            match flush(folder.clone()).await {
                // Any folder above may be new, but not one that we may not open or that cannot be flushed.
                Err(cause)
                    if !matches!(
                        cause.kind(),
                        ErrorKind::PermissionDenied | ErrorKind::InvalidInput | ErrorKind::ReadOnlyFilesystem
                    ) =>
                {
                    Err(local::failure(Action::Write, &Location::parse(&folder.to_string_lossy())?, cause))
                }
                _ => Ok::<_, Error>(()),
            }
        });
        flushes.buffer_unordered(CONCURRENT_FLUSHES).try_collect().await
    }

    /// Removes a file that [`Storage::create`] made, however far it got.
    pub(crate) async fn delete(&self, location: &Location) -> Result<()> {
        match self.place(location)? {
            Place::Remote(bucket) => {
                bucket
                    .call(Action::Delete, location, |client, key| async move { client.delete(&key).await }.boxed())
                    .await
            }
            Place::Local(path) => [staged(&path), path].iter().try_for_each(|path| match fs::remove_file(path) {
                Err(cause) if !local::is_missing(&cause) => Err(local::failure(Action::Delete, location, cause)),
                _ => Ok(()),
            }),
        }
    }
}

impl NewFile {
    pub(crate) async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.size += bytes.len() as u64;
        match &mut self.sink {
            Sink::Staged(path) => {
                append(path, &bytes).map_err(|cause| local::failure(Action::Write, &self.location, cause))?;
            }
            Sink::Held(_, held) if self.size < PART_SIZE as u64 => held.push(bytes),
            Sink::Held(bucket, held) => {
                // An upload in parts cannot be made conditional here, so look first.
                let (_, key) = self.location.bucket_and_key().unwrap_or_default();
                if bucket.first_key(&self.location, key).await?.as_ref() == Some(&self.location) {
                    return Err(super::already_exists(&self.location));
                }
                let begun = bucket.call(Action::Write, &self.location, |client, key| {
                    async move { client.put_multipart(&key).await }.boxed()
                });
                let mut upload = WriteMultipart::new_with_chunk_size(begun.await?, PART_SIZE);
                held.drain(..).chain([bytes]).for_each(|piece| upload.put(piece));
                self.sink = Sink::Uploading(upload);
            }
            Sink::Uploading(upload) => {
                let room = upload.wait_for_capacity(PARTS_IN_FLIGHT).await;
                room.map_err(|cause| bucket::failure(Action::Write, &self.location, &cause))?;
                upload.put(bytes);
            }
        }
        Ok(())
    }

    /// Makes the bytes durable, and says how many there are.
    pub(crate) async fn finish(self) -> Result<u64> {
        let location = &self.location;
        match self.sink {
            Sink::Staged(path) => flush(path).await.map_err(|cause| local::failure(Action::Write, location, cause))?,
            Sink::Held(bucket, held) => {
                let payload = PutPayload::from_iter(held);
                let put = bucket.call(Action::Write, location, |client, key| {
                    let payload = payload.clone();
                    async move { client.put_opts(&key, payload, PutMode::Create.into()).await }.boxed()
                });
                put.await?;
            }
            Sink::Uploading(upload) => {
                upload.finish().await.map_err(|cause| bucket::failure(Action::Write, location, &cause))?;
            }
        }
        Ok(self.size)
    }

    /// Gives up, so that S3 does not keep the parts sent so far. [`Storage::delete`] removes a local file.
    pub(crate) async fn abort(self) -> Result<()> {
        let Sink::Uploading(upload) = self.sink else { return Ok(()) };
        upload.abort().await.map_err(|cause| bucket::failure(Action::Delete, &self.location, &cause))
    }
}
