//! What a request to forget will delete, and the look-ups that find it among the owner's sessions and rows.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use relic_proto::api::Fork;
use relic_proto::ids::{Key, RowId};
use relic_proto::sharing::ProjectKey;
use sqlx::{PgExecutor, PgPool};

use super::{copies, memory, quotes};
use crate::error::{Error, Result};
use crate::store::database::row_id;
use crate::store::read::with_subagents;
use crate::store::{damage, upgrade};

/// Everything that will go. A new kind of stored data joins here, and in `erase::Step`.
#[derive(Default)]
pub struct Plan {
    pub user_id: i32,
    /// How it was named, for the audit log.
    pub by: &'static str,
    /// Subagents come before their parents, so that after a crash the same request finds what is left.
    pub sessions: Vec<i64>,
    /// How many rows they have, hidden ones too.
    pub session_rows: u64,
    /// Rows of sessions that stay.
    pub rows: Vec<RowId>,
    /// The places of a project or machine that goes as a whole.
    pub places: Vec<i32>,
    /// The projects of `places`.
    pub projects: BTreeSet<ProjectKey>,
    /// Copies of memory files.
    pub memory: Vec<i64>,
    /// Then what it held may still come from other machines.
    pub is_of_a_machine: bool,
    /// Set when the sessions go for their age.
    pub before: Option<Timestamp>,
    /// The origins of the rows that `sessions` have from originals that stay.
    pub inherited: Vec<i64>,
    /// The sessions that stay and keep some of the rows.
    pub keepers: Vec<Fork>,
    /// The rows that stay and may quote what goes.
    pub quotes: Vec<RowId>,
    /// The sessions that were named, and stay because they or their relatives are damaged.
    pub damaged: Vec<i64>,
}

impl Plan {
    /// Adds the sessions and memory copies in `named`, with their subagents and what other sessions hold of them.
    pub async fn with(mut self, pool: &PgPool, mut named: Vec<i64>) -> Result<Self> {
        self.memory = memory::copies_among(pool, &named).await?;
        named.retain(|id| self.memory.binary_search(id).is_err());
        let is_for_age = self.before.is_some();
        if !is_for_age {
            named = with_set_aside(pool, named).await?;
        }
        self.sessions = children_first(pool, &with_subagents(pool, &named).await?).await?;
        if damage::unless_damaged(self.add_copies(pool).await)?.is_none() {
            let (user_id, before) = (self.user_id, self.before);
            let try_alone = |sessions: &[i64]| {
                let mut alone = Self { user_id, before, sessions: sessions.to_vec(), ..Self::default() };
                async move { alone.add_copies(pool).await }
            };
            self.damaged = damage::around(&self.sessions, try_alone).await?.1;
            self.sessions.retain(|session| !self.damaged.contains(session));
            self.add_copies(pool).await?;
        }
        Ok(self)
    }

    async fn add_copies(&mut self, pool: &PgPool) -> sqlx::Result<()> {
        (self.rows, self.session_rows) = (Vec::new(), 0);
        if self.sessions.is_empty() {
            return Ok(());
        }
        self.session_rows = count_rows(pool, &self.sessions).await?;
        self.rows = titles_kept_elsewhere(pool, &self.sessions).await?;
        let shared = copies::of_sessions(pool, &self.sessions, self.before.is_some()).await?;
        (self.inherited, self.keepers) = (shared.inherited, shared.keepers);
        if self.before.is_none() {
            let twins = copies::history_twins(pool, self.user_id, &self.sessions, &shared.copies).await?;
            self.quotes = quotes::of_sessions(pool, &self.sessions, &shared.copies).await?;
            self.add_rows([shared.copies, twins].concat());
        }
        Ok(())
    }

    /// Adds `row` with its copies.
    pub async fn with_row(mut self, pool: &PgPool, row: RowId) -> Result<Self> {
        self.quotes = quotes::of_row(pool, row).await?;
        self.add_rows(copies::of_rows(pool, self.user_id, vec![row]).await?);
        Ok(self)
    }

    /// Has the rows that quote it go too.
    pub async fn with_quotes(mut self, pool: &PgPool) -> Result<Self> {
        let quotes = std::mem::take(&mut self.quotes);
        self.add_rows(copies::of_rows(pool, self.user_id, quotes).await?);
        Ok(self)
    }

