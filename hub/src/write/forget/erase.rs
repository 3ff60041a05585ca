//! Carries a plan out. Each transaction takes whole sessions, and writes their tombstones and log entries with it.

use std::collections::BTreeSet;

use relic_proto::ids::{Key, RowId};
use serde_json::json;
use sqlx::{PgConnection, PgPool, Row};

use super::plan::{self, Plan};
use super::{memory, tombstones};
use crate::auth::audit;
use crate::auth::identity::{self, Caller};
use crate::error::{Error, Result};
use crate::store::changes::Changes;
use crate::store::database::{Columns, halves};
use crate::store::read::with_subagents;
use crate::store::{catalog, tally};
use crate::write::Writer;
use crate::write::ingest::{holdings, replies};

const SESSIONS_A_TRANSACTION: usize = 200;
const ROWS_A_TRANSACTION: u64 = 5000;
const SINGLE_ROWS_A_TRANSACTION: usize = 20;
const MEMORY_COPIES_A_TRANSACTION: usize = 20;

enum Step<'a> {
    Rows(&'a [RowId]),
    Sessions(&'a [i64]),
    Memory(&'a [i64]),
    Places,
}

/// `rows` is the preview's count, for the audit log. With no caller, the hub acts by itself.
pub async fn carry_out(writer: &Writer, caller: Option<&Caller>, plan: &Plan, rows: u64) -> Result<()> {
    let mut steps: Vec<Step> = plan.rows.chunks(SINGLE_ROWS_A_TRANSACTION).map(Step::Rows).collect();
    steps.extend(slices(&writer.store.pool, &plan.sessions).await?.into_iter().map(Step::Sessions));
    steps.extend(plan.memory.chunks(MEMORY_COPIES_A_TRANSACTION).map(Step::Memory));
    steps.extend((!plan.places.is_empty()).then_some(Step::Places));

    let mut is_audited = false;
    for step in steps {
        if writer.store.tasks.is_closed() {
            return Err(Error::unavailable("the hub stopped before it had deleted everything; ask again"));
        }
        let mut transaction = writer.store.pool.begin().await?;
        identity::lock_owner(&mut transaction, plan.user_id).await?;
        let mut changes = Changes::default();
        match step {
            Step::Rows(rows) => erase_rows(&mut transaction, plan, rows, &mut changes).await?,
            Step::Sessions(sessions) => erase_sessions(&mut transaction, plan, sessions, &mut changes).await?,
            Step::Memory(copies) => {
                let places = memory::erase(&mut transaction, plan, copies, &mut changes).await?;
                erase_left_places(&mut transaction, plan, places).await?;
            }
            Step::Places => {
                drop_state_of_rowless_sources(&mut transaction, &plan.places).await?;
                erase_empty_places(&mut transaction, &plan.places).await?;
            }
        }
        // Another hub may have been quicker, and then there is nothing to record.
        if !is_audited && changes.erases() {
            let mut detail =
                json!({"by": plan.by, "user_id": plan.user_id, "sessions": plan.sessions.len(), "rows": rows});
            if !plan.memory.is_empty() {
                detail["memory_files"] = plan.memory.len().into();
            }
            audit::record(&mut *transaction, caller, "forget", detail).await?;
            is_audited = true;
        }
        writer.commit(transaction, changes).await?;
    }
    Ok(())
}

/// Cuts `sessions` into runs that are quick to delete.
async fn slices<'a>(pool: &PgPool, sessions: &'a [i64]) -> sqlx::Result<Vec<&'a [i64]>> {
    let mut slices = Vec::new();
    for page in sessions.chunks(SESSIONS_A_TRANSACTION) {
        let sizes: Vec<Option<Vec<i64>>> = sqlx::query_scalar(
            "SELECT row_counts FROM unnest($1::bigint[]) WITH ORDINALITY named (id, position)
             LEFT JOIN sessions USING (id) ORDER BY position",
        )
        .bind(page)
        .fetch_all(pool)
        .await?;
        let (mut start, mut rows) = (0, 0);
        for (index, counts) in sizes.iter().enumerate() {
            rows += counts.iter().flatten().sum::<i64>().cast_unsigned();
            if rows >= ROWS_A_TRANSACTION || index + 1 == page.len() {
                slices.push(&page[start..=index]);
                (start, rows) = (index + 1, 0);
            }
        }
    }
    Ok(slices)
}

