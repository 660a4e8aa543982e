//! The interactive prompt: reads whole statements with rustyline, and keeps a history from one run to the next.

mod colour;
mod complete;

use std::borrow::Cow;
use std::io::{self, IsTerminal};

use console::style;
use rustyline::completion::Pair;
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, CompletionType, Config, Context, Editor, Helper};

use self::complete::Completer;
use super::args::data_file;
use super::message::{self, say};
use super::script::Script;
use super::shell::{Ending, Shell};
use super::terminal::one_line;
use crate::error::{Error, Kind, Result};
use crate::report::Notice;

const HISTORY_ENTRIES: usize = 10_000;

const FIRST_STEPS: &str = "
The catalog has no tables yet. To query a folder of files:
  CRAWL 'path/to/folder';   -- or 's3://bucket/prefix'; works out the tables
  SHOW TABLES;
Or paste a CREATE EXTERNAL TABLE statement from Athena.
";

pub(super) fn run(mut shell: Shell) -> Result<()> {
    shell.interactive = true;
    greet(&shell)?;
    let config = Config::builder().max_history_size(HISTORY_ENTRIES).map_err(unusable)?;
    // When rows are being piped away, editing still belongs on the terminal.
    let config = config.behavior(if io::stdout().is_terminal() { Behavior::Stdio } else { Behavior::PreferTerm });
    let config = config.completion_type(CompletionType::List).history_ignore_space(true).build();
    let mut editor = Editor::<Assistant, FileHistory>::with_config(config).map_err(unusable)?;
    editor.set_helper(Some(Assistant(Completer::new(shell.session.clone())?)));
    let mut history = data_file("history");
    if let Some(file) = &history {
        // There is none on a first run, and a file that cannot be used is reported when it is first written.
        let _ = (file.parent().map(std::fs::create_dir_all), editor.load_history(file));
    }
    loop {
        let input = match editor.readline(&format!("{}> ", one_line(&shell.session.database()))) {
            Ok(input) => input,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(cause) => return Err(unusable(cause)),
        };
        editor.add_history_entry(input.trim_end()).map_err(unusable)?;
        if let Some(Err(cause)) = history.as_ref().map(|file| editor.append_history(file)) {
            say(&message::notice(&Notice::new(format!("the history is not being saved: {cause}"))));
            history = None;
        }
        shell.forget_interrupts()?;
        if shell.run(&script(&input)) == Ending::Quit {
            return Ok(());
        }
    }
}

fn greet(shell: &Shell) -> Result<()> {
    say(&format!("owlet {}. End statements with `;`. Type .help for help, .quit to leave.", env!("CARGO_PKG_VERSION")));
    let catalog = shell.session.catalog();
    let is_new = async {
        Ok::<_, Error>(catalog.databases().await?.len() == 1 && catalog.table_names("default").await?.is_empty())
    };
    if !catalog.is_glue() && shell.runtime.block_on(is_new)? {
        say(FIRST_STEPS);
    }
    Ok(())
}

/// What people try first in an unknown shell works here too.
fn script(input: &str) -> Script {
    Script::typed(match input.trim().trim_end_matches(';').to_lowercase().as_str() {
        "quit" | "exit" | ".exit" | "\\q" => ".quit",
        "help" | "?" | "\\?" => ".help",
        _ => input,
    })
}

fn is_complete(input: &str) -> bool {
    script(input).pieces().last().is_none_or(|piece| piece.terminated)
}

fn unusable(cause: ReadlineError) -> Error {
    Kind::GenericUserError.error("cannot read from the terminal").caused_by(cause)
}

struct Assistant(Completer);

impl Helper for Assistant {}

impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if is_complete(context.input()) { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl rustyline::completion::Completer for Assistant {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        Ok(self.0.complete(line, cursor))
    }
}

/// Stands on an empty continuation line, so that nobody waits for a statement that has not started.
struct Unfinished;

impl Hint for Unfinished {
    fn display(&self) -> &str {
        "-- end with ; to run"
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Assistant {
    type Hint = Unfinished;

    fn hint(&self, line: &str, cursor: usize, _: &Context<'_>) -> Option<Unfinished> {
        (cursor == line.len() && line.ends_with('\n') && !is_complete(line)).then_some(Unfinished)
    }
}

impl Highlighter for Assistant {
    fn highlight<'a>(&self, line: &'a str, _: usize) -> Cow<'a, str> {
        colour::paint(line).into()
    }

    fn highlight_hint<'a>(&self, hint: &'a str) -> Cow<'a, str> {
        style(hint).dim().to_string().into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor && console::colors_enabled()
    }
}
