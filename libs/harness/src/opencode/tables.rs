//! OpenCode's database. It also holds credentials, so no statement names any tables but those of [`Generation`].

use std::collections::HashSet;
use std::io;
use std::iter::{empty, once};
use std::path::Path;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::records::{self, record};
use crate::database::{self, text_at};
use crate::{Database, Records, StoredSession};

/// A reply is updated in place while it streams, and each update would have the whole session sent again. An unfinished
/// one therefore waits until its session has been still for this long.
const STREAMING: SignedDuration = SignedDuration::from_mins(1);

#[derive(PartialEq)]
struct Generation {
    sessions: &'static str,
    messages: &'static str,
    parts: Option<&'static str>,
    /// The messages' order, last first.
    newest_first: &'static str,
    /// An expression for a message's role.
    role: &'static str,
}

const FIRST: Generation = Generation {
    sessions: "session",
    messages: "message",
    parts: Some("part"),
    newest_first: "time_created DESC, id DESC",
    role: "data ->> 'role'",
};
const SECOND: Generation = Generation {
    sessions: "session_v2",
    messages: "session_message",
    parts: None,
    newest_first: "seq DESC",
    role: "type",
};

pub struct Tables {
    database: Database,
    /// Those that the file has, newest first.
    generations: Vec<&'static Generation>,
}

/// What tells that a session's content has changed. A deletion moves no time, so rows are counted too.
#[derive(Debug, Default)]
struct Extent {
    rows: i64,
    bytes: i64,
    /// In Unix milliseconds.
    latest: i64,
    sum_of_times: i64,
}

impl Tables {
    pub fn open(path: &Path) -> io::Result<Self> {
        let database = Database::open(path)?;
        let tables = database.tables()?;
        let has = |generation: &&Generation| tables.iter().any(|table| table == generation.sessions);
        let generations: Vec<_> = [&SECOND, &FIRST].into_iter().filter(has).collect();
        if generations.is_empty() && !tables.is_empty() {
            return Err(database::unknown_schema("`session` or `session_v2`"));
        }
        Ok(Self { database, generations })
    }

    pub fn sessions(&self) -> io::Result<Vec<StoredSession>> {
        let (mut sessions, mut seen) = (Vec::new(), HashSet::new());
        for generation in &self.generations {
            let sql = format!("SELECT id, parent_id, directory, title FROM {} ORDER BY id", generation.sessions);
            let listed = self.database.query(&sql, [], |row| Ok([0, 1, 2, 3].map(|column| text_at(row, column))))?;
            for [id, parent, cwd, title] in listed {
                let Some(id) = id.filter(|id| !seen.contains(id)) else { continue };
                let extent = self.extent(generation, &id)?;
                if extent.rows == 0 {
                    continue;
                }
                // A session that counts as just changed is looked at again, even if the database stays as it is.
                let modified = match self.is_streaming(generation, &id, &extent)? {
                    true => Timestamp::now(),
                    false => Timestamp::from_millisecond(extent.latest).unwrap_or_default(),
                };
                seen.insert(id.clone());
                sessions.push(StoredSession {
                    id,
                    parent,
                    cwd,
                    title: title.filter(|title| super::is_real_title(title)),
                    modified,
                    size: extent.bytes.unsigned_abs(),
                    revision: format!("{} {} {}", generation.sessions, extent.rows, extent.sum_of_times),
                });
            }
        }
        Ok(sessions)
    }

