//! Forgotten stays forgotten, in every copy that its owner has. What is to go holds the word `zebra`.

use std::path::Path;

use reqwest::Method;
use serde_json::{Value, json};

use super::relatives::{claude, codex_with, marked_fork, unmarked_fork};
use crate::memory_collect::checkout;
use crate::support::{
    Answer, Machine, TestHub, Transcript, assert_contains, column, encode, released_binary, sorted, todays_binary, uuid,
};

const SHOP: &str = "/work/shop";
const SECRET: &str = "the zebra code opens the north door";
/// When a transcript's first turn is, in seconds.
const START: i64 = 1_768_471_200;

struct Owner {
    hub: TestHub,
    laptop: Machine,
}

impl Owner {
    fn start() -> Self {
        Self::running(&todays_binary())
    }

    fn running(binary: &Path) -> Self {
        let mut host = Machine::new("hub");
        host.install(binary);
        let hub = TestHub::start_on(host, &["hub"]);
        let mut laptop = hub.machine("laptop");
        laptop.install(binary);
        Self { hub, laptop }
    }

    fn push(&self, transcripts: &[&Transcript]) {
        transcripts.iter().for_each(|transcript| drop(self.laptop.write(transcript)));
        self.laptop.push();
    }

    fn push_file(&self, path: impl AsRef<Path>, contents: &str) {
        self.laptop.write_file(path, contents);
        self.laptop.push();
    }

    /// Each prompt has its session, if the history names one, and its seconds after [`START`].
    fn push_history(&self, prompts: &[(Option<u32>, i64, &str)]) {
        let line = |&(session, seconds, text): &(Option<u32>, i64, &str)| {
            let (session, time) = (session.map(uuid), (START + seconds) * 1000);
            format!("{}\n", json!({"display": text, "project": SHOP, "sessionId": session, "timestamp": time}))
        };
        self.push_file(".claude/history.jsonl", &prompts.iter().map(line).collect::<String>());
    }

    fn push_set_aside(&self, transcript: &Transcript) {
        let name = format!("{}.orphaned-1766224800000-a1b2c3d4.jsonl", transcript.id);
        self.push_file(transcript.path().with_file_name(name), &transcript.jsonl());
    }

    fn rows(&self, session: u32, field: &str) -> Vec<String> {
        column(&self.hub.get(&format!("/sessions/{}", uuid(session)))["rows"], field)
    }

    fn forget(&self, args: &[&str]) -> Value {
        self.laptop.json(&[&["forget", "--yes"], args].concat())
    }

    fn forget_row(&self, session: u32, index: usize) -> Value {
        self.forget(&["--row", &self.rows(session, "id")[index]])
    }

    fn preview(&self, args: &[&str]) -> String {
        self.laptop.ok(&[&["forget", "--dry-run"], args].concat()).stdout
    }

    fn page(&self, path: &str) -> String {
        let answer = self.hub.try_get(path);
        assert_eq!(answer.status, 200, "{}", answer.text);
        answer.text
    }

    fn memory(&self, name: &str) -> Value {
        self.hub.get(&format!("/memory/{name}"))["version"]["content"].take()
    }

    /// Neither a table, tombstones included, nor an index file has the word.
    #[track_caller]
    fn assert_gone(&self) {
        assert_eq!(self.hub.dump().lines().find(|line| line.contains("zebra")), None);
        assert!(!self.hub.index_terms().contains("zebra"));
    }
}

fn original() -> Transcript {
    claude(1, SHOP).user(SECRET).assistant("noted").clone()
}

/// Codex copies a thread's lines after a header of the fork's own, and dates them afresh.
fn codex_fork(original: &Transcript, number: u32) -> Transcript {
    let mut fork = codex_with(number, SHOP, json!({"forked_from_id": original.id}));
    fork.lines.extend(original.lines.iter().map(|line| line.replace("2026-01-15T", "2026-01-16T")));
    fork.at("2026-01-17T10:00:00Z").clone()
}

