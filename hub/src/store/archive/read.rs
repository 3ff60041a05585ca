//! Reads all that belongs to some sessions, and checks it against their counts and digests.

use std::collections::{BTreeMap, HashSet};

use relic_proto::ids::Key;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, PgPool, Row};

use super::census::{STAMP_SQL, Stamp};
use super::tuple::Tuple;
use super::{Holder, TABLES, Table};
use crate::store::damage::{around, unless_damaged};
use crate::store::ingest::rows;

/// Bounds memory, since the embedded database builds a whole result before it sends any.
const PAGE_BYTES: i64 = 4 << 20;
/// How much of a table is looked through at a time, where its indexes can't be trusted: 4 MiB.
const BLOCKS_A_SCAN: usize = 512;
/// However stale its statistics are, a table is not read whole for a few sessions.
pub(super) const BY_INDEX: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL enable_seqscan = off";

/// Takes a session's tuples, and keeps its own failures for later.
pub trait Sink: Default {
    fn take(&mut self, tuple: &Tuple);
}

impl Sink for () {
    fn take(&mut self, _: &Tuple) {}
}

/// What was read of one session.
#[derive(Default)]
pub struct Reading<S> {
    pub sink: S,
    /// Unset if its own record was not found.
    pub stamp: Option<Stamp>,
    /// Of its visible rows, its replies and its memory versions, in any order.
    pub digest: u64,
    pub rows: u64,
    /// The rows that no longer fit their digests. The sink does not get them.
    pub doubtful: Vec<Tuple>,
    expected_rows: u64,
    /// The number of its memory file's latest version, until that version is met.
    awaited_version: Option<i32>,
    /// Versions are numbered from 1, with no gaps.
    versions: i32,
    last_version: i32,
    /// The sources that its holdings name, until each is met.
    awaited_sources: HashSet<i64>,
    replies: HashSet<i64>,
}

impl<S: Sink> Reading<S> {
    pub fn is_sound(&self) -> bool {
        self.stamp.is_some()
            && self.rows == self.expected_rows
            && self.doubtful.is_empty()
            && self.awaited_version.is_none()
            && self.versions == self.last_version
            && self.awaited_sources.is_empty()
    }

    /// `row` has the session's id, and then the table's columns.
    fn take(&mut self, table: &Table, row: &PgRow) -> sqlx::Result<()> {
        let mut tuple = Tuple::of(table, row, 1)?;
        let mut counted = None;
        match table.name {
            "sessions" => self.expected_rows = row.try_get::<Vec<i64>, _>("row_counts")?.iter().sum::<i64>() as u64,
            "rows" => {
                if !rows::is_intact(row, tuple.text(row.try_get("text")?))? {
                    tuple.doubt();
                    self.doubtful.push(tuple);
                    return Ok(());
                }
                if row.try_get::<i16, _>("hidden")? == 0 {
                    self.rows += 1;
                    counted =
                        Some(Key::of(&[&tuple.identity().0.to_le_bytes(), row.try_get::<&str, _>("text")?.as_bytes()]));
                }
            }
            "replies" => {
                counted = Some(row.try_get("reply")?).filter(|&id| self.replies.insert(id)).map(Key::from_signed)
            }
            "holdings" => _ = self.awaited_sources.insert(row.try_get("source_id")?),
            "sources" => _ = self.awaited_sources.remove(&row.try_get("id")?),
            "memory_copies" => self.awaited_version = Some(row.try_get("latest")?),
            "memory_versions" => {
                let number: i32 = row.try_get("number")?;
                self.awaited_version.take_if(|latest| *latest == number);
                (self.versions, self.last_version) = (self.versions + 1, self.last_version.max(number));
                let content = row.try_get::<Option<&str>, _>("content")?.unwrap_or_default();
                counted = Some(Key::of(&[&number.to_le_bytes(), content.as_bytes()]));
            }
            _ => {}
        }
        self.digest = self.digest.wrapping_add(counted.unwrap_or_default().0);
        self.sink.take(&tuple);
        Ok(())
    }
}

