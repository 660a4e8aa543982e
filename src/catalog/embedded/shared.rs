//! Connections that are used off the async threads.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};

use rusqlite::{Connection, OpenFlags};

use super::open;
use crate::error::{Error, Result};

#[derive(Clone, Debug)]
pub(super) struct Shared(Arc<Connections>);

#[derive(Debug)]
struct Connections {
    main: Mutex<Connection>,
    /// For reads that find the main one busy, perhaps with a long commit. Most runs never open it.
    spare: Mutex<Option<Connection>>,
    file: Option<PathBuf>,
}

impl Shared {
    /// With no `file` to open again, all work takes turns on the one connection.
    pub(super) fn new(connection: Connection, file: Option<PathBuf>) -> Self {
        Self(Arc::new(Connections { main: Mutex::new(connection), spare: Mutex::default(), file }))
    }

    /// For work that only reads.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let db = self.0.clone();
        off_thread(move || match (db.main.try_lock(), &db.file) {
            (Ok(mut main), _) => work(&mut main),
            (Err(TryLockError::Poisoned(main)), _) => work(&mut main.into_inner()),
            (_, None) => work(&mut lock(&db.main)),
            (_, Some(file)) => match &mut *lock(&db.spare) {
                Some(spare) => work(spare),
                empty => work(empty.insert(open::connect(file, OpenFlags::empty())?)),
            },
        })
        .await
    }

    pub(super) async fn write(&self, work: impl FnOnce(&mut Connection) -> Result<()> + Send + 'static) -> Result<()> {
        let db = self.0.clone();
        off_thread(move || work(&mut lock(&db.main))).await
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let task = tokio::task::spawn_blocking(work);
    task.await.map_err(|cause| Error::internal("a catalog call was cut short").caused_by(cause))?
}
