//! Tells from a table's class names and properties which rules read its files, and refuses the ones we lack.

use super::class;
use crate::catalog::{Descriptor, Properties};
use crate::error::{Error, Kind, Result};

/// A set of rules that turns a file into rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SerDe {
    LazySimple,
    OpenCsv,
    HiveJson,
    OpenXJson,
    Regex,
    Grok,
    CloudTrail,
    Parquet,
    Orc,
    Avro,
}

const SERDES: &[(&str, SerDe)] = &[
    (class::LAZY_SIMPLE_SERDE, SerDe::LazySimple),
    (class::OPEN_CSV_SERDE, SerDe::OpenCsv),
    (class::HIVE_JSON_SERDE, SerDe::HiveJson),
    ("org.apache.hadoop.hive.serde2.JsonSerDe", SerDe::HiveJson),
    (class::OPENX_JSON_SERDE, SerDe::OpenXJson),
    (class::REGEX_SERDE, SerDe::Regex),
    ("org.apache.hadoop.hive.contrib.serde2.RegexSerDe", SerDe::Regex),
    (class::GROK_SERDE, SerDe::Grok),
    (class::CLOUDTRAIL_SERDE, SerDe::CloudTrail),
    (class::PARQUET_SERDE, SerDe::Parquet),
    ("parquet.hive.serde.ParquetHiveSerDe", SerDe::Parquet),
    (class::ORC_SERDE, SerDe::Orc),
    (class::AVRO_SERDE, SerDe::Avro),
];

/// A word in a class name or a table type, and the format that it gives away.
const FOREIGN: &[(&str, &str)] = &[
    ("iceberg", "Iceberg"),
    ("delta", "Delta Lake"),
    ("hudi", "Hudi"),
    ("hoodie", "Hudi"),
    ("ionhiveserde", "Ion"),
    ("lzo", "LZO"),
    ("sequencefile", "SequenceFile"),
    ("rcfile", "RCFile"),
    ("columnarserde", "RCFile"),
];

impl SerDe {
    pub(crate) fn of(descriptor: &Descriptor, properties: &Properties) -> Result<Self> {
        Self::refuse_foreign(descriptor, properties)?;
        if descriptor.serde.is_empty() {
            return Err(Kind::HiveInvalidMetadata.error("the table or partition names no SerDe"));
        }
        match SERDES.iter().find(|(class, _)| *class == descriptor.serde) {
            Some((_, Self::HiveJson | Self::OpenXJson)) if descriptor.input_format == class::CLOUDTRAIL_INPUT => {
                Ok(Self::CloudTrail)
            }
            Some((_, serde)) => Ok(*serde),
            None => Err(Error::unsupported(format_args!("the SerDe `{}`", descriptor.serde))
                .suggest(&descriptor.serde, SERDES.iter().map(|(class, _)| class))),
        }
    }

    /// Fails on a table whose schema and files are listed somewhere other than the catalog, as Iceberg's are.
    pub(crate) fn refuse_foreign(descriptor: &Descriptor, properties: &Properties) -> Result<()> {
        foreign_format(descriptor, properties).map_or(Ok(()), |format| {
            Err(Error::unsupported(format_args!("the {format} format"))
                .hint("owlet reads text, CSV, JSON, Parquet, ORC and Avro files in Hive's layout"))
        })
    }
}

/// Some of these keep ordinary Parquet files, which would read without an error but with deleted rows among them.
fn foreign_format(descriptor: &Descriptor, properties: &Properties) -> Option<&'static str> {
    let is_true = |value: &String| value.eq_ignore_ascii_case("true");
    if properties.get("transactional").is_some_and(is_true) {
        return Some("Hive ACID");
    }
    let table_types = properties.iter().filter_map(|(key, value)| {
        let keys = ["table_type", "spark.sql.sources.provider", "storage_handler"];
        keys.iter().any(|known| key.eq_ignore_ascii_case(known)).then_some(value)
    });
    table_types.chain([&descriptor.input_format, &descriptor.serde]).find_map(|name| {
        let name = name.to_lowercase();
        FOREIGN.iter().find(|(word, _)| name.contains(word)).map(|(_, format)| *format)
    })
}
