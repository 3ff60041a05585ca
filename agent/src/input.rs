//! Reads a source as bytes, and fingerprints what it reads. A plain or `.zst` file is read as it was when opened, and
//! a session in a database as one line for each record.

use std::fs::File;
use std::io::{self, BufRead, Cursor, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use relic_harness::{Records, Source, version};
use relic_proto::ids::Key;

use crate::fingerprint::Fingerprinter;

const BUFFER_BYTES: u64 = 256 << 10;

/// A source's bytes. Offsets count bytes after decompression.
pub struct Input {
    origin: Origin,
    stream: Stream,
    /// The fingerprinter has hashed every byte before the buffer.
    fingerprinter: Fingerprinter,
    buffer: Vec<u8>,
    filled: usize,
    consumed: usize,
}

#[derive(Clone)]
enum Origin {
    File { file: Snapshot, is_packed: bool },
    Session { database: Box<Source>, id: String },
}

enum Stream {
    /// Only a plain file can skip bytes without reading them.
    Plain(Snapshot),
    Decoded(Box<dyn Read>),
}

struct RecordLines {
    records: Records,
    line: Cursor<String>,
}

impl Read for RecordLines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.line.fill_buf()?.is_empty()
            && let Some(record) = self.records.next()
        {
            // In JSON a raw newline is only white space.
            self.line = Cursor::new(record?.replace('\n', " ") + "\n");
        }
        self.line.read(buffer)
    }
}

/// An open file, up to the length that it had at first. Each clone has its own position.
#[derive(Clone)]
struct Snapshot {
    file: Arc<File>,
    length: u64,
    version: Key,
    position: u64,
}

impl Read for Snapshot {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.length.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let count = self.file.read_at(&mut buffer[..wanted], self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Input {
    pub fn of(source: &Source) -> io::Result<Self> {
        match source.records_id() {
            Some(id) => Self::over(Origin::Session { database: Box::new(source.clone()), id }),
            None => Self::open(&source.path, source.is_packed()),
        }
    }

    pub fn open(path: &Path, is_packed: bool) -> io::Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let file =
            Snapshot { file: Arc::new(file), length: metadata.len(), version: version::of(&metadata), position: 0 };
        Self::over(Origin::File { file, is_packed })
    }

    fn over(origin: Origin) -> io::Result<Self> {
        let stream = match &origin {
            Origin::File { file, is_packed: false } => Stream::Plain(file.clone()),
            Origin::File { file, .. } => Stream::Decoded(Box::new(zstd::Decoder::new(file.clone())?)),
            Origin::Session { database, id } => {
                let records = database.adapter.records(&database.path, id)?;
                Stream::Decoded(Box::new(RecordLines { records, line: Cursor::default() }))
            }
        };
        // One spare byte lets a small file's end be found without emptying the buffer.
        let capacity = if let Stream::Plain(file) = &stream { BUFFER_BYTES.min(file.length + 1) } else { BUFFER_BYTES };
        let buffer = vec![0; capacity as usize];
        Ok(Self { origin, stream, fingerprinter: Fingerprinter::new(), buffer, filled: 0, consumed: 0 })
    }

    /// Opens the same source again, at its start.
    pub fn again(&self) -> io::Result<Self> {
        Self::over(self.origin.clone())
    }

    /// Moves a fresh input on to `offset`, and gives the fingerprint there. `None` if the file is shorter.
    pub fn skip_to(&mut self, offset: u64) -> io::Result<Option<String>> {
        if matches!(&self.stream, Stream::Plain(file) if offset > file.length) {
            return Ok(None);
        }
        loop {
            let before = self.fingerprinter.position();
            let wanted = self.fingerprinter.jump_towards(offset).min(self.buffer.len() as u64) as usize;
            if wanted == 0 {
                return Ok(Some(self.fingerprinter.finish()));
            }
            let jumped = self.fingerprinter.position() - before;
            match &mut self.stream {
                Stream::Decoded(decoder) => drop(io::copy(&mut decoder.take(jumped), &mut io::sink())?),
                Stream::Plain(file) => file.position += jumped,
            }
            match self.read_into(0..wanted)? {
                0 => return Ok(None),
                count => self.fingerprinter.update(&self.buffer[..count]),
            }
        }
    }

    /// The fingerprint at an offset that reading has passed. `None` if the file was rewritten meanwhile.
    ///
    /// Appends are common and telling them from rewrites takes a second reading, so that is done only when
    /// `is_last`. A rewrite before then leaves a fingerprint that the file no longer fits, and is mended next time.
    pub fn fingerprint_at(&self, offset: u64, is_last: bool) -> io::Result<Option<String>> {
        let mut is_doubtful = false;
        if let Origin::File { file, .. } = &self.origin {
            let metadata = file.file.metadata()?;
            if metadata.len() < file.length {
                return Ok(None);
            }
            is_doubtful = is_last && version::of(&metadata) != file.version;
        }
        if !is_doubtful && let Some(length) = offset.checked_sub(self.fingerprinter.position()) {
            return Ok(Some(self.fingerprint_with(length as usize)));
        }
        let mut second = self.again()?;
        let fingerprint = second.skip_to(offset)?;
        let at_end = second.skip_to(self.fingerprinter.position() + self.filled as u64)?;
        Ok(fingerprint.filter(|_| at_end == Some(self.fingerprint_with(self.filled))))
    }

    fn fingerprint_with(&self, buffered: usize) -> String {
        let mut fingerprinter = self.fingerprinter.clone();
        fingerprinter.update(&self.buffer[..buffered]);
        fingerprinter.finish()
    }

    fn read_into(&mut self, range: std::ops::Range<usize>) -> io::Result<usize> {
        match &mut self.stream {
            Stream::Decoded(decoder) => decoder.read(&mut self.buffer[range]),
            Stream::Plain(file) => file.read(&mut self.buffer[range]),
        }
    }
}

impl BufRead for Input {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.consumed == self.buffer.len() {
            self.fingerprinter.update(&self.buffer);
            (self.filled, self.consumed) = (0, 0);
        }
        if self.consumed == self.filled {
            self.filled += self.read_into(self.filled..self.buffer.len())?;
        }
        Ok(&self.buffer[self.consumed..self.filled])
    }

