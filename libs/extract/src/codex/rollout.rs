//! The lines of a rollout. Text comes from response items alone, because events repeat it.

use relic_proto::ids::Key;
use relic_proto::sync::NewRow;
use relic_proto::{Kind, Role, label};
use serde::{Deserialize, Serialize};

use super::replay::Replay;
use super::tools::Tools;
use super::usage::{Tokens, Usage};
use super::{messages, names};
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
}

impl Rollout {
    pub fn new(file_stem: &str, carried: &mut Carried) -> Self {
        let thread = text::name(names::thread_id(file_stem));
        carried.session = Some(thread.clone()).filter(|thread| !thread.is_empty());
        carried.next_seq = names::first_seq(file_stem);
        Self { root: thread, ..Self::default() }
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
            self.turn = text::name(turn);
        }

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
            ("event_msg", _) => rows.extend(event(payload, output)),
            ("response_item", _) => rows = self.item(payload, is_copy, output),
            ("compacted", _) => rows.push(match payload.text("message") {
                Some(summary) => meta(label::SUMMARY, summary),
                None => meta(label::COMPACTION, "Conversation compacted"),
            }),
            ("inter_agent_communication", _) => rows.push(between_agents(payload)),
            _ => {}
        }
        for row in rows.into_iter().filter(output::is_worth_keeping) {
            self.emit(row, output);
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

    fn item(&mut self, item: &Json, is_copy: bool, output: &mut Output) -> Vec<NewRow> {
        match item.kind() {
            "message" => {
                let prompter = if self.is_subagent && !is_copy { Role::System } else { Role::User };
                messages::rows(item, prompter, &mut output.carried)
            }
            "agent_message" => vec![between_agents(item)],
            "reasoning" => {
                let text = joined_text(item.get("summary").blocks().iter().chain(item.get("content").blocks()));
                vec![output::row(Kind::Thinking, Role::Assistant, text)]
            }
            kind if kind.ends_with("_call") => vec![self.tools.call_row(item, &mut output.carried)],
            kind if kind.ends_with("_output") => vec![self.tools.result_row(item, output)],
            _ => Vec::new(),
        }
    }

    fn emit(&self, mut row: NewRow, output: &mut Output) {
        let content = output::content_hash(&row);
        let content_bytes = content.0.to_le_bytes();
        row.key = match row.call_id.as_deref().filter(|id| id.len() >= UNIQUE_CALL_ID_BYTES) {
            Some(id) if row.kind == Kind::ToolCall => Key::of(&[b"call", id.as_bytes()]),
            // One call can have several outputs.
            Some(id) => Key::of(&[b"result", id.as_bytes(), &content_bytes]),
            None => output.content_key(content),
        };
        row.origin = Key::of(&[b"codex origin", self.root.as_bytes(), self.turn.as_bytes(), &content_bytes]);
        if row.role == Role::Assistant {
            row.model.clone_from(&self.model);
        }
        output.push(row);
    }

    fn push_reply(&self, request: Option<(Key, Tokens)>, output: &mut Output) {
        if let Some((key, tokens)) = request {
            output.push_reply(tokens.reply(key, output.time(), self.model.clone()));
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
        _ => None,
    }
}

fn between_agents(message: &Json) -> NewRow {
    output::row(Kind::Text, Role::System, joined_text(message.get("content").blocks().iter()))
}

fn joined_text<'a>(blocks: impl Iterator<Item = &'a Json<'a>>) -> String {
    blocks.filter_map(|block| block.as_str().or(block.text("text"))).collect::<Vec<_>>().join("\n\n")
}
