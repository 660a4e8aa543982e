//! Trino's implicit conversions. Text never becomes a number or a date by itself.

use super::{MAX_DECIMAL_PRECISION, RowField, Type};

impl Type {
    /// The narrowest type that both convert to without a CAST.
    pub(crate) fn common(&self, other: &Self) -> Option<Self> {
        self.widened_for(other).or_else(|| other.widened_for(self))
    }

    /// Whether a value of this type may stand where `target` is wanted. Names of row fields do not count.
    pub(crate) fn coerces_to(&self, target: &Self) -> bool {
        match (self, target) {
            (Self::Array(from), Self::Array(to)) => from.coerces_to(to),
            (Self::Map(key, value), Self::Map(to_key, to_value)) => {
                key.coerces_to(to_key) && value.coerces_to(to_value)
            }
            (Self::Row(from), Self::Row(to)) => {
                from.len() == to.len() && from.iter().zip(to).all(|(from, to)| from.ty.coerces_to(&to.ty))
            }
            _ => self.common(target).as_ref() == Some(target),
        }
    }

    /// The precision and scale of the narrowest decimal that holds every value of an exact number type.
    pub(crate) fn as_decimal(&self) -> Option<(u8, u8)> {
        match self {
            Self::TinyInt => Some((3, 0)),
            Self::SmallInt => Some((5, 0)),
            Self::Integer => Some((10, 0)),
            Self::BigInt => Some((19, 0)),
            Self::Decimal(precision, scale) => Some((*precision, *scale)),
            _ => None,
        }
    }

    /// The common type, for the pairs in which `self` is of the wider family.
    fn widened_for(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            _ if self == other => self.clone(),
            (_, Self::Unknown) | (Self::Timestamp(_) | Self::TimestampTz(_), Self::Date) => self.clone(),
            _ if self.is_integer() && other.is_integer() && self.as_decimal() > other.as_decimal() => self.clone(),
            (Self::Decimal(precision, scale), _) => {
                let (other_precision, other_scale) = other.as_decimal()?;
                let whole = (precision - scale).max(other_precision - other_scale);
                let scale = other_scale.max(*scale);
                Self::Decimal((whole + scale).min(MAX_DECIMAL_PRECISION), scale)
            }
            (Self::Real, _) if other.as_decimal().is_some() => Self::Real,
            (Self::Double, _) if other.is_number() => Self::Double,
            (Self::Varchar(a), Self::Varchar(b)) => Self::Varchar(a.zip(*b).map(|(a, b)| a.max(b))),
            (Self::Char(a), Self::Char(b)) => Self::Char(*a.max(b)),
            (Self::Char(a), Self::Varchar(b)) => Self::Char(b.unwrap_or(u32::MAX).min(Self::MAX_CHAR_LENGTH).max(*a)),
            (Self::Time(a), Self::Time(b)) => Self::Time(*a.max(b)),
            (Self::TimeTz(a), Self::Time(b) | Self::TimeTz(b)) => Self::TimeTz(*a.max(b)),
            (Self::Timestamp(a), Self::Timestamp(b)) => Self::Timestamp(*a.max(b)),
            (Self::TimestampTz(a), Self::Timestamp(b) | Self::TimestampTz(b)) => Self::TimestampTz(*a.max(b)),
            (Self::Array(a), Self::Array(b)) => Self::array(a.common(b)?),
            (Self::Map(key, value), Self::Map(other_key, other_value)) => {
                Self::map(key.common(other_key)?, value.common(other_value)?)
            }
            (Self::Row(a), Self::Row(b)) if a.len() == b.len() => {
                let common = |(a, b): (&RowField, &RowField)| {
                    Some(RowField { name: a.name.clone().filter(|_| a.name == b.name), ty: a.ty.common(&b.ty)? })
                };
                Self::Row(a.iter().zip(b).map(common).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }
}
