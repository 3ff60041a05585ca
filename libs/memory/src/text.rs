//! Reads a file that a person edits, however their editor saved it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use rustix::fs::{Mode, OFlags};

/// Claude Code skips a larger file.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

/// Each message completes "cannot read PATH: …".
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("there is no such file")]
    Missing,
    #[error("it is a link to nothing")]
    BrokenLink,
    #[error("it is a folder")]
    Folder,
    #[error("it is a pipe, socket or device")]
    Special,
    #[error("it is larger than 4 MiB")]
    TooLarge,
    #[error("it holds NUL bytes, so it is not text")]
    Binary,
    #[error("line {line} is not UTF-8")]
    NotUtf8 { line: usize },
    #[error("it starts as UTF-16, but is damaged")]
    DamagedUtf16,
    #[error("{0}")]
    Io(io::Error),
}

/// The text of a file in UTF-8, or in UTF-16 with a byte-order mark. The mark is dropped, and every line ends in `\n`.
pub fn read_text(path: &Path) -> Result<String, ReadError> {
    decode(&read_bytes(path)?)
}

/// The text of a file in which a stray byte must not hide the other lines.
pub(crate) fn read_lossy(path: &Path) -> Option<String> {
    Some(UTF_8.decode(&read_bytes(path).ok()?).0.into_owned())
}

/// The bytes of a regular file of at most [`MAX_FILE_BYTES`]. It never waits for a pipe's writer.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>, ReadError> {
    read_up_to(path, MAX_FILE_BYTES)
}

pub(crate) fn read_up_to(path: &Path, limit: u64) -> Result<Vec<u8>, ReadError> {
    let bytes = read_head(path, limit + 1)?;
    if bytes.len() as u64 > limit { Err(ReadError::TooLarge) } else { Ok(bytes) }
}

pub(crate) fn read_head(path: &Path, limit: u64) -> Result<Vec<u8>, ReadError> {
    let found = fs::metadata(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound if path.is_symlink() => ReadError::BrokenLink,
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => ReadError::Missing,
        _ => ReadError::Io(error),
    })?;
    if !found.is_file() {
        return Err(if found.is_dir() { ReadError::Folder } else { ReadError::Special });
    }
    // A pipe may have taken the file's place since.
    let opened = rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty());
    let file = File::from(opened.map_err(|error| ReadError::Io(error.into()))?);
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes).map_err(ReadError::Io)?;
    Ok(bytes)
}

/// What [`read_text`] makes of a file's bytes.
pub fn decode(bytes: &[u8]) -> Result<String, ReadError> {
    match decode_leniently(bytes)? {
        (_, Some(Flaw::NotUtf8 { line })) => Err(ReadError::NotUtf8 { line }),
        (_, Some(Flaw::Nul { .. })) => Err(ReadError::Binary),
        (text, _) => Ok(text),
    }
}

/// The harnesses read every file as UTF-8, so they load such a file but garble it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Flaw {
    #[error("it is UTF-16, so the model gets it garbled")]
    Utf16,
    #[error("line {line} is not UTF-8, so the model gets it garbled")]
    NotUtf8 { line: usize },
    #[error("line {line} holds a NUL byte")]
    Nul { line: usize },
}

pub(crate) fn decode_leniently(bytes: &[u8]) -> Result<(String, Option<Flaw>), ReadError> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    let flaw = match (encoding == UTF_8, is_malformed) {
        (true, false) => None,
        (true, true) => Some(Flaw::NotUtf8 { line: line_at(bytes, Encoding::utf8_valid_up_to(bytes)) }),
        (false, false) => Some(Flaw::Utf16),
        (false, true) => return Err(ReadError::DamagedUtf16),
    };
    let flaw = match (text.find('\0'), flaw) {
        (None, flaw) => flaw,
        (Some(at), None) => Some(Flaw::Nul { line: line_at(&*text, at) }),
        (Some(_), Some(_)) => return Err(ReadError::Binary),
    };
    Ok((text.replace("\r\n", "\n").replace('\r', "\n"), flaw))
}

/// The line, from 1, of a byte offset.
pub(crate) fn line_at(text: impl AsRef<[u8]>, offset: usize) -> usize {
    1 + text.as_ref().iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

/// The line ends of one text, for looking up the lines of many offsets.
pub(crate) struct LineIndex(Vec<usize>);

impl LineIndex {
    pub fn new(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(at, _)| at).collect())
    }

    pub fn line_at(&self, offset: usize) -> usize {
        1 + self.0.partition_point(|&end| end < offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{Tree, utf16le};

    #[test]
    fn every_way_to_save_a_text_reads_alike() {
        let text = "# กฎ\nUse 🦀\n";
        let big_endian: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [
            format!("\u{feff}{text}").into_bytes(),
            text.replace('\n', "\r\n").into_bytes(),
            text.replace('\n', "\r").into_bytes(),
            utf16le(&text.replace('\n', "\r\n")),
            big_endian,
        ] {
            assert_eq!(decode(&bytes).unwrap(), text, "{bytes:?}");
        }
    }

    #[test]
    fn utf16_without_a_byte_order_mark_is_refused() {
        assert!(matches!(decode(&utf16le("# Rules\n")[2..]), Err(ReadError::Binary)));
    }

    #[test]
    fn what_is_not_text_is_refused_with_its_cause() {
        let tree = Tree::new(&[("folder/file", ""), ("link", "-> nowhere")]);
        tree.write("latin1", b"menu\ncaf\xe9\n");
        tree.write("picture", b"\x89PNG\r\n\x1a\n\0\0");
        tree.write("cut", b"\xff\xfea\0b");
        tree.write("large", "x".repeat(MAX_FILE_BYTES as usize + 1));
        assert!(std::process::Command::new("mkfifo").arg(tree.at("pipe")).status().unwrap().success());
        for (name, cause) in [
            ("absent", "there is no such file"),
            ("link", "it is a link to nothing"),
            ("folder", "it is a folder"),
            ("pipe", "it is a pipe, socket or device"),
            ("large", "it is larger than 4 MiB"),
            ("picture", "it holds NUL bytes, so it is not text"),
            ("latin1", "line 2 is not UTF-8"),
            ("cut", "it starts as UTF-16, but is damaged"),
        ] {
            assert_eq!(read_text(&tree.at(name)).unwrap_err().to_string(), cause);
        }
    }
}
