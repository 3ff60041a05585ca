//! The route of suggestions for memory files.

use axum::Json;
use axum::extract::State;
use relic_proto::api::{ErrorBody, SuggestAnswer};

use super::Shared;
use crate::auth::access::Access;
use crate::error::Result;
use crate::query::read::Params;
use crate::query::suggest::SuggestParams;

/// Recurring failures and stable notes of a project, as drafts for its instruction files.
#[utoipa::path(get, path = "/memory-suggestions", params(SuggestParams),
    responses((status = OK, body = SuggestAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn suggest(State(state): Shared, access: Access, params: Params) -> Result<Json<SuggestAnswer>> {
    crate::query::suggest::suggest(&state, &access, &params).await.map(Json)
}
