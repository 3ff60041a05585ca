//! Keeps the keyword index in step with Postgres.

mod follower;
mod handover;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Context;
use relic_index::{Filter, Index, Matches, Page, Query};
use tokio::sync::{Semaphore, watch};

pub use self::follower::Follower;
use self::handover::Handover;
use crate::error::{Error, Result};
use crate::store::{Store, changes};

const READERS_A_CORE: usize = 4;

/// The keyword index as requests use it. Only the [`Follower`] writes to it.
pub struct KeywordIndex {
    store: Arc<Store>,
    index: Arc<Index>,
    /// The last log entry that searches see.
    searchable: watch::Sender<u64>,
    /// Limits how many searches run at once, since each takes a thread and memory.
    readers: Arc<Semaphore>,
    pub handover: Handover,
    /// Someone is waiting, so the follower commits as soon as it has caught up.
    is_awaited: AtomicBool,
    /// The files should be checked: the hub has just started, or a search failed.
    is_suspect: AtomicBool,
}

pub async fn open(store: &Arc<Store>) -> anyhow::Result<(Arc<KeywordIndex>, Follower)> {
    let (folder, pool) = (store.disk.data_dir.join("index"), &store.pool);
    let opening = folder.clone();
    let opened = tokio::task::spawn_blocking(move || relic_index::open(&opening)).await?;
    let (index, writer) = opened.with_context(|| format!("cannot open the search index in {}", folder.display()))?;
    let position = index.position();
    // An index that was built from another database counts as empty, since the follower will rebuild it.
    let searchable = if changes::holds(pool, position).await? { position.id } else { 0 };
    let keyword = Arc::new(KeywordIndex {
        store: store.clone(),
        index: Arc::new(index),
        searchable: watch::Sender::new(searchable),
        readers: Arc::new(Semaphore::new(READERS_A_CORE * std::thread::available_parallelism().map_or(1, usize::from))),
        handover: Handover::default(),
        is_awaited: AtomicBool::new(false),
        is_suspect: AtomicBool::new(true),
    });
    // The hub may have died between a commit and its purge.
    let must_purge = changes::has_erasures(pool).await?;
    Ok((keyword.clone(), Follower::new(keyword, folder, writer, position, must_purge)))
}

impl KeywordIndex {
    pub fn position(&self) -> u64 {
        *self.searchable.borrow()
    }

    /// Follows [`position`](Self::position).
    pub fn subscribe(&self) -> watch::Receiver<u64> {
        self.searchable.subscribe()
    }

    /// Whether searches came to see the log up to `position` within `patience`.
    pub async fn reaches(&self, position: u64, patience: Duration) -> bool {
        let mut searchable = self.searchable.subscribe();
        if *searchable.borrow() < position {
            self.is_awaited.store(true, Ordering::Relaxed);
            self.store.wake_follower.notify_one();
        }
        tokio::time::timeout(patience, searchable.wait_for(|&reached| reached >= position)).await.is_ok()
    }

    pub async fn search(&self, query: Query, filter: Filter, page: Page) -> Result<Matches> {
        self.read(move |index| index.search(&query, &filter, &page)).await
    }

    pub async fn count(&self, query: Query, filter: Filter, any_term: bool) -> Result<Vec<relic_index::Count>> {
        self.read(move |index| index.count(&query, &filter, any_term)).await
    }

    pub async fn read<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Index) -> Result<T, relic_index::Error> + Send + 'static,
    ) -> Result<T> {
        let (index, turn) = (self.index.clone(), self.readers.clone().acquire_owned().await.map_err(Error::internal)?);
        let reading = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            question(&index)
        });
        reading.await?.map_err(|error| {
            tracing::error!("a search failed: {error}");
            self.is_suspect.store(true, Ordering::Relaxed);
            self.store.wake_follower.notify_one();
            Error::unavailable("the search index could not be read; the hub checks it, and rebuilds it if need be")
        })
    }
}
