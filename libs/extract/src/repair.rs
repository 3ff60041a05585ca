//! The slow path: saves what it can from a line that is not one JSON object.

use std::borrow::Cow;
use std::fmt::Write;

use serde::de::IgnoredAny;

use crate::json::Json;

/// The search for whole records may scan a line this many times over.
const SEARCH_EFFORT: usize = 16;
/// Repairs copy a line several times.
pub const LONGEST_BYTES: usize = 8 << 20;
/// Bounds both the records of one line and its escaped control bytes.
const MOST_PARTS: usize = 100_000;
const REPLACEMENT: &str = "\\ufffd";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Damage {
    NotJson,
    PartlyJson,
    Joined,
    ControlBytes,
    InvalidUtf8,
    Oversized,
    Crowded,
    BeyondRepair,
    Utf16,
}

impl Damage {
    pub fn cause(self) -> &'static str {
        match self {
            Self::NotJson => "not a whole JSON object; skipped",
            Self::PartlyJson => "a record is cut short; the whole records beside it were kept",
            Self::Joined => "several records on one line; all were kept",
            Self::ControlBytes => "stray NUL or control bytes; the records were kept",
            Self::InvalidUtf8 => "invalid UTF-8; replaced with U+FFFD",
            Self::Oversized => "longer than 64 MiB; skipped",
            Self::Crowded => "it holds more than about 8 MiB of rows; only the first were kept",
            Self::BeyondRepair => "damaged, and too long to repair; skipped",
            Self::Utf16 => "the file is UTF-16, not UTF-8; convert it to have it read",
        }
    }

    pub fn loses_a_record(self) -> bool {
        matches!(self, Self::NotJson | Self::PartlyJson | Self::Oversized | Self::BeyondRepair | Self::Utf16)
    }
}

pub struct Salvage {
    /// Each is a JSON object.
    pub records: Vec<String>,
    pub damage: Option<Damage>,
}

/// Drops a byte-order mark and surrounding white space.
pub fn trim(line: &[u8]) -> &[u8] {
    line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line).trim_ascii()
}

pub fn is_utf16(head: &[u8]) -> bool {
    matches!(head, [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'{', 0, _, 0, ..] | [0, b'{', 0, ..])
}

/// `is_record` tells a record from an object that was nested in a broken one.
pub fn salvage(line: &[u8], is_record: fn(&Json) -> bool) -> Salvage {
    if line.iter().filter(|byte| **byte != 0).count() > LONGEST_BYTES {
        return Salvage { records: Vec::new(), damage: Some(Damage::BeyondRepair) };
    }
    let decoded = String::from_utf8_lossy(line);
    let encoding = matches!(decoded, Cow::Owned(_)).then_some(Damage::InvalidUtf8);
    let text = replace_lone_surrogates(&decoded);
    if is_object(&text) {
        return Salvage { records: vec![text.into_owned()], damage: encoding };
    }
    if (1..=MOST_PARTS).contains(&text.bytes().filter(|byte| *byte < b' ').count()) {
        let escaped = escape_controls(&text);
        if is_object(&escaped) {
            return Salvage { records: vec![escaped], damage: Some(Damage::ControlBytes) };
        }
    }
    split_records(&text, is_record)
}

fn is_object(text: &str) -> bool {
    Json::parse(text).is_ok_and(|value| value.is_object())
}

fn skip_filler(text: &str) -> &str {
    text.trim_start_matches(|character| character <= ' ' || character == '\u{feff}')
}

fn split_records(text: &str, is_record: fn(&Json) -> bool) -> Salvage {
    let mut records = Vec::new();
    let mut lost = false;
    let mut effort = text.len().saturating_mul(SEARCH_EFFORT);
    let mut rest = skip_filler(text);
    while !rest.is_empty() && effort > 0 && records.len() < MOST_PARTS {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        let scanned = match values.next() {
            Some(Ok(_)) => {
                let (candidate, after) = rest.split_at(values.byte_offset());
                let after = skip_filler(after);
                let stands_alone = |value: &Json| !after.starts_with([',', '}', ']']) && is_record(value);
                if Json::parse(candidate).is_ok_and(|value| value.is_object() && (!lost || stands_alone(&value))) {
                    records.push(candidate.to_owned());
                    rest = after;
                    continue;
                }
                candidate.len()
            }
            Some(Err(error)) => error.column(),
            None => 0,
        };
        lost = true;
        effort = effort.saturating_sub(scanned);
        rest = memchr::memchr(b'{', &rest.as_bytes()[1..]).map_or("", |start| &rest[start + 1..]);
    }
    let damage = match records.len() {
        0 => Damage::NotJson,
        _ if lost || !rest.is_empty() => Damage::PartlyJson,
        1 => Damage::ControlBytes,
        _ => Damage::Joined,
    };
    Salvage { records, damage: Some(damage) }
}

fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character < ' ' {
            let _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Rewrites each unpaired surrogate escape as `\ufffd`.
pub fn replace_lone_surrogates(text: &str) -> Cow<'_, str> {
    let (mut repaired, mut from) = (Cow::Borrowed(text), 0);
    while let Some(at) = lone_surrogate(text.as_bytes(), from) {
        from = at + REPLACEMENT.len();
        repaired.to_mut().replace_range(at..from, REPLACEMENT);
    }
    repaired
}

/// The same without a copy.
pub fn overwrite_lone_surrogates(line: &mut [u8]) {
    let mut from = 0;
    while let Some(at) = lone_surrogate(line, from) {
        from = at + REPLACEMENT.len();
        line[at..from].copy_from_slice(REPLACEMENT.as_bytes());
    }
}

fn lone_surrogate(text: &[u8], mut at: usize) -> Option<usize> {
    let unit_at = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    loop {
        at += memchr::memchr(b'\\', text.get(at..)?)?;
        match unit_at(at) {
            Some(0xd800..=0xdbff) if matches!(unit_at(at + 6), Some(0xdc00..=0xdfff)) => at += 12,
            Some(0xd800..=0xdfff) => return Some(at),
            _ => at += 2,
        }
    }
}
