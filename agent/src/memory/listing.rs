//! Which files of a place may leave the machine, and what to watch to know when that changes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use relic_harness::Profile;
use relic_memory::{
    ClaudeSettings, Environment, InstructionFile, Layer, files_below, markdown_files, project_files, real_path,
    user_files_in,
};
use relic_proto::Harness;
use relic_proto::memory::MemoryScope;

use super::places::{Disk, MemoryPlace, lies_in};
use crate::ledger::Name;
use crate::scan::unreadable;

const PROSE_EXTENSIONS: [&str; 6] = ["md", "mdc", "mdx", "markdown", "txt", "rst"];
/// These settings can change which files a project has, or where they lie.
const PROJECT_SETTINGS: [&str; 3] = [".claude/settings.json", ".claude/settings.local.json", ".codex/config.toml"];

pub struct Listing<'a> {
    disk: &'a Disk,
    pub files: BTreeMap<Name, PathBuf>,
    pub watched: BTreeSet<String>,
    /// Folders that could not be listed, whose files are therefore not known to be gone.
    pub problems: Vec<String>,
}

impl<'a> Listing<'a> {
    pub fn of(place: &MemoryPlace, disk: &'a Disk) -> Self {
        let mut listing = Self { disk, files: BTreeMap::new(), watched: BTreeSet::new(), problems: Vec::new() };
        match place {
            MemoryPlace::User(adapter, root) => listing.user(adapter.profile(), root),
            MemoryPlace::Memories(harness, base, folders) => {
                folders.iter().for_each(|name| listing.notes(*harness, MemoryScope::Memories, base, &base.join(name)));
            }
            MemoryPlace::Auto(folder) => listing.notes(Harness::Claude, MemoryScope::Auto, folder, folder),
            MemoryPlace::Project(root, working_folders) => listing.project(root, working_folders),
        }
        listing
    }

    fn user(&mut self, profile: &Profile, root: &Path) {
        let (folders, files): (Vec<&str>, Vec<&str>) = profile.memory.user.iter().partition(|name| name.ends_with('/'));
        let [rules, mut paths] = [folders, files].map(|names| Vec::from_iter(names.iter().map(|name| root.join(name))));
        paths.iter().for_each(|path| self.watch(path));
        rules.iter().for_each(|folder| self.watch_tree(folder));
        paths.extend(rules.iter().flat_map(|folder| markdown_files(folder)));
        for file in user_files_in(&self.disk.env, root, paths) {
            self.watch_file(&file);
            let Ok(rest) = file.path.strip_prefix(root) else { continue };
            // A dotfile manager links the main file, the folder of rules, or each rule to its twin in a like tree.
            let is_managed = rest.parent() == Some(Path::new("")) && file.imported_by.is_none()
                || rules.iter().any(|folder| lies_in(&file.path, folder))
                || file.path.canonicalize().is_ok_and(|real| real.ends_with(rest));
            // An import must not carry a project's notes past that project's `off`.
            let is_notes =
                ["projects", "memories", "memories_v2"].iter().any(|name| lies_in(&file.path, &root.join(name)));
            if (is_managed || lies_in(&file.path, root)) && !is_notes {
                self.add(profile.name, MemoryScope::User, root, &file.path);
            }
        }
    }

    fn notes(&mut self, harness: Harness, scope: MemoryScope, base: &Path, folder: &Path) {
        self.watch_tree(folder);
        for path in markdown_files(folder).into_iter().filter(|path| lies_in(path, folder)) {
            self.watch(&path);
            self.add(harness, scope, base, &path);
        }
    }

    fn project(&mut self, root: &Path, working_folders: &[String]) {
        let (disk, mut files) = (self.disk, Vec::new());
        self.watch(&disk.env.codex.join("config.toml"));
        for dir in working_folders.iter().filter_map(|cwd| disk.find(cwd)?.canonicalize().ok()) {
            for folder in dir.ancestors().take_while(|folder| folder.starts_with(root)) {
                // A folder's modification time changes when an instruction file or folder is made in it.
                self.watch(folder);
                for name in [".claude", ".codex"].into_iter().filter(|name| folder.join(name).is_dir()) {
                    self.watch(&folder.join(name));
                    let settings = PROJECT_SETTINGS.iter().filter(|path| path.starts_with(name));
                    settings.map(|path| folder.join(path)).filter(|path| path.exists()).for_each(|at| self.watch(&at));
                }
                let rules = folder.join(".claude/rules");
                if lies_in(&rules, root) {
                    self.watch_tree(&rules);
                }
                disk.roots.iter().for_each(|(adapter, _)| self.own_instructions(adapter.profile(), root, folder));
            }
            files.extend(project_files(&disk.env, &dir));
            self.configured_notes(root, &dir);
        }
        let private = private_paths(&files);
        for file in files.iter().filter(|file| !disk.is_in_harness_folder(&file.path)) {
            self.watch_file(file);
            let scope =
                if private.contains(&real_path(&file.path)) { MemoryScope::Local } else { MemoryScope::Project };
            self.add(harness_of(file, root), scope, root, &file.path);
        }
    }

