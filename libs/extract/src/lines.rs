//! Splits input on byte 0x0A, in bounded memory.

use std::io::{self, BufRead};

use relic_proto::limits;

use crate::abridge::{self, Abridger};

/// Past this, room for the longest line is taken at once. Untouched pages cost nothing, while each doubling leaves
/// a copy that the allocator is slow to give back.
const LONG_LINE_BYTES: usize = 4 << 20;
/// The most that is added to a line before it is abridged again.
const PIECE_BYTES: usize = 256 << 10;

pub struct Line {
    /// Bytes taken from the input, with the newline. Zero at the input's end.
    pub length: u64,
    pub terminated: bool,
    /// It was over [`limits::LINE_BYTES`], so the buffer is empty.
    pub oversized: bool,
}

/// Replaces `buffer` with the next line, abridged and without its newline.
pub fn read_line(input: &mut dyn BufRead, buffer: &mut Vec<u8>) -> io::Result<Line> {
    read_until(input, buffer, |piece| memchr::memchr(b'\n', piece))
}

/// The same for all of the input, newlines included.
pub fn read_all(input: &mut dyn BufRead, buffer: &mut Vec<u8>) -> io::Result<Line> {
    read_until(input, buffer, |_| None)
}

fn read_until(input: &mut dyn BufRead, buffer: &mut Vec<u8>, end: fn(&[u8]) -> Option<usize>) -> io::Result<Line> {
    buffer.clear();
    let mut line = Line { length: 0, terminated: false, oversized: false };
    let mut abridger = Abridger::default();
    while !line.terminated {
        let available = match input.fill_buf() {
            Ok([]) => break,
            Ok(available) => &available[..available.len().min(PIECE_BYTES)],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(error),
        };
        let newline = end(available);
        let content = &available[..newline.unwrap_or(available.len())];
        let length = line.length + content.len() as u64;
        line.terminated = newline.is_some();
        line.oversized = length > limits::LINE_BYTES as u64;
        if line.oversized {
            buffer.clear();
        } else {
            if buffer.len() + content.len() > LONG_LINE_BYTES {
                buffer.reserve_exact(limits::LINE_BYTES.saturating_sub(buffer.len()));
            }
            buffer.extend_from_slice(content);
            if length > abridge::LONG_BYTES as u64 {
                abridger.shorten(buffer);
            }
        }
        let taken = content.len() + usize::from(line.terminated);
        input.consume(taken);
        line.length += taken as u64;
    }
    Ok(line)
}
