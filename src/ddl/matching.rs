//! Finds the partitions that a DDL statement means: by their values, or by a condition on their keys.

use std::ops::Bound::{Excluded, Included, Unbounded};

use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use regex::Regex;

use crate::catalog::{
    Column, KeyValue, NULL_PARTITION, PageRequest, Partition, PartitionFilter, Partitions, Table, ValueSet,
};
use crate::context::Context;
use crate::error::{Error, Kind, Result};
use crate::sql::ddl::{Comparison, Condition, Operator, PartitionSpec, Placed};
use crate::types::{Type, hive};

pub(super) fn require_partitioned(table: &Table) -> Result<()> {
    match table.partition_keys.is_empty() {
        true => Err(Kind::NotSupported
            .error(format!("`{}` is not a partitioned table", table.name))
            .hint("partition keys are declared with PARTITIONED BY when a table is created")),
        false => Ok(()),
    }
}

/// A key and its place among the table's.
fn key<'a>(table: &'a Table, name: &Placed) -> Result<(usize, &'a Column)> {
    table.partition_keys.iter().find_position(|key| key.name == name.value).ok_or_else(|| {
        let error =
            name.error(Kind::ColumnNotFound, format!("`{}` is not a partition column of `{}`", name.value, table.name));
        error.hint(partitioned_by(table))
    })
}

fn partitioned_by(table: &Table) -> String {
    match table.partition_keys.iter().map(|key| &key.name).join(", ") {
        keys if keys.is_empty() => format!("`{}` is not a partitioned table", table.name),
        keys => format!("`{}` is partitioned by {keys}", table.name),
    }
}

/// The places of keys, none of which may be named twice.
pub(super) fn distinct_keys<'a>(table: &Table, names: impl Iterator<Item = &'a Placed>) -> Result<Vec<usize>> {
    let mut places = Vec::new();
    for name in names {
        let (place, _) = key(table, name)?;
        if places.contains(&place) {
            return Err(name.error(Kind::DuplicateColumnName, format!("`{}` is named twice", name.value)));
        }
        places.push(place);
    }
    Ok(places)
}

/// The raw values of a spec that names every key once, in the keys' order.
pub(super) fn values(table: &Table, spec: &PartitionSpec) -> Result<Vec<String>> {
    let places = distinct_keys(table, spec.value.iter().map(|(key, _)| key))?;
    if let Some((_, absent)) = table.partition_keys.iter().enumerate().find(|(place, _)| !places.contains(place)) {
        let error = spec.error(Kind::InvalidArguments, format!("the partition has no value for `{}`", absent.name));
        return Err(error.hint(partitioned_by(table)));
    }
    if let Some((_, empty)) = spec.value.iter().find(|(_, value)| value.value.is_empty()) {
        let error = empty.error(Kind::HiveInvalidPartitionValue, "a partition value cannot be empty");
        return Err(error.hint(format!("NULL is written '{NULL_PARTITION}'")));
    }
    let ordered = places.into_iter().zip(&spec.value).sorted_by_key(|(place, _)| *place);
    Ok(ordered.map(|(_, (_, value))| value.value.clone()).collect())
}

/// The partitions for which a condition is true, in key order.
pub(super) fn select(table: &Table, condition: &Condition, context: &Context) -> Result<Partitions> {
    let (test, keys) = (Test::of(table, condition, false)?, table.partition_keys.clone());
    let filter = test.filter(table);
    // Another index would give them in its own order.
    let in_order = context.catalog.index_for(table, &filter).is_none_or(|index| index == table.primary_index());
    let pages = context.catalog.partitions(table, &PartitionFilter { indexed: in_order, ..filter });
    let passing =
        move |page: Vec<Partition>| page.into_iter().filter(|found| test.holds(&keys, &found.values)).collect();
    Ok(pages.map_ok(passing).boxed())
}

/// Narrows a request to the partitions for which a condition is true.
pub(crate) fn narrow(table: &Table, condition: &Condition, request: PageRequest) -> Result<PageRequest> {
    let (test, keys, other) = (Test::of(table, condition, false)?, table.partition_keys.clone(), request.test);
    if let Some((place, literal)) = test.spelling() {
        return Err(mismatch(&keys[place], literal));
    }
    let filter = test.filter(table);
    let both = move |values: &[&str]| -> Result<bool> {
        Ok(other(values)? && (test.holds(&keys, values) || test.check_values(&keys, values).map(|()| false)?))
    };
    Ok(PageRequest { filter, test: Box::new(both), ..request })
}

/// A condition with its names and literals resolved, and each NOT pushed down to a key.
enum Test {
    In(usize, ValueSet),
    /// For a literal that is not of its key's type, which can still name a partition that is as wrong.
    Spelled(usize, String),
    Like {
        place: usize,
        pattern: Regex,
        wanted: bool,
    },
    All(Vec<Test>),
    Any(Vec<Test>),
}

