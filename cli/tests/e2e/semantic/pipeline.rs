//! What gets a vector, when, and for how long.

use std::fs;

use relic_proto::ids::RowId;
use serde_json::{Value, json};

use super::{ask, snippets};
use crate::support::{MockEndpoint, TestHub, Transcript, column, eventually, sorted, uuid};

/// The texts that were sent to be stored, in order. Probes and queries here are short or end in `?`.
pub fn documents(endpoint: &MockEndpoint) -> Vec<String> {
    endpoint.take_texts().into_iter().filter(|text| text.len() > 15 && !text.ends_with('?')).collect()
}

fn stored_vectors(hub: &TestHub) -> usize {
    hub.dump().lines().filter(|line| line.contains("\"directions\"")).count()
}

/// Whether a file of the vector index names the hit's row.
fn is_in_files(hub: &TestHub, hit: &Value) -> bool {
    let key = hit["id"].as_str().unwrap().parse::<RowId>().unwrap().record.0.to_le_bytes();
    let files = fs::read_dir(hub.data_dir().join("vectors")).into_iter().flatten().flatten();
    files.filter_map(|file| fs::read(file.path()).ok()).any(|bytes| bytes.windows(8).any(|window| window == key))
}

fn nearest(hub: &TestHub, query: &str) -> Value {
    ask(hub, query, "mode=semantic")["hits"][0].take()
}

#[test]
fn prose_is_embedded_once_newest_first_and_goes_with_its_last_row() {
    const TWICE: &str = "a doctor said this twice over";
    let endpoint = MockEndpoint::start();
    let mut host = endpoint.host("first");
    host.set("RELIC_EMBED", "off");
    let mut hub = TestHub::start_on(host, &["hub"]);
    let laptop = hub.machine("laptop");
    let mut oldest = Transcript::claude(&uuid(1));
    oldest.at("2026-01-01T10:00:00Z").user(TWICE).thinking("thoughts are not for embedding").user("yes, go on");
    laptop.write(oldest.shell("cargo build --workspace --all", "a long line of tool output", 0));
    laptop.write(Transcript::claude(&uuid(2)).at("2026-01-04T10:00:00Z").user("the car of zebra123 broke down"));
    laptop.write(Transcript::codex(&uuid(3)).at("2026-01-03T10:00:00Z").assistant(TWICE));
    let mut titled = Transcript::claude(&uuid(4));
    laptop.write(titled.at("2026-01-02T10:00:00Z").user("hi").title("a title about the forest"));
    laptop.write_file(".claude/CLAUDE.md", "always repair what breaks\n");
    laptop.push();
    assert_eq!((hub.get("/status")["embed_lag"].take(), endpoint.take_texts().len()), (json!(0), 0));
    assert_eq!(ask(&hub, "car", "mode=hybrid")["notice"], "meaning was not used: it is off on this hub");

    hub.host.set("RELIC_EMBED", &endpoint.url);
    hub.restart();
    assert_eq!(hub.wait_for_embedding("ready")["embed_lag"], 0);
    let mut sent = documents(&endpoint);
    assert_eq!(sent.remove(0).trim(), "always repair what breaks");
    assert_eq!(sent, ["the car of zebra123 broke down", TWICE, "a title about the forest"]);
    assert_eq!(stored_vectors(&hub), 4);

    // Neither a crash, a lost index nor a known text needs the engine.
    hub.kill();
    fs::remove_dir_all(hub.data_dir().join("vectors")).unwrap();
    hub.restart();
    laptop.write(Transcript::claude(&uuid(5)).user(TWICE));
    laptop.push();
    hub.wait_for_embedding("ready");
    assert_eq!(snippets(&hub, "physician", ""), [TWICE; 3]);
    assert_eq!(documents(&endpoint), [""; 0]);

    for (left, hit) in (0..3).rev().zip(ask(&hub, "physician", "")["hits"].as_array().unwrap()) {
        assert!(is_in_files(&hub, hit));
        let (flag, field) = if left == 2 { ("--row", "id") } else { ("--session", "session") };
        assert_eq!(laptop.json(&["forget", flag, hit[field].as_str().unwrap(), "--yes"])["purged"], true);
        assert!(!is_in_files(&hub, hit));
        assert_eq!(snippets(&hub, "physician", "").len(), left);
        assert_eq!(stored_vectors(&hub), if left > 0 { 4 } else { 3 });
    }

    let with_secret = nearest(&hub, "zebra123")["score"].as_f64().unwrap();
    hub.post("/redact", &json!({"patterns": ["zebra\\d+"], "apply": true}));
    hub.wait_for_embedding("ready");
    assert!(with_secret > 0.3 && nearest(&hub, "zebra123")["score"].as_f64().unwrap() < 0.25);
    assert_eq!((documents(&endpoint).len(), stored_vectors(&hub)), (1, 3));

    // A rewritten transcript hides its title, and a new version of a memory file supersedes its section.
    let (title, section) = (nearest(&hub, "woodland"), nearest(&hub, "mend"));
    assert_eq!([&title["kind"], &section["kind"]], ["meta", "memory"]);
    laptop.write(Transcript::claude(&uuid(4)).user("hello"));
    laptop.write_file(".claude/CLAUDE.md", "never sail a ship at night\n");
    laptop.push();
    hub.wait_for_embedding("ready");
    assert_eq!((nearest(&hub, "vessel")["kind"].take(), stored_vectors(&hub)), (json!("memory"), 2));
    eventually("clean files", || (!is_in_files(&hub, &title) && !is_in_files(&hub, &section)).then_some(()));

    // A hub that is off still deletes.
    hub.host.set("RELIC_EMBED", "off");
    hub.restart();
    laptop.ok(&["forget", "--session", &uuid(2), "--yes"]);
    assert_eq!((stored_vectors(&hub), hub.data_dir().join("vectors").exists()), (1, false));
}

