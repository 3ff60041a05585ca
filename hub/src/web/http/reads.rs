//! The routes that read.

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use relic_proto::api::{
    ErrorBody, RowAnswer, SearchAnswer, SessionAnswer, SessionsAnswer, Status, TailAnswer, TreeAnswer, UsageAnswer,
};

use super::Shared;
use super::extract::Id;
use crate::auth::access::Access;
use crate::error::Result;
use crate::query::read::params::{RowParams, SearchParams, SessionParams, SessionsParams, UsageParams};
use crate::query::read::tail::TailParams;
use crate::query::read::tree::TreeParams;
use crate::query::read::{self, Params};

/// Searches rows.
#[utoipa::path(get, path = "/search", params(SearchParams),
    responses((status = OK, body = SearchAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn search(State(state): Shared, access: Access, params: Params) -> Result<Json<SearchAnswer>> {
    read::search(&state, &access, &params).await.map(Json)
}

/// One row, with its neighbours.
#[utoipa::path(get, path = "/rows/{id}",
    params(("id" = String, Path, description = "A row's id, or at least its first 8 digits."), RowParams),
    responses((status = OK, body = RowAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn row(State(state): Shared, access: Access, Id(id): Id, params: Params) -> Result<Json<RowAnswer>> {
    read::row(&state, &access, &id, &params).await.map(Json)
}

/// Lists sessions, the most recently active first.
#[utoipa::path(get, path = "/sessions", params(SessionsParams),
    responses((status = OK, body = SessionsAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn sessions(State(state): Shared, access: Access, params: Params) -> Result<Json<SessionsAnswer>> {
    read::sessions(&state, &access, &params).await.map(Json)
}

/// One session, with its rows in file order.
#[utoipa::path(get, path = "/sessions/{id}",
    params(("id" = String, Path, description = "A session's id or a prefix of it."), SessionParams),
    responses((status = OK, body = SessionAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn session(State(state): Shared, access: Access, Id(id): Id, params: Params) -> Result<Json<SessionAnswer>> {
    read::session(&state, &access, &id, &params).await.map(Json)
}

/// One session's turns, abandoned branches and subagents.
#[utoipa::path(get, path = "/sessions/{id}/tree",
    params(("id" = String, Path, description = "A session's id or a prefix of it."), TreeParams),
    responses((status = OK, body = TreeAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn tree(State(state): Shared, access: Access, Id(id): Id, params: Params) -> Result<Json<TreeAnswer>> {
    read::tree(&state, &access, &id, &params).await.map(Json)
}

/// The newest rows, or those that landed after a cursor.
#[utoipa::path(get, path = "/tail", params(TailParams),
    responses((status = OK, body = TailAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn tail(State(state): Shared, _: Access, params: Params, request: Parts) -> Result<Json<TailAnswer>> {
    let identify = || {
        let (mut request, state) = (request.clone(), state.clone());
        async move { Access::from_request_parts(&mut request, &state).await }
    };
    read::tail(&state, identify, &params).await.map(Json)
}

/// Token totals.
#[utoipa::path(get, path = "/usage", params(UsageParams),
    responses((status = OK, body = UsageAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn usage(State(state): Shared, access: Access, params: Params) -> Result<Json<UsageAnswer>> {
    read::usage(&state, &access, &params).await.map(Json)
}

/// Counts, lag and machines.
#[utoipa::path(get, path = "/status", responses((status = OK, body = Status), (status = "4XX", body = ErrorBody)))]
pub async fn status(State(state): Shared, access: Access, params: Params) -> Result<Json<Status>> {
    params.check(&[])?;
    read::status(&state, &access).await.map(Json)
}
