//! The admins' routes for backups, checks and retention.

use axum::Json;
use axum::extract::State;
use relic_proto::api::{BackupAnswer, BackupsAnswer, ErrorBody, ExpireAnswer, ExpireRequest, VerifyAnswer};

use super::body::Upload;
use crate::auth::identity::{Caller, Scope};
use crate::error::Result;
use crate::web::Part;
use crate::write::{Writer, forget, upkeep};

/// The backups in this hub's folder. For admins.
#[utoipa::path(get, path = "/backups", responses((status = OK, body = BackupsAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn list_backups(State(writer): Part<Writer>, caller: Caller) -> Result<Json<BackupsAnswer>> {
    caller.user_with(Scope::Admin)?;
    Ok(Json(BackupsAnswer { backups: writer.backups.list().await? }))
}

/// Brings the backup up to date, and answers when it is. For admins.
#[utoipa::path(post, path = "/backups", responses((status = OK, body = BackupAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn back_up(State(writer): Part<Writer>, caller: Caller) -> Result<Json<BackupAnswer>> {
    caller.user_with(Scope::Admin)?;
    writer.backups.back_up().await.map(Json)
}

/// Reads all that the hub stores, and names what is damaged. For admins.
#[utoipa::path(post, path = "/verify", responses((status = OK, body = VerifyAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn verify(State(writer): Part<Writer>, caller: Caller) -> Result<Json<VerifyAnswer>> {
    caller.user_with(Scope::Admin)?;
    upkeep::verify(&writer.store, &writer.backups, 0).await.map(Json)
}

/// Counts every user's sessions that are past retention; with `confirm`, deletes them and ends a hold. For admins.
#[utoipa::path(post, path = "/retention", request_body = ExpireRequest,
    responses((status = OK, body = ExpireAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn expire(State(writer): Part<Writer>, caller: Caller, mut upload: Upload) -> Result<Json<ExpireAnswer>> {
    caller.user_with(Scope::Admin)?;
    let request = upload.json(caller.user_id()).await?;
    writer
        .store
        .tasks
        .clone()
        .spawn(async move { forget::expire_now(&writer, &caller, request).await })
        .await?
        .map(Json)
}
