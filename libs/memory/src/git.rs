//! The little that is needed of git, read from its files so that it need not be installed.

use std::path::{Path, PathBuf};

use ignore::gitignore::GitignoreBuilder;

use crate::text::{read_bytes, read_text, read_up_to};
use crate::{Environment, disk};

const INDEX_BYTES: u64 = 512 << 20;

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

pub(crate) struct Checkout {
    pub root: PathBuf,
    git_dir: PathBuf,
    /// What a linked worktree shares with the main checkout.
    common_dir: Option<PathBuf>,
}

impl Checkout {
    pub fn around(env: &Environment, dir: &Path) -> Option<Self> {
        let root = env.upwards(dir).find(|folder| folder.join(".git").exists())?;
        let pointer = read_text(&root.join(".git")).unwrap_or_default();
        let git_dir = root.join(pointer.strip_prefix("gitdir:").map_or(".git", str::trim));
        let common_dir = read_text(&git_dir.join("commondir")).ok().map(|path| disk::real(&git_dir.join(path.trim())));
        Some(Self { root: root.to_owned(), git_dir, common_dir })
    }

    /// The same for every worktree of a repository. A bare one has only its own folder.
    pub fn main_root(&self) -> &Path {
        match &self.common_dir {
            Some(common) if common.ends_with(".git") => common.parent().unwrap_or(common),
            Some(bare) => bare,
            None => &self.root,
        }
    }

    pub fn ignores(&self, env: &Environment, path: &Path) -> bool {
        let shared = self.common_dir.as_ref().unwrap_or(&self.git_dir);
        let general = [self.excludes_file(env, shared), shared.join("info/exclude")];
        let lists = general.into_iter().map(|list| (self.root.as_path(), list));
        let steps = disk::down(&self.root, path);
        let lists = lists.chain(steps.iter().map(|&folder| (folder, folder.join(".gitignore"))));
        let lists: Vec<_> = lists
            .filter_map(|(base, list)| {
                let mut builder = GitignoreBuilder::new(base);
                for line in String::from_utf8_lossy(&read_bytes(&list).ok()?).trim_start_matches('\u{feff}').lines() {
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

    fn excludes_file(&self, env: &Environment, shared: &Path) -> PathBuf {
        let configs = [shared.join("config"), env.home.join(".gitconfig"), env.home.join(".config/git/config")];
        let chosen = configs.iter().filter_map(|config| read_text(config).ok()).find_map(|text| {
            let mut pairs = text.lines().filter_map(|line| line.split_once('='));
            let (_, value) = pairs.rfind(|(key, _)| key.trim().eq_ignore_ascii_case("excludesfile"))?;
            Some(env.expand_tilde(Path::new(value.trim().trim_matches('"'))))
        });
        chosen.unwrap_or_else(|| env.home.join(".config/git/ignore"))
    }

    /// Looks for the path's entry in the index: two bytes of flags that end in the path's length, the path, and a NUL.
    /// Version 4 of the index shortens paths, so there a tracked file may be missed.
    pub fn tracks(&self, path: &Path) -> bool {
        let Ok(name) = path.strip_prefix(&self.root) else { return false };
        let name = name.as_os_str().as_encoded_bytes();
        let entry = [&(name.len().min(0xfff) as u16).to_be_bytes(), name, &[0]].concat();
        let index = read_up_to(&self.git_dir.join("index"), INDEX_BYTES).unwrap_or_default();
        index.windows(entry.len()).any(|window| window == entry)
    }
}
