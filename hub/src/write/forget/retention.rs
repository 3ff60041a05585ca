//! Forgets every user's sessions once they are older than the hub's `retention`.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::plan::{Plan, Target};
use super::{erase, preview};
use crate::error::Result;
use crate::state::State;
use crate::store::catalog::Catalog;
use crate::write::periodic::Job;

const JOB: Job = Job { what: "delete expired sessions", lock: *b"relicret", interval: Duration::from_secs(3600) };

pub async fn expire_old_sessions(state: Arc<State>, stop: CancellationToken) {
    let Some(retention) = state.config.retention else { return };
    JOB.run(&state, &stop, || expire(&state, retention)).await;
}

async fn expire(state: &State, retention: Duration) -> Result<()> {
    let cutoff = Timestamp::now().checked_sub(retention).unwrap_or_default().max(Timestamp::UNIX_EPOCH);
    let users: Vec<i32> = sqlx::query_scalar("SELECT id FROM users ORDER BY id").fetch_all(&state.pool).await?;
    for user_id in users {
        let plan = Plan::of(&state.pool, &Catalog::default(), user_id, Target::Before(cutoff)).await?;
        if !plan.sessions.is_empty() {
            let rows = preview::counts(&state.pool, &plan).await?.rows;
            tracing::info!(user_id, sessions = plan.sessions.len(), rows, "deleting sessions past their retention");
            erase::carry_out(state, None, &Plan { by: "retention", ..plan }, rows).await?;
        }
    }
    Ok(())
}
