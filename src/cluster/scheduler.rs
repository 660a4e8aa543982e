//! `owlet cluster scheduler`: Ballista's scheduler, and a desk that passes messages between a job's tasks and its client.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ballista_core::JobId;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::serde::protobuf::job_status::Status as JobState;
use ballista_core::serde::protobuf::scheduler_grpc_server::{SchedulerGrpc, SchedulerGrpcServer};
use ballista_core::serde::protobuf::{ExecutorStoppedParams, JobStatus};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::create_scheduler;
use ballista_scheduler::scheduler_server::SchedulerServer;
use ballista_scheduler::state::encode_protobuf;
use datafusion::error::DataFusionError;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionContext;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use tokio::sync::{Mutex, mpsc, oneshot, watch};
use tokio::time::timeout;
use tonic::server::{Grpc, ServerStreamingService};
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use super::protocol::{Call, PATH, Postcard, Reply};
use super::stages::Stage;
use super::{MAX_MESSAGE_BYTES, Network, fragment, settings, until_stopped};
use crate::error::{Error, Kind, Result};
use crate::write::ship::{Answer, Question};

/// How long a query waits while there is no worker at all.
pub(super) const WORKER_WAIT: Duration = Duration::from_secs(4);
/// Ballista drops a status that there is no room for.
const STATUS_BACKLOG: usize = 1024;
/// A job cannot be cancelled until it has been planned, so the request is repeated this often.
const CANCEL_INTERVAL: Duration = Duration::from_millis(100);

/// Schedules until SIGTERM or SIGINT.
pub(crate) fn schedule(network: &Network, listen: SocketAddr, say: fn(&str)) -> Result<()> {
    until_stopped(async {
        let listener = network.listen(listen)?;
        let (work, settings) = (watch::Sender::new(()), settings(network));
        let announce = work.clone();
        let config = SchedulerConfig {
            // Workers that are sent their tasks cannot serve TLS.
            scheduling_policy: TaskSchedulingPolicy::PullStaged,
            on_work_available: Some(Arc::new(move |_| announce.send_replace(()))),
            override_physical_codec: Some(Arc::new(fragment::Codec::default())),
            override_create_grpc_client_endpoint: Some(network.for_ballista()),
            executor_timeout_seconds: 30,
            expire_dead_executor_interval_seconds: 5,
            // A job's rows stay for as long as its client is there.
            finished_job_data_clean_up_interval_seconds: 0,
            finished_job_state_clean_up_interval_seconds: 1,
            ..SchedulerConfig::default()
        };
        let new_state = |config| Ok::<_, DataFusionError>(SessionStateBuilder::new().with_config(config).build());
        let session = Arc::new(SessionContext::new_with_state(new_state(settings.clone())?));
        let state = BallistaCluster::new_memory("owlet", Arc::new(new_state), Arc::new(move || settings.clone()));
        let ballista = create_scheduler(state, Arc::new(config)).await.map_err(broken)?;

        let stock = SchedulerGrpcServer::new(ballista.clone())
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
            .max_encoding_message_size(MAX_MESSAGE_BYTES);
        let desk = Arc::new(Desk {
            ballista,
            session,
            work,
            workers: watch::Sender::default(),
            clients: Mutex::default(),
            questions: Mutex::default(),
            asked: AtomicU64::new(0),
            say,
        });
        let ours = axum::routing::post(move |request: axum::extract::Request| async move {
            let mut grpc = Grpc::new(Postcard::<Reply, Call>(PhantomData)).max_decoding_message_size(MAX_MESSAGE_BYTES);
            grpc.server_streaming(Service(desk), request).await
        });
        say(&format!("Scheduler listening on {}", listener.address));
        listener.serve(Routes::new(stock).into_axum_router().route(PATH, ours)).await
    })
}

fn broken(cause: ballista_core::error::BallistaError) -> Error {
    Error::internal("the scheduler failed").caused_by(cause)
}

fn no_workers() -> Error {
    Kind::NoNodesAvailable.error("the cluster has no workers").hint("start one with `owlet cluster worker`")
}

type Replies = BoxStream<'static, Reply>;

struct Service(Arc<Desk>);

impl ServerStreamingService<Call> for Service {
    type Response = Reply;
    type ResponseStream = BoxStream<'static, Result<Reply, Status>>;
    type Future = BoxFuture<'static, Result<Response<Self::ResponseStream>, Status>>;

    fn call(&mut self, request: Request<Call>) -> Self::Future {
        let replies = self.0.clone().take(request.into_inner());
        let replies = replies.map(|replies| replies.unwrap_or_else(|error| only(Some(Reply::Failed(error)))));
        replies.map(|replies| Ok(Response::new(replies.map(Ok).boxed()))).boxed()
    }
}

fn only(reply: Option<Reply>) -> Replies {
    stream::iter(reply).boxed()
}

struct Desk {
    ballista: SchedulerServer<LogicalPlanNode, PhysicalPlanNode>,
    session: Arc<SessionContext>,
    /// Changes when workers should ask for tasks.
    work: watch::Sender<()>,
    /// The cores of each.
    workers: watch::Sender<HashMap<String, usize>>,
    /// By job, while it runs.
    clients: Mutex<HashMap<String, mpsc::UnboundedSender<Reply>>>,
    /// Those that await an answer, by number, each with its job.
    questions: Mutex<HashMap<u64, (String, oneshot::Sender<Answer>)>>,
    asked: AtomicU64,
    say: fn(&str),
}

