//! Finds and removes secrets in text, leaving `[REDACTED:kind]`.
//!
//! One Aho-Corasick pass finds the rules' keywords, and each rule then reads only the text near its hits. The
//! built-in rules take linear time on any text, and allocate nothing until they find something.

mod assignment;
mod command;
mod examples;
mod http;
mod judge;
mod marker;
mod name;
mod private_key;
mod rules;
mod scan;
#[cfg(test)]
mod tests;
mod text;
mod token;

use std::collections::BTreeMap;
use std::ops::Range;

use regex::Regex;
use relic_proto::sync::{Chunk, SessionPart};
use serde_json::Value;

pub use crate::examples::{Example, examples};
pub use crate::marker::{around_markers, contains_marker, marker};

/// Raised when the rules change: the hub then applies them again to its stored rows.
pub const RULES_VERSION: u32 = 1;

/// The kind of whatever a user's own pattern finds.
pub const CUSTOM_KIND: &str = "custom";

/// A marker can give its neighbour the word boundary that it lacked, so changed text is read again. The cap keeps
/// the time linear for a user's pattern that uncovers one more match each time.
const MAX_PASSES: usize = 8;

#[derive(Debug, thiserror::Error)]
#[error("the redaction pattern `{pattern}` can't be used: {reason}")]
pub struct BadPattern {
    pub pattern: String,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub kind: &'static str,
    /// In bytes, on character boundaries.
    pub range: Range<usize>,
}

/// How many secrets of each kind were removed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tally(pub BTreeMap<&'static str, u64>);

impl Tally {
    pub fn merge(&mut self, other: &Tally) {
        for (kind, count) in &other.0 {
            *self.0.entry(kind).or_default() += count;
        }
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }
}

/// The built-in rules, and a user's own patterns. The default has only the former.
#[derive(Debug, Clone, Default)]
pub struct Redactor {
    user_patterns: Vec<Regex>,
}

impl Redactor {
    /// A pattern removes its whole match, or only its group named `secret` when that takes part.
    pub fn new(user_patterns: &[String]) -> Result<Self, BadPattern> {
        let user_patterns = user_patterns.iter().map(|pattern| compile(pattern)).collect::<Result<_, _>>()?;
        Ok(Self { user_patterns })
    }

    /// The secrets in `text`: sorted, and overlapping neither each other nor a marker.
    pub fn find(&self, text: &str) -> Vec<Finding> {
        scan::find(text, &self.user_patterns)
    }

    /// Replaces each secret with a marker. True when the text changed.
    pub fn redact(&self, text: &mut String, tally: &mut Tally) -> bool {
        for pass in 0..MAX_PASSES {
            let findings = self.find(text);
            if findings.is_empty() {
                return pass > 0;
            }
            for finding in &findings {
                *tally.0.entry(finding.kind).or_default() += 1;
            }
            *text = marker::replace(text, &findings);
        }
        true
    }

    /// Redacts a chunk's sessions and carried state, and notes which rules did it.
    pub fn redact_chunk(&self, chunk: &mut Chunk, tally: &mut Tally) {
        chunk.sessions.iter_mut().for_each(|part| self.redact_part(part, tally));
        if self.state_holds_secret(&chunk.end.state) {
            chunk.end.state.clear();
        }
        chunk.redaction.rules = RULES_VERSION;
    }

    /// Carried state, lines of JSON, repeats folder and branch names. Edited, it could give wrong rows; left out, it
    /// only makes the file be read from its start when it next changes.
    pub fn state_holds_secret(&self, state: &str) -> bool {
        state.lines().any(|line| serde_json::from_str(line).is_ok_and(|value| self.holds_secret(&value)))
    }

    fn holds_secret(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => !self.find(text).is_empty(),
            Value::Array(items) => items.iter().any(|item| self.holds_secret(item)),
            Value::Object(fields) => fields.values().any(|field| self.holds_secret(field)),
            _ => false,
        }
    }

    /// Redacts every free-text field. Ids stay, since the hub joins on them.
    pub fn redact_part(&self, part: &mut SessionPart, tally: &mut Tally) {
        for text in [&mut part.title, &mut part.cwd, &mut part.branch].into_iter().flatten() {
            self.redact(text, tally);
        }
        if let Some(project) = &mut part.project {
            for text in std::iter::once(&mut project.name).chain(&mut project.root) {
                self.redact(text, tally);
            }
        }
        for text in part.rows.iter_mut().flat_map(|row| row.texts_mut()) {
            self.redact(text, tally);
        }
    }
}

fn compile(pattern: &str) -> Result<Regex, BadPattern> {
    let refuse = |reason: String| BadPattern { pattern: pattern.to_owned(), reason };
    let regex = Regex::new(pattern).map_err(|error| refuse(error.to_string()))?;
    // Besides the empty text, a word shows up patterns such as `\b`, which are empty only beside something.
    if ["", "a a"].iter().any(|probe| regex.find_iter(probe).any(|found| found.is_empty())) {
        return Err(refuse("it matches the empty string".to_owned()));
    }
    Ok(regex)
}
