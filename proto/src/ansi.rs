//! Finds terminal escape sequences (ECMA-48) in text.

use std::borrow::Cow;

use anstyle_parse::state::{State, state_change};

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;

pub struct Sequence<'a> {
    /// The sequence's own text, from its escape byte on.
    pub text: &'a str,
    pub is_finished: bool,
}

impl<'a> Sequence<'a> {
    /// The sequence that opens `text`, whose first byte is an escape. Transcripts cut output anywhere, so unlike in a
    /// terminal, an unfinished sequence does not swallow the text after it.
    pub fn opening(text: &'a str) -> Self {
        let up_to = |end: usize, is_finished| Self { text: &text[..end], is_finished };
        let mut state = State::Escape;
        for (at, byte) in text.bytes().enumerate().skip(1) {
            match state_change(state, byte).0 {
                _ if !matches!(byte, b' '..=b'~') => return up_to(at, false),
                State::Ground => return up_to(at + 1, true),
                // A title, link or picture runs up to a terminator on the same line.
                State::OscString | State::DcsEntry | State::SosPmApcString => {
                    let body = &text.as_bytes()[at..];
                    return match memchr::memchr3(BELL, ESCAPE, b'\n', body) {
                        Some(end) if body[end] == BELL => up_to(at + end + 1, true),
                        Some(end) if body[end..].starts_with(b"\x1b\\") => up_to(at + end + 2, true),
                        _ => up_to(at + 1, false),
                    };
                }
                State::Anywhere => {}
                next => state = next,
            }
        }
        up_to(text.len(), false)
    }
}

/// `text` with each sequence, finished or not, replaced by what `substitute` makes of it. Plain text is not copied.
pub fn replace(text: &str, substitute: fn(&str) -> &str) -> Cow<'_, str> {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some(start) = memchr::memchr(ESCAPE, rest.as_bytes()) {
        let sequence = Sequence::opening(&rest[start..]).text;
        plain.extend([&rest[..start], substitute(sequence)]);
        rest = &rest[start + sequence.len()..];
    }
    if rest.len() == text.len() { Cow::Borrowed(text) } else { Cow::Owned(plain + rest) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sequence_ends_at_its_final_byte_or_terminator() {
        for sequence in ["\x1b[1;31m", "\x1b[2 q", "\x1b(B", "\x1bc", "\x1b]0;ชื่อ\x07", "\x1b_Gi=1;AAAA\x1b\\"]
        {
            assert_eq!(replace(&format!("a{sequence}b"), |_| "|"), "a|b", "{sequence:?}");
        }
    }

    #[test]
    fn an_unfinished_sequence_swallows_no_text() {
        for (text, left) in [("\x1b[3ก", "|ก"), ("\x1b]cut\nb\x07", "|cut\nb\x07"), ("\x1b]cut\x1b[0m", "|cut|")] {
            assert!(!Sequence::opening(text).is_finished, "{text:?}");
            assert_eq!(replace(text, |_| "|"), left);
        }
    }
}
