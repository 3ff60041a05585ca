//! The faults that one file shows by itself.

use std::path::{Path, PathBuf};

use super::{Check, Lint, prose};
use crate::claude::scope::{Scope, line_of};
use crate::files::LOCAL_FILE;
use crate::text::{Flaw, LineIndex, decode_leniently, read_bytes};
use crate::{disk, markdown};

const MAX_LINES: usize = 200;
pub(super) const SAVE_AS_TEXT: &str = "Make it a readable UTF-8 text file of modest size, or remove it.";

/// Auto memory's notes are not instructions: they may be long, and hold steps.
pub(super) fn check(lint: &mut Lint, path: &Path, is_instructions: bool, projects_files: &mut Option<Vec<PathBuf>>) {
    let (text, flaw) = match read_bytes(path).and_then(|bytes| decode_leniently(&bytes)) {
        Ok(read) => read,
        // An imported picture is reported at its import.
        Err(_) if !is_prose(path) => return,
        Err(error) => {
            lint.add(Check::Unreadable, path, 1, format!("cannot be read: {error}"), SAVE_AS_TEXT);
            return;
        }
    };
    if let Some(flaw) = flaw {
        let line = if let Flaw::NotUtf8 { line } | Flaw::Nul { line } = flaw { line } else { 1 };
        lint.add(Check::Unreadable, path, line, flaw.to_string(), "Save it as plain UTF-8 text.");
    }
    let lines = LineIndex::new(&text);
    for secret in lint.redactor.find(&text).into_iter().filter(|secret| !is_badge_token(&text[..secret.range.start])) {
        let (line, message) = (lines.line_at(secret.range.start), format!("holds a secret ({})", secret.kind));
        lint.add(
            Check::Secret,
            path,
            line,
            message,
            "Revoke it, and write only the name of the variable that holds it.",
        );
    }
    if !is_instructions || !is_prose(path) {
        return;
    }
    let length = markdown::shown(&text).trim_end().lines().count();
    if length > MAX_LINES {
        let message = format!("has {length} lines: past {MAX_LINES}, a model follows less of it");
        let remedy = "Cut it, or move parts to skills or to rules with paths:. Imports save no tokens.";
        lint.add(Check::TooLong, path, MAX_LINES + 1, message, remedy);
    }
    for workflow in prose::workflows(&text) {
        let message = format!("a workflow of {} steps is loaded whether it is needed or not", workflow.steps);
        lint.add(Check::Workflow, path, workflow.line, message, "Move it to a skill: .claude/skills/NAME/SKILL.md.");
    }
    rule_scope(lint, path, &text, projects_files);
}

/// An imported README often has a coverage badge, whose token is public.
fn is_badge_token(before: &str) -> bool {
    let url = before.rsplit([' ', '\n', '(', '"']).next().unwrap_or_default();
    url.ends_with("token=")
        && ["https://codecov.io/", "https://img.shields.io/"].iter().any(|host| url.starts_with(host))
}

pub(super) fn is_prose(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["md", "mdc", "markdown", "txt"].iter().any(|known| extension == *known))
}

fn rule_scope(lint: &mut Lint, path: &Path, text: &str, projects_files: &mut Option<Vec<PathBuf>>) {
    let is_users = path.starts_with(lint.env.claude.join("rules"));
    let rules_folder = path.ancestors().find(|folder| folder.ends_with(".claude/rules"));
    if !is_users && rules_folder.is_none() {
        return;
    }
    let scope = match Scope::of(text) {
        Ok(scope) => scope,
        Err(broken) => {
            let remedy = "Start the file with ---, paths:, a line like  - \"src/**/*.ts\" for each glob, and ---.";
            lint.add(Check::FrontMatter, path, broken.line, format!("always loaded, because {broken}"), remedy);
            return;
        }
    };
    // A user's rule is for other projects too.
    let (Some(scope), false, Some(base)) = (scope, is_users, rules_folder.and_then(|folder| folder.ancestors().nth(2)))
    else {
        return;
    };
    let files = projects_files.get_or_insert_with(|| disk::project_paths(&lint.root));
    for glob in scope.globs.iter().filter(|glob| !glob.starts_with('!')) {
        let one = Scope::new(vec![glob.clone()]);
        let matches = |file: &PathBuf| file.strip_prefix(base).is_ok_and(|rest| one.matches(rest)) && !file.is_dir();
        if !files.iter().any(matches) && !names_ignored_files(lint, base, glob) {
            let remedy = "Correct or remove it. Globs start at the folder that holds .claude, without ./";
            lint.add(
                Check::UnmatchedPaths,
                path,
                line_of(text, glob),
                format!("`{glob}` in paths: matches no file"),
                remedy,
            );
        }
    }
}

/// The walk leaves out generated files and submodules, and Claude Code may well read those.
fn names_ignored_files(lint: &Lint, base: &Path, glob: &str) -> bool {
    let literal = base.join(glob.split(['*', '?', '{', '[']).next().unwrap_or_default().trim_start_matches('/'));
    let in_submodule = disk::down(base, &literal).iter().skip(1).any(|folder| folder.join(".git").exists());
    let is_ignored = |checkout: &crate::git::Checkout| checkout.ignores(lint.env, &literal.join("file"));
    in_submodule || lint.checkout.as_ref().is_some_and(is_ignored)
}

pub(super) fn check_local_file(lint: &mut Lint, path: &Path) {
    let Some(checkout) = lint.checkout.as_ref().filter(|_| path.ends_with(LOCAL_FILE) && lint.is_in_project(path))
    else {
        return;
    };
    let (message, remedy) = if checkout.tracks(path) {
        ("is personal, but git tracks it", "Run git rm --cached on it, and add CLAUDE.local.md to .gitignore.")
    } else if !checkout.ignores(lint.env, path) {
        ("is personal, but git does not ignore it", "Add CLAUDE.local.md to .gitignore.")
    } else {
        return;
    };
    lint.add(Check::LocalNotIgnored, path, 1, message.to_owned(), remedy);
}
