//! The entries of a pi session, which OpenClaw writes too.

use std::marker::PhantomData;

use jiff::Timestamp;
use relic_extract::json::Json;
use relic_extract::output::{Output, parse_time};
use relic_extract::tools::readable;
use relic_extract::{Parser, ReadSpill, text};
use relic_proto::label;
use serde::{Deserialize, Serialize};

use super::tools;
use crate::rows::{self, Rows, Tokens};

/// What differs between the harnesses that write these entries.
pub trait Dialect: Clone + Send + Sync + 'static {
    const NAME: &'static str;

    /// The id of the session that a transcript's path names.
    fn session_of(path: &str) -> &str;

    /// Gives the rows of the text of a message in the user's role.
    fn user(text: &str, message: &Json, rows: &mut Rows);

    /// Gives the rows of an entry that only this harness writes, and says whether it was one.
    fn own_entry(_entry: &Json, _rows: &mut Rows) -> bool {
        false
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Entries<D> {
    /// The entries of a fork that are older than this are copies.
    forked_at: Option<Timestamp>,
    is_named: bool,
    /// The latest model. A compaction has tokens, and does not name it.
    model: Option<String>,
    #[serde(skip)]
    dialect: PhantomData<D>,
}

pub fn is_header(entry: &Json) -> bool {
    entry.kind() == "session" && entry.has("id") && entry.has("cwd")
}

/// A transcript's name, up to its extension.
pub fn stem(path: &str) -> &str {
    let name = text::base_name(path);
    name.split_once(".jsonl").map_or(name, |(stem, _)| stem)
}

impl<D: Dialect> Entries<D> {
    /// For a session whose id its store has given.
    pub fn named() -> Self {
        Self { forked_at: None, is_named: true, model: None, dialect: PhantomData }
    }

    fn header(&mut self, header: &Json, time: Option<Timestamp>, output: &mut Output) {
        if !std::mem::replace(&mut self.is_named, true) {
            output.carried.name_session(header.text("id").map(text::name));
        }
        output.carried.enter(header.text("cwd"));
        if let Some(original) = rows::first_text(header, &["parentSession", "branchedFrom"]) {
            output.carried.forked_from.get_or_insert_with(|| text::name(D::session_of(original)));
            self.forked_at = self.forked_at.or(time);
        }
    }

    fn message(message: &Json, rows: &mut Rows) {
        let content = message.get("content");
        match message.text("role").unwrap_or_default() {
            "user" => {
                let texts = content.blocks().iter().filter_map(|block| block.as_str().or(block.text("text")));
                D::user(&texts.collect::<Vec<_>>().join("\n"), message, rows);
                content.items().iter().filter_map(readable::media_note).for_each(|note| rows.injected(&note));
            }
            "assistant" => assistant(message, rows),
            "toolResult" => tools::result(message, rows),
            "bashExecution" => {
                rows.escape(message.text("command").unwrap_or_default(), message.text("output").unwrap_or_default());
            }
            "custom" | "hookMessage" => rows.injected(&readable::content(content)),
            "system" => {}
            role => rows.output.note_unknown(&format!("message/{role}"), message),
        }
    }
}

impl<D: Dialect> Parser for Entries<D> {
    fn read(&mut self, entry: &Json, output: &mut Output, _: &mut ReadSpill) {
        let (message, time) = (entry.get("message"), parse_time(entry.get("timestamp")));
        output.begin_record(entry.kind(), time.or_else(|| parse_time(message.get("timestamp"))));
        if entry.kind() == "session" {
            return self.header(entry, time, output);
        }
        let is_copy = time.zip(self.forked_at).is_some_and(|(time, forked_at)| time < forked_at);
        let model = message.text("model").or(entry.text("model")).or(self.model.as_deref());
        // Opening an old file gives its entries ids, which must not make its rows new ones. So no id is in a key.
        let mut rows = Rows::new(output, None).by(model).inherited(is_copy);
        if D::own_entry(entry, &mut rows) {
            return;
        }
        match entry.kind() {
            "message" => Self::message(message, &mut rows),
            "session_info" => rows.title(label::CUSTOM_TITLE, entry.text("name")),
            "compaction" => {
                rows.note(label::COMPACTION, "Conversation compacted");
                rows.note(label::SUMMARY, entry.text("summary").unwrap_or_default());
            }
            "branch_summary" => rows.note(label::ROLLBACK, entry.text("summary").unwrap_or("Conversation rewound")),
            "custom_message" => rows.injected(&readable::content(entry.get("content"))),
            "model_change" | "thinking_level_change" | "label" | "custom" | "context_edit" | "usage" => {}
            kind => rows.output.note_unknown(kind, entry),
        }

        let usage = if message.has("usage") { message.get("usage") } else { entry.get("usage") };
        let (written, long) = (usage.count("cacheWrite"), usage.count("cacheWrite1h"));
        let tokens = Tokens {
            input: usage.count("input"),
            output: usage.count("output"),
            cache_read: usage.count("cacheRead"),
            cache_write: written.saturating_sub(long),
            cache_write_1h: written.min(long),
        };
        if tokens != Tokens::default() {
            let Tokens { input, output, cache_read, .. } = tokens;
            let request = format!("{} {input} {output} {cache_read}", rows.output.time());
            rows.reply(&[D::NAME, &request, message.text("responseId").unwrap_or_default()], tokens);
        }
        if let Some(model) = message.text("model").or(entry.text("modelId")) {
            self.model = Some(text::name(model));
        }
    }

    fn is_record(&self) -> fn(&Json) -> bool {
        |value| value.has("type") && value.text("timestamp").is_some()
    }
}

fn assistant(message: &Json, rows: &mut Rows) {
    for block in message.get("content").blocks() {
        match block.kind() {
            "thinking" => rows.thought(block.text("thinking").unwrap_or_default()),
            "toolCall" => tools::call(block, rows),
            _ => rows.answer(block.as_str().or(block.text("text")).unwrap_or_default()),
        }
    }
    match message.text("stopReason") {
        Some("aborted") => rows.note(label::INTERRUPTED, message.text("errorMessage").unwrap_or("Request aborted")),
        Some("error") => rows.note(label::API_ERROR, message.text("errorMessage").unwrap_or("API error")),
        _ => {}
    }
}
