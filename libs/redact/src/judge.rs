//! Tells a secret from a placeholder, a name or a piece of code, by its looks alone.

use crate::marker;
use crate::text::{contains, is_one_of, is_word, starts_with};

/// A value is judged by this much of its beginning.
pub(crate) const JUDGED_BYTES: usize = 256;

/// Types, keywords and stand-ins that follow `password:` in code and in manuals.
#[rustfmt::skip]
const STAND_INS: &[&str] = &[
    "any", "await", "bool", "boolean", "bytes", "default", "disabled", "empty", "enabled", "false", "function",
    "hidden", "include", "inherit", "integer", "invalid", "masked", "missing", "none", "null", "number", "object",
    "omit", "optional", "pass", "passphrase", "passwd", "password", "prompt", "read", "required", "same-origin",
    "secret", "self", "str", "string", "text", "this", "todo", "token", "true", "undefined", "unknown", "unset",
    "value", "varchar", "write",
];

#[rustfmt::skip]
const PLACEHOLDER_PARTS: &[&str] = &[
    "your", "example", "placeholder", "changeme", "change-me", "change_me", "replace", "redacted", "dummy", "fake",
    "removed", "-here", "_here", "xxx",
];

pub(crate) fn has_letter_and_digit(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic)
}

/// Generated text switches between digits, small letters and capitals far more often than names do.
pub(crate) fn looks_random(value: &[u8]) -> bool {
    let value = &value[..value.len().min(JUDGED_BYTES)];
    let is_switch =
        |pair: &&[u8]| has_letter_and_digit(pair) || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    if value.len() >= 12 && value.iter().any(u8::is_ascii_digit) {
        let switches = value.windows(2).filter(is_switch).count();
        if switches * 4 >= value.len() {
            return true;
        }
    }
    value.split(|byte| !byte.is_ascii_alphanumeric()).filter(|run| run.len() >= 20).any(|run| {
        let capitals = run.iter().filter(|byte| byte.is_ascii_uppercase()).count();
        let digits = run.iter().filter(|byte| byte.is_ascii_digit()).count();
        // An acronym gives `HTTPPasswordManager` many capitals, but few switches.
        let is_mixed = capitals * 4 >= run.len() && run.windows(2).filter(is_switch).count() * 7 >= run.len();
        (digits >= 3 && digits < run.len()) || is_mixed
    })
}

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
    is_elided || (!looks_random(value) && PLACEHOLDER_PARTS.iter().any(|part| contains(value, part)))
}

fn is_template(value: &[u8]) -> bool {
    match value {
        [b'<', .., b'>'] | [b'{', .., b'}'] | [b'[', .., b']'] | [b'%', .., b'%'] | [b'+', .., b'+'] => true,
        [b'_', b'_', .., b'_', b'_'] | [b'%', b'(', ..] | [b'%', _] | [b'$', b'0'..=b'9'] => true,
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

/// Says where a secret is kept: a path, an address, or the name of a variable.
pub(crate) fn is_reference(value: &[u8]) -> bool {
    let is_path = ["./", "../", "~/", "arn:", "env:", "env(", "file:", "os.environ/", "C:\\"]
        .iter()
        .any(|opening| starts_with(value, opening));
    let is_constant = value.contains(&b'_') && value.iter().all(|&byte| is_word(byte) && !byte.is_ascii_lowercase());
    is_path || contains(value, "://") || ((value.starts_with(b"/") || is_constant) && !looks_random(value))
}

/// A call, an index, a generic type or a dotted path. Only for values without quotes.
pub(crate) fn is_expression(value: &[u8]) -> bool {
    let operators = value.iter().take_while(|byte| b"&*!@:-(|".contains(byte)).count();
    let rest = &value[operators..];
    let path_length = rest.iter().take_while(|&&byte| is_word(byte) || b".:?!->".contains(&byte)).count();
    let path = &rest[..path_length];
    if looks_random(path) {
        return false;
    }
    match rest.get(path_length) {
        Some(b'(' | b'[' | b'<' | b'{') => !has_letter_and_digit(path) || !looks_random(value),
        _ if operators > 0 && !path.iter().any(u8::is_ascii_digit) => true,
        _ => path.windows(2).any(|pair| matches!(pair, [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_'] | b"::" | b"->")),
    }
}
