//! A literal value given to a name that promises a secret, in a config file, a shell, code or a sentence.

use std::ops::Range;

use crate::judge::{JUDGED_BYTES, has_letter_and_digit, is_expression, is_placeholder, is_reference, looks_random};
use crate::name::{Holds, MAX_NAME_BYTES, Name};
use crate::scan::Hit;
use crate::text::{
    at, before, contains, ends_line, is_bare, is_url_safe, is_word, quote_end, quoted, run_end, run_start,
    skip_padding, starts_line, starts_with,
};

/// "is", in the languages whose word for a password is a keyword.
const VERBS: &[&str] = &["is ", "是", "为", "為", "คือ", "は", "는"];

/// What stands between a name and its value.
#[derive(Clone, Copy, PartialEq)]
enum Link {
    /// `=` without spaces, a flag's argument, or an XML element's content.
    Tight,
    /// ` = `, `:=` or `=>`, after which a bare word is usually a variable.
    Spaced,
    Colon,
    /// A space, a comma or "is", which often link nothing.
    Loose,
}

pub(crate) fn find(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    let name = Name::around(hit)?;
    let (link, start) = link(text, &name)?;
    let (range, is_quoted) = match quoted(text, start) {
        Some(range) => (range, true),
        None => {
            let start = quote_end(text, start).unwrap_or(start);
            let end = bare_end(text, &name, link, start);
            hit.resume = end.saturating_sub(MAX_NAME_BYTES);
            (start..end, false)
        }
    };
    let value = &text[range.start..range.end.min(range.start + JUDGED_BYTES)];
    if value.len() < 4 {
        return None;
    }
    let stands_alone = starts_line(text, name.start) && ends_line(text, range.end);
    let assignment = Assignment { text, name, link, value, is_quoted, stands_alone };
    (assignment.is_secret() && !is_placeholder(value) && !is_reference(value)).then_some(range)
}

fn link(text: &[u8], name: &Name) -> Option<(Link, usize)> {
    if text[..name.start].ends_with(b"<") && at(text, name.end) == b'>' {
        return Some((Link::Tight, name.end + 1));
    }
    let closed = quote_end(text, name.end);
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
        rest => match VERBS.iter().find(|verb| starts_with(rest, verb)) {
            Some(verb) => (Link::Loose, verb.len() + usize::from(at(rest, verb.len()) == b':')),
            None if sign == name_end => return None,
            None if name.is_flag && closed.is_none() => (Link::Tight, 0),
            None => (Link::Loose, 0),
        },
    };
    Some((link, skip_padding(text, sign + length)))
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
    if key == name_end || !starts_with(&text[key..], "value") {
        return None;
    }
    let key_end = key + "value".len();
    let sign = quote_end(text, key_end).unwrap_or(key_end);
    let is_apart = key > name_end + 1 || at(text, sign) == b'=';
    (is_apart && matches!(at(text, sign), b':' | b'=')).then(|| skip_padding(text, sign + 1))
}

fn bare_end(text: &[u8], name: &Name, link: Link, start: usize) -> usize {
    let opening = text[..name.start].last().copied().unwrap_or(b'\n');
    let stops: &[u8] = match opening {
        b'?' | b'&' => b"&#<>)",
        b'<' => b"<",
        b'{' => b",;}",
        b';' => b";",
        // On a line of its own, as in a .env file, a password may hold any punctuation.
        _ if link != Link::Loose && starts_line(text, name.start) && name.holds == Holds::Password => b"",
        _ => b",;&",
    };
    // Two-byte letters such as `ä` belong to the value. Longer ones are Thai or Chinese prose, which has no spaces.
    let is_short_letter = |byte| matches!(byte, 0x80..=0xbf | 0xc3..=0xdf);
    let end =
        run_end(text, start, usize::MAX, |byte| (is_bare(byte) || is_short_letter(byte)) && !stops.contains(&byte));
    let closers: &[u8] = if matches!(at(text, start), b'<' | b'{' | b'[') { b",;" } else { b",;.:)]}" };
    let trimmed = run_start(text, end, end - start, |byte| closers.contains(&byte));
    // An ellipsis is kept, to show that the value was elided.
    if text[trimmed..end].starts_with(b"...") { end } else { trimmed }
}

struct Assignment<'a> {
    text: &'a [u8],
    name: Name,
    link: Link,
    value: &'a [u8],
    is_quoted: bool,
    /// Nothing else is on the line, as in a config file.
    stands_alone: bool,
}

