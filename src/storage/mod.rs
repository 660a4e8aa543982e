//! Files and folders, on local disks and on S3, behind one set of calls.
//!
//! Nothing is cached but connections. A missing folder is empty; every other fault is an error with its location and
//! cause. Local calls block their thread, which costs less than handing a warm read to another.

mod aws;
mod bucket;
mod create;
mod fence;
mod file;
mod local;
mod location;
mod neighbours;
#[cfg(feature = "cluster")]
pub(crate) mod ship;
mod tree;
mod walk;

use std::path::PathBuf;
use std::sync::Arc;

use aws_config::SdkConfig;
use futures::{StreamExt, TryStreamExt, stream};

use self::aws::Aws;
pub(crate) use self::aws::endpoint;
use self::bucket::Bucket;
pub(crate) use self::create::{NewFile, published_name};
use self::fence::Fence;
pub(crate) use self::file::File;
pub(crate) use self::location::{Location, Mount, has_dot_segment};
pub(crate) use self::tree::{Portion, Unlisted};
use crate::error::{Error, Kind, Result};
use crate::report::Report;

/// How many requests one job keeps in flight to S3.
pub(crate) const CONCURRENT_REQUESTS: usize = 64;

/// What a session may reach.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Access {
    /// Whether AWS may be called at all.
    pub allow_remote: bool,
    /// Whether to leave requests unsigned even when there are credentials.
    pub unsigned: bool,
    /// If given, the only local folder in which files may be made.
    pub writable: Option<PathBuf>,
}

/// What is directly in a folder, in order of name. Hidden and empty entries are included.
#[derive(Clone, Debug, Default)]
pub(crate) struct Listing {
    pub folders: Vec<String>,
    pub files: Vec<File>,
}

/// How much of a listing is wanted. Locally, each file costs a further system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Detail {
    Folders,
    Files,
}

/// Whether Athena passes over a file or folder of this name.
pub(crate) fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.']) || name.ends_with("_$folder$")
}

/// The way to every location. Clones share connections.
#[derive(Clone, Debug)]
pub(crate) struct Storage {
    aws: Arc<Aws>,
    mounts: Arc<[Mount]>,
    fence: Fence,
    report: Arc<Report>,
}

/// Where a location really is.
enum Place {
    Local(PathBuf),
    Remote(Arc<Bucket>),
}

impl Storage {
    pub(crate) fn new(access: Access) -> Self {
        Self {
            aws: Arc::new(Aws::new(access)),
            mounts: Arc::default(),
            fence: Fence::default(),
            report: Arc::default(),
        }
    }

    /// The same connections, under these mounts and counting into this report. Of equal prefixes, the later wins.
    pub(crate) fn for_statement(&self, mounts: Vec<Mount>, report: Arc<Report>) -> Self {
        Self { aws: self.aws.clone(), mounts: mounts.into(), fence: self.fence.clone(), report }
    }

    /// The same, but reaching no local path outside its mounts and these folders.
    pub(crate) fn confined_to(self, folders: &[PathBuf]) -> Self {
        let mounted = self.mounts.iter().map(|mount| mount.folder.as_path());
        Self { fence: Fence::around(mounted.chain(folders.iter().map(PathBuf::as_path))), ..self }
    }

    /// Fails on a local location that is out of reach. Naming one on S3 is no access.
    pub(crate) fn check_reach(&self, location: &Location) -> Result<()> {
        if self.is_remote(location) { Ok(()) } else { self.place(location).map(drop) }
    }

    /// The user's AWS settings, for a client of another service.
    pub(crate) async fn aws(&self, service: &str) -> Result<&SdkConfig> {
        if !self.aws.access.allow_remote {
            return Err(Kind::PermissionDenied
                .error(format!("this run may not call {service}"))
                .hint("pass --allow-remote to reach AWS"));
        }
        Ok(self.aws.config().await)
    }

    /// Whether reaching this location takes a network call.
    pub(crate) fn is_remote(&self, location: &Location) -> bool {
        location.is_s3() && self.mount_of(location).is_none()
    }

    /// Where a local or mounted location is on this machine.
    pub(crate) fn local_path(&self, location: &Location) -> Result<Option<PathBuf>> {
        Ok(match self.place(location)? {
            Place::Local(path) => Some(path),
            Place::Remote(_) => None,
        })
    }

