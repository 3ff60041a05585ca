//! The reading side: a snapshot of the last commit, which the writer swaps.

use std::sync::{Arc, PoisonError, RwLock};

use relic_proto::ids::RowId;

use crate::quantize::Space;
use crate::segment::Part;
use crate::{Error, Filter, LogPosition, Matches, Page, Similarity, search};

#[derive(Default)]
pub struct Snapshot {
    /// The last written comes last.
    pub parts: Vec<Part>,
    pub position: LogPosition,
}

/// Searches the last commit, and never waits for the writer. Clones share it.
#[derive(Clone)]
pub struct Index {
    pub(crate) space: Arc<Space>,
    snapshot: Arc<RwLock<Arc<Snapshot>>>,
}

impl Index {
    pub(crate) fn new(space: Space) -> Self {
        Self { space: space.into(), snapshot: Arc::default() }
    }

    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn publish(&self, snapshot: Snapshot) {
        // The old one is freed after the lock is released.
        let _old =
            std::mem::replace(&mut *self.snapshot.write().unwrap_or_else(PoisonError::into_inner), snapshot.into());
    }

    /// The position of what searches see.
    pub fn position(&self) -> LogPosition {
        self.snapshot().position
    }

    /// The number of rows that searches see.
    pub fn rows(&self) -> u64 {
        self.snapshot().parts.iter().map(|part| part.live_rows() as u64).sum()
    }

    /// The rows nearest to `query`, which may have any length but zero.
    ///
    /// The page is full whenever enough rows pass the filter. Nothing is missed if at most 2,000 do.
    pub fn search(&self, query: &[f32], filter: &Filter, page: &Page) -> Result<Matches, Error> {
        Ok(search::search(&self.snapshot().parts, &self.space.query(query)?, filter, page))
    }

    /// How near each of `rows` is to `query`, in their order. None for a row without vectors. It checks no access.
    pub fn similarities(&self, query: &[f32], rows: &[RowId]) -> Result<Vec<Option<Similarity>>, Error> {
        let (query, snapshot) = (self.space.query(query)?, self.snapshot());
        let similarity = |id| snapshot.parts.iter().find_map(|part| Some(part.segment.nearest(part.find(id)?, &query)));
        Ok(rows.iter().copied().map(similarity).collect())
    }
}
