//! Bridges the lines that make no row, so that `parent_uuid` names a row.

use serde::{Deserialize, Serialize};

use crate::text;
use crate::tools::push_bounded;

const RECENT_ANCESTORS: usize = 12;
const LINES_PER_ANCESTOR: usize = 12;
const TURNS: usize = 256;
/// Twice a real uuid.
const UUID_BYTES: usize = 72;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ancestry {
    /// A row's uuid, and hashes of the skipped lines that descend from it.
    recent: Vec<(Option<String>, Vec<u32>)>,
    /// Skipped lines that a prompt followed. A rewind returns to one of these, however long ago it was.
    turns: Vec<(Option<String>, u32)>,
}

/// FNV-1a: most lines pass through here, and the hash only has to tell a few hundred uuids apart.
fn short_hash(uuid: &str) -> u32 {
    uuid.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

impl Ancestry {
    /// The nearest row at or above `uuid`.
    pub fn resolve(&self, uuid: &str) -> Option<String> {
        self.bridge(short_hash(uuid)).cloned().unwrap_or_else(|| Some(text::name(uuid)))
    }

    fn bridge(&self, hash: u32) -> Option<&Option<String>> {
        let recent = self.recent.iter().rfind(|(_, skipped)| skipped.contains(&hash)).map(|(ancestor, _)| ancestor);
        recent.or_else(|| self.turns.iter().rfind(|(_, skipped)| *skipped == hash).map(|(ancestor, _)| ancestor))
    }

    pub fn skip(&mut self, uuid: &str, ancestor: Option<String>) {
        if ancestor.as_ref().is_some_and(|uuid| uuid.len() > UUID_BYTES) {
            return;
        }
        let known = self.recent.iter().rposition(|(known, _)| *known == ancestor);
        let mut entry = known.map_or((ancestor, Vec::new()), |at| self.recent.remove(at));
        if entry.1.len() >= LINES_PER_ANCESTOR {
            // Later lines hang from the start of a long run or from its end.
            entry.1.remove(LINES_PER_ANCESTOR / 3);
        }
        entry.1.push(short_hash(uuid));
        push_bounded(&mut self.recent, entry, RECENT_ANCESTORS);
    }

    pub fn mark_turn(&mut self, parent: &str) {
        let hash = short_hash(parent);
        if let Some(ancestor) = self.bridge(hash).cloned() {
            push_bounded(&mut self.turns, (ancestor, hash), TURNS);
        }
    }
}
