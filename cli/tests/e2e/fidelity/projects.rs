//! One folder is one project, and the grouping opens nothing.

use std::collections::BTreeMap;

use super::lay_out;
use crate::support::{Machine, TestHub, Transcript, column, sorted, unpack_home, uuid};

const WORKTREE: &str = "/work/worktrees/shop/fix";

/// Each project's name and number of sessions.
fn projects(hub: &TestHub) -> Vec<(String, u64)> {
    let listed = hub.get("/projects")["projects"].take();
    let sessions = listed.as_array().unwrap().iter().map(|project| project["sessions"].as_u64().unwrap());
    sorted(column(&listed, "project").into_iter().zip(sessions).collect())
}

fn push_in(laptop: &Machine, number: u32, folder: &str) {
    laptop.write(Transcript::claude(&uuid(number)).cwd(folder).user("heron"));
    laptop.push();
}

fn seen_by_a_teammate(hub: &TestHub) -> Vec<String> {
    let token = hub.token_for("grace", "read");
    sorted(column(&hub.get_as(Some(&token), "/sessions").ok()["sessions"], "id"))
}

#[test]
fn worktrees() {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    let Some(()) = lay_out(&laptop, "worktrees") else { return };
    laptop.write_file("code/shop/.git/config", "[remote \"origin\"]\n\turl = git@example.com:acme/shop.git\n");
    laptop.push();
    assert_eq!(projects(&hub), [("example.com/acme/shop".to_owned(), 4)]);
    let removed = hub.get("/sessions/00000003/resume");
    assert!(removed["notes"].to_string().contains("worktree may have been removed"), "{removed}");
}

#[test]
fn spellings_subfolders_and_worktrees_of_a_checkout_that_is_gone_are_one_project() {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    let folders =
        [r"D:\shop\src", r"d:\Shop\", r"D:\shop.worktrees\fix", r"C:\worktrees\1a2b\shop", r"D:\shop", r"D:\shop-2"];
    (1..).zip(folders).for_each(|(number, folder)| push_in(&laptop, number, folder));
    assert_eq!(projects(&hub), [("shop".to_owned(), 5), ("shop-2".to_owned(), 1)]);
}

#[test]
fn a_plain_folder_that_is_gone_takes_in_nothing_below_it() {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    laptop.write(Transcript::claude(&uuid(1)).cwd("/work").branch("HEAD").user("heron"));
    push_in(&laptop, 2, "/work/shop");
    assert_eq!(projects(&hub), [("shop".to_owned(), 1), ("work".to_owned(), 1)]);
}

#[test]
fn a_folder_that_joins_a_shared_project_stays_private_until_that_is_shared_again() {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    push_in(&laptop, 1, "/work/shop");
    laptop.ok(&["share", "shop", "team"]);
    push_in(&laptop, 2, WORKTREE);
    laptop.ok(&["share", "--default", "team"]);
    assert_eq!((projects(&hub), seen_by_a_teammate(&hub)), (vec![("shop".to_owned(), 2)], vec![uuid(1)]));
    laptop.ok(&["share", "shop", "team"]);
    assert_eq!(seen_by_a_teammate(&hub), [uuid(1), uuid(2)]);
}

#[test]
fn a_shared_folder_that_joins_a_private_project_turns_private() {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    push_in(&laptop, 1, WORKTREE);
    laptop.ok(&["share", "fix", "team"]);
    push_in(&laptop, 2, "/work/shop");
    assert_eq!((projects(&hub), seen_by_a_teammate(&hub)), (vec![("shop".to_owned(), 2)], Vec::new()));
}

#[test]
fn real_work_whose_checkouts_are_gone_has_one_project_for_each_folder() {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    let Some(()) = unpack_home(&laptop, "work") else { return };
    laptop.push();
    let sessions = hub.all_pages("/sessions?limit=200", "sessions");
    let mut by_repository: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (folder, project) in column(&sessions, "cwd").into_iter().zip(column(&sessions, "project")) {
        let names = ["agent-swarm", "code-insights", "oh-my-posh", "session-bridge", "coder/git/entireio/git-sync"];
        if let Some(name) = names.into_iter().find(|name| folder.contains(name)) {
            by_repository.entry(name).or_default().push(project);
        }
    }
    by_repository.values_mut().for_each(Vec::dedup);
    assert_eq!(by_repository.values().map(Vec::len).collect::<Vec<_>>(), [1; 5], "{by_repository:?}");
    // The fifth repository makes six: it has three remotes, and three unrelated folders name none.
    assert_eq!(projects(&hub).len(), 10, "{:?}", projects(&hub));
}

#[test]
fn a_checkout_that_is_gone_takes_the_remote_of_its_worktrees() {
    let hub = TestHub::start();
    let header = serde_json::json!({"id": uuid(1), "cwd": "/work/shop/.worktrees/fix", "git": {"repository_url": "https://example.com/acme/shop"}});
    hub.host.write(
        Transcript::codex(&uuid(1)).line(serde_json::json!({"type": "session_meta", "payload": header})).user("heron"),
    );
    for (number, folder) in [(2, "/work/shop"), (3, "/work/shop/build")] {
        hub.host.write(Transcript::claude(&uuid(number)).cwd(folder).branch("HEAD").user("heron"));
    }
    hub.host.push();
    assert_eq!(projects(&hub), [("example.com/acme/shop".to_owned(), 3)]);
}
