//! What is wrong with a project's memory files.

mod allow;
mod content;
mod loading;
mod prose;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use relic_redact::{Redactor, Tally};
use serde::Serialize;

use crate::claude::excludes::Excludes;
use crate::explanation::lossy;
use crate::git::Checkout;
use crate::{
    ClaudeSettings, Environment, auto_memory_dir, disk, files, markdown_files, nested_files, project_root, user_files,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(into = "&str")]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    Secret,
    LocalNotIgnored,
    Unreadable,
    FrontMatter,
    BrokenImport,
    CircularImport,
    DeepImport,
    PastCut,
    TooLong,
    UnmatchedPaths,
    DuplicateRule,
    HiddenFile,
    Workflow,
    Settings,
}

impl Check {
    /// An error is a leak, or text that is not read as written. A warning may be intended.
    fn severity(self) -> Severity {
        use Check::*;
        match self {
            TooLong | UnmatchedPaths | DuplicateRule | HiddenFile | Workflow | Settings => Severity::Warning,
            _ => Severity::Error,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    /// False for user-level files, auto memory and files above the project's root.
    pub in_project: bool,
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    pub line: usize,
    pub check: Check,
    pub severity: Severity,
    pub message: String,
    pub remedy: String,
}

#[derive(Debug, Serialize)]
pub struct Report {
    /// The project's first, then by file and line.
    pub findings: Vec<Finding>,
    /// How many were read.
    pub files: usize,
}

/// Checks the files from the project's root down to `dir`, those below `dir`, and the user's own that load with them.
pub fn lint(env: &Environment, dir: &Path, redactor: &Redactor) -> Report {
    let dir = disk::real(dir);
    let (root, checkout) = (project_root(env, &dir), Checkout::around(env, &dir));
    let mut lint = Lint { env, dir: &dir, root, checkout, redactor, findings: Vec::new() };
    let mut folders = disk::subfolders(&dir);
    folders.retain(|folder| !files::candidates(folder, &[]).is_empty());
    folders.insert(0, dir.clone());
    folders.iter().for_each(|folder| loading::check(&mut lint, folder));

    let instructions = nested_files(env, &dir).into_iter().chain(user_files(env)).map(|file| (file.path, true));
    let notes = markdown_files(&auto_memory_dir(env, &dir)).into_iter().map(|path| (path, false));
    let mut paths: Vec<_> = instructions.chain(notes).collect();
    paths.iter().for_each(|(path, _)| content::check_local_file(&mut lint, path));
    // Of a file and a link to it, the file is the one to mend.
    paths.sort_by_key(|(path, _)| path.is_symlink());
    let mut seen = BTreeSet::new();
    paths.retain(|(path, _)| seen.insert(disk::real(path)));
    let mut projects_files = None;
    for (path, is_instructions) in &paths {
        content::check(&mut lint, path, *is_instructions, &mut projects_files);
    }
    Report { findings: lint.finish(), files: paths.len() }
}

struct Lint<'a> {
    env: &'a Environment,
    dir: &'a Path,
    root: PathBuf,
    checkout: Option<Checkout>,
    redactor: &'a Redactor,
    findings: Vec<Finding>,
}

impl Lint<'_> {
    fn show(&self, path: &Path) -> String {
        self.env.show(path, self.dir)
    }

    /// The harnesses' folders may lie within the project, as when CI's home is the checkout.
    fn is_in_project(&self, path: &Path) -> bool {
        let mut others = [&self.env.claude, &self.env.codex].into_iter().map(|folder| disk::real(folder));
        path.starts_with(&self.root) && others.all(|other| self.root.starts_with(&other) || !path.starts_with(&other))
    }

    fn add(&mut self, check: Check, path: &Path, line: usize, message: String, remedy: &str) -> &mut Finding {
        let target = disk::real(path);
        let path = if target.is_file() && target.starts_with(&self.root) { target } else { path.to_owned() };
        let (in_project, severity) = (self.is_in_project(&path), check.severity());
        self.findings.push_mut(Finding { in_project, path, line, check, severity, message, remedy: remedy.to_owned() })
    }

    fn finish(mut self) -> Vec<Finding> {
        let excludes = Excludes::new(&ClaudeSettings::load(self.env, self.dir));
        self.findings.retain(|finding| {
            let is_codexs = finding.path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"AGENTS"));
            let is_leak = matches!(finding.check, Check::Secret | Check::LocalNotIgnored);
            is_codexs || is_leak || excludes.matching(&finding.path).is_none()
        });
        for finding in &mut self.findings {
            // Messages quote paths, globs and parsers' errors.
            self.redactor.redact(&mut finding.message, &mut Tally::default());
            self.redactor.redact(&mut finding.remedy, &mut Tally::default());
        }
        self.findings.sort_by(|a, b| b.in_project.cmp(&a.in_project).then_with(|| a.cmp(b)));
        // Several harnesses and folders meet the same fault, and may word it differently.
        self.findings.dedup_by(|a, b| {
            let is_one_a_line = matches!(a.check, Check::Unreadable | Check::PastCut | Check::DuplicateRule);
            (&a.path, a.line, a.check) == (&b.path, b.line, b.check) && (is_one_a_line || a.message == b.message)
        });
        self.findings.retain(|finding| !allow::is_allowed(finding));
        self.findings
    }
}
