//! What the keyword index and the vector index have in common.

use std::collections::HashSet;

use jiff::Timestamp;

use crate::ids::{Key, RowId};
use crate::{Harness, Kind, Role};

/// The last entry of the change log that an index has applied.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LogPosition {
    pub id: u64,
    pub nonce: u64,
}

/// A row as the indexes take it. Neither stores its text.
#[derive(Debug, Clone, Copy)]
pub struct Document<'a> {
    pub id: RowId,
    /// Rows with the same origin are copies of one another, and fold into one hit.
    pub origin: Key,
    /// A small number that stands for whatever decides who may see the row.
    pub place: u32,
    pub kind: Kind,
    pub role: Role,
    pub harness: Harness,
    pub tool: Option<&'a str>,
    pub model: Option<&'a str>,
    pub label: Option<&'a str>,
    pub is_error: bool,
    pub timestamp: Timestamp,
    pub text: &'a str,
    pub files: &'a [String],
}

impl Document<'_> {
    /// The last component of each of its files' paths.
    pub fn file_names(&self) -> impl Iterator<Item = &str> {
        self.files.iter().filter_map(|path| path.rsplit(['/', '\\']).find(|name| !name.is_empty()))
    }
}

/// Which rows a search may return. An empty list allows any value, except for `places`.
#[derive(Debug, Default, Clone)]
pub struct Filter {
    /// Access: only rows in these places. Empty matches nothing.
    pub places: Vec<u32>,
    pub sessions: Option<HashSet<Key>>,
    pub kinds: Vec<Kind>,
    pub roles: Vec<Role>,
    pub harnesses: Vec<Harness>,
    /// Upper and lower case are the same.
    pub tools: Vec<String>,
    pub models: Vec<String>,
    pub labels: Vec<String>,
    pub only_errors: bool,
    /// Rows with a file whose last path component is this.
    pub file_name: Option<String>,
    pub since: Option<Timestamp>,
    /// Exclusive.
    pub until: Option<Timestamp>,
}
