//! The local memory folder. Every path that comes from the hub passes through here.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use relic_memory::{ReadError, read_bytes};
use relic_proto::memory::check_path;

use crate::files::{write_privately, written_beside};

pub struct MemoryFolder {
    pub path: PathBuf,
}

impl MemoryFolder {
    /// The folder may be a link itself, but none inside it is followed.
    fn locate(&self, name: &str) -> anyhow::Result<PathBuf> {
        check_path(name).map_err(|cause| anyhow!(cause))?;
        ensure!(name.ends_with(".md"), "it is not a Markdown file");
        ensure!(!relic_redact::contains_marker(name), "its name was redacted");
        let mut path = self.path.clone();
        for part in name.split('/') {
            ensure!(!part.eq_ignore_ascii_case(".git"), "it lies in git's own folder");
            path.push(part);
            ensure!(!path.is_symlink(), "{} is a link", path.display());
        }
        Ok(path)
    }

    /// Returns `None` where there is no file.
    pub fn read(&self, name: &str) -> anyhow::Result<Option<Vec<u8>>> {
        match read_bytes(&self.locate(name)?) {
            Err(ReadError::Missing) => Ok(None),
            read => Ok(Some(read?)),
        }
    }

    /// Replaces the file in one step, if it still holds `old`. A copy of `old` goes to `backups` first.
    pub fn replace(&self, name: &str, old: Option<&[u8]>, new: &[u8], backups: &Path) -> anyhow::Result<()> {
        let check = || -> anyhow::Result<()> {
            ensure!(self.read(name)?.as_deref() == old, "it has just been changed here; pull again");
            Ok(())
        };
        check()?;
        let path = self.locate(name)?;
        let file = written_beside(&path, new)?;
        if let Some(old) = old {
            let permissions = fs::metadata(&path)?.permissions();
            ensure!(!permissions.readonly(), "it is read-only");
            file.as_file().set_permissions(permissions)?;
            write_privately(&backups.join(name), old).context("cannot keep a backup")?;
            check()?;
            file.persist(path)?;
        } else {
            file.persist_noclobber(path)?;
        }
        Ok(())
    }
}