    fn mount_of<'a>(&self, location: &'a Location) -> Option<(&Mount, &'a str)> {
        let holders = self.mounts.iter().filter_map(|mount| Some((mount, location.relative_to(&mount.prefix)?)));
        holders.max_by_key(|(mount, _)| mount.prefix.as_str().len())
    }

    /// The subfolders of `folder` that lead to a mount.
    fn mounts_below(&self, folder: &Location) -> impl Iterator<Item = &str> {
        let below = self.mounts.iter().filter_map(move |mount| mount.prefix.relative_to(folder));
        below.filter_map(|path| path.split('/').next().filter(|name| !name.is_empty()))
    }

    fn place(&self, location: &Location) -> Result<Place> {
        let local = |path: PathBuf| self.fence.check(location, &path).map(|()| Place::Local(path));
        let Some((bucket, _)) = location.bucket_and_key() else { return local(location.as_str().into()) };
        match self.mount_of(location) {
            Some((_, path)) if has_dot_segment(path) => {
                Err(Kind::PermissionDenied.error(format!("{location} leads outside its mount")))
            }
            Some((mount, path)) => local(mount.folder.join(path)),
            None if self.aws.access.allow_remote => Ok(Place::Remote(self.aws.bucket(bucket))),
            None => Err(Kind::PermissionDenied
                .error(format!("{location} is not mounted, and this run may not reach S3"))
                .hint(format!("add --mount s3://{bucket}=DIR, or pass --allow-remote"))),
        }
    }

    /// The bucket in which one flat listing shows all that is below `folder`, if there is one.
    fn flat(&self, folder: &Location) -> Result<Option<Arc<Bucket>>> {
        if !self.is_remote(folder) {
            return Ok(None);
        }
        Ok(match self.place(folder)? {
            Place::Remote(bucket) if self.mounts_below(folder).next().is_none() => Some(bucket),
            _ => None,
        })
    }

    /// What is directly in a folder.
    pub(crate) async fn list(&self, folder: &Location) -> Result<Listing> {
        self.list_in(folder, Detail::Files).await
    }

    async fn list_in(&self, folder: &Location, detail: Detail) -> Result<Listing> {
        let mut listing = match self.place(folder)? {
            Place::Local(path) => local::list(folder, &path, detail, &self.fence, &self.report)?,
            Place::Remote(bucket) => bucket.list(folder, &self.report).await?,
        };
        listing.folders.extend(self.mounts_below(folder).map(str::to_owned));
        listing.folders.sort_unstable();
        listing.folders.dedup();
        listing.files.sort_unstable_by(|a, b| a.location.cmp(&b.location));
        Ok(listing)
    }

    /// Whether a folder is there. On S3, that means that some key starts with it.
    pub(crate) async fn exists(&self, folder: &Location) -> Result<bool> {
        match self.place(folder)? {
            _ if self.mounts_below(folder).next().is_some() => Ok(true),
            Place::Local(path) => local::is_folder(folder, &path),
            Place::Remote(bucket) => Ok(bucket.first_key(folder, &bucket::prefix(folder)).await?.is_some()),
        }
    }

    /// The file at a known location.
    pub(crate) async fn file(&self, location: &Location) -> Result<File> {
        match self.place(location)? {
            Place::Local(path) => local::file(location, path, &self.report),
            Place::Remote(bucket) => bucket.file(location, &self.report).await,
        }
    }

    /// The files at several known locations, in the same order.
    pub(crate) async fn each_file(&self, locations: Vec<Location>) -> Result<Vec<File>> {
        let files = stream::iter(locations).map(|location| async move { self.file(&location).await });
        files.buffered(CONCURRENT_REQUESTS).try_collect().await
    }
}

/// What was being done to a location when it failed.
#[derive(Clone, Copy, Debug)]
enum Action {
    List,
    Read,
    Write,
    Delete,
}

impl Action {
    fn failed(self, location: &Location, denied: bool) -> Error {
        let (kind, verb) = match self {
            Self::List => (Kind::HiveFilesystemError, "list"),
            Self::Read => (Kind::HiveCannotOpenSplit, "read"),
            Self::Write => (Kind::HiveFilesystemError, "write"),
            Self::Delete => (Kind::HiveFilesystemError, "delete"),
        };
        if denied { Kind::PermissionDenied } else { kind }.error(format!("cannot {verb} {location}"))
    }
}

fn changed(location: &Location) -> Error {
    Kind::HiveFilesystemError.error(format!("{location} changed while it was being read")).hint("run the query again")
}

fn already_exists(location: &Location) -> Error {
    Kind::HivePathAlreadyExists.error(format!("{location} already exists, and files are never overwritten"))
}
