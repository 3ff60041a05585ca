//! Seeded mutation fuzzing. `RELIC_FUZZ_ROUNDS` and `RELIC_FUZZ_SEED` make it longer or different.

mod mutate;

use self::mutate::{check_fit, damaged, fuzz, records};
use super::*;
use crate::repair;

const CLAUDE: &str = include_str!("claude.jsonl");
const CODEX: &str = include_str!("codex.jsonl");
const HISTORY: &str = include_str!("history.jsonl");

/// `last` is a valid line that says "the end", which nothing before it may cost.
fn fuzz_lines(format: &Format, valid: &str, last: &Value) {
    assert_eq!(extract(format.clone(), valid.as_bytes()).problems, []);
    fuzz(|mutator, random| {
        let mut bytes = damaged(jsonl(&records(valid, mutator, random)), random);
        bytes.extend(format!("\n{last}\n").bytes());
        let whole = extract(format.clone(), &bytes);
        check_fit(&whole);
        assert_eq!(whole.consumed, bytes.len() as u64);
        let ending = whole.sessions.last().and_then(|part| part.rows.last()).map(|row| row.text.as_str());
        assert!(ending == Some("the end") || repair::is_utf16(&bytes));
        pieces::check_rows_of_pieces(format, &bytes, random);
    });
}

#[test]
fn claude_transcripts() {
    fuzz_lines(&main_file(SESSION), CLAUDE, &user("last", "the end"));
}

#[test]
fn claude_subagents() {
    let format = Format::ClaudeTranscript { session: None, agent: Some("a1".to_owned()) };
    fuzz_lines(&format, CLAUDE, &user("last", "the end"));
}

#[test]
fn claude_history() {
    fuzz_lines(&Format::ClaudeHistory, HISTORY, &json!({"display": "the end"}));
}

#[test]
fn codex_rollouts() {
    fuzz_lines(&rollout(THREAD), CODEX, &message(59, "user", "the end"));
}

#[test]
fn codex_documents() {
    fuzz(|mutator, random| {
        let items: Vec<_> = records(CODEX, mutator, random).iter().map(|line| line["payload"].clone()).collect();
        let document = json!({"session": items.first(), "items": items});
        let mut file_stem = format!("rollout-2026-05-01T10-00-00-{THREAD}_{THREAD}");
        mutator.change_text(&mut file_stem, random);
        let bytes = damaged(document.to_string().into_bytes(), random);
        let extracted = extract(Format::CodexLegacyJson { file_stem }, &bytes);
        check_fit(&extracted);
        assert_eq!(extracted.consumed, bytes.len() as u64);
    });
}

#[test]
fn files_under_any_name() {
    fuzz(|mutator, random| {
        let valid = random.choice([CLAUDE, CODEX, HISTORY]).unwrap();
        let bytes = damaged(jsonl(&records(valid, mutator, random)), random);
        let rollout = format!("rollout-2026-05-01T10-00-00-{THREAD}_{THREAD}");
        let mut name = format!("{}.jsonl", random.choice([SESSION, "agent-a1", "history", &rollout]).unwrap());
        mutator.change_text(&mut name, random);
        if let Some(format) = Format::sniff(&name, &bytes[..random.usize(..=bytes.len())]) {
            check_fit(&extract(format, &bytes));
        }
    });
}

#[test]
fn saved_states() {
    fuzz(|mutator, random| {
        let (format, valid) = random.choice([(main_file(SESSION), CLAUDE), (rollout(THREAD), CODEX)]).unwrap();
        let mut first = Extractor::new(format.clone(), FALLBACK);
        first.read(&mut valid.as_bytes(), random.usize(..4000), &mut spill).unwrap();
        let saved: Value = serde_json::from_str(&first.state()).unwrap();
        let mut state = saved.clone();
        mutator.change_value(&mut state, &saved, random);
        if let Ok(mut resumed) = Extractor::resume(format, FALLBACK, &state.to_string()) {
            let rest = resumed.read(&mut valid.as_bytes(), usize::MAX, &mut spill).unwrap();
            assert!(rest.consumed == valid.len() as u64 && (!rest.sessions.is_empty() || state["utf16"] == true));
        }
    });
}
