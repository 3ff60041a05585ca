//! Claude Code's `@path` imports.

use std::ops::Range;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Tag, TagEnd};

use crate::text::LineIndex;
use crate::{Environment, disk, markdown};

pub(crate) const MAX_HOPS: usize = 4;

const DOCUMENT_EXTENSIONS: [&str; 10] = ["md", "mdc", "mdx", "markdown", "txt", "rst", "json", "toml", "yaml", "yml"];
/// Claude Code drops these from the end of a path, and no other marks.
const DROPPED_MARKS: [char; 9] = ['.', ',', ';', ':', '!', '?', ')', ']', '}'];
/// The extensions that Claude Code 2.1.358 was seen to import. It refused `mdx`, `markdown`, `jsonc` and 27 others.
const IMPORTED_EXTENSIONS: &str = "md txt text rst adoc asciidoc org tex latex json yaml yml toml xml csv html htm \
    css scss sass less js ts tsx jsx mjs cjs mts cts py pyi pyw rb erb rake go rs java kt kts scala c cpp cc cxx h \
    hpp hxx cs swift sh bash zsh fish ps1 bat cmd env ini cfg conf config properties sql graphql gql proto vue \
    svelte astro ejs hbs pug jade php pl pm lua r dart ex exs erl hrl clj cljs cljc edn hs lhs elm ml mli f f90 f95 \
    for cmake make makefile gradle sbt lock log diff patch";
const SENTENCE_MARKS: [char; 14] = ['.', ',', ';', ':', '!', '?', ')', ']', '"', '\'', '。', '，', '、', '）'];

/// Claude Code tries every word that starts with `@`, and passes over those that name no file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Import {
    /// As written, without the `@`, a `#fragment`, closing punctuation or the backslash before a space.
    pub target: String,
    pub line: usize,
}

impl Import {
    pub fn resolve(&self, env: &Environment, importer: &Path) -> PathBuf {
        disk::tidy(&disk::real(importer).with_file_name(env.expand_tilde(Path::new(&self.target))))
    }

    /// The import that was meant, when a sentence's punctuation has become part of the path.
    pub(crate) fn without_punctuation(&self) -> Option<Self> {
        let target = self.target.trim_end_matches(SENTENCE_MARKS);
        (target != self.target && !target.is_empty()).then(|| Self { target: target.to_owned(), line: self.line })
    }

    /// False for `@alice`, `@types/node` and the path alias `@/components`, which name no file and never meant to.
    pub(crate) fn is_meant_as_file(&self) -> bool {
        let target = self.target.trim_end_matches(SENTENCE_MARKS);
        let extension = Path::new(target).extension().and_then(|extension| extension.to_str()).unwrap_or_default();
        let is_document = DOCUMENT_EXTENSIONS.contains(&extension.to_ascii_lowercase().as_str());
        let is_path = ["./", "../", "~/"].iter().any(|start| target.starts_with(start));
        (is_document || is_path) && !target.contains(['*', '<', '{', '$', '@'])
    }
}

/// The extension that keeps Claude Code from importing a file.
pub(crate) fn refused_extension(path: &Path) -> Option<String> {
    let extension = path.extension()?.to_string_lossy().to_lowercase();
    IMPORTED_EXTENSIONS.split(' ').all(|known| known != extension).then_some(extension)
}

/// The imports of a Markdown text, in order: none in front matter, code or HTML comments.
pub fn imports(text: &str) -> Vec<Import> {
    let lines = LineIndex::new(text);
    let mut found = Vec::new();
    for range in prose(text) {
        let run = &text[range.clone()];
        for (at, _) in run.match_indices('@') {
            let starts_word = run[..at].chars().next_back().is_none_or(char::is_whitespace);
            if starts_word
                && !text[..range.start + at].ends_with('\\')
                && let Some(target) = target_of(&run[at + 1..])
            {
                found.push(Import { target, line: lines.line_at(range.start + at) });
            }
        }
    }
    found
}

/// The unbroken runs of plain text.
fn prose(text: &str) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    let mut is_code = false;
    for (event, range) in markdown::events(text) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Start(Tag::HtmlBlock) => runs.extend(markdown::beside_comments(text, range).into_iter().flatten()),
            Event::Text(_) if !is_code => match runs.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => runs.push(range),
            },
            _ => {}
        }
    }
    runs
}

fn target_of(rest: &str) -> Option<String> {
    let mut target = String::new();
    let mut characters = rest.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' if characters.next_if_eq(&' ').is_some() => target.push(' '),
            '\\' | '#' => break,
            _ if character.is_whitespace() => break,
            _ => target.push(character),
        }
    }
    target.truncate(target.trim_end_matches(DROPPED_MARKS).len());
    let starts_well = target.starts_with(|first: char| first.is_ascii_alphanumeric() || "._-/".contains(first));
    ((starts_well && target != "/") || target.starts_with("~/")).then_some(target)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_words_of_prose() {
        for (text, expected) in [
            ("@a.md and @~/b.md\n\n- @/c.md\n> @../d_e_.md", &["1 a.md", "1 ~/b.md", "3 /c.md", "4 ../d_e_.md"][..]),
            ("**@a.md** @my\\ notes.md @b.md#setup", &["1 a.md", "1 my notes.md", "1 b.md"]),
            ("See @a.md. (or @b.md#x), @c.md?! @d.md。 @...", &["1 a.md", "1 b.md", "1 c.md", "1 d.md。"]),
            ("ada@example.com (@a.md) \\@b.md @@c @ @/ @(d)", &[]),
            ("`@a.md` ``x ` @b.md``\n\n```\n@c.md\n```\n\n~~~\n@d.md\n~~~\n\n    @e.md\n", &[]),
            ("````\n```\n@a.md\n```\n````\n@b.md", &["6 b.md"]),
            ("<!--\n@a.md\n--> @b.md\n\nx <!-- @c.md -->\n<!-- @import d.md -->", &["3 b.md"]),
            ("---\nowner: x @a.md\n---\n@b.md", &["4 b.md"]),
        ] {
            let found: Vec<_> =
                imports(text).iter().map(|import| format!("{} {}", import.line, import.target)).collect();
            assert_eq!(found, expected, "{text}");
        }
    }
}
