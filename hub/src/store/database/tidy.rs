//! What a server's background processes do, for the embedded database, which has none.

use std::time::Duration;

use sqlx::{AssertSqlSafe, PgConnection, PgPool};
use tokio_util::sync::CancellationToken;

use crate::store::damage::unless_damaged;

const INTERVAL: Duration = Duration::from_secs(20);
/// Bounds the write-ahead log's size on disk, and the time that recovery from a crash takes.
const LOG_BYTES_BETWEEN_CHECKPOINTS: i64 = 128 << 20;

/// Dead rows make a table grow just as new ones do, so growth since the last vacuum covers both. Long values are in
/// a table of their own, which grows apart. A vacuum reads the new pages while all else waits, so it comes at least
/// every 32 MB; statistics are renewed each time the size passes a power of 1.25.
const GROWN_TABLES: &str = "
    SELECT t.oid::regclass::text, bool_or(floor(log(1.25, pages + 1)) > floor(log(1.25, part.relpages + 1)))
    FROM pg_class t JOIN pg_class part ON part.oid IN (t.oid, t.reltoastrelid),
         LATERAL (SELECT pg_relation_size(part.oid) / 8192 AS pages) size
    WHERE t.relkind = 'r' AND t.relnamespace = 'public'::regnamespace
      AND pages > part.relpages + least(part.relpages / 4 + 16, 4096)
    GROUP BY t.oid";

pub async fn keep_tidy(pool: PgPool, stop: CancellationToken) {
    while stop.run_until_cancelled(tokio::time::sleep(INTERVAL)).await.is_some() {
        if let Err(error) = tidy(&pool).await {
            tracing::warn!("cannot tidy the embedded database: {error}");
        }
    }
}

pub(super) async fn tidy(pool: &PgPool) -> sqlx::Result<()> {
    let grown: Vec<(String, bool)> = sqlx::query_as(GROWN_TABLES).fetch_all(pool).await?;
    for (table, must_analyse) in grown {
        // A damaged table must not keep the log from its checkpoint.
        unless_damaged(
            sqlx::raw_sql(AssertSqlSafe(format!("VACUUM (ANALYZE {must_analyse}) {table}"))).execute(pool).await,
        )?;
    }
    checkpoint_if_due(&mut *pool.acquire().await?).await
}

/// Runs a checkpoint if enough has been logged since the last. It may be called within a transaction.
pub async fn checkpoint_if_due(connection: &mut PgConnection) -> sqlx::Result<()> {
    let logged: i64 =
        sqlx::query_scalar("SELECT (pg_current_wal_lsn() - redo_lsn)::bigint FROM pg_control_checkpoint()")
            .fetch_one(&mut *connection)
            .await?;
    if logged > LOG_BYTES_BETWEEN_CHECKPOINTS {
        sqlx::query("CHECKPOINT").execute(connection).await?;
    }
    Ok(())
}
