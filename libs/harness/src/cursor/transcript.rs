//! Turns the lines of a transcript into rows.

use std::iter::once;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use relic_extract::json::Json;
use relic_extract::output::{Output, parse_time};
use relic_extract::tools::{self, Call, edits, readable, shell};
use relic_extract::{Parser, ReadSpill, text};
use relic_proto::activity::Action;
use relic_proto::ids::Key;
use relic_proto::{label, limits};
use serde::{Deserialize, Serialize};

use super::workspace::slug;
use crate::rows::{self, Rows, first_text};

const PATH: &[&str] = &["path", "file_path", "target_file"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Transcript {
    /// A hash of the project's slug, by which its folder is known when a call names it.
    project: Key,
}

pub fn is_message(line: &Json) -> bool {
    matches!(line.text("role"), Some("user" | "assistant")) && line.get("message").has("content") && !line.has("type")
}

impl Parser for Transcript {
    fn read(&mut self, line: &Json, output: &mut Output, _: &mut ReadSpill) {
        let (kind, blocks) = (line.text("role").unwrap_or(line.kind()), line.get("message").get("content").blocks());
        let stamp = blocks.iter().filter(|_| kind == "user").find_map(|block| {
            let context = words_of(block)?.split("<user_query>").next()?;
            time_of(text::element(context, "timestamp")?)
        });
        output.begin_record(kind, stamp);
        let rows = &mut Rows::new(output, None);
        if kind == "turn_ended" {
            return turn_ended(line, rows);
        }
        for block in blocks {
            match (kind, block.kind(), words_of(block)) {
                ("assistant", "tool_use", _) => self.call(block, rows),
                ("assistant", "thinking", _) => {
                    rows.thought(first_text(block, &["thinking", "text"]).unwrap_or_default())
                }
                // The mark stands for reasoning that Cursor left out.
                ("assistant", _, Some(words)) => {
                    rows.answer(words.trim_end().trim_end_matches("[REDACTED]").trim_end())
                }
                ("user", _, Some(words)) => user_text(words, rows),
                ("user", _, None) => rows.injected(&readable::media_note(block).unwrap_or_default()),
                _ => {}
            }
        }
    }

    fn is_record(&self) -> fn(&Json) -> bool {
        |line| is_message(line) || line.kind() == "turn_ended"
    }
}

impl Transcript {
    pub fn of_project(name: &str) -> Self {
        Self { project: slug_key(name) }
    }

    fn call(&self, block: &Json, rows: &mut Rows) {
        let (tool, input) = (block.text("name").unwrap_or("unknown"), block.get("input"));
        if rows.cwd().is_none() {
            rows.output.carried.enter(self.folder_in(input));
        }
        if let ("CallMcpTool" | "CallDynamicTool", Some(server), Some(name)) =
            (tool, first_text(input, &["server", "namespace"]), input.text("toolName"))
        {
            // Cursor puts the scope before the name of a server from the user's settings.
            let tool = format!("mcp__{}__{name}", server.strip_prefix("user-").unwrap_or(server));
            let arguments = input.get("arguments");
            return rows.call(&tool, None, Action::Other, arguments, Call::generic(arguments, None));
        }
        let call = describe(tool, input, rows.cwd()).unwrap_or_else(|| Call::generic(input, rows.cwd()));
        rows.call(tool, None, action(tool), input, call);
    }

    /// The project's folder, if the call names a path in it.
    fn folder_in<'a>(&self, input: &'a Json) -> Option<&'a str> {
        let named = ["working_directory", "target_directory"].iter().filter_map(|key| input.text(key));
        let above_file = first_text(input, PATH).and_then(|path| Some(path.rsplit_once('/')?.0));
        let folders = named.chain(above_file).filter(|path| path.starts_with('/') && path.len() <= limits::PATH_BYTES);
        let ancestors = |folder: &'a str| std::iter::successors(Some(folder), |inner| Some(inner.rsplit_once('/')?.0));
        folders.flat_map(ancestors).find(|folder| !slug(folder).is_empty() && slug_key(folder) == self.project)
    }
}

fn slug_key(path: &str) -> Key {
    Key::of(&[slug(path).as_bytes()])
}

