//! Keeps the archive alive: automatic backups, checks for damage, and repair.

mod backups;
mod folder;
mod mirror;
mod repair;
mod verify;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use tokio_util::sync::CancellationToken;

pub use self::backups::Backups;
pub use self::repair::{Repaired, ensure_database_is_not_lost, repair};
pub use self::verify::verify;
use crate::error::Result;
use crate::store::damage::Findings;
use crate::store::{Store, clock};

/// Also how long a change that no request made, such as retention's, may wait to be recorded.
const INTERVAL: Duration = Duration::from_secs(300);
const CHECK_INTERVAL: SignedDuration = SignedDuration::from_hours(7 * 24);
/// The weekly check takes a tenth of one connection's time, and one that damage has called for takes half.
const WEEKLY_REST: u32 = 9;
const SUSPICIOUS_REST: u32 = 1;

pub async fn keep_backed_up(backups: Arc<Backups>, stop: CancellationToken) {
    let started = Instant::now();
    // Failures are logged, and shown by `status`.
    while !stop.is_cancelled() {
        backups.record().await;
        let has_failed = backups.status().is_some_and(|status| status.problem.is_some());
        if backups.is_due(started.elapsed() >= INTERVAL) || has_failed {
            backups.back_up().await.ok();
        }
        stop.run_until_cancelled(tokio::time::timeout(INTERVAL, backups.changed.notified())).await;
    }
}

pub async fn keep_checked(store: Arc<Store>, backups: Arc<Backups>, stop: CancellationToken) {
    let known = store.damage.findings();
    if known.checked.is_none() {
        store.damage.replace(Findings { checked: Some(Timestamp::now()), ..known });
    }
    let mut is_suspect = false;
    while !stop.is_cancelled() {
        let is_old = |checked| Timestamp::now().duration_since(checked).abs() >= CHECK_INTERVAL;
        if is_suspect || store.damage.findings().checked.is_none_or(is_old) {
            let checked = verify(&store, &backups, if is_suspect { SUSPICIOUS_REST } else { WEEKLY_REST }).await;
            if let Some(error) = checked.err().filter(|_| !stop.is_cancelled()) {
                tracing::warn!("cannot check the database, and will try again: {error}");
            }
            stop.run_until_cancelled(tokio::time::sleep(INTERVAL)).await;
        }
        let woken = stop.run_until_cancelled(tokio::time::timeout(INTERVAL, store.damage.suspected.notified())).await;
        is_suspect = matches!(woken, Some(Ok(())));
        // The clock may have been set right since the start.
        if woken.is_some()
            && let Err(error) = clock::restore_dates(&store).await
        {
            tracing::warn!("cannot give sessions their own dates back, and will try again: {error}");
        }
    }
}

/// Runs work that blocks on files between its queries. It goes on though its caller does not wait.
async fn off_thread<T: Send + 'static>(
    store: &Store,
    work: impl AsyncFnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let runtime = tokio::runtime::Handle::current();
    store.tasks.spawn_blocking(move || runtime.block_on(work())).await?
}

fn ensure_running(store: &Store) -> sqlx::Result<()> {
    if store.tasks.is_closed() { Err(sqlx::Error::PoolClosed) } else { Ok(()) }
}

/// Names a folder. The random end keeps two of one second apart.
fn name_of_now() -> String {
    format!("{}-{}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), crate::random::hex(2))
}
