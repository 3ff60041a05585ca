//! The route of suggestions for memory files.

use axum::Json;
use axum::extract::State;
use relic_proto::api::{ErrorBody, SuggestAnswer};

use crate::auth::access::Access;
use crate::error::Result;
use crate::query::Queries;
use crate::query::read::Params;
use crate::query::suggest::SuggestParams;
use crate::web::Part;

/// Recurring failures and stable notes of a project, as drafts for its instruction files.
#[utoipa::path(get, path = "/memory-suggestions", params(SuggestParams),
    responses((status = OK, body = SuggestAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn suggest(State(queries): Part<Queries>, access: Access, params: Params) -> Result<Json<SuggestAnswer>> {
    crate::query::suggest::suggest(&queries, &access, &params).await.map(Json)
}
