//! A view as Athena keeps it in Glue: `/* Presto View: <base64 of JSON> */`, with the query and its columns' types.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::json;

use super::{CATALOG_NAME, Column, View};
use crate::types::{RowField, Type, hive, time};

const OPENING: &str = "/* Presto View:";
const CLOSING: &str = "*/";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Definition {
    original_sql: String,
    schema: Option<String>,
    columns: Vec<ViewColumn>,
}

#[derive(Deserialize)]
struct ViewColumn {
    name: String,
    #[serde(rename = "type")]
    ty: String,
    comment: Option<String>,
}

/// The table's `ViewOriginalText`.
pub(crate) fn encode(view: &View, columns: &[Column]) -> String {
    let columns = columns.iter().map(|column| json!({ "name": column.name, "type": type_text(&column.ty) }));
    let definition = json!({
        "originalSql": view.query,
        "catalog": CATALOG_NAME,
        "schema": view.database,
        "columns": columns.collect_vec(),
        "owner": "owlet",
        "runAsInvoker": false,
    });
    format!("{OPENING} {} {CLOSING}", BASE64_STANDARD.encode(definition.to_string()))
}

/// The view in a table's `ViewOriginalText`, unless that is in another encoding. A type that we lack is `Unknown`.
pub(crate) fn decode(text: &str, database: &str) -> Option<(View, Vec<Column>)> {
    let encoded: String = text.trim().strip_prefix(OPENING)?.strip_suffix(CLOSING)?.split_whitespace().collect();
    let definition: Definition = serde_json::from_slice(&BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    let column = |ViewColumn { name, ty, comment }| Column {
        name: name.to_lowercase(),
        ty: read_type(&ty, 0).unwrap_or(Type::Unknown),
        comment,
    };
    let database = definition.schema.as_deref().unwrap_or(database).to_lowercase();
    Some((View { query: definition.original_sql, database }, definition.columns.into_iter().map(column).collect()))
}

/// As Trino stores a type, which differs from how it prints one in that field names are quoted.
fn type_text(ty: &Type) -> String {
    let field = |field: &RowField| match &field.name {
        Some(name) => format!("\"{}\" {}", name.replace('"', "\"\""), type_text(&field.ty)),
        None => type_text(&field.ty),
    };
    match ty {
        Type::Array(element) => format!("array({})", type_text(element)),
        Type::Map(key, value) => format!("map({},{})", type_text(key), type_text(value)),
        Type::Row(fields) => format!("row({})", fields.iter().map(field).join(",")),
        _ => ty.to_string(),
    }
}

fn read_type(text: &str, depth: usize) -> Option<Type> {
    let (name, inside, suffix) = match text.split_once('(') {
        Some((name, rest)) => rest.rsplit_once(')').map(|(inside, suffix)| (name, inside, suffix))?,
        None => (text, "", ""),
    };
    let name = name.split_whitespace().chain(suffix.split_whitespace()).join(" ").to_lowercase();
    let parts = (depth <= hive::MAX_DEPTH).then(|| arguments(inside))?;
    let inner = |text: &str| read_type(text, depth + 1);
    let precision =
        || parts.first().map_or(Some(3), |text| text.parse().ok().filter(|digits| *digits <= time::MAX_PRECISION));
    Some(match (name.as_str(), &parts[..]) {
        ("array", [element]) => Type::array(inner(element)?),
        ("map", [key, value]) => Type::map(inner(key)?, inner(value)?),
        ("row", [_, ..]) => Type::Row(parts.iter().map(|part| read_field(part, depth + 1)).collect::<Option<_>>()?),
        ("varchar", [length]) => Type::Varchar(Some(length.parse().ok()?)),
        ("time", _) => Type::Time(precision()?),
        ("time with time zone", _) => Type::TimeTz(precision()?),
        ("timestamp", _) => Type::Timestamp(precision()?),
        ("timestamp with time zone", _) => Type::TimestampTz(precision()?),
        _ => match Type::PLAIN.into_iter().find(|ty| ty.plain_name() == Some(&name)) {
            Some(ty) => ty,
            None => {
                let sizes: Vec<u32> = parts.iter().map(|size| size.parse().ok()).collect::<Option<_>>()?;
                hive::primitive(&name, &sizes).ok()?
            }
        },
    })
}

fn read_field(text: &str, depth: usize) -> Option<RowField> {
    let mut quoted = false;
    let ends_name = |c: char| {
        quoted ^= c == '"';
        !quoted && (c.is_whitespace() || c == '(')
    };
    let named = text.find(ends_name).and_then(|at| {
        let (name, rest) = text.split_at(at);
        let ty = read_type(rest.strip_prefix(char::is_whitespace)?, depth)?;
        let name = match name.strip_prefix('"') {
            Some(rest) => rest.strip_suffix('"')?.replace("\"\"", "\""),
            None => name.to_lowercase(),
        };
        Some(RowField { name: Some(name), ty })
    });
    named.or_else(|| Some(RowField { name: None, ty: read_type(text, depth)? }))
}

/// Cuts at the commas that are outside quotes and parentheses.
fn arguments(text: &str) -> Vec<&str> {
    let (mut quoted, mut depth) = (false, 0_i64);
    let separates = |c: char| {
        quoted ^= c == '"';
        depth += i64::from(!quoted && c == '(') - i64::from(!quoted && c == ')');
        c == ',' && !quoted && depth == 0
    };
    text.split(separates).map(str::trim).filter(|part| !part.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_comes_back() {
        let field = |name: &str, ty| RowField { name: Some(name.into()), ty };
        let sized = [Type::Decimal(12, 2), Type::Varchar(Some(0)), Type::Char(3), Type::Time(3), Type::TimestampTz(6)];
        for ty in Type::PLAIN.into_iter().chain(sized) {
            let row = Type::Row(vec![field("a, \"b\" (", ty.clone()), field("date", Type::tuple([ty.clone()]))]);
            let columns = vec![Column { name: "c".into(), ty: Type::map(ty, Type::array(row)), comment: None }];
            let view = View { query: "SELECT '*/'".into(), database: "sales".into() };
            assert_eq!(decode(&encode(&view, &columns), "other"), Some((view, columns)));
        }
    }

    #[test]
    fn other_writers_spellings_are_read() {
        let read = |text| read_type(text, 0).map(|ty| ty.to_string());
        assert_eq!(read("ROW(Id INT, at timestamp)").as_deref(), Some("row(id integer, at timestamp(3))"));
        assert_eq!(read("map(varchar, array(string))").as_deref(), Some("map(varchar, array(varchar))"));
        assert_eq!(read("HyperLogLog"), None);
        assert_eq!(decode("SELECT 1", "default"), None);
    }
}
