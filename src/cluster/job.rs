//! One job, from the client's side: what its tasks tell and ask, and then its rows. Dropping it cancels it.

use std::collections::HashSet;
use std::sync::Arc;

use ballista_core::client::BallistaClient;
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use ballista_core::serde::protobuf::PartitionLocation;
use ballista_scheduler::state::decode_protobuf;
use futures::{StreamExt, TryStreamExt, stream};

use super::protocol::{Call, Line, Outcome, Replies, Reply};
use super::stages::Stage;
use super::{MAX_MESSAGE_BYTES, Network};
use crate::error::{Error, Kind, Result};
use crate::rows::Batches;
use crate::write::ship::Client;

/// A job that has ended. The workers keep its rows until this is dropped.
pub(super) struct Finished {
    outputs: Vec<PartitionLocation>,
    replies: Replies,
}

/// Runs a job, and passes on the outcome of each task once, however often it is attempted.
///
/// The inner error is a task's: the query failed, and the cluster did not.
pub(super) async fn run(
    line: &Line,
    stage: Stage,
    writer: Option<&dyn Client>,
    take: &mut (dyn FnMut(Outcome) + Send),
) -> Result<Result<Finished>> {
    let (mut replies, mut heard) = (line.call(Call::Submit(stage)).await?, HashSet::new());
    loop {
        match (replies.try_next().await?, writer) {
            (Some(Reply::Told(note)), _) => {
                note.outcomes.into_iter().filter(|outcome| heard.insert(outcome.task)).for_each(&mut *take);
                if let Some(error) = note.failure {
                    return Ok(Err(error));
                }
            }
            (Some(Reply::Asked(number, question)), Some(writer)) => {
                line.send(Call::Answer(number, writer.ask(question).await?)).await?;
            }
            (Some(Reply::Done(outputs)), _) => {
                let outputs = outputs.iter().map(|output| decode_protobuf(output).map_err(|cause| lost("", &cause)));
                let mut outputs: Vec<PartitionLocation> = outputs.collect::<Result<_>>()?;
                outputs.retain(|output| row_count(output) != 0);
                return Ok(Ok(Finished { outputs, replies }));
            }
            _ => return Err(line.unreachable("it stopped in the middle of the query")),
        }
    }
}

fn row_count(output: &PartitionLocation) -> i64 {
    output.partition_stats.as_ref().map_or(-1, |statistics| statistics.num_rows)
}

impl Finished {
    pub fn row_count(&self) -> i64 {
        self.outputs.iter().map(row_count).sum()
    }

    pub fn rows(self, network: &Network) -> Batches {
        let (Self { outputs, replies }, network) = (self, network.clone());
        let fetch = move |output| {
            let _job = &replies;
            fetch(output, network.clone())
        };
        stream::iter(outputs).then(fetch).try_flatten().boxed()
    }
}

async fn fetch(output: PartitionLocation, network: Network) -> Result<Batches> {
    let layout = output.layout();
    let (Some(worker), Some(partition)) = (output.executor_meta, output.partition_id) else {
        return Err(Error::internal("the scheduler did not say where the rows are"));
    };
    let address = format!(" at {}:{}", worker.host, worker.port);
    let endpoints = Some(Arc::new(BallistaConfigGrpcEndpoint::new(network.for_ballista())));
    let rows = async {
        let (port, attempts) = (worker.port as u16, 1);
        let client =
            BallistaClient::try_new(&worker.host, port, MAX_MESSAGE_BYTES, false, endpoints, attempts, 0, 0, 0);
        client.await?.fetch_partition(&worker.id, &partition.into(), output.file_id, layout, false).await
    };
    let rows = rows.await.map_err(|cause| lost(&address, &cause))?;
    Ok(rows.map_err(move |cause| lost(&address, &cause)).boxed())
}

fn lost(place: &str, cause: &dyn std::fmt::Display) -> Error {
    Kind::RemoteTaskError
        .error(format!("cannot fetch the query's rows from the worker{place}"))
        .caused_by(std::io::Error::other(cause.to_string()))
        .hint("if it has stopped, run the statement again; a client must be able to reach every worker")
}
