//! Reading the audit log.

use relic_proto::api::{AuditAnswer, AuditEntry};
use relic_proto::limits::PAGE_ITEMS;
use sqlx::postgres::PgRow;
use sqlx::{PgPool, Row};

use super::read::params::{CURSOR, accepted};
use super::read::{Params, paging};
use crate::auth::identity::{Caller, Scope};
use crate::error::Result;
use crate::store::database::Columns;

accepted!(AuditParams = &[&[("limit", "Entries a page, 1 to 200. Default 50."), CURSOR]]);

/// One page of the audit log, newest first.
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
    let next_cursor = paging::cut("audit", &mut rows, limit, |last| [last.get("id"), 0]);
    Ok(AuditAnswer { entries: rows.iter().map(decode).collect::<sqlx::Result<_>>()?, next_cursor })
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
