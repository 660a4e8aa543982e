//! A query's result: gathered once, as text, for its file and for `GetQueryResults`.

use std::io;

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::files::Files;
use super::spool::{Row, Spool};
use super::statement::Class;
use super::{INVALID, invalid};
use crate::error::{Error, Kind, Result};
use crate::rows::{BatchText, Rows};
use crate::server::api::{self, ApiError, Paging, Reply};
use crate::types::Type;

/// The most of one result that is kept for `GetQueryResults`. Its file has no limit.
const MOST_RESULT_BYTES: u64 = 1 << 30;

const MOST_ROWS_A_PAGE: usize = 1000;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct ColumnInfo {
    pub catalog_name: &'static str,
    schema_name: &'static str,
    table_name: &'static str,
    pub name: String,
    pub label: String,
    pub r#type: &'static str,
    pub precision: u32,
    pub scale: u32,
    nullable: &'static str,
    pub case_sensitive: bool,
}

impl ColumnInfo {
    fn new(name: &str, ty: &Type) -> Self {
        let (bare_name, precision) = match *ty {
            Type::TinyInt => ("tinyint", 3),
            Type::SmallInt => ("smallint", 5),
            Type::Integer => ("integer", 10),
            Type::BigInt => ("bigint", 19),
            Type::Real => ("float", 17),
            Type::Double => ("double", 17),
            Type::Decimal(precision, _) => ("decimal", precision.into()),
            Type::Varchar(length) => ("varchar", length.unwrap_or(i32::MAX.unsigned_abs())),
            Type::Char(length) => ("char", length),
            Type::Varbinary => ("varbinary", 1 << 30),
            Type::Time(precision) => ("time", precision.into()),
            Type::TimeTz(precision) => ("time with time zone", precision.into()),
            Type::Timestamp(precision) => ("timestamp", precision.into()),
            Type::TimestampTz(precision) => ("timestamp with time zone", precision.into()),
            Type::Array(_) => ("array", 0),
            Type::Map(..) => ("map", 0),
            Type::Row(_) => ("row", 0),
            _ => (ty.plain_name().unwrap_or("varchar"), 0),
        };
        Self {
            catalog_name: "hive",
            schema_name: "",
            table_name: "",
            name: name.to_owned(),
            label: name.to_owned(),
            r#type: bare_name,
            precision,
            scale: if let Type::Decimal(_, scale) = *ty { scale.into() } else { 0 },
            nullable: "UNKNOWN",
            case_sensitive: matches!(ty, Type::Varchar(_) | Type::Char(_)),
        }
    }
}

#[derive(Debug)]
pub(super) struct Results {
    class: Class,
    pub columns: Vec<ColumnInfo>,
    /// The rows, or for a write the addresses of its files. `None` if they were too many to keep.
    lines: Option<Spool>,
    /// Rows given or written.
    pub count: u64,
}