async fn erase_rows(connection: &mut PgConnection, plan: &Plan, rows: &[RowId], changes: &mut Changes) -> Result<()> {
    let (session_ids, keys) = halves(rows);
    let deleted = sqlx::query(
        "DELETE FROM rows r USING unnest($1::bigint[], $2::bigint[]) named (session_id, key)
         WHERE r.session_id = named.session_id AND r.key = named.key
         RETURNING r.session_id, r.key, CASE WHEN r.kind = 'text' AND r.role = 'user' THEN r.text END AS prompt",
    )
    .bind(&session_ids)
    .bind(keys)
    .fetch_all(&mut *connection)
    .await?;
    for row in &deleted {
        tombstones::bury_row(connection, row.row_id()?, row.try_get("prompt")?).await?;
        changes.erase(row.row_id()?);
    }
    holdings::release(connection, rows).await?;
    for session in rows.iter().map(|row| row.session).collect::<BTreeSet<_>>() {
        tally::recount(connection, session).await?;
    }
    // A session's start decides whether it or a fork is the earliest.
    Ok(replies::elect(connection, plan.user_id, Vec::new(), &session_ids, changes).await?)
}

async fn erase_sessions(
    connection: &mut PgConnection,
    plan: &Plan,
    sessions: &[i64],
    changes: &mut Changes,
) -> Result<()> {
    // Pushes went on since the plan was made: an old session may have been resumed, or another gained a subagent.
    let sessions = match plan.before {
        Some(time) => {
            let resumed = plan::active_since(&mut *connection, sessions, time).await?;
            sessions.iter().copied().filter(|id| !resumed.contains(id)).collect()
        }
        None => with_subagents(&mut *connection, sessions).await?,
    };
    let deleted: Vec<(i64, i32)> =
        sqlx::query_as("DELETE FROM sessions WHERE id = ANY ($1) AND user_id = $2 RETURNING id, place_id")
            .bind(sessions)
            .bind(plan.user_id)
            .fetch_all(&mut *connection)
            .await?;
    let (sessions, places): (Vec<i64>, Vec<i32>) = deleted.into_iter().unzip();
    tombstones::bury_sessions(connection, &sessions, plan.before).await?;
    sqlx::query("DELETE FROM rows WHERE session_id = ANY ($1)").bind(&sessions).execute(&mut *connection).await?;
    // A cursor stays, so that the file is not sent again. Its carried state names the folder and branch.
    sqlx::query(
        "WITH released AS (DELETE FROM holdings WHERE session_id = ANY ($1) RETURNING source_id)
         UPDATE sources SET state = '', problems = 0, problem_details = '{}'
         WHERE id = ANY (ARRAY(SELECT source_id FROM released))",
    )
    .bind(&sessions)
    .execute(&mut *connection)
    .await?;
    let in_forks = sqlx::query_scalar(
        "WITH deleted AS (DELETE FROM replies WHERE session_id = ANY ($1) RETURNING reply, contested)
         SELECT DISTINCT reply FROM deleted WHERE contested",
    )
    .bind(&sessions)
    .fetch_all(&mut *connection)
    .await?;
    replies::elect(connection, plan.user_id, in_forks, &[], changes).await?;
    sessions.iter().for_each(|&session| changes.erase_session(Key::from_signed(session)));
    erase_left_places(connection, plan, places).await
}

/// A project's or machine's places go last, so that after a crash its name still finds what is left.
async fn erase_left_places(connection: &mut PgConnection, plan: &Plan, places: Vec<i32>) -> Result<()> {
    let others: Vec<i32> = places.into_iter().filter(|place| !plan.places.contains(place)).collect();
    erase_empty_places(connection, &others).await
}

/// A transcript that gave no row belongs to no session, yet its carried state may name one of `places`.
async fn drop_state_of_rowless_sources(connection: &mut PgConnection, places: &[i32]) -> sqlx::Result<()> {
    sqlx::query(
        "UPDATE sources s SET state = '' WHERE machine_id IN (SELECT machine_id FROM places WHERE id = ANY ($1))
           AND state <> '' AND NOT EXISTS (SELECT FROM holdings WHERE source_id = s.id)",
    )
    .bind(places)
    .execute(connection)
    .await
    .map(drop)
}

/// With them goes their machines' list of unreadable files, whose paths may name them. The next push renews it.
async fn erase_empty_places(connection: &mut PgConnection, places: &[i32]) -> Result<()> {
    let machines: Vec<i32> = sqlx::query_scalar(
        "DELETE FROM places p WHERE id = ANY ($1) AND NOT EXISTS (SELECT FROM sessions WHERE place_id = p.id)
         RETURNING machine_id",
    )
    .bind(places)
    .fetch_all(&mut *connection)
    .await?;
    if !machines.is_empty() {
        sqlx::query("UPDATE machines SET problem_details = '{}' WHERE id = ANY ($1)")
            .bind(machines)
            .execute(&mut *connection)
            .await?;
        catalog::mark_changed(connection).await?;
    }
    Ok(())
}
