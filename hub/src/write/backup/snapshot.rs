//! A view of the database that stays the same for as long as an export takes.

use std::time::Duration;

use axum::http::StatusCode;
use sqlx::postgres::PgRow;
use sqlx::{Acquire, AssertSqlSafe, PgPool, Postgres, Transaction};

use super::tables::{self, Table};
use crate::error::{Error, Result};
use crate::random;
use crate::store::damage::unless_damaged;
use crate::store::database::schema;

/// The advisory lock that keeps exports from taking all of a server's connections.
const EXPORT_LOCK: i64 = i64::from_be_bytes(*b"relicexp");
const THAW_RETRY_DELAY: Duration = Duration::from_secs(1);
const INTERRUPTED: &str = "a token was revoked, or the database's connection was lost, while the export ran";

pub enum Snapshot {
    /// A transaction, beside which others may write.
    Held(Transaction<'static, Postgres>),
    /// A transaction would keep the embedded database's one connection from searches. So that connection is made
    /// read-only, which holds off every writer, and is borrowed for one page at a time.
    Frozen { pool: PgPool, mark: String },
}

impl Snapshot {
    pub async fn hold(pool: &PgPool) -> Result<Self> {
        let mut transaction = pool.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
        let is_alone: bool = sqlx::query_scalar(
            "SELECT pg_try_advisory_xact_lock($1), set_config('idle_in_transaction_session_timeout', '0', true)",
        )
        .bind(EXPORT_LOCK)
        .fetch_one(&mut *transaction)
        .await?;
        // A table is read by its rows' addresses, and these have none: they would come out empty.
        let spread: Vec<String> = sqlx::query_scalar(
            "SELECT relname::text FROM pg_class WHERE relkind IN ('p', 'f') AND pg_table_is_visible(oid)",
        )
        .fetch_all(&mut *transaction)
        .await?;
        if let Some(table) = spread.iter().find(|name| schema::has_table(name)) {
            let message = format!("the table `{table}` is partitioned or foreign; back this database up with pg_dump");
            return Err(Error::new(StatusCode::CONFLICT, "partitioned", message));
        }
        if is_alone { Ok(Self::Held(transaction)) } else { Err(under_way()) }
    }

    /// Nothing can write until [`end`](Self::end), so the caller must not be cancelled.
    pub async fn freeze(pool: &PgPool) -> Result<Self> {
        let mark = random::hex(8);
        let frozen = sqlx::query(
            "SELECT set_config('default_transaction_read_only', 'on', false), set_config('relic.export', $1, false)
             WHERE current_setting('transaction_read_only') = 'off'",
        )
        .bind(&mark)
        .fetch_optional(pool)
        .await?;
        frozen.map(|_| Self::Frozen { pool: pool.clone(), mark }).ok_or_else(under_way)
    }

    pub async fn tables(&mut self) -> sqlx::Result<Vec<Table>> {
        match self {
            Self::Held(transaction) => {
                // A table that is rewritten, as by a migration, would look empty to this snapshot.
                let names: Vec<_> = tables::discover(transaction).await?.iter().map(Table::identifier).collect();
                let lock = format!("LOCK {} IN ACCESS SHARE MODE", names.join(", "));
                sqlx::query(AssertSqlSafe(lock)).execute(&mut **transaction).await?;
                tables::discover(transaction).await
            }
            Self::Frozen { pool, .. } => tables::discover(&mut *pool.acquire().await?).await,
        }
    }

    pub async fn fetch_unless_damaged(&mut self, sql: String) -> Result<Option<Vec<PgRow>>> {
        let query = sqlx::query(AssertSqlSafe(sql)).persistent(false);
        match self {
            Self::Held(transaction) => {
                // A failure then ends this savepoint, and not the snapshot.
                let mut attempt = transaction.begin().await?;
                let rows = unless_damaged(query.fetch_all(&mut *attempt).await)?;
                attempt.rollback().await?;
                Ok(rows)
            }
            Self::Frozen { pool, mark } => {
                let mut connection = pool.acquire().await?;
                let is_frozen = sqlx::query("SELECT WHERE current_setting('relic.export', true) = $1").bind(&*mark);
                is_frozen.fetch_optional(&mut *connection).await?.ok_or_else(interrupted)?;
                Ok(unless_damaged(query.fetch_all(&mut *connection).await)?)
            }
        }
    }

    /// Fails if the view may have changed.
    pub async fn end(self) -> Result<()> {
        let (pool, mark) = match self {
            Self::Held(transaction) => return Ok(transaction.rollback().await?),
            Self::Frozen { pool, mark } => (pool, mark),
        };
        loop {
            let thaw = "SELECT set_config('default_transaction_read_only', 'off', false)
                        WHERE current_setting('relic.export', true) = $1";
            match sqlx::query(thaw).bind(&mark).fetch_optional(&pool).await {
                Ok(Some(_)) => return Ok(()),
                Ok(None) => {
                    tracing::warn!("an export was given up: {INTERRUPTED}");
                    return Err(interrupted());
                }
                Err(error @ sqlx::Error::PoolClosed) => return Err(error.into()),
                Err(error) => tracing::warn!("cannot let changes in after an export, and will try again: {error}"),
            }
            tokio::time::sleep(THAW_RETRY_DELAY).await;
        }
    }
}

fn interrupted() -> Error {
    Error::unavailable(INTERRUPTED)
}

fn under_way() -> Error {
    Error::unavailable("another export is under way; try again when it has ended")
}
