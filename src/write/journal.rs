//! A write's record in the catalog, which hides its files until it commits and finds them again if it never does.
//!
//! These are the only files that owlet deletes: those that carry an uncommitted write's id in their names, in folders
//! that the write recorded, once its lease shows that the writer is gone.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use futures::{StreamExt, TryStreamExt, stream};

use crate::catalog::{Change, Lease, WriteId};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::report::Notice;
use crate::storage::{CONCURRENT_REQUESTS, Detail, Listing, Location, Storage, published_name};

pub(super) struct Journal {
    pub id: WriteId,
    context: Context,
    /// Every task that can make a file holds the journal, so the lease outlives them all.
    _lease: Lease,
}

impl Journal {
    pub(super) async fn begin(context: &Context) -> Result<Self> {
        let id = WriteId::fresh();
        let lease =
            context.catalog.lease(&id.to_string()).await?.ok_or_else(|| Error::internal("a write id is taken"))?;
        context.catalog.commit(vec![Change::BeginWrite(id)]).await?;
        Ok(Self { id, context: context.clone(), _lease: lease })
    }

    /// Records folders before any file is made at or below them. Mounts change, so a mounted one goes in by its path.
    pub(super) async fn note(&self, folders: &[Location]) -> Result<()> {
        let real = |folder: &Location| {
            Ok(self.context.storage.local_path(folder)?.map_or(folder.to_string(), |path| path.display().to_string()))
        };
        let locations = folders.iter().map(real).collect::<Result<_>>()?;
        self.context.catalog.commit(vec![Change::NoteWrite { id: self.id, locations }]).await
    }

    pub(super) async fn commit(&self, mut changes: Vec<Change>) -> Result<()> {
        changes.push(Change::CommitWrite(self.id));
        self.context.catalog.commit(changes).await
    }

    /// Removes what a failed write made. If that fails too, the files stay hidden and a later write tries again.
    pub(super) async fn abandon(&self) {
        if let Err(error) = clear(self.id, &self.context).await {
            self.context.report.notice(leftovers(self.id, &error));
        }
    }
}

/// Removes the files of writers that died.
pub(super) async fn clear_dead_writes(context: &Context) -> Result<()> {
    for write in context.catalog.pending_writes().await? {
        let Some(_lease) = context.catalog.lease(&write.id.to_string()).await? else { continue };
        match clear(write.id, context).await {
            Err(error) => context.report.notice(leftovers(write.id, &error)),
            // Other users of Glue could see them.
            Ok(true) if context.catalog.is_glue() => {
                context
                    .report
                    .notice(Notice::new(format!("removed what the unfinished write `{}` had made", write.id)));
            }
            Ok(_) => {}
        }
    }
    Ok(())
}

fn leftovers(id: WriteId, error: &Error) -> Notice {
    Notice::new(format!("a failed write may have left files with `{id}` in their names ({error})"))
        .hint("owlet does not read them, and each later write tries to remove them")
}

/// The caller holds the lease. The record is read under it, since the writer may have committed just before.
/// Gives false if it did.
async fn clear(id: WriteId, context: &Context) -> Result<bool> {
    match remove_files(id, &HashSet::new(), context).await? {
        true => context.catalog.commit(vec![Change::AbandonWrite(id)]).await.map(|()| true),
        false => Ok(false),
    }
}

/// Removes a write's files, but for those with these names, if it is uncommitted. Says whether it is.
pub(super) async fn remove_files(id: WriteId, kept: &HashSet<&str>, context: &Context) -> Result<bool> {
    let pending = context.catalog.pending_writes().await?;
    let Some(write) = pending.into_iter().find(|write| write.id == id) else { return Ok(false) };
    // A recorded address on S3 was not mounted, whatever it is now.
    let storage = context.storage.for_statement(Vec::new(), Arc::default());
    for folder in write.locations {
        let mut files = files_of(id, &Location::parse(&folder)?, &storage).await?;
        files.retain(|file| !kept.contains(file.name()));
        let deletions = stream::iter(files).map(|file| {
            let storage = storage.clone();
            async move { storage.delete(&file).await }
        });
        deletions.buffer_unordered(CONCURRENT_REQUESTS).try_collect::<()>().await?;
    }
    Ok(true)
}

async fn files_of(id: WriteId, root: &Location, storage: &Storage) -> Result<Vec<Location>> {
    let found = Arc::new(Mutex::new(Vec::new()));
    let files = found.clone();
    let visit = move |folder: &Location, _, listing: Listing| {
        let names = listing.files.iter().map(|file| file.location.name());
        let ours =
            names.filter(|name| WriteId::in_name(name) == Some(id)).map(|name| folder.join(published_name(name)));
        files.lock().unwrap_or_else(PoisonError::into_inner).extend(ours);
        Ok(listing.folders)
    };
    storage.walk(root, Detail::Files, Arc::new(visit)).await?;
    Ok(std::mem::take(&mut found.lock().unwrap_or_else(PoisonError::into_inner)))
}
