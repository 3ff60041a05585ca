//! One transcript file, as a scan sees it.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use relic_extract::Format;
use relic_proto::Harness;
use relic_proto::ids::Key;

pub const PACKED_SUFFIX: &str = ".zst";
pub const SUBAGENTS_FOLDER: &str = "subagents";
pub const AGENT_PREFIX: &str = "agent-";

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// `projects/FOLDER/SESSION.jsonl`
    Session,
    /// `projects/FOLDER/SESSION/subagents/**/agent-ID.jsonl`
    Subagent,
    /// `projects/FOLDER/agent-ID.jsonl`
    FlatSubagent,
    History,
    Rollout,
    /// A Codex session as one JSON document.
    LegacyRollout,
}

#[derive(Debug, Clone)]
pub struct Source {
    /// Names the transcript on this machine, wherever its file lies.
    pub name: String,
    pub path: PathBuf,
    pub layout: Layout,
    /// On disk, so compressed for a `.zst` file.
    pub size: u64,
    pub modified: Timestamp,
    /// Where the file lies. A `.zst` file and its plain twin have one place.
    pub(crate) place: Key,
    /// Device and inode: equal for two links to one file.
    pub(crate) identity: (u64, u64),
    /// Changes when the file or its sidecar does. `None` when the file is too fresh for its times to tell.
    pub(crate) version: Option<Key>,
}

impl Source {
    pub(crate) fn new(path: PathBuf, layout: Layout, metadata: &Metadata) -> Self {
        let spelled = path.as_os_str().as_bytes();
        let mut source = Self {
            name: String::new(),
            place: Key::of(&[spelled.strip_suffix(PACKED_SUFFIX.as_bytes()).unwrap_or(spelled)]),
            path,
            layout,
            size: metadata.len(),
            modified: time(metadata.mtime(), metadata.mtime_nsec()),
            identity: (metadata.dev(), metadata.ino()),
            version: settled_version(metadata),
        };
        let stem = source.stem();
        source.name = match (layout, source.session_folder().and_then(Path::file_name)) {
            (Layout::Subagent, Some(session)) => ["claude", &session.to_string_lossy(), &stem].join("/"),
            _ => [source.harness().as_str(), &stem].join("/"),
        };
        source
    }

    pub fn harness(&self) -> Harness {
        match self.layout {
            Layout::Rollout | Layout::LegacyRollout => Harness::Codex,
            _ => Harness::Claude,
        }
    }

    pub fn is_packed(&self) -> bool {
        self.path.as_os_str().as_bytes().ends_with(PACKED_SUFFIX.as_bytes())
    }

    /// Makes the version depend on a sidecar's too.
    pub(crate) fn depend_on(&mut self, sidecar: Option<Key>) {
        let both = self.version.zip(sidecar);
        self.version = both.map(|(own, sidecar)| Key::of(&[&own.0.to_le_bytes(), &sidecar.0.to_le_bytes()]));
    }

    pub(crate) fn stem(&self) -> Cow<'_, str> {
        let name = self.path.file_name().unwrap_or_default().as_bytes();
        let name = name.strip_suffix(PACKED_SUFFIX.as_bytes()).unwrap_or(name);
        let stem = name.strip_suffix(b".jsonl").or_else(|| name.strip_suffix(b".json")).unwrap_or(name);
        OsStr::from_bytes(stem).to_string_lossy()
    }

    /// For a subagent, the folder of its main session.
    pub(crate) fn session_folder(&self) -> Option<&Path> {
        if self.layout != Layout::Subagent {
            return None;
        }
        self.path.ancestors().find(|folder| folder.ends_with(SUBAGENTS_FOLDER))?.parent()
    }

    pub(crate) fn format(&self) -> Format {
        let stem = self.stem().into_owned();
        match self.layout {
            Layout::Session => Format::ClaudeTranscript { session: Some(stem), agent: None },
            Layout::Subagent | Layout::FlatSubagent => Format::ClaudeTranscript {
                session: self.session_folder().and_then(Path::file_name).map(|name| name.to_string_lossy().into()),
                agent: Some(stem.strip_prefix(AGENT_PREFIX).unwrap_or(&stem).to_owned()),
            },
            Layout::History => Format::ClaudeHistory,
            Layout::Rollout => Format::CodexRollout { file_stem: stem },
            Layout::LegacyRollout => Format::CodexLegacyJson { file_stem: stem },
        }
    }
}

/// Changes with every write, even one that puts the old modification time back.
pub fn version(metadata: &Metadata) -> Key {
    let times =
        [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()].map(i64::to_le_bytes);
    Key::of(&[times.as_flattened(), &metadata.len().to_le_bytes(), &metadata.ino().to_le_bytes()])
}

/// The [`version`], unless the file system's clock is coarse enough for another write to get the same times.
pub fn settled_version(metadata: &Metadata) -> Option<Key> {
    version_settled_by(metadata, Timestamp::now())
}

/// The same for a file that was looked at from `then` on.
pub fn version_settled_by(metadata: &Metadata, then: Timestamp) -> Option<Key> {
    let tick = if metadata.ctime_nsec() == 0 { SignedDuration::from_secs(2) } else { SignedDuration::from_millis(20) };
    let changed = time(metadata.ctime(), metadata.ctime_nsec());
    (then.duration_since(changed) > tick || changed.duration_since(Timestamp::now()) > tick).then(|| version(metadata))
}

fn time(seconds: i64, nanoseconds: i64) -> Timestamp {
    Timestamp::new(seconds, nanoseconds.try_into().unwrap_or(0)).unwrap_or_default()
}
