//! `owlet cluster worker`: Ballista's executor, which asks the scheduler for tasks and serves their rows.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use async_trait::async_trait;
use ballista_core::BALLISTA_PROTOCOL_VERSION;
use ballista_core::serde::protobuf::executor_grpc_server::{ExecutorGrpc, ExecutorGrpcServer};
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{self as proto, ExecutorRegistration};
use ballista_core::serde::scheduler::{ExecutorOperatingSystemSpecification, ExecutorSpecification};
use ballista_executor::execution_loop::poll_loop;
use ballista_executor::executor::Executor;
use ballista_executor::flight_service::BallistaFlightService;
use ballista_executor::health::ExecutorHealth;
use ballista_executor::metrics::LoggingMetricsCollector;
use datafusion::execution::SessionStateBuilder;
use futures::{TryStreamExt, future};
use tokio::sync::watch;
use tonic::service::Routes;
use tonic::{Request, Response, Status};
use uuid::Uuid;

use super::protocol::{Call, Line};
use super::task::{Engine, Shop};
use super::{MAX_MESSAGE_BYTES, Network, fragment, settings, until_stopped};
use crate::error::{Error, Kind, Result};
use crate::report::counted;
use crate::session::{Session, private_folder};

/// How soon a scheduler that is not there is tried again.
const RETRY: Duration = Duration::from_millis(250);

/// Works until SIGTERM or SIGINT, or until the scheduler refuses it. `host` is the name that others reach it by.
pub(crate) fn work(
    session: Session,
    network: &Network,
    scheduler: &str,
    listen: SocketAddr,
    host: Option<&str>,
    say: fn(&str),
) -> Result<()> {
    let temporary = std::env::temp_dir();
    let scratch = private_folder(&temporary).map_err(|cause| {
        Kind::GenericUserError.error(format!("cannot write in {}", temporary.display())).caused_by(cause)
    })?;
    let folder = scratch.path().join("shuffles").display().to_string();
    until_stopped(async {
        let listener = network.listen(listen)?;
        let host = match host {
            Some(host) => host.to_owned(),
            None if listen.ip().is_unspecified() => {
                return Err(Kind::InvalidArguments
                    .error(format!("others cannot reach a worker at {}", listen.ip()))
                    .hint("give --advertise the name or address that they should use"));
            }
            None if listen.is_ipv6() => format!("[{}]", listen.ip()),
            None => listen.ip().to_string(),
        };
        let address = format!("{host}:{}", listener.address.port());
        network.endpoint(&address)?;
        let line = Line { address: scheduler.to_owned(), channel: network.endpoint(scheduler)?.connect_lazy() };
        let lost = watch::Sender::new(());
        let shop = Arc::new(Shop { session, connections: Default::default(), line, poll: Arc::default(), lost });
        let executor = executor(&shop, network, host, listener.address.port(), &folder).await?;

        let rows = FlightServiceServer::new(BallistaFlightService::new(folder.clone()));
        let routes = Routes::new(rows.max_encoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(ExecutorGrpcServer::new(Cancellations(executor.clone())));
        say(&format!("Worker listening on {address}"));
        future::try_join(listener.serve(routes.into_axum_router()), attend(&shop, &executor, say)).await.map(drop)
    })
}

async fn executor(shop: &Arc<Shop>, network: &Network, host: String, port: u16, folder: &str) -> Result<Executor> {
    let cores = shop.session.threads();
    let registration = ExecutorRegistration {
        id: String::new(),
        host: Some(host),
        port: port.into(),
        grpc_port: port.into(),
        specification: Some(ExecutorSpecification::default().with_vcores(cores as u32).into()),
        os_info: Some(ExecutorOperatingSystemSpecification::default().into()),
        ballista_protocol_version: BALLISTA_PROTOCOL_VERSION,
    };
    let memory = shop.session.spawn(Arc::default(), |context| future::ok(context.runtime)).await?;
    let settings = settings(network);
    Ok(Executor::new(
        registration,
        folder,
        Arc::new(move |_| Ok(memory.clone())),
        Arc::new(move || settings.clone()),
        // Functions come with each plan.
        Arc::new((&SessionStateBuilder::new().build()).into()),
        Arc::new(LoggingMetricsCollector::default()),
        cores,
        Arc::new(Engine(shop.clone())),
    ))
}

/// Joins the scheduler whenever it is there. Each time it is as a new worker, since the last one's work is written off.
async fn attend(shop: &Shop, executor: &Executor, say: fn(&str)) -> Result<()> {
    let mut last_said = String::new();
    loop {
        let mut executor = executor.clone();
        executor.metadata.id = Uuid::new_v4().to_string();
        let (folder, cores) = (executor.work_dir.clone(), executor.vcores);
        let stay = async {
            let signals = shop.line.call(Call::Attend { worker: executor.metadata.id.clone(), cores }).await?;
            last_said = format!("Joined {} with {}", shop.line.address, counted(cores as u64, "core"));
            say(&last_said);
            let scheduler = SchedulerGrpcClient::new(shop.line.channel.clone())
                .max_decoding_message_size(MAX_MESSAGE_BYTES)
                .max_encoding_message_size(MAX_MESSAGE_BYTES);
            let (poll, health) = (Some(shop.poll.clone()), ExecutorHealth::new());
            let wake = |_| {
                shop.poll.notify_one();
                future::ok(())
            };
            tokio::select! {
                end = signals.try_for_each(wake) => end,
                end = poll_loop(scheduler, Arc::new(executor), fragment::codec(), poll, None, health) => {
                    end.map_err(|cause| Error::internal("cannot take tasks").caused_by(cause))
                }
            }
        };
        match stay.await {
            Err(error) if error.kind() != Kind::NoNodesAvailable => return Err(error),
            Err(error) if error.message() != last_said => {
                last_said = error.message().to_owned();
                say(&format!("Waiting: {last_said}"));
            }
            _ => {}
        }
        shop.lost.send_replace(());
        // It is absent until the first task, and the scratch folder goes in the end whatever is left.
        let _ = tokio::fs::remove_dir_all(folder).await;
        tokio::time::sleep(RETRY).await;
    }
}

/// A worker asks for its tasks and hears of finished jobs as it does, so all that the scheduler calls for is this.
struct Cancellations(Executor);

type Answer<T> = Result<Response<T>, Status>;

fn not_served<T>() -> Answer<T> {
    Err(Status::unimplemented("this worker asks for its work"))
}

#[async_trait]
impl ExecutorGrpc for Cancellations {
    async fn cancel_tasks(&self, request: Request<proto::CancelTasksParams>) -> Answer<proto::CancelTasksResult> {
        for task in request.into_inner().task_infos {
            let cancelled = self.0.cancel_task(task.job_id.into(), task.stage_id as usize, task.task_id as usize);
            cancelled.await.map_err(|error| Status::internal(error.to_string()))?;
        }
        Ok(Response::new(proto::CancelTasksResult { cancelled: true }))
    }

    async fn launch_task(&self, _: Request<proto::LaunchTaskParams>) -> Answer<proto::LaunchTaskResult> {
        not_served()
    }

    async fn launch_multi_task(
        &self,
        _: Request<proto::LaunchMultiTaskParams>,
    ) -> Answer<proto::LaunchMultiTaskResult> {
        not_served()
    }

    async fn stop_executor(&self, _: Request<proto::StopExecutorParams>) -> Answer<proto::StopExecutorResult> {
        not_served()
    }

    async fn remove_job_data(&self, _: Request<proto::RemoveJobDataParams>) -> Answer<proto::RemoveJobDataResult> {
        not_served()
    }
}
