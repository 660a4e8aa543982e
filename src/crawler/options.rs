//! A crawler's options: their names, values and defaults.

use encoding_rs::Encoding;
use itertools::Itertools;
use serde_json::Value;

use super::events::Address;
use super::exclusions;
use crate::catalog::{Crawler, Schedule, shape};
use crate::error::{Error, Kind, Result};

const MAX_PREFIX_LENGTH: usize = 64;
const MAX_SAMPLE_SIZE: usize = 249;

const NAMES: &[&str] = &[
    "recrawl",
    "event_queue",
    "dead_letter_queue",
    "on_schema_change",
    "on_delete",
    "partition_index",
    "table_prefix",
    "table_level",
    "max_tables",
    "sample_size",
    "exclusions",
    "encoding",
    "schedule",
    "role",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Recrawl {
    #[default]
    Everything,
    NewFolders,
    Events,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum OnSchemaChange {
    #[default]
    AddColumns,
    Update,
    Log,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum OnDelete {
    #[default]
    Deprecate,
    Delete,
    Log,
}

#[derive(Debug, Default)]
pub(super) struct Options {
    pub recrawl: Recrawl,
    pub event_queue: Option<Address>,
    pub dead_letter_queue: Option<Address>,
    pub on_schema_change: OnSchemaChange,
    pub on_delete: OnDelete,
    pub without_index: bool,
    pub table_prefix: String,
    pub table_level: Option<usize>,
    pub max_tables: Option<usize>,
    pub sample_size: Option<usize>,
    pub exclusions: Vec<String>,
    pub encoding: Option<&'static Encoding>,
}

impl Options {
    pub(super) fn of(crawler: &Crawler) -> Result<Self> {
        let mut options = Self::default();
        crawler.options.iter().try_for_each(|(name, value)| options.set(name, value))?;
        exclusions::check(&options.exclusions, &crawler.folders)?;
        shape::check_crawler(crawler)?;
        let fault = if options.recrawl == Recrawl::Events && options.event_queue.is_none() {
            "recrawl = 'events' needs an `event_queue`"
        } else if options.dead_letter_queue.is_some() && options.dead_letter_queue == options.event_queue {
            "the `dead_letter_queue` must be another queue than the `event_queue`"
        } else if crawler.name.is_none() && crawler.schedule().is_some() {
            "only a saved crawler can have a `schedule`"
        } else {
            return Ok(options);
        };
        Err(Kind::InvalidArguments.error(fault))
    }

    /// NULL, which stands for the default, is a value of every option.
    pub(super) fn set(&mut self, name: &str, value: &Value) -> Result<()> {
        let given = Given { name, value };
        match name {
            "classifiers" | "classifier" => {
                let hint = "declare the table with the Grok or regex SerDe, then CREATE CRAWLER ... ON TABLE";
                return Err(Error::unsupported("a custom classifier").hint(hint));
            }
            _ if !NAMES.contains(&name) => {
                let error = Kind::InvalidArguments.error(format!("`{name}` is not a crawler option"));
                return Err(error.hint(format!("the options are {}", NAMES.join(", "))).suggest(name, NAMES));
            }
            _ if value.is_null() => {}
            "recrawl" => {
                use Recrawl::*;
                self.recrawl =
                    given.choice(&[("everything", Everything), ("new_folders", NewFolders), ("events", Events)])?;
            }
            "on_schema_change" => {
                use OnSchemaChange::*;
                self.on_schema_change =
                    given.choice(&[("add_columns", AddColumns), ("update", Update), ("log", Log)])?;
            }
            "on_delete" => {
                use OnDelete::*;
                self.on_delete = given.choice(&[("deprecate", Deprecate), ("delete", Delete), ("log", Log)])?;
            }
            "event_queue" => self.event_queue = Some(given.queue()?),
            "dead_letter_queue" => self.dead_letter_queue = Some(given.queue()?),
            "partition_index" => self.without_index = !value.as_bool().ok_or_else(|| given.must_be("true or false"))?,
            "table_prefix" => {
                let prefix = value.as_str().filter(|prefix| prefix.chars().count() <= MAX_PREFIX_LENGTH);
                let wrong = || given.must_be(&format!("a string of at most {MAX_PREFIX_LENGTH} characters"));
                self.table_prefix = prefix.ok_or_else(wrong)?.to_lowercase();
            }
            // Only Glue has a use for it.
            "role" => _ = value.as_str().ok_or_else(|| given.must_be("the name or ARN of an IAM role"))?,
            "table_level" => self.table_level = Some(given.number(u32::MAX as usize)?),
            "max_tables" => self.max_tables = Some(given.number(u32::MAX as usize)?),
            "sample_size" => self.sample_size = Some(given.number(MAX_SAMPLE_SIZE)?),
            "exclusions" => {
                self.exclusions =
                    serde_json::from_value(value.clone()).map_err(|_| given.must_be("an ARRAY['glob', ...]"))?;
                exclusions::compile(&self.exclusions)?;
            }
            "encoding" => {
                let known = value.as_str().and_then(|label| Encoding::for_label_no_replacement(label.as_bytes()));
                self.encoding =
                    Some(known.ok_or_else(|| given.must_be("the name of an encoding, such as 'windows-1252'"))?);
            }
            _ => drop(Schedule::parse(value.as_str().ok_or_else(|| given.must_be("a string, 'cron(...)'"))?)?),
        }
        Ok(())
    }
}

struct Given<'a> {
    name: &'a str,
    value: &'a Value,
}

impl Given<'_> {
    fn must_be(&self, what: &str) -> Error {
        Kind::InvalidArguments.error(format!("`{}` must be {what}", self.name))
    }

    fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let chosen =
            choices.iter().find(|(word, _)| self.value.as_str().is_some_and(|text| text.eq_ignore_ascii_case(word)));
        let words = || choices.iter().map(|(word, _)| format!("'{word}'")).join(", ");
        chosen.map(|(_, choice)| *choice).ok_or_else(|| self.must_be(&format!("one of {}", words())))
    }

    fn number(&self, most: usize) -> Result<usize> {
        let number = self.value.as_u64().and_then(|number| usize::try_from(number).ok());
        number
            .filter(|number| (1..=most).contains(number))
            .ok_or_else(|| self.must_be(&format!("a number from 1 to {most}")))
    }

    fn queue(&self) -> Result<Address> {
        self.value.as_str().and_then(Address::parse).ok_or_else(|| self.must_be("the ARN or URL of an SQS queue"))
    }
}
