//! The API routes that the dashboard brought along.

use axum::Json;
use axum::extract::State;
use relic_proto::api::{ErrorBody, FacetsAnswer, SignInLink, ToolsAnswer};

use crate::auth::access::Access;
use crate::auth::identity::{Caller, sign_ins};
use crate::error::Result;
use crate::query::Queries;
use crate::query::read::Params;
use crate::query::read::facets::FacetsParams;
use crate::query::read::tools::ToolsParams;
use crate::store::Store;
use crate::web::Part;

/// Counts a query's keyword matches by project, machine, user, harness and kind.
#[utoipa::path(get, path = "/facets", params(FacetsParams),
    responses((status = OK, body = FacetsAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn facets(State(queries): Part<Queries>, access: Access, params: Params) -> Result<Json<FacetsAnswer>> {
    crate::query::read::facets::facets(&queries, &access, &params).await.map(Json)
}

/// Each tool's calls and failures. The filters `kind`, `role` and `model` are refused.
#[utoipa::path(get, path = "/usage/tools", operation_id = "tool_usage", params(ToolsParams),
    responses((status = OK, body = ToolsAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn tools(State(queries): Part<Queries>, access: Access, params: Params) -> Result<Json<ToolsAnswer>> {
    crate::query::read::tools(&queries, &access, &params).await.map(Json)
}

/// Makes a link that signs one browser in to the dashboard, within 15 minutes.
#[utoipa::path(post, path = "/sign-in-links",
    responses((status = OK, body = SignInLink), (status = "4XX", body = ErrorBody)))]
pub async fn sign_in_link(State(store): Part<Store>, caller: Caller) -> Result<Json<SignInLink>> {
    sign_ins::link(&store.pool, &caller).await.map(Json)
}
