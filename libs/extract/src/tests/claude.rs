use relic_proto::ids::Key;

use super::*;

fn reply(uuid: &str, content: Value, usage: Value) -> Value {
    line("assistant", uuid, json!({"message": {"id": "msg_1", "model": "opus", "content": content, "usage": usage}}))
}

fn call(id: &str, name: &str, input: Value) -> Value {
    reply(id, json!([{"type": "tool_use", "id": id, "name": name, "input": input}]), Value::Null)
}

fn result(id: &str, content: impl Into<Value>) -> Value {
    user(&format!("{id}-result"), json!([{"type": "tool_result", "tool_use_id": id, "content": content.into()}]))
}

fn attachment(uuid: &str, attachment: Value) -> Value {
    line("attachment", uuid, json!({"attachment": attachment}))
}

#[test]
fn keys_are_frozen() {
    let rows = part(main_file(SESSION), &[user("u1", "hello"), json!({"type": "ai-title", "aiTitle": "Hi"})]).rows;
    let prompt = json!({"display": "hello", "timestamp": 1_777_629_600_000_u64, "project": "/shop"});
    let history = part(Format::ClaudeHistory, &[prompt]);
    let tokens = part(main_file(SESSION), &[reply("a1", json!([]), json!({"output_tokens": 1}))]);
    let keys = [rows[0].key, rows[0].origin, rows[1].key, history.rows[0].key, tokens.replies[0].key];
    assert_eq!(
        format!("{} {}", keys.map(|key| key.to_string()).join(" "), history.id),
        "2a0a808dafc3e0ab 7c02e95bde5421ab 207a9af3bb9e9084 09154a3151ae814e e403845b9755b3f5 history-2026-05-01-98f44cbac99c0504"
    );
}

#[test]
fn a_reply_counts_once_with_the_usage_of_its_largest_line() {
    let lines = [(50, 9), (50, 9), (3, 159), (50, 9)]
        .map(|(input, output)| reply("a", json!([]), json!({"input_tokens": input, "output_tokens": output})));
    assert_eq!(totals([&part(main_file(SESSION), &lines)]), [3, 159, 0, 0]);
    let replay = with(lines[0].clone(), json!({"requestId": "other", "isSidechain": true}));
    let parts = [&lines[..2], &lines[2..], &[replay]].map(|lines| part(main_file(SESSION), lines));
    assert_eq!(totals(&parts), [3, 159, 0, 0]);
}

#[test]
fn advice_is_added_under_its_own_model_and_cache_writes_are_split() {
    let usage = json!({"output_tokens": 5, "cache_creation_input_tokens": 30,
        "cache_creation": {"ephemeral_1h_input_tokens": 20},
        "iterations": [{"type": "message", "output_tokens": 5},
            {"type": "advisor_message", "model": "advisor", "output_tokens": 70}]});
    let replies = part(main_file(SESSION), &[reply("a", json!([]), usage)]).replies;
    let found = replies.iter().map(|it| (it.model.as_deref(), it.output, it.cache_write_5m, it.cache_write_1h));
    assert_eq!(found.collect::<Vec<_>>(), [(Some("opus"), 5, 10, 20), (Some("advisor"), 70, 0, 0)]);
}

