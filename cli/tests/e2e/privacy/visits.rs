//! A session that goes into an off folder is not sent from that record on, and turns private.

use serde_json::{Value, json};

use super::watched::{Watched, assert_lacks, prompt, rollout, said};
use crate::support::{Machine, TestHub, Transcript, assert_contains, released_binary, uuid};

const NOTHING: [&str; 0] = [];
const START: &str = "2026-01-15T10:00:00Z";

struct Scene {
    it: Watched,
    shop: String,
    /// It is off, and holds `return.txt`.
    tax: String,
    /// It has said `before` in the shop, and is not yet written.
    session: Transcript,
}

impl Scene {
    fn new() -> Self {
        Self::on(Watched::start())
    }

    fn on(it: Watched) -> Self {
        let (shop, tax) = (it.repository("shop", Some("shop")), it.folder("tax"));
        it.laptop.write_file("tax/return.txt", "");
        it.keep_off(&["tax"]);
        let mut session = Transcript::claude(&uuid(1));
        session.cwd(&shop).user(&said("before"));
        Self { it, shop, tax, session }
    }

    fn read_the_return(&mut self) -> &mut Transcript {
        self.session.tool("Read", json!({"file_path": format!("{}/return.txt", self.tax)}), "hidden", false)
    }

    #[track_caller]
    fn assert_closed_with(&self, words: &[&str]) {
        assert_lacks(&self.it.push(), &["hidden", &self.tax, "return.txt"]);
        assert_eq!(self.it.seen_by_owner(), words);
        assert_eq!(self.it.seen_by_teammate(), NOTHING);
    }
}

#[test]
fn a_session_that_moves_there_turns_private_and_stays_so_when_it_leaves() {
    let mut scene = Scene::new();
    scene.it.write(&scene.session);
    scene.it.push();
    assert_eq!(scene.it.seen_by_teammate(), ["before"]);
    scene.it.write(scene.session.cwd(&scene.tax).user(&said("hidden")));
    assert_contains(&scene.it.laptop.push().stdout, "1 transcript went into an off folder");
    scene.it.write(scene.session.cwd(&scene.shop).user(&said("hidden again")).title("hidden title"));
    scene.assert_closed_with(&["before"]);
}

#[test]
fn every_way_into_a_file_there_closes_a_claude_code_session() {
    let scene = Scene::new();
    let file = format!("{}/return.txt", scene.tax);
    std::os::unix::fs::symlink(&file, format!("{}/link.txt", scene.shop)).unwrap();
    let calls = [
        ("Read", json!({"file_path": "../tax/return.txt"})),
        ("Read", json!({"file_path": "~/tax/return.txt"})),
        ("Read", json!({"file_path": format!("{}/link.txt", scene.shop)})),
        ("Edit", json!({"file_path": file, "old_string": "hidden", "new_string": "b"})),
        ("Write", json!({"file_path": format!("{}/gone/new.txt", scene.tax), "content": "hidden"})),
        ("Grep", json!({"pattern": "hidden", "path": scene.tax})),
        ("mcp__files__read_many", json!({"paths": [file]})),
        ("mcp__files__list", json!({"dir_path": scene.tax})),
        ("mcp__browser__open", json!({"url": format!("file://{file}")})),
        ("mcp__files__read", json!({"source": "../tax/return.txt", "lines": 9})),
        ("Bash", json!({"command": "cd ~/tax && cat return.txt"})),
        ("Bash", json!({"command": "(cd \"$HOME/tax\" 2>/dev/null && ls)"})),
        ("Bash", json!({"command": "if pushd ../tax > /dev/null; then ls; fi"})),
        ("Bash", json!({"command": "cd && cd -P tax && ls"})),
        ("Bash", json!({"command": "bash -c 'cd ~/tax && ls'"})),
    ];
    let selection = format!("<ide_selection>The user selected the lines 1 to 2 from {file}:\nhidden</ide_selection>");
    let lines: [Value; 3] = [
        json!({"type": "attachment", "uuid": uuid(50), "attachment": {"type": "file", "filename": file}}),
        json!({"type": "relocated", "relocatedCwd": scene.tax}),
        json!({"type": "user", "uuid": uuid(51), "message": {"content": [{"type": "text", "text": selection}]}}),
    ];
    let mut sessions =
        (1..).map(|number| Transcript::claude(&uuid(number)).cwd(&scene.shop).user(&said("before")).clone());
    for ((tool, input), mut session) in calls.into_iter().zip(&mut sessions) {
        scene.it.write(session.tool(tool, input, "hidden", false));
    }
    for (line, mut session) in lines.into_iter().zip(sessions) {
        scene.it.write(session.line(line).assistant("hidden"));
    }
    scene.assert_closed_with(&["before"]);
}

