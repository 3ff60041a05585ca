//! The engine: when it fails, when it is another, and the real one.

use std::io::Write;

use serde_json::json;

use super::pipeline::documents;
use super::{ask, snippets};
use crate::support::{Machine, MockEndpoint, TestHub, Transcript, assert_contains, eventually, use_minilm, uuid};

const CAR: &str = "the car is parked outside";
const SHIP: &str = "a private ship sails away";

/// Keywords answer as ever, and the notice is returned.
#[track_caller]
fn fallback_cause(hub: &TestHub, query: &str, mode: &str) -> String {
    let answer = ask(hub, query, mode);
    assert_eq!([&answer["mode"], &answer["hits"][0]["snippet"]], ["keyword", CAR], "{answer}");
    let notice = answer["notice"].as_str().unwrap();
    notice.strip_prefix("meaning was not used: ").unwrap().to_owned()
}

#[test]
fn keywords_answer_while_the_engine_fails() {
    let endpoint = MockEndpoint::start();
    endpoint.refuse(Some(401));
    let mut host = endpoint.host("first");
    host.set("GPU_KEY", "hunter2").write_config("[embed]\non_battery = true\napi_key_variable = \"GPU_KEY\"");
    let hub = TestHub::start_on(host, &["hub"]);
    let laptop = hub.machine("laptop");
    laptop.write(Transcript::claude(&uuid(1)).user(CAR));
    laptop.push();
    let status = hub.wait_for_embedding("failing");
    assert_eq!(status["embed_lag"], 1);
    assert_eq!(endpoint.last_authorization().unwrap(), "Bearer hunter2");
    assert_contains(&laptop.ok(&["status"]).stdout, "failing: the embedding endpoint");
    assert_contains(&laptop.fails(1, &["embed", "switch", "--yes"]), "401");
    for mode in ["", "mode=semantic", "mode=hybrid"] {
        assert_contains(&fallback_cause(&hub, "car unheard of", mode), "401");
    }
    assert!(ask(&hub, "car", "")["notice"].is_null(), "good hits need no meaning");

    endpoint.refuse(None);
    hub.wait_for_embedding("ready");
    assert_eq!(snippets(&hub, "automobile", "mode=semantic"), [CAR]);

    // Only the first search waits for an endpoint that hangs.
    endpoint.stall(true);
    assert_contains(&fallback_cause(&hub, "car first question", ""), "in time");
    assert_contains(&fallback_cause(&hub, "car second question", "mode=hybrid"), "in time");
    assert!(!endpoint.take_texts().iter().any(|text| text.contains("second")));
    endpoint.stall(false);
    hub.wait_for_embedding("ready");

    // The endpoint's error quotes a text, which is not for every reader of the status.
    endpoint.refuse(Some(403));
    laptop.write(Transcript::claude(&uuid(2)).user(SHIP));
    laptop.push();
    assert!(!hub.wait_for_embedding("failing").to_string().contains("private"));
    endpoint.refuse(None);
    hub.wait_for_embedding("ready");
    assert_eq!(snippets(&hub, "vessel", "mode=semantic")[0], SHIP);
}

#[test]
fn another_model_is_used_only_after_a_switch() {
    let endpoint = MockEndpoint::start();
    let mut hub = TestHub::start_on(endpoint.host("first"), &["hub"]);
    let laptop = hub.machine("laptop");
    laptop.write(Transcript::claude(&uuid(1)).user(CAR));
    laptop.push();
    let first = hub.wait_for_embedding("ready")["embedding"]["model"].take();
    assert_contains(&laptop.ok(&["embed", "switch"]).stderr, "already active");

    hub.host.set("RELIC_EMBED_MODEL", "second");
    hub.restart();
    endpoint.take_texts();
    laptop.write(Transcript::claude(&uuid(2)).user(SHIP));
    laptop.push();
    let second = hub.wait_for_embedding("other_model")["embedding"]["engine_model"].take();
    eventually("the reason", || {
        fallback_cause(&hub, "car", "mode=hybrid").contains("relic embed switch").then_some(())
    });
    assert_contains(&laptop.fails(1, &["embed", "switch"]), "--yes");
    laptop.ok(&["embed", "switch", "--dry-run"]);
    hub.post_as(Some(&hub.token), "/embedding/switch", &json!({"model": first})).error(409);
    assert_contains(&hub.machine_of("bob", "desk").fails(1, &["embed", "switch", "--yes"]), "admin");
    assert_eq!((hub.get("/status")["embedding"]["model"].take(), documents(&endpoint).len()), (first.clone(), 0));

    assert_eq!(laptop.json(&["embed", "switch", "--yes"]), json!({"model": second, "previous": first}));
    hub.wait_for_embedding("ready");
    assert_eq!(documents(&endpoint).len(), 2);
    assert_eq!([snippets(&hub, "automobile", ""), snippets(&hub, "vessel", "")], [[CAR], [SHIP]]);
    assert_eq!(hub.get("/audit")["entries"][0]["detail"], json!({"from": first, "to": second}));
    assert!(!hub.dump().contains(&format!("\"model\":{first}")));
}

#[test]
fn a_bad_engine_is_named() {
    let mut host = Machine::new("hub");
    assert_contains(&host.set("RELIC_EMBED", "bert").fails(1, &["hub"]), "RELIC_EMBED: expected minilm");
    host.unset("RELIC_EMBED").write_config("[embed]\nengine = \"bert\"");
    assert_contains(&host.fails(1, &["hub"]), "line 2, in `embed.engine`");
}

#[test]
fn the_real_minilm_finds_english_from_thai_and_chinese() {
    let Some(source) = std::env::var("RELIC_TEST_MINILM").ok().filter(|_| cfg!(feature = "local-model")) else {
        // The test runner would swallow `eprintln!`.
        let _ = writeln!(
            std::io::stderr(),
            "skipped a hub with the real MiniLM: set RELIC_TEST_MINILM to its folder, or `download`"
        );
        return;
    };
    let mut host = Machine::new("hub");
    use_minilm(&mut host, &source);
    let hub = TestHub::start_on(host, &["hub"]);
    let laptop = hub.machine("laptop");
    let answers = [
        ("The database was slow because an index was missing, so I added one.", "ทำไมฐานข้อมูลถึงช้า"),
        ("Users could not log in after their password was reset.", "重置密码后无法登录"),
        ("The button on the checkout page is now green.", "ปุ่มในหน้าชำระเงินเป็นสีอะไร"),
    ];
    for (number, (answer, _)) in (1..).zip(answers) {
        laptop.write(Transcript::claude(&uuid(number)).assistant(answer));
    }
    laptop.push();
    hub.wait_for_embedding("ready");
    for (answer, question) in answers {
        assert_eq!(snippets(&hub, question, "")[0], answer, "{question}");
    }
}
