//! Lines of YAML, indented JSON and the like, behind line numbers or diff markers, with real or escaped breaks.

use std::iter::successors;
use std::ops::Range;

use crate::text::{at, is_url_safe, quote_end, quoted, run_end, run_start, skip_padding};

/// A keyword's own line is looked for this far on each side, so that a long line of keywords takes linear time.
const REACH: usize = 256;
/// A record's fields are looked for in this many lines on each side.
const RECORD_LINES: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    text: &'a [u8],
    /// Before the margin.
    pub first: usize,
    /// After the margin and the indentation.
    pub start: usize,
    pub end: usize,
    pub indent: usize,
    /// It begins a YAML list's item.
    pub is_item: bool,
}

/// `key: value` or `key = value`.
pub(crate) struct Entry<'a> {
    pub key: &'a [u8],
    pub key_start: usize,
    pub value_start: usize,
    /// Without its quotes.
    pub value: Range<usize>,
}

/// The end of the line break at `index`.
pub(crate) fn break_end(text: &[u8], index: usize) -> Option<usize> {
    let letter = run_end(text, index, 4, |byte| byte == b'\\');
    match &text[letter..] {
        [b'\n', ..] if letter == index => Some(index + 1),
        [b'\r', b'\n', ..] if letter == index => Some(index + 2),
        [b'n', ..] if letter > index => Some(letter + 1),
        _ => None,
    }
}

fn line_end(text: &[u8], from: usize, limit: usize) -> Option<usize> {
    let window = &text[from..text.len().min(from.saturating_add(limit))];
    let mut breaks = memchr::memchr3_iter(b'\n', b'\r', b'\\', window).map(|index| from + index);
    breaks.find(|&index| break_end(text, index).is_some()).or((from + window.len() == text.len()).then_some(text.len()))
}

fn line_first(text: &[u8], from: usize, limit: usize) -> Option<usize> {
    let floor = from.saturating_sub(limit);
    let breaks = memchr::memrchr2_iter(b'\n', b'\\', &text[floor..from]);
    breaks.filter_map(|index| break_end(text, floor + index)).find(|&end| end <= from).or((floor == 0).then_some(0))
}

impl<'a> Line<'a> {
    fn new(text: &'a [u8], first: usize, end: usize) -> Self {
        let line = &text[..end];
        let number = run_end(line, first, 8, |byte| byte == b' ');
        let number_end = run_end(line, number, 8, |byte| byte.is_ascii_digit());
        let sign = ["→", "\t", ":"].iter().find(|sign| line[number_end..].starts_with(sign.as_bytes()));
        let margin = sign.filter(|_| number_end > number).map_or(first, |sign| number_end + sign.len());
        let start = run_end(line, margin, REACH, |byte| b" \t+->".contains(&byte));
        Self { text, first, start, end, indent: start - margin, is_item: line[margin..start].ends_with(b"- ") }
    }

    /// The line that holds `index`, unless it is a long one.
    pub(crate) fn around(text: &'a [u8], index: usize) -> Option<Self> {
        Some(Self::new(text, line_first(text, index, REACH)?, line_end(text, index, REACH)?))
    }

    /// The line that begins at `first`.
    pub(crate) fn at(text: &'a [u8], first: usize) -> Self {
        Self::new(text, first, line_end(text, first, usize::MAX).unwrap_or(text.len()))
    }

    pub(crate) fn content(&self) -> &'a [u8] {
        self.text[self.start..self.end].trim_ascii_end()
    }

    pub(crate) fn below(self) -> impl Iterator<Item = Line<'a>> {
        let next = |line: &Self| break_end(line.text, line.end).map(|first| Self::at(line.text, first));
        successors(next(&self), next)
    }

    pub(crate) fn above(self) -> impl Iterator<Item = Line<'a>> {
        let previous = |line: &Self| {
            let last = line.first.checked_sub(1)?;
            let end = run_start(line.text, last, 4, |byte| matches!(byte, b'\\' | b'\r'));
            Some(Self::new(line.text, line_first(line.text, end, usize::MAX)?, end))
        };
        successors(previous(&self), previous)
    }

    /// Blank or a comment, unlike the `---` between two YAML documents.
    fn is_filler(&self) -> bool {
        self.content().starts_with(b"#") || (self.content().is_empty() && !self.text[..self.end].ends_with(b"--"))
    }

    /// Those of the next `lines` that are indented under this one.
    pub(crate) fn children(self, lines: usize) -> impl Iterator<Item = Line<'a>> {
        self.below().take(lines).filter(|line| !line.is_filler()).take_while(move |line| line.indent > self.indent)
    }

    /// The other fields of this line's record: those below it, then those above.
    pub(crate) fn siblings(self) -> impl Iterator<Item = Line<'a>> {
        self.siblings_within(RECORD_LINES, false)
    }

    /// A blank line ends a record in a program's output, but not in a file that a person wrote.
    pub(crate) fn siblings_within(self, lines: usize, spans_blanks: bool) -> impl Iterator<Item = Line<'a>> {
        let own_key = self.entry().map(|entry| entry.key);
        let is_level = move |line: &Line| line.indent == self.indent;
        // A key that comes again belongs to the next record.
        let belongs = move |line: &Line| {
            let is_repeat = is_level(line) && line.entry().map(|entry| entry.key) == own_key;
            (spans_blanks && line.is_filler())
                || (line.indent >= self.indent && !line.content().is_empty() && !is_repeat)
        };
        let below = self.below().take(lines).take_while(move |line| belongs(line) && !(line.is_item && is_level(line)));
        let above = self.above().take(lines).scan(self.is_item, move |is_at_top, line| {
            let was_at_top = std::mem::replace(is_at_top, line.is_item && is_level(&line));
            (!was_at_top && belongs(&line)).then_some(line)
        });
        below.chain(above).filter(is_level)
    }

    pub(crate) fn entry(&self) -> Option<Entry<'a>> {
        let line = &self.text[..self.end];
        let key_start = quote_end(line, self.start).unwrap_or(self.start);
        let key_end = run_end(line, key_start, REACH, |byte| is_url_safe(byte) || byte == b'.');
        let sign = skip_padding(line, quote_end(line, key_end).unwrap_or(key_end));
        if key_end == key_start || !matches!(at(line, sign), b':' | b'=') {
            return None;
        }
        let value_start = skip_padding(line, sign + 1);
        let bare = value_start..value_start + line[value_start..].trim_ascii_end().len();
        Some(Entry {
            key: &line[key_start..key_end],
            key_start,
            value_start,
            value: quoted(line, value_start).unwrap_or(bare),
        })
    }
}
