//! The files that a query leaves at its output location, under Athena's names.

use bytes::Bytes;
use prost::encoding::{bytes as proto_bytes, string as proto_string, uint32 as proto_number};

use super::results::ColumnInfo;
use super::statement::Class;
use crate::error::{Kind, Result};
use crate::storage::{Location, NewFile, Storage};

/// How much text is gathered for each write.
const PIECE_BYTES: usize = 1 << 20;

/// Reads an `OutputLocation`. A relative path would mean nothing to a caller, who has another working folder.
pub(super) fn output_folder(text: &str) -> Result<Location> {
    if text.contains("://") || text.starts_with('/') {
        return Location::parse(text);
    }
    Err(Kind::InvalidArguments.error(format!("the OutputLocation `{text}` is not a valid S3 path")))
}

/// Where one query's files go.
#[derive(Clone)]
pub(super) struct Names {
    pub folder: Location,
    /// What the API reports as the `OutputLocation`. For a write, no such file is made.
    pub result: Location,
    pub manifest: Option<Location>,
    metadata: Location,
}

impl Names {
    pub fn new(folder: Location, id: &str, class: Class) -> Self {
        let result = match class {
            Class::Select => format!("{id}.csv"),
            Class::Definition | Class::Utility => format!("{id}.txt"),
            Class::Write => id.to_owned(),
        };
        Self {
            result: folder.join(&result),
            manifest: (class == Class::Write).then(|| folder.join(&format!("{id}-manifest.csv"))),
            metadata: folder.join(&format!("{result}.metadata")),
            folder,
        }
    }
}

/// The files of one query, while they are written. Lines go to the manifest if there is one, and else to the result.
pub(super) struct Files {
    names: Names,
    storage: Storage,
    /// CSV has every value quoted, so that NULL, which is nothing at all, differs from empty text.
    is_csv: bool,
    text: String,
    is_mid_line: bool,
    open: Option<NewFile>,
    begun: Vec<Location>,
}

impl Files {
    pub fn new(names: Names, class: Class, storage: Storage) -> Self {
        let is_csv = class == Class::Select;
        Self { names, storage, is_csv, text: String::new(), is_mid_line: false, open: None, begun: Vec::new() }
    }

    pub fn push(&mut self, value: Option<&str>) {
        if std::mem::replace(&mut self.is_mid_line, true) {
            self.text.push(if self.is_csv { ',' } else { '\t' });
        }
        match value {
            Some(value) if self.is_csv => {
                self.text.push('"');
                self.text.extend(itertools::intersperse(value.split('"'), "\"\""));
                self.text.push('"');
            }
            value => self.text.push_str(value.unwrap_or_default()),
        }
    }

    pub fn end_row(&mut self) {
        self.text.push('\n');
        self.is_mid_line = false;
    }

    async fn create(&mut self, location: Location) -> Result<NewFile> {
        let file = self.storage.create(&location).await?;
        self.begun.push(location);
        Ok(file)
    }

    async fn write_lines(&mut self) -> Result<()> {
        if self.open.is_none() {
            let Names { result, manifest, .. } = self.names.clone();
            self.open = Some(self.create(manifest.unwrap_or(result)).await?);
        }
        let Some(file) = &mut self.open else { return Ok(()) };
        file.write(Bytes::from(std::mem::take(&mut self.text))).await
    }

    /// Hands on the lines so far, if there are enough.
    pub async fn keep_up(&mut self) -> Result<()> {
        if self.text.len() < PIECE_BYTES { Ok(()) } else { self.write_lines().await }
    }

    /// Athena does not document this file, a protocol buffer. The numbers are those of its fields.
    async fn write_metadata(&mut self, id: &str, columns: &[ColumnInfo]) -> Result<()> {
        let mut message = Vec::new();
        proto_string::encode(1, &id.to_owned(), &mut message);
        for column in columns {
            let mut fields = Vec::new();
            for (number, text) in
                [(1, column.catalog_name), (4, &*column.name), (5, &*column.label), (6, column.r#type)]
            {
                proto_string::encode(number, &text.to_owned(), &mut fields);
            }
            for (number, value) in
                [(7, column.precision), (8, column.scale), (9, 3), (10, column.case_sensitive.into())]
            {
                proto_number::encode(number, &value, &mut fields);
            }
            proto_bytes::encode(4, &fields, &mut message);
        }
        let mut file = self.create(self.names.metadata.clone()).await?;
        file.write(message.into()).await?;
        file.finish().await.map(drop)
    }

    pub async fn finish(&mut self, id: &str, columns: &[ColumnInfo]) -> Result<()> {
        self.write_lines().await?;
        if let Some(file) = self.open.take() {
            file.finish().await?;
        }
        self.write_metadata(id, columns).await?;
        self.storage.publish(&self.begun).await
    }

    /// Removes what a query that did not succeed has written. Its own error is the one worth reporting.
    pub async fn discard(self) {
        if let Some(file) = self.open {
            let _ = file.abort().await;
        }
        for location in &self.begun {
            let _ = self.storage.delete(location).await;
        }
    }
}
