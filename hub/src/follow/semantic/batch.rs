//! One batch of the job: the newest texts of the queue, their vectors, and storing them.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use relic_embed::Embedder;
use sqlx::PgPool;

use crate::store::database::row_id;
use crate::store::vectors::{self, Record, log};

pub struct Text {
    id: i64,
    text: String,
    chunks: Vec<Range<usize>>,
}

/// The newest queued texts, until they have `wanted_chunks`.
pub async fn newest(
    pool: &PgPool,
    embedder: &Arc<Embedder>,
    wanted_chunks: usize,
) -> anyhow::Result<Option<Vec<Text>>> {
    let queued = vectors::newest_queued(pool, wanted_chunks).await?;
    let embedder = embedder.clone();
    let cut_into_chunks = move || {
        let (mut texts, mut total) = (Vec::new(), 0);
        for (id, text) in queued {
            let chunks = embedder.chunks(&text);
            total += chunks.len();
            texts.push(Text { id, text, chunks });
            if total >= wanted_chunks {
                break;
            }
        }
        (!texts.is_empty()).then_some(texts)
    };
    Ok(tokio::task::spawn_blocking(cut_into_chunks).await?)
}

/// Embedded texts, held as the columns that are inserted into the table `vectors`.
pub struct Batch {
    text_ids: Vec<i64>,
    /// Each text's spans as an array literal, since Postgres has no arrays of uneven arrays.
    spans: Vec<String>,
    directions: Vec<Vec<u8>>,
    started: Instant,
}

impl Batch {
    /// A chunk that the engine refuses is left out, so that it can't hold up the queue.
    pub async fn embed(embedder: &Embedder, texts: &[Text], started: Instant) -> Result<Self, relic_embed::Error> {
        let mut chunks = Vec::new();
        for text in texts {
            chunks.extend(text.chunks.iter().map(|span| &text.text[span.clone()]));
        }
        let mut answers = embedder.embed_documents(&chunks).await?.into_iter();

        let mut batch = Self { text_ids: Vec::new(), spans: Vec::new(), directions: Vec::new(), started };
        let mut refused = 0;
        for text in texts {
            let (mut spans, mut directions) = (Vec::new(), Vec::new());
            for (span, answer) in text.chunks.iter().zip(&mut answers) {
                let Ok(vector) = answer else {
                    refused += 1;
                    continue;
                };
                spans.push(format!("{},{}", span.start, span.end));
                directions.extend(vectors::pack(&vector));
            }
            batch.text_ids.push(text.id);
            batch.spans.push(format!("{{{}}}", spans.join(",")));
            batch.directions.push(directions);
        }
        if refused > 0 {
            tracing::warn!(chunks = refused, "the embedding engine refused some text, which only keywords will find");
        }
        Ok(batch)
    }

    /// Stores the vectors of the texts that are still queued: a row may have been forgotten meanwhile.
    pub async fn save(&self, pool: &PgPool, model: &str) -> sqlx::Result<()> {
        let mut transaction = pool.begin().await?;
        if Record::lock(&mut transaction).await?.model.as_deref() != Some(model) {
            return Ok(());
        }
        let saved: Vec<i64> = sqlx::query_scalar(
            "WITH done AS (DELETE FROM embed_queue WHERE text_id = ANY ($1) RETURNING text_id)
             INSERT INTO vectors SELECT text_id, $2, spans::integer[], directions
             FROM unnest($1::bigint[], $3::text[], $4::bytea[]) embedded (text_id, spans, directions)
             JOIN done USING (text_id) RETURNING text_id",
        )
        .bind(&self.text_ids)
        .bind(model)
        .bind(&self.spans)
        .bind(&self.directions)
        .fetch_all(&mut *transaction)
        .await?;
        // OFFSET forces an index look-up for each text, where the planner might scan the table.
        let rows = sqlx::query_as(
            "SELECT t.* FROM unnest($1::bigint[]) saved, LATERAL (
                 SELECT session_id, key FROM text_rows WHERE text_id = saved OFFSET 0) t",
        )
        .bind(&saved)
        .fetch_all(&mut *transaction)
        .await?;
        log::append(&mut transaction, &rows.into_iter().map(row_id).collect::<Vec<_>>()).await?;
        sqlx::query(
            "UPDATE embedding SET queued = queued - $1, last_batch = now(),
                 rate = CASE WHEN last_batch > now() - interval '2 min' THEN 0.9 * rate + 0.1 * $2 ELSE $2 END",
        )
        .bind(saved.len() as i64)
        .bind(saved.len() as f64 / self.started.elapsed().as_secs_f64())
        .execute(&mut *transaction)
        .await?;
        transaction.commit().await
    }
}
