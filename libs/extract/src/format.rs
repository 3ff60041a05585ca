//! The files of Claude Code and Codex, and how to tell them apart.

use relic_proto::Harness;
use serde::{Deserialize, Serialize};

use crate::json::Json;
use crate::output::{Carried, Output};
use crate::{Parser, ReadSpill, claude, codex, repair, text};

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

    pub fn parser(&self, carried: &mut Carried) -> Box<dyn Parser> {
        Box::new(match self {
            Self::ClaudeTranscript { session, agent } => {
                Reader::Claude(claude::Transcript::new(session.as_deref(), agent.as_deref(), carried))
            }
            Self::ClaudeHistory => Reader::History,
            Self::CodexRollout { file_stem } | Self::CodexLegacyJson { file_stem } => {
                Reader::Codex(codex::Rollout::new(file_stem, carried))
            }
        })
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
            if has("type") && claude::is_record(&record) {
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

/// Stored cursors hold these variants' names.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reader {
    Claude(claude::Transcript),
    History,
    Codex(codex::Rollout),
}

impl Parser for Reader {
    fn read(&mut self, record: &Json, output: &mut Output, spill: &mut ReadSpill) {
        match self {
            Self::Claude(transcript) => transcript.read(record, output, spill),
            Self::History => claude::read_prompt(record, output),
            Self::Codex(rollout) => rollout.read(record, output),
        }
    }

    fn is_record(&self) -> fn(&Json) -> bool {
        match self {
            Self::Claude(_) => claude::is_record,
            Self::History => claude::is_prompt,
            Self::Codex(_) => codex::is_record,
        }
    }

    fn read_document(&mut self, root: &Json, output: &mut Output, spill: &mut ReadSpill) {
        let records = [root.get("session")].into_iter().chain(root.get("items").items());
        records.for_each(|record| self.read(record, output, spill));
    }

    fn remote(&self) -> Option<String> {
        if let Self::Codex(rollout) = self { rollout.remote.clone() } else { None }
    }

    fn can_resume(&self, saved: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(saved)
    }
}
