//! The subagents and forks of an off session stay on the laptop, wherever they start.

use serde_json::json;

use super::watched::{Watched, assert_lacks, fork_of, rollout, said};
use crate::support::{Transcript, column, uuid};

const TIME: &str = "2026-01-15T10:00:00Z";

/// With the off folder `tax`, and the shared `shop`, in which a session was pushed.
fn with_tax_off() -> (Watched, String, String) {
    let it = Watched::start();
    let (tax, shop) = (it.folder("tax"), it.repository("shop", Some("shop")));
    it.keep_off(&["tax"]);
    it.work(99, &shop, "shop");
    it.push();
    (it, tax, shop)
}

/// Neither text nor ids leave, and all arrives once the folder is no longer off.
#[track_caller]
fn assert_kept_until_lifted(it: &Watched, words: &[&str]) {
    let ids: Vec<_> = (1..=6).map(uuid).collect();
    let wire = it.push();
    assert_lacks(&wire, &["otter"]);
    assert_lacks(&wire, &ids.iter().map(String::as_str).collect::<Vec<_>>());
    it.keep_off(&[]);
    it.push();
    assert_eq!(it.seen_by_owner(), [words, &["shop"]].concat());
}

#[test]
fn a_claude_code_subagent_stays_in_every_layout() {
    let (it, tax, shop) = with_tax_off();
    it.work(1, &tax, "parent");
    for (agent, folder) in [
        ("flat", "p".to_owned()),
        ("nested", format!("elsewhere/{}/subagents", uuid(1))),
        ("flow", format!("p/{}/subagents/workflows/wf_1", uuid(1))),
    ] {
        let lines = Transcript::subagent(&uuid(1), agent).cwd(&shop).user(&said(agent)).jsonl();
        it.laptop.write_file(format!(".claude/projects/{folder}/agent-{agent}.jsonl"), lines);
    }
    assert_kept_until_lifted(&it, &["flat", "flow", "nested", "parent"]);
}

#[test]
fn a_codex_child_stays_however_it_names_its_parent() {
    let (it, tax, shop) = with_tax_off();
    it.laptop.write(rollout(1, &tax, TIME, json!({})).user(&said("parent")));
    for (number, word, header) in [
        (2, "child", json!({"source": {"subagent": {"thread_spawn": {"parent_thread_id": uuid(1)}}}})),
        (3, "grandchild", json!({"parent_thread_id": uuid(2)})),
        (4, "review", json!({"source": {"subagent": "review"}, "session_id": uuid(1)})),
    ] {
        it.laptop.write(rollout(number, &shop, TIME, header).user(&said(word)));
    }
    assert_kept_until_lifted(&it, &["child", "grandchild", "parent", "review"]);
}

#[test]
fn a_codex_fork_stays_whether_it_copies_or_points() {
    let (it, tax, shop) = with_tax_off();
    it.laptop.write(rollout(1, &tax, TIME, json!({})).user(&said("original")));
    it.laptop.write(rollout(2, &shop, TIME, json!({"forked_from_id": uuid(1)})).user(&said("copied")));
    it.laptop.write(rollout(3, &shop, TIME, json!({"history_base": {"thread_id": uuid(2)}})).user(&said("pointed")));
    assert_kept_until_lifted(&it, &["copied", "original", "pointed"]);
}

#[test]
fn a_fork_stays_after_the_original_has_expired() {
    let (it, tax, shop) = with_tax_off();
    let mut original = Transcript::claude(&uuid(1));
    let file = it.write(original.cwd(&tax).user(&said("original")));
    it.push();
    std::fs::remove_file(file).unwrap();
    let mut fork = fork_of(&original, 2);
    fork.lines[0] = fork.lines[0].replace(&tax, &shop);
    it.write(fork.cwd(&shop).user(&said("fork")));
    assert_kept_until_lifted(&it, &["fork", "original"]);
}

#[test]
fn a_child_whose_parent_is_missing_is_held() {
    let (it, _, shop) = with_tax_off();
    it.laptop.write(rollout(2, &shop, TIME, json!({"parent_thread_id": uuid(1)})).user(&said("orphan")));
    assert_eq!(column(&it.laptop.json(&["push"])["held"], "session"), [uuid(1)]);
    assert_kept_until_lifted(&it, &["orphan"]);
}

#[test]
fn the_subagent_of_an_empty_session_goes_by_its_own_folder() {
    let (it, tax, shop) = with_tax_off();
    for (number, cwd, word) in [(1, &shop, "warmup"), (2, &tax, "hidden")] {
        it.write(&Transcript::claude(&uuid(number)));
        it.laptop.write(Transcript::subagent(&uuid(number), "a1").cwd(cwd).user(&said(word)));
    }
    assert_eq!(it.laptop.json(&["push", "--wait"])["held"], json!([]));
    assert_lacks(&it.wire(), &["hidden"]);
    assert_eq!(it.seen_by_owner(), ["shop", "warmup"]);
}

#[test]
fn a_subagent_in_a_deleted_folder_goes_with_its_open_parent() {
    let (it, _, shop) = with_tax_off();
    it.work(1, &shop, "parent");
    it.laptop.write(Transcript::subagent(&uuid(1), "a1").cwd(&it.path("scratch/agent-a1")).user(&said("helper")));
    it.push();
    assert_eq!(it.seen_by_teammate(), ["helper", "parent", "shop"]);
}
