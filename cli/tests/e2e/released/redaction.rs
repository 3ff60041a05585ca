//! What today's redaction rules do to rows that the release stored.

use std::fs;
use std::path::Path;

use relic_redact::examples;
use serde_json::json;

use super::hub_running;
use crate::support::{
    Machine, TestHub, Transcript, assert_contains, column, eventually, released_binary, todays_binary, uuid,
};

const SENTENCE: &str = "the password for the shop is zebra1987";
const REDACTED_SENTENCE: &str = "the password for the shop is [REDACTED:password]";
const REDACTED_KEY: &str = "use [REDACTED:cloudflare-token]";
const TEST_OUTPUT: &str = "--- PASS: TestHTTP2Conn (0.01s)";

fn key() -> String {
    examples().into_iter().find(|example| example.kind == "cloudflare-token").unwrap().secret
}

fn transcript(number: u32) -> Transcript {
    let mut transcript = Transcript::claude(&uuid(number));
    transcript.user(&format!("use {}", key())).user(SENTENCE).assistant(TEST_OUTPUT);
    transcript
}

fn texts(hub: &TestHub, number: u32) -> Vec<String> {
    column(&hub.get(&format!("/sessions/{}", uuid(number)))["rows"], "text")
}

/// The release stores a key and a password that it doesn't know, and spoils a line of test output. Then the hub is
/// upgraded; the laptop is not.
fn upgraded(released: &Path) -> (TestHub, Machine) {
    let mut hub = hub_running(released);
    let mut laptop = hub.machine("laptop");
    laptop.install(released).write(&transcript(1));
    laptop.push();
    assert_eq!(texts(&hub, 1), [&format!("use {}", key()), SENTENCE, "--- PASS: [REDACTED:password] (0.01s)"]);

    hub.host.install(&todays_binary());
    hub.restart();
    hub.process.wait_for("applied new redaction rules");
    hub.wait_for_index();
    (hub, laptop)
}

#[test]
fn an_upgrade_removes_only_providers_keys_from_stored_rows() {
    let Some(released) = released_binary() else { return };
    let (hub, _laptop) = upgraded(released);
    assert_eq!(texts(&hub, 1)[..2], [REDACTED_KEY, SENTENCE]);
    assert!(!hub.dump().contains(&key()));
}

#[test]
fn the_other_rules_reach_stored_rows_after_a_preview() {
    let Some(released) = released_binary() else { return };
    let (hub, mut laptop) = upgraded(released);
    laptop.install(&todays_binary());

    let preview = laptop.ok(&["redact", "--dry-run"]).stdout;
    assert_contains(&preview, "1 secret (1 password), changing 1 row");
    assert_contains(&preview, "the password for the shop is");
    assert!(!preview.contains("zebra"), "the preview may itself end up in a transcript");
    let row = laptop.json(&["redact", "--dry-run"])["examples"][0]["row"].take();
    assert_contains(&laptop.ok(&["show", row.as_str().unwrap()]).stdout, SENTENCE);
    assert_eq!(texts(&hub, 1)[1], SENTENCE);

    laptop.ok(&["redact", "--yes"]);
    assert_eq!(texts(&hub, 1)[1], REDACTED_SENTENCE);
    assert_eq!(hub.holds("zebra"), [false, false]);
}

#[test]
fn a_skipped_kind_stays_in_stored_rows() {
    let Some(released) = released_binary() else { return };
    let (hub, mut laptop) = upgraded(released);
    laptop.install(&todays_binary());
    assert_contains(&laptop.fails(2, &["redact", "--skip", "pasword"]), "`pasword`");
    assert_contains(&hub.post_as(Some(&hub.token), "/redact", &json!({"skip": ["pasword"]})).error(400), "`pasword`");

    laptop.ok(&["redact", "--skip", "password", "--pattern", "shop", "--yes"]);
    assert_eq!(texts(&hub, 1)[1], "the password for the [REDACTED:custom] is zebra1987");
}

#[test]
fn new_rows_from_the_released_agent_get_all_of_todays_rules() {
    let Some(released) = released_binary() else { return };
    let (hub, laptop) = upgraded(released);
    laptop.write(&transcript(2));
    laptop.push();
    assert_eq!(texts(&hub, 2)[..2], [REDACTED_KEY, REDACTED_SENTENCE]);
}

#[test]
fn a_transcript_that_is_read_again_loses_its_secrets_and_regains_its_text() {
    let Some(released) = released_binary() else { return };
    let (hub, mut laptop) = upgraded(released);
    assert_eq!(hub.holds("zebra"), [true, true]);

    // With its state gone, the agent is a new machine and reads the transcript from its start.
    fs::remove_dir_all(laptop.agent_state()).unwrap();
    laptop.install(&todays_binary()).push();
    assert_eq!(texts(&hub, 1), [REDACTED_KEY, REDACTED_SENTENCE, TEST_OUTPUT]);
    eventually("the old text to leave the index", || (hub.holds("zebra") == [false, false]).then_some(()));
}
