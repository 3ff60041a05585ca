//! Writes a Claude Code transcript, a turn at a time.

use crate::File;
use crate::author::{Author, Style};
use crate::claude_tools::ToolUse;
use crate::clock::Time;
use crate::random::{Quantiles, api_id, chance, long_tailed, pick, push_hex, uuid};
use crate::sizes;

const MODELS: [&str; 4] = ["claude-opus-4-6", "claude-opus-4-6", "claude-sonnet-4-6", "claude-haiku-4-5-20251001"];
const COMPACTION_TOKENS: usize = 170_000;

pub struct Transcript<'a> {
    pub author: Author<'a>,
    pub text: String,
    pub rows: usize,
    /// `None` where no subagent may be started.
    pub subagents: Option<Vec<File>>,
    pub time: Time,
    session: String,
    agent: Option<String>,
    /// The fields that every line of the conversation has.
    envelope: String,
    /// As JSON.
    parent: String,
    model: &'static str,
    title: String,
    context_tokens: usize,
}

impl<'a> Transcript<'a> {
    pub fn new(mut author: Author<'a>, session: &str, is_subagent: bool, time: Time) -> Self {
        let (branch, version) = (author.branch(), author.rng.u32(100..233));
        let mut envelope = format!(
            r#""isSidechain":{is_subagent},"userType":"external","entrypoint":"cli","cwd":"{}","sessionId":"{session}","version":"2.1.{version}","gitBranch":"{branch}""#,
            author.project.cwd
        );
        let agent = is_subagent.then(|| {
            let mut agent = "a".to_owned();
            push_hex(&mut author.rng, 16, &mut agent);
            put!(envelope, r#","agentId":"{agent}""#);
            agent
        });
        Self {
            text: String::with_capacity(1 << 16),
            rows: 0,
            subagents: None,
            time,
            session: session.to_owned(),
            agent,
            envelope,
            parent: "null".to_owned(),
            model: MODELS[author.rng.usize(..MODELS.len())],
            title: author.title(),
            context_tokens: 15_000,
            author,
        }
    }

    pub fn path(&self) -> String {
        let (folder, session) = (self.author.project.claude_folder(), &self.session);
        match &self.agent {
            Some(agent) => format!("{folder}/{session}/subagents/agent-{agent}.jsonl"),
            None => format!("{folder}/{session}.jsonl"),
        }
    }

    /// Its own file, then those of its subagents.
    pub fn into_files(self) -> Vec<File> {
        let own = File { path: self.path(), text: self.text, modified: self.time };
        std::iter::once(own).chain(self.subagents.into_iter().flatten()).collect()
    }

    pub fn any_turn(&mut self) {
        let calls = long_tailed(&mut self.author.rng, sizes::TURN_CALLS);
        self.turn(calls);
    }

    /// Returns the prompt and the answer.
    pub fn turn(&mut self, calls: usize) -> (String, String) {
        let prompt = self.prose(if self.agent.is_some() { sizes::ANSWER } else { sizes::PROMPT });
        self.time.0 += self.author.rng.u64(5000..240_000);
        self.row(format_args!(r#""type":"user","message":{{"role":"user","content":"{prompt}"}}"#));
        for _ in 0..calls {
            self.call();
        }
        let (reply, answer) = (self.begin_reply(), self.prose(sizes::ANSWER));
        self.block(&reply, format_args!(r#""type":"text","text":"{answer}""#));
        if self.agent.is_none() {
            self.end_turn(&prompt);
        }
        (prompt, answer)
    }

    fn call(&mut self) {
        let reply = self.begin_reply();
        if chance(&mut self.author.rng, 55) {
            let remark = self.prose(sizes::REMARK);
            self.block(&reply, format_args!(r#""type":"text","text":"{remark}""#));
        }
        let delegates = self.author.rng.u32(..1000) < 22 && self.subagents.is_some();
        let ToolUse { name, input, content, twin, is_error } =
            if delegates { self.delegate() } else { ToolUse::any(&mut self.author) };
        let id = api_id(&mut self.author.rng, "toolu_01");
        self.block(&reply, format_args!(r#""type":"tool_use","id":"{id}","name":"{name}","input":{input}"#));
        while chance(&mut self.author.rng, 58) {
            self.line(format_args!(
                r#""type":"progress","data":{{"type":"hook_progress","hookEvent":"PostToolUse","hookName":"PostToolUse:{name}","command":"callback"}},"parentToolUseID":"{id}","toolUseID":"{id}""#
            ));
        }
        self.row(format_args!(
            r#""type":"user","message":{{"role":"user","content":[{{"tool_use_id":"{id}","type":"tool_result","content":{content},"is_error":{is_error}}}]}},"toolUseResult":{twin}"#
        ));
        self.context_tokens += content.len().min(40_000) / 4;
        if chance(&mut self.author.rng, 25) {
            let bytes = long_tailed(&mut self.author.rng, sizes::UNSEARCHED);
            let snippet = self.author.filler(bytes);
            self.line(format_args!(
                r#""type":"attachment","attachment":{{"type":"edited_text_file","snippet":"{snippet}"}}"#
            ));
        }
    }

    fn delegate(&mut self) -> ToolUse {
        let calls = long_tailed(&mut self.author.rng, sizes::SUBAGENT_CALLS);
        // A subagent reads what its parent read, and the other way round.
        let mut child = Transcript::new(self.author.clone(), &self.session, true, self.time);
        let (prompt, report) = child.turn(calls);
        std::mem::swap(&mut self.author, &mut child.author);
        let (title, agent) = (child.title.clone(), child.agent.clone().unwrap_or_default());
        let kind = pick(&mut self.author.rng, &["Explore", "general-purpose", "Plan"]);
        let meta = File {
            path: child.path().replace(".jsonl", ".meta.json"),
            text: format!(r#"{{"agentType":"{kind}","description":"{title}"}}"#),
            modified: self.time,
        };
        self.subagents.get_or_insert_default().extend(child.into_files().into_iter().chain([meta]));
        let input = format!(r#"{{"description":"{title}","subagent_type":"{kind}","prompt":"{prompt}"}}"#);
        let twin = format!(
            r#"{{"status":"completed","prompt":"{prompt}","agentId":"{agent}","content":[{{"type":"text","text":"{report}"}}],"totalToolUseCount":{calls}}}"#
        );
        ToolUse::new("Agent", input, &report, twin)
    }

    /// Returns what the lines of one reply have around their blocks.
    fn begin_reply(&mut self) -> [String; 2] {
        let (rng, model, cached) = (&mut self.author.rng, self.model, self.context_tokens);
        let (id, request) = (api_id(rng, "msg_01"), api_id(rng, "req_01"));
        let (input, created, output) = (rng.u32(1..10), rng.usize(100..3000), rng.u32(20..900));
        let reply = [
            format!(
                r#""type":"assistant","requestId":"{request}","message":{{"model":"{model}","id":"{id}","type":"message","role":"assistant""#
            ),
            format!(
                r#""stop_reason":null,"stop_sequence":null,"usage":{{"input_tokens":{input},"cache_creation_input_tokens":{created},"cache_read_input_tokens":{cached},"output_tokens":{output},"server_tool_use":{{"web_search_requests":0,"web_fetch_requests":0}},"service_tier":"standard","cache_creation":{{"ephemeral_1h_input_tokens":{created},"ephemeral_5m_input_tokens":0}}}}}}"#
            ),
        ];
        self.context_tokens += created / 4;
        if chance(rng, 30) {
            let bytes = long_tailed(rng, sizes::SIGNATURE);
            let signature = self.author.vocabulary.noise(rng, bytes);
            let thought = if chance(rng, 25) { self.prose(sizes::THINKING) } else { String::new() };
            self.block(&reply, format_args!(r#""type":"thinking","thinking":"{thought}","signature":"{signature}""#));
            self.rows -= usize::from(thought.is_empty());
        }
        reply
    }

    fn end_turn(&mut self, prompt: &str) {
        let duration = self.author.rng.u32(2000..300_000);
        self.line(format_args!(r#""type":"system","subtype":"turn_duration","durationMs":{duration},"isMeta":false"#));
        let Self { session, parent, title, time, text, author, .. } = self;
        put!(text, r#"{{"type":"file-history-snapshot","messageId":{parent},"snapshot":{{"trackedFileBackups":{{"#);
        for version in 1..author.rng.u32(1..14) {
            let (separator, backup) = (if version > 1 { "," } else { "" }, author.rng.u64(..));
            put!(text, r#"{separator}"{}":{{"backupFileName":"{backup:016x}@v{version}","#, author.path());
            put!(text, r#""version":{version},"backupTime":"{time}"}}"#);
        }
        text.push_str("}},\"isSnapshotUpdate\":false}\n");
        for fields in [
            format_args!(r#""type":"last-prompt","lastPrompt":"{prompt}","leafUuid":{parent}"#),
            format_args!(r#""type":"ai-title","aiTitle":"{title}""#),
            format_args!(r#""type":"permission-mode","permissionMode":"acceptEdits""#),
            format_args!(r#""type":"queue-operation","operation":"dequeue","timestamp":"{time}""#),
        ] {
            put!(text, "{{{fields},\"sessionId\":\"{session}\"}}\n");
        }
        if self.context_tokens > COMPACTION_TOKENS {
            let tokens = std::mem::replace(&mut self.context_tokens, 20_000);
            let last = std::mem::replace(&mut self.parent, "null".to_owned());
            self.row(format_args!(
                r#""type":"system","subtype":"compact_boundary","logicalParentUuid":{last},"compactMetadata":{{"trigger":"auto","preTokens":{tokens}}}"#
            ));
            let summary = self.author.text(Style::Prose, 8000);
            self.row(format_args!(
                r#""type":"user","isCompactSummary":true,"message":{{"role":"user","content":"{summary}"}}"#
            ));
        }
    }

    fn prose(&mut self, size: Quantiles) -> String {
        let bytes = long_tailed(&mut self.author.rng, size);
        self.author.text(Style::Prose, bytes)
    }

    fn block(&mut self, [before, after]: &[String; 2], block: std::fmt::Arguments) {
        self.row(format_args!(r#"{before},"content":[{{{block}}}],{after}"#));
    }

    fn row(&mut self, fields: std::fmt::Arguments) {
        self.rows += 1;
        self.time.0 += self.author.rng.u64(50..9000);
        self.line(fields);
    }

    fn line(&mut self, fields: std::fmt::Arguments) {
        let Self { parent, envelope, time, text, author, .. } = self;
        let id = uuid(&mut author.rng);
        put!(text, "{{\"parentUuid\":{parent},{envelope},{fields},\"uuid\":\"{id}\",\"timestamp\":\"{time}\"}}\n");
        parent.clear();
        put!(parent, "\"{id}\"");
    }
}
