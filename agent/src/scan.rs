//! Walks the harnesses' folders. It opens no transcript.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs::{self, DirEntry, File, Metadata};
use std::io::{self, BufReader, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use relic_harness::{Adapter, Layout, Pattern, Source, Titles};
use relic_proto::Harness;

use crate::parallel::in_parallel;
use crate::{Roots, patterns};

const FOLDERS_AT_ONCE: usize = 1024;

#[derive(Debug, Default)]
pub struct Scan {
    pub sources: Vec<Source>,
    /// Files and folders that could not be read.
    pub problems: Vec<String>,
    pub(crate) titles: Titles,
}

impl Scan {
    /// What is absent is no problem: a harness may not be installed, and deletes files at any time.
    pub(crate) fn failed(&mut self, path: &Path, error: &io::Error) {
        if error.kind() != ErrorKind::NotFound {
            self.problems.push(unreadable(path, error));
        }
    }

    pub(crate) fn read_titles(&mut self, adapter: &dyn Adapter, root: &Path) {
        let Some(index) = &adapter.profile().title_index else { return };
        let path = root.join(index.file);
        match File::open(&path).and_then(|file| (index.read)(&mut BufReader::new(file))) {
            Ok(titles) => self.titles.extend(titles),
            Err(error) => self.failed(&path, &error),
        }
    }
}

/// Sources come in no order, and several may have one name. A database is one source.
pub fn scan(roots: &Roots) -> Scan {
    Walk::default().run(roots)
}

/// Looks only at these files and in these folders, whose paths begin with a root.
pub fn scan_only(roots: &Roots, paths: Vec<PathBuf>) -> Scan {
    Walk { only: Some(paths), ..Walk::default() }.run(roots)
}

pub fn unreadable(path: &Path, cause: &dyn std::fmt::Display) -> String {
    format!("cannot read {}: {cause}", path.display())
}

/// What one folder holds.
#[derive(Default)]
struct Listing {
    identity: (u64, u64),
    sources: Vec<Source>,
    failures: Vec<(PathBuf, io::Error)>,
    /// The folders to visit next, each with what to look for in it.
    inner: Vec<(PathBuf, Vec<Pattern>)>,
}

#[derive(Default)]
struct Walk {
    scan: Scan,
    /// A folder is listed once for the same patterns, so that links cannot make a loop.
    visited: HashSet<((u64, u64), Harness, Vec<Pattern>)>,
    only: Option<Vec<PathBuf>>,
}

impl Walk {
    fn run(mut self, roots: &Roots) -> Scan {
        let roots: Vec<_> = roots.iter().filter(|(_, root)| !self.skips(root)).collect();
        roots.iter().for_each(|(adapter, root)| self.scan.read_titles(*adapter, root));
        for (adapter, root) in roots {
            // A harness's flag or variable may put its database anywhere, under any name.
            if adapter.profile().stores.iter().any(|(_, layout)| *layout == Layout::Database) && root.is_file() {
                self.file(adapter, root.to_owned(), Layout::Database);
                continue;
            }
            let (files, others): (Vec<_>, _) =
                adapter.profile().stores.iter().copied().partition(|(pattern, _)| !pattern.contains(['*', '!']));
            files.into_iter().for_each(|(name, layout)| self.file(adapter, root.join(name), layout));
            patterns::folders_to_list(root.to_owned(), others).into_iter().for_each(|top| self.folder(adapter, top));
        }
        self.scan
    }

    fn skips(&self, path: &Path) -> bool {
        let is_on_the_way = |selected: &PathBuf| selected.starts_with(path) || path.starts_with(selected);
        self.only.as_ref().is_some_and(|only| !only.iter().any(is_on_the_way))
    }

    fn source(&self, adapter: &'static dyn Adapter, path: PathBuf, layout: Layout, metadata: &Metadata) -> Source {
        let mut source = Source::new(adapter, path, layout, metadata);
        adapter.watch_sidecar(&mut source, &self.scan.titles);
        source
    }

    fn file(&mut self, adapter: &'static dyn Adapter, path: PathBuf, layout: Layout) {
        match fs::metadata(&path) {
            _ if self.skips(&path) => {}
            Ok(file) if file.is_file() => self.scan.sources.push(self.source(adapter, path, layout, &file)),
            Ok(_) => {}
            Err(error) => self.scan.failed(&path, &error),
        }
    }

    /// Goes breadth first, and takes the listings in order, whichever thread made them.
    fn folder(&mut self, adapter: &'static dyn Adapter, top: (PathBuf, Vec<Pattern>)) {
        let mut queue = VecDeque::from([top]);
        while !queue.is_empty() {
            let mut folders: Vec<_> = queue.drain(..queue.len().min(FOLDERS_AT_ONCE)).collect();
            folders.retain(|(folder, _)| !self.skips(folder));
            let listings = in_parallel(&folders, |(folder, wanted)| self.list(adapter, folder, wanted));
            for ((folder, wanted), listing) in folders.into_iter().zip(listings) {
                match listing {
                    Ok(listing) if self.visited.insert((listing.identity, adapter.profile().name, wanted)) => {
                        self.scan.sources.extend(listing.sources);
                        listing.failures.iter().for_each(|(path, error)| self.scan.failed(path, error));
                        queue.extend(listing.inner);
                    }
                    Ok(_) => {}
                    Err(error) => self.scan.failed(&folder, &error),
                }
            }
        }
    }

    fn list(&self, adapter: &'static dyn Adapter, folder: &Path, wanted: &[Pattern]) -> io::Result<Listing> {
        let metadata = fs::metadata(folder)?;
        let mut listing = Listing { identity: (metadata.dev(), metadata.ino()), ..Listing::default() };
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let file_name = entry.file_name();
            let (path, name) = (joined(folder, &file_name), file_name.to_string_lossy());
            if self.skips(&path) {
                continue;
            }
            if is_folder(&entry) {
                listing.inner.extend(patterns::folders_to_list(path, patterns::inside(wanted, &name)));
            } else if let Some(layout) = patterns::layout_of(wanted, &name) {
                match followed_metadata(&entry) {
                    Ok(file) if file.is_file() => listing.sources.push(self.source(adapter, path, layout, &file)),
                    Ok(_) => {}
                    Err(error) => listing.failures.push((path, error)),
                }
            }
        }
        // The first way into a linked folder wins, so it must be the same in every pass.
        listing.inner.sort_unstable_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
        Ok(listing)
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
    fn a_root_may_be_a_database_of_any_name() {
        let (folder, mut roots) = (tempfile::tempdir().unwrap(), Roots::default());
        write(folder.path().join("work.sqlite"), "");
        roots.add(&relic_harness::peri::Peri, folder.path().join("work.sqlite"));
        let Scan { sources, problems, .. } = scan(&roots);
        assert!(matches!(&sources[..], [only] if only.layout == Layout::Database), "{sources:?} {problems:?}");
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
