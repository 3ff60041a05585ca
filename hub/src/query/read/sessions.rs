//! Finding, listing and reading sessions.

use jiff::Timestamp;
use relic_proto::Kind;
use relic_proto::api::{Session, SessionAnswer, SessionsAnswer};
use relic_proto::limits::PAGE_ITEMS;
use sqlx::postgres::PgRow;
use sqlx::{PgExecutor, PgPool, Row as _};

use super::filters::{Filters, push_any_of};
use super::params::{SessionParams, SessionsParams, bad_value};
use super::{Params, Sql, paging, rows, usage};
use crate::auth::access::Access;
use crate::error::{Error, Result};
use crate::query::Queries;
use crate::store::database::Columns;
use crate::store::tally::TITLE_SQL;

#[derive(sqlx::FromRow)]
pub struct Candidate {
    id: i64,
    name: String,
    harness: String,
    place_id: i32,
    /// 0 for the whole id, 1 for a main session's prefix, 2 for a subagent's.
    rank: i32,
}

/// The readable sessions that `prefix` fits best. `filters` narrow them by owner, machine, project and harness.
pub async fn candidates(pool: &PgPool, access: &Access, filters: &Filters, prefix: &str) -> Result<Vec<Candidate>> {
    if prefix.contains('\0') {
        return Ok(Vec::new());
    }
    let mut sql = Sql::new("SELECT s.id, s.name, s.harness, s.place_id, CASE WHEN s.name = ");
    sql.push_bind(prefix).push(" THEN 0 WHEN s.parent IS NULL THEN 1 ELSE 2 END AS rank FROM sessions s");
    sql.push(" WHERE s.name >= ").push_bind(prefix).push(" AND s.name < ").push_bind(format!("{prefix}{}", char::MAX));
    sql.push(" AND s.ended IS NOT NULL AND s.place_id = ANY (").push_bind(filters.places(access)).push(")");
    push_any_of(&mut sql, "s.harness", &filters.harnesses);
    let mut found: Vec<Candidate> =
        sql.push(" ORDER BY rank, s.name LIMIT 20").build_query_as().fetch_all(pool).await?;
    let best = found.first().map(|candidate| candidate.rank);
    found.retain(|candidate| Some(candidate.rank) == best);
    Ok(found)
}

pub async fn find(pool: &PgPool, access: &Access, filters: &Filters, prefix: &str) -> Result<Option<i64>> {
    let found = candidates(pool, access, filters, prefix).await?;
    if found.len() <= 1 {
        return Ok(found.first().map(|candidate| candidate.id));
    }
    let describe = |candidate: &Candidate| {
        let owner = access.readable_place(candidate.place_id).map_or("", |place| &place.user);
        format!("{} (user {owner}, harness {})", candidate.name, candidate.harness)
    };
    let list = found.iter().map(describe).collect::<Vec<_>>().join(", ");
    Err(Error::ambiguous(format!("`{prefix}` fits several sessions; give more of the id, or the user: {list}")))
}

/// The caller still has to check access: a subagent may have run in another project.
pub async fn with_subagents(executor: impl PgExecutor<'_>, sessions: &[i64]) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar(
        "WITH RECURSIVE family (id) AS (
             SELECT unnest($1::bigint[]) UNION SELECT s.id FROM sessions s JOIN family ON s.parent_id = family.id)
         SELECT id FROM family",
    )
    .bind(sessions)
    .fetch_all(executor)
    .await
}

pub async fn sessions(state: &Queries, access: &Access, params: &Params) -> Result<SessionsAnswer> {
    params.check(SessionsParams::ACCEPTED)?;
    let limit = params.number("limit", 1..=PAGE_ITEMS, 50)?;
    let filters = Filters::from_params(params)?;
    let named = filters.named_sessions(&state.pool, access).await?;

    let mut sql = select();
    filters.push_session_conditions(&mut sql, filters.places(access), named);
    filters.push_time_conditions(&mut sql, "s.started", "s.ended");
    if filters.has_row_conditions() || !filters.models.is_empty() {
        sql.push(" AND EXISTS (SELECT FROM rows r WHERE r.session_id = s.id");
        filters.push_row_conditions(&mut sql);
        push_any_of(&mut sql, "r.model", &filters.models);
        // OFFSET keeps this a look-up for each session, which stops once the page is full.
        sql.push(" OFFSET 0)");
    }
    if params.parsed("subagents")? == Some(false) {
        sql.push(" AND s.parent IS NULL");
    }
    if let Some([ended, id]) = paging::decode("sessions", params)? {
        let ended = Timestamp::from_microsecond(ended.max(0)).map_err(|_| paging::bad_cursor())?;
        sql.push(" AND (s.ended, s.id) < (").push_bind(jiff_sqlx::Timestamp::from(ended));
        sql.push(", ").push_bind(id).push(")");
    }
    sql.push(format_args!(" ORDER BY s.ended DESC, s.id DESC LIMIT {}", limit + 1));

    let mut found = fetch(state, access, sql).await?;
    let has_more = found.len() > limit;
    found.truncate(limit);
    let last = found.last().filter(|_| has_more);
    let next_cursor = last.map(|(id, session)| paging::encode("sessions", [session.ended.as_microsecond(), *id]));
    let sessions = found.into_iter().map(|(_, session)| session).collect();
    Ok(SessionsAnswer { sessions, next_cursor, viewer: access.viewer_name() })
}

