use super::*;

const FORK: &str = "019f0000-0000-7000-8000-000000000002";

fn header(second: u32, id: &str, fields: Value) -> Value {
    envelope(second, "session_meta", with(json!({"id": id, "cwd": "/shop"}), fields))
}

fn item(payload: Value) -> Value {
    envelope(1, "response_item", payload)
}

fn call(id: &str, name: &str, arguments: Value) -> Value {
    item(json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string()}))
}

fn result(id: &str, output: impl Into<Value>) -> Value {
    item(json!({"type": "function_call_output", "call_id": id, "output": output.into()}))
}

fn count(second: u32, total: u64, last: u64) -> Value {
    let info = json!({"total_token_usage": {"input_tokens": total}, "last_token_usage": {"input_tokens": last}});
    envelope(second, "event_msg", json!({"type": "token_count", "info": info}))
}

fn turn(second: u32, id_start: &str) -> Value {
    let id = format!("{id_start}-0000-7000-8000-000000000000");
    envelope(second, "event_msg", json!({"type": "task_started", "turn_id": id}))
}

#[test]
fn keys_are_frozen() {
    let id = "call_0123456789abcdefghijklmn";
    let lines = [message(0, "user", "hello"), call(id, "wait", json!({})), result(id, "ok"), count(2, 5, 5)];
    let SessionPart { rows, replies, .. } = part(rollout(THREAD), &lines);
    let keys = [rows[0].key, rows[0].origin, rows[1].key, rows[2].key, replies[0].key];
    assert_eq!(
        keys.map(|key| key.to_string()).join(" "),
        "6304d2d709a46744 ea1fd7fa61e8e2d8 8dc8b570d94e1347 5d7c03ee60e44790 40515202cc2920b4"
    );
}

#[test]
fn each_request_counts_once() {
    let usage = json!({"input_tokens": 117_231, "cached_input_tokens": 115_584, "output_tokens": 225});
    let info = json!({"total_token_usage": usage, "last_token_usage": usage});
    let event = envelope(1, "event_msg", json!({"type": "token_count", "info": info}));
    let record = envelope(1, "token_usage_record", json!({"response_id": "r", "usage": usage}));
    for first in [event.clone(), record] {
        assert_eq!(totals([&part(rollout(THREAD), &[first, event.clone(), event.clone()])]), [1647, 225, 115_584, 0]);
    }
    let restarted = [count(1, 10, 10), count(2, 30, 20), count(3, 10, 10)];
    assert_eq!(totals([&part(rollout(THREAD), &restarted)]), [40, 0, 0, 0]);
}

#[test]
fn a_fork_counts_only_its_own_usage() {
    let source =
        |at| vec![header(at, THREAD, json!({})), turn(at, "019e0001"), message(at, "user", "yes"), count(at, 9, 9)];
    let own = [turn(30, "019f0001"), message(30, "user", "yes"), count(32, 14, 5)];
    let spawned = json!({"source": {"subagent": {"thread_spawn": {"parent_thread_id": THREAD}}}});
    for (fields, copied_at) in [(json!({"forked_from_id": THREAD}), 30), (spawned, 0)] {
        for has_turn_ids in [true, false] {
            let keep = |mut lines: Vec<Value>| {
                lines.retain(|line| has_turn_ids || line["payload"]["type"] != "task_started");
                lines
            };
            let parent = part(rollout(THREAD), &keep(source(0)));
            let lines = [vec![header(30, FORK, fields.clone())], source(copied_at), own.to_vec()].concat();
            let fork = part(rollout(FORK), &keep(lines));
            assert_eq!((fork.id.as_str(), fork.forked_from.as_deref()), (FORK, Some(THREAD)));
            assert_eq!(totals([&fork]), [5, 0, 0, 0]);
            assert!(!has_turn_ids || fork.rows.last().unwrap().origin != parent.rows[0].origin);
            match fork.parent {
                Some(_) if has_turn_ids => assert_eq!(fork.rows.len(), 1),
                _ => assert_eq!(fork.rows[0].origin, parent.rows[0].origin),
            }
        }
    }
    let origin = |thread| part(rollout(thread), &[message(0, "user", "yes")]).rows[0].origin;
    assert_ne!(origin(THREAD), origin(FORK));
}

