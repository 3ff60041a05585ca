//! Replays the vector log into this hub's index. Every call blocks.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use relic_proto::ids::RowId;
use relic_vectors::{LogPosition, Writer};
use sqlx::postgres::PgRow;
use sqlx::{PgPool, Row};
use tokio::runtime::Handle;

use super::ModelIndex;
use crate::store::database::Columns;
use crate::store::log_page::IndexedRow;
use crate::store::vectors::{self, log};

const COMMIT_DELAY_WHEN_BEHIND: Duration = Duration::from_secs(5);

pub struct Follower {
    pub shared: ModelIndex,
    dimensions: usize,
    writer: Writer,
    /// The last entry given to the writer.
    written: LogPosition,
    uncommitted_since: Option<Instant>,
    /// Rows of the log that searches don't see, as of the last commit.
    pub unindexed: u64,
}

impl Follower {
    /// Opens the index in `folder`. One that holds another model's vectors starts empty.
    pub fn open(folder: &Path, model: &str, dimensions: usize) -> anyhow::Result<Self> {
        let (index, mut writer) = relic_vectors::open(folder, model, dimensions)?;
        // The hub may have died between a commit and its purge.
        writer.purge_deleted()?;
        let written = index.position();
        let shared = ModelIndex { model: model.to_owned(), index };
        Ok(Self { shared, dimensions, writer, written, uncommitted_since: None, unindexed: 0 })
    }

    /// Whether there was a page to follow; without one it commits. After an error, the same page is followed again.
    pub fn follow_page(&mut self, pool: &PgPool, runtime: &Handle) -> anyhow::Result<bool> {
        let page = runtime.block_on(log::page_after(pool, self.written))?;
        // The position is checked after the page is read, so that the page cannot come from a restored log unnoticed.
        if !runtime.block_on(log::holds(pool, self.written))? {
            tracing::warn!("rebuilding the vector index, because the database was restored or replaced");
            self.writer.reset()?;
            (self.written, self.uncommitted_since) = (LogPosition::default(), None);
            return Ok(true);
        }
        if self.uncommitted_since.is_none() && page.is_some() {
            self.unindexed = runtime.block_on(log::rows_after(pool, self.written))?;
        }
        let Some((rows, end)) = page else {
            self.unindexed = 0;
            return self.commit().map(|()| false);
        };

        let mut gone: HashSet<RowId> = rows.iter().copied().collect();
        for row in runtime.block_on(vectors::of_rows(pool, &self.shared.model, &rows))? {
            self.add(&row)?;
            gone.remove(&row.row_id()?);
        }
        gone.into_iter().for_each(|row| self.writer.delete_row(row));
        self.written = end;
        if self.uncommitted_since.get_or_insert_with(Instant::now).elapsed() >= COMMIT_DELAY_WHEN_BEHIND {
            self.commit()?;
        }
        Ok(true)
    }

    /// Commits and purges, so that no file holds a vector that was deleted or replaced.
    pub fn commit(&mut self) -> anyhow::Result<()> {
        if self.uncommitted_since.is_some() {
            self.writer.commit(self.written)?;
            self.writer.purge_deleted()?;
            self.uncommitted_since = None;
        }
        Ok(())
    }

    fn add(&mut self, row: &PgRow) -> anyhow::Result<()> {
        let directions = vectors::unpack(row.try_get("directions")?, self.dimensions);
        Ok(self.writer.add(&IndexedRow::stored(row)?.document(), &directions)?)
    }
}
