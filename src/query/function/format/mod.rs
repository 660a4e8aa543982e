//! `format`, which is Java's `String.format` in the root locale.

mod moment;
mod number;
mod template;

use std::iter::repeat_n;

use datafusion::arrow::array::{Array, ArrayRef};
use itertools::Itertools;

use super::numbers::{Whole, Wide};
use super::string::check_size;
use super::{Args, Function, Input, invalid, scalar};
use crate::error::{Error, Kind, Result};
use crate::types::Type;
use crate::types::number::write_big_decimal;
use crate::types::text::Printer;
use crate::types::time::{MICRO_DIGITS, Zoned, date_of, wall_of};
use moment::Moment;
use template::{Piece, Specifier};

pub(super) const FUNCTIONS: &[Function] =
    &[scalar("format(varchar, any...) -> varchar", "Fills in a template such as `%s: %,.2f`, as Java does.", format)
        .returning(|types| match types.iter().find(|ty| ty.is_nested() || **ty == Type::Varbinary) {
            Some(ty) => Err(Error::unsupported(format_args!("formatting a value of type {ty}"))),
            None => Ok(Type::VARCHAR),
        })];

/// What the conversions can make of a value.
enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Decimal(i128, u8),
    Moment(Moment),
    /// Only `%s` and `%b` take it.
    Other,
}

type Read<'a> = Box<dyn Fn(usize) -> Result<Option<Value>> + 'a>;

struct Argument<'a> {
    ty: &'a Type,
    read: Read<'a>,
    printer: Printer<'a>,
}

impl<'a> Argument<'a> {
    fn new(a: &'a Args, at: usize, array: &'a dyn Array) -> Result<Self> {
        fn reader<'a, T: Input<'a> + 'a>(
            a: &'a Args,
            at: usize,
            value: impl Fn(T) -> Result<Value> + 'a,
        ) -> Result<Read<'a>> {
            let column = a.column::<T>(at)?;
            Ok(Box::new(move |row| column.get(row).map(&value).transpose()))
        }
        let ty = &a.types()[at];
        let read = match *ty {
            Type::Boolean => reader(a, at, |value| Ok(Value::Boolean(value)))?,
            _ if ty.is_integer() => reader(a, at, |Whole(value)| Ok(Value::Integer(value)))?,
            _ if ty.is_float() => reader(a, at, |Wide(value)| Ok(Value::Float(value)))?,
            Type::Decimal(_, scale) => reader(a, at, move |digits| Ok(Value::Decimal(digits, scale)))?,
            Type::Date => reader(a, at, |days| date_of(days).map(Moment::Date).map(Value::Moment))?,
            Type::Time(_) => reader(a, at, |nanos| Ok(Value::Moment(Moment::time(nanos))))?,
            Type::Timestamp(..=MICRO_DIGITS) => {
                reader(a, at, |micros| wall_of(micros).map(Moment::Local).map(Value::Moment))?
            }
            Type::Timestamp(_) => {
                reader(a, at, |packed| Zoned::unpack(packed).utc().map(Moment::Local).map(Value::Moment))?
            }
            Type::TimestampTz(_) => reader(a, at, |packed| Ok(Value::Moment(Moment::Zoned(Zoned::unpack(packed)))))?,
            _ => Box::new(move |row| Ok(array.is_valid(row).then_some(Value::Other))),
        };
        Ok(Self { ty, read, printer: Printer::new(array, ty)? })
    }

    /// Writes one value into an empty buffer, not yet padded with blanks.
    fn write(&self, out: &mut String, row: usize, specifier: &Specifier) -> Result<()> {
        let value = (self.read)(row)?.unwrap_or(Value::Null);
        let is_text = matches!(specifier.conversion, 's' | 'b') || matches!(value, Value::Null);
        match (specifier.conversion, value) {
            ('b', Value::Null | Value::Boolean(false)) => out.push_str("false"),
            ('b', _) => out.push_str("true"),
            ('s', Value::Moment(moment)) => moment.write_iso(out)?,
            ('s', Value::Decimal(digits, scale)) => write_big_decimal(out, digits, scale),
            ('s', _) | (_, Value::Null) => self.printer.write(out, row),
            ('d' | 'o' | 'x', Value::Integer(value)) => number::write_integer(out, value, specifier)?,
            ('e' | 'f' | 'g', Value::Float(value)) => number::write_float(out, value, specifier),
            ('e' | 'f' | 'g', Value::Decimal(digits, scale)) => number::write_decimal(out, digits, scale, specifier),
            ('t', Value::Moment(moment)) => moment.write_field(out, specifier.field)?,
            ('t', Value::Integer(millis)) => Moment::after_epoch(millis)?.write_field(out, specifier.field)?,
            ('a', Value::Float(_)) | ('h', _) => {
                return Err(Kind::NotSupported.error(format!("format has no `%{}` here", specifier.conversion)));
            }
            _ => return Err(invalid(format!("`%{}` cannot format a value of type {}", specifier.conversion, self.ty))),
        }
        if let Some(most) = specifier.precision.filter(|_| is_text) {
            keep_utf16_units(out, most);
        }
        Ok(())
    }
}

fn format(a: &Args) -> Result<ArrayRef> {
    let (sources, arrays, mut templates) = (a.column::<&str>(0)?, a.arrays()?, a.memo(template::parse));
    let arguments: Vec<_> = (1..arrays.len()).map(|at| Argument::new(a, at, &arrays[at])).try_collect()?;
    let mut text = String::new();
    a.write_each(|out, row| {
        let Some(source) = sources.get(row) else { return Ok(false) };
        for piece in templates.get(source)? {
            match piece {
                Piece::Text(text) => out.push_str(text),
                Piece::Percent(specifier) => justify(out, "%", specifier),
                Piece::Value(at, specifier) => {
                    let argument =
                        arguments.get(*at).ok_or_else(|| invalid(format!("'{source}' needs more values")))?;
                    text.clear();
                    argument.write(&mut text, row, specifier)?;
                    if specifier.capitals {
                        text = text.to_uppercase();
                    }
                    justify(out, &text, specifier);
                }
            }
            check_size(out.len())?;
        }
        Ok(true)
    })
}

/// Half of a surrogate pair leaves Trino as a question mark.
fn keep_utf16_units(text: &mut String, most: usize) {
    if text.len() > most {
        *text = char::decode_utf16(text.encode_utf16().take(most)).map(|character| character.unwrap_or('?')).collect();
    }
}

fn justify(out: &mut String, text: &str, specifier: &Specifier) {
    let (before, after) = if specifier.has('-') { (text, "") } else { ("", text) };
    out.push_str(before);
    out.extend(repeat_n(' ', specifier.width.saturating_sub(text.encode_utf16().count())));
    out.push_str(after);
}
