//! The hub's data folder: its lock, and the guard that stops pushes before its disk fills.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

pub const MIB: u64 = 1 << 20;

#[derive(Clone)]
pub struct Disk {
    pub data_dir: PathBuf,
    pub min_free_bytes: u64,
}

impl Disk {
    /// Whether the disk is too full for one more segment of the embedded database's log.
    pub fn is_full(&self) -> bool {
        free_bytes(&self.data_dir).is_some_and(|free| free < 17 * MIB)
    }

    /// Why the hub should take no more rows at present.
    pub fn pause_reason(&self) -> Option<String> {
        let free = free_bytes(&self.data_dir).filter(|&free| free < self.min_free_bytes)? / MIB;
        let reserve = self.min_free_bytes / MIB;
        Some(format!(
            "the hub's disk has {free} MiB free and keeps {reserve} MiB in reserve; pushes go on once there is room"
        ))
    }
}

pub fn free_bytes(folder: &Path) -> Option<u64> {
    rustix::fs::statvfs(folder).ok().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

pub fn remove_if_present(folder: &Path) -> std::io::Result<()> {
    if folder.exists() { std::fs::remove_dir_all(folder) } else { Ok(()) }
}

#[derive(Debug, thiserror::Error)]
#[error("another hub is already running on {}; stop it, or set another RELIC_HOME", .0.display())]
pub struct HubIsRunning(pub PathBuf);

pub fn lock_data_dir(folder: &Path) -> anyhow::Result<File> {
    let cannot_use = || format!("cannot use {} for the hub's data", folder.display());
    DirBuilder::new().recursive(true).mode(0o700).create(folder).with_context(cannot_use)?;
    let lock = File::create(folder.join("hub.lock")).with_context(cannot_use)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => bail!(HubIsRunning(folder.to_owned())),
        Err(TryLockError::Error(error)) => Err(error).with_context(cannot_use),
    }
}
