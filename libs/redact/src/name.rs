//! Reads the name around a keyword, such as `DB_PASSWORD` or `nextPageToken`, and says what it may hold.

use crate::scan::Hit;
use crate::text::{at, ends_with, is_one_of, is_url_safe, run_end, run_start, starts_word};

pub(crate) const MAX_NAME_BYTES: usize = 64;

#[rustfmt::skip]
const SECRET_KEYS: &[&str] = &[
    "api", "access", "account", "admin", "app", "auth", "client", "consumer", "deploy", "encryption", "hmac", "jwt",
    "license", "master", "private", "role", "secret", "service", "shared", "signing", "subscription", "webhook",
];
#[rustfmt::skip]
const NOT_SECRET: &[&str] = &[
    "public", "pub", "publishable", "cache", "primary", "foreign", "sort", "partition", "idempotency", "storage",
    "object", "site", "page", "next", "continuation", "pagination", "cursor", "sync", "resume", "cancellation",
    "progress", "bos", "eos", "pad", "unk", "gpg",
];
const PASS_OWNERS: &[&str] =
    &["db", "database", "smtp", "mail", "admin", "user", "root", "redis", "mysql", "pg", "ssh", "ftp", "store", "key"];
/// After these, the name still means the secret itself.
const NEUTRAL_ENDINGS: &[&str] =
    &["", "value", "base", "prod", "production", "dev", "staging", "test", "live", "old", "new", "b64", "hex", "str"];
/// After these, it means something about the secret.
#[rustfmt::skip]
const DESCRIBING_ENDINGS: &[&str] = &[
    "id", "ids", "name", "url", "uri", "path", "file", "dir", "hash", "sha", "sha256", "arn", "address", "version",
    "fingerprint", "prefix", "at",
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Holds {
    /// Chosen by a person, so it may look like anything.
    Password,
    Secret,
    /// Parsers and language models have tokens too.
    Token,
    /// A secret only when the value looks generated.
    Perhaps,
}

pub(crate) struct Name {
    pub start: usize,
    pub end: usize,
    pub holds: Holds,
    /// In capitals, like an environment variable.
    pub is_capitals: bool,
    pub is_flag: bool,
}

impl Name {
    pub(crate) fn around(hit: &Hit) -> Option<Self> {
        let text = hit.text;
        if !hit.keyword.is_ascii() {
            let (start, end) = (hit.start, hit.end);
            return Some(Self { start, end, holds: Holds::Password, is_capitals: false, is_flag: false });
        }
        // `tokenizer` and `max_tokens` are other words.
        let next = at(text, hit.end);
        if next.is_ascii_lowercase() || (next.is_ascii_uppercase() && text[hit.end - 1].is_ascii_uppercase()) {
            return None;
        }
        let end = run_end(text, hit.end, MAX_NAME_BYTES, is_url_safe);
        let mut start = run_start(text, hit.start, MAX_NAME_BYTES, is_url_safe);
        if start < hit.start && text[start] != b'-' {
            // The run may begin inside an escape, as with `\nDB_PASSWORD`.
            start = (start + 1..=hit.start.min(start + 5))
                .find(|&index| text[index - 1].is_ascii_alphanumeric() && starts_word(text, index))
                .unwrap_or(start);
        }
        let is_capitals = !text[start..end].iter().any(u8::is_ascii_lowercase);
        let qualifier = trim_separators(&text[start..hit.start]);
        let ending = trim_separators(&text[hit.end..end]);
        let mut holds = holds(hit, qualifier, is_capitals)?;
        if !is_one_of(ending, NEUTRAL_ENDINGS) && !ending.iter().all(u8::is_ascii_digit) {
            let is_described = DESCRIBING_ENDINGS.iter().any(|word| ends_with_word(ending, word));
            if is_described || (!is_capitals && holds == Holds::Perhaps) {
                return None;
            }
            holds = Holds::Perhaps;
        }
        Some(Self { start, end, holds, is_capitals, is_flag: text[start..].starts_with(b"--") })
    }
}

fn holds(hit: &Hit, qualifier: &[u8], is_capitals: bool) -> Option<Holds> {
    let follows = |words: &[&str]| words.iter().any(|word| ends_with_word(qualifier, word));
    let is_in_query = matches!(&hit.text[..hit.start], [.., b'?' | b'&']);
    let is_variable = is_capitals && !qualifier.is_empty();
    let is_own_word = qualifier.is_empty() || !hit.text[hit.start - 1].is_ascii_alphabetic();
    Some(match hit.keyword {
        "password" | "passwd" | "passphrase" => Holds::Password,
        "pass" | "pwd" if follows(PASS_OWNERS) || (is_variable && is_own_word) => Holds::Password,
        "pwd" if !is_capitals => Holds::Password,
        "pass" if qualifier.is_empty() => Holds::Token,
        "secret" => Holds::Secret,
        "key" | "token" if follows(NOT_SECRET) => return None,
        "token" => Holds::Token,
        "key" if follows(SECRET_KEYS) => Holds::Secret,
        "key" if is_variable || is_in_query => Holds::Perhaps,
        "key-data" | "credential" | "credentials" | "auth" => Holds::Perhaps,
        "_pat" | "_salt" if is_variable => Holds::Perhaps,
        "sig" | "signature" if is_in_query || follows(&["amz", "goog"]) => Holds::Perhaps,
        _ => return None,
    })
}

/// `word` is the last word of a name in snake, kebab or camel case.
fn ends_with_word(name: &[u8], word: &str) -> bool {
    ends_with(name, word)
        && match &name[..=name.len() - word.len()] {
            [.., previous, first] => {
                !previous.is_ascii_alphabetic() || (previous.is_ascii_lowercase() && first.is_ascii_uppercase())
            }
            _ => true,
        }
}

fn trim_separators(name: &[u8]) -> &[u8] {
    let is_separator = |byte| matches!(byte, b'_' | b'-');
    let name = &name[run_end(name, 0, name.len(), is_separator)..];
    &name[..run_start(name, name.len(), name.len(), is_separator)]
}
