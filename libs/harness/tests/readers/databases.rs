//! What holds for every harness's database.

use relic_harness::rusqlite::Connection;

use super::mutate::{check_fit, fuzz};
use super::*;

/// Calls `check` with one session of each database among the fixtures.
fn for_each_database(check: impl Fn(&Source, &[Source])) {
    let mut checked = 0;
    for fixtures in fixtures::all() {
        let sessions: Vec<_> = fixtures.sources.iter().filter(|source| source.session.is_some()).cloned().collect();
        let Some(first) = sessions.first() else { continue };
        check(first, &sessions);
        checked += 1;
    }
    assert!(checked > 0);
}

fn replace(path: &Path, sql: &str) {
    fs::remove_file(path).unwrap();
    Connection::open(path).unwrap().execute_batch(sql).unwrap();
}

#[test]
fn credentials_are_never_read() {
    for_each_database(|Source { path, adapter, .. }, sessions| {
        let (whole, database) = (Archive::of(sessions), Connection::open(path).unwrap());
        let sql = "SELECT tbl_name, rootpage, page_size FROM sqlite_master, pragma_page_size
                   WHERE tbl_name LIKE '%credential%'";
        let mut query = database.prepare(sql).unwrap();
        let pages = query.query_map([], |row| <(String, u32, u32)>::try_from(row)).unwrap();
        let pages: Vec<_> = pages.map(Result::unwrap).collect();
        let mut bytes = fs::read(path).unwrap();
        pages.iter().for_each(|(_, page, size)| bytes[((page - 1) * size) as usize..][..*size as usize].fill(0xff));
        fs::write(path, bytes).unwrap();

        for (table, ..) in pages {
            let read = Connection::open(path).unwrap().query_row(&format!("SELECT * FROM {table}"), [], |_| Ok(()));
            assert!(read.unwrap_err().to_string().contains("malformed"));
        }
        adapter.sessions(path).unwrap();
        assert_eq!(Archive::of(sessions), whole);
    });
}

#[test]
fn reading_a_live_database_changes_no_byte_and_waits_for_no_writer() {
    for_each_database(|Source { path, adapter, .. }, sessions| {
        let (whole, writer) = (Archive::of(sessions), Connection::open(path).unwrap());
        writer.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE other (x); BEGIN IMMEDIATE").unwrap();
        let log = PathBuf::from(format!("{}-wal", path.display()));
        let before = [path, &log].map(|file| fs::read(file).unwrap());
        adapter.sessions(path).unwrap();
        assert_eq!(Archive::of(sessions), whole);
        assert!([path, &log].map(|file| fs::read(file).unwrap()) == before);
    });
}

#[test]
fn a_database_of_another_shape_is_an_error_that_says_so() {
    for_each_database(|Source { path, adapter, .. }, _| {
        replace(path, "CREATE TABLE chats (id)");
        let error = adapter.sessions(path).unwrap_err().to_string();
        assert!(error.contains(" table"), "{adapter:?}: {error}");
    });
}

#[test]
fn a_file_that_is_no_database_is_an_error_that_says_so() {
    for_each_database(|Source { path, adapter, .. }, _| {
        fs::write(path, "not what it seems ".repeat(99)).unwrap();
        let error = adapter.sessions(path).unwrap_err().to_string();
        assert!(error.contains("not a database"), "{adapter:?}: {error}");
    });
}

#[test]
fn damaged_pages_give_rows_or_an_error() {
    for_each_database(|source, _| {
        let Source { path, adapter, .. } = source;
        let sound = fs::read(path).unwrap();
        let used: Vec<_> = (0..sound.len()).filter(|at| sound[*at] != 0).collect();
        fuzz(|_, random| {
            let mut bytes = sound.clone();
            (0..random.u8(1..12)).for_each(|_| bytes[*random.choice(&used).unwrap()] = random.u8(..));
            fs::write(path, bytes).unwrap();
            for session in adapter.sessions(path).unwrap_or_default() {
                let Ok(records) = adapter.records(path, &session.id) else { continue };
                let lines: String = records.flatten().map(|record| record.replace('\n', " ") + "\n").collect();
                check_fit(&extract(&source.of_session(session), lines.as_bytes()));
            }
        });
    });
}
