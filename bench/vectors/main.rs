//! Recall, speed, memory and restart of the vector index. `docs/figures.md` says how to read it.

mod data;
mod exact;

use std::ops::AddAssign;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::ensure;
use jiff::Timestamp;
use relic_proto::ids::{Key, RowId};
use relic_proto::{Harness, Kind, Role};
use relic_vectors::{Document, Filter, Index, LogPosition, Page, Writer};
use rustix::time::{ClockId, clock_gettime};

use crate::data::{DIMENSIONS, Data, Vector};
use crate::exact::{Exact, TOP};

const MODEL: &str = "bench";
const ROWS: usize = 1_200_000;
const ROWS_A_COMMIT: usize = 5000;
/// Sessions are dealt to them in turn, so one holds about 1% of the rows.
const PLACES: u32 = 100;

fn main() -> anyhow::Result<()> {
    // `cargo bench` adds `--bench`.
    let Data { queries, mut rows } = match std::env::args().skip(1).find(|argument| argument != "--bench") {
        None => data::made_up(ROWS),
        Some(given) => {
            given.parse().map_or_else(|_| data::from_file(Path::new(&given)), |count| Ok(data::made_up(count)))?
        }
    };
    let dir = tempfile::tempdir()?;
    let (_, mut writer) = relic_vectors::open(dir.path(), MODEL, DIMENSIONS)?;
    let (mut of_all, mut of_one_place) = (Exact::new(&queries), Exact::new(&queries));
    let (mut count, mut sessions, mut building) = (0, 0, Time::default());
    while let batch = rows.by_ref().take(ROWS_A_COMMIT).collect::<Vec<_>>()
        && let Some(&(last_session, _)) = batch.last()
    {
        building += timed(|| add(&mut writer, count, &batch))?.1;
        let numbered =
            || (count..).zip(&batch).map(|(number, &(session, vector))| (place_of(session), (number, vector)));
        of_all.meet(&numbered().map(|(_, row)| row).collect::<Vec<_>>());
        of_one_place.meet(&numbered().filter(|(place, _)| *place == 0).map(|(_, row)| row).collect::<Vec<_>>());
        (count, sessions) = (count + batch.len() as u64, last_session + 1);
    }
    ensure!(count > 0, "there is nothing to index");
    drop(writer);

    let bytes = size_and_uncache(dir.path())?;
    let ((index, mut writer), restart) = timed(|| Ok(relic_vectors::open(dir.path(), MODEL, DIMENSIONS)?))?;
    ensure!((index.rows(), index.position().id) == (count, count), "the restart lost the index");

    let everywhere = Filter { places: (0..PLACES).collect(), ..Filter::default() };
    let listed = Some((0..sessions).step_by(PLACES as usize).map(key).collect());
    println!("| Filter | Recall@{TOP} | p50 ms | p99 ms | p50 CPU ms | p99 CPU ms |\n|---|--:|--:|--:|--:|--:|");
    search("none", &index, &queries, &everywhere, TOP, &of_all)?;
    search("none, a page of 100", &index, &queries, &everywhere, 100, &of_all)?;
    search("1%, by place", &index, &queries, &Filter { places: vec![0], ..Filter::default() }, TOP, &of_one_place)?;
    search("1%, by session", &index, &queries, &Filter { sessions: listed, ..everywhere }, TOP, &of_one_place)?;

    let mean_cosine = |rank: usize| {
        of_all.nearest.iter().filter_map(|nearest| Some(nearest.get(rank)?.0)).sum::<f32>() / queries.len() as f32
    };
    let [first, ninth, tenth] = [0, TOP - 2, TOP - 1].map(mean_cosine);
    println!("\n{count} vectors. Mean cosine of the nearest {first:.3}, the ninth {ninth:.4}, the tenth {tenth:.4}.");
    println!("Adding: {building}. Restart: {restart}. Files: {} MB.", bytes / 1_000_000);
    writer.delete_session(key(0));
    println!("Purging a session: {}.", timed(|| Ok(writer.purge_deleted()?))?.1);
    println!("Peak memory of this whole process: {}.", peak_memory().unwrap_or_else(|| "unknown".to_owned()));
    Ok(())
}

fn key(number: u64) -> Key {
    Key::of(&[&number.to_le_bytes()])
}

fn place_of(session: u64) -> u32 {
    session as u32 % PLACES
}

fn add(writer: &mut Writer, first: u64, batch: &[(u64, Vector)]) -> anyhow::Result<()> {
    for (number, (session, vector)) in (first..).zip(batch) {
        let document = Document {
            id: RowId { session: key(*session), record: key(number) },
            origin: key(number),
            place: place_of(*session),
            kind: Kind::Text,
            role: if number % 3 == 0 { Role::User } else { Role::Assistant },
            harness: Harness::Claude,
            tool: None,
            model: Some("a-model"),
            label: None,
            is_error: false,
            timestamp: Timestamp::from_second(number.cast_signed())?,
            text: "",
            files: &[],
        };
        writer.add(&document, &[vector])?;
    }
    Ok(writer.commit(LogPosition { id: first + batch.len() as u64, nonce: 0 })?)
}

fn search(
    name: &str,
    index: &Index,
    queries: &[Vector],
    filter: &Filter,
    limit: usize,
    exact: &Exact,
) -> anyhow::Result<()> {
    let page = Page { offset: 0, limit, group_by_session: false };
    let (mut found, mut wanted, mut walls, mut cpus) = (0, 0, Vec::new(), Vec::new());
    for (query, nearest) in queries.iter().zip(&exact.nearest) {
        let (matches, time) = timed(|| Ok(index.search(query, filter, &page)?))?;
        found +=
            nearest.iter().filter(|row| matches.hits.iter().take(TOP).any(|hit| hit.id.record == key(row.1))).count();
        wanted += nearest.len();
        walls.push(time.wall);
        cpus.push(time.cpu);
    }
    let [walls, cpus] = [walls, cpus].map(|mut times| {
        times.sort();
        let [p50, p99] = [50, 99].map(|percent| times[times.len() * percent / 100].as_secs_f64() * 1e3);
        format!("{p50:.1} | {p99:.1}")
    });
    println!("| {name} | {:.3} | {walls} | {cpus} |", found as f64 / wanted as f64);
    Ok(())
}

/// The bytes in `dir`. On Linux they also leave the page cache, so that the restart reads the disk.
fn size_and_uncache(dir: &Path) -> anyhow::Result<u64> {
    let mut bytes = 0;
    for entry in std::fs::read_dir(dir)? {
        let file = std::fs::File::open(entry?.path())?;
        bytes += file.metadata()?.len();
        #[cfg(target_os = "linux")]
        rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed)?;
    }
    Ok(bytes)
}

fn peak_memory() -> Option<String> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: u64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(format!("{} MB", kibibytes * 1024 / 1_000_000))
}

/// The thread's own CPU time stays true on a busy machine.
#[derive(Default)]
struct Time {
    wall: Duration,
    cpu: Duration,
}

impl AddAssign for Time {
    fn add_assign(&mut self, other: Self) {
        *self = Self { wall: self.wall + other.wall, cpu: self.cpu + other.cpu };
    }
}

impl std::fmt::Display for Time {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:.2} s ({:.2} s of CPU)", self.wall.as_secs_f64(), self.cpu.as_secs_f64())
    }
}

fn timed<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<(T, Time)> {
    let cpu_now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime));
    let (wall, cpu) = (Instant::now(), cpu_now()?);
    let outcome = work()?;
    Ok((outcome, Time { wall: wall.elapsed(), cpu: cpu_now()? - cpu }))
}
