//! Recall works from the rows' activities alone, and rows without one give the same answers.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Answer, TestHub, assert_contains, column, encode};

const ERROR: &str = "error[E0308]: mismatched types";
const PROCESS: &str = "0000000000000007";

/// A call and its result. The result has the call's action.
fn exchange(tool: &str, input: &str, activity: Value, result: Value) -> [Value; 2] {
    let mut answer = result;
    if !activity.is_null() {
        answer["activity"]["action"] = activity["action"].clone();
    }
    (answer["kind"], answer["role"], answer["tool"]) = (json!("tool_result"), json!("tool"), json!(tool));
    [json!({"kind": "tool_call", "role": "assistant", "tool": tool, "text": input, "activity": activity}), answer]
}

fn push(hub: &TestHub, exchanges: impl IntoIterator<Item = [Value; 2]>) {
    let prompt = json!({"kind": "text", "role": "user", "text": "Mend the cart"});
    let mut rows: Vec<Value> = [prompt].into_iter().chain(exchanges.into_iter().flatten()).collect();
    for (seq, row) in rows.iter_mut().enumerate() {
        let key = json!(format!("{:016x}", seq + 1));
        (row["key"], row["origin"], row["seq"]) = (key.clone(), key, json!(seq));
        row["timestamp"] = json!("2026-01-01T00:00:00Z");
        row["call_id"] = json!((seq > 0).then(|| format!("call{}", seq.div_ceil(2))));
    }
    let session = json!({"id": "s", "cwd": "/shop", "project": {"name": "shop", "basis": "folder"}, "rows": rows});
    let batch = json!({"machine": {"id": "m", "name": "laptop"}, "chunks": [{
        "source": "s", "harness": "claude", "expected": {"generation": 0, "offset": 0}, "restart": true,
        "end": {"offset": 100, "fingerprint": "f", "extractor": 1, "state": "{}"}, "sessions": [session]}]});
    let request = hub.request(Method::POST, "/sync/v1/batch", Some(&hub.token)).header("content-encoding", "zstd");
    let answer = Answer::of(request.body(zstd::encode_all(batch.to_string().as_bytes(), 1).unwrap())).ok();
    assert_eq!(answer["outcomes"][0]["outcome"], "applied", "{answer}");
    hub.wait_for_index();
}

/// A hub with one session whose tools and messages are those of no harness.
fn hub_with_unknown_tools() -> TestHub {
    let hub = TestHub::start();
    let (shell, done) = (|| json!({"action": "shell"}), |text: &str| json!({"text": text, "is_error": false}));
    let mut edit = exchange("scribble", "/shop/cart.rs\n-float\n+integer", json!({"action": "edit"}), done("ok"));
    edit[0]["files"] = json!(["/shop/cart.rs"]);
    let (started, poll) =
        (json!({"text": "brb", "activity": {"process": PROCESS}}), json!({"action": "poll", "process": PROCESS}));
    let refusal = json!({"text": "nope", "is_error": true, "activity": {"refused": true}});
    push(
        &hub,
        [
            exchange("jot", "[pending] Ship it", json!({"action": "plan"}), done("ok")),
            exchange("zap", "cargo build", shell(), started),
            exchange("peek", "again", poll, json!({"text": ERROR, "is_error": true, "activity": {"exit_code": 101}})),
            edit,
            exchange("zap", "cargo build\n# Build again", shell(), done("Finished")),
            exchange("zap", "rm -r target", shell(), refusal),
            exchange(
                "eval",
                "run(tests)",
                json!({"action": "script", "commands": "pytest"}),
                done("KeyError: 'satang'"),
            ),
            exchange("minion", "Look around", json!({"action": "subagent"}), done("All **quiet**")),
            exchange("warp", "elsewhere", json!({"action": "of_a_later_relic"}), done("ok")),
        ],
    );
    hub
}

