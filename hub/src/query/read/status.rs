//! What the viewer can see of the hub, counted, and how fresh it is.

use std::sync::atomic::Ordering;

use relic_proto::Kind;
use relic_proto::api::{MachineStatus, Refused, Status};
use rustc_hash::FxHashSet;
use sqlx::{PgPool, Row};

use crate::auth::access::Access;
use crate::error::Result;
use crate::follow::semantic;
use crate::query::Queries;
use crate::store::changes;
use crate::store::database::Columns;

const PROBLEM_DETAILS: usize = 10;

pub async fn status(state: &Queries, access: &Access) -> Result<Status> {
    let (sessions, rows) = count(state, access).await?;
    let (embedding, embed_lag) = semantic::status(&state.semantic).await?;

    Ok(Status {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        sessions,
        rows: Kind::ALL.iter().copied().zip(rows).collect(),
        index_lag: changes::rows_after(&state.pool, state.keyword.position()).await?,
        embed_lag,
        embedding,
        machines: machines(&state.pool, access).await?,
        refused: Refused {
            batches: state.refusals.batches.load(Ordering::Relaxed),
            queries: state.refusals.queries.load(Ordering::Relaxed),
        },
        paused: state.disk.pause_reason(),
        last_backup: sqlx::query("SELECT last_backup FROM hub")
            .fetch_one(&state.pool)
            .await?
            .optional_time("last_backup")?,
        viewer: access.viewer_name(),
    })
}

async fn count(state: &Queries, access: &Access) -> sqlx::Result<(u64, [u64; Kind::ALL.len()])> {
    let places: FxHashSet<i32> = access.readable().map(|place| place.id).collect();
    let (mut sessions, mut rows) = (0, [0; Kind::ALL.len()]);
    for counts in state.totals.counts.read(&state.pool).await?.values().filter(|it| places.contains(&it.place)) {
        sessions += u64::from(counts.ended.is_some());
        rows.iter_mut().zip(counts.rows).for_each(|(sum, count)| *sum += count);
    }
    Ok((sessions, rows))
}

/// The viewer's own machines, and those that have something readable. Problems may be of any project, so only
/// the owner learns of them.
async fn machines(pool: &PgPool, access: &Access) -> sqlx::Result<Vec<MachineStatus>> {
    let rows = sqlx::query(
        "SELECT m.name, m.is_import, u.name AS user, m.last_push,
                CASE WHEN m.user_id = $1 THEN m.problems + (
                    SELECT coalesce(sum(problems), 0) FROM sources WHERE machine_id = m.id AND problems > 0)
                ELSE 0 END::bigint AS problems,
                CASE WHEN m.user_id = $1 THEN m.problem_details || ARRAY(
                    SELECT unnest(problem_details) FROM sources WHERE machine_id = m.id AND problems > 0 LIMIT $3)
                ELSE '{}' END AS problem_details
         FROM machines m JOIN users u ON u.id = m.user_id
         WHERE m.user_id = $1 OR m.id = ANY ($2) ORDER BY u.name, m.name, m.id",
    )
    .bind(access.viewer_id())
    .bind(access.readable().map(|place| place.machine_id).collect::<Vec<_>>())
    .bind(PROBLEM_DETAILS as i64)
    .fetch_all(pool)
    .await?;
    let decode = |row: &sqlx::postgres::PgRow| {
        Ok(MachineStatus {
            name: row.try_get("name")?,
            user: row.try_get("user")?,
            is_import: row.try_get("is_import")?,
            last_push: row.optional_time("last_push")?,
            problems: row.count("problems")?,
            problem_details: row.try_get("problem_details")?,
        })
    };
    rows.iter().map(decode).collect()
}
