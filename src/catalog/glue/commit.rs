//! Applies a commit's changes one by one, since Glue has no transactions.
//!
//! Each change checks all that it can before its first write. Calls go in the order in which stopping between two loses
//! nothing, and in which the same statement, run again, sees what is left to do. A fault says what was done before it.

use std::collections::HashMap;
use std::iter::Peekable;
use std::vec;

use indexmap::IndexMap;
use itertools::Itertools;

use super::client::Client;
use super::stored::Claim;
use super::{Glue, crawlers};
use crate::catalog::{Catalog, Change, Embedded, Existing, Expect, Shelf, TableName};
use crate::error::{Error, Result};
use crate::report::counted;

/// How many of a long list an error names.
const MOST_NAMED: usize = 100;

pub(super) struct Commit<'a> {
    pub glue: &'a Glue,
    pub client: &'a Client,
    local: &'a Embedded,
    /// Each goes to Glue with its table, if the commit stores that table anyway.
    pub claims: HashMap<TableName, Claim>,
    /// What Glue has taken so far, with a count of partitions where it concerns any.
    done: IndexMap<(&'static str, String), u64>,
    /// The changes for this machine, which take effect last.
    pub afterwards: Vec<Change>,
    /// The id of the write that this commit ends.
    pub write: Option<String>,
}

pub(super) async fn run(glue: &Glue, changes: Vec<Change>) -> Result<()> {
    let mut commit = Commit {
        glue,
        client: &glue.client,
        local: glue.local().await?,
        claims: HashMap::new(),
        done: IndexMap::new(),
        afterwards: Vec::new(),
        write: None,
    };
    for change in &changes {
        match change {
            Change::ClaimTable { table, owner, note } => {
                commit.claims.insert(table.clone(), Claim { owner: owner.clone(), note: note.clone() });
            }
            Change::CommitWrite(id) => commit.write = Some(id.to_string()),
            _ => {}
        }
    }
    let outcome = commit.apply_all(changes).await;
    outcome.map_err(|error| commit.explain(error))
}

/// The first few of a list, and how many more there are.
pub(super) fn some_of(items: &[String], separator: &str) -> String {
    let more = items.len().checked_sub(MOST_NAMED).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    items.iter().take(MOST_NAMED).chain(&more).join(separator)
}

fn unfinished() -> Shelf {
    Shelf::Named("unfinished in glue".to_owned())
}

fn note(key: &str, text: Option<&str>) -> Change {
    Change::SetRecord { shelf: unfinished(), key: key.to_owned(), text: text.map(str::to_owned), expect: Expect::Any }
}

