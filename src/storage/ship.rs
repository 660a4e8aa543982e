//! Storage and listed files as plain data for a cluster's workers. Credentials and endpoints are each worker's own.

use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::aws::Aws;
use super::fence::Fence;
use super::file::Content;
use super::{Access, File, Location, Mount, Place, Storage, changed, local};
use crate::error::Result;

/// How many sets of rules a worker keeps connections for.
const KEPT: usize = 8;

/// Where a statement's locations are, and what it may reach.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Rules {
    access: Access,
    mounts: Arc<[Mount]>,
    fence: Fence,
}

/// A worker's connections, which last from task to task.
#[derive(Default)]
pub(crate) struct Connections(Mutex<Vec<Arc<Aws>>>);

/// A file as the client's listing showed it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sighting {
    location: Location,
    size: u64,
    modified: i64,
    inode: Option<u64>,
    e_tag: Option<String>,
}

impl Connections {
    /// Storage under a statement's rules. `own` is the worker's, which may leave requests unsigned.
    pub fn storage(&self, rules: &Rules, own: &Storage) -> Storage {
        let access = Access { unsigned: rules.access.unsigned || own.aws.access.unsigned, ..rules.access.clone() };
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let aws = match kept.iter().position(|aws| aws.access == access) {
            Some(at) => kept.remove(at),
            None => Arc::new(Aws::new(access)),
        };
        kept.insert(0, aws.clone());
        kept.truncate(KEPT);
        Storage { aws, mounts: rules.mounts.clone(), fence: rules.fence.clone(), report: own.report.clone() }
    }
}

impl File {
    pub(crate) fn sighting(&self) -> Sighting {
        let (inode, e_tag) = match &self.content {
            Content::Local { inode, .. } => (Some(*inode), None),
            Content::Remote { e_tag, .. } => (None, e_tag.clone()),
            Content::Memory(_) => (None, None),
        };
        Sighting { location: self.location.clone(), size: self.size, modified: self.modified, inode, e_tag }
    }
}

impl Storage {
    pub(crate) fn rules(&self) -> Rules {
        Rules { access: self.aws.access.clone(), mounts: self.mounts.clone(), fence: self.fence.clone() }
    }

    /// The very file that the client saw. Another machine may number a shared file otherwise, so its size and time do too.
    pub(crate) fn sighted(&self, Sighting { location, size, modified, inode, e_tag }: Sighting) -> Result<File> {
        let content = match self.place(&location)? {
            Place::Remote(bucket) => Content::Remote { bucket, e_tag },
            Place::Local(path) => {
                let here = local::file(&location, path, &self.report)?;
                if here.sighting().inode != inode && (here.size, here.modified) != (size, modified) {
                    return Err(changed(&location));
                }
                here.content
            }
        };
        Ok(File { location, size, modified, content, report: self.report.clone() })
    }
}
