//! The words of a recap. The CLI, the MCP tools, the dashboard, the handoff and the brief each lay them out their own way.

use crate::Kind;
use crate::api::{Ending, Excerpt, Failure, Recap, RowHead};
use crate::numbers::counted;

pub const ASKED: &str = "Asked";
pub const LAST_ASKED: &str = "Last asked";
pub const FILES: &str = "Files changed";
pub const FAILURES: &str = "Commands that failed";
pub const SUMMARY: &str = "The harness's last summary";
pub const PLAN: &str = "To-do list";
pub const LAST_ANSWER: &str = "Last answer";
pub const STOPPED_AT: &str = "Stopped at";
/// Introduces a failure's variant.
pub const VARIANT: &str = "but this did";

impl Ending {
    /// Completes "Ended …".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Answered => "with an answer",
            Self::Unanswered => "on a prompt that got no answer",
            Self::MidTurn => "in the middle of a turn, or still running",
            Self::Interrupted => "interrupted by the user",
            Self::ApiError => "on an API error",
            Self::Unknown => "not recorded",
            Self::Unlisted(name) => name.as_str(),
        }
    }
}

impl Failure {
    pub fn outcome(&self) -> &'static str {
        match (&self.passed, &self.variant) {
            (Some(_), _) => "passed later",
            (None, Some(_)) => "never passed as it was",
            (None, None) => "never passed",
        }
    }

    /// Whether the command, or a variant of it, passed later.
    pub fn is_mended(&self) -> bool {
        self.passed.is_some() || self.variant.is_some()
    }

    /// ` 3 times`, or nothing for a single attempt.
    pub fn times(&self) -> String {
        if self.attempts > 1 { format!(" {} times", self.attempts) } else { String::new() }
    }
}

impl Recap {
    /// The summary and the to-do list, where it has them, with their headings.
    pub fn notes(&self) -> impl Iterator<Item = (&'static str, &Excerpt)> {
        let notes = [(SUMMARY, &self.summary), (PLAN, &self.plan)];
        notes.into_iter().filter_map(|(heading, note)| Some((heading, note.as_ref()?)))
    }
}

impl RowHead {
    /// `user`, `Bash call`, `compaction`. `name` makes a name from the transcript fit to show.
    pub fn what(&self, name: fn(&str) -> String) -> String {
        match (self.kind, &self.tool, &self.label) {
            (Kind::Text, ..) => self.role.to_string(),
            (Kind::ToolCall, Some(tool), _) => format!("{} call", name(tool)),
            (Kind::ToolResult, Some(tool), _) => format!("{} result", name(tool)),
            (Kind::Meta, _, Some(label)) => name(label),
            (kind, ..) => kind.to_string(),
        }
    }
}

/// `3 files left out`. Unset when none were.
pub fn left_out(count: impl Into<u64>, noun: &str) -> Option<String> {
    Some(count.into()).filter(|&count| count > 0).map(|count| format!("{} left out", counted(count, noun)))
}
