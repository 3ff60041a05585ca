//! A hash of the bytes before an offset, which tells a file that grew from one that was rewritten.
//!
//! It covers every byte of the first 256 MiB and of the last 1 to 2 MiB, and 4 KiB of each MiB in between. So
//! resuming a 14 GB file reads 310 MB. Between those ends, an edit is missed only if it keeps the length and
//! touches no sample. Cursors depend on this layout: a change makes every file be read again.

use blake3::Hasher;

#[derive(Debug, Clone, Copy)]
struct Coverage {
    /// How many bytes at the start are hashed in full. It is a multiple of `block`.
    whole: u64,
    block: u64,
    sample: u64,
}

const COVERAGE: Coverage = Coverage { whole: 256 << 20, block: 1 << 20, sample: 4 << 10 };

#[derive(Debug, Clone)]
pub struct Fingerprinter {
    coverage: Coverage,
    position: u64,
    /// The hash of those first bytes and of each later block's sample.
    body: Hasher,
    /// The last two blocks after those first bytes are hashed in full, here and in `current_block`.
    previous_block: [u8; blake3::OUT_LEN],
    current_block: Hasher,
}

impl Fingerprinter {
    pub fn new() -> Self {
        Self::with(COVERAGE)
    }

    fn with(coverage: Coverage) -> Self {
        Self { coverage, position: 0, body: Hasher::new(), previous_block: [0; _], current_block: Hasher::new() }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn update(&mut self, mut bytes: &[u8]) {
        let Coverage { whole, block, sample } = self.coverage;
        while !bytes.is_empty() {
            let within = self.position % block;
            let (piece, rest) = bytes.split_at(bytes.len().min((block - within) as usize));
            if self.position < whole {
                self.body.update(piece);
            } else {
                if within == 0 {
                    self.previous_block = self.current_block.finalize().into();
                    self.current_block.reset();
                }
                self.body.update(&piece[..piece.len().min(sample.saturating_sub(within) as usize)]);
                self.current_block.update(piece);
            }
            self.position += piece.len() as u64;
            bytes = rest;
        }
    }

    /// Jumps over bytes that no fingerprint at or past `target` covers, and says how many to read next.
    pub fn jump_towards(&mut self, target: u64) -> u64 {
        let Coverage { whole, block, sample } = self.coverage;
        let tail_start = (target.saturating_sub(1) / block).saturating_sub(1) * block;
        if (whole..tail_start).contains(&self.position) && self.position % block >= sample {
            self.position = self.position.next_multiple_of(block);
        }
        match self.position {
            position if position >= tail_start => target.saturating_sub(position),
            position if position < whole => whole.min(target) - position,
            position => sample - position % block,
        }
    }

    pub fn finish(&self) -> String {
        let mut hasher = Hasher::new();
        hasher.update(self.body.finalize().as_bytes()).update(&self.previous_block);
        hasher.update(self.current_block.finalize().as_bytes());
        hex::encode(&hasher.finalize().as_bytes()[..16])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SMALL: Coverage = Coverage { whole: 32, block: 16, sample: 4 };

    fn streamed(bytes: &[u8]) -> String {
        let mut fingerprinter = Fingerprinter::with(SMALL);
        bytes.chunks(7).for_each(|piece| fingerprinter.update(piece));
        fingerprinter.finish()
    }

    #[test]
    fn jumping_gives_what_streaming_gives_and_reads_less() {
        let bytes: Vec<u8> = (0..200).collect();
        for target in 0..=bytes.len() {
            let (mut fingerprinter, mut read) = (Fingerprinter::with(SMALL), 0);
            while let wanted @ 1.. = fingerprinter.jump_towards(target as u64) as usize {
                fingerprinter.update(&bytes[fingerprinter.position() as usize..][..wanted.min(3)]);
                read += wanted.min(3);
            }
            assert_eq!(fingerprinter.finish(), streamed(&bytes[..target]), "{target}");
            assert!(read <= 96, "{target}: {read}");
            fingerprinter.update(&bytes[target..]);
            assert_eq!(fingerprinter.finish(), streamed(&bytes), "{target}");
        }
    }

    #[test]
    fn covers_the_head_the_samples_and_the_tail() {
        let bytes = [0; 200];
        for position in 0..bytes.len() {
            let mut edited = bytes;
            edited[position] = 1;
            let is_covered = !(32..176).contains(&position) || position % 16 < 4;
            assert_eq!(streamed(&edited) != streamed(&bytes), is_covered, "{position}");
        }
    }
}
