//! Seeded mutation fuzzing. `RELIC_FUZZ_ROUNDS` and `RELIC_FUZZ_SEED` make it longer or different.

mod mutate;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use relic_proto::limits::{FILES_PER_ROW, NAME_BYTES, PATH_BYTES};

use self::mutate::{Mutator, change_bytes};
use super::*;
use crate::repair;

const CLAUDE: &str = include_str!("claude.jsonl");
const CODEX: &str = include_str!("codex.jsonl");
const HISTORY: &str = include_str!("history.jsonl");

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a whole number")))
}

/// Each round has a seed of its own, so that it can be run alone.
fn fuzz(round: impl Fn(&Mutator, &mut Rng)) {
    let (mutator, first) = (Mutator::new(), setting("RELIC_FUZZ_SEED", 0));
    for seed in (0..setting("RELIC_FUZZ_ROUNDS", 50)).map(|round| first.wrapping_add(round)) {
        let outcome = catch_unwind(AssertUnwindSafe(|| round(&mutator, &mut Rng::with_seed(seed))));
        assert!(outcome.is_ok(), "to repeat this, set RELIC_FUZZ_SEED={seed} RELIC_FUZZ_ROUNDS=1");
    }
}

/// Some of the lines of `valid`, mostly in their order, and changed.
fn records(valid: &str, mutator: &Mutator, random: &mut Rng) -> Vec<Value> {
    let lines: Vec<_> = valid.lines().cycle().take(30).collect();
    let parse = |line: &str| serde_json::from_str::<Value>(line).unwrap();
    let mut records = Vec::new();
    for line in &lines[random.usize(..lines.len()) * random.usize(..2)..] {
        let other = random.choice(&lines).unwrap();
        let mut record = match random.u8(..8) {
            0..4 => continue,
            4 => parse(other),
            _ => parse(line),
        };
        for _ in 0..random.u8(..4) {
            mutator.change_value(&mut record, &parse(other), random);
        }
        records.push(record);
    }
    records
}

fn damaged(mut bytes: Vec<u8>, random: &mut Rng) -> Vec<u8> {
    for _ in 0..random.u8(..8).saturating_sub(3) {
        change_bytes(&mut bytes, random);
    }
    bytes
}

/// What the hub needs of anything that it is sent.
fn check_fit(extracted: &Extracted) {
    let fits = |text: &String, limit: usize| assert!(text.len() <= limit && !text.contains('\0'), "{text:?}");
    let seqs: Vec<_> = extracted.sessions.iter().flat_map(|part| &part.rows).map(|row| row.seq).collect();
    assert!(seqs.is_sorted_by(|left, right| left < right) && seqs.last() < Some(&(1 << 53)));
    extracted.remote.iter().for_each(|remote| fits(remote, PATH_BYTES));
    for part in &extracted.sessions {
        assert!(!part.id.is_empty());
        let names = [&part.parent, &part.forked_from, &part.branch].into_iter().flatten().chain([&part.id]);
        names
            .chain(part.spawned.iter().flat_map(|(child, call)| [child, call]))
            .for_each(|name| fits(name, NAME_BYTES));
        part.cwd.iter().for_each(|path| fits(path, PATH_BYTES));
        for row in &part.rows {
            assert!(!row.text.contains('\0') && row.files.len() <= FILES_PER_ROW, "{row:?}");
            assert!(row.timestamp.as_second() > 0 && row.timestamp.subsec_nanosecond() % 1000 == 0, "{row:?}");
            let names = [&row.label, &row.tool, &row.call_id, &row.model, &row.uuid, &row.parent_uuid];
            names.into_iter().flatten().for_each(|name| fits(name, NAME_BYTES));
            row.files.iter().for_each(|path| fits(path, PATH_BYTES));
        }
        for reply in &part.replies {
            reply.model.iter().for_each(|name| fits(name, NAME_BYTES));
            let counts = [reply.input, reply.output, reply.cache_read, reply.cache_write_5m, reply.cache_write_1h];
            assert!(counts.iter().all(|count| *count < 1 << 53), "{reply:?}");
        }
    }
}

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
