//! Reads the name around a keyword, such as `DB_PASSWORD` or `nextPageToken`, and says what it may hold.

use crate::marker;
use crate::scan::Hit;
use crate::text::{
    at, before, ends_with, is_one_of, is_url_safe, run_end, run_start, skip_padding, starts_with, starts_word,
};

pub(crate) const MAX_NAME_BYTES: usize = 64;

#[rustfmt::skip]
const SECRET_KEYS: &[&str] = &[
    "api", "access", "account", "admin", "app", "auth", "client", "consumer", "deploy", "encryption", "hmac", "jwt",
    "license", "master", "private", "role", "secret", "service", "shared", "signing", "subscription", "webhook",
];
#[rustfmt::skip]
const NOT_SECRET: &[&str] = &[
    "public", "pub", "publishable", "cache", "host", "foreign", "sort", "partition", "idempotency", "storage",
    "object", "site", "page", "next", "continuation", "pagination", "cursor", "sync", "resume", "cancellation",
    "progress", "bos", "eos", "pad", "unk", "gpg", "s3", "lock", "request", "starting", "forward", "backward",
];
#[rustfmt::skip]
const PASS_OWNERS: &[&str] = &[
    "db", "database", "smtp", "mail", "email", "admin", "user", "root", "redis", "mysql", "pg", "ssh", "ftp", "store",
    "key", "require", "srcstore", "deststore", "auth", "proxy", "become", "sudo", "wifi", "login", "ldap", "bind",
];
/// After these, `PASS` is a round of work or a test's result.
const OTHER_PASSES: &[&str] = &["first", "second", "last", "render", "tests", "all", "must", "should", "expect", "num"];
/// Words for a key or a token. Other keywords outside ASCII mean a password.
const FOREIGN_KEYS: &[&str] =
    &["密钥", "密鑰", "秘钥", "金鑰", "私钥", "令牌", "キー", "トークン", "토큰", "คีย์", "โทเค็น", "โทเคน"];
/// After these, the name still means the secret itself.
#[rustfmt::skip]
const NEUTRAL_ENDINGS: &[&str] = &[
    "", "value", "base", "prod", "production", "dev", "staging", "test", "live", "old", "new", "b64", "hex", "str",
    "string", "confirmation", "confirm",
];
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
    /// Usually a key into a map or a table. Hashes and ids are no secrets here.
    Rarely,
}

pub(crate) struct Name {
    pub start: usize,
    pub end: usize,
    pub holds: Holds,
    /// In capitals, like an environment variable.
    pub is_capitals: bool,
    pub is_flag: bool,
    /// A bare `pwd`, which is the working folder too.
    pub may_be_folder: bool,
}

