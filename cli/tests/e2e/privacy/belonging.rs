//! Which project a folder belongs to, and so whether its work leaves the laptop.

use serde_json::json;

use super::watched::{Watched, assert_lacks, rollout, said};
use crate::memory_collect::notes_of;
use crate::support::{Transcript, assert_contains, column, released_binary, sorted, todays_binary, uuid};

const NOTHING: [&str; 0] = [];

/// Dotfiles at `~/.git` that track `~/.config/nvim`, and the plain folder `~/tax`.
fn with_dotfiles() -> (Watched, String) {
    let it = Watched::start();
    it.laptop.write_file(".config/nvim/init.lua", "");
    it.repository("", Some("dotfiles"));
    let tax = it.folder("tax");
    (it, tax)
}

/// The open `shop`, and `bank`, which is off.
fn with_bank_off() -> Watched {
    let it = Watched::start();
    it.work(1, &it.repository("code/shop", Some("shop")), "shop");
    it.work(2, &it.repository("code/bank", Some("bank")), "hidden");
    it.desk.ok(&["share", "acme/bank", "off"]);
    it
}

fn projects(it: &Watched) -> Vec<String> {
    sorted(column(&it.desk.json(&["sessions"])["sessions"], "project"))
}

#[track_caller]
fn assert_kept_as_off(it: &Watched, transcripts: u64) {
    let summary = it.laptop.json(&["push", "--wait"]);
    assert_eq!((&summary["files_off"], &summary["held"]), (&json!(transcripts), &json!([])));
    assert_lacks(&it.wire(), &["hidden"]);
}

#[test]
fn dotfiles_hold_only_the_home_folder_and_what_they_track() {
    let (it, tax) = with_dotfiles();
    for (number, cwd) in (1..).zip([it.path(""), it.path(".config/nvim"), tax]) {
        it.work(number, &cwd, "work");
    }
    it.push();
    assert_eq!(projects(&it), ["git.example/acme/dotfiles", "git.example/acme/dotfiles", "tax"]);
}

#[test]
fn a_plain_folder_below_dotfiles_can_be_turned_off_with_its_subfolders() {
    let (it, tax) = with_dotfiles();
    it.work(1, &tax, "hidden1");
    it.work(2, &it.folder("tax/2026"), "hidden2");
    it.work(3, &it.path(""), "dotfiles");
    it.laptop.write_file(notes_of(&it.laptop, it.path("").as_ref()).join("MEMORY.md"), "hidden notes");
    it.laptop.ok(&["share", "tax", "off"]);
    assert_lacks(&it.push(), &["hidden"]);
    assert_eq!(it.seen_by_teammate(), ["dotfiles"]);
}

#[test]
fn sharing_dotfiles_shares_neither_a_plain_folder_nor_the_notes_that_it_may_have_written() {
    let (it, tax) = with_dotfiles();
    it.desk.ok(&["share", "--default", "private"]);
    it.work(1, &tax, "tax");
    it.work(2, &it.path(""), "dotfiles");
    it.laptop.write_file(notes_of(&it.laptop, it.path("").as_ref()).join("MEMORY.md"), said("notes"));
    it.push();
    it.desk.ok(&["share", "dotfiles", "team"]);
    assert_eq!(it.seen_by_teammate(), ["dotfiles"]);
    assert_eq!(it.seen_by_owner(), ["dotfiles", "notes", "tax"]);
}

#[test]
fn dotfiles_that_are_off_keep_a_plain_folder_off_until_it_has_a_rule() {
    let (it, tax) = with_dotfiles();
    it.desk.ok(&["share", "acme/dotfiles", "off"]);
    it.work(1, &tax, "tax");
    it.work(2, &it.repository("shop", Some("shop")), "shop");
    assert_lacks(&it.push(), &["otter tax"]);
    it.laptop.ok(&["share", "tax", "private"]);
    it.push();
    assert_eq!(it.seen_by_owner(), ["shop", "tax"]);
}

#[test]
fn a_stored_session_leaves_the_dotfiles_and_keeps_the_stricter_level() {
    let Some(released) = released_binary() else { return };
    let (mut it, tax) = with_dotfiles();
    it.work(1, &tax, "tax");
    it.laptop.install(released).push();
    it.desk.ok(&["share", "dotfiles", "private"]);
    assert_eq!(projects(&it), ["git.example/acme/dotfiles"]);

    it.laptop.install(&todays_binary()).push();
    assert_eq!(projects(&it), ["tax"]);
    assert_eq!(it.seen_by_teammate(), NOTHING, "the default of `tax` must not open it");
    it.desk.ok(&["share", "dotfiles", "team"]);
    assert_eq!(it.seen_by_teammate(), ["tax"]);
    it.desk.ok(&["share", "tax", "private"]);
    assert_eq!(it.seen_by_teammate(), NOTHING);
}

