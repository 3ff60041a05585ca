//! A file of arrays, each after its length, and then a checksum of it all. Numbers are in the machine's byte order.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use bytemuck::Pod;
use crc32fast::Hasher;

pub struct Sink {
    file: BufWriter<File>,
    hasher: Hasher,
}

impl Sink {
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self { file: BufWriter::new(File::create(path)?), hasher: Hasher::new() })
    }

    pub fn put<T: Pod>(&mut self, items: &[T]) -> io::Result<()> {
        for bytes in [&(items.len() as u64).to_ne_bytes(), bytemuck::cast_slice(items)] {
            self.hasher.update(bytes);
            self.file.write_all(bytes)?;
        }
        Ok(())
    }

    /// Makes the contents durable, and returns their checksum.
    pub fn finish(mut self) -> io::Result<u32> {
        let checksum = self.hasher.finalize();
        self.file.write_all(&checksum.to_ne_bytes())?;
        self.file.into_inner()?.sync_all()?;
        Ok(checksum)
    }
}

/// What it gives may be nonsense until `finish` has passed.
pub struct Source {
    file: io::Take<File>,
    hasher: Hasher,
}

impl Source {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        Ok(Self { file: file.take(size), hasher: Hasher::new() })
    }

    pub fn take<T: Pod>(&mut self) -> io::Result<Vec<T>> {
        let mut length = [0; 8];
        self.fill(&mut length)?;
        let length = u64::from_ne_bytes(length);
        require(length <= self.file.limit() / size_of::<T>() as u64, "a file is cut short")?;
        let mut items = vec![T::zeroed(); length as usize];
        self.fill(bytemuck::cast_slice_mut(&mut items))?;
        Ok(items)
    }

    fn fill(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.file.read_exact(bytes)?;
        self.hasher.update(bytes);
        Ok(())
    }

    /// Checks the checksum, and returns it.
    pub fn finish(mut self) -> io::Result<u32> {
        let mut stored = [0; 4];
        self.file.read_exact(&mut stored)?;
        let checksum = self.hasher.finalize();
        require(checksum == u32::from_ne_bytes(stored) && self.file.limit() == 0, "a file fails its checksum")?;
        Ok(checksum)
    }
}

pub fn require(holds: bool, otherwise: &'static str) -> io::Result<()> {
    if holds { Ok(()) } else { Err(io::Error::new(io::ErrorKind::InvalidData, otherwise)) }
}
