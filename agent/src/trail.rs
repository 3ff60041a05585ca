//! Where a transcript's session started, what it came from, and where it went.
//!
//! A trail holds no conversation text and does not depend on the sharing rules, so a saved one serves under any.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use relic_extract::{Extracted, Extractor};
use relic_harness::Source;
use relic_proto::ids::Key;
use relic_proto::sync::{Checkpoint, Problem};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::input::Input;

/// A smaller transcript is read again about as fast as its saved trail.
const SAVED_FROM_BYTES: u64 = 128 << 10;
/// The rows of one read are dropped, and this bounds them.
const READ_BYTES: usize = 1 << 20;

/// What the first lines of a transcript tell.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub session: String,
    pub parent: Option<String>,
    pub cwd: Option<String>,
    pub branch: Option<String>,
    pub remote: Option<String>,
}

impl Start {
    /// Unset for a file that gives no rows.
    pub fn of(source: &Source) -> io::Result<Option<Self>> {
        let (mut input, mut extractor, mut start) = (Input::of(source)?, source.extractor(), None);
        loop {
            let extracted = extractor.read(&mut input, 1, &mut |_| None)?;
            start = Self::in_read(&extracted, &extractor).or(start);
            if extracted.at_end || start.as_ref().is_some_and(|start| start.cwd.is_some()) {
                return Ok(start);
            }
        }
    }

