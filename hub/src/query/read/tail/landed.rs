//! The rows that the change log added after a position.

use relic_index::LogPosition;
use relic_proto::api::TailRow;
use relic_proto::ids::RowId;
use sqlx::{PgPool, Row as _};

use super::Wanted;
use crate::error::Result;
use crate::query::read::{Params, Sql, paging};
use crate::store::changes::{self, Entry, Operation};
use crate::store::database::{Columns, halves};

/// What one query looks through.
const ENTRIES: i64 = 200;
const ROWS: i64 = 2000;

/// A place in the log, which may lie within an entry.
#[derive(Clone, Copy)]
pub struct Position {
    pub entry: u64,
    /// Tells the entry from one that took its number after a restore.
    nonce: i64,
    /// How many of the entry's rows lie behind.
    rows_passed: u16,
}

impl Position {
    fn after(entry: u64, nonce: i64) -> Self {
        Self { entry, nonce, rows_passed: u16::MAX }
    }

    pub async fn end(pool: &PgPool) -> sqlx::Result<Self> {
        changes::end(pool).await.map(|last| Self::after(last.id, last.nonce.cast_signed()))
    }

    pub fn from_params(params: &Params) -> Result<Option<Self>> {
        let unpack = |[place, nonce]: [i64; 2]| Self {
            entry: place.cast_unsigned() >> u16::BITS,
            nonce,
            rows_passed: place as u16,
        };
        Ok(paging::decode("tail", params)?.map(unpack))
    }

    pub fn cursor(self) -> String {
        paging::encode("tail", [(self.entry << u16::BITS | u64::from(self.rows_passed)).cast_signed(), self.nonce])
    }

    pub async fn is_in_log(self, pool: &PgPool) -> sqlx::Result<bool> {
        changes::holds(pool, LogPosition { id: self.entry, nonce: self.nonce.cast_unsigned() }).await
    }
}

/// The wanted rows in a stretch of the log after `from`, and how far it was read.
pub async fn rows(
    pool: &PgPool,
    wanted: &Wanted<'_>,
    from: Position,
    end: Position,
) -> sqlx::Result<(Vec<TailRow>, Position)> {
    let Stretch { ids, positions, mut next } = Stretch::read(pool, from, end).await?;
    if ids.is_empty() {
        return Ok((Vec::new(), next));
    }
    let (session_ids, keys) = halves(&ids);
    let mut sql = Sql::new("SELECT r.*, s.name AS session, s.place_id, s.harness, added.number FROM unnest(");
    sql.push_bind(session_ids).push(", ").push_bind(keys).push(") WITH ORDINALITY added (session_id, key, number)");
    sql.push(" JOIN sessions s ON s.id = added.session_id");
    wanted.push_session_conditions(&mut sql);
    sql.push(", LATERAL (SELECT * FROM rows r WHERE r.session_id = s.id AND r.key = added.key");
    wanted.push_row_conditions(&mut sql);
    sql.push(format_args!(" LIMIT 1) r ORDER BY added.number LIMIT {}", wanted.limit));
    let found = sql.build().fetch_all(pool).await?;
    if let Some(last) = found.last().filter(|_| found.len() == wanted.limit) {
        next = positions[last.count("number")? as usize - 1];
    }
    let rows = found.iter().filter_map(|row| wanted.decode(row).transpose());
    Ok((rows.collect::<sqlx::Result<_>>()?, next))
}

struct Stretch {
    ids: Vec<RowId>,
    /// Just after each of `ids`.
    positions: Vec<Position>,
    next: Position,
}

impl Stretch {
    async fn read(pool: &PgPool, from: Position, end: Position) -> sqlx::Result<Self> {
        let log = sqlx::query(
            "SELECT * FROM (
                 SELECT *, sum(row_count) OVER (ORDER BY id) - row_count AS rows_before
                 FROM changes WHERE id BETWEEN $1 AND $2 ORDER BY id LIMIT $3) page
             WHERE rows_before < $4 ORDER BY id",
        )
        .bind(from.entry.cast_signed())
        .bind(end.entry.cast_signed())
        .bind(ENTRIES)
        .bind(ROWS)
        .fetch_all(pool)
        .await?;
        let mut stretch = Self { ids: Vec::new(), positions: Vec::new(), next: from };
        for row in &log {
            let (entry, after) = (Entry::from_row(row)?, Position::after(row.count("id")?, row.try_get("nonce")?));
            stretch.next = after;
            if entry.operation != Operation::Add {
                continue;
            }
            let passed = if after.entry == from.entry { from.rows_passed.into() } else { 0 };
            for (id, rows_passed) in entry.rows().zip(1..).skip(passed) {
                stretch.ids.push(id);
                stretch.positions.push(Position { rows_passed, ..after });
            }
        }
        Ok(stretch)
    }
}