#[test]
fn every_way_there_closes_a_codex_session() {
    let scene = Scene::new();
    let patch = "*** Begin Patch\n*** Update File: ../tax/return.txt\n+hidden\n*** End Patch";
    let script = format!("await tools.exec_command({{cmd: \"ls\", workdir: \"{}\"}})", scene.tax);
    let call = |name: &str, arguments: Value| {
        ("response_item", json!({"type": "function_call", "name": name, "arguments": arguments.to_string()}))
    };
    let lines = [
        ("turn_context", json!({"cwd": scene.tax})),
        call("exec_command", json!({"cmd": "cat return.txt", "workdir": scene.tax})),
        call("apply_patch", json!({"input": patch})),
        ("response_item", json!({"type": "custom_tool_call", "name": "exec", "input": script})),
        ("event_msg", json!({"type": "item_completed", "item": {"type": "CommandExecution", "cwd": scene.tax}})),
    ];
    for (number, (kind, payload)) in (1..).zip(lines) {
        let mut session = rollout(number, &scene.shop, START, json!({}));
        session.user(&said("before")).line(json!({"type": kind, "payload": payload})).assistant("hidden");
        scene.it.laptop.write(&session);
    }
    let title = json!({"id": uuid(1), "thread_name": "hidden title"});
    scene.it.laptop.write_file(".codex/session_index.jsonl", format!("{title}\n"));
    scene.assert_closed_with(&["before"]);
}

#[test]
fn a_checkout_that_is_off_on_the_hub_closes_its_visitors_too() {
    let mut scene = Scene::new();
    scene.it.keep_off(&[]);
    scene.it.repository("tax", Some("returns"));
    scene.it.desk.ok(&["share", "acme/returns", "off"]);
    scene.read_the_return();
    scene.it.write(&scene.session);
    scene.assert_closed_with(&["before"]);
}

#[test]
fn a_shell_command_that_reads_there_is_not_seen() {
    let mut scene = Scene::new();
    scene.it.write(scene.session.shell("cat ~/tax/return.txt", &said("unseen"), 0));
    scene.it.push();
    assert_eq!(scene.it.seen_by_teammate(), ["before", "unseen"]);
}

#[test]
fn under_a_default_of_off_scratch_files_close_nothing_but_documents_do() {
    let mut scene = Scene::new();
    scene.it.keep_off(&[]);
    scene.it.desk.ok(&["share", "--default", "off"]);
    scene.it.desk.ok(&["share", "acme/*", "team"]);
    let plan = scene.it.laptop.write_file(".claude/plans/plan.md", "");
    let scratch = scene.it.laptop.write_file(scene.it.laptop.home().with_file_name("scratch.txt"), "");
    for file in [plan, scratch, format!("{}/deleted/a.rs", scene.shop).into()] {
        scene.session.tool("Read", json!({"file_path": file}), "text", false);
    }
    scene.it.write(scene.session.user(&said("later")));
    scene.it.push();
    assert_eq!(scene.it.seen_by_teammate(), ["before", "later"]);
    scene.read_the_return();
    scene.it.write(&scene.session);
    scene.assert_closed_with(&["before", "later"]);
}

#[test]
fn its_children_and_forks_stay_from_then_on() {
    let mut scene = Scene::new();
    let child = |agent: &str, time: &str, word: &str| {
        Transcript::subagent(&uuid(1), agent).cwd(&scene.shop).at(time).user(&said(word)).clone()
    };
    scene.it.laptop.write(&child("done", "2026-01-15T10:01:00Z", "done"));
    scene.it.laptop.write(child("busy", "2026-01-15T10:02:00Z", "busy").at("2026-01-15T10:20:00Z").user("hidden"));
    scene.it.laptop.write(&child("late", "2026-01-15T10:30:00Z", "hidden"));
    let mut fork = Transcript::claude(&uuid(2));
    fork.line(json!({"type": "fork-context-ref", "parentSessionId": uuid(1)}));
    scene.it.write(fork.cwd(&scene.shop).at("2026-01-15T10:30:00Z").user("hidden"));
    scene.session.at("2026-01-15T10:10:00Z").user(&said("asked"));
    scene.read_the_return();
    scene.it.write(&scene.session);
    scene.assert_closed_with(&["asked", "before", "busy", "done"]);
}

