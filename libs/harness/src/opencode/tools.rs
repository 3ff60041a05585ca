//! OpenCode's tool parts, each of which is both a call and its result.

use relic_extract::json::Json;
use relic_extract::output::parse_time;
use relic_extract::tools::{Call, edits, readable, shell};
use relic_proto::activity::Action;
use relic_proto::label;

use crate::rows::{self, Outcome, Rows, first_text};

/// 1.x has the first, and 2.x the second.
const PATH: &[&str] = &["filePath", "path"];
const REFUSALS: [&str; 4] =
    ["The user rejected permission", "The user has specified a rule", "The user dismissed", "Tool execution aborted"];

pub fn read(part: &Json, is_copy: bool, rows: &mut Rows) {
    let (tool, id) = match part.text("tool") {
        Some(tool) => (tool, part.text("callID")),
        None => (part.text("name").unwrap_or("unknown"), part.text("id")),
    };
    part.get("state").unpacked(|state| {
        let (input, metadata) = (state.get("input"), state.get("metadata"));
        let time = |old, new| parse_time(state.get("time").get(old)).or(parse_time(part.get("time").get(new)));
        rows.output.begin_record("part/tool/call", time("start", "created"));
        let call = describe(tool, input, rows.cwd()).unwrap_or_else(|| Call::generic(input, rows.cwd()));
        rows.call(tool, id, action(tool), input, call);
        if action(tool) == Action::Subagent
            && let Some((child, id)) = first_text(metadata, &["sessionId", "sessionID"]).zip(id)
            && !is_copy
        {
            rows.spawned(child, id);
        }
        if matches!(state.text("status"), Some("completed" | "error")) {
            rows.output.begin_record("part/tool/result", time("end", "completed"));
            result(tool, id, state, rows);
        }
    });
}

fn action(tool: &str) -> Action {
    match tool {
        "bash" | "shell" => Action::Shell,
        "execute" => Action::Script,
        "edit" | "multiedit" | "write" | "apply_patch" | "patch" => Action::Edit,
        "read" => Action::Read,
        "webfetch" => Action::Fetch,
        "task" | "subagent" => Action::Subagent,
        "todowrite" => Action::Plan,
        _ => Action::Other,
    }
}

fn describe(tool: &str, input: &Json, cwd: Option<&str>) -> Option<Call> {
    fn change<'a>(edit: &'a Json) -> Option<(&'a str, &'a str)> {
        Some((edit.get("oldString").as_str()?, edit.get("newString").as_str()?))
    }
    let edit = |changes: Vec<_>| Some(edits::replacements(first_text(input, PATH)?, changes.into_iter(), cwd));
    match tool {
        "bash" | "shell" => Some(shell::call(input.text("command")?, input.text("description"), cwd)),
        "edit" => edit(vec![change(input)?]),
        "multiedit" => edit(input.get("edits").items().iter().map(change).collect::<Option<_>>()?),
        "write" => edit(vec![("", input.get("content").as_str()?)]),
        "apply_patch" | "patch" => edits::patch(input.text("patchText")?, cwd),
        "read" => Some(rows::on_file(input, first_text(input, PATH), cwd)),
        "todowrite" => Some(Call { text: readable::checklist(input.get("todos"), "content")?, ..Call::default() }),
        // 2.x reaches MCP servers from a script.
        "execute" => {
            let code = input.text("code")?;
            let asks_relic = ["tools.relic", "tools[\"relic", "tools['relic"].iter().any(|name| code.contains(name));
            Some(Call { text: code.to_owned(), label: asks_relic.then_some(label::RECALL), files: Vec::new() })
        }
        _ => None,
    }
}

fn result(tool: &str, id: Option<&str>, state: &Json, rows: &mut Rows) {
    let (error, metadata) = (state.get("error"), state.get("metadata"));
    let printed = state.text("output").map_or_else(|| readable::content(state.get("content")), str::to_owned);
    if state.text("status") == Some("error") {
        let message = error.as_str().or(error.text("message")).unwrap_or_default();
        let refused = REFUSALS.iter().any(|start| message.starts_with(start))
            || error.kind() == "aborted"
            || error.kind().starts_with("permission");
        let outcome = Outcome { failed: Some(true), refused, ..Outcome::default() };
        rows.result(id, action, format!("{message}\n{printed}").trim_start(), outcome);
        if let Some((_, typed)) = message.split_once("with the following feedback: ").filter(|_| refused) {
            rows.prompt(typed);
        }
        return;
    }
    let succeeded = Outcome { failed: Some(false), ..Outcome::default() };
    let is_running = metadata.text("status") == Some("running");
    match action(tool) {
        Action::Shell => {
            let (printed, outcome) = command_result(&printed, metadata);
            let process = id.filter(|_| is_running).map(rows::process_key);
            rows.result(id, action, printed, Outcome { process, ..outcome });
        }
        // The result of a subagent in the background only names it.
        Action::Subagent if is_running => rows.result(id, |_| Action::Other, &printed, succeeded),
        Action::Read => rows.result(id, action, without_instructions(&printed), succeeded),
        _ if tool == "question" => {
            let answers = metadata.get("answers").items().iter().flat_map(Json::blocks).filter_map(Json::as_str);
            let answers = answers.collect::<Vec<_>>().join("\n");
            rows.result(id, action, if answers.is_empty() { &printed } else { "The user answered." }, succeeded);
            rows.prompt(&answers);
        }
        // OpenCode answers a malformed call through this tool.
        _ => rows.result(id, action, &printed, Outcome { failed: Some(tool == "invalid"), ..succeeded }),
    }
}

/// A failed command is `completed` too. One that was stopped has no exit code, and a note after its output.
fn command_result<'a>(printed: &'a str, metadata: &Json) -> (&'a str, Outcome) {
    if let Some(code) = metadata.get("exit").as_integer() {
        let printed = printed.trim_end().strip_suffix(&format!("Exited with code {code}")).unwrap_or(printed);
        return (printed, Outcome { exit_code: Some(code as i32), ..Outcome::default() });
    }
    let note = printed.rsplit_once("_metadata>\n").map_or("", |(_, note)| note);
    let timed_out = note.contains("exceeding timeout") || metadata.flag("timeout") == Some(true);
    let refused = note.contains("User aborted the command");
    (printed, Outcome { failed: timed_out.then_some(true), refused, ..Outcome::default() })
}

/// OpenCode appends the instruction files that apply to a file that was read.
fn without_instructions(printed: &str) -> &str {
    let split =
        printed.split_once("\n<system-reminder>").filter(|_| printed.trim_end().ends_with("</system-reminder>"));
    split.map_or(printed, |(file, _)| file)
}
