//! One transcript, as a scan sees it: a file, or a session in a database.

use std::borrow::Cow;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use relic_extract::output::Carried;
use relic_extract::{Extractor, text};
use relic_proto::Harness;
use relic_proto::ids::Key;

use crate::{Adapter, StoredSession, database, version};

pub const PACKED_SUFFIX: &str = ".zst";
/// A session that changed this recently may change again under the same time.
const COARSEST_CLOCK: SignedDuration = SignedDuration::from_secs(2);

/// What a file holds. It is appended JSON lines unless it says otherwise.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    Session,
    Subagent,
    /// A subagent whose path doesn't name its parent.
    FlatSubagent,
    /// The prompts of many sessions.
    History,
    /// A Codex session.
    Rollout,
    /// A Codex session as a [`Self::Document`].
    LegacyRollout,
    /// A session as one JSON object, which is rewritten whole.
    Document,
    /// Many sessions, each of which becomes a source of its own.
    Database,
}

impl Layout {
    pub fn is_document(self) -> bool {
        matches!(self, Self::Document | Self::LegacyRollout)
    }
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
    pub adapter: &'static dyn Adapter,
    /// Set for a session in a database.
    pub session: Option<Arc<StoredSession>>,
    /// The user named the file, so its name need not follow the harness's rules.
    pub is_sniffed: bool,
    /// A hash of the path, equal for a `.zst` file and its plain twin.
    pub path_key: Key,
    /// Device and inode, equal for two links to one file.
    pub identity: (u64, u64),
    /// Changes when the transcript or its sidecar does. `None` when it is too fresh for its times to tell.
    pub version: Option<Key>,
}

impl Source {
    pub fn new(adapter: &'static dyn Adapter, path: PathBuf, layout: Layout, metadata: &Metadata) -> Self {
        let spelled = path.as_os_str().as_bytes();
        let mut source = Self {
            name: String::new(),
            path_key: Key::of(&[spelled.strip_suffix(PACKED_SUFFIX.as_bytes()).unwrap_or(spelled)]),
            path,
            layout,
            size: metadata.len(),
            modified: version::modified(metadata),
            adapter,
            session: None,
            is_sniffed: false,
            identity: (metadata.dev(), metadata.ino()),
            version: version::settled(metadata),
        };
        source.name = [source.harness().as_str(), &adapter.source_name(&source)].join("/");
        if layout == Layout::Database {
            source.depend_on(database::log_version(&source.path));
        }
        // The caches of released agents hold the first extractor's stamps without its number.
        if adapter.profile().version > 1 {
            source.depend_on(Some(Key(adapter.profile().version.into())));
        }
        source
    }

    /// The source of one session in this database.
    pub fn of_session(&self, session: StoredSession) -> Self {
        let StoredSession { id, modified, size, revision, title, cwd, parent, .. } = &session;
        let facts = format!("{:?}", (self.adapter.profile().version, modified, size, revision, title, cwd, parent));
        let is_settled = Timestamp::now().duration_since(*modified).abs() > COARSEST_CLOCK;
        Self {
            name: format!("{}/{id}", self.name),
            size: (*size).max(1),
            modified: *modified,
            version: is_settled.then(|| Key::of(&[facts.as_bytes()])),
            session: Some(Arc::new(session)),
            ..self.clone()
        }
    }

    /// The session to ask [`Adapter::records`] for. Unset for a file that is read as it is.
    pub fn records_id(&self) -> Option<String> {
        let assembled = || self.adapter.assembles(self).then(|| self.stem().into_owned());
        self.session.as_ref().map(|session| session.id.clone()).or_else(assembled)
    }

    pub fn harness(&self) -> Harness {
        self.adapter.profile().name
    }

    pub fn is_packed(&self) -> bool {
        self.path.as_os_str().as_bytes().ends_with(PACKED_SUFFIX.as_bytes())
    }

    pub fn is_subagent(&self) -> bool {
        matches!(self.layout, Layout::Subagent | Layout::FlatSubagent)
            || self.session.as_ref().is_some_and(|session| session.parent.is_some())
    }

    /// Makes the version depend on another's too. With `None`, the source is looked at in every pass.
    pub fn depend_on(&mut self, other: Option<Key>) {
        let both = self.version.zip(other);
        self.version = both.map(|(own, other)| Key::of(&[&own.0.to_le_bytes(), &other.0.to_le_bytes()]));
    }

    /// The file's name without its extension, and without `.zst`.
    pub fn stem(&self) -> Cow<'_, str> {
        let name = self.path.file_name().unwrap_or_default().as_bytes();
        let name = name.strip_suffix(PACKED_SUFFIX.as_bytes()).unwrap_or(name);
        String::from_utf8_lossy(&name[..name.iter().rposition(|byte| *byte == b'.').unwrap_or(name.len())])
    }

    /// An extractor that stands at the transcript's start.
    pub fn extractor(&self) -> Extractor {
        let mut carried = Carried::default();
        if let Some(session) = &self.session {
            carried.name_session(Some(text::name(&session.id)));
            carried.parent = session.parent.as_deref().map(text::name);
            carried.enter(session.cwd.as_deref());
        }
        let parser = self.adapter.parser(self, &mut carried);
        Extractor::with(parser, carried, self.adapter.profile().version, self.layout.is_document(), self.modified)
    }
}
