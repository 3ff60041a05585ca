//! What a pass tells its caller.

use std::collections::BTreeMap;
use std::time::Duration;

use relic_proto::Kind;

use crate::held::Held;

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// Another pass holds the lock.
    WaitingForLock,
    /// Of the `found` transcripts, `files` may have changed, by about `bytes`.
    Planned {
        found: u64,
        files: u64,
        bytes: u64,
    },
    /// This much more of the plan is done.
    Advanced {
        bytes: u64,
    },
    /// The hub asked for a pause.
    HubBusy {
        pause: Duration,
    },
    WaitingForIndex,
}

/// In a dry run, the counts are of what would be sent.
#[derive(Debug, Default, serde::Serialize)]
pub struct Summary {
    /// Transcripts on the disk.
    pub files_found: u64,
    /// Harnesses and apps whose transcripts are not read until the user accepts them.
    pub stores_waiting: Vec<&'static str>,
    /// Transcripts that had to be opened.
    pub files_opened: u64,
    /// Transcripts that had something to send.
    pub files_sent: u64,
    /// Transcript bytes parsed.
    pub bytes_read: u64,
    /// Bytes sent, after compression.
    pub bytes_sent: u64,
    pub rows_sent: BTreeMap<Kind, u64>,
    /// Rows that were new to the hub.
    pub rows_added: u64,
    /// Secrets removed, by kind.
    pub redacted: BTreeMap<&'static str, u64>,
    /// Lines that could not be read, by file and cause. The rest of each file was pushed.
    pub damaged: BTreeMap<String, u64>,
    /// Files and folders that could not be read, or that the hub refused.
    pub failures: Vec<String>,
    /// Files that stay on this machine because their project or folder is off.
    pub files_off: u64,
    /// Files whose session went into an off folder. It is private, and the rest of them stays on this machine.
    pub files_closed: u64,
    /// Such files whose stored part the hub is too old to turn private. No more of them is sent.
    pub files_left_open: u64,
    /// All that are held back on this machine because their project is unknown, soonest to expire first.
    pub held: Vec<Held>,
    /// Files left for the next pass because they kept changing.
    pub files_postponed: u64,
    /// Files left alone because a newer version of relic has pushed them.
    pub files_too_new: u64,
    /// Transcripts that wait until the hub is upgraded, because it is too old to take their harness.
    pub files_awaiting_hub: u64,
    /// Memory files that were new or had changed.
    pub memory_files_sent: u64,
    /// Memory files that the hub now knows to be deleted here.
    pub memory_files_deleted: u64,
    /// Memory files that stay on this machine because their project or folder is off.
    pub memory_files_off: u64,
    /// The pass was asked to stop before its end.
    pub stopped: bool,
}
