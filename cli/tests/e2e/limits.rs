//! Past each limit the refusal is clear, and the hub's memory stays within its budget.

mod large_rows;
mod queries;
mod uploads;

use std::io::Write;
use std::thread;

use relic_proto::limits::{BATCH_UNPACKED_BYTES, NAME_BYTES, TEXT_BYTES, TOOL_RESULT_BYTES};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Answer, TestHub, assert_contains, column, eventually};

const MIB: usize = 1 << 20;
const HUB_BUDGET_BYTES: usize = 1_000_000_000;
const BATCH: &str = "/sync/v1/batch";
const OPENING: &str = r#"{"machine":{"id":"m","name":"m"},"chunks":["#;

/// The peak so far, less the mapped files that are resident now.
#[track_caller]
fn assert_within_budget(hub: &TestHub, after: &str) {
    let Ok(status) = std::fs::read_to_string(format!("/proc/{}/status", hub.process.id())) else {
        let _ = writeln!(std::io::stderr(), "skipped a check of the hub's memory, which needs Linux");
        return;
    };
    let field = |name| status.split_once(name).unwrap().1.split_whitespace().next().unwrap().parse::<usize>().unwrap();
    let kibibytes = field("VmHWM:") - field("RssFile:");
    println!("the hub's peak after {after}: {} MB", kibibytes * 1024 / 1_000_000);
    assert!(kibibytes * 1024 < HUB_BUDGET_BYTES, "after {after}");
}

fn pack(text: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::bulk::compress(text.as_ref(), 1).unwrap()
}

/// A frame of spaces that does not say its size, and asks for a window of 2^`window_log` bytes.
fn frame_of_spaces(mebibytes: usize, window_log: u8) -> Vec<u8> {
    const RUN_BYTES: u32 = 128 << 10;
    let run = |is_last: bool| [&(RUN_BYTES << 3 | 0b010 | u32::from(is_last)).to_le_bytes()[..3], b" "].concat();
    let header = vec![0x28, 0xb5, 0x2f, 0xfd, 0, (window_log - 10) << 3];
    [header, run(false).repeat(mebibytes * MIB / RUN_BYTES as usize - 1), run(true)].concat()
}

/// It obeys a 429.
fn send(hub: &TestHub, token: &str, path: &str, body: &[u8]) -> Answer {
    let attempt = || Answer::of(hub.request(Method::POST, path, Some(token)).body(body.to_vec()));
    eventually("the hub to have room", || Some(attempt()).filter(|answer| answer.status != 429))
}

/// `times` from each token, all at once.
fn send_together(hub: &TestHub, tokens: &[String], times: usize, path: &str, body: &[u8]) -> Vec<Answer> {
    thread::scope(|scope| {
        let tokens = tokens.iter().cycle().take(tokens.len() * times);
        let senders: Vec<_> = tokens.map(|token| scope.spawn(move || send(hub, token, path, body))).collect();
        senders.into_iter().map(|sender| sender.join().unwrap()).collect()
    })
}

fn four_users(hub: &TestHub) -> [String; 4] {
    ["bob", "cyd", "dee", "eve"].map(|user| hub.token_for(user, "read,push"))
}

fn row(number: usize, kind: &str, text: &str) -> Value {
    let key = format!("{number:016x}");
    json!({"key": key, "origin": key, "seq": number, "kind": kind, "role": "assistant", "text": text,
           "timestamp": "2026-01-01T00:00:00Z"})
}

fn chunk(session: &str, rows: &[Value]) -> Value {
    json!({
        "source": session, "harness": "claude", "restart": true, "expected": {"generation": 0, "offset": 0},
        "end": {"offset": 100, "fingerprint": "f", "extractor": 1, "state": "{}"},
        "redaction": {"off": true}, "sessions": [{"id": session, "rows": rows}],
    })
}

fn batch(chunks: &[Value]) -> String {
    format!("{OPENING}{}]}}", chunks.iter().map(Value::to_string).collect::<Vec<_>>().join(","))
}

