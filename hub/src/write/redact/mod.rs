//! Redacts what the hub already stores: by itself when the built-in rules are new, and with a user's own patterns.

mod memory;
mod names;
mod rows;

use std::sync::Arc;
use std::time::Duration;

use relic_proto::api::{RedactAnswer, RedactRequest};
use relic_proto::limits::CARRIED_STATE_BYTES;
use relic_proto::sync::Chunk;
use relic_redact::{RULES_VERSION, Redactor, Tally};
use serde_json::json;
use sqlx::{Postgres, Transaction};
use tokio_util::sync::CancellationToken;

use crate::auth::audit;
use crate::auth::identity::{self, Caller, Scope, User};
use crate::error::{Error, Result};
use crate::write::Writer;
use crate::write::periodic::Job;

/// As `sessions.rules` holds it.
pub const RULES: i32 = RULES_VERSION.cast_signed();
/// An import, or an older hub on the same database, may add outdated sessions at any time.
const JOB: Job =
    Job { what: "apply new redaction rules to stored rows", lock: *b"relicscr", interval: Duration::from_secs(600) };
const SESSIONS_A_STEP: i64 = 100;

/// One pass over a user's data.
struct Pass<'a> {
    writer: &'a Writer,
    user: &'a User,
    redactor: Redactor,
    /// Otherwise it only counts.
    applies: bool,
    rows: u64,
    secrets: Tally,
}

impl<'a> Pass<'a> {
    fn new(writer: &'a Writer, user: &'a User, redactor: Redactor, applies: bool) -> Self {
        Self { writer, user, redactor, applies, rows: 0, secrets: Tally::default() }
    }

    /// With `only_outdated`, it leaves out the sessions that have passed today's rules, and so resumes after a stop.
    async fn run(&mut self, only_outdated: bool) -> Result<()> {
        self.places().await?;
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
            .fetch_all(&self.writer.store.pool)
            .await?;
            let Some(&last) = sessions.last() else { return Ok(()) };
            let transcripts = self.memory(&sessions).await?;
            self.rows_of(&transcripts).await?;
            self.sessions(&sessions).await?;
            after = Some(last);
        }
    }

    fn check_running(&self) -> Result<()> {
        if self.writer.store.tasks.is_closed() {
            return Err(Error::unavailable("the hub stopped before it had read everything; ask again"));
        }
        Ok(())
    }

    async fn begin(&self) -> Result<Transaction<'static, Postgres>> {
        self.check_running()?;
        let mut transaction = self.writer.store.pool.begin().await?;
        if self.applies {
            identity::lock_owner(&mut transaction, self.user.id).await?;
        }
        Ok(transaction)
    }

    /// Whether any of `texts` changed and should be written back.
    fn redact<'t>(&mut self, texts: impl IntoIterator<Item = &'t mut String>) -> bool {
        let changed = texts.into_iter().map(|text| self.redactor.redact(text, &mut self.secrets)).filter(|&was| was);
        changed.count() > 0 && self.applies
    }

    async fn record(&self, caller: Option<&Caller>) -> Result<()> {
        let secrets = self.secrets.total();
        if self.applies && secrets > 0 {
            let detail = json!({"user_id": self.user.id, "rows": self.rows, "secrets": secrets});
            audit::record(&self.writer.store.pool, caller, "redact", detail).await?;
        }
        Ok(())
    }
}

/// It needs `read` as well as `push`, because a count of matches tells what the rows say.
pub fn authorise(caller: &Caller) -> Result<&User> {
    let user = caller.user_with(Scope::Push)?;
    caller.require(Scope::Read).map(|()| user)
}

/// The patterns are not kept: one may spell out the very secret.
pub async fn redact(writer: &Writer, caller: &Caller, request: RedactRequest) -> Result<RedactAnswer> {
    let user = authorise(caller)?;
    let redactor = tokio::task::spawn_blocking(move || Redactor::new(&request.patterns)).await?;
    let redactor = redactor.map_err(|error| Error::bad_request(error.to_string()))?;
    let mut pass = Pass::new(writer, user, redactor, request.apply);
    let outcome = pass.run(false).await;
    pass.record(Some(caller)).await.and(outcome)?;
    Ok(RedactAnswer {
        applied: request.apply,
        rows: pass.rows,
        secrets: pass.secrets.0.into_iter().map(|(kind, count)| (kind.to_owned(), count)).collect(),
        purged: request.apply && writer.followers.catch_up().await?,
    })
}

pub async fn apply_new_rules(writer: Arc<Writer>, stop: CancellationToken) {
    JOB.run(&writer.store, &stop, || redact_outdated(&writer)).await;
}

async fn redact_outdated(writer: &Writer) -> Result<()> {
    let users: Vec<User> =
        sqlx::query_as("SELECT id, name FROM users WHERE id IN (SELECT user_id FROM sessions WHERE rules < $1)")
            .bind(RULES)
            .fetch_all(&writer.store.pool)
            .await?;
    for user in users {
        let mut pass = Pass::new(writer, &user, Redactor::default(), true);
        let outcome = pass.run(true).await;
        pass.record(None).await.and(outcome)?;
        tracing::info!(user_id = user.id, rows = pass.rows, "applied new redaction rules to stored rows");
    }
    Ok(())
}

/// Gives an older agent's chunks today's rules. Those of an agent that is up to date cost nothing.
pub async fn update_chunks(mut chunks: Vec<Chunk>) -> Result<Vec<Chunk>> {
    // Ingest refuses a chunk with a longer state, which is JSON and would take many times its size to read.
    let is_outdated = |chunk: &Chunk| {
        !chunk.redaction.off && chunk.redaction.rules < RULES_VERSION && chunk.end.state.len() <= CARRIED_STATE_BYTES
    };
    if !chunks.iter().any(is_outdated) {
        return Ok(chunks);
    }
    let redacting = tokio::task::spawn_blocking(move || {
        let (redactor, mut tally) = (Redactor::default(), Tally::default());
        for chunk in chunks.iter_mut().filter(|chunk| is_outdated(chunk)) {
            redactor.redact_chunk(chunk, &mut tally);
            for problem in &mut chunk.problems {
                redactor.redact(&mut problem.message, &mut tally);
            }
        }
        chunks
    });
    Ok(redacting.await?)
}
