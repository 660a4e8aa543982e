//! Who may talk to whom. A plan can read files, so anything but loopback takes mutual TLS, and only our version is served.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::http::header::USER_AGENT;
use axum::middleware::{self, Next};
use axum::response::Response;
use ballista_core::extension::EndpointOverrideFn;
use futures::FutureExt;
use futures::future::BoxFuture;
use tonic::Status;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity, Server, ServerTlsConfig};

use crate::error::{Error, Kind, Result};

/// Every call starts its user agent with this.
const VERSION: &str = concat!("owlet/", env!("CARGO_PKG_VERSION"));

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A peer that is silent is asked this often whether it is there, and given this long to say so.
const PING_INTERVAL: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(15);
/// HTTP/2's default would let 64 KiB of a shuffle through in each round trip.
const WINDOW_BYTES: u32 = 16 << 20;

#[derive(Clone)]
pub(crate) struct Network {
    /// Ours, and that of the authority which signs everyone's.
    certificates: Option<(Identity, Certificate)>,
}

/// A bound port.
pub(super) struct Listener {
    pub address: SocketAddr,
    server: Server,
    incoming: TcpIncoming,
}

impl Network {
    /// With TLS, the PEM files of a certificate, its key and the authority.
    pub(crate) fn new(tls: Option<[&Path; 3]>) -> Result<Self> {
        let Some(files) = tls else { return Ok(Self { certificates: None }) };
        let [certificate, key, authority] = files.map(|file| {
            let unreadable = Kind::GenericUserError.error(format!("cannot read {}", file.display()));
            std::fs::read(file).map_err(|cause| unreadable.caused_by(cause))
        });
        Ok(Self { certificates: Some((Identity::from_pem(certificate?, key?), Certificate::from_pem(authority?))) })
    }

    fn allow(&self, host: &str) -> Result<()> {
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        if self.certificates.is_some() || host == "localhost" || address.is_ok_and(|address| address.is_loopback()) {
            return Ok(());
        }
        Err(Kind::PermissionDenied
            .error(format!("{host} is not a loopback address, so a cluster there needs mutual TLS"))
            .hint("pass --tls-cert, --tls-key and --tls-ca"))
    }

    /// The way to `HOST:PORT`.
    pub(super) fn endpoint(&self, address: &str) -> Result<Endpoint> {
        let scheme = if self.certificates.is_some() { "https" } else { "http" };
        let endpoint = Endpoint::from_shared(format!("{scheme}://{address}")).and_then(|it| it.user_agent(VERSION));
        let endpoint = endpoint.ok().filter(|endpoint| endpoint.uri().port().is_some());
        let endpoint = endpoint.ok_or_else(|| Kind::InvalidArguments.error(format!("`{address}` is not HOST:PORT")))?;
        self.allow(endpoint.uri().host().unwrap_or_default())?;
        let endpoint = endpoint
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .keep_alive_while_idle(true)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(4 * WINDOW_BYTES);
        let Some((identity, authority)) = self.certificates.clone() else { return Ok(endpoint) };
        endpoint.tls_config(ClientTlsConfig::new().identity(identity).ca_certificate(authority)).map_err(unusable)
    }

    /// Puts the connections that Ballista makes under the same rules.
    pub(super) fn for_ballista(&self) -> EndpointOverrideFn {
        let network = self.clone();
        Arc::new(move |stock| Ok(network.endpoint(stock.uri().authority().map_or("", |address| address.as_str()))?))
    }

    pub(super) fn listen(&self, address: SocketAddr) -> Result<Listener> {
        self.allow(&address.ip().to_string())?;
        let mut server =
            Server::builder().http2_keepalive_interval(Some(PING_INTERVAL)).http2_keepalive_timeout(Some(PING_TIMEOUT));
        if let Some((identity, authority)) = self.certificates.clone() {
            let tls = ServerTlsConfig::new().identity(identity).client_ca_root(authority);
            server = server.tls_config(tls).map_err(unusable)?;
        }
        let failed = |cause| Kind::GenericUserError.error(format!("cannot listen on {address}")).caused_by(cause);
        let incoming = TcpIncoming::bind(address).map_err(failed)?.with_nodelay(Some(true));
        Ok(Listener { address: incoming.local_addr().map_err(failed)?, server, incoming })
    }
}

impl Listener {
    pub fn serve(self, routes: axum::Router) -> BoxFuture<'static, Result<()>> {
        let routes = Routes::from(routes.layer(middleware::from_fn(same_version)));
        let served = self.server.serve_with_incoming(routes, self.incoming);
        served.map(|end| end.map_err(|cause| Error::internal("the service stopped").caused_by(cause))).boxed()
    }
}

async fn same_version(request: Request, next: Next) -> Response {
    let agent = request.headers().get(USER_AGENT).and_then(|agent| agent.to_str().ok()?.split(' ').next());
    let agent = agent.unwrap_or("another program").to_owned();
    if agent == VERSION {
        return next.run(request).await;
    }
    Status::failed_precondition(format!("it runs version {VERSION}, and this is {agent}")).into_http()
}

fn unusable(cause: tonic::transport::Error) -> Error {
    Kind::InvalidArguments
        .error(format!("cannot use the TLS files: {}", root_cause(&cause)))
        .hint("--tls-cert and --tls-ca are certificates, and --tls-key is the key of the first, all in PEM")
}

/// The outer errors of a connection say only that it failed.
pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}
