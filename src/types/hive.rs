//! Types as DDL spells them: `string`, `float`, `struct<a:int>`.

use itertools::Itertools;

use super::{MAX_DECIMAL_PRECISION, RowField, Type};
use crate::error::{Kind, Result};

/// How deep arrays, maps and structs may nest in a column.
pub(crate) const MAX_DEPTH: usize = 40;

const MAX_VARCHAR_LENGTH: u32 = 65_535;
const MAX_CHAR_LENGTH: u32 = 255;

/// The types that take no arguments. Of two names for one type, the first is the one printed.
const PLAIN: &[(&str, Type)] = &[
    ("boolean", Type::Boolean),
    ("tinyint", Type::TinyInt),
    ("smallint", Type::SmallInt),
    ("int", Type::Integer),
    ("integer", Type::Integer),
    ("bigint", Type::BigInt),
    ("float", Type::Real),
    ("double", Type::Double),
    ("string", Type::VARCHAR),
    ("binary", Type::Varbinary),
    ("date", Type::Date),
    ("timestamp", Type::Timestamp(3)),
];

/// Names from queries and other systems, and what DDL calls them.
const FOREIGN: &[(&str, &str)] = &[
    ("real", "float"),
    ("varbinary", "binary"),
    ("text", "string"),
    ("json", "string"),
    ("uuid", "string"),
    ("long", "bigint"),
    ("bool", "boolean"),
    ("datetime", "timestamp"),
    ("row", "struct<name:type, ...>"),
];

/// The type with this lower-case name and these numbers in parentheses.
pub(crate) fn primitive(name: &str, arguments: &[u32]) -> Result<Type> {
    let invalid = |message: String| Err(Kind::InvalidArguments.error(message));
    match (name, arguments) {
        ("decimal" | "numeric", [] | [_] | [_, _]) => {
            let (precision, scale) = (*arguments.first().unwrap_or(&10), *arguments.get(1).unwrap_or(&0));
            match (u8::try_from(precision), u8::try_from(scale)) {
                (Ok(precision @ 1..=MAX_DECIMAL_PRECISION), Ok(scale)) if scale <= precision => {
                    Ok(Type::Decimal(precision, scale))
                }
                _ => invalid(format!("a decimal has 1 to {MAX_DECIMAL_PRECISION} digits, and a scale of no more")),
            }
        }
        ("decimal" | "numeric", _) => invalid("a decimal takes a precision and a scale".into()),
        ("varchar", [length @ 1..=MAX_VARCHAR_LENGTH]) => Ok(Type::Varchar(Some(*length))),
        ("varchar", _) => invalid(format!("a varchar needs a length from 1 to {MAX_VARCHAR_LENGTH}"))
            .map_err(|error| error.hint("`string` holds text of any length")),
        ("char", [length @ 1..=MAX_CHAR_LENGTH]) => Ok(Type::Char(*length)),
        ("char", _) => invalid(format!("a char needs a length from 1 to {MAX_CHAR_LENGTH}")),
        _ => match PLAIN.iter().find(|(plain, _)| *plain == name) {
            Some((_, ty)) if arguments.is_empty() => Ok(ty.clone()),
            Some(_) => invalid(format!("`{name}` takes no length or precision")),
            None => {
                let error = Kind::TypeNotFound.error(format!("a table cannot have a column of type `{name}`"));
                let others = ["decimal", "varchar", "char", "array", "map", "struct"];
                Err(match FOREIGN.iter().find(|(foreign, _)| *foreign == name) {
                    Some((_, ours)) => error.hint(format!("in DDL, write `{ours}`")),
                    None => error.suggest(name, PLAIN.iter().map(|(plain, _)| *plain).chain(others)),
                })
            }
        },
    }
}

/// A type as a metastore holds it. Unlike in DDL, the name of a field may be nearly any text without being quoted.
pub(crate) fn parse(text: &str) -> Option<Type> {
    let (ty, rest) = leading_type(&text.to_lowercase(), 0).map(|(ty, rest)| (ty, rest.len()))?;
    (rest == 0).then_some(ty)
}

