//! The faults that show when each harness starts in a folder.

use std::collections::HashMap;
use std::path::Path;

use super::{Check, Lint, Severity, prose};
use crate::explanation::{Cause, Loaded, Purpose, Session, Skipped};
use crate::files::LOCAL_FILE;
use crate::{INDEX_FILE, Reader, claude, read_text};

const SHARE_THE_CAP: &str = "Shorten the AGENTS.md files from the root down, or raise the cap in .codex/config.toml.";

pub(super) fn check(lint: &mut Lint, folder: &Path) {
    for reader in [Reader::Claude, Reader::Codex, Reader::Peri] {
        let found = Session::new(lint.env, folder, Purpose::Lint).run(reader);
        found.skipped.iter().for_each(|file| skipped(lint, reader, file, &found.loaded));
        for (path, cut) in found.loaded.iter().filter_map(|file| Some((&file.path, file.cut.as_ref()?))) {
            let message = format!("{} stops at {}: the rest is never read", reader.name(), cut.limit);
            let is_index = path.ends_with(INDEX_FILE);
            let remedy =
                if is_index { "Keep one line a note here, and move detail to topic files." } else { SHARE_THE_CAP };
            lint.add(Check::PastCut, path, cut.line, message, remedy);
        }
        duplicates(lint, &found.loaded);
    }
}

fn skipped(lint: &mut Lint, reader: Reader, file: &Skipped, loaded: &[Loaded]) {
    let Some(via) = &file.import else {
        let (check, remedy) = match &file.cause {
            Cause::HiddenBy(hider) => return hidden(lint, reader, &file.path, hider, loaded),
            Cause::Unreadable => (Check::Unreadable, super::content::SAVE_AS_TEXT),
            Cause::PastCap => (Check::PastCut, SHARE_THE_CAP),
            Cause::BadSettings => (Check::Settings, "Mend the file."),
            _ => return,
        };
        let (message, line) = match check {
            Check::Settings => (file.reason.clone(), line_named_in(&file.reason)),
            _ => (format!("{} never reads this file: {}", reader.name(), file.reason), 1),
        };
        lint.add(check, &file.path, line, message, remedy);
        return;
    };
    let (check, remedy) = match file.cause {
        Cause::Missing => {
            (Check::BrokenImport, "Correct the path, which starts at this file's folder, or put it in backticks.")
        }
        Cause::Unreadable => (Check::BrokenImport, "Import a text file, or put the path in backticks."),
        Cause::Punctuation => (Check::BrokenImport, "Put a space after the path, or give the import its own line."),
        Cause::FileType => (Check::BrokenImport, "Import a .md or .txt file, or put the path in backticks."),
        Cause::NotExpanded => (Check::BrokenImport, "Move the text into this file."),
        Cause::Cycle => (Check::CircularImport, "Remove this import."),
        Cause::TooDeep => (Check::DeepImport, "Import it from a file nearer the top."),
        _ => return,
    };
    let why = file.reason.split_once(", but ").map_or(file.reason.as_str(), |(_, why)| why);
    let message = format!("imports {}, but {why}", lint.show(&file.path));
    // A personal or generated file is missing from a fresh checkout by design.
    let is_personal = !via.is_relative && lint.is_in_project(&via.path);
    let is_ignored = || lint.checkout.as_ref().is_some_and(|checkout| checkout.ignores(lint.env, &file.path));
    let is_optional = file.cause == Cause::Missing && (is_personal || is_ignored());
    let finding = lint.add(check, &via.path, via.line, message, remedy);
    if is_optional {
        finding.severity = Severity::Warning;
    }
}

/// Parsers give a place only in their messages.
fn line_named_in(message: &str) -> usize {
    let digits = message.rsplit_once("line ").and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
    digits.and_then(|digits| digits.parse().ok()).unwrap_or(1)
}

fn hidden(lint: &mut Lint, reader: Reader, path: &Path, hider: &Path, loaded: &[Loaded]) {
    let text = read_text(path).unwrap_or_default();
    let is_copy = |file: &Loaded| read_text(&file.path).is_ok_and(|other| other.trim() == text.trim());
    // A CLAUDE.md that imports AGENTS.md holds only what is meant for Claude Code.
    let is_wrapper = reader != Reader::Claude && claude::imports_file(lint.env, path, hider);
    if text.trim().is_empty() || is_wrapper || loaded.iter().any(is_copy) {
        return;
    }
    let name = lint.show(path);
    let remedy = match (reader, hider.parent().and_then(|folder| path.strip_prefix(folder).ok())) {
        (Reader::Claude, Some(rest)) if path.parent() == hider.parent() || hider.ends_with(LOCAL_FILE) => {
            format!("Add the line @{} to this file.", rest.display())
        }
        (Reader::Claude, _) => format!("Put a CLAUDE.md with the line @AGENTS.md beside {name}."),
        (Reader::Codex, _) => format!("Delete this file, or copy into it what Codex needs of {name}."),
        (Reader::Peri, _) => format!("Keep what every harness needs in this file, and import it from {name}."),
    };
    lint.add(Check::HiddenFile, hider, 1, format!("hides {name} from {}", reader.name()), &remedy);
}

/// A copied passage is one finding.
fn duplicates(lint: &mut Lint, loaded: &[Loaded]) {
    let mut first_seen: HashMap<String, (&Loaded, usize)> = HashMap::new();
    for file in loaded.iter().filter(|file| super::content::is_prose(&file.path)) {
        let rules = prose::rules(&read_text(&file.path).unwrap_or_default());
        let earlier = |rule: &prose::Rule| {
            // Two rules with `paths:` may never be loaded together.
            first_seen.get(&rule.words).copied().filter(|(other, _)| !(other.is_scoped && file.is_scoped))
        };
        let found: Vec<_> = rules.iter().map(|rule| (rule.line, earlier(rule))).collect();
        for run in found.chunk_by(|(_, a), (_, b)| a.map(|(file, _)| &file.path) == b.map(|(file, _)| &file.path)) {
            let (line, Some((other, other_line))) = run[0] else { continue };
            let subject = match run.len() {
                1 => "this rule is".to_owned(),
                count => format!("{count} rules from here on are"),
            };
            let message = format!("{subject} also loaded from {}:{other_line}", lint.show(&other.path));
            let is_shared = lint.is_in_project(&other.path);
            let remedy = "Keep one copy: two cost tokens, and drift apart.";
            // What one user's own files repeat is not the project's fault.
            lint.add(Check::DuplicateRule, &file.path, line, message, remedy).in_project &= is_shared;
        }
        for rule in rules {
            first_seen.entry(rule.words).or_insert((file, rule.line));
        }
    }
}
