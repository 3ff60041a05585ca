//! What whoever runs a hub relies on: metrics, logs, a graceful stop and `relic doctor`.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use reqwest::Method;
use serde_json::{Value, json};

use crate::service::with_recording_managers;
use crate::support::{
    Answer, Machine, PATIENCE, Signal, TestHub, Transcript, assert_contains, eventually, python, uuid,
};

const PARSE_METRICS: &str = "
families = prometheus_client.parser.text_string_to_metric_families(sys.stdin.read())
labels = lambda s: [s.labels[name] for name in sorted(s.labels, key=lambda name: (name != 'route', name))]
print(json.dumps({' '.join([s.name, *labels(s)]): s.value for f in families for s in f.samples}))";

#[test]
fn metrics_and_json_logs_name_nothing_of_a_user() {
    let mut host = Machine::new("hub");
    host.set("RELIC_LOG_FORMAT", "json").set("RELIC_LOG", "relic_hub::http=debug");
    let mut hub = TestHub::start_on(host, &["hub", "--trust", "127.0.0.1"]);
    let laptop = hub.machine("laptop");
    laptop.write(Transcript::claude(&uuid(1)).user("zebra").assistant("stripes"));
    laptop.push();
    hub.hits("zebra");
    hub.try_get("/search?q=zebra&limit=0").error(400);
    hub.try_get("/sessions/zebra").error(404);
    Answer::of(hub.request(Method::from_bytes(b"ZEBRA").unwrap(), "/zebra", None)).error(404);
    hub.get_as(None, "/metrics").error(401);

    let page = hub.try_get("/metrics");
    assert!(page.headers["content-type"].to_str().unwrap().starts_with("text/plain; version=0.0.4"));
    assert!(!page.text.to_lowercase().contains("zebra") && !page.text.contains("laptop"), "{}", page.text);
    if let Some(samples) = python("prometheus_client.parser", PARSE_METRICS, &page.text) {
        for (sample, value) in [
            ("relic_http_requests_total /search GET 200", 1),
            ("relic_http_requests_total /sessions/{id} GET 404", 1),
            ("relic_http_requests_total unknown other 404", 1),
            ("relic_http_request_duration_seconds_bucket /search 60.0", 2),
            ("relic_http_request_duration_seconds_count /search", 2),
            ("relic_rows_ingested_total", 2),
            ("relic_refused_total query", 1),
            ("relic_index_lag_rows", 0),
        ] {
            assert_eq!(samples[sample].as_f64(), Some(value.into()), "{sample} in\n{}", page.text);
        }
    }

    let log = hub.stop().stderr;
    assert!(!log.contains("zebra") && !log.contains(&hub.token), "{log}");
    let events: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(events.iter().any(|event| event["route"] == "/search" && event["status"] == 400), "{log}");
    assert!(events.iter().any(|event| event["message"] == "Stopping." && event["level"] == "INFO"), "{log}");
    let failure: Value = serde_json::from_str(&hub.host.fails(1, &["status", "--url", "nonsense"])).unwrap();
    assert_eq!(failure["level"], "ERROR");
    assert_contains(&hub.host.set("RELIC_LOG_FORMAT", "xml").fails(1, &["status"]), "RELIC_LOG_FORMAT: `xml`");
}

