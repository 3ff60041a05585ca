//! A tool's answer, and the ways to fit one to a budget of characters.

use std::ops::RangeInclusive;

use relic_proto::quote;

const OVERFLOW_NOTE: &str = "Cut short: raise `budget`.\n";

/// Quoted history, and after it our own notes on what was cut and how to go on.
#[derive(Default)]
pub struct Reply {
    history: String,
    notes: String,
}

impl Reply {
    /// A line of ours. Whatever it recalls must have come through [`quote::line`].
    pub fn line(&mut self, line: impl AsRef<str>) {
        self.history.extend([line.as_ref(), "\n"]);
    }

    /// `heading`, and under it the first `most` characters of `text`. Says whether that cut any.
    pub fn quote(&mut self, heading: impl AsRef<str>, text: &str, most: usize) -> bool {
        let (shown, rest) = split_at_character(text, most);
        match rest.chars().count() {
            0 => self.line(heading),
            cut => self.line(format!("{} [{cut} more chars]", heading.as_ref())),
        }
        self.history.push_str(&quote::block(shown));
        !rest.is_empty()
    }

    /// Stands outside the mark, so it must recall nothing.
    pub fn note(&mut self, note: impl AsRef<str>) {
        self.notes.extend([note.as_ref(), "\n"]);
    }

    pub fn fits(&self, budget: usize) -> bool {
        let mark = if self.history.is_empty() { 0 } else { quote::MARK_CHARS };
        mark + self.history.chars().count() + self.notes.chars().count() <= budget
    }

    /// Never longer than `budget`: where a tool's shortest form is too long, the end of its history gives way.
    pub fn into_text(mut self, budget: usize) -> String {
        if !self.fits(budget) {
            self.notes.insert_str(0, OVERFLOW_NOTE);
            let room = budget.saturating_sub(quote::MARK_CHARS + self.notes.chars().count());
            let kept = split_at_character(&self.history, room).0;
            // At a line's end, so that no id is left in part.
            self.history.truncate(kept.rfind('\n').map_or(0, |end| end + 1));
        }
        let history = if self.history.is_empty() { String::new() } else { quote::history(&self.history) };
        (history + &self.notes).trim_end().to_owned()
    }
}

pub fn split_at_character(text: &str, count: usize) -> (&str, &str) {
    text.split_at(text.char_indices().nth(count).map_or(text.len(), |(at, _)| at))
}

/// The highest of `sizes` whose reply fits, or else the lowest.
pub fn largest(sizes: RangeInclusive<usize>, budget: usize, write: impl Fn(usize) -> Reply) -> usize {
    let (mut low, mut high) = sizes.into_inner();
    // A whole answer needs no note on cuts, so it may fit where a smaller one does not.
    if high <= low || write(high).fits(budget) {
        return high;
    }
    high -= 1;
    while low < high {
        let middle = (low + high).div_ceil(2);
        if write(middle).fits(budget) { low = middle } else { high = middle - 1 }
    }
    low
}

/// The reply of the [`largest`] size.
pub fn fullest(sizes: RangeInclusive<usize>, budget: usize, write: impl Fn(usize) -> Reply) -> Reply {
    write(largest(sizes, budget, &write))
}
