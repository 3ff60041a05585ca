//! A secret that a sentence states, in English, Thai, Chinese, Japanese or Korean, or that follows on the next line.

use std::ops::Range;

use crate::judge::{
    JUDGED_BYTES, is_expression, is_generated_key, is_mixed_key, is_reference, is_technical, looks_chosen, looks_strong,
};
use crate::lines::{Line, break_end};
use crate::name::{Holds, Name};
use crate::placeholder::is_placeholder;
use crate::scan::Hit;
use crate::text::{
    at, before, contains, ends_line, ends_with, is_bare, is_one_of, is_short_letter, is_word, quote_end, quoted,
    run_end, run_start, skip_padding, starts_with, starts_word,
};

/// How far the value may be from the name: "the password for the staging database is …".
const REACH: usize = 96;
/// After any other English word, the name is part of a longer noun, as in "the password field is …".
#[rustfmt::skip]
const OPENERS: &[&str] = &[
    "is", "was", "for", "of", "to", "on", "in", "at", "from", "i", "we", "you", "they", "that", "will", "should",
    "has", "here", "below", "set", "changed", "reset",
];
const VERBS: &[&str] = &["is", "was", "be"];
const FOREIGN_LINKS: &[&str] = &["：", "是", "为", "為", "成", "คือ", "เป็น", "ว่า", "は", "는", "은"];
/// Links that count only right after the name.
const NEAR_LINKS: &[&str] = &["| ", "│", "- ", "– ", "— ", "-> ", "→"];
/// These may come between the link and the value.
const ASIDES: &[&str] = &["now ", "just ", "still ", "simply ", "set to ", "as follows", "this:", ":", "：", "**"];
const SENTENCE_ENDS: &[&str] = &[". ", ", ", "; ", "? ", "\n", "\\n", "。", "，", "；", "？"];
const CURLY_QUOTES: [(&str, &str); 3] = [("“", "”"), ("‘", "’"), ("「", "」")];
/// "My password is incorrect" states no password.
const ADJECTIVE_ENDINGS: &[&str] = &[
    "ed", "ing", "ble", "ct", "nt", "ly", "ure", "id", "en", "te", "ive", "al", "ous", "ic", "ong", "ere", "ult", "wn",
    "ex",
];

pub(crate) fn stated(text: &[u8], name: &Name) -> Option<Range<usize>> {
    if name.is_flag {
        return None;
    }
    after_name(text, name).or_else(|| before_name(text, name))
}

/// Whether a word that is only loosely tied to `name` is its secret.
pub(crate) fn is_secret(name: &Name, value: &[u8]) -> bool {
    match name.holds {
        Holds::Password => looks_chosen(value),
        Holds::Secret | Holds::Token => (is_generated_key(value) && !is_placeholder(value)) || looks_strong(value),
        Holds::Perhaps => is_generated_key(value) && !is_placeholder(value),
        Holds::Rarely => is_mixed_key(value),
    }
}

fn after_name(text: &[u8], name: &Name) -> Option<Range<usize>> {
    if text[name.end..].starts_with(b"'s ") {
        return value_at(text, name, name.end + "'s ".len(), false);
    }
    let closed = run_end(text, quote_end(text, name.end).unwrap_or(name.end), 2, |byte| byte == b'*');
    let first = skip_padding(text, closed);
    let word = &text[first..run_end(text, first, 8, |byte| byte.is_ascii_alphabetic())];
    match at(text, first) {
        // A value on the same line has been judged as an assignment.
        b':' | b'=' => return on_next_line(text, name, first + 1),
        b'[' | b'(' if first > closed => {}
        b'0'..=b'9' if first > closed && at(text, first + 1) == b':' => {}
        byte if !byte.is_ascii() || matches!(byte, b'|' | b'-') => {
            if let Some(link) = NEAR_LINKS.iter().find(|link| starts_with(&text[first..], link)) {
                return value_at(text, name, skip_padding(text, first + link.len()), false);
            }
        }
        _ if first > closed && (is_one_of(word, OPENERS) || (!word.is_empty() && !text[name.start].is_ascii())) => {}
        _ => return None,
    }
    after_link(text, name, first).or_else(|| after_foreign_words(text, name, first))
}

