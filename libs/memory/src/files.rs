//! Every instruction file that some harness could load, whatever its settings say today.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use crate::claude::imports::MAX_HOPS;
use crate::codex::CodexConfig;
use crate::{Environment, disk, imports, peri, project_root, read_text};

pub(crate) const LOCAL_FILE: &str = "CLAUDE.local.md";
const PROJECT_FILES: [&str; 6] =
    ["CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md", ".claude/AGENTS.md", "AGENTS.override.md", LOCAL_FILE];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InstructionFile {
    /// Absolute. A project's file starts with [`project_root`].
    pub path: PathBuf,
    pub imported_by: Option<PathBuf>,
    /// Where its imports point, whether or not they are listed or even exist.
    pub imports: Vec<PathBuf>,
    /// A user-level file, a `CLAUDE.local.md`, or a file that only those import.
    pub is_private: bool,
}

/// The files in the folders from the project's root down to `dir`, and what they import. A link or an import that
/// leaves the project is left out, and so are the harnesses' own folders. It walks no tree but `.claude/rules`.
pub fn project_files(env: &Environment, dir: &Path) -> Vec<InstructionFile> {
    let (root, dir) = (project_root(env, dir), disk::real(dir));
    files_of_project(env, &root, disk::down(&root, &dir))
}

/// [`project_files`], and those of every folder below `dir` that git does not ignore. It walks the whole tree.
pub fn nested_files(env: &Environment, dir: &Path) -> Vec<InstructionFile> {
    let (root, dir) = (project_root(env, dir), disk::real(dir));
    let below = disk::subfolders(&dir);
    files_of_project(
        env,
        &root,
        disk::down(&root, &dir).into_iter().chain(below.iter().map(PathBuf::as_path)).collect(),
    )
}

fn files_of_project(env: &Environment, root: &Path, folders: Vec<&Path>) -> Vec<InstructionFile> {
    let fallbacks = CodexConfig::load(env, root).fallbacks;
    let not_ours = [env.claude.clone(), disk::real(&env.claude), disk::real(&env.codex), root.join(".git")];
    let is_inside = |path: &Path| {
        [path, &disk::real(path)].iter().all(|path| {
            path.starts_with(root) && not_ours.iter().all(|other| root.starts_with(other) || !path.starts_with(other))
        })
    };
    let found = folders.into_iter().flat_map(|folder| candidates(folder, &fallbacks)).filter(|path| is_inside(path));
    let (local, shared): (Vec<_>, Vec<_>) = found.partition(|path| is_local(path));
    let mut files = Gathered::default();
    files.add(env, shared, false, &|path| is_inside(path) && !is_local(path));
    let imported = files.files.iter().flat_map(|file| file.imports.clone());
    let local: Vec<_> = local.into_iter().chain(imported.filter(|path| is_inside(path) && is_local(path))).collect();
    files.add(env, local, true, &is_inside);
    files.files
}

fn is_local(path: &Path) -> bool {
    path.ends_with(LOCAL_FILE) || disk::real(path).ends_with(LOCAL_FILE)
}

/// The user-level files of Claude Code, Peri and Codex, and their imports within that harness's folder. The files
/// themselves may be links to elsewhere, as with dotfiles.
pub fn user_files(env: &Environment) -> Vec<InstructionFile> {
    let named = ["CLAUDE.md", "AGENTS.md"].map(|name| env.claude.join(name));
    let claude = named.into_iter().chain(markdown_files(&env.claude.join("rules"))).collect();
    let codex = ["AGENTS.override.md", "AGENTS.md"].map(|name| env.codex.join(name)).to_vec();
    let mut files = Gathered::default();
    files.add_user_files(env, &env.claude, claude);
    files.add_user_files(env, &env.codex, codex);
    files.files
}

/// The same for the files at `paths` in any harness's `folder`.
pub fn user_files_in(env: &Environment, folder: &Path, paths: Vec<PathBuf>) -> Vec<InstructionFile> {
    let mut files = Gathered::default();
    files.add_user_files(env, folder, paths);
    files.files
}

/// What Codex's `memories` feature has written.
pub fn codex_memories(env: &Environment) -> Vec<PathBuf> {
    markdown_files(&env.codex.join("memories"))
}

/// The `.md` files at any depth of a folder, by name. Links are followed.
pub fn markdown_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = disk::files_below(folder);
    files.retain(|path| is_markdown(path));
    files
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md")
}

/// The files of one folder that have a name that some harness looks for.
pub(crate) fn candidates(folder: &Path, more_names: &[String]) -> Vec<PathBuf> {
    let names = PROJECT_FILES.into_iter().chain(more_names.iter().map(String::as_str));
    let named = names.map(|name| folder.join(name)).filter(|path| disk::is_present(path));
    named.chain(markdown_files(&folder.join(".claude/rules"))).collect()
}