    /// The newest generation in which the session has messages.
    fn generation_of(&self, session: &str) -> io::Result<Option<&'static Generation>> {
        for generation in &self.generations {
            let Generation { sessions, messages, .. } = generation;
            let sql =
                format!("SELECT 1 FROM {sessions} s JOIN {messages} ON session_id = s.id WHERE s.id = ?1 LIMIT 1");
            if !self.database.query(&sql, [session], |_| Ok(()))?.is_empty() {
                return Ok(Some(generation));
            }
        }
        Ok(None)
    }

    pub fn has(&self, session: &str) -> io::Result<bool> {
        Ok(self.generation_of(session)?.is_some())
    }

    fn extent(&self, generation: &Generation, session: &str) -> io::Result<Extent> {
        let mut extent = Extent::default();
        for table in once(generation.messages).chain(generation.parts) {
            let sql = format!(
                "SELECT count(*), sum(octet_length(data)), max(CAST(time_updated AS INTEGER)),
                        sum(CAST(time_updated AS INTEGER) % 1000000007)
                 FROM {table} WHERE session_id = ?1"
            );
            self.database.query(&sql, [session], |row| {
                let [rows, bytes, latest, times] = [0, 1, 2, 3].map(|column| row.get::<_, i64>(column).unwrap_or(0));
                extent.rows += rows;
                extent.bytes += bytes;
                extent.latest = extent.latest.max(latest);
                extent.sum_of_times += times;
                Ok(())
            })?;
        }
        Ok(extent)
    }

    /// Whether the session's last message is a reply that is still being written.
    fn is_streaming(&self, generation: &Generation, session: &str, extent: &Extent) -> io::Result<bool> {
        let latest = Timestamp::from_millisecond(extent.latest).unwrap_or_default();
        if Timestamp::now().duration_since(latest).abs() > STREAMING {
            return Ok(false);
        }
        let Generation { messages, newest_first, role, .. } = generation;
        let sql = format!(
            "SELECT CASE WHEN json_valid(data) THEN {role} IS 'assistant' AND data ->> '$.time.completed' IS NULL END
             FROM {messages} WHERE session_id = ?1 ORDER BY {newest_first} LIMIT 1"
        );
        Ok(self.database.query(&sql, [session], |row| row.get::<_, Option<bool>>(0))? == [Some(true)])
    }

    /// The session that a fork was made from, if it is still there. A fork's copies keep their old times, and 1.x
    /// records no other link.
    fn original_of(&self, generation: &Generation, session: &str, created: i64) -> io::Result<Option<String>> {
        let Generation { sessions, messages, .. } = generation;
        let sql = format!("SELECT max(time_created) FROM {messages} WHERE session_id = ?1 AND time_created < ?2");
        let last_copy = self.database.query(&sql, (session, created), |row| Ok(row.get::<_, i64>(0).ok()))?;
        let Some(&Some(last_copy)) = last_copy.first() else { return Ok(None) };
        let sql = format!(
            "SELECT id FROM {sessions} s WHERE time_created <= ?1
               AND EXISTS (SELECT 1 FROM {messages} WHERE session_id = s.id AND time_created = ?1) LIMIT 2"
        );
        // Two sessions may have written in one millisecond, and then neither is known to be the original.
        let mut found = self.database.query(&sql, [last_copy], |row| Ok(text_at(row, 0)))?;
        Ok(found.pop().flatten().filter(|_| found.is_empty()))
    }

    /// A fork's copies are left out for as long as their originals are there to be read.
    pub fn records(self, session: &str) -> io::Result<Records> {
        let Some(generation) = self.generation_of(session)? else { return Ok(Box::new(empty())) };
        let Generation { sessions, messages, newest_first, .. } = generation;
        let sql = format!("SELECT time_created FROM {sessions} WHERE id = ?1");
        let created = self.database.query(&sql, [session], |row| Ok(row.get::<_, i64>(0).unwrap_or(0)))?;
        let created = created.first().copied().unwrap_or(0);
        let original = self.original_of(generation, session, created)?;
        let is_streaming = self.is_streaming(generation, session, &self.extent(generation, session)?)?;
        let sql = format!(
            "SELECT id FROM {messages} WHERE session_id = ?1 AND NOT (time_created < ?2
               AND time_created IN (SELECT time_created FROM {messages} WHERE session_id = ?3))
             ORDER BY {newest_first}"
        );
        let ids = self.database.query(&sql, (session, created, &original), |row| Ok(text_at(row, 0)))?;
        let ids = ids.into_iter().skip(usize::from(is_streaming)).rev().flatten();

        let header = json!({"time": {"created": created}, "forkOf": original}).to_string();
        let (header, tables) = (record(records::SESSION, session, &header), Rc::new(self));
        let read = if *generation == FIRST { Self::first_message } else { Self::second_message };
        Ok(Box::new(once(Ok(header)).chain(ids.flat_map(move |id| records::or_error(read(&tables, id))))))
    }

    fn first_message(self: &Rc<Self>, id: String) -> io::Result<Records> {
        // A prompt's `summary` holds whole diffs, and changes with every step of its turn.
        let sql = "SELECT CASE WHEN NOT json_valid(data) THEN data WHEN data ->> 'role' = 'user'
                          THEN json_remove(data, '$.summary') ELSE data END FROM message WHERE id = ?1";
        let Some(body) = self.bodies(sql, &id)?.pop() else { return Ok(Box::new(empty())) };
        let (parts, tables) =
            (self.bodies("SELECT id FROM part WHERE message_id = ?1 ORDER BY id", &id)?, self.clone());
        let part = move |part: String| tables.bodies("SELECT data FROM part WHERE id = ?1", &part);
        Ok(records::message(id, &body, parts.into_iter().map(part).filter_map(|found| found.map(last).transpose())))
    }

    fn second_message(self: &Rc<Self>, id: String) -> io::Result<Records> {
        let sql = match self.generations.contains(&&FIRST) {
            // A message that 2.x took over has lost the `total` that tells whether its output includes reasoning.
            true => {
                "SELECT new.type, CASE WHEN json_valid(new.data) AND json_valid(old.data) AND new.type = 'assistant'
                        THEN json_set(new.data, '$.oldTokens', old.data -> 'tokens') ELSE new.data END
                 FROM session_message new LEFT JOIN message old ON old.id = new.id WHERE new.id = ?1"
            }
            false => "SELECT type, data FROM session_message WHERE id = ?1",
        };
        let found = self.database.query(sql, [&id], |row| {
            let [kind, body] = [0, 1].map(|column| text_at(row, column).unwrap_or_default());
            Ok(record(&kind, &id, &body))
        })?;
        Ok(Box::new(found.into_iter().map(Ok)))
    }

    fn bodies(&self, sql: &str, id: &str) -> io::Result<Vec<String>> {
        self.database.query(sql, [id], |row| Ok(text_at(row, 0).unwrap_or_default()))
    }
}

fn last(mut found: Vec<String>) -> Option<String> {
    found.pop()
}