/// `json` with each `"*"` replaced. The serialiser is slow in a debug build.
fn filled(json: &str, filling: &str) -> Vec<u8> {
    pack(json.replace(r#""*""#, filling))
}

#[test]
fn bodies_that_swell_are_refused_in_bounded_memory() {
    let hub = TestHub::start();
    let tokens = four_users(&hub);
    assert_within_budget(&hub, "its start");
    zstd_bombs(&hub, &tokens);
    json_that_swells(&hub, &tokens);
    oversized_fields(&hub);
    the_largest_batches(&hub, &tokens);
}

fn zstd_bombs(hub: &TestHub, tokens: &[String]) {
    let bombs = [
        frame_of_spaces(100_000, 17),
        frame_of_spaces(4000, 30),
        frame_of_spaces(1, 17).repeat(10_000),
        [pack(batch(&[])), frame_of_spaces(BATCH_UNPACKED_BYTES / MIB, 17)].concat(),
    ];
    for bomb in &bombs {
        for answer in send_together(hub, tokens, 2, BATCH, bomb) {
            assert_contains(&answer.error(413), "unpacks to more than 64 MiB");
        }
    }
    for path in ["/sync/v1/hello", "/sync/v1/withhold", "/mcp", "/forget", "/sharing"] {
        for answer in send_together(hub, tokens, 8, path, &bombs[1]) {
            assert_contains(&answer.error(413), "unpacks to more than 8 MiB");
        }
    }
    assert_contains(&send(hub, &hub.token, "/sync/v1/memory", &bombs[0]).error(413), "64 MiB");
    assert_contains(&send(hub, &hub.token, BATCH, &frame_of_spaces(1, 41)).error(400), "not valid zstd");
    // Within the limits, neither a large window nor many frames cost anything.
    send(hub, &hub.token, BATCH, &[pack(batch(&[])), frame_of_spaces(1, 30), pack("").repeat(100_000)].concat()).ok();
    assert_within_budget(hub, "zstd bombs");
}

fn json_that_swells(hub: &TestHub, tokens: &[String]) {
    let many = |item: &str| format!("{}{item}", format!("{item},").repeat(60 * MIB / (item.len() + 1)));
    let with = |pointer: &str| {
        let mut chunk = chunk("s", &[row(1, "text", "a")]);
        chunk["sessions"][0]["rows"][0]["files"] = Value::Null;
        *chunk.pointer_mut(pointer).unwrap() = json!(["*"]);
        batch(&[chunk])
    };
    let swelling = [
        filled(&batch(&[json!("*")]), &many(&chunk("s", &[]).to_string())),
        filled(&with("/sessions"), &many(r#"[""]"#)),
        filled(&with("/sessions/0/rows"), &many(&row(1, "text", "").to_string())),
        filled(&with("/sessions/0/rows/0/files"), &many(r#""""#)),
    ];
    for body in &swelling {
        assert!(body.len() < MIB);
        assert_contains(&send(hub, &tokens[0], BATCH, body).error(413), "too many values");
    }
    let zeros = format!("[{}0]", "0,".repeat(3 * MIB));
    for answer in send_together(hub, tokens, 2, "/mcp", &pack(&zeros)) {
        assert_contains(&answer.error(413), "too many values");
    }

    let nested = |depth| format!(r#"{OPENING}],"a_later_field":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    send(hub, &hub.token, BATCH, &pack(nested(63))).ok();
    for (path, depth) in [(BATCH, 64), (BATCH, 20 * MIB), ("/mcp", MIB)] {
        assert_contains(&send(hub, &hub.token, path, &pack(nested(depth))).error(400), "nested more than 64 deep");
    }

    // The hub reads an older agent's carried state, which is JSON in a string, to redact it.
    let mut older = chunk("older", &[]);
    (older["end"]["state"], older["redaction"]) = (json!("*"), json!({}));
    let body = filled(&batch(&[older]), &format!(r#""[{}]""#, many("0")));
    assert_contains(&send(hub, &hub.token, BATCH, &body).ok().to_string(), "carried state is longer than");

    // Nor does an answer swell: with a quoted value, or with a long state for each conflict.
    let mut mistyped = chunk("mistyped", &[]);
    mistyped["restart"] = "x".repeat(MIB).into();
    let complaint = send(hub, &hub.token, BATCH, &pack(batch(&[mistyped]))).error(400);
    assert!(complaint.contains("invalid type") && complaint.len() < 1000);
    let mut chunks = vec![chunk("conflict", &[]); 50];
    chunks[0]["end"]["state"] = "s".repeat(200_000).into();
    let answer = send(hub, &hub.token, BATCH, &pack(batch(&chunks)));
    assert!(answer.text.len() < MIB);
    assert_eq!(answer.ok()["outcomes"][49]["cursor"]["offset"], 100);
    assert_within_budget(hub, "JSON that swells");
}

/// What an agent would have cut is cut here, and only what can't be is refused.
fn oversized_fields(hub: &TestHub) {
    let long = |bytes: usize| format!("head{}tail", " ".repeat(bytes - 8));
    let mut rows = [
        row(1, "text", &long(TEXT_BYTES)),
        row(2, "text", &long(TEXT_BYTES + 1)),
        row(3, "tool_result", &long(TOOL_RESULT_BYTES)),
        row(4, "tool_result", &long(TOOL_RESULT_BYTES + 1)),
        row(5, "tool_call", "named at length"),
    ];
    let names = ["tool", "call_id", "model", "uuid", "parent_uuid", "label"];
    for name in names {
        rows[4][name] = "n".repeat(100_000).into();
    }
    rows[4]["files"] = (0..300).map(|number| format!("/{number}{}", "/p".repeat(2500))).collect();
    let changed = |pointer: &str, value: Value| {
        let mut chunk = chunk("refused", &[row(1, "text", "a")]);
        *chunk.pointer_mut(pointer).unwrap() = value;
        chunk
    };
    let too_long = json!("n".repeat(NAME_BYTES + 1));
    let refused = [
        (changed("/source", too_long.clone()), "source name is longer than 512 bytes"),
        (changed("/sessions/0/id", too_long.clone()), "session id is longer than 512 bytes"),
        (changed("/end/fingerprint", too_long), "fingerprint is longer than 512 bytes"),
        (changed("/end/offset", u64::MAX.into()), "cannot end at byte"),
        (changed("/sessions/0/rows/0/seq", u64::MAX.into()), "2^53"),
    ];
    let chunks: Vec<Value> = refused.iter().map(|(chunk, _)| chunk.clone()).chain([chunk("cut", &rows)]).collect();
    let outcomes = send(hub, &hub.token, BATCH, &pack(batch(&chunks))).ok()["outcomes"].take();
    for (number, (_, cause)) in refused.iter().enumerate() {
        assert_contains(outcomes[number]["message"].as_str().unwrap(), cause);
    }
    hub.try_get("/sessions/refused").error(404);

    let stored = hub.all_pages("/sessions/cut", "rows");
    let expected = [(TEXT_BYTES, false), (TEXT_BYTES, true), (TOOL_RESULT_BYTES, false), (TOOL_RESULT_BYTES, true)];
    for (number, (text, (limit, is_cut))) in column(&stored, "text").iter().zip(expected).enumerate() {
        assert!(text.len() <= limit && text.starts_with("head") && text.ends_with("tail"), "row {number}");
        assert_eq!(stored[number]["truncated"], is_cut, "row {number}");
    }
    assert_eq!(names.map(|name| stored[4][name].as_str().unwrap().len()), [NAME_BYTES; 6]);
    let files = stored[4]["files"].as_array().unwrap();
    assert_eq!((files.len(), files[0].as_str().unwrap().len()), (256, 4096));
}

/// Every slot is in use: first with batches that each fill one, then with some that each fill them all.
fn the_largest_batches(hub: &TestHub, tokens: &[String]) {
    let text = format!(r#""{}""#, " ".repeat(TEXT_BYTES));
    for (session, count, users) in [("slot", 15, 4), ("all", 63, 2)] {
        let rows: Vec<Value> = (0..count).map(|number| row(number, "text", "*")).collect();
        let body = filled(&batch(&[chunk(session, &rows)]), &text);
        for answer in send_together(hub, &tokens[..users], 1, BATCH, &body) {
            assert_eq!(answer.ok()["outcomes"][0]["added"], count);
        }
    }
    assert_within_budget(hub, "the largest batches");
}
