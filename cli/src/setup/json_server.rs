//! The MCP server's entry in a JSON settings file.

use relic_harness::JsonServer;
use serde_json::{Value, json};

use super::json::Json;
use super::launch::carried;
use super::{Action, Change, Goal, Launch, SERVER};

pub fn edit(json: &mut Json, shape: &JsonServer, launch: &Launch, goal: Goal) -> anyhow::Result<Vec<Change>> {
    let path = [shape.table, &[SERVER]].concat();
    let entry: Value = json.get(&path).unwrap_or_default();
    let (program, first_argument) = match shape.arguments_key {
        Some(key) => (&entry["command"], &entry[key][0]),
        None => (&entry["command"][0], &entry["command"][1]),
    };
    let is_ours = launch.is_our_server(program.as_str(), first_argument.as_str());
    let action = match goal {
        Goal::RemoveBrief => None,
        _ if json.has(&path) && !is_ours => Some(Action::Leave),
        Goal::Remove if is_ours => {
            json.remove(&path);
            (1..path.len()).rev().for_each(|depth| json.remove_if_empty(&path[..depth]));
            Some(Action::Remove)
        }
        Goal::Remove => None,
        Goal::Install { .. } if is_ours => {
            let before = json.text();
            update(json, &path, shape, launch)?;
            (json.text() != before).then(|| Action::Update(launch.line("mcp")))
        }
        Goal::Install { .. } => {
            let mut entry: Value = serde_json::from_str(shape.fields)?;
            entry["command"] = json!(launch.program);
            let (key, arguments) = arguments(shape, launch);
            entry[key] = arguments;
            entry[shape.variables_key] = json!(launch.variables);
            json.set(&path, &entry)?;
            Some(Action::Add(launch.line("mcp")))
        }
    };
    Ok(action.map(|action| Change { entry: path.join("."), action }).into_iter().collect())
}

/// The field that holds the arguments, and its value.
fn arguments(shape: &JsonServer, launch: &Launch) -> (&'static str, Value) {
    let program = shape.arguments_key.is_none().then_some(launch.program.as_str());
    (shape.arguments_key.unwrap_or("command"), program.into_iter().chain(launch.server_arguments()).collect())
}

/// Keeps the fields, flags and variables that the user added.
fn update(json: &mut Json, path: &[&str], shape: &JsonServer, launch: &Launch) -> anyhow::Result<()> {
    let at = |fields: &[&'static str]| [path, fields].concat();
    let mut command: Value = json.get(&at(&["command"])).unwrap_or_default();
    *(if command.is_array() { &mut command[0] } else { &mut command }) = json!(launch.program);
    json.set(&at(&["command"]), &command)?;
    if !launch.flags.is_empty() {
        let (key, arguments) = arguments(shape, launch);
        json.set(&at(&[key]), &arguments)?;
    }
    for name in carried() {
        match launch.variables.get(name) {
            Some(value) => json.set(&at(&[shape.variables_key, name]), &json!(value))?,
            None => json.remove(&at(&[shape.variables_key, name])),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_is_a_list_is_added_moved_and_removed() {
        let (table, fields) = (&["mcp", "servers"], r#"{"type": "local"}"#);
        let shape =
            JsonServer { table, fields, arguments_key: None, variables_key: "environment", ..JsonServer::USUAL };
        let mut json = Json::parse(r#"{"theme": "dark"}"#).unwrap();
        let mut after = |program: &str, goal| {
            edit(&mut json, &shape, &Launch { program: program.into(), ..Launch::default() }, goal).unwrap();
            serde_json::from_str::<Value>(&json.text()).unwrap()
        };
        for program in ["/old/relic", "/new/relic"] {
            let entry = json!({"type": "local", "command": [program, "mcp"], "environment": {}});
            assert_eq!(after(program, Goal::Install { brief: false })["mcp"]["servers"]["relic"], entry);
        }
        assert_eq!(after("/new/relic", Goal::Remove), json!({"theme": "dark"}));
    }
}
