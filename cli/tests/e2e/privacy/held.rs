//! Work whose project nothing tells is held back while anything is off, in plain sight, until it is released.

use std::fs::File;

use jiff::Timestamp;
use serde_json::json;

use super::watched::{Watched, assert_lacks, prompt, said};
use crate::support::{Transcript, assert_contains, column, uuid};

/// Two sessions in a worktree that is gone. The first was last written on 2026-03-01, and has a subagent.
fn with_two_held() -> Watched {
    let it = Watched::start();
    it.desk.ok(&["share", "acme/bank", "off"]);
    let gone = it.path("wt/fix-login");
    let written: Timestamp = "2026-03-01T12:00:00Z".parse().unwrap();
    File::open(it.work(1, &gone, "first")).unwrap().set_modified(written.into()).unwrap();
    it.laptop.write(Transcript::subagent(&uuid(1), "a1").cwd(&gone).user(&said("helper")));
    it.work(2, &gone, "second");
    it
}

#[test]
fn push_status_and_doctor_give_the_count_and_the_earliest_expiry() {
    let it = with_two_held();
    it.laptop.write_file(".claude/settings.json", r#"{"cleanupPeriodDays": 10}"#);
    for command in ["push", "push", "status", "doctor"] {
        let said = it.laptop.run(&[command]).stdout;
        assert_contains(&said, "3 transcripts of an unknown project");
        assert_contains(&said, "may delete the first from 2026-03-11 12:00");
        assert_lacks(&said, &["nothing on this machine", "the hub keeps the rows"]);
    }
    assert_lacks(&it.wire(), &["otter", "fix-login", &uuid(1), &uuid(2)]);
}

#[test]
fn held_lists_them_soonest_first_and_sends_nothing() {
    let it = with_two_held();
    it.work(3, &it.folder("blog"), "open");
    let held = it.laptop.json(&["push", "--held"])["held"].take();
    assert_eq!(column(&held, "session"), [uuid(1), uuid(1), uuid(2)]);
    assert_eq!(held[0]["expires"], "2026-03-31T12:00:00Z");
    let table = it.laptop.ok(&["push", "--held"]).stdout;
    assert_eq!(table.lines().filter(|line| line.contains(&it.path("wt/fix-login"))).count(), 2, "{table}");
    assert_lacks(&it.wire(), &["otter"]);
}

#[test]
fn a_release_sends_one_session_with_its_subagents() {
    let it = with_two_held();
    assert_contains(&it.laptop.fails(1, &["push", "--release", "0000000"]), "2 held sessions");
    it.laptop.ok(&["push", "--wait", "--release", "00000001"]);
    assert_eq!(it.seen_by_owner(), ["first", "helper"]);
    // The hub now knows the folder, which must not release the other session.
    it.desk.ok(&["share", "acme/other", "off"]);
    assert_eq!(column(&it.laptop.json(&["push"])["held"], "session"), [uuid(2)]);
    assert_eq!(it.laptop.json(&["push", "--release", "all"])["held"], json!([]));
    assert_lacks(&it.laptop.run(&["status"]).stdout, &["Held"]);
}

#[test]
fn a_release_of_a_folder_also_sends_prompts_whose_transcripts_have_expired() {
    let it = with_two_held();
    it.laptop.write_file(".claude/history.jsonl", prompt(&uuid(3), it.path("wt/fix-login"), "expired"));
    assert_lacks(&it.push(), &["otter"]);
    it.laptop.ok(&["push", "--wait", "--release", &it.path("wt")]);
    assert_eq!(it.seen_by_owner(), ["expired", "first", "helper", "second"]);
}

#[test]
fn what_is_off_cannot_be_released() {
    let it = with_two_held();
    let bank = it.repository("code/bank", Some("bank"));
    it.work(3, &bank, "hidden");
    assert_contains(&it.laptop.fails(1, &["push", "--release", &uuid(3)]), "no held session");
    it.laptop.ok(&["push", "--release", "all", "--release", &bank]);
    assert_lacks(&it.wire(), &["hidden"]);
}

#[test]
fn what_was_held_is_pushed_once_nothing_is_off() {
    let it = with_two_held();
    it.push();
    it.desk.ok(&["share", "acme/bank", "private"]);
    assert_eq!(it.laptop.json(&["push", "--wait"])["held"], json!([]));
    assert_eq!(it.seen_by_owner(), ["first", "helper", "second"]);
}

#[test]
fn a_transcript_that_names_no_folder_is_held() {
    let it = Watched::start();
    it.keep_off(&["tax"]);
    it.write(Transcript::claude(&uuid(1)).cwd("").user("nowhere"));
    assert_eq!(column(&it.laptop.json(&["push"])["held"], "session"), [uuid(1)]);
    assert_lacks(&it.wire(), &["nowhere"]);
}

#[test]
fn an_unreadable_file_is_reported_without_its_path() {
    let it = Watched::start();
    it.keep_off(&["tax"]);
    it.laptop.write_file(format!(".claude/projects/-tax/{}.jsonl.zst", uuid(1)), "no zstd");
    assert_contains(&it.laptop.fails(1, &["push"]), "-tax");
    let wire = it.wire();
    assert_contains(&wire, "could not be pushed");
    assert_lacks(&wire, &["-tax", &uuid(1)]);
}

#[test]
fn a_transcript_without_a_readable_line_is_named_to_its_owner_alone() {
    let it = Watched::start();
    it.keep_off(&["tax"]);
    it.laptop.write_file(format!(".claude/projects/-tax/{}.jsonl", uuid(1)), "{damaged\n");
    assert_contains(&it.laptop.push().stderr, &format!("{}.jsonl: line 1", uuid(1)));
    assert_lacks(&it.wire(), &["-tax", &uuid(1)]);
}

#[test]
fn a_dry_run_sends_no_rows() {
    let it = Watched::start();
    it.work(1, &it.folder("blog"), "open");
    assert_contains(&it.laptop.ok(&["push", "--dry-run"]).stdout, "Would push 1 row");
    assert_lacks(&it.wire(), &["otter"]);
}
