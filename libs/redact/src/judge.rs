//! Tells a secret from a name or a piece of code, by its looks alone.

use crate::placeholder::is_placeholder;
use crate::text::{at, contains, is_url_safe, is_word, run_end, run_start, starts_with};

/// A value is judged by this much of its beginning.
pub(crate) const JUDGED_BYTES: usize = 256;

const SIGNS: &[u8] = b"!@#$%^&*";

/// Names that code and manuals write with a number: `Uint8Array`, `sha256`, `oauth2Token`.
#[rustfmt::skip]
const NUMBERED_TERMS: &[&str] = &[
    "aes128", "aes192", "aes256", "argon2", "argon2i", "argon2id", "auth0", "b64", "base32", "base58", "base64",
    "base64url", "blake2b", "blake3", "bytes32", "chacha20", "crc32", "curve25519", "e2e", "ec2", "ed25519", "ed448",
    "es256", "float32", "float64", "hs256", "hs384", "hs512", "http2", "i18n", "int8", "int16", "int32", "int64",
    "ipv4", "ipv6", "k8s", "latin1", "md5", "oauth1", "oauth2", "p256", "p384", "p521", "pbkdf2", "pkcs1", "pkcs7",
    "pkcs8", "pkcs11", "pkcs12", "poly1305", "rs256", "rsa2048", "rsa4096", "s3", "secp256k1", "sha1", "sha2", "sha3",
    "sha224", "sha256", "sha384", "sha512", "u8", "u16", "u32", "u64", "uint8", "uint16", "uint32", "uint64",
    "uint128", "uint256", "utf8", "utf16", "v1", "v2", "v3", "v4", "varchar2", "win32", "x25519", "x448", "x509",
];
/// What follows a number that measures something: `12-character`, `256bit`.
const UNITS: &[&str] = &["bit", "byte", "char", "day", "digit", "hour", "min", "month", "sec", "word", "year"];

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

/// A type, an identifier or a measure, whose digits would otherwise make it look like a secret.
pub(crate) fn is_technical(value: &[u8]) -> bool {
    let number = run_end(value, 0, value.len(), |byte| byte.is_ascii_digit());
    let unit = &value[run_end(value, number, 2, |byte| matches!(byte, b'-' | b'+'))..];
    if number > 0 && UNITS.iter().any(|word| starts_with(unit, word)) {
        return !unit.iter().any(u8::is_ascii_digit);
    }
    let is_name = value.iter().all(|&byte| is_url_safe(byte) || b".[]<>|?&*".contains(&byte));
    if !is_name || !value.iter().any(u8::is_ascii_digit) {
        return false;
    }
    let mut index = 0;
    while index < value.len() {
        // No identifier has a hyphen, so `my-pass-v2` is none.
        let is_start = index == 0 || (is_word_break(value, index) && value[index - 1] != b'-');
        match NUMBERED_TERMS.iter().filter(|_| is_start).filter_map(|term| term_end(value, index, term)).max() {
            Some(end) => index = end,
            None if value[index].is_ascii_digit() => return false,
            None => index += 1,
        }
    }
    // Generated text changes its case more often than words that are run together.
    value.windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()).count() * 5
        <= value.len()
}

fn is_word_break(value: &[u8], index: usize) -> bool {
    let (previous, next) = (value[index - 1], at(value, index));
    !previous.is_ascii_alphanumeric()
        || !next.is_ascii_alphanumeric()
        || (next.is_ascii_uppercase() && !previous.is_ascii_uppercase())
}

/// Where `term` ends, if it is a whole word at `start`. A hyphen may come before its number, as in `SHA-256`.
fn term_end(value: &[u8], start: usize, term: &str) -> Option<usize> {
    let mut end = start;
    for letter in term.bytes() {
        end += usize::from(letter.is_ascii_digit() && at(value, end) == b'-');
        end = at(value, end).eq_ignore_ascii_case(&letter).then_some(end + 1)?;
    }
    is_word_break(value, end).then_some(end)
}

/// Could be a password in a sentence or a table, where most words are none: it mixes letters with digits or signs.
pub(crate) fn looks_chosen(value: &[u8]) -> bool {
    if !(6..=JUDGED_BYTES).contains(&value.len()) || !value.iter().all(u8::is_ascii_graphic) {
        return false;
    }
    // Signs at the ends are Markdown, or punctuation.
    let mut inner = value.iter().skip_while(|byte| SIGNS.contains(byte)).skip_while(|byte| !SIGNS.contains(byte));
    let has_inner_sign = inner.any(u8::is_ascii_alphabetic);
    let is_mixed = has_letter_and_digit(value) || has_inner_sign;
    let is_structured = value.iter().any(|byte| b"/:=()[]{}<>|,;".contains(byte)) || b"-.#@".contains(&value[0]);
    let is_dotted = value.windows(2).any(|pair| matches!(pair, [b'.', b'a'..=b'z' | b'0'..=b'9']));
    let is_code = is_structured || is_dotted || is_reference(value);
    is_mixed && !is_technical(value) && !is_placeholder(value) && (!is_code || is_generated_key(value))
}

/// Meets the usual rules for a password, which names and ids seldom do: both cases, a digit, and a sign or some length.
pub(crate) fn looks_strong(value: &[u8]) -> bool {
    let has = |class: fn(&u8) -> bool| value.iter().any(class);
    let classes = [has(u8::is_ascii_uppercase), has(u8::is_ascii_digit), has(|byte| SIGNS.contains(byte))];
    value.len() >= 8
        && has(u8::is_ascii_lowercase)
        && classes.iter().filter(|&&is_there| is_there).count() >= 2
        && looks_chosen(value)
}

/// Long, random, and written in an alphabet that keys use.
pub(crate) fn is_generated_key(value: &[u8]) -> bool {
    let value = &value[..value.len().min(JUDGED_BYTES)];
    let body = &value[..run_start(value, value.len(), 2, |byte| byte == b'=')];
    let is_key_text = body.iter().all(|&byte| is_url_safe(byte) || b"+/.~".contains(&byte));
    value.len() >= 16 && is_key_text && looks_random(value) && !is_technical(value) && !is_path(value)
}

/// Some folder in it is a plain word, which is rare between the slashes of base64.
fn is_path(value: &[u8]) -> bool {
    let is_folder =
        |part: &[u8]| part.len() >= 3 && part.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'-' | b'_' | b'.'));
    value.split(|&byte| byte == b'/').filter(|part| is_folder(part)).count() >= 2
}

/// Says where a secret is kept: a path, an address, or the name of a variable.
pub(crate) fn is_reference(value: &[u8]) -> bool {
    let is_path = ["./", "../", "~/", "arn:", "env:", "env(", "file:", "os.environ/"]
        .iter()
        .any(|opening| starts_with(value, opening))
        || matches!(value, [b'A'..=b'Z' | b'a'..=b'z', b':', b'\\' | b'/', ..]);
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

/// Generated from both cases and digits, unlike a hash, a UUID or an id with a prefix.
pub(crate) fn is_mixed_key(value: &[u8]) -> bool {
    let has = |class: fn(&u8) -> bool| value.iter().any(class);
    let is_mixed = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase) && has(u8::is_ascii_digit);
    value.len() >= 32 && is_mixed && !has(|byte| b"._".contains(byte)) && is_generated_key(value)
}
