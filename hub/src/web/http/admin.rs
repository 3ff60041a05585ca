//! The routes for those who run a hub: the audit log, the export, metrics, prices and the embedding model.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use relic_proto::api::{AuditAnswer, ErrorBody, SwitchAnswer, SwitchRequest};
use relic_proto::prices::{PriceList, PriceListAnswer};

use super::body::Upload;
use crate::auth::identity::{Caller, Scope};
use crate::error::Result;
use crate::follow::{Followers, semantic};
use crate::query::audit::{self, AuditParams};
use crate::query::read::Params;
use crate::store::Store;
use crate::web::Part;
use crate::web::metrics::Metrics;
use crate::write::{backup, prices};

/// Sharing changes, token changes, deletions and exports, newest first. For admins.
#[utoipa::path(get, path = "/audit", params(AuditParams),
    responses((status = OK, body = AuditAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn list(State(store): Part<Store>, caller: Caller, params: Params) -> Result<Json<AuditAnswer>> {
    audit::list(&store.pool, &caller, &params).await.map(Json)
}

/// The whole hub, private sessions included, as zstd NDJSON for `relic import`. For admins, and audited.
#[utoipa::path(get, path = "/export",
    responses((status = OK, content_type = "application/zstd"), (status = "4XX", body = ErrorBody)))]
pub async fn export(State(store): Part<Store>, caller: Caller, params: Params) -> Result<Response> {
    caller.user_with(Scope::Admin)?;
    params.check(&[])?;
    let headers = [
        (header::CONTENT_TYPE, "application/zstd"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"relic.ndjson.zst\""),
    ];
    Ok((headers, Body::from_stream(backup::stream(&store, &caller).await?)).into_response())
}

/// Makes this hub's model the active one, which deletes every vector and embeds everything again. For admins.
#[utoipa::path(post, path = "/embedding/switch", request_body = SwitchRequest,
    responses((status = OK, body = SwitchAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn switch(
    State(followers): Part<Followers>,
    caller: Caller,
    mut upload: Upload,
) -> Result<Json<SwitchAnswer>> {
    caller.user_with(Scope::Admin)?;
    semantic::switch(&followers.semantic, &caller, upload.json(caller.user_id()).await?).await.map(Json)
}

/// Counts of the whole hub, in Prometheus's text format. For a token with the `read` scope.
#[utoipa::path(get, path = "/metrics",
    responses((status = OK, body = String, content_type = "text/plain"), (status = "4XX", body = ErrorBody)))]
pub async fn metrics(State(metrics): Part<Metrics>, caller: Caller) -> Result<impl IntoResponse> {
    // Not `admin`: a scraper's token should not be able to export the hub.
    caller.user_with(Scope::Read)?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics.render().await?))
}

/// Replaces the list that prices models beside the built-in one. For admins.
#[utoipa::path(post, path = "/prices", request_body = PriceList,
    responses((status = OK, body = PriceListAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn update_prices(
    State(store): Part<Store>,
    caller: Caller,
    mut upload: Upload,
) -> Result<Json<PriceListAnswer>> {
    caller.user_with(Scope::Admin)?;
    prices::update(&store, &caller, upload.json(caller.user_id()).await?).await.map(Json)
}
