//! The database that one test file talks to: a session in a scratch folder, and the test-only statements.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;
use sqllogictest::{AsyncDB, ColumnType, DBOutput};
use tempfile::TempDir;

use super::directive::{self, Directive};
use super::files_below;
use crate::catalog::{self, Change};
use crate::cli::args::Shared;
use crate::cli::cannot;
use crate::cli::message;
use crate::cli::script::Script;
use crate::cli::variables::Variables;
use crate::error::{Error, Kind, Result};
use crate::report::{Report, counted};
use crate::session::{Options, Session, private_folder};
use crate::sql::Piece;
use crate::storage::{Location, Mount};

const SCRATCH_BUCKET: &str = "s3://test";

/// A letter after `query`. It is kept, and not checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Letter(pub char);

impl ColumnType for Letter {
    fn from_char(letter: char) -> Option<Self> {
        Some(Self(letter))
    }

    fn to_char(&self) -> char {
        self.0
    }
}

/// Displays as `KIND: message`, which is what `statement error` matches.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub(super) struct Failure {
    error: Error,
    /// With its place and hint.
    pub explained: String,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { explained: message::error(&error, None), error }
    }
}

#[derive(Clone)]
pub(super) struct Database {
    session: Session,
    scratch: Arc<TempDir>,
    /// The folder of the test file, which its paths are relative to.
    home: PathBuf,
    variables: Variables,
    strict: bool,
    /// Of the last SQL statement.
    report: Arc<Report>,
}

impl Database {
    pub fn open(file: &Path, shared: &Shared) -> Result<Self> {
        let temporary = std::env::temp_dir();
        let scratch = private_folder(&temporary).map_err(cannot("write in", &temporary))?;
        let mut mounts = vec![(SCRATCH_BUCKET.to_owned(), empty_folder(scratch.path())?)];
        for (prefix, folder) in &shared.mounts {
            mounts.push((prefix.clone(), writable_copy(folder, scratch.path())?));
        }
        let writable = Some(scratch.path().to_owned());
        let options = Options { mounts, writable, allow_remote: shared.allow_remote, ..shared.options() };
        Ok(Self {
            strict: options.strict,
            session: shared.cluster.open(options)?,
            scratch: Arc::new(scratch),
            home: file.parent().map(Path::to_owned).unwrap_or_default(),
            variables: Variables::new(&shared.variables),
            report: Arc::default(),
        })
    }

    async fn statement(&mut self, script: &Script, piece: &Piece<'_>) -> Result<DBOutput<Letter>, Failure> {
        let mut text = piece.text.into();
        let outcome = async {
            text = self.variables.fill(piece.text)?.text;
            let execution = self.session.execute(&text);
            self.report = execution.report();
            Ok(match execution.await? {
                Some(rows) => {
                    DBOutput::Rows { types: Vec::new(), rows: rows.into_text().await?.into_iter().map(line).collect() }
                }
                None => DBOutput::StatementComplete(self.report.rows_written.get()),
            })
        };
        let outcome = outcome.await;
        // A test that passes under --cluster would otherwise seem to have used it.
        for notice in self.report.notices().iter().filter(|notice| notice.is_ran_here()) {
            message::say(&message::notice(notice));
        }
        outcome.map_err(|error: Error| Failure {
            explained: message::error(&error, Some(&script.place(piece, &text, error.position()))),
            error,
        })
    }

    async fn obey(&mut self, directive: Directive) -> Result<(), Failure> {
        let notices = || {
            self.report
                .notices()
                .into_iter()
                .map(|notice| format!("{notice}\n{}", notice.hint.as_deref().unwrap_or("")))
        };
        let unmet = match directive {
            Directive::File { location, content } => return Ok(self.write(&location, &content).await?),
            Directive::Mount { prefix, folder } => {
                let Mount { prefix, folder } = Mount::new(&prefix, &self.home.join(folder))?;
                let mount =
                    catalog::Mount { prefix: prefix.to_string(), folder: writable_copy(&folder, self.scratch.path())? };
                return Ok(self.session.catalog().commit(vec![Change::Mount(mount)]).await?);
            }
            Directive::Run(path) => return self.run_strictly(&Script::read(&self.home.join(path))?).await,
            Directive::Clock(now) => {
                self.session.set_clock(Some(now));
                None
            }
            Directive::ExpectPartitions(wanted) => miscount(wanted, self.report.partitions_read.get(), "partition"),
            Directive::ExpectFiles(wanted) => miscount(wanted, self.report.files_read.get(), "file"),
            Directive::ExpectNotice(pattern) if notices().any(|notice| pattern.is_match(&notice)) => None,
            Directive::ExpectNotice(_) if notices().len() == 0 => Some("there was no notice".to_owned()),
            Directive::ExpectNotice(_) => Some(format!("no notice matches; there was:\n{}", notices().join("\n"))),
            Directive::ExpectNoNotice => notices().next().map(|notice| format!("there was a notice: {notice}")),
        };
        unmet.map_or(Ok(()), |message| Err(Kind::ConstraintViolation.error(message.trim_end()).into()))
    }