    fn consume(&mut self, count: usize) {
        self.consumed = self.filled.min(self.consumed + count);
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const LENGTH: u64 = 600_000;

    fn content() -> Vec<u8> {
        (0..LENGTH).map(|position| (position % 251) as u8).collect()
    }

    fn read_through(bytes: &[u8], is_packed: bool) -> (tempfile::NamedTempFile, Input) {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(bytes).unwrap();
        // So that any later write shows, however coarse the clock.
        file.as_file().set_modified(std::time::UNIX_EPOCH).unwrap();
        let mut input = Input::open(file.path(), is_packed).unwrap();
        assert_eq!(io::copy(&mut input, &mut io::sink()).unwrap(), LENGTH);
        (file, input)
    }

    #[test]
    fn plain_and_packed_files_agree_and_resume() {
        let content = content();
        let (_plain_file, plain) = read_through(&content, false);
        let (_packed_file, packed) = read_through(&zstd::encode_all(&content[..], 1).unwrap(), true);
        for offset in [1, BUFFER_BYTES, LENGTH - 1, LENGTH] {
            let fingerprint = plain.fingerprint_at(offset, true).unwrap().unwrap();
            for input in [&plain, &packed] {
                let (mut resumed, mut rest) = (input.again().unwrap(), Vec::new());
                assert_eq!(resumed.skip_to(offset).unwrap().as_ref(), Some(&fingerprint));
                resumed.read_to_end(&mut rest).unwrap();
                assert!(rest == content[offset as usize..]);
                assert_eq!(resumed.fingerprint_at(LENGTH, true).unwrap(), plain.fingerprint_at(LENGTH, true).unwrap());
                assert_eq!(input.again().unwrap().skip_to(LENGTH + 1).unwrap(), None);
            }
        }
    }

    #[test]
    fn a_session_that_is_spread_over_files_is_read_as_one_line_for_each() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../libs/harness/tests/fixtures/opencode");
        let (adapter, path) = (&relic_harness::opencode::OpenCode, root.join("storage/session/global/ses_old.json"));
        let source = Source::new(adapter, path.clone(), relic_harness::Layout::Session, &path.metadata().unwrap());
        assert_eq!(Input::of(&source).unwrap().lines().map(Result::unwrap).count(), 5);
    }

    #[test]
    fn an_append_while_reading_is_harmless_but_a_rewrite_is_caught() {
        let (mut file, input) = read_through(&content(), false);
        let before = input.fingerprint_at(LENGTH, true).unwrap().unwrap();
        file.write_all(b"more").unwrap();
        assert_eq!(input.fingerprint_at(LENGTH, true).unwrap(), Some(before));
        file.as_file().write_all_at(b"edit", 300_000).unwrap();
        assert_eq!(input.fingerprint_at(LENGTH, true).unwrap(), None);
        file.as_file().set_len(10).unwrap();
        assert_eq!(input.fingerprint_at(LENGTH, false).unwrap(), None);
    }
}
