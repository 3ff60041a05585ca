//! Forgets every user's sessions once they are older than the hub's `retention`.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::{Plan, Target, carry_out, preview};
use crate::error::Result;
use crate::store::Store;
use crate::write::periodic::Job;

const JOB: Job = Job { what: "delete expired sessions", lock: *b"relicret", interval: Duration::from_secs(3600) };

pub async fn expire_old_sessions(store: Arc<Store>, retention: Duration, stop: CancellationToken) {
    JOB.run(&store, &stop, || expire(&store, retention)).await;
}

async fn expire(store: &Store, retention: Duration) -> Result<()> {
    let cutoff = Timestamp::now().checked_sub(retention).unwrap_or_default().max(Timestamp::UNIX_EPOCH);
    let users: Vec<i32> = sqlx::query_scalar("SELECT id FROM users ORDER BY id").fetch_all(&store.pool).await?;
    for user_id in users {
        let plan = Target::Before(cutoff).plan(&store.pool, &Default::default(), user_id).await?;
        if !plan.sessions.is_empty() {
            let rows = preview::counts(&store.pool, &plan).await?.rows;
            tracing::info!(user_id, sessions = plan.sessions.len(), rows, "deleting sessions past their retention");
            carry_out(store, None, &Plan { by: "retention", ..plan }, rows).await?;
        }
    }
    Ok(())
}
