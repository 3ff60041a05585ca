//! Searches over more rows than are always scored, at every size of vector, and beside a writer.

use super::*;
use crate::Error;

fn records(index: &Index, query: &[f32], filter: &Filter, limit: usize) -> Vec<u64> {
    index.search(query, filter, &first(limit)).unwrap().hits.iter().map(|hit| hit.id.record.0).collect()
}

#[test]
fn bounds_spare_most_rows_and_lose_few_answers() {
    // Every vector leans one way, and varies most in a few dimensions.
    let skewed = |seed| (1..).zip(vector(seed)).map(|(axis, value)| value / (axis as f32).sqrt() + 0.02).collect();
    let vectors: Vec<Vec<f32>> = (0..12_000).map(skewed).collect();
    let dir = tempfile::tempdir().unwrap();
    let (index, mut writer) = open(dir.path());
    for (record, vector) in (0..).zip(&vectors) {
        writer.add(&Document { place: u32::from(record % 10 == 0), ..document(id(1, record)) }, &[vector]).unwrap();
    }
    writer.commit(position(1)).unwrap();

    let (mut found, mut reaching) = (0, 0);
    let ids: Vec<RowId> = (0..12_000).map(|record| id(1, record)).collect();
    for query in (20_000..20_030).map(skewed) {
        let mut exact: Vec<(f32, u64)> = vectors.iter().map(|vector| cosine(&query, vector)).zip(0..).collect();
        exact.sort_by(|a, b| b.0.total_cmp(&a.0));
        let hits = records(&index, &query, &in_places(&[0, 1]), 10);
        found += exact[..10].iter().filter(|(_, record)| hits.contains(record)).count();

        for part in &index.snapshot().parts {
            let bounds = part.segment.codes.bounds(&index.space.query(&query).unwrap());
            let blocks = 0..part.segment.owners.len() / crate::codes::BLOCK;
            reaching += blocks.flat_map(|block| bounds.of_block(block)).filter(|&bound| bound >= exact[9].0).count();
        }

        let similarities = index.similarities(&query, &ids).unwrap();
        let mut narrow: Vec<u64> = (0..12_000).step_by(10).collect();
        let cosine = |record: &u64| similarities[*record as usize].unwrap().cosine;
        narrow.sort_by(|a, b| cosine(b).total_cmp(&cosine(a)));
        assert_eq!(records(&index, &query, &in_places(&[1]), 100), narrow[..100]);
    }
    assert!(found >= 290, "{found} of 300");
    assert!(reaching < 30 * 12_000 / 20, "{reaching} bounds reach the page");
}

#[test]
fn the_newest_of_many_equal_vectors_are_found() {
    let dir = tempfile::tempdir().unwrap();
    let (index, mut writer) = open(dir.path());
    for record in 0..4000 {
        let timestamp = Timestamp::from_second(-(record as i64)).unwrap();
        writer.add(&Document { timestamp, ..document(id(1, record)) }, &[vector(1)]).unwrap();
    }
    writer.commit(position(1)).unwrap();
    for seed in 1..10 {
        assert_eq!(records(&index, &vector(seed), &in_places(&[0]), 3), [0, 1, 2]);
    }
}

#[test]
fn cosines_hold_at_any_dimension_and_length() {
    for dimensions in [64, 65, 384, 960, 4095, 4096] {
        let dir = tempfile::tempdir().unwrap();
        let (index, mut writer) = crate::open(dir.path(), MODEL, dimensions).unwrap();
        let mut spike = vec![0.0; dimensions];
        spike[dimensions - 1] = 1.0;
        let vectors = [spike, vec![-1.0; dimensions], vector_of(dimensions, 1), vector_of(dimensions, 2)];
        for ((record, vector), length) in (0..).zip(&vectors).zip([1e-30, 1e30, 1.0, 7.0]) {
            let scaled: Vec<f32> = vector.iter().map(|value| value * length).collect();
            writer.add(&document(id(1, record)), &[scaled]).unwrap();
        }
        writer.commit(position(1)).unwrap();
        for query in &vectors {
            let hits = index.search(query, &in_places(&[0]), &first(usize::MAX)).unwrap().hits;
            assert_eq!(hits.len(), vectors.len());
            for hit in hits {
                let expected = cosine(query, &vectors[hit.id.record.0 as usize]);
                assert!((hit.cosine - expected).abs() < 0.003, "{dimensions}: {hit:?} for {expected}");
            }
        }
    }
}

#[test]
fn a_bad_vector_is_refused_and_changes_nothing() {
    let dir = tempfile::tempdir().unwrap();
    for dimensions in [0, 63, 4097] {
        assert!(matches!(crate::open(dir.path(), MODEL, dimensions), Err(Error::UnsupportedDimensions(_))));
    }
    let (index, mut writer) = open(dir.path());
    writer.add(&document(id(1, 1)), &[vector(1)]).unwrap();
    let with = |value: f32| [vec![value], vec![0.0; DIMENSIONS - 1]].concat();
    let bad =
        [(vec![1.0; 99], "has 99"), (with(0.0), "zeros"), (with(f32::NAN), "finite"), (with(f32::INFINITY), "finite")];
    for (bad, cause) in bad {
        assert!(index.search(&bad, &in_places(&[0]), &first(1)).unwrap_err().to_string().contains(cause));
        assert!(writer.add(&document(id(1, 1)), &[vector(2), bad]).unwrap_err().to_string().contains(cause));
    }
    writer.commit(position(1)).unwrap();
    assert!(index.similarities(&vector(1), &[id(1, 1)]).unwrap()[0].unwrap().cosine > 0.999);
}

#[test]
fn a_search_beside_the_writer_sees_whole_commits() {
    let dir = tempfile::tempdir().unwrap();
    let (index, mut writer) = open(dir.path());
    let mut replace_all = move |session| {
        writer.delete_session(Key(session - 1));
        (0..300).for_each(|record| writer.add(&document(id(session, record)), &[vector(record)]).unwrap());
        writer.commit(position(session)).unwrap();
        writer.purge_deleted().unwrap();
    };
    replace_all(1);
    let writing = std::thread::spawn(move || (2..12).for_each(replace_all));
    while !writing.is_finished() {
        let hits = index.search(&vector(1), &in_places(&[0]), &first(1000)).unwrap().hits;
        assert_eq!(hits.len(), 300);
        assert!(hits.iter().all(|hit| hit.id.session == hits[0].id.session));
    }
    writing.join().unwrap();
}
