//! A secret in one field of a record, whose name is in another: Terraform, cloud CLIs' output, container settings.

use std::ops::Range;

use crate::assignment::secret_at;
use crate::judge::{is_expression, is_reference};
use crate::lines::{Entry, Line, break_end};
use crate::link::Link;
use crate::name::Name;
use crate::placeholder::is_placeholder;
use crate::scan::Hit;
use crate::text::{ends_with, is_one_of, run_end};

pub(crate) const VALUE_KEYS: &[&str] = &["value", "parametervalue", "outputvalue"];
const DEFAULT_KEYS: &[&str] = &["default", "defaultvalue"];
const BLOCK_LINES: usize = 8;

/// The value that goes with `name: NAME`, or that lies in the block `NAME {`.
pub(crate) fn value_of(text: &[u8], name: &Name) -> Option<Range<usize>> {
    let rest_end = run_end(text, name.end, 8, |byte| b"\"',:= {".contains(&byte));
    if rest_end < text.len() {
        break_end(text, rest_end)?;
    }
    let line = Line::around(text, name.start)?;
    let is_label =
        |entry: Entry| entry.value.contains(&name.start) && ["name", "key"].iter().any(|key| ends_with(entry.key, key));
    let entry = if line.entry().is_some_and(is_label) {
        value_among(line.siblings())
    } else if matches!(line.content().last(), Some(b'{' | b':')) {
        let indent = line.children(BLOCK_LINES).next()?.indent;
        value_among(line.children(BLOCK_LINES).filter(|child| child.indent == indent))
    } else {
        None
    }?;
    let field = Name { start: entry.key_start, end: entry.key_start + entry.key.len(), is_flag: false, ..*name };
    // A variable's value is a literal even when it is a plain word.
    let is_variable =
        name.is_capitals && !is_expression(&text[entry.value.clone()]) && !text[..entry.value.end].ends_with(b",");
    secret_at(
        text,
        &Name { is_capitals: is_variable, ..field },
        if is_variable { Link::Tight } else { Link::Colon },
        entry.value_start,
    )
}

fn value_among<'a>(lines: impl Iterator<Item = Line<'a>>) -> Option<Entry<'a>> {
    lines
        .filter_map(|line| line.entry())
        .find(|entry| is_one_of(entry.key, VALUE_KEYS) || is_one_of(entry.key, DEFAULT_KEYS))
}

/// The value of a record that says it is secret, by AWS's `Type: SecureString` or Terraform's `sensitive = true`.
pub(crate) fn marked_value(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    // AWS's text output has the value in the next column.
    if hit.is_exact()
        && hit.keyword == "SecureString"
        && text[..hit.start].ends_with(b"\t")
        && text[hit.end..].starts_with(b"\t")
    {
        let value = hit.end + 1..run_end(text, hit.end + 1, usize::MAX, |byte| !b"\t\r\n".contains(&byte));
        // A listing has the version there.
        return Some(value).filter(|value| value.len() >= 6 && !is_placeholder(&text[value.clone()]));
    }
    let line = Line::around(text, hit.start)?;
    let mark = line.entry()?;
    let is_marked = match hit.keyword {
        "sensitive" => mark.key_start == hit.start && text[mark.value].starts_with(b"true"),
        _ => mark.key.eq_ignore_ascii_case(b"type") && mark.value == (hit.start..hit.end),
    };
    let entry = value_among(is_marked.then_some(line)?.siblings())?;
    let value = &text[entry.value.clone()];
    let is_literal = entry.value.start > entry.value_start || (hit.keyword != "sensitive" && !is_expression(value));
    if is_literal && value.len() >= 4 && !is_placeholder(value) && !is_reference(value) {
        hit.others.push(entry.value);
    }
    None
}
