//! What `status` says of search by meaning.

use relic_proto::api::{Download, EmbedState, Embedding};
use sqlx::Row;

use super::Semantic;
use super::engine::Phase;
use super::job::Condition;
use super::other_model;
use crate::store::database::Columns;

/// The state, and the backlog: row changes to look at, texts to embed, and rows that this hub has yet to index.
pub async fn status(semantic: &Semantic) -> sqlx::Result<(Embedding, u64)> {
    if semantic.is_off() {
        return Ok(Default::default());
    }
    let indexed = semantic.index.borrow().as_ref().map(|open| (open.model.clone(), open.index.position()));
    let (indexed_model, position) = indexed.unwrap_or_default();
    // One statement counts every stage, so that work that moves between stages is not missed.
    let stored = sqlx::query(
        "SELECT model, CASE WHEN last_batch > now() - interval '2 min' AND queued > 0 THEN rate END AS rate,
                queued + (SELECT coalesce(sum(row_count), 0) FROM changes WHERE id > linked)
                       + (SELECT coalesce(sum(row_count), 0) FROM vector_changes WHERE id > coalesce(
                             (SELECT id FROM vector_changes WHERE id = $1 AND nonce = $2 AND model = $3), 0)) AS lag
         FROM embedding",
    )
    .bind(position.id.cast_signed())
    .bind(position.nonce.cast_signed())
    .bind(indexed_model)
    .fetch_one(&semantic.store.pool)
    .await?;
    let (model, lag): (Option<String>, u64) = (stored.try_get("model")?, stored.count("lag")?);
    let rate = stored.try_get::<Option<f64>, _>("rate")?.map(|rate| (rate * 10.0).round() / 10.0);

    let mut report = Embedding { model, rate, ..Embedding::default() };
    (report.state, report.reason) = match semantic.engine.phase() {
        Phase::Off => (EmbedState::Off, None),
        Phase::Loading => (EmbedState::Loading, None),
        Phase::Downloading(progress) => {
            report.download = Some(Download { done_bytes: progress.done_bytes, total_bytes: progress.total_bytes });
            (EmbedState::Downloading, None)
        }
        Phase::Unopened(cause) => (EmbedState::Failing, Some(cause)),
        Phase::Open { embedder, trouble } => {
            let own = embedder.model_id();
            report.engine_model = Some(own.to_owned());
            match (report.model.as_deref(), trouble) {
                (Some(active), _) if active != own => (EmbedState::OtherModel, Some(other_model(own, active))),
                (_, Some(trouble)) => (EmbedState::Failing, Some(trouble)),
                (None, None) => (EmbedState::Loading, None),
                (Some(_), None) => of_job(&semantic.job.borrow(), lag),
            }
        }
    };
    Ok((report, lag))
}

fn of_job(condition: &Condition, lag: u64) -> (EmbedState, Option<String>) {
    match condition {
        _ if lag == 0 => (EmbedState::Ready, None),
        Condition::Working => (EmbedState::Embedding, None),
        Condition::Paused(reason) => (EmbedState::Paused, Some((*reason).to_owned())),
        // The batch's error is not shown, since it may quote any user's text.
        Condition::Failing => (EmbedState::Failing, Some("a batch failed; the hub's log has the cause".to_owned())),
    }
}