/// Thai and Chinese often leave the verb out. The word must then look like a secret by itself.
fn after_foreign_words(text: &[u8], name: &Name, first: usize) -> Option<Range<usize>> {
    let end = run_end(text, first, REACH / 3, |byte| !byte.is_ascii());
    let is_one_phrase = !SENTENCE_ENDS.iter().any(|sign| contains(&text[first..end], sign));
    let (range, _) = word_at(text, (end > first && is_one_phrase).then(|| skip_padding(text, end))?);
    is_plainly_secret(name, &text[range.clone()]).then_some(range)
}

fn is_plainly_secret(name: &Name, value: &[u8]) -> bool {
    is_secret(name, value) && (looks_strong(value) || is_generated_key(value))
}

/// The value after the sentence's verb or colon.
fn after_link(text: &[u8], name: &Name, first: usize) -> Option<Range<usize>> {
    let mut has_passed_verb = false;
    for index in first..text.len().min(first + REACH) {
        let rest = &text[index..];
        let length = match rest[0] {
            b':' | b'=' if !is_bare(at(rest, 1)) || at(rest, 1) == b'*' || !text[index - 1].is_ascii() => 1,
            b'a'..=b'z' if text[index - 1] == b' ' => {
                let word = &rest[..run_end(rest, 0, 4, is_word)];
                let is_link = is_one_of(word, VERBS) || (word == b"to" && is_being_set(text, index));
                if !is_link {
                    continue;
                }
                word.len()
            }
            b'a'..=b'z' | b' ' | 0x80..=0xbf => continue,
            _ if SENTENCE_ENDS.iter().any(|end| rest.starts_with(end.as_bytes())) => return None,
            _ => match FOREIGN_LINKS.iter().find(|link| rest.starts_with(link.as_bytes())) {
                Some(link) => link.len(),
                None => continue,
            },
        };
        let mut start = skip_padding(text, index + length);
        for _ in 0..3 {
            let aside = ASIDES.iter().find(|aside| starts_with(&text[start..], aside));
            start = skip_padding(text, start + aside.map_or(0, |aside| aside.len()));
        }
        let is_verb = !matches!(rest[0], b':' | b'=');
        let value =
            value_at(text, name, start, is_verb || name.is_capitals).or_else(|| on_next_line(text, name, start));
        // After "is generated for root", only a colon can still bring the value.
        if has_passed_verb {
            return value.filter(|value| !is_verb && is_plainly_secret(name, &text[value.clone()]));
        }
        if value.is_some() || !is_verb {
            return value;
        }
        has_passed_verb = true;
    }
    None
}

/// "Set the password to …", unlike "send the password to …".
fn is_being_set(text: &[u8], to: usize) -> bool {
    ["set ", "chang", "updat", "rotat"].iter().any(|verb| contains(before(text, to, 64), verb))
}

/// The word at `start` without its quotes and the sentence's punctuation, and whether it had quotes.
fn word_at(text: &[u8], start: usize) -> (Range<usize>, bool) {
    let near = &text[..text.len().min(start + 16 * JUDGED_BYTES)];
    if let Some(range) = quoted(near, start) {
        return (range, true);
    }
    let curly = CURLY_QUOTES.iter().find(|(opening, _)| text[start..].starts_with(opening.as_bytes()));
    let start = start + curly.map_or(0, |(opening, _)| opening.len());
    let end = run_end(near, start, usize::MAX, |byte| is_bare(byte) || is_short_letter(byte));
    if curly.is_some_and(|(_, closing)| text[end..].starts_with(closing.as_bytes())) {
        return (start..end, true);
    }
    let trimmed = run_start(text, end, end - start, |byte| b".,;:)?".contains(&byte));
    let trimmed = trimmed - if text[start..trimmed].ends_with(b"**") && text[..start].ends_with(b"**") { 2 } else { 0 };
    (start..if text[trimmed..end].starts_with(b"...") { end } else { trimmed }, false)
}

