//! Reading, replacing and removing small files.

use std::borrow::Cow;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, ensure};
use encoding_rs::{Encoding, UTF_8};
use tempfile::NamedTempFile;

/// The file's bytes, or nothing if there is no such file.
pub fn read_if_present(path: &Path) -> anyhow::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// The text of a settings file, which TOML and the harnesses take only as UTF-8. A byte-order mark is dropped.
pub fn settings_text(bytes: &[u8]) -> anyhow::Result<Cow<'_, str>> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    ensure!(encoding == UTF_8 && !text.contains('\0'), "the file is UTF-16 or not text; save it as UTF-8");
    let bad_line = || line_number(bytes, Encoding::utf8_valid_up_to(bytes));
    ensure!(!is_malformed, "line {}: this is not UTF-8; save the file as UTF-8", bad_line());
    Ok(text)
}

pub fn line_number(bytes: &[u8], offset: usize) -> usize {
    1 + bytes.iter().take(offset).filter(|byte| **byte == b'\n').count()
}

/// Replaces the file in one step. Only its owner can read it.
pub fn write_privately(path: &Path, contents: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let written = written_beside(path, contents.as_ref()).and_then(|file| Ok(file.persist(path)?));
    written.map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// A synced temporary file of mode 0600 in `path`'s folder, which is made if it is missing.
pub fn written_beside(path: &Path, contents: &[u8]) -> anyhow::Result<NamedTempFile> {
    let folder = path.parent().context("it has no folder")?;
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    Ok(file)
}

pub fn remove_if_present(path: &Path) -> anyhow::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other.with_context(|| format!("cannot remove {}", path.display())),
    }
}