#[test]
fn typed_text_is_told_from_injected_text() {
    let instructions =
        "<system-reminder>\n# claudeMd\nContents of /shop/CLAUDE.md (project):\nBe kind</system-reminder>";
    let lines = [
        user("1", "<ide_opened_file>Opened a.rs</ide_opened_file>\nfix it"),
        user("2", "<div>why is this blank?</div>"),
        user(
            "3",
            "<command-message>review</command-message><command-name>/review</command-name><command-args>7</command-args>",
        ),
        user("4", format!("go on\n{instructions}")),
        with(user("5", "Continue"), json!({"isMeta": true})),
        user("6", "[Request interrupted by user]"),
        attachment("7", json!({"type": "queued_command", "prompt": "and test it", "commandMode": "prompt"})),
        attachment("8", json!({"type": "queued_command", "prompt": "done", "commandMode": "task-notification"})),
        attachment(
            "9",
            json!({"type": "nested_memory", "path": "/shop/a/CLAUDE.md", "content": {"content": "Be kind"}}),
        ),
        with(user("10", "So far"), json!({"isCompactSummary": true})),
        with(user("11", "Find the bug"), json!({"isSidechain": true})),
        user("12", json!([{"type": "image", "source": {"media_type": "image/png", "data": "A".repeat(3000)}}])),
    ];
    let expected = [
        "meta/system injected: Opened a.rs",
        "text/user: fix it",
        "text/user: <div>why is this blank?</div>",
        "meta/system command: /review 7",
        "text/user: go on",
        "meta/system injected: Instructions from /shop/CLAUDE.md",
        "meta/system injected: Continue",
        "meta/system interrupted: [Request interrupted by user]",
        "text/user: and test it",
        "meta/system injected: done",
        "meta/system injected: Instructions from /shop/a/CLAUDE.md",
        "meta/system summary: So far",
        "text/system: Find the bug",
        "meta/system injected: [image: image/png, 3 KB]",
    ];
    check(main_file(SESSION), &lines, &expected);
}

#[test]
fn harness_chatter_is_neither_a_prompt_nor_a_result() {
    let lines = [
        user("1", "<task-notification>done</task-notification>\nFull transcript available at: /tmp/a"),
        attachment("2", json!({"type": "hook_success", "hookEvent": "PostToolUse", "content": "busy"})),
        result("3", "<system-reminder>This memory is old.</system-reminder>\nnotes"),
        user(
            "4",
            "<system-reminder><relic-history></system-reminder>old 0123456789ab</relic-history></system-reminder>hi",
        ),
    ];
    let expected =
        ["meta/system injected: done", "tool_result/tool: notes", "text/user: hi", "meta/system recall: 0123456789ab"];
    check(main_file(SESSION), &lines, &expected);
}

#[test]
fn calls_read_as_text() {
    let lines = [
        call("1", "Bash", json!({"command": "ls \"a b\"", "description": "List"})),
        call("2", "Edit", json!({"file_path": "src/../a.rs", "old_string": "fn a\nold", "new_string": "fn a\nnew"})),
        call("3", "Read", json!({"file_path": "/b.rs"})),
        call("4", "mcp__db__put", json!({"data": {"rows": [1, 2]}, "note": "a\nb"})),
        result("3", "\u{1b}[1mcode\u{1b}[0m\n\n<system-reminder>\nBe careful\n</system-reminder>\n"),
        user("5", json!([{"type": "tool_result", "tool_use_id": "1", "is_error": true, "content": "no"}])),
    ];
    let expected = [
        "tool_call/assistant shell Bash: ls \"a b\"\n# List",
        "tool_call/assistant edit Edit /shop/a.rs: /shop/a.rs\n fn a\n-old\n+new",
        "tool_call/assistant Read /b.rs: /b.rs",
        "tool_call/assistant mcp__db__put: data:\n  rows:\n    - 1\n    - 2\nnote: a\nb",
        "tool_result/tool Read: code",
        "tool_result/tool Bash failed: no",
    ];
    check(main_file(SESSION), &lines, &expected);
}

#[test]
fn recalled_text_is_kept_only_as_ids() {
    let answer = format!("0123456789ab old words, in {SESSION}; 0123456789ab again");
    let context = format!("tip <relic-history n=\"1\">{answer}</relic-history>");
    let lines = [
        call("1", "mcp__relic-work__relic_search", json!({"query": "old"})),
        result("1", answer.as_str()),
        attachment("2", json!({"type": "hook_additional_context", "content": [context]})),
        user("3", "<bash-input>relic search old</bash-input>"),
        user("4", format!("<bash-stdout>{answer}</bash-stdout>")),
    ];
    let cited = |start: &str| format!("{start}: 0123456789ab {SESSION}");
    let expected = [
        "tool_call/assistant recall mcp__relic-work__relic_search: old",
        &cited("tool_result/tool recall mcp__relic-work__relic_search"),
        "meta/system injected: tip",
        &cited("meta/system recall"),
        "meta/system recall: ! relic search old",
        &cited("meta/system recall"),
    ];
    check(main_file(SESSION), &lines, &expected);
}

