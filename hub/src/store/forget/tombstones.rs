//! What was forgotten stays so: ingest drops whatever a tombstone names.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use relic_proto::Harness;
use relic_proto::ids::{Key, RowId};
use relic_proto::sync::{Chunk, SessionPart};
use sqlx::{PgConnection, Row};

use crate::store::database::Columns;
use crate::store::ingest::sessions::history_child;
use crate::store::users::User;

/// With `before`, the sessions went for their age. A time still to come must not let their present turns back in.
pub async fn add_for_sessions(
    connection: &mut PgConnection,
    sessions: &[i64],
    before: Option<Timestamp>,
) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO forgotten_sessions AS known SELECT DISTINCT unnest($1::bigint[]), $2::timestamptz
         ON CONFLICT (id) DO UPDATE SET keeps_from = CASE WHEN known.keeps_from IS NOT NULL AND $2 IS NOT NULL
                                                          THEN greatest(known.keeps_from, $2) END",
    )
    .bind(sessions)
    .bind(before.filter(|&time| time <= Timestamp::now()).map(jiff_sqlx::Timestamp::from))
    .execute(connection)
    .await
    .map(drop)
}

pub async fn add_for_row(connection: &mut PgConnection, row: RowId, prompt: Option<&str>) -> sqlx::Result<()> {
    sqlx::query("INSERT INTO forgotten_rows VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
        .bind(row.session.signed())
        .bind(row.record.signed())
        .bind(prompt.map(|text| prompt_hash(row.session, text).signed()))
        .execute(connection)
        .await
        .map(drop)
}

fn prompt_hash(session: Key, text: &str) -> Key {
    Key::of(&[b"prompt", &session.0.to_be_bytes(), text.as_bytes()])
}

/// The sessions whose tombstones cover a part.
struct Kin {
    own: Key,
    parent: Option<Key>,
    /// Where history prompts go when they were typed in another folder.
    history_child: Option<Key>,
}

impl Kin {
    fn of(owner: &User, harness: Harness, part: &SessionPart) -> Self {
        let key = |name: &str| Key::of_session(&owner.name, harness, name);
        let history_child = part.history.then(|| key(&history_child(part)));
        Self { own: key(&part.id), parent: part.parent.as_deref().map(key), history_child }
    }

    fn all(&self) -> impl Iterator<Item = Key> + use<> {
        [Some(self.own), self.parent, self.history_child].into_iter().flatten()
    }
}

#[derive(Default)]
struct Tombstones {
    /// Each with the time from which its turns are kept, if any.
    sessions: HashMap<Key, Option<Timestamp>>,
    rows: HashSet<RowId>,
    prompts: HashSet<Key>,
}

impl Tombstones {
    async fn load(connection: &mut PgConnection, sessions: Vec<i64>) -> sqlx::Result<Self> {
        let found = sqlx::query(
            "SELECT id AS session_id, keeps_from, NULL AS key, NULL AS prompt_hash
             FROM forgotten_sessions WHERE id = ANY ($1)
             UNION ALL SELECT session_id, NULL, key, prompt_hash FROM forgotten_rows WHERE session_id = ANY ($1)",
        )
        .bind(sessions)
        .fetch_all(connection)
        .await?;
        let mut tombstones = Self::default();
        for row in found {
            if row.try_get::<Option<i64>, _>("key")?.is_some() {
                tombstones.rows.insert(row.row_id()?);
                tombstones.prompts.extend(row.try_get::<Option<i64>, _>("prompt_hash")?.map(Key::from_signed));
            } else {
                tombstones.sessions.insert(row.key("session_id")?, row.optional_time("keeps_from")?);
            }
        }
        Ok(tombstones)
    }

    fn drop_rows(&self, kin: &Kin, part: &mut SessionPart) {
        let is_history = part.history;
        for session in [kin.own].into_iter().chain(kin.history_child) {
            part.rows.retain(|row| {
                let is_twin = || is_history && self.prompts.contains(&prompt_hash(session, &row.text));
                !self.rows.contains(&RowId { session, record: row.key }) && !is_twin()
            });
        }
    }

    /// Returns whether the part is of a forgotten session, and nothing is left of it.
    fn drop_session(&self, kin: &Kin, part: &mut SessionPart) -> bool {
        let mut is_forgotten = false;
        for keeps_from in kin.all().filter_map(|session| self.sessions.get(&session)) {
            let is_kept = |time| keeps_from.is_some_and(|from| time >= from);
            let had_turns = !(part.rows.is_empty() && part.replies.is_empty());
            part.rows.retain(|row| is_kept(row.timestamp));
            part.replies.retain(|reply| is_kept(reply.timestamp));
            is_forgotten |= had_turns || keeps_from.is_none();
        }
        is_forgotten && part.rows.is_empty() && part.replies.is_empty()
    }
}

/// Takes what was forgotten out of `chunks`, which then move their cursors as usual. Call it under the owner's lock.
pub async fn drop_forgotten(connection: &mut PgConnection, owner: &User, chunks: &mut [Chunk]) -> sqlx::Result<()> {
    let kin = chunks.iter().flat_map(|chunk| chunk.sessions.iter().map(|part| Kin::of(owner, chunk.harness, part)));
    let named = kin.flat_map(|kin| kin.all()).map(Key::signed).collect();
    let mut tombstones = Tombstones::load(connection, named).await?;
    if tombstones.sessions.is_empty() && tombstones.rows.is_empty() {
        return Ok(());
    }

    let mut late_subagents = Vec::new();
    for chunk in chunks {
        for mut part in std::mem::take(&mut chunk.sessions) {
            let kin = Kin::of(owner, chunk.harness, &part);
            tombstones.drop_rows(&kin, &mut part);
            if !tombstones.drop_session(&kin, &mut part) {
                chunk.sessions.push(part);
            } else if !part.history {
                chunk.end.state.clear();
                chunk.problems.clear();
            }
            // Its own subagents will name only it.
            let is_for_good = |session| tombstones.sessions.get(&session) == Some(&None);
            if kin.parent.is_some_and(is_for_good) && !is_for_good(kin.own) {
                tombstones.sessions.insert(kin.own, None);
                late_subagents.push(kin.own.signed());
            }
        }
    }
    if late_subagents.is_empty() { Ok(()) } else { add_for_sessions(connection, &late_subagents, None).await }
}
