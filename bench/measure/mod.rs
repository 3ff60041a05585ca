//! What the benchmarks share: times, sizes, what a process uses, and tables of results.

#![allow(dead_code, unused_imports, reason = "each benchmark uses a part")]

mod database;
mod process;
mod table;

use std::path::Path;
use std::time::{Duration, Instant};

use bytesize::ByteSize;

pub use database::{database_bytes, query_number};
pub use process::{Finished, MemoryWatch, anonymous_bytes, cpu_time, machine_cpu_time, peak_resident_bytes, run};
pub use table::{Target, heading, row, target_heading, target_row};

/// The command's arguments, without the `--bench` that `cargo bench` adds.
pub fn arguments() -> Vec<String> {
    std::env::args().skip(1).filter(|argument| argument != "--bench").collect()
}

pub fn warn_of_debug_build() {
    if cfg!(debug_assertions) {
        println!("This is a debug build, so its times say little.\n");
    }
}

pub fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}

/// By nearest rank, so always a time that was measured. `times` may be in any order, and must not be empty.
pub fn percentile(times: &[Duration], percent: usize) -> Duration {
    let mut times = times.to_vec();
    times.sort_unstable();
    times[(times.len() * percent).div_ceil(100).max(1) - 1]
}

pub fn median(times: &[Duration]) -> Duration {
    percentile(times, 50)
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

pub fn megabytes(bytes: u64) -> f64 {
    bytes as f64 / 1e6
}

pub fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

/// The lengths of all files at or under `path`.
pub fn disk_bytes(path: &Path) -> u64 {
    disk_bytes_without(path, &[])
}

/// Leaves out files and folders with one of these names.
pub fn disk_bytes_without(path: &Path, names: &[&str]) -> u64 {
    let Ok(entries) = std::fs::read_dir(path) else { return path.metadata().map_or(0, |file| file.len()) };
    let counted = entries.flatten().filter(|entry| !names.iter().any(|name| entry.file_name() == *name));
    counted.map(|entry| disk_bytes_without(&entry.path(), names)).sum()
}
