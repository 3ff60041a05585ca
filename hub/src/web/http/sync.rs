//! The agents' routes. Their bodies are the types of `relic_proto::sync`, as zstd JSON.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use relic_proto::api::ErrorBody;
use relic_proto::memory::MemoryAcknowledgement;
use relic_proto::sync::{Acknowledgement, Cursors, Wait, Waited, Welcome};
use serde_json::{Value, json};

use super::Shared;
use super::body::Upload;
use crate::auth::identity::{Caller, Scope};
use crate::error::Result;
use crate::follow::peers;
use crate::write::ingest;

const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// Opens an agent's pass.
#[utoipa::path(post, path = "/sync/v1/hello", responses((status = OK), (status = "4XX", body = ErrorBody)))]
pub async fn hello(State(state): Shared, caller: Caller, mut upload: Upload) -> Result<Json<Welcome>> {
    let owner = caller.user_with(Scope::Push)?;
    ingest::greet(&state.pool, owner, upload.json(caller.user_id()).await?).await.map(Json)
}

/// Says how far the hub has read some sources.
#[utoipa::path(post, path = "/sync/v1/cursors", responses((status = OK), (status = "4XX", body = ErrorBody)))]
pub async fn cursors(State(state): Shared, caller: Caller, mut upload: Upload) -> Result<Json<Cursors>> {
    let owner = caller.user_with(Scope::Push)?;
    ingest::cursors(&state.pool, owner, upload.json(caller.user_id()).await?).await.map(Json)
}

/// Stores rows and moves cursors.
#[utoipa::path(post, path = "/sync/v1/batch", responses((status = OK), (status = "4XX", body = ErrorBody)))]
pub async fn batch(State(state): Shared, caller: Caller, body: Body) -> Result<Json<Acknowledgement>> {
    let owner = caller.user_with(Scope::Push)?.clone();
    let (batch, admission) = state.intake.push(owner.id, body).await?;
    // A task of its own, so that a client that hangs up does not cut a transaction off in mid-statement.
    let applying = state.tasks.clone().spawn(async move {
        let _admission = admission;
        ingest::apply(&state, &owner, batch).await
    });
    applying.await?.map(Json)
}

/// Stores versions of memory files.
#[utoipa::path(post, path = "/sync/v1/memory", responses((status = OK), (status = "4XX", body = ErrorBody)))]
pub async fn memory(State(state): Shared, caller: Caller, body: Body) -> Result<Json<MemoryAcknowledgement>> {
    let owner = caller.user_with(Scope::Push)?.clone();
    let (push, admission) = state.intake.push(owner.id, body).await?;
    let applying = state.tasks.clone().spawn(async move {
        let _admission = admission;
        ingest::apply_memory(&state, &owner, push).await
    });
    applying.await?.map(Json)
}

/// Replaces the list of files that a machine could not read.
#[utoipa::path(post, path = "/sync/v1/report", responses((status = OK), (status = "4XX", body = ErrorBody)))]
pub async fn report(State(state): Shared, caller: Caller, mut upload: Upload) -> Result<Json<Value>> {
    let owner = caller.user_with(Scope::Push)?;
    ingest::report(&state.pool, owner, upload.json(caller.user_id()).await?).await?;
    Ok(Json(json!({})))
}

/// Answers once what was pushed is searchable, or after 20 seconds. Other hubs on the database get as long again.
#[utoipa::path(post, path = "/sync/v1/wait", responses((status = OK), (status = "4XX", body = ErrorBody)))]
pub async fn wait(State(state): Shared, caller: Caller, mut upload: Upload) -> Result<Json<Waited>> {
    caller.user_with(Scope::Push)?;
    let Wait { log_position } = upload.json(caller.user_id()).await?;
    let searchable = state.indexing.reaches(log_position, LONGEST_WAIT).await;
    if searchable {
        // The next search may go to any of them. One that is rebuilding its index must not hold every agent up.
        peers::all_reach(&state, LONGEST_WAIT, |hub| hub.searchable >= log_position).await?;
    }
    Ok(Json(Waited { searchable }))
}