#[test]
fn a_subagent_that_goes_there_closes_the_parent_that_it_reports_to() {
    let mut scene = Scene::new();
    let mut helper = Transcript::subagent(&uuid(1), "a1");
    helper.cwd(&scene.shop).at("2026-01-15T10:01:00Z").user(&said("brief"));
    scene.it.laptop.write(helper.tool("Grep", json!({"path": scene.tax}), "hidden", false));
    scene.it.write(scene.session.at("2026-01-15T10:02:00Z").assistant("the helper found hidden"));

    let mut parent = rollout(2, &scene.shop, START, json!({}));
    scene.it.laptop.write(parent.user(&said("before")).at("2026-01-15T10:02:00Z").assistant("hidden"));
    let header = json!({"parent_thread_id": uuid(2)});
    scene.it.laptop.write(rollout(3, &scene.tax, "2026-01-15T10:01:00Z", header).user("hidden"));
    scene.assert_closed_with(&["before", "brief"]);
}

#[test]
fn its_prompts_stay_out_of_the_history_even_after_the_transcript_has_expired() {
    let mut scene = Scene::new();
    scene.read_the_return();
    let file = scene.it.write(&scene.session);
    let history = prompt(&uuid(1), &scene.shop, "hidden") + &prompt(&uuid(2), &scene.shop, "other");
    scene.it.laptop.write_file(".claude/history.jsonl", history);
    assert_lacks(&scene.it.push(), &["hidden"]);
    std::fs::remove_file(file).unwrap();
    scene.it.keep_off(&["tax", "more"]);
    assert_lacks(&scene.it.push(), &["hidden"]);
    assert_eq!(scene.it.seen_by_teammate(), ["other"]);
}

#[test]
fn the_rest_is_pushed_once_the_folder_is_no_longer_off() {
    let mut scene = Scene::new();
    scene.read_the_return().user(&said("after"));
    scene.it.write(&scene.session);
    scene.assert_closed_with(&["before"]);
    scene.it.keep_off(&[]);
    scene.it.push();
    assert_eq!(scene.it.seen_by_teammate(), ["after", "before"]);
}

#[test]
fn a_stored_session_is_private_while_a_folder_that_it_once_visited_is_off() {
    let mut scene = Scene::new();
    scene.read_the_return().user(&said("after"));
    scene.it.write(&scene.session);
    for (off, seen) in [(&[][..], 2), (&["tax"], 0), (&[], 2), (&["tax"], 0), (&["other"], 2)] {
        scene.it.keep_off(off);
        scene.it.push();
        assert_eq!(scene.it.seen_by_teammate().len(), seen, "{off:?}");
    }
}

#[test]
fn a_session_stays_closed_when_the_agents_state_is_lost() {
    let mut scene = Scene::new();
    scene.read_the_return().user(&said("hidden"));
    scene.it.write(&scene.session);
    scene.assert_closed_with(&["before"]);
    std::fs::remove_dir_all(scene.it.laptop.agent_state()).unwrap();
    scene.assert_closed_with(&["before"]);
}

#[test]
fn the_released_hub_gets_no_more_of_such_a_session_and_the_user_is_told() {
    let Some(released) = released_binary() else { return };
    let mut host = Machine::new("hub");
    host.install(released);
    let mut scene = Scene::on(Watched::on(TestHub::start_on(host, &["hub"])));
    scene.it.write(&scene.session);
    scene.it.push();
    scene.session.user(&said("unsent"));
    scene.read_the_return();
    scene.it.write(&scene.session);
    assert_contains(&scene.it.laptop.push().stderr, "the hub is too old to turn what it has private");
    assert_lacks(&scene.it.wire(), &["unsent", "hidden"]);
}

#[test]
fn a_stored_visit_closes_with_the_rule_and_opens_without_it_though_its_transcript_is_gone() {
    let mut scene = Scene::new();
    scene.it.keep_off(&[]);
    scene.it.work(2, &scene.shop, "elsewhere");
    let session = scene.read_the_return().clone();
    let transcript = scene.it.write(&session);
    scene.it.push();
    std::fs::remove_file(transcript).unwrap();
    scene.it.laptop.ok(&["share", &scene.tax, "off"]);
    assert_eq!(scene.it.seen_by_teammate(), ["elsewhere"]);
    scene.it.laptop.ok(&["share", "--remove", &scene.tax]);
    assert_eq!(scene.it.seen_by_teammate(), ["before", "elsewhere"]);
}

