//! Builds the rows and token counts of one record, with keys that come from the record alone.

use std::collections::HashMap;

use jiff::Timestamp;
use relic_extract::json::Json;
use relic_extract::output::{self, Output};
use relic_extract::tools::{self, Call};
use relic_extract::{recall, text};
use relic_proto::activity::{Action, Activity};
use relic_proto::ids::Key;
use relic_proto::sync::{NewRow, Reply};
use relic_proto::{Kind, Role, label};

/// Make one for each record, after [`Output::begin_record`]. Rows without text are dropped.
///
/// A row is keyed by the record's id, its own kind, label and call id, and how many rows like it came before. Where
/// a transcript repeats a record with more in it, the hub keeps the first copy of each row and adds the new ones.
pub struct Rows<'a> {
    pub output: &'a mut Output,
    id: Option<&'a str>,
    original: Option<&'a str>,
    is_inherited: bool,
    model: Option<&'a str>,
    counts: HashMap<Key, u32>,
}

/// How a tool call ended.
#[derive(Default)]
pub struct Outcome {
    /// Unset where the harness doesn't tell. An exit code other than 0, or a refusal, is a failure whatever this says.
    pub failed: Option<bool>,
    pub exit_code: Option<i32>,
    /// The call was never run, or the person stopped it.
    pub refused: bool,
    /// The [`process_key`] of a command that is still running.
    pub process: Option<Key>,
}

/// The tokens of one request. No count includes another.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Tokens {
    pub input: u64,
    /// With reasoning.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub cache_write_1h: u64,
}

impl Tokens {
    pub fn reply(self, key: Key, timestamp: Timestamp, model: Option<&str>) -> Reply {
        let Self { input, output, cache_read, cache_write: cache_write_5m, cache_write_1h } = self;
        let model = model.map(text::name);
        Reply {
            key,
            timestamp,
            model,
            input,
            output,
            cache_read,
            cache_write_5m,
            cache_write_1h,
            inherited: false,
            billing: Default::default(),
        }
    }
}

impl<'a> Rows<'a> {
    /// `id` need only be unique in its session. Without one, rows are keyed by their time and their call id or content.
    pub fn new(output: &'a mut Output, id: Option<&'a str>) -> Self {
        Self { output, id, original: None, is_inherited: false, model: None, counts: HashMap::new() }
    }

    /// The model of the assistant's rows and of the reply.
    pub fn by(self, model: Option<&'a str>) -> Self {
        Self { model, ..self }
    }

    /// Marks the record as a fork's copy of the one with this id.
    pub fn copy_of(self, original: Option<&'a str>) -> Self {
        Self { original, ..self.inherited(original.is_some()) }
    }

    /// Marks a fork's copy of a record that has no id.
    pub fn inherited(self, is_inherited: bool) -> Self {
        Self { is_inherited, ..self }
    }

    /// The tool of a call that is still open.
    pub fn tool_of(&self, call_id: Option<&str>) -> Option<&str> {
        self.output.carried.calls.tool_of(call_id?)
    }

    pub fn cwd(&self) -> Option<&str> {
        self.output.carried.cwd.as_deref()
    }

    /// What a person typed. In a subagent it is the brief, which no person typed.
    pub fn prompt(&mut self, text: &str) {
        let role = if self.output.carried.parent.is_some() { Role::System } else { Role::User };
        if !text.contains("</relic-history>") && text::leading_tag(text.trim_start()) != Some("relic-history") {
            let mut row = output::row(Kind::Text, role, text);
            output::unwrap_prompt(&mut row, |_| false);
            return self.push(row);
        }
        let (rest, ids) = recall::split_history(text);
        self.push(output::row(Kind::Text, role, rest.trim()));
        self.note(label::RECALL, &ids.unwrap_or_default());
    }

    pub fn answer(&mut self, text: &str) {
        self.push(output::row(Kind::Text, Role::Assistant, text));
    }

    pub fn thought(&mut self, text: &str) {
        self.push(output::row(Kind::Thinking, Role::Assistant, text));
    }

    pub fn note(&mut self, label: &str, text: &str) {
        self.push(output::meta(label, text));
    }

    /// Text that the harness, a hook or an extension gave the model.
    pub fn injected(&mut self, text: &str) {
        output::injected(text).into_iter().for_each(|row| self.push(row));
    }

    /// Gives a row only when the title has changed.
    pub fn title(&mut self, label: &str, title: Option<&str>) {
        self.output.title(label, title).into_iter().for_each(|row| self.push(row));
    }

    /// A shell command that the person ran, and what it printed.
    pub fn escape(&mut self, command: &str, printed: &str) {
        if recall::runs_relic(command) {
            self.note(label::RECALL, &format!("! {command}"));
            self.note(label::RECALL, &recall::cited_ids(printed));
        } else {
            self.note(label::COMMAND, &format!("! {command}"));
            self.note(label::COMMAND, printed);
        }
    }

    /// `action` is what the tool does. Name an MCP tool `mcp__SERVER__TOOL`, so that relic's own are recognised.
    pub fn call(&mut self, tool: &str, id: Option<&str>, action: Action, input: &Json, call: Call) {
        self.call_with(tool, id, Activity { action, ..Activity::default() }, input, call);
    }