impl Name {
    pub(crate) fn around(hit: &Hit) -> Option<Self> {
        let text = hit.text;
        if !hit.keyword.is_ascii() {
            let (start, end) = (hit.start, hit.end);
            let holds = match hit.keyword {
                // Alone, Thai's "code" means a password; followed by a noun, it is that thing's number.
                "รหัส" if ["ลับ", "คือ", " ", ":"].iter().any(|next| starts_with(&text[end..], next)) => {
                    Holds::Token
                }
                "รหัส" => return None,
                keyword if FOREIGN_KEYS.contains(&keyword) => Holds::Token,
                _ => Holds::Password,
            };
            return Some(Self { start, end, holds, is_capitals: false, is_flag: false, may_be_folder: false });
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
        if marker::is_kind_at(text, start) || is_in_resource_name(text, start) {
            return None;
        }
        let is_capitals = !text[start..end].iter().any(u8::is_ascii_lowercase);
        let qualifier = trim_separators(&text[start..hit.start]);
        let ending = trim_separators(&text[hit.end..end]);
        let mut holds = holds(hit, qualifier, is_capitals)?;
        if !is_one_of(ending, NEUTRAL_ENDINGS) && !ending.iter().all(u8::is_ascii_digit) {
            let is_described = DESCRIBING_ENDINGS.iter().any(|word| ends_with_word(ending, word));
            if is_described || holds == Holds::Rarely || (!is_capitals && holds == Holds::Perhaps) {
                return None;
            }
            holds = Holds::Perhaps;
        }
        let is_flag = text[start..].starts_with(b"--") || (text[start] == b'-' && text[..start].ends_with(b" "));
        let may_be_folder = hit.keyword == "pwd" && qualifier.is_empty() && !is_login(hit);
        Some(Self { start, end, holds, is_capitals, is_flag, may_be_folder })
    }
}

fn holds(hit: &Hit, qualifier: &[u8], is_capitals: bool) -> Option<Holds> {
    let follows = |words: &[&str]| words.iter().any(|word| ends_with_word(qualifier, word));
    let is_in_query = matches!(&hit.text[..hit.start], [.., b'?' | b'&']);
    let is_variable = is_capitals && !qualifier.is_empty();
    let is_own_word = qualifier.is_empty() || !hit.text[hit.start - 1].is_ascii_alphabetic();
    Some(match hit.keyword {
        "password" | "passwd" | "passphrase" | "passcode" => Holds::Password,
        "pw" if follows(PASS_OWNERS) || (is_variable && is_own_word) => Holds::Password,
        "pw" if qualifier.is_empty() && (hit.text[..hit.start].ends_with(b" -") || is_login(hit)) => Holds::Password,
        "pw" if is_own_word => Holds::Token,
        "psk" if is_own_word => Holds::Password,
        "pass" if follows(OTHER_PASSES) => return None,
        "pass" | "pwd" if follows(PASS_OWNERS) || (is_variable && is_own_word) => Holds::Password,
        // Alone, these are more often a test's result and the working folder.
        "pass" | "pwd" if qualifier.is_empty() && is_login(hit) => Holds::Password,
        "pwd" if !is_capitals => Holds::Password,
        "pass"
            if qualifier.is_empty()
                && (!is_capitals || b"=\">".contains(&at(hit.text, skip_padding(hit.text, hit.end)))) =>
        {
            Holds::Token
        }
        "secret" => Holds::Secret,
        "key" | "token" if follows(NOT_SECRET) => return None,
        "token" => Holds::Token,
        "key" if follows(&["primary", "secondary"]) => Holds::Rarely,
        "key" if follows(SECRET_KEYS) => Holds::Secret,
        "key" if is_variable || is_in_query => Holds::Perhaps,
        "key" if qualifier.is_empty() => return key_in_prose(hit),
        "key" => Holds::Rarely,
        "auth" if follows(&["master"]) => Holds::Password,
        "key-data" | "credential" | "credentials" | "auth" => Holds::Perhaps,
        "_pat" | "_salt" if is_variable => Holds::Perhaps,
        "sig" | "signature" if is_in_query || follows(&["amz", "goog"]) => Holds::Perhaps,
        _ => return None,
    })
}

/// As in `arn:aws:secretsmanager:REGION:ACCOUNT:secret:NAME`.
fn is_in_resource_name(text: &[u8], start: usize) -> bool {
    let lead = || {
        &text[run_start(text, start, 2 * MAX_NAME_BYTES, |byte| is_url_safe(byte) || b":{}$*.".contains(&byte))..start]
    };
    text[..start].ends_with(b":") && (starts_with(lead(), "arn:") || starts_with(lead(), "urn:"))
}

/// What the word `key` holds, by the word before it: "API key", "my key".
fn key_in_prose(hit: &Hit) -> Option<Holds> {
    let text = hit.text;
    match &text[..hit.start] {
        // Azure's `key1` and `key2`.
        _ if at(text, hit.end).is_ascii_digit() => Some(Holds::Rarely),
        [.., b' '] => {
            let end = hit.start - 1;
            let word = &text[run_start(text, end, 16, |byte| byte.is_ascii_alphabetic())..end];
            if is_one_of(word, SECRET_KEYS) {
                Some(Holds::Token)
            } else if is_one_of(word, &["my", "our", "your"]) || !text[..end].last()?.is_ascii() {
                Some(Holds::Perhaps)
            } else {
                (!word.is_empty() && !is_one_of(word, NOT_SECRET)).then_some(Holds::Rarely)
            }
        }
        [.., last] if !last.is_ascii() => Some(Holds::Perhaps),
        _ => None,
    }
}

/// The keyword is a flag or part of a connection string, or a user's name was given just before it.
fn is_login(hit: &Hit) -> bool {
    let lead = before(hit.text, hit.start, MAX_NAME_BYTES);
    if lead.ends_with(b"--") {
        return hit.keyword == "pass";
    }
    if !b":=\"'\\".contains(&at(hit.text, skip_padding(hit.text, hit.end))) {
        // "user NAME pass VALUE"
        return lead.rsplit(|&byte| byte == b' ').nth(2).is_some_and(|word| is_one_of(word, &["user", "username"]));
    }
    let names_user = ["user", "username", "login", "uid", "email"].iter().any(|word| {
        (0..lead.len()).any(|index| {
            starts_with(&lead[index..], word) && b":=\"'".contains(&at(lead, skip_padding(lead, index + word.len())))
        })
    });
    lead.ends_with(b";") || (names_user && !lead.ends_with(b"--- "))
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
