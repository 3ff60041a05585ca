//! What an agent needs to know.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use relic_harness::claude::Claude;
use relic_harness::codex::Codex;
use relic_harness::{Adapter, App, Layout};
use relic_memory::Environment;
use relic_proto::Harness;

use crate::{OffPaths, Schedule};

#[derive(Debug, Clone)]
pub struct AgentConfig {
    /// Holds the machine's id, the lock and the cache.
    pub state_dir: PathBuf,
    pub machine_name: String,
    pub roots: Roots,
    /// Decides where memory files lie. For an import, its home and top are the copy.
    pub environment: Environment,
    pub schedule: Schedule,
    pub redact: bool,
    /// Regular expressions to redact besides the built-in rules.
    pub redact_patterns: Vec<String>,
    /// Work in these folders never leaves the machine.
    pub off_paths: OffPaths,
}

#[derive(Debug, Clone, Default)]
pub struct PushOptions {
    /// Reads, redacts and counts, but sends no row and remembers nothing.
    pub dry_run: bool,
    /// Returns only when the rows are searchable.
    pub wait: bool,
    /// Only files modified since then. Each is pushed whole, so a later pass misses nothing.
    pub since: Option<Timestamp>,
    /// Only these files, and the files in these folders. What lies outside the roots is ignored.
    /// Such a pass does not wait for another to end: the hub's cursors keep the two apart.
    pub only: Option<Vec<PathBuf>>,
    /// The roots are a copy from the machine called `machine_name`, and may only add rows.
    pub import: bool,
}

/// The harnesses' own folders, such as `~/.claude` and `~/.codex`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Roots {
    pub claude: Vec<PathBuf>,
    pub codex: Vec<PathBuf>,
    /// The roots of every other harness.
    pub others: Vec<(&'static dyn Adapter, PathBuf)>,
    /// If there are any, each pass works the roots out from them again, since folders come and go.
    pub stores: Vec<Store>,
}

/// Where one harness, or one app that runs it, may keep transcripts.
#[derive(Debug, Clone, PartialEq)]
pub struct Store {
    /// One of [`relic_harness::store_names`].
    pub name: &'static str,
    pub adapter: &'static dyn Adapter,
    pub folder: PathBuf,
    /// Makes the roots those folders below `folder` that fit it.
    pub glob: Option<String>,
    /// The user listed it in the config, so it needs no accepting.
    pub is_listed: bool,
}

impl Store {
    pub fn at(adapter: &'static dyn Adapter, folder: PathBuf) -> Self {
        Self { name: adapter.profile().name.as_str(), adapter, folder, glob: None, is_listed: false }
    }

    /// A root from the config. It is a glob from its first segment with a wildcard on, unless it exists as written.
    pub fn listed(adapter: &'static dyn Adapter, path: PathBuf) -> Result<Self, glob::PatternError> {
        let is_plain = |folder: &&Path| folder.exists() || !folder.to_string_lossy().contains(['*', '?', '[']);
        let folder = path.ancestors().find(is_plain).unwrap_or(&path);
        let rest = path.strip_prefix(folder).ok().map(|rest| rest.to_string_lossy().into_owned());
        let glob = rest.filter(|rest| !rest.is_empty());
        glob.as_deref().map(glob::Pattern::new).transpose()?;
        Ok(Self { glob, is_listed: true, ..Self::at(adapter, folder.to_owned()) })
    }

    pub fn of_apps(adapter: &'static dyn Adapter, home: &Path) -> impl Iterator<Item = Self> {
        let store =
            move |app: &App| Self { name: app.name, glob: Some(app.folders.into()), ..Self::at(adapter, home.into()) };
        adapter.apps().iter().map(store)
    }