/// With `is_stated`, a verb says that this is the secret, so a password needs no digit among its letters.
fn value_at(text: &[u8], name: &Name, start: usize, is_stated: bool) -> Option<Range<usize>> {
    let (range, is_quoted) = word_at(text, start);
    let value = &text[range.clone()];
    if is_secret(name, value) {
        return Some(range);
    }
    if !is_stated || name.holds != Holds::Password || !(4..=64).contains(&value.len()) {
        return None;
    }
    let is_word_like = !is_expression(value) && !value.iter().any(|byte| b" /".contains(byte));
    let has_digit = value.len() >= 6 && value.iter().any(u8::is_ascii_digit) && is_word_like;
    // Backticks more often hold a name from the code.
    let is_literal = is_quoted
        && value.is_ascii()
        && text[start] != b'`'
        && !b" ,);:\\".contains(&value[0])
        && !contains(value, "passw")
        && (!value.contains(&b' ') || ends_with(&text[name.start..name.end], "phrase"));
    let is_own = ends_with(&text[..name.start], "my ")
        && value.len() >= 7
        && value.iter().all(u8::is_ascii_alphabetic)
        && !ADJECTIVE_ENDINGS.iter().any(|ending| ends_with(value, ending))
        && (ends_line(text, range.end) || b".,".contains(&at(text, range.end)));
    let is_excluded = || is_placeholder(value) || is_reference(value) || is_technical(value);
    ((has_digit || is_literal || is_own) && !is_excluded()).then_some(range)
}

/// A value alone on the next line that has text, perhaps in a code fence or a YAML block.
fn on_next_line(text: &[u8], name: &Name, link_end: usize) -> Option<Range<usize>> {
    let end = run_end(text, link_end, 6, |byte| b" *|>-(".contains(&byte));
    let first = Line::at(text, break_end(text, end)?);
    let has_text = |line: &Line| !line.content().is_empty() && !line.content().starts_with(b"```");
    let line = std::iter::once(first).chain(first.below().take(3)).find(has_text)?;
    let (range, is_quoted) = word_at(text, line.start);
    let after = if is_quoted {
        run_end(text, quote_end(text, range.end).unwrap_or(range.end), 2, |byte| b",;)".contains(&byte))
    } else {
        range.end
    };
    (ends_line(text, after) && is_secret(name, &text[range.clone()])).then_some(range)
}

/// "Use X as the password", and "X is my API key".
fn before_name(text: &[u8], name: &Name) -> Option<Range<usize>> {
    let is_last_noun = !matches!(&text[name.end..], [b' ', b'a'..=b'z', ..])
        || [" for ", " and ", " to ", " when ", " in "].iter().any(|next| starts_with(&text[name.end..], next));
    if !is_last_noun || !text[..name.start].ends_with(b" ") {
        return None;
    }
    let mut end = name.start - 1;
    for _ in 0..4 {
        let start = run_start(text, end, 12, |byte| byte.is_ascii_alphabetic());
        if start == end || !text[..start].ends_with(b" ") {
            return None;
        }
        let is_link = matches!(&text[start..end], b"as" | b"is");
        end = start - 1;
        if is_link {
            let value_end = run_start(text, end, 2, |byte| b"\"'`\\".contains(&byte));
            let range = run_start(text, value_end, JUDGED_BYTES, is_bare)..value_end;
            return is_secret(name, &text[range.clone()]).then_some(range);
        }
    }
    None
}

/// The password in "log in with USER / PASSWORD" or "credentials: USER:PASSWORD".
pub(crate) fn login_pair(hit: &mut Hit) -> Option<Range<usize>> {
    const LEADS: &[&str] = &[":", "=", "：", "**", "is ", "are ", "with ", "as ", "using ", "是", "为"];
    let text = hit.text;
    let mut start = hit.end;
    for _ in 0..3 {
        let next = skip_padding(text, start);
        let Some(lead) = LEADS.iter().find(|lead| starts_with(&text[next..], lead)) else { break };
        start = next + lead.len();
    }
    if start == hit.end || !(hit.keyword.starts_with(['/', '_']) || starts_word(text, hit.start)) {
        return None;
    }
    let start = skip_padding(text, start);
    let start = quote_end(text, start).unwrap_or(start);
    let user_end = run_end(text, start, 64, |byte| is_word(byte) || b"@.+-".contains(&byte));
    let closed = quote_end(text, user_end).unwrap_or(user_end);
    let sign = skip_padding(text, closed);
    let is_spaced = text[closed..].starts_with(b" / ");
    if user_end == start
        || !(is_spaced || (sign == closed && matches!(text[sign..], [b'/' | b':', next, ..] if next != b' ')))
    {
        return None;
    }
    let (range, _) = word_at(text, skip_padding(text, sign + 1));
    looks_chosen(&text[range.clone()]).then_some(range)
}
