//! Which harnesses' and apps' folders a machine reads: with no settings, after an upgrade, and by its config.

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    Machine, TestHub, Transcript, assert_contains, column, released_binary, shared, sorted, todays_binary, unpack_home,
    uuid,
};

const XCODE: &str = "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig";
const DESKTOP_TASK: &str = ".config/Claude/local-agent-mode-sessions/account/team/local_1/.claude";

fn sessions(hub: &TestHub) -> Vec<String> {
    sorted(column(&hub.all_pages("/sessions?limit=200", "sessions"), "id"))
}

fn write_session(machine: &Machine, root: &str, number: u32) {
    let path = format!("{root}/projects/shop/{}.jsonl", uuid(number));
    machine.write_file(path, Transcript::claude(&uuid(number)).user("a heron").jsonl());
}

fn sessions_of_case(name: &str) -> Option<usize> {
    let (case, hub) = (shared(&format!("cases/{name}"))?, TestHub::start());
    hub.host.ok(&["push", "--from", case.to_str().unwrap(), "--machine", "copy"]);
    Some(sessions(&hub).len())
}

/// It pushed session 1 with the release, and has sessions 2 and 3 in apps that the release didn't read.
fn upgraded_laptop(hub: &TestHub) -> Option<Machine> {
    let mut laptop = hub.machine("laptop");
    laptop.install(released_binary()?);
    (1..).zip([".claude", XCODE, DESKTOP_TASK]).for_each(|(number, root)| write_session(&laptop, root, number));
    laptop.push();
    laptop.install(&todays_binary());
    Some(laptop)
}

#[test]
fn claude_desktops_tasks_are_found_in_a_copy_and_their_audit_logs_are_not() {
    assert!(sessions_of_case("cowork").is_none_or(|sessions| sessions == 3));
}

#[test]
fn xcodes_folders_are_found_in_a_copy() {
    assert!(sessions_of_case("xcode").is_none_or(|sessions| sessions == 3));
}

#[test]
fn a_new_install_reads_every_store_even_one_that_appears_later() {
    let hub = TestHub::start();
    write_session(&hub.host, XCODE, 1);
    hub.host.push();
    write_session(&hub.host, DESKTOP_TASK, 2);
    hub.host.push();
    assert_eq!(sessions(&hub), [uuid(1), uuid(2)]);
}

#[test]
fn a_new_install_that_shares_before_its_first_push_reads_every_store() {
    let hub = TestHub::start();
    write_session(&hub.host, XCODE, 1);
    hub.host.ok(&["share", "--default", "team"]);
    hub.host.push();
    assert_eq!(sessions(&hub), [uuid(1)]);
}

#[test]
fn a_dry_run_shows_what_accepting_would_send_and_accepts_nothing() {
    let hub = TestHub::start();
    let Some(laptop) = upgraded_laptop(&hub) else { return };
    laptop.push();
    assert_eq!(laptop.json(&["push", "--accept", "all", "--dry-run"])["files_sent"], 2);
    laptop.push();
    assert_eq!(sessions(&hub), [uuid(1)]);
}

#[test]
fn after_an_upgrade_new_stores_wait_and_push_status_and_doctor_say_so() {
    let hub = TestHub::start();
    let Some(laptop) = upgraded_laptop(&hub) else { return };
    for command in ["push", "status", "doctor"] {
        let outcome = laptop.run(&[command]);
        let said = outcome.stdout + &outcome.stderr;
        assert_contains(&said, "transcripts of claude-desktop, xcode were found");
        assert_contains(&said, "relic push --accept all");
    }
    assert_eq!(sessions(&hub), [uuid(1)]);
}