/// The type that the text begins with, and what follows it.
fn leading_type(text: &str, depth: usize) -> Option<(Type, &str)> {
    let (word, rest) = text.split_at(text.find(['<', '>', '(', ',']).unwrap_or(text.len()));
    let (ty, rest) = if let Some(mut rest) = rest.strip_prefix('<').filter(|_| depth < MAX_DEPTH) {
        let mut parts = Vec::new();
        let rest = loop {
            let (name, after) = if word.trim() == "struct" { leading_label(rest)? } else { (None, rest) };
            let (ty, after) = leading_type(after, depth + 1)?;
            parts.push(RowField { name, ty });
            match after.strip_prefix(',') {
                Some(after) => rest = after,
                None => break after.strip_prefix('>')?,
            }
        };
        match (word.trim(), &parts[..]) {
            ("array", [element]) => (Type::array(element.ty.clone()), rest),
            ("map", [key, value]) if !key.ty.is_nested() => (Type::map(key.ty.clone(), value.ty.clone()), rest),
            ("struct", _) => (Type::Row(parts), rest),
            _ => return None,
        }
    } else if let Some(rest) = rest.strip_prefix('(') {
        let (sizes, rest) = rest.split_once(')')?;
        let sizes: Vec<u32> = sizes.split(',').map(|size| size.trim().parse().ok()).collect::<Option<_>>()?;
        (primitive(word.trim(), &sizes).ok()?, rest)
    } else {
        // Glue lists `long` among the types of partition keys.
        (primitive(if word.trim() == "long" { "bigint" } else { word.trim() }, &[]).ok()?, rest)
    };
    Some((ty, rest.trim_start()))
}

/// A field's name, and what follows its colon.
fn leading_label(text: &str) -> Option<(Option<String>, &str)> {
    let (name, rest) = match text.trim_start().strip_prefix('`') {
        Some(quoted) => quoted.split_once("`:").map(|(name, rest)| (name.replace("``", "`"), rest))?,
        None => text.split_once(':').map(|(name, rest)| (name.trim().to_owned(), rest))?,
    };
    Some((Some(name), rest))
}

/// The DDL name. A type that only queries have keeps their name for it.
pub(crate) fn name(ty: &Type) -> String {
    match ty {
        Type::Array(element) => format!("array<{}>", name(element)),
        Type::Map(key, value) => format!("map<{},{}>", name(key), name(value)),
        Type::Row(fields) => format!("struct<{}>", fields.iter().enumerate().map(field).join(",")),
        Type::Timestamp(_) => "timestamp".to_owned(),
        _ => PLAIN.iter().find(|(_, plain)| plain == ty).map_or_else(|| ty.to_string(), |(name, _)| (*name).to_owned()),
    }
}

fn field((at, field): (usize, &RowField)) -> String {
    let label = match field.name.as_deref() {
        None => format!("field{at}"),
        Some(label) if !label.is_empty() && label.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_') => {
            label.into()
        }
        Some(label) => quoted(label),
    };
    format!("{label}:{}", name(&field.ty))
}

/// A name in DDL's backticks.
pub(crate) fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Whether a table's column can have this type.
pub(crate) fn storable(ty: &Type) -> bool {
    match ty {
        Type::Array(element) => storable(element),
        Type::Map(key, value) => !key.is_nested() && storable(key) && storable(value),
        Type::Row(fields) => fields.iter().all(|field| field.name.is_some() && storable(&field.ty)),
        Type::Varchar(Some(length)) => (1..=MAX_VARCHAR_LENGTH).contains(length),
        Type::Char(length) => (1..=MAX_CHAR_LENGTH).contains(length),
        Type::Decimal(..) | Type::Timestamp(_) => true,
        _ => PLAIN.iter().any(|(_, plain)| plain == ty),
    }
}

/// How many arrays, maps and rows lie inside one another.
pub(crate) fn depth(ty: &Type) -> usize {
    match ty {
        Type::Array(element) => 1 + depth(element),
        Type::Map(key, value) => 1 + depth(key).max(depth(value)),
        Type::Row(fields) => 1 + fields.iter().map(|field| depth(&field.ty)).max().unwrap_or(0),
        _ => 0,
    }
}
