//! Tombstones that follow a row into the forks that are pushed later, whatever session those belong to.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use relic_proto::ids::{Key, RowId};
use relic_proto::sync::{Chunk, NewRow, SessionPart};
use sqlx::{AssertSqlSafe, PgConnection};

use super::tombstones::{self, ForgottenRow};
use crate::store::database::{halves, row_id};
use crate::store::upgrade;
use crate::store::users::User;

/// SQL for the rows of the sessions `$1`, which takes more conditions. A Codex thread without turn ids gives equal
/// texts one origin, so each row also has the number of its `occurrence`. Forgotten rows keep theirs.
pub const NUMBERED_SQL: &str = "
    SELECT * FROM (
        SELECT *, CASE WHEN hidden = 0 THEN row_number() OVER (PARTITION BY session_id, origin, hidden ORDER BY seq, key)
                       ELSE 1 END::integer - 1 AS occurrence
        FROM (SELECT session_id, key, origin, seq, hidden, true AS is_stored,
                     CASE WHEN kind <> 'meta' AND hidden = 0 THEN timestamp END AS turn_time
              FROM rows WHERE session_id = ANY ($1)
              UNION ALL SELECT session_id, key, origin, seq, 0, false, NULL
              FROM forgotten_rows WHERE session_id = ANY ($1) AND origin IS NOT NULL) known) numbered
    WHERE is_stored";

/// How far apart a transcript and a prompt history may date one prompt.
pub const TWIN_SECONDS: i64 = 10;

/// Names a prompt for a history that does not say which session it was typed in.
fn prompt_mark(text: &str, time: Timestamp, shift: i64) -> i64 {
    Key::of(&[b"prompt at", &(time.as_second() / TWIN_SECONDS + shift).to_be_bytes(), text.as_bytes()]).signed()
}

/// What to add tombstones for, before it is deleted.
pub enum Going<'a> {
    Rows(&'a [RowId]),
    /// All their rows, apart from those with the `inherited` origins.
    Sessions {
        sessions: &'a [i64],
        inherited: &'a [i64],
    },
}

pub async fn add(connection: &mut PgConnection, user_id: i32, going: Going<'_>) -> sqlx::Result<()> {
    let ((sessions, keys), inherited, condition) = match going {
        Going::Rows(rows) => {
            (halves(rows), &[][..], "(session_id, key) IN (SELECT * FROM unnest($1::bigint[], $2::bigint[]))")
        }
        Going::Sessions { sessions, inherited } => ((sessions.to_vec(), Vec::new()), inherited, "true"),
    };
    let sql = format!(
        "WITH going AS ({NUMBERED_SQL} AND {condition} AND origin <> ALL ($3)),
              added AS (INSERT INTO forgotten_records SELECT $4, origin, occurrence FROM going ON CONFLICT DO NOTHING)
         SELECT text, timestamp FROM going JOIN rows r USING (session_id, key)
         WHERE r.session_id = ANY ($1) AND kind = 'text' AND role = 'user' AND label IS DISTINCT FROM 'history'"
    );
    let query = sqlx::query_as(AssertSqlSafe(sql)).bind(sessions).bind(keys).bind(inherited).bind(user_id);
    let prompts: Vec<(String, jiff_sqlx::Timestamp)> = query.fetch_all(&mut *connection).await?;
    add_marks(connection, user_id, prompts.iter().map(|(text, time)| prompt_mark(text, time.to_jiff(), 0)).collect())
        .await
}

/// For marks that occur once in a session.
pub async fn add_marks(connection: &mut PgConnection, user_id: i32, marks: Vec<i64>) -> sqlx::Result<()> {
    sqlx::query("INSERT INTO forgotten_records SELECT $1, unnest($2::bigint[]), 0 ON CONFLICT DO NOTHING")
        .bind(user_id)
        .bind(marks)
        .execute(connection)
        .await
        .map(drop)
}

