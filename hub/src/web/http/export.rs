//! The export's route.

use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use relic_proto::api::ErrorBody;

use crate::auth::identity::{Caller, Scope};
use crate::error::Result;
use crate::query::read::Params;
use crate::store::Store;
use crate::web::Part;
use crate::write::backup;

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
