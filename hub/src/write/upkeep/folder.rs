//! The files of one backup. Each is a zstd frame with a checksum, and is replaced whole.
//!
//! `sessions/XX/KEY` has the tuples of one session, `catalog` and `tombstones` those of the hub, and `manifest` says
//! what was copied when. The last three are written twice, since every session depends on them.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use relic_proto::api::Backup;
use serde::{Deserialize, Serialize};

use crate::store::archive::census::{Progress, Stamp};
use crate::store::archive::read::Sink;
use crate::store::archive::tuple::Tuple;

const PREFIX: &str = "hub-";
const MANIFEST: &str = "manifest";
pub const CATALOG: &str = "catalog";
pub const TOMBSTONES: &str = "tombstones";
const LEVEL: i32 = 3;
/// Up to this many files are flushed one by one.
#[cfg(target_os = "linux")]
const FEW_FILES: usize = 32;

#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    pub schema: i64,
    /// Every change up to here is in the files, or has cleared its session's [`Copied::stamp`].
    pub progress: Progress,
    pub vector_log: i64,
    /// When the last finished backup began.
    pub time: Option<Timestamp>,
    /// On how many different days a backup has finished.
    pub days: u32,
    pub sessions: BTreeMap<i64, Copied>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Copied {
    /// Its first half is 0 while the file is out of date, and its second too while that is urgent.
    pub stamp: Stamp,
    /// 0 if the file was pieced together from a damaged session.
    pub digest: u64,
}

/// Packs tuples into the bytes of one file.
pub struct Packer(io::Result<zstd::Encoder<'static, Vec<u8>>>);

fn encoder() -> io::Result<zstd::Encoder<'static, Vec<u8>>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), LEVEL)?;
    encoder.include_checksum(true).map(|()| encoder)
}

impl Default for Packer {
    fn default() -> Self {
        Self(encoder())
    }
}

impl Sink for Packer {
    fn take(&mut self, tuple: &Tuple) {
        if let Ok(Err(error)) = self.0.as_mut().map(|encoder| tuple.write(encoder)) {
            self.0 = Err(error);
        }
    }
}

impl Packer {
    pub fn finish(self) -> io::Result<Vec<u8>> {
        self.0?.finish()
    }
}

/// Why a backup is no longer kept up to date.
#[derive(Clone, Copy)]
pub enum Aside {
    /// The database holds all that it does. Only such a one is pruned.
    Superseded,
    /// The database went back to an older state.
    Newer,
    /// It may hold what a repair could not bring back.
    Kept,
}

impl Aside {
    fn word(self) -> &'static str {
        match self {
            Self::Superseded => "until",
            Self::Newer => "newer",
            Self::Kept => "kept",
        }
    }
}

pub struct Folder {
    pub path: PathBuf,
    /// Written under a temporary name, and not yet flushed.
    staged: Vec<PathBuf>,
}

impl Folder {
    pub fn at(path: PathBuf) -> Self {
        Self { path, staged: Vec::new() }
    }

    pub fn of_hub(backups: &Path, hub_id: &str) -> Self {
        let id: String = hub_id.chars().filter(char::is_ascii_alphanumeric).take(12).collect();
        Self::at(backups.join(format!("{PREFIX}{id}")))
    }

