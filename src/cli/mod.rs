//! The `owlet` command: scripts, the prompt and the test runner, all over one [`Session`](crate::Session).
//!
//! Rows go to standard output and everything else to standard error. Nothing outside this module prints.

mod args;
mod cluster;
mod commands;
mod help;
mod message;
mod output;
mod progress;
mod prompt;
mod script;
mod serve;
mod shell;
mod terminal;
mod test;
mod variables;

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches};

use self::args::{Action, Args};
use self::script::Script;
use self::shell::{Ending, Shell};
use crate::error::{Error, Kind, Result};

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let matches = Args::command().get_matches();
    let mut args = Args::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // Tests drop tables, so a setting that is meant for the prompt must not lead them to a real catalog.
    if matches!(args.action, Some(Action::Test(_))) && matches.value_source("catalog") != Some(ValueSource::CommandLine)
    {
        args.shared.catalog = None;
    }
    // A panic reaches the user as an error. Its place in our source is for those who ask for a backtrace.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    allow_more_open_files();
    let outcome = std::panic::catch_unwind(|| run(args));
    match outcome.unwrap_or_else(|panic| Err(crate::session::panic_error(&*panic))) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            message::say(&message::error(&error, None));
            ExitCode::FAILURE
        }
    }
}

/// A scan of S3 keeps a few hundred connections open, and a Mac starts a process with room for only 256.
fn allow_more_open_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    /// The most that macOS grants.
    const WANTED: u64 = 10_240;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < WANTED) {
        // If it is refused, most statements still have enough.
        _ = setrlimit(Resource::Nofile, Rlimit { current: Some(maximum.unwrap_or(WANTED).min(WANTED)), maximum });
    }
}

/// Whether every statement or test passed.
fn run(args: Args) -> Result<bool> {
    match &args.action {
        Some(_) if !args.scripts.is_empty() || !args.commands.is_empty() => {
            Args::command().error(clap::error::ErrorKind::ArgumentConflict, "a subcommand takes no script or -c").exit()
        }
        Some(Action::Test(tests)) => test::run(tests, &args.shared),
        Some(Action::Serve(serve)) => serve::run(serve, &args.shared).map(|()| true),
        Some(Action::Cluster(role)) => cluster::run(role, &args.shared).map(|()| true),
        Some(Action::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Args::command(), "owlet", &mut script);
            Ok(io::stdout().write_all(&script).is_ok())
        }
        None => run_statements(&args),
    }
}

fn run_statements(args: &Args) -> Result<bool> {
    // Reading every script first keeps a misspelt name from leaving the work half done.
    let mut scripts = args.scripts.iter().map(|path| Script::read(path)).collect::<Result<Vec<_>>>()?;
    scripts.extend(args.commands.iter().map(|text| Script::typed(text)));
    if scripts.is_empty() {
        if io::stdin().is_terminal() {
            return prompt::run(Shell::open(&args.shared)?).map(|()| true);
        }
        scripts.push(Script::read(Path::new("-"))?);
    }
    let mut shell = Shell::open(&args.shared)?;
    shell.keep_going = args.keep_going;
    for script in &scripts {
        if shell.run(script) != Ending::Finished {
            break;
        }
    }
    Ok(!shell.failed)
}

/// For `map_err`: the error for a file that the user named.
fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Kind::GenericUserError.error(format!("cannot {verb} {}", path.display())).caused_by(cause)
}

/// An executor for the calling thread. Statements themselves run on their session's threads.
fn local_runtime() -> Result<tokio::runtime::Runtime> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(|cause| Error::internal("cannot wait for statements").caused_by(cause))
}
