//! The newest entry of the hub's change log that this agent has seen. See `relic_proto::log_mark`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use relic_proto::log_mark::LogMark;
use serde::{Deserialize, Serialize};

/// The client advances the mark and the cache saves it, so no saved stamp is newer than the saved mark.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LastMark(Arc<Mutex<LogMark>>);

impl LastMark {
    pub fn get(&self) -> LogMark {
        *self.lock()
    }

    /// Keeps the newer mark, because answers may come out of order.
    pub fn advance(&self, seen: LogMark) {
        let mut mark = self.lock();
        *mark = seen.max(*mark);
    }

    pub fn reset(&self) {
        *self.lock() = LogMark::default();
    }

    fn lock(&self) -> MutexGuard<'_, LogMark> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
