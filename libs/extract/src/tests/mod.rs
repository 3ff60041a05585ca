//! Small fixtures, each read through the public API.

mod authors;
mod claude;
mod code_mode;
mod codex;
mod damage;
mod fuzz;
mod long;
mod pieces;
mod samples;

use std::collections::BTreeMap;

use jiff::Timestamp;
use relic_proto::sync::{NewRow, Reply, SessionPart};
use serde_json::{Value, json};

use crate::{Extracted, Extractor, Format, Spill};

const SESSION: &str = "11111111-1111-4111-8111-111111111111";
const THREAD: &str = "019e0000-0000-7000-8000-000000000001";
const FALLBACK: Timestamp = Timestamp::constant(1_700_000_000, 0);

fn main_file(session: &str) -> Format {
    Format::ClaudeTranscript { session: Some(session.to_owned()), agent: None }
}

fn rollout(thread: &str) -> Format {
    Format::CodexRollout { file_stem: format!("rollout-2026-05-01T10-00-00-{thread}") }
}

fn jsonl(lines: &[Value]) -> Vec<u8> {
    lines.iter().flat_map(|line| format!("{line}\n").into_bytes()).collect()
}

fn spill(name: &str) -> Option<Spill> {
    (name == "kept.txt").then(|| Spill { text: "the whole output".to_owned(), truncated: true })
}

fn extract(format: Format, mut bytes: &[u8]) -> Extracted {
    Extractor::new(format, FALLBACK).read(&mut bytes, usize::MAX, &mut spill).unwrap()
}

fn part(format: Format, lines: &[Value]) -> SessionPart {
    let mut extracted = extract(format, &jsonl(lines));
    assert_eq!((extracted.sessions.len(), &extracted.problems), (1, &Vec::new()));
    extracted.sessions.remove(0)
}

/// `kind/role label tool error files: text`
fn show(row: &NewRow) -> String {
    let error = row.is_error.map(|failed| if failed { "failed" } else { "ok" }.to_owned());
    let details = [&row.label, &row.tool, &error].into_iter().flatten().chain(&row.files);
    format!("{}/{}{}: {}", row.kind, row.role, details.flat_map(|detail| [" ", detail]).collect::<String>(), row.text)
}

#[track_caller]
fn check(format: Format, lines: &[Value], expected: &[&str]) -> SessionPart {
    let part = part(format, lines);
    assert_eq!(part.rows.iter().map(show).collect::<Vec<_>>(), expected);
    part
}

/// One reply for each key, as the hub chooses it.
fn distinct<'a>(parts: impl IntoIterator<Item = &'a SessionPart>) -> Vec<&'a Reply> {
    let mut replies = BTreeMap::new();
    for reply in parts.into_iter().flat_map(|part| &part.replies) {
        let kept: &mut &Reply = replies.entry(reply.key).or_insert(reply);
        if reply.output >= kept.output {
            *kept = reply;
        }
    }
    replies.into_values().collect()
}

/// Input, output, cache reads, cache writes.
fn totals<'a>(parts: impl IntoIterator<Item = &'a SessionPart>) -> [u64; 4] {
    distinct(parts).iter().fold([0; 4], |[input, output, read, write], reply| {
        let written = reply.cache_write_5m + reply.cache_write_1h;
        [input + reply.input, output + reply.output, read + reply.cache_read, write + written]
    })
}

fn with(mut line: Value, fields: Value) -> Value {
    line.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    line
}

fn line(kind: &str, uuid: &str, fields: Value) -> Value {
    let envelope =
        json!({"type": kind, "uuid": uuid, "sessionId": SESSION, "cwd": "/shop", "timestamp": "2026-05-01T10:00:00Z"});
    with(envelope, fields)
}

fn user(uuid: &str, content: impl Into<Value>) -> Value {
    line("user", uuid, json!({"message": {"role": "user", "content": content.into()}}))
}

fn envelope(second: u32, kind: &str, payload: Value) -> Value {
    json!({"timestamp": format!("2026-05-01T10:00:{second:02}Z"), "type": kind, "payload": payload})
}

fn message(second: u32, role: &str, text: &str) -> Value {
    envelope(second, "response_item", json!({"type": "message", "role": role, "content": [{"text": text}]}))
}