/// The one readable session that `prefix` names, with its key.
pub async fn one(state: &Queries, access: &Access, filters: &Filters, prefix: &str) -> Result<(i64, Session)> {
    let missing = || Error::not_found(format!("no session `{prefix}`"));
    let id = find(&state.pool, access, filters, prefix).await?.ok_or_else(missing)?;
    let mut sql = select();
    filters.push_session_conditions(&mut sql, filters.places(access), Some(vec![id]));
    fetch(state, access, sql).await?.pop().ok_or_else(missing)
}

pub async fn session(state: &Queries, access: &Access, prefix: &str, params: &Params) -> Result<SessionAnswer> {
    params.check(SessionParams::ACCEPTED)?;
    let limit = params.number("limit", 1..=PAGE_ITEMS, PAGE_ITEMS)?;
    let filters = Filters::from_params(params)?;
    let position = paging::decode("rows", params)?;
    let (id, session) = one(state, access, &filters, prefix).await?;
    let named = filters.named_sessions(&state.pool, access).await?;

    let mut sql = Sql::new(rows::SELECT);
    sql.push(" WHERE r.session_id = ").push_bind(id);
    filters.push_session_conditions(&mut sql, filters.places(access), named);
    filters.push_row_conditions(&mut sql);
    push_any_of(&mut sql, "r.model", &filters.models);
    filters.push_time_conditions(&mut sql, "r.timestamp", "r.timestamp");
    if let Some(from) = params.one("from")?.filter(|_| position.is_none()) {
        let first = rows::find(&state.pool, access, from).await?.head;
        if first.id.session.signed() != id {
            return Err(bad_value("from", format!("row `{from}` is in the session {}", first.session)));
        }
        sql.push(" AND (r.seq, r.key) >= (").push_bind(first.seq.cast_signed());
        sql.push(", ").push_bind(first.id.record.signed()).push(")");
    }
    if let Some([seq, key]) = position {
        sql.push(" AND (r.seq, r.key) > (").push_bind(seq).push(", ").push_bind(key).push(")");
    }
    sql.push(format_args!(" ORDER BY r.seq, r.key LIMIT {}", limit + 1));

    let mut rows = rows::fetch(&state.pool, sql).await?;
    let has_more = rows.len() > limit;
    rows.truncate(limit);
    let last = rows.last().filter(|_| has_more).map(|row| &row.head);
    let next_cursor = last.map(|row| paging::encode("rows", [row.seq.cast_signed(), row.id.record.signed()]));
    Ok(SessionAnswer { session, rows, next_cursor, viewer: access.viewer_name() })
}

/// A query for [`fetch`], open for conditions on `s`. A session with no visible row does not show.
pub fn select() -> Sql {
    Sql::new(format!(
        "SELECT s.id, s.place_id, s.harness, s.name, s.parent, s.forked_from, s.cwd, s.branch, s.has_transcript,
                s.started, s.ended, s.row_counts, {TITLE_SQL} AS title,
                coalesce(s.spawned_by, (SELECT spawned ->> s.name FROM sessions WHERE id = s.parent_id)) AS spawned_by
         FROM sessions s WHERE s.ended IS NOT NULL"
    ))
}

/// The readable sessions that `sql` finds, each with its key.
pub async fn fetch(state: &Queries, access: &Access, mut sql: Sql) -> Result<Vec<(i64, Session)>> {
    let mut sessions = Vec::new();
    for row in sql.build().fetch_all(&state.pool).await? {
        if let Some(session) = decode(&row, access)? {
            sessions.push((row.try_get("id")?, session));
        }
    }
    let ids: Vec<i64> = sessions.iter().map(|&(id, _)| id).collect();
    let mut usage = usage::of_sessions(state, &ids).await?;
    for (id, session) in &mut sessions {
        session.usage = usage.remove(id).unwrap_or_default();
    }
    Ok(sessions)
}

fn decode(row: &PgRow, access: &Access) -> sqlx::Result<Option<Session>> {
    let Some(place) = access.readable_place(row.try_get("place_id")?) else { return Ok(None) };
    let counts: Vec<i64> = row.try_get("row_counts")?;
    Ok(Some(Session {
        id: row.try_get("name")?,
        parent: row.try_get("parent")?,
        spawned_by: row.try_get("spawned_by")?,
        forked_from: row.try_get("forked_from")?,
        title: row.try_get("title")?,
        harness: row.named("harness")?,
        project: place.project.clone(),
        cwd: row.try_get("cwd")?,
        branch: row.try_get("branch")?,
        machine: place.machine.clone(),
        user: place.user.clone(),
        started: row.time("started")?,
        ended: row.time("ended")?,
        prompts_only: !row.try_get::<bool, _>("has_transcript")?,
        rows: Kind::ALL.iter().copied().zip(counts.into_iter().map(i64::cast_unsigned)).collect(),
        usage: Default::default(),
    }))
}
