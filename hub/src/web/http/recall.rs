//! The routes that put past work back in hand.

use axum::Json;
use axum::extract::State;
use relic_proto::api::{BlameAnswer, ErrorBody, FixAnswer, HandoffAnswer, RecapAnswer, ResumeAnswer};

use super::extract::Id;
use crate::auth::access::Access;
use crate::error::Result;
use crate::query::Queries;
use crate::query::read::Params;
use crate::query::recall;
use crate::query::recall::params::{BlameParams, FixParams, HandoffParams, OneSessionParams};
use crate::web::Part;

/// What a session was asked, what it changed, what failed, and how it ended.
#[utoipa::path(get, path = "/sessions/{id}/recap",
    params(("id" = String, Path, description = "A session's id or a prefix of it."), OneSessionParams),
    responses((status = OK, body = RecapAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn recap(
    State(queries): Part<Queries>,
    access: Access,
    Id(id): Id,
    params: Params,
) -> Result<Json<RecapAnswer>> {
    recall::recap(&queries, &access, &id, &params).await.map(Json)
}

/// A session as a block to paste into a new conversation.
#[utoipa::path(get, path = "/sessions/{id}/handoff",
    params(("id" = String, Path, description = "A session's id or a prefix of it."), HandoffParams),
    responses((status = OK, body = HandoffAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn handoff(
    State(queries): Part<Queries>,
    access: Access,
    Id(id): Id,
    params: Params,
) -> Result<Json<HandoffAnswer>> {
    recall::handoff(&queries, &access, &id, &params).await.map(Json)
}

/// The machine, folder and shell line that reopen a session.
#[utoipa::path(get, path = "/sessions/{id}/resume",
    params(("id" = String, Path, description = "A session's id or a prefix of it."), OneSessionParams),
    responses((status = OK, body = ResumeAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn resume(
    State(queries): Part<Queries>,
    access: Access,
    Id(id): Id,
    params: Params,
) -> Result<Json<ResumeAnswer>> {
    recall::resume(&queries, &access, &id, &params).await.map(Json)
}

/// The sessions that edited a file, with the prompts that led to the edits.
#[utoipa::path(get, path = "/blame", params(BlameParams),
    responses((status = OK, body = BlameAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn blame(State(queries): Part<Queries>, access: Access, params: Params) -> Result<Json<BlameAnswer>> {
    recall::blame(&queries, &access, &params).await.map(Json)
}

/// Earlier failures like an error, with what followed them.
#[utoipa::path(get, path = "/fix", params(FixParams),
    responses((status = OK, body = FixAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn fix(State(queries): Part<Queries>, access: Access, params: Params) -> Result<Json<FixAnswer>> {
    recall::fix(&queries, &access, &params).await.map(Json)
}