fn words_of<'a>(block: &'a Json) -> Option<&'a str> {
    block.as_str().or(block.text("text"))
}

/// Reads `Monday, Aug 24, 2026, 3:01 PM (UTC-5)`.
fn time_of(stamp: &str) -> Option<Timestamp> {
    let Some((local, zone)) = stamp.split_once(" (UTC") else { return parse_time(&Json::String(stamp.into())) };
    let local = local.split_once(", ")?.1.replace(['\u{202f}', '\u{a0}'], " ");
    let formats = ["%b %d, %Y, %I:%M %p", "%B %d, %Y, %I:%M %p"];
    let local = formats.iter().find_map(|format| DateTime::strptime(format, &local).ok())?;
    let zone = zone.strip_suffix(')')?;
    let digits = zone.trim_start_matches(['+', '-']);
    let (hours, minutes) = digits.split_once(':').unwrap_or((digits, "0"));
    let hours = if zone.is_empty() { 0 } else { hours.parse::<u8>().ok()? };
    let seconds = i32::from(hours) * 3600 + i32::from(minutes.parse::<u8>().ok()?) * 60;
    let offset = Offset::from_seconds(if zone.starts_with('-') { -seconds } else { seconds }).ok()?;
    parse_time(&Json::Number(offset.to_timestamp(local).ok()?.as_second().into()))
}

/// What the person typed is in `<user_query>`, and the editor's context lies around it.
fn user_text(words: &str, rows: &mut Rows) {
    let mut words = words.trim();
    if text::leading_tag(words) == Some("timestamp") {
        words = text::split_element(words, "timestamp").map_or(words, |(_, rest)| rest.trim_start());
    }
    let Some((before, rest)) = words.split_once("<user_query>") else {
        let is_context = text::leading_tag(words).is_some_and(|tag| tag.contains('_') || tag == "rules");
        return if is_context { rows.injected(words) } else { rows.prompt(words) };
    };
    let (typed, after) = rest.rsplit_once("</user_query>").unwrap_or((rest, ""));
    rows.injected(before);
    rows.prompt(typed.trim());
    rows.injected(after);
}

fn turn_ended(line: &Json, rows: &mut Rows) {
    let error = readable::render(line.get("error"));
    match line.text("status") {
        Some("aborted") => rows.note(label::INTERRUPTED, "Interrupted"),
        Some("error") => rows.note(label::API_ERROR, if error.is_empty() { "The turn failed" } else { &error }),
        _ => {}
    }
}

fn action(tool: &str) -> Action {
    match tool {
        "Read" | "ReadFile" => Action::Read,
        "WebFetch" => Action::Fetch,
        "Task" | "Subagent" => Action::Subagent,
        "TodoWrite" => Action::Plan,
        // A command or an edit is known by its call's label.
        _ => Action::Other,
    }
}

fn describe(tool: &str, input: &Json, cwd: Option<&str>) -> Option<Call> {
    fn change<'a>(edit: &'a Json) -> Option<(&'a str, &'a str)> {
        Some((edit.get("old_string").as_str()?, edit.get("new_string").as_str()?))
    }
    let path = first_text(input, PATH);
    match tool {
        "Shell" => Some(shell::call(input.text("command")?, input.text("description"), cwd)),
        "StrReplace" => Some(edits::replacements(path?, once(change(input)?), cwd)),
        "MultiStrReplace" => {
            Some(edits::replacements(path?, input.get("edits").items().iter().filter_map(change), cwd))
        }
        "Write" => Some(edits::replacements(path?, once(("", input.get("contents").as_str()?)), cwd)),
        "Delete" => {
            let path = tools::absolute(path?, cwd);
            Some(Call { text: format!("{path}\n(deleted)"), label: Some(label::EDIT), files: vec![path] })
        }
        "ApplyPatch" => edits::patch(input.as_str().or(first_text(input, &["patch", "input"]))?, cwd),
        "Read" | "ReadFile" => Some(rows::on_file(input, path, cwd)),
        "TodoWrite" => Some(Call { text: readable::checklist(input.get("todos"), "content")?, ..Call::default() }),
        _ => None,
    }
}
