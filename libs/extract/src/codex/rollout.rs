//! The lines of a rollout. Text comes from response items alone, because events repeat it.
//!
//! A row's keys come from its text, and tombstones and redactions are stored under them. So that they never change, a
//! row is first drafted as relic 0.1 read it, then given its keys, and only then corrected.

use jiff::Timestamp;
use relic_proto::ids::Key;
use relic_proto::sync::NewRow;
use relic_proto::{Kind, Role, label};
use serde::{Deserialize, Serialize};

use super::replay::Replay;
use super::tools::Tools;
use super::usage::{Tokens, Usage};
use super::{authors, import, known, messages, names};
use crate::json::Json;
use crate::output::{self, Carried, Output, meta};
use crate::text;

/// Some providers number their calls from `call_0` in every reply, so a shorter id cannot be a key.
const UNIQUE_CALL_ID_BYTES: usize = 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rollout {
    pub remote: Option<String>,
    has_header: bool,
    is_subagent: bool,
    /// The thread that this one and its sibling forks descend from.
    root: String,
    turn: String,
    model: Option<String>,
    replay: Replay,
    usage: Usage,
    tools: Tools,
    /// When the running turn really began, if it was imported.
    imported_at: Option<Timestamp>,
    skips_imported_turns: bool,
}

impl Rollout {
    pub fn new(file_stem: &str, carried: &mut Carried) -> Self {
        let thread = text::name(names::thread_id(file_stem));
        carried.session = Some(thread.clone()).filter(|thread| !thread.is_empty());
        carried.next_seq = names::first_seq(file_stem);
        Self { root: thread, ..Self::default() }
    }

    pub fn without_imported_turns(self) -> Self {
        Self { skips_imported_turns: true, ..self }
    }

    pub fn read(&mut self, line: &Json, output: &mut Output) {
        // Before the envelope, a header and response items stood bare.
        let (kind, payload) = match line.kind() {
            kind if line.has("payload") => (kind, line.get("payload")),
            "" if line.has("id") => ("session_meta", line),
            "" => (line.text("record_type").unwrap_or_default(), line),
            _ => ("response_item", line),
        };
        let time = output::parse_time(line.get("timestamp")).or_else(|| output::parse_time(payload.get("timestamp")));
        match payload.kind() {
            "" => output.begin_record(kind, time),
            subtype => output.begin_record(&format!("{kind}/{subtype}"), time),
        }

        let starts_turn = kind == "turn_context" || matches!(payload.kind(), "task_started" | "turn_started");
        let turn = payload.text("turn_id").filter(|_| starts_turn);
        let thread = output.carried.session.as_deref().unwrap_or_default();
        let is_copy = self.replay.advance(output.time(), line.get("ordinal").as_integer(), turn, thread);
        if let Some(turn) = turn {
            self.start_turn(turn, payload, output);
        }

        self.usage.note_billing(payload, is_copy);

        let mut rows = Vec::new();
        match (kind, payload.kind()) {
            ("session_meta", _) => self.header(payload, output),
            ("turn_context", _) => {
                output.carried.enter(payload.text("cwd"));
                self.model = payload.text("model").map(text::name).or(self.model.take());
            }
            ("event_msg", "token_count") => {
                let request = self.usage.count(payload.get("info"), &self.root);
                self.push_reply(request.filter(|_| !is_copy), output);
            }
            ("token_usage_record", _) | ("event_msg", "token_usage_record") => {
                let request = self.usage.record(payload);
                self.push_reply(request.filter(|_| !is_copy), output);
            }
            ("event_msg", _) => {
                self.tools.observe(payload);
                rows.extend(event(payload, output));
            }
            ("response_item", "message") => {}
            ("response_item", _) => rows.extend(self.item(payload, output)),
            ("compacted", _) => rows.push(match payload.text("message") {
                Some(summary) => meta(label::SUMMARY, summary),
                None => meta(label::COMPACTION, "Conversation compacted"),
            }),
            ("inter_agent_communication", _) => rows.push(between_agents(payload)),
            _ if !known::gives_no_row(kind, "") => output.note_unknown(kind, payload),
            _ => {}
        }
        if let Some(trace) = &mut output.trace {
            super::trace::read(kind, payload, trace, output.carried.cwd.as_deref());
        }
        let mut drafts: Vec<_> = rows.into_iter().map(|row| (0, row)).collect();
        if (kind, payload.kind()) == ("response_item", "message") {
            let prompter = if self.is_subagent && !is_copy { Role::System } else { Role::User };
            for (at, block) in payload.get("content").blocks().iter().enumerate() {
                drafts.extend(
                    messages::rows(payload, block, prompter, &mut output.carried).into_iter().map(|row| (at, row)),
                );
            }
        }
        let is_inherited = self.is_subagent && is_copy && self.replay.is_certain();
        // The `compacted` line that follows has the same summary.
        let is_summary = line.get("metadata").flag("compaction_output") == Some(true);
        let is_stored_elsewhere = is_inherited || is_summary || (self.skips_imported_turns && self.is_imported());
        if is_inherited {
            output.part.spawned.clear();
        }
        for (block, mut row) in drafts.into_iter().filter(|(_, row)| output::is_worth_keeping(row)) {
            self.give_keys(&mut row, output);
            if !is_stored_elsewhere {
                self.correct(row, payload, block, output).into_iter().for_each(|row| self.push(row, output));
            }
        }
    }

