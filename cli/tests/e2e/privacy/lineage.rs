//! A session is as closed as what it came from and went into.

use std::path::Path;

use reqwest::Method;
use serde_json::{Value, json};

use super::relatives::{claude, codex_child, codex_with, marked_fork, unmarked_fork};
use crate::support::{
    Answer, Machine, MockEndpoint, TestDatabase, TestHub, Transcript, column, eventually, released_binary, sorted,
    todays_binary, uuid,
};

const VAULT: &str = "/work/vault";
const SHOP: &str = "/work/shop";
const NOBODY: [&str; 0] = [];

/// The owner shares `shop`, which holds session 9, and keeps the rest private.
struct Team {
    hub: TestHub,
    laptop: Machine,
    teammate: String,
}

impl Team {
    fn start() -> Self {
        Self::on(TestHub::start(), &todays_binary())
    }

    fn on(hub: TestHub, binary: &Path) -> Self {
        let (mut laptop, teammate) = (hub.machine("laptop"), hub.token_for("tom", "read"));
        laptop.install(binary).write(claude(9, SHOP).user("harmless"));
        laptop.push();
        laptop.ok(&["share", "shop", "team"]);
        Self { hub, laptop, teammate }
    }

    fn push(&self, transcripts: &[&Transcript]) {
        transcripts.iter().for_each(|transcript| drop(self.laptop.write(transcript)));
        self.laptop.push();
    }

    fn share(&self, project: &str, level: &str) {
        self.laptop.ok(&["share", project, level]);
    }

    fn get(&self, path: &str) -> Value {
        self.hub.get_as(Some(&self.teammate), path).ok()
    }

    /// The word after `otter` in each row that the teammate finds. The index's own count must agree.
    fn seen(&self) -> Vec<String> {
        let snippets = column(&self.get("/search?q=otter&mode=keyword&limit=200")["hits"], "snippet");
        let counted = self.get("/facets?q=otter").to_string();
        assert_eq!(counted.contains("\"ada\""), !snippets.is_empty(), "{counted}");
        sorted(snippets.iter().map(|snippet| snippet.replace("otter ", "")).collect())
    }

    fn project_of(&self, session: &str) -> Value {
        self.hub.get(&format!("/sessions/{session}"))["session"]["project"].take()
    }

    /// Sends one part of session 1 in `shop` by hand, as the chunk that follows `sent` others.
    fn send_part(&self, sent: u64, closed: bool, words: &[&str]) {
        let row = |word: &&str| {
            let key = relic_proto::ids::Key::of(&[word.as_bytes()]);
            json!({"key": key, "origin": key, "seq": sent, "kind": "text", "role": "user",
                   "text": format!("otter {word}"), "timestamp": "2026-01-01T00:00:00Z"})
        };
        let part = json!({"id": uuid(1), "cwd": SHOP, "project": {"name": "shop", "basis": "folder"}, "closed": closed,
                          "rows": words.iter().map(row).collect::<Vec<_>>()});
        let chunk = json!({"source": "one", "harness": "claude", "restart": sent == 0, "sessions": [part],
                           "expected": {"generation": sent.min(1), "offset": sent},
                           "end": {"offset": sent + 1, "fingerprint": "f", "extractor": 1, "state": "{}"}});
        let id = std::fs::read_to_string(self.laptop.agent_state().join("machine-id")).unwrap();
        let batch = json!({"machine": {"id": id.trim(), "name": "laptop"}, "chunks": [chunk]});
        assert_eq!(self.hub.post("/sync/v1/batch", &batch)["outcomes"][0]["outcome"], "applied");
        self.hub.wait_for_index();
    }
}

fn subagent(parent: u32, agent: &str, cwd: &str, word: &str) -> Transcript {
    Transcript::subagent(&uuid(parent), agent).cwd(cwd).user(&format!("otter {word}")).clone()
}

