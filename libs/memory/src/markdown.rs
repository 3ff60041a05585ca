//! The parts of a Markdown file that never reach the model: front matter and comments.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

pub enum FrontMatter<'a> {
    Absent,
    Unclosed,
    Closed { yaml: &'a str, body_start: usize },
}

pub fn front_matter(text: &str) -> FrontMatter<'_> {
    let mut lines = text.split_inclusive('\n');
    let Some(first) = lines.next().filter(|line| line.trim_end() == "---") else { return FrontMatter::Absent };
    let mut end = first.len();
    for line in lines {
        if line.trim_end() == "---" {
            return FrontMatter::Closed { yaml: &text[first.len()..end], body_start: end + line.len() };
        }
        end += line.len();
    }
    FrontMatter::Unclosed
}

fn body_start(text: &str) -> usize {
    match front_matter(text) {
        FrontMatter::Closed { body_start, .. } => body_start,
        FrontMatter::Absent | FrontMatter::Unclosed => 0,
    }
}

/// What is left of an HTML block that starts with a comment, once its comments are gone. `None` for other HTML.
pub fn beside_comments(text: &str, block: Range<usize>) -> Option<Vec<Range<usize>>> {
    let (mut kept, mut at) = (Vec::new(), block.start);
    while let Some(open) = text[at..block.end].find("<!--")
        && let Some(length) = text[at + open..block.end].find("-->")
    {
        kept.push(at..at + open);
        at += open + length + "-->".len();
    }
    text[kept.first()?.clone()].trim().is_empty().then_some(())?;
    kept.push(at..block.end);
    kept.retain(|range| !text[range.clone()].trim().is_empty());
    Some(kept)
}

/// The text as Claude Code hands it to the model.
pub fn shown(text: &str) -> String {
    shown_parts(text).into_iter().map(|part| &text[part]).collect()
}

/// Where in `text` an offset in its [`shown`] form lies.
pub fn source_offset(text: &str, mut offset: usize) -> usize {
    for part in shown_parts(text) {
        if offset < part.len() {
            return part.start + offset;
        }
        offset -= part.len();
    }
    text.len()
}

fn shown_parts(text: &str) -> Vec<Range<usize>> {
    let (mut parts, mut at) = (Vec::new(), body_start(text));
    for (event, block) in events(text) {
        if event == Event::Start(Tag::HtmlBlock)
            && let Some(kept) = beside_comments(text, block.clone())
        {
            parts.push(at..block.start);
            parts.extend(kept);
            at = block.end;
        }
    }
    parts.push(at..text.len());
    parts
}

/// The body's events, with their places in `text`.
pub fn events(text: &str) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
    let start = body_start(text);
    let events = Parser::new_ext(&text[start..], Options::ENABLE_TABLES).into_offset_iter();
    events.map(move |(event, range)| (event, start + range.start..start + range.end))
}