    /// Every backup in `backups`, the one that was changed last first.
    pub fn all_in(backups: &Path) -> Vec<Self> {
        let paths = fs::read_dir(backups).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_backup = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
        };
        let mut all: Vec<Self> = paths.filter(is_backup).map(Self::at).filter(Self::exists).collect();
        all.sort_by_cached_key(|folder| {
            (folder.is_set_aside(), std::cmp::Reverse(folder.path.metadata().and_then(|it| it.modified()).ok()))
        });
        all
    }

    pub fn exists(&self) -> bool {
        self.twins(CATALOG).iter().any(|path| path.exists())
    }

    fn is_set_aside(&self) -> bool {
        self.path.extension().is_some()
    }

    /// Where the current backup of its hub is.
    pub fn current_path(&self) -> PathBuf {
        self.path.with_extension("")
    }

    /// Whether it is a backup of the same hub as `current`, and was set aside for this reason.
    pub fn is_aside_of(&self, current: &Self, reason: Aside) -> bool {
        let extension = self.path.extension().unwrap_or_default();
        self.current_path() == current.path && extension.as_encoded_bytes().starts_with(reason.word().as_bytes())
    }

    pub fn aside_path(&self, reason: Aside) -> PathBuf {
        self.path.with_extension(format!("{}-{}", reason.word(), super::name_of_now()))
    }

    pub fn set_aside(&self, reason: Aside) -> io::Result<PathBuf> {
        let aside = self.aside_path(reason);
        fs::rename(&self.path, &aside).map(|()| aside)
    }

    /// Moves the files of these sessions into a backup of their own, which is never pruned.
    pub fn set_sessions_aside(&self, sessions: &[i64]) -> io::Result<()> {
        let mut aside = Self::at(self.aside_path(Aside::Kept));
        let files = sessions.iter().map(|session| self.session_file(*session)).filter(|file| file.exists());
        for file in files {
            if !aside.exists() {
                aside.write_twice(CATALOG, &fs::read(self.sound_twin(CATALOG).ok_or(ErrorKind::NotFound)?)?)?;
            }
            fs::rename(&file, aside.path.join(file.file_name().unwrap_or_default()))?;
        }
        Ok(())
    }

    fn twins(&self, name: &str) -> [PathBuf; 2] {
        [self.path.join(name), self.path.join(format!("{name}-copy"))]
    }

    pub fn session_file(&self, session: i64) -> PathBuf {
        let name = format!("{session:016x}");
        self.path.join("sessions").join(&name[..2]).join(name)
    }

    /// The sessions that have a file.
    pub fn sessions(&self) -> Vec<i64> {
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        let files = entries(self.path.join("sessions")).flat_map(|shard| entries(shard.path()));
        files
            .filter_map(|file| u64::from_str_radix(file.file_name().to_str()?, 16).ok())
            .map(u64::cast_signed)
            .collect()
    }

    /// The first of the two files of this name that is whole.
    pub fn sound_twin(&self, name: &str) -> Option<PathBuf> {
        self.twins(name).into_iter().find(|path| is_sound(path))
    }

    pub fn manifest(&self) -> Option<Manifest> {
        let read = |path| serde_json::from_slice(&zstd::decode_all(File::open(path).ok()?).ok()?).ok();
        self.twins(MANIFEST).into_iter().find_map(read)
    }

    pub fn save(&mut self, manifest: &Manifest) -> io::Result<()> {
        let mut encoder = encoder()?;
        encoder.write_all(&serde_json::to_vec(manifest)?)?;
        self.write_twice(MANIFEST, &encoder.finish()?)
    }

    pub fn write_twice(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.twins(name).into_iter().try_for_each(|path| self.stage(path, bytes))?;
        self.publish()
    }

    /// The file takes its place at the next [`publish`](Self::publish).
    pub fn stage(&mut self, path: PathBuf, bytes: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(&self.path))?;
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(0o600).open(staged_name(&path))?.write_all(bytes)?;
        self.staged.push(path);
        Ok(())
    }

    /// No file replaces an older one before its own bytes are on the disk.
    pub fn publish(&mut self) -> io::Result<()> {
        let staged = std::mem::take(&mut self.staged);
        self.flush(staged.iter().map(|path| staged_name(path)).collect())?;
        staged.iter().try_for_each(|path| fs::rename(staged_name(path), path))?;
        let mut folders: Vec<PathBuf> = staged.iter().filter_map(|path| Some(path.parent()?.to_owned())).collect();
        folders.dedup();
        self.flush(folders)
    }

    fn flush(&self, paths: Vec<PathBuf>) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        if paths.len() > FEW_FILES {
            return Ok(rustix::fs::syncfs(File::open(&self.path)?)?);
        }
        // On macOS only the last call empties the drive's own cache, which is slow and covers them all.
        let files = paths.iter().take(paths.len().saturating_sub(1));
        files.map(File::open).try_for_each(|file| io::Result::Ok(rustix::fs::fsync(file?)?))?;
        paths.last().map_or(Ok(()), |last| File::open(last)?.sync_all())
    }

    pub fn remove_session(&mut self, session: i64) -> io::Result<()> {
        let file = self.session_file(session);
        for path in [staged_name(&file), file] {
            match fs::remove_file(&path) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    pub fn describe(&self, is_current: bool) -> Backup {
        let manifest = self.manifest().unwrap_or_default();
        let (folder, sessions) = (self.path.display().to_string(), manifest.sessions.len() as u64);
        Backup { folder, is_current, time: manifest.time, sessions, bytes: bytes_on_disk(&self.path) }
    }
}

fn staged_name(path: &Path) -> PathBuf {
    path.with_extension("new")
}

fn bytes_on_disk(path: &Path) -> u64 {
    let inside = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| bytes_on_disk(&entry.path()));
    path.symlink_metadata().map_or(0, |found| found.blocks() * 512) + inside.sum::<u64>()
}

/// Whether the file is there and fits its checksum. Fails if the system does not give its bytes.
pub fn check(path: &Path) -> io::Result<bool> {
    let decode = |file: File| {
        let has_bytes = file.metadata()?.len() > 0;
        zstd::stream::copy_decode(file, io::sink()).map(|()| has_bytes)
    };
    match File::open(path).and_then(decode) {
        Err(error) if error.kind() == ErrorKind::NotFound || error.raw_os_error().is_none() => Ok(false),
        outcome => outcome,
    }
}

pub fn is_sound(path: &Path) -> bool {
    check(path).unwrap_or(false)
}

/// The checksum comes last, so check [`is_sound`] before trusting any of them.
pub fn tuples(path: &Path) -> io::Result<impl Iterator<Item = io::Result<Tuple>> + use<>> {
    let mut input = BufReader::new(zstd::Decoder::new(File::open(path)?)?);
    Ok(std::iter::from_fn(move || Tuple::read(&mut input).transpose()))
}
