//! The same plans on an Apache Ballista cluster. Ballista schedules tasks, shuffles rows and retries what is lost.
//!
//! | Where | Step | Module |
//! |---|---|---|
//! | Client | Plan as ever, list the files, and run what has to come first | `client` |
//! | | Cut the plan wherever rows change partitions, and encode each piece | `stages`, `program` |
//! | | Submit the pieces, take the tasks' reports, and fetch the rows | `job` |
//! | Scheduler | Hand Ballista the pieces, as operators that it cannot see into | `scheduler`, `fragment` |
//! | Worker | Decode a piece and run it on one partition | `worker`, `task` |
//!
//! Ballista would otherwise optimise each stage again, without knowing which of DataFusion's facts we distrust.
//! `protocol` has the few calls that Ballista's own lack, and `network` the rule for addresses. Each lower layer has
//! a `ship` module for what it sends, and knows nothing of Ballista.

mod client;
mod fragment;
mod job;
mod network;
mod program;
mod protocol;
mod scheduler;
mod stages;
mod task;
mod worker;

use std::sync::Arc;

use ballista_core::config::{BALLISTA_CLIENT_GRPC_MAX_MESSAGE_SIZE, BALLISTA_CLIENT_IO_RETRY_WAIT_TIME_MS};
use ballista_core::extension::SessionConfigExt;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::prelude::SessionConfig;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::signal::unix::{SignalKind, signal};

pub(crate) use self::client::Client;
pub(crate) use self::network::Network;
pub(crate) use self::scheduler::schedule;
pub(crate) use self::worker::work;
use crate::error::{Error, Result};
use crate::query;
use crate::session::STACK_BYTES;

type Operators = Arc<dyn ExecutionPlan>;

/// The most that one message may hold. A job is one, with the names of all its files.
const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// Threads that answer calls and move shuffled rows. Tasks have others, so that a busy worker still answers.
const SERVICE_THREADS: usize = 4;

fn partitions(plan: &Operators) -> usize {
    plan.output_partitioning().partition_count()
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_vec(value).map_err(|_| Error::unsupported("sending one of its expressions to a worker"))
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|cause| {
        Error::internal("a message from the cluster makes no sense")
            .caused_by(cause)
            .hint("the client, the scheduler and the workers must all be the same build of owlet")
    })
}

/// What the scheduler and the workers run with.
fn settings(network: &Network) -> SessionConfig {
    query::ship::config()
        .upgrade_for_ballista()
        .with_repartition_file_scans(false)
        // A report then stands for the same work whichever attempt sends it, and a task takes exactly one core.
        .set_usize(ballista_core::config::BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, 1)
        .set_usize(BALLISTA_CLIENT_GRPC_MAX_MESSAGE_SIZE, MAX_MESSAGE_BYTES)
        .set_usize(BALLISTA_CLIENT_IO_RETRY_WAIT_TIME_MS, 200)
        .with_ballista_override_create_grpc_client_endpoint(network.for_ballista())
}

/// Runs a service until it fails, or until SIGTERM or SIGINT.
fn until_stopped(service: impl Future<Output = Result<()>>) -> Result<()> {
    let failed = |cause| Error::internal("cannot start threads").caused_by(cause);
    let mut threads = tokio::runtime::Builder::new_multi_thread();
    threads.worker_threads(SERVICE_THREADS).thread_stack_size(STACK_BYTES).thread_name("owlet-cluster").enable_all();
    let runtime = threads.build().map_err(failed)?;
    let outcome = runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate()).map_err(failed)?;
        let mut interrupt = signal(SignalKind::interrupt()).map_err(failed)?;
        tokio::select! {
            outcome = service => outcome,
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        }
    });
    runtime.shutdown_background();
    outcome
}
