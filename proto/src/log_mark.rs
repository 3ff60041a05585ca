//! How an agent learns that the hub's database was restored from a backup.
//!
//! A sync request names the newest entry of the change log that the agent has heard of, and its answer names the
//! present one. A count could climb back to where it was; an entry's random nonce does not return.

use std::fmt;

use serde::{Deserialize, Serialize};

pub const HEADER: &str = "relic-log-mark";
/// The code of the 409 that a request gets when the log has lost its mark.
pub const RESTORED: &str = "restored";

/// The default stands before the first entry, and so is in every log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LogMark {
    pub id: i64,
    pub nonce: i64,
}

impl LogMark {
    pub fn parse(header: &[u8]) -> Option<Self> {
        let (id, nonce) = str::from_utf8(header).ok()?.split_once(':')?;
        Some(Self { id: id.parse().ok()?, nonce: nonce.parse().ok()? })
    }
}

impl fmt::Display for LogMark {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.id, self.nonce)
    }
}
