//! The newest entry of the hub's change log that this agent has heard of. See `relic_proto::log_mark`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use relic_proto::log_mark::{LogMark, RESTORED};
use serde::{Deserialize, Serialize};

use crate::ClientError;

/// The client moves it on and the cache saves it, so no saved stamp is newer than the saved mark.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Witness(Arc<Mutex<LogMark>>);

impl Witness {
    pub fn mark(&self) -> LogMark {
        *self.lock()
    }

    /// Answers may come out of order.
    pub fn hear(&self, heard: LogMark) {
        let mut mark = self.lock();
        *mark = heard.max(*mark);
    }

    pub fn forget(&self) {
        *self.lock() = LogMark::default();
    }

    fn lock(&self) -> MutexGuard<'_, LogMark> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether the hub no longer has the entry that a request named.
pub fn is_restored(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(ClientError::Api { code, .. }) if code == RESTORED)
}
