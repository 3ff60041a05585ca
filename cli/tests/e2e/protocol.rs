//! The sync protocol, spoken by hand. The JSON here is what released agents send, so it must keep working.

use std::io::{Read, Write};
use std::net::TcpStream;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Answer, Machine, TestHub, assert_contains, column, eventually, sorted};

const BATCH: &str = "/sync/v1/batch";

fn machine(id: &str) -> Value {
    json!({"id": id, "name": id, "import": id.starts_with("import")})
}

/// A row is named by a number, and its text is `word<number>`.
fn row(number: u64, seq: usize) -> Value {
    let key = format!("{number:016x}");
    json!({"key": key, "origin": key, "seq": seq, "kind": "text", "role": "user",
           "text": format!("word{number}"), "timestamp": "2026-01-01T00:00:00Z"})
}

/// Each row takes 100 bytes of the file. `expected` is the hub's generation and offset.
fn chunk(session: &str, expected: (u32, usize), restart: bool, numbers: &[u64]) -> Value {
    let start = if restart { 0 } else { expected.1 };
    let rows: Vec<Value> = numbers.iter().zip(start / 100..).map(|(&number, seq)| row(number, seq)).collect();
    json!({
        "source": session, "harness": "claude", "restart": restart, "complete": true,
        "expected": {"generation": expected.0, "offset": expected.1},
        "end": {"offset": start + 100 * numbers.len(), "fingerprint": "f", "extractor": 1, "state": "{}"},
        "sessions": [{"id": session, "cwd": "/work/shop", "project": {"name": "shop", "basis": "folder"}, "rows": rows}],
    })
}

fn post_bytes(hub: &TestHub, bytes: Vec<u8>) -> Answer {
    Answer::of(hub.request(Method::POST, BATCH, Some(&hub.token)).header("content-encoding", "zstd").body(bytes))
}

fn send(hub: &TestHub, from: &str, chunks: &[Value]) -> Value {
    let batch = json!({"machine": machine(from), "chunks": chunks, "a_later_field": 1});
    post_bytes(hub, zstd::encode_all(batch.to_string().as_bytes(), 1).unwrap()).ok()["outcomes"].take()
}

#[track_caller]
fn apply(hub: &TestHub, from: &str, chunk: Value) {
    let outcomes = send(hub, from, &[chunk]);
    assert_eq!(outcomes[0]["outcome"], "applied", "{outcomes}");
}

/// Checks the session's rows, its count and the index together.
#[track_caller]
fn assert_shows(hub: &TestHub, session: &str, texts: &[&str]) {
    let answer = hub.get(&format!("/sessions/{session}"));
    assert_eq!(column(&answer["rows"], "text"), texts);
    assert_eq!(answer["session"]["rows"]["text"], texts.len());
    hub.post("/sync/v1/wait", &json!({"log_position": hello(hub, "laptop")["log_position"]}));
    let hits = hub.hits(&format!("session:{session}"));
    let mut found = column(&hits, "snippet");
    found.sort_by_key(|text| texts.iter().position(|expected| expected == text));
    assert_eq!(found, texts);
}

fn hello(hub: &TestHub, from: &str) -> Value {
    hub.post("/sync/v1/hello", &json!({"machine": machine(from), "agent_version": "0.1.0"}))
}

