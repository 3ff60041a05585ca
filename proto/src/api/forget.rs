//! Deleting and redacting what a hub stores.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ids::RowId;
use crate::memory::MemoryScope;
use crate::numbers::counted;
use crate::sharing::Sharing;
use crate::sync::is_false;

/// Names what to forget, in exactly one way. Without `confirm` it is a preview.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ForgetRequest {
    pub row: Option<String>,
    pub session: Option<String>,
    pub project: Option<String>,
    /// Every project that `project` fits, where several would otherwise be a 409.
    pub all: bool,
    pub machine: Option<String>,
    /// A memory file, by its id or path: every version, on every machine.
    pub memory: Option<String>,
    /// A date (UTC), a time or an age: the sessions that ended before it.
    pub before: Option<String>,
    /// Also the rows that the preview lists as `quotes`.
    #[serde(skip_serializing_if = "is_false")]
    pub quotes: bool,
    /// The `plan` of a preview. If the request now names anything else, the answer is a 409.
    pub confirm: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ForgetAnswer {
    /// False for a preview.
    pub deleted: bool,
    pub plan: String,
    /// Whole sessions, subagents included.
    pub sessions: u64,
    /// Hidden ones included.
    pub rows: u64,
    /// Each machine's and worktree's copy counts.
    #[serde(default)]
    pub memory_files: u64,
    /// The latest of the sessions. This and the other lists are empty for a token without the `read` scope.
    pub latest_sessions: Vec<ForgottenSession>,
    /// The first of the rows that go from sessions that stay, such as the copies in forks.
    pub single_rows: Vec<ForgottenRow>,
    #[serde(default)]
    pub single_row_count: u64,
    /// The first of the memory files.
    #[serde(default)]
    pub memory: Vec<ForgottenMemory>,
    /// The caller's other sessions that keep some of the rows: a fork's original, or any fork when sessions go for
    /// their age.
    pub forks: Vec<Fork>,
    /// The first of the rows that may quote what goes, and stay unless the request has `quotes`.
    #[serde(default)]
    pub quotes: Vec<ForgottenRow>,
    #[serde(default)]
    pub quote_count: u64,
    /// The sharing rules that fit the projects that go. They stay in force.
    #[serde(default)]
    pub rules: Vec<KeptRule>,
    /// Whether every running hub's index files were already rid of the rows when it answered.
    pub purged: bool,
    /// The folders on the hub's machine that may still hold the text, such as the copy made before an upgrade.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub still_in: Vec<String>,
    /// The database is damaged, which may hide some of what was asked for. Ask again after a repair.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub damaged: bool,
    /// The sessions that stay because they are damaged, as `USER HARNESS:ID`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
}

/// The headings of a preview's lists, in the CLI and the dashboard.
impl ForgetAnswer {
    pub const KEEPERS: &str = "These sessions keep some of the same rows until you forget them too:";
    pub const QUOTES: &str = "These rows may quote it, and stay unless you forget them too:";
    pub const RULES: &str = "These sharing rules stay in force:";
}

/// Names the copies that a `forget` or `redact` did not reach.
pub fn still_in_sentence(folders: &[String]) -> Option<String> {
    (!folders.is_empty())
        .then(|| format!("These copies on the hub's machine may still hold it: {}.", folders.join(", ")))
}

pub fn skipped_sentence(sessions: &[String]) -> Option<String> {
    let remedy = "Stop the hub, run `relic repair`, and forget again.";
    (!sessions.is_empty()).then(|| format!("These sessions are damaged, and stay: {}. {remedy}", sessions.join(", ")))
}

/// What a `forget` covers, in words: `2 sessions and 40 rows`.
pub fn forgotten_amount(sessions: u64, rows: u64, memory_files: u64) -> String {
    let (in_sessions, in_rows) = (counted(sessions, "session"), counted(rows, "row"));
    let in_files = counted(memory_files, "memory file");
    match (sessions, memory_files) {
        (0, 0) => in_rows,
        (_, 0) => format!("{in_sessions} and {in_rows}"),
        (0, _) => in_files,
        _ => format!("{in_sessions}, {in_rows} and {in_files}"),
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ForgottenSession {
    pub id: String,
    pub title: Option<String>,
    pub project: String,
    pub machine: String,
    pub ended: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ForgottenRow {
    pub id: RowId,
    pub session: String,
    /// The start of its text.
    pub excerpt: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ForgottenMemory {
    pub path: String,
    pub scope: MemoryScope,
    pub project: Option<String>,
    pub machine: String,
    pub versions: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct KeptRule {
    /// A project's name or folder, or a pattern.
    pub rule: String,
    pub sharing: Sharing,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Fork {
    pub session: String,
    pub copies: u64,
    /// One of the copies.
    pub row: RowId,
}

/// Applies the built-in rules and `patterns` to the caller's stored data. Without `apply` it only counts.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RedactRequest {
    pub patterns: Vec<String>,
    /// Kinds whose built-in rules are left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skip: Vec<String>,
    pub apply: bool,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct RedactAnswer {
    pub applied: bool,
    /// A version of a memory file counts as one.
    pub rows: u64,
    /// By kind, in rows, titles and names.
    pub secrets: BTreeMap<String, u64>,
    /// In a preview, where the first few of each kind are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<RedactExample>,
    /// Whether every running hub's index files were already rid of the old text when it answered.
    pub purged: bool,
    /// The folders on the hub's machine that may still hold the text, such as the copy made before an upgrade.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub still_in: Vec<String>,
    /// The database is damaged, which may hide some of what was asked for. Ask again after a repair.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub damaged: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RedactExample {
    pub kind: String,
    pub row: RowId,
    /// The text just before the secret, which is itself left out.
    pub after: String,
}
