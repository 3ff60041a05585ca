//! Forgets every user's sessions once they are older than the hub's `retention`.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::plan::{Plan, Target};
use super::{erase, preview};
use crate::error::Result;
use crate::write::Writer;
use crate::write::periodic::Job;

const JOB: Job = Job { what: "delete expired sessions", lock: *b"relicret", interval: Duration::from_secs(3600) };

pub async fn expire_old_sessions(writer: Arc<Writer>, retention: Duration, stop: CancellationToken) {
    JOB.run(&writer.store, &stop, || expire(&writer, retention)).await;
}

async fn expire(writer: &Writer, retention: Duration) -> Result<()> {
    let cutoff = Timestamp::now().checked_sub(retention).unwrap_or_default().max(Timestamp::UNIX_EPOCH);
    let users: Vec<i32> = sqlx::query_scalar("SELECT id FROM users ORDER BY id").fetch_all(&writer.store.pool).await?;
    for user_id in users {
        let plan = Plan::of(&writer.store.pool, &Default::default(), user_id, Target::Before(cutoff)).await?;
        if !plan.sessions.is_empty() {
            let rows = preview::counts(&writer.store.pool, &plan).await?.rows;
            tracing::info!(user_id, sessions = plan.sessions.len(), rows, "deleting sessions past their retention");
            erase::carry_out(writer, None, &Plan { by: "retention", ..plan }, rows).await?;
        }
    }
    Ok(())
}
