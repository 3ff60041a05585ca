//! Reads a harness's live SQLite file without getting in its way: read-only, and one short statement at a time.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use relic_proto::ids::Key;
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, Params, Row};

use crate::version;

/// A session as its database lists it. It is read again when any of these fields changes.
#[derive(Debug, Clone, Default)]
pub struct StoredSession {
    pub id: String,
    pub parent: Option<String>,
    pub title: Option<String>,
    pub cwd: Option<String>,
    pub modified: Timestamp,
    /// An estimate of its bytes, for showing progress.
    pub size: u64,
    /// Whatever else tells of a change, such as a count of rows.
    pub revision: String,
}

/// Each record is a JSON object.
pub type Records = Box<dyn Iterator<Item = io::Result<String>>>;

pub struct Database {
    connection: Connection,
    /// The file and its version, if it was opened without SQLite's own protection against writers.
    immutable: Option<(PathBuf, Key)>,
}

impl Database {
    pub fn open(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize()?;
        let mut uri = url::Url::from_file_path(&path).map_err(|()| ErrorKind::InvalidFilename)?;
        let version = version::of(&path.metadata()?);
        // Without a log there is no writer, and even a read-only connection would create the log and its index.
        let immutable = (!log_path(&path).exists()).then_some((path, version));
        uri.set_query(immutable.as_ref().map(|_| "immutable=1"));
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        Ok(Self { connection: Connection::open_with_flags(uri.as_str(), flags).map_err(io::Error::other)?, immutable })
    }

    /// The statement has ended when this returns. [`ErrorKind::ResourceBusy`] means that another try may work.
    pub fn query<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> io::Result<Vec<T>> {
        let rows = self.connection.prepare(sql).and_then(|mut query| query.query_map(parameters, read)?.collect());
        if let Some((path, opened)) = &self.immutable
            && version::of(&path.metadata()?) != *opened
        {
            return Err(io::Error::new(ErrorKind::ResourceBusy, "it was rewritten while being read"));
        }
        rows.map_err(io::Error::other)
    }

    pub fn tables(&self) -> io::Result<Vec<String>> {
        self.query("SELECT name FROM sqlite_master WHERE type = 'table'", [], |row| row.get(0))
    }

    /// Fetches a session's records one at a time. `keys` selects their keys in order, for the session `?1`.
    /// `record` selects the key `?2`, and must test `?1` too, since another session may have taken the key by then.
    pub fn records(
        self,
        session: &str,
        keys: &str,
        record: &'static str,
        read: fn(&Row) -> rusqlite::Result<String>,
    ) -> io::Result<Records> {
        let (keys, session) = (self.query(keys, [session], |row| row.get::<_, Value>(0))?, session.to_owned());
        Ok(Box::new(keys.into_iter().flat_map(move |key| match self.query(record, (&session, key), read) {
            Ok(records) => records.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })))
    }
}

/// A column's text. SQLite checks neither a value's type nor its UTF-8, and one bad value must not hide the rest.
pub(crate) fn text_at(row: &Row, column: usize) -> Option<String> {
    let bytes = row.get_ref(column).ok()?.as_bytes().ok()?;
    (!bytes.is_empty()).then(|| String::from_utf8_lossy(bytes).into_owned())
}

pub(crate) fn is_sqlite(head: &[u8]) -> bool {
    head.starts_with(b"SQLite format 3\0")
}

/// The error for a database that has tables, but none of those in `wanted`.
pub(crate) fn unknown_schema(wanted: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("it has no {wanted} table, so its format is unknown to this relic"))
}

fn log_path(database: &Path) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push("-wal");
    path.into()
}

/// Commits go to the write-ahead log and leave the main file untouched. The log's change time is left out, because
/// SQLite sets the log's owner whenever root opens it.
pub(crate) fn log_version(database: &Path) -> Option<Key> {
    let Ok(log) = log_path(&database.canonicalize().ok()?).metadata() else { return Some(Key::default()) };
    let modified = version::modified(&log);
    let key = Key::of(&[&modified.as_nanosecond().to_le_bytes(), &log.len().to_le_bytes()]);
    version::is_settled(modified, Timestamp::now()).then_some(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: &str = "SELECT rowid FROM messages WHERE session = ?1 ORDER BY rowid";
    const RECORD: &str = "SELECT body FROM messages WHERE session = ?1 AND rowid = ?2";

    fn written() -> (tempfile::TempDir, PathBuf, Connection) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("งาน ?#%.db");
        let writer = Connection::open(&path).unwrap();
        let schema = "PRAGMA journal_mode = WAL; PRAGMA busy_timeout = 0; CREATE TABLE messages (session, body);
                      INSERT INTO messages VALUES ('a', 'one'), ('a', 'two')";
        writer.execute_batch(schema).unwrap();
        (folder, path, writer)
    }

    fn records(path: &Path) -> Records {
        Database::open(path).unwrap().records("a", KEYS, RECORD, |row| row.get(0)).unwrap()
    }

    #[test]
    fn a_closed_database_is_read_without_a_trace() {
        let (folder, path, writer) = written();
        drop(writer);
        let before = version::of(&path.metadata().unwrap());
        assert_eq!(records(&path).map(Result::unwrap).collect::<Vec<_>>(), ["one", "two"]);
        assert_eq!((folder.path().read_dir().unwrap().count(), version::of(&path.metadata().unwrap())), (1, before));
    }

    #[test]
    fn a_paused_reader_holds_no_lock_and_gets_no_row_of_another_session() {
        let (_folder, path, writer) = written();
        let mut records = records(&path);
        assert_eq!(records.next().unwrap().unwrap(), "one");
        writer.execute_batch("UPDATE messages SET session = 'b' WHERE body = 'two'").unwrap();
        let is_blocked: bool = writer.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)).unwrap();
        assert!(!is_blocked && records.next().is_none());
    }

    #[test]
    fn a_closed_database_that_is_written_meanwhile_is_not_trusted() {
        let (_folder, path, writer) = written();
        drop(writer);
        let mut records = records(&path);
        Connection::open(&path).unwrap().execute_batch("INSERT INTO messages VALUES ('b', zeroblob(99999))").unwrap();
        assert_eq!(records.next().unwrap().unwrap_err().kind(), ErrorKind::ResourceBusy);
    }

    #[test]
    fn a_live_database_cannot_be_written() {
        let (_folder, path, _writer) = written();
        let error = Database::open(&path).unwrap().query("DELETE FROM messages", [], |_| Ok(())).unwrap_err();
        assert!(error.to_string().contains("readonly"), "{error}");
    }
}