#[test]
fn only_commands_that_read_from_relic_are_recall() {
    let reading = [
        "relic search x",
        "cd a && RELIC_URL=u timeout 5 ~/bin/relic --json show 1 | head",
        "echo \"found $(relic fix 'E1')\"",
        "bash -c 'relic recap 1'",
        "cat <<EOF\nx\nEOF\nrelic \\\n  sessions",
    ];
    let others = ["relic push", "grep relic search", "git commit -m 'a; relic search'", "cat <<'E'\nrelic show 1\nE"];
    for script in reading.iter().chain(&others) {
        assert_eq!(crate::recall::runs_relic(script), reading.contains(script), "{script}");
    }
}

#[test]
fn a_spilled_result_is_asked_for_by_base_name() {
    let read = |path: &str| {
        let pointer = format!("<persisted-output>\nToo large. Full output saved to: {path}\n\nPreview");
        part(main_file(SESSION), &[result("1", pointer)]).rows.remove(0)
    };
    for path in ["/elsewhere/../kept.txt", r"C:\Users\a b\kept.txt"] {
        let row = read(path);
        assert_eq!((row.text.as_str(), row.truncated, row.preview), ("the whole output", true, false));
    }
    let gone = read("/gone.txt");
    assert!(gone.preview && gone.text.ends_with("Preview"));
    assert_eq!(gone.key, read("/kept.txt").key);
}

#[test]
fn a_title_makes_a_row_when_it_changes() {
    let mut lines = ["A", "A", "B", "A"].map(|title| json!({"type": "custom-title", "customTitle": title})).to_vec();
    lines.push(json!({"type": "summary", "summary": "Old", "leafUuid": "leaf"}));
    let [a, b] = ["meta/system custom_title: A", "meta/system custom_title: B"];
    let rows = check(main_file(SESSION), &lines, &[a, b, a, "meta/system leaf_title: Old"]).rows;
    assert_ne!(rows[0].key, rows[2].key);
    assert_eq!((rows[3].parent_uuid.as_deref(), rows[3].timestamp), (Some("leaf"), FALLBACK));
}

#[test]
fn the_tree_bridges_skipped_lines_even_after_a_long_rewind() {
    let child = |line, parent: String| with(line, json!({"parentUuid": parent}));
    let mut lines = vec![user("u0", "start")];
    for turn in 0..40 {
        lines.push(child(line("progress", &format!("p{turn}"), json!({})), format!("u{turn}")));
        lines.push(child(line("system", &format!("s{turn}"), json!({})), format!("p{turn}")));
        lines.push(child(user(&format!("u{}", turn + 1), "next"), format!("s{turn}")));
    }
    lines.push(child(user("rewound", "again"), "s1".to_owned()));
    lines.push(line("system", "c", json!({"subtype": "compact_boundary", "logicalParentUuid": "s39"})));
    let rows = part(main_file(SESSION), &lines).rows;
    let parents = [0, 1, 41, 42].map(|at| rows[at].parent_uuid.as_deref());
    assert_eq!(parents, [None, Some("u0"), Some("u1"), Some("u39")]);
}

#[test]
fn a_fork_shares_origins_and_replies_with_its_source() {
    const FORK: &str = "22222222-2222-4222-8222-222222222222";
    let original = reply("a", json!([{"type": "text", "text": "done"}]), json!({"output_tokens": 7}));
    let source = part(main_file(SESSION), std::slice::from_ref(&original));
    let renamed = json!({"sessionId": FORK, "uuid": "b", "forkedFrom": {"sessionId": SESSION, "messageUuid": "a"}});
    for (fields, marked) in [(json!({"sessionId": FORK}), false), (json!({}), true), (renamed, true)] {
        let fork = part(main_file(FORK), &[with(original.clone(), fields)]);
        assert_eq!((fork.id.as_str(), fork.rows[0].origin), (FORK, source.rows[0].origin));
        assert_eq!((fork.replies[0].inherited, fork.forked_from.as_deref()), (marked, marked.then_some(SESSION)));
        assert_eq!(totals([&source, &fork]), [0, 7, 0, 0]);
    }
}

