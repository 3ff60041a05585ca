//! The kinds of file that can be read, and how to tell them apart.

use relic_proto::Harness;

use crate::json::Json;
use crate::{repair, text};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Format {
    /// `session` is a main file's stem. For a subagent, `agent` is the id in the file's name and `session` is its
    /// parent. Without `session`, the lines' own `sessionId` is used.
    ClaudeTranscript { session: Option<String>, agent: Option<String> },
    /// Claude Code's `history.jsonl`.
    ClaudeHistory,
    /// `file_stem` is the name without folder and extensions: `rollout-<time>-<thread>[_<rollout>]`.
    CodexRollout { file_stem: String },
    /// The TypeScript CLI's one-object `.json` file, which is always read whole from byte 0.
    CodexLegacyJson { file_stem: String },
}

impl Format {
    pub fn harness(&self) -> Harness {
        match self {
            Self::ClaudeTranscript { .. } | Self::ClaudeHistory => Harness::Claude,
            Self::CodexRollout { .. } | Self::CodexLegacyJson { .. } => Harness::Codex,
        }
    }

    /// Tells a file's format from its first (uncompressed) bytes, or failing that from its name.
    pub fn sniff(file_name: &str, head: &[u8]) -> Option<Format> {
        let name = text::base_name(file_name);
        let name = name.strip_suffix(".zst").unwrap_or(name);
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let claude = Self::ClaudeTranscript {
            session: text::is_uuid(stem).then(|| stem.to_owned()),
            agent: stem.strip_prefix("agent-").map(str::to_owned),
        };
        let rollout = Self::CodexRollout { file_stem: stem.to_owned() };
        let legacy = Self::CodexLegacyJson { file_stem: stem.to_owned() };

        for line in head.split(|byte| *byte == b'\n') {
            let line = String::from_utf8_lossy(repair::trim(line));
            let Ok(record) = Json::parse(&line) else { continue };
            let has = |key| record.has(key);
            if has("session") && has("items") {
                return Some(legacy);
            }
            if has("display") && has("timestamp") {
                return Some(Self::ClaudeHistory);
            }
            if has("payload") || has("record_type") || (has("id") && has("timestamp") && !has("type")) {
                return Some(rollout);
            }
            if has("type") && crate::claude::is_record(&record) {
                return Some(claude);
            }
            if has("session_id") && has("ts") {
                // Codex's prompt history shares its name with Claude Code's.
                return None;
            }
        }

        // The first record is longer than `head`, or spans lines.
        let mentions = |key: &str| memchr::memmem::find(head, key.as_bytes()).is_some();
        let is_rollout = stem.starts_with("rollout-");
        if name.ends_with(".json") {
            return (is_rollout || (mentions("\"session\"") && mentions("\"items\""))).then_some(legacy);
        }
        if is_rollout || mentions("\"session_meta\"") {
            return Some(rollout);
        }
        if name == "history.jsonl" {
            return Some(Self::ClaudeHistory);
        }
        let named_by_claude = name.ends_with(".jsonl") && (text::is_uuid(stem) || stem.starts_with("agent-"));
        (named_by_claude || mentions("\"parentUuid\"")).then_some(claude)
    }
}