#[test]
fn every_way_there_closes_a_session_of_another_harness() {
    let scene = Scene::new();
    let (shop, tax, file) = (&scene.shop, &scene.tax, format!("{}/return.txt", scene.tax));
    let write = |path: String, lines: &[Value]| {
        scene.it.laptop.write_file(path, String::from_iter(lines.iter().map(|line| format!("{line}\n"))));
    };
    let pi = |number: u32, second: Value| {
        let message =
            |id: &str, message: Value| json!({"type": "message", "id": id, "timestamp": START, "message": message});
        let header = json!({"type": "session", "version": 3, "id": uuid(number), "cwd": shop, "timestamp": START});
        let first = message("a", json!({"role": "user", "content": said("before")}));
        let last = message("c", json!({"role": "assistant", "content": [{"type": "text", "text": "hidden"}]}));
        write(format!(".pi/agent/sessions/p/0_{}.jsonl", uuid(number)), &[header, first, message("b", second), last]);
    };
    let call = |name: &str, arguments: Value| json!({"role": "assistant", "content": [{"type": "toolCall", "id": "c", "name": name, "arguments": arguments}]});
    pi(1, call("exec", json!({"command": "cat return.txt", "workdir": tax})));
    pi(2, call("codemode", json!({"code": format!("await tools.read({{path: \"{file}\"}})")})));
    pi(3, json!({"role": "user", "content": format!("<file name=\"{file}\">\nhidden\n</file>")}));

    let qwen = |number: u32, role: &str, part: Value| {
        let line = |id: &str, role: &str, part: Value| json!({"uuid": id, "sessionId": uuid(number), "type": role, "cwd": shop, "timestamp": START, "message": {"parts": [part]}});
        let lines = [
            line("a", "user", json!({"text": said("before")})),
            line("b", role, part),
            line("c", "assistant", json!({"text": "hidden"})),
        ];
        write(format!(".qwen/projects/p/chats/{}.jsonl", uuid(number)), &lines);
    };
    qwen(
        4,
        "assistant",
        json!({"functionCall": {"name": "run_shell_command", "args": {"command": "ls", "directory": tax}}}),
    );
    qwen(5, "assistant", json!({"functionCall": {"name": "read_many_files", "args": {"include": [file]}}}));
    qwen(6, "user", json!({"text": format!("sum up @{file}")}));

    let event = |id: &str, kind: &str, data: Value| json!({"type": kind, "id": id, "timestamp": START, "data": data});
    let request = json!({"toolCallId": "c", "name": "grep", "arguments": {"pattern": "hidden", "paths": [tax]}});
    let events = [
        event("a", "session.start", json!({"sessionId": uuid(7), "context": {"cwd": shop}})),
        event("b", "user.message", json!({"content": said("before")})),
        event("c", "assistant.message", json!({"content": "", "toolRequests": [request]})),
    ];
    write(format!(".copilot/session-state/{}/events.jsonl", uuid(7)), &events);
    scene.assert_closed_with(&["before"]);
    assert_eq!(scene.it.desk.json(&["status"])["sessions"], 7);
}

#[test]
fn a_submodule_is_off_with_its_repository() {
    let it = Watched::start();
    let library = it.repository("library", Some("library"));
    it.repository("bank", Some("bank"));
    it.git("bank", &format!("-c protocol.file.allow=always submodule add {library} vendor"));
    it.git("bank/vendor", "remote set-url origin git@git.example:acme/library");
    it.desk.ok(&["share", "acme/bank", "off"]);
    it.work(1, &it.path("bank/vendor"), "hidden");
    it.work(2, &library, "open");
    assert_lacks(&it.push(), &["hidden"]);
    assert_eq!(it.seen_by_teammate(), ["open"]);
}

#[test]
fn under_a_default_of_off_user_level_memory_files_stay() {
    let it = Watched::start();
    it.desk.ok(&["share", "--default", "off"]);
    it.laptop.write_file(".claude/CLAUDE.md", said("hidden"));
    assert_lacks(&it.push(), &["hidden"]);
    it.desk.ok(&["share", "--default", "private"]);
    assert_contains(&it.push(), "hidden");
}
