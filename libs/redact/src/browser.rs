//! What a browser tool types into a password field, in the tool's input and in what it answers.

use std::ops::Range;

use crate::judge::looks_strong;
use crate::lines::Line;
use crate::placeholder::is_placeholder;
use crate::scan::Hit;
use crate::text::{at, before, contains, is_one_of, quote_end, quoted, run_end, skip_padding, starts_with};

#[rustfmt::skip]
const SECRET_FIELDS: &[&str] = &[
    "passw", "#pass", "passphrase", "passcode", "pwd", "secret", "api key", "api-key", "api_key", "apikey", "access token",
    "密码", "密碼", "パスワード", "비밀번호", "รหัสผ่าน",
];
const FIELD_LINES: usize = 5;
const LABEL_BYTES: usize = 120;

fn names_secret(label: &[u8]) -> bool {
    // The field of "Forgot password: e-mail" takes an address.
    SECRET_FIELDS.iter().any(|word| contains(label, word)) && !contains(label, "mail") && !contains(label, "search")
}

/// A call's row has a `name: value` line for each parameter. Some tools give a field only by its number on the page,
/// and then the typed word must look like a password by itself.
pub(crate) fn tool_input(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    if !hit.is_exact() || text[..hit.start].last().is_some_and(|&byte| byte.is_ascii_alphabetic() && byte != b'n') {
        return None;
    }
    let line = Line::around(text, hit.start).filter(|line| line.start == hit.start)?;
    let entries =
        || std::iter::once(line).chain(line.siblings_within(FIELD_LINES, false)).filter_map(|line| line.entry());
    let typed = entries().find(|entry| is_one_of(entry.key, &["text", "value"]))?;
    let labels = ["element", "selector", "target", "name", "label"];
    let is_labelled = entries().any(|entry| is_one_of(entry.key, &labels) && names_secret(&text[entry.value]));
    let value = &text[typed.value.clone()];
    let is_code = value.ends_with(b",") || value.ends_with(b";");
    if !is_code && (looks_strong(value) || (is_labelled && value.len() >= 4 && !is_placeholder(value))) {
        hit.others.push(typed.value);
    }
    None
}

/// The script that the tool ran, its report, or the field in a snapshot of the page.
pub(crate) fn echo(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    let range = match hit.keyword {
        "typed \"" => return quoted(text, hit.end - 1).filter(|range| looks_strong(&text[range.clone()])),
        "filled " => filled(text, hit)?,
        keyword if keyword.ends_with(['(', ' ']) => script_argument(text, hit)?,
        _ => snapshot_value(text, hit)?,
    };
    (range.len() >= 4 && !is_placeholder(&text[range.clone()])).then_some(range)
}

/// `getByLabel('Password').fill('…')`, or `page.fill('#password', '…')`.
fn script_argument(text: &[u8], hit: &Hit) -> Option<Range<usize>> {
    let first = quoted(text, hit.end)?;
    let after = quote_end(text, first.end)?;
    if let Some(second) = quoted(text, skip_padding(text, after + usize::from(at(text, after) == b',')))
        .filter(|_| at(text, after) == b',')
    {
        return names_secret(&text[first]).then_some(second);
    }
    let lead = before(text, hit.start, LABEL_BYTES);
    let statement = &lead[memchr::memrchr2(b'\n', b';', lead).unwrap_or(0)..];
    let is_typing = hit.keyword != "keys(" || lead.ends_with(b"send") || lead.ends_with(b"send_");
    (is_typing && names_secret(statement)).then_some(first)
}

/// `textbox "Password" [ref=e7]: …`, or `textbox "Password" value="…"`.
fn snapshot_value(text: &[u8], hit: &Hit) -> Option<Range<usize>> {
    let label =
        quoted(text, hit.end - 1).filter(|label| label.len() <= LABEL_BYTES && names_secret(&text[label.clone()]))?;
    let line = Line::around(text, label.end)?;
    let rest = text.get(label.end..line.end)?;
    if let Some(value) = memchr::memmem::find(rest, b" value=") {
        return quoted(text, label.end + value + " value=".len());
    }
    let start = label.end + memchr::memmem::find(rest, b": ")? + 2;
    Some(quoted(text, start).unwrap_or(start..line.end))
}

/// `Filled #password with: …`
fn filled(text: &[u8], hit: &Hit) -> Option<Range<usize>> {
    let selector_end = run_end(text, hit.end, LABEL_BYTES, |byte| !byte.is_ascii_whitespace());
    if !starts_with(&text[selector_end..], " with: ") {
        return None;
    }
    let start = selector_end + " with: ".len();
    let range = start..Line::around(text, start)?.end;
    (names_secret(&text[hit.end..selector_end]) || looks_strong(&text[range.clone()])).then_some(range)
}