fn summary(text: &str) -> Value {
    json!({"type": "user", "uuid": uuid(777), "isCompactSummary": true, "timestamp": "2026-01-20T10:00:00Z",
           "message": {"role": "user", "content": text}})
}

#[test]
fn a_forgotten_row_leaves_forks_made_before_and_afterwards() {
    let (owner, original) = (Owner::start(), original());
    owner.push(&[
        &original,
        unmarked_fork(&original, 2, SHOP).user("own"),
        marked_fork(&original, 3, SHOP).user("own"),
    ]);
    assert_eq!(sorted(column(&owner.forget_row(2, 0)["single_rows"], "session")), [1, 2, 3].map(uuid));
    owner.assert_gone();
    owner.push(&[unmarked_fork(&original, 4, "/work/other").user("own"), marked_fork(&original, 5, SHOP).user("own")]);
    owner.assert_gone();
    (2..=5).for_each(|fork| assert_eq!(owner.rows(fork, "text"), ["noted", "own"]));
}

#[test]
fn a_forgotten_session_leaves_forks_made_before_and_afterwards() {
    let (owner, original) = (Owner::start(), original());
    let codex = Transcript::codex(&uuid(11)).cwd(SHOP).user(SECRET).assistant("noted").clone();
    owner.push(&[
        &original,
        unmarked_fork(&original, 2, SHOP).user("own"),
        marked_fork(&original, 3, SHOP).user("own"),
    ]);
    owner.push(&[&codex, codex_fork(&codex, 4).user("own")]);
    assert_contains(&owner.preview(&["--session", &uuid(1)]), "Other sessions lose their copies");
    assert_eq!([1, 11].map(|session| owner.forget(&["--session", &uuid(session)])["rows"].take()), [6, 4]);
    owner.assert_gone();
    owner.push(&[
        unmarked_fork(&original, 5, SHOP).user("own"),
        marked_fork(&original, 6, SHOP).user("own"),
        codex_fork(&codex, 7).user("own"),
    ]);
    owner.assert_gone();
    (2..=7).for_each(|fork| assert_eq!(owner.rows(fork, "text"), ["own"]));
}

#[test]
fn forgetting_a_fork_leaves_its_original_whole() {
    let owner = Owner::start();
    let original = claude(1, SHOP).user("first").assistant("noted").clone();
    owner.push(&[
        &original,
        unmarked_fork(&original, 2, SHOP).user(SECRET),
        marked_fork(&original, 3, SHOP).user(SECRET),
    ]);
    assert_contains(&owner.preview(&["--session", &uuid(2)]), &format!("{}  2 rows", uuid(1)));
    assert_contains(&owner.page(&format!("/ui/settings/forget?session={}", uuid(2))), &format!("session={}", uuid(1)));
    [2, 3].into_iter().for_each(|fork| drop(owner.forget(&["--session", &uuid(fork)])));
    owner.assert_gone();
    owner.push(&[unmarked_fork(&original, 4, SHOP).user("own")]);
    assert_eq!([owner.rows(1, "text"), owner.rows(4, "text")], [&["first", "noted"][..], &["first", "noted", "own"]]);
}

#[test]
fn a_session_that_goes_for_its_age_leaves_a_younger_fork_whole() {
    let (owner, original) = (Owner::start(), original());
    owner.push(&[&original, marked_fork(&original, 2, SHOP).user("own")]);
    let done = owner.forget(&["--before", "2026-01-16"]);
    assert_eq!((&done["sessions"], column(&done["forks"], "session")), (&json!(1), vec![uuid(2)]));
    assert_eq!(owner.rows(2, "text"), [SECRET, "noted", "own"]);
}

#[test]
fn a_forgotten_session_takes_its_set_aside_transcript() {
    let (owner, mut original) = (Owner::start(), original());
    owner.push(&[&original]);
    owner.push_set_aside(original.user("a zebra that only the set-aside file has"));
    owner.forget(&["--session", &uuid(1)]);
    owner.assert_gone();
}

