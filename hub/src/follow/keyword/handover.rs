//! Pages of the log that ingest hands to the follower, which spares it reading their rows back from Postgres.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use relic_index::LogPosition;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::store::log_page::LogPage;

const MOST_BYTES: u32 = 48 << 20;
/// A push waits this long for room, so that it slows to the index's pace but never stops for it.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Handover {
    /// The waiting pages, by the id of their last entry.
    pages: Mutex<BTreeMap<u64, Handed>>,
    room: Arc<Semaphore>,
    /// Whether the follower is reading older entries from Postgres. That may take long, so no push waits for it.
    is_replaying: AtomicBool,
}

/// The memory that one page may take until the follower has it.
type Room = OwnedSemaphorePermit;

struct Handed {
    /// The entry before the page's first.
    after: LogPosition,
    page: LogPage,
    _room: Room,
}

impl Default for Handover {
    fn default() -> Self {
        let room = Arc::new(Semaphore::new(MOST_BYTES as usize));
        Self { pages: Mutex::default(), room, is_replaying: AtomicBool::new(true) }
    }
}

impl Handover {
    /// Reserves room for a page. Hold no connection meanwhile, since the follower may need it to make room.
    pub async fn reserve(&self, bytes: usize) -> Option<Room> {
        let bytes = u32::try_from(bytes).ok().filter(|&bytes| bytes <= MOST_BYTES)?;
        let patience = if self.is_replaying.load(Ordering::Relaxed) { Duration::ZERO } else { PATIENCE };
        tokio::time::timeout(patience, self.room.clone().acquire_many_owned(bytes)).await.ok()?.ok()
    }

    /// `page` must be the committed entries of one transaction.
    pub fn give(&self, room: Room, after: LogPosition, page: LogPage) {
        self.pages.lock().insert(page.end.id, Handed { after, page, _room: room });
    }

    /// Takes the page that follows `position`, if it is here. The nonce must fit too, so that a restore is noticed.
    pub(super) fn take_after(&self, position: LogPosition) -> Option<LogPage> {
        let mut pages = self.pages.lock();
        pages.retain(|&end, _| end > position.id);
        let first = pages.first_entry().filter(|first| first.get().after.id <= position.id)?;
        let Handed { after, mut page, .. } = first.remove();
        // The entries of one transaction share a nonce.
        let nonce = if after.id == position.id { after.nonce } else { page.end.nonce };
        if nonce != position.nonce {
            return None;
        }
        page.entries.drain(..(position.id - after.id) as usize);
        self.is_replaying.store(false, Ordering::Relaxed);
        Some(page)
    }

    pub(super) fn note_replaying(&self, is_replaying: bool) {
        self.is_replaying.store(is_replaying, Ordering::Relaxed);
    }

    pub(super) fn clear(&self) {
        self.pages.lock().clear();
    }
}

#[cfg(test)]
mod tests {
    use relic_proto::ids::Key;

    use super::*;
    use crate::store::changes::{Entry, Operation};

    const NONCE_BEFORE: u64 = 7;
    const NONCE: u64 = 8;

    /// Which of the entries 11 to 13 the follower gets when it stands at `id`.
    async fn taken(id: u64, nonce: u64) -> Option<Vec<u64>> {
        let handover = Handover::default();
        let entry = |id| Entry { operation: Operation::Add, session: Key(id), keys: Vec::new(), text_bytes: 0 };
        let page = LogPage::new((11..=13).map(entry).collect(), LogPosition { id: 13, nonce: NONCE }, []);
        handover.give(handover.reserve(1).await.unwrap(), LogPosition { id: 10, nonce: NONCE_BEFORE }, page);
        let page = handover.take_after(LogPosition { id, nonce })?;
        Some(page.entries.iter().map(|entry| entry.session.0).collect())
    }

    #[tokio::test]
    async fn a_page_is_taken_only_where_it_continues_the_same_log() {
        assert_eq!(taken(10, NONCE_BEFORE).await.unwrap(), [11, 12, 13]);
        assert_eq!(taken(12, NONCE).await.unwrap(), [13]);
        for (id, nonce) in [(9, NONCE_BEFORE), (13, NONCE), (10, 1), (12, NONCE_BEFORE)] {
            assert_eq!(taken(id, nonce).await, None, "at {id}");
        }
    }
}
