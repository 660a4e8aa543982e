//! Runs a script's statements and dot-commands one by one, printing the rows, notices and errors of each.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::time::Instant;

use indicatif::ProgressBar;
use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::args::Shared;
use super::message::{self, say, styled};
use super::output::{self, Format, Layout, Printed, Screen};
use super::script::Script;
use super::variables::Variables;
use super::{commands, progress};
use crate::error::{Error, Kind, Result};
use crate::report::{Notice, Report, counted};
use crate::rows::Rows;
use crate::session::{Options, Session};
use crate::sql::lexer::Side;

const DEFAULT_MAX_ROWS: usize = 100;

pub(super) struct Shell {
    pub session: Session,
    /// Drives this thread alone, so that Ctrl-C and the progress bar are served however busy the session is.
    pub runtime: Runtime,
    interrupts: RefCell<Signal>,
    variables: Variables,
    pub format: Format,
    escape_formulas: bool,
    pub max_rows: usize,
    /// Where rows go instead of standard output.
    pub file: Option<File>,
    pub statistics: bool,
    progress: bool,
    /// At the prompt, every statement is acknowledged.
    pub interactive: bool,
    pub keep_going: bool,
    pub failed: bool,
    /// How many `.read` commands are under way.
    pub depth: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Finished,
    /// A statement failed, and has said so.
    Failed,
    /// Nothing more is wanted: `.quit`, or whoever read our output has gone.
    Quit,
}

impl Shell {
    pub fn open(args: &Shared) -> Result<Self> {
        for (prefix, folder) in args.mounts.iter().filter(|(_, folder)| !folder.is_dir()) {
            say(&message::notice(&Notice::new(format!("{prefix} is empty: there is no folder {}", folder.display()))));
        }
        let runtime = super::local_runtime()?;
        Ok(Self {
            session: args.cluster.open(Options { catalog: args.catalog_file()?, ..args.options() })?,
            interrupts: listen(&runtime)?,
            runtime,
            variables: Variables::new(&args.variables),
            format: args.format,
            escape_formulas: args.escape_formulas,
            max_rows: DEFAULT_MAX_ROWS,
            file: None,
            statistics: !args.quiet,
            progress: !args.quiet,
            interactive: false,
            keep_going: false,
            failed: false,
            depth: 0,
        })
    }

    /// Keeps a Ctrl-C that came too late for one statement from cancelling the next.
    pub fn forget_interrupts(&mut self) -> Result<()> {
        self.runtime.block_on(tokio::task::yield_now());
        self.interrupts = listen(&self.runtime)?;
        Ok(())
    }

    pub fn run(&mut self, script: &Script) -> Ending {
        for piece in script.pieces() {
            let mut statement = piece.text.into();
            let outcome = if piece.text.starts_with('.') {
                commands::run(self, piece.text)
            } else {
                self.variables.fill(piece.text).and_then(|filled| {
                    filled.notices.iter().for_each(|notice| say(&message::notice(notice)));
                    statement = filled.text;
                    self.run_statement(&statement).map(|()| Ending::Finished)
                })
            };
            match outcome {
                Ok(Ending::Finished) => {}
                Ok(ending) => return ending,
                Err(error) if is_closed_pipe(&error) => return Ending::Quit,
                Err(error) => {
                    say(&message::error(&error, Some(&script.place(&piece, &statement, error.position()))));
                    self.failed = true;
                    if !self.keep_going || error.kind() == Kind::UserCanceled {
                        return Ending::Failed;
                    }
                }
            }
        }
        Ending::Finished
    }

    /// Only on Glue can a statement be left half done.
    fn cancelled(&self, text: &str, report: &Report) -> Error {
        let error = Kind::UserCanceled.error("the statement was cancelled");
        match Side::of(text) {
            _ if !self.session.catalog().is_glue() => error,
            Side::Trino if report.rows_written.get() == 0 => error,
            Side::Trino => error.hint("others may see some of its rows until this machine's next write removes them"),
            _ => error.hint("Glue has no transactions, so any change made so far stays; run it again to finish"),
        }
    }

    fn run_statement(&mut self, text: &str) -> Result<()> {
        let started = Instant::now();
        let execution = self.session.execute(text);
        let report = execution.report();
        let bar = progress::bar(self.progress);
        let work = async {
            match execution.await? {
                Some(rows) => self.print(rows, &bar).await.map(Some),
                None => Ok(None),
            }
        };
        let mut interrupts = self.interrupts.borrow_mut();
        let outcome = self.runtime.block_on(async {
            tokio::select! {
                biased;
                _ = interrupts.recv() => Err(self.cancelled(text, &report)),
                outcome = work => outcome,
                never = progress::follow(&bar, &report) => match never {},
            }
        });
        drop(bar);
        // Notices explain a result. A statement that failed has none, and they would only stand before its error.
        let printed = outcome?;
        report.notices().iter().for_each(|notice| say(&message::notice(notice)));
        let result = match printed {
            Some(printed) => summary(&printed),
            None if self.interactive || !message::work(&report).is_empty() => "done".to_owned(),
            None => return Ok(()),
        };
        if self.statistics {
            // Athena charges nothing for DDL, and does not run crawls.
            let billed = Side::of(text) == Side::Trino;
            say(&message::statistics(&result, started.elapsed(), &report, billed));
        }
        Ok(())
    }

    async fn print(&self, rows: Rows, bar: &ProgressBar) -> Result<Printed> {
        let on_screen = self.file.is_none() && io::stdout().is_terminal();
        let screen =
            on_screen.then(|| Screen { width: console::Term::stdout().size().1.into(), max_rows: self.max_rows });
        let layout = Layout {
            format: self.format,
            escape_formulas: self.escape_formulas,
            screen,
            threads: self.session.threads(),
        };
        let mut sink = |text: &str| {
            // Once rows are appearing they show the progress, and a bar would be drawn in among them.
            if on_screen && !bar.is_hidden() {
                bar.finish_and_clear();
                bar.set_draw_target(indicatif::ProgressDrawTarget::hidden());
            }
            let written = match self.file.as_ref() {
                Some(mut file) => file.write_all(text.as_bytes()),
                None => io::stdout().write_all(text.as_bytes()),
            };
            written.map_err(|cause| Kind::GenericUserError.error("cannot write the rows").caused_by(cause))
        };
        let printed = output::print(rows, layout, &mut sink).await?;
        if printed.hidden_rows > 0 {
            let shown = counted(printed.rows - printed.hidden_rows, "row");
            say(&styled(format!("showing the first {shown}; `.maxrows N` shows more, and a pipe gets all"))
                .dim()
                .to_string());
        }
        if printed.hidden_columns > 0 {
            let hidden = counted(printed.hidden_columns as u64, "more column");
            say(&styled(format!("no room for {hidden}; `.format vertical` shows all")).dim().to_string());
        }
        Ok(printed)
    }
}

/// From here on, Ctrl-C cancels a statement in good order instead of killing the process.
fn listen(runtime: &Runtime) -> Result<RefCell<Signal>> {
    let _inside = runtime.enter();
    let interrupts = signal(SignalKind::interrupt());
    interrupts.map(RefCell::new).map_err(|cause| Error::internal("cannot listen for Ctrl-C").caused_by(cause))
}

fn summary(printed: &Printed) -> String {
    format!("{}{}", if printed.stopped { "stopped after " } else { "" }, counted(printed.rows, "row"))
}

fn is_closed_pipe(error: &Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<io::Error>());
    error.kind() == Kind::GenericUserError && cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
