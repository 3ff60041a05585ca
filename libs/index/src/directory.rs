//! The index's folder, with the two checks that tantivy lacks: a checksum on `meta.json`, and one on what a merge read.

use std::io;
use std::path::Path;
use std::sync::Arc;

use relic_proto::ids::Key;
use tantivy::directory::error::{DeleteError, LockError, OpenReadError, OpenWriteError};
use tantivy::directory::{
    Directory, DirectoryLock, FileHandle, Lock, ManagedDirectory, MmapDirectory, WatchCallback, WatchHandle, WritePtr,
};

use crate::Error;
use crate::index::catch_damage;

pub const META_FILE: &str = "meta.json";
/// Present once a damaged file may have been merged into a sound-looking one.
pub const TAINT_FILE: &str = ".tainted";

#[derive(Debug, Clone)]
pub struct CheckedDirectory(MmapDirectory);

impl CheckedDirectory {
    pub fn open(dir: &Path) -> Result<Self, Error> {
        Ok(Self(MmapDirectory::open(dir).map_err(tantivy::TantivyError::from)?))
    }

    /// A merge copies damage without a look, so its sources are checked before they go. A file that was given up half
    /// written has no checksum, and is not damaged.
    pub fn taint_if_damaged(&self, path: &Path) {
        let is_sound = catch_damage(|| Ok(ManagedDirectory::wrap(Box::new(self.0.clone()))?.validate_checksum(path)));
        if matches!(is_sound, Ok(Ok(false)))
            && let Err(error) = self.0.atomic_write(Path::new(TAINT_FILE), &[])
        {
            tracing::error!(%error, "the search index may be damaged; delete its folder to rebuild it");
        }
    }
}

/// Puts a checksum first in a JSON object.
fn seal(object: &[u8]) -> Vec<u8> {
    let fields = object.get(1..).unwrap_or_default();
    [format!(r#"{{"checksum":"{}","#, Key::of(&[fields])).as_bytes(), fields].concat()
}

fn unseal(sealed: &[u8]) -> Option<Vec<u8>> {
    let object = [&b"{"[..], &sealed[memchr::memchr(b',', sealed)? + 1..]].concat();
    (seal(&object) == sealed).then_some(object)
}

impl Directory for CheckedDirectory {
    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        let bytes = self.0.atomic_read(path)?;
        if path != Path::new(META_FILE) {
            return Ok(bytes);
        }
        let damaged = || io::Error::new(io::ErrorKind::InvalidData, "its checksum is wrong");
        unseal(&bytes).ok_or_else(|| OpenReadError::wrap_io_error(damaged(), path.to_owned()))
    }

    fn atomic_write(&self, path: &Path, data: &[u8]) -> io::Result<()> {
        if path == Path::new(META_FILE) {
            return self.0.atomic_write(path, &seal(data));
        }
        self.0.atomic_write(path, data)
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        self.taint_if_damaged(path);
        self.0.delete(path)
    }

    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        let file = self.0.get_file_handle(path)?;
        let bytes =
            file.read_bytes(0..file.len()).map_err(|error| OpenReadError::wrap_io_error(error, path.to_owned()))?;
        Ok(Arc::new(crate::truncation::watch(bytes)))
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        self.0.exists(path)
    }

    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        self.0.open_write(path)
    }

    fn sync_directory(&self) -> io::Result<()> {
        self.0.sync_directory()
    }

    fn acquire_lock(&self, lock: &Lock) -> Result<DirectoryLock, LockError> {
        self.0.acquire_lock(lock)
    }

    fn watch(&self, callback: WatchCallback) -> tantivy::Result<WatchHandle> {
        self.0.watch(callback)
    }
}
