//! Transcripts that descend from others.

use serde_json::{Value, json};

use crate::support::{Transcript, uuid};

pub fn claude(number: u32, cwd: &str) -> Transcript {
    Transcript::claude(&uuid(number)).cwd(cwd).clone()
}

/// A Codex thread whose header also has `fields`.
pub fn codex_with(number: u32, cwd: &str, mut fields: Value) -> Transcript {
    let time = "2026-01-15T10:00:00Z";
    (fields["id"], fields["cwd"], fields["timestamp"]) = (uuid(number).into(), cwd.into(), time.into());
    let mut thread = Transcript::codex(&uuid(number));
    thread.cwd(cwd).line(json!({"timestamp": time, "type": "session_meta", "payload": fields}));
    thread
}

pub fn codex_child(number: u32, parent: u32, cwd: &str) -> Transcript {
    codex_with(number, cwd, json!({"source": {"subagent": {"thread_spawn": {"parent_thread_id": uuid(parent)}}}}))
}

/// As `claude --fork-session` writes one: the same records under a new session and folder, naming no original.
/// Its own turns come a day later.
pub fn unmarked_fork(original: &Transcript, number: u32, cwd: &str) -> Transcript {
    let mut fork = claude(number, cwd);
    for line in &original.lines {
        let mut record: Value = serde_json::from_str(line).unwrap();
        (record["sessionId"], record["cwd"]) = (uuid(number).into(), cwd.into());
        fork.line(record);
    }
    fork.at("2026-01-16T10:00:00Z").clone()
}

/// As the Agent SDK writes one: each record has a new uuid, and names the one that it copies.
pub fn marked_fork(original: &Transcript, number: u32, cwd: &str) -> Transcript {
    let mut fork = unmarked_fork(original, number, cwd);
    for (line, index) in fork.lines.iter_mut().zip(0..) {
        let mut record: Value = serde_json::from_str(line).unwrap();
        record["forkedFrom"] = json!({"sessionId": original.id, "messageUuid": record["uuid"]});
        record["uuid"] = uuid(number * 1000 + index).into();
        *line = record.to_string();
    }
    fork
}
