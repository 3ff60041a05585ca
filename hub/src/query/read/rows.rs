//! Single rows, and their neighbours.

use relic_proto::Kind;
use relic_proto::api::{Row, RowAnswer, RowHead};
use relic_proto::ids::RowId;
use relic_proto::limits::PAGE_ITEMS;
use sqlx::postgres::PgRow;
use sqlx::{PgPool, Row as _};

use super::params::RowParams;
use super::{Params, Sql};
use crate::auth::access::Access;
use crate::error::{Error, Result};
use crate::query::Queries;
use crate::store::database::Columns;

/// What [`decode`] reads.
pub const SELECT: &str = "SELECT r.*, s.name AS session FROM rows r JOIN sessions s ON s.id = r.session_id";

pub fn decode(row: &PgRow) -> sqlx::Result<Row> {
    let head = RowHead {
        id: row.row_id()?,
        session: row.try_get("session")?,
        seq: row.count("seq")?,
        kind: row.named("kind")?,
        role: row.named("role")?,
        timestamp: row.time("timestamp")?,
        truncated: row.try_get::<bool, _>("truncated")? || row.try_get("preview")?,
        label: row.try_get("label")?,
        tool: row.try_get("tool")?,
        call_id: row.try_get("call_id")?,
        is_error: row.try_get("is_error")?,
        model: row.try_get("model")?,
        uuid: row.try_get("uuid")?,
        parent_uuid: row.try_get("parent_uuid")?,
        files: row.try_get::<Option<_>, _>("files")?.unwrap_or_default(),
        action: crate::store::upgrade::action(row)?,
    };
    Ok(Row { head, text: row.whole_text()? })
}

pub async fn fetch(pool: &PgPool, mut sql: Sql) -> sqlx::Result<Vec<Row>> {
    sql.build().fetch_all(pool).await?.iter().map(decode).collect()
}

pub async fn row(state: &Queries, access: &Access, id: &str, params: &Params) -> Result<RowAnswer> {
    params.check(RowParams::ACCEPTED)?;
    let context = params.number("context", 0..=PAGE_ITEMS, 0)?;
    let row = find(&state.pool, access, id).await?;
    let mut before = neighbours(&state.pool, &row, Side::Before, context).await?;
    before.reverse();
    let after = neighbours(&state.pool, &row, Side::After, context).await?;
    let pair = pair(&state.pool, &row).await?;
    Ok(RowAnswer { row, pair, before, after, viewer: access.viewer_name() })
}

/// The readable row whose id is, or begins with, `id`.
pub async fn find(pool: &PgPool, access: &Access, id: &str) -> Result<Row> {
    let range = RowId::with_prefix(id).map_err(|error| Error::not_found(format!("no row `{id}`: {error}")))?;
    let (low, high) = range.into_inner();
    // Both ends share their first digits, hence their signs, so signed order is the same as unsigned.
    let mut sql = Sql::new(SELECT);
    sql.push(" WHERE s.id BETWEEN ").push_bind(low.session.signed()).push(" AND ").push_bind(high.session.signed());
    sql.push(" AND r.key BETWEEN ").push_bind(low.record.signed()).push(" AND ").push_bind(high.record.signed());
    sql.push(" AND r.hidden = 0 AND s.place_id = ANY (")
        .push_bind(access.readable().map(|place| place.id).collect::<Vec<_>>())
        .push(") LIMIT 10");
    let mut rows = fetch(pool, sql).await?;
    if rows.len() > 1 {
        let ids: Vec<String> = rows.iter().map(|row| row.head.id.to_string()).collect();
        return Err(Error::ambiguous(format!("`{id}` fits several rows: {}", ids.join(", "))));
    }
    rows.pop().ok_or_else(|| Error::not_found(format!("no row `{id}`")))
}

#[derive(Clone, Copy)]
enum Side {
    Before,
    After,
}

async fn neighbours(pool: &PgPool, row: &Row, side: Side, count: usize) -> sqlx::Result<Vec<Row>> {
    if count == 0 { Ok(Vec::new()) } else { nearest(pool, row, side, count, |_| {}).await }
}

/// Some providers number their calls afresh in every reply, so only the nearest row with the same call id will do.
async fn pair(pool: &PgPool, row: &Row) -> sqlx::Result<Option<Row>> {
    let (call_id, wanted, sides) = match (&row.head.call_id, row.head.kind) {
        (Some(call_id), Kind::ToolCall) => (call_id, Kind::ToolResult, [Side::After, Side::Before]),
        (Some(call_id), Kind::ToolResult) => (call_id, Kind::ToolCall, [Side::Before, Side::After]),
        _ => return Ok(None),
    };
    let same_call = |sql: &mut Sql| {
        sql.push(" AND r.call_id = ").push_bind(call_id);
        // One call can have several results.
        if wanted == Kind::ToolCall {
            sql.push(" AND r.kind = 'tool_call'");
        }
    };
    // Lines that are linked by uuid are sometimes written out of order.
    for &side in &sides[..if row.head.uuid.is_some() { 2 } else { 1 }] {
        if let Some(found) = nearest(pool, row, side, 1, same_call).await?.pop() {
            return Ok(Some(found).filter(|found| found.head.kind == wanted));
        }
    }
    Ok(None)
}

/// The nearest first.
async fn nearest(
    pool: &PgPool,
    row: &Row,
    side: Side,
    count: usize,
    push_conditions: impl FnOnce(&mut Sql),
) -> sqlx::Result<Vec<Row>> {
    let (comparison, order) = match side {
        Side::Before => ("<", "DESC"),
        Side::After => (">", "ASC"),
    };
    let mut sql = Sql::new(SELECT);
    sql.push(" WHERE r.hidden = 0 AND r.session_id = ").push_bind(row.head.id.session.signed());
    push_conditions(&mut sql);
    sql.push(format_args!(" AND (r.seq, r.key) {comparison} (")).push_bind(row.head.seq.cast_signed());
    sql.push(", ").push_bind(row.head.id.record.signed());
    sql.push(format_args!(") ORDER BY r.seq {order}, r.key {order} LIMIT {count}"));
    fetch(pool, sql).await
}