/// What a row may be known by, beside its origin.
fn other_marks(part: &SessionPart, row: &NewRow) -> Vec<i64> {
    if part.history && part.id.starts_with(upgrade::DAY_OF_PROMPTS) {
        return (-1..=1).map(|shift| prompt_mark(&row.text, row.timestamp, shift)).collect();
    }
    // Relic 0.1 kept only a forgotten row's key.
    row.uuid.iter().filter(|uuid| relic_extract::text::is_uuid(uuid)).map(|_| row.key.signed()).collect()
}

fn pushed_rows<'a>(owner: &'a User, chunks: &'a [Chunk]) -> impl Iterator<Item = (RowId, &'a SessionPart, &'a NewRow)> {
    let parts = chunks.iter().flat_map(|chunk| chunk.sessions.iter().map(|part| (chunk.harness, part)));
    parts.flat_map(|(harness, part)| {
        let session = Key::of_session(&owner.name, harness, &part.id);
        part.rows.iter().map(move |row| (RowId { session, record: row.key }, part, row))
    })
}

/// Gives each pushed copy of a forgotten row a tombstone in its own session. A row that is already stored is left
/// alone, since no preview named it.
pub async fn mark_copies(connection: &mut PgConnection, owner: &User, chunks: &[Chunk]) -> sqlx::Result<()> {
    let marks = |(_, part, row): (_, _, &NewRow)| other_marks(part, row).into_iter().chain([row.origin.signed()]);
    let found: Vec<(i64, i32)> =
        sqlx::query_as("SELECT mark, occurrence FROM forgotten_records WHERE user_id = $1 AND mark = ANY ($2)")
            .bind(owner.id)
            .bind(pushed_rows(owner, chunks).flat_map(marks).collect::<Vec<_>>())
            .fetch_all(&mut *connection)
            .await?;
    if found.is_empty() {
        return Ok(());
    }
    let origins: HashSet<i64> = found.iter().map(|&(mark, _)| mark).collect();
    let forgotten: HashSet<(i64, i32)> = found.into_iter().collect();
    let suspects = pushed_rows(owner, chunks).filter(|&pushed| marks(pushed).any(|mark| origins.contains(&mark)));
    let suspects: Vec<_> = suspects.collect();

    let known: Vec<(i64, i64, i64, i64, bool)> = sqlx::query_as(
        "SELECT session_id, key, origin, seq, hidden = 0 FROM rows WHERE session_id = ANY ($1) AND origin = ANY ($2)
         UNION ALL SELECT session_id, key, origin, seq, true FROM forgotten_rows
         WHERE session_id = ANY ($1) AND origin = ANY ($2)",
    )
    .bind(Vec::from_iter(suspects.iter().map(|(id, ..)| id.session.signed()).collect::<HashSet<_>>()))
    .bind(suspects.iter().map(|(.., row)| row.origin.signed()).collect::<Vec<_>>())
    .fetch_all(&mut *connection)
    .await?;
    let mut namesakes: HashMap<(Key, i64), BTreeMap<Key, i64>> = HashMap::new();
    for &(session, key, origin, seq, _) in known.iter().filter(|known| known.4) {
        namesakes.entry((Key::from_signed(session), origin)).or_default().insert(Key::from_signed(key), seq);
    }
    for (id, _, row) in &suspects {
        namesakes.entry((id.session, row.origin.signed())).or_default().entry(row.key).or_insert(row.seq.cast_signed());
    }

    let known: HashSet<RowId> = known.iter().map(|known| row_id((known.0, known.1))).collect();
    let copies = suspects.into_iter().filter(|(id, part, row)| {
        let (origin, seq) = (row.origin.signed(), row.seq.cast_signed());
        let occurrence = namesakes[&(id.session, origin)].values().filter(|&&other| other < seq).count() as i32;
        let is_marked = || other_marks(part, row).into_iter().any(|mark| forgotten.contains(&(mark, 0)));
        !known.contains(id) && (forgotten.contains(&(origin, occurrence)) || is_marked())
    });
    tombstones::add_for_rows(connection, copies.map(|(id, _, row)| ForgottenRow::pushed(id.session, row)).collect())
        .await
}
