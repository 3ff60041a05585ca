//! The route that Prometheus scrapes.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use relic_proto::api::ErrorBody;

use crate::auth::identity::{Caller, Scope};
use crate::error::Result;
use crate::web::Part;
use crate::web::metrics::Metrics;

/// Counts of the whole hub, in Prometheus's text format. For a token with the `read` scope.
#[utoipa::path(get, path = "/metrics",
    responses((status = OK, body = String, content_type = "text/plain"), (status = "4XX", body = ErrorBody)))]
pub async fn metrics(State(metrics): Part<Metrics>, caller: Caller) -> Result<impl IntoResponse> {
    // Not `admin`: a scraper's token should not be able to export the hub.
    caller.user_with(Scope::Read)?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics.render().await?))
}
