//! The agent's own files: the machine's id, the lock and the cache.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use relic_proto::ids::Key;
use relic_proto::sync::Machine;

use crate::AgentConfig;
use crate::cache::Cache;

const ID_BYTES: usize = 16;

#[derive(Debug, Clone)]
pub struct State {
    folder: PathBuf,
    /// Each import has its own cache and lock.
    import_id: Option<String>,
    is_read_only: bool,
}

impl State {
    pub fn of(config: &AgentConfig, import: bool) -> Self {
        // The id follows from the name, so that a copy imported again, from anywhere, continues the same sources.
        let import_id = import.then(|| format!("import-{}", Key::of(&[config.machine_name.as_bytes()])));
        Self { folder: config.state_dir.clone(), import_id, is_read_only: false }
    }

    pub fn cache_path(&self) -> PathBuf {
        self.path("cache")
    }

    pub fn off_folders_path(&self) -> PathBuf {
        self.folder.join("held-folders.jsonl")
    }

    pub fn releases_path(&self) -> PathBuf {
        self.folder.join("released.jsonl")
    }

    pub fn trails_path(&self) -> PathBuf {
        self.path("trails")
    }

    pub fn off_sessions_path(&self) -> PathBuf {
        self.path("off-sessions")
    }

    pub fn accepted_path(&self) -> PathBuf {
        self.folder.join("accepted-stores")
    }

    pub fn lease_path(&self) -> PathBuf {
        self.folder.join("lease")
    }

    pub fn replace_id(&self) -> io::Result<String> {
        make_id(&self.id_path())
    }

    pub fn has_pushed(&self) -> bool {
        self.id_path().exists()
    }

    /// Replaces one of the agent's files.
    pub fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        write_atomically(path, bytes)
    }

    fn path(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.import_id.as_deref().unwrap_or("push")))
    }

    /// The lock lasts until the file is dropped. `None` when another pass holds it.
    pub fn try_lock(&self) -> anyhow::Result<Option<File>> {
        let path = self.path("lock");
        let attempt = || -> io::Result<Option<File>> {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            let file = File::options().create(true).append(true).open(&path)?;
            match file.try_lock() {
                Ok(()) => Ok(Some(file)),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        attempt().with_context(|| format!("cannot lock {}", path.display()))
    }

    /// The state of a pass that runs beside the one with the lock, and so saves nothing. `None` until that one has
    /// made the machine's id.
    pub fn read_only(&self) -> Option<Self> {
        self.id_path().exists().then(|| Self { is_read_only: true, ..self.clone() })
    }

    fn id_path(&self) -> PathBuf {
        self.folder.join("machine-id")
    }

    /// This machine's id and name. Call it under the lock, because the first call makes the id.
    pub fn machine(&self, name: &str) -> anyhow::Result<Machine> {
        let id = match &self.import_id {
            Some(id) => id.clone(),
            None => {
                let path = self.id_path();
                read_or_make_id(&path)
                    .with_context(|| format!("cannot keep this machine's id in {}", path.display()))?
            }
        };
        Ok(Machine { id, name: name.to_owned(), import: self.import_id.is_some() })
    }

    /// A cache that cannot be saved only costs time, so that is no failure.
    pub async fn save(&self, cache: &mut Cache) {
        let Some(bytes) = cache.take_changes().filter(|_| !self.is_read_only) else { return };
        let path = self.cache_path();
        let written = tokio::task::spawn_blocking(move || write_atomically(&path, &bytes)).await;
        if let Err(error) = written.unwrap_or_else(|error| Err(error.into())) {
            tracing::warn!("cannot save {}, so the next push will be slower: {error}", self.cache_path().display());
        }
    }
}

/// A damaged id is replaced. The hub then sees a new machine, whose files add no rows.
fn read_or_make_id(path: &Path) -> io::Result<String> {
    let mut id = [0; ID_BYTES];
    match fs::read(path) {
        Ok(digits) if hex::decode_to_slice(digits.trim_ascii(), &mut id).is_ok() => return Ok(hex::encode(id)),
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    make_id(path)
}

fn make_id(path: &Path) -> io::Result<String> {
    let mut id = [0; ID_BYTES];
    getrandom::fill(&mut id).map_err(|error| io::Error::other(error.to_string()))?;
    write_atomically(path, format!("{}\n", hex::encode(id)).as_bytes())?;
    Ok(hex::encode(id))
}

/// The lock makes one temporary name enough, so crashes leave no growing litter.
fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let temporary = path.with_extension("new");
    let mut file = File::create(&temporary)?;
    file.write_all(bytes)?;
    file.sync_data()?;
    fs::rename(temporary, path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_pass_at_a_time_holds_the_lock_and_the_id_lasts() {
        let folder = tempfile::tempdir().unwrap();
        let state = State { folder: folder.path().join("state"), import_id: None, is_read_only: false };
        let lock = state.try_lock().unwrap().unwrap();
        assert!(state.try_lock().unwrap().is_none());
        let first = state.machine("laptop").unwrap().id;
        assert_eq!(state.machine("renamed").unwrap().id, first);
        fs::write(state.folder.join("machine-id"), "damaged").unwrap();
        assert_ne!(state.machine("laptop").unwrap().id, first);
        drop(lock);
        assert!(state.try_lock().unwrap().is_some());
    }
}
