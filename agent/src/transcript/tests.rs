use std::fs;

use relic_harness::Layout;
use relic_harness::claude::Claude;
use serde_json::json;

use super::*;
use crate::scan::tests::write;
use crate::{AgentConfig, Roots, Schedule};

/// One subagent's file, and the cursor that a hub would keep for it.
struct Fixture {
    folder: tempfile::TempDir,
    cursor: Option<Cursor>,
    chunk_bytes: usize,
}

fn lines(texts: &[&str]) -> String {
    let line = |text: &&str| {
        let message = json!({"role": "user", "content": text});
        let (uuid, time) = (Key::of(&[text.as_bytes()]), "2026-01-01T00:00:00Z");
        let line = json!({"type": "user", "uuid": uuid, "timestamp": time, "sessionId": "s", "agentId": "a", "message": message});
        format!("{line}\n")
    };
    texts.iter().map(line).collect()
}

fn texts(chunks: &[Chunk]) -> Vec<&str> {
    chunks.iter().flat_map(|chunk| &chunk.sessions).flat_map(|part| &part.rows).map(|row| &*row.text).collect()
}

impl Fixture {
    fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), cursor: None, chunk_bytes: CHUNK_BYTES }
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("s/subagents/agent-a.jsonl")
    }

    fn push(&mut self, content: &str) -> Vec<Chunk> {
        write(self.path(), content);
        let source = Source::new(&Claude, self.path(), Layout::Subagent, &fs::metadata(self.path()).unwrap());
        self.push_source(source)
    }

    fn push_source(&mut self, source: Source) -> Vec<Chunk> {
        let config = AgentConfig {
            state_dir: PathBuf::new(),
            machine_name: String::new(),
            roots: Roots::default(),
            environment: relic_memory::Environment::at_home(PathBuf::new()),
            schedule: Schedule::default(),
            redact: false,
            off_paths: Default::default(),
            redact_patterns: Vec::new(),
        };
        let mut reading = Reading {
            judge: None,
            outgoing: Outgoing::new(&config).unwrap(),
            projects: Projects::on_another_disk(),
            titles: Titles::new(),
            chunk_bytes: self.chunk_bytes,
            hub_regroups: false,
        };
        let mut transcript = Transcript::open(&source, self.cursor.as_ref(), &reading).unwrap();
        let mut chunks = Vec::new();
        while let Some(Piece { chunk, .. }) = transcript.next_piece(&mut reading).unwrap() {
            assert_eq!(chunk.expected, self.cursor.as_ref().map(Cursor::position).unwrap_or_default());
            let generation = chunk.expected.generation + u32::from(chunk.restart);
            self.cursor = Some(Cursor { generation, checkpoint: chunk.end.clone() });
            chunks.push(chunk);
        }
        chunks
    }
}

#[test]
fn small_chunks_chain_and_only_the_last_is_complete() {
    let mut fixture = Fixture { chunk_bytes: 1, ..Fixture::new() };
    let chunks = fixture.push(&lines(&["one", "two", "three"]));
    assert_eq!(texts(&chunks), ["one", "two", "three"]);
    assert!(chunks.len() >= 3);
    assert_eq!(chunks.iter().rposition(|chunk| chunk.restart), Some(0));
    assert_eq!(chunks.iter().position(|chunk| chunk.complete), Some(chunks.len() - 1));
    assert!(fixture.push(&lines(&["one", "two", "three"])).is_empty());
}

#[test]
fn an_append_resumes_and_a_same_length_edit_restarts() {
    let mut fixture = Fixture::new();
    fixture.push(&lines(&["one", "two"]));
    assert_eq!(texts(&fixture.push(&lines(&["one", "two", "three"]))), ["three"]);
    let edited = fixture.push(&lines(&["one", "TWO", "three"]));
    assert_eq!((texts(&edited), edited[0].restart), (vec!["one", "TWO", "three"], true));
}

#[test]
fn an_unfinished_line_longer_than_the_buffer_waits() {
    let (mut fixture, long) = (Fixture::new(), "word ".repeat(100_000) + "end");
    let content = lines(&["one", &long]);
    assert_eq!(texts(&fixture.push(&content[..content.len() - 10])), ["one"]);
    assert!(texts(&fixture.push(&content)) == [&long]);
}

#[test]
fn unusable_state_or_an_older_extractor_restarts() {
    let spoilers: [fn(&mut Checkpoint); 3] =
        [|end| end.state.clear(), |end| end.state = "{}\nnonsense".into(), |end| end.extractor -= 1];
    for spoil in spoilers {
        let mut fixture = Fixture::new();
        fixture.push(&lines(&["one"]));
        spoil(&mut fixture.cursor.as_mut().unwrap().checkpoint);
        assert_eq!(texts(&fixture.push(&lines(&["one"]))), ["one"]);
        assert_eq!(fixture.cursor.unwrap().generation, 2);
    }
}

#[test]
fn a_file_without_rows_hides_nothing() {
    let mut fixture = Fixture::new();
    fixture.push(&lines(&["one"]));
    assert!(fixture.push("").is_empty());
    for blank in ["\n", "rubbish\n", "rubbish\n"] {
        assert!(fixture.push(blank).iter().all(|chunk| !chunk.complete));
    }
}

#[test]
fn a_new_sidecar_alone_is_sent_once_without_rows() {
    let mut fixture = Fixture::new();
    fixture.push(&lines(&["one"]));
    let meta = json!({"description": "Find the leak", "toolUseId": "call", "parentAgentId": "b"});
    write(fixture.path().with_extension("meta.json"), meta.to_string());
    let chunks = fixture.push(&lines(&["one"]));
    let part = &chunks[0].sessions[0];
    assert_eq!((part.id.as_str(), part.parent.as_deref(), part.rows.len()), ("s.a", Some("s.b"), 0));
    assert_eq!((part.title.as_deref(), part.spawned_by.as_deref()), (Some("Find the leak"), Some("call")));
    assert!(fixture.push(&lines(&["one"])).is_empty());
}

#[test]
fn a_subagent_in_its_parents_file_does_not_take_its_title() {
    let mut roots = Roots::default();
    let fixtures = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../libs/harness/tests/fixtures");
    roots.add(&relic_harness::copilot::Copilot, fixtures.join("copilot"));
    let source = crate::scan::scan(&roots).sources.into_iter().find(|source| source.name == "copilot/shop-main");
    let chunks = Fixture::new().push_source(source.unwrap());
    let titles: Vec<_> = chunks[0].sessions.iter().map(|part| (&*part.id, part.title.as_deref())).collect();
    assert_eq!(titles, [("shop-main.c5", None), ("shop-main", Some("Cart: round the total once"))]);
}
