//! The SQL standard's JSON forms, as `sql::query` rewrites them. A clause arrives as its words, such as 'EMPTY ARRAY'.
//!
//! The three that take a path begin with the document, the path, and PASSING as a row of names and values in turn.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use datafusion::arrow::compute::interleave;
use datafusion::arrow::datatypes::{Decimal128Type, Float64Type};
use itertools::Itertools;

use super::path::Path;
use super::reader::Reader;
use super::tree::Json;
use super::{construct, excerpt, from_sql, to_sql};
use crate::error::{Error, Kind, Result};
use crate::query::function::{Args, Function, Nulls, cast, scalar};
use crate::types::Type;

pub(crate) const FUNCTIONS: &[Function] = &[
    scalar("$json_exists(varchar, varchar, P, varchar) -> boolean", "", exists).with_nulls(Nulls::FirstPasses),
    scalar("$json_query(varchar, varchar, P, varchar, varchar, varchar, varchar) -> varchar", "", query)
        .with_nulls(Nulls::FirstPasses),
    scalar("$json_value(varchar, varchar, P, varchar, T, varchar, U, R) -> R", "", value)
        .with_nulls(Nulls::FirstPasses)
        .returning(value_type),
    scalar("$json_object(T, varchar, varchar) -> varchar", "", construct::object).returning(construct::object_type),
    scalar("$json_array(T, varchar) -> varchar", "", construct::array),
    scalar("$json_document(T) -> varchar", "", document).returning(document_type),
    scalar("$json_formatted(varchar) -> json", "", |a| {
        a.write1(|out, text| read(text, &[]).map(|json| json.write(out)))
    }),
    scalar("$json_scalar(T) -> T", "", cast::apply).returning(scalar_type),
];

fn document_type(types: &[Type]) -> Result<Type> {
    match &types[0] {
        Type::Varchar(_) | Type::Char(_) | Type::Varbinary | Type::Unknown => Ok(Type::VARCHAR),
        Type::Json => {
            Err(Kind::TypeMismatch.error("this function reads JSON from text").hint("use json_format on the value"))
        }
        other => Err(Kind::TypeMismatch.error(format!("JSON cannot be read from {other}"))),
    }
}

fn document(a: &Args) -> Result<ArrayRef> {
    match a.types()[0] {
        Type::Varbinary => a.map1(|bytes| Ok(String::from_utf8_lossy(bytes))),
        _ => cast::apply(a),
    }
}

/// What JSON has no type for becomes text.
fn scalar_type(types: &[Type]) -> Result<Type> {
    match &types[0] {
        ty if ty.is_number() || matches!(ty, Type::Boolean | Type::Unknown) => Ok(ty.clone()),
        ty if cast::exists(ty, &Type::VARCHAR) => Ok(Type::VARCHAR),
        ty => {
            Err(Error::unsupported(format!("{ty} as a JSON value"))
                .hint("write json_format(CAST(x AS json)) FORMAT JSON"))
        }
    }
}

fn value_type(types: &[Type]) -> Result<Type> {
    let [.., on_empty, _, on_error, wanted] = types else { return Err(Error::internal("json_value lacks arguments")) };
    if wanted.is_nested()
        || !cast::exists(&Type::VARCHAR, wanted)
        || matches!(wanted, Type::Json | Type::Varbinary | Type::Uuid | Type::IpAddress)
    {
        return Err(Kind::TypeMismatch.error(format!("json_value cannot return {wanted}")));
    }
    match [on_empty, on_error].into_iter().find(|default| !default.coerces_to(wanted)) {
        Some(default) => {
            Err(Kind::TypeMismatch.error(format!("the default is {default}, but json_value returns {wanted}")))
        }
        None => Ok(wanted.clone()),
    }
}

/// As in Trino, whatever follows the first value is ignored.
fn read<'a>(text: &'a str, way: &[String]) -> Result<Json<'a>> {
    let mut reader = Reader::new(text);
    let json = if reader.is_done() {
        Some(Json::Absent)
    } else {
        reader.token().and_then(|token| Json::read_along(token, &mut reader, way))
    };
    json.ok_or_else(|| Kind::JsonInputConversionError.error(format!("'{}' is not JSON", excerpt(text))))
}

pub(super) fn clause<'a>(a: &'a Args, at: usize) -> Result<&'a str> {
    Ok(a.column(at)?.get(0).unwrap_or_default())
}

/// The names and values of a row made of them in turn. NULL stands for a row with none.
pub(super) fn pairs<'a>(
    row: &'a ArrayRef,
    ty: &'a Type,
) -> impl Iterator<Item = (&'a ArrayRef, &'a ArrayRef, &'a Type)> {
    construct::fields(row, ty).tuples().map(|((names, _), (values, ty))| (names, values, ty))
}

fn variable<'a>(values: &'a ArrayRef, ty: &Type, row: usize) -> Result<Json<'a>> {
    Ok(match ty {
        _ if values.is_null(row) => Json::Null,
        Type::Json => read(values.as_string_view().value(row), &[])?,
        Type::Varchar(_) => Json::Text(values.as_string_view().value(row).into()),
        Type::Boolean => Json::Boolean(values.as_boolean().value(row)),
        Type::Decimal(_, scale) => Json::Decimal(values.as_primitive::<Decimal128Type>().value(row), *scale),
        Type::Double => Json::Double(values.as_primitive::<Float64Type>().value(row)),
        _ => {
            let mut text = String::new();
            from_sql::writer(values, ty)?(&mut text, row);
            text.parse().map(Json::Integer).unwrap_or_else(|_| Json::Double(text.parse().unwrap_or(f64::NAN)))
        }
    })
}

