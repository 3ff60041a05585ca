//! The settings in Codex's `config.toml` that decide what it loads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::git::Checkout;
use crate::text::line_at;
use crate::{Environment, ReadError, disk, read_text};

const DEFAULT_MAX_BYTES: u64 = 32 * 1024;

pub struct CodexConfig {
    /// The nearest folder with a root marker, else the working folder.
    pub root: PathBuf,
    pub max_bytes: u64,
    pub fallbacks: Vec<String>,
    pub uses_memories: bool,
    /// In Codex's home.
    pub memories_folder: &'static str,
    /// The user has said so, which is more than not having trusted the project yet.
    pub is_distrusted: bool,
    /// Files that could not be read, and why.
    pub problems: Vec<(PathBuf, String)>,
    /// The project's own config files, where the user has not trusted it.
    pub untrusted: Vec<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfigFile {
    project_root_markers: Option<Vec<String>>,
    project_doc_max_bytes: Option<u64>,
    project_doc_fallback_filenames: Option<Vec<String>>,
    features: toml::Table,
    memories: toml::Table,
    projects: BTreeMap<PathBuf, toml::Table>,
}

impl CodexConfig {
    pub fn load(env: &Environment, dir: &Path) -> Self {
        Self::read(env, dir, false)
    }

    pub fn load_as_trusted(env: &Environment, dir: &Path) -> Self {
        Self::read(env, dir, true)
    }

    fn read(env: &Environment, dir: &Path, assumes_trust: bool) -> Self {
        let mut problems = Vec::new();
        let mut read = |path: &Path| {
            read_file(path).unwrap_or_else(|cause| {
                problems.push((path.to_owned(), format!("its settings are not applied: {cause}")));
                ConfigFile::default()
            })
        };
        let users_path = env.codex.join("config.toml");
        let users = read(&users_path);
        let markers = users.project_root_markers.clone().unwrap_or_else(|| vec![".git".to_owned()]);
        let is_root = |folder: &&Path| markers.iter().any(|marker| folder.join(marker).exists());
        let root = env.upwards(dir).find(is_root).unwrap_or(dir);

        let checkout = Checkout::around(env, dir);
        let mut folders = [dir, root].into_iter().chain(checkout.iter().map(Checkout::main_root));
        let trust = folders.find_map(|folder| users.projects.get(folder)?.get("trust_level")?.as_str());
        let is_trusted = assumes_trust || trust == Some("trusted");
        let is_distrusted = !assumes_trust && trust == Some("untrusted");
        let own = disk::down(root, dir).into_iter().map(|folder| folder.join(".codex/config.toml"));
        let own = own.filter(|path| path.exists() && disk::real(path) != disk::real(&users_path));
        let (trusted, untrusted): (Vec<_>, Vec<_>) = own.partition(|_| is_trusted);

        let layers: Vec<_> = trusted.iter().rev().map(|path| read(path)).chain([users]).collect();
        let has_memories = layers.iter().find_map(|file| file.features.get("memories")?.as_bool());
        let uses_memories = layers.iter().find_map(|file| file.memories.get("use_memories")?.as_bool());
        let memories_version = layers.iter().find_map(|file| file.memories.get("version")?.as_str());
        let mut fallbacks =
            layers.iter().find_map(|file| file.project_doc_fallback_filenames.clone()).unwrap_or_default();
        fallbacks.retain(|name| !name.trim().is_empty());
        Self {
            root: root.to_owned(),
            max_bytes: layers.iter().find_map(|file| file.project_doc_max_bytes).unwrap_or(DEFAULT_MAX_BYTES),
            fallbacks,
            uses_memories: has_memories == Some(true) && uses_memories != Some(false),
            memories_folder: if memories_version == Some("v2") { "memories_v2" } else { "memories" },
            is_distrusted,
            problems,
            untrusted,
        }
    }
}

/// The error leaves out the line's text, which may hold a credential.
fn read_file(path: &Path) -> Result<ConfigFile, String> {
    let text = match read_text(path) {
        Err(ReadError::Missing) => String::new(),
        read => read.map_err(|error| error.to_string())?,
    };
    toml::from_str(&text).map_err(|error| {
        let line = line_at(&text, error.span().map_or(0, |span| span.start));
        format!("{} at line {line}", error.message().trim())
    })
}
