//! Literals, and the `?` marks that stand for them.

use datafusion::common::ScalarValue;
use sqlparser::ast::{TypedString, Value};

use super::{Resolver, not_athena};
use crate::error::{Error, Kind, Result};
use crate::query::function::cast;
use crate::query::scalar::Scalar;
use crate::sql::query::data_type;
use crate::types::time::{self, Unit};
use crate::types::{Type, number};

impl Resolver<'_> {
    pub(super) fn literal(&mut self, value: &Value) -> Result<Scalar> {
        match value {
            Value::Null => Ok(Scalar::null(&Type::Unknown)),
            Value::Boolean(truth) => Ok(Scalar::boolean(*truth)),
            Value::SingleQuotedString(text) => Ok(Scalar::text(text)),
            Value::Number(digits, _) => numeric(digits).ok_or_else(|| {
                Kind::SyntaxError
                    .error(format!("{digits} is too large for a bigint"))
                    .hint(format!("write DECIMAL '{digits}'"))
            }),
            Value::HexStringLiteral(digits) => {
                let compact: String = digits.split_whitespace().collect();
                let bytes = data_encoding::HEXLOWER_PERMISSIVE.decode(compact.as_bytes());
                let bytes = bytes.map_err(|_| malformed(digits, "varbinary"))?;
                Ok(Scalar::literal(ScalarValue::BinaryView(Some(bytes)), Type::Varbinary))
            }
            Value::Placeholder(mark) => self.parameter(mark),
            _ => Err(not_athena("such literal")),
        }
    }

    /// The value was typed in another statement, so it sees no columns and has no place in this one.
    fn parameter(&mut self, mark: &str) -> Result<Scalar> {
        let parameters = std::mem::take(&mut self.parameters);
        let value = mark.trim_start_matches('?').parse().ok().and_then(|number: usize| parameters.get(number));
        let missing =
            || Kind::InvalidParameterUsage.error("this `?` has no value").hint("use PREPARE, then EXECUTE ... USING");
        let visible = std::mem::take(&mut self.visible);
        let outcome = value.ok_or_else(missing).and_then(|value| self.scalar(value).map_err(Error::unplaced));
        (self.parameters, self.visible) = (parameters, visible);
        outcome
    }

    pub(super) fn typed_literal(&self, literal: &TypedString) -> Result<Scalar> {
        let (name, text) = (literal.data_type.to_string(), literal.value.clone().into_string().unwrap_or_default());
        let ty = match name.as_str() {
            "decimal" => {
                let (digits, precision, scale) =
                    number::decimal_literal(&text).ok_or_else(|| malformed(&text, &name))?;
                let value = ScalarValue::Decimal128(Some(digits), precision, scale.cast_signed());
                return Ok(Scalar::literal(value, Type::Decimal(precision, scale)));
            }
            "timestamp" | "time" => time::literal_type(&text, name == "time")?,
            "char" => Type::Char(u32::try_from(text.chars().count()).unwrap_or(u32::MAX)),
            "interval" => {
                return Err(Kind::TypeNotFound
                    .error("an interval needs a unit after its quotes: YEAR, MONTH, DAY, HOUR, MINUTE or SECOND")
                    .hint("write INTERVAL '7' DAY"));
            }
            _ => data_type::resolve(&literal.data_type).map_err(|error| Kind::TypeNotFound.error(error.message()))?,
        };
        let value = match ty {
            Type::Json => Scalar::call("json_parse", vec![Scalar::text(&text)])?,
            _ if cast::exists(&Type::VARCHAR, &ty) => Scalar::text(&text).cast(&ty),
            _ => return Err(malformed(&text, &name)),
        };
        let value = self.constant(&value).ok().flatten().ok_or_else(|| malformed(&text, &name))?;
        Ok(Scalar::literal(value, ty))
    }
}

/// On Athena, unlike Trino, a number with a point is a double.
fn numeric(digits: &str) -> Option<Scalar> {
    if digits.contains(['.', 'e', 'E']) {
        return digits.parse().ok().map(|value: f64| Scalar::literal(value, Type::Double));
    }
    let value: i64 = digits.parse().ok()?;
    Some(i32::try_from(value).map_or(Scalar::bigint(value), |value| Scalar::literal(value, Type::Integer)))
}

/// From the text and the first and last fields of an INTERVAL.
pub(super) fn interval(parts: &[Scalar]) -> Result<Scalar> {
    let texts: Vec<_> = parts.iter().filter_map(|part| part.as_literal()?.try_as_str()?).collect();
    let (&[text, ..], &[Some(first), last]) =
        (&texts[..], &texts.iter().skip(1).map(|name| Unit::named(name)).collect::<Vec<_>>()[..])
    else {
        return Err(Error::internal("an interval lost its fields"));
    };
    Ok(match time::parse_interval(text, first, last.filter(|last| *last != first))? {
        (Type::IntervalMonth, months) => {
            Scalar::literal(i32::try_from(months).map_err(|_| malformed(text, "interval"))?, Type::IntervalMonth)
        }
        (ty, millis) => Scalar::literal(millis, ty),
    })
}

fn malformed(text: &str, ty: &str) -> Error {
    Kind::InvalidLiteral.error(format!("'{text}' is not a valid {ty}"))
}
