//! Finds where a name's value begins and ends, in the syntax of config files, shells and code.

use crate::name::{Holds, MAX_NAME_BYTES, Name};
use crate::text::{
    at, ends_line, is_bare, is_one_of, is_short_letter, is_url_safe, is_word, quote_end, run_end, run_start,
    skip_padding, starts_line, starts_with,
};
use crate::{calls, fields};

/// What stands between a name and its value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Link {
    /// `=` without spaces, a flag's argument, or an XML element's content.
    Tight,
    /// ` = `, `:=` or `=>`, after which a bare word is usually a variable.
    Spaced,
    Colon,
    /// A space or a comma, which often link nothing.
    Loose,
}

/// How the name is tied to a value, and where that begins.
pub(crate) fn link(text: &[u8], name: &Name) -> Option<(Link, usize)> {
    if text[..name.start].ends_with(b"<") && at(text, name.end) == b'>' {
        return Some((Link::Tight, name.end + 1));
    }
    let closed = quote_end(text, name.end);
    if let Some(value) = element_content(text, name, closed) {
        return Some((Link::Tight, value));
    }
    let name_end = run_end(text, closed.unwrap_or(name.end), 2, |byte| matches!(byte, b']' | b'*'));
    if let Some(value) = paired_value(text, name_end) {
        return Some((Link::Colon, value));
    }
    let sign = skip_padding(text, name_end);
    let (link, length) = match &text[sign..] {
        [b'=', b'=' | b'~', ..] | [b':', b':', ..] => return None,
        // A match arm, such as `Plugin::Password => "name"`.
        [b'=', b'>', ..] if text[..name.start].ends_with(b"::") => return None,
        [b'=', b'>', ..] | [b':' | b'?', b'=', ..] => (Link::Spaced, 2),
        [b'=', ..] if text[sign - 1] == b' ' => (Link::Spaced, 1),
        // `NAME= other` leaves the variable empty.
        [b'=', b' ', ..] => (Link::Spaced, 1),
        [b'=', ..] => (Link::Tight, 1),
        // A shell's default: `${NAME:-value}`.
        [b':', b'-', ..] if text[..name.start].ends_with(b"${") => (Link::Colon, 2),
        [b':', b'*', b'*', b' ', ..] => (Link::Colon, 3),
        [b':', ..] => return Some(after_colon(text, sign + 1)),
        [b',', ..] if closed.is_some() => (Link::Loose, 1),
        rest if starts_with(rest, "：") => (Link::Colon, "：".len()),
        [b'(', ..] if calls::is_setter(text, name) && quote_end(text, sign + 1).is_some() => (Link::Colon, 1),
        // Chinese and Thai need no space before a value.
        _ if sign == name_end && text[name.start].is_ascii() => return None,
        _ if name.is_flag && closed.is_none() => (Link::Tight, 0),
        _ => (Link::Loose, 0),
    };
    Some((link, skip_padding(text, sign + length)))
}

/// The content of `<property name="password">`, or of the element after `<name>password</name>`.
fn element_content(text: &[u8], name: &Name, closed: Option<usize>) -> Option<usize> {
    if let Some(closed) = closed.filter(|&closed| at(text, closed) == b'>') {
        let attribute = &text[..run_start(text, name.start, MAX_NAME_BYTES, |byte| is_url_safe(byte) || byte == b'.')];
        return (attribute.ends_with(b" name=\"") || attribute.ends_with(b" key=\"")).then_some(closed + 1);
    }
    let closing = ["</name>", "</key>"].iter().find(|tag| starts_with(&text[name.end..], tag))?;
    let next = run_end(text, name.end + closing.len(), MAX_NAME_BYTES, |byte| byte != b'<');
    ["<value>", "<string>"].iter().find(|tag| starts_with(&text[next..], tag)).map(|tag| next + tag.len())
}

/// Steps over a type, as in `password: str = "…"`.
fn after_colon(text: &[u8], index: usize) -> (Link, usize) {
    let start = skip_padding(text, index);
    let type_end = run_end(text, start, 32, |byte| is_word(byte) || b"&[]<>|? ".contains(&byte));
    if type_end > start && text[type_end - 1..].starts_with(b" = ") {
        return (Link::Spaced, skip_padding(text, type_end + 1));
    }
    (Link::Colon, start)
}

/// The value in `name: DB_PASSWORD` + `value: …`, as Kubernetes, ECS and XML settings write it.
fn paired_value(text: &[u8], name_end: usize) -> Option<usize> {
    let index = name_end + if text[name_end..].starts_with(b"\\n") { 2 } else { 0 };
    let key = run_end(text, index, 48, |byte| !byte.is_ascii_alphabetic() && !b":=".contains(&byte));
    let key_end = run_end(text, key, 16, |byte| byte.is_ascii_alphabetic());
    if key == name_end || !is_one_of(&text[key..key_end], fields::VALUE_KEYS) {
        return None;
    }
    let sign = quote_end(text, key_end).unwrap_or(key_end);
    let is_apart = key > name_end + 1 || at(text, sign) == b'=';
    (is_apart && matches!(at(text, sign), b':' | b'=')).then(|| skip_padding(text, sign + 1))
}

/// Where a value without quotes ends.
pub(crate) fn bare_end(text: &[u8], name: &Name, link: Link, start: usize) -> usize {
    let opening = text[..name.start].last().copied().unwrap_or(b'\n');
    if let Some(end) = app_password_end(text, start).filter(|_| name.holds == Holds::Password && link != Link::Loose) {
        return end;
    }
    let stops: &[u8] = match opening {
        _ if text[..start].ends_with(b">") && link == Link::Tight => b"<",
        // ODBC puts braces around a value that holds a semicolon.
        b';' if at(text, start) == b'{' => b"}",
        b'?' | b'&' if name.holds == Holds::Password => b"&<>)",
        b'?' | b'&' => b"&#<>)",
        b'{' => b",;}",
        b';' => b";",
        // On a line of its own, as in a .env file, a password may hold any punctuation.
        _ if link != Link::Loose && starts_line(text, name.start) && name.holds == Holds::Password => b"",
        _ => b",;&",
    };

    let end =
        run_end(text, start, usize::MAX, |byte| (is_bare(byte) || is_short_letter(byte)) && !stops.contains(&byte));
    if stops == b"}" {
        return end + usize::from(at(text, end) == b'}');
    }
    let closers: &[u8] = if matches!(at(text, start), b'<' | b'{' | b'[') { b",;" } else { b",;.:)]}" };
    let trimmed = run_start(text, end, end - start, |byte| closers.contains(&byte));
    // An ellipsis is kept, to show that the value was elided.
    if text[trimmed..end].starts_with(b"...") { end } else { trimmed }
}

/// Google shows an app password as four groups of four letters.
fn app_password_end(text: &[u8], start: usize) -> Option<usize> {
    let groups = text.get(start..start + 19)?;
    let fits = |(index, byte): (usize, &u8)| if index % 5 == 4 { *byte == b' ' } else { byte.is_ascii_lowercase() };
    (groups.iter().enumerate().all(fits) && ends_line(text, start + 19)).then_some(start + 19)
}
