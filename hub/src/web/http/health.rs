//! The routes that need no token.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use serde_json::{Value, json};
use utoipa::openapi::OpenApi;

use crate::error::{Error, Result};
use crate::follow::Followers;
use crate::store::changes;
use crate::web::Part;

/// Whether the process is alive.
#[utoipa::path(get, path = "/healthz", security(()), responses((status = OK)))]
pub async fn healthz() -> Json<Value> {
    Json(json!({"status": "ok"}))
}

/// Whether the hub can reach its database, and is not still building an index that another hub there has.
#[utoipa::path(get, path = "/readyz", security(()), responses((status = OK), (status = SERVICE_UNAVAILABLE)))]
pub async fn readyz(State(followers): Part<Followers>) -> Result<Json<Value>> {
    changes::head(&followers.store.pool).await?;
    if followers.is_behind_a_peer().await? {
        return Err(Error::unavailable(
            "this hub is still building its search index; another on the database is ready",
        ));
    }
    // A damaged hub still serves all that it can read.
    Ok(Json(match followers.store.damage.status() {
        Some(_) => json!({"status": "ready", "damaged": true}),
        None => json!({"status": "ready"}),
    }))
}

/// This document.
#[utoipa::path(get, path = "/openapi.json", security(()), responses((status = OK)))]
pub async fn openapi(Extension(document): Extension<Arc<OpenApi>>) -> Json<Arc<OpenApi>> {
    Json(document)
}
