//! Splits a command into words, as a shell or a list such as `["redis-cli", "-a", "…"]` gives them.

use std::ops::Range;

use crate::lines::break_end;
use crate::text::{at, is_bare, quote_end, quoted, run_end};

const MAX_WORDS: usize = 48;
const MAX_WORD_BYTES: usize = 4096;

/// The words from a place in a command to its end, each without its quotes.
pub(crate) struct Words<'a> {
    text: &'a [u8],
    /// Once the words have run out, this is where the command ends.
    pub index: usize,
    left: usize,
    is_list: bool,
}

impl<'a> Words<'a> {
    pub(crate) fn after(text: &'a [u8], index: usize) -> Self {
        let list = quote_end(text, index).filter(|&end| at(text, end) == b',');
        Self { text, index: list.unwrap_or(index), left: MAX_WORDS, is_list: list.is_some() }
    }

    fn skip_gap(&mut self) {
        let text = self.text;
        for _ in 0..4 {
            let is_gap = |byte| matches!(byte, b' ' | b'\t') || (self.is_list && matches!(byte, b',' | b'\n'));
            self.index = run_end(text, self.index, 64, is_gap);
            match break_end(text, (self.index + 1).min(text.len())).filter(|_| b"\\`^".contains(&at(text, self.index)))
            {
                // The next line may begin with its number, or with a diff's marker.
                Some(next) => {
                    let margin = run_end(text, next, 12, |byte| {
                        byte.is_ascii_digit() || b" +\t".contains(&byte) || "→".as_bytes().contains(&byte)
                    });
                    self.index = if at(text, margin) == b'-' { margin } else { next };
                }
                None => return,
            }
        }
    }
}

impl Iterator for Words<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        let (text, gap) = (self.text, self.index);
        self.left = self.left.checked_sub(1)?;
        self.skip_gap();
        let start = self.index;
        if (start == gap && !matches!(text[..gap], [.., b' ' | b'<'])) || b"#`".contains(&at(text, start)) {
            return None;
        }
        let bare_end = unquoted_end(text, start);
        if text[start..bare_end].starts_with(b"&") || (self.is_list && bare_end > start) {
            return None;
        }
        // In `-p'two words'` the quote is part of the word. After other words, it ends the string that holds them.
        let may_open = bare_end == start || at(text, start) == b'-' || matches!(text[bare_end - 1], b'=' | b':');
        let Some(inner) = (may_open && at(text, bare_end) != b'`').then(|| quoted_lines(text, bare_end)).flatten()
        else {
            self.index = bare_end;
            return (bare_end > start).then_some(start..bare_end);
        };
        let closed = quote_end(text, inner.end).unwrap_or(inner.end);
        self.index = if self.is_list { closed } else { unquoted_end(text, closed) };
        Some(if bare_end == start { inner } else { start..inner.end })
    }
}

fn unquoted_end(text: &[u8], start: usize) -> usize {
    run_end(text, start, MAX_WORD_BYTES, |byte| (is_bare(byte) && !b"|;".contains(&byte)) || !byte.is_ascii())
}

/// Like [`quoted`], but a request's body may span lines.
fn quoted_lines(text: &[u8], index: usize) -> Option<Range<usize>> {
    quoted(text, index).or_else(|| {
        let quote = Some(at(text, index)).filter(|_| matches!(text[index..], [b'\'' | b'"', b'{' | b'\n', ..]))?;
        let end = run_end(text, index + 1, MAX_WORD_BYTES, |byte| byte != quote);
        (at(text, end) == quote).then_some(index + 1..end)
    })
}
