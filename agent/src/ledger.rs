//! What the cache keeps of memory files: where to look, and what the hub was last told.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use jiff::Timestamp;
use relic_harness::version;
use relic_proto::Harness;
use relic_proto::ids::Key;
use relic_proto::memory::MemoryScope;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// The working folders of this machine's sessions.
    pub folders: BTreeSet<String>,
    /// The hub has sessions of this machine whose folders are missing from `folders`.
    pub lacks_folders: bool,
    /// Each place's record, by the place's name.
    pub records: BTreeMap<String, Record>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// While the watched paths give this [`signature`], the place holds nothing new.
    pub signature: Option<Key>,
    pub watched: BTreeSet<String>,
    /// Each file that was sent, with a hash of its last content or of its deletion.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<(Name, Key)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
    /// Whether the place is auto memory whose project was not found.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_orphan: bool,
    /// For a worktree, the checkout that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub main_checkout: Option<String>,
}

/// The fields that identify a memory file on the hub.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Name {
    pub harness: Harness,
    pub scope: MemoryScope,
    pub folder: String,
    pub path: String,
}

impl Ledger {
    /// The ledger for a cache that an agent wrote before it collected memory files.
    pub fn before_memory() -> Self {
        Self { lacks_folders: true, ..Self::default() }
    }

    /// Adds a working folder, and returns whether it is new.
    pub fn learn(&mut self, folder: String) -> bool {
        let is_new = self.folders.insert(folder);
        if is_new {
            self.records.values_mut().filter(|record| record.is_orphan).for_each(|record| record.signature = None);
        }
        is_new
    }

    /// Marks every file as not sent. The names stay, so that a restored hub is told of deletions again too.
    pub fn distrust(&mut self) {
        for record in self.records.values_mut() {
            record.signature = None;
            record.files.iter_mut().for_each(|(_, sent)| *sent = Key::default());
        }
    }
}

/// A hash that changes when a watched path changes, appears or goes. `None` if one may have changed after `since`.
pub fn signature(salt: Key, watched: &BTreeSet<String>, since: Timestamp) -> Option<Key> {
    let version = |path: &String| match fs::metadata(Path::new(path)) {
        Ok(metadata) => version::settled_by(&metadata, since),
        Err(_) => Some(Key::default()),
    };
    let versions: Vec<_> = watched.iter().map(|path| Some(version(path)?.0.to_le_bytes())).collect::<Option<_>>()?;
    Some(Key::of(&[&salt.0.to_le_bytes(), versions.as_flattened()]))
}
