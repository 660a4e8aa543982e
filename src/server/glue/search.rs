//! `SearchTables`, over every database.

use std::cmp::Ordering;

use serde::Deserialize;
use serde_json::{Value, json};

use super::call::Call;
use super::fault::{Fault, INVALID, Outcome};
use super::tables::output;
use crate::server::api::Paging;

const DEFAULT_PAGE: usize = 100;
const LARGEST_PAGE: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Predicate {
    key: String,
    value: String,
    comparator: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Order {
    field_name: String,
    sort: String,
}

pub(super) async fn tables(call: &Call<'_>) -> Outcome {
    let (text, paging) = (call.get::<String>("SearchText")?.to_lowercase(), call.paging()?);
    let predicates: Vec<Predicate> = call.get("Filters")?;
    let order = call.get::<Vec<Order>>("SortCriteria")?.pop().unwrap_or_default();
    let (size, after) = (paging.size(DEFAULT_PAGE, LARGEST_PAGE, INVALID)?, paging.after(INVALID)?);
    let onward = if order.sort == "DESC" { Ordering::Less } else { Ordering::Greater };
    let mut found = Vec::new();
    for database in call.catalog.databases().await? {
        for table in call.catalog.tables(&database.name).await? {
            let shown = output(call, &table);
            let key = format!("{}\0{}", sort_text(field(&shown, &order.field_name)), table.name);
            let mut is_wanted = after.as_ref().is_none_or(|after| key.cmp(after) == onward) && mentions(&shown, &text);
            for predicate in &predicates {
                is_wanted &= predicate.holds(&shown)?;
            }
            found.extend(is_wanted.then_some((key, table)));
        }
    }
    found.sort_unstable_by(|(a, _), (b, _)| if onward.is_gt() { a.cmp(b) } else { b.cmp(a) });
    let next = found.get(size).and(found.get(size - 1)).map(|(key, _)| Paging::token(key));
    let page: Value = found.iter().take(size).map(|(_, table)| output(call, table)).collect();
    Ok(json!({"TableList": page, "NextToken": next}))
}

/// A member of the table, or else one of its parameters.
fn field<'a>(table: &'a Value, name: &str) -> &'a Value {
    let member = table.as_object().and_then(|all| all.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)));
    member.map_or(&table["Parameters"][name], |(_, value)| value)
}

fn sort_text(value: &Value) -> String {
    value.as_f64().map_or_else(|| value.as_str().unwrap_or_default().to_owned(), |number| format!("{number:020.3}"))
}

/// Whether any of what people write about a table holds the text, or if that is in quotes, is the text.
fn mentions(table: &Value, text: &str) -> bool {
    let storage = &table["StorageDescriptor"];
    let columns = [&storage["Columns"], &table["PartitionKeys"]].into_iter().filter_map(Value::as_array).flatten();
    let words = ["Name", "DatabaseName", "Description", "Owner"].into_iter().map(|name| &table[name]);
    let words = words.chain(columns.flat_map(|column| [&column["Name"], &column["Comment"]]));
    let words = words.chain(table["Parameters"].as_object().into_iter().flat_map(|all| all.values()));
    let exact = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let mut words = words.chain([&storage["Location"]]).filter_map(Value::as_str).map(str::to_lowercase);
    words.any(|word| exact.map_or_else(|| word.contains(text), |exact| word == exact))
}

impl Predicate {
    /// Text matches whole, or by a part between punctuation. Only times take a comparator.
    fn holds(&self, table: &Value) -> Outcome<bool> {
        let value = field(table, &self.key);
        let Some(time) = value.as_f64() else {
            let (text, wanted) = (value.as_str().unwrap_or_default().to_lowercase(), self.value.to_lowercase());
            return Ok(text == wanted || text.split(|c: char| !c.is_alphanumeric()).any(|part| part == wanted));
        };
        let bound = self.value.parse::<f64>().map_err(|_| Fault::invalid(format!("{} needs a number", self.key)))?;
        Ok(match self.comparator.as_str() {
            "GREATER_THAN" => time > bound,
            "GREATER_THAN_EQUALS" => time >= bound,
            "LESS_THAN" => time < bound,
            "LESS_THAN_EQUALS" => time <= bound,
            _ => time == bound,
        })
    }
}
