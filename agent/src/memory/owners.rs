//! Finds the working folder behind `projects/NAME`, whose name has a dash for every character but letters and digits.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use relic_memory::{auto_memory_root, project_folder_name};

use super::places::Disk;
use crate::places::working_folder;

#[derive(Default)]
pub struct Owners {
    /// The working folders for each name under `projects/`. The map is built when first needed.
    by_name: Option<HashMap<String, BTreeSet<String>>>,
}

impl Owners {
    /// The working folders behind `project_folder`. Several can map to one name, and then share their notes.
    pub fn of(&mut self, project_folder: &Path, disk: &Disk, working_folders: &BTreeSet<String>) -> Vec<String> {
        let name = project_folder.file_name().unwrap_or_default().to_string_lossy();
        let by_name = self.by_name.get_or_insert_with(|| index(disk, working_folders));
        let mut owners: Vec<_> = by_name.get(&*name).into_iter().flatten().cloned().collect();
        // Sessions that were held back have left no working folder.
        if !disk.is_copy {
            owners.extend(on_disk(Path::new("/"), &name).iter().map(|folder| folder.to_string_lossy().into_owned()));
        }
        if owners.is_empty() {
            let files = fs::read_dir(project_folder).into_iter().flatten().flatten().map(|entry| entry.path());
            let mut transcripts = files.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
            owners.extend(transcripts.find_map(|path| working_folder(&disk.roots, &path)));
        }
        owners.sort_by_cached_key(|folder| disk.find(folder).is_none());
        owners
    }
}

/// Indexes parents and main checkouts too, since notes are named after a checkout in which no session need have run.
fn index(disk: &Disk, working_folders: &BTreeSet<String>) -> HashMap<String, BTreeSet<String>> {
    let mut by_name = HashMap::<_, BTreeSet<_>>::new();
    for cwd in working_folders {
        let here = disk.find(cwd).filter(|_| !disk.is_copy).map(|folder| auto_memory_root(&disk.env, &folder));
        for folder in Path::new(cwd).ancestors().chain(here.as_deref()) {
            by_name.entry(project_folder_name(folder)).or_default().insert(folder.to_string_lossy().into_owned());
        }
    }
    by_name
}

/// The folders below `above` that have this name. It enters only those whose own name begins it.
fn on_disk(above: &Path, name: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(above).into_iter().flatten().flatten() {
        let folder = entry.path();
        match name.strip_prefix(&project_folder_name(&folder)) {
            Some("") if folder.is_dir() => found.push(folder),
            Some(rest) if rest.starts_with('-') => found.extend(on_disk(&folder, name)),
            _ => {}
        }
    }
    found
}
