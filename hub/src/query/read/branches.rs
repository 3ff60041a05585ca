//! Remembers sessions' abandoned branches, since finding them reads every row.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use relic_proto::Kind;
use relic_proto::api::{Outline, Session};
use relic_proto::outline::outline;

use crate::error::Result;
use crate::store::read::SessionHandle;

const MOST_SESSIONS: usize = 1000;

/// This changes when a session gains or loses a row.
type Version = (Timestamp, BTreeMap<Kind, u64>);
type Known = HashMap<i64, (Version, Arc<Outline>)>;

#[derive(Default)]
pub struct BranchCache(Mutex<Known>);

impl BranchCache {
    /// The outline has no turns, so that the cache holds no text that could outlive a `forget`.
    pub async fn of(&self, handle: &SessionHandle, session: &Session) -> Result<Arc<Outline>> {
        let version = (session.ended, session.rows.clone());
        if let Some((_, known)) = self.0.lock().get(&handle.key()).filter(|(known, _)| *known == version) {
            return Ok(known.clone());
        }
        let rows = handle.tree_rows().await?;
        let branches = tokio::task::spawn_blocking(move || outline(&rows).branches).await?;
        let found = Arc::new(Outline { turns: Vec::new(), branches });
        let mut known = self.0.lock();
        if known.len() >= MOST_SESSIONS {
            known.clear();
        }
        known.insert(handle.key(), (version, found.clone()));
        Ok(found)
    }
}
