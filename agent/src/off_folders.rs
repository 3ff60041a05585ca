//! Remembers the project of each folder that was off. The hub never learns of these folders, so once a worktree is
//! deleted only this file can tell which project it belonged to.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use relic_proto::sync::KnownFolder;

/// The oldest entry comes first.
pub fn load(file: &Path) -> Vec<KnownFolder> {
    let lines = fs::read_to_string(file).unwrap_or_default();
    lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

pub fn add(file: &Path, folder: &KnownFolder) {
    let line = serde_json::to_string(folder).expect("protocol types serialise");
    let opened = File::options().create(true).append(true).open(file);
    if let Err(error) = opened.and_then(|mut opened| writeln!(opened, "{line}")) {
        tracing::warn!("cannot write {}: {error}", file.display());
    }
}
