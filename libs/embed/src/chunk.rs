//! Cuts a long text into overlapping pieces.

use std::ops::Range;

use crate::MAX_CHUNKS;

/// Bounds the work on a huge text.
const MAX_READ_BYTES: usize = 64 << 10;

/// Both are in tokens.
#[derive(Clone, Copy)]
pub struct Chunking {
    pub length: usize,
    pub overlap: usize,
}

impl Chunking {
    /// `tokenize` gives the byte range of each token.
    pub fn cut(self, text: &str, tokenize: impl FnOnce(&str) -> Vec<Range<usize>>) -> Vec<Range<usize>> {
        let skipped = text.len() - text.trim_start().len();
        let read = head(&text[skipped..], MAX_READ_BYTES);
        let tokens = tokenize(read);
        let mut chunks = Vec::new();
        for first in (0..tokens.len()).step_by(self.length - self.overlap).take(MAX_CHUNKS) {
            let is_last = first + self.length >= tokens.len();
            let start = if first == 0 { 0 } else { read.floor_char_boundary(tokens[first].start) };
            let end = if is_last { read.len() } else { read.ceil_char_boundary(tokens[first + self.length - 1].end) };
            let chunk = read[start..end.max(start)].trim_end();
            let end = skipped + start + chunk.len();
            if !chunk.is_empty() {
                chunks.push(end - chunk.trim_start().len()..end);
            }
            if is_last {
                break;
            }
        }
        chunks
    }
}

pub fn head(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

/// For a model whose tokenizer we lack. A token is six bytes of letters, or any other character but a space.
pub fn guess_tokens(text: &str) -> Vec<Range<usize>> {
    let mut tokens: Vec<Range<usize>> = Vec::new();
    let mut follows_letter = false;
    for (start, character) in text.char_indices() {
        let end = start + character.len_utf8();
        let is_letter = character.is_alphabetic();
        match tokens.last_mut() {
            Some(last) if is_letter && follows_letter && end - last.start <= 6 => last.end = end,
            _ if character.is_whitespace() => {}
            _ => tokens.push(start..end),
        }
        follows_letter = is_letter;
    }
    tokens
}