fn imported_paths(env: &Environment, path: &Path) -> Vec<PathBuf> {
    let text = read_text(path).unwrap_or_default();
    let by_claude = imports(&text).into_iter().map(|import| import.resolve(env, path));
    by_claude.chain(peri::markers(&text).into_iter().map(|marker| marker.resolve(path))).collect()
}

#[derive(Default)]
struct Gathered {
    files: Vec<InstructionFile>,
    seen: HashSet<PathBuf>,
}

impl Gathered {
    fn add_user_files(&mut self, env: &Environment, folder: &Path, paths: Vec<PathBuf>) {
        let (real_folder, first) = (disk::real(folder), self.files.len());
        // The folder also holds credentials and transcripts.
        self.add(env, paths, true, &|path| {
            is_markdown(&disk::real(path)) && disk::real(path).starts_with(&real_folder)
        });
        for file in &mut self.files[first..] {
            if let Ok(rest) = file.path.strip_prefix(&real_folder) {
                file.path = folder.join(rest);
            }
        }
    }

    /// Breadth first, so that each file is met by its shortest chain of imports.
    fn add(&mut self, env: &Environment, paths: Vec<PathBuf>, is_private: bool, may_import: &dyn Fn(&Path) -> bool) {
        let mut pending: VecDeque<_> = paths.into_iter().map(|path| (path, None, 0)).collect();
        while let Some((path, imported_by, hops)) = pending.pop_front() {
            let is_new_import = || imported_by.is_none() || !self.seen.contains(&disk::real(&path));
            if !path.is_file() || !is_new_import() || self.files.iter().any(|file| file.path == path) {
                continue;
            }
            let real = disk::real(&path);
            let imports = if real.starts_with(&env.top) { imported_paths(env, &path) } else { Vec::new() };
            self.seen.insert(real);
            if hops < MAX_HOPS {
                let imported = imports.iter().filter(|target| may_import(target)).cloned();
                pending.extend(imported.map(|target| (target, Some(path.clone()), hops + 1)));
            }
            self.files.push(InstructionFile { path, imported_by, imports, is_private });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Tree;

    #[test]
    fn nothing_outside_the_project_or_the_harness_folder_is_listed() {
        let tree = Tree::new(&[
            ("home/.claude/CLAUDE.md", "@style.md @~/diary.md @.credentials.json"),
            ("home/.claude/style.md", "x"),
            ("home/.claude/.credentials.json", "{}"),
            ("home/.claude/rules/git.md", "-> ../../diary.md"),
            ("home/.codex/AGENTS.md", "x"),
            ("home/diary.md", "x"),
            ("CLAUDE.md", "above the project"),
            ("p/.git/config", ""),
            (
                "p/CLAUDE.md",
                "@docs/a.md @~/diary.md @docs/link.md @.git/config @CLAUDE.local.md\n<!-- @import b.md -->",
            ),
            ("p/CLAUDE.local.md", "@mine.md @docs/a.md"),
            ("p/AGENTS.md", "-> ../home/diary.md"),
            ("p/.claude/rules/deep/r.md", "x"),
            ("p/docs/a.md", "@../CLAUDE.md"),
            ("p/docs/link.md", "-> ../../home/diary.md"),
            ("p/b.md", "x"),
            ("p/mine.md", "x"),
            ("p/api/AGENTS.md", "x"),
        ]);
        let env = tree.env();
        let names = |files: Vec<InstructionFile>| {
            let name = |file: &InstructionFile| tree.name(&file.path) + if file.is_private { "!" } else { "" };
            files.iter().map(name).collect::<Vec<_>>().join(" ")
        };
        let (first, rest) =
            ("p/CLAUDE.md p/.claude/rules/deep/r.md", "p/docs/a.md p/b.md p/CLAUDE.local.md! p/mine.md!");
        assert_eq!(names(project_files(&env, &tree.at("p"))), format!("{first} {rest}"));
        assert_eq!(names(project_files(&env, &tree.at("p/api"))), format!("{first} p/api/AGENTS.md {rest}"));
        assert_eq!(nested_files(&env, &tree.at("p")), project_files(&env, &tree.at("p/api")));
        assert_eq!(project_files(&env, &tree.at("home")), []);
        assert_eq!(
            names(user_files(&env)),
            "home/.claude/CLAUDE.md! home/.claude/rules/git.md! home/.claude/style.md! home/.codex/AGENTS.md!"
        );
    }
}
