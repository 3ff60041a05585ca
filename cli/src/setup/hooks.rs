//! Hooks in a JSON settings file, at `hooks.EVENT[group].hooks[item]`.

use std::path::Path;

use serde_json::json;

use super::file::SettingsFile;
use super::json::Json;
use super::{Action, Change, Goal, Launch};
use crate::hook::{BRIEF_EVENT, PUSH_EVENTS};

const HOOKS: &str = "hooks";
/// A session that is resumed, forked or compacted has its context already.
const BRIEF_MATCHER: &str = "startup|clear";
/// A hook gives up by itself sooner. The default is ten minutes.
const TIMEOUT_SECONDS: u32 = 5;

/// The event and the program of each hook of ours.
pub fn installed_hooks(file: &Path) -> anyhow::Result<Vec<(&'static str, String)>> {
    let json = Json::parse(SettingsFile::read(file)?.text())?;
    let of_event =
        |event| our_hooks(&json, &Launch::default(), event).into_iter().map(move |hook| (event, hook.program));
    Ok(events().flat_map(of_event).collect())
}

fn events() -> impl Iterator<Item = &'static str> {
    PUSH_EVENTS.into_iter().chain([BRIEF_EVENT])
}

pub fn edit(json: &mut Json, launch: &Launch, goal: Goal) -> anyhow::Result<Vec<Change>> {
    let mut changes = Vec::new();
    for event in events() {
        let found = our_hooks(json, launch, event);
        let is_wanted = match goal {
            Goal::Install { brief } => event != BRIEF_EVENT || brief || !found.is_empty(),
            Goal::RemoveBrief if event != BRIEF_EVENT => continue,
            Goal::Remove | Goal::RemoveBrief => false,
        };
        let action = match is_wanted {
            true => install_hook(json, event, &found, launch.hook_line(event))?,
            false => {
                remove_hooks(json, event, &found);
                (!found.is_empty()).then_some(Action::Remove)
            }
        };
        changes.extend(action.map(|action| Change { entry: format!("{HOOKS}.{event}"), action }));
    }
    Ok(changes)
}

struct Hook {
    group: String,
    item: String,
    line: String,
    program: String,
}

fn our_hooks(json: &Json, launch: &Launch, event: &str) -> Vec<Hook> {
    let mut found = Vec::new();
    for group in json.names(&[HOOKS, event]) {
        for item in json.names(&[HOOKS, event, &group, HOOKS]) {
            if let Some(line) = json.get::<String>(&[HOOKS, event, &group, HOOKS, &item, "command"])
                && let Some(program) = launch.program_of_hook(&line)
            {
                found.push(Hook { group: group.clone(), item, line, program });
            }
        }
    }
    found
}

fn install_hook(json: &mut Json, event: &str, found: &[Hook], line: String) -> anyhow::Result<Option<Action>> {
    if found.is_empty() {
        let hooks = json!([{"type": "command", "command": line, "timeout": TIMEOUT_SECONDS}]);
        let group = match event {
            BRIEF_EVENT => json!({"matcher": BRIEF_MATCHER, HOOKS: hooks}),
            _ => json!({HOOKS: hooks}),
        };
        json.push(&[HOOKS, event], &group)?;
        return Ok(Some(Action::Add(line)));
    }
    for hook in found {
        json.set(&[HOOKS, event, &hook.group, HOOKS, &hook.item, "command"], &json!(line))?;
    }
    Ok(found.iter().any(|hook| hook.line != line).then_some(Action::Update(line)))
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
