//! What Claude Code and Codex write is read rightly. A test that is named for a case reads `../shared/cases/NAME`.

mod projects;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Machine, TestHub, Transcript, assert_contains, column, shared, uuid};

/// Lays a case out as the machine's home folder.
#[must_use = "without the case the test should return"]
pub fn lay_out(machine: &Machine, case: &str) -> Option<()> {
    fn copy(machine: &Machine, case: &Path, folder: &Path) {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                copy(machine, case, &path);
                continue;
            }
            let text = fs::read_to_string(&path).unwrap().replace("@HOME@", machine.home().to_str().unwrap());
            machine.write_file(path.strip_prefix(case).unwrap(), text);
        }
    }
    let case = shared(&format!("cases/{case}"))?;
    copy(machine, &case, &case);
    Some(())
}

fn pushed(case: &str) -> Option<TestHub> {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    lay_out(&laptop, case)?;
    laptop.push();
    Some(hub)
}

pub fn only_session(hub: &TestHub) -> String {
    let [id]: [String; 1] = column(&hub.get("/sessions")["sessions"], "id").try_into().unwrap();
    id
}

/// Each failed command, with what it said.
pub fn failures(recap: &Value) -> Value {
    let pair = |failure: &Value| json!([failure["command"]["text"], failure["error"]["text"]]);
    recap["failures"].as_array().unwrap().iter().map(pair).collect()
}

#[test]
fn codex_code_mode() {
    let Some(hub) = pushed("codex-code-mode") else { return };
    let id = only_session(&hub);
    let recap = hub.get(&format!("/sessions/{id}/recap"));
    assert_eq!(column(&recap["prompts"], "text"), ["make the build pass"]);
    let expected = json!([
        ["cargo build", "error[E0425]: cannot find value `pool` in this scope"],
        ["cargo test", "FAILED test_pool"]
    ]);
    assert_eq!(failures(&recap), expected);
    let texts = column(&hub.get(&format!("/sessions/{id}"))["rows"], "text");
    assert!(texts.contains(&"Exit code 1\nFAILED test_pool\n".to_owned()), "{texts:?}");
}

#[test]
fn set_aside() {
    let Some(hub) = pushed("set-aside") else { return };
    let session = hub.get(&format!("/sessions/{}", only_session(&hub)));
    assert_eq!(column(&session["rows"], "text"), ["pool timed out\n\nwhy?"]);
    assert_eq!(session["session"]["title"], "pool timed out why?");
}

#[test]
fn gateway_message_id() {
    let Some(hub) = pushed("gateway-message-id") else { return };
    let total = &hub.get("/usage")["total"];
    assert_eq!([&total["replies"], &total["input"], &total["output"]], [6, 21_000, 2100], "{total}");
}

/// The harness and the day of each hit.
fn hits(hub: &TestHub, query: &str) -> Vec<String> {
    let hits = hub.hits(query);
    let pairs = column(&hits, "harness").into_iter().zip(column(&hits, "timestamp"));
    pairs.map(|(harness, time)| format!("{harness} {}", &time[..10])).collect()
}

#[test]
fn codex_import() {
    let Some(hub) = pushed("codex-import") else { return };
    assert_eq!(hits(&hub, "mulberry"), ["claude 2026-10-02"]);
}

#[test]
fn a_codex_import_stands_for_an_original_that_is_gone() {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    let Some(()) = lay_out(&laptop, "codex-import") else { return };
    fs::remove_dir_all(laptop.claude_dir()).unwrap();
    laptop.push();
    assert_eq!(hits(&hub, "mulberry"), ["codex 2026-10-02"]);
    let rows = &hub.get(&format!("/sessions/{}", only_session(&hub)))["rows"];
    assert_eq!(column(rows, "kind"), ["meta", "text", "tool_call", "tool_result", "text"]);
}