    /// The files in one folder of a project that this harness alone looks for.
    fn own_instructions(&mut self, profile: &Profile, root: &Path, folder: &Path) {
        for name in profile.memory.project {
            let named = folder.join(name);
            self.watch(&named);
            let is_folder = name.ends_with('/') && lies_in(&named, root);
            if is_folder {
                self.watch_tree(&named);
            }
            for path in if is_folder { files_below(&named) } else { vec![named] } {
                if lies_in(&path, root) && path.is_file() && !self.disk.is_in_harness_folder(&path) {
                    let is_local = real_path(&path).to_string_lossy().ends_with(".local.md");
                    self.watch(&path);
                    self.add(
                        profile.name,
                        if is_local { MemoryScope::Local } else { MemoryScope::Project },
                        root,
                        &path,
                    );
                }
            }
        }
    }

    /// The `autoMemoryDirectory` of a project's own settings. Whoever wrote the repository may have set it, so it
    /// must hold auto memory, and leaves the project only on the user's own word.
    fn configured_notes(&mut self, root: &Path, dir: &Path) {
        let disk = self.disk;
        let Some((setting, layer)) = ClaudeSettings::load(&disk.env, dir).auto_memory_directory() else { return };
        if !layer.is_in_project() {
            return;
        }
        self.watch(&setting);
        let Some(folder) = disk.find_setting(&setting) else { return };
        self.watch(&folder);
        let is_anothers = |claude: &PathBuf| {
            lies_in(&folder, &claude.join("projects"))
                || disk.user_wide_notes(claude).is_some_and(|at| lies_in(&folder, &at))
        };
        if folder.join(relic_memory::INDEX_FILE).exists()
            && !disk.roots.claude.iter().any(is_anothers)
            && !lies_in(root, &folder)
            && may_hold_notes(&disk.env, dir, layer, &folder)
        {
            self.notes(Harness::Claude, MemoryScope::Auto, &folder, &folder);
        }
    }

    fn add(&mut self, harness: Harness, scope: MemoryScope, base: &Path, path: &Path) {
        if let Ok(rest) = path.strip_prefix(base)
            && is_prose(&real_path(path))
            && lies_in(path, &self.disk.env.top)
        {
            let name = Name { harness, scope, folder: self.disk.spell(base), path: rest.to_string_lossy().into() };
            self.files.insert(name, path.to_owned());
        }
    }

    fn watch(&mut self, path: &Path) {
        self.watched.insert(path.to_string_lossy().into_owned());
    }

    /// Watches a file and its imports, since an import may name a file that is yet to be written.
    fn watch_file(&mut self, file: &InstructionFile) {
        let imports = file.imports.iter().filter(|path| is_prose(path) && path.starts_with(&self.disk.env.top));
        imports.chain([&file.path]).collect::<Vec<_>>().into_iter().for_each(|path| self.watch(path));
    }

    fn watch_tree(&mut self, folder: &Path) {
        self.watch(folder);
        match fs::read_dir(folder) {
            Ok(entries) => {
                let inner = entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
                inner.filter(|entry| entry.file_name() != ".git").for_each(|entry| self.watch_tree(&entry.path()));
            }
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(error) => self.problems.push(unreadable(folder, &error)),
        }
    }
}

/// Whether relic may read or write auto memory in a `folder` that the settings of this `layer` chose for `dir`.
pub fn may_hold_notes(env: &Environment, dir: &Path, layer: Layer, folder: &Path) -> bool {
    let (root, folder) = (relic_memory::project_root(env, dir), real_path(folder));
    let is_in_project = folder.starts_with(&root) && folder != root && !folder.starts_with(root.join(".git"));
    let is_users_own = || {
        let files = ClaudeSettings::local_files(env, dir);
        let mut owners = files.iter().filter(|file| file.exists()).filter_map(|file| file.ancestors().nth(2));
        layer == Layer::Local && owners.all(|owner| relic_memory::is_made_here(owner, ".claude/settings.local.json"))
    };
    !layer.is_in_project() || is_in_project || is_users_own()
}

/// The private files and all that they import, even if a shared file imports it too. A file that a harness loads
/// by its own name is the project's.
fn private_paths(files: &[InstructionFile]) -> HashSet<PathBuf> {
    let named = files.iter().filter(|file| file.imported_by.is_none() && !file.is_private);
    let shared: HashSet<_> = named.map(|file| real_path(&file.path)).collect();
    let mut pending: Vec<_> = files.iter().filter(|file| file.is_private).map(|file| real_path(&file.path)).collect();
    let mut private = HashSet::new();
    while let Some(path) = pending.pop() {
        if !shared.contains(&path) && private.insert(path.clone()) {
            let imports = files.iter().filter(|file| real_path(&file.path) == path).flat_map(|file| &file.imports);
            pending.extend(imports.map(|path| real_path(path)));
        }
    }
    private
}

fn harness_of(file: &InstructionFile, root: &Path) -> Harness {
    let mut parts = file.path.strip_prefix(root).unwrap_or(&file.path).iter().map(|part| part.to_string_lossy());
    let is_claudes = parts.any(|part| [".claude", "CLAUDE.md", "CLAUDE.local.md"].contains(&&*part));
    let is_import = file.imported_by.is_some() && !file.path.ends_with("AGENTS.md");
    if is_claudes || is_import { Harness::Claude } else { Harness::Codex }
}

/// Whether a file is documentation. An import or a link can name `.env` or a key as easily as a guide.
fn is_prose(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match name.rsplit_once('.') {
        // macOS leaves `._` files on foreign disks.
        Some((_, extension)) => PROSE_EXTENSIONS.contains(&&*extension.to_lowercase()) && !name.starts_with("._"),
        None => name.bytes().all(|byte| byte.is_ascii_uppercase()),
    }
}
