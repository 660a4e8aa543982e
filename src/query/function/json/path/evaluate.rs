//! Runs a path on one document. Inside a filter, a failure is not an error but the answer "unknown".

use std::cell::Cell;
use std::cmp::Ordering;

use itertools::Itertools;

use super::number::Number;
use super::{Method, Node, Path, Predicate, Variables};
use crate::error::{Error, Kind, Result};
use crate::query::function::json::tree::Json;
use crate::types::number::parse_double;

type Items<'a> = Vec<Json<'a>>;

#[derive(Clone, Copy)]
struct Scope<'s, 'a> {
    is_lax: bool,
    root: &'s Json<'a>,
    variables: &'s Variables<'a>,
    current: &'s Json<'a>,
    last: i64,
    /// `keyvalue()` numbers the objects that it meets.
    objects_seen: &'s Cell<i64>,
}

impl Path {
    pub fn evaluate<'a>(&self, root: &Json<'a>, variables: &Variables<'a>) -> Result<Items<'a>> {
        Scope { is_lax: self.is_lax, root, variables, current: root, last: 0, objects_seen: &Cell::new(0) }
            .items(&self.root)
    }
}

fn failure(reason: impl std::fmt::Display) -> Error {
    Kind::PathEvaluationError.error(format!("the JSON path failed: {reason}"))
}

fn misfit(wanted: &str, found: &Json) -> Error {
    failure(format_args!("expected {wanted}, found {}", found.type_name()))
}

fn number(item: &Json) -> Result<Number> {
    Number::of(item).ok_or_else(|| misfit("a number", item))
}

fn only_number(items: &[Json]) -> Result<Number> {
    if let [item] = items {
        number(item)
    } else {
        Err(failure(format_args!("expected one number, found {} items", items.len())))
    }
}

fn out_of_range() -> Error {
    failure("a number overflows or is divided by zero")
}

