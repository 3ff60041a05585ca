//! The guard that stops pushes before the disk fills.

use std::path::Path;

use crate::HubConfig;

pub const MIB: u64 = 1 << 20;

pub fn free_bytes(folder: &Path) -> Option<u64> {
    rustix::fs::statvfs(folder).ok().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Too full for one more segment of the embedded database's log.
pub fn is_full(folder: &Path) -> bool {
    free_bytes(folder).is_some_and(|free| free < 17 * MIB)
}

/// Why the hub should take no more rows at present.
pub fn pause_reason(config: &HubConfig) -> Option<String> {
    let free = free_bytes(&config.data_dir)?;
    (free < config.min_free_bytes).then(|| {
        format!(
            "the hub's disk has {} MiB free and keeps {} MiB in reserve; pushes go on once there is room",
            free / MIB,
            config.min_free_bytes / MIB
        )
    })
}
