//! The records of a rollout that rightly give no row.

const BOOKKEEPING: &[&str] =
    &["state", "world_state", "inter_agent_communication_metadata", "security_risk_score", "retained_context"];
/// They list tools, or are encrypted.
const UNREADABLE_ITEMS: &[&str] =
    &["additional_tools", "compaction", "compaction_summary", "context_compaction", "ghost_snapshot"];
/// Events that repeat a response item or describe the interface begin or end so.
const EVENT_STARTS: &[&str] =
    &["agent_", "user_message", "task_", "turn_", "thread_", "item_", "collab_", "sub_agent_", "dynamic_tool_call_"];
const EVENT_ENDINGS: &[&str] = &["_begin", "_end", "_review_mode", "_compacted", "_assessment", "error", "_tool_call"];

pub fn gives_no_row(kind: &str, subtype: &str) -> bool {
    match kind {
        "response_item" => UNREADABLE_ITEMS.contains(&subtype),
        "event_msg" => {
            EVENT_STARTS.iter().any(|start| subtype.starts_with(start))
                || EVENT_ENDINGS.iter().any(|ending| subtype.ends_with(ending))
        }
        _ => BOOKKEEPING.contains(&kind),
    }
}
