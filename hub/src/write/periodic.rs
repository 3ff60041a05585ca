//! Runs a background job at start and then at intervals, on one hub at a time.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::error::Result;
use crate::store::Store;
use crate::store::job_lock::JobLock;

/// For trouble that passes, such as an export, which holds off the embedded database's writers.
const RETRY_DELAY: Duration = Duration::from_secs(30);
/// A job is still right when two hubs run it, so a hub that hangs need not keep the others from it for ever.
const LONGEST_LOCK: &str = "6h";

pub struct Job {
    /// Completes "cannot …" in the log.
    pub what: &'static str,
    pub lock: [u8; 8],
    pub interval: Duration,
}

impl Job {
    /// Every hub gets its turn, since their settings may differ; the later ones find the work done.
    pub async fn run<Work: Future<Output = Result<()>>>(
        &self,
        store: &Store,
        stop: &CancellationToken,
        work: impl Fn() -> Work,
    ) {
        loop {
            let pause = match self.run_locked(store, work()).await {
                Ok(pause) => pause,
                Err(_) if stop.is_cancelled() => return,
                Err(error) => {
                    tracing::warn!("cannot {}, and will try again: {error}", self.what);
                    if error.retry_after_seconds.is_some() { RETRY_DELAY } else { self.interval }
                }
            };
            if stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
                return;
            }
        }
    }

    /// Says how long to rest.
    async fn run_locked(&self, store: &Store, work: impl Future<Output = Result<()>>) -> Result<Duration> {
        let Some(_lock) = JobLock::take(store, self.lock, LONGEST_LOCK).await? else {
            tracing::info!("it is another hub's turn to {}", self.what);
            return Ok(RETRY_DELAY);
        };
        work.await.map(|()| self.interval)
    }
}
