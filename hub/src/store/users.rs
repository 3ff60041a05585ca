//! The users who own stored data.

use relic_proto::ids::Key;
use sqlx::{PgConnection, PgExecutor};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct User {
    pub id: i32,
    pub name: String,
}

/// Keeps every other writer, on any hub, from the user's data until the transaction ends.
pub async fn lock_owner(connection: &mut PgConnection, user_id: i32) -> sqlx::Result<()> {
    sqlx::query("SELECT FROM users WHERE id = $1 FOR NO KEY UPDATE").bind(user_id).execute(connection).await.map(drop)
}

/// A key that changes with the user's sharing. Unset while that keeps nothing off.
pub async fn off_list_key(executor: impl PgExecutor<'_>, user: &User) -> sqlx::Result<Option<Key>> {
    let key = sqlx::query_scalar("SELECT off_list FROM users WHERE id = $1").bind(user.id).fetch_one(executor);
    key.await.map(|key: Option<i64>| key.map(Key::from_signed))
}
