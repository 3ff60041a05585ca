//! Which project a working folder belongs to. It reads git's files and never runs git.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use relic_memory::Checkout;
use relic_proto::names::WORKTREE_FOLDERS;
use relic_proto::sync::{KnownFolder, Project, ProjectBasis};

use crate::{Roots, remote};

/// Remembers its answers, so it lasts for one pass.
pub struct Projects {
    /// `None` for an import, whose folders are on another disk.
    local_roots: Option<Roots>,
    off_folders: Vec<KnownFolder>,
    known: HashMap<String, Option<Project>>,
}

impl Projects {
    pub fn on_this_disk(roots: Roots) -> Self {
        Self { local_roots: Some(roots), off_folders: Vec::new(), known: HashMap::new() }
    }

    pub fn on_another_disk() -> Self {
        Self { local_roots: None, off_folders: Vec::new(), known: HashMap::new() }
    }

    pub fn remembering(self, off_folders: Vec<KnownFolder>) -> Self {
        Self { off_folders, ..self }
    }

    /// A remote that the transcript recorded wins, since the folder may have changed since.
    pub fn of(&mut self, cwd: Option<&str>, recorded_remote: Option<&str>) -> Option<Project> {
        let found = cwd.and_then(|cwd| {
            if !self.known.contains_key(cwd) {
                self.known.insert(cwd.to_owned(), self.look_up(cwd));
            }
            self.known[cwd].clone()
        });
        match recorded_remote.and_then(remote::normalise) {
            Some(name) => Some(Project { name, basis: ProjectBasis::Remote, root: found.and_then(|found| found.root) }),
            None => found,
        }
    }

    fn look_up(&self, cwd: &str) -> Option<Project> {
        let folder = Path::new(cwd);
        let Some(roots) = self.local_roots.as_ref().filter(|_| folder.is_absolute()) else { return guess(cwd) };
        if let Ok(resolved) = fs::canonicalize(folder) {
            let in_repository = |folder: &Path| folder.ancestors().find_map(checkout_at);
            let plain = || Project { name: folder_name(folder), basis: ProjectBasis::Folder, root: None };
            return Some(in_repository(folder).or_else(|| in_repository(&resolved)).unwrap_or_else(plain));
        }
        if let Some(folder) =
            self.off_folders.iter().filter(|folder| folder.holds(cwd)).max_by_key(|folder| folder.path.len())
        {
            let basis = if folder.site.folder.is_some() { ProjectBasis::Folder } else { ProjectBasis::Remote };
            return Some(Project {
                name: folder.site.project.clone(),
                basis,
                root: folder.is_checkout.then(|| folder.path.clone()),
            });
        }
        // A home folder under version control says nothing about a checkout that was deleted from it.
        let mut ancestors = folder.ancestors().take_while(|above| !roots.all().any(|root| root.starts_with(above)));
        match ancestors.find_map(checkout_at) {
            Some(project) => Some(Project { basis: ProjectBasis::Guess, root: None, ..project }),
            None => guess(cwd),
        }
    }
}

/// The project that a session started in `folder` would belong to.
pub fn project_of(folder: &Path, roots: &Roots) -> Option<Project> {
    Projects::on_this_disk(roots.clone()).of(Some(&folder.to_string_lossy()), None)
}

/// From the path alone, which may be a Windows one.
fn guess(cwd: &str) -> Option<Project> {
    let path = cwd.replace('\\', "/");
    let end = WORKTREE_FOLDERS.iter().filter_map(|folder| path.find(folder)).min().unwrap_or(path.len());
    let name = path[..end].rsplit('/').find(|part| !part.is_empty()).unwrap_or(cwd);
    (!name.is_empty()).then(|| Project { name: name.to_owned(), basis: ProjectBasis::Guess, root: None })
}

fn checkout_at(root: &Path) -> Option<Project> {
    let checkout = Checkout::at(root)?;
    let (name, basis) = match remote::preferred(&checkout.config()?) {
        Some(remote) => (remote, ProjectBasis::Remote),
        None => {
            (checkout.common_dir.as_deref().map_or_else(|| folder_name(root), main_folder_name), ProjectBasis::Folder)
        }
    };
    Some(Project { name, basis, root: Some(root.to_string_lossy().into_owned()) })
}

/// `shop`, for `shop/.git`, `shop/.bare` or `shop.git`.
fn main_folder_name(common_dir: &Path) -> String {
    let name = folder_name(common_dir);
    match common_dir.parent() {
        Some(parent) if name.starts_with('.') => folder_name(parent),
        _ => name.strip_suffix(".git").unwrap_or(&name).to_owned(),
    }
}

fn folder_name(folder: &Path) -> String {
    folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use ProjectBasis::{Folder, Guess, Remote};

    use super::*;
    use crate::scan::tests::write;

    #[test]
    fn a_folder_finds_its_project() {
        let disk = tempfile::tempdir().unwrap();
        let at = |path: &str| disk.path().join(path).to_str().unwrap().to_owned();
        let origin = |name: &str| format!("[remote \"origin\"]\n\turl = git@host:acme/{name}.git\n");
        write(at("shop/.git/config"), origin("shop"));
        write(at("shop/src/main.rs"), "");
        write(at("shop/.git/worktrees/fix/commondir"), "../..\n");
        write(at("fix/.git"), format!("gitdir: {}\n", at("shop/.git/worktrees/fix")));
        write(at("shop/.git/modules/lib/config"), origin("lib"));
        write(at("shop/lib/.git"), "gitdir: ../.git/modules/lib\n");
        write(at("local/.git/config"), "[core]\n");
        write(at("local/.git/worktrees/try/commondir"), "../..\n");
        write(at("try/.git"), "gitdir: ../local/.git/worktrees/try\n");
        write(at("notes/todo.txt"), "");
        write(at("home/.git/config"), origin("dotfiles"));

        let mut projects = Projects::on_this_disk(Roots::of_home_copy(at("home")));
        for (cwd, name, basis, root) in [
            ("shop/src", "host/acme/shop", Remote, Some("shop")),
            ("fix", "host/acme/shop", Remote, Some("fix")),
            ("shop/lib", "host/acme/lib", Remote, Some("shop/lib")),
            ("try", "local", Folder, Some("try")),
            ("notes", "notes", Folder, None),
            ("shop/.claude/worktrees/gone", "host/acme/shop", Guess, None),
            ("gone/.claude/worktrees/x/src", "gone", Guess, None),
            ("home/deleted", "deleted", Guess, None),
        ] {
            let expected = Project { name: name.into(), basis, root: root.map(at) };
            assert_eq!(projects.of(Some(&at(cwd)), None), Some(expected), "{cwd}");
        }
        assert_eq!(projects.of(Some(r"C:\Users\ada\app\"), None).unwrap().name, "app");
        assert_eq!(projects.of(Some(&at("shop")), Some("https://other/x.git")).unwrap().name, "other/x");

        let imported = Projects::on_another_disk().of(Some(&at("shop")), None).unwrap();
        assert_eq!((imported.name.as_str(), imported.basis), ("shop", Guess));
    }
}
