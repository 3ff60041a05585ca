//! Walks the harnesses' folders. It opens no transcript.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs::{self, DirEntry, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use relic_proto::ids::Key;

use crate::Roots;
use crate::parallel::in_parallel;
use crate::sidecar::{self, META_SUFFIX, Titles};
use crate::source::{self, AGENT_PREFIX, Layout, PACKED_SUFFIX, SUBAGENTS_FOLDER, Source};

const FOLDERS_AT_ONCE: usize = 1024;

#[derive(Debug, Default)]
pub struct Scan {
    pub sources: Vec<Source>,
    /// Files and folders that could not be read.
    pub problems: Vec<String>,
    pub(crate) titles: Titles,
}

/// Sources come in no order, and several may have one name.
pub fn scan(roots: &Roots) -> Scan {
    walk(roots, Walk::default())
}

/// Looks only at these files and in these folders, whose paths begin with a root.
pub fn scan_only(roots: &Roots, paths: Vec<PathBuf>) -> Scan {
    walk(roots, Walk { only: Some(paths), ..Walk::default() })
}

fn walk(roots: &Roots, mut walk: Walk) -> Scan {
    for root in &roots.claude {
        walk.file(root.join("history.jsonl"), Layout::History);
        walk.folder(&root.join("projects"), Level::Projects);
    }
    for root in &roots.codex {
        if walk.skips(root) {
            continue;
        }
        let index = root.join(sidecar::CODEX_INDEX);
        match sidecar::read_codex_titles(&index) {
            Ok(titles) => walk.scan.titles.extend(titles),
            Err(error) => walk.failed(&index, &error),
        }
    }
    for root in &roots.codex {
        walk.folder(&root.join("sessions"), Level::Rollouts);
        walk.folder(&root.join("archived_sessions"), Level::Rollouts);
    }
    walk.scan
}

pub fn unreadable(path: &Path, cause: &dyn std::fmt::Display) -> String {
    format!("cannot read {}: {cause}", path.display())
}

/// What a folder is expected to hold.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Level {
    Projects,
    Project,
    Subagents,
    Rollouts,
}

impl Level {
    fn layout_of(self, file_name: &str) -> Option<Layout> {
        let name = file_name.strip_suffix(PACKED_SUFFIX).unwrap_or(file_name);
        let (is_lines, is_agent) = (name.ends_with(".jsonl"), name.starts_with(AGENT_PREFIX));
        match self {
            // macOS leaves these beside files that it copies to a foreign disk or archive.
            _ if name.starts_with("._") => None,
            Self::Project if is_lines && is_agent => Some(Layout::FlatSubagent),
            Self::Project if is_lines => Some(Layout::Session),
            Self::Subagents if is_lines && is_agent => Some(Layout::Subagent),
            Self::Rollouts if is_lines => Some(Layout::Rollout),
            Self::Rollouts if name.starts_with("rollout-") && name.ends_with(".json") => Some(Layout::LegacyRollout),
            _ => None,
        }
    }
}

/// What one folder holds.
#[derive(Default)]
struct Listing {
    identity: (u64, u64),
    sources: Vec<Source>,
    failures: Vec<(PathBuf, io::Error)>,
    /// The folders to visit next.
    inner: Vec<(PathBuf, Level)>,
}

#[derive(Default)]
struct Walk {
    scan: Scan,
    /// So that links cannot make a loop.
    visited: HashSet<((u64, u64), Level)>,
    only: Option<Vec<PathBuf>>,
}

impl Walk {
    fn skips(&self, path: &Path) -> bool {
        let is_on_the_way = |chosen: &PathBuf| chosen.starts_with(path) || path.starts_with(chosen);
        self.only.as_ref().is_some_and(|only| !only.iter().any(is_on_the_way))
    }

    fn file(&mut self, path: PathBuf, layout: Layout) {
        if self.skips(&path) {
            return;
        }
        match fs::metadata(&path) {
            Ok(metadata) if metadata.is_file() => self.scan.sources.push(Source::new(path, layout, &metadata)),
            Ok(_) => {}
            Err(error) => self.failed(&path, &error),
        }
    }

    /// Goes breadth first, and takes the listings in order, whichever thread made them.
    fn folder(&mut self, top: &Path, level: Level) {
        let mut queue = VecDeque::from([(top.to_owned(), level)]);
        while !queue.is_empty() {
            let mut folders: Vec<_> = queue.drain(..queue.len().min(FOLDERS_AT_ONCE)).collect();
            folders.retain(|(folder, _)| !self.skips(folder));
            let listings = in_parallel(&folders, |(folder, level)| self.list(folder, *level));
            for ((folder, level), listing) in folders.into_iter().zip(listings) {
                match listing {
                    Ok(listing) if self.visited.insert((listing.identity, level)) => {
                        self.scan.sources.extend(listing.sources);
                        listing.failures.iter().for_each(|(path, error)| self.failed(path, error));
                        queue.extend(listing.inner);
                    }
                    Ok(_) => {}
                    Err(error) => self.failed(&folder, &error),
                }
            }
        }
    }

