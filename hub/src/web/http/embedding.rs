//! The route that changes the embedding model.

use axum::Json;
use axum::extract::State;
use relic_proto::api::{ErrorBody, SwitchAnswer, SwitchRequest};

use super::Shared;
use super::body::Upload;
use crate::auth::identity::{Caller, Scope};
use crate::error::Result;
use crate::follow::semantic;

/// Makes this hub's model the active one, which deletes every vector and embeds everything again. For admins.
#[utoipa::path(post, path = "/embedding/switch", request_body = SwitchRequest,
    responses((status = OK, body = SwitchAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn switch(State(state): Shared, caller: Caller, mut upload: Upload) -> Result<Json<SwitchAnswer>> {
    caller.user_with(Scope::Admin)?;
    semantic::switch(&state, &caller, upload.json(caller.user_id()).await?).await.map(Json)
}
