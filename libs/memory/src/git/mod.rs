//! Reads git's files through gix, so that git need not be installed. Of the user's own config, only what lies in the
//! [`Environment`]'s home is read.

use std::path::{Path, PathBuf};

use gix_discover::path::{from_gitdir_file, from_plain_file_relative_to_file};
use ignore::gitignore::GitignoreBuilder;

use crate::text::read_lossy;
use crate::{Environment, disk};

const MAX_MISTYPED_LINES: usize = 16;

/// The checkout or worktree around `dir`, else `dir`. Links are followed.
pub fn project_root(env: &Environment, dir: &Path) -> PathBuf {
    let dir = disk::real(dir);
    Checkout::around(env, &dir).map_or(dir, |checkout| checkout.root)
}

/// Whether git tracks the file.
pub fn is_checked_in(env: &Environment, path: &Path) -> bool {
    let path = disk::real(path);
    Checkout::around(env, &path).is_some_and(|checkout| checkout.tracks(&path))
}

pub struct Checkout {
    pub root: PathBuf,
    git_dir: PathBuf,
    /// The folder that a linked worktree shares with the main checkout.
    pub common_dir: Option<PathBuf>,
}

impl Checkout {
    /// The checkout, worktree or submodule whose top folder is `root`.
    pub fn at(root: &Path) -> Option<Self> {
        let dot_git = Some(root.join(".git")).filter(|path| path.exists())?;
        let git_dir = regular(&dot_git).and_then(|file| from_gitdir_file(file).ok()).unwrap_or(dot_git);
        let common_dir = regular(&git_dir.join("commondir")).and_then(from_plain_file_relative_to_file);
        let common_dir = common_dir.and_then(Result::ok).map(|path| disk::real(&path));
        Some(Self { root: root.to_owned(), git_dir, common_dir })
    }

    pub fn around(env: &Environment, dir: &Path) -> Option<Self> {
        env.upwards(dir).find_map(Self::at)
    }

    pub fn config(&self) -> Option<GitConfig> {
        GitConfig::read(&self.shared_dir().join("config"))
    }

    fn shared_dir(&self) -> &Path {
        self.common_dir.as_ref().unwrap_or(&self.git_dir)
    }

    /// The main checkout's folder, which all worktrees have in common. For a bare repository, its own folder.
    pub fn main_root(&self) -> &Path {
        match &self.common_dir {
            Some(common) if common.ends_with(".git") => common.parent().unwrap_or(common),
            Some(bare) => bare,
            None => &self.root,
        }
    }

    pub fn ignores(&self, env: &Environment, path: &Path) -> bool {
        let general = [self.excludes_file(env), self.shared_dir().join("info/exclude")];
        let lists = general.into_iter().map(|list| (self.root.as_path(), list));
        let steps = disk::down(&self.root, path);
        let lists = lists.chain(steps.iter().map(|&folder| (folder, folder.join(".gitignore"))));
        let lists: Vec<_> = lists
            .filter_map(|(base, list)| {
                let mut builder = GitignoreBuilder::new(base);
                for line in read_lossy(&list)?.lines() {
                    // Git passes over a line that it can't read, too.
                    let _ = builder.add_line(None, line);
                }
                Some((base, builder.build().ok()?))
            })
            .collect();
        // The nearest list decides, and nothing comes back from an ignored folder.
        steps.iter().skip(1).any(|&step| {
            let above = lists.iter().rev().filter(|(base, _)| step != *base && step.starts_with(base));
            above
                .map(|(_, list)| list.matched(step, step != path))
                .find(|m| !m.is_none())
                .is_some_and(|m| m.is_ignore())
        })
    }

    fn excludes_file(&self, env: &Environment) -> PathBuf {
        let configs =
            [self.shared_dir().join("config"), env.home.join(".gitconfig"), env.home.join(".config/git/config")];
        let chosen = configs.iter().find_map(|path| GitConfig::read(path)?.value("core.excludesFile"));
        chosen.map_or_else(|| env.home.join(".config/git/ignore"), |path| env.expand_tilde(Path::new(&path)))
    }

    /// Whether the index lists the file. A sparse index does not list the files of a folder that is not checked out.
    pub fn tracks(&self, path: &Path) -> bool {
        let Ok(name) = path.strip_prefix(&self.root) else { return false };
        let format = self.config().and_then(|config| config.value("extensions.objectFormat")?.parse().ok());
        let hash = format.unwrap_or(gix_hash::Kind::Sha1);
        let open = |file| gix_index::File::at(file, hash, false, Default::default()).ok();
        let file = self.git_dir.join("index");
        let index = regular(&file).and_then(open);
        index.is_some_and(|index| index.entry_index_by_path(name.as_os_str().as_encoded_bytes().into()).is_ok())
    }
}

/// Guards a call to gix, which would wait for ever on a pipe.
fn regular(path: &Path) -> Option<&Path> {
    path.is_file().then_some(path)
}

/// One config file, without the files that it includes.
pub struct GitConfig(gix_config::File);

impl GitConfig {
    /// Skips mistyped lines, because sharing rules go by the remote and must hold while git refuses the file.
    pub fn parse(text: &str) -> Self {
        let mut lines: Vec<_> = text.split_inclusive('\n').collect();
        for _ in 0..MAX_MISTYPED_LINES {
            match lines.concat().parse::<gix_config::File>() {
                Ok(file) => return Self(file),
                Err(error) => _ = lines.remove(error.line_number().clamp(1, lines.len()) - 1),
            }
        }
        Self(gix_config::File::default())
    }

    fn read(path: &Path) -> Option<Self> {
        read_lossy(path).map(|text| Self::parse(&text))
    }

    fn value(&self, key: &str) -> Option<String> {
        self.0.string(key).map(|value| value.to_string())
    }

    /// Each remote's name and URL, in the file's order.
    pub fn remotes(&self) -> Vec<(String, String)> {
        let mut remotes = Vec::new();
        for section in self.0.sections_by_name("remote").into_iter().flatten() {
            let Some(name) = section.header().subsection_name() else { continue };
            remotes.extend(section.values("url").iter().map(|url| (name.to_string(), url.to_string())));
        }
        remotes
    }
}

#[cfg(test)]
mod tests;