/// What a path finds in one row's document, or why it failed. `None` for a NULL document.
type Found<'a> = Option<Result<Vec<Json<'a>>>>;

fn searcher<'a>(a: &'a Args) -> Result<impl FnMut(usize) -> Found<'a>> {
    let (documents, text) = (a.column::<&str>(0)?, clause(a, 1)?);
    // PASSING is NULL in the rows where it was left unevaluated, which may be all of them.
    let given = a.raw(2)?;
    let evaluated = (0..given.len()).find(|row| given.is_valid(*row));
    let passing = pairs(given, &a.types()[2])
        .map(|(names, values, ty)| Some((names.as_string_view().value(evaluated?), values, ty)));
    let (passing, mut paths) = (passing.collect::<Option<Vec<_>>>(), a.memo(Path::compile));
    let is_missing = |name: &&String| passing.as_ref().is_some_and(|all| all.iter().all(|(given, ..)| given != name));
    if let Some(name) = paths.get(text)?.variables.iter().find(is_missing) {
        return Err(Kind::InvalidPath
            .error(format!("PASSING gives no value for ${name}"))
            .hint("a name in PASSING is upper-cased unless it is in double quotes"));
    }
    let mut search = move |document, row: usize| {
        let variables = passing
            .iter()
            .flatten()
            .map(|(name, values, ty)| Ok((*name, variable(values, ty, row.min(values.len() - 1))?)));
        let path = paths.get(text)?;
        path.evaluate(&read(document, &path.way)?, &variables.collect::<Result<Vec<_>>>()?)
    };
    Ok(move |row| Some(search(documents.get(row)?, row)))
}

fn exists(a: &Args) -> Result<ArrayRef> {
    let (mut search, on_error) = (searcher(a)?, clause(a, 3)?);
    a.each(|row| match (search(row).transpose(), on_error) {
        (Ok(items), _) => Ok(items.map(|items| !items.is_empty())),
        (Err(error), "ERROR") => Err(error),
        (Err(_), "UNKNOWN") => Ok(None),
        (Err(_), answer) => Ok(Some(answer == "TRUE")),
    })
}

fn query(a: &Args) -> Result<ArrayRef> {
    let mut search = searcher(a)?;
    let (wrapper, quotes, on_empty, on_error) = (clause(a, 3)?, clause(a, 4)?, clause(a, 5)?, clause(a, 6)?);
    let instead = |behaviour, error| match behaviour {
        "ERROR" => Err(error),
        "EMPTY ARRAY" => Ok(Some(Json::Array(Vec::new().into()))),
        "EMPTY OBJECT" => Ok(Some(Json::Object(Vec::new().into()))),
        _ => Ok(None),
    };
    let fault = |what| Kind::JsonOutputConversionError.error(format!("the path of json_query found {what}"));
    a.write_each(|out, row| {
        let json = match search(row) {
            None => None,
            Some(Err(error)) => instead(on_error, error)?,
            Some(Ok(items)) => match (&items[..], wrapper) {
                ([], _) => instead(on_empty, fault("nothing"))?,
                ([only], "WITHOUT") => Some(only.clone()),
                ([only], "WITH CONDITIONAL") if only.is_container() => Some(only.clone()),
                (_, "WITHOUT") => instead(on_error, fault("several items").hint("add WITH ARRAY WRAPPER"))?,
                _ => Some(Json::Array(items.into())),
            },
        };
        match &json {
            Some(Json::Text(text)) if quotes == "OMIT" => out.push_str(text),
            Some(json) => json.write(out),
            None => {}
        }
        Ok(json.is_some())
    })
}

fn value(a: &Args) -> Result<ArrayRef> {
    const NULL: usize = 0;
    const FOUND: usize = 1;
    const ON_EMPTY: usize = 2;
    const ON_ERROR: usize = 3;
    let (mut search, on_empty, on_error) = (searcher(a)?, clause(a, 3)?, clause(a, 5)?);
    let fault = |what: &str| Kind::JsonValueResultError.error(format!("the path of json_value found {what}"));
    let failed = |error| if on_error == "ERROR" { Err(error) } else { Ok((ON_ERROR, None)) };
    let outcomes = (0..a.rows()).map(|row| match search(row) {
        None => Ok((NULL, None)),
        Some(Err(error)) => failed(error),
        Some(Ok(items)) => match &items[..] {
            [] if on_empty == "ERROR" => Err(fault("nothing")),
            [] => Ok((ON_EMPTY, None)),
            [Json::Null] => Ok((NULL, None)),
            [Json::Huge(_)] => failed(fault("an integer too large for bigint")),
            [only] if !only.is_scalar() => failed(fault("no scalar").hint("json_query returns arrays and objects")),
            [only] => Ok((FOUND, Some(only.clone()))),
            _ => failed(fault("several items")),
        },
    });
    let outcomes: Vec<_> = outcomes.try_collect()?;
    let found = to_sql::scalars(&outcomes.iter().map(|(_, json)| json.as_ref()).collect_vec(), a.result())?;
    let sources = outcomes.iter().enumerate().map(|(row, (source, json))| match json {
        Some(json) if found.is_null(row) => {
            failed(fault(&format!("{json}, which is no {}", a.result()))).map(|_| (ON_ERROR, row))
        }
        _ => Ok((*source, row)),
    });
    let default = |at: usize| cast::convert(&a.array(at)?, &a.types()[at], a.result(), false);
    let nulls = new_null_array(&a.result().storage(), a.rows());
    Ok(interleave(&[&nulls, &found, &default(4)?, &default(6)?], &sources.collect::<Result<Vec<_>>>()?)?)
}
