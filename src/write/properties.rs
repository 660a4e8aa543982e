//! Reads the `WITH (...)` of CTAS and UNLOAD.

use std::collections::BTreeMap;

use crate::catalog::{Buckets, Descriptor, Properties};
use crate::error::{Error, Kind, Position, Result};
use crate::format::class;
use crate::sql::query::Property;

const SHARED: &[&str] = &["format", "partitioned_by", "field_delimiter", "compression_level"];
const FOR_UNLOAD: &[&str] = &["compression"];
const FOR_TABLES: &[&str] = &[
    "external_location",
    "bucketed_by",
    "bucket_count",
    "write_compression",
    "parquet_compression",
    "orc_compression",
    "table_type",
    "is_external",
];

const MAX_BUCKETS: u64 = 100_000;

/// A format's name, its SerDe, input and output classes, and the table property that names its codec.
const FORMATS: &[(&str, class::Classes, &str)] = &[
    ("PARQUET", class::PARQUET, "parquet.compression"),
    ("ORC", class::ORC, "orc.compress"),
    ("AVRO", class::AVRO, "write.compression"),
    ("JSON", [class::HIVE_JSON_SERDE, class::TEXT_INPUT, class::TEXT_OUTPUT], "write.compression"),
    ("TEXTFILE", class::TEXTFILE, "write.compression"),
];

/// What the properties ask for.
pub(super) struct Layout {
    pub location: Option<String>,
    pub partitioned_by: Vec<String>,
    /// Without its columns.
    pub descriptor: Descriptor,
    pub properties: Properties,
}

