//! The newest rows by their own time. The log's order would not do: a first push sends old work last.

use std::cmp::Reverse;
use std::collections::HashSet;

use jiff::Timestamp;
use relic_proto::api::TailRow;
use relic_proto::ids::RowId;
use sqlx::PgPool;

use super::Wanted;
use crate::query::read::Sql;
use crate::store::changes::Entry;
use crate::store::database::Columns;

const SESSIONS_AT_ONCE: usize = 20;

/// Oldest first, without what landed after the log entry `end`, which the next request gets.
pub async fn rows(pool: &PgPool, wanted: &Wanted<'_>, end: u64) -> sqlx::Result<Vec<TailRow>> {
    let mut newest: Vec<TailRow> = Vec::new();
    let mut last_session: Option<(Timestamp, i64)> = None;
    // Rows have no index by time, but no row is newer than its session's end.
    let is_settled = |newest: &[TailRow], ended: Option<Timestamp>| {
        newest.len() == wanted.limit && newest.last().is_none_or(|oldest| Some(oldest.row.head.timestamp) >= ended)
    };
    while !is_settled(&newest, last_session.map(|(ended, _)| ended)) {
        let sessions = sessions_before(pool, wanted, last_session).await?;
        let Some(&last) = sessions.last() else { break };
        last_session = Some(last);
        newest.extend(last_rows(pool, wanted, sessions.into_iter().map(|(_, id)| id).collect()).await?);
        newest.sort_by_key(|found| Reverse((found.row.head.timestamp, found.row.head.seq)));
        newest.truncate(wanted.limit);
    }

    let later = sqlx::query("SELECT * FROM changes WHERE id > $1 AND operation = 'add'").bind(end.cast_signed());
    let later = later.fetch_all(pool).await?.iter().map(Entry::from_row).collect::<sqlx::Result<Vec<_>>>()?;
    let later: HashSet<RowId> = later.iter().flat_map(Entry::rows).collect();
    Ok(newest.into_iter().rev().filter(|found| !later.contains(&found.row.head.id)).collect())
}

async fn sessions_before(
    pool: &PgPool,
    wanted: &Wanted<'_>,
    before: Option<(Timestamp, i64)>,
) -> sqlx::Result<Vec<(Timestamp, i64)>> {
    let mut sql = Sql::new("SELECT s.ended, s.id FROM sessions s WHERE s.ended IS NOT NULL");
    wanted.push_session_conditions(&mut sql);
    wanted.filters.push_time_conditions(&mut sql, "s.started", "s.ended");
    if let Some((ended, id)) = before {
        sql.push(" AND (s.ended, s.id) < (").push_bind(jiff_sqlx::Timestamp::from(ended));
        sql.push(", ").push_bind(id).push(")");
    }
    sql.push(format_args!(" ORDER BY s.ended DESC, s.id DESC LIMIT {SESSIONS_AT_ONCE}"));
    let found = sql.build().fetch_all(pool).await?;
    found.iter().map(|row| Ok((row.time("ended")?, row.key("id")?.signed()))).collect()
}

async fn last_rows(pool: &PgPool, wanted: &Wanted<'_>, sessions: Vec<i64>) -> sqlx::Result<Vec<TailRow>> {
    let limit = wanted.limit;
    let mut sql = Sql::new("SELECT r.*, s.name AS session, s.place_id, s.harness FROM sessions s,");
    sql.push(" LATERAL (SELECT * FROM rows r WHERE r.session_id = s.id");
    wanted.push_row_conditions(&mut sql);
    sql.push(format_args!(" ORDER BY r.seq DESC LIMIT {limit}) r WHERE s.id = ANY (")).push_bind(sessions);
    sql.push(format_args!(") ORDER BY r.timestamp DESC, r.seq DESC LIMIT {limit}"));
    sql.build().fetch_all(pool).await?.iter().filter_map(|row| wanted.decode(row).transpose()).collect()
}
