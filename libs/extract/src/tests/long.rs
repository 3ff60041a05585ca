//! Lines that are too large to be held or sent whole.

use std::io::BufReader;

use relic_proto::limits;

use super::*;
use crate::abridge::LONG_BYTES;
use crate::{close_seams, seam};

const CROWDED: &str = "line 1: it holds more than about 8 MiB of rows; only the first were kept";

fn rows_and_problems(bytes: &[u8]) -> (Vec<NewRow>, Vec<String>) {
    let extracted = extract(main_file(SESSION), bytes);
    assert_eq!(extracted.consumed, bytes.len() as u64);
    let problems = extracted.problems.into_iter().map(|problem| problem.message).collect();
    (extracted.sessions.into_iter().flat_map(|part| part.rows).collect(), problems)
}

fn as_stored(mut text: String) -> String {
    close_seams(&mut text);
    limits::keep_head_and_tail(&mut text, limits::TEXT_BYTES);
    text
}

#[test]
fn a_long_string_is_stored_as_if_it_had_been_held_whole() {
    for gap in [" ", "_"] {
        let text: String = (0..70_000).map(|number| format!("{number}{gap}\"กข\"\\🎉\n{:x<24}", "")).collect();
        let plain = format!("{}\n", user("1", text.as_str()));
        let row = rows_and_problems(plain.as_bytes()).0.remove(0);
        assert!(row.truncated && row.text.len() < LONG_BYTES && text.len() > LONG_BYTES);
        assert!(as_stored(row.text.clone()) == as_stored(text));

        let escaped = plain.replace('ก', r"\u0e01").replace('🎉', r"\ud83c\udf89");
        let mut input = BufReader::with_capacity(4099, escaped.as_bytes());
        let again = Extractor::new(main_file(SESSION), FALLBACK).read(&mut input, usize::MAX, &mut spill).unwrap();
        assert!(again.sessions[0].rows == [row], "the spelling or the size of reads changed the row");
    }
}

#[test]
fn a_long_picture_keeps_its_size_and_long_arguments_their_meaning() {
    let source = json!({"media_type": "image/png", "data": "QUJD".repeat(1_000_000)});
    let picture = user("1", json!([{"type": "image", "source": source}]));
    check(main_file(SESSION), &[picture], &["meta/system injected: [image: image/png, 3001 KB]"]);

    let arguments = json!({"cmd": "echo \"a\"\n".repeat(250_000)}).to_string();
    let call = json!({"type": "function_call", "name": "exec_command", "arguments": arguments});
    let row = part(rollout(THREAD), &[envelope(0, "response_item", call)]).rows.remove(0);
    assert!(row.truncated && row.label.as_deref() == Some("shell") && row.text.ends_with("\necho \"a\""));
}

#[test]
fn closing_seams_drops_all_that_is_near_any_of_them() {
    let (far, near) = ("ก".repeat(20_000), "half");
    let mut text = format!("{far}{near}{}{near}{}{near}{far}", seam(1), seam(22));
    close_seams(&mut text);
    assert_eq!(text.replace('ก', ""), "\n[…]\n\n[…]\n");
    assert!(text.starts_with('ก') && text.ends_with('ก'));
}

#[test]
fn a_crowded_line_keeps_its_first_rows_and_says_so() {
    for (blocks, bytes) in [(50_000, 1), (30, 500_000)] {
        let crowded = with(user("1", vec!["a".repeat(bytes); blocks]), json!({"parentUuid": "late field"}));
        let (mut rows, problems) = rows_and_problems(&jsonl(&[crowded, user("2", "after")]));
        assert_eq!((rows.pop().unwrap().text, problems), ("after".into(), vec![CROWDED.into()]));
        assert!((blocks / 3..blocks * 2 / 3).contains(&rows.len()), "{}", rows.len());
        assert!(rows.pop().unwrap().truncated);
        assert!(rows.iter().all(|row| row.text.len() == bytes && row.parent_uuid.as_deref() == Some("late field")));
    }
}

#[test]
fn a_long_list_is_not_held_and_counts_as_a_problem_only_if_it_makes_rows() {
    let list = format!("[{}0]", format!(r#"{{"text":"]{}\",","more":[1,2]}},"#, r"\u0e01".repeat(20_000)).repeat(120));
    let bulky = with(user("1", "a"), json!({"toolUseResult": "?"}));
    for (line, problems) in [(bulky, vec![]), (user("1", "?"), vec![CROWDED.to_owned()])] {
        let line = line.to_string().replace("\"?\"", &list) + "\n";
        let mut held = Vec::new();
        crate::lines::read_line(&mut line.as_bytes(), &mut held).unwrap();
        assert!(held.len() < 10 << 20 && line.len() > 13 << 20);
        assert_eq!(rows_and_problems(line.as_bytes()).1, problems);
    }
}

#[test]
fn spilled_results_cannot_swell_a_line_past_a_batch() {
    let result = json!({"type": "tool_result", "content": "<persisted-output>saved to: out.txt"});
    let mut spill = |_: &str| Some(Spill { text: "a".repeat(500_000), truncated: false });
    let bytes = jsonl(&[user("1", vec![result; 100])]);
    let extracted = Extractor::new(main_file(SESSION), FALLBACK).read(&mut &bytes[..], 1, &mut spill).unwrap();
    assert_eq!((extracted.sessions[0].rows.len(), extracted.problems[0].message.as_str()), (21, CROWDED));
}

#[test]
fn bulk_that_makes_no_row_costs_a_line_nothing() {
    let bulky = with(user("1", "?"), json!({"toolUseResult": vec!["a".repeat(1000); 9000]})).to_string() + "\n";
    let (rows, problems) = rows_and_problems(bulky.replace('?', r"cut \ud83c").as_bytes());
    assert_eq!((rows[0].text.as_str(), problems), ("cut \u{fffd}", vec![]));
    let (rows, problems) = rows_and_problems(&bulky.as_bytes()[1..]);
    assert_eq!((rows, problems), (vec![], vec!["line 1: damaged, and too long to repair; skipped".into()]));
}

#[test]
fn rows_do_not_wait_for_a_time_without_bound() {
    let bytes = jsonl(&[json!({"type": "user", "message": {"content": "a".repeat(100_000)}})]).repeat(100);
    let extracted = Extractor::new(main_file(SESSION), FALLBACK).read(&mut &bytes[..], 1, &mut spill).unwrap();
    assert_eq!((extracted.sessions[0].rows.len(), extracted.at_end), (42, false));
}