#[test]
fn a_transcript_that_is_set_aside_afterwards_brings_nothing_back() {
    let (owner, mut original) = (Owner::start(), original());
    let other = claude(2, SHOP).user("another zebra").assistant("kept").clone();
    owner.push(&[&original, &other]);
    owner.forget(&["--session", &uuid(1)]);
    owner.forget_row(2, 0);
    owner.push_set_aside(original.user("a zebra that only the set-aside file has"));
    owner.push_set_aside(&other);
    owner.assert_gone();
}

#[test]
fn another_yes_stays() {
    let owner = Owner::start();
    let turns = ["yes", "one", "yes", "two"];
    let [first, codex, unrelated] = [claude(1, SHOP), Transcript::codex(&uuid(2)), claude(3, SHOP)]
        .map(|mut session| session.user(turns[0]).assistant(turns[1]).user(turns[2]).assistant(turns[3]).clone());
    owner.push(&[&first, &codex, &unrelated, &codex_fork(&codex, 4)]);
    assert_eq!([owner.forget_row(1, 0)["rows"].take(), owner.forget_row(2, 0)["rows"].take()], [1, 2]);

    owner.push(&[unmarked_fork(&first, 5, SHOP).user("yes"), codex_fork(&codex, 6).user("yes")]);
    std::fs::remove_dir_all(owner.laptop.agent_state()).unwrap();
    owner.laptop.push();
    [1, 2, 4].into_iter().for_each(|session| assert_eq!(owner.rows(session, "text"), turns[1..]));
    [5, 6].into_iter().for_each(|fork| assert_eq!(owner.rows(fork, "text"), ["one", "yes", "two", "yes"]));
    assert_eq!(owner.rows(3, "text"), turns);
}

#[test]
fn a_prompt_forgotten_from_the_history_stays_out_of_its_transcript() {
    let owner = Owner::start();
    owner.push_history(&[(Some(1), 0, "yes"), (Some(1), 2, "yes")]);
    owner.forget_row(1, 1);
    assert_eq!(owner.rows(1, "text"), ["yes"]);
    owner.push(&[claude(1, SHOP).user("yes").assistant("one").user("yes").assistant("two")]);
    assert_eq!(owner.rows(1, "text"), ["yes", "one", "two"]);
}

#[test]
fn a_history_that_names_no_session_loses_a_forgotten_prompt() {
    let owner = Owner::start();
    let mut prompts = vec![(None, 1, SECRET), (None, 600, "unrelated")];
    owner.push(&[&original(), claude(2, SHOP).at("2026-01-15T11:00:00Z").user("a later zebra")]);
    owner.push_history(&prompts);
    owner.forget(&["--session", &uuid(1)]);
    owner.forget_row(2, 0);
    prompts.push((None, 3599, "a later zebra"));
    owner.push_history(&prompts);
    owner.assert_gone();
    assert_eq!(column(&owner.hub.hits("unrelated"), "snippet"), ["unrelated"]);
}

#[test]
fn a_title_that_was_taken_from_a_forgotten_prompt_goes_too() {
    let owner = Owner::start();
    let name = json!({"id": uuid(1), "thread_name": "The zebra code", "updated_at": "2026-01-15T10:00:00Z"});
    owner.laptop.write_file(".codex/session_index.jsonl", format!("{name}\n"));
    let mut thread = Transcript::codex(&uuid(1));
    owner.push(&[thread.user(SECRET).assistant("noted")]);
    assert_eq!(owner.hub.get("/sessions")["sessions"][0]["title"], "The zebra code");
    owner.forget_row(1, 0);
    owner.push(&[thread.user("more")]);
    owner.assert_gone();
}

