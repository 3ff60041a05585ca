//! Backups, damage and retention.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::numbers::counted;

/// A response header with a sentence for the user, on a change that was made but may not last.
pub const WARNING_HEADER: &str = "relic-warning";

/// What the hub has found damaged, counted over all users.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct DamageStatus {
    pub sessions: u64,
    /// Tables and indexes.
    pub parts: u64,
}

impl DamageStatus {
    pub const REMEDY: &str = "`relic verify` names what is damaged. To mend it, stop the hub and run `relic repair`.";

    pub fn describe(&self) -> String {
        match (self.sessions, self.parts) {
            (0, _) => "the hub's database is damaged".to_owned(),
            (sessions, _) => format!("the hub's database is damaged in {}", counted(sessions, "session")),
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct BackupStatus {
    /// When the last finished backup began.
    pub last: Option<Timestamp>,
    /// The backups lie on the disk that holds the embedded database.
    pub shares_disk: bool,
    /// Why the last attempt failed.
    pub problem: Option<String>,
    /// A backup of a later state than the database's, which was restored from an older copy.
    pub newer: Option<String>,
}

impl BackupStatus {
    /// What is wrong about [`newer`](Self::newer), and its remedy.
    pub fn newer_warning(&self) -> Option<(String, &'static str)> {
        let fault = format!(
            "the database is older than the backup in {}, so it may lack sessions, and have undone deletions and revocations",
            self.newer.as_ref()?
        );
        Some((fault, "Stop the hub and run `relic repair --from` with that folder, or delete it."))
    }
}

/// One folder of backups. It holds one state of a hub, which each backup brings up to date.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Backup {
    pub folder: String,
    /// This hub keeps it up to date. The others are from before a restore or an upgrade, or of another hub.
    pub is_current: bool,
    pub time: Option<Timestamp>,
    /// Copies of memory files count too.
    pub sessions: u64,
    pub bytes: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct BackupsAnswer {
    pub backups: Vec<Backup>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct BackupAnswer {
    pub backup: Backup,
    pub sessions_written: u64,
    pub bytes_written: u64,
    /// Sessions that could not be read whole. The backup keeps what it had of them, with what is still readable.
    pub damaged: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct VerifyAnswer {
    pub sessions: u64,
    pub rows: u64,
    /// Each as `USER HARNESS:ID`, or by its key where its own record is lost.
    pub damaged_sessions: Vec<String>,
    /// Tables and indexes.
    pub damaged_parts: Vec<String>,
    /// Files of the backup that were missing or damaged, and have been written again.
    pub backup_files_rewritten: u64,
}

/// Runs retention although it is held. Without `confirm` it is a preview.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExpireRequest {
    /// The `before` of a preview.
    pub confirm: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ExpireAnswer {
    pub deleted: bool,
    /// The time by the hub's clock.
    pub now: Timestamp,
    pub before: Timestamp,
    /// Of all users.
    pub sessions: u64,
    pub stored_sessions: u64,
}
