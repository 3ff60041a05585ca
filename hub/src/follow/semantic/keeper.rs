//! The thread that keeps the links, and this hub's vector index, in step with Postgres.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Semantic;
use super::follower::Follower;
use super::retry::Retry;
use crate::store::vectors::{Record, link};

/// The keeper polls a server, because another hub may write vectors to it without waking this one.
const SERVER_POLL: Duration = Duration::from_secs(2);
const IDLE_POLL: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A step takes some tens of milliseconds, so a busy hub gives it about a tenth of the time.
const PATIENCE_WITH_TRAFFIC: Duration = Duration::from_millis(500);

/// `searchable` is the keyword index's position. That index goes first, and each of its commits signals new rows.
pub async fn run(semantic: Arc<Semantic>, searchable: watch::Receiver<u64>, stop: CancellationToken) {
    let keeping = tokio::task::spawn_blocking(move || {
        let folder = semantic.store.disk.data_dir.join("vectors");
        Keeper { semantic: &semantic, runtime: Handle::current(), folder, follower: None }.keep(searchable, &stop)
    });
    if let Err(error) = keeping.await.map_err(anyhow::Error::from).flatten() {
        tracing::error!("the vector index did not close cleanly: {error:#}");
    }
}

struct Keeper<'a> {
    semantic: &'a Semantic,
    runtime: Handle,
    folder: PathBuf,
    follower: Option<Follower>,
}

impl Keeper<'_> {
    fn keep(mut self, mut searchable: watch::Receiver<u64>, stop: &CancellationToken) -> anyhow::Result<()> {
        let semantic = self.semantic;
        let poll = if semantic.store.is_embedded || semantic.is_off() { IDLE_POLL } else { SERVER_POLL };
        let mut retry = Retry::new("keep vectors in step with their rows", LONGEST_PAUSE);
        while !stop.is_cancelled() {
            let position = *searchable.borrow_and_update();
            let outcome = self.step(position).inspect(|_| retry.succeeded());
            self.runtime.block_on(stop.run_until_cancelled(async {
                match outcome {
                    Ok(true) if semantic.settled.receiver_count() > 0 => {}
                    Ok(true) => semantic.traffic.give_way(PATIENCE_WITH_TRAFFIC).await,
                    Ok(false) => tokio::select! {
                        _ = searchable.changed() => {}
                        () = semantic.wake_keeper.notified() => {}
                        () = tokio::time::sleep(poll) => {}
                    },
                    Err(error) => tokio::time::sleep(retry.failed(error)).await,
                }
            }));
        }
        self.follower.as_mut().map_or(Ok(()), Follower::commit)
    }

    /// Does a little work, and says whether there may be more.
    fn step(&mut self, searchable: u64) -> anyhow::Result<bool> {
        let (pool, semantic) = (&self.semantic.store.pool, self.semantic);
        let record = self.runtime.block_on(Record::read(pool))?;
        self.open_index_of(&record)?;
        if record.model.is_none() {
            semantic.settled.send_replace(searchable);
            semantic.wake_job.notify_one();
            return Ok(false);
        }

        let (has_followed, unindexed) = match &mut self.follower {
            Some(follower) => (follower.follow_page(pool, &self.runtime)?, follower.unindexed),
            None => (false, 0),
        };
        semantic.backlog.store(record.queued + unindexed, Ordering::Relaxed);
        if !has_followed {
            semantic.settled.send_replace(record.linked);
        }

        let must_link = record.linked < searchable;
        if must_link {
            self.runtime.block_on(link::next_page(pool))?;
        } else if record.queued > 0 {
            semantic.wake_job.notify_one();
        }
        Ok(has_followed || must_link)
    }

    /// An index that nothing follows would keep forgotten vectors, so a hub that is off deletes its own.
    fn open_index_of(&mut self, record: &Record) -> anyhow::Result<()> {
        let semantic = self.semantic;
        let wanted = record.model.as_deref().filter(|_| !semantic.is_off());
        let open = self.follower.as_ref().map(|follower| follower.shared.model.as_str());
        if wanted == open && self.folder.exists() == wanted.is_some() {
            return Ok(());
        }
        semantic.index.send_replace(None);
        self.follower = None;
        match wanted {
            Some(model) => {
                let follower = self.follower.insert(Follower::open(&self.folder, model, record.dimensions)?);
                semantic.index.send_replace(Some(follower.shared.clone()));
            }
            None if self.folder.exists() => std::fs::remove_dir_all(&self.folder)?,
            None => {}
        }
        Ok(())
    }
}
