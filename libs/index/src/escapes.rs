//! Removes terminal escape sequences, so that text is searched as the terminal showed it.

use std::borrow::Cow;

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;

/// Colours vanish, since `grep` puts them inside words. Any other sequence becomes a space.
pub fn strip(text: &str) -> Cow<'_, str> {
    let mut plain = String::new();
    let mut rest = text;
    while let Some(start) = memchr::memchr(ESCAPE, rest.as_bytes()) {
        plain.push_str(&rest[..start]);
        let body = &rest[start + 1..];
        let length = sequence_length(body.as_bytes());
        if !matches!(body.as_bytes()[..length], [b'[', .., b'm' | b'K']) {
            plain.push(' ');
        }
        rest = &body[length..];
    }
    if rest.len() == text.len() { Cow::Borrowed(text) } else { Cow::Owned(plain + rest) }
}

/// The length of the sequence that follows an escape byte, as ECMA-48 defines it.
fn sequence_length(body: &[u8]) -> usize {
    let through_final_byte = |from: usize, last_inner: u8| {
        let end = from + body[from..].iter().take_while(|byte| (0x20..=last_inner).contains(byte)).count();
        end + usize::from(body.get(end).is_some_and(u8::is_ascii_graphic))
    };
    match body.first() {
        Some(b'[') => through_final_byte(1, 0x3f),
        // A title or link. One that was cut short must not swallow the text after it.
        Some(b']') => match memchr::memchr3(BELL, ESCAPE, b'\n', body) {
            Some(end) if body[end] == BELL => end + 1,
            Some(end) if body[end..].starts_with(b"\x1b\\") => end + 2,
            _ => 1,
        },
        _ => through_final_byte(0, 0x2f),
    }
}
