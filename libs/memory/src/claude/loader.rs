//! Loads one of Claude Code's files, and then what it imports.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::excludes::Excludes;
use super::imports::{Import, MAX_HOPS, imports, refused_extension};
use super::scope::Scope;
use crate::explanation::{Cause, ImportLine, Session};
use crate::text::{Flaw, decode_leniently, read_bytes};
use crate::{ClaudeSettings, disk, markdown, read_text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// Can't be excluded.
    Managed,
    User,
    /// Needs approval to import from outside the folder.
    Project,
}

/// A file with `paths:`, which is loaded once a file in them is read.
pub struct Waiting {
    pub path: PathBuf,
    pub scope: Scope,
    /// The folder that its globs start from.
    pub base: PathBuf,
    pub shown: String,
    pub flaw: Option<Flaw>,
}

pub struct Loader<'s, 'a> {
    pub session: &'s mut Session<'a>,
    pub settings: ClaudeSettings<'a>,
    pub waiting: Vec<Waiting>,
    /// Set while a rule and its imports are read, for `paths:` counts only in those.
    rule_base: Option<PathBuf>,
    excludes: Excludes,
    approval: OnceCell<Option<bool>>,
    /// By real path, the name that each was met under.
    seen: HashMap<PathBuf, PathBuf>,
    /// The real paths of the files whose imports are being read.
    chain: Vec<PathBuf>,
}

impl<'s, 'a> Loader<'s, 'a> {
    pub fn new(session: &'s mut Session<'a>) -> Self {
        let settings = ClaudeSettings::load(session.env, session.dir);
        let excludes = Excludes::new(&settings);
        for (path, problem) in settings.problems.iter().chain(&excludes.problems) {
            session.skip(path, Cause::BadSettings, problem);
        }
        Self {
            session,
            settings,
            waiting: Vec::new(),
            rule_base: None,
            excludes,
            approval: OnceCell::new(),
            seen: HashMap::new(),
            chain: Vec::new(),
        }
    }

    pub fn file(&mut self, path: &Path, origin: Origin, reason: &str) {
        if !disk::is_present(path) {
            return;
        }
        match self.seen.get(&disk::real(path)) {
            Some(earlier) if folder_and_name(earlier) == folder_and_name(path) => {}
            Some(earlier) => {
                let reason = format!("the same file as {}", self.session.show(earlier));
                self.session.leave(path, Cause::ByDesign, reason);
            }
            None => self.read(path, origin, reason.to_owned(), None),
        }
    }

    /// An `AGENTS.md` that is a copy of a loaded file adds nothing.
    pub fn unless_repeated(&mut self, path: &Path, reason: &str) {
        let Ok(text) = read_text(path) else { return self.file(path, Origin::Project, reason) };
        let is_same = |other: &&PathBuf| read_text(other).is_ok_and(|other| other.trim() == text.trim());
        match self.session.found.loaded.iter().map(|file| &file.path).find(is_same) {
            Some(same) => {
                let reason = format!("the same text as {}", self.session.show(same));
                self.session.leave(path, Cause::ByDesign, reason);
            }
            None => self.file(path, Origin::Project, reason),
        }
    }

    /// A project's rule that a link brings in from outside counts as an import from there.
    pub fn rule(&mut self, path: &Path, base: &Path, origin: Origin, reason: &str) {
        let mut reason = reason.to_owned();
        if disk::real(path) != path && path.is_file() && !self.admits(path, origin, &mut reason, None) {
            return;
        }
        self.rule_base = Some(base.to_owned());
        self.file(path, origin, &reason);
        self.rule_base = None;
    }

    /// False for a file that is empty or excluded. One that can't be read may hold anything.
    pub fn has_instructions(&self, path: &Path) -> bool {
        let is_empty = || read_text(path).is_ok_and(|text| markdown::shown(&text).trim().is_empty());
        path.is_file() && self.excludes.matching(path).is_none() && !is_empty()
    }

    pub fn skips_excluded(&mut self, path: &Path, via: Option<&ImportLine>) -> bool {
        let Some((glob, file)) = self.excludes.matching(path) else { return false };
        let reason = format!("it is excluded by claudeMdExcludes in {}: {glob}", self.session.show(file));
        self.session.skip_import(path, Cause::ByDesign, reason, via);
        true
    }

