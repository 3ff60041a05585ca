//! Redacts every version of a memory file, and cuts its sections afresh from the result.

use relic_proto::ids::Key;
use relic_proto::memory;

use super::Pass;
use crate::error::Result;
use crate::store::Transaction;
use crate::store::changes::Changes;
use crate::store::sections;

impl Pass<'_> {
    /// Redacts those of `sessions` that stand for a memory file's copy, and returns the others.
    pub(super) async fn memory(&mut self, sessions: &[i64]) -> Result<Vec<i64>> {
        let copies: Vec<(i64, Vec<i64>)> = sqlx::query_as(
            "SELECT copy_id, array_agg(id) FROM memory_versions WHERE copy_id = ANY ($1) AND hash IS NOT NULL GROUP BY 1",
        )
        .bind(sessions)
        .fetch_all(&self.store.pool)
        .await?;
        for (copy, versions) in &copies {
            self.memory_names(*copy).await?;
            for &version in versions {
                self.memory_version(*copy, version).await?;
            }
        }
        Ok(sessions.iter().copied().filter(|id| copies.iter().all(|(copy, _)| copy != id)).collect())
    }

    async fn memory_names(&mut self, copy: i64) -> Result<()> {
        let mut transaction = self.begin().await?;
        let names = sqlx::query_as("SELECT folder, path FROM memory_copies WHERE id = $1").bind(copy);
        let names: Option<(String, String)> = names.fetch_optional(&mut *transaction).await?;
        let Some((mut folder, mut path)) = names else { return Ok(()) };
        if self.redact([&mut folder, &mut path]) {
            let update = sqlx::query("UPDATE memory_copies SET folder = $2, path = $3 WHERE id = $1");
            update.bind(copy).bind(folder).bind(path).execute(&mut *transaction).await?;
            self.renew_sections(transaction, copy).await?;
        }
        Ok(())
    }

    /// A version never changes but by redaction, so it is searched without a lock.
    async fn memory_version(&mut self, copy: i64, version: i64) -> Result<()> {
        loop {
            self.check_running()?;
            let stored = sqlx::query_as("SELECT hash, content FROM memory_versions WHERE id = $1").bind(version);
            let stored: Option<(i64, String)> = stored.fetch_optional(&self.store.pool).await?;
            let Some((hash, mut content)) = stored else { return Ok(()) };
            let redactor = self.redactor.clone();
            let redacting = tokio::task::spawn_blocking(move || {
                let mut secrets = relic_redact::Tally::default();
                redactor.redact(&mut content, &mut secrets).then_some((content, secrets))
            });
            let Some((content, secrets)) = redacting.await? else { return Ok(()) };
            if !self.applies || self.rewrite_version(copy, version, hash, &content).await? {
                self.rows += 1;
                self.secrets.merge(&secrets);
                return Ok(());
            }
        }
    }

    /// Returns false when another redaction was quicker.
    async fn rewrite_version(&self, copy: i64, version: i64, old_hash: i64, content: &str) -> Result<bool> {
        let mut transaction = self.begin().await?;
        let updated =
            sqlx::query("UPDATE memory_versions SET content = $3, hash = $4, lines = $5 WHERE id = $1 AND hash = $2")
                .bind(version)
                .bind(old_hash)
                .bind(content)
                .bind(memory::content_hash(content).signed())
                .bind(content.lines().count() as i64)
                .execute(&mut *transaction)
                .await?;
        if updated.rows_affected() == 0 {
            return Ok(false);
        }
        self.renew_sections(transaction, copy).await.map(|()| true)
    }

    /// Commits. An old version needs this too, since its sections may still lie in the index's files.
    async fn renew_sections(&self, mut transaction: Transaction, copy: i64) -> Result<()> {
        sqlx::query("DELETE FROM rows WHERE session_id = $1").bind(copy).execute(&mut *transaction).await?;
        let mut changes = Changes::default();
        changes.erase_session(Key::from_signed(copy));
        sections::renew(&mut transaction, copy, &mut changes).await?;
        Ok(self.store.commit(transaction, changes).await?)
    }
}
