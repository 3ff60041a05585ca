//! What every request and background job shares.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use sqlx::PgPool;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use crate::HubConfig;
use crate::catalog::CatalogCache;
use crate::identity::FailedAttempts;
use crate::indexing::Indexing;
use crate::meaning::Meaning;
use crate::metrics::Metrics;
use crate::read::branches::BranchCache;
use crate::totals::Totals;

pub struct State {
    pub config: HubConfig,
    /// The embedded database has one connection: never ask for one while holding one.
    pub pool: PgPool,
    pub catalog: CatalogCache,
    pub branches: BranchCache,
    pub totals: Totals,
    pub indexing: Indexing,
    pub meaning: Meaning,
    pub push_slots: Arc<Semaphore>,
    pub metrics: Metrics,
    pub refused_batches: AtomicU64,
    pub refused_queries: AtomicU64,
    pub failed_attempts: FailedAttempts,
    /// Work that a shutdown waits for.
    pub tasks: TaskTracker,
}

impl State {
    pub fn is_embedded(&self) -> bool {
        self.config.database_url.is_none()
    }

    /// Whether all that is deleted by now soon left the files of both indexes.
    pub async fn indexes_catch_up(&self) -> sqlx::Result<bool> {
        Ok(self.indexing.catches_up(&self.pool).await? && self.meaning.catches_up(&self.pool).await?)
    }
}
