//! What Tab offers, from the words around the cursor and the catalog as it is now.

use std::time::Duration;

use itertools::Itertools;
use rustyline::completion::Pair;
use tokio::runtime::{Builder, Runtime};

use super::colour::{KEYWORDS, tokens};
use crate::catalog::TableName;
use crate::cli::commands::{Argument, COMMANDS};
use crate::cli::help;
use crate::cli::terminal::one_line;
use crate::error::{Error, Result};
use crate::session::Session;
use crate::sql::lexer::{Side, Token, TokenKind};
use crate::storage::Location;

/// A slow bucket must not hang the prompt.
const PATIENCE: Duration = Duration::from_secs(2);

const BEFORE_TABLE: [&str; 9] =
    ["FROM", "JOIN", "TABLE", "INTO", "VIEW", "DESCRIBE", "PARTITIONS", "INDEXES", "FORMATTED"];
const BEFORE_DATABASE: [&str; 4] = ["USE", "DATABASE", "SCHEMA", "IN"];

pub(super) struct Completer {
    session: Session,
    runtime: Runtime,
}

/// Where the text to replace starts, and all that could stand there.
type Offer = (usize, Vec<String>);

impl Completer {
    pub fn new(session: Session) -> Result<Self> {
        // A connection that is opened here may be used by a later statement, so it needs a thread that keeps running.
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
        Ok(Self {
            session,
            runtime: runtime.map_err(|cause| Error::internal("cannot start threads").caused_by(cause))?,
        })
    }

    pub fn complete(&self, line: &str, cursor: usize) -> (usize, Vec<Pair>) {
        let offer = async {
            if line.starts_with('.') { self.in_command(&line[..cursor]).await } else { self.in_sql(line, cursor).await }
        };
        // Whatever went wrong will be reported by the statement that needs it.
        let offer = self.runtime.block_on(async { tokio::time::timeout(PATIENCE, offer).await });
        let Ok(Ok((start, words))) = offer else { return (cursor, Vec::new()) };
        let typed = line[start..cursor].to_lowercase();
        let fits = |word: &String| {
            let word_as_typed = word.to_lowercase();
            word_as_typed.trim_start_matches(['"', '`']).starts_with(&typed) && one_line(word) == *word
        };
        let words = words.into_iter().filter(fits).sorted().dedup();
        (start, words.map(|word| Pair { display: word.clone(), replacement: word }).collect())
    }

    async fn in_command(&self, typed: &str) -> Result<Offer> {
        let Some((name, argument)) = typed.split_once(' ') else {
            return Ok((0, COMMANDS.iter().map(|command| command.name.to_owned()).collect()));
        };
        let argument = argument.trim_start();
        match COMMANDS.iter().find(|command| command.name == name).map_or(Argument::None, |command| command.argument) {
            Argument::File => self.paths(argument, typed.len()).await,
            other => Ok((typed.len() - argument.len(), other.choices())),
        }
    }

    async fn in_sql(&self, line: &str, cursor: usize) -> Result<Offer> {
        let before = tokens(&line[..cursor]).collect_vec();
        let (before, typed) = match before.split_last() {
            Some((last, rest)) if last.offset + last.text.len() == cursor => match last.kind {
                TokenKind::Text if !last.closed => return self.paths(&last.text[1..], cursor).await,
                TokenKind::Word => (rest, last.text),
                TokenKind::Symbol => (&before[..], ""),
                _ => return Ok((cursor, Vec::new())),
            },
            _ => (&before[..], ""),
        };
        let before = before.rsplit(|token| token.is(";")).next().unwrap_or_default();
        let start = cursor - typed.len();
        let statement = &line[before.first().map_or(start, |token| token.offset)..];
        let follows = |words: &[&str]| before.last().is_some_and(|last| words.iter().any(|word| last.is(word)));
        let (catalog, database) = (self.session.catalog(), self.session.database());
        let databases = catalog.databases().await?.into_iter().map(|database| database.name).collect_vec();
        let side = Side::of(statement);
        let quoted = |names: Vec<String>| names.into_iter().map(|name| quote(name, side)).collect_vec();
        let words = match before {
            [.., owner, dot] if dot.is(".") && databases.contains(&name(owner)) => {
                quoted(catalog.table_names(&name(owner)).await?)
            }
            _ if follows(&["."]) => quoted(self.columns(statement).await?),
            _ if follows(&BEFORE_DATABASE) => quoted(databases),
            _ if follows(&BEFORE_TABLE) => {
                let databases = quoted(databases).into_iter().map(|database| database + ".");
                quoted(catalog.table_names(&database).await?).into_iter().chain(databases).collect()
            }
            [] => keywords(help::first_words(), typed),
            _ if typed.is_empty() => quoted(self.columns(statement).await?),
            _ => {
                let functions = help::function_names().filter(|_| side == Side::Trino).map(|name| format!("{name}("));
                let columns = quoted(self.columns(statement).await?);
                keywords(KEYWORDS.iter().copied(), typed).into_iter().chain(functions).chain(columns).collect()
            }
        };
        Ok((start, words))
    }

    /// The columns of the tables that a statement names, or of the whole database while it names none.
    async fn columns(&self, statement: &str) -> Result<Vec<String>> {
        let (catalog, current) = (self.session.catalog(), self.session.database());
        let tokens = tokens(statement).take_while(|token| !token.is(";")).collect_vec();
        let named = (0..tokens.len()).filter_map(|at| match &tokens[..=at] {
            [.., database, dot, table] if dot.is(".") => {
                Some(TableName { database: name(database), table: name(table) })
            }
            [.., word, table] if word.is(",") || BEFORE_TABLE.iter().any(|known| word.is(known)) => {
                Some(TableName { database: current.clone(), table: name(table) })
            }
            _ => None,
        });
        let mut tables = Vec::new();
        for name in named.unique() {
            tables.extend(catalog.table(&name).await?);
        }
        if tables.is_empty() {
            tables = catalog.tables(&current).await?;
        }
        let columns = tables.iter().flat_map(|table| table.descriptor.columns.iter().chain(&table.partition_keys));
        Ok(columns.map(|column| column.name.clone()).collect())
    }

    /// The entries of the folder that a half-typed path or `s3://` address is in.
    async fn paths(&self, typed: &str, cursor: usize) -> Result<Offer> {
        let (folder, name) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
        let folder = Location::parse(if folder.is_empty() { "." } else { folder })?;
        let listing = self.session.storage().await?.list(&folder).await?;
        let files = listing.files.iter().map(|file| file.location.name().to_owned());
        let entries = listing.folders.iter().map(|folder| format!("{folder}/")).chain(files);
        let wanted = |entry: &String| entry.starts_with(name) && (!name.is_empty() || !entry.starts_with('.'));
        Ok((cursor - name.len(), entries.filter(wanted).filter(|entry| !entry.contains(['\'', '"', '\\'])).collect()))
    }
}

/// In the case that the user is typing in.
fn keywords<'a>(words: impl Iterator<Item = &'a str>, typed: &str) -> Vec<String> {
    words.map(if typed.starts_with(char::is_lowercase) { str::to_lowercase } else { str::to_owned }).collect()
}

fn name(token: &Token<'_>) -> String {
    token.text.trim_matches(['"', '`']).to_lowercase()
}

fn quote(name: String, side: Side) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic()) && crate::cli::variables::is_name(&name);
    if is_plain && !crate::sql::query::is_reserved(&name) {
        return name;
    }
    let mark = if side == Side::Hive { "`" } else { "\"" };
    format!("{mark}{}{mark}", name.replace(mark, &mark.repeat(2)))
}
