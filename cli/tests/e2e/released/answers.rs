//! A hub's answers, recorded so that another hub's can be held against them. The other may add fields.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::team::{ANSWER, CODEX_PROMPT, ERROR, PROMPT, SHOP, Team};
use crate::support::{column, encode};

/// These fields tell of the request, the running process, the ranking or the wording, and not of what is stored.
const UNSTORED: &[&str] = &[
    "took_ms",
    "next_cursor",
    "last_used",
    "last_push",
    "refused",
    "rate",
    "prices_as_of",
    "score",
    "likeness",
    "notes",
];

/// The answers by viewer and path.
pub struct Answers(BTreeMap<String, Value>);

impl Answers {
    /// Records all that the admin and a teammate can read.
    pub fn of(team: &Team) -> Self {
        team.wait_for_indexes();
        let mut answers = BTreeMap::new();
        for (viewer, token) in [("admin", &team.hub.token), ("teammate", &team.reader_token)] {
            let get = |path: &str| team.hub.get_as(Some(token), path).ok();
            for path in paths(get) {
                answers.insert(format!("{viewer} {path}"), stored_part(&path, get(&path)));
            }
        }
        // The log grows at its start, by an export for one, so its entries are numbered from the oldest.
        let audit = team.hub.all_pages("/audit", "entries");
        for (number, entry) in audit.as_array().unwrap().iter().rev().enumerate() {
            answers.insert(format!("admin /audit {number}"), entry.clone());
        }
        Self(answers)
    }

    #[track_caller]
    pub fn assert_given_by(&self, team: &Team) {
        assert_holds(&json!(self.0), &json!(Self::of(team).0));
    }
}

fn paths(get: impl Fn(&str) -> Value) -> Vec<String> {
    let lists =
        ["/status", "/sessions", "/projects", "/tokens", "/memory?content=true", "/tail?limit=200", "/usage/tools"];
    let mut paths = lists.map(str::to_owned).to_vec();
    paths.extend(["day", "model", "project", "machine", "user", "session"].map(|by| format!("/usage?by={by}")));
    for query in ["heron", "ฐานข้อมูล", "数据库", "quokka", "egret", "walrus", "pool kind:text", "heron harness:codex"]
    {
        paths.push(format!("/search?mode=keyword&limit=200&q={}", encode(query)));
    }
    paths.extend([
        "/search?mode=semantic&limit=1&q=automobile".to_owned(),
        "/facets?q=heron".to_owned(),
        "/blame?path=src/db.rs".to_owned(),
        format!("/fix?error={}", encode(ERROR)),
        format!("/brief?project={SHOP}"),
    ]);
    for session in column(&get("/sessions")["sessions"], "id") {
        paths.extend(["", "/tree", "/recap", "/handoff", "/resume"].map(|part| format!("/sessions/{session}{part}")));
    }
    for call in column(&get("/tail?kind=tool_call")["rows"], "id") {
        paths.push(format!("/rows/{call}?context=1"));
    }
    for file in column(&get("/memory")["files"], "id") {
        paths.extend(["/versions", "/diff"].map(|part| format!("/memory/{file}{part}")));
        let versions = column(&get(&format!("/memory/{file}/versions"))["versions"], "id");
        paths.extend(versions.iter().map(|version| format!("/memory/{version}")));
    }
    paths
}

fn stored_part(path: &str, mut answer: Value) -> Value {
    remove_fields(&mut answer, UNSTORED);
    if path == "/status" {
        remove_fields(&mut answer, &["version"]);
    }
    if let Some(hits) = answer.get_mut("hits").and_then(Value::as_array_mut) {
        hits.sort_by_key(|hit| hit["id"].to_string());
    }
    // A handoff or a brief may be worded anew, but must quote what it did.
    if let Some(text) = answer["text"].as_str() {
        let facts = [PROMPT, ANSWER, CODEX_PROMPT, ERROR, "Pool work", "src/db.rs", "cargo build", "make test"];
        let quoted = facts.into_iter().filter(|fact| text.contains(fact));
        answer["text"] = quoted.map(|fact| (fact, true)).collect();
        remove_fields(&mut answer, &["tokens"]);
    }
    answer
}

/// Removes the fields with these names, at any depth.
pub fn remove_fields(value: &mut Value, names: &[&str]) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, _| !names.contains(&name.as_str()));
            fields.values_mut().for_each(|field| remove_fields(field, names));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| remove_fields(item, names)),
        _ => {}
    }
}

#[track_caller]
pub fn assert_holds(released: &Value, today: &Value) {
    let found = differences("", released, today);
    assert!(
        found.is_empty(),
        "{} differences from the release:\n{}",
        found.len(),
        found[..found.len().min(30)].join("\n")
    );
}

fn differences(path: &str, released: &Value, today: &Value) -> Vec<String> {
    match (released, today) {
        (Value::Object(released), Value::Object(today)) => (released.iter())
            .flat_map(|(name, value)| match today.get(name) {
                Some(other) => differences(&format!("{path}.{name}"), value, other),
                None => vec![format!("{path}.{name} is gone")],
            })
            .collect(),
        (Value::Array(released), Value::Array(today)) if released.len() == today.len() => (0..released.len())
            .flat_map(|index| differences(&format!("{path}[{index}]"), &released[index], &today[index]))
            .collect(),
        // A sum of costs depends on its order in the last digits.
        _ if released.as_f64().zip(today.as_f64()).is_some_and(|(left, right)| (left - right).abs() < 1e-9) => {
            Vec::new()
        }
        _ if released == today => Vec::new(),
        _ => vec![format!("{path} was {:.300} and is {:.300}", released.to_string(), today.to_string())],
    }
}

#[test]
fn an_answer_may_gain_a_field_and_may_change_in_no_other_way() {
    let against = |today: Value| differences("", &json!({"rows": [{"seq": 1, "tool": null}]}), &today);
    assert_eq!(against(json!({"rows": [{"seq": 1, "tool": null, "exit": 0}], "more": false})), [""; 0]);
    assert_eq!(against(json!({"rows": [{"seq": 1}]})), [".rows[0].tool is gone"]);
    assert_eq!(against(json!({"rows": [{"seq": 2, "tool": null}]})), [".rows[0].seq was 1 and is 2"]);
    assert_eq!(against(json!({"rows": []})).len(), 1);
    assert_eq!(against(json!({"rows": [{"seq": 1, "tool": null}, {"seq": 1, "tool": null}]})).len(), 1);
}
