//! Figures that a Postgres server gives.

use anyhow::Context;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

/// It leaves out the write-ahead log.
pub fn database_bytes(url: &str) -> anyhow::Result<u64> {
    query_number(url, "SELECT pg_database_size(current_database())")
}

/// `sql` gives one `bigint`.
pub fn query_number(url: &str, sql: &str) -> anyhow::Result<u64> {
    let number: sqlx::Result<i64> =
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let mut connection = PgConnection::connect(url).await?;
            let number = sqlx::query_scalar(AssertSqlSafe(sql.to_owned())).fetch_one(&mut connection).await?;
            connection.close().await.map(|()| number)
        });
    Ok(number.with_context(|| format!("cannot run `{sql}`"))?.try_into()?)
}
