//! Vectors as Postgres keeps them.

pub mod link;
pub mod log;

use std::collections::HashMap;
use std::ops::Range;

use relic_proto::ids::RowId;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, PgConnection, PgExecutor, PgPool, Row};

use crate::store::damage::around;
use crate::store::database::{Columns, halves};

/// The id of the text of the row `r`. Postgres works it out, so that linking moves no text.
const TEXT_ID_SQL: &str = "('x' || encode(substr(sha256(convert_to(r.text, 'UTF8')), 1, 8), 'hex'))::bit(64)::bigint";

/// A text is read up to this length, which is more than its chunks can cover.
const READ_CHARS: i32 = 128 << 10;

/// The one row of `embedding`.
#[derive(sqlx::FromRow)]
pub struct Record {
    pub model: Option<String>,
    #[sqlx(try_from = "i32")]
    pub dimensions: usize,
    #[sqlx(try_from = "i64")]
    pub linked: u64,
    #[sqlx(try_from = "i64")]
    pub queued: u64,
}

impl Record {
    pub async fn read(executor: impl PgExecutor<'_>) -> sqlx::Result<Self> {
        sqlx::query_as("SELECT * FROM embedding").fetch_one(executor).await
    }

    /// Holds off every other writer of vectors until the transaction ends.
    pub async fn lock(connection: &mut PgConnection) -> sqlx::Result<Self> {
        sqlx::query_as("SELECT * FROM embedding FOR UPDATE").fetch_one(connection).await
    }
}

/// A cosine needs no length, so each vector is stretched until its largest number fills a byte.
pub fn pack(vector: &[f32]) -> impl Iterator<Item = u8> {
    let largest = vector.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
    vector.iter().map(move |value| ((value / largest * f32::from(i8::MAX)).round() as i8).cast_unsigned())
}

/// Reverses [`pack`]. The vectors keep their directions, but not their lengths.
pub fn unpack(directions: &[u8], dimensions: usize) -> Vec<Vec<f32>> {
    let unpack_one = |bytes: &[u8]| bytes.iter().map(|byte| f32::from(byte.cast_signed())).collect();
    directions.chunks_exact(dimensions).map(unpack_one).collect()
}

/// The bytes of each row's text that its chunks cover.
pub async fn spans_of(pool: &PgPool, rows: &[RowId]) -> sqlx::Result<HashMap<RowId, Vec<Range<usize>>>> {
    if rows.is_empty() {
        return Ok(HashMap::new());
    }
    let (session_ids, keys) = halves(rows);
    let found = sqlx::query(
        "SELECT session_id, key, spans FROM unnest($1::bigint[], $2::bigint[]) named (session_id, key), LATERAL (
             SELECT spans FROM text_rows t JOIN vectors USING (text_id)
             WHERE t.session_id = named.session_id AND t.key = named.key LIMIT 1) v",
    )
    .bind(session_ids)
    .bind(keys)
    .fetch_all(pool)
    .await?;
    let decode = |row: &PgRow| {
        let ends: Vec<i32> = row.try_get("spans")?;
        Ok((row.row_id()?, ends.chunks_exact(2).map(|span| span[0] as usize..span[1] as usize).collect()))
    };
    found.iter().map(decode).collect()
}

/// The newest queued texts, with their ids. A text whose rows have just gone is passed over.
pub async fn newest_queued(pool: &PgPool, most: usize) -> sqlx::Result<Vec<(i64, String)>> {
    let newest = sqlx::query_scalar("SELECT text_id FROM embed_queue ORDER BY newest DESC LIMIT $1").bind(most as i64);
    let newest: Vec<i64> = newest.fetch_all(pool).await?;
    let sql = format!(
        "SELECT q.text_id, found.text FROM unnest($1::bigint[]) WITH ORDINALITY q (text_id, position), LATERAL (
             SELECT left(r.text, $2) AS text FROM text_rows t, LATERAL (
                 SELECT text FROM rows WHERE session_id = t.session_id AND key = t.key AND hidden = 0 LIMIT 1) r
             WHERE t.text_id = q.text_id AND {TEXT_ID_SQL} = q.text_id LIMIT 1) found
         ORDER BY position"
    );
    let read =
        |ids: &[i64]| sqlx::query_as(AssertSqlSafe(sql.clone())).bind(ids.to_vec()).bind(READ_CHARS).fetch_all(pool);
    Ok(around(&newest, read).await?.0.concat())
}

/// The rows come without their text, which the vector index doesn't read.
pub async fn of_rows(pool: &PgPool, model: &str, rows: &[RowId]) -> sqlx::Result<Vec<PgRow>> {
    Ok(around(rows, |some| of_readable_rows(pool, model, some)).await?.0.into_iter().flatten().collect())
}

async fn of_readable_rows(pool: &PgPool, model: &str, rows: &[RowId]) -> sqlx::Result<Vec<PgRow>> {
    let (session_ids, keys) = halves(rows);
    sqlx::query(
        "SELECT found.* FROM unnest($1::bigint[], $2::bigint[]) named (session_id, key), LATERAL (
             SELECT r.session_id, r.key, origin, kind, role, label, tool, r.model, is_error, timestamp, files,
                    place_id, harness, action, directions, '' AS text, NULL::bytea AS packed_rest
             FROM text_rows t JOIN vectors v USING (text_id) JOIN rows r USING (session_id, key)
             JOIN sessions s ON s.id = r.session_id
             WHERE t.session_id = named.session_id AND t.key = named.key AND hidden = 0 AND v.model = $3
             LIMIT 1) found",
    )
    .bind(session_ids)
    .bind(keys)
    .bind(model)
    .fetch_all(pool)
    .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_keeps_a_vectors_direction() {
        let vector: Vec<f32> = (0..384).map(|number| (number as f32 * 1.7).sin().powi(5) / 20.0).collect();
        let packed: Vec<u8> = pack(&vector).chain(pack(&vector)).collect();
        let unpacked = unpack(&packed, 384);
        assert_eq!((packed.len(), unpacked.len()), (768, 2));
        let dot = |left: &[f32], right: &[f32]| left.iter().zip(right).map(|(a, b)| a * b).sum::<f32>();
        let cosine = dot(&vector, &unpacked[1]) / (dot(&vector, &vector) * dot(&unpacked[1], &unpacked[1])).sqrt();
        assert!(cosine > 0.9999, "{cosine}");
    }
}
