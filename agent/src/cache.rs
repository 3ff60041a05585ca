//! Which files the hub already holds in full. Losing this costs time, never data.
//!
//! The file is a checksum, a line of JSON, then four little-endian `u64` for each source. While anything is off, a
//! source has a second stamp, which says under which rules it was last judged.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use relic_harness::{Layout, Source};
use relic_proto::ids::Key;
use relic_proto::sync::Welcome;
use serde::{Deserialize, Serialize};

use crate::held::Held;
use crate::ledger::Ledger;
use crate::log_mark::LastMark;

const STAMP_WORDS: usize = 4;
/// Changing this makes every saved stamp stale.
const FORMAT: [u8; 2] = [1, 0];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stamp {
    version: Key,
    pub path_key: Key,
    /// For a database, the number of its sessions.
    pub size: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Header {
    /// A hash of the hub, user and machine that the stamps are about.
    subject: Key,
    receipt: u64,
    #[serde(default, rename = "witness")]
    last_mark: LastMark,
    /// A hash of the last list of problems that the hub was given.
    reported: Option<Key>,
    /// The path keys of files that share their name with another.
    suffixed: BTreeSet<Key>,
    /// A hash of what was off in the last pass.
    off: Option<Key>,
    /// Rules may come back to what they were, after passes that reopened sessions, so a verdict is tied to this count.
    #[serde(default)]
    rule_changes: u64,
    /// A hash of the config's globs, when the hub was last told what they fit.
    withheld: Option<Key>,
    #[serde(default = "Ledger::before_memory")]
    memory: Ledger,
    /// By the key of the source's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    held: BTreeMap<Key, Held>,
    /// The sessions that were pushed as part of the dotfiles around them have been looked at again.
    #[serde(default)]
    regrouped: bool,
}

#[derive(Debug, Default)]
pub struct Cache {
    header: Header,
    /// Each source's stamp, by the hash of its name.
    stamps: HashMap<Key, Stamp>,
    is_changed: bool,
}

impl Cache {
    /// A missing or damaged file gives an empty cache.
    pub fn load(path: &Path) -> Self {
        std::fs::read(path).ok().and_then(|bytes| Self::decode(&bytes)).unwrap_or_default()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (checksum, body) = bytes.split_first_chunk::<{ blake3::OUT_LEN }>()?;
        if blake3::hash(body) != *checksum {
            return None;
        }
        let (header, stamps) = body.split_at(memchr::memchr(b'\n', body)? + 1);
        let stamps = stamps.as_chunks::<8>().0.as_chunks::<STAMP_WORDS>().0.iter().map(|words| {
            let [name, version, path_key, size] = words.map(u64::from_le_bytes);
            (Key(name), Stamp { version: Key(version), path_key: Key(path_key), size })
        });
        Some(Self { header: serde_json::from_slice(header).ok()?, stamps: stamps.collect(), is_changed: false })
    }

    /// The bytes to save, if anything changed since the last call.
    pub fn take_changes(&mut self) -> Option<Vec<u8>> {
        if !std::mem::take(&mut self.is_changed) {
            return None;
        }
        let mut body = serde_json::to_vec(&self.header).ok()?;
        body.push(b'\n');
        for (name, stamp) in &self.stamps {
            body.extend([name.0, stamp.version.0, stamp.path_key.0, stamp.size].map(u64::to_le_bytes).as_flattened());
        }
        Some([blake3::hash(&body).as_bytes(), &body[..]].concat())
    }

    /// Distrusts the stamps unless they are about this hub as it now is.
    pub fn meet(&mut self, welcome: &Welcome, machine_id: &str) {
        let subject = Key::of(&[welcome.hub_id.as_bytes(), welcome.user.as_bytes(), machine_id.as_bytes(), &FORMAT]);
        if subject != self.header.subject {
            self.header.subject = subject;
            self.distrust();
        }
        // The hub is ahead when this agent's state was lost, or a hook has pushed beside another pass.
        self.header.memory.lacks_folders |= welcome.receipt > self.header.receipt;
        self.note_receipt(welcome.receipt);
    }

    /// Records the hub's receipt. A lower one than before means that the hub was restored from a backup.
    pub fn note_receipt(&mut self, receipt: u64) {
        if receipt < self.header.receipt {
            self.distrust();
        }
        self.is_changed |= receipt != self.header.receipt;
        self.header.receipt = receipt;
    }

    pub fn last_mark(&self) -> LastMark {
        self.header.last_mark.clone()
    }

    /// Call it when the hub's log has lost the last mark, which means that the hub was restored from a backup.
    pub fn note_restore(&mut self) {
        self.header.last_mark.reset();
        self.distrust();
    }

    /// Marks every source as not pushed. Path keys stay, since they decide which like-named file keeps the name.
    fn distrust(&mut self) {
        self.stamps.values_mut().for_each(|stamp| *stamp = Stamp { version: Key::default(), size: 0, ..*stamp });
        (self.header.reported, self.header.withheld) = (None, None);
        self.header.memory.distrust();
        self.is_changed = true;
    }

    pub fn stamp(&self, name: &str) -> Option<Stamp> {
        self.stamps.get(&key(name)).copied()
    }

    /// Whether the hub holds all of the file that may leave the machine, and knows what to keep private.
    pub fn is_pushed(&self, source: &Source) -> bool {
        match self.header.off {
            Some(_) => self.has_stamp(judged(key(&source.name)), source, self.off_version(source)),
            None => self.is_whole(source),
        }
    }

    /// Whether the hub holds all of the file.
    pub fn is_whole(&self, source: &Source) -> bool {
        self.has_stamp(key(&source.name), source, source.version)
    }

    fn has_stamp(&self, key: Key, source: &Source, version: Option<Key>) -> bool {
        self.stamps.get(&key).is_some_and(|stamp| Some(stamp.version) == version && stamp.path_key == source.path_key)
    }

    /// The version in the second stamp. It changes with the rules, so the file is then judged again.
    fn off_version(&self, source: &Source) -> Option<Key> {
        let (version, off) = source.version.zip(self.header.off)?;
        Some(Key::of(&[&version.0.to_le_bytes(), &off.0.to_le_bytes(), &self.header.rule_changes.to_le_bytes()]))
    }

    /// A guess at how much of a file that is not pushed will have to be read.
    pub fn new_bytes(&self, source: &Source) -> u64 {
        source.size.checked_sub(self.stamp(&source.name).map_or(0, |stamp| stamp.size)).unwrap_or(source.size)
    }

    /// Notes that the hub holds all that the file held when it was scanned.
    pub fn record(&mut self, source: &Source) {
        self.record_as(source, source.version, self.off_version(source));
    }

    /// Notes that the hub holds all of the file that may leave the machine.
    pub fn record_off(&mut self, source: &Source) {
        self.record_as(source, None, self.off_version(source));
    }

    /// Notes that the file is held back because its project is unknown.
    pub fn record_held(&mut self, source: &Source, held: Held) {
        self.record_off(source);
        self.header.held.insert(key(&source.name), held);
        self.is_changed = true;
    }

    /// Those that their harness has yet to delete, soonest to expire first.
    pub fn held(&self) -> Vec<Held> {
        let mut held: Vec<_> = self.header.held.values().filter(|it| Path::new(&it.file).exists()).cloned().collect();
        held.sort_by_cached_key(|held| (held.expires.is_none(), held.expires, held.session.clone(), held.file.clone()));
        held
    }

    fn record_as(&mut self, source: &Source, whole: Option<Key>, judged_as: Option<Key>) {
        let name = key(&source.name);
        let second = self.header.off.map(|_| (judged(name), judged_as));
        for (key, version) in [(name, whole)].into_iter().chain(second) {
            let stamp = Stamp { version: version.unwrap_or_default(), path_key: source.path_key, size: source.size };
            self.is_changed |= self.stamps.insert(key, stamp) != Some(stamp);
        }
        self.is_changed |= self.header.held.remove(&name).is_some();
    }

    /// Notes how many sessions a database has, and whether the hub holds all of them that may leave the machine.
    pub fn record_database(&mut self, database: &Source, sessions: &[Source]) {
        let whole = database.version.filter(|_| sessions.iter().all(|session| self.is_whole(session)));
        let judged_as = self.off_version(database).filter(|_| sessions.iter().all(|session| self.is_pushed(session)));
        self.record_as(&Source { size: sessions.len() as u64, ..database.clone() }, whole, judged_as);
    }

    pub fn sessions_in(&self, database: &Source) -> u64 {
        self.stamp(&database.name).map_or(0, |stamp| stamp.size)
    }

    /// Forgets files that are gone, once they are many enough to be worth a write. Databases are yet to be listed.
    pub fn prune(&mut self, sources: &[Source]) {
        let databases = || sources.iter().filter(|source| source.layout == Layout::Database);
        let expected = sources.len() + databases().map(|database| self.sessions_in(database) as usize).sum::<usize>();
        let expected = if self.header.off.is_some() { 2 * expected } else { expected };
        let before = self.stamps.len();
        if before > expected + expected / 8 {
            let present: HashSet<Key> = sources.iter().map(|source| key(&source.name)).collect();
            let databases: HashSet<Key> = databases().map(|database| database.path_key).collect();
            let is_judged = |name: &Key| self.header.off.is_some() && present.contains(&judged(*name));
            self.stamps
                .retain(|name, stamp| present.contains(name) || is_judged(name) || databases.contains(&stamp.path_key));
            self.header.held.retain(|name, _| self.stamps.contains_key(name));
            self.is_changed |= self.stamps.len() < before;
        }
    }

    pub fn is_suffixed(&self, source: &Source) -> bool {
        !self.header.suffixed.is_empty() && self.header.suffixed.contains(&source.path_key)
    }

    pub fn set_suffixed(&mut self, path_keys: BTreeSet<Key>) {
        self.is_changed |= path_keys != self.header.suffixed;
        self.header.suffixed = path_keys;
    }

    pub fn set_off(&mut self, off: Option<Key>) {
        if std::mem::replace(&mut self.header.off, off) == off {
            return;
        }
        self.header.rule_changes += 1;
        self.header.held.retain(|_, _| off.is_some());
        self.is_changed = true;
    }

    /// The first time, has every transcript looked at again if `is_needed` says so.
    pub fn regroup_once(&mut self, is_needed: impl FnOnce() -> bool) {
        if !std::mem::replace(&mut self.header.regrouped, true) {
            self.is_changed = true;
            if is_needed() {
                self.distrust();
            }
        }
    }

    pub fn withheld(&self) -> Option<Key> {
        self.header.withheld
    }

    pub fn set_withheld(&mut self, globs: Option<Key>) {
        self.is_changed |= std::mem::replace(&mut self.header.withheld, globs) != globs;
    }

    pub fn memory(&self) -> &Ledger {
        &self.header.memory
    }

    pub fn memory_mut(&mut self) -> &mut Ledger {
        self.is_changed = true;
        &mut self.header.memory
    }

    pub fn learn_folders(&mut self, working_folders: Vec<String>) {
        for folder in working_folders {
            self.is_changed |= self.header.memory.learn(folder);
        }
    }

    pub fn reported(&self) -> Option<Key> {
        self.header.reported
    }

    pub fn set_reported(&mut self, problems: Key) {
        self.header.reported = Some(problems);
        self.is_changed = true;
    }
}

fn key(name: &str) -> Key {
    Key::of(&[name.as_bytes()])
}

/// Turns the key of a source's first stamp into that of its second, and back.
fn judged(name: Key) -> Key {
    Key(!name.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn welcome(hub_id: &str, user: &str, receipt: u64) -> Welcome {
        Welcome { hub_id: hub_id.into(), user: user.into(), receipt, ..Welcome::default() }
    }

    fn saved() -> (Vec<u8>, Source) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut source = Source::new(
            &relic_harness::claude::Claude,
            file.path().into(),
            Layout::Session,
            &file.as_file().metadata().unwrap(),
        );
        source.version = Some(Key(1));
        let mut cache = Cache::default();
        cache.meet(&welcome("hub", "ada", 5), "m");
        cache.record(&source);
        (cache.take_changes().unwrap(), source)
    }

    #[test]
    fn stamps_hold_only_for_the_same_hub_user_and_machine_and_no_restore() {
        let (bytes, source) = saved();
        for (welcome, machine, holds) in [
            (welcome("hub", "ada", 5), "m", true),
            (welcome("hub", "ada", 6), "m", true),
            (welcome("hub", "ada", 4), "m", false),
            (welcome("other", "ada", 5), "m", false),
            (welcome("hub", "bob", 5), "m", false),
            (welcome("hub", "ada", 5), "n", false),
        ] {
            let mut cache = Cache::decode(&bytes).unwrap();
            cache.meet(&welcome, machine);
            assert_eq!(cache.is_pushed(&source), holds, "{welcome:?} {machine}");
        }
    }

    #[test]
    fn a_pass_with_nothing_new_writes_nothing() {
        let (bytes, source) = saved();
        let mut cache = Cache::decode(&bytes).unwrap();
        cache.meet(&welcome("hub", "ada", 5), "m");
        cache.record(&source);
        assert_eq!(cache.take_changes(), None);
    }

    #[test]
    fn any_damage_is_noticed() {
        let (bytes, _) = saved();
        for position in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[position] ^= 1;
            assert!(Cache::decode(&flipped).is_none() && Cache::decode(&bytes[..position]).is_none());
        }
    }
}