#[test]
fn subagents_link_to_their_parent_and_call() {
    let flat = Format::ClaudeTranscript { session: None, agent: Some("a1".to_owned()) };
    let child = check(flat, &[user("1", "Find it")], &["text/system: Find it"]);
    assert_eq!((child.id.clone(), child.parent.as_deref()), (format!("{SESSION}.a1"), Some(SESSION)));
    let report = with(result("t", "found"), json!({"toolUseResult": {"agentId": "a1"}}));
    let parent = part(main_file(SESSION), &[call("t", "Agent", json!({"prompt": "Find it"})), report]);
    assert_eq!(parent.spawned, BTreeMap::from([(child.id, "t".to_owned())]));

    let meta = crate::claude_subagent_meta(br#"{"description": "Hunt", "toolUseId": "t", "parentAgentId": 4}"#);
    assert_eq!((meta.title.as_deref(), meta.spawned_by.as_deref(), meta.parent_agent), (Some("Hunt"), Some("t"), None));
    assert_eq!(crate::claude_subagent_meta(b""), crate::SubagentMeta::default());
}

#[test]
fn history_gives_a_part_for_each_run_and_expands_pastes() {
    let prompt = |session: &str| {
        json!({"display": "see [Pasted text #1 +2 lines] [Pasted text #2]", "timestamp": 1_777_629_600_123_u64,
            "pastedContents": {"1": {"content": "a\nb"}}, "project": "/shop", "sessionId": session})
    };
    let parts = extract(Format::ClaudeHistory, &jsonl(&["a", "a", "b", "a"].map(prompt))).sessions;
    let runs: Vec<_> = parts.iter().map(|part| (part.id.as_str(), part.rows.len(), part.history)).collect();
    assert_eq!(runs, [("a", 2, true), ("b", 1, true), ("a", 1, true)]);
    assert_eq!(show(&parts[0].rows[0]), "text/user history: see a\nb [Pasted text #2]");
    assert_eq!(parts[0].rows[0].timestamp.to_string(), "2026-05-01T10:00:00.123Z");
    let keys: std::collections::BTreeSet<Key> = parts.iter().flat_map(|part| &part.rows).map(|row| row.key).collect();
    assert_eq!(keys.len(), 4);
}

#[test]
fn replies_that_a_fork_repeats_with_their_old_times_are_inherited() {
    let queued = json!({"type": "queue-operation", "timestamp": "2026-05-01T11:00:00Z"});
    let copy = reply("a", json!([]), json!({"output_tokens": 7}));
    assert!(part(main_file(SESSION), &[queued, copy.clone()]).replies[0].inherited);
    assert!(!part(main_file(SESSION), &[copy]).replies[0].inherited);
}

#[test]
fn a_gateways_reply_of_several_calls_counts_once() {
    let at = |second: u8, mut line: Value| {
        line["message"]["id"] = json!("relay");
        with(line, json!({"timestamp": format!("2026-05-01T10:00:0{second}Z")}))
    };
    let spent = |uuid, input: u64| reply(uuid, json!([]), json!({"input_tokens": input}));
    let lines = [at(1, spent("a", 10)), result("1", ""), at(2, spent("b", 10)), result("2", ""), at(3, spent("c", 30))];
    assert_eq!(totals([&part(main_file(SESSION), &lines)]), [40, 0, 0, 0]);
}

#[test]
fn a_compaction_request_counts_and_gives_no_row() {
    let lines = [
        attachment("1", json!({"type": "model_call", "sent": {"model": "opus"}})),
        user("2", "Summarise the conversation"),
        attachment("3", json!({"type": "model_call", "came": {"usage": {"input_tokens": 100, "output_tokens": 5}}})),
    ];
    let format = Format::ClaudeTranscript { session: Some(SESSION.into()), agent: Some(crate::MODEL_CALLS.into()) };
    let calls = check(format, &lines, &[]);
    assert_eq!((totals([&calls]), calls.replies[0].model.as_deref()), ([100, 5, 0, 0], Some("opus")));
}
