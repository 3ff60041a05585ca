//! Fetches just the parts of rows' texts that an answer quotes.

use std::collections::HashMap;

use relic_proto::api::Excerpt;
use relic_proto::ids::RowId;

use super::timeline::Event;
use crate::store::read::Visible;
use crate::store::upgrade::plain_diff;

/// Each may be read whole, and hold a megabyte.
const TEXTS_AT_ONCE: usize = 32;
const DIFF_CHARS: usize = 20_000;
const CHANGED_LINES: usize = 6;
const CHANGED_LINE_CHARS: usize = 160;

/// The first `head` and last `tail` characters of each row, with `…` for what lay between.
pub async fn texts(visible: &Visible, ids: &[RowId], head: usize, tail: usize) -> sqlx::Result<HashMap<RowId, String>> {
    let excerpt = |text: String| relic_index::strip_escapes(&without_middle(text, head, tail)).trim().to_owned();
    let mut excerpts = HashMap::new();
    for some in ids.chunks(TEXTS_AT_ONCE) {
        let texts = visible.texts(some, (tail == 0).then_some(head)).await?;
        excerpts.extend(texts.into_iter().map(|(id, text)| (id, excerpt(text))));
    }
    Ok(excerpts)
}

fn without_middle(text: String, head: usize, tail: usize) -> String {
    let Some((cut, _)) = text.char_indices().nth(head) else { return text };
    match text[cut..].char_indices().rev().nth(tail) {
        Some((last, dropped)) => format!("{}…{}", &text[..cut], &text[cut + last + dropped.len_utf8()..]),
        None => text,
    }
}

pub fn of(event: &Event, text: String) -> Excerpt {
    Excerpt { row: event.id, timestamp: event.timestamp, text }
}

pub async fn starts(visible: &Visible, events: &[&Event], chars: usize) -> sqlx::Result<Vec<Excerpt>> {
    let mut texts = texts(visible, &events.iter().map(|event| event.id).collect::<Vec<_>>(), chars, 0).await?;
    Ok(events.iter().filter_map(|event| Some(of(event, texts.remove(&event.id)?))).collect())
}

pub async fn start(visible: &Visible, event: &Event, chars: usize) -> sqlx::Result<Excerpt> {
    ends(visible, event, chars, 0).await
}

pub async fn start_if_any(visible: &Visible, event: Option<&Event>, chars: usize) -> sqlx::Result<Option<Excerpt>> {
    let Some(event) = event else { return Ok(None) };
    start(visible, event, chars).await.map(Some)
}

pub async fn ends(visible: &Visible, event: &Event, head: usize, tail: usize) -> sqlx::Result<Excerpt> {
    Ok(of(event, texts(visible, &[event.id], head, tail).await?.remove(&event.id).unwrap_or_default()))
}

/// The first lines that an edit changed in `file`.
pub async fn change(visible: &Visible, edit: &Event, file: &str) -> sqlx::Result<Excerpt> {
    let diff = start(visible, edit, DIFF_CHARS).await?.text;
    Ok(of(edit, changed_lines(&diff, edit.changed_files(), file)))
}

fn changed_lines(diff: &str, files: &[String], file: &str) -> String {
    let mut section = None;
    let (mut removed, mut added) = (Vec::new(), Vec::new());
    let diff = plain_diff(diff, files);
    for line in diff.lines() {
        if let Some(path) = files.iter().find(|path| *path == line) {
            section = Some(path.as_str());
        } else if section == Some(file) {
            match line.split_at_checked(1) {
                Some(("-", rest)) if !rest.trim().is_empty() => removed.push(rest.trim()),
                Some(("+", rest)) if !rest.trim().is_empty() => added.push(rest.trim()),
                _ if line == "(deleted)" => removed.push("(the whole file)"),
                _ => {}
            }
        }
    }
    // A line on both sides was only moved or indented, which is worth showing only if nothing else happened.
    let apart = |these: &[&str], those: &[&str]| -> Vec<String> {
        these.iter().filter(|line| !those.contains(line)).map(|line| cut(line, CHANGED_LINE_CHARS)).collect()
    };
    let (gone, mut new) = (apart(&removed, &added), apart(&added, &removed));
    if gone.is_empty() && new.is_empty() {
        new = apart(&added, &[]);
    }
    let gone_shown = gone.len().min((CHANGED_LINES / 3).max(CHANGED_LINES.saturating_sub(new.len())));
    let lines =
        gone[..gone_shown].iter().map(|line| format!("- {line}")).chain(new.iter().map(|line| format!("+ {line}")));
    let more = (gone.len() + new.len() > CHANGED_LINES).then(|| "…".to_owned());
    lines.take(CHANGED_LINES).chain(more).collect::<Vec<_>>().join("\n")
}

pub fn cut(text: &str, chars: usize) -> String {
    let text = text.trim();
    text.char_indices().nth(chars).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
