//! Finds where a fork's copy of its parent ends and its own work begins. Codex marks this only in newer files.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::names::uuid_milliseconds;

/// A copy is written in one burst, and a model takes longer than this to answer.
const BURST_GAP: SignedDuration = SignedDuration::from_secs(1);

/// The best evidence so far that lines are copies.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Replay {
    #[default]
    Over,
    /// The header names the first ordinal of its own.
    BelowOrdinal(i64),
    /// The running turn is older than the thread.
    OlderTurn,
    /// No pause has come since this time.
    Burst(Timestamp),
    /// The burst is over, but no turn id has confirmed it.
    Paused,
    /// A subagent that isn't known to be a fork: only lines from before this, its start, are copies.
    Before(Timestamp),
}

impl Replay {
    /// Moves on to a line, and says whether it is a copy.
    pub fn advance(&mut self, time: Timestamp, ordinal: Option<i64>, turn: Option<&str>, thread: &str) -> bool {
        let turn = turn.filter(|turn| uuid_milliseconds(turn).and(uuid_milliseconds(thread)).is_some());
        *self = match (*self, ordinal, turn) {
            (Self::Over, ..) => return false,
            (Self::Before(start), ..) => return start.duration_since(time) > BURST_GAP,
            (Self::BelowOrdinal(first), Some(ordinal), _) => return ordinal < first,
            (_, _, Some(turn)) if turn < thread => Self::OlderTurn,
            (_, _, Some(_)) => Self::Over,
            (Self::Burst(last), ..) if time.duration_since(last) >= BURST_GAP => Self::Paused,
            (Self::Burst(last), ..) => Self::Burst(last.max(time)),
            (Self::BelowOrdinal(_), ..) => Self::Burst(time),
            (unchanged, ..) => unchanged,
        };
        matches!(self, Self::OlderTurn | Self::Burst(_))
    }

    /// Whether a line that [`Self::advance`] took for a copy certainly is one. A burst may include the first prompt.
    pub fn is_certain(self) -> bool {
        !matches!(self, Self::Burst(_))
    }

    /// Another thread's header shows that a copy follows, whatever this thread's own header said.
    pub fn meet_foreign_header(&mut self, time: Timestamp) {
        match *self {
            Self::Before(start) => *self = Self::Burst(start.max(time)),
            Self::Over | Self::Paused => *self = Self::Burst(time),
            _ => {}
        }
    }
}
