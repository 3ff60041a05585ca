//! The data of a Kubernetes Secret, whatever its keys are called.

use std::ops::Range;

use memchr::memmem::{find, rfind};

use crate::lines::Line;
use crate::placeholder::is_placeholder;
use crate::scan::Hit;
use crate::text::{at, is_one_of, quoted};

/// `kubectl` prints `data` before `kind`, and a manifest has it after.
const MANIFEST_LINES: usize = 200;
const KIND: &[u8] = b"\"kind\":";
const COMPACT_REACH: usize = 8 << 10;
/// Kept in a Secret for convenience only.
const PUBLIC_KEYS: &[&str] = &["ca.crt", "tls.crt", "namespace", "host", "port", "database", "user", "username"];

pub(crate) fn secret_data(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    if !hit.is_exact() {
        return None;
    }
    if text[..hit.start].ends_with(KIND) {
        return compact_data(hit);
    }
    let line = Line::around(text, hit.start)?;
    line.entry().filter(|entry| entry.key == b"kind" && &text[entry.value.clone()] == b"Secret")?;
    let is_data = |line: &Line| line.entry().is_some_and(|entry| matches!(entry.key, b"data" | b"stringData"));
    for data in line.siblings_within(MANIFEST_LINES, true).filter(is_data) {
        let indent = data.children(usize::MAX).next().map(|child| child.indent);
        for child in data.children(usize::MAX).filter(|child| Some(child.indent) == indent) {
            let Some(entry) = child.entry().filter(|entry| !is_one_of(entry.key, PUBLIC_KEYS)) else { continue };
            // A block of text, such as a whole config file, is left to the other rules.
            keep(hit, entry.value);
        }
    }
    None
}

fn keep(hit: &mut Hit, range: Range<usize>) {
    let value = &hit.text[range.clone()];
    let end = find(value, b" #").unwrap_or(value.len());
    if end >= 4 && !is_placeholder(value[..end].trim_ascii_end()) {
        hit.others.push(range.start..range.start + value[..end].trim_ascii_end().len());
    }
}

/// JSON on one line, as in the annotation `last-applied-configuration`.
fn compact_data(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    let kind = hit.start - KIND.len();
    let floor = kind.saturating_sub(COMPACT_REACH);
    let start = floor + rfind(&text[floor..kind], KIND).unwrap_or(0);
    let start = start + rfind(&text[start..kind], b"\"apiVersion\":").unwrap_or(0);
    let after = &text[hit.end..text.len().min(hit.end + COMPACT_REACH)];
    let after = &after[..find(after, KIND).unwrap_or(after.len())];
    let end = hit.end + find(after, b"{\"apiVersion\":").unwrap_or(after.len());
    for opening in ["\"data\":{", "\"stringData\":{"] {
        let Some(found) = find(&text[start..end], opening.as_bytes()) else { continue };
        let mut index = start + found + opening.len();
        while let Some(key) = quoted(&text[..end], index).filter(|key| at(&text[..end], key.end + 1) == b':') {
            let Some(value) = quoted(&text[..end], key.end + 2) else { break };
            index = end.min(value.end + 2);
            if !is_one_of(&text[key], PUBLIC_KEYS) {
                keep(hit, value);
            }
        }
    }
    None
}
