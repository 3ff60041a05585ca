//! Small steps through bytes that may be JSON-escaped, percent-encoded or coloured for a terminal.

use std::ops::Range;

/// JSON nested three deep puts seven backslashes before a quote.
const MAX_BACKSLASHES: usize = 7;
const MAX_PADDING: usize = 64;
const ESCAPE_SPELLINGS: [&str; 5] = ["\x1b[", "\\u001b[", "\\x1b[", "\\033[", "\\e["];

/// The byte at `index`, or zero past the end.
pub(crate) fn at(text: &[u8], index: usize) -> u8 {
    text.get(index).copied().unwrap_or(0)
}

/// Up to `limit` bytes before `end`.
pub(crate) fn before(text: &[u8], end: usize, limit: usize) -> &[u8] {
    &text[end.saturating_sub(limit)..end]
}

pub(crate) fn run_end(text: &[u8], start: usize, limit: usize, accept: impl Fn(u8) -> bool) -> usize {
    start + text[start..].iter().take(limit).take_while(|&&byte| accept(byte)).count()
}

pub(crate) fn run_start(text: &[u8], end: usize, limit: usize, accept: impl Fn(u8) -> bool) -> usize {
    end - text[..end].iter().rev().take(limit).take_while(|&&byte| accept(byte)).count()
}

// The next four ignore ASCII letter case.

pub(crate) fn starts_with(text: &[u8], word: &str) -> bool {
    text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
}

pub(crate) fn ends_with(text: &[u8], word: &str) -> bool {
    before(text, text.len(), word.len()).eq_ignore_ascii_case(word.as_bytes())
}

pub(crate) fn contains(text: &[u8], word: &str) -> bool {
    let first = at(word.as_bytes(), 0);
    memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), text)
        .any(|index| starts_with(&text[index..], word))
}

pub(crate) fn is_one_of(text: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}

pub(crate) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub(crate) fn is_url_safe(byte: u8) -> bool {
    is_word(byte) || byte == b'-'
}

pub(crate) fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

/// No letter or digit comes before `index`, unless it ends an escape: `\n`, `%3D`, `\u003d` or a colour code.
pub(crate) fn starts_word(text: &[u8], index: usize) -> bool {
    match &text[..index] {
        [.., b'\\', b'n' | b'r' | b't'] | [] => true,
        [.., last] if !last.is_ascii_alphanumeric() => true,
        [.., b'%', high, low] | [.., b'\\', b'u', _, _, high, low] | [.., b'\\', b'x', high, low] => {
            high.is_ascii_hexdigit() && low.is_ascii_hexdigit()
        }
        [.., b'm' | b'K'] => text[..run_start(text, index - 1, 24, is_colour_parameter)].ends_with(b"["),
        _ => false,
    }
}

fn is_colour_parameter(byte: u8) -> bool {
    byte.is_ascii_digit() || byte == b';'
}

fn colour_end(text: &[u8], index: usize) -> Option<usize> {
    if !matches!(at(text, index), 0x1b | b'\\') {
        return None;
    }
    let opening = ESCAPE_SPELLINGS.iter().find(|spelling| starts_with(&text[index..], spelling))?;
    let end = run_end(text, index + opening.len(), 24, is_colour_parameter);
    matches!(at(text, end), b'm' | b'K').then_some(end + 1)
}

/// Skips spaces, tabs and colour codes, but no line break.
pub(crate) fn skip_padding(text: &[u8], mut index: usize) -> usize {
    for _ in 0..MAX_PADDING {
        index = match (at(text, index), colour_end(text, index)) {
            (b' ' | b'\t', _) => index + 1,
            (_, Some(end)) => end,
            _ => break,
        };
    }
    index
}

/// The end of the quote at `index`, with the backslashes that escape it.
pub(crate) fn quote_end(text: &[u8], index: usize) -> Option<usize> {
    let quote = run_end(text, index, MAX_BACKSLASHES, |byte| byte == b'\\');
    matches!(at(text, quote), b'"' | b'\'' | b'`').then_some(quote + 1)
}

/// What lies between the quote at `index` and its partner on the same line.
pub(crate) fn quoted(text: &[u8], index: usize) -> Option<Range<usize>> {
    let start = quote_end(text, index)?;
    let (quote, depth) = (text[start - 1], start - 1 - index);
    let mut backslashes = 0;
    for (position, &byte) in text.iter().enumerate().skip(start) {
        // At this depth, each backslash of the content is written as `2 * (depth + 1)` of them.
        if byte == quote && backslashes % (2 * (depth + 1)) == depth {
            return Some(start..position - depth);
        }
        if byte == b'\n' {
            break;
        }
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
    }
    None
}

/// May be part of a value that has no quotes.
pub(crate) fn is_bare(byte: u8) -> bool {
    byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\'' | b'`' | b'\\')
}

/// Part of a two-byte letter such as `ä`, which belongs to a value. Longer ones are Thai or Chinese prose.
pub(crate) fn is_short_letter(byte: u8) -> bool {
    matches!(byte, 0x80..=0xbf | 0xc3..=0xdf)
}

/// The line ends at `index`, perhaps after a comment, or with the JSON string that holds it.
pub(crate) fn ends_line(text: &[u8], index: usize) -> bool {
    matches!(&text[skip_padding(text, index)..], [] | [b'\n' | b'\r' | b'#' | b'"', ..] | [b'\\', b'n' | b'r', ..])
}

/// Only indentation, a line number or a diff marker comes before `index` on its line.
pub(crate) fn starts_line(text: &[u8], index: usize) -> bool {
    let is_margin = |byte: u8| byte.is_ascii_digit() || b" \t+-:|>".contains(&byte) || "→".as_bytes().contains(&byte);
    let start = run_start(text, index, MAX_PADDING, is_margin);
    matches!(&text[..start], [] | [.., b'\n' | b'"'] | [.., b'\\', b'n' | b't'])
}
