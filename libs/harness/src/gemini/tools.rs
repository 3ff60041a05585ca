//! The tools of Gemini CLI, which its fork Qwen Code shares.

use relic_extract::json::Json;
use relic_extract::text;
use relic_extract::tools::{Call, edits, readable, shell};
use relic_proto::activity::Action;

use crate::rows::{self, Outcome, Rows};

const REFUSALS: [&str; 3] =
    ["[Operation Cancelled]", "Command was cancelled by user", "Tool execution denied by policy"];
const TIMEOUTS: [&str; 2] = ["Command was automatically cancelled", "Command timed out"];
const BACKGROUND_STARTS: [&str; 3] =
    ["Command moved to background", "Command is running in background", "Background shell started"];

/// What the transcript holds of a call that has ended.
pub struct Ending<'a> {
    pub status: Option<&'a str>,
    /// The `functionResponse` that the model got.
    pub response: &'a Json<'a>,
    /// What the person saw.
    pub shown: &'a Json<'a>,
}

pub fn action(tool: &str) -> Action {
    match tool {
        "run_shell_command" => Action::Shell,
        "exec" => Action::Script,
        "replace" | "edit" | "write_file" | "notebook_edit" => Action::Edit,
        "read_file" | "read_many_files" => Action::Read,
        "web_fetch" => Action::Fetch,
        "invoke_agent" | "delegate_to_agent" | "agent" | "task" => Action::Subagent,
        "write_todos" | "todo_write" => Action::Plan,
        _ => Action::Other,
    }
}

pub fn call(rows: &mut Rows, tool: &str, id: Option<&str>, input: &Json) {
    let path = rows::first_text(input, &["file_path", "absolute_path", "notebook_path"]);
    let call = describe(tool, input, path, rows.cwd()).unwrap_or_else(|| rows::on_file(input, path, rows.cwd()));
    rows.call(tool, id, action(tool), input, call);
}

fn describe(tool: &str, input: &Json, path: Option<&str>, cwd: Option<&str>) -> Option<Call> {
    let edit = |old, new| Some(edits::replacements(path?, [(old, input.get(new).as_str()?)].into_iter(), cwd));
    let plan = |key| Some(Call { text: readable::checklist(input.get("todos"), key)?, ..Call::default() });
    match tool {
        "run_shell_command" => Some(shell::call(input.text("command")?, input.text("description"), cwd)),
        "exec" => Some(rows::script(readable::render(input))),
        "replace" | "edit" => edit(input.get("old_string").as_str()?, "new_string"),
        "write_file" => edit("", "content"),
        "notebook_edit" => edit("", "new_source"),
        "write_todos" => plan("description"),
        "todo_write" => plan("content"),
        _ => None,
    }
}

pub fn result(rows: &mut Rows, id: Option<&str>, action: Action, ending: &Ending) {
    let response = ending.response.get("response");
    let whole = match ["error", "output", "content"].into_iter().find(|key| response.has(key)) {
        Some(key) => readable::content(response.get(key)),
        None if response.is_object() => readable::render(response),
        None => ending.shown.as_str().unwrap_or_default().to_owned(),
    };
    let (whole, hook) =
        match whole.strip_suffix("</hook_context>").and_then(|open| open.rsplit_once("\n<hook_context>")) {
            Some((whole, hook)) => (whole.trim_end(), hook),
            None => (whole.as_str(), ""),
        };
    let is_wrapped = text::leading_tag(whole) == Some("untrusted_context");
    let inside = is_wrapped.then(|| text::split_element(whole, "untrusted_context")).flatten();
    let whole = inside.map_or(whole, |(inside, _)| inside.trim_matches('\n'));

    let starts = |known: &[&str]| known.iter().any(|start| whole.starts_with(start));
    let mut outcome = Outcome {
        failed: Some(ending.status == Some("error") || response.has("error")),
        refused: ending.status == Some("cancelled"),
        ..Outcome::default()
    };
    let mut text = whole.to_owned();
    outcome.refused |= (action == Action::Shell || outcome.failed == Some(true)) && starts(&REFUSALS);
    if action == Action::Shell {
        text = shell_output(whole, &mut outcome).unwrap_or(text);
        outcome.failed = outcome.failed.map(|failed| failed || starts(&TIMEOUTS));
        outcome.process = id.filter(|_| starts(&BACKGROUND_STARTS)).map(rows::process_key);
    }
    rows.result(id, |_| action, &text, outcome);
    rows.injected(hook);
}

/// Takes a command's output from between the fields around it, each of which may be absent.
fn shell_output(report: &str, outcome: &mut Outcome) -> Option<String> {
    let output = report.strip_prefix("Output: ").or_else(|| {
        let has_heading = report.starts_with("Command: ") || report.starts_with("Directory: ");
        Some(report.split_once("\nOutput: ").filter(|_| has_heading)?.1)
    })?;
    // Notices may follow the last field.
    let (mut output, last) = output.rsplit_once("\nProcess Group PGID: ").unwrap_or((output, ""));
    let mut take = |name: &str| {
        let (rest, line) = output.rsplit_once('\n')?;
        let value = line.strip_prefix(name)?;
        output = rest;
        Some(value).filter(|value| *value != "(none)")
    };
    take("Background PIDs: ");
    let signal = take("Signal: ").filter(|signal| *signal != "0");
    outcome.exit_code = take("Exit Code: ").and_then(rows::exit_code);
    outcome.failed = outcome.failed.map(|failed| failed || signal.is_some());
    let output = output.strip_suffix("\nError: (none)").unwrap_or(output);
    let signal = signal.map(|signal| format!("Killed by signal {signal}"));
    let parts =
        [Some(output).filter(|output| *output != "(empty)"), signal.as_deref(), last.split_once('\n').unzip().1];
    Some(parts.into_iter().flatten().collect::<Vec<_>>().join("\n"))
}
