//! Follows a script from its `exec` call, through any `wait` calls, to its end.
//!
//! A script succeeds although its commands fail. Their exit codes come from the events that Codex writes meanwhile,
//! and from the results that the script prints.

use relic_proto::activity::{Action, Activity};
use relic_proto::ids::Key;
use relic_proto::sync::NewRow;
use relic_proto::{Kind, label};
use serde::{Deserialize, Serialize};

use super::outcome;
use super::script::Script;
use crate::json::Json;
use crate::tools::classify::{self, process_key};
use crate::tools::{self, edits, push_bounded, shell};
use crate::{recall, repair, text};

const OPEN_SCRIPTS: usize = 8;
const COMMANDS: usize = 16;
const PROCESSES: usize = 16;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scripts {
    open: Vec<Running>,
    /// Processes that outlived their scripts.
    background: Vec<i64>,
    /// The latest processes to end, with their exit codes, for a poll that prints only output.
    ended: Vec<(i64, i64)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Running {
    /// A hash of the id of the call whose result comes next.
    call: Key,
    cell: Option<Key>,
    action: Action,
    /// Hashes of the commands whose end has not been seen.
    awaited: Vec<Key>,
    computes_commands: bool,
    polled: Option<i64>,
    /// The first exit code that is not 0, or else 0 once any command has ended.
    exit_code: Option<i64>,
    asks_relic: bool,
}

impl Running {
    fn note_exit(&mut self, code: i64) {
        self.exit_code = self.exit_code.filter(|&first| first != 0).or(Some(code));
    }
}

fn hash(text: &str) -> Key {
    Key::of(&[text.trim().as_bytes()])
}

fn call_hash(row: &NewRow) -> Key {
    hash(row.call_id.as_deref().unwrap_or_default())
}

fn cell_key(cell: &str) -> Key {
    process_key(&format!("cell {cell}"))
}

impl Scripts {
    /// Rewords an `exec` call that only runs one command, applies one patch or polls one process as just that.
    pub fn start(&mut self, row: &mut NewRow, relic_processes: &[i64], cwd: Option<&str>) {
        let script = Script::parse(&row.text);
        let mut activity = Activity { action: Action::Script, ..Activity::default() };
        let asks_relic = script.asks_relic || script.polled.is_some_and(|polled| relic_processes.contains(&polled));
        let call = match (script.is_one_call, &script.commands[..], &script.patches[..]) {
            (true, [command], []) => Some((Action::Shell, command.trim().to_owned())),
            (true, [], [patch]) => edits::patch(patch, cwd).map(|edit| (Action::Edit, edit.text)),
            _ => None,
        };
        if let Some((action, text)) = call {
            (activity.action, row.text) = (action, text);
        } else if let Some(process) = script.polled.filter(|_| script.is_one_call) {
            (activity.action, activity.process) = (Action::Poll, Some(process_key(&process.to_string())));
        } else if !script.commands.is_empty() {
            activity.commands = Some(text::without_nul(script.commands.join("\n")));
        }
        let running = Running {
            call: call_hash(row),
            action: activity.action,
            awaited: script.commands.iter().take(COMMANDS).map(|command| hash(command)).collect(),
            computes_commands: script.computes_commands || script.commands.len() > COMMANDS,
            polled: script.polled,
            asks_relic,
            ..Running::default()
        };
        push_bounded(&mut self.open, running, OPEN_SCRIPTS);
        if !row.files.is_empty() {
            activity.action = Action::Edit;
        }
        row.label = asks_relic.then_some(label::RECALL).or(activity.action.label()).map(str::to_owned);
        row.activity = Some(activity);
    }

    /// A `wait` call, which fetches more of the script in `cell`.
    pub fn wait(&mut self, row: &mut NewRow, cell: &str) {
        let process = Some(cell_key(cell));
        row.activity = Some(Activity { action: Action::Poll, process, ..Activity::default() });
        let Some(running) = self.open.iter_mut().rfind(|running| running.cell == process) else { return };
        (running.call, running.action) = (call_hash(row), Action::Poll);
        row.label = running.asks_relic.then(|| label::RECALL.to_owned());
    }

    /// A `CommandExecution` event.
    pub fn command_ended(&mut self, event: &Json) {
        let Some(code) = event.get("exit_code").as_integer() else { return };
        let words: Vec<_> = event.get("command").blocks().iter().filter_map(Json::as_str).collect();
        let command = shell::script_of(&words);
        let process = event.get("process_id").as_integer();
        process.into_iter().for_each(|process| push_bounded(&mut self.ended, (process, code), PROCESSES));
        if process.is_some_and(|process| self.background.contains(&process)) {
            return self.background.retain(|known| Some(*known) != process);
        }
        let key = hash(&command);
        let owner = self.open.iter().rposition(|running| running.awaited.contains(&key));
        let Some(owner) = owner.or_else(|| self.open.iter().rposition(|running| running.computes_commands)) else {
            return;
        };
        let running = &mut self.open[owner];
        if let Some(at) = running.awaited.iter().position(|awaited| *awaited == key) {
            running.awaited.remove(at);
        }
        running.note_exit(code);
        running.asks_relic |= recall::runs_relic(&command);
    }

    /// An event tells that relic's MCP server was called, however the script named the tool.
    pub fn asked_relic(&mut self) {
        self.open.iter_mut().for_each(|running| running.asks_relic = true);
    }

    pub fn is_idle(&self) -> bool {
        self.open.is_empty() && self.background.is_empty()
    }

    /// Gives the result of `exec` or `wait` its plain output and its commands' outcome. Returns a process left running.
    pub fn answer(&mut self, row: &mut NewRow, raw: &str) -> Option<i64> {
        let at = self.open.iter().rposition(|running| running.call == call_hash(row))?;
        let mut running = self.open.remove(at);
        let header = raw.lines().next().unwrap_or_default();
        let printed = Printed::read(&outcome::read(raw).text);
        let polled = self.ended.iter().rfind(|(process, _)| Some(*process) == running.polled).map(|(_, code)| *code);
        printed.exit_codes.iter().copied().chain(polled).for_each(|code| running.note_exit(code));
        running.cell = header.strip_prefix("Script running with cell ID ").map(|cell| cell_key(cell.trim()));

        let process = running.cell.or(printed.running.map(|process| process_key(&process.to_string())));
        let failure = running.exit_code.filter(|&code| code != 0 && running.cell.is_none());
        let mut text = printed.text;
        if header.starts_with("Script completed") {
            let has_commands = running.computes_commands || !running.awaited.is_empty() || running.polled.is_some();
            let all_ended = printed.exit_codes.len() >= running.awaited.len() && running.exit_code.is_some();
            let passed = process.is_none() && (all_ended || !has_commands);
            row.is_error = if failure.is_some() { Some(true) } else { passed.then_some(false) };
            failure.into_iter().for_each(|code| text.insert_str(0, &format!("Exit code {code}\n")));
        }
        row.label = running.asks_relic.then(|| label::RECALL.to_owned());
        let failed = row.is_error == Some(true);
        let activity = classify::activity(Kind::ToolResult, None, None, failed, &text).unwrap_or_default();
        row.activity = Some(Activity { action: running.action, process, ..activity });
        tools::set_result(row, text);

        if running.cell.is_some() {
            running.awaited.truncate(running.awaited.len().saturating_sub(printed.exit_codes.len()));
            self.open.push(running);
        }
        printed.running.inspect(|&process| {
            self.background.retain(|known| *known != process);
            push_bounded(&mut self.background, process, PROCESSES);
        })
    }
}

/// A script's output, with each command's result that it printed as JSON made plain.
#[derive(Default)]
struct Printed {
    text: String,
    exit_codes: Vec<i64>,
    running: Option<i64>,
}

impl Printed {
    fn read(output: &str) -> Self {
        let mut printed = Self::default();
        for line in output.split_inclusive('\n') {
            let is_json = line.starts_with(['{', '[']);
            let repaired = repair::replace_lone_surrogates(if is_json { line } else { "" });
            let value = Json::parse_whole(&repaired).unwrap_or(Json::Null);
            // `Promise.allSettled` puts each result under `value`.
            let results: Vec<_> = (value.blocks().iter())
                .map(|result| if result.has("status") && result.has("value") { result.get("value") } else { result })
                .collect();
            if !results.is_empty() && results.iter().all(|result| is_command_result(result)) {
                results.into_iter().for_each(|result| printed.add(result));
            } else if line.trim_end() != "{}" {
                // `{}` is what `apply_patch` returns.
                printed.text.push_str(line);
            }
        }
        printed
    }

    fn add(&mut self, result: &Json) {
        let code = result.get("exit_code").as_integer();
        self.exit_codes.extend(code);
        if let Some(process) = result.get("session_id").as_integer().filter(|_| code.is_none()) {
            self.running = Some(process);
            self.text.push_str(&format!("Process running with session ID {process}\n"));
        }
        let output = result.text("output").unwrap_or_default();
        self.text.extend([output, if output.is_empty() || output.ends_with('\n') { "" } else { "\n" }]);
    }
}

/// An object with any other field is the script's own, or a command's output.
fn is_command_result(value: &Json) -> bool {
    const FIELDS: [&str; 6] =
        ["chunk_id", "wall_time_seconds", "exit_code", "session_id", "original_token_count", "output"];
    let is_known = value.fields().iter().all(|(name, _)| FIELDS.contains(&name.as_ref()));
    value.get("output").as_str().is_some() && (value.has("wall_time_seconds") || (is_known && value.fields().len() > 1))
}