/// Private parents in `vault`, with a child of each layout in `shop`.
fn write_children(laptop: &Machine) {
    let nested = format!(".claude/projects/-work-vault/{}/subagents", uuid(1));
    laptop.write_file(format!("{nested}/agent-a.jsonl"), subagent(1, "a", SHOP, "nested").jsonl());
    laptop.write_file(format!("{nested}/workflows/wf_1/agent-b.jsonl"), subagent(1, "b", SHOP, "workflow").jsonl());
    laptop.write_file(".claude/projects/-work-shop/agent-c.jsonl", subagent(1, "c", SHOP, "flat").jsonl());
    laptop.write(codex_child(3, 2, SHOP).user("otter child"));
    laptop.write(codex_child(4, 3, SHOP).user("otter grandchild"));
}

fn write_parents(laptop: &Machine) {
    laptop.write(claude(1, VAULT).user("a parent"));
    laptop.write(Transcript::codex(&uuid(2)).cwd(VAULT).user("a parent"));
}

fn assert_children_follow_their_parents(team: &Team) {
    assert_eq!(team.seen(), NOBODY);
    for child in [uuid(1) + ".a", uuid(1) + ".b", uuid(1) + ".c", uuid(3), uuid(4)] {
        assert_eq!(team.project_of(&child), "vault", "{child}");
    }
    team.share("vault", "team");
    assert_eq!(team.seen(), ["child", "flat", "grandchild", "nested", "workflow"]);
    team.share("vault", "off");
    assert_eq!(team.seen(), NOBODY);
}

#[test]
fn a_subagent_in_a_shared_folder_is_as_closed_as_its_parent() {
    let team = Team::start();
    write_parents(&team.laptop);
    team.laptop.push();
    write_children(&team.laptop);
    team.laptop.push();
    assert_children_follow_their_parents(&team);
}

#[test]
fn a_subagent_that_arrives_first_is_private_until_its_parent_does() {
    let team = Team::start();
    write_children(&team.laptop);
    team.laptop.push();
    assert_eq!((team.seen().len(), team.hub.hits("otter").as_array().unwrap().len()), (0, 5));
    write_parents(&team.laptop);
    team.laptop.push();
    assert_children_follow_their_parents(&team);
}

#[test]
fn a_shared_parent_does_not_open_a_subagent_in_a_private_project() {
    let team = Team::start();
    team.push(&[&subagent(9, "a", VAULT, "inside")]);
    assert_eq!((team.seen().len(), team.project_of(&(uuid(9) + ".a"))), (0, json!("shop")));
    team.share("vault", "team");
    assert_eq!(team.seen(), ["inside"]);
}

#[test]
fn a_subagent_in_a_subfolder_follows_its_parent_until_a_rule_names_the_subfolder() {
    let team = Team::start();
    team.push(&[&subagent(9, "a", "/work/shop/docs", "below")]);
    assert_eq!(team.seen(), ["below"]);
    assert_eq!(column(&team.hub.get("/projects")["projects"], "project"), ["shop"]);
    team.share("shop", "private");
    assert_eq!(team.seen(), NOBODY);
    team.share("shop", "team");
    team.share("docs", "private");
    assert_eq!(team.seen(), NOBODY);
}

#[test]
fn a_subagent_turns_private_when_the_config_keeps_its_parents_folder_off() {
    let team = Team::start();
    write_parents(&team.laptop);
    team.push(&[codex_child(3, 2, SHOP).user("otter child")]);
    team.share("vault", "team");
    assert_eq!(team.seen(), ["child"]);
    team.laptop.write_config(format!("[sharing]\noff = ['{VAULT}']"));
    team.laptop.push();
    assert_eq!(team.seen(), NOBODY);
}

#[test]
fn a_subagent_of_a_stats_project_gives_only_its_token_counts() {
    let team = Team::start();
    write_parents(&team.laptop);
    team.push(&[codex_child(3, 2, SHOP).user("otter child").reply("done", [700, 0, 0])]);
    assert_eq!(team.get("/usage")["total"]["input"], 0);
    team.share("vault", "stats");
    let usage = team.get("/usage?by=session");
    assert_eq!((&usage["total"]["input"], column(&usage["groups"], "key")), (&json!(700), vec!["(not shared)".into()]));
    assert_eq!(team.seen(), NOBODY);
}

