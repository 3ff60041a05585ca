//! What each harness's fixtures give. After a change that is meant, run with `INSTA_UPDATE=always` and read the diff.

use std::fmt::Write;

use relic_harness::rusqlite::Connection;
use relic_proto::sync::NewRow;
use relic_proto::{Harness, Kind};
use tempfile::TempDir;

use super::*;

pub struct Fixtures {
    pub name: &'static str,
    pub sources: Vec<Source>,
    _root: TempDir,
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

/// The fixtures of every harness but the first two, whose readers and tests are in `relic-extract`.
pub fn all() -> impl Iterator<Item = Fixtures> {
    let adapters = relic_harness::ALL.iter().copied();
    adapters.filter(|adapter| !matches!(adapter.profile().name, Harness::Claude | Harness::Codex)).map(|adapter| {
        let (name, root) = (adapter.profile().name.as_str(), tempfile::tempdir().unwrap());
        for path in files_below(&folder().join(name)) {
            let copy = root.path().join(path.strip_prefix(folder()).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            if path.extension().is_some_and(|extension| extension == "sql") {
                let database = Connection::open(copy.with_extension("")).unwrap();
                database.execute_batch(&fs::read_to_string(path).unwrap()).unwrap();
            } else {
                fs::copy(path, copy).unwrap();
            }
        }
        let mut sources = sources(adapter, &root.path().join(name));
        assert!(!sources.is_empty(), "{name} has no fixtures");
        sources.iter_mut().for_each(|source| source.modified = jiff::Timestamp::constant(1_780_000_000, 0));
        Fixtures { name, sources, _root: root }
    })
}

fn fact(name: &str, value: Option<impl std::fmt::Display>) -> String {
    value.map(|value| format!(" {name}={value}")).unwrap_or_default()
}

fn describe(row: &NewRow) -> String {
    let activity = row.activity.as_ref();
    let facts = [
        fact("label", row.label.as_ref()),
        fact("tool", row.tool.as_ref()),
        fact("call", row.call_id.as_ref()),
        fact("action", activity.map(|activity| activity.action.as_str())),
        fact("failed", row.is_error),
        fact("exit", activity.and_then(|activity| activity.exit_code)),
        fact("refused", activity.map(|activity| activity.refused).filter(|refused| *refused)),
        fact("process", activity.and_then(|activity| activity.process)),
        fact("files", Some(row.files.join(",")).filter(|files| !files.is_empty())),
        fact("model", row.model.as_ref().filter(|_| row.kind == Kind::Text)),
    ];
    format!("{} {} {}{} {:?}", row.timestamp, row.kind.as_str(), row.role.as_str(), facts.concat(), row.text)
}

#[test]
fn the_fixtures_give_their_known_rows() {
    for Fixtures { name, sources, _root } in all() {
        let mut text = String::new();
        for session in Archive::of(&sources).sessions.values() {
            let facts = [
                fact("parent", session.parent.as_ref()),
                fact("spawned_by", session.spawned_by.as_ref()),
                fact("forked_from", session.forked_from.as_ref()),
                fact("cwd", session.cwd.as_ref()),
                fact("branch", session.branch.as_ref()),
                fact("title", session.title.as_ref()),
            ];
            writeln!(text, "session {}{}", session.id, facts.concat()).unwrap();
            session.rows.iter().for_each(|row| writeln!(text, "  {}", describe(row)).unwrap());
            session.spawned.iter().for_each(|(child, call)| writeln!(text, "  spawned {child} by {call}").unwrap());
            for reply in &session.replies {
                let Reply { input, output, cache_read, cache_write_5m: short, cache_write_1h: long, .. } = reply;
                let facts = fact("model", reply.model.as_ref()) + if reply.inherited { " inherited" } else { "" };
                writeln!(text, "  reply in={input} out={output} read={cache_read} write={short}+{long}{facts}")
                    .unwrap();
            }
        }
        insta::with_settings!({snapshot_path => folder(), prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(name, text);
        });
    }
}

#[test]
fn a_fixture_that_the_user_names_is_recognised() {
    for fixtures in all() {
        for source in fixtures.sources.iter().filter(|source| source.path.is_file()) {
            let head = fs::read(&source.path).unwrap();
            let mut adapters = relic_harness::ALL.iter().rev();
            let found = adapters.find_map(|adapter| Some((*adapter, adapter.sniff(&source.path, &head)?)));
            assert_eq!(found, Some((source.adapter, source.layout)), "{}", source.path.display());
        }
    }
}

#[test]
fn no_other_harness_claims_the_files_of_the_first_two() {
    for path in files_below(&folder().join("../../../extract/src/tests/fuzz")) {
        let head = fs::read(&path).unwrap();
        let claimant = relic_harness::ALL[2..].iter().find(|adapter| adapter.sniff(&path, &head).is_some());
        assert_eq!(claimant, None, "{}", path.display());
    }
}

#[test]
fn reading_line_by_line_gives_the_same_and_saves_no_conversation() {
    for fixtures in all() {
        for source in fixtures.sources.iter().filter(|source| !source.layout.is_document()) {
            let (bytes, mut whole) = (bytes_of(source), Archive::default());
            whole.add(extract(source, &bytes).sessions);
            let (in_pieces, states) = fuzz::read_in_pieces(source, &bytes, || 1);
            assert_eq!(in_pieces, whole, "{}", source.path.display());
            let rows = whole.sessions.values().flat_map(|session| &session.rows);
            for line in rows.flat_map(|row| row.text.lines()).filter(|line| line.contains(' ') && line.len() > 8) {
                assert!(states.iter().all(|state| !state.contains(line)), "{} saves {line:?}", fixtures.name);
            }
        }
    }
}

#[test]
fn a_transcript_that_is_pushed_after_each_line_ends_with_the_same_tokens() {
    for fixtures in all() {
        for source in fixtures.sources.iter().filter(|source| !source.layout.is_document()) {
            let (bytes, mut extractor) = (bytes_of(source), source.extractor());
            let (mut whole, mut grown) = (Archive::default(), Archive::default());
            whole.add(extract(source, &bytes).sessions);
            for mut line in bytes.split_inclusive(|byte| *byte == b'\n') {
                grown.add(extractor.read(&mut line, usize::MAX, &mut |_| None).unwrap().sessions);
            }
            assert_eq!(grown.replies(), whole.replies(), "{}", source.path.display());
        }
    }
}

#[test]
fn a_record_of_an_unknown_type_that_holds_text_is_a_problem() {
    let record =
        br#"{"type":"novelty","id":"1","content":"words that would be lost","data":{"a":"and these words too"}}"#;
    for fixtures in all().filter(|fixtures| ["gemini", "qwen", "pi", "openclaw", "copilot"].contains(&fixtures.name)) {
        let problems = extract(&fixtures.sources[0], record).problems;
        assert!(problems.len() == 1 && problems[0].message.contains("`novelty`"), "{}: {problems:?}", fixtures.name);
    }
}
