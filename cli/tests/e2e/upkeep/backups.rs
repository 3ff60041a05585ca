//! What a backup holds, and what comes back from it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::json;

use super::{backups_of, host, repair, session, words};
use crate::support::files::{files_below, flip_byte, unpacked};
use crate::support::{
    Machine, MockEndpoint, TestHub, assert_contains, column, eventually, released_binary, todays_binary, uuid,
};

/// It has pushed the sessions 1 and 2, deleted their transcripts, and made a backup.
fn backed_up(hub: TestHub) -> TestHub {
    let files = [session(1, "first"), session(2, "second")].map(|session| hub.host.write(&session));
    hub.host.push();
    files.iter().for_each(|file| fs::remove_file(file).unwrap());
    assert_eq!(hub.host.json(&["backup", "now"])["sessions_written"], 2);
    hub
}

fn lose_data_folder(hub: &mut TestHub) {
    hub.kill();
    fs::remove_dir_all(hub.data_dir()).unwrap();
}

#[test]
fn a_backup_writes_only_what_changed_and_only_its_owner_reads_it() {
    let hub = backed_up(TestHub::start_on(host(), &["hub"]));
    assert_eq!(hub.host.json(&["backup", "now"])["sessions_written"], 0);
    hub.host.write(session(2, "second").user("more"));
    hub.host.write(&session(3, "third"));
    hub.host.push();
    assert_eq!(hub.host.json(&["backup", "now"])["sessions_written"], 2);
    assert_eq!(hub.host.json(&["backup", "list"])["backups"][0]["sessions"], 3);
    assert_eq!(backups_of(&hub).metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert_contains(&hub.host.ok(&["status"]).stdout, "Backup    just now");
}

#[test]
fn a_backup_restores_onto_a_new_machine_with_memory_files_and_vectors() {
    let endpoint = MockEndpoint::start();
    let mut old = TestHub::embedded(endpoint.host("one"));
    old.host.write(&session(1, "that nests beside the lake"));
    old.host.write_file(".claude/CLAUDE.md", "heron remembered");
    old.host.push();
    let status =
        eventually("vectors", || Some(old.wait_for_embedding("ready")).filter(|status| status["embed_lag"] == 0));
    old.host.ok(&["backup", "now"]);
    let usage = old.get("/usage");
    old.stop();
    assert!(!endpoint.take_texts().is_empty());

    let new = endpoint.host("one");
    new.ok(&["repair", "--yes", "--from", old.data_dir().join("backups").to_str().unwrap()]);
    let mut new = TestHub::embedded(new);
    new.token.clone_from(&old.token);
    assert_eq!(words(&new), ["remembered", "that"]);
    assert_eq!((new.get("/usage"), new.get("/status")["rows"].take()), (usage, status["rows"].clone()));
    eventually("the vector index", || (new.wait_for_embedding("ready")["embed_lag"] == 0).then_some(()));
    assert_eq!(column(&new.get("/search?q=lake&mode=semantic")["hits"], "session"), [uuid(1)]);
    assert!(endpoint.take_texts().iter().all(|text| !text.contains("heron")));
}

#[test]
fn a_hub_whose_database_is_gone_does_not_start_empty() {
    let mut hub = backed_up(TestHub::embedded(host()));
    hub.host.write(&session(3, "later"));
    hub.host.push();
    lose_data_folder(&mut hub);
    assert_contains(&hub.host.fails(1, &["hub", "--listen", "127.0.0.1:0"]), "relic repair");
    assert_contains(&hub.host.fails(1, &["repair"]), "--yes");
    assert_contains(&repair(&mut hub), "Only the backup was read");
    assert_eq!(words(&hub), ["first", "second"]);
    hub.host.push();
    assert_eq!(words(&hub), ["first", "later", "second"]);
}

#[test]
fn no_repair_undoes_a_forget_a_redaction_a_revocation_a_withdrawal_or_narrower_sharing() {
    let mut hub = TestHub::embedded(host());
    let (leaver, teammate) = (hub.post("/tokens", &json!({"user": "tom"})), hub.token_for("una", "read"));
    let invitation = hub.host.json(&["invite", "--user", "vic", "--url", &hub.url]);
    for (number, word) in [(1, "forgotten"), (2, "ACME-1234"), (3, "single"), (4, "kept")] {
        hub.host.write(&session(number, word));
    }
    hub.host.push();
    hub.host.ok(&["share", "shop", "team"]);
    hub.host.ok(&["backup", "now"]);
    assert_contains(&unpacked(&backups_of(&hub)), "ACME-1234");

    hub.host.ok(&["forget", "--session", &uuid(1), "--yes"]);
    hub.host.ok(&["forget", "--row", hub.hits("single")[0]["id"].as_str().unwrap(), "--yes"]);
    hub.host.ok(&["redact", "--pattern", r"ACME-\d+", "--yes"]);
    hub.host.ok(&["token", "revoke", leaver["id"].as_str().unwrap()]);
    hub.host.ok(&["invite", "--withdraw", hub.get("/invites")["invites"][0]["id"].as_str().unwrap()]);
    hub.host.ok(&["share", "shop", "private"]);
    lose_data_folder(&mut hub);
    let backup = unpacked(&backups_of(&hub));
    assert!(["heron forgotten", "ACME-1234", "heron single"].iter().all(|text| !backup.contains(text)));

    repair(&mut hub);
    assert!(hub.host.json(&["push", "--wait"])["files_sent"].as_u64() >= Some(4));
    assert_eq!(words(&hub), ["[REDACTED:custom]", "kept"]);
    assert_contains(&hub.get_as(leaver["token"].as_str(), "/status").error(401), "revoked");
    assert_eq!(hub.get_as(Some(&teammate), "/sessions").ok()["sessions"], json!([]));
    Machine::new("vics").fails(1, &["join", &hub.url, invitation["code"].as_str().unwrap(), "--yes"]);
}

#[test]
fn forget_names_the_copy_from_before_an_upgrade_which_no_backup_removes() {
    let (mut host, Some(released)) = (Machine::new("hub"), released_binary()) else { return };
    host.install(released);
    let mut hub = TestHub::embedded(host);
    hub.host.write(&session(1, "first"));
    hub.host.push();
    hub.host.install(&todays_binary());
    hub.restart();
    hub.host.ok(&["backup", "now"]);
    hub.host.ok(&["verify"]);
    assert_contains(&hub.host.ok(&["forget", "--session", &uuid(1), "--yes"]).stderr, "backups/postgres-schema-10");
}

#[test]
fn a_backup_on_a_disk_that_is_not_there_fails_aloud_and_is_named_by_forget() {
    let host = Machine::new("hub");
    host.write_config("[hub]\nbackups = '~/disk/backups'\n");
    let hub = TestHub::start_on(host, &["hub"]);
    hub.host.write(&session(1, "first"));
    hub.host.push();
    assert_contains(&hub.host.fails(1, &["backup", "now"]), "cannot back up to");
    assert_contains(&hub.host.run(&["doctor"]).stdout, "cannot back up to");
    assert_contains(&hub.host.ok(&["forget", "--session", &uuid(1), "--yes"]).stderr, "disk/backups/hub-");
    hub.host.folder("disk");
    hub.host.ok(&["backup", "now"]);
    assert!(hub.get("/status")["backups"]["problem"].is_null());
}

#[test]
fn a_backup_leaves_the_disks_reserve_alone() {
    let mut hub = TestHub::start_on(host(), &["hub"]);
    hub.host.write(&session(1, "first"));
    hub.host.push();
    hub.host.write_config("[hub]\nbackups = '~/spare'\nmin_free_disk = '900 PB'\n");
    hub.restart();
    assert_contains(&hub.host.fails(1, &["backup", "now"]), "in reserve");
    assert!(!unpacked(&backups_of(&hub)).contains("heron"));
}

#[test]
fn verify_writes_a_damaged_backup_again() {
    let hub = backed_up(TestHub::start_on(host(), &["hub"]));
    let files = files_below(&backups_of(&hub));
    files.iter().filter(|file| !file.ends_with("lock")).for_each(|file| flip_byte(file, 11));
    assert_eq!(hub.host.json(&["verify"])["backup_files_rewritten"], 2);
    let backup = unpacked(&backups_of(&hub));
    assert!(["heron first", "heron second", "admin.token"].iter().all(|text| backup.contains(text)));
}

fn back_up_on_eight_days(hub: &mut TestHub) -> Option<()> {
    for day in 0..=7 {
        hub.host.skew_clock(&format!("+{day}d"))?;
        hub.restart();
        hub.host.ok(&["backup", "now"]);
    }
    Some(())
}

#[test]
fn a_backup_that_is_newer_than_the_database_is_kept_and_named_until_it_is_loaded() {
    let mut hub = TestHub::embedded(host());
    hub.host.ok(&["export", "old.zst"]);
    hub = backed_up(hub);
    lose_data_folder(&mut hub);
    hub.host.ok(&["import", "old.zst"]);
    let Some(()) = back_up_on_eight_days(&mut hub) else { return };
    assert_contains(&hub.host.run(&["doctor"]).stdout, "older than the backup");

    let newer = hub.get("/status")["backups"]["newer"].as_str().unwrap().to_owned();
    hub.stop();
    hub.host.ok(&["repair", "--yes", "--from", &newer]);
    hub.restart();
    hub.host.ok(&["backup", "now"]);
    assert_eq!(words(&hub), ["first", "second"]);
    assert!(hub.get("/status")["backups"]["newer"].is_null());
}

#[test]
fn a_superseded_backup_goes_after_seven_more_days() {
    let mut hub = backed_up(TestHub::embedded(host()));
    let current = PathBuf::from(hub.host.json(&["backup", "list"])["backups"][0]["folder"].as_str().unwrap());
    hub.stop();
    let superseded = current.with_extension("until-20260101-000000-0000");
    fs::rename(current, &superseded).unwrap();
    hub.restart();
    hub.host.ok(&["backup", "now"]);
    assert!(superseded.exists());
    let Some(()) = back_up_on_eight_days(&mut hub) else { return };
    assert!(!superseded.exists());
}

#[test]
fn a_backup_whose_disk_was_away_gets_the_changes_that_it_missed() {
    let hub = backed_up(TestHub::start_on(host(), &["hub"]));
    let leaver = hub.post("/tokens", &json!({"user": "tom"}));
    let away = hub.host.home().join("away");
    fs::rename(backups_of(&hub), &away).unwrap();
    assert_contains(&hub.host.ok(&["forget", "--session", &uuid(1), "--yes"]).stderr, "spare/hub-");
    assert_contains(&hub.host.ok(&["token", "revoke", leaver["id"].as_str().unwrap()]).stderr, "a repair could undo");
    assert_contains(&hub.host.fails(1, &["backup", "now"]), "Mount its disk");
    fs::rename(away, backups_of(&hub)).unwrap();
    hub.host.ok(&["backup", "now"]);
    assert!(!unpacked(&backups_of(&hub)).contains("heron first"));
}

#[test]
fn a_redaction_outlasts_a_repair_though_no_backup_had_its_session() {
    let mut hub = TestHub::embedded(host());
    hub.host.write(&session(1, "ACME-1234"));
    hub.host.push();
    hub.host.ok(&["redact", "--pattern", r"ACME-\d+", "--yes"]);
    lose_data_folder(&mut hub);
    repair(&mut hub);
    hub.host.push();
    assert_eq!(words(&hub), ["[REDACTED:custom]"]);
}

#[test]
fn a_repair_stops_at_a_file_that_it_cannot_read_and_keeps_one_that_is_damaged() {
    let mut hub = backed_up(TestHub::embedded(host()));
    lose_data_folder(&mut hub);
    let is_session = |file: &PathBuf| file.ancestors().any(|folder| folder.ends_with("sessions"));
    let file = files_below(&backups_of(&hub)).into_iter().find(is_session).unwrap();
    let bytes = fs::read(&file).unwrap();
    // Root can read any file, but no folder.
    fs::remove_file(&file).and_then(|()| fs::create_dir(&file)).unwrap();
    assert_contains(&hub.host.fails(1, &["repair", "--yes"]), "cannot read");

    let cut = &bytes[..bytes.len() - 1];
    fs::remove_dir(&file).and_then(|()| fs::write(&file, cut)).unwrap();
    assert_contains(&repair(&mut hub), "Lost");
    assert!(files_below(&backups_of(&hub)).iter().any(|file| fs::read(file).unwrap() == cut));
}

#[test]
fn a_repair_passes_over_the_backup_of_a_new_and_empty_hub() {
    let mut old = backed_up(TestHub::start_on(host(), &["hub"]));
    old.stop();
    let mut new = TestHub::embedded(Machine::new("new"));
    new.host.write_config(format!("[hub]\nbackups = '{}'\n", backups_of(&old).display()));
    new.restart();
    new.host.ok(&["backup", "now"]);
    new.stop();
    assert_contains(
        &new.host.ok(&["repair", "--yes", "--from", backups_of(&old).to_str().unwrap()]).stdout,
        "2 sessions",
    );
}

#[test]
fn a_day_later_the_hub_backs_up_unasked() {
    let mut hub = backed_up(TestHub::start_on(host(), &["hub"]));
    hub.host.write(&session(3, "third"));
    hub.host.push();
    let Some(()) = hub.host.skew_clock("+25h") else { return };
    hub.restart();
    eventually("the daily backup", || unpacked(&backups_of(&hub)).contains("heron third").then_some(()));
}
