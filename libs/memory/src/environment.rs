//! Everything outside a project that decides what a harness loads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::disk;

const MANAGED_FOLDER: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Environment {
    pub home: PathBuf,
    /// Claude Code's folder.
    pub claude: PathBuf,
    /// Codex's folder.
    pub codex: PathBuf,
    /// Where an organisation puts its `CLAUDE.md` and `managed-settings.json`.
    pub managed: Option<PathBuf>,
    /// Where a walk up from a project ends: `/`, except in tests and in a copy of a home folder.
    pub top: PathBuf,
    /// Claude Code's variables, such as `CLAUDE_CONFIG_DIR`.
    pub variables: BTreeMap<String, String>,
}

impl Environment {
    /// The default folders in `home`, with no variables and nothing managed.
    pub fn at_home(home: impl Into<PathBuf>) -> Self {
        let home = home.into();
        let (claude, codex) = (home.join(".claude"), home.join(".codex"));
        Self { home, claude, codex, managed: None, top: "/".into(), variables: BTreeMap::new() }
    }

    /// What a harness started beside this process would see.
    pub fn of_process(home: impl Into<PathBuf>) -> Self {
        let mut env = Self::at_home(home);
        let folder = |name: &str| {
            let value = PathBuf::from(std::env::var_os(name).filter(|value| !value.is_empty())?);
            std::path::absolute(env.expand_tilde(&value)).ok()
        };
        let [claude, codex, managed] = ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "RELIC_CLAUDE_MANAGED_DIR"].map(folder);
        env.claude = claude.unwrap_or(env.claude);
        env.codex = codex.unwrap_or(env.codex);
        env.managed = managed.or_else(|| Some(MANAGED_FOLDER.into()));
        env.variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .filter(|(name, _)| is_relevant(name))
            .collect();
        env
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub(crate) fn expand_tilde(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| self.home.join(rest))
    }

    /// `dir` and the folders above it, nearest first.
    pub(crate) fn upwards<'a>(&self, dir: &'a Path) -> impl Iterator<Item = &'a Path> {
        dir.ancestors().take_while(|folder| folder.starts_with(&self.top))
    }

    /// A path for a message: short where it lies in `dir` or the home folder.
    pub fn show(&self, path: &Path, dir: &Path) -> String {
        let within = |folder: &Path| path.strip_prefix(folder).ok().filter(|rest| !rest.as_os_str().is_empty());
        match (within(dir), within(&self.home).or_else(|| within(&disk::real(&self.home)))) {
            (Some(rest), _) => rest.display().to_string(),
            (None, Some(rest)) => format!("~/{}", rest.display()),
            (None, None) => path.display().to_string(),
        }
    }
}

/// Other `CLAUDE_` variables hold credentials.
fn is_relevant(name: &str) -> bool {
    name.starts_with("CLAUDE_CODE_DISABLE_")
        || ["CLAUDE_CONFIG_DIR", "CLAUDE_CODE_PROJECT_DIR_NAME", "CLAUDE_CODE_SIMPLE"].contains(&name)
}
