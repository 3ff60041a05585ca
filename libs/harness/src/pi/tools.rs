//! The tools of pi, and those that OpenClaw adds.

use relic_extract::json::Json;
use relic_extract::tools::{Call, edits, readable, shell};
use relic_proto::activity::{Action, Activity};

use crate::rows::{self, Outcome, Rows};

const REFUSALS: [&str; 4] =
    ["Command aborted", "Operation aborted", "Skipped due to queued user message.", "Tool execution was blocked"];

fn action(tool: &str) -> Action {
    match tool {
        "bash" | "powershell" | "exec" => Action::Shell,
        "codemode" | "tool_search_code" => Action::Script,
        "process" => Action::Poll,
        "edit" | "write" | "apply_patch" => Action::Edit,
        "read" => Action::Read,
        "web_fetch" => Action::Fetch,
        "subagent" | "sessions_spawn" => Action::Subagent,
        "update_plan" => Action::Plan,
        _ => Action::Other,
    }
}

pub fn call(block: &Json, rows: &mut Rows) {
    let (mut tool, mut input) = (block.text("name").unwrap_or("unknown"), block.get("arguments"));
    // A deferred tool is called through another, by its name or as `SOURCE:OWNER:NAME`.
    if let Some(target) = input.text("id").filter(|_| tool == "tool_call") {
        tool = target.rsplit(':').next().unwrap_or(target);
        input = if input.has("args") { input.get("args") } else { input };
    }
    let path = rows::first_text(input, &["path", "file_path", "file"]).filter(|_| action(tool) != Action::Other);
    let call = describe(tool, input, path, rows.cwd()).unwrap_or_else(|| rows::on_file(input, path, rows.cwd()));
    let polled = input.text("sessionId").filter(|_| tool == "process" && input.text("action") == Some("poll"));
    let activity = Activity { action: action(tool), process: polled.map(rows::process_key), ..Activity::default() };
    rows.call_with(tool, block.text("id"), activity, input, call);
}

fn describe(tool: &str, input: &Json, path: Option<&str>, cwd: Option<&str>) -> Option<Call> {
    fn change<'a>(edit: &'a Json) -> Option<(&'a str, &'a str)> {
        let side = |keys: [&str; 2]| keys.into_iter().find_map(|key| edit.get(key).as_str());
        side(["oldText", "old_string"]).zip(side(["newText", "new_string"]))
    }
    match (tool, action(tool)) {
        ("exec", _) if input.has("code") => Some(rows::script(readable::render(input.get("code")))),
        (_, Action::Script) => Some(rows::script(readable::render(input))),
        (_, Action::Shell) => Some(shell::call(input.text("command")?, input.text("description"), cwd)),
        ("edit", _) => {
            // Older versions have one change, beside the path.
            let changes: Vec<_> = input.get("edits").items().iter().chain([input]).filter_map(change).collect();
            Some(edits::replacements(path.filter(|_| !changes.is_empty())?, changes.into_iter(), cwd))
        }
        ("write", _) => Some(edits::replacements(path?, [("", input.get("content").as_str()?)].into_iter(), cwd)),
        ("apply_patch", _) => edits::patch(input.text("input")?, cwd),
        ("update_plan", _) => Some(Call { text: readable::checklist(input.get("plan"), "step")?, ..Call::default() }),
        _ => None,
    }
}

pub fn result(message: &Json, rows: &mut Rows) {
    let (details, whole) = (message.get("details"), readable::content(message.get("content")));
    let status = details.text("status");
    // OpenClaw leaves `isError` false on most failures.
    let failed = if matches!(status, Some("error" | "failed")) { Some(true) } else { message.flag("isError") };
    let (before, last_line) = whole.trim_end().rsplit_once('\n').unwrap_or(("", &whole));
    let told = details.get("exitCode").as_integer().map(|code| code as i32);
    // A command that passed may itself print such a line.
    let printed = last_line.trim_matches(['(', ')']).strip_prefix("Command exited with code ");
    let printed = printed.and_then(rows::exit_code).filter(|code| failed == Some(true) || told == Some(*code));
    let outcome = Outcome {
        failed,
        exit_code: told.or(printed),
        refused: failed == Some(true) && REFUSALS.contains(&last_line),
        process: details.text("sessionId").filter(|_| status == Some("running")).map(rows::process_key),
    };
    rows.result(message.text("toolCallId"), action, if printed.is_some() { before } else { &whole }, outcome);
}
