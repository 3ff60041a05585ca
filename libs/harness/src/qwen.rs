//! Qwen Code. Its lines are much like Claude Code's, and its message parts and tools are Gemini CLI's.

use std::path::{Path, PathBuf};

use relic_extract::json::Json;
use relic_extract::output::{Carried, Output, parse_time};
use relic_extract::tools::readable;
use relic_extract::{Parser, ReadSpill, SubagentMeta, text};
use relic_proto::{Harness, label};
use serde::{Deserialize, Serialize};

use crate::claude::Claude;
use crate::gemini::tools;
use crate::rows::{self, Rows, Tokens};
use crate::{Adapter, Host, JsonServer, Layout, Memory, Profile, Registration, Resume, Source, Titles};

const HOME_VARIABLE: &str = "QWEN_HOME";
/// It moves the sessions, and leaves the settings and instructions.
const RUNTIME_VARIABLE: &str = "QWEN_RUNTIME_DIR";
/// How the subtypes begin that give no rows.
const BOOKKEEPING: &[&str] = &[
    "agent_",
    "at_command",
    "attribution_",
    "background_task_",
    "branch_checkpoint",
    "file_history_",
    "goal_",
    "parent_session",
    "session_",
    "slash_command",
    "turn_result",
    "user_text_elements",
];

pub struct Qwen;

