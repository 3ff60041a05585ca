//! Lets one hub at a time, of those on a database, do a job.

use sqlx::{Postgres, Transaction};

use crate::state::State;

/// It ends when it is dropped, or its hub dies.
pub struct Turn {
    /// The embedded database has only one hub, and no connection to spare for a lock.
    lock: Option<Transaction<'static, Postgres>>,
}

impl Turn {
    /// Unset while another hub has the turn for `job`. The server ends one that lasts past `longest`, such as `15min`.
    pub async fn take(state: &State, job: [u8; 8], longest: &str) -> sqlx::Result<Option<Self>> {
        if state.is_embedded() {
            return Ok(Some(Self { lock: None }));
        }
        let mut transaction = state.pool.begin().await?;
        let is_ours: bool = sqlx::query_scalar(
            "SELECT pg_try_advisory_xact_lock($1), set_config('idle_in_transaction_session_timeout', $2, true)",
        )
        .bind(i64::from_be_bytes(job))
        .bind(longest)
        .fetch_one(&mut *transaction)
        .await?;
        Ok(is_ours.then_some(Self { lock: Some(transaction) }))
    }

    /// A dropped turn lingers for a moment, in which this hub would take it for another's.
    pub async fn end(self) -> sqlx::Result<()> {
        match self.lock {
            Some(lock) => lock.rollback().await,
            None => Ok(()),
        }
    }
}
