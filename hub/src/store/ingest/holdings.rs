//! Which source holds which rows. It tells a rewrite, which drops rows, from an older and shorter copy.

use std::collections::{BTreeMap, HashSet};

use relic_proto::ids::{Key, RowId};
use sqlx::PgConnection;

use super::slice::Accepted;
use super::sources::Source;
use crate::store::database::{CopyRows, halves};

#[derive(sqlx::FromRow)]
struct Holding {
    generation: i64,
    end_offset: i64,
    session_id: i64,
    keys: Vec<u8>,
}

impl Holding {
    fn rows(&self) -> impl Iterator<Item = RowId> {
        let session = Key::from_signed(self.session_id);
        self.keys.as_chunks().0.iter().map(move |&key| RowId { session, record: Key(u64::from_be_bytes(key)) })
    }
}

/// What one reading of a file gave.
#[derive(Default)]
struct Reading {
    rows: Vec<RowId>,
    sessions: Vec<i64>,
    end_offset: u64,
}

impl Reading {
    fn is_shorter_copy_of(&self, older: &Self) -> bool {
        self.rows.is_empty() || (self.end_offset < older.end_offset && older.rows.starts_with(&self.rows))
    }
}

/// A generation of a source that is no longer the truth about a session.
pub struct DroppedGeneration {
    pub generation: i64,
    pub sessions: Vec<i64>,
}

pub struct Settled {
    pub dropped_generations: Vec<DroppedGeneration>,
    /// Rows that no source holds any longer.
    pub dropped_rows: Vec<RowId>,
}

/// A prompt history is left out: harnesses trim it, and that takes nothing back.
pub async fn record(connection: &mut PgConnection, accepted: &[Accepted]) -> sqlx::Result<()> {
    let mut copy = CopyRows::new();
    for Accepted { source_id, generation, chunk, sessions, .. } in accepted {
        let mut keys_by_session: BTreeMap<i64, Vec<u8>> = BTreeMap::new();
        for (part, session) in chunk.sessions.iter().zip(sessions) {
            if let Some(session) = *session
                && !part.history
                && !(part.rows.is_empty() && part.replies.is_empty())
            {
                keys_by_session
                    .entry(session)
                    .or_default()
                    .extend(part.rows.iter().flat_map(|row| row.key.0.to_be_bytes()));
            }
        }
        for (session, keys) in keys_by_session {
            copy.row(5).bigint(*source_id).bigint((*generation).into()).bigint(chunk.end.offset.cast_signed());
            copy.bigint(session).bytes(&keys);
        }
    }
    let statement = "COPY holdings (source_id, generation, end_offset, session_id, keys) FROM STDIN (FORMAT binary)";
    copy.send(connection, statement).await
}

pub async fn of_generation(
    connection: &mut PgConnection,
    source_id: i64,
    generation: u32,
) -> sqlx::Result<HashSet<RowId>> {
    let holdings: Vec<Holding> = sqlx::query_as("SELECT * FROM holdings WHERE source_id = $1 AND generation = $2")
        .bind(source_id)
        .bind(i64::from(generation))
        .fetch_all(connection)
        .await?;
    Ok(holdings.iter().flat_map(Holding::rows).collect())
}

/// Takes forgotten rows out of every reading, so that a later one, which lacks them, still compares with it.
pub async fn release(connection: &mut PgConnection, rows: &[RowId]) -> sqlx::Result<()> {
    let holdings: Vec<(i64, i64, i64, i64, Vec<u8>)> = sqlx::query_as(
        "SELECT source_id, generation, end_offset, session_id, keys FROM holdings WHERE session_id = ANY ($1)",
    )
    .bind(halves(rows).0)
    .fetch_all(&mut *connection)
    .await?;
    let going: HashSet<RowId> = rows.iter().copied().collect();
    for (source_id, generation, end_offset, session_id, keys) in holdings {
        let holding = Holding { generation, end_offset, session_id, keys };
        let kept = holding.rows().filter(|row| !going.contains(row));
        let kept: Vec<u8> = kept.flat_map(|row| row.record.0.to_be_bytes()).collect();
        if kept.len() < holding.keys.len() {
            sqlx::query("UPDATE holdings SET keys = $5 WHERE (source_id, generation, end_offset, session_id) = ($1, $2, $3, $4)")
                .bind(source_id)
                .bind(generation)
                .bind(end_offset)
                .bind(session_id)
                .bind(kept)
                .execute(&mut *connection)
                .await?;
        }
    }
    Ok(())
}

/// Lets go of the older generations of a source that has been read whole again, except those that it is only a
/// shorter copy of. They are looked at again as the file grows.
pub async fn settle(connection: &mut PgConnection, source: &mut Source) -> sqlx::Result<Settled> {
    let holdings: Vec<Holding> =
        sqlx::query_as("SELECT * FROM holdings WHERE source_id = $1 ORDER BY generation, end_offset, session_id")
            .bind(source.id)
            .fetch_all(&mut *connection)
            .await?;
    let mut readings: BTreeMap<i64, Reading> = BTreeMap::new();
    for holding in &holdings {
        let reading = readings.entry(holding.generation).or_default();
        reading.rows.extend(holding.rows());
        reading.sessions.push(holding.session_id);
        reading.end_offset = holding.end_offset.cast_unsigned();
    }
    let current = readings.remove(&source.generation.into()).unwrap_or_default();
    let current = Reading { end_offset: source.end_offset, ..current };
    let (kept, dropped): (Vec<_>, Vec<_>) =
        readings.into_iter().partition(|(_, older)| current.is_shorter_copy_of(older));
    source.has_older_generations = !kept.is_empty();

    let generations: Vec<i64> = dropped.iter().map(|(generation, _)| *generation).collect();
    let sessions: Vec<i64> = dropped.iter().flat_map(|(_, reading)| reading.sessions.clone()).collect();
    sqlx::query("DELETE FROM holdings WHERE source_id = $1 AND generation = ANY ($2)")
        .bind(source.id)
        .bind(generations)
        .execute(&mut *connection)
        .await?;
    let remaining: Vec<Holding> = sqlx::query_as("SELECT * FROM holdings WHERE session_id = ANY ($1)")
        .bind(sessions)
        .fetch_all(connection)
        .await?;

    let mut seen: HashSet<RowId> = remaining.iter().flat_map(Holding::rows).collect();
    let mut settled = Settled { dropped_generations: Vec::new(), dropped_rows: Vec::new() };
    for (generation, reading) in dropped {
        settled.dropped_rows.extend(reading.rows.into_iter().filter(|&row| seen.insert(row)));
        settled.dropped_generations.push(DroppedGeneration { generation, sessions: reading.sessions });
    }
    Ok(settled)
}
