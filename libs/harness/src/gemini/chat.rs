//! The records of a chat. The file is a log of changes, in which a message is written again each time it grows.

use relic_extract::json::Json;
use relic_extract::output::{Output, parse_time};
use relic_extract::{Parser, ReadSpill, text};
use relic_proto::activity::Action;
use relic_proto::ids::Key;
use relic_proto::label;
use serde::{Deserialize, Serialize};

use super::tools;
use crate::rows::{Rows, Tokens};

const ESCAPE_START: &str = "I ran the following shell command:\n```sh\n";
const ESCAPE_MIDDLE: &str = "\n```\n\nThis produced the following result:\n```\n";
/// The parts from this one on are the files that `@path` pulled in.
const REFERENCED_FILES: &str = "--- Content from referenced files ---";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Chat {
    /// A compaction writes its summary, then the kept turns again under new ids, and then a change to the list.
    is_restating: bool,
}

pub fn is_header(record: &Json) -> bool {
    record.has("sessionId") && record.has("projectHash")
}

impl Parser for Chat {
    fn read(&mut self, record: &Json, output: &mut Output, _: &mut ReadSpill) {
        if is_header(record) {
            output.begin_record("header", parse_time(record.get("startTime")));
            output.carried.name_session(record.text("sessionId").map(text::name));
            record.get("messages").items().iter().for_each(|message| self.message(message, output));
            return title(record, output);
        }
        let Some((name, change)) = record.fields().iter().find(|(name, _)| name.starts_with('$')) else {
            return self.message(record, output);
        };
        self.is_restating = false;
        output.begin_record(name, None);
        if name == "$rewindTo" {
            Rows::new(output, change.as_str()).note(label::ROLLBACK, "Conversation rewound");
        }
        // A new list of messages restates earlier ones, apart from a compaction's summary.
        change.get("messages").items().iter().filter_map(summary).for_each(|text| compacted(text, output));
        title(change, output);
    }

    fn is_record(&self) -> fn(&Json) -> bool {
        |value| {
            is_header(value)
                || ["id", "timestamp", "type"].iter().all(|key| value.has(key))
                || ["$set", "$patch", "$rewindTo"].iter().any(|key| value.has(key))
        }
    }
}

impl Chat {
    fn message(&mut self, message: &Json, output: &mut Output) {
        output.begin_record(message.kind(), parse_time(message.get("timestamp")));
        if let Some(text) = summary(message) {
            self.is_restating = true;
            return compacted(text, output);
        }
        self.is_restating &= !message.has("model");
        if self.is_restating {
            return;
        }
        let mut rows = Rows::new(output, message.text("id")).by(message.text("model"));
        let said = || texts(message.get("content")).collect::<String>();
        match message.kind() {
            "user" => user(message, &mut rows),
            "gemini" => reply(message, &mut rows),
            "error" => rows.note(label::API_ERROR, &said()),
            "info" if said().starts_with("Request cancelled") => rows.note(label::INTERRUPTED, &said()),
            "info" | "warning" => rows.injected(&said()),
            kind => rows.output.note_unknown(kind, message),
        }
    }
}

fn title(header: &Json, output: &mut Output) {
    // Without a time, its key stays the same while a document grows.
    if header.has("summary") {
        output.begin_record("summary", None);
        Rows::new(output, None).title(label::TITLE, header.text("summary"));
    }
}

fn texts<'a>(content: &'a Json) -> impl Iterator<Item = &'a str> {
    let parts = content.blocks().iter().filter(|part| part.flag("thought") != Some(true));
    parts.filter_map(|part| part.as_str().or(part.text("text")))
}

fn summary<'a>(message: &'a Json) -> Option<&'a str> {
    let text = texts(message.get("content")).next().filter(|_| message.kind() == "user")?.trim();
    let is_summary = matches!(text::leading_tag(text), Some("state_snapshot" | "scratchpad"));
    (is_summary && text.contains("</state_snapshot>")).then_some(text)
}

