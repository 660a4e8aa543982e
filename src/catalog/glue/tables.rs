//! Creates, updates and drops databases, tables and partition indexes.

use futures::TryStreamExt;
use itertools::Itertools;
use serde_json::{Value, json};

use super::client::{ALREADY_EXISTS, CONCURRENT_CHANGE, NOT_FOUND};
use super::commit::Commit;
use super::stored::{self, Claim, Stored};
use super::{about_table, folder};
use crate::catalog::refusals::{already_exists, check_droppable, check_storable, conflict, describe_table};
use crate::catalog::{
    Catalog, Database, Existing, Partition, PartitionFilter, PartitionIndex, Table, TableName, no_such_database,
    no_such_table, shape,
};
use crate::error::Result;

/// What tells a table that a statement made from another of its name.
type Birthmark = (TableName, String, Option<String>);

fn birthmark(table: &Table) -> Birthmark {
    (table.name.clone(), folder(&table.location), table.properties.get(Table::CHANGED_AT).cloned())
}

fn index_input(index: &PartitionIndex) -> Value {
    json!({ "IndexName": index.name, "Keys": index.keys })
}

impl Commit<'_> {
    pub(super) async fn create_database(&mut self, database: &Database) -> Result<()> {
        let request = json!({ "DatabaseInput": shape::database_input(database) });
        match self.client.call("CreateDatabase", &request).await {
            Err(failure) if failure.code == ALREADY_EXISTS => {
                Err(already_exists(format!("database `{}`", database.name)))
            }
            outcome => Ok(outcome.map(drop)?),
        }
    }

    /// A database has no version, so the most that can be done is to look just before writing.
    pub(super) async fn update_database(&mut self, old: &Database, new: &Database) -> Result<()> {
        let changed = || conflict(format!("database `{}`", old.name));
        if self.glue.database(&old.name).await?.as_ref() != Some(old) {
            return Err(changed());
        }
        let request = json!({ "Name": old.name, "DatabaseInput": shape::database_input(new) });
        match self.client.call("UpdateDatabase", &request).await {
            Err(failure) if failure.code == CONCURRENT_CHANGE => Err(changed()),
            outcome => Ok(outcome.map(drop)?),
        }
    }

    /// Glue itself always cascades.
    pub(super) async fn drop_database(&mut self, name: &str, cascade: bool) -> Result<()> {
        let tables = if cascade { Vec::new() } else { self.glue.table_names(name).await? };
        check_droppable(name, &tables)?;
        match self.client.call("DeleteDatabase", &json!({ "Name": name })).await {
            Err(failure) if failure.code != NOT_FOUND => Err(failure.into()),
            Err(failure) if !failure.unsure => Err(no_such_database(name)),
            _ => Ok(()),
        }
    }

    pub(super) async fn create_table(&mut self, table: &Table) -> Result<()> {
        let claim = self.claims.remove(&table.name);
        let Some(write) = self.write.clone() else { return self.create(table, claim.as_ref()).await };
        self.mark_unfinished(&write, &json!(birthmark(table)).to_string()).await?;
        self.create(table, claim.as_ref()).await
    }

    /// Drops the table of a CTAS that never ended, whose files are gone by now.
    pub(super) async fn undo_creation(&mut self, write: &str) -> Result<()> {
        let note = self.left_unfinished(write).await?;
        let Some(made) = note.and_then(|note| serde_json::from_str::<Birthmark>(&note).ok()) else { return Ok(()) };
        match stored::get(self.client, &made.0).await? {
            Some(found) if birthmark(&found.table) == made => self.drop_table(&made.0).await,
            _ => Ok(()),
        }
    }

    async fn create(&mut self, table: &Table, claim: Option<&Claim>) -> Result<()> {
        check_storable(table)?;
        let mut request = json!({ "DatabaseName": table.name.database, "TableInput": stored::input(table, claim) });
        if !table.indexes.is_empty() {
            request["PartitionIndexes"] = table.indexes.iter().map(index_input).collect();
        }
        match self.client.call("CreateTable", &request).await {
            Ok(_) => {}
            Err(failure) if failure.code == NOT_FOUND => return Err(no_such_database(&table.name.database)),
            Err(failure) if failure.code == ALREADY_EXISTS => match stored::get(self.client, &table.name).await? {
                // An attempt whose answer was lost made it.
                Some(found) if failure.unsure && birthmark(&found.table) == birthmark(table) => {}
                found => return Err(already_exists(describe_table(found.as_ref().map_or(table, |it| &it.table)))),
            },
            Err(failure) => return Err(failure.into()),
        }
        self.did("created", describe_table(table));
        Ok(())
    }

    pub(super) async fn drop_table(&mut self, name: &TableName) -> Result<()> {
        match self.client.call("DeleteTable", &stored::request(name)).await {
            Err(failure) if failure.code != NOT_FOUND => return Err(failure.into()),
            Err(failure) if !failure.unsure => return Err(no_such_table(name)),
            _ => self.did("dropped", format!("table `{name}`")),
        }
        Ok(())
    }

    /// The table as Glue has it now, which must be as the statement read it.
    pub(super) async fn as_read(&self, old: &Table) -> Result<Stored> {
        let found = stored::get(self.client, &old.name).await?;
        let same = found.filter(|now| Table { indexes: old.indexes.clone(), ..now.table.clone() } == *old);
        same.ok_or_else(|| conflict(format!("table `{}`", old.name)))
    }

    pub(super) async fn update_table(&mut self, old: &Table, new: &Table) -> Result<()> {
        let now = self.as_read(old).await?;
        let claim = self.claims.remove(&new.name).or_else(|| now.claim.clone());
        if new.name != old.name {
            return self.rename(old, new, claim.as_ref()).await;
        }
        // Indexes are no part of a definition in Glue, and no statement changes both.
        if new.indexes != old.indexes {
            return self.reindex(old, new).await;
        }
        self.replace(&now, new, claim.as_ref()).await
    }

    pub(super) async fn claim(&mut self, name: &TableName) -> Result<()> {
        let Some(claim) = self.claims.remove(name) else { return Ok(()) };
        let now = stored::get(self.client, name).await?.ok_or_else(|| no_such_table(name))?;
        self.replace(&now, &now.table, Some(&claim)).await
    }

    /// Glue takes the new definition only if it still has the version that was read.
    async fn replace(&mut self, now: &Stored, new: &Table, claim: Option<&Claim>) -> Result<()> {
        check_storable(new)?;
        let input = stored::input(new, claim);
        let mut request = json!({ "DatabaseName": new.name.database, "TableInput": input });
        if let Some(version) = &now.version {
            request["VersionId"] = version.clone();
        }
        match self.client.call("UpdateTable", &request).await {
            Ok(_) => {}
            Err(failure) if ![CONCURRENT_CHANGE, NOT_FOUND].contains(&failure.code.as_str()) => {
                return Err(failure.into());
            }
            Err(failure) => {
                // The other writer may be an attempt of ours whose answer was lost.
                let found = if failure.unsure { stored::get(self.client, &new.name).await? } else { None };
                if found.is_none_or(|found| stored::input(&found.table, found.claim.as_ref()) != input) {
                    return Err(conflict(format!("table `{}`", new.name)));
                }
            }
        }
        self.did("updated", describe_table(new));
        Ok(())
    }

    async fn reindex(&mut self, old: &Table, new: &Table) -> Result<()> {
        for lost in old.indexes.iter().filter(|index| !new.indexes.contains(index)).collect_vec() {
            let request = about_table(&new.name, json!({ "IndexName": lost.name }));
            self.client.call("DeletePartitionIndex", &request).await?;
        }
        for gained in new.indexes.iter().filter(|index| !old.indexes.contains(index)).collect_vec() {
            let request = about_table(&new.name, json!({ "PartitionIndex": index_input(gained) }));
            self.client.call("CreatePartitionIndex", &request).await?;
        }
        Ok(())
    }

    /// Glue cannot rename a table, so it is copied, and the original goes only once the copy is whole.
    async fn rename(&mut self, old: &Table, new: &Table, claim: Option<&Claim>) -> Result<()> {
        let key = format!("rename {} {} {}", old.name, old.revision.created, new.name);
        let is_resumed = self.left_unfinished(&key).await?.is_some();
        match stored::get(self.client, &new.name).await? {
            Some(copy) if is_resumed && copy.table.location == old.location => self.drop_table(&new.name).await?,
            Some(other) => return Err(already_exists(describe_table(&other.table))),
            None => {}
        }
        let copy = Table { indexes: stored::indexes(self.client, old).await?, ..new.clone() };
        self.mark_unfinished(&key, "").await?;
        self.create(&copy, claim).await?;
        let partitions = self.all_partitions(old).await?;
        self.repartition(new, Vec::new(), partitions.clone(), Existing::Keep).await?;
        if self.all_partitions(old).await? != partitions {
            return Err(conflict(format!("table `{}`", old.name)));
        }
        self.as_read(old).await?;
        self.drop_table(&old.name).await
    }

    pub(super) async fn all_partitions(&self, table: &Table) -> Result<Vec<Partition>> {
        if table.partition_keys.is_empty() {
            return Ok(Vec::new());
        }
        self.glue.partitions(table, &PartitionFilter::default()).try_concat().await
    }
}