pub type Readings<S> = BTreeMap<i64, Reading<S>>;

fn take_all<S: Sink>(readings: &mut Readings<S>, table: &Table, rows: &[PgRow]) -> sqlx::Result<()> {
    rows.iter().try_for_each(|row| readings.entry(row.try_get(0)?).or_default().take(table, row))
}

/// SQL for about the size of a row `t`, for the tables whose rows may be large.
fn size_sql(table: &Table) -> Option<&'static str> {
    match table.name {
        "rows" => Some("octet_length(text) + coalesce(octet_length(packed_rest), 0) + 256"),
        "memory_versions" => Some("coalesce(octet_length(content), 0) + 256"),
        _ => None,
    }
}

/// Cuts addresses, each with its row's size, into pages.
fn pages(addresses: Vec<(String, i32)>) -> Vec<Vec<String>> {
    let (mut pages, mut bytes) = (Vec::<Vec<String>>::new(), PAGE_BYTES);
    for (address, size) in addresses {
        if bytes >= PAGE_BYTES {
            pages.push(Vec::new());
            bytes = 0;
        }
        bytes += i64::from(size);
        pages.last_mut().expect("one was just added").push(address);
    }
    pages
}

/// Gives each of `sessions` that is stored as it is at one moment, and those that cannot be read at all.
pub async fn sessions<S: Sink>(pool: &PgPool, sessions: &[i64]) -> sqlx::Result<(Readings<S>, Vec<i64>)> {
    let (found, unreadable) = around(sessions, |some| at_one_moment(pool, some)).await?;
    Ok((found.into_iter().flatten().collect(), unreadable))
}

async fn at_one_moment<S: Sink>(pool: &PgPool, sessions: &[i64]) -> sqlx::Result<Readings<S>> {
    let mut transaction = pool.begin_with(BY_INDEX).await?;
    let mut readings = Readings::<S>::new();
    for table in &TABLES {
        let name = table.name;
        let sql = match (table.holder, size_sql(table)) {
            (Holder::Session(id), Some(size)) => {
                let sql = format!("SELECT ctid::text, {size} FROM {name} t WHERE {id} = ANY ($1) ORDER BY t.ctid");
                let addresses = sqlx::query_as(AssertSqlSafe(sql)).bind(sessions).fetch_all(&mut *transaction).await?;
                for page in pages(addresses) {
                    let sql = format!("SELECT {id}, t.* FROM {name} t WHERE ctid = ANY ($1::text[]::tid[])");
                    let rows = sqlx::query(AssertSqlSafe(sql)).bind(page).fetch_all(&mut *transaction).await?;
                    take_all(&mut readings, table, &rows)?;
                }
                continue;
            }
            (Holder::Session(id), None) => format!("SELECT {id}, t.* FROM {name} t WHERE {id} = ANY ($1)"),
            (Holder::Users(sql), _) => sql.to_owned(),
            _ => continue,
        };
        take_all(
            &mut readings,
            table,
            &sqlx::query(AssertSqlSafe(sql)).bind(sessions).fetch_all(&mut *transaction).await?,
        )?;
    }
    let stamps = format!("SELECT id, {STAMP_SQL} FROM sessions s WHERE id = ANY ($1)");
    for (id, all, privacy) in sqlx::query_as(AssertSqlSafe(stamps)).bind(sessions).fetch_all(&mut *transaction).await? {
        readings.entry(id).or_default().stamp = Some(Stamp { all, privacy });
    }
    transaction.commit().await.map(|()| readings)
}