impl Adapter for Qwen {
    fn profile(&self) -> &'static Profile {
        const PROFILE: Profile = Profile {
            name: Harness::named("qwen"),
            title: "Qwen Code",
            version: 1,
            variables: &[HOME_VARIABLE, RUNTIME_VARIABLE],
            folders: &[".qwen"],
            stores: &[
                ("projects/*/chats/**/!*.*.jsonl", Layout::Session),
                ("projects/*/chats/**/*.jsonl", Layout::Session),
                ("projects/*/subagents/*/agent-*.jsonl", Layout::Subagent),
            ],
            title_index: None,
            resume: Some(Resume { line: "qwen --resume ", line_before_dash: "qwen --resume=" }),
            retention_days: None,
            memory: Memory { user: &["QWEN.md"], notes: &[], project: &["QWEN.md", ".qwen/QWEN.local.md"] },
        };
        &PROFILE
    }

    fn roots(&self, host: &Host) -> Vec<PathBuf> {
        let home = host.variables.get(HOME_VARIABLE).cloned().unwrap_or_else(|| host.home.join(".qwen"));
        [home].into_iter().chain(host.variables.get(RUNTIME_VARIABLE).cloned()).collect()
    }

    fn parser(&self, source: &Source, carried: &mut Carried) -> Box<dyn Parser> {
        carried.name_session(Some(text::name(&source.stem())));
        Box::new(Chat { is_named: !source.is_sniffed && source.layout == Layout::Session })
    }

    fn sniff(&self, _: &Path, head: &[u8]) -> Option<Layout> {
        let is_own = |line: &Json| is_line(line) && (line.get("message").has("parts") || line.has("systemPayload"));
        let is_subagent = rows::any_record(head, |line| line.has("agentId"));
        rows::any_record(head, is_own).then_some(if is_subagent { Layout::Subagent } else { Layout::Session })
    }

    fn registrations(&self, host: &Host) -> Vec<Registration> {
        let shape = JsonServer { variable_mark: Some("$"), ..JsonServer::USUAL };
        vec![Registration::JsonServer(self.roots(host)[0].join("settings.json"), shape)]
    }

    fn source_name(&self, source: &Source) -> String {
        let main = source.path.parent().and_then(Path::file_name).filter(|_| source.is_subagent());
        main.map(|main| format!("{}/", main.to_string_lossy())).unwrap_or_default() + &source.stem()
    }

    /// A subagent has the same `.meta.json` as one of Claude Code.
    fn sidecar(&self, source: &Source, titles: &Titles) -> SubagentMeta {
        if source.is_subagent() { Claude.sidecar(source, titles) } else { SubagentMeta::default() }
    }

    fn watch_sidecar(&self, source: &mut Source, titles: &Titles) {
        if source.is_subagent() {
            Claude.watch_sidecar(source, titles);
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Chat {
    is_named: bool,
}

fn is_line(value: &Json) -> bool {
    ["uuid", "sessionId", "type"].iter().all(|key| value.has(key))
}

impl Parser for Chat {
    fn read(&mut self, line: &Json, output: &mut Output, _: &mut ReadSpill) {
        let subtype = line.text("subtype");
        let line_type = subtype.map_or_else(|| line.kind().to_owned(), |subtype| format!("{}/{subtype}", line.kind()));
        output.begin_record(&line_type, parse_time(line.get("timestamp")));
        self.place(line, &mut output.carried);

        let (payload, fork) = (line.get("systemPayload"), line.get("forkedFrom"));
        let event = payload.get("uiEvent");
        let model = line.text("model").or(event.text("model"));
        let mut rows = Rows::new(output, line.text("uuid")).by(model).copy_of(fork.text("messageUuid"));
        let parts = line.get("message").get("parts").blocks();
        match (line.kind(), subtype) {
            ("user", None | Some("mid_turn_user_message")) => prompt(parts, payload, &mut rows),
            ("user", _) => parts.iter().filter_map(|part| part.text("text")).for_each(|text| rows.injected(text)),
            ("assistant", _) => parts.iter().for_each(|part| said(part, &mut rows)),
            ("tool_result", _) => parts.iter().for_each(|part| result(part, line.get("toolCallResult"), &mut rows)),
            (_, Some("ui_telemetry")) => telemetry(event, &mut rows),
            (_, Some("custom_title")) => {
                let is_generated = payload.text("titleSource") == Some("auto");
                rows.title(if is_generated { label::TITLE } else { label::CUSTOM_TITLE }, payload.text("customTitle"));
            }
            (_, Some("chat_compression")) => rows.note(label::COMPACTION, "Conversation compacted"),
            (_, Some("rewind")) => rows.note(label::ROLLBACK, "Conversation rewound"),
            (_, Some("slash_command")) if payload.text("phase") != Some("result") => {
                rows.note(label::COMMAND, payload.text("rawCommand").unwrap_or_default());
            }
            (_, Some(subtype)) if BOOKKEEPING.iter().any(|start| subtype.starts_with(start)) => {}
            _ => rows.output.note_unknown(&line_type, line),
        }
    }

    fn is_record(&self) -> fn(&Json) -> bool {
        is_line
    }
}

impl Chat {
    fn place(&mut self, line: &Json, carried: &mut Carried) {
        if let Some(main) = line.text("sessionId").filter(|_| !self.is_named) {
            let agent = line.text("agentId");
            carried.name_session(Some(text::name(&agent.map_or(main.to_owned(), |agent| format!("{main}.{agent}")))));
            carried.parent = agent.map(|_| text::name(main));
            self.is_named = true;
        }
        if line.text("subtype") == Some("parent_session") && carried.parent.is_none() {
            carried.parent = line.get("systemPayload").text("parentSessionId").map(text::name);
        }
        if carried.forked_from.is_none() {
            carried.forked_from = line.get("forkedFrom").text("sessionId").map(text::name);
        }
        carried.enter(line.text("cwd"));
        carried.note_branch(line.text("gitBranch"));
    }
}

fn prompt(parts: &[Json], payload: &Json, rows: &mut Rows) {
    let texts = parts.iter().filter_map(|part| part.text("text"));
    let texts = texts.take_while(|text| !text.trim_start().starts_with("--- Content from referenced files ---"));
    let is_injected = |text: &&str| {
        text::leading_tag(text.trim_start()) == Some("system-reminder") || text.trim_start().starts_with("<qwen:")
    };
    let (injected, typed): (Vec<_>, Vec<_>) = texts.partition(is_injected);
    rows.prompt(&payload.text("displayText").map_or_else(|| typed.join("\n"), str::to_owned));
    injected.into_iter().for_each(|text| rows.injected(text));
}

fn said(part: &Json, rows: &mut Rows) {
    let call = part.get("functionCall");
    match (part.text("text"), call.text("name"), call.get("args")) {
        (Some(text), ..) if part.flag("thought") == Some(true) => rows.thought(text),
        (Some(text), ..) => rows.answer(text),
        // A deferred tool is called through another.
        (_, Some("tool_call"), input) if input.text("name").is_some() => {
            tools::call(rows, input.text("name").unwrap_or_default(), call.text("id"), input.get("arguments"));
        }
        (_, Some(tool), input) => tools::call(rows, tool, call.text("id"), input),
        _ => {}
    }
}

fn result(part: &Json, facts: &Json, rows: &mut Rows) {
    let response = part.get("functionResponse");
    if response.is_object() {
        let ending = tools::Ending { status: facts.text("status"), response, shown: facts.get("resultDisplay") };
        let id = response.text("id").or(facts.text("callId"));
        let action = tools::action(rows.tool_of(id).or(response.text("name")).unwrap_or_default());
        tools::result(rows, id, action, &ending);
    }
}

/// The events count every request, subagents' too, so the counts on the assistant's lines are left out.
fn telemetry(event: &Json, rows: &mut Rows) {
    match event.text("event.name") {
        Some("qwen-code.api_response") => {
            let [input, output, cached, thoughts, total] = ["input", "output", "cached_content", "thoughts", "total"]
                .map(|name| event.count(&format!("{name}_token_count")));
            // Providers differ on whether thoughts are inside the output.
            let output = if total > input + output { output + thoughts } else { output };
            let tokens =
                Tokens { input: input.saturating_sub(cached), output, cache_read: cached, ..Tokens::default() };
            // Local servers reuse a response's id.
            let [time, id, prompt] =
                ["event.timestamp", "response_id", "prompt_id"].map(|key| event.text(key).unwrap_or_default());
            rows.reply(&["qwen", time, id, prompt], tokens);
        }
        Some("qwen-code.api_error") if !event.has("subagent_name") => {
            let error = ["error_message", "error"].into_iter().find(|key| event.has(key));
            rows.note(label::API_ERROR, &error.map_or("API error".into(), |key| readable::render(event.get(key))));
        }
        _ => {}
    }
}
