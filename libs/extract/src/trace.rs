//! Where a session went, line by line: the folders that it entered, and the files that its tools named.
//!
//! Only an extractor that is [tracing](crate::Extractor::tracing) collects this.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use relic_proto::sync::NewRow;
use relic_proto::{Kind, label};

use crate::json::Json;
use crate::text;
use crate::tools::{absolute, shell};

/// The arguments by which tools name a file or a folder.
const PATH_KEYS: &[&str] = &[
    "file_path",
    "filePath",
    "absolute_path",
    "notebook_path",
    "filename",
    "path",
    "paths",
    "dir_path",
    "directory",
    "target_directory",
    "workdir",
    "working_directory",
    "cwd",
];

/// One of [`PATH_KEYS`] with its value, in a script that calls tools.
static SCRIPTED_PATH: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(r#"\b(?:{})["']?\s*:\s*(?:"([^"\n]+)"|'([^'\n]+)'|`([^`\n]+)`)"#, PATH_KEYS.join("|"));
    Regex::new(&pattern).expect("a valid pattern")
});

#[derive(Debug, Default)]
pub struct Trace {
    /// One for each line.
    pub steps: Vec<Step>,
    /// Other sessions whose conversation this one took over, besides its parent.
    pub origins: Vec<String>,
    /// Each worktree that the harness made, and the folder that it was made from.
    pub worktrees: Vec<(String, String)>,
    /// The working folder after the last step.
    cwd: Option<String>,
    /// Of the line that is being read.
    paths: Vec<String>,
}

#[derive(Debug)]
pub struct Step {
    /// Where the line begins, counted from the start of the read.
    pub offset: u64,
    /// The line's time, or else the latest before it.
    pub time: Option<Timestamp>,
    pub paths: Vec<String>,
}

impl Trace {
    pub fn visit(&mut self, path: &str, cwd: Option<&str>) {
        self.paths.push(text::path(&absolute(path.strip_prefix("file://").unwrap_or(path), cwd)));
    }

    /// Visits the paths among a tool's arguments.
    pub fn visit_arguments(&mut self, arguments: &Json, cwd: Option<&str>) {
        let values = PATH_KEYS.iter().flat_map(|key| arguments.get(key).blocks());
        values.filter_map(Json::as_str).for_each(|path| self.visit(path, cwd));
    }

    /// Visits the paths that a script gives to the tools that it calls.
    pub fn visit_script(&mut self, script: &str, cwd: Option<&str>) {
        for found in SCRIPTED_PATH.captures_iter(script) {
            found.iter().skip(1).flatten().for_each(|path| self.visit(path.as_str(), cwd));
        }
    }

    /// Visits the files of a row, and the folders that its shell command changes into.
    pub(crate) fn visit_row(&mut self, row: &NewRow, cwd: Option<&str>) {
        self.paths.extend_from_slice(&row.files);
        // A call that has no wording of its own lists its arguments a line each, or is its only argument.
        if row.kind == Kind::ToolCall && row.label.is_none() {
            let named = row.text.lines().filter_map(|line| line.split_once(": "));
            named.filter(|(key, _)| PATH_KEYS.contains(key)).for_each(|(_, path)| self.visit(path, cwd));
            if ["/", "~/", "../"].iter().any(|start| row.text.starts_with(start)) && !row.text.contains('\n') {
                self.visit(&row.text, cwd);
            }
        }
        let script = match (row.kind, row.label.as_deref()) {
            (Kind::ToolCall, Some(label::SHELL)) => Some(row.text.as_str()),
            (Kind::Meta, Some(label::COMMAND)) => row.text.strip_prefix("! "),
            _ => row.activity.as_ref().and_then(|activity| activity.commands.as_deref()),
        };
        let mut cwd = cwd.map(str::to_owned);
        for words in script.map(shell::commands).unwrap_or_default() {
            if let [program, .., folder] = words.as_slice()
                && matches!(program.as_str(), "cd" | "pushd")
            {
                self.visit(folder, cwd.as_deref());
                cwd = self.paths.last().cloned();
            }
        }
    }

    pub fn note_origin(&mut self, session: Option<&str>) {
        let new = session.map(text::name).filter(|session| !self.origins.contains(session));
        self.origins.extend(new);
    }

    pub(crate) fn end_line(&mut self, offset: u64, time: Option<Timestamp>, cwd: Option<&str>) {
        if self.cwd.as_deref() != cwd {
            self.cwd = cwd.map(str::to_owned);
            self.paths.extend(self.cwd.clone());
        }
        self.steps.push(Step { offset, time, paths: std::mem::take(&mut self.paths) });
    }
}