    fn is_imported(&self) -> bool {
        self.turn.starts_with(import::TURN_PREFIX)
    }

    fn start_turn(&mut self, turn: &str, event: &Json, output: &mut Output) {
        let was_imported = self.is_imported();
        self.turn = text::name(turn);
        let started = output::parse_time(event.get("started_at")).or(self.imported_at);
        self.imported_at = started.filter(|_| self.is_imported());
        if self.is_imported() && !was_imported {
            let mut note = meta(label::INJECTED, import::NOTE);
            self.give_keys(&mut note, output);
            output.push(note);
        }
    }

    fn header(&mut self, header: &Json, output: &mut Output) {
        let time = output.time();
        let carried = &mut output.carried;
        let (id, forked_from) = (header.text("id").map(text::name), header.text("forked_from_id").map(text::name));
        if std::mem::replace(&mut self.has_header, true) {
            // A resume repeats this thread's header, and a fork copies its ancestors'.
            let Some(id) = id.filter(|id| Some(id) != carried.session.as_ref()) else { return };
            if carried.forked_from.is_none() || self.root == id {
                self.root = forked_from.unwrap_or_else(|| id.clone());
                carried.forked_from.get_or_insert(id);
                self.replay.meet_foreign_header(time);
            }
            return;
        }

        let subagent = header.get("source").get("subagent");
        let parent = header.text("parent_thread_id").or(subagent.get("thread_spawn").text("parent_thread_id"));
        carried.name_session(id);
        carried.parent = parent.map(text::name);
        carried.enter(header.text("cwd"));
        carried.note_branch(header.get("git").text("branch"));
        self.remote = header.get("git").text("repository_url").map(names::remote_without_credentials);
        self.model = header.text("model").map(text::name);
        self.is_subagent = parent.is_some() || header.get("source").has("subagent");
        self.root = forked_from.clone().or(carried.session.clone()).unwrap_or_default();
        self.replay = match header.get("subagent_history_start_ordinal").as_integer() {
            Some(first) => Replay::BelowOrdinal(first),
            None if header.has("history_base") => Replay::Over,
            None if forked_from.is_some() => Replay::Burst(time),
            None if self.is_subagent => Replay::Before(time),
            None => Replay::Over,
        };
        carried.forked_from = forked_from;
    }