#[test]
fn a_push_in_flight_finishes_after_sigterm() {
    let mut hub = TestHub::start();
    let row = json!({"key": "0000000000000001", "origin": "0000000000000001", "seq": 0, "kind": "text",
                     "role": "user", "text": "last words", "timestamp": "2026-01-01T00:00:00Z"});
    let batch = json!({"machine": {"id": "laptop", "name": "laptop"}, "chunks": [{
        "source": "one", "harness": "claude", "restart": true, "complete": true,
        "expected": {"generation": 0, "offset": 0},
        "end": {"offset": 100, "fingerprint": "f", "extractor": 1, "state": "{}"},
        "sessions": [{"id": "one", "cwd": "/work/shop", "project": {"name": "shop", "basis": "folder"}, "rows": [row]}],
    }]})
    .to_string();

    let mut stream = TcpStream::connect(hub.address()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let headers = format!("Authorization: Bearer {}\r\nContent-Length: {}", hub.token, batch.len());
    write!(stream, "POST /sync/v1/batch HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n{headers}\r\n\r\n")
        .unwrap();
    // The hub asks for the body only once the handler is reading it.
    let (mut reader, mut answer) = (BufReader::new(&stream), String::new());
    reader.read_line(&mut answer).unwrap();
    assert_contains(&answer, "100 Continue");

    hub.process.signal(Signal::TERM);
    eventually("the port to close", || TcpStream::connect(hub.address()).err());
    (&stream).write_all(batch.as_bytes()).unwrap();
    reader.read_to_string(&mut answer).unwrap();
    assert_contains(&answer, "\"outcome\":\"applied\"");
    assert_eq!(hub.process.wait().code, Some(0));

    hub.restart();
    assert_eq!(hub.get("/sessions/one")["rows"][0]["text"], "last words");
}

/// Runs the doctor, whose findings must include each check, level and part of a message.
#[track_caller]
fn assert_finds(machine: &Machine, code: i32, expected: &[(&str, &str, &str)]) {
    let outcome = machine.run(&["doctor", "--json"]);
    let report: Value = serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
    assert_eq!((outcome.code, &report["ok"]), (Some(code), &json!(code == 0)), "{report:#}");
    let findings = report["findings"].as_array().unwrap();
    for finding in findings {
        assert_eq!(
            finding["remedy"].is_string(),
            finding["level"] == "warn" || finding["level"] == "fail",
            "{finding}"
        );
    }
    for (check, level, part) in expected {
        let mut alike = findings.iter().filter(|finding| finding["check"] == *check && finding["level"] == *level);
        assert!(
            alike.any(|finding| finding["message"].as_str().unwrap().contains(part)),
            "{check} {level}: {report:#}"
        );
    }
}

#[test]
fn the_doctor_follows_a_machine_from_new_to_broken() {
    let mut hub = TestHub::start();
    let mut laptop = hub.machine("laptop");
    with_recording_managers(&mut laptop);
    assert_finds(&laptop, 0, &[("roots", "warn", "no transcripts"), ("push", "skip", ""), ("service", "warn", "")]);
    assert!(!laptop.relic_home().exists(), "the doctor only looks");

    laptop.write(Transcript::claude(&uuid(1)).user("hello"));
    assert_finds(&laptop, 0, &[("push", "warn", "never pushed"), ("cleanup", "warn", "30 days; what is not pushed")]);

    laptop.push();
    laptop.ok(&["service", "install"]);
    laptop.write_file(".claude/settings.json", r#"{"cleanupPeriodDays": 3650}"#);
    let healthy = [
        ("hub", "ok", "ready"),
        ("clock", "ok", ""),
        ("token", "ok", "for ada, with read, push, admin"),
        ("roots", "ok", "1 transcript"),
        ("secrets", "ok", ""),
        ("service", "ok", "running"),
        ("index", "ok", "up to date"),
        ("push", "ok", "laptop last pushed"),
        ("backup", "warn", if hub.database.is_some() { "never exported" } else { "share the database's disk" }),
        ("cleanup", "ok", "3,650 days"),
    ];
    assert_finds(&laptop, 0, &healthy);

    laptop.write_file("running", "");
    let config = laptop.write_config("token = 'relic_old'");
    fs::set_permissions(&config, Permissions::from_mode(0o644)).unwrap();
    laptop.set("RELIC_TOKEN", "relic_unknown");
    let broken = [("token", "fail", "not know"), ("service", "fail", "not running"), ("secrets", "warn", "mode 644")];
    assert_finds(&laptop, 1, &broken);

    hub.stop();
    laptop.write_config("shedule = '5m'");
    assert_finds(&laptop, 1, &[("config", "fail", "shedule"), ("hub", "fail", ""), ("roots", "ok", "1 transcript")]);
    assert_contains(&laptop.run(&["doctor"]).stdout, "FAIL  config");
}
