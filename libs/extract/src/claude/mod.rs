//! Claude Code: transcripts, subagents and the prompt history.

mod ancestry;
mod history;
mod prompts;
mod tools;
mod trace;
mod transcript;
mod typed;
mod usage;

pub use history::{is_prompt, read_prompt};
pub use transcript::Transcript;
pub use usage::MODEL_CALLS;

use crate::json::Json;
use crate::{repair, text};

/// Whether an object is a whole line of a transcript, not something nested in one.
pub fn is_record(value: &Json) -> bool {
    value.has("type") && ["uuid", "sessionId", "leafUuid", "messageId"].iter().any(|key| value.has(key))
}

/// What `agent-<id>.meta.json` says of a subagent.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SubagentMeta {
    pub title: Option<String>,
    /// The `call_id` that started it.
    pub spawned_by: Option<String>,
    /// The agent id of the subagent that started it, if the main session didn't.
    pub parent_agent: Option<String>,
}

/// An empty or damaged file says nothing.
pub fn claude_subagent_meta(bytes: &[u8]) -> SubagentMeta {
    let decoded = String::from_utf8_lossy(repair::trim(bytes));
    let text = repair::replace_lone_surrogates(&decoded);
    let Ok(meta) = Json::parse(&text) else { return SubagentMeta::default() };
    let title = ["description", "name"].into_iter().find_map(|key| meta.text(key));
    SubagentMeta {
        title: title.map(|title| text::without_nul(title.to_owned())),
        spawned_by: meta.text("toolUseId").map(text::name),
        parent_agent: meta.text("parentAgentId").map(text::name),
    }
}
