//! The routes that change a user's sharing.

use axum::Json;
use axum::extract::State;
use relic_proto::api::{ErrorBody, MergeRequest, RemoveRuleRequest, ShareAnswer, ShareRequest};
use relic_proto::sync::OffList;
use serde_json::{Value, json};

use super::body::Upload;
use crate::auth::identity::{Caller, Scope};
use crate::auth::sharing::{self, Change};
use crate::error::Result;
use crate::query::Queries;
use crate::store::Store;
use crate::web::Part;

/// Sets who sees the caller's sessions in some projects.
#[utoipa::path(post, path = "/sharing", request_body = ShareRequest,
    responses((status = OK, body = ShareAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn share(State(queries): Part<Queries>, caller: Caller, mut upload: Upload) -> Result<Json<ShareAnswer>> {
    caller.user_with(Scope::Push)?;
    let change = Change::Set(upload.json(caller.user_id()).await?);
    sharing::change(&queries.pool, queries.totals.activity(&queries.pool).await?, &caller, &change).await.map(Json)
}

/// Removes one of the caller's rules. What it fitted goes back to the other rules, or to the default.
#[utoipa::path(post, path = "/sharing/remove", request_body = RemoveRuleRequest,
    responses((status = OK, body = ShareAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn remove_rule(
    State(queries): Part<Queries>,
    caller: Caller,
    mut upload: Upload,
) -> Result<Json<ShareAnswer>> {
    caller.user_with(Scope::Push)?;
    let change = Change::Remove(upload.json(caller.user_id()).await?);
    sharing::change(&queries.pool, queries.totals.activity(&queries.pool).await?, &caller, &change).await.map(Json)
}

/// Joins two of the caller's projects. The stricter level wins.
#[utoipa::path(post, path = "/projects/merge", request_body = MergeRequest,
    responses((status = OK, body = ShareAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn merge(State(queries): Part<Queries>, caller: Caller, mut upload: Upload) -> Result<Json<ShareAnswer>> {
    caller.user_with(Scope::Push)?;
    let request = upload.json(caller.user_id()).await?;
    sharing::merge(&queries.pool, queries.totals.activity(&queries.pool).await?, &caller, request).await.map(Json)
}

/// Tells an agent what must not leave its machine.
#[utoipa::path(post, path = "/sync/v1/off-list", responses((status = OK), (status = "4XX", body = ErrorBody)))]
pub async fn off_list(State(store): Part<Store>, caller: Caller, mut upload: Upload) -> Result<Json<OffList>> {
    let owner = caller.user_with(Scope::Push)?;
    sharing::off_list(&store.pool, owner, upload.json(caller.user_id()).await?).await.map(Json)
}

/// Replaces the list of folders that a machine's config keeps off. What is stored of them turns private.
#[utoipa::path(post, path = "/sync/v1/withhold", responses((status = OK), (status = "4XX", body = ErrorBody)))]
pub async fn withhold(State(store): Part<Store>, caller: Caller, mut upload: Upload) -> Result<Json<Value>> {
    caller.user_with(Scope::Push)?;
    sharing::withhold(&store.pool, &caller, upload.json(caller.user_id()).await?).await?;
    Ok(Json(json!({})))
}
