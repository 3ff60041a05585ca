//! Which files Peri loads, and in what order.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::explanation::{Cause, ImportLine, Session};
use crate::files::LOCAL_FILE;
use crate::text::{LineIndex, decode_leniently, read_up_to};
use crate::{ReadError, disk, markdown};

const NAMES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", ".claude/AGENTS.md"];
const MAX_DEPTH: usize = 3;
const MAX_IMPORTS: usize = 64;
const MAX_BYTES: u64 = 1 << 20;

/// `<!-- @import path -->`. Peri expands it even in code.
pub struct Marker {
    target: String,
    line: usize,
    /// In code, or another tool's marker of the same shape. It is no mistake that it names no file.
    is_incidental: bool,
}

impl Marker {
    pub fn resolve(&self, importer: &Path) -> PathBuf {
        disk::tidy(&importer.with_file_name(&self.target))
    }
}

pub fn markers(text: &str) -> Vec<Marker> {
    const OPENING: &str = "<!-- @import ";
    let lines = LineIndex::new(text);
    let comments = markdown::events(text)
        .filter(|(event, _)| matches!(event, pulldown_cmark::Event::Html(_) | pulldown_cmark::Event::InlineHtml(_)));
    let comments: Vec<_> = comments.map(|(_, range)| range).collect();
    let marker = |(at, _): (usize, &str)| {
        let inside = text[at + OPENING.len()..].split(['\n', '<']).next()?;
        let target = inside.split_once("-->")?.0.trim();
        let is_comment =
            comments.get(comments.partition_point(|range| range.end <= at)).is_some_and(|range| range.contains(&at));
        let is_incidental = !is_comment || target.starts_with('"');
        (!target.is_empty()).then(|| Marker { target: target.to_owned(), line: lines.line_at(at), is_incidental })
    };
    text.match_indices(OPENING).filter_map(marker).collect()
}

pub fn load(session: &mut Session) {
    let dir = session.dir;
    let users = session.env.home.join(".claude/AGENTS.md");
    let candidates: Vec<_> = NAMES.iter().map(|name| dir.join(name)).chain([users.clone()]).collect();
    let main = candidates.iter().find(|path| path.is_file());
    let mut loader = Loader { session, seen: HashSet::new(), chain: Vec::new() };
    if let Some(main) = main {
        let reason = if *main == users { "user instructions, as the folder has none" } else { "the first candidate" };
        loader.read(main, reason.to_owned(), main.ends_with("CLAUDE.md"), None);
    }
    if disk::is_present(&dir.join(LOCAL_FILE)) {
        loader.read(&dir.join(LOCAL_FILE), "local instructions, appended".to_owned(), false, None);
    }
    for path in &candidates {
        match main.filter(|_| path.is_file()) {
            Some(main) => {
                let cause = if *path == users { Cause::ByDesign } else { Cause::HiddenBy(main.clone()) };
                session.leave(
                    path,
                    cause,
                    format!("hidden by {}: Peri takes only the first candidate", session.show(main)),
                );
            }
            None => session.leave(path, Cause::Unreadable, "it is not a file"),
        }
    }
    for (folder, path) in session.candidates(&[]) {
        let reason = if folder == dir { "Peri does not read this name" } else { "Peri looks only where it starts" };
        session.leave(&path, Cause::ByDesign, reason);
    }
}

struct Loader<'s, 'a> {
    session: &'s mut Session<'a>,
    seen: HashSet<PathBuf>,
    chain: Vec<PathBuf>,
}

impl Loader<'_, '_> {
    fn read(&mut self, path: &Path, reason: String, expands: bool, via: Option<&ImportLine>) {
        let (text, flaw) = match read_up_to(path, MAX_BYTES).and_then(|bytes| decode_leniently(&bytes)) {
            Ok((text, _)) if text.trim().is_empty() => {
                return self.session.skip_import(path, Cause::ByDesign, "it is empty", via);
            }
            Ok(read) => read,
            Err(ReadError::TooLarge) => {
                return self.session.skip_import(path, Cause::Unreadable, "it is larger than Peri's 1 MiB", via);
            }
            Err(error) => return self.session.skip_import(path, (&error).into(), error.to_string(), via),
        };
        self.session.load(path, reason, &text, flaw);
        self.seen.insert(disk::real(path));
        self.chain.push(disk::real(path));
        for marker in markers(&text) {
            let target = marker.resolve(path);
            if target.is_file() || !marker.is_incidental {
                let is_relative = !marker.target.starts_with('/');
                self.import(&target, expands, &ImportLine { path: path.to_owned(), line: marker.line, is_relative });
            }
        }
        self.chain.pop();
    }

