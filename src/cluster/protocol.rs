//! Our own calls to the scheduler, beside Ballista's. They are one gRPC method, whose answer is a stream.
//!
//! An open stream is a sign of life: a worker has left, and a job is no longer wanted, as soon as its stream closes.

use std::marker::PhantomData;

use axum::http::uri::PathAndQuery;
use bytes::{Buf, BufMut};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::Channel;
use tonic::{Code, Request, Status};

use super::network::root_cause;
use super::stages::{Stage, TaskId};
use super::{MAX_MESSAGE_BYTES, decode, encode};
use crate::error::{Error, Kind, Result};
use crate::report::ship::Tally;
use crate::scan::ship::Found;
use crate::write::ship::{Answer, Question};

pub(super) const PATH: &str = "/owlet.Scheduler/Call";

#[derive(Serialize, Deserialize)]
pub(super) enum Call {
    /// From a client. Gets `Cores`.
    Hello,
    /// From a worker. Gets `Work` at once, and again whenever there may be some.
    Attend { worker: String, cores: usize },
    /// From a client. Gets what the job's tasks tell and ask, and then `Done`.
    Submit(Stage),
    /// From a task, for the job's client.
    Tell { job: String, note: Note },
    /// The same. Gets `Answered`.
    Ask { job: String, question: Question },
    /// From a client, to the question that it was `Asked` with this number.
    Answer(u64, Answer),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Cores(usize),
    Work,
    Told(Note),
    Asked(u64, Question),
    Answered(Answer),
    /// Where the job's rows are, in Ballista's own encoding.
    Done(Vec<Vec<u8>>),
    Failed(Error),
}

/// What a task has to say beside its rows.
#[derive(Serialize, Deserialize)]
pub(super) struct Note {
    pub outcomes: Vec<Outcome>,
    /// A fault of the query or its data, which another attempt would meet too.
    pub failure: Option<Error>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Outcome {
    pub task: TaskId,
    pub tally: Tally,
    /// By the number of the scan.
    pub found: Vec<(usize, Found)>,
}

pub(super) type Replies = BoxStream<'static, Result<Reply>>;

/// A connection to the scheduler.
#[derive(Clone)]
pub(super) struct Line {
    pub address: String,
    pub channel: Channel,
}

impl Line {
    /// `Failed` comes as an error.
    pub async fn call(&self, call: Call) -> Result<Replies> {
        let mut grpc = tonic::client::Grpc::new(self.channel.clone())
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
            .max_encoding_message_size(MAX_MESSAGE_BYTES);
        grpc.ready().await.map_err(|cause| self.unreachable(&root_cause(&cause)))?;
        let (path, codec) = (PathAndQuery::from_static(PATH), Postcard::<Call, Reply>(PhantomData));
        let replies = grpc.server_streaming(Request::new(call), path, codec).await;
        let (replies, line) = (replies.map_err(|status| self.explain(&status))?.into_inner(), self.clone());
        let replies = replies.map(move |reply| match reply {
            Ok(Reply::Failed(error)) => Err(error),
            reply => reply.map_err(|status| line.explain(&status)),
        });
        Ok(replies.boxed())
    }

    /// For a call that has no reply.
    pub async fn send(&self, call: Call) -> Result<()> {
        self.call(call).await?.try_for_each(|_| future::ok(())).await
    }

    fn explain(&self, status: &Status) -> Error {
        match status.code() {
            Code::FailedPrecondition => Kind::PermissionDenied
                .error(format!("the cluster at {} refuses this version: {}", self.address, status.message()))
                .hint("the client, the scheduler and the workers must all be the same version"),
            _ => self.unreachable(&std::error::Error::source(status).map_or(status.message().to_owned(), root_cause)),
        }
    }

    pub fn unreachable(&self, why: &str) -> Error {
        Kind::NoNodesAvailable
            .error(format!("cannot reach the cluster at {}: {why}", self.address))
            .hint("check that `owlet cluster scheduler` listens there, and that both sides or neither use TLS")
    }
}

/// Sends one type and receives another.
pub(super) struct Postcard<Out, In>(pub PhantomData<fn(Out) -> In>);

impl<Out: Serialize + Send + 'static, In: DeserializeOwned + Send + 'static> Codec for Postcard<Out, In> {
    type Encode = Out;
    type Decode = In;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self(PhantomData)
    }

    fn decoder(&mut self) -> Self {
        Self(PhantomData)
    }
}

impl<Out: Serialize, In> Encoder for Postcard<Out, In> {
    type Item = Out;
    type Error = Status;

    fn encode(&mut self, message: Out, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        out.put_slice(&encode(&message).map_err(|error| Status::internal(error.message()))?);
        Ok(())
    }
}

impl<Out, In: DeserializeOwned> Decoder for Postcard<Out, In> {
    type Item = In;
    type Error = Status;

    fn decode(&mut self, input: &mut DecodeBuf<'_>) -> Result<Option<In>, Status> {
        let bytes = input.copy_to_bytes(input.remaining());
        decode(&bytes).map(Some).map_err(|_| Status::failed_precondition("it is another build"))
    }
}
