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

/// Takes a session's rows in order, and moves each result beside its call. A result without a call stays in its place.
///
/// Some providers number their calls afresh in every reply, so a result belongs to the nearest call before it that
/// has its id. A result with a uuid and no such call belongs to the next one.
pub fn with_results<T>(rows: Vec<T>, link: impl Fn(&T) -> Link<'_>) -> Vec<(T, Vec<T>)> {
    let (mut calls, mut early_results) = (HashMap::new(), HashMap::new());
    let mut call_of = vec![None; rows.len()];
    for (position, row) in rows.iter().map(link).enumerate() {
        match (row.kind, row.call_id) {
            (Kind::ToolCall, Some(id)) => {
                calls.insert(id, position);
                if let Some(early) = early_results.remove(id) {
                    call_of[early] = Some(position);
                }
            }
            (Kind::ToolResult, Some(id)) if calls.contains_key(id) => call_of[position] = Some(calls[id]),
            (Kind::ToolResult, Some(id)) if row.has_uuid => _ = early_results.entry(id).or_insert(position),
            _ => {}
        }
    }
    let mut places: Vec<(Option<T>, Vec<T>)> = rows.iter().map(|_| (None, Vec::new())).collect();
    for (position, row) in rows.into_iter().enumerate() {
        match call_of[position] {
            Some(call) => places[call].1.push(row),
            None => places[position].0 = Some(row),
        }
    }
    places.into_iter().filter_map(|(row, results)| Some((row?, results))).collect()
}

impl crate::api::RowHead {
    pub fn link(&self) -> Link<'_> {
        Link { kind: self.kind, call_id: self.call_id.as_deref(), has_uuid: self.uuid.is_some() }
    }
}
