//! Writes a filter as the `Expression` of GetPartitions.
//!
//! An expression only spares work, and its answer is tested again. So it may admit too much but never too little, and
//! whatever Glue might read otherwise than we do is left out.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use chrono::{Datelike, NaiveDate, TimeDelta};
use itertools::Itertools;

use crate::catalog::{Column, KeyValue, ValueRange, ValueSet};
use crate::types::Type;

/// Glue's limit is in characters, so counting bytes stays within it.
const MOST_BYTES: usize = 2048;

/// Glue's parser takes these for SQL's words and not for keys. It refuses any that are missing here, which costs a call.
const RESERVED: &str = "all and any as between by case cast create cross current_date current_time current_timestamp \
    current_user delete distinct drop else end escape except exists false from full group having in inner insert \
    interval intersect into is join key left like limit not null offset on or order outer right select set table then \
    top true union update user using values when where with";

/// The expressions to try in turn, ending with none.
///
/// Glue fails the call if a stored value is not of a tested key's type, as NULL never is. Text keys are safe from that.
pub(super) fn candidates(keys: &[Column], sets: &[ValueSet]) -> Vec<Option<String>> {
    let of_every_type = expression(keys.iter().zip(sets).collect());
    let of_text = expression(keys.iter().zip(sets).filter(|(key, _)| key.ty == Type::VARCHAR).collect());
    [of_every_type, of_text, None].into_iter().dedup().collect()
}

fn expression(keys: Vec<(&Column, &ValueSet)>) -> Option<String> {
    let mut choices = keys.into_iter().map(|(key, set)| conditions(key, set)).collect_vec();
    loop {
        let text = choices.iter().filter_map(|conditions| conditions.last()).join(" AND ");
        if text.len() <= MOST_BYTES {
            return Some(text).filter(|text| !text.is_empty());
        }
        choices.iter_mut().max_by_key(|conditions| conditions.last().map(String::len))?.pop();
    }
}

/// Conditions that every value of the set meets, the narrowest last.
fn conditions(key: &Column, set: &ValueSet) -> Vec<String> {
    // Glue stores NULL as a text, which its IS NULL does not find.
    let Some((first, last)) = set.ranges().first().zip(set.ranges().last()).filter(|_| !set.has_null()) else {
        return Vec::new();
    };
    if !is_plain(&key.name) {
        return Vec::new();
    }
    let exact = match set.points() {
        Some(points) if points.len() > 1 => {
            let literals: Option<Vec<_>> = points.into_iter().map(|value| literal(value, &key.ty)).collect();
            literals.map(|literals| format!("{} IN ({})", key.name, literals.join(", ")))
        }
        _ if set.ranges().len() > 1 => {
            let each: Option<Vec<_>> = set.ranges().iter().map(|range| within(key, range)).collect();
            each.map(|each| format!("(({}))", each.join(") OR (")))
        }
        _ => None,
    };
    within(key, &(first.0.clone(), last.1.clone())).into_iter().chain(exact).collect()
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')
        && !RESERVED.split_whitespace().contains(&name)
}

/// Gives `None` if neither end can be written.
fn within(key: &Column, range: &ValueRange) -> Option<String> {
    let compare =
        |operator: &str, value: &KeyValue| Some(format!("{} {operator} {}", key.name, literal(value, &key.ty)?));
    let end = |bound: &Bound<KeyValue>, operator: &str| match bound {
        // Java orders text as we do only against characters that come before the surrogates.
        Included(KeyValue::Text(text)) | Excluded(KeyValue::Text(text)) if text.contains(|c: char| c > '\u{d7ff}') => {
            None
        }
        Included(value) => compare(&format!("{operator}="), value),
        Excluded(value) => compare(operator, value),
        Unbounded => None,
    };
    match range {
        (Included(low), Included(high)) if low == high => compare("=", low),
        (low, high) => [end(low, ">"), end(high, "<")].into_iter().flatten().reduce(|a, b| format!("{a} AND {b}")),
    }
}

fn literal(value: &KeyValue, ty: &Type) -> Option<String> {
    match (value, ty) {
        (KeyValue::Text(text), Type::Varchar(_)) => {
            // Parsers differ on a backslash, and Glue's pattern for an expression leaves out the rest.
            let is_safe = |c: char| c != '\\' && !c.is_control() && c <= '\u{fffd}';
            (!text.is_empty() && text.chars().all(is_safe)).then(|| format!("'{}'", text.replace('\'', "''")))
        }
        (KeyValue::Number(days), Type::Date) => {
            let date = NaiveDate::default().checked_add_signed(TimeDelta::try_days(i64::try_from(*days).ok()?)?)?;
            // Java's calendar is the Julian one before 1583.
            (1583..=9999).contains(&date.year()).then(|| format!("'{date}'"))
        }
        (KeyValue::Number(number), ty) if ty.is_integer() => Some(number.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(name: &str, ty: Type) -> Column {
        Column { name: name.into(), ty, comment: None }
    }

    fn texts(values: &[&str]) -> ValueSet {
        ValueSet::of(values.iter().map(|text| KeyValue::Text((*text).into())))
    }

    #[test]
    fn typed_keys_are_given_up_first() {
        let keys = [key("city", Type::VARCHAR), key("day", Type::Date)];
        let sets = [texts(&["o'hare", "lima"]), ValueSet::of([KeyValue::Number(1)]).complement()];
        let cities = "city IN ('lima', 'o''hare')";
        let both = format!("{cities} AND ((day < '1970-01-02') OR (day > '1970-01-02'))");
        assert_eq!(candidates(&keys, &sets), [Some(both), Some(cities.to_owned()), None]);
    }

    #[test]
    fn what_glue_might_misread_is_left_out() {
        let cases = [
            (key("order", Type::VARCHAR), texts(&["a"])),
            (key("a b", Type::VARCHAR), texts(&["a"])),
            (key("k", Type::VARCHAR), texts(&["a\\"])),
            (key("k", Type::VARCHAR), texts(&["a"]).with_null(true)),
            (key("k", Type::VARCHAR), ValueSet::range(Included(KeyValue::Text("\u{e000}".into())), Unbounded)),
            (key("k", Type::Char(2)), texts(&["a "])),
            (key("k", Type::Decimal(3, 1)), ValueSet::of([KeyValue::Number(15)])),
        ];
        for (key, set) in cases {
            assert_eq!(candidates(&[key], &[set]), [None]);
        }
    }

    #[test]
    fn a_long_list_becomes_its_range() {
        let keys = [key("n", Type::Integer), key("k", Type::VARCHAR)];
        let sets = [ValueSet::of((0..900).map(|half| KeyValue::Number(2 * half))), texts(&["a", "c"])];
        assert_eq!(candidates(&keys, &sets)[0].as_deref(), Some("n >= 0 AND n <= 1798 AND k IN ('a', 'c')"));
    }
}
