//! Hooks in a JSON settings file, at `hooks.EVENT[group].hooks[item]`.

use relic_harness::JsonHooks;
use serde_json::{Value, json};

use super::file::SettingsFile;
use super::json::Json;
use super::{Action, Change, Goal, Launch};
use crate::hook::BRIEF_EVENT;

const HOOKS: &str = "hooks";
/// A session that is resumed, forked or compacted has its context already.
const BRIEF_MATCHER: &str = "startup|clear";
/// A hook gives up by itself sooner. The default is ten minutes.
const BRIEF_TIMEOUT_SECONDS: u32 = 5;

pub struct Hook {
    pub event: &'static str,
    pub program: String,
    pub(super) group: String,
    pub(super) item: String,
    pub(super) matcher: Option<String>,
    /// The item as it stands in the file.
    pub(super) fields: Value,
}

pub fn installed_hooks(shape: &JsonHooks) -> anyhow::Result<Vec<Hook>> {
    let json = Json::parse(SettingsFile::read(&shape.file)?.text())?;
    Ok(events(shape).flat_map(|event| our_hooks(&json, &Launch::default(), event)).collect())
}

fn events(shape: &JsonHooks) -> impl Iterator<Item = &'static str> {
    shape.push_events.iter().copied().chain([BRIEF_EVENT])
}

pub fn edit(json: &mut Json, shape: &JsonHooks, launch: &Launch, goal: Goal) -> anyhow::Result<Vec<Change>> {
    let mut changes = Vec::new();
    for event in events(shape) {
        let found = our_hooks(json, launch, event);
        let is_wanted = match goal {
            Goal::Install { brief } => event != BRIEF_EVENT || brief || !found.is_empty(),
            Goal::RemoveBrief if event != BRIEF_EVENT => continue,
            Goal::Remove | Goal::RemoveBrief => false,
        };
        let action = match is_wanted {
            true => install_hook(json, shape, event, &found, launch.hook_line(event))?,
            false => {
                remove_hooks(json, event, &found);
                (!found.is_empty()).then_some(Action::Remove)
            }
        };
        changes.extend(action.map(|action| Change { entry: format!("{HOOKS}.{event}"), action }));
    }
    Ok(changes)
}

fn our_hooks(json: &Json, launch: &Launch, event: &'static str) -> Vec<Hook> {
    let mut found = Vec::new();
    for group in json.names(&[HOOKS, event]) {
        for item in json.names(&[HOOKS, event, &group, HOOKS]) {
            if let Some(line) = json.get::<String>(&[HOOKS, event, &group, HOOKS, &item, "command"])
                && let Some(program) = launch.program_of_hook(&line)
            {
                let matcher = json.get(&[HOOKS, event, &group, "matcher"]);
                let fields = json.get(&[HOOKS, event, &group, HOOKS, &item]).unwrap_or_default();
                found.push(Hook { event, program, group: group.clone(), item, matcher, fields });
            }
        }
    }
    found
}

fn install_hook(
    json: &mut Json,
    shape: &JsonHooks,
    event: &str,
    found: &[Hook],
    line: String,
) -> anyhow::Result<Option<Action>> {
    if found.is_empty() {
        let hooks = |timeout: u32| json!([{"type": "command", "command": line, "timeout": timeout}]);
        let group = match event {
            BRIEF_EVENT => json!({"matcher": BRIEF_MATCHER, HOOKS: hooks(BRIEF_TIMEOUT_SECONDS)}),
            _ => json!({HOOKS: hooks(shape.push_timeout_seconds)}),
        };
        json.push(&[HOOKS, event], &group)?;
        return Ok(Some(Action::Add(line)));
    }
    for hook in found {
        json.set(&[HOOKS, event, &hook.group, HOOKS, &hook.item, "command"], &json!(line))?;
    }
    Ok(found.iter().any(|hook| hook.fields["command"] != line).then_some(Action::Update(line)))
}

/// The last goes first, so that the others keep their numbers. What is left empty goes too.
fn remove_hooks(json: &mut Json, event: &str, found: &[Hook]) {
    for Hook { group, item, .. } in found.iter().rev() {
        json.remove(&[HOOKS, event, group, HOOKS, item]);
        if json.names(&[HOOKS, event, group, HOOKS]).is_empty() {
            json.remove(&[HOOKS, event, group]);
        }
        json.remove_if_empty(&[HOOKS, event]);
        json.remove_if_empty(&[HOOKS]);
    }
}
