//! A unified diff, or an edit's row, with its lines coloured.

use maud::{Markup, html};

use super::parts;

#[derive(Clone, Copy, PartialEq)]
enum Line {
    Added,
    Removed,
    Same,
    /// A hunk's header, or a remark such as `\ No newline at end of file`.
    Remark,
    File,
}

fn classify(unified: &str) -> Vec<(Line, &str)> {
    let mut lines: Vec<(Line, &str)> = unified.lines().map(|line| (kind(line), line)).collect();
    // Anywhere else, these are changed lines that begin with `--` and `++`.
    if let [old, new, (Line::Remark, _), ..] = &mut lines[..]
        && old.1.starts_with("--- ")
        && new.1.starts_with("+++ ")
    {
        (old.0, new.0) = (Line::File, Line::File);
    }
    lines
}

fn kind(line: &str) -> Line {
    match line.bytes().next() {
        Some(b'+') => Line::Added,
        Some(b'-') => Line::Removed,
        Some(b' ') | None => Line::Same,
        Some(b'@' | b'\\') => Line::Remark,
        Some(_) => Line::File,
    }
}

pub fn render(unified: &str) -> Markup {
    html! {
        div.diff lang=[parts::language(unified)] {
            @for (kind, line) in classify(unified) {
                @match kind {
                    Line::Added => ins { (line) },
                    Line::Removed => del { (line) },
                    Line::Same => div { (line) },
                    Line::Remark => div.remark { (line) },
                    Line::File => div.file { (line) },
                }
            }
        }
    }
}

/// `+3 −1`
pub fn totals(unified: &str) -> Markup {
    let lines = classify(unified);
    let [added, removed] = [Line::Added, Line::Removed].map(|kind| lines.iter().filter(|line| line.0 == kind).count());
    html! {
        span.diff-totals {
            @if added > 0 { ins { "+" (added) } }
            @if removed > 0 { " " del { "−" (removed) } }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_first_lines_name_files() {
        let lines = super::render("--- a\n+++ b\n@@ -1 +1 @@\n--- <c>\n+++ d\n e").into_string();
        let expected = r#"<div class="file">+++ b</div><div class="remark">@@ -1 +1 @@</div><del>--- &lt;c&gt;</del><ins>+++ d</ins><div> e</div>"#;
        assert!(lines.contains(expected), "{lines}");
    }
}
