//! Which files Claude Code loads, and in what order.

pub mod auto_memory;
pub mod excludes;
pub mod imports;
mod loader;
pub mod scope;
pub mod settings;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use self::loader::{Loader, Origin, Waiting};
use self::settings::Mode;
use crate::explanation::{Cause, Purpose, Session};
use crate::files::LOCAL_FILE;
use crate::git::Checkout;
use crate::text::{decode_leniently, line_at, read_bytes};
use crate::{INDEX_FILE, ReadError, auto_memory_dir, disk, markdown, markdown_files, read_text};

const CLAUDE_FILES: [&str; 2] = ["CLAUDE.md", ".claude/CLAUDE.md"];
const AGENTS_FILES: [&str; 2] = ["AGENTS.md", ".claude/AGENTS.md"];
const RULES_FOLDER: &str = ".claude/rules";
const BARE: &str = "CLAUDE_CODE_SIMPLE";

pub fn load(session: &mut Session) {
    let (env, dir, is_lint) = (session.env, session.dir, session.is_lint());
    let mut start = Start { loader: Loader::new(session), mode: Mode::ClaudeOrAgents, hider: None };
    start.mode = match start.loader.settings.mode() {
        Mode::ManagedOnly if is_lint => Mode::ClaudeOrAgents,
        mode => mode,
    };
    start.hider = env.upwards(dir).find_map(|folder| start.own_file(folder));
    match start.first_on(&["CLAUDE_CODE_DISABLE_CLAUDE_MDS", BARE]) {
        Some(variable) => start.leave_everything(&format!("{variable} is set")),
        None => {
            start.at_launch();
            start.auto_memory();
            start.on_reading();
            start.leave_the_rest();
        }
    }
}

struct Start<'s, 'a> {
    loader: Loader<'s, 'a>,
    mode: Mode,
    /// The nearest file that keeps Claude Code from falling back on `AGENTS.md`.
    hider: Option<PathBuf>,
}

