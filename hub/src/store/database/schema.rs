//! Which version a database's schema has, and moving it on.

use anyhow::{Context, ensure};
use sqlx::PgConnection;
use sqlx::migrate::Migrator;

/// An import replays these in one transaction after dropping the tables. So a migration is never edited, never
/// opts out of transactions, and uses `OR REPLACE` for whatever outlives a table.
static MIGRATOR: Migrator = sqlx::migrate!();

pub const MIGRATIONS_TABLE: &str = "_sqlx_migrations";

/// The version that this build works with.
pub fn latest() -> i64 {
    MIGRATOR.iter().map(|migration| migration.version).max().unwrap_or_default()
}

/// Unset for a database that no hub has used. One from a newer relic is an error.
pub async fn version(connection: &mut PgConnection) -> anyhow::Result<Option<i64>> {
    let is_used: bool = sqlx::query_scalar("SELECT to_regclass($1) IS NOT NULL")
        .bind(MIGRATIONS_TABLE)
        .fetch_one(&mut *connection)
        .await?;
    if !is_used {
        return Ok(None);
    }
    let found: Option<i64> =
        sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations").fetch_one(connection).await?;
    let Some(found) = found else { return Ok(None) };
    ensure!(
        found <= latest(),
        "the database was written by a newer relic: its schema is version {found}, and relic {} knows up to {}. \
         Nothing was changed. Upgrade relic, or go back to a backup from before the upgrade",
        env!("CARGO_PKG_VERSION"),
        latest()
    );
    Ok(Some(found))
}

pub async fn migrate_to(connection: &mut PgConnection, version: i64) -> anyhow::Result<()> {
    // `run_to` gives a future that is not `Send`.
    let migrating = MIGRATOR.run_direct(Some(version), connection, false);
    migrating.await.context("cannot bring the database's schema up to date")
}

#[cfg(test)]
pub fn created_tables() -> Vec<&'static str> {
    let lines = MIGRATOR.iter().flat_map(|migration| migration.sql.as_str().lines());
    lines.filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split(' ').next()).collect()
}

/// Whether a migration makes a table of this name. A server's database may hold other people's tables too.
pub fn has_table(name: &str) -> bool {
    MIGRATOR.iter().any(|migration| {
        let code = migration.sql.as_str().lines().map(|line| line.split("--").next().unwrap_or_default());
        let words: Vec<&str> =
            code.flat_map(|line| line.split([' ', '(', ';', '"'])).filter(|w| !w.is_empty()).collect();
        let introduces = |word: &str| ["TABLE", "EXISTS", "TO"].iter().any(|known| word.eq_ignore_ascii_case(known));
        words.windows(2).any(|pair| introduces(pair[0]) && pair[1].eq_ignore_ascii_case(name))
    })
}
