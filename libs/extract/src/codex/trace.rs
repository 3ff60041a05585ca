//! Where a line of a rollout went, besides its working folder and its rows' files.

use crate::json::Json;
use crate::repair;
use crate::trace::Trace;

pub fn read(kind: &str, payload: &Json, trace: &mut Trace, cwd: Option<&str>) {
    let mut visit_arguments = |arguments: &Json| {
        let unparsed = if let Json::Skipped(text) = arguments { Some(*text) } else { arguments.as_str() };
        let text = unparsed.map(repair::replace_lone_surrogates);
        let parsed = text.as_deref().and_then(|text| Json::parse(text).ok());
        trace.visit_input(parsed.as_ref().unwrap_or(arguments), cwd);
    };
    match (kind, payload.kind()) {
        // A fork repeats the headers of its ancestors, and a review names its thread only in `session_id`.
        ("session_meta", _) => {
            ["id", "session_id", "forked_from_id"].into_iter().for_each(|key| trace.note_origin(payload.text(key)));
            trace.note_origin(payload.get("history_base").text("thread_id"));
        }
        ("event_msg", "item_completed") => visit_arguments(payload.get("item")),
        (_, "local_shell_call") => visit_arguments(payload.get("action")),
        (_, "function_call") => visit_arguments(payload.get("arguments")),
        (_, "custom_tool_call") if payload.text("name") == Some("exec") => {
            trace.visit_script(payload.text("input").unwrap_or_default(), cwd);
        }
        _ => {}
    }
}
