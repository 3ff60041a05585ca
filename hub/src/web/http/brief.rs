//! The route behind the start hook.

use axum::Json;
use axum::extract::State;
use relic_proto::api::{BriefAnswer, ErrorBody};

use crate::auth::access::Access;
use crate::error::Result;
use crate::query::Queries;
use crate::query::brief::BriefParams;
use crate::query::read::Params;
use crate::web::Part;

/// The caller's own latest sessions in a project, in at most 2,000 characters for a model to read.
#[utoipa::path(get, path = "/brief", params(BriefParams),
    responses((status = OK, body = BriefAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn brief(State(queries): Part<Queries>, access: Access, params: Params) -> Result<Json<BriefAnswer>> {
    crate::query::brief::brief(&queries, &access, &params).await.map(Json)
}
