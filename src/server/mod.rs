//! `owlet serve`: the Glue, Athena and STS APIs on one port, over one [`Session`].
//!
//! A request passes the [`guard`], and its headers then say which service it is for. Requests are answered on threads
//! of their own and statements run on the session's, so that no query holds up a call. Which folders a caller may
//! reach is the business of `storage`, which checks at each access.

mod api;
mod athena;
mod glue;
mod guard;
mod sts;

use std::io;
use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method};
use axum::response::Response;
use axum::serve::ListenerExt;
use futures::FutureExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use uuid::Uuid;

use self::api::ApiError;
use self::athena::Athena;
pub(crate) use self::guard::Key;
use crate::error::{Error, Kind, Result};
use crate::session::{STACK_BYTES, Session, panic_error};

/// How long calls, queries and crawls get to end after a signal.
const GRACE: Duration = Duration::from_secs(3);

/// Connections that may wait to be accepted.
const BACKLOG: u32 = 1024;

/// What every call works with. The process ends once the last task has let go of it.
struct Server {
    session: Session,
    /// Becomes true on SIGTERM or SIGINT.
    stopping: watch::Receiver<bool>,
    key: Option<Key>,
    athena: Arc<Athena>,
    runs: glue::Runs,
}

/// Serves until SIGTERM or SIGINT. `ready` is told the address once calls are taken.
pub(crate) fn serve(session: Session, address: SocketAddr, key: Option<Key>, ready: fn(SocketAddr)) -> Result<()> {
    guard::check_address(address, key.as_ref())?;
    let failed = |cause: io::Error| Kind::GenericUserError.error(format!("cannot serve on {address}")).caused_by(cause);
    let mut threads = tokio::runtime::Builder::new_multi_thread();
    threads.thread_stack_size(STACK_BYTES).thread_name("owlet-calls").enable_all();
    let runtime = threads.build().map_err(|cause| Error::internal("cannot start threads").caused_by(cause))?;
    let outcome = runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate()).map_err(failed)?;
        let mut interrupt = signal(SignalKind::interrupt()).map_err(failed)?;
        let listener = listen(address).map_err(|cause| failed(cause).hint("--listen chooses another address"))?;
        let bound = listener.local_addr().map_err(failed)?;

        let (stop, mut stopping) = watch::channel(false);
        let athena = Athena::new(session.clone(), stopping.clone());
        let runs = glue::Runs::default();
        let server = Arc::new(Server { athena, session: session.clone(), stopping: stopping.clone(), key, runs });
        // AWS runs the schedules of its own crawlers.
        if !session.catalog().is_glue() {
            tokio::spawn(glue::run_schedules(server.clone()));
        }
        let calls = Router::new().fallback(answer).with_state(server);
        let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
        let stopped = async move { _ = stopping.changed().await };
        tokio::spawn(axum::serve(listener, calls).with_graceful_shutdown(stopped).into_future());
        ready(bound);

        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        stop.send_replace(true);
        let _ = tokio::time::timeout(GRACE, stop.closed()).await;
        Ok(())
    });
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn answer(State(server): State<Arc<Server>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let id = Uuid::new_v4().to_string();
    let work = async {
        let body = guard::admit(&head, body, server.key.as_ref()).await?;
        dispatch(&server, &head, &body, &id).await
    };
    let outcome = AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .unwrap_or_else(|panic| Err(ApiError::internal("InternalFailure", api::describe(&panic_error(&*panic)))));
    let mut response = match outcome {
        Ok(response) => response,
        Err(error) if sts::is_call(&head) => sts::refusal(&error, &id),
        Err(error) => error.response(&head),
    };
    if let Ok(id) = HeaderValue::try_from(id) {
        response.headers_mut().insert("x-amzn-requestid", id);
    }
    response
}

async fn dispatch(server: &Arc<Server>, head: &Parts, body: &[u8], id: &str) -> Result<Response, ApiError> {
    let target = api::header(head, "x-amz-target").filter(|_| head.method == Method::POST);
    let json = match target.map(|target| target.split_once('.').unwrap_or((target, ""))) {
        Some(("AWSGlue", operation)) => glue::call(server, head, operation, body).await,
        Some(("AmazonAthena", operation)) => server.athena.call(operation, api::parse(body, athena::INVALID)?).await,
        Some((service, operation)) => Err(ApiError::unknown_operation(service, operation)),
        None if sts::is_call(head) => return sts::call(body, id),
        None => {
            let (operation, input) = athena::routes::translate(head, body)?;
            server.athena.call(operation, input).await
        }
    };
    Ok(api::json_response(head, json?))
}
