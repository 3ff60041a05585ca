//! Secrets that are known by their own shape, wherever they stand.

use std::ops::Range;

use crate::judge::looks_random;
use crate::scan::Hit;
use crate::text::{at, contains, is_base64, is_url_safe, is_word, run_end, run_start, starts_word};

/// A prefix this long is no accident, even in the middle of a word.
const DISTINCT_PREFIX_BYTES: usize = 6;

#[derive(Clone, Copy)]
pub(crate) enum Alphabet {
    Hex,
    Uuid,

    Capitals,
    /// Capitals and digits, in groups that hyphens join.
    Grouped,
    Alphanumeric,
    Word,
    UrlSafe,
    Dotted,
    /// An id and a secret, joined by a colon.
    Paired,
    Base64,
    Path,
}

impl Alphabet {
    fn contains(self, byte: u8) -> bool {
        match self {
            Self::Hex => byte.is_ascii_hexdigit(),
            Self::Uuid => byte.is_ascii_hexdigit() || byte == b'-',
            Self::Capitals => byte.is_ascii_uppercase() || byte.is_ascii_digit(),
            Self::Grouped => Self::Capitals.contains(byte) || byte == b'-',
            Self::Paired => byte.is_ascii_alphanumeric() || byte == b':',
            Self::Alphanumeric => byte.is_ascii_alphanumeric(),
            Self::Word => is_word(byte),
            Self::UrlSafe => is_url_safe(byte),
            Self::Dotted => is_url_safe(byte) || byte == b'.',
            Self::Base64 => is_url_safe(byte) || is_base64(byte),
            Self::Path => is_url_safe(byte) || matches!(byte, b'/' | b'@'),
        }
    }
}

/// What follows a rule's keyword. Most lengths are only minimums, since providers lengthen their keys.
pub(crate) struct Shape {
    pub alphabet: Alphabet,
    pub min: usize,
    pub max: usize,
}

pub(crate) const fn between(alphabet: Alphabet, min: usize, max: usize) -> Shape {
    Shape { alphabet, min, max }
}

pub(crate) const fn at_least(alphabet: Alphabet, min: usize) -> Shape {
    between(alphabet, min, usize::MAX)
}

impl Shape {
    pub(crate) fn find(&self, hit: &mut Hit) -> Option<Range<usize>> {
        let text = hit.text;
        let is_distinct = hit.keyword.len() >= DISTINCT_PREFIX_BYTES;
        if !hit.is_exact() || !(is_distinct || starts_word(text, hit.start)) {
            return None;
        }
        let limit = self.max.saturating_add(1);
        let run = run_end(text, hit.end, limit, |byte| self.alphabet.contains(byte));
        // A full stop after a key ends the sentence.
        let end = run_start(text, run, run - hit.end, |byte| byte == b'.');
        let body = &text[hit.end..end];
        if !(self.min..=self.max).contains(&body.len()) {
            return None;
        }
        if !self.is_generated(body, is_distinct) {
            hit.resume = end;
            return None;
        }
        // A webhook keeps its address, which says what it was.
        let is_address = matches!(self.alphabet, Alphabet::Path);
        Some(if is_address { hit.end..end } else { hit.start..end })
    }

    fn is_generated(&self, body: &[u8], is_distinct: bool) -> bool {
        if looks_random(body) {
            return true;
        }
        if contains(body, "xxxxxxxx") {
            return false;
        }
        match self.alphabet {
            Alphabet::Hex | Alphabet::Uuid => true,
            Alphabet::Capitals => self.min == self.max || body.iter().any(u8::is_ascii_digit),
            Alphabet::Grouped => {
                body[6] == b'-' && body.rsplit(|&byte| byte == b'-').take(3).all(|group| group.len() == 5)
            }
            Alphabet::Alphanumeric => {
                is_distinct || body.len() >= 36 || body.iter().filter(|byte| !byte.is_ascii_lowercase()).count() >= 7
            }
            // Names such as `sk-learn-style-estimator` are made of short words.
            _ => body.split(|byte| !byte.is_ascii_alphanumeric()).any(|word| word.len() >= 20) || is_mixed_case(body),
        }
    }
}

fn is_mixed_case(body: &[u8]) -> bool {
    let is_common = |class: fn(&u8) -> bool| body.iter().filter(|byte| class(byte)).count() * 6 >= body.len();
    is_common(u8::is_ascii_uppercase) && is_common(u8::is_ascii_lowercase)
}

