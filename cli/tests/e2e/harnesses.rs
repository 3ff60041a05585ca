//! A harness that the product doesn't have, pushed by real passes to a real hub.

mod convergence;
mod quill;
mod stores;

use std::path::PathBuf;
use std::sync::Arc;

use relic_agent::{AgentConfig, HubAddress, HubClient, OffPaths, Pass, Roots, Summary};
use relic_harness::Profile;
use relic_harness::rusqlite::Connection;
use serde_json::json;

use self::quill::{PROFILE, Quill, SCHEMA};
use crate::support::{FRESH_FOR, Machine, TestHub, Transcript, assert_contains, column, released_binary, sorted, uuid};

struct Laptop {
    hub: TestHub,
    machine: Machine,
    quill: &'static Quill,
    off: Vec<String>,
}

fn quill(profile: &'static Profile) -> &'static Quill {
    Box::leak(Box::new(Quill { profile, reads: Default::default() }))
}

impl Laptop {
    fn new(hub: TestHub) -> Self {
        Self { machine: hub.machine("laptop"), hub, quill: quill(&PROFILE), off: Vec::new() }
    }

    fn root(&self) -> PathBuf {
        self.machine.home().join(".quill")
    }

    /// The sessions `shop` and `bank`, each in a folder of its name. The connection stays open, as the harness's would.
    fn database(&self) -> Connection {
        std::fs::create_dir_all(self.root()).unwrap();
        let database = Connection::open(self.root().join("quill.db")).unwrap();
        let rows = "INSERT INTO sessions (id, cwd) VALUES ('shop', '/work/shop'), ('bank', '/work/bank');
            INSERT INTO messages (id, session, text) VALUES ('1', 'shop', 'heron'), ('2', 'shop', 'egret'), ('3', 'bank', 'stork')";
        database.execute_batch(&self.with_real_folders(&format!("{SCHEMA}; {rows}"))).unwrap();
        database
    }

    fn with_real_folders(&self, sql: &str) -> String {
        sql.replace("/work/shop", &self.machine.folder("shop")).replace("/work/bank", &self.machine.folder("bank"))
    }

    fn write_chat(&self, id: &str, texts: &[&str]) {
        let messages: Vec<_> =
            (0..).zip(texts).map(|(n, text)| json!({"id": format!("{id}{n}"), "text": text})).collect();
        let chat = json!({"id": id, "cwd": self.machine.folder(id), "messages": messages});
        self.machine.write_file(format!(".quill/chats/{id}.json"), format!("{chat:#}"));
    }

    fn config(&self) -> AgentConfig {
        let mut roots = Roots::of_home_copy(self.machine.home());
        roots.add(self.quill, self.root());
        AgentConfig {
            state_dir: self.machine.agent_state(),
            machine_name: "laptop".into(),
            roots,
            environment: relic_memory::Environment::at_home(self.machine.home()),
            schedule: Default::default(),
            redact: false,
            redact_patterns: Vec::new(),
            off_paths: OffPaths::new(self.off.clone()).unwrap(),
        }
    }

    fn push(&self) -> Summary {
        std::thread::sleep(FRESH_FOR);
        let address =
            HubAddress { url: self.hub.url.clone(), token: Some(self.hub.token.clone()), ..Default::default() };
        let pass = Pass {
            config: self.config(),
            client: Some(HubClient::new(address).unwrap()),
            options: Default::default(),
            stop: Default::default(),
            on_event: Arc::new(|_| {}),
        };
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(pass.run()).unwrap()
    }

    /// What the harness was asked to read since the last call.
    fn reads(&self) -> Vec<String> {
        std::mem::take(&mut self.quill.reads.lock().unwrap())
    }

    fn sessions(&self) -> Vec<String> {
        sorted(column(&self.hub.get("/sessions?subagents=true")["sessions"], "id"))
    }

    fn texts(&self, session: &str) -> Vec<String> {
        column(&self.hub.get(&format!("/sessions/{session}"))["rows"], "text")
    }

    fn memory_files(&self) -> Vec<String> {
        sorted(column(&self.hub.get("/memory")["files"], "path"))
    }
}

#[test]
fn a_rewritten_document_replaces_its_rows() {
    let laptop = Laptop::new(TestHub::start());
    laptop.write_chat("shop", &["heron", "egret", "stork"]);
    assert_eq!(laptop.push().rows_added, 3);
    assert_eq!(laptop.push().files_opened, 0);
    laptop.write_chat("shop", &["heron", "crane", "stork", "ibis"]);
    assert_eq!(laptop.push().rows_added, 1);
    assert_eq!(laptop.texts("shop"), ["heron", "crane", "stork", "ibis"]);
    assert_eq!(laptop.hub.get("/sessions/shop")["session"]["harness"], "quill");
}

#[test]
fn a_document_in_an_off_folder_stays() {
    let laptop = Laptop { off: vec!["**/bank".into()], ..Laptop::new(TestHub::start()) };
    laptop.write_chat("shop", &["heron"]);
    laptop.write_chat("bank", &["stork"]);
    assert_eq!((laptop.push().files_off, laptop.sessions()), (1, vec!["shop".into()]));
}

#[test]
fn a_database_that_has_not_changed_is_not_opened() {
    let laptop = Laptop::new(TestHub::start());
    let _writer = laptop.database();
    assert_eq!(laptop.push().rows_added, 3);
    assert_eq!([laptop.texts("shop"), laptop.texts("bank")], [&["heron", "egret"][..], &["stork"]]);
    laptop.reads();
    assert_eq!((laptop.push().files_opened, laptop.reads()), (0, vec!["list".into()]));
    assert_eq!((laptop.push().files_found, laptop.reads()), (2, vec![]));
}

#[test]
fn a_new_record_or_title_is_sent_without_the_earlier_rows() {
    let laptop = Laptop::new(TestHub::start());
    let writer = laptop.database();
    (0..2).for_each(|_| drop(laptop.push()));
    laptop.reads();
    writer.execute_batch("INSERT INTO messages (id, session, text) VALUES ('4', 'shop', 'ibis')").unwrap();
    assert_eq!(laptop.push().rows_sent.values().sum::<u64>(), 1);
    assert_eq!(laptop.reads(), ["list", "shop"]);
    assert_eq!(laptop.texts("shop"), ["heron", "egret", "ibis"]);
    writer.execute_batch("UPDATE sessions SET title = 'Birds' WHERE id = 'shop'").unwrap();
    assert!(laptop.push().rows_sent.is_empty());
    assert_eq!(laptop.hub.get("/sessions/shop")["session"]["title"], "Birds");
}

#[test]
fn a_record_that_is_updated_in_place_replaces_its_row() {
    let laptop = Laptop::new(TestHub::start());
    let writer = laptop.database();
    laptop.push();
    writer.execute_batch("UPDATE messages SET text = 'crane', edits = 1 WHERE id = '1'").unwrap();
    let summary = laptop.push();
    assert_eq!((summary.files_opened, summary.rows_added), (1, 0));
    assert_eq!(laptop.texts("shop"), ["crane", "egret"]);
}

#[test]
fn off_is_judged_for_each_session_of_a_database_and_covers_its_subagents() {
    let mut laptop = Laptop { off: vec!["**/bank".into()], ..Laptop::new(TestHub::start()) };
    let subagents = "INSERT INTO sessions (id, cwd, parent) VALUES ('child', '/work/shop', 'bank'), ('leaf', '/work/shop', 'child');
        INSERT INTO messages (id, session, text) VALUES ('4', 'child', 'ibis'), ('5', 'leaf', 'crane')";
    laptop.database().execute_batch(&laptop.with_real_folders(subagents)).unwrap();
    assert_eq!((laptop.push().files_off, laptop.sessions()), (3, vec!["shop".into()]));
    assert_eq!(laptop.push().files_opened, 0);
    laptop.off.clear();
    assert_eq!(laptop.push().rows_added, 3);
    assert_eq!(laptop.sessions(), ["bank", "child", "leaf", "shop"]);
}

#[test]
fn a_damaged_database_is_named_and_the_rest_is_pushed() {
    let laptop = Laptop::new(TestHub::start());
    laptop.machine.write_file(".quill/quill.db", "rubbish ".repeat(100));
    laptop.write_chat("shop", &["heron"]);
    for rows in [1, 0] {
        let summary = laptop.push();
        assert_contains(&summary.failures.concat(), "quill.db: file is not a database");
        assert_eq!(summary.rows_added, rows);
    }
}

#[test]
fn a_new_extractor_version_reads_that_harness_alone_again() {
    let mut laptop = Laptop::new(TestHub::start());
    laptop.database();
    laptop.machine.write(Transcript::claude(&uuid(1)).user("hello"));
    (0..2).for_each(|_| drop(laptop.push()));
    laptop.quill = quill(&Profile { version: 2, ..PROFILE });
    let summary = laptop.push();
    assert_eq!((summary.files_found, summary.files_opened, summary.files_sent, summary.rows_added), (3, 2, 2, 0));
}

#[test]
fn the_harnesss_memory_files_are_collected() {
    let laptop = Laptop::new(TestHub::start());
    for path in [".quill/QUILL.md", "shop/QUILL.md", "shop/.quill/rules/style.mdc", "shop/NOTES.md"] {
        laptop.machine.write_file(path, path);
    }
    let chat =
        json!({"id": "a", "cwd": laptop.machine.home().join("shop"), "messages": [{"id": "1", "text": "heron"}]});
    laptop.machine.write_file(".quill/chats/a.json", chat.to_string());
    laptop.push();
    assert_eq!(laptop.memory_files(), [".quill/rules/style.mdc", "QUILL.md", "QUILL.md"]);
}

#[test]
fn a_named_database_is_extracted_session_by_session() {
    let laptop = Laptop::new(TestHub::start());
    laptop.database();
    let mut sessions = Vec::new();
    let line_types = relic_agent::extract_file(&laptop.root().join("quill.db"), &laptop.config(), |chunk| {
        sessions.extend(chunk.sessions.into_iter().map(|part| part.id));
        Ok(())
    });
    assert_eq!((line_types.unwrap()["message"], sorted(sessions)), (3, vec!["bank".into(), "shop".into()]));
}

#[test]
fn a_harness_that_the_hub_does_not_know_has_no_resume_line() {
    let laptop = Laptop::new(TestHub::start());
    laptop.write_chat("shop", &["heron"]);
    laptop.push();
    let answer = laptop.hub.get("/sessions/shop/resume");
    assert!(answer["command"].is_null());
    assert_contains(&answer["notes"].to_string(), "no resume line for quill");
}

#[test]
fn sessions_wait_for_the_released_hub_to_be_upgraded() {
    let Some(released) = released_binary() else { return };
    let mut host = Machine::new("hub");
    host.install(released);
    let mut laptop = Laptop::new(TestHub::start_on(host, &["hub"]));
    laptop.database();
    laptop.machine.write_file(".quill/QUILL.md", "Be brief.");
    laptop.machine.write(Transcript::claude(&uuid(1)).user("hello"));
    for _ in 0..2 {
        let summary = laptop.push();
        assert_eq!((summary.files_awaiting_hub, summary.failures), (2, vec![]));
    }
    assert_eq!((laptop.sessions(), laptop.memory_files()), (vec![uuid(1)], vec![]));

    laptop.hub.host.install(&crate::support::todays_binary());
    laptop.hub.restart();
    let summary = laptop.push();
    assert_eq!((summary.files_awaiting_hub, summary.files_opened, summary.rows_added), (0, 2, 3));
    assert_eq!(laptop.memory_files(), ["QUILL.md"]);
}

/// A hub that holds one session of Claude Code and two of Quill, and a machine whose CLI is the release.
fn used_from_the_release() -> Option<(Laptop, Machine)> {
    let released = released_binary()?;
    let laptop = Laptop::new(TestHub::start());
    laptop.database();
    laptop.machine.write_file(".quill/QUILL.md", "Be brief.");
    laptop.machine.write(Transcript::claude(&uuid(1)).user("a heron of my own"));
    laptop.push();
    laptop.hub.wait_for_index();
    let mut desktop = laptop.hub.machine("desktop");
    desktop.install(released);
    Some((laptop, desktop))
}

#[test]
fn the_released_cli_gets_answers_that_it_can_parse() {
    let Some((_laptop, desktop)) = used_from_the_release() else { return };
    for args in [&["search", "heron"][..], &["sessions"], &["tail"]] {
        let printed = desktop.ok(args).stdout;
        assert_contains(&printed, "a heron of my own");
        assert!(!printed.contains("quill"), "{printed}");
    }
}

#[test]
fn the_released_cli_is_told_to_upgrade_where_something_was_left_out() {
    let Some((_laptop, desktop)) = used_from_the_release() else { return };
    let commands: &[&[&str]] = &[
        &["search", "heron"],
        &["tail"],
        &["status"],
        &["sessions", "--json"],
        &["sessions", "--project", "bank"],
        &["session", "shop"],
        &["recap", "shop"],
        &["memory", "list"],
    ];
    for args in commands {
        let outcome = desktop.run(args);
        assert_contains(&(outcome.stdout + &outcome.stderr), "from quill is left out, because this relic is too old");
    }
}

#[test]
fn the_released_cli_is_not_told_of_a_teammates_private_harness() {
    let Some((laptop, mut desktop)) = used_from_the_release() else { return };
    let token = desktop.ok(&["token", "create", "--user", "grace"]).stdout;
    desktop.set("RELIC_TOKEN", token.trim());
    let outcome = desktop.ok(&["search", "heron", "--json"]);
    assert!(!outcome.stdout.contains("quill") && laptop.sessions().contains(&"shop".into()), "{}", outcome.stdout);
}

#[test]
fn todays_cli_shows_a_harness_that_it_does_not_know_by_its_name() {
    let laptop = Laptop::new(TestHub::start());
    laptop.write_chat("shop", &["heron"]);
    laptop.push();
    assert_contains(&laptop.machine.ok(&["sessions"]).stdout, "quill");
}