impl<'a> Scope<'_, 'a> {
    fn items(self, node: &Node) -> Result<Items<'a>> {
        let mut found = Vec::new();
        match node {
            Node::Null => found.push(Json::Null),
            Node::Boolean(value) => found.push(Json::Boolean(*value)),
            Node::Number(value) => found.push((*value).into()),
            Node::Text(text) => found.push(Json::Text(text.clone().into())),
            Node::Root => found.push(self.root.clone()),
            Node::Current => found.push(self.current.clone()),
            Node::Last => found.push(Json::Integer(self.last)),
            Node::Variable(name) => {
                found.extend(self.variables.iter().find(|(known, _)| known == name).map(|(_, value)| value.clone()))
            }
            Node::Member(base, key) => {
                self.unwrapped(base)?.iter().try_for_each(|item| self.member(item, key.as_deref(), &mut found))?
            }
            Node::Descendants(base, key) => self.items(base)?.iter().for_each(|item| descend(item, key, &mut found)),
            Node::Elements(base, subscripts) => {
                self.items(base)?.iter().try_for_each(|item| self.elements(item, subscripts, &mut found))?
            }
            Node::Filter(base, predicate) => {
                found = self.unwrapped(base)?;
                found.retain(|current| Scope { current, ..self }.test(predicate) == Some(true));
            }
            Node::Method(base, method) => {
                let items =
                    if matches!(method, Method::Size | Method::Type) { self.items(base) } else { self.unwrapped(base) };
                items?.iter().try_for_each(|item| self.call(*method, item, &mut found))?;
            }
            Node::Arithmetic(left, operator, right) => {
                let (left, right) = (only_number(&self.unwrapped(left)?)?, only_number(&self.unwrapped(right)?)?);
                found.push(left.combine(*operator, right).ok_or_else(out_of_range)?.into());
            }
        }
        Ok(found)
    }

    /// In a lax path, each array gives way to its elements.
    fn unwrapped(self, node: &Node) -> Result<Items<'a>> {
        let items = self.items(node)?;
        if !self.is_lax || !items.iter().any(|item| matches!(item, Json::Array(_))) {
            return Ok(items);
        }
        Ok(items.iter().flat_map(as_array).cloned().collect())
    }

    fn member(self, item: &Json<'a>, key: Option<&str>, found: &mut Items<'a>) -> Result<()> {
        let Json::Object(members) = item else {
            return if self.is_lax { Ok(()) } else { Err(misfit("an object", item)) };
        };
        let before = found.len();
        found.extend(
            members.iter().filter(|(name, _)| key.is_none_or(|key| key == name)).map(|(_, value)| value.clone()),
        );
        match key {
            Some(key) if !self.is_lax && found.len() == before => {
                Err(failure(format_args!("there is no member '{key}'")))
            }
            _ => Ok(()),
        }
    }

    fn elements(self, item: &Json<'a>, subscripts: &[(Node, Option<Node>)], found: &mut Items<'a>) -> Result<()> {
        if !self.is_lax && !matches!(item, Json::Array(_)) {
            return Err(misfit("an array", item));
        }
        let elements = as_array(item);
        if subscripts.is_empty() || (self.is_lax && elements.is_empty()) {
            found.extend_from_slice(elements);
            return Ok(());
        }
        let last = elements.len() as i64 - 1;
        let index = |node| only_number(&Scope { last, ..self }.items(node)?)?.index().ok_or_else(out_of_range);
        for (from, to) in subscripts {
            let from = index(from)?;
            let to = to.as_ref().map_or(Ok(from), index)?;
            if !self.is_lax && (from < 0 || to > last || from > to) {
                return Err(failure(format_args!("an array of {} has no elements {from} to {to}", elements.len())));
            }
            found.extend((from.max(0)..=to.min(last)).map(|at| elements[at as usize].clone()));
        }
        Ok(())
    }

    fn call(self, method: Method, item: &Json<'a>, found: &mut Items<'a>) -> Result<()> {
        match (method, item) {
            (Method::Type, _) => found.push(Json::Text(item.type_name().into())),
            (Method::Size, _) if self.is_lax || matches!(item, Json::Array(_)) => {
                found.push(Json::Integer(as_array(item).len() as i64))
            }
            (Method::Size, _) => return Err(misfit("an array", item)),
            (Method::KeyValue, Json::Object(members)) => {
                let id = self.objects_seen.replace(self.objects_seen.get() + 1);
                found.extend(members.iter().map(|(name, value)| {
                    let pair =
                        [("name", Json::Text(name.clone())), ("value", value.clone()), ("id", Json::Integer(id))];
                    Json::Object(pair.map(|(key, value)| (key.into(), value)).to_vec().into())
                }));
            }
            (Method::KeyValue, _) => return Err(misfit("an object", item)),
            (Method::Double, Json::Text(text)) => {
                found.push(Json::Double(parse_double(text).ok_or_else(|| misfit("a number", item))?))
            }
            _ => found.push(number(item)?.apply(method).ok_or_else(out_of_range)?.into()),
        }
        Ok(())
    }

    fn test(self, predicate: &Predicate) -> Option<bool> {
        let either = |left, right, decisive| match self.test(left) {
            Some(answer) if answer == decisive => Some(decisive),
            first => self.test(right).and_then(|second| if second == decisive { Some(decisive) } else { first }),
        };
        match predicate {
            Predicate::And(left, right) => either(left, right, false),
            Predicate::Or(left, right) => either(left, right, true),
            Predicate::Not(inner) => self.test(inner).map(|answer| !answer),
            Predicate::IsUnknown(inner) => Some(self.test(inner).is_none()),
            Predicate::Exists(node) => Some(!self.items(node).ok()?.is_empty()),
            Predicate::StartsWith(whole, prefix) => {
                let (wholes, prefix) = (self.unwrapped(whole).ok()?, self.items(prefix).ok()?);
                let [Json::Text(prefix)] = &prefix[..] else { return None };
                self.any(
                    wholes.iter().map(|whole| {
                        if let Json::Text(whole) = whole { Some(whole.starts_with(&**prefix)) } else { None }
                    }),
                )
            }
            Predicate::Compare(left, holds, right) => {
                self.compare(&self.unwrapped(left).ok()?, *holds, &self.unwrapped(right).ok()?)
            }
        }
    }

    /// A lax path stops at the first answer that is true or unknown. In a strict one, any unknown prevails.
    fn any(self, mut answers: impl Iterator<Item = Option<bool>>) -> Option<bool> {
        match self.is_lax {
            true => answers.find(|answer| *answer != Some(false)).unwrap_or(Some(false)),
            false => answers.try_fold(false, |found, answer| Some(found | answer?)),
        }
    }

    /// `null` equals itself and differs from all else, but is neither less nor greater.
    fn compare(self, left: &[Json], holds: fn(Ordering) -> bool, right: &[Json]) -> Option<bool> {
        let is_null = |item: &Json| matches!(item, Json::Null);
        let (with_null, others): (Vec<_>, Vec<_>) =
            left.iter().cartesian_product(right).partition(|(a, b)| is_null(a) || is_null(b));
        if others.iter().any(|(a, b)| !a.is_scalar() || !b.is_scalar()) {
            return None;
        }
        let is_equality = holds(Ordering::Less) == holds(Ordering::Greater);
        let by_null = with_null.iter().map(|(a, b)| Some(is_equality && holds(is_null(a).cmp(&is_null(b)))));
        self.any(by_null.chain(others.iter().map(|(a, b)| order(a, b).map(holds))))
    }
}

fn as_array<'s, 'a>(item: &'s Json<'a>) -> &'s [Json<'a>] {
    if let Json::Array(elements) = item { elements } else { std::slice::from_ref(item) }
}

fn descend<'a>(item: &Json<'a>, key: &str, found: &mut Items<'a>) {
    match item {
        Json::Object(members) => {
            found.extend(members.iter().find(|(name, _)| name == key).map(|(_, value)| value.clone()));
            members.iter().for_each(|(_, value)| descend(value, key, found));
        }
        Json::Array(elements) => elements.iter().for_each(|element| descend(element, key, found)),
        _ => {}
    }
}

fn order(a: &Json, b: &Json) -> Option<Ordering> {
    match (a, b) {
        (Json::Text(a), Json::Text(b)) => Some(a.cmp(b)),
        (Json::Boolean(a), Json::Boolean(b)) => Some(a.cmp(b)),
        _ => Number::of(a)?.compare(Number::of(b)?),
    }
}
