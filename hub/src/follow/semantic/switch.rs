//! Changing the active model.

use axum::http::StatusCode;
use relic_proto::api::{SwitchAnswer, SwitchRequest};
use serde_json::json;

use super::Semantic;
use crate::auth::audit;
use crate::auth::identity::{Caller, Scope};
use crate::error::{Error, Result};
use crate::store::vectors::Record;

const LOCK_NOT_AVAILABLE: &str = "55P03";

/// Makes this hub's model the active one. The same transaction deletes every vector, so models never mix.
pub async fn switch(semantic: &Semantic, caller: &Caller, request: SwitchRequest) -> Result<SwitchAnswer> {
    caller.user_with(Scope::Admin)?;
    let conflict = |message| Error::new(StatusCode::CONFLICT, "other_model", message);
    let embedder = semantic.engine.ready();
    let embedder = embedder.map_err(|cause| conflict(format!("this hub has no model to switch to: {cause}")))?;
    let model = embedder.model_id().to_owned();
    if request.model != model {
        return Err(conflict(format!("this hub can switch only to the model that it runs, {model}")));
    }

    let mut transaction = semantic.store.pool.begin().await?;
    let previous = Record::lock(&mut transaction).await?.model;
    if previous.as_ref() != Some(&model) {
        // An export holds these tables, and searches would queue behind a wait for it.
        sqlx::query("SET LOCAL lock_timeout = '2s'").execute(&mut *transaction).await?;
        let emptied =
            sqlx::query("TRUNCATE vector_changes, embed_queue, text_rows, vectors").execute(&mut *transaction);
        emptied.await.map_err(|error| match error.as_database_error().and_then(|error| error.code()) {
            Some(code) if code == LOCK_NOT_AVAILABLE => {
                Error::unavailable("an export is under way; try again after it")
            }
            _ => error.into(),
        })?;
        sqlx::query("UPDATE embedding SET model = $1, dimensions = $2, linked = 0, queued = 0, last_batch = NULL")
            .bind(&model)
            .bind(embedder.dimensions() as i32)
            .execute(&mut *transaction)
            .await?;
        audit::record(&mut *transaction, Some(caller), "embed_switch", json!({"from": previous, "to": model})).await?;
    }
    transaction.commit().await?;
    semantic.wake_keeper.notify_one();
    Ok(SwitchAnswer { model, previous })
}
