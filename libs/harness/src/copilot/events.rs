//! The events of a session. Those of its subagents lie between them.

use relic_extract::json::Json;
use relic_extract::output::{self, Output, parse_time};
use relic_extract::{Parser, ReadSpill, recall, replace_lone_surrogates, text};
use relic_proto::{Kind, Role, label};
use serde::{Deserialize, Serialize};

use super::tools;
use super::usage::Usage;
use crate::rows::{self, Rows};

/// How the types begin that give no rows, or repeat another's text.
const BOOKKEEPING: &[&str] = &[
    "session.",
    "assistant.turn_",
    "assistant.intent",
    "tool.execution_",
    "permission.",
    "hook.",
    "skill.",
    "subagent.",
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Events {
    usage: Usage,
    remote: Option<String>,
    /// The person's latest `!` command ran relic.
    escape_ran_relic: bool,
}

pub fn is_event(value: &Json) -> bool {
    ["type", "data", "id"].iter().all(|key| value.has(key))
}

impl Parser for Events {
    fn read(&mut self, event: &Json, output: &mut Output, _: &mut ReadSpill) {
        let kind = event.kind();
        output.begin_record(kind, parse_time(event.get("timestamp")));
        let Json::Skipped(data) = event.get("data") else { return };
        // The system prompt is most of a file.
        if kind == "system.message" {
            return;
        }
        let data = replace_lone_surrogates(data);
        let Ok(data) = Json::parse(&data) else { return };
        if matches!(kind, "session.start" | "session.resume" | "session.context_changed") {
            self.place(&data, output);
        }
        self.usage.read(event, &data, output);

        let started_by = data.text("toolCallId").filter(|_| kind.starts_with("subagent."));
        match event.text("agentId").or(data.text("parentToolCallId")).or(started_by) {
            Some(agent) => output.in_subagent(agent, |output| {
                output.part.spawned_by = output.part.spawned_by.take().or(started_by.map(text::name));
                self.rows(event, &data, output);
            }),
            None => self.rows(event, &data, output),
        }
    }

    fn pause(&self, output: &mut Output) {
        self.usage.count_open_run(output);
    }

    fn is_record(&self) -> fn(&Json) -> bool {
        is_event
    }

    fn remote(&self) -> Option<String> {
        self.remote.clone()
    }
}

impl Events {
    fn place(&mut self, data: &Json, output: &mut Output) {
        let context = if data.has("context") { data.get("context") } else { data };
        output.carried.name_session(data.text("sessionId").map(text::name));
        output.carried.enter(context.text("cwd"));
        output.carried.note_branch(context.text("branch"));
        if let (None, Some(host), Some(name)) =
            (&self.remote, context.text("repositoryHost"), context.text("repository"))
        {
            self.remote = Some(text::path(&format!("https://{host}/{name}")));
        }
    }

    fn rows(&mut self, event: &Json, data: &Json, output: &mut Output) {
        let mut rows = Rows::new(output, event.text("id")).by(data.text("model"));
        let said = rows::first_text(data, &["content", "message", "error"]).unwrap_or_default();
        match event.kind() {
            "user.message" => match data.text("source") {
                None | Some("user") => rows.prompt(said),
                Some(source) if source.starts_with("agent-") => rows.push(output::row(Kind::Text, Role::System, said)),
                Some(source) if source.starts_with("skill-") => rows.injected(&format!("Instructions from {source}")),
                Some(_) => rows.injected(said),
            },
            "assistant.message" => {
                rows.thought(data.text("reasoningText").unwrap_or_default());
                rows.answer(said);
                data.get("toolRequests").items().iter().for_each(|request| tools::call(request, &mut rows));
            }
            "assistant.reasoning" => rows.thought(said),
            "tool.user_requested" => {
                let command = data.get("arguments").text("command").unwrap_or_default();
                self.escape_ran_relic = recall::runs_relic(command);
                rows.escape(command, "");
            }
            "tool.execution_complete" if data.flag("isUserRequested") != Some(true) => tools::result(data, &mut rows),
            "tool.execution_complete" if self.escape_ran_relic => {
                rows.note(label::RECALL, &recall::cited_ids(tools::output(data)));
            }
            "tool.execution_complete" => rows.note(label::COMMAND, tools::output(data)),
            "subagent.started" => rows.injected(&format!("Subagent: {}", data.text("agentName").unwrap_or("unnamed"))),
            "session.compaction_complete" if data.flag("success") != Some(false) => {
                rows.note(label::COMPACTION, "Conversation compacted");
                rows.note(label::SUMMARY, data.text("summaryContent").unwrap_or_default());
            }
            "session.error" | "subagent.failed" => rows.note(label::API_ERROR, said),
            "session.info" if data.text("infoType") == Some("rewind") => rows.note(label::ROLLBACK, said),
            "session.info" | "session.warning" | "system.notification" => rows.injected(said),
            "abort" => rows.note(label::INTERRUPTED, "Request aborted"),
            kind if BOOKKEEPING.iter().any(|start| kind.starts_with(start)) => {}
            kind => rows.output.note_unknown(kind, data),
        }
    }
}
