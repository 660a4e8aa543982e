//! `--cluster` and `owlet cluster`. A build without the feature has the same options, and says how to get it.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use clap::{Subcommand, ValueHint};

use super::args::Shared;
use super::serve::address;
use crate::error::Result;
use crate::session::{Options, Session};

const SCHEDULER: &str = "127.0.0.1:50050";

#[derive(Subcommand)]
pub(super) enum Role {
    /// Take queries from clients, and hand their tasks to workers
    Scheduler {
        /// The address to listen on; port 0 takes a free one
        #[arg(long, value_name = "ADDR", default_value = SCHEDULER, value_parser = address)]
        listen: SocketAddr,
    },
    /// Run a scheduler's tasks, as many at once as --threads
    Worker {
        /// The scheduler to work for
        #[arg(long, value_name = "ADDR", default_value = SCHEDULER, value_parser = without_scheme)]
        scheduler: String,

        /// Where other workers and clients fetch rows; port 0 takes a free one
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = address)]
        listen: SocketAddr,

        /// The name that they reach this machine by [default: the address of --listen]
        #[arg(long, value_name = "HOST")]
        advertise: Option<String>,
    },
}

#[derive(clap::Args)]
pub(super) struct ClusterArgs {
    /// Run queries on the workers of the scheduler at HOST:PORT
    #[arg(long = "cluster", global = true, value_name = "ADDR", value_parser = without_scheme)]
    address: Option<String>,

    /// This machine's certificate; any address but loopback needs all three files
    #[arg(long, global = true, env = "OWLET_TLS_CERT", value_name = "FILE", value_hint = ValueHint::FilePath)]
    tls_cert: Option<PathBuf>,

    /// The key of that certificate
    #[arg(long, global = true, env = "OWLET_TLS_KEY", value_name = "FILE", value_hint = ValueHint::FilePath)]
    tls_key: Option<PathBuf>,

    /// The certificate of the authority that signs those of the whole cluster
    #[arg(long, global = true, env = "OWLET_TLS_CA", value_name = "FILE", value_hint = ValueHint::FilePath)]
    tls_ca: Option<PathBuf>,
}

/// Whether TLS is used follows from the files that are given.
fn without_scheme(text: &str) -> Result<String, &'static str> {
    let address = text.split_once("://").map_or(text, |(_, address)| address).trim_end_matches('/');
    let has_port = address.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok());
    if has_port { Ok(address.to_owned()) } else { Err("expected HOST:PORT") }
}

impl ClusterArgs {
    /// A session whose queries run on the cluster, if one is named.
    pub fn open(&self, options: Options) -> Result<Session> {
        match &self.address {
            Some(address) => built::open(address, self.tls()?, options),
            None => Session::open(options),
        }
    }

    fn tls(&self) -> Result<Option<[&Path; 3]>> {
        match [&self.tls_cert, &self.tls_key, &self.tls_ca].map(Option::as_deref) {
            [Some(certificate), Some(key), Some(authority)] => Ok(Some([certificate, key, authority])),
            [None, None, None] => Ok(None),
            _ => Err(crate::Kind::InvalidArguments.error("mutual TLS needs all of --tls-cert, --tls-key and --tls-ca")),
        }
    }
}

pub(super) fn run(role: &Role, shared: &Shared) -> Result<()> {
    built::run(role, shared.cluster.tls()?, shared.options())
}

#[cfg(feature = "cluster")]
mod built {
    use super::*;
    use crate::cli::message::say;
    use crate::cluster::{self, Client, Network};

    pub fn open(address: &str, tls: Option<[&Path; 3]>, options: Options) -> Result<Session> {
        Session::open_on(Some(std::sync::Arc::new(Client::new(address, Network::new(tls)?)?)), options)
    }

    pub fn run(role: &Role, tls: Option<[&Path; 3]>, options: Options) -> Result<()> {
        let network = Network::new(tls)?;
        match role {
            Role::Scheduler { listen } => cluster::schedule(&network, *listen, say),
            Role::Worker { scheduler, listen, advertise } => {
                cluster::work(Session::open(options)?, &network, scheduler, *listen, advertise.as_deref(), say)
            }
        }
    }
}

#[cfg(not(feature = "cluster"))]
mod built {
    use super::*;

    pub fn open(_: &str, _: Option<[&Path; 3]>, _: Options) -> Result<Session> {
        Err(absent())
    }

    pub fn run(_: &Role, _: Option<[&Path; 3]>, _: Options) -> Result<()> {
        Err(absent())
    }

    fn absent() -> crate::Error {
        crate::Kind::NotSupported
            .error("this owlet was built without the `cluster` feature")
            .hint("build one with it: cargo install --locked --path . --features cluster")
    }
}