/// Returns the id of the row that a summary quotes.
fn push_quoted_row(owner: &Owner) -> String {
    let quote = summary("The user said that the <b>zebra</b>: \"Code opens the north door\".");
    owner.push(&[original().line(quote).user("go on"), claude(2, SHOP).user("my code opens the north door")]);
    owner.rows(1, "id").remove(0)
}

#[test]
fn a_summary_that_quotes_a_row_is_shown_and_goes_on_request() {
    let owner = Owner::start();
    let row = push_quoted_row(&owner);
    let preview = owner.preview(&["--row", &row]);
    for part in ["To forget: 1 row", "may quote it", "The user said", "--quotes"] {
        assert_contains(&preview, part);
    }
    assert_eq!(owner.forget(&["--row", &row, "--quotes"])["rows"], 2);
    owner.assert_gone();
    assert_eq!([owner.rows(1, "text").len(), owner.rows(2, "text").len()], [2, 1]);
}

#[test]
fn the_dashboard_shows_a_quoting_summary_and_forgets_it_on_request() {
    let owner = Owner::start();
    let after = |page: &str, marker: &str| {
        page.split_once(marker).expect(marker).1.split('"').next().unwrap().replace("&amp;", "&")
    };
    let preview = owner.page(&format!("/ui/settings/forget?row={}", push_quoted_row(&owner)));
    assert_contains(&preview, "The user said that the &lt;b&gt;zebra");
    let wider = owner.page(&after(&preview, "class=\"quotes\" href=\""));
    assert_contains(&wider, "Forget 2 rows?");
    let field = |name| format!("{name}={}", encode(&after(&wider, &format!("\"hidden\" name=\"{name}\" value=\""))));
    let form = ["kind", "name", "plan", "quotes"].map(field).join("&");
    let request = owner.hub.request(Method::POST, "/ui/settings/forget", Some(&owner.hub.token));
    assert_eq!(Answer::of(request.body(form)).status, 303);
    owner.assert_gone();
}

#[test]
fn a_forks_summary_is_shown_when_its_original_is_forgotten() {
    let (owner, original) = (Owner::start(), original());
    owner.push(&[&original, unmarked_fork(&original, 2, SHOP).user("own").line(summary("It was about a zebra."))]);
    assert_contains(&owner.preview(&["--session", &uuid(1)]), "It was about a zebra.");
    owner.forget(&["--session", &uuid(1), "--quotes"]);
    owner.assert_gone();
}

#[test]
fn a_parents_call_is_shown_when_its_subagent_is_forgotten() {
    let owner = Owner::start();
    let mut parent = claude(1, SHOP);
    parent.user("delegate").tool("Task", json!({"prompt": SECRET}), "a zebra was found", false);
    let call: Value = serde_json::from_str(&parent.lines[1]).unwrap();
    let mut child = Transcript::subagent(&uuid(1), "a");
    let meta = json!({"toolUseId": call["message"]["content"][0]["id"]});
    owner.laptop.write_file(child.cwd(SHOP).path().with_extension("meta.json"), meta.to_string());
    owner.push(&[&parent, child.user(SECRET)]);
    assert_contains(&owner.preview(&["--session", &(uuid(1) + ".a")]), "a zebra was found");
    owner.forget(&["--session", &(uuid(1) + ".a"), "--quotes"]);
    owner.assert_gone();
    assert_eq!(owner.rows(1, "text"), ["delegate"]);
}

const NOTES: &str = "# Doors\n\nthe zebra code opens the north door\n";

/// Pushes a checkout with [`NOTES`], and forgets those.
fn forget_notes(owner: &Owner) {
    owner.laptop.write(claude(1, checkout(&owner.laptop, "shop").to_str().unwrap()).user("hello"));
    owner.push_file("shop/CLAUDE.md", NOTES);
    assert_eq!(owner.forget(&["--memory", "CLAUDE.md"])["memory_files"], 1);
}

