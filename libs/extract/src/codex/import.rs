//! A session that Codex imported from another agent. Its turns are dated at the import, and its calls are text.

use relic_proto::sync::NewRow;
use relic_proto::{Kind, Role};

use crate::json::Json;
use crate::{repair, text};

pub const TURN_PREFIX: &str = "external-import-turn-";
pub const NOTE: &str = "Imported from another agent's session";

/// The transcript that `thread` was imported from, by `external_agent_session_imports.json`.
pub fn codex_import_source(ledger: &[u8], thread: &str) -> Option<String> {
    let decoded = String::from_utf8_lossy(repair::trim(ledger));
    let repaired = repair::replace_lone_surrogates(&decoded);
    let ledger = Json::parse(&repaired).ok()?;
    let record =
        ledger.get("records").items().iter().find(|record| record.text("imported_thread_id") == Some(thread))?;
    record.text("source_path").map(str::to_owned)
}

/// Turns an answer that is only a flattened call or result back into one.
pub fn unflatten(row: &mut NewRow) {
    let parts = || {
        let (opening, rest) = row.text.trim().strip_prefix("[external_agent_tool_")?.split_once(']')?;
        let (what, detail) = opening.split_once(": ").unwrap_or((opening, ""));
        let body = rest.strip_suffix(&format!("[/external_agent_tool_{what}]"))?;
        Some((what == "call", text::name(detail), body.trim().to_owned()))
    };
    let Some((is_call, detail, body)) = parts().filter(|_| row.role == Role::Assistant) else { return };
    row.text = body;
    if is_call {
        (row.kind, row.tool) = (Kind::ToolCall, Some(detail));
    } else {
        (row.kind, row.role, row.is_error) = (Kind::ToolResult, Role::Tool, (detail == "error").then_some(true));
    }
}