#[test]
fn a_script_that_patches_and_then_fails_a_test_has_made_its_edit() {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    let item = |payload: Value| json!({"type": "response_item", "payload": payload});
    let script = r#"await tools.apply_patch("*** Begin Patch\n*** Add File: cart.rs\n+fn cart\n*** End Patch");
                    text(await tools.exec_command({cmd: "cargo test"}));"#;
    let printed = json!({"wall_time_seconds": 1, "exit_code": 101, "output": "error: no cart\n"});
    let output = format!("Script completed\nWall time 1 seconds\nOutput:\n{printed}");
    let call = item(json!({"type": "custom_tool_call", "name": "exec", "call_id": "c", "input": script}));
    let result = item(json!({"type": "custom_tool_call_output", "call_id": "c", "output": output}));
    laptop.write(Transcript::codex(&uuid(1)).user("add a cart").line(call).line(result));
    laptop.push();
    let recap = hub.get(&format!("/sessions/{}/recap", uuid(1)));
    assert_eq!(column(&recap["files"], "path"), ["cart.rs"]);
    assert_eq!(failures(&recap), json!([["cargo test", "error: no cart"]]));
}

#[test]
fn a_set_aside_copy_from_another_folder_stays_apart() {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    let path = laptop.write(Transcript::claude(&uuid(1)).cwd("/work/shop").user("hello"));
    let copy = Transcript::claude(&uuid(1)).cwd("/work/tax").user("my salary").jsonl();
    laptop.write_file(path.with_extension("orphaned-1-a.jsonl"), copy);
    laptop.push();
    assert_eq!(column(&hub.get(&format!("/sessions/{}", uuid(1)))["rows"], "text"), ["hello"]);
    assert_eq!(column(&hub.hits("salary"), "project"), ["tax"]);
}

#[test]
fn status_and_doctor_tell_of_an_unknown_record_with_text() {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    let note = json!({"type": "margin-note", "note": "please also fix the login"});
    laptop.write(Transcript::claude(&uuid(1)).user("hello").line(note));
    laptop.push();
    assert_contains(&laptop.ok(&["status"]).stdout, "unknown type `margin-note`");
    assert_contains(&laptop.run(&["doctor"]).stdout, "unknown types");
}

#[test]
fn status_and_doctor_tell_of_a_transcript_where_no_push_looks() {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    laptop.write(Transcript::claude(&uuid(1)).user("hello"));
    laptop.write_file(".claude/projects/shop/s/subagents/workflows/wf_1/journal.jsonl", "{\"type\":\"started\"}\n");
    assert!(!laptop.ok(&["status"]).stdout.contains("doesn't look"));
    let moved = laptop.write_file(".claude/threads/a.jsonl", Transcript::claude(&uuid(2)).user("hello").jsonl());
    for command in ["status", "doctor"] {
        let said = format!("1 transcript where relic doesn't look, such as {}", moved.display());
        assert_contains(&laptop.run(&[command]).stdout, &said);
    }
}

#[test]
fn a_sentence_after_a_slash_command_is_a_prompt() {
    let hub = TestHub::start();
    let command = |name: &str, arguments: &str| {
        format!("<command-name>/{name}</command-name>\n<command-args>{arguments}</command-args>")
    };
    let mut session = Transcript::claude(&uuid(1));
    session.user(&command("model", "opus")).user(&command("goal", "make the tests pass again"));
    hub.host.write(session.user("<local-command-stdout>Goal set: make the tests pass again</local-command-stdout>"));
    hub.host.push();
    let answer = hub.get(&format!("/sessions/{}?role=user", uuid(1)));
    assert_eq!(column(&answer["rows"], "text"), ["/goal make the tests pass again"]);
    assert_eq!(answer["session"]["title"], "/goal make the tests pass again");
}

#[test]
fn text_in_an_unknown_attachment_or_block_is_a_problem() {
    let hub = TestHub::start();
    let words = "please mend the broken build";
    let mut session = Transcript::claude(&uuid(1));
    session.user("go").line(json!({"type": "attachment", "attachment": {"type": "spoken", "prompt": words}}));
    hub.host
        .write(session.line(json!({"type": "assistant", "message": {"content": [{"type": "aside", "data": words}]}})));
    hub.host.push();
    let status = hub.host.ok(&["status"]).stdout;
    assert_contains(&status, "`attachment/spoken`");
    assert_contains(&status, "`assistant/aside`");
}
