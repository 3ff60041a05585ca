//! Finds the places that may hold memory files, without opening any such file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use relic_harness::{Adapter, Profile};
use relic_memory::{ClaudeSettings, Environment, Layer, project_root};
use relic_proto::Harness;

use crate::parallel::in_parallel;
use crate::{AgentConfig, Roots};

/// Files that are listed, watched and sent together.
#[derive(Debug)]
pub enum MemoryPlace {
    /// The instruction files in a harness's folder.
    User(&'static dyn Adapter, PathBuf),
    /// What a harness has noted of all projects: these folders of a root, or a user-wide `autoMemoryDirectory`.
    Memories(Harness, PathBuf, &'static [&'static str]),
    /// `projects/NAME/memory`
    Auto(PathBuf),
    /// A checkout or plain folder, and the working folders in it as the sessions spell them.
    Project(PathBuf, Vec<String>),
}

impl MemoryPlace {
    pub fn name(&self) -> String {
        match self {
            Self::User(adapter, folder) => format!("user {} {}", adapter.profile().name, folder.display()),
            Self::Memories(harness, folder, _) => format!("memories {harness} {}", folder.display()),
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

    pub fn places(&self, working_folders: &BTreeSet<String>) -> Vec<MemoryPlace> {
        let mut places = Vec::new();
        for (adapter, root) in self.roots.iter() {
            let Profile { name, memory, .. } = adapter.profile();
            places.push(MemoryPlace::User(adapter, root.to_owned()));
            if !memory.notes.is_empty() {
                places.push(MemoryPlace::Memories(*name, root.to_owned(), memory.notes));
            }
        }
        for root in &self.roots.claude {
            places
                .extend(self.user_wide_notes(root).map(|folder| MemoryPlace::Memories(Harness::Claude, folder, &[""])));
            // The scan for transcripts reports a folder that can't be listed.
            let projects = fs::read_dir(root.join("projects")).into_iter().flatten().flatten();
            places.extend(projects.map(|project| MemoryPlace::Auto(project.path().join("memory"))));
        }
        places.retain(|place| matches!(place, MemoryPlace::User(_, at) | MemoryPlace::Memories(_, at, _) | MemoryPlace::Auto(at) if self.has(at)));

        let mut projects = BTreeMap::<_, Vec<_>>::new();
        let working_folders = Vec::from_iter(working_folders);
        let roots = in_parallel(&working_folders, |cwd| Some(project_root(&self.env, &self.find(cwd)?)));
        for (cwd, root) in working_folders.into_iter().zip(roots) {
            if let Some(root) = root {
                projects.entry(root).or_default().push(cwd.clone());
            }
        }
        places.extend(projects.into_iter().map(|(root, working_folders)| MemoryPlace::Project(root, working_folders)));
        places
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

    /// Like [`Self::find`], for a folder from a setting, whose `~` has been expanded already.
    pub fn find_setting(&self, folder: &Path) -> Option<PathBuf> {
        if self.has(folder) { Some(folder.to_owned()) } else { self.find(folder.to_str()?) }
    }

    fn has(&self, folder: &Path) -> bool {
        folder.is_dir() && (!self.is_copy || lies_in(folder, &self.env.top))
    }

    /// A folder's name on the hub. In a copy it starts with `~`, so importing the copy from elsewhere adds nothing.
    pub fn spell(&self, folder: &Path) -> String {
        match folder.strip_prefix(&self.env.home) {
            Ok(rest) if self.is_copy => format!("~/{}", rest.display()),
            _ => folder.to_string_lossy().into_owned(),
        }
    }

    /// A file in a harness's folder never belongs to a project, even when a session ran in that folder or above it.
    pub fn is_in_harness_folder(&self, path: &Path) -> bool {
        let mut usual = relic_harness::ALL.iter().flat_map(|adapter| adapter.profile().folders);
        self.roots.all().any(|root| lies_in(path, root)) || usual.any(|name| lies_in(path, &self.env.home.join(name)))
    }
}

/// Whether `path` lies in `folder`, once links are followed.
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
