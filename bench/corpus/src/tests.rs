//! The promises that benchmarks rely on. `cargo bench --bench corpus` checks the likeness to real transcripts.

use std::collections::BTreeSet;
use std::path::PathBuf;

use tempfile::tempdir;

use super::*;
use crate::clock::{DAY, YEAR, YEAR_START};

type Files = BTreeMap<PathBuf, String>;

/// What `write` leaves in an empty folder, which must be what it reports.
fn files(write: impl FnOnce(&Path) -> io::Result<Written>) -> Files {
    let home = tempdir().unwrap();
    let written = write(home.path()).unwrap();
    let (mut found, mut paths) = (Files::new(), vec![home.path().to_owned()]);
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else {
            found.insert(path.strip_prefix(&home).unwrap().to_owned(), std::fs::read_to_string(&path).unwrap());
        }
    }
    assert_eq!(written.files, found.len() as u64);
    assert_eq!(written.bytes, found.values().map(|text| text.len() as u64).sum::<u64>());
    found
}

#[test]
fn slices_add_up_to_the_corpus_of_their_seed() {
    let corpus = Corpus::new(1);
    let sliced = files(|home| {
        let first = corpus.write(home, 0, 2_000_000)?;
        let second = corpus.write(home, first.next, 2_000_000)?;
        assert!(first.bytes >= 2_000_000 && second.next > first.next);
        Ok(Written { next: second.next, files: first.files + second.files, bytes: first.bytes + second.bytes })
    });
    let bytes = sliced.values().map(|text| text.len() as u64).sum();
    assert!(files(|home| Corpus::new(1).write(home, 0, bytes)) == sliced);
    assert!(files(|home| Corpus::new(2).write(home, 0, bytes)).keys().all(|path| !sliced.contains_key(path)));
}

#[test]
fn many_small_files_fill_exactly_their_folders() {
    let found = files(|home| Corpus::new(1).write_many_small(home, 1201, 520));
    let folders: BTreeSet<_> = found.keys().map(|path| path.iter().nth(2)).collect();
    assert_eq!((found.len(), folders.len()), (1201, 520));
    let subagents = found.keys().filter(|path| path.parent().unwrap().ends_with("subagents"));
    let has_parent = |path: &&PathBuf| found.contains_key(&path.ancestors().nth(2).unwrap().with_extension("jsonl"));
    assert_eq!(subagents.filter(has_parent).count(), 1201 - 2 * 520);
}

#[test]
fn a_huge_transcript_is_one_file_of_whole_lines() {
    let found = files(|home| Corpus::new(1).write_one_huge(home, 3_000_000));
    let [text] = found.values().collect::<Vec<_>>()[..] else { panic!("{} files", found.len()) };
    assert!(text.len() >= 3_000_000 && text.ends_with('\n'));
    assert!(text.lines().all(|line| serde_json::from_str::<serde::de::IgnoredAny>(line).is_ok()));
}

#[test]
fn searches_are_seeded_and_most_of_their_phrases_occur() {
    let corpus = Corpus::new(1);
    let queries = corpus.queries(90);
    assert_eq!(queries, Corpus::new(1).queries(90));
    assert!(
        queries.iter().all(|query| !query.text.is_empty() && query.filters.is_empty() != (query.class == "filtered"))
    );
    let text: String =
        (0..120).flat_map(|number| sessions::any(&corpus.vocabulary, number)).map(|file| file.text).collect();
    for class in ["common word", "identifier", "phrase", "thai", "chinese"] {
        let found = queries.iter().filter(|query| query.class == class && text.contains(query.text.trim_matches('"')));
        assert!(found.count() > 5, "{class}");
    }
}

#[test]
fn times_follow_the_calendar() {
    assert_eq!(Time(YEAR_START + 3_723_004).to_string(), "2025-12-20T01:02:03.004Z");
    let dates = [70 * DAY, 71 * DAY, YEAR].map(|offset| Time(YEAR_START + offset).date());
    assert_eq!(dates, ["2026-02-28", "2026-03-01", "2026-12-20"]);
}
