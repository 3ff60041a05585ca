//! Writes a Codex rollout.

use crate::File;
use crate::author::{Author, Style};
use crate::clock::Time;
use crate::random::{Quantiles, api_id, chance, long_tailed, push_hex, timed_uuid};
use crate::sizes;

const INSTRUCTION_BYTES: usize = 18_000;

struct Rollout<'a> {
    author: Author<'a>,
    text: String,
    rows: usize,
    time: Time,
    /// Input, cached and output tokens so far.
    totals: [u64; 3],
}

pub fn rollout(mut author: Author, time: Time, rows: usize) -> File {
    let id = timed_uuid(&mut author.rng, time.0);
    let (day, stamp) = (time.date().replace('-', "/"), time.to_string()[..19].replace(':', "-"));
    let mut rollout = Rollout { author, text: String::with_capacity(1 << 16), rows: 0, time, totals: [0; 3] };
    rollout.header(&id);
    while rollout.rows < rows {
        rollout.turn();
    }
    File {
        path: format!(".codex/sessions/{day}/rollout-{stamp}-{id}.jsonl"),
        text: rollout.text,
        modified: rollout.time,
    }
}

impl Rollout<'_> {
    fn header(&mut self, id: &str) {
        let (time, cwd, mut commit) = (self.time, self.author.project.cwd.clone(), String::new());
        push_hex(&mut self.author.rng, 40, &mut commit);
        let (branch, instructions) = (self.author.branch(), self.author.filler(INSTRUCTION_BYTES));
        self.line("session_meta", format_args!(
            r#""id":"{id}","timestamp":"{time}","cwd":"{cwd}","originator":"codex-tui","cli_version":"0.135.0","source":"cli","model_provider":"openai","base_instructions":{{"text":"{instructions}"}},"git":{{"commit_hash":"{commit}","branch":"{branch}"}}"#
        ));
        self.item(format_args!(
            r#""type":"message","role":"user","content":[{{"type":"input_text","text":"<environment_context>\n  <cwd>{cwd}</cwd>\n  <shell>zsh</shell>\n</environment_context>"}}]"#
        ));
    }

    fn turn(&mut self) {
        self.time.0 += self.author.rng.u64(5000..240_000);
        let (turn, cwd) = (timed_uuid(&mut self.author.rng, self.time.0), self.author.project.cwd.clone());
        self.event(format_args!(r#""type":"task_started","turn_id":"{turn}","model_context_window":258400"#));
        let instructions = self.author.filler(INSTRUCTION_BYTES / 3);
        self.line("turn_context", format_args!(
            r#""turn_id":"{turn}","cwd":"{cwd}","approval_policy":"on-request","sandbox_policy":{{"type":"workspace-write","network_access":false}},"model":"gpt-5.5","effort":"medium","developer_instructions":"{instructions}""#
        ));
        let prompt = self.prose(sizes::PROMPT);
        self.item(format_args!(
            r#""type":"message","role":"user","content":[{{"type":"input_text","text":"{prompt}"}}]"#
        ));
        self.event(format_args!(r#""type":"user_message","message":"{prompt}","images":[]"#));
        for _ in 0..long_tailed(&mut self.author.rng, sizes::TURN_CALLS) {
            self.reason();
            if chance(&mut self.author.rng, 40) {
                self.say("commentary", sizes::REMARK);
            }
            if chance(&mut self.author.rng, 80) {
                self.run_command()
            } else {
                self.apply_patch()
            }
            self.count_tokens();
        }
        let answer = self.say("final_answer", sizes::ANSWER);
        self.count_tokens();
        self.event(format_args!(r#""type":"task_complete","turn_id":"{turn}","last_agent_message":"{answer}""#));
    }

    fn say(&mut self, phase: &str, size: Quantiles) -> String {
        let text = self.prose(size);
        self.event(format_args!(r#""type":"agent_message","message":"{text}","phase":"{phase}""#));
        self.item(format_args!(
            r#""type":"message","role":"assistant","content":[{{"type":"output_text","text":"{text}"}}],"phase":"{phase}""#
        ));
        text
    }

    fn reason(&mut self) {
        let bytes = long_tailed(&mut self.author.rng, sizes::SIGNATURE);
        let (sealed, mut summary) = (self.author.vocabulary.noise(&mut self.author.rng, bytes), String::new());
        if chance(&mut self.author.rng, 30) {
            put!(summary, r#"{{"type":"summary_text","text":"{}"}}"#, self.prose(sizes::THINKING));
        }
        self.item(format_args!(
            r#""type":"reasoning","summary":[{summary}],"content":null,"encrypted_content":"{sealed}""#
        ));
        self.rows -= usize::from(summary.is_empty());
    }

    fn run_command(&mut self) {
        let (id, cwd) = (api_id(&mut self.author.rng, "call_"), self.author.project.cwd.clone());
        // The arguments are JSON inside a string.
        let command = self.author.command().replace('\\', r"\\").replace('"', "\\\"");
        self.item(format_args!(
            r#""type":"function_call","name":"exec_command","arguments":"{{\"cmd\":\"{command}\",\"workdir\":\"{cwd}\"}}","call_id":"{id}""#
        ));
        let reads = chance(&mut self.author.rng, 30);
        let (style, size) =
            if reads { (Style::Code, sizes::FILE_READ) } else { (Style::Output, sizes::COMMAND_OUTPUT) };
        let (bytes, code) = (long_tailed(&mut self.author.rng, size), u8::from(chance(&mut self.author.rng, 7)));
        let output = self.author.text(style, bytes);
        self.event(format_args!(
            r#""type":"exec_command_end","call_id":"{id}","cwd":"{cwd}","aggregated_output":"{output}","exit_code":{code},"status":"completed""#
        ));
        self.item(format_args!(
            r#""type":"function_call_output","call_id":"{id}","output":"Wall time: 0.2 seconds\nProcess exited with code {code}\nOutput:\n{output}""#
        ));
    }

    fn apply_patch(&mut self) {
        let (id, path) = (api_id(&mut self.author.rng, "call_"), self.author.path().to_owned());
        let bytes = long_tailed(&mut self.author.rng, sizes::EDIT);
        let removed = self.author.lines(Style::Code, bytes).join(r"\n-");
        let added = self.author.lines(Style::Code, bytes * 2).join(r"\n+");
        self.item(format_args!(
            r#""type":"custom_tool_call","status":"completed","call_id":"{id}","name":"apply_patch","input":"*** Begin Patch\n*** Update File: {path}\n@@\n-{removed}\n+{added}\n*** End Patch""#
        ));
        self.item(format_args!(
            r#""type":"custom_tool_call_output","call_id":"{id}","output":"Exit code: 0\nOutput:\nSuccess. Updated the following files:\nM {path}\n""#
        ));
    }

    fn count_tokens(&mut self) {
        let cached = self.author.rng.u64(10_000..150_000);
        let last = [cached + self.author.rng.u64(100..4000), cached, self.author.rng.u64(20..900)];
        self.totals = std::array::from_fn(|at| self.totals[at] + last[at]);
        let [total, last] = [self.totals, last].map(|[input, cached, output]| {
            format!(
                r#"{{"input_tokens":{input},"cached_input_tokens":{cached},"output_tokens":{output},"reasoning_output_tokens":0,"total_tokens":{}}}"#,
                input + output
            )
        });
        self.event(format_args!(
            r#""type":"token_count","info":{{"total_token_usage":{total},"last_token_usage":{last},"model_context_window":258400}},"rate_limits":{{"limit_id":"codex","primary":{{"used_percent":1.0,"window_minutes":300}},"plan_type":"plus"}}"#
        ));
    }

    fn prose(&mut self, size: Quantiles) -> String {
        let bytes = long_tailed(&mut self.author.rng, size);
        self.author.text(Style::Prose, bytes)
    }

    fn item(&mut self, payload: std::fmt::Arguments) {
        self.rows += 1;
        self.time.0 += self.author.rng.u64(50..9000);
        self.line("response_item", payload);
    }

    fn event(&mut self, payload: std::fmt::Arguments) {
        self.line("event_msg", payload);
    }

    fn line(&mut self, kind: &str, payload: std::fmt::Arguments) {
        put!(self.text, "{{\"timestamp\":\"{}\",\"type\":\"{kind}\",\"payload\":{{{payload}}}}}\n", self.time);
    }
}
