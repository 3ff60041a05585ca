//! The audit log. Admins read it, so an entry holds no secret, and no name that its owner keeps private.

use relic_proto::api::{AuditAnswer, AuditEntry};
use relic_proto::limits::PAGE_ITEMS;
use serde_json::Value;
use sqlx::postgres::PgRow;
use sqlx::{PgExecutor, PgPool, Row};

use crate::auth::identity::{Caller, Scope};
use crate::error::Result;
use crate::query::read::params::{CURSOR, accepted};
use crate::query::read::{Params, paging};
use crate::store::database::Columns;

accepted!(AuditParams = &[&[("limit", "Entries a page, 1 to 200. Default 50."), CURSOR]]);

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

/// Newest first.
pub async fn list(pool: &PgPool, caller: &Caller, params: &Params) -> Result<AuditAnswer> {
    caller.user_with(Scope::Admin)?;
    params.check(AuditParams::ACCEPTED)?;
    let limit = params.number("limit", 1..=PAGE_ITEMS, 50)?;
    let before = paging::decode("audit", params)?.map_or(i64::MAX, |[id, _]| id);
    let mut rows = sqlx::query("SELECT * FROM audit WHERE id < $1 ORDER BY id DESC LIMIT $2")
        .bind(before)
        .bind(limit as i64 + 1)
        .fetch_all(pool)
        .await?;
    let has_more = rows.len() > limit;
    rows.truncate(limit);
    let last_id = rows.last().filter(|_| has_more).map(|row| row.try_get("id")).transpose()?;
    Ok(AuditAnswer {
        entries: rows.iter().map(decode).collect::<sqlx::Result<_>>()?,
        next_cursor: last_id.map(|id| paging::encode("audit", [id, 0])),
    })
}

fn decode(row: &PgRow) -> sqlx::Result<AuditEntry> {
    Ok(AuditEntry {
        time: row.time("time")?,
        user: row.try_get("actor")?,
        token: row.try_get("token_id")?,
        action: row.try_get("action")?,
        detail: row.try_get("detail")?,
    })
}
