//! Workgroups. A configuration comes back as it was given; queries heed its output location and its limit on bytes.

use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::store::{self, shelf};
use super::{Answer, Athena, failure, files, invalid, page};
use crate::catalog::Expect;
use crate::error::Kind;
use crate::server::api::{self, Paging};

const SHELF: &str = "workgroups";
const ENGINE: &str = "Athena engine version 3";

/// The name of the workgroup that is always there.
pub(super) fn primary() -> String {
    "primary".to_owned()
}

pub(super) fn engine_version() -> Value {
    json!({"SelectedEngineVersion": "AUTO", "EffectiveEngineVersion": ENGINE})
}

pub(super) fn engine_versions() -> Value {
    json!({"EngineVersions": [engine_version(), {"SelectedEngineVersion": ENGINE, "EffectiveEngineVersion": ENGINE}]})
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum State {
    #[default]
    Enabled,
    Disabled,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct WorkGroup {
    pub name: String,
    #[serde(default)]
    pub state: State,
    #[serde(default)]
    configuration: Map<String, Value>,
    description: Option<String>,
    creation_time: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Input {
    work_group: String,
    description: Option<String>,
    state: Option<State>,
    #[serde(default)]
    configuration_updates: Map<String, Value>,
    #[serde(default)]
    recursive_delete_option: bool,
}

impl WorkGroup {
    fn setting(&self, name: &str) -> &Value {
        self.configuration.get(name).unwrap_or(&Value::Null)
    }

    pub fn most_bytes_scanned(&self) -> Option<u64> {
        self.setting("BytesScannedCutoffPerQuery").as_u64()
    }

    pub fn has_managed_results(&self) -> bool {
        self.setting("ManagedQueryResultsConfiguration")["Enabled"] == true
    }

    /// The `ResultConfiguration` that holds for a query which asked for this one.
    pub fn results(&self, asked: &Map<String, Value>) -> Map<String, Value> {
        if self.has_managed_results() {
            return Map::new();
        }
        let own = self.setting("ResultConfiguration").as_object().cloned().unwrap_or_default();
        let is_enforced = self.setting("EnforceWorkGroupConfiguration") == true;
        let (weaker, stronger) = if is_enforced { (asked.clone(), own) } else { (own, asked.clone()) };
        weaker.into_iter().chain(stronger).collect()
    }

    /// With what Athena fills in.
    fn completed(mut self) -> Self {
        let selected = self.setting("EngineVersion")["SelectedEngineVersion"].as_str().unwrap_or("AUTO");
        let version = json!({"SelectedEngineVersion": selected, "EffectiveEngineVersion": ENGINE});
        self.configuration.insert("EngineVersion".into(), version);
        for flag in ["EnforceWorkGroupConfiguration", "PublishCloudWatchMetricsEnabled", "RequesterPaysEnabled"] {
            self.configuration.entry(flag).or_insert(false.into());
        }
        self.configuration.entry("ResultConfiguration").or_insert(json!({}));
        self
    }
}

/// In an update, `RemoveX: true` removes `X`, `XUpdates` is an update of `X`, and any other member replaces its namesake.
fn apply(settings: &mut Map<String, Value>, updates: Map<String, Value>) {
    for (name, update) in updates {
        match (name.strip_prefix("Remove"), name.strip_suffix("Updates"), update) {
            (Some(removed), _, Value::Bool(true)) => _ = settings.shift_remove(removed),
            (Some(_), _, _) => {}
            (_, Some(part), Value::Object(updates)) => {
                if let Value::Object(part) = settings.entry(part).or_insert(json!({})) {
                    apply(part, updates);
                }
            }
            (_, _, update) => _ = settings.insert(name.clone(), update),
        }
    }
}

impl Athena {
    pub(super) async fn workgroup(&self, name: &str) -> Answer<WorkGroup> {
        match self.store.get(shelf(SHELF), name).await.map_err(failure)? {
            Some(group) => Ok(group),
            None if name == primary() => Ok(WorkGroup { name: primary(), ..WorkGroup::default() }.completed()),
            None => Err(invalid(format!("WorkGroup {name} is not found."))),
        }
    }

    async fn keep_workgroup(&self, group: WorkGroup, expect: Expect) -> Answer {
        let group = group.completed();
        let engine = &group.setting("EngineVersion")["SelectedEngineVersion"];
        if engine != "AUTO" && engine != ENGINE {
            return Err(invalid(format!("owlet has only \"{ENGINE}\", not {engine}")));
        }
        if let Some(text) = group.setting("ResultConfiguration")["OutputLocation"].as_str() {
            let folder = files::output_folder(text).map_err(failure)?;
            self.session.check_location(folder.as_str()).await.map_err(failure)?;
        }
        match self.store.commit(vec![store::put(shelf(SHELF), &group.name, &group, expect)]).await {
            Err(error) if error.kind() == Kind::AlreadyExists => Err(already_created(&group.name)),
            outcome => outcome.map(|()| json!({})).map_err(failure),
        }
    }

    pub(super) async fn create_workgroup(&self, group: WorkGroup) -> Answer {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if !(1..=128).contains(&group.name.len()) || !group.name.bytes().all(is_allowed) {
            return Err(invalid("a workgroup's name is 1 to 128 letters, digits, `.`, `_` and `-`"));
        }
        if group.name == primary() {
            return Err(already_created(&group.name));
        }
        self.keep_workgroup(WorkGroup { creation_time: Some(api::seconds(Utc::now())), ..group }, Expect::Absent).await
    }

    pub(super) async fn get_workgroup(&self, input: Input) -> Answer {
        Ok(json!({"WorkGroup": self.workgroup(&input.work_group).await?}))
    }

    pub(super) async fn list_workgroups(&self, paging: Paging) -> Answer {
        let mut groups: Vec<WorkGroup> = self.store.all(shelf(SHELF)).await.map_err(failure)?;
        if let Err(at) = groups.binary_search_by(|group| group.name.cmp(&primary())) {
            groups.insert(at, self.workgroup(&primary()).await?);
        }
        let (groups, next) = page(&paging, groups, |group| group.name.clone())?;
        let summary = |group: &WorkGroup| {
            json!({
                "Name": group.name,
                "State": group.state,
                "Description": group.description,
                "CreationTime": group.creation_time,
                "EngineVersion": group.setting("EngineVersion"),
            })
        };
        Ok(json!({"WorkGroups": Vec::from_iter(groups.iter().map(summary)), "NextToken": next}))
    }

    pub(super) async fn update_workgroup(&self, input: Input) -> Answer {
        let mut group = self.workgroup(&input.work_group).await?;
        group.state = input.state.unwrap_or(group.state);
        group.description = input.description.or(group.description);
        apply(&mut group.configuration, input.configuration_updates);
        let expect = if group.name == primary() { Expect::Any } else { Expect::Present };
        self.keep_workgroup(group, expect).await
    }

    pub(super) async fn delete_workgroup(&self, input: Input) -> Answer {
        let name = self.workgroup(&input.work_group).await?.name;
        if name == primary() {
            return Err(invalid("the primary workgroup cannot be deleted"));
        }
        let mut changes = self.removal_of_saved(&name).await.map_err(failure)?;
        if !changes.is_empty() && !input.recursive_delete_option {
            return Err(invalid(format!("WorkGroup {name} is not empty; set RecursiveDeleteOption")));
        }
        changes.push(store::remove(shelf(SHELF), &name, Expect::Any));
        self.store.commit(changes).await.map(|()| json!({})).map_err(failure)
    }
}

fn already_created(name: &str) -> api::ApiError {
    invalid(format!("WorkGroup {name} is already created"))
}
