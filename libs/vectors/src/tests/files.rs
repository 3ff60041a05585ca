//! What the folder holds, and what becomes of one that is damaged or not ours.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use proptest::prelude::*;

use super::*;
use crate::Error;
use crate::file::Sink;

const ROWS: u64 = 45;

/// Two segments, of which one has a deleted row.
fn fill(dir: &Path) {
    let (_, mut writer) = open(dir);
    for (commit, records) in [(1, 0..40), (2, 40..ROWS + 1)] {
        records.for_each(|record| writer.add(&document(id(1, record)), &[vector(record)]).unwrap());
        writer.delete_row(id(1, commit * 3 - 3));
        writer.add(&document(id(1, 0)), &[vector(0)]).unwrap();
        writer.commit(position(commit)).unwrap();
    }
}

fn contents(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = dir.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with("lock"));
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

fn assert_starts_afresh(dir: &Path, model: &str, dimensions: usize) {
    let (index, mut writer) = crate::open(dir, model, dimensions).unwrap();
    assert_eq!((index.rows(), index.position()), (0, LogPosition::default()));
    assert_eq!(contents(dir).len(), 1, "only a manifest should be left");
    writer.add(&document(id(1, 1)), &[vector_of(dimensions, 1)]).unwrap();
    writer.commit(position(1)).unwrap();
    drop(writer);
    assert_eq!(crate::open(dir, model, dimensions).unwrap().0.rows(), 1);
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn any_damage_gives_an_empty_index(file in 0..3_usize, harm in 0..8, at: prop::sample::Index, bit in 0..8) {
        let dir = tempfile::tempdir().unwrap();
        fill(dir.path());
        let files: Vec<_> = contents(dir.path()).into_iter().collect();
        let (path, mut bytes) = files[file].clone();
        let at = at.index(bytes.len());
        match harm {
            0 => fs::remove_file(&path).unwrap(),
            1 => bytes.clone_from(&files[(file + 1) % 3].1),
            2 => bytes.push(0),
            3 => bytes.truncate(at),
            // The first array's length.
            4 => bytes[at % 8] ^= 1_u8 << bit,
            _ => bytes[at] ^= 1_u8 << bit,
        }
        if path.exists() {
            fs::write(path, bytes).unwrap();
        }
        assert_starts_afresh(dir.path(), MODEL, DIMENSIONS);
    }
}

#[test]
fn another_model_dimension_or_version_starts_afresh() {
    let dir = tempfile::tempdir().unwrap();
    for (model, dimensions) in [("another-model", DIMENSIONS), (MODEL, DIMENSIONS + 1)] {
        fill(dir.path());
        assert_starts_afresh(dir.path(), model, dimensions);
    }

    fill(dir.path());
    let manifest = dir.path().join("manifest");
    let mut bytes = fs::read(&manifest).unwrap();
    bytes.truncate(bytes.len() - 4);
    bytes[8] ^= 0x80;
    bytes.extend(crc32fast::hash(&bytes).to_ne_bytes());
    fs::write(manifest, bytes).unwrap();
    assert_starts_afresh(dir.path(), MODEL, DIMENSIONS);
}

#[test]
fn a_crash_in_a_commit_leaves_the_last_one() {
    let dir = tempfile::tempdir().unwrap();
    fill(dir.path());
    let before = contents(dir.path());
    for name in ["2.segment", "manifest.next"] {
        Sink::create(&dir.path().join(name)).unwrap().put(b"half").unwrap();
    }
    let (index, _writer) = open(dir.path());
    assert_eq!((index.rows(), index.position()), (ROWS, position(2)));
    assert_eq!(contents(dir.path()), before);
}

#[test]
fn a_failed_commit_shows_nothing_and_can_be_tried_again() {
    let dir = tempfile::tempdir().unwrap();
    fill(dir.path());
    let (index, mut writer) = open(dir.path());
    writer.delete_session(Key(1));
    writer.add(&document(id(2, 1)), &[vector(1)]).unwrap();
    let obstacle = dir.path().join("manifest.next");
    fs::create_dir(&obstacle).unwrap();
    assert!(matches!(writer.commit(position(3)), Err(Error::Io(_))));
    assert_eq!((index.rows(), index.position()), (ROWS, position(2)));

    fs::remove_dir(obstacle).unwrap();
    writer.commit(position(3)).unwrap();
    assert_eq!(contents(dir.path()).len(), 2);
    drop(writer);
    let (index, _writer) = open(dir.path());
    assert_eq!((index.rows(), index.position()), (1, position(3)));
}

#[test]
fn small_commits_leave_large_segments_alone_and_few_files() {
    let dir = tempfile::tempdir().unwrap();
    let (_, mut writer) = open(dir.path());
    (0..250).for_each(|record| writer.add(&document(id(1, record)), &[vector(record)]).unwrap());
    writer.commit(position(1)).unwrap();
    let (large, bytes) = contents(dir.path()).pop_first().unwrap();
    for record in 0..50 {
        writer.add(&document(id(1, record)), &[vector(record + 1000)]).unwrap();
        writer.commit(position(2 + record)).unwrap();
    }
    let files = contents(dir.path());
    assert_eq!(files[&large], bytes);
    assert!(files.len() <= 7, "{:?}", files.keys());
}

#[test]
fn a_purge_takes_deleted_and_replaced_vectors_out_of_the_files() {
    let dir = tempfile::tempdir().unwrap();
    fill(dir.path());
    let (index, mut writer) = open(dir.path());
    let secret = id(2, 0x5ec2_e75e_c2e7_5ec2);
    // Enough others that no segment is rewritten before the purge.
    (100..110).for_each(|record| writer.add(&document(id(1, record)), &[vector(record)]).unwrap());
    writer.add(&document(secret), &[vector(900), vector(901)]).unwrap();
    writer.commit(position(3)).unwrap();
    writer.delete_session(secret.session);
    writer.add(&document(id(1, 7)), &[vector(902)]).unwrap();
    writer.commit(position(4)).unwrap();
    let traces = || [901, 7].map(|seed| leaves_a_trace(dir.path(), secret.record, &vector(seed)));
    assert_eq!(traces(), [[true; 2]; 2]);

    writer.purge_deleted().unwrap();
    assert_eq!(traces(), [[false; 2]; 2]);
    assert_eq!((index.rows(), index.position()), (ROWS + 10, position(4)));
}

#[test]
fn a_second_writer_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    fill(dir.path());
    let (before, _first) = (contents(dir.path()), open(dir.path()));
    assert!(matches!(crate::open(dir.path(), "another-model", DIMENSIONS), Err(Error::Locked(_))));
    assert_eq!(contents(dir.path()), before);
}

#[test]
fn the_stored_form_of_a_vector_is_frozen() {
    let (vector, mut bytes) = ((0..100).map(|value| value as f32).collect::<Vec<_>>(), Vec::new());
    crate::quantize::Space::new(100).unwrap().quantize(&vector, &mut bytes).unwrap();
    assert_eq!(bytes[..6], [-21, -73, 5, -93, -28, -75], "raise the version");
}
