//! Corrects whose words a message's row holds, by the marks and wrappers that newer Codex versions use.

use relic_proto::sync::NewRow;
use relic_proto::{Kind, Role, label};

use crate::json::Json;
use crate::{output, repair, text};

/// How Codex's own instructions begin, where nothing marks them.
const SYSTEM_PROMPTS: [&str; 10] = [
    "You are Codex",
    "You are GPT-",
    "You are a coding agent running in the Codex",
    "You are `/root",
    "You are now a newly spawned child agent",
    "<multi_agent_role>",
    "<app-context>",
    "<tools>",
    "<command_sessions>",
    "<current_time_",
];
const MACHINE_TAGS: [&str; 8] = [
    "heartbeat",
    "codex_delegation",
    "command_sessions",
    "ide_selection",
    "in-app-browser-context",
    "realtime_conversation",
    "side_conversation",
    "startup_context",
];

/// What Codex notes about one block of a message.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Unmarked,
    Person,
    Hook,
    Harness,
}

fn source(message: &Json, block: usize) -> Source {
    let marks = message.get("internal_chat_message_metadata_passthrough");
    let of_block = |key| [marks, message].into_iter().find_map(|holder| holder.get(key).items().get(block));
    let provenance = of_block("content_item_metadata").map_or(&Json::Null, |metadata| metadata.get("provenance"));
    match of_block("content_item_kinds").and_then(Json::as_str) {
        _ if provenance.flag("hook") == Some(true) => Source::Hook,
        None | Some("" | "unknown") => Source::Unmarked,
        Some(kind) if kind.contains("hook") => Source::Hook,
        Some("user.heartbeat") => Source::Harness,
        Some(kind) if kind.starts_with("user.") || provenance.text("type") == Some("user") => Source::Person,
        Some(_) => Source::Harness,
    }
}

/// Returns whether the row is still worth storing.
pub fn correct(row: &mut NewRow, message: &Json, block: usize) -> bool {
    let source = source(message, block);
    if message.text("role") == Some("assistant") {
        return true;
    }
    if message.text("role") != Some("user") {
        let is_own = source == Source::Harness || SYSTEM_PROMPTS.iter().any(|start| row.text.starts_with(start));
        let names_file = row.text.starts_with("AGENTS.md instructions");
        return !is_own || names_file || row.label.as_deref() == Some(label::RECALL);
    }
    if row.kind != Kind::Text {
        return true;
    }
    if let Some(typed) = typed_inside(&row.text) {
        row.text = typed;
    } else if envelope(&row.text).is_some() {
        between_agents(row, row.role == Role::System);
    } else if matches!(source, Source::Harness | Source::Hook) && row.role == Role::User {
        output::make_injected(row);
    } else {
        output::unwrap_prompt(row, |tag| MACHINE_TAGS.contains(&tag));
    }
    true
}

/// A reply to the model's questions, or a spoken request.
fn typed_inside(message: &str) -> Option<String> {
    let tag = text::leading_tag(message.trim_start())?;
    let (content, after) = text::split_element(message, tag)?;
    let typed = match tag {
        "realtime_delegation" => text::element(content, "input")?.to_owned(),
        "send_user_message_question_reply" => {
            let repaired = repair::replace_lone_surrogates(content);
            let replies = Json::parse(&repaired).ok()?;
            replies.blocks().iter().filter_map(|reply| reply.text("answer")).collect::<Vec<_>>().join("\n")
        }
        _ => return None,
    };
    Some(typed + after.trim_end()).filter(|typed| !typed.trim().is_empty())
}

/// The fields and the payload of a message between agents.
fn envelope(message: &str) -> Option<(&str, &str)> {
    let (fields, payload) = message.strip_prefix("Message Type: ")?.split_once("\nPayload:")?;
    fields.contains("\nSender: ").then(|| (fields, payload.trim()))
}

/// Only a task that is given to a subagent is a brief. Reports and notices are the harness's doing.
pub fn between_agents(row: &mut NewRow, in_subagent: bool) {
    match envelope(&row.text) {
        Some((fields, payload)) if in_subagent && fields.starts_with("NEW_TASK") => {
            // The payload is usually encrypted, which leaves only the task's name.
            let name = || fields.lines().find(|line| line.starts_with("Task name: ")).unwrap_or(fields);
            row.text = if payload.is_empty() { name() } else { payload }.to_owned();
        }
        None if in_subagent => {}
        _ => output::make_injected(row),
    }
}
