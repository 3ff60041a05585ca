//! Every session's counts and token sums, held in memory: adding them up in SQL takes longer than a page may.

mod counts;
mod mirror;
mod model;
mod spending;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use self::counts::Counts;
use self::mirror::Mirror;
pub use self::model::Model;
pub use self::spending::{Spending, Sums};
use crate::state::State;

/// Apart, so that after a start `/status` does not wait for the replies to be read.
#[derive(Default)]
pub struct Totals {
    pub counts: Mirror<Counts>,
    pub spending: Mirror<Spending>,
}

/// Requests catch up by themselves; this leaves them little to do.
pub async fn keep_warm(state: Arc<State>, stop: CancellationToken) {
    let mut indexed = state.indexing.subscribe();
    loop {
        let Totals { counts, spending } = &state.totals;
        if let Err(error) = counts.warm(&state.pool, &stop).await.and(spending.warm(&state.pool, &stop).await) {
            tracing::debug!("cannot read the sessions' totals: {error}");
        }
        if !matches!(stop.run_until_cancelled(indexed.changed()).await, Some(Ok(()))) {
            return;
        }
    }
}
