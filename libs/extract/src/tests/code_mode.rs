//! Scripts in Codex's `exec` tool. The records have the shapes that Codex 0.177.3 writes.

use relic_proto::activity::Action;

use super::*;

fn exec(id: &str, script: &str) -> Value {
    envelope(1, "response_item", json!({"type": "custom_tool_call", "name": "exec", "call_id": id, "input": script}))
}

fn wait(id: &str, cell: &str) -> Value {
    let arguments = json!({"cell_id": cell}).to_string();
    envelope(
        1,
        "response_item",
        json!({"type": "function_call", "name": "wait", "call_id": id, "arguments": arguments}),
    )
}

fn output(id: &str, status: &str, printed: &str) -> Value {
    let blocks = json!([{"text": format!("Script {status}\nWall time 0.4 seconds\nOutput:\n")}, {"text": printed}]);
    envelope(1, "response_item", json!({"type": "custom_tool_call_output", "call_id": id, "output": blocks}))
}

fn completed(item: Value) -> Value {
    envelope(1, "event_msg", json!({"type": "item_completed", "item": item}))
}

fn ended(process: &str, command: &str, code: i32) -> Value {
    let command = ["/bin/bash", "-lc", command];
    completed(json!({"type": "CommandExecution", "process_id": process, "command": command, "exit_code": code}))
}

fn whole(fields: Value) -> String {
    with(json!({"chunk_id": "063f28", "wall_time_seconds": 0.03}), fields).to_string()
}

#[test]
fn a_script_of_one_command_reads_as_that_command() {
    let lines = [
        exec("1", r#"text(await tools.exec_command({cmd:"echo \"\u00e9\"; exit 3"}));"#),
        output("1", "completed", &whole(json!({"exit_code": 3, "output": "é\n"}))),
    ];
    let expected =
        ["tool_call/assistant shell exec: echo \"é\"; exit 3", "tool_result/tool exec failed: Exit code 3\né\n"];
    assert_eq!(check(rollout(THREAD), &lines, &expected).rows[1].activity.as_ref().unwrap().exit_code, Some(3));
}

#[test]
fn an_exit_code_that_is_not_printed_comes_from_the_event_or_stays_unknown() {
    let script = "// don't print it all\nconst r = await tools.exec_command({'cmd': `make`}); text(r.output);";
    for (event, expected) in [(Some(2), Some(true)), (Some(0), Some(false)), (None, None)] {
        let event = event.map(|code| ended("7", "make", code));
        let lines: Vec<_> =
            [exec("1", script)].into_iter().chain(event).chain([output("1", "completed", "")]).collect();
        let rows = part(rollout(THREAD), &lines).rows;
        assert_eq!((rows[0].text.as_str(), rows[1].is_error), ("make", expected));
    }
}

#[test]
fn a_script_that_computes_its_commands_fails_with_any_of_them() {
    let script = r#"await Promise.all(["true", "false"].map(cmd => tools.exec_command({cmd})))"#;
    let lines = [exec("1", script), ended("7", "false", 1), ended("8", "true", 0), output("1", "completed", "")];
    let call = format!("tool_call/assistant exec: {script}");
    check(rollout(THREAD), &lines, &[&call, "tool_result/tool exec failed: Exit code 1\n"]);
}

#[test]
fn a_background_command_fails_its_poll_and_no_other_script() {
    let lines = [
        exec("1", r#"text(await tools.exec_command({cmd:"serve"}))"#),
        output("1", "completed", &whole(json!({"session_id": 7, "output": ""}))),
        exec("2", "await tools.exec_command({cmd: name + ' -v'})"),
        ended("7", "serve", 5),
        ended("8", "ls -v", 0),
        output("2", "completed", ""),
        exec("3", "text((await tools.write_stdin({session_id: 7})).output)"),
        output("3", "completed", "gone"),
    ];
    let rows = part(rollout(THREAD), &lines).rows;
    assert_eq!([1, 3, 5].map(|at| rows[at].is_error), [None, Some(false), Some(true)]);
    let [started, poll] = [1, 4].map(|at| rows[at].activity.clone().unwrap());
    assert!(poll.action == Action::Poll && poll.process.is_some() && poll.process == started.process);
}

#[test]
fn patches_are_edits_and_keep_the_commands_beside_them() {
    let patch = r#"await tools.apply_patch("*** Begin Patch\n*** Add File: /a.txt\n+hi\n*** End Patch");"#;
    let both = format!("text({patch}); await tools.exec_command({{cmd:'make'}})");
    let joined = r#"tools.apply_patch(["*** Begin Patch", "*** Delete File: /a.txt", "*** End Patch"].join("\n"))"#;
    let rows = part(rollout(THREAD), &[exec("1", patch), exec("2", &both), exec("3", joined)]).rows;
    assert_eq!(show(&rows[0]), "tool_call/assistant edit exec /a.txt: /a.txt\n+hi");
    assert_eq!(show(&rows[1]), format!("tool_call/assistant edit exec /a.txt: {both}"));
    assert_eq!(rows[1].activity.as_ref().unwrap().commands.as_deref(), Some("make"));
    assert_eq!(show(&rows[2]), format!("tool_call/assistant edit exec /a.txt: {joined}"));
}

#[test]
fn relics_answers_are_kept_only_as_ids_however_they_arrive() {
    let answer = "0123456789ab old words";
    let relic = r#"text(await tools.exec_command({cmd:"relic search old"}))"#;
    let ways = [
        vec![exec("1", relic), output("1", "running with cell ID 3", ""), wait("2", "3")],
        vec![
            exec("1", relic),
            output("1", "completed", &whole(json!({"session_id": 7, "output": ""}))),
            exec("2", "text(await tools.write_stdin({session_id:7}))"),
        ],
        vec![exec("2", "text(await tools.exec_command({cmd: load('it')}))"), ended("7", "relic show 1", 0)],
        vec![exec("2", "text(await tools[name]({}))"), completed(json!({"type": "McpToolCall", "server": "relic"}))],
    ];
    for mut lines in ways {
        lines.push(output("2", "completed", answer));
        let last = part(rollout(THREAD), &lines).rows.pop().unwrap();
        assert_eq!((last.label.as_deref(), last.text.as_str()), (Some("recall"), "0123456789ab"), "{lines:?}");
    }
}

#[test]
fn a_script_is_followed_across_reads() {
    let lines = [
        exec("1", r#"await tools.exec_command({cmd:"echo typed words"})"#),
        output("1", "running with cell ID 3", ""),
        wait("2", "3"),
        ended("7", "echo typed words", 1),
        output("2", "completed", ""),
    ];
    assert_eq!(part(rollout(THREAD), &lines).rows[3].is_error, Some(true));
    for seed in 0..20 {
        pieces::check_pieces(&rollout(THREAD), &jsonl(&lines), &mut fastrand::Rng::with_seed(seed));
    }
}
