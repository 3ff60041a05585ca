//! A summary of each session, which follows the change log and is as fresh as the database whenever it is read.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use sqlx::PgPool;
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;

use crate::store::totals::{self, Summary};
use crate::store::{changes, damage};

/// Searches wait for the embedded database's one connection, so each read is short.
const SESSIONS_A_READ: usize = 200;

pub struct Cache<T>(Mutex<Cached<T>>);

struct Cached<T> {
    summaries: FxHashMap<i64, T>,
    /// The id and nonce of the last log entry that `outdated` allows for. Unset before the first reading.
    position: Option<(i64, i64)>,
    outdated: BTreeSet<i64>,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::new(Cached { summaries: FxHashMap::default(), position: None, outdated: BTreeSet::new() }))
    }
}

impl<T: Summary> Cache<T> {
    /// Each session's summary, with every commit up to now. Other readers wait until the guard is dropped.
    pub async fn read(&self, pool: &PgPool) -> sqlx::Result<MappedMutexGuard<'_, FxHashMap<i64, T>>> {
        let mut cached = self.0.lock().await;
        cached.read_log(pool).await?;
        while cached.renew_some(pool).await? {}
        Ok(MutexGuard::map(cached, |cached| &mut cached.summaries))
    }

    pub async fn warm(&self, pool: &PgPool, stop: &CancellationToken) -> sqlx::Result<()> {
        let mut cached = self.0.lock().await;
        cached.read_log(pool).await?;
        while !stop.is_cancelled() && cached.renew_some(pool).await? {}
        Ok(())
    }
}

/// A request may be dropped at any `await`, so each method changes nothing until its last one is over.
impl<T: Summary> Cached<T> {
    async fn read_log(&mut self, pool: &PgPool) -> sqlx::Result<()> {
        let Some(position) = self.position else { return self.start_afresh(pool).await };
        let entries: Vec<(i64, i64, i64)> =
            sqlx::query_as("SELECT id, nonce, session_id FROM changes WHERE id >= $1 ORDER BY id")
                .bind(position.0)
                .fetch_all(pool)
                .await?;
        let later = match entries.split_first() {
            _ if position.0 == 0 => &entries[..],
            Some((&(id, nonce, _), later)) if (id, nonce) == position => later,
            // The database was restored.
            _ => return self.start_afresh(pool).await,
        };
        for &(id, nonce, session) in later {
            self.outdated.insert(session);
            self.position = Some((id, nonce));
        }
        Ok(())
    }

    async fn start_afresh(&mut self, pool: &PgPool) -> sqlx::Result<()> {
        let end = changes::end(pool).await?;
        let sessions = totals::all_sessions(pool).await?;
        self.summaries.clear();
        (self.position, self.outdated) =
            (Some((end.id.cast_signed(), end.nonce.cast_signed())), sessions.into_iter().collect());
        Ok(())
    }

    /// Reloads some outdated summaries, and returns whether there were any.
    async fn renew_some(&mut self, pool: &PgPool) -> sqlx::Result<bool> {
        let sessions: Vec<i64> = self.outdated.iter().take(SESSIONS_A_READ).copied().collect();
        if sessions.is_empty() {
            return Ok(false);
        }
        // A damaged session is left out of the totals, and the hub's own check names it.
        let loaded = damage::around(&sessions, |some| T::load(pool, some)).await?.0.into_iter().flatten();
        for session in &sessions {
            self.outdated.remove(session);
            self.summaries.remove(session);
        }
        self.summaries.extend(loaded);
        Ok(true)
    }
}
