//! What every request and background job shares.

use std::sync::atomic::AtomicU64;

use sqlx::PgPool;
use tokio_util::task::TaskTracker;

use crate::HubConfig;
use crate::auth::identity::FailedAttempts;
use crate::follow::keyword::{CATCH_UP_PATIENCE, Indexing};
use crate::follow::peers;
use crate::follow::semantic::Meaning;
use crate::follow::totals::Totals;
use crate::query::read::branches::BranchCache;
use crate::store::catalog::CatalogCache;
use crate::store::changes;
use crate::web::http::Intake;
use crate::web::metrics::Metrics;

pub struct State {
    pub config: HubConfig,
    /// The embedded database has one connection: never ask for one while holding one.
    pub pool: PgPool,
    pub catalog: CatalogCache,
    pub branches: BranchCache,
    pub totals: Totals,
    pub indexing: Indexing,
    pub meaning: Meaning,
    pub intake: Intake,
    pub log_head_at_start: u64,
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

    /// Whether all that is deleted by now soon left the files of both indexes, on every running hub.
    pub async fn indexes_catch_up(&self) -> sqlx::Result<bool> {
        let head = changes::head(&self.pool).await?;
        Ok(self.indexing.catches_up(&self.pool).await?
            && self.meaning.catches_up(&self.pool).await?
            && peers::all_reach(self, CATCH_UP_PATIENCE, |hub| hub.settled >= head).await?)
    }
}