    fn import(&mut self, path: &Path, expands: bool, via: &ImportLine) {
        let real = disk::real(path);
        let (cause, why) = if !expands {
            (Cause::NotExpanded, "Peri expands imports only where the main file is CLAUDE.md")
        } else if self.chain.contains(&real) {
            (Cause::Cycle, "the import is circular: it is loaded only once")
        } else if self.seen.contains(&real) {
            return;
        } else if self.chain.len() > MAX_DEPTH {
            (Cause::TooDeep, "it is too deep: Peri follows imports to depth 3")
        } else if self.seen.len() > MAX_IMPORTS {
            (Cause::TooDeep, "Peri follows at most 64 imports")
        } else if !real.starts_with(self.session.dir) {
            (Cause::ByDesign, "it lies outside the folder")
        } else {
            return self.read(path, format!("imported by {}", self.session.show_import(via)), true, Some(via));
        };
        self.session.skip_import(path, cause, why, Some(via));
    }
}

#[cfg(test)]
mod tests {
    use crate::Reader;
    use crate::fixture::Case;

    fn case(files: &[(&str, &str)]) -> Case {
        Case::new(Reader::Peri, files)
    }

    #[test]
    fn the_first_candidate_is_taken_and_the_local_file_appended() {
        let candidates = ["p/AGENTS.md", "p/CLAUDE.md", "p/.claude/AGENTS.md", "home/.claude/AGENTS.md"];
        for first in 0..candidates.len() {
            let others = ["p/CLAUDE.local.md", "AGENTS.md", "p/api/AGENTS.md", "p/.claude/CLAUDE.md"];
            let files: Vec<_> = candidates[first..].iter().chain(&others).map(|&path| (path, "x")).collect();
            let case = case(&files);
            case.loads(&format!("{} p/CLAUDE.local.md", candidates[first]))
                .says("AGENTS.md", "only where it starts")
                .says("p/api/AGENTS.md", "only where it starts")
                .says("p/.claude/CLAUDE.md", "does not read this name");
            for hidden in &candidates[first + 1..] {
                case.says(hidden, "hidden by");
            }
        }
    }

    #[test]
    fn markers_expand_to_depth_three_and_only_from_claude_md() {
        let mut files = vec![
            ("p/CLAUDE.md", "<!-- @import d/1.md -->\n<!-- @import d/2.md --> <!-- @import gone.md -->\n@at.md"),
            ("p/CLAUDE.local.md", "<!-- @import at.md -->"),
            ("p/d/1.md", "<!-- @import 2.md -->\n<!-- @import ../CLAUDE.md -->\n<!-- @import ../../out.md -->"),
            ("p/d/2.md", "<!-- @import 3.md -->"),
            ("p/d/3.md", "<!-- @import 4.md -->"),
            ("p/d/4.md", "x"),
            ("p/at.md", "x"),
            ("out.md", "x"),
        ];
        case(&files)
            .loads("p/CLAUDE.md p/d/1.md p/d/2.md p/d/3.md p/CLAUDE.local.md")
            .says("p/d/4.md", "depth 3")
            .says("p/CLAUDE.md", "imported by d/1.md:2, but the import is circular")
            .says("p/gone.md", "no such file")
            .says("out.md", "outside the folder");
        files[0].0 = "p/AGENTS.md";
        case(&files).loads("p/AGENTS.md p/CLAUDE.local.md").says("p/d/1.md", "only where the main file is CLAUDE.md");
    }

    #[test]
    fn size_and_imports_are_limited() {
        case(&[("p/AGENTS.md", &"x".repeat((1 << 20) + 1))]).loads("").says("p/AGENTS.md", "1 MiB");
        let main: String = (1..=65).map(|number| format!("<!-- @import {number}.md -->\n")).collect();
        let case = case(&[("p/CLAUDE.md", &main)]);
        (1..=65).for_each(|number| case.tree.write(&format!("p/{number}.md"), "x"));
        case.says("p/64.md", "CLAUDE.md:64").says("p/65.md", "at most 64");
    }
}
