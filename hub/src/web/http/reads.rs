//! The routes that read.

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use relic_proto::api::{
    ErrorBody, RowAnswer, SearchAnswer, SessionAnswer, SessionsAnswer, Status, TailAnswer, TreeAnswer, UsageAnswer,
};

use super::extract::Id;
use crate::auth::Auth;
use crate::auth::access::Access;
use crate::error::Result;
use crate::query::Queries;
use crate::query::read::params::{RowParams, SearchParams, SessionParams, SessionsParams, UsageParams};
use crate::query::read::tail::TailParams;
use crate::query::read::tree::TreeParams;
use crate::query::read::{self, Params};
use crate::web::Part;

/// Searches rows.
#[utoipa::path(get, path = "/search", params(SearchParams),
    responses((status = OK, body = SearchAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn search(State(queries): Part<Queries>, access: Access, params: Params) -> Result<Json<SearchAnswer>> {
    read::search(&queries, &access, &params).await.map(Json)
}

/// One row, with its neighbours.
#[utoipa::path(get, path = "/rows/{id}",
    params(("id" = String, Path, description = "A row's id, or at least its first 8 digits."), RowParams),
    responses((status = OK, body = RowAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn row(access: Access, Id(id): Id, params: Params) -> Result<Json<RowAnswer>> {
    read::row(&access, &id, &params).await.map(Json)
}

/// Lists sessions, the most recently active first.
#[utoipa::path(get, path = "/sessions", params(SessionsParams),
    responses((status = OK, body = SessionsAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn sessions(State(queries): Part<Queries>, access: Access, params: Params) -> Result<Json<SessionsAnswer>> {
    read::sessions(&queries, &access, &params).await.map(Json)
}

/// One session, with its rows in file order.
#[utoipa::path(get, path = "/sessions/{id}",
    params(("id" = String, Path, description = "A session's id or a prefix of it."), SessionParams),
    responses((status = OK, body = SessionAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn session(
    State(queries): Part<Queries>,
    access: Access,
    Id(id): Id,
    params: Params,
) -> Result<Json<SessionAnswer>> {
    read::session(&queries, &access, &id, &params).await.map(Json)
}

/// One session's turns, abandoned branches and subagents.
#[utoipa::path(get, path = "/sessions/{id}/tree",
    params(("id" = String, Path, description = "A session's id or a prefix of it."), TreeParams),
    responses((status = OK, body = TreeAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn tree(
    State(queries): Part<Queries>,
    access: Access,
    Id(id): Id,
    params: Params,
) -> Result<Json<TreeAnswer>> {
    read::tree(&queries, &access, &id, &params).await.map(Json)
}

/// The newest rows, or those that landed after a cursor.
#[utoipa::path(get, path = "/tail", params(TailParams),
    responses((status = OK, body = TailAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn tail(
    State(queries): Part<Queries>,
    State(auth): Part<Auth>,
    _: Access,
    params: Params,
    request: Parts,
) -> Result<Json<TailAnswer>> {
    let identify = || {
        let (mut request, auth) = (request.clone(), auth.clone());
        async move { Access::from_request_parts(&mut request, &auth).await }
    };
    read::tail(&queries, identify, &params).await.map(Json)
}

/// Token totals.
#[utoipa::path(get, path = "/usage", params(UsageParams),
    responses((status = OK, body = UsageAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn usage(State(queries): Part<Queries>, access: Access, params: Params) -> Result<Json<UsageAnswer>> {
    read::usage(&queries, &access, &params).await.map(Json)
}

/// Counts, lag and machines.
#[utoipa::path(get, path = "/status", responses((status = OK, body = Status), (status = "4XX", body = ErrorBody)))]
pub async fn status(State(queries): Part<Queries>, access: Access, params: Params) -> Result<Json<Status>> {
    params.check(&[])?;
    read::status(&queries, &access).await.map(Json)
}
