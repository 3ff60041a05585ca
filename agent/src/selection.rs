//! The files and folders that a partial pass is for, however their paths are spelled.

use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use relic_harness::Source;

use crate::Roots;

pub struct Selection {
    /// The paths that lie under a root, spelled as a walk from that root would.
    pub paths: Vec<PathBuf>,
    identities: Vec<(u64, u64)>,
}

impl Selection {
    pub fn new(roots: &Roots, paths: &[PathBuf]) -> Self {
        let respell =
            |path: &PathBuf| under_root(roots, path).or_else(|| under_root(roots, &path.canonicalize().ok()?));
        let paths: Vec<_> = paths.iter().filter_map(respell).collect();
        Self { identities: paths.iter().filter_map(|path| identity(path)).collect(), paths }
    }

    pub fn contains(&self, source: &Source) -> bool {
        self.identities.contains(&source.identity) || self.paths.iter().any(|path| source.path.starts_with(path))
    }
}

fn under_root(roots: &Roots, path: &Path) -> Option<PathBuf> {
    roots.all().find_map(|root| {
        let wanted = identity(root)?;
        let rest = path.strip_prefix(path.ancestors().find(|above| identity(above) == Some(wanted))?).ok()?;
        rest.components().all(|part| matches!(part, Component::Normal(_))).then(|| root.join(rest))
    })
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}
