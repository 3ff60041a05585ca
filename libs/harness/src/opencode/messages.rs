//! Turns OpenCode's [`records`] into rows and token counts.

use relic_extract::json::Json;
use relic_extract::output::{Output, parse_time};
use relic_extract::{Parser, ReadSpill, text};
use relic_proto::label;
use serde::{Deserialize, Serialize};

use super::{records, tools};
use crate::rows::{Rows, Tokens, first_text};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Messages {
    /// In Unix milliseconds. An older message is a fork's copy.
    session_created: i64,
    /// The message whose parts are being read.
    message: Message,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Message {
    id: String,
    created: Option<i64>,
    author: Author,
    model: Option<String>,
    /// How many of its parts had content. 2.x keeps only those, and drops their ids, so rows are keyed by this.
    parts: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Author {
    Person,
    Model,
    /// The model, asked to compact the context.
    Summariser,
    #[default]
    Harness,
}

impl Parser for Messages {
    fn read(&mut self, record: &Json, output: &mut Output, _: &mut ReadSpill) {
        let (id, body) = (text::name(record.text("id").unwrap_or_default()), record.get("body"));
        let time = parse_time(body.get("time").get("created"));
        match record.kind() {
            records::SESSION => {
                output.begin_record(records::SESSION, None);
                self.session(body, output);
            }
            records::PART => {
                // A part of a damaged message must not pass for one of the message before.
                if id != self.message.id {
                    self.message = Message { id, ..Message::default() };
                }
                self.part(body, output);
            }
            records::MESSAGE => {
                output.begin_record(records::MESSAGE, time);
                self.begin(id, body.text("role").unwrap_or_default(), body, output);
                self.reply(body.get("tokens"), false, output);
            }
            records::FAILURE => {
                output.begin_record(records::FAILURE, None);
                failure(body.get("error"), &mut Rows::new(output, Some(&id)));
            }
            kind => {
                output.begin_record(kind, time);
                self.begin(id, kind, body, output);
                self.whole_message(kind, body, output);
            }
        }
    }

    fn is_record(&self) -> fn(&Json) -> bool {
        |value| value.has("type") && value.has("id") && value.has("body")
    }
}

impl Messages {
    fn session(&mut self, session: &Json, output: &mut Output) {
        self.session_created = session.get("time").get("created").as_integer().unwrap_or(0);
        let carried = &mut output.carried;
        carried.enter(session.text("directory"));
        carried.forked_from = carried.forked_from.take().or(session.text("forkOf").map(text::name));
    }

    fn begin(&mut self, id: String, role: &str, message: &Json, output: &mut Output) {
        let author = match role {
            "user" => Author::Person,
            "assistant" if message.flag("summary") == Some(true) => Author::Summariser,
            "assistant" => Author::Model,
            _ => Author::Harness,
        };
        let model = message.text("modelID").or(message.get("model").text("id")).map(text::name);
        self.message =
            Message { id, created: message.get("time").get("created").as_integer(), author, model, parts: 0 };
        output.carried.enter(message.get("path").text("cwd").or(message.get("location").text("directory")));
    }

    fn is_copy(&self) -> bool {
        self.message.created.is_some_and(|created| created < self.session_created)
    }

    /// A message of 2.x.
    fn whole_message(&mut self, kind: &str, message: &Json, output: &mut Output) {
        let words = message.text("text").unwrap_or_default();
        match message.get("oldTokens") {
            old if old.is_object() => self.reply(old, false, output),
            _ => self.reply(message.get("tokens"), true, output),
        }
        match kind {
            "assistant" => message.get("content").items().iter().for_each(|part| self.part(part, output)),
            "user" => self.next_part(output, |rows| {
                rows.prompt(unquoted(words));
                message.get("files").items().iter().for_each(|file| attachment(file, rows));
            }),
            "system" | "synthetic" => self.next_part(output, |rows| rows.injected(words)),
            "skill" => self.next_part(output, |rows| {
                rows.injected(&format!("[skill: {}]", message.text("name").unwrap_or_default()));
            }),
            "shell" => self.next_part(output, |rows| {
                let printed = message.text("output").or(message.get("output").text("output"));
                rows.escape(message.text("command").unwrap_or_default(), printed.unwrap_or_default());
            }),
            "compaction" if !matches!(message.text("status"), Some("running" | "failed")) => {
                self.next_part(output, |rows| {
                    compaction(message.text("reason") == Some("auto"), rows);
                    rows.note(label::SUMMARY, message.text("summary").unwrap_or_default());
                });
            }
            "compaction" | "idle" | "agent-switched" | "model-switched" | "location-switched" => {}
            _ => output.note_unknown(kind, message),
        }
        failure(message.get("error"), &mut Rows::new(output, Some(&self.message.id)));
    }

    fn part(&mut self, part: &Json, output: &mut Output) {
        let line_type = format!("part/{}", part.kind());
        output.begin_record(&line_type, None);
        let (words, author, is_copy) = (part.text("text").unwrap_or_default(), self.message.author, self.is_copy());
        let is_machines = part.flag("synthetic") == Some(true) || part.flag("ignored") == Some(true);
        match part.kind() {
            "text" => self.next_part(output, |rows| match author {
                Author::Person if !is_machines => rows.prompt(unquoted(words)),
                Author::Model if !is_machines => rows.answer(words),
                Author::Summariser => rows.note(label::SUMMARY, words),
                _ => rows.injected(words),
            }),
            "reasoning" => self.next_part(output, |rows| rows.thought(words)),
            "tool" => self.next_part(output, |rows| tools::read(part, is_copy, rows)),
            "file" => self.next_part(output, |rows| attachment(part, rows)),
            "compaction" => self.next_part(output, |rows| compaction(part.flag("auto") == Some(true), rows)),
            "subtask" => self.next_part(output, |rows| {
                let command = part.text("command").map(|name| format!("/{name}\n")).unwrap_or_default();
                rows.note(label::COMMAND, &(command + part.text("prompt").unwrap_or_default()));
            }),
            "step-start" | "step-finish" | "snapshot" | "patch" | "agent" | "retry" => {}
            _ => output.note_unknown(&line_type, part),
        }
    }

    fn next_part(&mut self, output: &mut Output, fill: impl FnOnce(&mut Rows)) {
        let Message { id, created, model, parts, .. } = &self.message;
        // A fork's copy has a new id and the old time, so the time is what names the original.
        let (id, original) = (format!("{id}/{parts}"), created.map(|created| format!("{created}/{parts}")));
        fill(&mut Rows::new(output, Some(&id)).by(model.as_deref()).copy_of(original.as_deref()));
        self.message.parts = parts.wrapping_add(1);
    }

    /// Reasoning was inside `output` up to 1.3. Where there is a `total`, it tells.
    fn reply(&self, tokens: &Json, is_second_generation: bool, output: &mut Output) {
        let (input, written, cache) = (tokens.count("input"), tokens.count("output"), tokens.get("cache"));
        let (cache_read, cache_write) = (cache.count("read"), cache.count("write"));
        let is_apart = is_second_generation || tokens.count("total") > input + written + cache_read + cache_write;
        let written = written + if is_apart { tokens.count("reasoning") } else { 0 };
        let tokens = Tokens { input, output: written, cache_read, cache_write, ..Tokens::default() };
        if tokens == Tokens::default() {
            return;
        }
        let Message { id, created, model, .. } = &self.message;
        let time = created.map_or_else(|| id.clone(), |created| created.to_string());
        let name =
            ["opencode", &time, model.as_deref().unwrap_or_default(), &format!("{input} {cache_read} {cache_write}")];
        let rows = Rows::new(output, None).by(model.as_deref());
        rows.copy_of(self.is_copy().then_some(&time)).reply(&name, tokens);
    }
}

/// `opencode run` puts quotes around a prompt that has spaces.
fn unquoted(prompt: &str) -> &str {
    let inner = prompt.trim_end().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.filter(|inner| inner.contains(' ') && !inner.contains('"')).unwrap_or(prompt)
}

fn attachment(file: &Json, rows: &mut Rows) {
    rows.injected(&format!("[file: {}]", first_text(file, &["filename", "name", "mime"]).unwrap_or("unnamed")));
}

fn compaction(is_automatic: bool, rows: &mut Rows) {
    let trigger = if is_automatic { "auto" } else { "manual" };
    rows.note(label::COMPACTION, &format!("Conversation compacted ({trigger})"));
}

/// 1.x has `{name, data: {message}}`, and 2.x `{type, message}`.
fn failure(error: &Json, rows: &mut Rows) {
    let Some(name) = first_text(error, &["name", "type"]) else { return };
    if matches!(name, "MessageAbortedError" | "aborted") {
        return rows.note(label::INTERRUPTED, "Interrupted");
    }
    let nested = error.get("data").unpacked(|data| data.text("message").map(str::to_owned));
    let message = error.text("message").or(nested.as_deref());
    rows.note(label::API_ERROR, &message.map_or_else(|| name.to_owned(), |message| format!("{name}: {message}")));
}