    /// A read may hold only the rows of a subagent that shares the transcript, so the extractor is asked.
    fn in_read(extracted: &Extracted, extractor: &Extractor) -> Option<Self> {
        let carried = extractor.carried();
        Some(Self {
            session: carried.session.clone().filter(|_| !extracted.sessions.is_empty())?,
            parent: carried.parent.clone(),
            cwd: carried.first_cwd.clone(),
            branch: carried.first_branch.clone(),
            remote: extracted.remote.clone(),
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Trail {
    /// Unset while the file gives no rows.
    pub start: Option<Start>,
    /// The sessions that it was forked from.
    pub origins: Vec<String>,
    /// Each worktree that the harness made, and the folder that it was made from.
    pub worktrees: Vec<(String, String)>,
    /// The first visit to each file and folder, in order.
    pub visits: Vec<Visit>,
    pub first_time: Option<Timestamp>,
    pub latest_time: Option<Timestamp>,
    /// The first line that could not be read.
    pub damage: Option<Problem>,
    /// How far the transcript was read.
    pub end: Checkpoint,
    version: Option<Key>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Visit {
    pub path: String,
    /// Where its line begins.
    pub offset: u64,
    /// The last moment that is certain to precede it.
    pub after: Timestamp,
}

/// The folder of saved trails. Losing it costs time.
pub struct Trails(pub PathBuf);

impl Trails {
    /// Reads only what the transcript has gained since its trail was saved.
    pub fn of(&self, source: &Source) -> io::Result<Trail> {
        let file = (source.size >= SAVED_FROM_BYTES).then(|| self.0.join(identity(source).to_string()));
        let saved: Option<Trail> = file.as_deref().and_then(load);
        let saved = saved.filter(|trail| trail.end.extractor == source.adapter.profile().version);
        if let Some(trail) = saved.as_ref().filter(|trail| trail.version.is_some() && trail.version == source.version) {
            return Ok(trail.clone());
        }
        let trail = Trail::read(source, saved)?;
        if let Some(file) = file.filter(|_| !trail.end.fingerprint.is_empty()) {
            save(&file, &trail);
        }
        Ok(trail)
    }

    /// Deletes the trails of transcripts that are gone.
    pub fn keep_only(&self, sources: &[Source]) {
        let wanted: HashSet<_> = sources.iter().map(|source| self.0.join(identity(source).to_string())).collect();
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        files.filter(|file| !wanted.contains(file)).for_each(|file| drop(fs::remove_file(file)));
    }
}

impl Trail {
    fn read(source: &Source, saved: Option<Self>) -> io::Result<Self> {
        let (mut trail, mut input, mut extractor) = (Self::default(), Input::of(source)?, source.extractor());
        if let Some(saved) = saved.filter(|_| !source.layout.is_document())
            && let Ok(resumed) = source.extractor().restore(&saved.end.state)
        {
            if input.skip_to(saved.end.offset)?.as_ref() == Some(&saved.end.fingerprint) {
                (trail, extractor) = (saved, resumed);
            } else {
                input = input.again()?;
            }
        }
        let mut extractor = extractor.tracing();
        let mut seen: HashSet<_> = trail.visits.iter().map(|visit| visit.path.clone()).collect();
        while !trail.read_on(&mut extractor, &mut input, &mut seen)? {}
        // A transcript that was rewritten meanwhile gets a fingerprint that nothing fits.
        trail.end.fingerprint = input.fingerprint_at(trail.end.offset, true)?.unwrap_or_default();
        (trail.end.extractor, trail.end.state) = (source.adapter.profile().version, extractor.state());
        Ok(Self { version: source.version, ..trail })
    }

    /// Whether the input has ended.
    fn read_on(
        &mut self,
        extractor: &mut Extractor,
        input: &mut Input,
        seen: &mut HashSet<String>,
    ) -> io::Result<bool> {
        let extracted = extractor.read(input, READ_BYTES, &mut |_| None)?;
        self.start = Start::in_read(&extracted, extractor).or(self.start.take());
        self.damage = self.damage.take().or(extracted.problems.into_iter().next());
        let mut previous = self.latest_time;
        for step in extracted.trace.steps {
            let just_before = step.time.and_then(|time| time.checked_sub(SignedDuration::from_nanos(1)).ok());
            let after = previous.map_or(just_before, |previous| step.time.min(Some(previous)));
            let (offset, after) = (self.end.offset + step.offset, after.unwrap_or(Timestamp::MIN));
            let new = step.paths.into_iter().filter(|path| seen.insert(path.clone()));
            self.visits.extend(new.map(|path| Visit { path, offset, after }));
            (self.first_time, self.latest_time) = (self.first_time.or(step.time), self.latest_time.max(step.time));
            previous = step.time;
        }
        self.origins.extend(extracted.trace.origins.into_iter().chain(extractor.carried().forked_from.clone()));
        self.origins.sort();
        self.worktrees.extend(extracted.trace.worktrees);
        self.origins.dedup();
        self.worktrees.dedup();
        self.end.offset += extracted.consumed;
        Ok(extracted.at_end)
    }

    /// Where the first line that is later than `time` begins. A transcript without times may all be later.
    pub fn offset_after(&self, source: &Source, time: Timestamp) -> io::Result<Option<u64>> {
        if self.first_time.is_none_or(|first| first > time) {
            return Ok(Some(0));
        }
        if self.latest_time <= Some(time) {
            return Ok(None);
        }
        let (mut input, mut extractor, mut offset) = (Input::of(source)?, source.extractor().tracing(), 0);
        loop {
            let extracted = extractor.read(&mut input, READ_BYTES, &mut |_| None)?;
            let later = extracted.trace.steps.iter().find(|step| step.time > Some(time));
            if later.is_some() || extracted.at_end {
                return Ok(later.map(|step| offset + step.offset));
            }
            offset += extracted.consumed;
        }
    }
}

/// Equal for one transcript in any scan, whatever name that gave it.
pub fn identity(source: &Source) -> Key {
    let session = source.session.as_ref().map_or("", |session| &session.id);
    Key::of(&[&source.path_key.0.to_le_bytes(), session.as_bytes()])
}

/// Unset for a missing or damaged file.
pub fn load<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

/// The file appears whole, because a hook's pass may run beside another.
pub fn save(file: &Path, value: &impl Serialize) {
    let folder = file.parent().unwrap_or(file);
    let write = || -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
        temporary.write_all(&serde_json::to_vec(value)?)?;
        Ok(temporary.persist(file).map(drop)?)
    };
    if let Err(error) = write() {
        tracing::warn!("cannot write {}: {error}", file.display());
    }
}

#[cfg(test)]
mod tests {
    use relic_harness::Layout;
    use relic_harness::claude::Claude;
    use serde_json::json;

    use super::*;

    fn line(second: u32, cwd: &str) -> String {
        let (time, message) = (format!("2026-01-01T00:00:{second:02}Z"), json!({"content": "word ".repeat(30_000)}));
        format!("{}\n", json!({"type": "user", "uuid": time, "timestamp": time, "cwd": cwd, "message": message}))
    }

    #[test]
    fn a_saved_trail_follows_appends_and_rewrites() {
        let folder = tempfile::tempdir().unwrap();
        let (trails, path) = (Trails(folder.path().join("trails")), folder.path().join("s.jsonl"));
        for (folders, visited) in [("/a", "/a"), ("/a /a /b /a", "/a /b"), ("/c /a /a /a /d", "/c /a /d")] {
            fs::write(&path, (0..).zip(folders.split(' ')).map(|(at, cwd)| line(at, cwd)).collect::<String>()).unwrap();
            let source = Source::new(&Claude, path.clone(), Layout::Session, &path.metadata().unwrap());
            let trail = trails.of(&source).unwrap();
            assert_eq!(trail.visits.iter().map(|visit| &*visit.path).collect::<Vec<_>>().join(" "), visited);
            assert_eq!(trail, Trail::read(&source, None).unwrap());
            assert_eq!(fs::read_dir(&trails.0).unwrap().count(), 1);
        }
        trails.keep_only(&[]);
        assert_eq!(fs::read_dir(&trails.0).unwrap().count(), 0);
    }
}
