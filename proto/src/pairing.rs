//! Pairs tool results with their calls.

use std::collections::HashMap;

use crate::Kind;

/// What pairing needs to know of a row.
#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub kind: Kind,
    pub call_id: Option<&'a str>,
    /// A harness that links its lines by uuid sometimes writes a result before its call.
    pub has_uuid: bool,
}

/// For each of a session's rows, given in order, the position of the call that it answers.
///
/// Some providers number their calls afresh in every reply, so a result belongs to the nearest call before it that
/// has its id. A result with a uuid and no such call belongs to the next one.
pub fn calls_answered<'a>(rows: impl IntoIterator<Item = Link<'a>>) -> Vec<Option<usize>> {
    let (mut calls, mut early_results) = (HashMap::new(), HashMap::new());
    let mut answered = Vec::new();
    for (position, row) in rows.into_iter().enumerate() {
        answered.push(None);
        match (row.kind, row.call_id) {
            (Kind::ToolCall, Some(id)) => {
                calls.insert(id, position);
                if let Some(early) = early_results.remove(id) {
                    answered[early] = Some(position);
                }
            }
            (Kind::ToolResult, Some(id)) if calls.contains_key(id) => answered[position] = Some(calls[id]),
            (Kind::ToolResult, Some(id)) if row.has_uuid => _ = early_results.entry(id).or_insert(position),
            _ => {}
        }
    }
    answered
}

impl crate::api::RowHead {
    pub fn link(&self) -> Link<'_> {
        Link { kind: self.kind, call_id: self.call_id.as_deref(), has_uuid: self.uuid.is_some() }
    }
}
