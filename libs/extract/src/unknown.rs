//! Tells of records that relic has no reader for, if they seem to hold text that is therefore missing.

use relic_proto::ids::Key;
use relic_proto::sync::Problem;
use serde::{Deserialize, Serialize};

use crate::json::Json;

const REPORTED_TYPES: usize = 16;
const TYPE_BYTES: usize = 60;
/// Ids, paths and settings have fewer.
const WORDS: usize = 4;
/// For scripts that put no spaces between words.
const FOREIGN_LETTERS: usize = 12;

/// Hashes of the types that a file was already reported for.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reported(Vec<Key>);

impl Reported {
    /// One problem for each type in a file.
    pub fn report(&mut self, record_type: &str, record: &Json) -> Option<Problem> {
        let key = Key::of(&[record_type.as_bytes()]);
        if self.0.len() >= REPORTED_TYPES || self.0.contains(&key) || !holds_text(record, true) {
            return None;
        }
        self.0.push(key);
        // A problem never quotes content, and a damaged line may have anything for a type.
        let is_name = record_type.len() <= TYPE_BYTES
            && record_type.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte));
        let name = if is_name && !record_type.is_empty() { format!(" `{record_type}`") } else { String::new() };
        let message = format!("records of the unknown type{name} seem to hold text, which this relic doesn't read");
        Some(Problem { message, count: 1 })
    }
}

/// Bulky values are opened once: one that is nested without end would otherwise overflow the stack.
fn holds_text(value: &Json, opens_bulk: bool) -> bool {
    match value {
        Json::String(text) => is_prose(text),
        Json::Array(items) => items.iter().any(|item| holds_text(item, opens_bulk)),
        Json::Object(fields) => fields.iter().any(|(name, field)| name != "cwd" && holds_text(field, opens_bulk)),
        Json::Skipped(_) => opens_bulk && value.unpacked(|bulk| holds_text(bulk, false)),
        _ => false,
    }
}

pub fn is_prose(text: &str) -> bool {
    let foreign = || text.chars().filter(|letter| !letter.is_ascii() && letter.is_alphabetic());
    text.split_whitespace().nth(WORDS - 1).is_some() || foreign().nth(FOREIGN_LETTERS - 1).is_some()
}