impl Commit<'_> {
    async fn apply_all(&mut self, changes: Vec<Change>) -> Result<()> {
        let mut changes = changes.into_iter().peekable();
        while let Some(change) = changes.next() {
            self.apply(change, &mut changes).await?;
        }
        match std::mem::take(&mut self.afterwards) {
            none if none.is_empty() => Ok(()),
            changes => self.local.commit(changes).await,
        }
    }

    /// Takes the next change too, where the two mean one thing.
    async fn apply(&mut self, change: Change, rest: &mut Peekable<vec::IntoIter<Change>>) -> Result<()> {
        match change {
            Change::CreateDatabase(database) => self.create_database(&database).await,
            Change::UpdateDatabase { old, new } => self.update_database(&old, &new).await,
            Change::DropDatabase { name, cascade } => self.drop_database(&name, cascade).await,
            Change::CreateTable(table) => self.create_table(&table).await,
            Change::UpdateTable { old, new } => {
                // The table goes last, so that until its partitions have the edit, a second run makes it again.
                if let Some(Change::Redescribe { edit, .. }) =
                    rest.next_if(|next| matches!(next, Change::Redescribe { table, .. } if table.name == old.name))
                {
                    self.as_read(&old).await?;
                    self.redescribe(&old, &*edit).await?;
                }
                self.update_table(&old, &new).await
            }
            Change::DropTable(name) => self.drop_table(&name).await,
            Change::ClaimTable { table, .. } => self.claim(&table).await,
            Change::AddPartitions { table, partitions, existing } => {
                self.repartition(&table, Vec::new(), partitions, existing).await
            }
            Change::DropPartitions { table, partitions: dropped } => {
                match rest
                    .next_if(|next| matches!(next, Change::AddPartitions { table: it, .. } if it.name == table.name))
                {
                    Some(Change::AddPartitions { partitions, existing, .. }) => {
                        self.repartition(&table, dropped, partitions, existing).await
                    }
                    _ => self.repartition(&table, dropped, Vec::new(), Existing::Keep).await,
                }
            }
            Change::Redescribe { table, edit } => self.redescribe(&table, &*edit).await,
            Change::CreateCrawler(crawler) => crawlers::create(self.client, &crawler).await,
            Change::DropCrawler(old) => match rest.next_if(|next| matches!(next, Change::CreateCrawler(_))) {
                Some(Change::CreateCrawler(new)) => crawlers::update(self.client, &old, &new).await,
                _ => crawlers::remove(self.client, &old).await,
            },
            Change::AbandonWrite(id) => {
                self.undo_creation(&id.to_string()).await?;
                self.afterwards.push(Change::AbandonWrite(id));
                Ok(())
            }
            Change::Mount(_) | Change::Unmount { .. } => Err(Error::unsupported("keeping a mount in Glue")
                .hint("--mount s3://bucket=DIR with --allow-remote mounts a folder for one run")),
            Change::BeginWrite(_)
            | Change::NoteWrite { .. }
            | Change::CommitWrite(_)
            | Change::BeginCrawl(_)
            | Change::EndCrawl { .. }
            | Change::Remember { .. }
            | Change::Forget { .. }
            | Change::SetRecord { shelf: Shelf::Named(_), .. } => {
                self.afterwards.push(change);
                Ok(())
            }
            Change::SetRecord { .. } | Change::DropTableVersion { .. } => {
                Err(Error::unsupported("passing this change on to Glue"))
            }
        }
    }

    /// The note that a commit which never ended left under this key.
    pub(super) async fn left_unfinished(&mut self, key: &str) -> Result<Option<String>> {
        let found = self.local.record(&unfinished(), key).await?;
        self.afterwards.extend(found.is_some().then(|| note(key, None)));
        Ok(found)
    }

    /// Leaves a note on this machine until the commit ends, by which a second run knows its own first attempt.
    pub(super) async fn mark_unfinished(&mut self, key: &str, text: &str) -> Result<()> {
        self.afterwards.push(note(key, None));
        self.local.commit(vec![note(key, Some(text))]).await
    }

    pub(super) fn did(&mut self, verb: &'static str, subject: String) {
        self.done.entry((verb, subject)).or_default();
    }

    pub(super) fn did_to_partitions(&mut self, verb: &'static str, table: &TableName, count: usize) {
        if count > 0 {
            *self.done.entry((verb, format!("`{table}`"))).or_default() += count as u64;
        }
    }

    fn explain(&self, error: Error) -> Error {
        let phrase = |((verb, subject), count): (&(&str, String), &u64)| match count {
            0 => format!("{verb} {subject}"),
            _ => format!("{verb} {} of {subject}", counted(*count, "partition")),
        };
        let done = some_of(&self.done.iter().map(phrase).collect_vec(), ", ");
        let did = |verb: &str| self.done.keys().any(|(done, _)| *done == verb);
        let hint = match self.write {
            _ if self.done.is_empty() => return error,
            Some(_) if did("created") => {
                "run it again; the new table and files are removed, at the latest by this machine's next write"
            }
            Some(_) => "run it again; the new files are removed, at the latest by this machine's next write",
            None if did("dropped") => "run the statement again to finish it; DROP IF EXISTS passes over what is gone",
            None => "run the statement again to finish it",
        };
        let message = format!("{}; Glue has no transactions, and the statement had already {done}", error.message());
        error.kind().error(message).hint(hint)
    }
}
