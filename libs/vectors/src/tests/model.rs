//! Any run of changes leaves the index answering as a plain list of rows would.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use fastrand::Rng;
use proptest::prelude::*;

use super::*;
use crate::{Match, Matches};

const SESSIONS: u64 = 5;
const RECORDS: u64 = 40;
static FILES: LazyLock<[String; 2]> = LazyLock::new(|| ["src/a.rs".to_owned(), "C:\\b.rs".to_owned()]);

type Rows = BTreeMap<RowId, (Document<'static>, Vec<Vec<f32>>)>;

#[derive(Debug, Clone)]
enum Step {
    Add { rows: usize, seed: u64 },
    DeleteRow(RowId),
    DeleteSession(u64),
    Commit,
    Purge,
    Rollback,
    Reopen,
    Reset,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        10 => (prop_oneof![1..8_usize, 1..200_usize], any::<u64>()).prop_map(|(rows, seed)| Step::Add { rows, seed }),
        4 => (0..SESSIONS, 0..RECORDS).prop_map(|(session, record)| Step::DeleteRow(id(session, record))),
        2 => (0..SESSIONS).prop_map(Step::DeleteSession),
        10 => Just(Step::Commit),
        2 => Just(Step::Purge),
        1 => Just(Step::Rollback),
        3 => Just(Step::Reopen),
        1 => Just(Step::Reset),
    ]
}

fn any_row(rng: &mut Rng) -> (Document<'static>, Vec<Vec<f32>>) {
    let document = Document {
        // Some differ only in their high half.
        origin: Key(rng.u64(..2) << 32 | rng.u64(..50)),
        place: rng.u32(..3),
        kind: *rng.choice(Kind::ALL).unwrap(),
        role: *rng.choice(Role::ALL).unwrap(),
        harness: *rng.choice(Harness::ALL).unwrap(),
        tool: rng.choice([None, Some("Bash"), Some("x")]).unwrap(),
        model: rng.choice([None, Some("x"), Some("y")]).unwrap(),
        label: rng.choice([None, Some("x"), Some("y")]).unwrap(),
        is_error: rng.bool(),
        timestamp: Timestamp::from_second(rng.i64(-5..5)).unwrap(),
        text: "",
        files: &FILES[..rng.usize(..=2)],
        ..document(id(rng.u64(..SESSIONS), rng.u64(..RECORDS)))
    };
    // Few enough that rows tie.
    (document, (0..rng.usize(..5)).map(|_| vector(rng.u64(..200))).collect())
}

fn any_filter(rng: &mut Rng) -> Filter {
    let mut filter = in_places(&[0, 1, 2, u32::MAX]);
    for _ in 0..rng.usize(..3) {
        match rng.u8(..12) {
            0 => filter.places.retain(|_| rng.bool()),
            1 => filter.sessions = Some((0..SESSIONS).filter(|_| rng.bool()).map(Key).collect()),
            2 => filter.kinds = rng.choose_multiple(Kind::ALL.iter().copied(), 2),
            3 => filter.roles = rng.choose_multiple(Role::ALL.iter().copied(), 2),
            4 => filter.harnesses = rng.choose_multiple(Harness::ALL.iter().copied(), 1),
            5 => filter.tools = vec!["bASH".to_owned()],
            6 => filter.models = vec!["x".to_owned(), "z".to_owned()],
            7 => filter.labels = vec!["y".to_owned()],
            8 => filter.only_errors = true,
            9 => filter.file_name = rng.choice(["a.rs", "b.rs", "src"]).map(str::to_owned),
            10 => filter.since = Timestamp::from_second(rng.i64(-5..5)).ok(),
            _ => filter.until = Timestamp::from_second(rng.i64(-5..5)).ok(),
        }
    }
    filter
}

fn passes(filter: &Filter, row: &Document) -> bool {
    let is_among = |list: &[String], value: Option<&str>| {
        list.is_empty() || value.is_some_and(|value| list.iter().any(|item| item.eq_ignore_ascii_case(value)))
    };
    filter.places.contains(&row.place)
        && filter.sessions.as_ref().is_none_or(|sessions| sessions.contains(&row.id.session))
        && (filter.kinds.is_empty() || filter.kinds.contains(&row.kind))
        && (filter.roles.is_empty() || filter.roles.contains(&row.role))
        && (filter.harnesses.is_empty() || filter.harnesses.contains(&row.harness))
        && is_among(&filter.tools, row.tool)
        && is_among(&filter.models, row.model)
        && is_among(&filter.labels, row.label)
        && (row.is_error || !filter.only_errors)
        && filter.file_name.as_ref().is_none_or(|name| row.files.iter().any(|file| file.ends_with(name)))
        && filter.since.is_none_or(|since| row.timestamp >= since)
        && filter.until.is_none_or(|until| row.timestamp < until)
}

