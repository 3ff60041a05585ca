//! The files of a hub's embedded database and of its backup.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::TestHub;

pub const PAGE_BYTES: usize = 8192;

/// Sorted.
pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    super::sorted(paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect())
}

pub fn flip_byte(path: &Path, position: usize) {
    let byte = fs::read(path).unwrap()[position] ^ 0x10;
    File::options().write(true).open(path).unwrap().write_all_at(&[byte], position as u64).unwrap();
}

/// Zeroes the page around `position`.
pub fn zero_page(path: &Path, position: usize) {
    let start = position - position % PAGE_BYTES;
    File::options().write(true).open(path).unwrap().write_all_at(&[0; PAGE_BYTES], start as u64).unwrap();
}

impl TestHub {
    pub fn postgres_folder(&self) -> PathBuf {
        self.data_dir().join("postgres/pgdata")
    }

    /// The files of relic's own tables and indexes, which Postgres numbers from 16384.
    pub fn table_files(&self) -> Vec<PathBuf> {
        let number = |path: &Path| path.file_name()?.to_str()?.parse::<u32>().ok();
        let files = files_below(&self.postgres_folder().join("base")).into_iter();
        files.filter(|path| number(path) >= Some(16384) && path.metadata().unwrap().len() > 0).collect()
    }

    /// Where `word` is first stored in a table's file.
    pub fn place_of(&self, word: &str) -> (PathBuf, usize) {
        let find = |path: PathBuf| {
            let position = fs::read(&path).unwrap().windows(word.len()).position(|bytes| bytes == word.as_bytes());
            position.map(|position| (path, position))
        };
        self.table_files().into_iter().find_map(find).unwrap_or_else(|| panic!("no table holds {word}"))
    }
}

/// All that the files of a folder of backups hold.
pub fn unpacked(backups: &Path) -> String {
    let unpack = |path: PathBuf| zstd::decode_all(File::open(path).ok()?).ok();
    String::from_utf8_lossy(&files_below(backups).into_iter().filter_map(unpack).collect::<Vec<_>>().concat())
        .into_owned()
}
