//! What a tool call does and how it went, in terms that are the same for every harness.

use serde::{Deserialize, Serialize};

use crate::ids::Key;
use crate::label;

crate::named_enum! {
    /// What a tool call does. A result has the action of its tool.
    #[derive(Default)]
    Action {
        /// Runs the command in its text. A last line that starts with `# ` describes the command.
        Shell = "shell",
        /// Runs code that calls other tools, and may succeed although a command in it failed.
        Script = "script",
        /// Fetches more output of a command that is still running.
        Poll = "poll",
        /// Changes its `files`. Its text is each path followed by diff lines.
        Edit = "edit",
        Read = "read",
        /// Reads a web page. Its result is Markdown.
        Fetch = "fetch",
        /// Starts a subagent. Its result is the subagent's report, in Markdown.
        Subagent = "subagent",
        /// Sets the to-do list, as lines that start with `[pending]`, `[in_progress]` or `[completed]`.
        Plan = "plan",
        #[default]
        Other = "other",
    }
    open = true
}

impl Action {
    /// The label that a call with this action has.
    pub fn label(self) -> Option<&'static str> {
        match self {
            Self::Shell => Some(label::SHELL),
            Self::Edit => Some(label::EDIT),
            _ => None,
        }
    }

    /// Whether its results hold the output of commands.
    pub fn runs_commands(self) -> bool {
        matches!(self, Self::Shell | Self::Script | Self::Poll)
    }
}

/// The facts of one tool call or result. Whether a result failed is its row's `is_error`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    pub action: Action,
    /// The shell commands inside a script, one after another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commands: Option<String>,
    /// A result that has it says that its command is still running. A poll names that command by the same key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<Key>,
    /// Unset where the harness does not tell it, which is usual for a success.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The call failed because it was never run, or because the person stopped it.
    #[serde(skip_serializing_if = "crate::sync::is_false")]
    pub refused: bool,
}