#[test]
fn a_deleted_worktree_is_placed_by_gits_record_of_it() {
    let it = with_bank_off();
    for (number, (checkout, folder, word)) in (3..).zip([
        ("code/bank", "code/bank-hotfix", "hidden"),
        ("code/bank", "wt/fix-login", "hidden"),
        ("code/shop", "wt/coupons", "coupons"),
    ]) {
        it.git(checkout, &format!("worktree add {}", it.path(folder)));
        it.work(number, &it.path(&format!("{folder}/src")), word);
        std::fs::remove_dir_all(it.path(folder)).unwrap();
    }
    assert_kept_as_off(&it, 3);
    assert_eq!(projects(&it), ["git.example/acme/shop"; 2]);
}

#[test]
fn a_removed_worktree_is_placed_by_its_branch() {
    let it = with_bank_off();
    let worktree = it.path("wt/fix-login");
    it.git("code/bank", &format!("worktree add -b login {worktree}"));
    it.laptop.write(Transcript::claude(&uuid(3)).cwd(&worktree).branch("login").user("hidden"));
    it.git("code/bank", &format!("worktree remove {worktree}"));
    it.git("code/bank", "pack-refs --all");
    assert_kept_as_off(&it, 2);
}

#[test]
fn a_removed_worktree_is_placed_by_what_its_transcript_recorded() {
    let it = with_bank_off();
    for (number, name, word) in [(3, "bank", "hidden"), (5, "shop", "recorded")] {
        let worktree = it.path(&format!("wt/{number}"));
        let state = json!({"worktreePath": worktree, "originalCwd": it.path(&format!("code/{name}"))});
        let line = json!({"type": "worktree-state", "sessionId": uuid(number), "worktreeSession": state});
        it.laptop.write(Transcript::claude(&uuid(number)).cwd(&worktree).user(&said(word)).line(line));
        let git = json!({"git": {"repository_url": format!("https://git.example/acme/{name}")}});
        it.laptop.write(rollout(number + 1, &it.path("wt/codex"), "2026-01-15T10:00:00Z", git).user(&said(word)));
    }
    assert_kept_as_off(&it, 3);
    assert_eq!(projects(&it), ["git.example/acme/shop"; 3]);
}

#[test]
fn the_worktrees_of_a_checkout_in_the_config_are_off_wherever_they_lie() {
    let it = Watched::start();
    it.work(1, &it.repository("clients/bank", Some("bank")), "hidden");
    it.keep_off(&["clients"]);
    for (number, folder) in [(2, "wt/live"), (3, "wt/deleted")] {
        it.git("clients/bank", &format!("worktree add {}", it.path(folder)));
        it.work(number, &it.path(folder), "hidden");
    }
    std::fs::remove_dir_all(it.path("wt/deleted")).unwrap();
    let git = json!({"git": {"repository_url": "git@git.example:acme/bank.git"}});
    it.laptop.write(rollout(4, &it.path("wt/codex"), "2026-01-15T10:00:00Z", git).user("hidden"));
    assert_kept_as_off(&it, 4);
}

#[test]
fn the_worktree_of_an_off_checkout_without_a_remote_is_off() {
    let it = Watched::start();
    it.work(1, &it.repository("diary", None), "hidden");
    it.laptop.ok(&["share", "diary", "off"]);
    it.desk.ok(&["share", "*", "team"]);
    it.git("diary", "worktree add ../drafts");
    it.work(2, &it.path("drafts"), "hidden");
    assert_kept_as_off(&it, 2);
}

#[test]
fn a_checkout_inside_an_off_checkout_is_off() {
    let it = with_bank_off();
    it.work(3, &it.repository("code/bank/vendor/ledger", Some("ledger")), "hidden");
    it.desk.ok(&["share", "acme/*", "team"]);
    assert_kept_as_off(&it, 2);
}

#[test]
fn a_stored_session_of_a_deleted_worktree_turns_private_with_its_checkout() {
    let it = Watched::start();
    it.work(1, &it.repository("code/bank", Some("bank")), "bank");
    it.git("code/bank", &format!("worktree add {}", it.path("wt/fix-login")));
    it.work(2, &it.path("wt/fix-login"), "login");
    std::fs::remove_dir_all(it.path("wt")).unwrap();
    it.push();
    assert_eq!(it.seen_by_teammate(), ["bank", "login"]);
    it.desk.ok(&["share", "acme/bank", "off"]);
    assert_contains(&it.laptop.push().stdout, "1 transcript went into an off folder");
    assert_eq!(it.seen_by_teammate(), NOTHING);
}