#[test]
fn an_import_brings_its_vectors_and_the_index_notices() {
    let endpoint = MockEndpoint::start();
    let mut hub = TestHub::start_on(endpoint.host("first"), &["hub"]);
    let laptop = hub.machine("laptop");
    let push = |hub: &TestHub, number, text| {
        laptop.write(Transcript::claude(&uuid(number)).user(text));
        laptop.push();
        hub.wait_for_embedding("ready");
    };
    push(&hub, 1, "the car came before the backup");
    laptop.ok(&["export", "hub.zst"]);
    push(&hub, 2, "the ship came after the backup");
    let later = nearest(&hub, "vessel");
    hub.stop();
    endpoint.take_texts();

    // The new hub has recorded its model, and has the old one's index, which is ahead of the backup.
    let mut restored = TestHub::start_on(endpoint.host("first"), &["hub"]);
    restored.wait_for_embedding("ready");
    restored.stop();
    restored.host.ok(&["import", laptop.home().join("hub.zst").to_str().unwrap()]);
    fs::remove_dir_all(restored.data_dir().join("vectors")).unwrap();
    fs::rename(hub.data_dir().join("vectors"), restored.data_dir().join("vectors")).unwrap();
    assert!(is_in_files(&restored, &later));
    restored.restart();
    restored.token.clone_from(&hub.token);
    restored.wait_for_embedding("ready");
    assert_eq!(snippets(&restored, "automobile", "mode=semantic"), ["the car came before the backup"]);
    assert!(!is_in_files(&restored, &later));
    assert_eq!(documents(&endpoint), [""; 0]);
}

#[test]
fn hubs_that_share_a_database_embed_each_text_once() {
    let endpoint = MockEndpoint::start();
    let first = TestHub::start_on(endpoint.host("first"), &["hub"]);
    let Some(database) = &first.database else { return };
    let mut second = TestHub::start_on(endpoint.host("first"), &["hub"]);
    second.host.set("RELIC_DATABASE_URL", &database.url);
    second.token.clone_from(&first.token);
    second.restart();
    second.wait_for_embedding("ready");

    // One hub's batch is held up until the other has seen the queue too.
    endpoint.stall(true);
    let texts = sorted((0..600).map(|number| format!("a text with the number n{number}")).collect());
    let (laptop, mut transcript) = (first.machine("laptop"), Transcript::claude(&uuid(1)));
    for text in &texts {
        transcript.user(text);
    }
    laptop.write(&transcript);
    laptop.push();
    second.wait_for_index();
    assert_eq!(second.wait_for_embedding("embedding")["embed_lag"].as_u64().unwrap() / 600, 1);
    endpoint.stall(false);

    for hub in [&first, &second] {
        hub.wait_for_embedding("ready");
        assert_eq!(nearest(hub, "n599")["snippet"], "a text with the number n599");
    }
    assert_eq!(sorted(documents(&endpoint)), texts);

    let hit = nearest(&second, "n7");
    laptop.ok(&["forget", "--session", &uuid(1), "--yes"]);
    assert_eq!(column(&ask(&second, "n7", "mode=semantic")["hits"], "id"), [""; 0]);
    eventually("the other hub's files", || (!is_in_files(&second, &hit)).then_some(()));
}
