//! Trino's types, and how their values are stored and spelled.
//!
//! Several types share one Arrow storage (see [`Type::storage`]), so an array means nothing without its `Type`.

mod coercion;
pub(crate) mod hive;
pub(crate) mod number;
pub(crate) mod storage;
pub(crate) mod text;
pub(crate) mod time;

use std::fmt;

use itertools::Itertools;

/// The most digits that a decimal holds.
pub(crate) const MAX_DECIMAL_PRECISION: u8 = 38;

/// A type as queries know it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Type {
    /// The type of a bare `NULL`.
    Unknown,
    /// `boolean`
    Boolean,
    /// `tinyint`
    TinyInt,
    /// `smallint`
    SmallInt,
    /// `integer`
    Integer,
    /// `bigint`
    BigInt,
    /// `real`
    Real,
    /// `double`
    Double,
    /// `decimal(precision, scale)`
    Decimal(u8, u8),
    /// `varchar`, with or without a greatest length.
    Varchar(Option<u32>),
    /// `char(length)`
    Char(u32),
    /// `varbinary`
    Varbinary,
    /// `json`
    Json,
    /// `uuid`
    Uuid,
    /// `ipaddress`
    IpAddress,
    /// `date`
    Date,
    /// `time(precision)`
    Time(u8),
    /// `time(precision) with time zone`
    TimeTz(u8),
    /// `timestamp(precision)`
    Timestamp(u8),
    /// `timestamp(precision) with time zone`
    TimestampTz(u8),
    /// `interval day to second`
    IntervalDay,
    /// `interval year to month`
    IntervalMonth,
    /// `array(element)`
    Array(Box<Type>),
    /// `map(key, value)`
    Map(Box<Type>, Box<Type>),
    /// `row(field, ...)`
    Row(Vec<RowField>),
}

/// One field of a row type.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct RowField {
    /// Absent in rows built by `ROW(...)`.
    pub name: Option<String>,
    /// The field's type.
    pub ty: Type,
}

impl Type {
    /// `varchar` of any length.
    pub const VARCHAR: Self = Self::Varchar(None);
    pub(crate) const MAX_CHAR_LENGTH: u32 = 65_536;

    /// The types that have a [plain name](Self::plain_name).
    pub(crate) const PLAIN: [Self; 16] = [
        Self::VARCHAR,
        Self::BigInt,
        Self::Double,
        Self::Boolean,
        Self::Integer,
        Self::SmallInt,
        Self::TinyInt,
        Self::Real,
        Self::Varbinary,
        Self::Json,
        Self::Uuid,
        Self::IpAddress,
        Self::Date,
        Self::IntervalDay,
        Self::IntervalMonth,
        Self::Unknown,
    ];

    pub(crate) fn array(element: Self) -> Self {
        Self::Array(Box::new(element))
    }

    pub(crate) fn map(key: Self, value: Self) -> Self {
        Self::Map(Box::new(key), Box::new(value))
    }

    /// A row whose fields have no names.
    pub(crate) fn tuple(fields: impl IntoIterator<Item = Self>) -> Self {
        Self::Row(fields.into_iter().map(|ty| RowField { name: None, ty }).collect())
    }

    /// The name of a type that has no size and no parts.
    pub(crate) fn plain_name(&self) -> Option<&'static str> {
        Some(match self {
            Self::Unknown => "unknown",
            Self::Boolean => "boolean",
            Self::TinyInt => "tinyint",
            Self::SmallInt => "smallint",
            Self::Integer => "integer",
            Self::BigInt => "bigint",
            Self::Real => "real",
            Self::Double => "double",
            Self::Varchar(None) => "varchar",
            Self::Varbinary => "varbinary",
            Self::Json => "json",
            Self::Uuid => "uuid",
            Self::IpAddress => "ipaddress",
            Self::Date => "date",
            Self::IntervalDay => "interval day to second",
            Self::IntervalMonth => "interval year to month",
            _ => return None,
        })
    }

    pub(crate) fn is_integer(&self) -> bool {
        matches!(self, Self::TinyInt | Self::SmallInt | Self::Integer | Self::BigInt)
    }

    pub(crate) fn is_float(&self) -> bool {
        matches!(self, Self::Real | Self::Double)
    }

    pub(crate) fn is_number(&self) -> bool {
        self.is_integer() || self.is_float() || matches!(self, Self::Decimal(..))
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self, Self::Varchar(_) | Self::Char(_))
    }

    pub(crate) fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Row(_))
    }

    pub(crate) fn is_orderable(&self) -> bool {
        !self.contains(&|ty| matches!(ty, Self::Map(..) | Self::Json))
    }

    /// Whether this type, or one inside it at any depth, passes the test.
    pub(crate) fn contains(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array(element) => element.contains(test),
                Self::Map(key, value) => key.contains(test) || value.contains(test),
                Self::Row(fields) => fields.iter().any(|field| field.ty.contains(test)),
                _ => false,
            }
    }
}

/// The name that `typeof` gives.
impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal(precision, scale) => write!(out, "decimal({precision},{scale})"),
            Self::Varchar(Some(length)) => write!(out, "varchar({length})"),
            Self::Char(length) => write!(out, "char({length})"),
            Self::Time(precision) => write!(out, "time({precision})"),
            Self::TimeTz(precision) => write!(out, "time({precision}) with time zone"),
            Self::Timestamp(precision) => write!(out, "timestamp({precision})"),
            Self::TimestampTz(precision) => write!(out, "timestamp({precision}) with time zone"),
            Self::Array(element) => write!(out, "array({element})"),
            Self::Map(key, value) => write!(out, "map({key}, {value})"),
            Self::Row(fields) => write!(out, "row({})", fields.iter().join(", ")),
            plain => out.write_str(plain.plain_name().unwrap_or_default()),
        }
    }
}

impl fmt::Display for RowField {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(out, "{name} {}", self.ty),
            None => self.ty.fmt(out),
        }
    }
}