/// Three parts, or five when encrypted, of which the first is a JSON object.
pub(crate) fn jwt(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    if !hit.is_exact() || !starts_word(text, hit.start) {
        return None;
    }
    let header_end = run_end(text, hit.end, usize::MAX, is_url_safe);
    hit.resume = header_end;
    if header_end - hit.start < 12 || at(text, header_end) != b'.' || text[header_end..].starts_with(b"...") {
        return None;
    }
    let run = run_end(text, header_end, usize::MAX, |byte| Alphabet::Dotted.contains(byte));
    let end = run_start(text, run, run - header_end, |byte| byte == b'.');
    (end - header_end > 12).then_some(hit.start..end)
}

/// The bot's number, a colon, and 35 characters that begin with `AA`.
pub(crate) fn telegram(hit: &mut Hit) -> Option<Range<usize>> {
    let start = run_start(hit.text, hit.start, 12, |byte| byte.is_ascii_digit());
    let end = run_end(hit.text, hit.end, 40, is_url_safe);
    let fits = hit.start - start >= 8 && (32..=34).contains(&(end - hit.end));
    (fits && looks_random(&hit.text[hit.end..end])).then_some(start..end)
}

/// An Entra client secret: three characters, a digit, `Q~`, and about 34 more.
pub(crate) fn azure_client_secret(hit: &mut Hit) -> Option<Range<usize>> {
    let is_part = |byte| is_url_safe(byte) || matches!(byte, b'~' | b'.');
    let start = run_start(hit.text, hit.start, 3, is_part);
    let end = run_end(hit.text, hit.end, 40, is_part);
    let fits = hit.start - start == 3 && (31..=35).contains(&(end - hit.end));
    (fits && looks_random(&hit.text[hit.end..end])).then_some(start..end)
}

/// The end of the runs of exactly these alphabets and lengths that follow the keyword, with `separator` between them.
fn two_parts(hit: &Hit, first: (Alphabet, usize), separator: u8, second: (Alphabet, usize)) -> Option<usize> {
    let text = hit.text;
    let part_end = |start: usize, (alphabet, length): (Alphabet, usize)| {
        let end = run_end(text, start, length + 1, |byte| alphabet.contains(byte));
        (end - start == length).then_some(end)
    };
    if at(text, hit.end + first.1) != separator || !hit.is_exact() || !starts_word(text, hit.start) {
        return None;
    }
    part_end(part_end(hit.end, first)? + 1, second)
}

pub(crate) fn airtable(hit: &mut Hit) -> Option<Range<usize>> {
    two_parts(hit, (Alphabet::Alphanumeric, 14), b'.', (Alphabet::Hex, 64)).map(|end| hit.start..end)
}

pub(crate) fn resend(hit: &mut Hit) -> Option<Range<usize>> {
    let end = two_parts(hit, (Alphabet::Alphanumeric, 8), b'_', (Alphabet::Alphanumeric, 24))?;
    let body = &hit.text[hit.end..end];
    (looks_random(body) || is_mixed_case(body)).then_some(hit.start..end)
}

/// Azure signs its keys at a fixed place. The key's whole length tells it from the same letters in other base64.
pub(crate) fn azure_key(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    let (offset, lengths) = match hit.keyword {
        "+ASt" | "ACDb" | "+ABa" => (76, 86..=86),
        "+ACR" | "AzSe" => (42, 52..=52),
        "AzFu" => (44, 54..=54),
        "JQQJ99" => (52, 84..=86),
        _ => (33, 43..=43),
    };
    let is_part = |byte| is_url_safe(byte) || matches!(byte, b'+' | b'/');
    let start = hit.start.checked_sub(offset).filter(|&start| hit.is_exact() && starts_word(text, start))?;
    let end = run_end(text, start, 90, is_part);
    let is_whole = lengths.contains(&(end - start)) && !matches!(text[..start], [.., b'/']);
    is_whole.then(|| start..run_end(text, end, 2, |byte| byte == b'='))
}

/// An AWS secret key has no prefix, but tables and CSV files put its 40 characters soon after its id.
pub(crate) fn aws_secret_after_id(hit: &mut Hit) -> Option<Range<usize>> {
    const REACH: usize = 120;
    let text = hit.text;
    let mut index = run_end(text, hit.end, 17, |byte| Alphabet::Capitals.contains(byte));
    if !hit.is_exact() || !(index - hit.end == 16 || hit.keyword.ends_with(']')) {
        return None;
    }
    while index < text.len().min(hit.end + REACH) {
        let end = run_end(text, index, REACH, |byte| is_base64(byte) && byte != b'=');
        let run = &text[index..end];
        if run.len() == 40 && looks_random(run) && !run.iter().all(u8::is_ascii_hexdigit) {
            return Some(index..end);
        }
        index = end.max(index + if text[index] == b'\\' && at(text, index + 1) != b'\\' { 2 } else { 1 });
    }
    None
}
