//! Copilot's tool calls and results.

use relic_extract::json::Json;
use relic_extract::tools::{Call, edits, shell};
use relic_proto::activity::{Action, Activity};

use crate::rows::{self, Outcome, Rows};

fn action(tool: &str) -> Action {
    match tool {
        "bash" | "powershell" => Action::Shell,
        "read_bash" | "write_bash" | "read_powershell" | "write_powershell" => Action::Poll,
        "edit" | "create" | "apply_patch" | "str_replace_editor" => Action::Edit,
        "view" => Action::Read,
        "web_fetch" => Action::Fetch,
        "task" => Action::Subagent,
        _ => Action::Other,
    }
}

pub fn call(request: &Json, rows: &mut Rows) {
    let (tool, input) = (request.text("name").unwrap_or("unknown"), request.get("arguments"));
    let path = input.text("path").filter(|_| matches!(action(tool), Action::Read | Action::Edit));
    let call = describe(tool, input, path, rows.cwd()).unwrap_or_else(|| rows::on_file(input, path, rows.cwd()));
    let polled = input.text("shellId").filter(|_| action(tool) == Action::Poll);
    let activity = Activity { action: action(tool), process: polled.map(rows::process_key), ..Activity::default() };
    let served = request.text("mcpServerName").zip(request.text("mcpToolName"));
    let name = served.map_or_else(|| tool.to_owned(), |(server, tool)| format!("mcp__{server}__{tool}"));
    rows.call_with(&name, request.text("toolCallId"), activity, input, call);
}

fn describe(tool: &str, input: &Json, path: Option<&str>, cwd: Option<&str>) -> Option<Call> {
    match action(tool) {
        Action::Shell => Some(shell::call(input.text("command")?, input.text("description"), cwd)),
        Action::Edit if tool == "apply_patch" => edits::patch(input.as_str().or(input.text("input"))?, cwd),
        Action::Edit => {
            let (old, new) = (input.text("old_str"), input.get("new_str").as_str().or(input.get("file_text").as_str()));
            let change = old.or(new).map(|_| (old.unwrap_or_default(), new.unwrap_or_default()))?;
            Some(edits::replacements(path?, [change].into_iter(), cwd))
        }
        _ => None,
    }
}

pub fn output<'a>(data: &'a Json) -> &'a str {
    data.get("error").text("message").or(data.get("result").text("content")).unwrap_or_default()
}

/// A failed command still has `success`. The last line of its output tells how it ended, or that it hasn't.
pub fn result(data: &Json, rows: &mut Rows) {
    let (id, whole) = (data.text("toolCallId"), output(data));
    let action = action(rows.tool_of(id).unwrap_or_default());
    let (before, last_line) = whole.trim_end().rsplit_once('\n').unwrap_or(("", whole.trim_end()));
    let status = last_line.strip_prefix('<').and_then(|line| line.strip_suffix('>')).filter(|_| action.runs_commands());
    let printed = status.and_then(|status| rows::exit_code(status.rsplit_once(" with exit code ")?.1));
    let running = status.filter(|status| printed.is_none() && status.starts_with("command "));
    let running = running.and_then(|status| status.split_once("shellId: ")?.1.split_whitespace().next());
    let told = data.get("shellExecution").get("exitCode").as_integer().filter(|_| running.is_none());
    let outcome = Outcome {
        failed: data.flag("success").map(|success| !success),
        exit_code: told.map(|code| code as i32).or(printed),
        refused: matches!(data.get("error").text("code"), Some("denied" | "rejected")),
        process: running.map(rows::process_key),
    };
    rows.result(id, |_| action, if printed.is_some() { before } else { whole }, outcome);
}
