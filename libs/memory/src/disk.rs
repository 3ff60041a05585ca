//! Paths and folder walks.

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};

/// With links followed as far as the path exists.
pub fn real(path: &Path) -> PathBuf {
    let resolve = |above: &Path| {
        let mut found = fs::canonicalize(above).ok()?;
        found.extend(path.strip_prefix(above).ok()?);
        Some(tidy(&found))
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}

/// Without `.` and `..`, by spelling alone.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = tidied.pop(),
            _ => tidied.push(part),
        }
    }
    tidied
}

/// True for a broken link too, which deserves a message.
pub fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// The folders from `top` down to `bottom`, both included.
pub fn down<'a>(top: &Path, bottom: &'a Path) -> Vec<&'a Path> {
    let mut folders: Vec<_> = bottom.ancestors().take_while(|folder| folder.starts_with(top)).collect();
    folders.reverse();
    folders
}

/// A folder's entries by name; none if it can't be listed.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Everything but folders, at any depth and by name. Links are followed, to each folder once.
pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let (mut files, mut visited) = (Vec::new(), HashSet::from([real(folder)]));
    let mut pending: Vec<_> = entries(folder).into_iter().rev().collect();
    while let Some(path) = pending.pop() {
        if !path.is_dir() {
            files.push(path);
        } else if !real(folder).starts_with(real(&path)) && visited.insert(real(&path)) {
            pending.extend(entries(&path).into_iter().rev());
        }
    }
    files
}

/// The project's files and folders.
pub fn project_paths(dir: &Path) -> Vec<PathBuf> {
    project_walk(dir).build().flatten().map(DirEntry::into_path).collect()
}

/// The project's folders below `dir`, except those in `.claude`, whose files belong to the folder above.
pub fn subfolders(dir: &Path) -> Vec<PathBuf> {
    // Outside a checkout this may be a home folder, with its caches and mounts.
    let is_loose = !is_in_checkout(dir);
    let found = project_walk(dir).hidden(is_loose).same_file_system(is_loose).build().flatten();
    let is_claudes = |path: &Path| path.strip_prefix(dir).is_ok_and(|rest| rest.iter().any(|part| part == ".claude"));
    let folders = found.filter(|entry| entry.depth() > 0 && is_folder(entry) && !is_claudes(entry.path()));
    folders.map(DirEntry::into_path).collect()
}

/// Leaves out what `.gitignore` files name, dependencies, and other checkouts.
fn project_walk(dir: &Path) -> WalkBuilder {
    let mut walk = WalkBuilder::new(dir);
    walk.standard_filters(false).git_ignore(true).parents(true).require_git(is_in_checkout(dir));
    walk.sort_by_file_name(Ord::cmp).filter_entry(|entry| {
        let is_checkout = is_folder(entry) && entry.path().join(".git").exists();
        entry.file_name() != ".git" && entry.file_name() != "node_modules" && !is_checkout
    });
    walk
}

fn is_in_checkout(dir: &Path) -> bool {
    dir.ancestors().any(|folder| folder.join(".git").exists())
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}
