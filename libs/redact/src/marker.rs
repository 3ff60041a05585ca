//! Writes and recognises `[REDACTED:kind]`.

use std::ops::Range;

use crate::Finding;
use crate::text::run_end;

const OPENING: &str = "[REDACTED:";
const MAX_KIND_BYTES: usize = 40;

pub fn contains_marker(text: &str) -> bool {
    ranges(text.as_bytes()).next().is_some()
}

pub fn marker(kind: &str) -> String {
    format!("{OPENING}{kind}]")
}

/// What stands before, between and after the markers.
pub fn around_markers(text: &str) -> Vec<&str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for range in ranges(text.as_bytes()) {
        parts.push(&text[start..range.start]);
        start = range.end;
    }
    parts.push(&text[start..]);
    parts
}

/// Takes any well-formed kind, since a newer agent may know more of them.
pub(crate) fn ranges(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    memchr::memchr_iter(b'[', text).filter(|&start| text[start..].starts_with(OPENING.as_bytes())).filter_map(|start| {
        let kind = start + OPENING.len();
        let end = run_end(text, kind, MAX_KIND_BYTES, |byte| byte.is_ascii_lowercase() || byte == b'-');
        (end > kind && text.get(end) == Some(&b']')).then_some(start..end + 1)
    })
}

/// Whether a marker's kind begins at `index`.
pub(crate) fn is_kind_at(text: &[u8], index: usize) -> bool {
    text[..index].ends_with(OPENING.as_bytes())
}

pub(crate) fn replace(text: &str, findings: &[Finding]) -> String {
    let mut redacted = String::with_capacity(text.len());
    let mut copied = 0;
    for finding in findings {
        redacted.extend([&text[copied..finding.range.start], &marker(finding.kind)]);
        copied = finding.range.end;
    }
    redacted.push_str(&text[copied..]);
    redacted
}
