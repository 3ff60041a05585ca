//! The commands that read, as a person sees them. `INSTA_UPDATE=always` rewrites the snapshots.

mod escapes;
mod tail;

use serde_json::{Value, json};

use crate::support::{Machine, TestHub, Transcript, assert_contains, column, uuid};

fn last_line(transcript: &Transcript) -> Value {
    serde_json::from_str(transcript.lines.last().unwrap()).unwrap()
}

/// Hangs the line at `at` from `parent`, as a rewind or a parallel call does.
fn hang(transcript: &mut Transcript, at: usize, parent: &Value) {
    let mut line: Value = serde_json::from_str(&transcript.lines[at]).unwrap();
    line["parentUuid"] = parent["uuid"].clone();
    transcript.lines[at] = line.to_string();
}

/// A subagent, a rewind, and a call whose result comes after a parallel call's.
fn claude_sessions() -> [Transcript; 2] {
    let mut main = Transcript::claude(&uuid(1));
    let log: String = (1..=15).map(|number| format!("test {number} timed out\n")).collect();
    main.user("Why does the pool time out?").shell("cargo test", &log, 1);
    main.tool("Task", json!({"prompt": "Find the leak"}), "A guard is never dropped", false);
    let mut result = last_line(&main);
    result["toolUseResult"] = json!({"agentId": "a1"});
    *main.lines.last_mut().unwrap() = result.to_string();
    main.reply("A connection leaks:\n\n```rust\nlet guard = pool.get();\n```", [1200, 340, 5000]);
    let answer = last_line(&main);
    main.user("Make the pool bigger").assistant("It now holds 500.");

    let rewound = main.lines.len();
    main.user("แก้การรั่วแทน 修复泄漏").shell("cargo build", "built", 0).shell("cargo fmt", "formatted", 0);
    let (slow_result, call) = (main.lines.remove(rewound + 2), main.lines[rewound + 1].parse().unwrap());
    hang(&mut main, rewound, &answer);
    hang(&mut main, rewound + 2, &call);
    main.line(slow_result).assistant("The leak is fixed.").title("ฐานข้อมูล pool 超时");

    let mut subagent = Transcript::subagent(&uuid(1), "a1");
    subagent.at("2026-01-15T10:00:03Z").user("Find the leak").assistant("A guard is never dropped");
    [main, subagent]
}

fn codex_session() -> Transcript {
    let mut session = Transcript::codex(&uuid(2));
    session.cwd("/projects/数据库").at("2026-01-16T08:00:00Z").user("List the pool settings").assistant("size = 10");
    session.user("Delete them").shell("rm pool.toml", "", 0);
    let rollback = json!({"type": "thread_rolled_back", "num_turns": 1});
    session.line(json!({"timestamp": "2026-01-16T08:00:05Z", "type": "event_msg", "payload": rollback}));
    session.user("Keep them").assistant("Kept.");
    session
}

#[track_caller]
fn snapshot(name: &str, machine: &Machine, args: &[&str]) {
    let outcome = machine.ok(args);
    let filters = vec![
        (r"127\.0\.0\.1:\d+\S* \(relic [^)]+\)", "[hub]"),
        (r"\d{4}-\d\d-\d\d \d\d:\d\d \((just now|\d+ minutes? ago)\) *", "[lately] "),
        (r"LAST PUSH +", "LAST PUSH "),
    ];
    insta::with_settings!({filters => filters, omit_expression => true, prepend_module_to_snapshot => false,
                           snapshot_path => "reading/snapshots"}, {
        insta::assert_snapshot!(name, outcome.stdout + &outcome.stderr);
    });
}

#[test]
fn sessions_can_be_found_and_read() {
    let mut hub = TestHub::start();
    let (mut laptop, desk) = (hub.machine("laptop"), hub.machine("desk"));
    laptop.set("TZ", "<+07>-7");
    for session in claude_sessions() {
        laptop.write(&session);
    }
    desk.write(&codex_session());
    laptop.push();
    desk.push();

    snapshot("search", &laptop, &["search", "pool", "--sort", "newest", "-n", "3"]);
    snapshot("sessions", &laptop, &["sessions", "--subagents"]);
    snapshot("session", &laptop, &["session", "00000001"]);
    snapshot("session_md", &laptop, &["session", "00000001", "--format", "md", "-n", "8"]);
    snapshot("tree_claude", &laptop, &["session", "00000001", "--tree"]);
    snapshot("tree_codex", &laptop, &["session", "00000002", "--tree"]);
    snapshot("tail", &laptop, &["tail", "-n", "5", "--kind", "text"]);
    snapshot("status", &laptop, &["status"]);

    let printed = laptop.ok(&["search", "\"cargo build\""]).stdout;
    let call = printed.split(' ').next().unwrap();
    snapshot("show", &laptop, &["show", call, "-C", "1"]);
    let result = laptop.json(&["show", call])["pair"].take();
    assert_eq!(laptop.json(&["show", result["id"].as_str().unwrap(), "-C", "0"])["pair"]["text"], "cargo build");

    let page = laptop.json(&["session", "00000001", "--from", call, "-n", "2"]);
    assert_eq!(column(&page["rows"], "text"), ["cargo build", "cargo fmt"]);
    let cursor = page["next_cursor"].as_str().unwrap();
    let page = laptop.json(&["session", "00000001", "--from", call, "-n", "2", "--cursor", cursor]);
    assert_eq!(column(&page["rows"], "text"), ["formatted", "built"]);
    assert_contains(&laptop.fails(1, &["session", "00000002", "--from", call]), "is in the session 00000001");
    assert_contains(&laptop.fails(1, &["session", "a/b?c"]), "no session `a/b?c`");
    assert_contains(&laptop.fails(1, &["show", "abc"]), "at least the first 8");
    assert_contains(&laptop.fails(2, &["session", "0", "--tree", "--kind", "text"]), "cannot be used with");

    reads_past_a_page(&laptop);
    here_follows_a_merge(&laptop);
    a_private_subagent_stays_out_of_a_shared_tree(&hub, &laptop);

    hub.stop();
    laptop.write(Transcript::claude(&uuid(9)).user("written offline"));
    let outcome = laptop.run(&["status"]);
    assert_eq!(outcome.code, Some(1));
    assert_contains(&outcome.stdout, " B of transcripts on this machine");
    assert_contains(&outcome.stderr, "cannot reach the hub");
}

