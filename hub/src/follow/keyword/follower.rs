//! The thread that replays the change log into the index.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use relic_index::{Checker, LogPosition, Writer};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::KeywordIndex;
use crate::store::changes::{self, Operation};
use crate::store::log_page::LogPage;

/// Each commit makes segments, which later cost a merge. So a stream of small pushes shares one, and a large push
/// gets fewer still, until it pauses.
const COMMIT_DELAY: Duration = Duration::from_secs(1);
const COMMIT_DELAY_IN_BULK: Duration = Duration::from_secs(10);
const BULK_ROWS: usize = 1000;
/// The follower polls a server, because another hub may write to it without waking this one.
const SERVER_POLL: Duration = Duration::from_secs(1);
const EMBEDDED_POLL: Duration = Duration::from_secs(30);
const RETRY_DELAY: Duration = Duration::from_secs(2);

pub struct Follower {
    keyword: Arc<KeywordIndex>,
    folder: PathBuf,
    writer: Writer,
    checker: Checker,
    /// The last entry given to the writer.
    written: LogPosition,
    uncommitted: Option<Uncommitted>,
    must_roll_back: bool,
    /// The files may hold erased text. A commit alone only marks its rows as deleted.
    must_purge: bool,
}

#[derive(Clone, Copy)]
struct Uncommitted {
    first_write: Instant,
    last_write: Instant,
    rows: usize,
}

impl Uncommitted {
    fn until_due(self) -> Duration {
        let delay = if self.rows < BULK_ROWS { COMMIT_DELAY } else { COMMIT_DELAY_IN_BULK };
        (self.first_write + delay).min(self.last_write + COMMIT_DELAY).saturating_duration_since(Instant::now())
    }
}

impl Follower {
    pub fn new(
        keyword: Arc<KeywordIndex>,
        folder: PathBuf,
        writer: Writer,
        position: LogPosition,
        must_purge: bool,
    ) -> Self {
        let checker = Checker::default();
        Self {
            keyword,
            folder,
            writer,
            checker,
            written: position,
            uncommitted: None,
            must_roll_back: false,
            must_purge,
        }
    }

    pub async fn run(self, stop: CancellationToken) {
        let following = tokio::task::spawn_blocking(move || self.follow(&stop));
        if let Err(error) = following.await.map_err(anyhow::Error::from).flatten() {
            tracing::error!("the search index did not close cleanly: {error:#}");
        }
    }

    fn follow(mut self, stop: &CancellationToken) -> anyhow::Result<()> {
        let runtime = Handle::current();
        while !stop.is_cancelled() {
            match self.step(&runtime) {
                Ok(None) => {}
                Ok(Some(rest)) => runtime.block_on(async {
                    stop.run_until_cancelled(tokio::time::timeout(rest, self.keyword.store.wake_follower.notified()))
                        .await;
                }),
                Err(error) => {
                    tracing::warn!("the search index cannot follow the database, and will try again: {error:#}");
                    self.must_roll_back = true;
                    if error.downcast_ref().is_some_and(crate::store::damage::is_damage) {
                        self.keyword.store.damage.note_unplaced();
                    }
                    if error.is::<relic_index::Error>() {
                        self.keyword.is_suspect.store(true, Ordering::Relaxed);
                    }
                    runtime.block_on(stop.run_until_cancelled(tokio::time::sleep(RETRY_DELAY)));
                }
            }
        }
        if !self.must_roll_back {
            self.commit()?;
        }
        Ok(self.writer.close()?)
    }

    /// Follows at most one page of the log. With nothing left to do, it returns how long to rest.
    fn step(&mut self, runtime: &Handle) -> anyhow::Result<Option<Duration>> {
        let keyword = self.keyword.clone();
        if keyword.is_suspect.swap(false, Ordering::Relaxed) {
            self.checker = Checker::default();
        }
        // The files are checked only between commits, so that a long push is not slowed.
        let may_check = self.uncommitted.is_none() || self.must_roll_back;
        if !self.folder.join("meta.json").exists() {
            self.start_afresh("its folder was deleted")?;
        } else if may_check && !self.checker.finds_intact(&keyword.index) {
            self.start_afresh("its files are damaged")?;
        } else if self.must_roll_back {
            self.writer.rollback()?;
            (self.written, self.uncommitted, self.must_roll_back) = (keyword.index.position(), None, false);
        }
        if self.must_purge && self.uncommitted.is_none() {
            self.publish()?;
        }

        let is_awaited = keyword.is_awaited.swap(false, Ordering::Relaxed);
        let page = self.next_page(runtime)?;
        if let Some(page) = &page {
            self.write(page)?;
            keyword.is_awaited.fetch_or(is_awaited, Ordering::Relaxed);
        }
        let is_urgent = is_awaited && page.is_none();
        let until_commit = self.uncommitted.map(|it| if is_urgent { Duration::ZERO } else { it.until_due() });
        if until_commit == Some(Duration::ZERO) {
            self.commit()?;
        }
        let poll = if keyword.store.is_embedded { EMBEDDED_POLL } else { SERVER_POLL };
        Ok(page.is_none().then(|| until_commit.unwrap_or(poll)))
    }

    fn next_page(&mut self, runtime: &Handle) -> anyhow::Result<Option<LogPage>> {
        let KeywordIndex { handover, store, .. } = &*self.keyword.clone();
        if let Some(page) = handover.take_after(self.written) {
            return Ok(Some(page));
        }
        if !runtime.block_on(changes::holds(&store.pool, self.written))? {
            self.start_afresh("the database was restored or replaced")?;
        }
        // While this thread waited for a connection, the transaction that held it may have handed a page over.
        if let Some(page) = handover.take_after(self.written) {
            return Ok(Some(page));
        }
        let page = runtime.block_on(LogPage::after(store, self.written))?;
        handover.note_replaying(page.is_some());
        Ok(page)
    }

    fn write(&mut self, page: &LogPage) -> anyhow::Result<()> {
        for entry in &page.entries {
            self.must_purge |= entry.operation.erases();
            if entry.operation == Operation::EraseSession {
                self.writer.delete_session(entry.session);
            }
            for row in entry.rows() {
                if entry.operation != Operation::Add {
                    self.writer.delete_row(row);
                }
                if let Some(document) = page.document(row) {
                    self.writer.add(&document)?;
                }
            }
        }
        self.written = page.end;
        let (now, rows) = (Instant::now(), page.entries.iter().map(|entry| entry.keys.len()).sum::<usize>());
        let before = self.uncommitted.unwrap_or(Uncommitted { first_write: now, last_write: now, rows: 0 });
        self.uncommitted = Some(Uncommitted { last_write: now, rows: before.rows + rows, ..before });
        Ok(())
    }

    fn commit(&mut self) -> anyhow::Result<()> {
        if self.uncommitted.take().is_some() {
            self.writer.commit(self.written)?;
            self.publish()?;
        }
        Ok(())
    }

    /// Announces a commit. Erased text is purged first, so that whoever waits for an erasure finds the files clean.
    fn publish(&mut self) -> anyhow::Result<()> {
        if self.must_purge {
            self.writer.purge_deleted()?;
            self.must_purge = false;
        }
        self.keyword.searchable.send_replace(self.written.id);
        Ok(())
    }

    fn start_afresh(&mut self, why: &str) -> anyhow::Result<()> {
        tracing::warn!("rebuilding the search index, because {why}");
        self.keyword.searchable.send_replace(0);
        self.keyword.handover.clear();
        self.writer.reset()?;
        (self.written, self.uncommitted, self.must_roll_back) = (LogPosition::default(), None, false);
        Ok(())
    }
}
