//! Reading in pieces gives what one read gives.

use fastrand::Rng;
use relic_proto::limits;

use super::*;

#[track_caller]
pub fn check_pieces(format: &Format, bytes: &[u8], random: &mut Rng) {
    let [in_pieces, whole] = check_rows_of_pieces(format, bytes, random);
    assert_eq!(in_pieces, whole);
}

/// Reads a file that grows at random, with random budgets, saving and resuming the state around every read.
///
/// Returns how many problems that and one read met. They differ where a piece ends between two joined records.
#[track_caller]
pub fn check_rows_of_pieces(format: &Format, bytes: &[u8], random: &mut Rng) -> [u32; 2] {
    let whole = extract(format.clone(), bytes);
    // Until a file holds a time, its rows can only take the fallback.
    let first_time = memchr::memmem::find_iter(bytes, b"\n").find(|end| {
        let mut probe = Extractor::new(format.clone(), FALLBACK);
        probe.read(&mut &bytes[..*end], usize::MAX, &mut spill).unwrap();
        !probe.state().contains("\"time\":null")
    });
    let mut written = first_time.unwrap_or(bytes.len());
    let mut state = Extractor::new(format.clone(), FALLBACK).state();
    let (mut offset, mut parts, mut problems) = (0, Vec::new(), 0);
    loop {
        let mut extractor = Extractor::resume(format.clone(), FALLBACK, &state).unwrap();
        let piece =
            extractor.read(&mut &bytes[offset..written], random.usize(..bytes.len() / 8 + 1), &mut spill).unwrap();
        state = extractor.state();
        assert!(state.len() < limits::CARRIED_STATE_BYTES / 8 && !state.contains("typed words"));
        offset += piece.consumed as usize;
        problems += piece.problems.iter().map(|problem| problem.count).sum::<u32>();
        parts.extend(piece.sessions);
        if piece.at_end && written == bytes.len() {
            break;
        }
        written = bytes.len().min(written + random.usize(..bytes.len() / 8 + 2));
        if random.bool() {
            written += memchr::memchr(b'\n', &bytes[written..]).unwrap_or(0);
        }
    }
    let rows = |parts: &[SessionPart]| -> Vec<_> {
        parts.iter().flat_map(|part| part.rows.iter().map(|row| (part.id.clone(), row.clone()))).collect()
    };
    assert_eq!(rows(&parts), rows(&whole.sessions));
    assert_eq!(distinct(&parts), distinct(&whole.sessions));
    assert_eq!(offset as u64, whole.consumed);
    [problems, whole.problems.iter().map(|problem| problem.count).sum()]
}

fn claude_line(at: usize, random: &mut Rng) -> Value {
    let (uuid, id) = (at.to_string(), random.u8(..4).to_string());
    let line = match random.u8(..6) {
        0 => user(&uuid, "typed words ก"),
        1 => user(&uuid, json!([{"type": "tool_result", "tool_use_id": id, "content": "typed words"}])),
        2 => {
            let content = json!([{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": "relic show 1"}}]);
            let usage = json!({"input_tokens": at, "output_tokens": random.u8(..3)});
            line("assistant", &uuid, json!({"message": {"id": id, "content": content, "usage": usage}}))
        }
        3 => return json!({"type": "ai-title", "aiTitle": format!("typed words {id}")}),
        _ => line("progress", &uuid, json!({})),
    };
    with(line, json!({"parentUuid": at.saturating_sub(random.usize(1..4)).to_string()}))
}

fn codex_line(at: usize, random: &mut Rng) -> Value {
    let (second, number) = (at as u32 / 4, random.u8(..4));
    let usage = json!({"input_tokens": number});
    let (kind, payload) = match random.u8(..7) {
        0 => ("turn_context", json!({"model": number.to_string(), "cwd": format!("/{number}")})),
        1 => ("event_msg", json!({"type": "token_count", "info": {"total_token_usage": usage}})),
        2 => ("token_usage_record", json!({"response_id": at.to_string(), "usage": usage})),
        3 => ("response_item", json!({"type": "function_call", "call_id": number.to_string(), "name": "wait"})),
        4 => ("response_item", json!({"type": "function_call_output", "call_id": number.to_string()})),
        _ => return message(second, "user", "typed words"),
    };
    envelope(second, kind, payload)
}

fn history_line(at: usize, random: &mut Rng) -> Value {
    json!({"display": "typed words", "timestamp": 1_777_629_600 + at / 3, "sessionId": random.u8(..2).to_string()})
}

#[test]
fn any_pieces_give_the_rows_of_one_read() {
    for seed in 0..240 {
        let random = &mut Rng::with_seed(seed);
        let (format, make_line): (_, fn(usize, &mut Rng) -> Value) = match seed % 3 {
            0 => (main_file(SESSION), claude_line),
            1 => (rollout(THREAD), codex_line),
            _ => (Format::ClaudeHistory, history_line),
        };
        let mut text = String::new();
        for at in 0..40 {
            text += &make_line(at, random).to_string();
            text += random.choice(["\n", "\n", "\r\n", "\n\n", "\n{\"cut\n"]).unwrap();
        }
        check_pieces(&format, text.as_bytes(), random);
    }
}

#[test]
fn repeats_keep_distinct_keys_and_a_bounded_state() {
    let untimed = |at: usize| message(0, "user", &(at % 1500).to_string())["payload"].clone();
    let bytes = jsonl(&(0..3000).map(untimed).collect::<Vec<_>>());
    let mut extractor = Extractor::new(rollout(THREAD), FALLBACK);
    let rows = extractor.read(&mut &bytes[..], usize::MAX, &mut spill).unwrap().sessions.remove(0).rows;
    assert_eq!(rows.iter().map(|row| row.key).collect::<std::collections::HashSet<_>>().len(), 3000);
    assert!(extractor.state().len() < 10_000);
}

#[test]
fn a_late_line_does_not_move_rows_to_another_session() {
    let header = envelope(2, "session_meta", json!({"id": SESSION}));
    assert_eq!(part(rollout(THREAD), &[message(1, "user", "first"), header, message(3, "user", "next")]).id, THREAD);

    let renamed = || Format::ClaudeTranscript { session: None, agent: None };
    let lines = [with(user("1", "first"), json!({"sessionId": null})), user("2", "next")];
    assert_eq!(part(renamed(), &lines).id, part(renamed(), &lines[..1]).id);
    assert_eq!(part(renamed(), &[json!({"type": "summary", "summary": "untimed"}), user("2", "next")]).id, SESSION);
}
