//! Armoured private keys.
//!
//! Tools print keys with line numbers, diff markers, file names or escaped line breaks, and cut them off anywhere. So
//! a key is not parsed: it is a chain of long base64 runs with short gaps between them, next to a BEGIN or END line.

use std::ops::Range;

use crate::judge::looks_random;
use crate::scan::Hit;
use crate::text::{before, is_base64, run_end, run_start, starts_with};

/// Room for `Proc-Type`, `DEK-Info`, `Version` and `Comment` lines.
const MAX_HEADER_GAP: usize = 320;
/// Room for a margin such as grep's file name, and for a short last line.
const MAX_LINE_GAP: usize = 160;
const MAX_MARGIN: usize = 24;
const DASHES: &[u8] = b"----";

pub(crate) fn find(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    if hit.keyword.ends_with(':') {
        // PuTTY's format has no armour.
        return body_end(text, hit.end).map(|end| hit.start..end);
    }
    let label = run_start(text, hit.start, 32, is_label);
    let start = run_start(text, label, 5, |byte| byte == b'-');
    let end = armour_end(text, hit.end);
    if label - start < DASHES.len() {
        return None;
    }
    match text[label..hit.start].trim_ascii_start() {
        [b'B', b'E', b'G', b'I', b'N', ..] => body_end(text, end).map(|end| start..end),
        [b'E', b'N', b'D', ..] => body_start(text, start).map(|start| start..end),
        _ => None,
    }
}

fn is_label(byte: u8) -> bool {
    byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' '
}

fn armour_end(text: &[u8], label: usize) -> usize {
    run_end(text, run_end(text, label, 48, is_label), 5, |byte| byte == b'-')
}

fn is_key_line(run: &[u8]) -> bool {
    run.len() >= 60 || (run.len() >= 16 && looks_random(run))
}

fn body_end(text: &[u8], start: usize) -> Option<usize> {
    let mut last_line = None;
    let mut limit = start + MAX_HEADER_GAP;
    let mut index = start;
    while index < limit.min(text.len()) {
        if text[index..].starts_with(DASHES) {
            let label = run_end(text, index, 8, |byte| matches!(byte, b'-' | b' '));
            if last_line.is_some() && starts_with(&text[label..], "END") {
                return Some(armour_end(text, label));
            }
            break;
        }
        let end = run_end(text, index, usize::MAX, is_base64);
        if is_key_line(&text[index..end]) {
            last_line = Some(end);
            limit = end + MAX_LINE_GAP;
        }
        index = end.max(index + 1);
    }
    last_line.map(|end| cut_line_end(text, end))
}

/// A key that was cut off may end in a line too short to judge. It counts when no prose follows it.
fn cut_line_end(text: &[u8], last_line: usize) -> usize {
    let line = match &text[last_line..] {
        [b'\n', ..] => last_line + 1,
        [b'\r', b'\n', ..] | [b'\\', b'n', ..] => last_line + 2,
        _ => return last_line,
    };
    let start = run_end(text, line, MAX_MARGIN, |byte| !byte.is_ascii_alphabetic() && byte != b'\n');
    let end = run_end(text, start, 60, is_base64);
    let is_last = matches!(&text[end..], [] | [b'"' | 0xe2, ..] | [b'.', b'.', ..]);
    if end > start && is_last { end } else { last_line }
}

/// For the tail of a key whose BEGIN line is missing.
fn body_start(text: &[u8], end: usize) -> Option<usize> {
    let mut first_line = None;
    let mut limit = end.saturating_sub(MAX_LINE_GAP);
    let mut index = end;
    while index > limit && before(text, index, DASHES.len()) != DASHES {
        let start = run_start(text, index, usize::MAX, is_base64);
        if index - start >= 40 && is_key_line(&text[start..index]) {
            // The `n` of an escaped line break is no part of the key.
            first_line = Some(start + usize::from(text[..start].ends_with(b"\\")));
            limit = start.saturating_sub(MAX_LINE_GAP);
        }
        index = start.min(index - 1);
    }
    first_line
}
