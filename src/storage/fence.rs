//! Keeps a server's callers inside the local folders that it was given.
//!
//! A path is judged by where it really leads, each time that it is used. So it does not matter how a location got into
//! the catalog, and neither `..` nor a symbolic link leads out.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::Location;
use crate::error::{Kind, Result};

/// The real paths of the folders that may be used. The default lets everything through.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Fence(Option<Arc<[PathBuf]>>);

impl Fence {
    pub fn around<'a>(folders: impl Iterator<Item = &'a Path>) -> Self {
        Self(Some(folders.filter_map(real_path).collect()))
    }

    /// Fails unless `path`, which is where `location` is on this machine, lies inside.
    pub fn check(&self, location: &Location, path: &Path) -> Result<()> {
        let Some(folders) = &self.0 else { return Ok(()) };
        if real_path(path).is_some_and(|real| folders.iter().any(|folder| real.starts_with(folder))) {
            return Ok(());
        }
        Err(Kind::PermissionDenied
            .error(format!("{location} leads outside the folders that this server may use"))
            .hint("start the server with --allow-dir DIR to add one"))
    }
}

/// Follows links as far as the path exists. What comes after that may only lead down.
fn real_path(path: &Path) -> Option<PathBuf> {
    let (known, real) = path.ancestors().find_map(|known| Some((known, known.canonicalize().ok()?)))?;
    let rest = path.strip_prefix(known).ok()?;
    let is_broken_link = rest.iter().next().is_some_and(|first| known.join(first).is_symlink());
    (!is_broken_link && rest.components().all(|part| matches!(part, Component::Normal(_)))).then(|| real.join(rest))
}