    fn item(&mut self, item: &Json, output: &mut Output) -> Option<NewRow> {
        match item.kind() {
            "agent_message" => Some(between_agents(item)),
            "reasoning" => {
                let text = joined_text(item.get("summary").blocks().iter().chain(item.get("content").blocks()));
                Some(output::row(Kind::Thinking, Role::Assistant, text))
            }
            kind if kind.ends_with("_call") => Some(self.tools.call_row(item, &mut output.carried)),
            kind if kind.ends_with("_output") => Some(self.tools.result_row(item, output)),
            _ => unknown("response_item", item, output),
        }
    }

    fn give_keys(&self, row: &mut NewRow, output: &mut Output) {
        let content = output::content_hash(row);
        let content_bytes = content.0.to_le_bytes();
        row.key = match row.call_id.as_deref().filter(|id| id.len() >= UNIQUE_CALL_ID_BYTES) {
            Some(id) if row.kind == Kind::ToolCall => Key::of(&[b"call", id.as_bytes()]),
            // One call can have several outputs.
            Some(id) => Key::of(&[b"result", id.as_bytes(), &content_bytes]),
            None => output.content_key(content),
        };
        row.origin = Key::of(&[b"codex origin", self.root.as_bytes(), self.turn.as_bytes(), &content_bytes]);
    }

    fn correct(&mut self, mut row: NewRow, record: &Json, block: usize, output: &Output) -> Vec<NewRow> {
        match (row.kind, record.kind()) {
            (Kind::ToolCall | Kind::ToolResult, _) => {
                return self.tools.correct(row, record, output.carried.cwd.as_deref());
            }
            (_, "message") if !authors::correct(&mut row, record, block) => return Vec::new(),
            (_, "message") => import::unflatten(&mut row),
            (Kind::Text, _) => authors::between_agents(&mut row, self.is_subagent),
            _ => {}
        }
        vec![row]
    }

    fn push(&self, mut row: NewRow, output: &mut Output) {
        if row.role == Role::Assistant {
            row.model.clone_from(&self.model);
        }
        let pushed = output.part.rows.len();
        output.push(row);
        if let (Some(row), Some(time)) = (output.part.rows.get_mut(pushed), self.imported_at) {
            row.timestamp = time;
        }
    }

    fn push_reply(&mut self, request: Option<(Key, Tokens)>, output: &mut Output) {
        if let Some((key, tokens)) = request {
            output.push_reply(tokens.reply(key, output.time(), self.model.clone(), self.usage.take_billing()));
        }
    }
}

fn event(event: &Json, output: &mut Output) -> Option<NewRow> {
    match event.kind() {
        "turn_aborted" => {
            Some(meta(label::INTERRUPTED, format!("Turn aborted: {}", event.text("reason").unwrap_or("interrupted"))))
        }
        "thread_rolled_back" => Some(meta(label::ROLLBACK, format!("Turns rolled back: {}", event.count("num_turns")))),
        "task_complete" | "turn_complete" => {
            Some(meta(label::API_ERROR, event.text("error").or(event.get("error").text("message"))?))
        }
        "error" => Some(meta(label::API_ERROR, event.text("message")?)),
        "thread_name_updated" => output.title(label::CUSTOM_TITLE, event.text("thread_name")),
        _ => unknown("event_msg", event, output),
    }
}

fn unknown(kind: &str, payload: &Json, output: &mut Output) -> Option<NewRow> {
    if !known::gives_no_row(kind, payload.kind()) {
        output.note_unknown(&format!("{kind}/{}", payload.kind()), payload);
    }
    None
}

fn between_agents(message: &Json) -> NewRow {
    output::row(Kind::Text, Role::System, joined_text(message.get("content").blocks().iter()))
}

fn joined_text<'a>(blocks: impl Iterator<Item = &'a Json<'a>>) -> String {
    blocks.filter_map(|block| block.as_str().or(block.text("text"))).collect::<Vec<_>>().join("\n\n")
}