#[test]
fn a_line_appended_to_a_forgotten_memory_file_is_stored_alone() {
    let owner = Owner::start();
    forget_notes(&owner);
    owner.push_file("shop/CLAUDE.md", &format!("{NOTES}use tabs\n"));
    assert_eq!(owner.memory("CLAUDE.md"), "use tabs\n");
    owner.push_file("shop/CLAUDE.md", &format!("be brief\r\n  {SECRET}\r\nuse tabs\n"));
    assert_eq!(owner.memory("CLAUDE.md"), "be brief\nuse tabs\n");
    owner.assert_gone();
}

#[test]
fn a_renamed_remote_does_not_bring_a_memory_file_back() {
    let owner = Owner::start();
    forget_notes(&owner);
    let renamed = "[remote \"origin\"]\nurl = git.example:acme/store\n";
    owner.laptop.write_file("shop/CLAUDE.md", format!("use tabs\n{NOTES}"));
    owner.push_file("shop/.git/config", renamed);
    assert_eq!(owner.hub.get("/memory")["files"][0]["project"], "git.example/acme/store");

    let desktop = owner.hub.machine("desktop");
    desktop.write(claude(2, checkout(&desktop, "code/store").to_str().unwrap()).user("hello"));
    desktop.write_file("code/store/CLAUDE.md", NOTES);
    desktop.push();
    owner.assert_gone();
}

#[test]
fn another_projects_memory_file_keeps_an_equal_line() {
    let owner = Owner::start();
    forget_notes(&owner);
    owner.laptop.write(claude(2, checkout(&owner.laptop, "zoo").to_str().unwrap()).user("hello"));
    owner.push_file("zoo/CLAUDE.md", NOTES);
    assert_eq!(owner.memory("CLAUDE.md"), NOTES);
}

#[test]
fn a_forgotten_project_leaves_the_lists_and_filters_and_keeps_its_rules() {
    let owner = Owner::start();
    let bank = checkout(&owner.laptop, "zebrabank").display().to_string();
    owner.laptop.ok(&["share", "--default", "team"]);
    owner.push(&[claude(1, &bank).user("hello"), claude(2, SHOP).user("hello")]);
    owner.laptop.ok(&["share", "acme/*", "stats"]);
    owner.laptop.ok(&["share", "git.example/acme/zebrabank", "private"]);
    let preview = owner.preview(&["--project", "zebrabank"]);
    assert_contains(&preview, "stay in force:\nacme/*  stats\ngit.example/acme/zebrabank  private\n");
    assert_contains(&owner.page("/ui/settings/forget?project=zebrabank"), "acme/*");

    let pages = ["/projects", "/facets?q=hello", "/usage?by=project", "/ui/usage", "/ui/sessions", "/ui/memory"];
    assert_contains(&owner.page(pages[0]), "zebrabank");
    owner.forget(&["--project", "zebrabank"]);
    pages.into_iter().for_each(|path| assert!(!owner.page(path).contains("zebrabank"), "{path}"));

    owner.push(&[claude(3, &bank).user("hello")]);
    let projects = owner.hub.get("/projects")["projects"].take();
    assert_eq!(column(&projects, "sharing"), ["private", "team"], "{projects}");
}

#[test]
fn forgetting_leaves_the_machines_files_and_names_nothing_in_the_audit_log() {
    let (owner, original) = (Owner::start(), original());
    let path = owner.laptop.write(&original);
    owner.laptop.push();
    let done = owner.laptop.ok(&["forget", "--project", "shop", "--yes"]);
    assert_contains(&done.stderr, "The files on your machines were not touched");
    assert_eq!(std::fs::read_to_string(path).unwrap(), original.jsonl());
    let entry = owner.hub.get("/audit")["entries"][0].take();
    assert_eq!(entry["detail"], json!({"by": "project", "user_id": 1, "sessions": 1, "rows": 2}));
}

