//! Keys for records that have no id of their own: their content, their time, and how often that pair has occurred.

use std::collections::BTreeMap;

use jiff::Timestamp;
use relic_proto::ids::Key;
use serde::{Deserialize, Serialize};

const REMEMBERED: usize = 512;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Occurrences {
    /// The time is part of the key, so only the counts of the latest instant are needed.
    instant: i64,
    timed: Counts,
    untimed: Counts,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Counts {
    /// Rises whenever `seen` is emptied for room, so that a forgotten record's key is never given again.
    round: u32,
    seen: BTreeMap<u32, u32>,
}

impl Occurrences {
    /// `time` is the record's own, never its neighbour's.
    pub fn key(&mut self, content: Key, time: Option<Timestamp>) -> Key {
        let instant = time.map_or(0, Timestamp::as_microsecond);
        if time.is_some() && instant != self.instant {
            self.instant = instant;
            self.timed = Counts::default();
        }
        let counts = if time.is_some() { &mut self.timed } else { &mut self.untimed };
        if counts.seen.len() >= REMEMBERED {
            *counts = Counts { round: counts.round.wrapping_add(1), seen: BTreeMap::new() };
        }
        let count = counts.seen.entry(content.0 as u32).or_default();
        *count = count.wrapping_add(1);
        let (round, count) = (counts.round.to_le_bytes(), count.to_le_bytes());
        Key::of(&[b"content", &content.0.to_le_bytes(), &instant.to_le_bytes(), &round, &count])
    }
}