impl Test {
    fn of(table: &Table, condition: &Condition, negated: bool) -> Result<Self> {
        Ok(match condition {
            Condition::Not(inner) => Self::of(table, inner, !negated)?,
            Condition::All(parts) | Condition::Any(parts) => {
                let tests = parts.iter().map(|part| Self::of(table, part, negated)).try_collect()?;
                if matches!(condition, Condition::All(_)) == negated { Self::Any(tests) } else { Self::All(tests) }
            }
            Condition::IsNull(name) => Self::In(key(table, name)?.0, nulls(negated)),
            Condition::Like { key: name, pattern } => {
                let ((place, column), stem) = (key(table, name)?, pattern.split(['%', '_', '\\']).next());
                let pattern = like(pattern).map_err(|error| error.at(name.at))?;
                let test = Self::Like { place, pattern, wanted: !negated };
                match stem.filter(|_| !negated && column.ty == Type::VARCHAR) {
                    Some(stem) => Self::All(vec![Self::In(place, ValueSet::prefixed(stem)), test]),
                    None => test,
                }
            }
            Condition::Compare(comparison) => Self::comparing(table, comparison, negated)?,
        })
    }

    fn comparing(table: &Table, Comparison { key: name, operator, value }: &Comparison, negated: bool) -> Result<Self> {
        let (place, column) = key(table, name)?;
        let set = match (KeyValue::read(&value.value, column), operator) {
            (Ok(Some(value)), Operator::Equal) => ValueSet::of([value]),
            (Ok(Some(value)), Operator::NotEqual) => ValueSet::of([value]).complement(),
            (Ok(Some(value)), Operator::Less) => ValueSet::range(Unbounded, Excluded(value)),
            (Ok(Some(value)), Operator::AtMost) => ValueSet::range(Unbounded, Included(value)),
            (Ok(Some(value)), Operator::Greater) => ValueSet::range(Excluded(value), Unbounded),
            (Ok(Some(value)), Operator::AtLeast) => ValueSet::range(Included(value), Unbounded),
            (Ok(None), Operator::Equal) => return Ok(Self::In(place, nulls(negated))),
            (Ok(None), Operator::NotEqual) => return Ok(Self::In(place, nulls(!negated))),
            (Err(_), Operator::Equal) if !negated => return Ok(Self::Spelled(place, value.value.clone())),
            _ => return Err(mismatch(column, &value.value).at(value.at)),
        };
        Ok(Self::In(place, if negated { set.complement() } else { set }))
    }

    /// A literal that is not of its key's type, and that key's place.
    fn spelling(&self) -> Option<(usize, &str)> {
        match self {
            Self::Spelled(place, raw) => Some((*place, raw)),
            Self::All(tests) | Self::Any(tests) => tests.iter().find_map(Self::spelling),
            _ => None,
        }
    }

    /// Fails if a value that is compared is not of its key's type, since nobody can say whether it passes.
    fn check_values(&self, keys: &[Column], values: &[&str]) -> Result<()> {
        match self {
            Self::In(place, _) => KeyValue::read(values[*place], &keys[*place]).map(drop),
            Self::All(tests) | Self::Any(tests) => tests.iter().try_for_each(|test| test.check_values(keys, values)),
            _ => Ok(()),
        }
    }

    fn filter(&self, table: &Table) -> PartitionFilter {
        let sets = (0..table.partition_keys.len()).map(|place| self.bounds(place)).collect();
        PartitionFilter { sets, indexed: true, descending: false }
    }

    /// Every value that one key can have where the test holds.
    fn bounds(&self, key: usize) -> ValueSet {
        let each = |tests: &[Self]| tests.iter().map(|test| test.bounds(key)).collect_vec().into_iter();
        match self {
            Self::In(place, set) if *place == key => set.clone(),
            Self::All(tests) => each(tests).tree_reduce(|a, b| a.intersect(&b)).unwrap_or_else(ValueSet::all),
            Self::Any(tests) => each(tests).tree_reduce(|a, b| a.union(&b)).unwrap_or_else(ValueSet::none),
            _ => ValueSet::all(),
        }
    }

    fn holds(&self, keys: &[Column], values: &[impl AsRef<str>]) -> bool {
        let raw = |place: &usize| values[*place].as_ref();
        match self {
            Self::In(place, set) => {
                KeyValue::read(raw(place), &keys[*place]).is_ok_and(|value| set.contains(value.as_ref()))
            }
            Self::Spelled(place, spelling) => raw(place) == spelling,
            Self::Like { place, pattern, wanted } => {
                raw(place) != NULL_PARTITION && pattern.is_match(raw(place)) == *wanted
            }
            Self::All(tests) => tests.iter().all(|test| test.holds(keys, values)),
            Self::Any(tests) => tests.iter().any(|test| test.holds(keys, values)),
        }
    }
}

fn mismatch(key: &Column, literal: &str) -> Error {
    Kind::TypeMismatch.error(format!("`{}` is of type {}, and '{literal}' is not", key.name, hive::name(&key.ty)))
}

fn nulls(negated: bool) -> ValueSet {
    if negated { ValueSet::null().complement() } else { ValueSet::null() }
}

/// As in Hive, a backslash makes the next character plain.
fn like(pattern: &str) -> Result<Regex> {
    let parts = pattern.chars().batching(|chars| {
        Some(match chars.next()? {
            '%' => ".*".to_owned(),
            '_' => ".".to_owned(),
            '\\' => regex::escape(&chars.next().unwrap_or('\\').to_string()),
            plain => regex::escape(&plain.to_string()),
        })
    });
    Regex::new(&format!("(?s)^{}$", parts.format(""))).map_err(|_| Error::unsupported("so long a LIKE pattern"))
}
