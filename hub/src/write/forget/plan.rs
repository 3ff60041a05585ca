//! Resolves a request to the owner's existing sessions and rows. It never guesses.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use relic_proto::api::ForgetRequest;
use relic_proto::ids::{Key, RowId};
use relic_proto::names::NamePattern;
use relic_proto::sharing::Choices;
use relic_proto::time;
use sqlx::{PgExecutor, PgPool};

use super::memory;
use crate::auth::sharing::list;
use crate::error::{Error, Result};
use crate::store::catalog::{Catalog, Place};
use crate::store::database::row_id;
use crate::store::read::with_subagents;

#[derive(Clone, Copy)]
pub enum Target<'a> {
    Row(&'a str),
    Session(&'a str),
    /// With `all`, every project that the name fits.
    Project {
        name: &'a str,
        all: bool,
    },
    Machine(&'a str),
    Memory(&'a str),
    Before(Timestamp),
}

impl<'a> Target<'a> {
    pub fn of(request: &'a ForgetRequest) -> Result<Self> {
        let ForgetRequest { row, session, project, machine, memory, before, .. } = request;
        let given = [row, session, project, machine, memory, before].map(Option::as_deref);
        if given.iter().flatten().any(|value| value.trim().is_empty() || value.contains('\0')) {
            return Err(Error::bad_request("the name of what to forget is empty, or holds a NUL character"));
        }
        if request.all && project.is_none() {
            return Err(Error::bad_request("`all` goes only with `project`"));
        }
        match given {
            [Some(id), None, None, None, None, None] => Ok(Self::Row(id)),
            [None, Some(id), None, None, None, None] => Ok(Self::Session(id)),
            [None, None, Some(name), None, None, None] => Ok(Self::Project { name, all: request.all }),
            [None, None, None, Some(name), None, None] => Ok(Self::Machine(name)),
            [None, None, None, None, Some(name), None] => Ok(Self::Memory(name)),
            [None, None, None, None, None, Some(when)] => time::parse_instant(when, Timestamp::now(), &TimeZone::UTC)
                .map(|time| Self::Before(time.max(Timestamp::UNIX_EPOCH)))
                .map_err(|error| Error::bad_request(format!("`before`: {error}"))),
            _ => Err(Error::bad_request(
                "give exactly one of `row`, `session`, `project`, `machine`, `memory` and `before`",
            )),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Row(_) => "row",
            Self::Session(_) => "session",
            Self::Project { .. } => "project",
            Self::Machine(_) => "machine",
            Self::Memory(_) => "memory",
            Self::Before(_) => "before",
        }
    }
}

/// Everything that will go. A new kind of stored data joins here, and in `erase::carry_out`.
#[derive(Default)]
pub struct Plan {
    pub user_id: i32,
    /// How it was named, for the audit log.
    pub by: &'static str,
    /// Subagents come before their parents, so that after a crash the same request finds what is left.
    pub sessions: Vec<i64>,
    /// Rows of sessions that stay.
    pub rows: Vec<RowId>,
    /// The places of a project or machine that goes as a whole.
    pub places: Vec<i32>,
    /// Copies of memory files.
    pub memory: Vec<i64>,
    /// Then what it held may still come from other machines.
    pub is_of_a_machine: bool,
    /// Set when the sessions go for their age.
    pub before: Option<Timestamp>,
}

impl Plan {
    pub async fn of(pool: &PgPool, catalog: &Arc<Catalog>, user_id: i32, target: Target<'_>) -> Result<Self> {
        let mut plan = Self { user_id, by: target.name(), ..Self::default() };
        let own = || catalog.places.values().filter(|place| place.user_id == user_id);
        let mut named = match target {
            Target::Row(id) => {
                let row = find_row(pool, user_id, id).await?;
                if !memory::copies_among(pool, &[row.session.signed()]).await?.is_empty() {
                    return Err(Error::bad_request(format!(
                        "`{id}` is a section of a memory file, whose versions hold it too; \
                         forget the file with --memory {id}, or remove some text with `relic redact`"
                    )));
                }
                plan.rows = with_history_twins(pool, row).await?;
                return Ok(plan);
            }
            Target::Memory(name) => memory::copies_of(pool, catalog, user_id, name).await?,
            Target::Session(id) => vec![find_session(pool, user_id, id).await?],
            Target::Project { name, all } => {
                plan.places = project_places(own(), name, all)?;
                sessions_in(pool, &plan.places).await?
            }
            Target::Machine(name) => {
                plan.is_of_a_machine = true;
                plan.places = machine_places(&own().collect::<Vec<_>>(), name)?;
                sessions_in(pool, &plan.places).await?
            }
            Target::Before(time) => {
                plan.before = Some(time);
                families_ended_before(pool, user_id, time).await?
            }
        };
        plan.memory = memory::copies_among(pool, &named).await?;
        named.retain(|id| plan.memory.binary_search(id).is_err());
        plan.sessions = children_first(pool, &with_subagents(pool, &named).await?).await?;
        plan.rows = titles_kept_elsewhere(pool, &plan.sessions).await?;
        Ok(plan)
    }

    /// Equal for two plans that name the same sessions and rows.
    pub fn digest(&self) -> String {
        let sessions: Vec<u8> = self.sessions.iter().chain(&self.memory).flat_map(|id| id.to_be_bytes()).collect();
        let rows: String = self.rows.iter().map(RowId::to_string).collect();
        Key::of(&[&sessions, rows.as_bytes()]).to_string()
    }
}

/// The only one of `found`, each with the name to give for it.
fn only<T>(what: &str, asked: &str, mut found: Vec<(T, String)>) -> Result<T> {
    if found.len() > 1 {
        let names: Vec<String> = found.into_iter().map(|(_, name)| name).collect();
        return Err(Error::ambiguous(format!("`{asked}` fits several {what}s; name one: {}", names.join(", "))));
    }
    found.pop().map(|(one, _)| one).ok_or_else(|| Error::not_found(format!("you have no {what} `{asked}`")))
}

async fn find_row(pool: &PgPool, user_id: i32, id: &str) -> Result<RowId> {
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
async fn find_session(pool: &PgPool, user_id: i32, id: &str) -> Result<i64> {
    let (harness, prefix) = match id.split_once(':') {
        Some((harness, rest)) if relic_proto::Harness::NAMES.contains(&harness) && !rest.is_empty() => {
            (Some(harness), rest)
        }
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

fn project_places<'a>(own: impl Iterator<Item = &'a Place>, name: &str, all: bool) -> Result<Vec<i32>> {
    let found = list::named(list::gather(own, &Choices::default()), name);
    if found.is_empty() {
        return Err(Error::not_found(format!("you have no project `{name}`; `relic project list` shows yours")));
    }
    if found.len() > 1 && !all {
        let list = list::describe_all(&found);
        return Err(Error::ambiguous(format!("`{name}` fits {list}; give its whole name, its folder, or --all")));
    }
    Ok(found.iter().flat_map(|project| &project.places).map(|place| place.id).collect())
}

/// Machines of one name go together: an agent that lost its state comes back as a namesake.
fn machine_places(own: &[&Place], asked: &str) -> Result<Vec<i32>> {
    let pattern = NamePattern::new(asked);
    let mut names: BTreeSet<&str> = own.iter().map(|place| place.machine.as_str()).collect();
    let is_exact = names.contains(asked);
    names.retain(|name| if is_exact { *name == asked } else { pattern.matches(name) });
    let name = only("machine", asked, names.into_iter().map(|name| (name, name.to_owned())).collect())?;
    Ok(own.iter().filter(|place| place.machine == name).map(|place| place.id).collect())
}

async fn sessions_in(pool: &PgPool, places: &[i32]) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar("SELECT id FROM sessions WHERE place_id = ANY ($1)").bind(places).fetch_all(pool).await
}

/// The main sessions that ended before `time`, as did all their subagents.
async fn families_ended_before(pool: &PgPool, user_id: i32, time: Timestamp) -> sqlx::Result<Vec<i64>> {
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

/// A prompt is stored once more for each prompt history that has it, in its session or a `.history-` child.
async fn with_history_twins(pool: &PgPool, row: RowId) -> sqlx::Result<Vec<RowId>> {
    let twins: Vec<(i64, i64)> = sqlx::query_as(
        "SELECT twin.session_id, twin.key FROM rows r JOIN sessions s ON s.id = r.session_id,
             LATERAL (SELECT CASE WHEN s.has_transcript THEN s.id ELSE coalesce(s.parent_id, s.id) END AS id) main,
             LATERAL (SELECT main.id UNION SELECT id FROM sessions WHERE parent_id = main.id AND NOT has_transcript) kin
             JOIN rows twin ON twin.session_id = kin.id
         WHERE r.session_id = $1 AND r.key = $2 AND r.kind = 'text' AND r.role = 'user'
           AND twin.label = 'history' AND twin.text = r.text AND (twin.session_id, twin.key) <> ($1, $2)
         ORDER BY 1, 2",
    )
    .bind(row.session.signed())
    .bind(row.record.signed())
    .fetch_all(pool)
    .await?;
    Ok([row].into_iter().chain(twins.into_iter().map(row_id)).collect())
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
