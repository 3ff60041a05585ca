//! Reads the tables that belong to no session, and every index.

use sqlx::{AssertSqlSafe, PgPool};

use super::read::{BY_INDEX, blocks, in_blocks};
use super::{DERIVED, TABLES};
use crate::store::damage::unless_damaged;

/// Searches wait for the embedded database's one connection, so each read is short.
const BLOCKS_A_READ: usize = 256;
const ENTRIES_A_READ: i64 = 20_000;

#[derive(sqlx::FromRow)]
struct Index {
    name: String,
    table: String,
    columns: Vec<String>,
    first_type: String,
    condition: String,
}

/// The names of those that cannot be read. `rest` is awaited after each read.
pub async fn damaged(pool: &PgPool, rest: &impl AsyncFn() -> sqlx::Result<()>) -> sqlx::Result<Vec<String>> {
    let mut damaged = Vec::new();
    let tables: Vec<&str> = TABLES.iter().map(|table| table.name).chain(DERIVED).collect();
    for table in &tables {
        if unless_damaged(read_table(pool, table, rest).await)? != Some(true) {
            damaged.push((*table).to_owned());
        }
    }
    let indexes: Vec<Index> = sqlx::query_as(
        "SELECT c.relname::text AS name, indrelid::regclass::text AS table,
                ARRAY(SELECT pg_get_indexdef(indexrelid, n, true) FROM generate_series(1, indnkeyatts) n) AS columns,
                (SELECT format_type(atttypid, NULL) FROM pg_attribute WHERE attrelid = indexrelid AND attnum = 1) AS first_type,
                coalesce(pg_get_expr(indpred, indrelid), 'true') AS condition
         FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam
         WHERE indrelid = ANY ($1::text[]::regclass[]) AND amname = 'btree'",
    )
    .bind(&tables)
    .fetch_all(pool)
    .await?;
    // An index of a damaged table fails with it.
    for index in indexes.into_iter().filter(|index| index.first_type != "boolean") {
        if !damaged.contains(&index.table) && unless_damaged(read_index(pool, &index, rest).await)?.is_none() {
            damaged.push(index.name);
        }
    }
    Ok(damaged)
}

/// Long values are left to the reading of their sessions.
async fn read_table(pool: &PgPool, table: &str, rest: &impl AsyncFn() -> sqlx::Result<()>) -> sqlx::Result<bool> {
    let Some(blocks) = blocks(pool, table).await? else { return Ok(false) };
    let is_of_sessions = TABLES.iter().any(|known| known.name == table && known.is_of_sessions());
    let measure = if is_of_sessions { "count(*)" } else { "sum(pg_column_size(t.*::text))" };
    for stretch in blocks.chunks(BLOCKS_A_READ) {
        let sql = format!("SELECT {measure} FROM {table} t WHERE {}", in_blocks(stretch));
        sqlx::query(AssertSqlSafe(sql)).persistent(false).execute(pool).await?;
        rest().await?;
    }
    Ok(true)
}

async fn read_index(pool: &PgPool, index: &Index, rest: &impl AsyncFn() -> sqlx::Result<()>) -> sqlx::Result<()> {
    let Index { table, columns, first_type, condition, .. } = index;
    let (first, order) = (&columns[0], columns.join(", "));
    let mut after: Option<String> = None;
    loop {
        let sql = format!(
            "SELECT max({first})::text FROM (
                 SELECT {first} FROM {table} WHERE {condition} AND ($1::text IS NULL OR {first} > $1::{first_type})
                 ORDER BY {order} LIMIT {ENTRIES_A_READ}) entries"
        );
        let mut transaction = pool.begin_with(BY_INDEX).await?;
        after =
            sqlx::query_scalar(AssertSqlSafe(sql)).persistent(false).bind(after).fetch_one(&mut *transaction).await?;
        transaction.commit().await?;
        if after.is_none() {
            return Ok(());
        }
        rest().await?;
    }
}
