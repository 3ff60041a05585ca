//! Turns the oldest transcripts, which are plain text, into the lines of the newer ones.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::mem;
use std::path::Path;

use serde_json::{Map, Value, json};

use crate::Records;

/// A longer line or section is taken in pieces.
const PIECE_BYTES: usize = 4 << 20;

#[derive(Clone, PartialEq)]
enum Section {
    /// Before the first role.
    Start,
    User,
    Answer,
    Thinking,
    Call(String),
    /// Nothing ties a result to its call, so it could be one of relic's own answers. It is left out.
    Result,
}

struct Sections {
    input: BufReader<File>,
    section: Section,
    text: String,
    /// A prompt may quote the lines that begin sections.
    is_in_query: bool,
}

pub fn records(path: &Path) -> io::Result<Records> {
    let input = BufReader::new(File::open(path)?);
    let mut sections = Sections { input, section: Section::Start, text: String::new(), is_in_query: false };
    Ok(Box::new(std::iter::from_fn(move || sections.next_record().transpose())))
}

impl Sections {
    fn next_record(&mut self) -> io::Result<Option<String>> {
        loop {
            let mut bytes = Vec::new();
            if (&mut self.input).take(PIECE_BYTES as u64).read_until(b'\n', &mut bytes)? == 0 {
                return Ok(self.end_section(Section::Start));
            }
            let line = String::from_utf8_lossy(&bytes);
            let line = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
            let (record, rest) = match self.opening(line) {
                Some((section, rest)) => (self.end_section(section), rest),
                None if self.section == Section::Start && !line.trim().is_empty() => {
                    return Err(io::Error::new(
                        ErrorKind::InvalidData,
                        "it doesn't begin with `user:` or `assistant:`",
                    ));
                }
                None if self.text.len() > PIECE_BYTES => (self.end_section(self.section.clone()), line),
                None => (None, line),
            };
            if self.section == Section::User {
                self.is_in_query =
                    (self.is_in_query || line.starts_with("<user_query>")) && !line.contains("</user_query>");
            }
            self.text.extend([rest, "\n"]);
            if record.is_some() {
                return Ok(record);
            }
        }
    }

    /// The section that a line begins, and the line's own text.
    fn opening<'a>(&self, line: &'a str) -> Option<(Section, &'a str)> {
        match line.trim_end() {
            _ if self.is_in_query => None,
            "user:" => Some((Section::User, "")),
            "assistant:" | "A:" => Some((Section::Answer, "")),
            _ if self.section == Section::User => None,
            _ if line.starts_with("[Tool result]") => Some((Section::Result, "")),
            line => match line.strip_prefix("[Tool call] ") {
                Some(tool) => Some((Section::Call(tool.to_owned()), "")),
                None => Some((Section::Thinking, line.strip_prefix("[Thinking]")?)),
            },
        }
    }

    fn end_section(&mut self, next: Section) -> Option<String> {
        let text = mem::take(&mut self.text);
        let (role, block) = match mem::replace(&mut self.section, next) {
            Section::Start | Section::Result => return None,
            Section::Call(tool) => ("assistant", json!({"type": "tool_use", "name": tool, "input": arguments(&text)})),
            Section::User => ("user", json!({"type": "text", "text": text.trim()})),
            Section::Answer => ("assistant", json!({"type": "text", "text": text.trim()})),
            Section::Thinking => ("assistant", json!({"type": "thinking", "thinking": text.trim()})),
        };
        Some(json!({"role": role, "message": {"content": [block]}}).to_string())
    }
}

/// Each argument begins a line with `  name: `, and its value may go on over more lines.
fn arguments(text: &str) -> Map<String, Value> {
    let mut fields: Vec<(&str, String)> = Vec::new();
    let is_name = |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    for line in text.trim_end().lines() {
        let field = line.strip_prefix("  ").and_then(|rest| rest.split_once(": ")).filter(|(name, _)| is_name(name));
        // The lines of a file's content can look like arguments.
        let is_content = fields.last().is_some_and(|(name, _)| name.ends_with("contents") || name.ends_with("_string"));
        match (
            field.filter(|(name, _)| !is_content || matches!(*name, "path" | "old_string" | "new_string")),
            fields.last_mut(),
        ) {
            (Some((name, value)), _) => fields.push((name, value.to_owned())),
            (None, Some((_, value))) => value.extend(["\n", line]),
            (None, None) => {}
        }
    }
    // Of two with one name, the later is a line of content.
    fields.into_iter().fold(Map::new(), |mut map, (name, value)| {
        map.entry(name).or_insert(value.into());
        map
    })
}
