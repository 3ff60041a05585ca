//! What the hub knows of its clock, and the sessions that are dated after it.

use jiff::Timestamp;
use jiff_sqlx::ToSqlx;
use relic_proto::ids::Key;
use sqlx::{PgConnection, PgExecutor, PgPool};

use super::changes::Changes;
use super::{Store, lineage, tally, users};

/// The latest time at which retention trusted the clock.
pub async fn last_trusted(pool: &PgPool) -> sqlx::Result<Timestamp> {
    sqlx::query_scalar("SELECT retention_checked FROM hub").fetch_one(pool).await.map(jiff_sqlx::Timestamp::to_jiff)
}

/// Also ends a hold.
pub async fn trust(pool: &PgPool, now: Timestamp) -> sqlx::Result<()> {
    let update = sqlx::query("UPDATE hub SET retention_checked = $1, retention_held = NULL");
    update.bind(now.to_sqlx()).execute(pool).await.map(drop)
}

pub async fn hold_retention(executor: impl PgExecutor<'_>, reason: Option<&str>) -> sqlx::Result<()> {
    let update = sqlx::query("UPDATE hub SET retention_held = $1 WHERE retention_held IS DISTINCT FROM $1");
    update.bind(reason).execute(executor).await.map(drop)
}

pub async fn stored_sessions(pool: &PgPool) -> sqlx::Result<u64> {
    let count = sqlx::query_scalar("SELECT count(*) FROM sessions WHERE ended IS NOT NULL");
    count.fetch_one(pool).await.map(i64::cast_unsigned)
}

/// Dates the owner's sessions that end over a day from now at the present, so that they sink in the lists like any other.
/// Their rows keep their times, since it may be the hub's clock that is wrong. Call it under the owner's lock.
pub async fn pull_back(connection: &mut PgConnection, user_id: i32, changes: &mut Changes) -> sqlx::Result<()> {
    let moved: Vec<i64> = sqlx::query_scalar(
        "UPDATE sessions SET redated_from = ended, ended = present, started = least(started, present)
         FROM (SELECT greatest($2, retention_checked) AS present FROM hub) clock
         WHERE user_id = $1 AND ended > $2 + interval '1 day' AND ended > present + interval '1 day' RETURNING id",
    )
    .bind(user_id)
    .bind(Timestamp::now().to_sqlx())
    .fetch_all(&mut *connection)
    .await?;
    lineage::log_move(connection, &moved, changes).await
}

/// For sessions that an older relic stored, or that came while this hub's own clock was ahead.
pub async fn pull_back_stored(store: &Store) -> sqlx::Result<()> {
    restore_dates(store).await?;
    let owners = sqlx::query_scalar("SELECT DISTINCT user_id FROM sessions WHERE ended > $1 + interval '1 day'");
    for user_id in owners.bind(Timestamp::now().to_sqlx()).fetch_all(&store.pool).await? {
        let (mut transaction, mut changes) = (store.pool.begin().await?, Changes::default());
        users::lock_owner(&mut transaction, user_id).await?;
        pull_back(&mut transaction, user_id, &mut changes).await?;
        store.commit(transaction, changes).await?;
    }
    Ok(())
}

/// Undoes [`pull_back`] for the sessions that no longer lie in the future, as after the hub's own clock was behind.
pub async fn restore_dates(store: &Store) -> sqlx::Result<()> {
    let due = sqlx::query_as::<_, (i32, Vec<i64>)>(
        "SELECT user_id, array_agg(id) FROM sessions WHERE redated_from <= $1 + interval '1 day' GROUP BY user_id",
    );
    for (user_id, sessions) in due.bind(Timestamp::now().to_sqlx()).fetch_all(&store.pool).await? {
        let (mut transaction, mut changes) = (store.pool.begin().await?, Changes::default());
        users::lock_owner(&mut transaction, user_id).await?;
        let restore = sqlx::query_scalar("UPDATE sessions SET redated_from = NULL WHERE id = ANY ($1) RETURNING id");
        let sessions: Vec<i64> = restore.bind(sessions).fetch_all(&mut *transaction).await?;
        for session in &sessions {
            tally::recount(&mut transaction, Key::from_signed(*session)).await?;
        }
        lineage::log_move(&mut transaction, &sessions, &mut changes).await?;
        store.commit(transaction, changes).await?;
    }
    Ok(())
}
