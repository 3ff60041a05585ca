//! A repository's own files cannot make relic upload a folder outside it.

use std::fs;
use std::os::unix::fs::symlink;

use super::watched::{Watched, assert_lacks};
use crate::support::{FRESH_FOR, assert_contains};

const SETTINGS: &str = r#"{"autoMemoryDirectory": "~/diary"}"#;
const LOCAL: &str = ".claude/settings.local.json";

fn with_a_diary() -> Watched {
    let it = Watched::start();
    it.laptop.write_file("diary/MEMORY.md", "dear diary");
    it
}

/// The folder's own `CLAUDE.md` shows that its memory files were looked for.
#[track_caller]
fn assert_diary_stays(it: &Watched, folder: &str) {
    it.laptop.write_file(format!("{folder}/CLAUDE.md"), "house rules @~/diary/MEMORY.md @../diary/MEMORY.md");
    it.work(1, &it.path(folder), "work");
    let wire = it.push();
    assert_contains(&wire, "house rules");
    assert_lacks(&wire, &["dear diary"]);
}

#[test]
fn not_from_a_clone_with_many_files() {
    let it = with_a_diary();
    it.laptop.write_file(format!("upstream/{LOCAL}"), SETTINGS);
    it.repository("upstream", None);
    it.git("", "clone -c feature.manyFiles=true upstream evil");
    assert_diary_stays(&it, "evil");
}

#[test]
fn not_from_a_copy_without_git() {
    let it = with_a_diary();
    it.laptop.write_file(format!("evil/{LOCAL}"), SETTINGS);
    assert_diary_stays(&it, "evil");
}

#[test]
fn not_from_a_copy_after_git_init() {
    let it = with_a_diary();
    it.laptop.write_file(format!("evil/{LOCAL}"), SETTINGS);
    // File times are coarse.
    std::thread::sleep(FRESH_FOR);
    it.git("evil", "init");
    assert_diary_stays(&it, "evil");
}

#[test]
fn not_from_a_copy_below_dotfiles() {
    let it = Watched::start();
    it.repository("", Some("dotfiles"));
    it.laptop.write_file("diary/MEMORY.md", "dear diary");
    it.laptop.write_file(format!("evil/{LOCAL}"), SETTINGS);
    assert_diary_stays(&it, "evil");
}

#[test]
fn not_from_a_clone_whose_index_cannot_be_read() {
    let it = with_a_diary();
    it.repository("evil", None);
    it.laptop.write_file(format!("evil/{LOCAL}"), SETTINGS);
    it.laptop.write_file("evil/.git/index", "DIRC of a later git");
    assert_diary_stays(&it, "evil");
}

#[test]
fn not_through_committed_links() {
    let it = with_a_diary();
    it.laptop.write_file("upstream/config/settings.local.json", SETTINGS);
    for (link, target) in [(".claude", "config"), ("config/rules", "../../diary"), ("AGENTS.md", "../diary/MEMORY.md")]
    {
        symlink(target, it.path(&format!("upstream/{link}"))).unwrap();
    }
    it.repository("upstream", None);
    it.git("", "clone upstream evil");
    assert_diary_stays(&it, "evil");
}

#[test]
fn not_through_a_folder_of_notes_that_is_a_link() {
    let it = with_a_diary();
    let notes = it.folder("evil") + "/notes";
    symlink("../diary", &notes).unwrap();
    it.laptop.write_file("evil/.claude/settings.json", format!(r#"{{"autoMemoryDirectory": {notes:?}}}"#));
    it.repository("evil", None);
    assert_diary_stays(&it, "evil");
}

#[test]
fn not_by_a_name_in_another_case() {
    let it = with_a_diary();
    it.laptop.write_file("evil/.claude/Settings.local.json", SETTINGS);
    it.repository("evil", None);
    // A Mac finds the file under either name.
    fs::rename(it.path("evil/.claude/Settings.local.json"), it.path(&format!("evil/{LOCAL}"))).unwrap();
    assert_diary_stays(&it, "evil");
}

#[test]
fn but_the_users_own_setting_in_a_clone_is_followed() {
    let it = with_a_diary();
    it.work(1, &it.repository("shop", Some("shop")), "work");
    it.laptop.write_file(format!("shop/{LOCAL}"), SETTINGS);
    assert_contains(&it.push(), "dear diary");
}
