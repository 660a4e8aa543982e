//! Rows as JSON objects. Numbers keep every digit, and nested values keep their shape.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, ListArray, RecordBatch};

use super::Format;
use crate::cli::terminal::has_byte;
use crate::error::Result;
use crate::rows::ResultColumn;
use crate::types::Type;
use crate::types::text::Printer;

pub(super) fn rows(columns: &[ResultColumn], batch: &RecordBatch, before: u64, format: Format) -> Result<String> {
    let members = members(columns.iter().map(|column| (column.name.clone(), &column.ty)), batch.columns())?;
    let mut out = String::new();
    for row in 0..batch.num_rows() {
        if format == Format::Json {
            out.push_str(if before == 0 && row == 0 { "\n  " } else { ",\n  " });
        }
        object(&members, row, &mut out);
        if format == Format::Jsonl {
            out.push('\n');
        }
    }
    Ok(out)
}

struct Values<'a> {
    array: &'a ArrayRef,
    shape: Shape<'a>,
}

enum Shape<'a> {
    Number(Printer<'a>),
    Boolean(Printer<'a>),
    Text(Printer<'a>),
    Binary(&'a BinaryViewArray),
    Array(&'a ListArray, Box<Values<'a>>),
    Map(&'a ListArray, Box<[Values<'a>; 2]>),
    Row(Members<'a>),
}

/// Each member's `"name":` and its values.
type Members<'a> = Vec<(String, Values<'a>)>;

impl<'a> Values<'a> {
    fn new(ty: &'a Type, array: &'a ArrayRef) -> Result<Self> {
        let shape = match ty {
            Type::Varbinary => Shape::Binary(array.as_binary_view()),
            Type::Array(element) => {
                Shape::Array(array.as_list(), Box::new(Self::new(element, array.as_list::<i32>().values())?))
            }
            Type::Map(key, value) => {
                let entries = array.as_list::<i32>().values().as_struct();
                Shape::Map(
                    array.as_list(),
                    Box::new([Self::new(key, entries.column(0))?, Self::new(value, entries.column(1))?]),
                )
            }
            Type::Row(fields) => {
                let name = |at: usize| fields[at].name.clone().unwrap_or_else(|| format!("field{at}"));
                Shape::Row(members(
                    (0..fields.len()).map(|at| (name(at), &fields[at].ty)),
                    array.as_struct().columns(),
                )?)
            }
            Type::Boolean => Shape::Boolean(Printer::new(array, ty)?),
            _ if ty.is_number() => Shape::Number(Printer::new(array, ty)?),
            _ => Shape::Text(Printer::new(array, ty)?),
        };
        Ok(Self { array, shape })
    }
}

/// A repeated name gets the first suffix that makes it unlike every other.
fn members<'a>(fields: impl Iterator<Item = (String, &'a Type)>, arrays: &'a [ArrayRef]) -> Result<Members<'a>> {
    let fields: Vec<_> = fields.collect();
    let taken: HashSet<&str> = fields.iter().map(|(name, _)| name.as_str()).collect();
    let mut repeats = HashMap::<&str, usize>::new();
    let mut members = Vec::new();
    for ((name, ty), array) in fields.iter().zip(arrays) {
        let suffix = repeats.entry(name).and_modify(|suffix| *suffix += 1).or_insert(0);
        while *suffix > 0 && taken.contains(format!("{name}_{suffix}").as_str()) {
            *suffix += 1;
        }
        let mut key = String::new();
        quote(&if *suffix == 0 { name.clone() } else { format!("{name}_{suffix}") }, &mut key);
        members.push((key + ":", Values::new(ty, array)?));
    }
    Ok(members)
}

fn object(members: &Members<'_>, row: usize, out: &mut String) {
    list(['{', '}'], 0..members.len(), out, |at, out| {
        let (key, values) = &members[at];
        out.push_str(key);
        value(values, row, out);
    });
}

fn value(values: &Values<'_>, row: usize, out: &mut String) {
    let items = |lists: &ListArray| lists.value_offsets()[row] as usize..lists.value_offsets()[row + 1] as usize;
    let start = out.len();
    match &values.shape {
        _ if values.array.is_null(row) => out.push_str("null"),
        Shape::Number(printer) => {
            printer.write(out, row);
            // NaN and the infinities.
            if !out.ends_with(|c: char| c.is_ascii_digit()) {
                quote_from(start, out);
            }
        }
        Shape::Boolean(printer) => printer.write(out, row),
        Shape::Text(printer) => {
            printer.write(out, row);
            quote_from(start, out);
        }
        Shape::Binary(bytes) => quote(&BASE64_STANDARD.encode(bytes.value(row)), out),
        Shape::Array(lists, elements) => list(['[', ']'], items(lists), out, |at, out| value(elements, at, out)),
        Shape::Map(lists, entries) => list(['{', '}'], items(lists), out, |at, out| {
            let start = out.len();
            value(&entries[0], at, out);
            if !out[start..].starts_with('"') {
                quote_from(start, out);
            }
            out.push(':');
            value(&entries[1], at, out);
        }),
        Shape::Row(members) => object(members, row, out),
    }
}

fn list([open, close]: [char; 2], items: Range<usize>, out: &mut String, item: impl Fn(usize, &mut String)) {
    out.push(open);
    for at in items.clone() {
        if at > items.start {
            out.push(',');
        }
        item(at, out);
    }
    out.push(close);
}

/// Turns what was written from `start` on into a JSON string.
fn quote_from(start: usize, out: &mut String) {
    if has_byte(&out[start..], |byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        quote(&out.split_off(start), out);
    } else {
        out.insert(start, '"');
        out.push('"');
    }
}

fn quote(text: &str, out: &mut String) {
    out.push_str(&serde_json::Value::from(text).to_string());
}