/// Each later list repeats the summary, perhaps under another id, so its text names it.
fn compacted(summary: &str, output: &mut Output) {
    let id = Key::of(&[summary.as_bytes()]).to_string();
    let mut rows = Rows::new(output, Some(&id));
    rows.note(label::COMPACTION, "Conversation compacted");
    rows.note(label::SUMMARY, summary);
}

/// Its `functionResponse` parts only repeat the results in the reply before it.
fn user(message: &Json, rows: &mut Rows) {
    let mut typed = Vec::new();
    let mut hooks = Vec::new();
    for part in texts(message.get("content")).take_while(|part| !part.trim_start().starts_with(REFERENCED_FILES)) {
        let escape = part.strip_prefix(ESCAPE_START).and_then(|rest| rest.split_once(ESCAPE_MIDDLE));
        if let Some((command, printed)) = escape {
            return rows.escape(command, printed.trim_end().trim_end_matches("\n```"));
        }
        let mut rest = part;
        while let Some(tag @ ("session_context" | "hook_context" | "system_note")) =
            text::leading_tag(rest.trim_start())
        {
            let (inside, after) = text::split_element(rest, tag).unwrap_or((rest, ""));
            // The session's context is a listing of the folder, with the instruction files.
            hooks.extend((tag != "session_context").then_some(inside));
            rest = after.trim_start();
        }
        typed.extend(Some(rest).filter(|rest| !rest.is_empty() && *rest != "System: Please continue."));
    }
    let shown: Vec<_> = texts(message.get("displayContent")).collect();
    rows.prompt(&if shown.is_empty() { typed } else { shown }.join("\n"));
    hooks.into_iter().for_each(|context| rows.injected(context));
}

fn reply(message: &Json, rows: &mut Rows) {
    for thought in message.get("thoughts").items() {
        let lines: Vec<_> = ["subject", "description"].into_iter().filter_map(|key| thought.text(key)).collect();
        rows.thought(&lines.join("\n"));
    }
    rows.answer(&texts(message.get("content")).collect::<String>());
    message.get("toolCalls").items().iter().for_each(|call| tool_call(call, rows));

    let counts = message.get("tokens");
    if let Some(id) = message.text("id").filter(|_| counts.is_object()) {
        let tokens = Tokens {
            input: counts.count("input").saturating_sub(counts.count("cached")) + counts.count("tool"),
            output: counts.count("output") + counts.count("thoughts"),
            cache_read: counts.count("cached"),
            ..Tokens::default()
        };
        rows.reply(&["gemini", id], tokens);
    }
}

/// One item is both the call and, once it has ended, its result.
fn tool_call(call: &Json, rows: &mut Rows) {
    let (tool, id, status) = (tool_name(call), call.text("id"), call.text("status"));
    tools::call(rows, &tool, id, call.get("args"));
    if !call.has("result") && !matches!(status, Some("success" | "error" | "cancelled")) {
        return;
    }
    // The list may also hold the responses to other calls of the same turn.
    let responses = || call.get("result").blocks().iter().map(|part| part.get("functionResponse"));
    let own = responses().find(|response| response.is_object() && response.text("id").is_none_or(|of| Some(of) == id));
    let agent = call.text("agentId");
    let action = if agent.is_some() { Action::Subagent } else { tools::action(&tool) };
    let ending = tools::Ending { status, response: own.unwrap_or(&Json::Null), shown: call.get("resultDisplay") };
    tools::result(rows, id, action, &ending);
    if let Some((agent, id)) = agent.zip(id) {
        rows.spawned(agent, id);
    }
}

/// An MCP tool is `mcp_SERVER_TOOL`, and in older versions has its server only in the name that is shown.
fn tool_name(call: &Json) -> String {
    let name = call.text("name").unwrap_or("unknown");
    let shown = call.text("displayName").and_then(|shown| shown.strip_suffix(" MCP Server)")?.rsplit_once(" ("));
    match shown.map(|(tool, server)| (server, tool)).or_else(|| name.strip_prefix("mcp_")?.split_once('_')) {
        Some((server, tool)) => format!("mcp__{server}__{tool}"),
        None => name.to_owned(),
    }
}