    /// A team's own scripts are bound for Athena, so they may hold nothing that it would refuse.
    async fn run_strictly(&mut self, script: &Script) -> Result<(), Failure> {
        self.session.set_strict(true);
        let outcome = async {
            for piece in script.statements_from(0) {
                self.statement(script, &piece).await?;
            }
            Ok(())
        };
        let outcome = outcome.await;
        self.session.set_strict(self.strict);
        outcome
    }

    async fn write(&self, location: &str, content: &[u8]) -> Result<()> {
        let path = self.session.storage().await?.local_path(&Location::parse(location)?)?;
        let Some(path) = path.filter(|path| path.starts_with(self.scratch.path())) else {
            return Err(Kind::PermissionDenied.error(format!("FILE writes only to {SCRATCH_BUCKET}/ and to mounts")));
        };
        if location.ends_with('/') && content.is_empty() {
            return fs::create_dir_all(&path).map_err(cannot("write", Path::new(location)));
        }
        // An old file is unlinked and not written over, since it may be a link to a fixture.
        let unlinked = if path.exists() { fs::remove_file(&path) } else { make_parent(&path) };
        unlinked.and_then(|()| fs::write(&path, content)).map_err(cannot("write", Path::new(location)))
    }
}

#[async_trait]
impl AsyncDB for Database {
    type Error = Failure;
    type ColumnType = Letter;

    /// Runs each statement of a record, and gives the output of the last one that is SQL.
    async fn run(&mut self, record: &str) -> Result<DBOutput<Letter>, Failure> {
        let script = Script::typed(record);
        let (mut from, mut output) = (0, DBOutput::StatementComplete(0));
        while let Some(piece) = script.statements_from(from).next() {
            if let Some((directive, length)) = directive::parse(&script.text[piece.offset..])? {
                self.obey(directive).await?;
                from = piece.offset + length;
            } else {
                output = self.statement(&script, &piece).await?;
                from = piece.offset + piece.text.len();
            }
        }
        Ok(output)
    }

    async fn shutdown(&mut self) {}

    fn engine_name(&self) -> &str {
        "owlet"
    }
}

/// A row as one line of a test file.
fn line(values: Vec<Option<String>>) -> Vec<String> {
    let mut texts = values.iter().map(|value| match value.as_deref() {
        None => "NULL",
        Some("") => "(empty)",
        Some(text) => text,
    });
    vec![texts.join(" | ").replace('\n', "\\n").replace('\r', "\\r")]
}

fn miscount(wanted: u64, actual: u64, noun: &str) -> Option<String> {
    (wanted != actual).then(|| format!("the statement read {}, not {wanted}", counted(actual, noun)))
}

fn empty_folder(scratch: &Path) -> Result<PathBuf> {
    Ok(private_folder(scratch).map_err(cannot("write in", scratch))?.keep())
}

/// The same files in a folder that a test may add to. Files are never changed in place, so links will do.
fn writable_copy(fixtures: &Path, scratch: &Path) -> Result<PathBuf> {
    if !fixtures.is_dir() {
        return Err(Kind::NotFound.error(format!("there is no folder {}", fixtures.display())));
    }
    let copy = empty_folder(scratch)?;
    for file in files_below(fixtures)? {
        let target = copy.join(file.strip_prefix(fixtures).unwrap_or(&file));
        let link = || fs::hard_link(file.canonicalize()?, &target).or_else(|_| fs::copy(&file, &target).map(drop));
        make_parent(&target).and_then(|()| link()).map_err(cannot("copy", &file))?;
    }
    Ok(copy)
}

fn make_parent(file: &Path) -> std::io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)
}