#[test]
fn a_paginated_subagent_inherits_by_ordinal() {
    let fields = json!({"parent_thread_id": THREAD, "subagent_history_start_ordinal": 2});
    let lines = [header(0, FORK, fields), count(0, 9, 9), message(0, "user", "Look"), count(0, 14, 5)];
    let lines: Vec<_> = (0..).zip(lines).map(|(ordinal, line)| with(line, json!({"ordinal": ordinal}))).collect();
    let child = check(rollout(FORK), &lines, &["text/system: Look"]);
    assert_eq!((totals([&child]), child.parent.as_deref()), ([5, 0, 0, 0], Some(THREAD)));
}

#[test]
fn each_message_is_one_row_and_injected_ones_are_meta() {
    let lines = [
        message(0, "developer", "<permissions instructions>Sandbox</permissions instructions>"),
        message(0, "developer", "<relic-history>0123456789ab words</relic-history>"),
        message(0, "user", "# AGENTS.md instructions for /shop\n\nBe kind"),
        message(0, "user", "# Context from my IDE setup:\na.rs\n## My request for Codex:\nfix it\n"),
        envelope(0, "event_msg", json!({"type": "user_message", "message": "fix it"})),
        item(json!({"type": "reasoning", "summary": [{"text": "Hm"}], "encrypted_content": "x"})),
        message(1, "assistant", "Fixed"),
        envelope(2, "compacted", json!({"message": "", "replacement_history": [message(0, "user", "fix it")]})),
        envelope(2, "event_msg", json!({"type": "context_compacted"})),
        envelope(3, "event_msg", json!({"type": "thread_rolled_back", "num_turns": 2})),
    ];
    let expected = [
        "meta/system recall: 0123456789ab",
        "meta/system injected: AGENTS.md instructions for /shop",
        "meta/system injected: # Context from my IDE setup:\na.rs",
        "text/user: fix it",
        "thinking/assistant: Hm",
        "text/assistant: Fixed",
        "meta/system compaction: Conversation compacted",
        "meta/system rollback: Turns rolled back: 2",
    ];
    check(rollout(THREAD), &lines, &expected);
}

#[test]
fn calls_read_as_text() {
    let patch = "*** Begin Patch\n*** Update File: a.rs\n@@\n-old\n+new\n*** End Patch";
    let lines = [
        header(0, THREAD, json!({})),
        call("1", "shell", json!({"command": ["bash", "-lc", "ls -a"]})),
        call("2", "shell", json!({"command": ["rg", "a b"]})),
        item(json!({"type": "custom_tool_call", "call_id": "3", "name": "apply_patch", "input": patch})),
        call("4", "exec_command", json!({"cmd": format!("cd src && apply_patch <<'E'\n{patch}\nE")})),
        call("5", "exec_command", json!({"cmd": "relic search x"})),
        result("5", "Wall time: 1\nProcess running with session ID 7\nOutput:\n"),
        call("6", "write_stdin", json!({"session_id": 7, "chars": ""})),
        result("6", "0123456789ab old words"),
    ];
    let expected = [
        "tool_call/assistant shell shell: ls -a",
        "tool_call/assistant shell shell: rg 'a b'",
        "tool_call/assistant edit apply_patch /shop/a.rs: /shop/a.rs\n@@\n-old\n+new",
        "tool_call/assistant edit exec_command /shop/src/a.rs: /shop/src/a.rs\n@@\n-old\n+new",
        "tool_call/assistant recall exec_command: relic search x",
        "tool_result/tool recall exec_command: ",
        "tool_call/assistant recall write_stdin: session 7",
        "tool_result/tool recall write_stdin: 0123456789ab",
    ];
    check(rollout(THREAD), &lines, &expected);
}

