//! A session's turns, abandoned branches and subagents.

use relic_proto::api::{RowHead, Session, Subagent, TreeAnswer, TreeRow};
use relic_proto::outline::outline;
use sqlx::postgres::PgRow;
use sqlx::{PgPool, Row as _};

use super::filters::Filters;
use super::params::accepted;
use super::{Params, Sql, rows, sessions};
use crate::auth::access::Access;
use crate::error::Result;
use crate::query::Queries;
use crate::store::database::Columns;

/// Searches wait for the embedded database's one connection, so a long session is read in pages.
const PAGE_ROWS: usize = 2000;

accepted!(
    TreeParams = &[&[
        ("user", "Picks among sessions with the same id, as do the next three."),
        ("harness", "claude or codex."),
        ("machine", "A machine's name, or a glob."),
        ("project", "A project's name, its last path segments, or a glob."),
    ]]
);

pub async fn tree(state: &Queries, access: &Access, prefix: &str, params: &Params) -> Result<TreeAnswer> {
    params.check(TreeParams::ACCEPTED)?;
    let (id, session) = sessions::one(state, access, &Filters::from_params(params)?, prefix).await?;
    let rows = tree_rows(&state.pool, id).await?;
    Ok(TreeAnswer {
        session,
        outline: tokio::task::spawn_blocking(move || outline(&rows)).await?,
        subagents: subagents(state, access, id).await?,
        viewer: access.viewer_name(),
    })
}

pub(super) async fn tree_rows(pool: &PgPool, session: i64) -> sqlx::Result<Vec<TreeRow>> {
    let mut found = Vec::new();
    let mut after = (-1, 0);
    loop {
        let page = sqlx::query(
            "SELECT session_id, key, seq, kind, role, timestamp, label, uuid, parent_uuid,
                    CASE WHEN kind IN ('text', 'meta') THEN substr(text, 1, $4) ELSE '' END AS text
             FROM rows WHERE session_id = $1 AND hidden = 0 AND seq >= $2 AND (seq, key) > ($2, $3)
             ORDER BY seq, key LIMIT $5",
        )
        .bind(session)
        .bind(after.0)
        .bind(after.1)
        .bind(TreeRow::TEXT_CHARS as i32)
        .bind(PAGE_ROWS as i64)
        .fetch_all(pool)
        .await?;
        for row in &page {
            found.push(decode(row)?);
            after = (row.try_get::<i64, _>("seq")?, row.try_get::<i64, _>("key")?);
        }
        if page.len() < PAGE_ROWS {
            return Ok(found);
        }
    }
}

fn decode(row: &PgRow) -> sqlx::Result<TreeRow> {
    Ok(TreeRow {
        id: Some(row.row_id()?),
        seq: row.count("seq")?,
        kind: row.named("kind")?,
        role: row.named("role")?,
        timestamp: row.time("timestamp")?,
        label: row.try_get("label")?,
        uuid: row.try_get("uuid")?,
        parent_uuid: row.try_get("parent_uuid")?,
        text: row.try_get("text")?,
    })
}

/// The readable ones, at any depth, of a session that the viewer may read.
pub async fn subagents(state: &Queries, access: &Access, root: i64) -> Result<Vec<Subagent>> {
    let mut family = sessions::with_subagents(&state.pool, &[root]).await?;
    family.retain(|&id| id != root);
    if family.is_empty() {
        return Ok(Vec::new());
    }
    let mut sql = sessions::select();
    sql.push(" AND s.id = ANY (").push_bind(family).push(") ORDER BY s.started, s.name");
    let (mut readable, found): (Vec<i64>, Vec<Session>) =
        sessions::fetch(state, access, sql).await?.into_iter().unzip();
    readable.push(root);

    let call_ids: Vec<String> = found.iter().filter_map(|session| session.spawned_by.clone()).collect();
    let mut sql = Sql::new(rows::SELECT);
    sql.push(" WHERE r.hidden = 0 AND r.kind = 'tool_call' AND r.session_id = ANY (").push_bind(readable);
    sql.push(") AND r.call_id = ANY (").push_bind(call_ids).push(") ORDER BY r.timestamp, r.seq");
    let calls: Vec<RowHead> = rows::fetch(&state.pool, sql).await?.into_iter().map(|row| row.head).collect();

    let with_call = |session: Session| {
        // A subagent that began as a fork holds a copy of the call.
        let fitting = calls.iter().filter(|call| call.call_id == session.spawned_by && call.session != session.id);
        let call = fitting.min_by_key(|call| Some(&call.session) != session.parent.as_ref()).cloned();
        Subagent { session, call }
    };
    Ok(found.into_iter().map(with_call).collect())
}
