//! The threads that a session's statements run on, whatever executor its caller uses.
//!
//! Work started here has a large stack, stops when its handle is dropped, and reports a panic as an error.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::mpsc;

use crate::error::{Error, Result};
use crate::rows::Batches;

/// Planning recurses once a level of nesting, in frames that are huge in a debug build. Untouched pages cost nothing.
pub(crate) const STACK_BYTES: usize = 256 << 20;

/// How far a query may run ahead of whoever reads its rows.
const BATCHES_AHEAD: usize = 2;

/// How long cancelled work gets to tidy up after itself when the session ends.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct Workers(Arc<Threads>);

/// Holds a runtime until it is dropped.
struct Threads(Option<Runtime>);

impl Drop for Threads {
    fn drop(&mut self) {
        let Some(runtime) = self.0.take() else { return };
        // Waiting is not allowed on a thread of another runtime.
        if Handle::try_current().is_ok() { runtime.shutdown_background() } else { runtime.shutdown_timeout(GRACE) }
    }
}

impl Workers {
    pub fn start(threads: usize) -> Result<Self> {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(threads).thread_stack_size(STACK_BYTES).thread_name("owlet").enable_all();
        let runtime = builder.build().map_err(|cause| Error::internal("cannot start threads").caused_by(cause))?;
        Ok(Self(Arc::new(Threads(Some(runtime)))))
    }

    /// Starts the work at once. Dropping the returned future stops it.
    pub fn spawn<T, F>(&self, work: F) -> impl Future<Output = Result<T>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (task, outcome) = AssertUnwindSafe(work).catch_unwind().remote_handle();
        if let Some(runtime) = &self.0.0 {
            runtime.spawn(task);
        }
        let keep_running = self.clone();
        outcome.map(move |outcome| {
            drop(keep_running);
            outcome.unwrap_or_else(|panic| Err(panic_error(&*panic)))
        })
    }

    /// The same batches, produced on these threads while `needed` is kept alive. The first error ends them.
    pub fn drive(&self, mut batches: Batches, needed: impl Send + 'static) -> Batches {
        let (sender, receiver) = mpsc::channel(BATCHES_AHEAD);
        let producer = self.spawn(async move {
            let _needed = needed;
            while let Some(batch) = batches.next().await {
                if sender.send(batch?).await.is_err() {
                    break;
                }
            }
            Ok(())
        });
        let next = |(mut receiver, producer): (mpsc::Receiver<_>, futures::future::BoxFuture<'static, Result<()>>)| async {
            match receiver.recv().await {
                Some(batch) => Ok(Some((batch, (receiver, producer)))),
                None => producer.await.map(|()| None),
            }
        };
        stream::try_unfold((receiver, producer.boxed()), next).fuse().boxed()
    }
}

pub(crate) fn panic_error(panic: &(dyn Any + Send)) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    Error::internal(message.unwrap_or("the statement stopped unexpectedly").to_owned())
        .hint("this is a fault in owlet; please report it with the statement")
}

#[cfg(test)]
mod tests {
    use futures::TryStreamExt;
    use futures::executor::block_on;
    use tokio::sync::oneshot;

    use super::*;

    #[test]
    fn a_panic_among_the_rows_is_an_error_and_not_their_end() {
        let batches = Workers::start(1).unwrap().drive(stream::once(async { panic!("out of cheese") }).boxed(), ());
        let error = block_on(batches.try_collect::<Vec<_>>()).unwrap_err();
        assert_eq!(error.to_string(), "GENERIC_INTERNAL_ERROR: out of cheese");
    }

    #[test]
    fn dropping_the_rows_stops_their_producer() {
        let workers = Workers::start(1).unwrap();
        let (held, released) = oneshot::channel::<()>();
        let endless = stream::once(async move {
            let _held = held;
            std::future::pending().await
        });
        drop(workers.drive(endless.boxed(), ()));
        assert!(block_on(released).is_err());
    }
}
