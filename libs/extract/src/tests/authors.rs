//! Whose words a row holds.

use super::*;

fn marked(role: &str, kind: &str, text: &str) -> Value {
    let mut line = message(1, role, text);
    line["payload"]["internal_chat_message_metadata_passthrough"] = json!({"content_item_kinds": [kind]});
    line
}

fn item(payload: Value) -> Value {
    envelope(1, "response_item", payload)
}

fn between(kind: &str, payload: &str) -> Value {
    let text = format!("Message Type: {kind}\nTask name: /root/scout\nSender: /root\nPayload:\n{payload}");
    item(json!({"type": "agent_message", "content": [{"text": text}]}))
}

#[test]
fn codexs_own_instructions_give_no_row_and_a_hooks_context_does() {
    let lines = [
        marked("developer", "model.base_instructions", "Any wording"),
        message(1, "developer", "You are Codex, an agent"),
        marked("developer", "hooks.additional_context", "On call: Ada"),
    ];
    check(rollout(THREAD), &lines, &["meta/system injected: On call: Ada"]);
}

#[test]
fn codexs_text_in_the_users_role_is_no_prompt() {
    let lines = [
        marked("user", "plugins.usage", "Use plugins"),
        message(1, "user", "<heartbeat>Check CI</heartbeat>"),
        marked("user", "user.text", "<my-tag>why is this blank?</my-tag>"),
    ];
    let expected = [
        "meta/system injected: Use plugins",
        "meta/system injected: <heartbeat>Check CI</heartbeat>",
        "text/user: <my-tag>why is this blank?</my-tag>",
    ];
    check(rollout(THREAD), &lines, &expected);
}

#[test]
fn replies_to_codexs_questions_are_prompts() {
    let reply = r#"<send_user_message_question_reply>[{"question":"Ship?","answer":"not yet"}]</send_user_message_question_reply>"#;
    let answers = json!({"answers": {"when": {"answers": ["user_note: after Friday"]}}}).to_string();
    let lines = [
        message(1, "user", reply),
        item(json!({"type": "function_call", "name": "request_user_input", "call_id": "1", "arguments": "{}"})),
        item(json!({"type": "function_call_output", "call_id": "1", "output": answers})),
    ];
    let expected = [
        "text/user: not yet",
        "tool_call/assistant request_user_input: ",
        "tool_result/tool request_user_input: The user answered.",
        "text/user: after Friday",
    ];
    check(rollout(THREAD), &lines, &expected);
}