    /// The same for a call that has more to its activity, such as the process that it polls.
    pub fn call_with(&mut self, tool: &str, id: Option<&str>, mut activity: Activity, input: &Json, call: Call) {
        if let Some(trace) = &mut self.output.trace {
            let cwd = self.output.carried.cwd.as_deref();
            trace.visit_input(input, cwd);
            if activity.action == Action::Script {
                trace.visit_script(&call.text, cwd);
            }
        }
        let row = self.output.carried.calls.call_row(tool, id, call);
        activity.action = match row.label.as_deref() {
            Some(label::SHELL) => Action::Shell,
            Some(label::EDIT) => Action::Edit,
            // Without the label, the call's input held no command or change.
            _ if activity.action.label().is_some() => Action::Other,
            _ => activity.action,
        };
        self.push(NewRow { activity: Some(activity), ..row });
    }

    /// `action` tells what a tool does from its name. `text` is the output without the harness's wrapping.
    pub fn result(&mut self, id: Option<&str>, action: impl FnOnce(&str) -> Action, text: &str, outcome: Outcome) {
        let Outcome { failed, exit_code, refused, process } = outcome;
        let mut row = self.output.carried.calls.result_row(id);
        let failure = exit_code.filter(|code| *code != 0);
        let heading = failure.map(|code| format!("Exit code {code}\n")).unwrap_or_default();
        tools::set_result(&mut row, format!("{heading}{text}").trim_end().to_owned());
        row.is_error = if refused || failure.is_some() { Some(true) } else { failed.or(exit_code.map(|_| false)) };
        let action = action(row.tool.as_deref().unwrap_or_default());
        row.activity = Some(Activity { action, process, exit_code, refused, ..Activity::default() });
        self.push(row);
    }

    /// Links a subagent's session to the call that started it.
    pub fn spawned(&mut self, session: &str, call_id: &str) {
        self.output.part.spawned.entry(text::name(session)).or_insert_with(|| text::name(call_id));
    }

    /// `name` tells the request from every other in any session and harness, and is the same for each copy of it.
    pub fn reply(&mut self, name: &[&str], tokens: Tokens) {
        let key = Key::of(&name.iter().map(|part| part.as_bytes()).collect::<Vec<_>>());
        let reply = tokens.reply(key, self.output.time(), self.model);
        self.output.push_reply(Reply { inherited: self.is_inherited, ..reply });
    }

    pub fn push(&mut self, mut row: NewRow) {
        if !output::is_worth_keeping(&row) {
            return;
        }
        let [label, call_id] = [&row.label, &row.call_id].map(|name| name.as_deref().unwrap_or_default().as_bytes());
        let (sort, content) = (Key::of(&[row.kind.as_str().as_bytes(), label, call_id]), output::content_hash(&row));
        let count = self.counts.entry(sort).and_modify(|count| *count += 1).or_default();
        let key_in = |id: &str| Key::of(&[id.as_bytes(), &sort.0.to_le_bytes(), &count.to_le_bytes()]);
        let unnamed = if row.call_id.is_some() { sort } else { content };
        row.key = self.id.map_or_else(|| self.output.content_key(unnamed), key_in);
        // An id may be short, or the same in every session, so the time is part of the origin.
        let (original, time) = (self.original.map_or(row.key, key_in), self.output.time().as_microsecond());
        row.origin = Key::of(&[&original.0.to_le_bytes(), &content.0.to_le_bytes(), &time.to_le_bytes()]);
        row.uuid = self.id.map(text::name);
        if row.role == Role::Assistant {
            row.model = self.model.map(text::name);
        }
        self.output.push(row);
    }
}

/// Joins a command that is still running to the calls that poll it, by the harness's id for it.
pub fn process_key(id: &str) -> Key {
    Key::of(&[id.as_bytes()])
}

/// A call that is shown by its input, and that touches `path`.
pub fn on_file(input: &Json, path: Option<&str>, cwd: Option<&str>) -> Call {
    Call { files: path.map(|path| tools::absolute(path, cwd)).into_iter().collect(), ..Call::generic(input, cwd) }
}

/// Code that calls other tools. Its result is relic's if it calls one of relic's tools or runs its command.
pub fn script(code: String) -> Call {
    let names_tool = ["relic__", "MCP.relic", "mcp_relic_"].iter().any(|name| code.contains(name));
    let asks_relic = names_tool || code.split(['"', '\'', '`']).any(recall::runs_relic);
    Call { text: code, label: asks_relic.then_some(label::RECALL), files: Vec::new() }
}

/// The text of the first of these fields that has any.
pub fn first_text<'a>(value: &'a Json, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| value.text(key))
}

/// Windows prints its codes as unsigned numbers.
pub fn exit_code(digits: &str) -> Option<i32> {
    digits.trim().parse::<i64>().ok().map(|code| code as i32)
}

/// Whether one of a file's first lines is a record that `fits`.
pub fn any_record(head: &[u8], fits: impl Fn(&Json) -> bool) -> bool {
    const LINES: usize = 8;
    let head = String::from_utf8_lossy(head);
    let lines = head.lines().map(|line| line.trim_start_matches('\u{feff}').trim()).filter(|line| !line.is_empty());
    lines.take(LINES).any(|line| Json::parse(line).is_ok_and(|record| fits(&record)))
}
