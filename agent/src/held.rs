//! Transcripts that are held back because nothing tells their project, and those that the user has let go.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use relic_proto::Harness;
use relic_proto::ids::Key;
use serde::{Deserialize, Serialize};

/// A transcript that might belong to a project that is off.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Held {
    /// For a subagent, its main session.
    pub session: String,
    pub harness: Harness,
    /// Where it started.
    pub folder: Option<String>,
    pub branch: Option<String>,
    pub file: String,
    /// When its harness will delete it, unless it is resumed first.
    pub expires: Option<Timestamp>,
}

/// The user's word that work of an unknown project may be pushed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Release {
    /// A session and its subagents, with the folder that it started in.
    Session(String, Option<String>),
    /// All that started in a folder, including prompts whose transcripts have expired.
    Folder(String),
}

/// The file of releases. Without it, what was released and is not yet pushed is held back again.
#[derive(Debug, Clone, Default)]
pub struct Releases {
    file: PathBuf,
    entries: Vec<Release>,
}

impl Releases {
    pub fn load(file: &Path) -> Self {
        let lines = fs::read_to_string(file).unwrap_or_default();
        let entries = lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        Self { file: file.to_owned(), entries }
    }

    pub fn add(&mut self, release: Release) -> io::Result<()> {
        if !self.entries.contains(&release) {
            let line = serde_json::to_string(&release)?;
            writeln!(File::options().create(true).append(true).open(&self.file)?, "{line}")?;
            self.entries.push(release);
        }
        Ok(())
    }

    pub fn has_session(&self, session: &str) -> bool {
        self.entries.iter().any(|entry| matches!(entry, Release::Session(released, _) if released == session))
    }

    pub fn has_folder(&self, cwd: &str) -> bool {
        let holds = |folder| relic_proto::names::is_within(cwd, folder);
        self.entries.iter().any(|entry| matches!(entry, Release::Folder(folder) if holds(folder)))
    }

    /// Whether a released session has made this folder known to the hub, which says nothing of its other sessions.
    pub fn has_session_in(&self, cwd: &str) -> bool {
        self.entries.iter().any(|entry| matches!(entry, Release::Session(_, Some(folder)) if folder == cwd))
    }

    /// Changes with every release.
    pub fn key(&self) -> Key {
        Key::of(&[&serde_json::to_vec(&self.entries).expect("a release is plain data")])
    }
}
