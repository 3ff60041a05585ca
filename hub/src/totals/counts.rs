//! A session's number of rows.

use relic_proto::Kind;
use sqlx::PgPool;

use super::mirror::Summary;

pub struct Counts {
    pub place: i32,
    /// The copy of a memory file has rows, and is not.
    pub is_listed: bool,
    /// In the order of [`Kind::ALL`].
    pub rows: [u64; Kind::ALL.len()],
}

impl Summary for Counts {
    async fn load(pool: &PgPool, sessions: &[i64]) -> sqlx::Result<Vec<(i64, Self)>> {
        let stored: Vec<(i64, i32, bool, [i64; Kind::ALL.len()])> =
            sqlx::query_as("SELECT id, place_id, ended IS NOT NULL, row_counts FROM sessions WHERE id = ANY ($1)")
                .bind(sessions)
                .fetch_all(pool)
                .await?;
        let counts = stored
            .into_iter()
            .map(|(id, place, is_listed, rows)| (id, Self { place, is_listed, rows: rows.map(i64::cast_unsigned) }));
        Ok(counts.collect())
    }
}
