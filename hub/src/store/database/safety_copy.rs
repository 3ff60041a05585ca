//! The copy of the embedded database that is made before a migration, since there may be no other.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::HubConfig;
use crate::store::disk::{self, MIB, remove_if_present};

const COPIES_KEPT: usize = 2;
const FOLDER: &str = "backups";
const PREFIX: &str = "postgres-schema-";

/// The database, whose schema has `version`, must be stopped.
pub fn make(config: &HubConfig, version: i64) -> anyhow::Result<()> {
    let database = super::embedded_folder(&config.data_dir);
    let backups = config.data_dir.join(FOLDER);
    let (unfinished, copy) = (backups.join("unfinished"), backups.join(format!("{PREFIX}{version}")));
    let failure = || format!("cannot back the database up to {}, so it was not upgraded", copy.display());
    remove_if_present(&unfinished).with_context(failure)?;

    let size = size_of_folder(&database).with_context(failure)?;
    let free = disk::free_bytes(&config.data_dir).unwrap_or(u64::MAX);
    ensure!(
        free >= size.saturating_add(config.min_free_bytes),
        "this relic must upgrade the database, and backs it up first. That takes {} MiB beside the {} MiB that \
         `min_free_disk` keeps in reserve, but {} has {} MiB free. Nothing was changed. Make room, or move the hub \
         to another disk with `relic export` and `relic import`",
        size.div_ceil(MIB),
        config.min_free_bytes / MIB,
        config.data_dir.display(),
        free / MIB
    );

    tracing::info!("backing up the database ({} MiB) before upgrading it", size.div_ceil(MIB));
    let copied = copy_folder(&database, &unfinished).and_then(|()| {
        remove_if_present(&copy)?;
        fs::rename(&unfinished, &copy)?;
        File::open(&backups)?.sync_all()
    });
    if copied.is_err() {
        // If this removal fails too, the next start removes the folder.
        remove_if_present(&unfinished).ok();
    }
    copied.with_context(failure)?;
    tracing::warn!(
        "the database as it was before this upgrade is in {}. To go back, stop the hub, put that folder in place \
         of {}, and start the earlier relic",
        copy.display(),
        database.display()
    );
    if let Err(error) = remove_old_copies(&config.data_dir, &copy) {
        tracing::warn!("cannot remove old backups from {}: {error}", backups.display());
    }
    Ok(())
}

fn size_of_folder(folder: &Path) -> io::Result<u64> {
    let mut size = 0;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        size += if path.is_dir() { size_of_folder(&path)? } else { path.metadata()?.len() };
    }
    Ok(size)
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, target) = (entry.path(), to.join(entry.file_name()));
        if source.is_dir() {
            copy_folder(&source, &target)?;
        } else {
            fs::copy(&source, &target)?;
            File::open(&target)?.sync_all()?;
        }
    }
    File::open(to)?.sync_all()
}

/// Each copy with its schema's version, oldest first.
pub fn all(data_dir: &Path) -> Vec<(i64, PathBuf)> {
    let entries = fs::read_dir(data_dir.join(FOLDER)).into_iter().flatten().flatten();
    let versioned =
        |entry: fs::DirEntry| Some((entry.file_name().to_str()?.strip_prefix(PREFIX)?.parse().ok()?, entry.path()));
    let mut copies: Vec<_> = entries.filter_map(versioned).collect();
    copies.sort();
    copies
}

fn remove_old_copies(data_dir: &Path, newest: &Path) -> io::Result<()> {
    let older = all(data_dir).into_iter().rev().filter(|(_, path)| path != newest);
    older.skip(COPIES_KEPT - 1).try_for_each(|(_, path)| fs::remove_dir_all(path))
}
