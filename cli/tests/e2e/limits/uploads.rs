//! Uploads that are too long, too slow or too many, written to the socket by hand.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use relic_proto::limits::BATCH_SENT_BYTES;
use reqwest::Method;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use super::{BATCH, MIB, assert_within_budget, batch, four_users, send};
use crate::support::{Answer, PATIENCE, TestHub, Transcript, assert_contains, column, eventually, uuid};

const CHUNKED: &str = "Transfer-Encoding: chunked";
const PUSHES_A_USER: usize = 8;
const IDLE_CONNECTIONS: usize = 1024;

fn connect(hub: &TestHub) -> TcpStream {
    let stream = TcpStream::connect(hub.address()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

fn length(bytes: usize) -> String {
    format!("Content-Length: {bytes}")
}

fn begin(hub: &TestHub, token: &str, path: &str, headers: &str) -> TcpStream {
    let mut stream = connect(hub);
    let head = format!("Host: hub\r\nAuthorization: Bearer {token}\r\nConnection: close\r\n{headers}");
    stream.write_all(format!("POST {path} HTTP/1.1\r\n{head}\r\n\r\n").as_bytes()).unwrap();
    stream
}

/// Returns once the hub has made room for the body, and waits for it.
fn admitted(hub: &TestHub, token: &str, path: &str, bytes: usize) -> TcpStream {
    let stream = begin(hub, token, path, &format!("{}\r\nExpect: 100-continue", length(bytes)));
    let head: Vec<String> = BufReader::new(&stream).lines().map(Result::unwrap).take(2).collect();
    assert_eq!(head, ["HTTP/1.1 100 Continue", ""]);
    stream
}

#[track_caller]
fn assert_answer(mut stream: TcpStream, status: u16, part: &str) {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{answer}");
    assert_contains(&answer, part);
}

/// It waits a quarter of a second for one.
fn has_answer(stream: &TcpStream) -> bool {
    stream.set_read_timeout(Some(Duration::from_millis(250))).unwrap();
    let has_answer = stream.peek(&mut [0]).is_ok();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    has_answer
}

#[test]
fn no_upload_holds_up_another_user() {
    let hub = TestHub::start();
    let tokens = four_users(&hub);
    too_long(&hub);
    too_slow(&hub, &tokens[0], &tokens[1]);
    too_many(&hub, &tokens);
    stalled_headers(&hub);
    assert_within_budget(&hub, "bad uploads");
}

fn too_long(hub: &TestHub) {
    for (path, limit) in [(BATCH, 16), ("/sync/v1/memory", 16), ("/sync/v1/cursors", 8), ("/mcp", 8)] {
        let refusal = format!("larger than {limit} MiB");
        assert_answer(begin(hub, &hub.token, path, &length(1 << 40)), 413, &refusal);

        // Without a length, the answer comes though the body never ends.
        let mut endless = begin(hub, &hub.token, path, CHUNKED);
        let piece = format!("{MIB:x}\r\n{}\r\n", " ".repeat(MIB));
        (0..=limit).for_each(|_| endless.write_all(piece.as_bytes()).unwrap());
        assert_answer(endless, 413, &refusal);
    }

    // A client that reads only after it has sent everything still hears why.
    let spaces = " ".repeat(BATCH_SENT_BYTES + 1);
    for (token, status, cause) in [(hub.token.as_str(), 413, "larger than 16 MiB"), ("wrong", 401, "token")] {
        let mut deaf = begin(hub, token, BATCH, &length(spaces.len()));
        deaf.write_all(spaces.as_bytes()).unwrap();
        assert_answer(deaf, status, cause);
    }
    let longest = batch(&[]) + &spaces;
    send(hub, &hub.token, BATCH, &longest.as_bytes()[..BATCH_SENT_BYTES]).ok();
}

fn too_slow(hub: &TestHub, bob: &str, cyd: &str) {
    let laptop = hub.machine("laptop");
    laptop.write(Transcript::claude(&uuid(1)).user("heron"));
    let mut stalled: Vec<_> = (0..PUSHES_A_USER).map(|_| admitted(hub, bob, BATCH, 1000)).collect();
    stalled.push(admitted(hub, bob, "/sync/v1/hello", 1000));
    let mut trickling = admitted(hub, cyd, BATCH, MIB);

    // They cost their own user alone, and only pushes.
    let busy = Answer::of(hub.request(Method::POST, BATCH, Some(bob)).body(vec![b' '; 12 * MIB]));
    assert_eq!(busy.headers["retry-after"], "1");
    assert_contains(&busy.error(429), "other pushes");
    hub.post_as(Some(bob), "/sharing", &json!({"default": true, "sharing": "private"})).ok();
    Answer::of(hub.request(Method::POST, BATCH, Some(&hub.token)).body(batch(&[]))).ok();
    assert_contains(&hub.try_get("/metrics").text, "relic_push_slots_free 4");
    laptop.push();
    assert_eq!(column(&hub.hits("heron"), "session"), [uuid(1)]);

    eventually("the trickle to be cut off", || {
        has_answer(&trickling).then_some(()).or_else(|| trickling.write_all(b" ").err().map(drop))
    });
    for upload in stalled.into_iter().chain([trickling]) {
        assert_answer(upload, 408, "stalled, or is too slow");
    }
    Answer::of(hub.request(Method::POST, BATCH, Some(bob)).body(batch(&[]))).ok();
}

/// Four users fill all the room for pushes, and all that for other bodies.
fn too_many(hub: &TestHub, tokens: &[String]) {
    let spaces = vec![b' '; BATCH_SENT_BYTES];
    for (path, bytes) in [(BATCH, BATCH_SENT_BYTES), ("/sync/v1/hello", 8 * MIB)] {
        let nearly_whole = |token: &String| {
            let mut upload = admitted(hub, token, path, bytes);
            upload.write_all(&spaces[..bytes - 1]).unwrap();
            upload
        };
        let uploads: Vec<_> = tokens.iter().chain(tokens).map(nearly_whole).collect();
        assert_answer(begin(hub, &hub.token, path, &length(2)), 429, "retry-after: 1");
        hub.get("/status");
        drop(uploads);
        assert_contains(&send(hub, &hub.token, path, b"{}").error(400), "missing field `machine`");
    }
}

fn stalled_headers(hub: &TestHub) {
    let (limit, wanted) = (getrlimit(Resource::Nofile), 4 * IDLE_CONNECTIONS as u64);
    if limit.current.is_some_and(|current| current < wanted) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit }).unwrap();
    }
    let unfinished = |padding: usize| {
        let mut stream = connect(hub);
        stream.write_all(format!("GET /status HTTP/1.1\r\nPadding: {}", "x".repeat(padding)).as_bytes()).unwrap();
        stream
    };
    assert_answer(unfinished(MIB), 431, "");

    // The oldest makes way. A request that is under way does not, though it is older still.
    let body = batch(&[]);
    let mut under_way = admitted(hub, &hub.token, BATCH, body.len());
    let stalled: Vec<_> = (0..=IDLE_CONNECTIONS).map(|_| unfinished(100)).collect();
    under_way.write_all(body.as_bytes()).unwrap();
    assert_answer(under_way, 200, "outcomes");
    hub.get("/status");
    let is_open = |stream: &TcpStream| {
        stream.set_nonblocking(true).unwrap();
        stream.peek(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    };
    eventually("the oldest to be closed", || (!is_open(&stalled[0])).then_some(()));
    assert!(is_open(&stalled[10]), "it went for want of room, not of time");
}
