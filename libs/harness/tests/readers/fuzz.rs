//! Seeded mutation fuzzing of the fixtures. `RELIC_FUZZ_ROUNDS` and `RELIC_FUZZ_SEED` make it longer or different.

use fastrand::Rng;
use relic_proto::limits;
use serde_json::Value;

use super::mutate::{check_fit, damaged, fuzz, records};
use super::*;

/// Reads with these budgets, saving and restoring the state around every read. Also returns the states.
pub fn read_in_pieces(source: &Source, bytes: &[u8], mut budget: impl FnMut() -> usize) -> (Archive, Vec<String>) {
    let (mut archive, mut states, mut offset) = (Archive::default(), vec![source.extractor().state()], 0);
    loop {
        let mut extractor = source.extractor().restore(states.last().unwrap()).unwrap();
        let piece = extractor.read(&mut &bytes[offset..], budget(), &mut |_| None).unwrap();
        assert!(extractor.state().len() < limits::CARRIED_STATE_BYTES / 8);
        states.push(extractor.state());
        offset += piece.consumed as usize;
        archive.add(piece.sessions);
        if piece.at_end {
            return (archive, states);
        }
    }
}

fn any_source<'a>(fixtures: &'a fixtures::Fixtures, random: &mut Rng) -> (&'a Source, String) {
    let source = random.choice(&fixtures.sources).unwrap();
    (source, String::from_utf8(bytes_of(source)).unwrap())
}

#[test]
fn transcripts() {
    for fixtures in fixtures::all() {
        fuzz(|mutator, random| {
            let (source, valid) = any_source(&fixtures, random);
            let text = if source.layout.is_document() {
                let (mut document, donor): (Value, Value) = (valid.parse().unwrap(), valid.parse().unwrap());
                (0..random.u8(..12)).for_each(|_| mutator.change_value(&mut document, &donor, random));
                document.to_string()
            } else {
                records(&valid, mutator, random).iter().map(|record| format!("{record}\n")).collect()
            };
            let bytes = [damaged(text.into_bytes(), random), b"\n".to_vec()].concat();
            source.adapter.sniff(&source.path, &bytes[..random.usize(..=bytes.len())]);

            let (extracted, mut whole) = (extract(source, &bytes), Archive::default());
            check_fit(&extracted);
            assert_eq!(extracted.consumed, bytes.len() as u64, "{}", fixtures.name);
            whole.add(extracted.sessions);
            let (in_pieces, _) = read_in_pieces(source, &bytes, || random.usize(..2000));
            let rows =
                |archive: Archive| Vec::from_iter(archive.sessions.into_iter().map(|(id, part)| (id, part.rows)));
            assert_eq!(rows(in_pieces), rows(whole), "{}", fixtures.name);
        });
    }
}

#[test]
fn saved_states() {
    for fixtures in fixtures::all() {
        fuzz(|mutator, random| {
            let (source, valid) = any_source(&fixtures, random);
            let mut first = source.extractor();
            first.read(&mut valid.as_bytes(), random.usize(..4000), &mut |_| None).unwrap();
            let saved: Value = first.state().parse().unwrap();
            let mut state = saved.clone();
            mutator.change_value(&mut state, &saved, random);
            if let Ok(mut resumed) = source.extractor().restore(&state.to_string()) {
                let rest = resumed.read(&mut valid.as_bytes(), usize::MAX, &mut |_| None).unwrap();
                assert_eq!(rest.consumed, valid.len() as u64, "{}", fixtures.name);
            }
        });
    }
}
