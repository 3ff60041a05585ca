//! The audit log's route.

use axum::Json;
use axum::extract::State;
use relic_proto::api::{AuditAnswer, ErrorBody};

use crate::auth::identity::Caller;
use crate::error::Result;
use crate::query::Queries;
use crate::query::audit::{self, AuditParams};
use crate::query::read::Params;
use crate::web::Part;

/// Sharing changes, token changes, deletions and exports, newest first. For admins.
#[utoipa::path(get, path = "/audit", params(AuditParams),
    responses((status = OK, body = AuditAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn list(State(queries): Part<Queries>, caller: Caller, params: Params) -> Result<Json<AuditAnswer>> {
    audit::list(&queries.pool, &caller, &params).await.map(Json)
}
