//! Codex CLI: rollouts of every generation, and the index of titles.

mod authors;
mod code_mode;
mod import;
mod known;
mod messages;
mod names;
mod outcome;
mod replay;
mod rollout;
mod script;
mod tools;
mod trace;
mod usage;

use std::collections::HashMap;
use std::io::{self, BufRead};

pub use import::codex_import_source;
pub use rollout::Rollout;

use crate::json::Json;
use crate::output::Carried;
use crate::{Parser, format, lines, repair, text};

/// A parser for a rollout that Codex imported from a transcript which relic reads itself.
pub fn codex_without_imported_turns(file_stem: &str, carried: &mut Carried) -> Box<dyn Parser> {
    Box::new(format::Reader::Codex(Rollout::new(file_stem, carried).without_imported_turns()))
}

/// Whether an object is a whole line of a rollout, not something nested in one.
pub fn is_record(value: &Json) -> bool {
    ["payload", "record_type", "role", "call_id", "summary"].iter().any(|key| value.has(key))
}

/// Reads `session_index.jsonl` into each thread's latest title. Damaged lines are passed over.
pub fn codex_titles(input: &mut dyn BufRead) -> io::Result<HashMap<String, String>> {
    let mut titles = HashMap::new();
    let mut buffer = Vec::new();
    while lines::read_line(input, &mut buffer)?.length > 0 {
        let salvage = repair::salvage(repair::trim(&buffer), |entry| entry.has("thread_name"));
        for entry in salvage.records.iter().filter_map(|entry| Json::parse(entry).ok()) {
            let (Some(id), Some(title)) = (entry.text("id"), entry.get("thread_name").as_str()) else { continue };
            match title.trim() {
                "" => titles.remove(id),
                title => titles.insert(text::name(id), text::without_nul(title.to_owned())),
            };
        }
    }
    Ok(titles)
}
