//! What a session is opened with.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use sysinfo::{MemoryRefreshKind, System};

use crate::catalog::DEFAULT_DATABASE;
use crate::error::{Kind, Result};

const MOST_THREADS: usize = 1024;

/// How to open a [`Session`](super::Session). The default has its catalog in memory and may reach S3.
#[derive(Clone, Debug)]
pub struct Options {
    /// The catalog's file, made if it is missing. With `None`, the catalog ends with the session.
    pub catalog: Option<PathBuf>,
    /// Whether the catalog is AWS Glue's. `catalog` is then a folder, for the records that Glue has no place for.
    pub glue: bool,
    /// The database that unqualified names are in, until a `USE`.
    pub database: String,
    /// `s3://` prefixes, each with the folder that stands in for it. They win over the catalog's own mounts.
    pub mounts: Vec<(String, PathBuf)>,
    /// Whether unmounted `s3://` locations and other AWS services may be reached.
    pub allow_remote: bool,
    /// Whether to leave requests to S3 unsigned, for public buckets.
    pub unsigned: bool,
    /// If given, the only local folder in which statements may make files.
    pub writable: Option<PathBuf>,
    /// If given, statements reach no local folder but these, the mounts and the one that holds new tables.
    pub allowed: Option<Vec<PathBuf>>,
    /// Whether to refuse whatever Athena would refuse.
    pub strict: bool,
    /// How many threads do the work. The default is one a core.
    pub threads: Option<NonZeroUsize>,
    /// Bytes for sorts, joins and groups, past which they spill to disk or fail. The default is half the machine's.
    pub memory_limit: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            catalog: None,
            glue: false,
            database: DEFAULT_DATABASE.to_owned(),
            mounts: Vec::new(),
            allow_remote: true,
            unsigned: false,
            writable: None,
            allowed: None,
            strict: false,
            threads: None,
            memory_limit: None,
        }
    }
}

impl Options {
    pub(crate) fn thread_count(&self) -> Result<usize> {
        match self.threads.map(NonZeroUsize::get) {
            Some(threads) if threads > MOST_THREADS => {
                Err(Kind::InvalidArguments.error(format!("{threads} threads is more than the limit of {MOST_THREADS}")))
            }
            Some(threads) => Ok(threads),
            None => Ok(std::thread::available_parallelism().map_or(1, NonZeroUsize::get)),
        }
    }

    pub(super) fn memory(&self) -> Result<Arc<RuntimeEnv>> {
        let limit = self.memory_limit.or_else(|| machine_memory().map(|bytes| bytes / 2));
        let pool = FairSpillPool::new(limit.and_then(|bytes| bytes.try_into().ok()).unwrap_or(usize::MAX));
        Ok(RuntimeEnvBuilder::new().with_memory_pool(Arc::new(pool)).build_arc()?)
    }
}

/// In a container, the container's share.
fn machine_memory() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let total = Some(system.total_memory()).filter(|bytes| *bytes > 0)?;
    Some(system.cgroup_limits().map_or(total, |limits| limits.total_memory))
}