pub(super) struct Given<'a>(BTreeMap<&'a str, (&'a Property, Position)>);

impl<'a> Given<'a> {
    pub(super) fn for_table(properties: &'a [(String, Property, Position)]) -> Result<Layout> {
        let asks_for_iceberg = |(name, value, _): &&(String, Property, Position)| {
            name == "table_type" && !matches!(value, Property::Text(kind) if kind.eq_ignore_ascii_case("hive"))
        };
        if let Some((_, _, at)) = properties.iter().find(asks_for_iceberg) {
            return Err(Error::unsupported("a `table_type` other than 'HIVE'").at(*at));
        }
        let given = Self::new(properties, FOR_TABLES)?;
        if given.0.get("is_external").is_some_and(|(value, _)| **value != Property::Boolean(true)) {
            return Err(given.invalid("is_external", "must be true for a Hive table"));
        }
        given.layout()
    }

    pub(super) fn for_unload(properties: &'a [(String, Property, Position)]) -> Result<Layout> {
        let given = Self::new(properties, FOR_UNLOAD)?;
        if !given.0.contains_key("format") {
            return Err(given.invalid("format", "is required").hint("add WITH (format = 'PARQUET')"));
        }
        given.layout()
    }

    fn new(properties: &'a [(String, Property, Position)], own: &[&str]) -> Result<Self> {
        let mut given = BTreeMap::new();
        for (name, value, at) in properties {
            let mut known = SHARED.iter().chain(own);
            if !known.clone().any(|known| known == name) {
                let error = Kind::InvalidTableProperty.error(format!("there is no property `{name}`")).at(*at);
                return Err(match known.find(|known| known.ends_with(name.as_str()) || name.ends_with(**known)) {
                    Some(near) => error.hint(format!("did you mean `{near}`?")),
                    None => error.suggest(name, SHARED.iter().chain(own)),
                });
            }
            if given.insert(name.as_str(), (value, *at)).is_some() {
                return Err(Kind::InvalidTableProperty.error(format!("`{name}` is given twice")).at(*at));
            }
        }
        Ok(Self(given))
    }

    fn layout(&self) -> Result<Layout> {
        let format = self.text("format")?.unwrap_or("PARQUET").to_uppercase();
        let Some((_, [serde, input, output], codec_key)) = FORMATS.iter().find(|(name, ..)| *name == format) else {
            return Err(match format.as_str() {
                "ION" => Error::unsupported("writing Ion"),
                "CSV" => {
                    self.invalid("format", "cannot be 'CSV'").hint("use format = 'TEXTFILE', field_delimiter = ','")
                }
                _ => self.invalid("format", "must be 'PARQUET', 'ORC', 'AVRO', 'JSON' or 'TEXTFILE'"),
            });
        };
        let descriptor = Descriptor {
            serde: (*serde).to_owned(),
            input_format: (*input).to_owned(),
            output_format: (*output).to_owned(),
            serde_properties: self.delimiter(&format)?,
            buckets: self.buckets()?,
            ..Descriptor::default()
        };
        Ok(Layout {
            location: self.text("external_location")?.map(str::to_owned),
            partitioned_by: self.names("partitioned_by")?,
            descriptor,
            properties: self.compression(&format, codec_key)?,
        })
    }

    fn delimiter(&self, format: &str) -> Result<Properties> {
        match self.text("field_delimiter")? {
            None => Ok(Properties::new()),
            Some(_) if format != "TEXTFILE" => Err(self.invalid("field_delimiter", "needs format = 'TEXTFILE'")),
            // Athena's guides write a tab this way, though a backslash is otherwise plain in a query.
            Some("\\t") => Ok(Properties::from([("field.delim".to_owned(), "\t".to_owned())])),
            Some(text) if text.len() == 1 => Ok(Properties::from([("field.delim".to_owned(), text.to_owned())])),
            Some(_) => Err(self.invalid("field_delimiter", "must be one ASCII character")),
        }
    }

    fn compression(&self, format: &str, key: &str) -> Result<Properties> {
        let names = ["compression", "write_compression", "parquet_compression", "orc_compression"];
        let mut properties = Properties::new();
        for name in names {
            let Some(codec) = self.text(name)? else { continue };
            if let Some(own @ ("parquet" | "orc")) = name.strip_suffix("_compression")
                && !own.eq_ignore_ascii_case(format)
            {
                return Err(self.invalid(name, &format!("does not apply to {format}")).hint("use `write_compression`"));
            }
            let codec = match (format, codec.to_uppercase()) {
                ("PARQUET", codec) if codec == "NONE" => "UNCOMPRESSED".to_owned(),
                (_, codec) => codec,
            };
            if properties.insert(key.to_owned(), codec).is_some() {
                return Err(self.invalid(name, "cannot be combined with `write_compression`"));
            }
        }
        if let Some(level) = self.number("compression_level", 22)? {
            if properties.get(key).is_none_or(|codec| codec != "ZSTD") {
                return Err(self.invalid("compression_level", "applies only to ZSTD"));
            }
            properties.insert("compression_level".to_owned(), level.to_string());
        }
        Ok(properties)
    }

    fn buckets(&self) -> Result<Option<Buckets>> {
        let columns = self.names("bucketed_by")?;
        match (columns.is_empty(), self.number("bucket_count", MAX_BUCKETS)?) {
            (true, None) => Ok(None),
            (false, Some(count)) => Ok(Some(Buckets { columns, count: count as u32, sorted_by: Vec::new() })),
            (true, Some(_)) => Err(self.invalid("bucket_count", "needs `bucketed_by`")),
            (false, None) => Err(self.invalid("bucketed_by", "needs `bucket_count`")),
        }
    }

    fn text(&self, name: &str) -> Result<Option<&'a str>> {
        match self.0.get(name) {
            None => Ok(None),
            Some((Property::Text(text), _)) => Ok(Some(text)),
            Some(_) => Err(self.invalid(name, "must be a string")),
        }
    }

    fn number(&self, name: &str, most: u64) -> Result<Option<u64>> {
        match self.0.get(name) {
            None => Ok(None),
            Some((Property::Number(number), _)) if (1..=most).contains(number) => Ok(Some(*number)),
            Some(_) => Err(self.invalid(name, &format!("must be a number from 1 to {most}"))),
        }
    }

    fn names(&self, name: &str) -> Result<Vec<String>> {
        match self.0.get(name) {
            None => Ok(Vec::new()),
            Some((Property::List(names), _)) => Ok(names.iter().map(|name| name.to_lowercase()).collect()),
            Some(_) => Err(self.invalid(name, "must be an array of column names, such as ARRAY['day']")),
        }
    }

    fn invalid(&self, name: &str, reason: &str) -> Error {
        let error = Kind::InvalidTableProperty.error(format!("`{name}` {reason}"));
        self.0.get(name).into_iter().fold(error, |error, (_, at)| error.at(*at))
    }
}
