//! The background job that embeds the queued texts, newest first. The queue is all its state, so it resumes anywhere.

use std::sync::Arc;
use std::time::{Duration, Instant};

use relic_embed::Embedder;

use super::Semantic;
use super::batch::{self, Batch};
use super::power;
use super::retry::Retry;
use crate::store::changes;
use crate::store::job_lock::JobLock;
use crate::store::vectors::Record;

/// The advisory lock that a hub holds for each batch.
const JOB_LOCK: [u8; 8] = *b"relicemb";
const LONGEST_LOCK: &str = "15min";
const PATIENCE_WITH_TRAFFIC: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const POWER_CHECK_INTERVAL: Duration = Duration::from_secs(20);
/// While linking is further behind than this many log entries, the newest texts may not be in the queue yet.
const TOLERATED_LINK_LAG: u64 = 50;
/// A local batch is small, since it cannot pause for requests. A remote one is large enough to fill a GPU.
const LOCAL_BATCH_CHUNKS: usize = 64;
const REMOTE_BATCH_CHUNKS: usize = 256;

#[derive(Clone, Default)]
pub enum Condition {
    #[default]
    Working,
    Paused(&'static str),
    Failing,
}

enum Next {
    Batch,
    /// The job waits until the keeper finds work for it.
    Rest,
    Pause(&'static str),
}

struct Job<'a> {
    semantic: &'a Semantic,
    embedder: &'a Arc<Embedder>,
    /// A batch that is embedded but could not be stored yet, as during an export.
    unsaved: Option<Batch>,
    last_seen_plugged_in: Option<Instant>,
}

/// Embeds the queued texts for as long as the hub runs.
pub async fn run(semantic: &Semantic, embedder: &Arc<Embedder>) {
    let mut job = Job { semantic, embedder, unsaved: None, last_seen_plugged_in: None };
    let mut retry = Retry::new("embed", LONGEST_PAUSE);
    loop {
        let next = job.step().await.inspect(|_| retry.succeeded());
        semantic.job.send_replace(match next {
            Ok(Next::Batch | Next::Rest) => Condition::Working,
            Ok(Next::Pause(reason)) => Condition::Paused(reason),
            Err(_) => Condition::Failing,
        });
        match next {
            Ok(Next::Batch) => {}
            Ok(Next::Rest) => semantic.wake_job.notified().await,
            Ok(Next::Pause(_)) => tokio::time::sleep(POWER_CHECK_INTERVAL).await,
            Err(error) => tokio::time::sleep(retry.failed(error)).await,
        }
    }
}

impl Job<'_> {
    async fn step(&mut self) -> anyhow::Result<Next> {
        let (pool, semantic) = (&self.semantic.store.pool, self.semantic);
        self.save().await?;
        let record = Record::read(pool).await?;
        let Some(active) = &record.model else { return self.become_active().await };
        let has_work = active == self.embedder.model_id() && record.queued > 0;
        if !has_work || changes::head(pool).await? > record.linked + TOLERATED_LINK_LAG {
            return Ok(Next::Rest);
        }
        if let Some(reason) = self.pause_reason().await? {
            return Ok(Next::Pause(reason));
        }

        let started = Instant::now();
        semantic.traffic.give_way(PATIENCE_WITH_TRAFFIC).await;
        let Some(lock) = JobLock::take(&semantic.store, JOB_LOCK, LONGEST_LOCK).await? else { return Ok(Next::Rest) };
        let chunks = if semantic.engine.is_remote { REMOTE_BATCH_CHUNKS } else { LOCAL_BATCH_CHUNKS };
        let Some(texts) = batch::newest(pool, self.embedder, chunks).await? else { return Ok(Next::Rest) };
        let batch = Batch::embed(self.embedder, &texts, started).await;
        self.unsaved = Some(batch.inspect_err(|_| semantic.engine.doubt(None))?);
        self.save().await?;
        lock.release().await?;
        Ok(Next::Batch)
    }

    async fn save(&mut self) -> sqlx::Result<()> {
        if let Some(batch) = &self.unsaved {
            batch.save(&self.semantic.store.pool, self.embedder.model_id()).await?;
            self.unsaved = None;
            self.semantic.wake_keeper.notify_one();
        }
        Ok(())
    }

    /// The first model that any hub opens is the active one, until an admin switches.
    async fn become_active(&self) -> anyhow::Result<Next> {
        sqlx::query("UPDATE embedding SET model = $1, dimensions = $2 WHERE model IS NULL")
            .bind(self.embedder.model_id())
            .bind(self.embedder.dimensions() as i32)
            .execute(&self.semantic.store.pool)
            .await?;
        self.semantic.wake_keeper.notify_one();
        Ok(Next::Rest)
    }

    async fn pause_reason(&mut self) -> anyhow::Result<Option<&'static str>> {
        if self.semantic.store.disk.pause_reason().is_some() {
            return Ok(Some("the hub's disk is nearly full"));
        }
        let is_known = self.last_seen_plugged_in.is_some_and(|seen| seen.elapsed() < POWER_CHECK_INTERVAL);
        if !self.semantic.config.on_battery && !is_known {
            if tokio::task::spawn_blocking(power::is_on_battery).await? {
                return Ok(Some("the hub's machine is on battery"));
            }
            self.last_seen_plugged_in = Some(Instant::now());
        }
        Ok(None)
    }
}
