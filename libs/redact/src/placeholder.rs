//! Values that stand for a secret without being one.

use crate::judge::{JUDGED_BYTES, looks_random};
use crate::marker;
use crate::text::{contains, is_one_of, is_word, starts_with};

/// Types, keywords and stand-ins that follow `password:` in code and in manuals.
#[rustfmt::skip]
const STAND_INS: &[&str] = &[
    "any", "argument", "await", "bool", "boolean", "bytes", "default", "disabled", "empty", "enabled", "false", "flag",
    "flags", "function", "hidden", "include", "incorrect", "inherit", "integer", "invalid", "masked", "missing", "none",
    "null", "number", "object", "omit", "option", "optional", "options", "parameter", "pass", "passphrase", "passwd",
    "password", "prompt", "read", "required", "same-origin", "secret", "self", "str", "string", "text", "this", "todo",
    "token", "true", "undefined", "unknown", "unset", "value", "varchar", "write", "wrong",
];

/// These tell the reader to put something else in their place.
const INSTRUCTIONS: &[&str] = &["your", "here", "placeholder", "change", "changeme", "replace", "redacted", "xxx"];
const PRETENCES: &[&str] = &["example", "dummy", "fake", "removed"];
const NOUNS: &[&str] = &["password", "passwd", "pass", "pwd", "secret", "token", "key", "credential", "value"];
#[rustfmt::skip]
const FILLERS: &[&str] = &[
    "a", "access", "api", "auth", "client", "db", "in", "it", "me", "my", "please", "prod", "production", "sk", "test",
    "the", "this", "with",
];
const SEPARATORS: &[u8] = b"-_. ";

/// Stands for a secret without being one: `${VAR}`, `<your-key>`, `****`, `string`.
pub(crate) fn is_placeholder(value: &[u8]) -> bool {
    let value = &value[..value.len().min(JUDGED_BYTES)];
    if !value.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()) || is_one_of(value, STAND_INS) {
        return true;
    }
    if is_template(value) || marker::ranges(value).next().is_some() {
        return true;
    }
    let is_elided = ["...", "…", "***", "•••", "xxxxxx"].iter().any(|part| contains(value, part));
    is_elided
        || value.iter().all(|byte| byte.eq_ignore_ascii_case(&b'x'))
        || (!looks_random(value) && is_worded_as_stand_in(value))
}

/// `your-api-key` and `fakepassword123` are stand-ins. `fakeMoon42` is a password that happens to hold such a word.
fn is_worded_as_stand_in(value: &[u8]) -> bool {
    let has = |words: &[&str]| words.iter().any(|word| contains(value, word));
    if !has(INSTRUCTIONS) && !has(PRETENCES) {
        return false;
    }
    let words = || value.split(|byte| SEPARATORS.contains(byte));
    let is_plain = value.iter().all(|byte| byte.is_ascii_alphabetic() || SEPARATORS.contains(byte));
    let is_instruction = words().any(|word| is_one_of(word, INSTRUCTIONS)) || starts_with(value, "your");
    (is_plain && (is_instruction || has(NOUNS)))
        || (is_instruction && has(NOUNS) && words().count() > 2)
        || words().all(is_stock_wording)
}

/// Nothing but the words below, run together, and perhaps a count such as `123`.
fn is_stock_wording(mut word: &[u8]) -> bool {
    let stock = || [INSTRUCTIONS, PRETENCES, NOUNS, FILLERS].into_iter().flatten();
    while let Some(length) = stock().filter(|stock| starts_with(word, stock)).map(|stock| stock.len()).max() {
        word = &word[length..];
    }
    b"1234567890".starts_with(word) || word == b"!"
}

fn is_template(value: &[u8]) -> bool {
    match value {
        [b'<', .., b'>'] | [b'{', .., b'}'] | [b'[', .., b']'] | [b'%', .., b'%'] | [b'+', .., b'+'] => true,
        [b'_', b'_', .., b'_', b'_']
        | [b'%', b'(', ..]
        | [b'%', _]
        | [b'%', b's', b':' | b'/' | b' ', ..]
        | [b'$', b'0'..=b'9'] => true,
        [b'<' | b'{' | b'[', ..] => !looks_random(value),
        [b'$', name @ ..] if is_variable(name) => true,
        _ => ["${", "$(", "{{", "#{"].iter().any(|opening| contains(value, opening)),
    }
}

/// What follows `$` in a shell or PHP, unlike the rest of `$ecr3t!`.
fn is_variable(name: &[u8]) -> bool {
    let is_path = name.iter().all(|&byte| is_word(byte) || b":.->/".contains(&byte));
    is_path && (!name.iter().any(u8::is_ascii_digit) || !name.iter().any(u8::is_ascii_lowercase))
}