#[test]
fn a_chunk_applies_once_and_survives_a_crash() {
    let mut hub = TestHub::start();
    let chunks = [chunk("s", (0, 0), true, &[1, 2]), chunk("s", (1, 200), false, &[3])];
    let applied = |added: u32| json!({"outcome": "applied", "generation": 1, "added": added});
    assert_eq!(send(&hub, "laptop", &chunks), json!([applied(2), applied(1)]));
    let welcome = hello(&hub, "laptop");
    hub.kill();
    hub.restart();

    assert_eq!(hello(&hub, "laptop"), welcome);
    let cursor = json!({"generation": 1, "offset": 300, "fingerprint": "f", "extractor": 1, "state": "{}"});
    let conflict = json!({"outcome": "conflict", "cursor": cursor});
    assert_eq!(send(&hub, "laptop", &chunks), json!([conflict, conflict]));
    let asked = json!({"machine": machine("laptop"), "sources": ["s", "never seen"]});
    assert_eq!(hub.post("/sync/v1/cursors", &asked), json!({"cursors": {"s": cursor}}));
    assert_eq!(send(&hub, "desktop", &chunks), json!([applied(0), applied(0)]));
    assert_shows(&hub, "s", &["word1", "word2", "word3"]);

    let racing = [chunk("race", (0, 0), true, &[4, 5])];
    let outcomes: Vec<String> = std::thread::scope(|scope| {
        let senders: Vec<_> = (0..3).map(|_| scope.spawn(|| send(&hub, "laptop", &racing))).collect();
        senders.into_iter().flat_map(|sender| column(&sender.join().unwrap(), "outcome")).collect()
    });
    assert_eq!(sorted(outcomes), ["applied", "conflict", "conflict"]);
    assert_shows(&hub, "race", &["word4", "word5"]);
}

#[test]
fn the_hub_outlives_the_files() {
    let hub = TestHub::start();

    // A shorter copy takes nothing back, until it grows another way.
    apply(&hub, "laptop", chunk("cut", (0, 0), true, &[1, 2, 3]));
    apply(&hub, "laptop", chunk("cut", (1, 300), true, &[1]));
    assert_shows(&hub, "cut", &["word1", "word2", "word3"]);
    apply(&hub, "laptop", chunk("cut", (2, 100), false, &[4]));
    assert_shows(&hub, "cut", &["word1", "word4"]);
    apply(&hub, "laptop", chunk("cut", (2, 200), false, &[2]));
    assert_shows(&hub, "cut", &["word1", "word4", "word2"]);

    // A row stays until every source has let go of it.
    for from in ["laptop", "desktop"] {
        apply(&hub, from, chunk("twice", (0, 0), true, &[11, 12, 13]));
    }
    apply(&hub, "laptop", chunk("twice", (1, 300), true, &[12, 13, 14]));
    assert_eq!(hub.get("/sessions/twice")["session"]["rows"]["text"], 4);
    apply(&hub, "desktop", chunk("twice", (1, 300), true, &[12, 13, 14]));
    assert_shows(&hub, "twice", &["word12", "word13", "word14"]);

    // Half a second reading says nothing yet about the rest.
    apply(&hub, "laptop", chunk("half", (0, 0), true, &[21, 22, 23]));
    let mut half = chunk("half", (1, 300), true, &[21, 24]);
    half["complete"] = false.into();
    apply(&hub, "laptop", half);
    assert_eq!(hub.get("/sessions/half")["session"]["rows"]["text"], 4);
    apply(&hub, "laptop", chunk("half", (2, 200), false, &[23]));
    assert_shows(&hub, "half", &["word21", "word24", "word23"]);

    // A record that the file repeats keeps its first place.
    apply(&hub, "laptop", chunk("again", (0, 0), true, &[31, 32, 31]));
    apply(&hub, "laptop", chunk("again", (1, 300), false, &[31, 33]));
    assert_shows(&hub, "again", &["word31", "word32", "word33"]);
}

#[test]
fn only_a_better_reading_replaces_a_row() {
    let hub = TestHub::start();
    let reading = |expected, text: &str, extractor: u16, preview: bool| {
        let mut chunk = chunk("s", expected, true, &[1]);
        chunk["end"]["extractor"] = extractor.into();
        chunk["sessions"][0]["rows"][0]["text"] = text.into();
        chunk["sessions"][0]["rows"][0]["preview"] = preview.into();
        chunk
    };
    apply(&hub, "laptop", reading((0, 0), "preview", 1, true));
    apply(&hub, "import-1", reading((0, 0), "whole", 1, false));
    assert_shows(&hub, "s", &["whole"]);
    apply(&hub, "laptop", reading((1, 100), "preview", 1, true));
    apply(&hub, "import-2", reading((0, 0), "imported", 1, false));
    assert_shows(&hub, "s", &["whole"]);

    apply(&hub, "laptop", reading((2, 100), "newer", 2, false));
    apply(&hub, "desktop", reading((0, 0), "older", 1, false));
    let refused = send(&hub, "laptop", &[reading((3, 100), "older", 1, false)]);
    assert_contains(refused[0]["message"].as_str().unwrap(), "upgrade");
    assert_shows(&hub, "s", &["newer"]);
}

