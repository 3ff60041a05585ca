//! The places that may hold memory files. Finding them opens none.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use relic_memory::{ClaudeSettings, Environment, Layer, project_root};
use relic_proto::Harness;

use crate::parallel::in_parallel;
use crate::{AgentConfig, Roots};

/// Files that are listed, watched and sent together.
#[derive(Debug)]
pub enum Spot {
    /// The instruction files in a harness's folder.
    User(Harness, PathBuf),
    /// What a harness has noted of all projects: Codex's memories, or a user-wide `autoMemoryDirectory`.
    Memories(Harness, PathBuf),
    /// `projects/NAME/memory`
    Auto(PathBuf),
    /// A checkout or plain folder, and the working folders in it as the sessions spell them.
    Project(PathBuf, Vec<String>),
}

impl Spot {
    pub fn name(&self) -> String {
        match self {
            Self::User(harness, folder) => format!("user {harness} {}", folder.display()),
            Self::Memories(harness, folder) => format!("memories {harness} {}", folder.display()),
            Self::Auto(folder) => format!("auto {}", folder.display()),
            Self::Project(root, _) => format!("project {}", root.display()),
        }
    }
}

/// This machine's disk, or the copy of another's home folder.
pub struct Disk {
    pub env: Environment,
    pub roots: Roots,
    pub is_copy: bool,
}

impl Disk {
    pub fn new(config: &AgentConfig, is_copy: bool) -> Self {
        Self { env: config.environment.clone(), roots: config.roots.clone(), is_copy }
    }

    pub fn spots(&self, working_folders: &BTreeSet<String>) -> Vec<Spot> {
        let mut spots = Vec::new();
        for root in &self.roots.claude {
            spots.push(Spot::User(Harness::Claude, root.clone()));
            spots.extend(self.user_wide_notes(root).map(|folder| Spot::Memories(Harness::Claude, folder)));
            // The scan for transcripts reports a folder that can't be listed.
            let projects = fs::read_dir(root.join("projects")).into_iter().flatten().flatten();
            spots.extend(projects.map(|project| Spot::Auto(project.path().join("memory"))));
        }
        for root in &self.roots.codex {
            spots.push(Spot::User(Harness::Codex, root.clone()));
            spots.push(Spot::Memories(Harness::Codex, root.clone()));
        }
        spots.retain(|spot| matches!(spot, Spot::User(_, at) | Spot::Memories(_, at) | Spot::Auto(at) if self.has(at)));

        let mut projects = BTreeMap::<_, Vec<_>>::new();
        let working_folders = Vec::from_iter(working_folders);
        let roots = in_parallel(&working_folders, |cwd| Some(project_root(&self.env, &self.find(cwd)?)));
        for (cwd, root) in working_folders.into_iter().zip(roots) {
            if let Some(root) = root {
                projects.entry(root).or_default().push(cwd.clone());
            }
        }
        spots.extend(projects.into_iter().map(|(root, working_folders)| Spot::Project(root, working_folders)));
        spots
    }

    pub fn user_wide_notes(&self, claude: &Path) -> Option<PathBuf> {
        let env = Environment { claude: claude.to_owned(), ..self.env.clone() };
        let (folder, layer) = ClaudeSettings::load(&env, claude).auto_memory_directory()?;
        self.find_setting(&folder).filter(|_| matches!(layer, Layer::User | Layer::Managed))
    }

    /// Where a folder that a session names lies now, if it is there.
    pub fn find(&self, folder: &str) -> Option<PathBuf> {
        let found = if self.is_copy { self.env.home.join(below_home(folder)?) } else { PathBuf::from(folder) };
        (found.is_absolute() && self.has(&found)).then_some(found)
    }

    /// A `~` in a setting has been expanded already.
    pub fn find_setting(&self, folder: &Path) -> Option<PathBuf> {
        if self.has(folder) { Some(folder.to_owned()) } else { self.find(folder.to_str()?) }
    }

    fn has(&self, folder: &Path) -> bool {
        folder.is_dir() && (!self.is_copy || lies_in(folder, &self.env.top))
    }

    /// A copy is named alike wherever it lies, so that importing it again adds nothing.
    pub fn spell(&self, folder: &Path) -> String {
        match folder.strip_prefix(&self.env.home) {
            Ok(rest) if self.is_copy => format!("~/{}", rest.display()),
            _ => folder.to_string_lossy().into_owned(),
        }
    }

    /// What lies there is never a project's, even when a session ran in it or above it.
    pub fn is_in_harness_folder(&self, path: &Path) -> bool {
        let defaults = [".claude", ".codex"].map(|name| self.env.home.join(name));
        self.roots.all().chain(defaults.iter().map(PathBuf::as_path)).any(|root| lies_in(path, root))
    }
}

/// With links followed.
pub fn lies_in(path: &Path, folder: &Path) -> bool {
    matches!((path.canonicalize(), folder.canonicalize()), (Ok(path), Ok(folder)) if path.starts_with(&folder))
}

/// `code/shop`, for `/Users/ada/code/shop` and its like on other systems.
fn below_home(folder: &str) -> Option<PathBuf> {
    match &folder.split(['/', '\\']).collect::<Vec<_>>()[..] {
        [_, "home" | "Users", _, rest @ ..] | ["", "root", rest @ ..] => Some(rest.iter().collect()),
        _ => None,
    }
}