    fn read(&mut self, path: &Path, origin: Origin, mut reason: String, via: Option<&ImportLine>) {
        if origin != Origin::Managed && self.skips_excluded(path, via) {
            return;
        }
        let (text, flaw) = match read_bytes(path).and_then(|bytes| decode_leniently(&bytes)) {
            Ok(read) => read,
            Err(error) => return self.session.skip_import(path, (&error).into(), error.to_string(), via),
        };
        self.seen.insert(disk::real(path), path.to_owned());
        let shown = markdown::shown(&text);
        if shown.trim().is_empty() {
            return self.session.skip_import(path, Cause::ByDesign, "it is empty", via);
        }
        let scope = self.rule_base.as_ref().map_or(Ok(None), |_| Scope::of(&text));
        if let Err(broken) = &scope {
            reason = format!("{reason}, always loaded because {broken}");
        }
        // What a waiting rule imports is loaded at once.
        if let (Ok(Some(scope)), Some(base)) = (scope, self.rule_base.clone()) {
            self.waiting.push(Waiting { path: path.to_owned(), scope, base, shown, flaw });
        } else {
            self.session.load(path, reason, &shown, flaw);
        }
        self.chain.push(disk::real(path));
        for import in imports(&text) {
            self.import(&import, origin, path);
        }
        self.chain.pop();
    }

    fn import(&mut self, import: &Import, origin: Origin, importer: &Path) {
        let env = self.session.env;
        let is_relative = !import.target.starts_with(['~', '/']);
        let via = ImportLine { path: importer.to_owned(), line: import.line, is_relative };
        let path = import.resolve(env, importer);
        let real = disk::real(&path);
        let mut reason = format!("imported by {}", self.session.show_import(&via));
        let mut skip = |path: &Path, cause, why: &str| self.session.skip_import(path, cause, why, Some(&via));
        if !path.is_file() {
            let meant = import.without_punctuation().map(|meant| meant.resolve(env, importer));
            if let Some(meant) = meant.filter(|meant| meant.is_file()) {
                return skip(&meant, Cause::Punctuation, "the punctuation after its name is taken as part of the path");
            } else if path.is_dir() && import.is_meant_as_file() {
                return skip(&path, Cause::ByDesign, "it is a folder");
            } else if !import.is_meant_as_file() {
                return;
            }
        } else if self.chain.contains(&real) {
            return skip(&path, Cause::Cycle, "the import is circular: it is loaded only once");
        } else if self.seen.contains_key(&real) {
            return;
        } else if self.chain.len() > MAX_HOPS {
            return skip(&path, Cause::TooDeep, "it is too deep: Claude Code follows imports for four hops");
        } else if let Some(extension) = refused_extension(&path) {
            return skip(&path, Cause::FileType, &format!("Claude Code imports no .{extension} file"));
        }
        if self.admits(&path, origin, &mut reason, Some(&via)) {
            self.read(&path, origin, reason, Some(&via));
        }
    }

    /// A project needs approval for a file outside the folder. While that is open, `reason` gains a note.
    fn admits(&mut self, path: &Path, origin: Origin, reason: &mut String, via: Option<&ImportLine>) -> bool {
        if origin != Origin::Project || disk::real(path).starts_with(self.session.dir) || self.session.is_lint() {
            return true;
        }
        match self.approval.get_or_init(|| self.settings.outside_imports_approved(self.session.dir)) {
            Some(true) => {}
            Some(false) => {
                let why = "it lies outside the folder, and approval of external imports was declined";
                self.session.skip_import(path, Cause::ByDesign, why, via);
                return false;
            }
            None => reason
                .push_str("; it lies outside the folder, so Claude Code asks for approval first, and -p leaves it out"),
        }
        true
    }
}

/// Tells a link to a file from one file reached through a linked folder.
fn folder_and_name(path: &Path) -> (Option<PathBuf>, Option<&std::ffi::OsStr>) {
    (path.parent().map(disk::real), path.file_name())
}