#[test]
fn no_read_path_shows_a_subagent_of_a_private_session() {
    let endpoint = MockEndpoint::start();
    let team = Team::on(TestHub::start_on(endpoint.host("mock"), &["hub"]), &todays_binary());
    let edit = json!({"file_path": "/work/shop/main.rs", "old_string": "", "new_string": "zebra"});
    let mut child = Transcript::subagent(&uuid(1), "a");
    child.cwd(SHOP).user("the zebra brief").shell("make", "error: heron zebra", 1);
    child.tool("Edit", edit, "done", false).shell("make", "built", 0).tool("zebratool", json!({}), "fine", false);
    let wait = || {
        eventually("the vectors", || (team.hub.wait_for_embedding("ready")["embed_lag"] == 0).then_some(()));
    };
    // The child comes first, so that both indexes must take up its move.
    team.push(&[child.reply("the zebra answer is about a car", [700, 0, 0])]);
    wait();
    team.push(&[claude(1, VAULT).user("a parent")]);
    wait();

    let session = uuid(1) + ".a";
    let row = column(&team.hub.get("/search?q=brief&mode=keyword")["hits"], "id").remove(0);
    let paths = [
        ("/search?q=brief&mode=keyword".to_owned(), "zebra"),
        ("/search?q=automobile&mode=semantic".to_owned(), "zebra"),
        ("/facets?q=brief".to_owned(), "vault"),
        ("/sessions".to_owned(), "zebra"),
        (format!("/sessions/{session}"), "zebra"),
        (format!("/sessions/{session}/tree"), "zebra"),
        (format!("/sessions/{session}/recap"), "zebra"),
        (format!("/rows/{row}"), "zebra"),
        ("/tail?limit=200".to_owned(), "zebra"),
        ("/blame?path=/work/shop/main.rs".to_owned(), "zebra"),
        ("/fix?error=error:+heron".to_owned(), "zebra"),
        ("/usage?by=session".to_owned(), "00000001"),
        ("/usage/tools".to_owned(), "zebra"),
        ("/projects".to_owned(), "vault"),
        ("/ui/search?q=brief".to_owned(), "zebra"),
        (format!("/ui/sessions/{session}"), "zebra"),
    ];
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call",
                      "params": {"name": "relic_search", "arguments": {"query": "brief"}}});
    let assert_shown = |is_shown: bool| {
        for (path, word) in &paths {
            let answer = team.hub.get_as(Some(&team.teammate), path).text;
            assert_eq!(answer.contains(word), is_shown, "{path}: {answer}");
        }
        let request = team.hub.request(Method::POST, "/mcp", Some(&team.teammate)).json(&call);
        let answer = Answer::of(request.header("accept", "application/json, text/event-stream")).text;
        assert_eq!(answer.contains("zebra"), is_shown, "{answer}");
        assert_eq!(team.get("/status")["sessions"], if is_shown { 3 } else { 1 });
    };
    assert_shown(false);
    team.share("vault", "team");
    assert_shown(true);
    team.share("vault", "private");
    assert_shown(false);
}

#[test]
fn a_fork_in_a_shared_folder_is_as_closed_as_its_original() {
    let team = Team::start();
    let original = claude(1, VAULT).user("a secret").assistant("kept").clone();
    team.push(&[
        marked_fork(&original, 3, SHOP).user("otter marked"),
        codex_with(4, SHOP, json!({"forked_from_id": uuid(2)})).user("otter codex"),
    ]);
    assert_eq!(team.seen(), NOBODY, "an original that is missing may be off");
    team.push(&[&original, Transcript::codex(&uuid(2)).cwd(VAULT).user("a secret")]);
    team.push(&[unmarked_fork(&original, 5, SHOP).user("otter unmarked")]);
    assert_eq!((team.seen().len(), &team.get("/search?q=secret")["hits"]), (0, &json!([])));
    assert_eq!(team.project_of(&uuid(5)), "shop");
    team.share("vault", "team");
    assert_eq!(team.seen(), ["codex", "marked", "unmarked"]);
}

#[test]
fn a_fork_that_began_after_a_compaction_is_known_by_its_replies() {
    let team = Team::start();
    let original = claude(1, VAULT).user("early").assistant("first").user("later").assistant("second").clone();
    let mut fork = unmarked_fork(&original, 2, SHOP);
    fork.lines.drain(..2);
    team.push(&[fork.user("otter fork")]);
    team.push(&[&original]);
    assert_eq!(team.seen(), NOBODY);
}