fn check(index: &Index, rows: &Rows, rng: &mut Rng) {
    assert_eq!(index.rows(), rows.len() as u64);
    let query = vector(rng.u64(..400));

    // The index's cosines are checked here, so that the order below can be exact.
    let ids: Vec<RowId> = (0..SESSIONS * RECORDS).map(|number| id(number / RECORDS, number % RECORDS)).collect();
    let mut ranked = Vec::new();
    for (id, similarity) in ids.iter().zip(index.similarities(&query, &ids).unwrap()) {
        assert_eq!(similarity.is_some(), rows.contains_key(id));
        let Some((similarity, (row, chunks))) = similarity.zip(rows.get(id)) else { continue };
        let best = chunks.iter().map(|chunk| cosine(&query, chunk)).fold(-1.0, f32::max);
        assert!((similarity.cosine - best).abs() < 0.004, "{similarity:?} for {best}");
        assert!((similarity.cosine - cosine(&query, &chunks[similarity.chunk as usize])).abs() < 0.004);
        ranked.push((similarity, row));
    }
    ranked.sort_by(|a, b| b.0.cosine.total_cmp(&a.0.cosine).then(b.1.timestamp.cmp(&a.1.timestamp)));

    for _ in 0..4 {
        let filter = any_filter(rng);
        let page = Page { offset: rng.usize(..3) * 2, limit: rng.usize(..12), group_by_session: rng.u8(..3) == 0 };
        let passing: Vec<_> = ranked.iter().filter(|(_, row)| passes(&filter, row)).collect();
        let (mut seen, mut hits) = (HashSet::new(), Vec::new());
        for (similarity, row) in &passing {
            let copies = || passing.iter().filter(|(_, other)| other.origin == row.origin);
            let (own, oldest) = copies().min_by_key(|(_, copy)| (copy.timestamp, copy.id)).unwrap();
            let is_listed = match page.group_by_session {
                true => oldest.id == row.id && seen.insert(row.id.session),
                false => seen.insert(row.origin),
            };
            if is_listed {
                let copies = copies().count() as u32;
                hits.push(Match { id: oldest.id, chunk: own.chunk, cosine: similarity.cosine, copies });
            }
        }
        let more = hits.len() > page.offset + page.limit;
        let expected = Matches { hits: hits.into_iter().skip(page.offset).take(page.limit).collect(), more };
        assert_eq!(index.search(&query, &filter, &page).unwrap(), expected, "{filter:?} {page:?}");
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn the_index_answers_as_a_list_of_rows_would(steps in prop::collection::vec(step(), 1..40), seed: u64) {
        let dir = tempfile::tempdir().unwrap();
        let (mut index, mut writer) = open(dir.path());
        let (mut waiting, mut committed, mut at) = (Rows::new(), Rows::new(), LogPosition::default());
        let mut rng = Rng::with_seed(seed);
        for (number, step) in (1..).zip(steps) {
            match step {
                Step::Add { rows, seed } => {
                    let mut rng = Rng::with_seed(seed);
                    for (row, chunks) in (0..rows).map(|_| any_row(&mut rng)) {
                        writer.add(&row, &chunks).unwrap();
                        waiting.insert(row.id, (row, chunks));
                    }
                    waiting.retain(|_, (_, chunks)| !chunks.is_empty());
                }
                Step::DeleteRow(id) => {
                    writer.delete_row(id);
                    waiting.remove(&id);
                }
                Step::DeleteSession(session) => {
                    writer.delete_session(Key(session));
                    waiting.retain(|id, _| id.session != Key(session));
                }
                Step::Commit => {
                    (committed, at) = (waiting.clone(), position(number));
                    writer.commit(at).unwrap();
                }
                Step::Purge => {
                    committed = waiting.clone();
                    writer.purge_deleted().unwrap();
                    let stored: usize = index.snapshot().parts.iter().map(|part| part.segment.rows.len()).sum();
                    prop_assert_eq!(stored, committed.len());
                }
                Step::Rollback => {
                    waiting = committed.clone();
                    writer.rollback();
                }
                Step::Reopen => {
                    waiting = committed.clone();
                    drop(writer);
                    (index, writer) = open(dir.path());
                }
                Step::Reset => {
                    (waiting, committed, at) = Default::default();
                    writer.reset().unwrap();
                }
            }
            prop_assert_eq!(index.position(), at);
            check(&index, &committed, &mut rng);
        }
    }
}
