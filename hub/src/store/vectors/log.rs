//! The log that vector indexes follow. Entries name rows; a follower reads their present vectors.

use relic_proto::ids::RowId;
use relic_vectors::LogPosition;
use sqlx::{PgConnection, PgPool, Row};

use crate::random;
use crate::store::database::{Columns, halves, row_id};

/// Searches wait for the embedded database's one connection, so each read is short.
const ROWS_PER_ENTRY: usize = 250;
const ROWS_PER_PAGE: i64 = 500;

/// The caller holds the lock of [`Record`](super::Record), so entries appear in order.
pub async fn append(connection: &mut PgConnection, rows: &[RowId]) -> sqlx::Result<()> {
    for rows in rows.chunks(ROWS_PER_ENTRY) {
        let (session_ids, keys) = halves(rows);
        sqlx::query(
            "INSERT INTO vector_changes
             VALUES ((SELECT coalesce(max(id), 0) + 1 FROM vector_changes), $1, cardinality($2::bigint[]), $2, $3)",
        )
        .bind(random::number())
        .bind(session_ids)
        .bind(keys)
        .execute(&mut *connection)
        .await?;
    }
    Ok(())
}

/// Whether the log still has the entry at `position`. It does not after a restore, or a change of model.
pub async fn holds(pool: &PgPool, position: LogPosition) -> sqlx::Result<bool> {
    sqlx::query_scalar("SELECT $1 = 0 OR EXISTS (SELECT FROM vector_changes WHERE id = $1 AND nonce = $2)")
        .bind(position.id.cast_signed())
        .bind(position.nonce.cast_signed())
        .fetch_one(pool)
        .await
}

/// The rows that the next entries name, and the last of those entries.
pub async fn page_after(pool: &PgPool, position: LogPosition) -> sqlx::Result<Option<(Vec<RowId>, LogPosition)>> {
    let entries = sqlx::query(
        "SELECT * FROM (
             SELECT *, sum(row_count) OVER (ORDER BY id) - row_count AS rows_before
             FROM vector_changes WHERE id > $1 ORDER BY id LIMIT $2) page
         WHERE rows_before < $2 ORDER BY id",
    )
    .bind(position.id.cast_signed())
    .bind(ROWS_PER_PAGE)
    .fetch_all(pool)
    .await?;
    let Some(last) = entries.last() else { return Ok(None) };
    let mut rows = Vec::new();
    for entry in &entries {
        let (session_ids, keys): (Vec<i64>, Vec<i64>) = (entry.try_get("session_ids")?, entry.try_get("keys")?);
        rows.extend(session_ids.into_iter().zip(keys).map(row_id));
    }
    Ok(Some((rows, LogPosition { id: last.count("id")?, nonce: last.key("nonce")?.0 })))
}

/// How many rows the entries after `position` name.
pub async fn rows_after(pool: &PgPool, position: LogPosition) -> sqlx::Result<u64> {
    sqlx::query_scalar("SELECT coalesce(sum(row_count), 0) FROM vector_changes WHERE id > $1")
        .bind(position.id.cast_signed())
        .fetch_one(pool)
        .await
        .map(i64::cast_unsigned)
}