    /// A missing folder is left out, or every machine would list those of ten harnesses. The two usual ones stay, so
    /// that a message can say where relic looked.
    fn roots(&self) -> Vec<PathBuf> {
        let Some(glob) = &self.glob else {
            let is_kept = self.is_listed || Harness::ALL.contains(&self.adapter.profile().name) || self.folder.exists();
            return Vec::from_iter(is_kept.then(|| self.folder.clone()));
        };
        let folder = glob::Pattern::escape(&self.folder.to_string_lossy());
        let found = glob::glob(&format!("{}/{glob}", folder.trim_end_matches('/'))).into_iter().flatten().flatten();
        found.filter(|path| path.is_dir()).collect()
    }
}

impl Roots {
    /// The roots that those of `stores` have now which `is_read` picks.
    pub fn of_stores(stores: Vec<Store>, is_read: impl Fn(&Store) -> bool) -> Self {
        let mut roots = Self::default();
        for store in stores.iter().filter(|store| is_read(store)) {
            store.roots().into_iter().for_each(|root| roots.add(store.adapter, root));
        }
        Self { stores, ..roots }
    }

    /// The roots in a copy of a home folder, or of a harness's folder itself, whatever its name.
    pub fn of_home_copy(dir: impl AsRef<Path>) -> Self {
        Self::of_stores_in_copy(dir.as_ref(), |_| true)
    }

    /// The same for the stores that `is_read` picks. Nothing in a copy waits to be accepted.
    pub fn of_stores_in_copy(dir: &Path, is_read: impl Fn(&Store) -> bool) -> Self {
        let adapters = || relic_harness::ALL.iter().copied();
        let stores = adapters().flat_map(|adapter| {
            let usual = adapter.profile().folders.iter().map(move |folder| Store::at(adapter, dir.join(folder)));
            usual.chain(Store::of_apps(adapter, dir))
        });
        let stores: Vec<Store> = stores.collect();
        let is_home = stores.iter().flat_map(Store::roots).any(|root| root.exists());
        let is_named = |adapter: &&dyn Adapter| adapter.profile().folders.iter().any(|folder| dir.ends_with(folder));
        // Several harnesses have a prompt history of the same name.
        let has_store = |adapter: &&dyn Adapter| {
            let stores = adapter.profile().stores.iter().filter(|(_, layout)| *layout != Layout::History);
            stores.filter_map(|(pattern, _)| pattern.split('/').next()).any(|top| dir.join(top).exists())
        };
        let owner = adapters().find(is_named).or_else(|| adapters().find(has_store));
        // A home folder often has a `projects` folder of its own, so the harnesses' folders come first.
        let Some(owner) = owner.filter(|_| !is_home) else {
            return Self { stores: Vec::new(), ..Self::of_stores(stores, is_read) };
        };
        let mut roots = Self::default();
        roots.add(owner, dir.to_owned());
        roots
    }

    pub fn add(&mut self, adapter: &'static dyn Adapter, root: PathBuf) {
        match adapter.profile().name {
            _ if self.iter().any(|known| known == (adapter, &root)) => {}
            Harness::Claude => self.claude.push(root),
            Harness::Codex => self.codex.push(root),
            _ => self.others.push((adapter, root)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static dyn Adapter, &Path)> {
        let claude = self.claude.iter().map(|root| (&Claude as &dyn Adapter, root.as_path()));
        let codex = self.codex.iter().map(|root| (&Codex as &dyn Adapter, root.as_path()));
        claude.chain(codex).chain(self.others.iter().map(|(adapter, root)| (*adapter, root.as_path())))
    }

    pub fn all(&self) -> impl Iterator<Item = &Path> {
        self.iter().map(|(_, root)| root)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_a_home_folder_or_a_harness_folder() {
        let dir = tempfile::tempdir().unwrap();
        let at = |path: &str| dir.path().join(path);
        for folder in ["home/.claude/projects", "home/projects", "backup/projects", "other/archived_sessions"] {
            std::fs::create_dir_all(at(folder)).unwrap();
        }
        assert_eq!(Roots::of_home_copy(at("home")).claude[0], at("home/.claude"));
        assert_eq!(Roots::of_home_copy(at("backup")), Roots { claude: vec![at("backup")], ..Roots::default() });
        assert_eq!(Roots::of_home_copy(at("other")), Roots { codex: vec![at("other")], ..Roots::default() });
    }
}
