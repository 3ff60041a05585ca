//! The other hubs on a server's database, and how far their indexes have come.
//!
//! Each hub keeps one connection whose `application_name` gives its positions in the change log. The entry goes with
//! the connection, so a dead hub leaves nothing to clean up.

use std::sync::Arc;
use std::time::Duration;

use sqlx::{PgConnection, PgPool};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Followers;
use crate::store::Store;

const HEARTBEAT: Duration = Duration::from_secs(5);
/// A hub that has been silent for this long is taken to hang, or to have lost its machine.
const LONGEST_SILENCE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub struct Progress {
    /// The last log entry that keyword searches see.
    pub searchable: u64,
    /// The last log entry whose deletions have left the files of both indexes.
    pub settled: u64,
}

impl Progress {
    fn of(followers: &Followers) -> Self {
        let searchable = followers.keyword.position();
        Self { searchable, settled: followers.semantic.settled_position().min(searchable) }
    }

    fn to_name(self) -> String {
        format!("relic searchable={} settled={}", self.searchable, self.settled)
    }

    fn from_name(name: &str) -> Option<Self> {
        let (searchable, settled) = name.strip_prefix("relic searchable=")?.split_once(" settled=")?;
        Some(Self { searchable: searchable.parse().ok()?, settled: settled.parse().ok()? })
    }
}

/// Publishes this hub's progress once before it returns, and then keeps it current in the background.
pub async fn announce(followers: Arc<Followers>, stop: &CancellationToken) {
    let store = followers.store.clone();
    if store.is_embedded {
        return;
    }
    let mut connection = tell(&store.pool, None, Progress::of(&followers)).await;
    store.tasks.spawn(stop.clone().run_until_cancelled_owned(async move {
        let mut searchable = followers.keyword.subscribe();
        loop {
            let progress = Progress::of(&followers);
            connection = tell(&followers.store.pool, connection, progress).await;
            let rest = if progress.settled < progress.searchable { POLL } else { HEARTBEAT };
            tokio::time::timeout(rest, searchable.changed()).await.ok();
        }
    }));
}

/// Publishes `progress`, and returns the connection unless it failed. The follower already warns of an outage.
async fn tell(pool: &PgPool, connection: Option<PgConnection>, progress: Progress) -> Option<PgConnection> {
    let mut connection = match connection {
        Some(connection) => connection,
        None => pool.acquire().await.ok()?.detach(),
    };
    let naming = sqlx::query("SELECT set_config('application_name', $1, false)").bind(progress.to_name());
    tokio::time::timeout(LONGEST_SILENCE, naming.execute(&mut connection)).await.ok()?.ok()?;
    Some(connection)
}

/// The progress of every running hub on a server, this one included.
pub async fn progress(store: &Store) -> sqlx::Result<Vec<Progress>> {
    if store.is_embedded {
        return Ok(Vec::new());
    }
    // Postgres hides `state_change` from a hub that connects as another role.
    let names: Vec<String> = sqlx::query_scalar(
        "SELECT application_name FROM pg_stat_activity
         WHERE datname = current_database() AND application_name LIKE 'relic %'
           AND coalesce(state_change, now()) > now() - make_interval(secs => $1)",
    )
    .bind(LONGEST_SILENCE.as_secs_f64())
    .fetch_all(&store.pool)
    .await?;
    Ok(names.iter().filter_map(|name| Progress::from_name(name)).collect())
}

/// Whether every running hub came far enough within `patience`.
pub async fn all_reach(
    store: &Store,
    patience: Duration,
    is_far_enough: impl Fn(&Progress) -> bool,
) -> sqlx::Result<bool> {
    let (deadline, mut pause) = (Instant::now() + patience, POLL / 32);
    while !progress(store).await?.iter().all(&is_far_enough) {
        if Instant::now() >= deadline || store.tasks.is_closed() {
            return Ok(false);
        }
        // The first pauses are short, since a lone hub waits only for its own entry to show.
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(POLL);
    }
    Ok(true)
}