#[test]
fn a_message_to_the_user_is_an_answer_and_a_summary_is_not() {
    let (name, arguments) = ("send_message_to_user_async", r#"{"message":"Halfway"}"#);
    let lines = [
        item(json!({"type": "function_call", "name": name, "call_id": "1", "arguments": arguments})),
        item(json!({"type": "function_call_output", "call_id": "1", "output": "{}"})),
        with(message(1, "assistant", "So far"), json!({"metadata": {"compaction_output": true}})),
        envelope(1, "compacted", json!({"message": "So far"})),
    ];
    check(rollout(THREAD), &lines, &["text/assistant: Halfway", "meta/system summary: So far"]);
}

#[test]
fn a_codex_subagent_has_only_its_own_rows() {
    let header = json!({"id": THREAD, "parent_thread_id": SESSION, "subagent_history_start_ordinal": 3});
    let lines = [
        envelope(0, "session_meta", header),
        message(0, "user", "the parent's prompt"),
        envelope(0, "event_msg", json!({"type": "turn_aborted"})),
        between("NEW_TASK", ""),
        message(1, "assistant", "Found"),
    ];
    let lines: Vec<_> = (0..).zip(lines).map(|(ordinal, line)| with(line, json!({"ordinal": ordinal}))).collect();
    check(rollout(THREAD), &lines, &["text/system: Task name: /root/scout", "text/assistant: Found"]);
}

#[test]
fn a_codex_subagent_is_linked_to_its_call_and_its_report_is_no_prompt() {
    let started = json!({"type": "SubAgentActivity", "id": "1", "kind": "started", "agent_thread_id": SESSION});
    let lines = [
        item(json!({"type": "function_call", "name": "spawn_agent", "call_id": "1", "arguments": "{}"})),
        envelope(1, "event_msg", json!({"type": "item_completed", "item": started})),
        item(json!({"type": "function_call_output", "call_id": "1", "output": r#"{"task_name":"/root/scout"}"#})),
        between("FINAL_ANSWER", "Found"),
    ];
    let parent = part(rollout(THREAD), &lines);
    assert_eq!((parent.spawned[SESSION].as_str(), parent.rows[2].label.as_deref()), ("1", Some("injected")));
}

#[test]
fn claude_codes_text_in_the_users_role_is_no_prompt() {
    let loaded = with(user("1", json!([{"type": "text", "text": "Tool loaded."}])), json!({"toolUseResult": {}}));
    let lines = [loaded, user("2", "<ci-monitor-event>CI failed</ci-monitor-event>")];
    check(main_file(SESSION), &lines, &["meta/system injected: <ci-monitor-event>CI failed</ci-monitor-event>"]);
}

#[test]
fn the_reason_for_a_refusal_is_a_prompt_with_the_results_key() {
    let refusal = "The user doesn't want to proceed with this tool use.";
    let read = |text: &str| {
        let block = json!({"type": "tool_result", "tool_use_id": "t", "is_error": true, "content": text});
        part(main_file(SESSION), &[user("1", json!([block]))]).rows
    };
    let rows = read(&format!("{refusal} To tell you how to proceed, the user said:\nuse tabs"));
    assert_eq!(
        rows.iter().map(show).collect::<Vec<_>>(),
        [&format!("tool_result/tool failed: {refusal}"), "text/user: use tabs"]
    );
    assert!(rows[0].activity.as_ref().unwrap().refused);
    assert_eq!(rows[1].key, read(refusal)[0].key);
}

#[test]
fn an_answer_to_a_question_is_a_prompt_only_if_it_was_typed() {
    let call = json!([{"type": "tool_use", "id": "t", "name": "AskUserQuestion", "input": {}}]);
    for (answer, last) in
        [("Tabs, Spaces", "tool_result/tool AskUserQuestion: Answers"), ("ask Ada", "text/user: ask Ada")]
    {
        let twin = json!({"questions": [{"options": [{"label": "Tabs"}, {"label": "Spaces"}]}], "answers": {"Which?": answer}});
        let result = user("2", json!([{"type": "tool_result", "tool_use_id": "t", "content": "Answers"}]));
        let lines = [
            line("assistant", "1", json!({"message": {"content": call}})),
            with(result, json!({"toolUseResult": twin})),
        ];
        assert_eq!(show(part(main_file(SESSION), &lines).rows.last().unwrap()), last);
    }
}

#[test]
fn a_spoken_prompt_is_a_prompt() {
    let spoken = line("system", "1", json!({"subtype": "voice_call_talk", "content": "run the tests"}));
    check(main_file(SESSION), &[spoken], &["text/user: run the tests"]);
}

#[test]
fn an_unknown_record_is_a_problem_once_and_only_if_it_holds_text() {
    let words = "please also fix the login";
    let claude = [json!({"type": "margin-note", "note": words}), json!({"type": "latch", "id": "a1"})];
    let codex = [envelope(1, "response_item", json!({"type": "margin-note", "note": words}))];
    for (format, lines) in [(main_file(SESSION), &claude[..]), (rollout(THREAD), &codex[..])] {
        let problems = extract(format, &jsonl(&[lines, lines].concat())).problems;
        assert!(
            matches!(&problems[..], [only] if only.message.contains("margin-note`") && only.count == 1),
            "{problems:?}"
        );
    }
}
