//! Listing local folders. Symbolic links are followed.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::fence::Fence;
use super::file::Content;
use super::{Action, Detail, File, Listing, Location, already_exists, changed, is_hidden};
use crate::error::{Error, Result};
use crate::report::Report;

pub(super) fn failure(action: Action, location: &Location, cause: io::Error) -> Error {
    match (action, cause.kind()) {
        (Action::Read, ErrorKind::UnexpectedEof) => changed(location),
        (Action::Write, ErrorKind::AlreadyExists) => already_exists(location),
        (_, kind) => action.failed(location, kind == ErrorKind::PermissionDenied).caused_by(cause),
    }
}

/// A file where a folder should be holds nothing, as on S3.
pub(super) fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub(super) fn list(
    folder: &Location,
    path: &Path,
    detail: Detail,
    fence: &Fence,
    report: &Arc<Report>,
) -> Result<Listing> {
    let fail = |cause| failure(Action::List, folder, cause);
    let mut listing = Listing::default();
    let entries = match fs::read_dir(path) {
        Err(cause) if is_missing(&cause) => return Ok(listing),
        entries => entries.map_err(fail)?,
    };
    let mut seen = 0;
    for entry in entries {
        let entry = entry.map_err(fail)?;
        let kind = entry.file_type().map_err(fail)?;
        seen += 1;
        if kind.is_file() && detail == Detail::Folders {
            continue;
        }
        let name = match entry.file_name().into_string() {
            Ok(name) => name,
            Err(name) if is_hidden(&name.to_string_lossy()) => continue,
            Err(name) => return Err(fail(io::Error::other(format!("the name {name:?} is not UTF-8")))),
        };
        if kind.is_dir() {
            listing.folders.push(name);
            continue;
        }
        let (location, path) = (folder.join(&name), entry.path());
        if kind.is_symlink()
            && let Err(outside) = fence.check(&location, &path)
        {
            if is_hidden(&name) {
                continue;
            }
            return Err(outside);
        }
        match if kind.is_symlink() { fs::metadata(&path) } else { entry.metadata() } {
            Ok(target) if target.is_dir() => listing.folders.push(name),
            Ok(target) if target.is_file() => listing.files.push(describe(location, path, &target, report)),
            // A broken link stands for data that is not there; a file that has just gone was never part of the table.
            Err(cause) if !is_hidden(&name) && (kind.is_symlink() || !is_missing(&cause)) => {
                return Err(failure(Action::Read, &location, cause));
            }
            _ => {}
        }
    }
    report.objects_listed.add(seen);
    Ok(listing)
}

pub(super) fn is_folder(folder: &Location, path: &Path) -> Result<bool> {
    match fs::metadata(path) {
        Ok(found) => Ok(found.is_dir()),
        Err(cause) if is_missing(&cause) => Ok(false),
        Err(cause) => Err(failure(Action::List, folder, cause)),
    }
}

pub(super) fn file(location: &Location, path: PathBuf, report: &Arc<Report>) -> Result<File> {
    match fs::metadata(&path) {
        Ok(found) if found.is_file() => Ok(describe(location.clone(), path, &found, report)),
        found => Err(failure(Action::Read, location, found.err().unwrap_or_else(|| io::Error::other("not a file")))),
    }
}

fn describe(location: Location, path: PathBuf, metadata: &Metadata, report: &Arc<Report>) -> File {
    let modified = metadata.mtime().saturating_mul(1_000_000).saturating_add(metadata.mtime_nsec() / 1000);
    let content = Content::Local { path: path.into(), inode: metadata.ino() };
    File { location, size: metadata.len(), modified, content, report: report.clone() }
}
