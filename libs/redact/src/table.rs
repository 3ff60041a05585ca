//! The column under a heading such as `Password`, in a table of a database client, a cloud CLI, Markdown or CSV.

use std::ops::Range;

use crate::lines::{Line, break_end};
use crate::name::Name;
use crate::prose;
use crate::scan::Hit;
use crate::text::{at, contains, is_url_safe, quoted};

/// The table has ended, or holds no secrets, after this many rows without one. Rules under a heading count too.
const MISSES: usize = 4;
const SEPARATORS: [&str; 5] = ["|", "│", "\t", ",", "  "];
const MAX_ROW_BYTES: usize = 4096;

pub(crate) fn column_under(hit: &mut Hit, name: &Name) {
    let text = hit.text;
    let ends_cell = matches!(
        &text[name.end..],
        [b'|' | b'\t' | b',', ..] | [b' ', b' ' | b'|' | 0xe2, ..] | [b'"', b',', b'"', ..]
    );
    if !ends_cell && break_end(text, name.end + usize::from(matches!(at(text, name.end), b' ' | b'"'))).is_none() {
        return;
    }
    let Some(heading) = Line::around(text, name.start).filter(is_heading) else { return };
    let has = |separator: &&str| memchr::memmem::find(heading.content(), separator.as_bytes()).is_some();
    let Some(separator) = SEPARATORS.into_iter().find(has) else { return };
    // Counted from the right, since a line number may come first.
    let headings = cells(text, heading, separator);
    let Some(column) = headings.iter().rev().position(|cell| cell.end == name.end) else { return };
    let mut misses = 0;
    // The next such heading reads on by itself, which keeps the time linear.
    let is_row =
        |row: &Line| row.end - row.first <= MAX_ROW_BYTES && !(is_heading(row) && contains(row.content(), hit.keyword));
    for row in heading.below().take_while(is_row) {
        let cells = cells(text, row, separator);
        let cell = cells.iter().rev().nth(column).filter(|_| cells.len().abs_diff(headings.len()) <= 1);

        match cell.filter(|&cell| prose::is_secret(name, &text[cell.clone()])) {
            Some(cell) => {
                hit.others.push(cell.clone());
                misses = 0;
            }
            None if misses == MISSES => return,
            None => misses += 1,
        }
    }
}

/// Only words and separators. A list of names in code is told by the comma that ends its line.
fn is_heading(line: &Line) -> bool {
    let content = line.content();
    let has = |class: fn(&u8) -> bool| content.iter().any(class);
    content.iter().all(|&byte| is_url_safe(byte) || b" \t|,\"".contains(&byte) || !byte.is_ascii())
        && !(has(u8::is_ascii_digit) && has(u8::is_ascii_lowercase))
        && !content.ends_with(b",")
}

/// Without padding and quotes.
fn cells(text: &[u8], line: Line, separator: &str) -> Vec<Range<usize>> {
    let content = line.content();
    let ends = memchr::memmem::find_iter(content, separator.as_bytes()).chain([content.len()]);
    let (mut cells, mut start) = (Vec::new(), 0);
    for end in ends {
        let cell = &content[start..end];
        let first = line.start + end - cell.trim_ascii_start().len();
        let range = first..first + cell.trim_ascii().len();
        if !range.is_empty() || separator != "  " {
            cells.push(quoted(&text[..range.end], first).unwrap_or(range));
        }
        start = end + separator.len();
    }
    cells
}