#[test]
fn failure_is_read_from_the_header_of_every_generation() {
    let cases = [
        (json!(r#"{"output":"no","metadata":{"exit_code":2}}"#), " failed: Exit code 2\nno"),
        (json!("Exit code: 0\nWall time: 1 seconds\nOutput:\nExit code: 1"), " ok: Exit code: 1"),
        (
            json!("Command: a\nExit code: 0\nChunk ID: 1\nProcess exited with code 1\nOutput:\nno"),
            " failed: Exit code 1\nno",
        ),
        (json!("apply_patch verification failed: x"), " failed: apply_patch verification failed: x"),
        (json!("Wall time: 2 seconds\naborted by user"), " failed: aborted by user\n"),
        (json!([{"text": "Script failed\nWall time 1\nOutput:\n"}, {"text": "no"}]), " failed: Script failed\nno"),
        (json!([{"text": "a"}, {"type": "input_image", "image_url": "data:AAAA"}, {"text": "b"}]), ": a\n[image]\nb"),
    ];
    for (output, expected) in cases {
        check(rollout(THREAD), &[result("1", output)], &[&format!("tool_result/tool{expected}")]);
    }
}

#[test]
fn files_from_before_the_envelope_are_read() {
    let session = json!({"id": THREAD, "timestamp": "2025-08-01T00:00:00Z", "instructions": "Be kind"});
    let items = ["<environment_context><cwd>/shop</cwd></environment_context>", "yes", "yes"]
        .map(|text| message(0, "user", text)["payload"].clone());
    let lines = [&[session.clone(), json!({"record_type": "state"})], &items[..]].concat();
    let bare =
        check(rollout(FORK), &lines, &["meta/system injected: <cwd>/shop</cwd>", "text/user: yes", "text/user: yes"]);
    assert_eq!((bare.id.as_str(), bare.cwd.as_deref()), (THREAD, Some("/shop")));
    assert_ne!(bare.rows[1].key, bare.rows[2].key);

    let document = serde_json::to_vec_pretty(&json!({"session": session, "items": items})).unwrap();
    assert_eq!(extract(Format::sniff("old.json", &document).unwrap(), &document).sessions, [bare]);
}

#[test]
fn a_revert_file_goes_on_after_the_threads_first_file() {
    let read = |name: &str| part(rollout(name), &[message(0, "user", "hi")]);
    let files = [THREAD.to_owned(), format!("{THREAD}_{FORK}"), format!("{THREAD}_{}", FORK.replace("019f", "01a0"))];
    let parts = files.map(|name| read(&name));
    assert!(parts.iter().all(|part| part.id == THREAD && part.rows[0].seq < 1 << 53));
    assert!(parts.is_sorted_by(|earlier, later| earlier.rows[0].seq + 1_000_000 < later.rows[0].seq));
}

#[test]
fn a_remotes_credentials_never_enter_the_state() {
    let bytes = jsonl(&[header(0, THREAD, json!({"git": {"repository_url": "https://me:hunter2@example.com/a.git"}}))]);
    let mut extractor = Extractor::new(rollout(THREAD), FALLBACK);
    assert!(extractor.read(&mut &bytes[..], 1, &mut spill).unwrap().sessions.is_empty());
    assert!(!extractor.state().contains("hunter2"));
    assert_eq!(extractor.read(&mut &b""[..], 1, &mut spill).unwrap().remote.unwrap(), "https://example.com/a.git");
}

#[test]
fn the_latest_title_wins() {
    let index = "{\"id\":\"a\",\"thread_name\":\"One\"}\nbroken\n{\"id\":\"a\",\"thread_name\":\"Two\"}";
    assert_eq!(crate::codex_titles(&mut index.as_bytes()).unwrap(), [("a".to_owned(), "Two".to_owned())].into());
}

#[test]
fn a_poll_names_the_process_that_a_result_left_running() {
    use relic_proto::activity::Action;

    let exchange = |id: &str, name: &str, arguments: &str, output: &str| {
        let call = json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments});
        let result = json!({"type": "function_call_output", "call_id": id, "output": output});
        [call, result].map(|item| envelope(1, "response_item", item))
    };
    let lines = [
        exchange("a", "exec_command", r#"{"cmd":"make"}"#, "Process running with session ID 7\nOutput:\n"),
        exchange("b", "write_stdin", r#"{"session_id":7}"#, "Process exited with code 2\nOutput:\nno rule"),
    ];
    let rows = part(rollout(THREAD), &lines.concat()).rows;
    let activities: Vec<_> = rows.into_iter().map(|row| row.activity.unwrap()).collect();
    let [call, started, poll, ended] = &activities[..] else { panic!("{activities:?}") };
    assert_eq!((call.action, poll.action), (Action::Shell, Action::Poll));
    assert!(started.process.is_some() && poll.process == started.process);
    assert_eq!((ended.process, ended.exit_code), (None, Some(2)));
}