    fn add_rows(&mut self, rows: Vec<RowId>) {
        let sessions: HashSet<i64> = self.sessions.iter().copied().collect();
        let mut going: HashSet<RowId> = self.rows.iter().copied().collect();
        self.rows
            .extend(rows.into_iter().filter(|&row| !sessions.contains(&row.session.signed()) && going.insert(row)));
        self.quotes.retain(|quote| !going.contains(quote));
    }

    /// Equal for two plans that name the same sessions and rows.
    pub fn digest(&self) -> String {
        let sessions: Vec<u8> = self.sessions.iter().chain(&self.memory).flat_map(|id| id.to_be_bytes()).collect();
        let rows: String = self.rows.iter().map(RowId::to_string).collect();
        Key::of(&[&sessions, rows.as_bytes()]).to_string()
    }
}

/// The only one of `found`, each with the name to give for it.
pub fn only<T>(what: &str, asked: &str, mut found: Vec<(T, String)>) -> Result<T> {
    if found.len() > 1 {
        let names: Vec<String> = found.into_iter().map(|(_, name)| name).collect();
        return Err(Error::ambiguous(format!("`{asked}` fits several {what}s; name one: {}", names.join(", "))));
    }
    found.pop().map(|(one, _)| one).ok_or_else(|| Error::not_found(format!("you have no {what} `{asked}`")))
}

pub async fn find_row(pool: &PgPool, user_id: i32, id: &str) -> Result<RowId> {
    let range = RowId::with_prefix(id).map_err(|error| Error::not_found(format!("no row `{id}`: {error}")))?;
    let found: Vec<(i64, i64)> = sqlx::query_as(
        "SELECT r.session_id, r.key FROM sessions s JOIN rows r ON r.session_id = s.id
         WHERE s.user_id = $1 AND s.id BETWEEN $2 AND $3 AND r.key BETWEEN $4 AND $5 LIMIT 10",
    )
    .bind(user_id)
    .bind(range.start().session.signed())
    .bind(range.end().session.signed())
    .bind(range.start().record.signed())
    .bind(range.end().record.signed())
    .fetch_all(pool)
    .await?;
    only("row", id, found.into_iter().map(row_id).map(|row| (row, row.to_string())).collect())
}

/// As in reads, a whole id beats a main session's prefix, which beats a subagent's. `HARNESS:ID` tells two
/// harnesses' sessions of one id apart.
pub async fn find_session(pool: &PgPool, user_id: i32, id: &str) -> Result<i64> {
    let (harness, prefix) = match id.split_once(':') {
        Some((harness, rest)) if relic_harness::NAMES.contains(&harness) && !rest.is_empty() => (Some(harness), rest),
        _ => (None, id),
    };
    let found = sqlx::query_as(
        "SELECT id, harness || ':' || name FROM (
             SELECT *, rank() OVER (ORDER BY name <> $2, parent IS NOT NULL) FROM sessions
             WHERE user_id = $1 AND name >= $2 AND name < $3 AND harness = coalesce($4, harness)) fitting
         WHERE rank = 1 ORDER BY name LIMIT 20",
    )
    .bind(user_id)
    .bind(prefix)
    .bind(format!("{prefix}{}", char::MAX))
    .bind(harness)
    .fetch_all(pool)
    .await?;
    only("session", id, found)
}

pub async fn sessions_in(pool: &PgPool, places: &[i32]) -> sqlx::Result<Vec<i64>> {
    let sessions = sqlx::query_scalar("SELECT id FROM sessions WHERE place_id = ANY ($1) OR own_place = ANY ($1)");
    sessions.bind(places).fetch_all(pool).await
}

/// The main sessions that ended before `time`, as did all their subagents.
pub async fn families_ended_before(pool: &PgPool, user_id: i32, time: Timestamp) -> sqlx::Result<Vec<i64>> {
    let (roots, members): (Vec<i64>, Vec<i64>) = sqlx::query_as::<_, (i64, i64)>(
        "WITH RECURSIVE family (root, id) AS (
             SELECT id, id FROM sessions s WHERE user_id = $1 AND (ended IS NULL OR ended < $2)
               AND NOT EXISTS (SELECT FROM sessions parent WHERE parent.id = s.parent_id)
               AND NOT EXISTS (SELECT FROM memory_copies WHERE id = s.id)
             UNION SELECT root, s.id FROM sessions s JOIN family ON s.parent_id = family.id)
         SELECT root, id FROM family",
    )
    .bind(user_id)
    .bind(jiff_sqlx::Timestamp::from(time))
    .fetch_all(pool)
    .await?
    .into_iter()
    .unzip();
    let active = active_since(pool, &members, time).await?;
    let staying: BTreeSet<i64> =
        roots.iter().zip(&members).filter(|(_, id)| active.contains(id)).map(|(root, _)| *root).collect();
    Ok(roots.into_iter().filter(|root| !staying.contains(root)).collect())
}

