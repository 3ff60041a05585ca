//! Transcripts as Claude Code and Codex write them, built a turn at a time.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use relic_proto::Harness;
use relic_proto::ids::Key;
use serde_json::{Value, json};

/// A session id whose first 8 digits are `number`.
pub fn uuid(number: u32) -> String {
    format!("{number:08}-0000-4000-8000-000000000000")
}

/// Each turn comes a second after the last. Set the folder, branch and time before the turns that they apply to.
#[derive(Clone)]
pub struct Transcript {
    pub harness: Harness,
    pub id: String,
    /// Each without its line feed.
    pub lines: Vec<String>,
    cwd: String,
    branch: String,
    model: String,
    clock: Timestamp,
    agent: Option<String>,
    last_uuid: Option<String>,
    /// Codex's running totals: input, output and cached input.
    totals: [u64; 3],
}

impl Transcript {
    pub fn claude(id: &str) -> Self {
        Self::new(Harness::Claude, id, "claude-sonnet-4-5")
    }

    pub fn codex(id: &str) -> Self {
        Self::new(Harness::Codex, id, "gpt-5-codex")
    }

    /// A Claude Code subagent, whose session is `PARENT.AGENT`.
    pub fn subagent(parent: &str, agent: &str) -> Self {
        Self { agent: Some(agent.to_owned()), ..Self::claude(parent) }
    }

    fn new(harness: Harness, id: &str, model: &str) -> Self {
        Self {
            harness,
            id: id.to_owned(),
            lines: Vec::new(),
            cwd: "/projects/shop".to_owned(),
            branch: "main".to_owned(),
            model: model.to_owned(),
            clock: "2026-01-15T10:00:00Z".parse().unwrap(),
            agent: None,
            last_uuid: None,
            totals: [0; 3],
        }
    }

    pub fn cwd(&mut self, cwd: &str) -> &mut Self {
        cwd.clone_into(&mut self.cwd);
        self
    }

    pub fn branch(&mut self, branch: &str) -> &mut Self {
        branch.clone_into(&mut self.branch);
        self
    }

    pub fn model(&mut self, model: &str) -> &mut Self {
        model.clone_into(&mut self.model);
        self
    }

    /// The time of the next turn, in RFC 3339.
    pub fn at(&mut self, time: &str) -> &mut Self {
        self.clock = time.parse().unwrap();
        self
    }

    pub fn user(&mut self, text: &str) -> &mut Self {
        match self.harness {
            Harness::Claude => self.claude_line("user", json!({"role": "user", "content": text})),
            _ => self.codex_message("user", "input_text", text),
        }
    }

    /// A reply that used 10 input and 5 output tokens.
    pub fn assistant(&mut self, text: &str) -> &mut Self {
        self.reply(text, [10, 5, 0])
    }

    /// A reply with its tokens: input that was not cached, output, and input read from the cache.
    pub fn reply(&mut self, text: &str, tokens: [u64; 3]) -> &mut Self {
        if self.harness == Harness::Claude {
            return self.claude_reply(json!({"type": "text", "text": text}), Some(tokens));
        }
        self.totals = [0, 1, 2].map(|part| self.totals[part] + tokens[part]);
        let usage = |[input, output, cached]: [u64; 3]| {
            json!({"input_tokens": input + cached, "cached_input_tokens": cached, "output_tokens": output,
                   "total_tokens": input + cached + output})
        };
        let info = json!({"total_token_usage": usage(self.totals), "last_token_usage": usage(tokens)});
        self.codex_message("assistant", "output_text", text);
        self.codex_line("event_msg", json!({"type": "token_count", "info": info}))
    }

    pub fn thinking(&mut self, text: &str) -> &mut Self {
        match self.harness {
            Harness::Claude => self.claude_reply(json!({"type": "thinking", "thinking": text, "signature": "x"}), None),
            _ => self.codex_item(json!({"type": "reasoning", "summary": [{"type": "summary_text", "text": text}]})),
        }
    }

    /// A shell command and its result.
    pub fn shell(&mut self, command: &str, output: &str, exit_code: i32) -> &mut Self {
        match self.harness {
            Harness::Claude => self.tool("Bash", json!({"command": command}), output, exit_code != 0),
            _ => {
                let output = format!("Exit code: {exit_code}\nWall time: 0 seconds\nOutput:\n{output}");
                self.tool("shell_command", json!({"command": command}), &output, false)
            }
        }
    }

