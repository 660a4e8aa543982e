//! Rows as JSON objects, one a line.

use std::collections::HashMap;

use data_encoding::BASE64;

use super::{Layout, Line, Lines, Refusal, Values};
use crate::catalog::Column;
use crate::format::SerDe;
use crate::format::text::json::strings::quote;
use crate::format::text::plan::Settings;
use crate::types::storage::items;
use crate::types::{RowField, Type};

pub(super) struct JsonLines {
    /// Each column's key, with its quotes and colon.
    columns: Vec<Vec<u8>>,
    /// The same for the fields of structs, by name.
    fields: HashMap<Option<String>, Vec<u8>, foldhash::fast::RandomState>,
    is_openx: bool,
}

impl JsonLines {
    pub fn new(columns: &[Column], serde: SerDe, settings: Settings) -> Self {
        let is_openx = serde == SerDe::OpenXJson;
        let key = |name: &str| {
            let mut key = Vec::new();
            quote(if is_openx { settings.mapped_key(name) } else { name.to_owned() }.as_bytes(), &mut key);
            key.push(b':');
            key
        };
        let (mut fields, mut types) = (HashMap::default(), Vec::from_iter(columns.iter().map(|column| &column.ty)));
        while let Some(ty) = types.pop() {
            match ty {
                Type::Array(item) | Type::Map(_, item) => types.push(item),
                Type::Row(row) => {
                    for RowField { name, ty } in row {
                        fields.insert(name.clone(), key(name.as_deref().unwrap_or_default()));
                        types.push(ty);
                    }
                }
                _ => {}
            }
        }
        Self { columns: columns.iter().map(|column| key(&column.name)).collect(), fields, is_openx }
    }

    /// A map's key is a string, whatever its type.
    fn value(&self, values: &Values, row: usize, is_key: bool, line: &mut Line) -> Result<(), &'static str> {
        match (&values.layout, values.ty) {
            _ if values.array.is_null(row) => line.bytes.extend(b"null"),
            (Layout::Text(texts), _) => quote(texts.value(row).as_bytes(), &mut line.bytes),
            (Layout::Binary(bytes), _) if self.is_openx => {
                quote(BASE64.encode(bytes.value(row)).as_bytes(), &mut line.bytes)
            }
            (Layout::Binary(bytes), _) => {
                let text =
                    str::from_utf8(bytes.value(row)).map_err(|_| "Hive's JSON SerDe holds only bytes that are UTF-8");
                quote(text?.as_bytes(), &mut line.bytes);
            }
            (Layout::Printed(printer), ty) => {
                let text = values.print(printer, row, &mut line.scratch);
                let is_bare = *ty == Type::Boolean || ty.is_number() && text.ends_with(|c: char| c.is_ascii_digit());
                if is_bare && !is_key {
                    line.bytes.extend(text.bytes())
                } else {
                    quote(text.as_bytes(), &mut line.bytes)
                }
            }
            (Layout::List(lists, sides), _) => {
                let [open, close] = if sides.len() == 1 { *b"[]" } else { *b"{}" };
                line.bytes.push(open);
                for item in items(lists, row) {
                    for (side, values) in sides.iter().enumerate() {
                        let is_key = side + 1 < sides.len();
                        self.value(values, item, is_key, line)?;
                        line.bytes.push(if is_key { b':' } else { b',' });
                    }
                }
                end(line, close);
            }
            (Layout::Fields(fields), Type::Row(declared)) => {
                let keys = declared.iter().filter_map(|field| self.fields.get(&field.name));
                self.object(keys, fields, row, line).map_err(|(_, reason)| reason)?;
            }
            (Layout::Fields(_), _) => return Err("it is no struct"),
        }
        Ok(())
    }

    fn object<'a>(
        &self,
        keys: impl Iterator<Item = &'a Vec<u8>>,
        members: &[Values],
        row: usize,
        line: &mut Line,
    ) -> Result<(), Refusal> {
        line.bytes.push(b'{');
        for (at, (key, values)) in keys.zip(members).enumerate() {
            line.bytes.extend_from_slice(key);
            self.value(values, row, false, line).map_err(|reason| (at, reason))?;
            line.bytes.push(b',');
        }
        end(line, b'}');
        Ok(())
    }
}

fn end(line: &mut Line, close: u8) {
    line.bytes.pop_if(|last| *last == b',');
    line.bytes.push(close);
}

impl Lines for JsonLines {
    fn write(&self, columns: &[Values], row: usize, line: &mut Line) -> Result<(), Refusal> {
        self.object(self.columns.iter(), columns, row, line)
    }
}