impl Desk {
    async fn take(self: Arc<Self>, call: Call) -> Result<Replies> {
        Ok(match call {
            Call::Hello => only(Some(Reply::Cores(self.cores().await?))),
            Call::Attend { worker, cores } => self.attend(worker, cores),
            Call::Submit(stage) => self.submit(stage).await?,
            Call::Tell { job, note } => {
                self.pass_on(&job, Reply::Told(note)).await;
                only(None)
            }
            Call::Ask { job, question } => only(self.ask(job, question).await.map(Reply::Answered)),
            Call::Answer(number, answer) => {
                if let Some((_, task)) = self.questions.lock().await.remove(&number) {
                    let _ = task.send(answer);
                }
                only(None)
            }
        })
    }

    /// Waits a little for the first worker.
    async fn cores(&self) -> Result<usize> {
        let mut workers = self.workers.subscribe();
        let found = timeout(WORKER_WAIT, workers.wait_for(|workers| !workers.is_empty())).await;
        found.ok().and_then(Result::ok).map(|workers| workers.values().sum()).ok_or_else(no_workers)
    }

    fn attend(self: Arc<Self>, worker: String, cores: usize) -> Replies {
        self.workers.send_modify(|workers| _ = workers.insert(worker.clone(), cores));
        self.say_workers("joined");
        let mut work = self.work.subscribe();
        work.mark_changed();
        let next = |(mut work, attendance): (watch::Receiver<()>, Attendance)| async move {
            work.changed().await.ok().map(|()| (Reply::Work, (work, attendance)))
        };
        stream::unfold((work, Attendance { desk: self, worker }), next).boxed()
    }

    fn say_workers(&self, what: &str) {
        let count = self.workers.borrow().len();
        (self.say)(&format!("A worker {what}; the cluster has {count}"));
    }

    /// Says whether the job still has a client.
    async fn pass_on(&self, job: &str, reply: Reply) -> bool {
        self.clients.lock().await.get(job).is_some_and(|client| client.send(reply).is_ok())
    }

    async fn ask(&self, job: String, question: Question) -> Option<Answer> {
        let (number, (sender, answer)) = (self.asked.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        self.questions.lock().await.insert(number, (job.clone(), sender));
        if !self.pass_on(&job, Reply::Asked(number, question)).await {
            self.questions.lock().await.remove(&number);
        }
        answer.await.ok()
    }

    async fn submit(self: Arc<Self>, stage: Stage) -> Result<Replies> {
        let plan = fragment::assemble(stage)?;
        let (client, mut replies) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let (subscriber, statuses) = mpsc::channel(STATUS_BACKLOG);
            // No task can find the job without a client while this is held.
            let mut clients = self.clients.lock().await;
            match self.ballista.submit_physical_plan("", self.session.clone(), plan, Some(subscriber)).await {
                Ok(job) => {
                    clients.insert(job.to_string(), client.clone());
                    drop(clients);
                    self.follow(job, statuses, client).await;
                }
                Err(cause) => _ = client.send(Reply::Failed(broken(cause))),
            }
        });
        Ok(stream::poll_fn(move |context| replies.poll_recv(context)).boxed())
    }

    /// Tells the client how its job ends. Once the client has gone, the job stops and its rows are removed.
    async fn follow(&self, job: JobId, mut statuses: mpsc::Receiver<JobStatus>, client: mpsc::UnboundedSender<Reply>) {
        let (reply, has_ended) = tokio::select! {
            outcome = outcome(&mut statuses) => (Some(outcome.unwrap_or_else(Reply::Failed)), true),
            error = self.deserted() => (Some(Reply::Failed(error)), false),
            () = client.closed() => (None, false),
        };
        self.clients.lock().await.remove(job.as_str());
        self.questions.lock().await.retain(|_, (asker, _)| asker.as_str() != job.as_str());
        let _ = reply.map(|reply| client.send(reply));
        if !has_ended {
            while self.ballista.cancel_job(job.clone()).await.is_ok()
                && timeout(CANCEL_INTERVAL, outcome(&mut statuses)).await.is_err()
            {}
        }
        client.closed().await;
        self.ballista.state.executor_manager.clean_up_job_data(job);
    }

    /// Ends when there has been no worker for a while.
    async fn deserted(&self) -> Error {
        loop {
            let _ = self.workers.subscribe().wait_for(HashMap::is_empty).await.map(drop);
            if let Err(error) = self.cores().await {
                return error;
            }
        }
    }
}

async fn outcome(statuses: &mut mpsc::Receiver<JobStatus>) -> Result<Reply> {
    let failed = |why: &str| Kind::RemoteTaskError.error(format!("the cluster gave up on the query: {why}"));
    loop {
        match statuses.recv().await.ok_or_else(|| failed("the scheduler lost it"))?.status {
            Some(JobState::Successful(job)) => {
                let outputs = job.partition_location.iter().map(|output| encode_protobuf(output).map_err(broken));
                return Ok(Reply::Done(outputs.collect::<Result<_>>()?));
            }
            Some(JobState::Failed(job)) => return Err(failed(&job.error)),
            _ => {}
        }
    }
}

/// Has Ballista write a worker off as soon as its connection ends, rather than after a silence.
struct Attendance {
    desk: Arc<Desk>,
    worker: String,
}

impl Drop for Attendance {
    fn drop(&mut self) {
        let (desk, executor_id) = (self.desk.clone(), std::mem::take(&mut self.worker));
        desk.workers.send_modify(|workers| _ = workers.remove(&executor_id));
        desk.say_workers("left");
        tokio::spawn(async move {
            let stopped = ExecutorStoppedParams { executor_id, reason: "its connection ended".to_owned() };
            desk.ballista.executor_stopped(Request::new(stopped)).await.map(drop)
        });
    }
}
