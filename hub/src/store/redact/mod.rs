//! Redacts one user's stored rows, memory files, and the names beside them.

mod memory;
mod names;
mod rows;

use relic_proto::api::RedactExample;
use relic_redact::{RULES_VERSION, Redactor, Tally};
use sqlx::PgPool;

use super::users::{self, User};
use super::{Store, Transaction};
use crate::error::{Error, Result};

/// As `sessions.rules` holds it: the version whose rules by shape all of a session's text has passed.
pub const RULES: i32 = RULES_VERSION.cast_signed();
const SESSIONS_A_STEP: i64 = 100;

/// One pass over a user's data.
pub struct Pass<'a> {
    store: &'a Store,
    pub user: &'a User,
    pub redactor: Redactor,
    /// Otherwise it only counts.
    pub applies: bool,
    pub rows: u64,
    pub secrets: Tally,
    /// Gathered only while it counts.
    pub examples: Vec<RedactExample>,
}

impl<'a> Pass<'a> {
    pub fn new(store: &'a Store, user: &'a User, redactor: Redactor, applies: bool) -> Self {
        Self { store, user, redactor, applies, rows: 0, secrets: Tally::default(), examples: Vec::new() }
    }

    /// With `only_outdated`, it leaves out the sessions that have passed today's rules, and so resumes after a stop.
    pub async fn run(&mut self, only_outdated: bool) -> Result<()> {
        self.sources().await?;
        self.machines().await?;
        let mut after = None;
        loop {
            let sessions: Vec<i64> = sqlx::query_scalar(
                "SELECT id FROM sessions WHERE user_id = $1 AND ($2::bigint IS NULL OR id > $2)
                   AND (NOT $3 OR rules < $4) ORDER BY id LIMIT $5",
            )
            .bind(self.user.id)
            .bind(after)
            .bind(only_outdated)
            .bind(RULES)
            .bind(SESSIONS_A_STEP)
            .fetch_all(&self.store.pool)
            .await?;
            let Some(&last) = sessions.last() else { return Ok(()) };
            let transcripts = self.memory(&sessions).await?;
            self.rows_of(&transcripts).await?;
            self.sessions(&sessions).await?;
            after = Some(last);
        }
    }

    fn check_running(&self) -> Result<()> {
        if self.store.tasks.is_closed() {
            return Err(Error::unavailable("the hub stopped before it had read everything; ask again"));
        }
        Ok(())
    }

    pub async fn begin(&self) -> Result<Transaction> {
        self.check_running()?;
        let mut transaction = self.store.pool.begin().await?;
        if self.applies {
            users::lock_owner(&mut transaction, self.user.id).await?;
        }
        Ok(transaction)
    }

    /// Whether any of `texts` changed and should be written back.
    pub fn redact<'t>(&mut self, texts: impl IntoIterator<Item = &'t mut String>) -> bool {
        let changed = texts.into_iter().map(|text| self.redactor.redact(text, &mut self.secrets)).filter(|&was| was);
        changed.count() > 0 && self.applies
    }
}

/// The users who have sessions that today's rules have not been applied to.
pub async fn outdated_users(pool: &PgPool) -> sqlx::Result<Vec<User>> {
    let sql = "SELECT id, name FROM users WHERE id IN (SELECT user_id FROM sessions WHERE rules < $1)";
    sqlx::query_as(sql).bind(RULES).fetch_all(pool).await
}