/// Gives whatever can still be read of damaged `sessions`. It reads each table whole.
pub async fn salvage<S: Sink>(pool: &PgPool, sessions: &[i64]) -> sqlx::Result<Readings<S>> {
    let mut readings = Readings::<S>::new();
    for table in &TABLES {
        // A row that can't be decoded is left out like one that can't be fetched.
        let mut take = |rows: Vec<PgRow>| rows.chunks(1).for_each(|row| drop(take_all(&mut readings, table, row)));
        match table.holder {
            Holder::Session(id) => _ = scan(pool, table, Some((id, sessions)), &mut take).await?,
            Holder::Users(sql) => {
                let read = |some: &[i64]| sqlx::query(sql).bind(some.to_vec()).fetch_all(pool);
                around(sessions, read).await?.0.into_iter().for_each(take);
            }
            _ => {}
        }
    }
    Ok(readings)
}

/// Gives the tuples of a table that belongs to no session, and says whether all of it could be read.
pub async fn whole_table(pool: &PgPool, table: &Table, mut take: impl FnMut(Tuple)) -> sqlx::Result<bool> {
    let mut take = |rows: Vec<PgRow>| rows.iter().flat_map(|row| Tuple::of(table, row, 1)).for_each(&mut take);
    // One statement sees each row once, though it is updated meanwhile. A tombstone hardly ever is, and they are many.
    if table.holder != Holder::Tombstones {
        let all = sqlx::query(AssertSqlSafe(format!("SELECT 0, t.* FROM {} t", table.name))).fetch_all(pool).await;
        if let Some(rows) = unless_damaged(all)? {
            take(rows);
            return Ok(true);
        }
    }
    scan(pool, table, None, &mut take).await
}

/// The numbers of a table's blocks. Unset if its file is gone.
pub(super) async fn blocks(pool: &PgPool, table: &str) -> sqlx::Result<Option<Vec<i64>>> {
    let size = sqlx::query_scalar("SELECT pg_relation_size($1::regclass) / current_setting('block_size')::bigint");
    let size: i64 = size.bind(table).fetch_one(pool).await?;
    let first = sqlx::query(AssertSqlSafe(format!("SELECT FROM {table} WHERE ctid < '(0,0)'"))).execute(pool).await;
    Ok(unless_damaged(first)?.map(|_| (0..size).collect()))
}

pub(super) fn in_blocks(blocks: &[i64]) -> String {
    format!("ctid >= '({},0)' AND ctid < '({},0)'", blocks[0], blocks[blocks.len() - 1] + 1)
}

/// Reads a table block by block, for the sessions in a column if `only` names them. Says whether it met no damage.
async fn scan(
    pool: &PgPool,
    table: &Table,
    only: Option<(&str, &[i64])>,
    take: &mut impl FnMut(Vec<PgRow>),
) -> sqlx::Result<bool> {
    let (name, size) = (table.name, size_sql(table).unwrap_or("256"));
    let (id, sessions) = only.unwrap_or(("0::bigint", &[0]));
    let Some(blocks) = blocks(pool, name).await? else { return Ok(false) };
    let locate = |blocks: &[i64]| {
        // The sum keeps the planner from an index, which may be the damaged part.
        let sql = format!("SELECT ctid::text, {size} FROM {name} WHERE {} AND {id} + 0 = ANY ($1)", in_blocks(blocks));
        sqlx::query_as::<_, (String, i32)>(AssertSqlSafe(sql)).persistent(false).bind(sessions).fetch_all(pool)
    };
    let fetch = |addresses: &[String]| {
        let sql =
            format!("SELECT {id}, t.* FROM {name} t WHERE ctid = ANY ($1::text[]::tid[]) AND {id} + 0 = ANY ($2)");
        sqlx::query(AssertSqlSafe(sql)).bind(addresses.to_vec()).bind(sessions).fetch_all(pool)
    };
    let mut is_whole = true;
    for stretch in blocks.chunks(BLOCKS_A_SCAN) {
        let (addresses, unreadable) = around(stretch, locate).await?;
        is_whole &= unreadable.is_empty();
        for page in pages(addresses.concat()) {
            let (rows, unreadable) = around(&page, fetch).await?;
            is_whole &= unreadable.is_empty();
            rows.into_iter().for_each(&mut *take);
        }
    }
    Ok(is_whole)
}