impl Start<'_, '_> {
    fn first_on(&self, variables: &[&'static str]) -> Option<&'static str> {
        let is_on = |name: &&str| !self.loader.session.is_lint() && self.loader.settings.switch(name) == Some(true);
        variables.iter().copied().find(is_on)
    }

    /// The user's file is also `.claude/CLAUDE.md` of the home folder, and does not count as that.
    fn own_file(&self, folder: &Path) -> Option<PathBuf> {
        let users = disk::real(&self.loader.session.env.claude);
        let mut paths = CLAUDE_FILES.iter().chain([&LOCAL_FILE]).map(|name| folder.join(name));
        let is_projects = |path: &Path| path.parent().is_some_and(|parent| disk::real(parent) != users);
        paths.find(|path| self.loader.has_instructions(path) && is_projects(path))
    }

    fn at_launch(&mut self) {
        let (env, dir) = (self.loader.session.env, self.loader.session.dir);
        if let Some(managed) = &env.managed {
            self.loader.file(&managed.join("CLAUDE.md"), Origin::Managed, "managed instructions");
        }
        if let Some((text, file)) = self.loader.settings.managed_text().filter(|(text, _)| !text.trim().is_empty()) {
            self.loader.session.load(file, "managed instructions: the claudeMd setting".to_owned(), text, None);
        }
        if self.mode == Mode::ManagedOnly {
            return;
        }
        self.loader.file(&env.claude.join("CLAUDE.md"), Origin::User, "user instructions");
        self.rules(&env.claude.join("rules"), dir, Origin::User, "user rule");
        let checkout = Checkout::around(env, dir);
        for folder in disk::down(&env.top, dir) {
            let is_main_copy =
                |checkout: &Checkout| folder.starts_with(checkout.main_root()) && !folder.starts_with(&checkout.root);
            if checkout.as_ref().is_some_and(is_main_copy) {
                self.main_checkout(folder);
            } else {
                self.folder(folder, if folder == dir { "" } else { " of a folder above" });
            }
        }
    }

    fn folder(&mut self, folder: &Path, place: &str) {
        for name in CLAUDE_FILES {
            self.loader.file(&folder.join(name), Origin::Project, &format!("project instructions{place}"));
        }
        self.rules(&folder.join(RULES_FOLDER), folder, Origin::Project, &format!("project rule{place}"));
        if self.why_no_agents(folder).is_none() {
            let why = match self.mode {
                Mode::ClaudeAndAgents => "instructionFiles is claude-md-and-agents-md",
                _ => "there is no CLAUDE.md",
            };
            for name in AGENTS_FILES {
                self.loader.unless_repeated(&folder.join(name), &format!("project instructions{place}, as {why}"));
            }
        }
        self.loader.file(&folder.join(LOCAL_FILE), Origin::Project, &format!("local instructions{place}"));
    }

    /// A worktree inside its own repository would otherwise get each checked-in file twice.
    fn main_checkout(&mut self, folder: &Path) {
        self.loader.file(&folder.join(LOCAL_FILE), Origin::Project, "local instructions of the main checkout");
        for path in crate::files::candidates(folder, &[]) {
            self.loader.session.leave(
                &path,
                Cause::ByDesign,
                "belongs to the main checkout; this worktree has its own",
            );
        }
    }

    fn why_no_agents(&self, folder: &Path) -> Option<(Cause, String)> {
        match self.mode {
            Mode::ClaudeAndAgents => None,
            Mode::ClaudeOnly | Mode::ManagedOnly => {
                Some((Cause::ByDesign, "the settings turn AGENTS.md off".to_owned()))
            }
            Mode::ClaudeOrAgents => {
                let hider = self.own_file(folder).or_else(|| self.hider.clone())?;
                let reason = format!("hidden by {}: AGENTS.md is only the fallback", self.loader.session.show(&hider));
                Some((Cause::HiddenBy(hider), reason))
            }
        }
    }

    fn rules(&mut self, folder: &Path, base: &Path, origin: Origin, reason: &str) {
        for path in markdown_files(folder) {
            self.loader.rule(&path, base, origin, reason);
        }
    }

    fn auto_memory(&mut self) {
        let Loader { session, settings, .. } = &mut self.loader;
        let folder = auto_memory_dir(session.env, session.dir);
        let index = folder.join(INDEX_FILE);
        let off = match settings.switch("CLAUDE_CODE_DISABLE_AUTO_MEMORY") {
            Some(true) => Some("CLAUDE_CODE_DISABLE_AUTO_MEMORY is set".to_owned()),
            Some(false) => None,
            None => settings
                .auto_memory_disabled_by()
                .map(|file| format!("autoMemoryEnabled is false in {}", session.show(file))),
        };
        if off.is_none() {
            match read_bytes(&index).and_then(|bytes| decode_leniently(&bytes)) {
                Ok((text, flaw)) => match auto_memory::loaded_part(&markdown::shown(&text)) {
                    ("", _) => session.skip(&index, Cause::ByDesign, "it is empty"),
                    (part, limit) => {
                        let loaded = session.load(&index, "auto memory".to_owned(), part, flaw);
                        if let Some(limit) = limit {
                            loaded.cut_at(line_at(&text, markdown::source_offset(&text, part.len())), limit);
                        }
                    }
                },
                Err(ReadError::Missing) => {}
                Err(error) => session.skip(&index, Cause::Unreadable, error.to_string()),
            }
        }
        let reason =
            off.map_or("an auto memory topic, read on demand".to_owned(), |why| format!("auto memory is off: {why}"));
        for path in markdown_files(&folder) {
            session.leave(&path, Cause::ByDesign, &reason);
        }
    }

    fn on_reading(&mut self) {
        let dir = self.loader.session.dir;
        let file = match self.loader.session.purpose {
            Purpose::Explain { file, .. } => {
                file.filter(|_| self.first_on(&["CLAUDE_CODE_DISABLE_ATTACHMENTS"]).is_none())
            }
            Purpose::Lint => None,
        };
        let shown = file.map(|file| self.loader.session.show(file)).unwrap_or_default();
        if let Some(file) = file {
            for folder in disk::down(dir, file).into_iter().skip(1).filter(|folder| folder.is_dir()) {
                self.folder(folder, &format!(" of a subfolder, on reading {shown}"));
            }
        }
        for Waiting { path, scope, base, shown: text, flaw } in std::mem::take(&mut self.loader.waiting) {
            let globs = scope.globs.join(", ");
            let matches = |file: &Path| file.strip_prefix(&base).is_ok_and(|rest| scope.matches(rest));
            if self.loader.session.is_lint() || file.is_some_and(matches) {
                let reason = format!("rule whose paths match {shown}: {globs}");
                self.loader.session.load(&path, reason, &text, flaw).is_scoped = true;
            } else {
                let reason = match file {
                    Some(_) => format!("its paths don't match {shown}: {globs}"),
                    None => format!("waits until a file in its paths is read: {globs}"),
                };
                self.loader.session.leave(&path, Cause::ByDesign, reason);
            }
        }
    }

    fn leave_the_rest(&mut self) {
        let dir = self.loader.session.dir;
        for (folder, path) in self.loader.session.candidates(&[]) {
            let is_agents = AGENTS_FILES.iter().any(|name| path == folder.join(name));
            let (cause, reason) = match self.why_no_agents(folder).filter(|_| is_agents) {
                _ if path.ends_with("AGENTS.override.md") => (Cause::ByDesign, "only Codex reads this name".to_owned()),
                Some(why) => why,
                None if dir.starts_with(folder) => continue,
                None if self.loader.skips_excluded(&path, None) => continue,
                None => {
                    let folder = self.loader.session.show(folder);
                    (Cause::ByDesign, format!("in a subfolder: waits until a file in {folder}/ is read"))
                }
            };
            self.loader.session.leave(&path, cause, reason);
        }
        if self.mode == Mode::ManagedOnly {
            self.leave_everything("instructionFiles is managed-only");
        }
    }

    fn leave_everything(&mut self, reason: &str) {
        let session = &mut self.loader.session;
        let env = session.env;
        let general = env.managed.iter().chain([&env.claude]).map(|folder| folder.join("CLAUDE.md"));
        let paths = general.chain(markdown_files(&env.claude.join("rules")));
        let paths = paths.chain(session.candidates(&[]).into_iter().map(|(_, path)| path));
        for path in paths.chain(markdown_files(&auto_memory_dir(env, session.dir))) {
            session.leave(&path, Cause::ByDesign, reason);
        }
    }
}

/// Whether a file's text names `other` in an import.
pub fn imports_file(env: &crate::Environment, path: &Path, other: &Path) -> bool {
    let found = imports::imports(&read_text(path).unwrap_or_default());
    found.iter().any(|import| disk::real(&import.resolve(env, path)) == disk::real(other))
}
