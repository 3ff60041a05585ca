//! The routes that delete and redact stored data. Each runs as a task, which a client that hangs up does not cut off.

use axum::Json;
use axum::extract::State;
use relic_proto::api::{ErrorBody, ForgetAnswer, ForgetRequest, RedactAnswer, RedactRequest};

use super::body::Upload;
use crate::auth::identity::{Caller, Scope};
use crate::error::Result;
use crate::web::Part;
use crate::write::Writer;
use crate::write::redact;

/// Previews deleting some of the caller's own data; with the preview's `plan` as `confirm`, deletes it for good.
#[utoipa::path(post, path = "/forget", request_body = ForgetRequest,
    responses((status = OK, body = ForgetAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn forget(State(writer): Part<Writer>, caller: Caller, mut upload: Upload) -> Result<Json<ForgetAnswer>> {
    caller.user_with(Scope::Push)?;
    let request = upload.json(caller.user_id()).await?;
    let task =
        writer.store.tasks.clone().spawn(async move { crate::write::forget::forget(&writer, &caller, request).await });
    task.await?.map(Json)
}

/// Counts the secrets in the caller's own stored data; with `apply`, removes them.
#[utoipa::path(post, path = "/redact", request_body = RedactRequest,
    responses((status = OK, body = RedactAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn redact(State(writer): Part<Writer>, caller: Caller, mut upload: Upload) -> Result<Json<RedactAnswer>> {
    redact::authorise(&caller)?;
    let request = upload.json(caller.user_id()).await?;
    let task = writer.store.tasks.clone().spawn(async move { redact::redact(&writer, &caller, request).await });
    task.await?.map(Json)
}