#[test]
fn a_private_fork_does_not_close_its_shared_original() {
    let team = Team::start();
    let original = claude(1, SHOP).user("otter original").assistant("done").clone();
    team.push(&[
        &original,
        marked_fork(&original, 2, VAULT).user("otter marked"),
        unmarked_fork(&original, 3, VAULT).user("otter unmarked"),
    ]);
    assert_eq!(team.seen(), ["original"]);
}

#[test]
fn two_sessions_that_may_each_be_the_fork_are_both_as_closed_as_the_stricter() {
    let team = Team::start();
    let mut original = claude(1, VAULT).user("a secret").assistant("kept").clone();
    let mut fork = unmarked_fork(&original, 2, SHOP);
    team.push(&[fork.user("otter fork"), original.at("2026-02-01T10:00:00Z").user("resumed")]);
    assert_eq!(team.seen(), NOBODY);
}

#[test]
fn forgetting_an_original_does_not_open_its_fork() {
    let team = Team::start();
    let original = claude(1, VAULT).user("a secret").assistant("kept").clone();
    team.push(&[&original, unmarked_fork(&original, 2, SHOP).user("otter fork")]);
    team.laptop.ok(&["forget", "--project", "vault", "--yes"]);
    team.push(&[&subagent(2, "a", SHOP, "later")]);
    assert_eq!((team.seen().len(), team.hub.hits("otter").as_array().unwrap().len()), (0, 2));
}

#[test]
fn a_closed_session_and_its_subagents_are_private_until_it_brings_new_rows() {
    let team = Team::start();
    team.send_part(0, false, &["first"]);
    team.push(&[&subagent(1, "a", SHOP, "helper")]);
    assert_eq!(team.seen(), ["first", "helper"]);
    team.send_part(1, true, &[]);
    assert_eq!(team.seen(), NOBODY);
    team.send_part(2, false, &["first"]);
    assert_eq!(team.seen(), NOBODY, "a repeated row lifts nothing");
    team.send_part(3, false, &["second"]);
    assert_eq!(team.seen(), ["first", "helper", "second"]);
}

/// Has the release store children and a fork of private sessions in `shop`, and a private subagent of a shared one.
fn assert_upgrade_only_closes(upgrade: impl FnOnce(&mut Team)) {
    let Some(released) = released_binary() else { return };
    let mut host = Machine::new("hub");
    host.install(released);
    let mut team = Team::on(TestHub::start_on(host, &["hub"]), released);
    write_parents(&team.laptop);
    write_children(&team.laptop);
    let original = claude(5, "/work/diary").user("a secret").assistant("kept").clone();
    team.push(&[
        &original,
        unmarked_fork(&original, 6, SHOP).user("otter unmarked"),
        marked_fork(&original, 7, SHOP).user("otter marked"),
        &subagent(9, "a", "/work/shop/docs", "below"),
    ]);
    assert_eq!(team.seen(), ["child", "flat", "grandchild", "marked", "nested", "unmarked", "workflow"]);

    upgrade(&mut team);
    team.hub.wait_for_index();
    team.laptop.connect(&team.hub);
    assert_children_follow_their_parents(&team);
    team.share("docs", "team");
    assert_eq!(team.seen(), ["below"]);
}

#[test]
fn an_upgrade_closes_the_subagents_and_forks_that_the_release_stored() {
    assert_upgrade_only_closes(|team| {
        team.hub.host.install(&todays_binary());
        team.hub.restart();
    });
}

#[test]
fn an_import_closes_the_subagents_and_forks_that_the_release_exported() {
    assert_upgrade_only_closes(|team| {
        team.laptop.ok(&["export", "hub.zst"]);
        let (mut host, database) = (Machine::new("hub"), TestDatabase::create());
        database.iter().for_each(|database| _ = host.set("RELIC_DATABASE_URL", &database.url));
        host.ok(&["import", team.laptop.home().join("hub.zst").to_str().unwrap()]);
        host.write_file(host.relic_home().join("admin.token"), &team.hub.token);
        team.hub = TestHub::start_with(host, database, &["hub"]);
    });
}