    fn list(&self, folder: &Path, level: Level) -> io::Result<Listing> {
        let metadata = fs::metadata(folder)?;
        let mut listing = Listing { identity: (metadata.dev(), metadata.ino()), ..Listing::default() };
        let mut metas = HashMap::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let file_name = entry.file_name();
            let (path, name) = (joined(folder, &file_name), file_name.to_string_lossy());
            if self.skips(&path) {
                continue;
            }
            if is_folder(&entry) {
                listing.inner.push(match level {
                    Level::Projects => (path, Level::Project),
                    Level::Project => (path.join(SUBAGENTS_FOLDER), Level::Subagents),
                    Level::Subagents | Level::Rollouts => (path, level),
                });
            } else if let Some(layout) = level.layout_of(&name) {
                match followed_metadata(&entry) {
                    Ok(file) if file.is_file() => listing.sources.push(Source::new(path, layout, &file)),
                    Ok(_) => {}
                    Err(error) => listing.failures.push((path, error)),
                }
            } else if let Some(stem) = name.strip_suffix(META_SUFFIX)
                && let Ok(metadata) = followed_metadata(&entry)
            {
                metas.insert(stem.to_owned(), source::settled_version(&metadata));
            }
        }
        for source in &mut listing.sources {
            if let Some(title) = sidecar::codex_title(&self.scan.titles, source) {
                source.depend_on(Some(Key::of(&[title.as_bytes()])));
            } else if !metas.is_empty()
                && let Some(meta) = metas.get(&*source.stem())
            {
                source.depend_on(*meta);
            }
        }
        // The first way into a linked folder wins, so it must be the same in every pass.
        listing.inner.sort_unstable_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
        Ok(listing)
    }

    /// What is absent is no problem: a harness may not be installed, and deletes files at any time.
    fn failed(&mut self, path: &Path, error: &io::Error) {
        if error.kind() != ErrorKind::NotFound {
            self.scan.problems.push(unreadable(path, error));
        }
    }
}

/// [`Path::join`] takes twice the room, and every transcript's path is held for the whole pass.
fn joined(folder: &Path, name: &OsStr) -> PathBuf {
    let mut path = PathBuf::with_capacity(folder.as_os_str().len() + 1 + name.len());
    path.extend([folder.as_os_str(), name]);
    path
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_symlink() && entry.path().is_dir())
}

fn followed_metadata(entry: &DirEntry) -> io::Result<Metadata> {
    if entry.file_type()?.is_symlink() { fs::metadata(entry.path()) } else { entry.metadata() }
}

#[cfg(test)]
pub mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn names(home: &Path) -> Vec<String> {
        let mut names: Vec<_> = scan(&Roots::of_home_copy(home)).sources.into_iter().map(|found| found.name).collect();
        names.sort();
        names
    }

    #[test]
    fn finds_every_layout_and_nothing_else() {
        let home = tempfile::tempdir().unwrap();
        for path in [
            ".claude/history.jsonl",
            ".claude/projects/งาน ใหม่/s1.jsonl",
            ".claude/projects/งาน ใหม่/._s1.jsonl",
            ".claude/projects/subagents/s2.jsonl",
            ".claude/projects/p/agent-old.jsonl",
            ".claude/projects/p/s1/subagents/agent-a.jsonl",
            ".claude/projects/p/s1/subagents/agent-a.meta.json",
            ".claude/projects/p/s1/subagents/workflows/wf_1/agent-b.jsonl",
            ".claude/projects/p/s1/subagents/workflows/wf_1/journal.jsonl",
            ".claude/projects/p/s1/tool-results/out.jsonl",
            ".claude/projects/p/memory/notes.jsonl",
            ".codex/history.jsonl",
            ".codex/sessions/2026/01/02/rollout-1.jsonl",
            ".codex/sessions/rollout-2.json",
            ".codex/sessions/settings.json",
            ".codex/archived_sessions/rollout-3.jsonl.zst",
        ] {
            write(home.path().join(path), "{}\n");
        }
        let claude = ["agent-old", "history", "s1", "s1/agent-a", "s1/agent-b", "s2"].map(|n| format!("claude/{n}"));
        let codex = [1, 2, 3].map(|number| format!("codex/rollout-{number}"));
        assert_eq!(names(home.path()), [&claude[..], &codex].concat());
    }

    #[test]
    fn of_many_ways_into_a_folder_the_first_by_name_wins() {
        let home = tempfile::tempdir().unwrap();
        let at = |folder: usize| home.path().join(format!(".claude/projects/p{folder:04}"));
        write(at(FOLDERS_AT_ONCE + 1).join("s.jsonl"), "{}\n");
        (0..=FOLDERS_AT_ONCE).for_each(|link| symlink(at(FOLDERS_AT_ONCE + 1), at(link)).unwrap());
        let sources = scan(&Roots::of_home_copy(home.path())).sources;
        assert!(matches!(&sources[..], [only] if only.path == at(0).join("s.jsonl")), "{sources:?}");
    }

    #[test]
    fn follows_links_without_looping_and_reports_what_it_cannot_read() {
        let home = tempfile::tempdir().unwrap();
        let at = |path: &str| home.path().join(path);
        write(at("elsewhere/rollout-1.jsonl"), "{}\n");
        fs::create_dir_all(at(".codex/sessions")).unwrap();
        symlink(at("elsewhere"), at(".codex/sessions/linked")).unwrap();
        symlink(at(".codex/sessions"), at("elsewhere/back")).unwrap();
        symlink(at("elsewhere/knot.jsonl"), at("elsewhere/knot.jsonl")).unwrap();
        assert_eq!(names(home.path()), ["codex/rollout-1"]);
        let problems = scan(&Roots::of_home_copy(home.path())).problems;
        assert!(matches!(&problems[..], [only] if only.contains("knot.jsonl")), "{problems:?}");
    }
}
