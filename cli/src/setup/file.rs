//! A harness's settings file, which is replaced in one step or not at all.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::ensure;

use crate::files::{read_if_present, settings_text, written_beside};

const LONGEST_CHAIN_OF_LINKS: usize = 40;

pub struct SettingsFile {
    pub path: PathBuf,
    /// The file as it was read, which is empty if there is none.
    bytes: Vec<u8>,
    text: String,
}

impl SettingsFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let bytes = read_if_present(path)?.unwrap_or_default();
        Ok(Self { path: path.to_owned(), text: settings_text(&bytes)?.into_owned(), bytes })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn check_writable(&self) -> anyhow::Result<()> {
        ensure!(!fs::metadata(&self.path).is_ok_and(|found| found.permissions().readonly()), "it is read-only");
        Ok(())
    }

    /// Keeps a link to the file, its mode and its owner. A new file is its owner's alone.
    pub fn replace(&self, text: &str) -> anyhow::Result<()> {
        let target = behind_links(&self.path);
        let byte_order_mark = &self.bytes[..self.bytes.len() - self.text.len()];
        let file = written_beside(&target, &[byte_order_mark, text.as_bytes()].concat())?;
        if let Ok(old) = fs::metadata(&target) {
            // Only root may give a file away, and only root needs to.
            let _ = std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_all()?;
        // A running Claude Code rewrites its file often.
        ensure!(Self::read(&target)?.bytes == self.bytes, "another program has just changed it; try again");
        file.persist(target)?;
        Ok(())
    }
}

/// Unlike `canonicalize`, it also follows a link to a file that is yet to be made.
fn behind_links(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(LONGEST_CHAIN_OF_LINKS).last().unwrap_or_default()
}
