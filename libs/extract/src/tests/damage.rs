use std::io::{self, BufReader, Read};

use super::*;

#[track_caller]
fn check_bytes(bytes: impl AsRef<[u8]>, texts: &[&str], problem: &str) {
    let extracted = extract(main_file(SESSION), bytes.as_ref());
    let rows = extracted.sessions.iter().flat_map(|part| &part.rows);
    assert_eq!(rows.map(|row| &row.text).collect::<Vec<_>>(), texts);
    let messages: Vec<_> = extracted.problems.iter().map(|problem| problem.message.as_str()).collect();
    assert_eq!(messages.join("|"), problem);
    assert_eq!(extracted.consumed, bytes.as_ref().len() as u64);
}

#[test]
fn whole_records_are_saved_from_a_damaged_line() {
    let (a, b) = (user("1", "a").to_string(), user("2", "b").to_string());
    let cut_short = "line 1: a record is cut short; the whole records beside it were kept";
    let control = "line 1: stray NUL or control bytes; the records were kept";
    check_bytes(format!("{a}{b}\n"), &["a", "b"], "line 1: several records on one line; all were kept");
    check_bytes(format!("\0\0\0{a}\n"), &["a"], control);
    check_bytes(a.replace("\"a\"", "\"a\0\"") + "\n", &["a\u{fffd}"], control);
    for length in 1..a.len() {
        check_bytes(format!("{}{b}\n", &a[..length]), &["b"], cut_short);
        check_bytes(format!("{b}{}\n", &a[..length]), &["b"], cut_short);
    }
    check_bytes(format!("{a}\n[1]\nsecret\n{b}\n"), &["a", "b"], "line 2 and 1 more: not a whole JSON object; skipped");
    check_bytes("{\"a\":".repeat(50_000) + "\n", &[], "line 1: not a whole JSON object; skipped");
}

#[test]
fn bad_characters_become_replacement_characters() {
    let line = user("1", "?").to_string() + "\n";
    let escapes = line.replace('?', r"\ud83c \ud83c\udf89 \\ud83c \udf89\u0000");
    check_bytes(escapes, &["\u{fffd} 🎉 \\ud83c \u{fffd}\u{fffd}"], "");
    let invalid: Vec<_> = line.bytes().map(|byte| if byte == b'?' { 0xff } else { byte }).collect();
    check_bytes(invalid, &["\u{fffd}"], "line 1: invalid UTF-8; replaced with U+FFFD");
    let utf16: Vec<_> = format!("\u{feff}{line}{line}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    check_bytes(utf16, &[], "line 1: the file is UTF-16, not UTF-8; convert it to have it read");
}

#[test]
fn spelling_does_not_change_rows() {
    let claude = [user("1", "ก\u{2028}"), json!({"type": "ai-title", "aiTitle": "ก"})];
    for (format, lines) in [(main_file(SESSION), &claude[..]), (rollout(THREAD), &[message(0, "user", "ก")])] {
        let clean = String::from_utf8(jsonl(lines)).unwrap();
        let odd = format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n").replace("\":", "\": ").replace('ก', r"\u0e01"));
        assert_eq!(extract(format.clone(), odd.as_bytes()).sessions, [part(format, lines)]);
    }
}

#[test]
fn odd_fields_and_unknown_types_lose_nothing() {
    let deep = format!("{{\"deep\":{}{},", "[".repeat(500), "]".repeat(500));
    let odd = with(user("1", "a"), json!({"cwd": 4, "isMeta": "no", "origin": [], "parentUuid": {}}));
    check_bytes(odd.to_string().replacen('{', &deep, 1), &["a"], "");
    let extracted = extract(main_file(SESSION), &jsonl(&[json!({"type": "new"}), json!({"type": "new"})]));
    assert_eq!((extracted.line_types["new"], extracted.problems.len(), extracted.sessions.len()), (2, 0, 0));
}

#[test]
fn a_missing_time_is_its_neighbours() {
    let times = [json!(null), json!("2026-05-01T12:00:00.1234567+02:00"), json!("soon")];
    let bytes = jsonl(&times.map(|time| with(user("1", "a"), json!({"timestamp": time}))));
    let rows = extract(main_file(SESSION), &bytes).sessions.remove(0).rows;
    assert_eq!(
        rows.iter().map(|row| row.timestamp.to_string()).collect::<Vec<_>>(),
        ["2026-05-01T10:00:00.123456Z"; 3]
    );
}

#[test]
fn a_huge_line_is_skipped_and_the_rest_kept() {
    let rest = format!("\n{}\n", user("1", "after"));
    let mut input = BufReader::new(io::repeat(b'x').take(200 << 20).chain(rest.as_bytes()));
    let mut extractor = Extractor::new(main_file(SESSION), FALLBACK);
    let first = extractor.read(&mut input, usize::MAX, &mut spill).unwrap();
    assert_eq!((first.consumed, first.at_end), ((200 << 20) + 1, false));
    assert_eq!(first.problems[0].message, "line 1: longer than 64 MiB; skipped");
    assert_eq!(extractor.read(&mut input, usize::MAX, &mut spill).unwrap().sessions[0].rows[0].text, "after");
}

#[test]
fn a_foreign_state_is_refused() {
    let state = Extractor::new(rollout(THREAD), FALLBACK).state();
    assert!(Extractor::resume(rollout(THREAD), FALLBACK, &state).is_ok());
    assert!(Extractor::resume(Format::ClaudeHistory, FALLBACK, &state).is_err());
    assert!(Extractor::resume(rollout(THREAD), FALLBACK, "{}").is_err());
}

#[test]
fn a_format_is_told_by_content_before_name() {
    let sniff = |name, line: Value| Format::sniff(name, &jsonl(&[line]));
    assert_eq!(sniff("a/copy.txt", user("1", "a")), Some(Format::ClaudeTranscript { session: None, agent: None }));
    assert_eq!(sniff("x.jsonl.zst", message(0, "user", "a")), Some(Format::CodexRollout { file_stem: "x".to_owned() }));
    assert_eq!(sniff("h", json!({"display": "a", "timestamp": 1})), Some(Format::ClaudeHistory));
    assert_eq!(sniff("history.jsonl", json!({"session_id": "a", "ts": 1})), None);
    assert_eq!(sniff("journal.jsonl", json!({"type": "started"})), None);
    assert_eq!(Format::sniff(&format!("{SESSION}.jsonl"), b""), Some(main_file(SESSION)));
}
