//! Codex's tool calls and results.

use relic_proto::label;
use relic_proto::sync::NewRow;
use serde::{Deserialize, Serialize};

use super::outcome;
use crate::json::Json;
use crate::output::{Carried, Output};
use crate::tools::{self, Call, absolute, edits, readable, shell};
use crate::{recall, repair, text};

const RELIC_PROCESSES: usize = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tools {
    /// Unfinished runs of relic, whose output arrives through later polls.
    relic_processes: Vec<i64>,
}

impl Tools {
    pub fn call_row(&self, item: &Json, carried: &mut Carried) -> NewRow {
        let name = item.text("name").unwrap_or(item.kind().trim_end_matches("_call"));
        let cwd = carried.cwd.as_deref();
        let call = match (item.kind(), item.get("arguments")) {
            ("custom_tool_call", _) => freeform(name, item.text("input").unwrap_or_default(), cwd),
            ("local_shell_call", _) => self.describe("shell", item.get("action"), cwd),
            ("web_search_call", _) => plain(web_action(item.get("action"))),
            ("image_generation_call", _) => plain(item.text("revised_prompt").unwrap_or_default()),
            (_, Json::String(arguments)) => match Json::parse_whole(&repair::replace_lone_surrogates(arguments)) {
                Ok(arguments) => self.describe(name, &arguments, cwd),
                Err(_) => freeform(name, arguments, cwd),
            },
            (_, arguments) => self.describe(name, arguments, cwd),
        };
        let tool = match item.text("namespace") {
            Some(server) if server.starts_with("mcp__") || recall::is_relic_tool(server) => {
                format!("{}__{}", server.trim_end_matches('_'), name.trim_start_matches('_'))
            }
            _ => name.to_owned(),
        };
        carried.calls.call_row(&tool, item.text("call_id").or(item.text("id")), call)
    }

    fn describe(&self, name: &str, arguments: &Json, cwd: Option<&str>) -> Call {
        let described = match name {
            "shell" | "shell_command" | "exec_command" | "container.exec" | "local_shell" => command(arguments, cwd),
            "apply_patch" => {
                arguments.text("input").or(arguments.text("patch")).and_then(|patch| edits::patch(patch, cwd))
            }
            "update_plan" => readable::checklist(arguments.get("plan"), "step").map(|steps| {
                plain(arguments.text("explanation").map_or(steps.clone(), |why| format!("{why}\n{steps}")))
            }),
            "view_image" => arguments.text("path").map(|path| Call { files: vec![absolute(path, cwd)], ..plain(path) }),
            "write_stdin" => arguments.get("session_id").as_integer().map(|process| Call {
                label: self.relic_processes.contains(&process).then_some(label::RECALL),
                ..plain(format!("session {process}\n{}", arguments.text("chars").unwrap_or_default()).trim_end())
            }),
            _ => None,
        };
        described.unwrap_or_else(|| Call::generic(arguments, cwd))
    }

    pub fn result_row(&mut self, item: &Json, output: &mut Output) -> NewRow {
        let mut row = output.carried.calls.result_row(item.text("call_id").or(item.text("id")));
        let content = item.get("output");
        let raw = if item.kind() == "tool_search_output" {
            item.get("tools").items().iter().filter_map(|tool| tool.text("name")).collect::<Vec<_>>().join("\n")
        } else {
            readable::content(if content.has("content") { content.get("content") } else { content })
        };
        let outcome = outcome::read(&raw);
        row.is_error = outcome.is_error.or(content.flag("success").map(|success| !success));
        if let Some(process) = outcome.running {
            self.relic_processes.retain(|known| *known != process);
            if tools::is_recall(&row) {
                tools::push_bounded(&mut self.relic_processes, process, RELIC_PROCESSES);
            }
        }
        if row.tool.as_deref() == Some("spawn_agent")
            && let Ok(answer) = Json::parse(&raw)
            && let (Some(child), Some(call_id)) = (answer.text("agent_id"), &row.call_id)
        {
            output.part.spawned.insert(text::name(child), call_id.clone());
        }
        tools::set_result(&mut row, outcome.text);
        row
    }
}

fn plain(text: impl Into<String>) -> Call {
    Call { text: text.into(), ..Call::default() }
}

fn command(arguments: &Json, cwd: Option<&str>) -> Option<Call> {
    let folder = arguments.text("workdir").or(arguments.text("working_directory")).map(|folder| absolute(folder, cwd));
    let cwd = folder.as_deref().or(cwd);
    let command = if arguments.has("cmd") { arguments.get("cmd") } else { arguments.get("command") };
    let words: Vec<_> = command.items().iter().filter_map(Json::as_str).collect();
    match (command.as_str(), words.as_slice()) {
        (Some(script), _) => Some(shell::call(script, None, cwd)),
        (None, []) => None,
        (None, ["apply_patch" | "applypatch", patch]) => edits::patch(patch, cwd),
        (None, words) => Some(shell::call(&shell::script_of(words), None, cwd)),
    }
}

/// A tool whose input is raw text: a patch, or for `exec` JavaScript that calls other tools.
fn freeform(name: &str, input: &str, cwd: Option<&str>) -> Call {
    match name {
        "apply_patch" => edits::patch(input, cwd).unwrap_or_else(|| plain(input)),
        "exec" => {
            let strings = string_literals(input);
            if input.contains("tools.mcp__relic") || strings.iter().any(|string| recall::runs_relic(string)) {
                return Call { label: Some(label::RECALL), ..plain(input) };
            }
            let patches = strings.iter().filter(|string| string.starts_with("*** Begin Patch"));
            let files: Vec<_> =
                patches.filter_map(|patch| edits::patch(patch, cwd)).flat_map(|call| call.files).collect();
            Call { label: (!files.is_empty()).then_some(label::EDIT), files, text: input.to_owned() }
        }
        _ => plain(input),
    }
}

fn string_literals(script: &str) -> Vec<String> {
    let mut literals = Vec::new();
    let mut characters = script.chars();
    while let Some(quote) = characters.find(|character| matches!(character, '"' | '\'' | '`')) {
        let mut literal = String::new();
        while let Some(character) = characters.next().filter(|character| *character != quote) {
            match character {
                '\\' => literal.extend(characters.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped })),
                _ => literal.push(character),
            }
        }
        literals.push(literal);
    }
    literals
}

fn web_action(action: &Json) -> String {
    let mut lines: Vec<_> = ["query", "url", "pattern"].into_iter().filter_map(|key| action.text(key)).collect();
    let queries = action.get("queries").items().iter().filter_map(Json::as_str);
    lines.extend(queries.filter(|query| Some(*query) != action.text("query")));
    lines.join("\n")
}