fn reads_past_a_page(machine: &Machine) {
    let mut long = Transcript::claude(&uuid(3));
    for number in 0..2100 {
        long.user(&format!("prompt {number}"));
    }
    machine.write(&long);
    machine.ok(&["push"]);
    assert_eq!(machine.json(&["session", "00000003", "--tree"])["turns"].as_array().unwrap().len(), 2100);
    let markdown = machine.ok(&["session", "00000003", "--format", "md"]).stdout;
    assert_eq!((markdown.matches("\n## user").count(), markdown.matches("- Session:").count()), (2100, 1));
}

fn here_follows_a_merge(machine: &Machine) {
    let config = machine.write_file("old/.git/config", "[remote \"origin\"]\nurl = git@git.example:acme/old.git\n");
    let checkout = config.ancestors().nth(2).unwrap();
    machine.write(Transcript::claude(&uuid(4)).cwd(checkout.to_str().unwrap()).user("the old pool"));
    machine.push();
    let here = |args: &[&str], list: &str| {
        let output = machine.command(args).args(["--here", "--json"]).current_dir(checkout).output().unwrap();
        let mut projects = column(&serde_json::from_slice::<Value>(&output.stdout).unwrap()[list], "project");
        projects.dedup();
        projects
    };
    assert_eq!(here(&["search", "pool"], "hits"), ["git.example/acme/old"]);
    machine.ok(&["project", "merge", "acme/old", "shop"]);
    assert_eq!(here(&["search", "pool"], "hits"), ["shop"]);
    assert_eq!(here(&["sessions"], "sessions"), ["shop"]);
    assert_eq!(here(&["tail"], "rows"), ["shop"]);
    assert_contains(&machine.ok(&["sessions", "--here"]).stderr, "No sessions in the project home.");
}

fn a_private_subagent_stays_out_of_a_shared_tree(hub: &TestHub, owner: &Machine) {
    owner.write(Transcript::subagent(&uuid(1), "a2").cwd("/projects/vault").user("count the gold"));
    owner.push();
    owner.ok(&["share", "shop", "team"]);
    let subagents = |machine: &Machine| machine.json(&["session", "00000001", "--tree"])["subagents"].to_string();
    assert_contains(&subagents(owner), "count the gold");
    let shared = subagents(&hub.machine_of("tom", "toms"));
    assert!(shared.contains("Find the leak") && !shared.contains("gold"), "{shared}");
}

#[test]
fn a_file_is_inspected_without_a_hub() {
    let machine = Machine::new("laptop");
    let [mut claude, _] = claude_sessions();
    claude.line("not json").line(json!({"type": "file-history-snapshot"}));
    for (name, transcript) in [("inspect_claude", claude), ("inspect_codex", codex_session())] {
        snapshot(name, &machine, &["inspect", machine.write(&transcript).to_str().unwrap()]);
    }
    let report = machine.json(&["inspect", machine.write(&codex_session()).to_str().unwrap()]);
    assert_eq!(report["tokens"]["gpt-5-codex"]["output"], 10);
    assert_eq!(report["sessions"][0]["branches"][0]["cause"], "rollback");

    machine.write_file("notes.txt", "hello\n");
    assert_contains(&machine.fails(1, &["inspect", "notes.txt"]), "not a Claude Code or Codex transcript");
    assert_contains(&machine.fails(1, &["inspect", "absent.jsonl"]), "cannot read absent.jsonl");
}

#[test]
fn bash_completes_commands_and_values() {
    let machine = Machine::new("laptop");
    machine.write_config("not toml");
    machine.write_file("relic.bash", machine.ok(&["completions", "bash"]).stdout);
    let script = r#"source relic.bash
        COMP_WORDS=(relic sess); COMP_CWORD=1; _relic relic sess relic; echo "${COMPREPLY[@]}"
        COMP_WORDS=(relic tail --harness c); COMP_CWORD=3; _relic relic c --harness; echo "${COMPREPLY[@]}""#;
    let output = machine.program("bash").args(["-c", script]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "sessions session\nclaude codex cursor copilot\n");
    assert_contains(&machine.fails(2, &["completions", "csh"]), "zsh");
}