impl Assignment<'_> {
    fn is_secret(&self) -> bool {
        let value = self.value;
        // In `print("token:", x)` the quote closes a string, and what follows is code.
        if self.is_quoted && b" ,);:\\".contains(&value[0]) {
            return false;
        }
        if value.contains(&b' ') {
            return self.is_passphrase();
        }
        let is_setting = self.is_variable()
            || (self.stands_alone
                && self.link != Link::Spaced
                && !value.iter().any(|byte| b"([<".contains(byte))
                && self.name.holds == Holds::Password);
        if !self.is_quoted && is_expression(value) && !(is_setting && has_letter_and_digit(value)) {
            return false;
        }
        if looks_random(value) {
            return value.len() >= 16 || (self.name.holds != Holds::Perhaps && self.is_assigned());
        }
        match self.name.holds {
            Holds::Password => self.is_password(),
            Holds::Perhaps => false,
            _ if !self.is_assigned() || value.len() < 8 || !value.is_ascii() => false,
            _ if has_letter_and_digit(value) => self.is_quoted || self.link != Link::Spaced || self.stands_alone,
            Holds::Secret => self.is_variable() || (self.is_quoted && !self.repeats_name()),
            Holds::Token => self.is_variable(),
        }
    }

    fn is_password(&self) -> bool {
        let value = self.value;
        let has_digit = value.iter().any(u8::is_ascii_digit);
        if !self.is_assigned() {
            let is_sql = self.is_quoted && self.text[self.name.end..].starts_with(b" '") && self.name.is_capitals;
            let after_name = &self.text[skip_padding(self.text, self.name.end)..];
            let is_stated = VERBS.iter().any(|verb| starts_with(after_name, verb));
            return is_sql || (has_digit && value.len() >= 6 && (is_stated || follows_login(self.text, &self.name)));
        }
        if self.is_quoted {
            return has_digit || (value.is_ascii() && !self.repeats_name()) || self.is_variable();
        }
        let is_in_connection_string = matches!(&self.text[..self.name.start], [.., b';' | b'?' | b'&']);
        if self.is_variable() || (self.link == Link::Tight && is_in_connection_string) {
            return true;
        }
        if self.name.is_flag {
            // Unlike in "the --password flag is required".
            let is_plain_word = value.iter().all(u8::is_ascii_alphabetic);
            return value[0] != b'-'
                && (!is_plain_word || at(self.text, self.name.end) == b'=' || self.ends_argument());
        }
        if has_digit {
            return self.link != Link::Spaced || self.stands_alone || !value.iter().all(|&byte| is_word(byte));
        }
        // `Secret` may be a type and `user_input` a variable, but `swordfish` alone on its line is neither.
        let is_name = value.iter().all(|&byte| is_word(byte)) && !value.iter().all(u8::is_ascii_lowercase);
        self.stands_alone && self.link != Link::Spaced && !is_name && !self.repeats_name()
    }

    /// Several words are a label or a message, unless they are plainly given as the secret.
    fn is_passphrase(&self) -> bool {
        let is_plain =
            self.value[0].is_ascii_lowercase() && self.value.iter().all(|&byte| is_url_safe(byte) || byte == b' ');
        self.name.holds == Holds::Password
            && self.is_assigned()
            && (self.is_variable() || self.name.is_flag || (is_plain && !self.repeats_name()))
    }

    fn is_assigned(&self) -> bool {
        self.link != Link::Loose
    }

    /// `NAME=value`, where a bare word is a literal.
    fn is_variable(&self) -> bool {
        self.name.is_capitals && self.link == Link::Tight
    }

    /// The value names a field or a header, as in `PASSWORD = "new_password"` or `api_key: "x-api-key"`.
    fn repeats_name(&self) -> bool {
        let name = &self.text[self.name.start..self.name.end];
        let words: &[&str] = match self.name.holds {
            Holds::Password => &["passw", "pwd", "required", "invalid", "must "],
            _ => &["key", "token"],
        };
        self.value.eq_ignore_ascii_case(name) || words.iter().any(|word| contains(self.value, word))
    }

    fn ends_argument(&self) -> bool {
        let end = skip_padding(self.text, self.name.end) + self.value.len();
        ends_line(self.text, end) || self.text[end..].starts_with(b" -")
    }
}

/// A `.netrc` entry: `login NAME password VALUE`.
fn follows_login(text: &[u8], name: &Name) -> bool {
    contains(before(text, name.start, MAX_NAME_BYTES), "login ")
}
