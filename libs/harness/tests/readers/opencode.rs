//! How OpenCode's stores change, which its fixtures alone don't show.

use jiff::Timestamp;
use relic_harness::Host;
use relic_harness::opencode::OpenCode;
use relic_harness::rusqlite::Connection;
use relic_proto::sync::NewRow;

use super::fixtures::Fixtures;
use super::*;

struct Store {
    root: PathBuf,
    _fixtures: Fixtures,
}

impl Store {
    fn new() -> Self {
        let fixtures = fixtures::all().find(|fixtures| fixtures.name == "opencode").unwrap();
        let database = fixtures.sources.iter().find(|source| source.session.is_some()).unwrap();
        Self { root: database.path.parent().unwrap().to_owned(), _fixtures: fixtures }
    }

    fn run(&self, sql: &str) {
        Connection::open(self.root.join("opencode.db")).unwrap().execute_batch(sql).unwrap();
    }

    /// The database's session of this id, or else the tree's.
    fn source(&self, id: &str) -> Source {
        sources(&OpenCode, &self.root).into_iter().find(|source| source.records_id().unwrap() == id).unwrap()
    }

    fn read(&self, id: &str) -> Extracted {
        extract(&self.source(id), &bytes_of(&self.source(id)))
    }

    fn rows(&self, id: &str) -> Vec<NewRow> {
        self.read(id).sessions.remove(0).rows
    }
}

#[test]
fn a_session_keeps_its_keys_and_tokens_when_the_second_generation_takes_it_over() {
    let store = Store::new();
    let after = store.read("ses_moved").sessions.remove(0);
    store.run("DROP TABLE session_v2; DROP TABLE session_message");
    let before = store.read("ses_moved").sessions.remove(0);
    assert_eq!((before.rows.len(), &before.replies), (4, &after.replies));
    assert_eq!(before.rows, after.rows[..4]);
}

#[test]
fn a_session_that_the_database_took_over_is_not_read_from_the_tree() {
    let store = Store::new();
    let in_tree = store.source("ses_old");
    assert!(!bytes_of(&in_tree).is_empty());
    store.run(
        "UPDATE session SET id = 'ses_old' WHERE id = 'ses_child';
         UPDATE message SET session_id = 'ses_old' WHERE session_id = 'ses_child'",
    );
    assert!(bytes_of(&in_tree).is_empty());
}

#[test]
fn a_fork_whose_original_is_gone_gives_its_copies_as_copies() {
    let store = Store::new();
    let original = store.read("ses_main").sessions.remove(0);
    assert_eq!(store.rows("ses_fork").len(), 1);
    store.run("DELETE FROM session WHERE id = 'ses_main'; DELETE FROM message WHERE session_id = 'ses_main'");
    let fork = store.read("ses_fork").sessions.remove(0);
    let origins = |rows: &[NewRow]| Vec::from_iter(rows[..8].iter().map(|row| row.origin));
    assert_eq!(origins(&fork.rows), origins(&original.rows));
    assert_eq!(fork.replies, [Reply { inherited: true, ..original.replies[0].clone() }]);
    assert!(fork.spawned.is_empty());
}

#[test]
fn only_the_session_that_changed_gets_a_new_version() {
    for change in [
        "UPDATE part SET time_updated = time_updated + 1 WHERE id = 'prt_a0_00'",
        "DELETE FROM part WHERE id = 'prt_a0_00'",
        "UPDATE session SET title = 'Renamed' WHERE id = 'ses_main'",
    ] {
        let store = Store::new();
        let versions = || ["ses_main", "ses_child"].map(|id| store.source(id).version.unwrap());
        let before = versions();
        store.run(change);
        assert_eq!([0, 1].map(|at| versions()[at] == before[at]), [false, true], "{change}");
    }
}

#[test]
fn a_turn_only_appends_while_its_reply_streams() {
    let (store, now) = (Store::new(), Timestamp::now().as_millisecond());
    let before = bytes_of(&store.source("ses_child"));
    store.run(&format!(
        r#"UPDATE message SET data = json_set(data, '$.summary', json('{{"diffs": [1]}}')) WHERE id = 'msg_b0';
           INSERT INTO message VALUES ('msg_b2', 'ses_child', {now}, {now} - 9000, '{{"role": "assistant"}}');
           INSERT INTO part VALUES ('prt_b2', 'msg_b2', 'ses_child', {now} - 9000, '{{"type": "text", "text": "So"}}')"#
    ));
    let streaming = store.source("ses_child");
    assert!(bytes_of(&streaming) == before && streaming.version.is_none());
    store.run("UPDATE message SET data = json_set(data, '$.time.completed', 1) WHERE id = 'msg_b2'");
    assert!(bytes_of(&store.source("ses_child")).starts_with(&before));
    assert_eq!(store.rows("ses_child").pop().unwrap().text, "So");
}

#[test]
fn a_reply_that_was_never_finished_is_read_in_the_end() {
    let store = Store::new();
    store.run("UPDATE message SET data = json_remove(data, '$.time.completed') WHERE id = 'msg_b1'");
    assert_eq!(store.rows("ses_child").pop().unwrap().text, "Only checkout calls it.");
}

#[test]
fn a_damaged_message_is_a_problem_and_its_parts_become_no_prompt() {
    let store = Store::new();
    store.run("UPDATE message SET data = substr(data, 1, 20) WHERE id = 'msg_a1'");
    let (problems, rows) = (store.read("ses_main").problems, store.rows("ses_main"));
    assert!(matches!(&problems[..], [only] if only.message.contains("not a whole JSON object")), "{problems:?}");
    store.run("UPDATE part SET data = json_set(data, '$.type', 'text') WHERE id = 'prt_a1_01'");
    assert_eq!(store.rows("ses_main")[3].label.as_deref(), Some("injected"));
    assert_eq!(rows.len(), Store::new().rows("ses_main").len());
}

#[test]
fn half_an_emoji_costs_no_result() {
    let store = Store::new();
    store.run(r"UPDATE part SET data = replace(data, '3 passed', '3 passed \ud83d')");
    assert!(store.rows("ses_main").iter().any(|row| row.text == "3 passed \u{fffd}"));
}

#[test]
fn a_reply_that_ends_in_the_tree_changes_its_session() {
    let store = Store::new();
    let watched = || {
        let mut source = store.source("ses_old");
        OpenCode.watch_sidecar(&mut source, &Titles::new());
        source.modified
    };
    let (before, reply) = (watched(), fs::File::open(store.root.join("storage/message/ses_old/msg_00.json")).unwrap());
    reply.set_modified((before + jiff::SignedDuration::from_secs(9)).into()).unwrap();
    assert!(watched() > before);
}

#[test]
fn the_variables_move_the_folder_and_name_a_database() {
    let home = tempfile::tempdir().unwrap();
    let at = |path: &str| home.path().join(path);
    fs::create_dir_all(at("data/opencode")).unwrap();
    fs::write(at("data/opencode/work.db"), "").unwrap();
    let variables = [("XDG_DATA_HOME", at("data")), ("OPENCODE_DB", at("cwd/work.db"))].into();
    let roots = OpenCode.roots(&Host { home: at(""), variables });
    assert_eq!(roots, [at("data/opencode"), at("data/opencode/work.db")]);
}