#[test]
fn one_persons_tombstones_drop_nothing_of_anothers() {
    let (owner, original) = (Owner::start(), original());
    owner.push(&[&original]);
    owner.forget(&["--session", &uuid(1)]);
    let toms = owner.hub.machine_of("tom", "toms");
    toms.write(&original);
    assert_eq!(toms.json(&["push"])["rows_added"], 2);
}

#[test]
fn a_session_that_goes_by_a_time_in_the_future_is_not_resumed() {
    let (owner, mut original) = (Owner::start(), original());
    owner.push(&[&original]);
    owner.forget(&["--before", "2150-01-01"]);
    owner.push(&[original.at("2151-01-01T00:00:00Z").user("a resumed zebra")]);
    owner.assert_gone();
}

#[test]
fn a_forgotten_row_leaves_the_subagent_that_inherited_it_and_keeps_its_tokens() {
    let owner = Owner::start();
    let parent = Transcript::codex(&uuid(1)).cwd(SHOP).user("ask").reply(SECRET, [700, 0, 0]).clone();
    let mut child = codex_with(2, SHOP, json!({"forked_from_id": uuid(1), "parent_thread_id": uuid(1)}));
    child.lines.extend(parent.lines.clone());
    owner.push(&[&parent, child.at("2026-01-15T11:00:00Z").user("a brief")]);
    assert_eq!(owner.forget_row(1, 1)["rows"], 2);
    owner.assert_gone();
    assert_eq!(owner.hub.get(&format!("/sessions/{}", uuid(1)))["session"]["input"], 700);
}

#[test]
fn a_harnesss_name_picks_between_two_sessions_of_one_id() {
    let owner = Owner::start();
    owner.push(&[&original(), Transcript::codex(&uuid(1)).user("kept")]);
    assert_contains(&owner.laptop.fails(1, &["forget", "--session", &uuid(1), "--yes"]), "codex:");
    owner.forget(&["--session", &format!("claude:{}", uuid(1))]);
    owner.assert_gone();
    assert_eq!(owner.rows(1, "text"), ["kept"]);
}

#[test]
fn an_interrupted_deletion_leaves_a_session_whole_and_can_be_run_again() {
    let mut owner = Owner::start();
    let Some(database) = &owner.hub.database else { return eprintln!("skipped: it needs RELIC_TEST_DATABASE_URL") };
    owner.push(&[&original()]);
    // The change log is written last, after the rows are deleted.
    let mut lock = database.lock("changes", "EXCLUSIVE");
    let mut forgetting = owner.laptop.spawn(&["forget", "--session", &uuid(1), "--yes"]);
    lock.wait_until_it_holds_someone_up();
    owner.hub.kill();
    drop(lock);
    assert_eq!(forgetting.wait().code, Some(1));
    owner.hub.restart();
    assert_eq!(owner.rows(1, "text"), [SECRET, "noted"]);
    owner.forget(&["--session", &uuid(1)]);
    owner.assert_gone();
}

#[test]
fn the_releases_tombstones_hold_and_follow_copies() {
    let Some(released) = released_binary() else { return };
    let mut owner = Owner::running(released);
    forget_notes(&owner);
    let [session, row] = [2, 3].map(|number| claude(number, SHOP).user(SECRET).assistant("noted").clone());
    owner.push(&[&session, &row]);
    owner.forget(&["--session", &uuid(2)]);
    owner.forget_row(3, 0);

    owner.hub.host.install(&todays_binary());
    owner.hub.restart();
    std::fs::remove_dir_all(owner.laptop.install(&todays_binary()).agent_state()).unwrap();
    owner.laptop.write_file("shop/CLAUDE.md", format!("{NOTES}use tabs\n"));
    owner.push(&[unmarked_fork(&row, 4, SHOP).user("own")]);
    owner.push_set_aside(&session);
    owner.push_set_aside(&row);
    owner.assert_gone();
    assert_eq!(
        (owner.rows(4, "text"), owner.memory("CLAUDE.md")),
        (vec!["noted".into(), "own".into()], "use tabs\n".into())
    );
}
