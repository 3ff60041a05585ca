use std::fs;
use std::path::{Path, PathBuf};

use tantivy::Directory;

use super::*;
use crate::Checker;
use crate::directory::CheckedDirectory;
use crate::schema::{Class, FIELDS, VERSION};

fn files(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

fn reopen(fixture: Fixture, meanwhile: impl FnOnce(&Path)) -> Fixture {
    let Fixture { index, writer, dir } = fixture;
    writer.close().unwrap();
    drop(index);
    meanwhile(dir.path());
    let (index, writer) = crate::open(dir.path()).unwrap();
    Fixture { index, writer, dir }
}

#[test]
fn only_commits_survive_a_restart_or_a_rollback() {
    let mut fixture = Fixture::of_texts(&["kept"]);
    fixture.writer.add(&row(1, "kept")).unwrap();
    fixture.writer.delete_session(Key(0));
    fixture.writer.rollback().unwrap();
    fixture.add(&[row(2, "kept")]);
    fixture.writer.add(&row(3, "kept")).unwrap();
    let fixture = reopen(fixture, |_| {});
    assert_eq!((fixture.find("kept"), fixture.index.position()), (vec![2, 0], POSITION));
    assert!(fixture.index.is_intact());
}

#[test]
fn a_damaged_or_outdated_index_opens_empty() {
    let damages: [fn(&Path); 6] = [
        |dir| {
            let meta = fs::read_to_string(dir.join("meta.json")).unwrap();
            fs::write(dir.join("meta.json"), meta.replace(r#""max_doc": 1"#, r#""max_doc": 0"#)).unwrap();
        },
        |dir| fs::remove_dir_all(dir).unwrap(),
        |dir| fs::write(dir.join("meta.json"), "{").unwrap(),
        |dir| fs::remove_file(&files(dir, "pos")[0]).unwrap(),
        |dir| fs::File::options().write(true).open(&files(dir, "idx")[0]).unwrap().set_len(9).unwrap(),
        |dir| {
            let (directory, path) = (CheckedDirectory::open(dir).unwrap(), Path::new("meta.json"));
            let meta = String::from_utf8(directory.atomic_read(path).unwrap()).unwrap();
            let older = meta.replace(&format!(r#"version\":{VERSION}"#), r#"version\":0"#);
            directory.atomic_write(path, older.as_bytes()).unwrap();
        },
    ];
    for damage in damages {
        let mut fixture = reopen(Fixture::of_texts(&["word"]), damage);
        assert_eq!(fixture.index.position(), LogPosition::default());
        fixture.add(&[row(1, "word")]);
        assert_eq!(fixture.find("word"), [1]);
    }
}

#[test]
fn a_second_writer_is_refused_and_wipes_nothing() {
    let fixture = Fixture::of_texts(&["word"]);
    assert!(crate::open(fixture.dir.path()).is_err());
    assert_eq!(reopen(fixture, |_| {}).find("word"), [0]);
}

fn flip_first_bit(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    bytes[0] ^= 1;
    fs::write(path, bytes).unwrap();
    // The file system's clock may not have ticked since the last write.
    fs::File::open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
}

#[test]
fn the_checksum_pass_notices_a_flipped_bit() {
    let (fixture, mut checker) = (Fixture::of_texts(&["word"]), Checker::default());
    assert!(checker.finds_intact(&fixture.index));
    flip_first_bit(&files(fixture.dir.path(), "pos")[0]);
    assert!(!checker.finds_intact(&fixture.index) && !fixture.index.is_intact());
}

#[test]
fn a_merge_does_not_hide_damage() {
    let mut fixture = Fixture::of_texts(&["word"; 20]);
    let damaged = files(fixture.dir.path(), "fieldnorm");
    damaged.iter().for_each(|path| flip_first_bit(path));
    (0..20).step_by(2).for_each(|number| fixture.writer.delete_row(row(number, "").id));
    fixture.writer.commit(POSITION).unwrap();
    fixture.writer.purge_deleted().unwrap();
    assert!(damaged.iter().any(|path| !path.exists()));
    assert!(!fixture.index.is_intact());
}

#[test]
fn a_failed_write_blocks_commits_until_a_reset() {
    let mut fixture = Fixture::of_texts(&["word"]);
    fs::remove_dir_all(fixture.dir.path()).unwrap();
    assert!(!fixture.index.is_intact());
    assert!(fixture.writer.add(&row(1, "word")).and_then(|()| fixture.writer.commit(POSITION)).is_err());
    assert!(fixture.writer.commit(POSITION).is_err());
    fixture.writer.reset().unwrap();
    assert_eq!(fixture.index.position(), LogPosition::default());
    fixture.add(&[row(2, "word")]);
    assert_eq!(fixture.find("word"), [2]);
}

#[test]
fn a_rollback_recovers_from_a_failed_write() {
    let mut fixture = Fixture::of_texts(&["word"]);
    let elsewhere = tempfile::tempdir().unwrap();
    fs::rename(fixture.dir.path(), elsewhere.path().join("index")).unwrap();
    assert!(fixture.writer.add(&row(1, "word")).and_then(|()| fixture.writer.commit(POSITION)).is_err());
    fs::rename(elsewhere.path().join("index"), fixture.dir.path()).unwrap();
    fixture.writer.rollback().unwrap();
    fixture.add(&[row(2, "word")]);
    assert_eq!(fixture.find("word"), [2, 0]);
}

#[test]
fn a_row_is_replaced_within_one_commit_and_its_namesake_stays() {
    let namesake = Document { id: RowId { session: Key(5), record: Key(0) }, ..row(5, "namesake") };
    let mut fixture = Fixture::new(&[row(0, "before"), namesake]);
    fixture.writer.delete_row(row(0, "").id);
    fixture.add(&[row(0, "after")]);
    assert_eq!(["before", "after", "namesake"].map(|query| fixture.find(query).len()), [0, 1, 1]);
}

#[test]
fn a_purge_leaves_no_term_of_a_deleted_row() {
    let mut rows: Vec<_> = (1..50).map(|number| row(number, "harmless")).collect();
    rows.insert(25, row(0, "hunter2"));
    let mut fixture = Fixture::new(&rows);
    fixture.add(&[row(50, "hunter2")]);
    fixture.writer.delete_row(row(0, "").id);
    fixture.writer.delete_session(Key(50));
    fixture.writer.commit(POSITION).unwrap();
    fixture.writer.purge_deleted().unwrap();

    let searcher = tantivy::Index::open_in_dir(fixture.dir.path()).unwrap().reader().unwrap().searcher();
    let secret = tantivy::Term::from_field_text(FIELDS.words(Class::Prose), "hunter2");
    assert_eq!(searcher.doc_freq(&secret).unwrap(), 0);
    assert_eq!(files(fixture.dir.path(), "term").len(), searcher.segment_readers().len());
    assert_eq!((fixture.index.rows(), fixture.index.position()), (49, POSITION));
}