#[test]
fn an_accepted_store_is_read_from_then_on() {
    let hub = TestHub::start();
    let Some(laptop) = upgraded_laptop(&hub) else { return };
    assert_contains(&laptop.fails(1, &["push", "--accept", "xcod"]), "`xcod` is none of");
    assert_eq!(laptop.json(&["push", "--accept", "xcode"])["stores_waiting"], json!(["claude-desktop"]));
    write_session(&laptop, XCODE, 4);
    laptop.push();
    assert_eq!(sessions(&hub), [1, 2, 4].map(uuid));
    assert_eq!(laptop.json(&["push", "--accept", "all"])["stores_waiting"], json!([]));
    assert_eq!(sessions(&hub), [1, 2, 3, 4].map(uuid));
}

#[test]
fn the_config_turns_a_store_off() {
    let hub = TestHub::start();
    (1..).zip([".claude", XCODE, DESKTOP_TASK]).for_each(|(number, root)| write_session(&hub.host, root, number));
    hub.host.write_config("[harnesses]\noff = ['claude', 'xcode']");
    hub.host.push();
    assert_eq!(sessions(&hub), [uuid(3)]);
    assert_contains(&hub.host.fails(1, &["push", "--accept", "xcode"]), "turned off");
    hub.host.write_config("[harnesses]\noff = ['x-code']");
    assert_contains(&hub.host.fails(1, &["push"]), "write one of: claude, claude-desktop");
}

#[test]
fn a_root_may_be_a_glob_or_have_a_wildcard_in_its_name() {
    let hub = TestHub::start();
    let roots = [".claude-work", ".claude-home", "old [2025]", ".claudette"];
    (1..).zip(roots).for_each(|(number, root)| write_session(&hub.host, root, number));
    hub.host.write_config("[roots]\nclaude = ['~/.claude-*', '~/old [2025]']");
    hub.host.push();
    assert_eq!(sessions(&hub), [1, 2, 3].map(uuid));
    hub.host.write_config("[roots]\nclaude = ['~/.claude-[']");
    assert_contains(&hub.host.fails(1, &["push"]), "`~/.claude-[` under [roots] is not a glob");
}

/// Pushes an archive of real transcripts with no settings, and compares the hub's counts with the known ones.
fn assert_known_counts(archive: &str) {
    let hub = TestHub::start();
    let (Some(known), Some(())) = (shared("samples/others.json"), unpack_home(&hub.host, archive)) else { return };
    let known: Value = serde_json::from_slice(&fs::read(known).unwrap()).unwrap();
    hub.host.push();
    for (harness, known) in known[archive].as_object().unwrap() {
        let mut counts = hub.get(&format!("/usage?harness={harness}"))["total"].take();
        let listed = hub.all_pages(&format!("/sessions?harness={harness}&limit=200"), "sessions");
        let rows = |filters: &str| -> usize {
            let path = |id| format!("/sessions/{}?harness={harness}&limit=200&{filters}", crate::support::encode(id));
            column(&listed, "id").iter().map(|id| hub.all_pages(&path(id), "rows").as_array().unwrap().len()).sum()
        };
        // The known count is of transcripts, and Copilot's subagents share their parent's.
        let has_transcript = |session: &&Value| harness != "copilot" || session["parent"].is_null();
        counts["sessions"] = listed.as_array().unwrap().iter().filter(has_transcript).count().into();
        (counts["prompts"], counts["tool_calls"]) = (rows("kind=text&role=user").into(), rows("kind=tool_call").into());
        let found = Value::from_iter(known.as_object().unwrap().keys().map(|name| (name, counts[name].clone())));
        assert_eq!(&found, known, "{harness}");
    }
    assert_eq!(hub.host.json(&["push"])["files_sent"], 0);
    fs::remove_file(hub.host.agent_state().join("push.cache")).unwrap();
    assert_eq!(hub.host.json(&["push"])["rows_added"], 0);
}

#[test]
fn real_sessions_of_other_harnesses_give_their_known_counts_once() {
    assert_known_counts("others");
}

#[test]
fn the_newest_releases_of_other_harnesses_give_their_mocks_counts_once() {
    assert_known_counts("mocked");
}
