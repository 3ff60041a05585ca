//! The audit log. Admins read it, so an entry holds no secret, and no name that its owner keeps private.

use serde_json::Value;
use sqlx::PgExecutor;

use crate::auth::identity::Caller;

/// Call it in the transaction that makes the change. With no caller, the hub acted by itself.
pub async fn record(
    executor: impl PgExecutor<'_>,
    caller: Option<&Caller>,
    action: &str,
    detail: Value,
) -> sqlx::Result<()> {
    sqlx::query("INSERT INTO audit (actor, token_id, action, detail) VALUES ($1, $2, $3, $4)")
        .bind(caller.and_then(|caller| caller.user.as_ref()).map(|user| &user.name))
        .bind(caller.and_then(|caller| caller.token_id.as_ref()))
        .bind(action)
        .bind(detail)
        .execute(executor)
        .await
        .map(drop)
}
