//! The rows that the change log added after a position.

use relic_index::LogPosition;
use relic_proto::api::TailRow;
use relic_proto::ids::RowId;
use sqlx::{PgPool, Row as _};

use super::visible::{PAGED, SESSION_COLUMNS};
use super::{ROWS, Selection, Sql, rows};
use crate::store::changes::{self, Entry, Operation};
use crate::store::database::{Columns, halves};

/// One query looks through at most this many entries of the log, or about this many rows.
const MOST_ENTRIES: i64 = 200;
const MOST_ROWS: i64 = 2000;

/// A position in the log, which may lie within an entry.
#[derive(Clone, Copy)]
pub struct TailPosition {
    pub entry: u64,
    /// Tells the entry from one that took its number after a restore.
    nonce: i64,
    /// How many of the entry's rows were already read.
    rows_passed: u16,
}

impl TailPosition {
    fn after(entry: u64, nonce: i64) -> Self {
        Self { entry, nonce, rows_passed: u16::MAX }
    }

    pub async fn end(pool: &PgPool) -> sqlx::Result<Self> {
        changes::end(pool).await.map(|last| Self::after(last.id, last.nonce.cast_signed()))
    }

    pub fn unpack([offset, nonce]: [i64; 2]) -> Self {
        Self { entry: offset.cast_unsigned() >> u16::BITS, nonce, rows_passed: offset as u16 }
    }

    pub fn pack(self) -> [i64; 2] {
        [(self.entry << u16::BITS | u64::from(self.rows_passed)).cast_signed(), self.nonce]
    }

    pub async fn is_in_log(self, pool: &PgPool) -> sqlx::Result<bool> {
        changes::holds(pool, LogPosition { id: self.entry, nonce: self.nonce.cast_unsigned() }).await
    }
}

impl Selection<'_> {
    /// The selected rows in a stretch of the log after `from`, and how far the log was read.
    pub async fn landed(
        &self,
        from: TailPosition,
        end: TailPosition,
        limit: usize,
    ) -> sqlx::Result<(Vec<TailRow>, TailPosition)> {
        let Stretch { ids, positions, mut next } = Stretch::read(self.visible.pool(), from, end).await?;
        if ids.is_empty() {
            return Ok((Vec::new(), next));
        }
        let (session_ids, keys) = halves(&ids);
        let mut sql = Sql::new(format!("{PAGED} SELECT r.*, {SESSION_COLUMNS}, added.number FROM unnest("));
        sql.push_bind(session_ids).push(", ").push_bind(keys).push(") WITH ORDINALITY added (session_id, key, number)");
        sql.push(" JOIN sessions s ON s.id = added.session_id");
        self.push_session_conditions(&mut sql);
        sql.push(format_args!(", LATERAL (SELECT * FROM {ROWS} r WHERE r.session_id = s.id AND r.key = added.key"));
        self.push_row_conditions(&mut sql);
        sql.push(format_args!(" LIMIT 1) r ORDER BY added.number LIMIT {limit}"));
        let decode = |row: &_, place| Ok((Columns::count(row, "number")?, rows::decode_with_place(row, place)?));
        let (found, is_cut) = self.visible.fetch_page(sql, decode, |(_, found)| &found.row.text).await?;
        if let Some(&(number, _)) = found.last().filter(|_| is_cut || found.len() == limit) {
            next = positions[number as usize - 1];
        }
        Ok((found.into_iter().map(|(_, row)| row).collect(), next))
    }
}

struct Stretch {
    ids: Vec<RowId>,
    /// The position just after each of `ids`.
    positions: Vec<TailPosition>,
    next: TailPosition,
}

impl Stretch {
    async fn read(pool: &PgPool, from: TailPosition, end: TailPosition) -> sqlx::Result<Self> {
        let log = sqlx::query(
            "SELECT * FROM (
                 SELECT *, sum(row_count) OVER (ORDER BY id) - row_count AS rows_before
                 FROM changes WHERE id BETWEEN $1 AND $2 ORDER BY id LIMIT $3) page
             WHERE rows_before < $4 ORDER BY id",
        )
        .bind(from.entry.cast_signed())
        .bind(end.entry.cast_signed())
        .bind(MOST_ENTRIES)
        .bind(MOST_ROWS)
        .fetch_all(pool)
        .await?;
        let mut stretch = Self { ids: Vec::new(), positions: Vec::new(), next: from };
        for row in &log {
            let (entry, after) = (Entry::from_row(row)?, TailPosition::after(row.count("id")?, row.try_get("nonce")?));
            stretch.next = after;
            if entry.operation != Operation::Add {
                continue;
            }
            let passed = if after.entry == from.entry { from.rows_passed.into() } else { 0 };
            for (id, rows_passed) in entry.rows().zip(1..).skip(passed) {
                stretch.ids.push(id);
                stretch.positions.push(TailPosition { rows_passed, ..after });
            }
        }
        Ok(stretch)
    }
}
