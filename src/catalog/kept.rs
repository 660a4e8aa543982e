//! What a Glue client stored, beyond what the model says: members that we do not know, and spellings of those we do.
//!
//! It is kept as the difference between the client's JSON and the JSON that the model alone would give. Each part of
//! the difference applies only while the model still gives what it gave then, so a statement that edits the model
//! changes just that part, and need not know of this one.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An object in one of Glue's shapes.
pub(crate) type Json = serde_json::Map<String, Value>;

/// Text, so that the queries that carry it along never pay to parse it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Kept(pub(super) Option<Arc<str>>);

type Patches = BTreeMap<String, Patch>;

#[derive(Serialize, Deserialize)]
enum Patch {
    /// Our value, and the client's. Null is an absent member.
    #[serde(rename = "=")]
    Whole(Value, Value),
    #[serde(rename = ".")]
    Members(Patches),
    /// For a list of columns, by name, so that they may be moved, added and removed.
    #[serde(rename = "#")]
    Items(BTreeMap<String, Patches>),
}

impl Kept {
    /// What turns `ours` into `theirs`.
    pub(crate) fn between(ours: &Json, theirs: &Json) -> Self {
        let patches = differences(ours, theirs);
        Self(Some(patches).filter(|it| !it.is_empty()).and_then(|it| serde_json::to_string(&it).ok()).map(Arc::from))
    }

    /// Puts back what the client stored.
    pub(crate) fn restore(&self, mut ours: Json) -> Json {
        if let Some(patches) = self.0.as_deref().and_then(|text| serde_json::from_str(text).ok()) {
            apply(patches, &mut ours);
        }
        ours
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}

fn differences(ours: &Json, theirs: &Json) -> Patches {
    let names = ours.keys().chain(theirs.keys().filter(|name| !ours.contains_key(*name)));
    let patch = |name: &String| {
        let [ours, theirs] = [ours, theirs].map(|side| side.get(name).unwrap_or(&Value::Null));
        (ours != theirs).then(|| (name.clone(), difference(ours, theirs)))
    };
    names.filter_map(patch).collect()
}

fn difference(ours: &Value, theirs: &Value) -> Patch {
    let finer = match (ours, theirs) {
        (Value::Object(ours), Value::Object(theirs)) => Some(Patch::Members(differences(ours, theirs))),
        (Value::Array(ours), Value::Array(theirs)) => item_differences(ours, theirs),
        _ => None,
    };
    finer.unwrap_or_else(|| Patch::Whole(ours.clone(), theirs.clone()))
}

fn item_differences(ours: &[Value], theirs: &[Value]) -> Option<Patch> {
    if ours.len() != theirs.len() || !ours.iter().map(name_of).all_unique() {
        return None;
    }
    let differing = ours.iter().zip(theirs).filter(|(ours, theirs)| ours != theirs);
    let patches = differing
        .map(|(ours, theirs)| Some((name_of(ours)?.to_owned(), differences(ours.as_object()?, theirs.as_object()?))));
    patches.collect::<Option<_>>().map(Patch::Items)
}

fn name_of(item: &Value) -> Option<&str> {
    item.get("Name")?.as_str()
}

fn apply(patches: Patches, object: &mut Json) {
    for (name, patch) in patches {
        match (patch, object.get_mut(&name)) {
            (Patch::Whole(was, theirs), now) if was == *now.as_deref().unwrap_or(&Value::Null) => {
                _ = if theirs.is_null() { object.shift_remove(&name) } else { object.insert(name, theirs) };
            }
            (Patch::Members(patches), Some(Value::Object(inner))) => apply(patches, inner),
            (Patch::Items(mut by_name), Some(Value::Array(items))) => {
                for item in items {
                    if let (Some(patches), Value::Object(item)) =
                        (name_of(item).and_then(|it| by_name.remove(it)), item)
                    {
                        apply(patches, item);
                    }
                }
            }
            _ => {}
        }
    }
}
