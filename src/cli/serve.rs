//! `owlet serve`: its options, and the line that says it is ready.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use clap::ValueHint;

use super::args::Shared;
use super::message;
use crate::error::Result;
use crate::server::{self, Key};
use crate::session::Options;

const KEYS: &str = "\
With OWLET_ACCESS_KEY_ID and OWLET_SECRET_ACCESS_KEY set, every request must be signed with that key.
An address other than loopback needs them.";

#[derive(clap::Args)]
#[command(after_help = KEYS)]
pub(super) struct ServeArgs {
    /// The address to listen on; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9587", value_parser = address)]
    listen: SocketAddr,

    /// Let callers read and write below this local folder; repeatable
    #[arg(long = "allow-dir", value_name = "DIR", value_hint = ValueHint::DirPath, value_parser = folder)]
    allowed: Vec<PathBuf>,
}

pub(super) fn run(args: &ServeArgs, shared: &Shared) -> Result<()> {
    let key = Key::from_environment()?;
    let options = Options { catalog: shared.catalog_file()?, allowed: Some(args.allowed.clone()), ..shared.options() };
    let ready = |address| message::say(&format!("Serving Glue and Athena at http://{address}"));
    server::serve(shared.cluster.open(options)?, args.listen, key, ready)
}

pub(super) fn address(text: &str) -> Result<SocketAddr, String> {
    let found = text.to_socket_addrs().map_err(|cause| format!("{cause}; expected HOST:PORT"))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "the name has no address".to_owned())
}

fn folder(text: &str) -> io::Result<PathBuf> {
    let path = std::fs::canonicalize(text)?;
    if path.is_dir() { Ok(path) } else { Err(io::ErrorKind::NotADirectory.into()) }
}