#[test]
fn a_bad_batch_is_named_and_counted_and_loses_nothing_else() {
    let hub = TestHub::start();
    let mut nameless = chunk("nameless", (0, 0), true, &[1]);
    nameless["sessions"][0]["id"] = "".into();
    let mut awkward = chunk("awkward", (0, 0), true, &[2, 3]);
    awkward["sessions"][0]["rows"][0]["text"] = "a\0b".into();
    awkward["sessions"][0]["rows"][0]["timestamp"] = "-009000-01-01T00:00:00Z".into();
    awkward["sessions"][0]["rows"][1]["text"] = "ก".repeat(400_000).into();
    awkward["sessions"][0]["cwd"] = "/deep".repeat(2000).into();
    awkward["problems"] = json!([{"message": "line 7 is not JSON", "count": 2}]);
    let outcomes = send(&hub, "laptop", &[nameless, awkward]);
    assert_eq!(outcomes[0], json!({"outcome": "refused", "message": "the session id is empty"}));
    let rows = hub.get("/sessions/awkward")["rows"].take();
    assert_eq!((&rows[0]["text"], &rows[1]["truncated"]), (&json!("a\u{fffd}b"), &json!(true)));

    let packed = zstd::encode_all(&br#"{"machine": {"id": "a", "name": "a"}}"#[..], 1).unwrap();
    assert_contains(&post_bytes(&hub, packed.clone()).error(400), "missing field `chunks`");
    assert_contains(&post_bytes(&hub, packed[..packed.len() - 3].to_vec()).error(400), "not valid zstd");
    let bomb = zstd::encode_all(std::io::repeat(b' ').take(200 << 20), 1).unwrap();
    assert_contains(&post_bytes(&hub, bomb).error(413), "64 MiB");
    assert_contains(&read_answer(begin_upload(&hub, 17 << 20)), "larger than 16 MiB");
    hub.post_as(None, BATCH, &json!({})).error(401);

    let status = hub.get("/status");
    assert_eq!(status["refused"]["batches"], 5);
    assert_eq!(status["machines"][0]["problems"], 2);
    assert_eq!(status["machines"][0]["problem_details"], json!(["awkward: line 7 is not JSON"]));

    // Uploads that never finish take all their user's room, and give it back when they break off.
    let empty = json!({"machine": machine("laptop"), "chunks": []});
    let mut stalled = Vec::new();
    let busy = eventually("a full hub", || {
        stalled.push(begin_upload(&hub, 1000));
        Some(hub.post_as(Some(&hub.token), BATCH, &empty)).filter(|answer| answer.status == 429)
    });
    assert_eq!(busy.headers["retry-after"], "1");
    drop(stalled);
    eventually("a free slot", || (hub.post_as(Some(&hub.token), BATCH, &empty).status == 200).then_some(()));
}

fn begin_upload(hub: &TestHub, length: usize) -> TcpStream {
    let mut stream = TcpStream::connect(hub.address()).unwrap();
    let headers = format!("Host: hub\r\nAuthorization: Bearer {}\r\nConnection: close", hub.token);
    write!(stream, "POST {BATCH} HTTP/1.1\r\n{headers}\r\nContent-Length: {length}\r\n\r\n").unwrap();
    stream
}

fn read_answer(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn pushes_pause_before_the_disk_fills() {
    let host = Machine::new("hub");
    host.write_config("[hub]\nmin_free_disk = \"900000GB\"\n");
    let hub = TestHub::start_on(host, &["hub"]);
    let batch = json!({"machine": machine("laptop"), "chunks": [chunk("s", (0, 0), true, &[1])]});
    assert_contains(&hub.post_as(Some(&hub.token), BATCH, &batch).error(507), "in reserve");
    let status = hub.get("/status");
    assert_contains(status["paused"].as_str().unwrap(), "in reserve");
    assert_eq!(status["sessions"], 0);
}