/// Each failed command, and the run that passed.
fn failures(recap: &Value) -> Value {
    let failures = recap["failures"].as_array().unwrap().iter();
    failures.map(|failure| json!([failure["command"]["text"], failure["passed"]["text"]])).collect()
}

#[test]
fn unknown_tools_have_a_recap_and_a_handoff() {
    let hub = hub_with_unknown_tools();
    let recap = hub.get("/sessions/s/recap");
    assert_eq!(failures(&recap), json!([["cargo build", "cargo build"], ["pytest", null]]));
    assert_eq!(column(&recap["files"], "path"), ["cart.rs"]);
    assert_eq!(recap["plan"]["text"], "[pending] Ship it");
    assert_contains(hub.get("/sessions/s/handoff")["text"].as_str().unwrap(), "never passed: pytest");
}

#[test]
fn unknown_tools_are_found_by_blame_and_fix() {
    let hub = hub_with_unknown_tools();
    let turn = hub.get("/blame?path=cart.rs")["sessions"][0]["turns"][0].take();
    assert_eq!([&turn["prompt"]["text"], &turn["edit"]["text"]], ["Mend the cart", "- float\n+ integer"]);
    let fix = |error: &str| hub.get(&format!("/fix?error={}", encode(error)))["fixes"][0].take();
    assert_eq!(fix(ERROR)["steps"][0]["files"], json!(["cart.rs"]));
    // This result is not flagged as an error, so only its action makes it a candidate.
    assert_eq!(fix("KeyError: 'satang'")["command"]["text"], "pytest");
}

#[test]
fn unknown_tools_are_laid_out_by_their_action_in_the_dashboard() {
    let hub = hub_with_unknown_tools();
    let page = hub.try_get("/ui/sessions/s").text;
    assert_contains(&page, "All <strong>quiet</strong>");
    assert_contains(&page, "mono aside");
}

#[test]
fn rows_without_an_activity_are_upgraded_when_pushed_and_when_read() {
    let hub = TestHub::start();
    let old = |tool: &str, input: &str, text: &str, is_error: Option<bool>| {
        let mut rows = exchange(tool, input, Value::Null, json!({"text": text, "is_error": is_error}));
        rows[0]["label"] = json!((tool == "Bash").then_some("shell"));
        rows
    };
    let padding = "<status>still going on and on</status>\n".repeat(20);
    push(
        &hub,
        [
            old("Bash", "make", "Exit code 2\nmake: *** [all] Error 2", Some(true)),
            old("Bash", "make", "Command running in background with ID: b1", Some(false)),
            old("TaskOutput", "task_id: b1\nblock: true", &format!("{padding}<exit_code>0</exit_code>"), None),
            old("Bash", "rm -r target", &format!("{}\nCancelled: by the user\n{padding}", "x".repeat(200)), Some(true)),
            old("exec", r#"await tools.exec_command({cmd: "pytest"})"#, "KeyError: 'satang'", Some(false)),
        ],
    );
    let answers = || [hub.get("/sessions/s/recap"), hub.get("/sessions/s")];
    let pushed = answers();
    assert_eq!(failures(&pushed[0]), json!([["make", "make"], ["pytest", null]]));

    let Some(database) = &hub.database else { return };
    database
        .execute("UPDATE rows SET action = NULL, commands = NULL, process = NULL, exit_code = NULL, refused = NULL");
    assert_eq!(answers(), pushed);
}

#[test]
fn the_commands_of_a_script_are_redacted() {
    let hub = TestHub::start();
    let secret = format!("ghp_{}", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");
    let script = json!({"action": "script", "commands": format!("deploy {secret}")});
    push(&hub, [exchange("eval", "run()", script, json!({"text": ERROR, "is_error": true}))]);
    let command = hub.get("/sessions/s/recap")["failures"][0]["command"]["text"].to_string();
    assert!(command.contains("deploy ") && !command.contains(&secret), "{command}");
}
