//! What a plan would remove, and what it would leave in forks.

use std::collections::{BTreeSet, HashSet};

use relic_proto::api::{ForgetAnswer, ForgottenRow, ForgottenSession, Fork};
use sqlx::{AssertSqlSafe, PgPool, Row};

use super::memory;
use super::plan::Plan;
use crate::store::catalog::Catalog;
use crate::store::database::{Columns, halves};
use crate::store::tally::{self, TITLE_SQL};

const LISTED: usize = 20;
/// Searches wait for the embedded database's one connection, so each read is short.
const SESSIONS_A_QUERY: usize = 200;

pub async fn counts(pool: &PgPool, plan: &Plan) -> sqlx::Result<ForgetAnswer> {
    let mut rows = plan.rows.len() as u64;
    for sessions in plan.sessions.chunks(SESSIONS_A_QUERY) {
        let query = sqlx::query("SELECT count(*) FROM rows WHERE session_id = ANY ($1)").bind(sessions);
        rows += query.fetch_one(pool).await?.count("count")?;
    }
    Ok(ForgetAnswer {
        deleted: false,
        plan: plan.digest(),
        sessions: plan.sessions.len() as u64,
        rows,
        memory_files: plan.memory.len() as u64,
        latest_sessions: Vec::new(),
        memory: Vec::new(),
        single_rows: Vec::new(),
        forks: Vec::new(),
        purged: false,
    })
}

pub async fn add_lists(pool: &PgPool, catalog: &Catalog, plan: &Plan, answer: &mut ForgetAnswer) -> sqlx::Result<()> {
    answer.latest_sessions = latest_sessions(pool, catalog, plan).await?;
    answer.single_rows = single_rows(pool, plan).await?;
    answer.memory = memory::list(pool, catalog, plan, LISTED).await?;
    answer.forks = forks(pool, plan).await?;
    Ok(())
}

async fn latest_sessions(pool: &PgPool, catalog: &Catalog, plan: &Plan) -> sqlx::Result<Vec<ForgottenSession>> {
    let sql = format!(
        "SELECT s.name, s.place_id, s.ended, {TITLE_SQL} AS title FROM sessions s
         WHERE s.id = ANY ($1) ORDER BY s.ended DESC NULLS LAST, s.name LIMIT {LISTED}"
    );
    let found = sqlx::query(AssertSqlSafe(sql)).bind(&plan.sessions).fetch_all(pool).await?;
    let decode = |row: &sqlx::postgres::PgRow| {
        let place = catalog.places.get(&row.try_get("place_id")?);
        Ok(ForgottenSession {
            id: row.try_get("name")?,
            title: row.try_get::<Option<&str>, _>("title")?.and_then(tally::as_title),
            project: place.map(|place| place.project.clone()).unwrap_or_default(),
            machine: place.map(|place| place.machine.clone()).unwrap_or_default(),
            ended: row.optional_time("ended")?,
        })
    };
    found.iter().map(decode).collect()
}

async fn single_rows(pool: &PgPool, plan: &Plan) -> sqlx::Result<Vec<ForgottenRow>> {
    let (session_ids, keys) = halves(&plan.rows[..plan.rows.len().min(LISTED)]);
    let found = sqlx::query(
        "SELECT session_id, key, s.name, left(r.text, 1000) AS text
         FROM unnest($1::bigint[], $2::bigint[]) WITH ORDINALITY named (session_id, key, position)
         JOIN rows r USING (session_id, key) JOIN sessions s ON s.id = session_id ORDER BY position",
    )
    .bind(session_ids)
    .bind(keys)
    .fetch_all(pool)
    .await?;
    let decode = |row: &sqlx::postgres::PgRow| {
        let excerpt = tally::as_title(row.try_get("text")?).unwrap_or_default();
        Ok(ForgottenRow { id: row.row_id()?, session: row.try_get("name")?, excerpt })
    };
    found.iter().map(decode).collect()
}

/// Rows have no index by origin, so only related sessions are compared: those that share a reply, a first moment or
/// the session that they were forked from.
async fn forks(pool: &PgPool, plan: &Plan) -> sqlx::Result<Vec<Fork>> {
    let (row_sessions, keys) = halves(&plan.rows);
    let pairs: Vec<(i64, i64)> = sqlx::query_as(
        "WITH a AS (SELECT id, name, forked_from, started FROM sessions WHERE id = ANY ($1)),
              b AS (SELECT id, name, forked_from, started FROM sessions WHERE user_id = $2)
         SELECT a.id, b.id FROM a JOIN b ON coalesce(a.forked_from, a.name) = coalesce(b.forked_from, b.name)
         UNION SELECT a.id, b.id FROM a JOIN b ON a.name = b.forked_from
         UNION SELECT a.id, b.id FROM a JOIN b ON a.forked_from = b.name
         UNION SELECT a.id, b.id FROM a JOIN b ON a.started = b.started
         UNION SELECT mine.session_id, other.session_id FROM replies mine JOIN replies other USING (reply)
               WHERE mine.session_id = ANY ($1) AND mine.contested",
    )
    .bind([plan.sessions.as_slice(), &row_sessions].concat())
    .bind(plan.user_id)
    .fetch_all(pool)
    .await?;
    let going: HashSet<i64> = plan.sessions.iter().copied().collect();
    let pairs: Vec<_> = pairs.into_iter().filter(|(ours, other)| ours != other && !going.contains(other)).collect();
    let relatives: BTreeSet<i64> = pairs.iter().map(|(_, other)| *other).collect();

    let mut forks = Vec::new();
    for relatives in Vec::from_iter(relatives).chunks(SESSIONS_A_QUERY) {
        let related = pairs.iter().filter(|(ours, other)| going.contains(ours) && relatives.contains(other));
        let found = sqlx::query(
            "SELECT s.name, r.session_id, min(r.key) AS key, count(*)
             FROM rows r JOIN sessions s ON s.id = r.session_id
             WHERE r.session_id = ANY ($1) AND s.user_id = $5 AND r.origin IN (
                 SELECT origin FROM rows WHERE session_id = ANY ($2) UNION ALL
                 SELECT origin FROM unnest($3::bigint[], $4::bigint[]) named (session_id, key)
                 JOIN rows USING (session_id, key))
             GROUP BY s.name, r.session_id ORDER BY s.name",
        )
        .bind(relatives)
        .bind(related.map(|(ours, _)| *ours).collect::<Vec<_>>())
        .bind(&row_sessions)
        .bind(&keys)
        .bind(plan.user_id)
        .fetch_all(pool)
        .await?;
        for row in found {
            forks.push(Fork { session: row.try_get("name")?, copies: row.count("count")?, row: row.row_id()? });
        }
    }
    Ok(forks)
}
