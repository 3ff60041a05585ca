mod files;
mod model;
mod ranking;

use std::path::Path;

use fastrand::Rng;
use jiff::Timestamp;
use proptest::test_runner::{Config, RngSeed};
use relic_proto::ids::{Key, RowId};
use relic_proto::{Harness, Kind, Role};

use crate::{Document, Filter, Index, LogPosition, Page, Writer};

const MODEL: &str = "a-model";
/// Not a whole number of groups.
const DIMENSIONS: usize = 100;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn open(dir: &Path) -> (Index, Writer) {
    crate::open(dir, MODEL, DIMENSIONS).unwrap()
}

fn position(id: u64) -> LogPosition {
    LogPosition { id, nonce: !id }
}

fn id(session: u64, record: u64) -> RowId {
    RowId { session: Key(session), record: Key(record) }
}

/// In place 0, and a copy of no other row.
fn document(id: RowId) -> Document<'static> {
    Document {
        id,
        origin: Key::of(&[id.to_string().as_bytes()]),
        place: 0,
        kind: Kind::Text,
        role: Role::User,
        harness: Harness::Claude,
        tool: None,
        model: None,
        label: None,
        is_error: false,
        timestamp: Timestamp::UNIX_EPOCH,
        text: "",
        files: &[],
    }
}

fn in_places(places: &[u32]) -> Filter {
    Filter { places: places.to_vec(), ..Filter::default() }
}

fn first(limit: usize) -> Page {
    Page { offset: 0, limit, group_by_session: false }
}

fn vector(seed: u64) -> Vec<f32> {
    vector_of(DIMENSIONS, seed)
}

fn vector_of(dimensions: usize, seed: u64) -> Vec<f32> {
    let mut rng = Rng::with_seed(Key::of(&[&seed.to_le_bytes()]).0);
    (0..dimensions).map(|_| rng.f32() - 0.4).collect()
}

fn cosine(left: &[f32], right: &[f32]) -> f32 {
    let dot = |left: &[f32], right: &[f32]| left.iter().zip(right).map(|(left, right)| left * right).sum::<f32>();
    dot(left, right) / (dot(left, left) * dot(right, right)).sqrt()
}

/// Whether any file holds the row's id, or the bytes that stand for `vector`.
fn leaves_a_trace(dir: &Path, record: Key, vector: &[f32]) -> [bool; 2] {
    let mut bytes = Vec::new();
    crate::quantize::Space::new(DIMENSIONS).unwrap().quantize(vector, &mut bytes).unwrap();
    let files: Vec<_> = dir.read_dir().unwrap().map(|entry| std::fs::read(entry.unwrap().path()).unwrap()).collect();
    [&record.0.to_ne_bytes(), bytemuck::cast_slice(&bytes)]
        .map(|needle: &[u8]| files.iter().any(|file| file.windows(needle.len()).any(|window| window == needle)))
}
