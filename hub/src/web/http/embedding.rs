//! The route that changes the embedding model.

use axum::Json;
use axum::extract::State;
use relic_proto::api::{ErrorBody, SwitchAnswer, SwitchRequest};

use super::body::Upload;
use crate::auth::identity::{Caller, Scope};
use crate::error::Result;
use crate::follow::Followers;
use crate::follow::semantic;
use crate::web::Part;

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
