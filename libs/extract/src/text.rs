//! Small string jobs that both harnesses need.

use std::borrow::Cow;

use relic_proto::{ansi, limits};

pub fn without_nul(text: String) -> String {
    if memchr::memchr(0, text.as_bytes()).is_some() { text.replace('\0', "\u{fffd}") } else { text }
}

fn bounded(text: &str, limit: usize) -> String {
    let mut text = without_nul(text[..text.floor_char_boundary(limit)].to_owned());
    limits::keep_head(&mut text, limit);
    text
}

/// Makes an id or a name fit for the hub.
pub fn name(text: &str) -> String {
    bounded(text, limits::NAME_BYTES)
}

pub fn path(text: &str) -> String {
    bounded(text, limits::PATH_BYTES)
}

pub fn first_chars(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

/// The last part of a Unix or Windows path.
pub fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

pub fn is_uuid(text: &str) -> bool {
    let fits =
        |(at, byte): (usize, u8)| if [8, 13, 18, 23].contains(&at) { byte == b'-' } else { byte.is_ascii_hexdigit() };
    text.len() == 36 && text.bytes().enumerate().all(fits)
}

/// Drops a terminal's colour and cursor sequences, which would be glued to the words that they surround.
pub fn without_colours(text: String) -> String {
    // Stored text must stay as it is, so other sequences are kept, and so is a CSI one from an intermediate byte on.
    let plain = ansi::replace(&text, |sequence| match sequence.strip_prefix("\x1b[") {
        Some(body) => body.find(|character| (' '..='/').contains(&character)).map_or("", |at| &body[at..]),
        None => sequence,
    });
    if let Cow::Owned(plain) = plain { plain } else { text }
}

/// The name of the tag that opens `text`.
pub fn leading_tag(text: &str) -> Option<&str> {
    let rest = text.strip_prefix('<')?;
    let end = rest.find(|character: char| !character.is_ascii_alphanumeric() && !"-_".contains(character))?;
    (end > 0 && rest[end..].starts_with(['>', ' ', '\n'])).then(|| &rest[..end])
}

/// The content of the `tag` element that opens `text`, and what follows it.
pub fn split_element<'a>(text: &'a str, tag: &str) -> Option<(&'a str, &'a str)> {
    text.split_once('>')?.1.split_once(&format!("</{tag}>"))
}

/// The trimmed content of the first `tag` element.
pub fn element<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let start = text.find(&format!("<{tag}>"))?;
    Some(split_element(&text[start..], tag)?.0.trim())
}