/// Those of `sessions` that went on to `time`. One with no visible row is judged by its hidden rows and replies.
pub async fn active_since(
    executor: impl PgExecutor<'_>,
    sessions: &[i64],
    time: Timestamp,
) -> sqlx::Result<BTreeSet<i64>> {
    sqlx::query_scalar(
        "SELECT id FROM sessions s WHERE id = ANY ($1) AND $2 <= coalesce(ended, greatest(
             (SELECT max(timestamp) FROM rows WHERE session_id = s.id),
             (SELECT max(timestamp) FROM replies WHERE session_id = s.id)))",
    )
    .bind(sessions)
    .bind(jiff_sqlx::Timestamp::from(time))
    .fetch_all(executor)
    .await
    .map(BTreeSet::from_iter)
}

async fn count_rows(pool: &PgPool, sessions: &[i64]) -> sqlx::Result<u64> {
    // Searches wait for the embedded database's one connection, so each read is short.
    const SESSIONS_A_QUERY: usize = 200;
    let mut rows = 0;
    for page in sessions.chunks(SESSIONS_A_QUERY) {
        // A count of `kind` reads the table, where the index alone would not show damage.
        let count = sqlx::query_scalar("SELECT count(kind || '') FROM rows WHERE session_id = ANY ($1)").bind(page);
        rows += count.fetch_one(pool).await.map(i64::cast_unsigned)?;
    }
    Ok(rows)
}

async fn children_first(pool: &PgPool, sessions: &[i64]) -> sqlx::Result<Vec<i64>> {
    let parents: Vec<(i64, Option<i64>)> =
        sqlx::query_as("SELECT id, parent_id FROM sessions WHERE id = ANY ($1)").bind(sessions).fetch_all(pool).await?;
    let parents: HashMap<i64, Option<i64>> = parents.into_iter().collect();
    // The bound ends a circle of parents, which only a damaged transcript could make.
    let depth = |id: i64| std::iter::successors(Some(id), |id| *parents.get(id)?).take(64).count();
    let mut ordered: Vec<i64> = parents.keys().copied().collect();
    ordered.sort_by_cached_key(|&id| (std::cmp::Reverse(depth(id)), id));
    Ok(ordered)
}

/// `sessions`, and the transcripts that were set aside from them.
async fn with_set_aside(pool: &PgPool, mut sessions: Vec<i64>) -> sqlx::Result<Vec<i64>> {
    let set_aside: Vec<i64> = sqlx::query_scalar(
        "SELECT aside.id FROM sessions aside JOIN sessions s ON s.name = split_part(aside.name, $2, 1)
           AND (s.user_id, s.harness) = (aside.user_id, aside.harness)
         WHERE strpos(aside.name, $2) > 0 AND s.id = ANY ($1)",
    )
    .bind(&sessions)
    .bind(upgrade::SET_ASIDE)
    .fetch_all(pool)
    .await?;
    sessions.extend(set_aside);
    Ok(sessions)
}

/// An old-style title lies in a later transcript. It stays where it is also that transcript's own.
async fn titles_kept_elsewhere(pool: &PgPool, sessions: &[i64]) -> sqlx::Result<Vec<RowId>> {
    let titles: Vec<(i64, i64)> = sqlx::query_as(
        "SELECT DISTINCT t.session_id, t.key FROM sessions s
         JOIN rows t ON t.label = 'leaf_title' AND t.parent_uuid = s.last_uuid
         JOIN sessions holder ON holder.id = t.session_id AND holder.user_id = s.user_id
         WHERE s.id = ANY ($1) AND holder.id <> ALL ($1)
           AND NOT EXISTS (SELECT FROM rows own WHERE own.session_id = holder.id AND own.uuid = t.parent_uuid)
         ORDER BY 1, 2",
    )
    .bind(sessions)
    .fetch_all(pool)
    .await?;
    Ok(titles.into_iter().map(row_id).collect())
}
