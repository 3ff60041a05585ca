//! The hooks that `relic setup` installs, as the real harnesses run them.

use std::fs;
use std::io::Write;

use serde_json::{Value, json};

use super::client::Client;
use super::lab::Lab;
use super::model::say;
use super::with_each;
use crate::support::{Process, Signal, TestHub, assert_contains, column, eventually};

/// Codex's own view of its hooks.
fn codex_hooks(lab: &Lab) -> Value {
    let (reader, mut input) = std::io::pipe().unwrap();
    let mut command = lab.command(&["app-server"]);
    command.stdin(reader);
    let mut server = Process::start(command);
    let client = json!({"clientInfo": {"name": "test", "version": "1"}});
    writeln!(input, "{}", json!({"id": 1, "method": "initialize", "params": client})).unwrap();
    writeln!(input, "{}", json!({"id": 2, "method": "hooks/list", "params": {}})).unwrap();
    let mut answer: Value = serde_json::from_str(&server.wait_for(r#"{"id":2,"#)).unwrap();
    let listing = &mut answer["result"]["data"][0];
    assert_eq!([&listing["warnings"], &listing["errors"]], [&json!([]); 2]);
    listing["hooks"].take()
}

/// Writes what Codex does when the user trusts each hook under `/hooks`.
fn trust_hooks(lab: &Lab) {
    let mut config = fs::File::options().append(true).open(lab.laptop.codex_dir().join("config.toml")).unwrap();
    for hook in codex_hooks(lab).as_array().unwrap() {
        writeln!(config, "[hooks.state.{}]\ntrusted_hash = {}", hook["key"], hook["currentHash"]).unwrap();
    }
}

fn hooks_file(lab: &Lab) -> std::path::PathBuf {
    match lab.client {
        Client::Codex => lab.laptop.codex_dir().join("hooks.json"),
        _ => lab.laptop.claude_dir().join("settings.json"),
    }
}

/// Leaves only the hook of `event`, so that no other can do its work.
fn set_up_only(lab: &Lab, event: &str) {
    lab.laptop.ok(&["setup", lab.client.name(), "--brief"]);
    let file = hooks_file(lab);
    let settings: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    fs::write(file, json!({"hooks": {event: settings["hooks"].get(event).expect(event)}}).to_string()).unwrap();
    if lab.client == Client::Codex {
        trust_hooks(lab);
    }
}

#[track_caller]
fn wait_for_row(lab: &Lab, hub: &TestHub, word: &str) {
    eventually(word, || {
        let failure = fs::read_to_string(lab.laptop.relic_home().join("hook-push-failure.json"));
        assert!(failure.is_err(), "{failure:?}");
        hub.hits(word).get(0).map(drop)
    });
}

fn doctors_finding(lab: &Lab) -> Value {
    let report: Value = serde_json::from_str(&lab.laptop.run(&["doctor", "--json"]).stdout).unwrap();
    let is_it = |finding: &&Value| finding["check"] == "hooks" && finding["message"].to_string().contains("Codex");
    report["findings"].as_array().unwrap().iter().find(is_it).unwrap().clone()
}

fn an_answer_is_pushed_on(lab: &mut Lab, event: &str) {
    let hub = lab.start_hub();
    set_up_only(lab, event);
    lab.model.on("name a bird", [say("A pelican.")]);
    lab.turn(&["name a bird"]);
    wait_for_row(lab, &hub, "pelican");
}

with_each!(the_end_of_a_turn_pushes: claude = Claude, codex = Codex);
fn the_end_of_a_turn_pushes(lab: &mut Lab) {
    an_answer_is_pushed_on(lab, "Stop");
}

with_each!(the_end_of_a_session_pushes: claude = Claude, codex = Codex);
fn the_end_of_a_session_pushes(lab: &mut Lab) {
    an_answer_is_pushed_on(lab, "SessionEnd");
}

with_each!(the_end_of_a_subagent_pushes: claude = Claude, codex = Codex);
fn the_end_of_a_subagent_pushes(lab: &mut Lab) {
    let hub = lab.start_hub();
    set_up_only(lab, "SubagentStop");
    lab.model.on("take stock", lab.client.delegate("count the crates"));
    // Only the subagent's own transcript holds its command.
    lab.model.on("count the crates", [lab.client.shell("echo pelican"), say("Eleven.")]);
    lab.turn(&["take stock"]);
    wait_for_row(lab, &hub, "pelican");
}

with_each!(an_api_error_pushes: claude = Claude);
fn an_api_error_pushes(lab: &mut Lab) {
    let hub = lab.start_hub();
    set_up_only(lab, "StopFailure");
    lab.model.on("pelican", [json!({"refuse": 400})]);
    // With `--print` alone, Claude Code may exit before this hook has run.
    let _session = open_claude_session(lab, "pelican");
    wait_for_row(lab, &hub, "pelican");
}

/// A session that stays open after its first turn, and its input.
fn open_claude_session(lab: &Lab, prompt: &str) -> (Process, std::io::PipeWriter) {
    let (reader, mut input) = std::io::pipe().unwrap();
    let mut command =
        lab.command(&["--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json"]);
    command.stdin(reader);
    let claude = Process::start(command);
    writeln!(input, "{}", json!({"type": "user", "message": {"role": "user", "content": prompt}})).unwrap();
    (claude, input)
}

with_each!(an_interrupt_pushes: claude = Claude, codex = Codex);
fn an_interrupt_pushes(lab: &mut Lab) {
    let hub = lab.start_hub();
    set_up_only(lab, "Interrupt");
    lab.model.on("pelican", [json!({"hang": true})]);
    let wait_for_request = || eventually("the request", || lab.model.requests().pop());
    if lab.client == Client::Codex {
        let mut codex = lab.start_turn(&["pelican"]);
        wait_for_request();
        codex.signal(Signal::INT);
        return wait_for_row(lab, &hub, "pelican");
    }
    // A signal would end Claude Code, and not just its turn.
    let (_claude, mut input) = open_claude_session(lab, "pelican");
    wait_for_request();
    let interrupt = json!({"type": "control_request", "request_id": "1", "request": {"subtype": "interrupt"}});
    writeln!(input, "{interrupt}").unwrap();
    wait_for_row(lab, &hub, "pelican");
}

with_each!(the_brief_reaches_the_model_and_is_not_stored: claude = Claude, codex = Codex);
fn the_brief_reaches_the_model_and_is_not_stored(lab: &mut Lab) {
    let _hub = lab.start_hub();
    lab.turn(&["feed the pelican"]);
    let earlier = lab.push_session();
    set_up_only(lab, "SessionStart");
    // On a busy machine the hook may give up, as it should.
    let is_briefed = |_| {
        lab.turn(&["hello"]);
        lab.model.last_request().contains("feed the pelican")
    };
    assert!((0..5).any(is_briefed), "{}", lab.laptop.run(&["doctor"]).stdout);
    lab.laptop.push();
    assert_eq!(column(&lab.hits("pelican"), "session"), [earlier]);
}

with_each!(doctor_knows_which_hooks_are_trusted: codex = Codex);
fn doctor_knows_which_hooks_are_trusted(lab: &mut Lab) {
    let trust = |lab: &Lab| column(&codex_hooks(lab), "trustStatus");
    assert_contains(&lab.laptop.ok(&["setup", "codex", "--brief"]).stderr, "/hooks");
    assert_eq!(trust(lab), ["untrusted"; 5]);
    assert_eq!(doctors_finding(lab)["level"], "warn");

    trust_hooks(lab);
    assert_eq!(trust(lab), ["trusted"; 5]);
    let message = "Codex runs relic on Stop, Interrupt, SubagentStop, SessionEnd, SessionStart";
    assert_eq!(doctors_finding(lab)["message"], message);
    assert!(!lab.laptop.ok(&["setup", "codex"]).stderr.contains("/hooks"));

    lab.laptop.set("RELIC_MACHINE", "renamed").ok(&["setup", "codex"]);
    assert_eq!(trust(lab), ["modified"; 5]);
    assert_eq!(doctors_finding(lab)["level"], "warn");
}

with_each!(undo_leaves_no_hook_and_no_server: claude = Claude, codex = Codex);
fn undo_leaves_no_hook_and_no_server(lab: &mut Lab) {
    let _hub = lab.start_hub();
    lab.laptop.ok(&["setup", lab.client.name(), "--brief"]);
    let servers = || Process::start(lab.command(&["mcp", "list"])).wait().stdout;
    assert_contains(&servers(), "relic");
    if lab.client == Client::Codex {
        trust_hooks(lab);
    }
    lab.laptop.ok(&["setup", lab.client.name(), "--undo"]);
    assert!(!servers().contains("relic"));
    lab.turn(&["hello"]);
    assert!(!fs::read_to_string(hooks_file(lab)).unwrap_or_default().contains("relic"));
}
