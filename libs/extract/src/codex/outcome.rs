//! Whether a call failed. Codex never records it, so it is read from the header of the call's output.

use crate::json::Json;
use crate::repair;
use crate::tools::readable;

const FAILURES: &[&str] = &[
    "Script failed",
    "apply_patch verification failed",
    "failed in sandbox",
    "execution error",
    "exec_command failed",
    "write_stdin failed",
    "failed to parse function",
    "unsupported call",
    "aborted",
    "patch rejected",
    "exec command rejected",
];
const HEADER_STARTS: &[&str] =
    &["Command: ", "Chunk ID: ", "Wall time", "Exit code: ", "Process exited", "Process running", "Script "];
const HEADER_NOISE: &[&str] =
    &["Chunk ID: ", "Wall time", "Original token count: ", "Total output lines: ", "Script completed"];

#[derive(Default)]
pub struct Outcome {
    /// The output, without timings and counters.
    pub text: String,
    pub is_error: Option<bool>,
    /// The id under which an unfinished process can be polled.
    pub running: Option<i64>,
}

pub fn read(output: &str) -> Outcome {
    from_json(output).or_else(|| from_header(output)).unwrap_or_else(|| {
        let failed = FAILURES.iter().any(|prefix| output.starts_with(prefix))
            || output.lines().take(3).any(|line| line.starts_with("aborted by user"));
        Outcome { text: output.to_owned(), is_error: failed.then_some(true), running: None }
    })
}

fn from_json(output: &str) -> Option<Outcome> {
    if !output.starts_with(['{', '[']) {
        return None;
    }
    let repaired = repair::replace_lone_surrogates(output);
    let value = Json::parse(&repaired).ok()?;
    // An MCP result, serialised whole.
    let blocks = if value.is_object() { value.get("content") } else { &value };
    if blocks.items().first().is_some_and(|first| matches!(first.kind(), "text" | "image")) {
        return Some(Outcome { text: readable::content(blocks), is_error: value.flag("isError"), running: None });
    }
    let text = value.get("output").as_str().filter(|_| value.has("metadata"))?;
    let code = value.get("metadata").get("exit_code").as_integer();
    let status = code.filter(|code| *code != 0).map(|code| format!("Exit code {code}\n")).unwrap_or_default();
    Some(Outcome { text: status + text, is_error: code.map(|code| code != 0), running: None })
}

fn from_header(output: &str) -> Option<Outcome> {
    if !HEADER_STARTS.iter().any(|start| output.starts_with(start)) {
        return None;
    }
    // The echoed command may span lines and say anything.
    let own_start = || ["\nChunk ID: ", "\nWall time"].iter().filter_map(|mark| output.find(mark)).min();
    let output = if output.starts_with("Command: ") { &output[own_start()? + 1..] } else { output };
    let (header, body) = output.split_once("\nOutput:").unwrap_or((output, ""));
    let mut outcome = Outcome::default();
    for line in header.lines() {
        let number_after = |prefix| line.strip_prefix(prefix)?.trim().parse::<i64>().ok();
        if let Some(code) = number_after("Exit code: ").or_else(|| number_after("Process exited with code ")) {
            outcome.is_error = outcome.is_error.or(Some(code != 0));
            if code != 0 {
                outcome.text.push_str(&format!("Exit code {code}\n"));
            }
            continue;
        }
        outcome.running = outcome.running.or(number_after("Process running with session ID "));
        if line.starts_with("Script completed") {
            outcome.is_error = Some(false);
        } else if FAILURES.iter().any(|prefix| line.starts_with(prefix)) {
            outcome.is_error = Some(true);
        }
        if !HEADER_NOISE.iter().any(|noise| line.starts_with(noise)) && !line.starts_with("Duration: ") {
            outcome.text.extend([line, "\n"]);
        }
    }
    outcome.text.push_str(body.strip_prefix('\n').unwrap_or(body));
    Some(outcome)
}