#[derive(Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Wanted {
    #[default]
    DataRows,
    DataManifest,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Input {
    pub query_execution_id: String,
    #[serde(default)]
    query_result_type: Wanted,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Output<'a> {
    update_count: u64,
    result_set: ResultSet<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_token: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct ResultSet<'a> {
    rows: Vec<Data>,
    result_set_metadata: Metadata<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Metadata<'a> {
    column_info: &'a [ColumnInfo],
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Data {
    data: Vec<Datum>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Datum {
    #[serde(skip_serializing_if = "Option::is_none")]
    var_char_value: Option<String>,
}

impl Results {
    pub fn new(class: Class) -> Self {
        let columns = Vec::from_iter((class == Class::Write).then(|| ColumnInfo::new("rows", &Type::BigInt)));
        Self { class, columns, lines: Some(Spool::default()), count: 0 }
    }

    /// The bytes that it takes in memory, and in all.
    pub fn size(&self) -> (usize, u64) {
        let columns = self.columns.iter().map(|column| size_of::<ColumnInfo>() + 2 * column.name.len()).sum::<usize>();
        self.lines.as_ref().map_or((columns, 0), |lines| (columns + lines.in_memory(), lines.len()))
    }

    fn push(&mut self, value: Option<&str>, files: &mut Option<Files>) -> Result<()> {
        if let Some(files) = files {
            files.push(value);
        }
        self.lines.as_mut().map_or(Ok(()), |lines| lines.push(value)).map_err(cannot_keep)
    }

    fn end_row(&mut self, files: &mut Option<Files>) -> Result<()> {
        self.lines.as_mut().map_or(Ok(()), Spool::end_row).map_err(cannot_keep)?;
        self.lines.take_if(|lines| lines.len() > MOST_RESULT_BYTES);
        match files {
            Some(files) => files.end_row(),
            None if self.lines.is_none() => return Err(too_large().hint("give an OutputLocation, or use UNLOAD")),
            None => {}
        }
        Ok(())
    }

    /// Reads the rows to their end.
    pub async fn gather(&mut self, mut rows: Rows, files: &mut Option<Files>) -> Result<()> {
        self.columns = rows.columns.iter().map(|column| ColumnInfo::new(&column.name, &column.ty)).collect();
        if self.class == Class::Select {
            rows.columns.iter().try_for_each(|column| self.push(Some(&column.name), files))?;
            self.end_row(files)?;
        }
        while let Some(batch) = rows.batches.try_next().await? {
            {
                let mut values = BatchText::new(&rows.columns, &batch)?;
                for row in 0..batch.num_rows() {
                    (0..rows.columns.len()).try_for_each(|column| self.push(values.get(row, column), files))?;
                    self.end_row(files)?;
                }
            }
            self.count += batch.num_rows() as u64;
            if let Some(files) = files {
                files.keep_up().await?;
            }
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Lists the files that a write made.
    pub fn gather_manifest(&mut self, written: &[String], files: &mut Option<Files>) -> Result<()> {
        written.iter().try_for_each(|file| self.push(Some(file), files).and_then(|()| self.end_row(files)))
    }

    pub fn page(&self, input: &Input) -> Reply {
        let size = input.paging.size(MOST_ROWS_A_PAGE, MOST_ROWS_A_PAGE, INVALID)?;
        let bad_token = || invalid("NextToken is not one of this result's");
        let start = input.paging.after(INVALID)?.map_or(Ok(0), |place| place.parse().map_err(|_| bad_token()))?;
        let lines = self.lines.as_ref();
        let lines = lines.ok_or_else(|| invalid(api::describe(&too_large().hint("read it at its OutputLocation"))))?;
        let is_write = self.class == Class::Write;
        let (rows, next) = match (is_write, input.query_result_type == Wanted::DataManifest) {
            (false, true) => return Err(invalid("only CREATE TABLE AS, INSERT and UNLOAD have a DATA_MANIFEST")),
            (true, false) => (Vec::new(), None),
            _ => lines.page(start, size).map_err(|cause| match cause.kind() {
                io::ErrorKind::InvalidData => bad_token(),
                _ => ApiError::internal("InternalServerException", format!("cannot read the result: {cause}")),
            })?,
        };
        let data = |row: Row| Data { data: row.into_iter().map(|var_char_value| Datum { var_char_value }).collect() };
        let paths = [ColumnInfo::new("path", &Type::VARCHAR)];
        let column_info = if input.query_result_type == Wanted::DataManifest { &paths[..] } else { &self.columns };
        let rows = rows.into_iter().map(data).collect();
        api::reply(&Output {
            update_count: if is_write { self.count } else { 0 },
            result_set: ResultSet { rows, result_set_metadata: Metadata { column_info } },
            next_token: next.map(|place| Paging::token(&place.to_string())),
        })
    }
}

fn too_large() -> Error {
    Kind::GenericUserError
        .error(format!("the result is over the {} GiB that the server keeps", MOST_RESULT_BYTES >> 30))
}

fn cannot_keep(cause: io::Error) -> Error {
    Kind::HiveFilesystemError.error("cannot keep the result in a temporary file").caused_by(cause)
}