    /// Any tool's call and its result. Codex has no error flag.
    pub fn tool(&mut self, name: &str, input: Value, output: &str, is_error: bool) -> &mut Self {
        let id = format!("call_{}", self.next_key(&input));
        if self.harness == Harness::Codex {
            let arguments = input.to_string();
            self.codex_item(json!({"type": "function_call", "name": name, "call_id": id, "arguments": arguments}));
            return self.codex_item(json!({"type": "function_call_output", "call_id": id, "output": output}));
        }
        self.claude_reply(json!({"type": "tool_use", "id": id, "name": name, "input": input}), None);
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": output, "is_error": is_error});
        self.claude_line("user", json!({"role": "user", "content": [result]}))
    }

    /// Claude Code only: Codex keeps titles in another file.
    pub fn title(&mut self, title: &str) -> &mut Self {
        assert_eq!(self.harness, Harness::Claude);
        self.line(json!({"type": "custom-title", "customTitle": title, "sessionId": self.id}))
    }

    /// Any line, JSON or not.
    pub fn line(&mut self, line: impl ToString) -> &mut Self {
        self.lines.push(line.to_string());
        self
    }

    pub fn jsonl(&self) -> String {
        self.lines.iter().flat_map(|line| [line, "\n"]).collect()
    }

    /// From the home folder.
    pub fn path(&self) -> PathBuf {
        let (id, folder) = (&self.id, self.cwd.replace(|character: char| !character.is_ascii_alphanumeric(), "-"));
        PathBuf::from(match (self.harness, &self.agent) {
            (Harness::Claude, None) => format!(".claude/projects/{folder}/{id}.jsonl"),
            (Harness::Claude, Some(agent)) => format!(".claude/projects/{folder}/{id}/subagents/agent-{agent}.jsonl"),
            _ => format!(".codex/sessions/2026/01/15/rollout-2026-01-15T10-00-00-{id}.jsonl"),
        })
    }

    /// The same for the same turn of the same session, so that building a transcript twice gives the same bytes.
    fn next_key(&self, content: &Value) -> Key {
        let place = format!("{} {:?} {}", self.id, self.agent, self.lines.len());
        Key::of(&[place.as_bytes(), content.to_string().as_bytes()])
    }

    fn tick(&mut self) -> Timestamp {
        let now = self.clock;
        self.clock += SignedDuration::from_secs(1);
        now
    }

    fn claude_reply(&mut self, block: Value, tokens: Option<[u64; 3]>) -> &mut Self {
        let id = format!("msg_{}", self.next_key(&block));
        let mut message = json!({"id": id, "role": "assistant", "model": self.model, "content": [block]});
        if let Some([input, output, cached]) = tokens {
            message["usage"] =
                json!({"input_tokens": input, "output_tokens": output, "cache_read_input_tokens": cached});
        }
        self.claude_line("assistant", message)
    }

    fn claude_line(&mut self, kind: &str, message: Value) -> &mut Self {
        let key = self.next_key(&message).to_string();
        let uuid = format!("{}-0000-4000-8000-0000{}", &key[..8], &key[8..]);
        let mut line = json!({
            "parentUuid": self.last_uuid.replace(uuid.clone()), "isSidechain": self.agent.is_some(), "cwd": self.cwd,
            "sessionId": self.id, "version": "2.1.100", "gitBranch": self.branch, "type": kind, "message": message,
            "uuid": uuid, "timestamp": self.tick(),
        });
        if let Some(agent) = &self.agent {
            line["agentId"] = json!(agent);
        }
        self.line(line)
    }

    fn codex_message(&mut self, role: &str, block: &str, text: &str) -> &mut Self {
        self.codex_item(json!({"type": "message", "role": role, "content": [{"type": block, "text": text}]}))
    }

    fn codex_item(&mut self, payload: Value) -> &mut Self {
        self.codex_line("response_item", payload)
    }

    fn codex_line(&mut self, kind: &str, payload: Value) -> &mut Self {
        let now = self.tick();
        if self.lines.is_empty() {
            let header = json!({"id": self.id, "timestamp": now, "cwd": self.cwd, "cli_version": "0.100.0",
                                "source": "cli", "git": {"branch": self.branch}});
            let context = json!({"cwd": self.cwd, "model": self.model});
            self.line(json!({"timestamp": now, "type": "session_meta", "payload": header}));
            self.line(json!({"timestamp": now, "type": "turn_context", "payload": context}));
        }
        self.line(json!({"timestamp": now, "type": kind, "payload": payload}))
    }
}
