//! The folder: a file for each segment, and a manifest that names those of the last commit.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::file::{Sink, Source, require};
use crate::index::Snapshot;
use crate::quantize::GROUP;
use crate::segment::{Part, Segment};
use crate::{Error, LogPosition};

/// An index of another version is rebuilt. Raise it when the files, the rotation, the codes or the tags change.
const VERSION: u64 = 1;
const LOCK: &str = "lock";
const MANIFEST: &str = "manifest";
const NEXT_MANIFEST: &str = "manifest.next";
const SEGMENT_EXTENSION: &str = "segment";

pub struct Store {
    dir: PathBuf,
    model: String,
    dimensions: usize,
    /// Never used twice, since a commit that failed may still have reached the disk.
    next_number: u64,
    _lock: File,
}

impl Store {
    pub fn lock(dir: &Path, model: &str, dimensions: usize) -> Result<Self, Error> {
        fs::create_dir_all(dir)?;
        let lock = File::create(dir.join(LOCK))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Locked(dir.to_owned()),
            TryLockError::Error(error) => error.into(),
        })?;
        Ok(Self { dir: dir.to_owned(), model: model.to_owned(), dimensions, next_number: 0, _lock: lock })
    }

    pub fn is_empty(&self) -> bool {
        !self.dir.join(MANIFEST).exists()
    }

    /// Reads and checks every byte of the last commit.
    pub fn load(&mut self) -> io::Result<Snapshot> {
        let mut manifest = Source::open(&self.dir.join(MANIFEST))?;
        require(manifest.take::<u64>()? == [VERSION], "another version of relic made it")?;
        let is_ours =
            manifest.take::<u8>()? == self.model.as_bytes() && manifest.take::<u64>()? == [self.dimensions as u64];
        require(is_ours, "it holds the vectors of another model")?;
        let position = manifest.take::<[u64; 2]>()?.pop().map(|[id, nonce]| LogPosition { id, nonce });
        let files = manifest.take::<[u64; 2]>()?;
        let deletions = files.iter().map(|_| manifest.take()).collect::<io::Result<Vec<_>>>()?;
        manifest.finish()?;

        let mut parts = Vec::new();
        for ([number, expected], deleted) in files.into_iter().zip(deletions) {
            let mut source = Source::open(&self.segment_path(number))?;
            let segment = Segment::read(&mut source, self.dimensions.next_multiple_of(GROUP))?.into();
            let checksum = source.finish()?;
            require(u64::from(checksum) == expected, "a segment is not the one that was committed")?;
            parts.push(Part { segment, number, checksum, deleted: Arc::new(deleted) });
            self.next_number = self.next_number.max(number + 1);
        }
        Ok(Snapshot { parts, position: position.ok_or(io::ErrorKind::InvalidData)? })
    }

    pub fn write_segment(&mut self, segment: Segment) -> io::Result<Part> {
        let number = self.next_number;
        self.next_number += 1;
        let path = self.segment_path(number);
        let written = Sink::create(&path).and_then(|mut sink| segment.write(&mut sink).and_then(|()| sink.finish()));
        // Half a file would keep a full disk full.
        let checksum = written.inspect_err(|_| drop(fs::remove_file(&path)))?;
        Ok(Part { segment: segment.into(), number, checksum, deleted: Arc::default() })
    }

    pub fn commit(&self, snapshot: &Snapshot) -> io::Result<()> {
        let mut manifest = Sink::create(&self.dir.join(NEXT_MANIFEST))?;
        manifest.put(&[VERSION])?;
        manifest.put(self.model.as_bytes())?;
        manifest.put(&[self.dimensions as u64])?;
        manifest.put(&[[snapshot.position.id, snapshot.position.nonce]])?;
        manifest.put(&snapshot.parts.iter().map(|part| [part.number, part.checksum.into()]).collect::<Vec<_>>())?;
        snapshot.parts.iter().try_for_each(|part| manifest.put(&part.deleted))?;
        manifest.finish()?;
        // The new segments' names must be on the disk before the manifest that needs them.
        self.sync_names()?;
        fs::rename(self.dir.join(NEXT_MANIFEST), self.dir.join(MANIFEST))?;
        self.sync_names()
    }

    pub fn clear(&self) -> io::Result<()> {
        fs::create_dir_all(&self.dir)?;
        self.remove(|path| path.ends_with(MANIFEST))?;
        self.remove_unused(&[])
    }

    /// Removes what merges replaced, and what a crash or a failed commit left.
    pub fn remove_unused(&self, parts: &[Part]) -> io::Result<()> {
        let needed: Vec<PathBuf> = parts.iter().map(|part| self.segment_path(part.number)).collect();
        self.remove(|path| {
            let is_segment = path.extension().is_some_and(|extension| extension == SEGMENT_EXTENSION);
            path.ends_with(NEXT_MANIFEST) || (is_segment && !needed.iter().any(|needed| needed == path))
        })
    }

    fn remove(&self, is_unwanted: impl Fn(&Path) -> bool) -> io::Result<()> {
        for entry in fs::read_dir(&self.dir)? {
            let path = entry?.path();
            if is_unwanted(&path) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    fn sync_names(&self) -> io::Result<()> {
        File::open(&self.dir)?.sync_all()
    }

    fn segment_path(&self, number: u64) -> PathBuf {
        self.dir.join(format!("{number}.{SEGMENT_EXTENSION}"))
    }
}
