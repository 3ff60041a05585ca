//! The newest rows by their own time. The log's order would not do: a first push sends old work last.

use std::cmp::Reverse;
use std::collections::HashSet;

use jiff::Timestamp;
use relic_proto::api::TailRow;
use relic_proto::ids::RowId;
use relic_proto::limits::PAGE_TEXT_BYTES;

use super::visible::{PAGED, SESSION_COLUMNS};
use super::{ROWS, Selection, Sql, rows};
use crate::store::changes::Entry;

const SESSIONS_AT_ONCE: usize = 20;

impl Selection<'_> {
    /// Gives them oldest first. It leaves out what landed after the log entry `end`, which the next request gets.
    pub async fn newest(&self, end: u64, mut limit: usize) -> sqlx::Result<Vec<TailRow>> {
        let pool = self.visible.pool();
        let mut newest: Vec<TailRow> = Vec::new();
        let mut last_session: Option<(Timestamp, i64)> = None;
        // Rows have no index by time, but no row is newer than its session's end.
        let is_settled = |newest: &[TailRow], limit: usize, ended: Option<Timestamp>| {
            newest.len() == limit && newest.last().is_none_or(|oldest| Some(oldest.row.head.timestamp) >= ended)
        };
        while !is_settled(&newest, limit, last_session.map(|(ended, _)| ended)) {
            let mut sql = Sql::new("SELECT s.ended, s.id FROM sessions s WHERE s.ended IS NOT NULL");
            self.push_latest(&mut sql, last_session, SESSIONS_AT_ONCE);
            let sessions: Vec<(jiff_sqlx::Timestamp, i64)> = sql.build_query_as().fetch_all(pool).await?;
            let Some(&(ended, key)) = sessions.last() else { break };
            last_session = Some((ended.to_jiff(), key));
            let (rows, is_cut) = self.last_rows(sessions.into_iter().map(|(_, key)| key).collect(), limit).await?;
            limit = if is_cut { rows.len() } else { limit };
            newest.extend(rows);
            newest.sort_by_key(|found| Reverse((found.row.head.timestamp, found.row.head.seq)));
            let mut bytes = 0;
            let fills_page = |found: &TailRow| {
                bytes += found.row.text.len();
                bytes >= PAGE_TEXT_BYTES
            };
            limit = newest.iter().position(fills_page).map_or(limit, |last| limit.min(last + 1));
            newest.truncate(limit);
        }

        let later = sqlx::query("SELECT * FROM changes WHERE id > $1 AND operation = 'add'").bind(end.cast_signed());
        let later = later.fetch_all(pool).await?.iter().map(Entry::from_row).collect::<sqlx::Result<Vec<_>>>()?;
        let later: HashSet<RowId> = later.iter().flat_map(Entry::rows).collect();
        Ok(newest.into_iter().rev().filter(|found| !later.contains(&found.row.head.id)).collect())
    }

    async fn last_rows(&self, sessions: Vec<i64>, limit: usize) -> sqlx::Result<(Vec<TailRow>, bool)> {
        let mut sql = Sql::new(format!("{PAGED} SELECT r.*, {SESSION_COLUMNS} FROM sessions s,"));
        sql.push(format_args!(" LATERAL (SELECT * FROM {ROWS} r WHERE r.session_id = s.id"));
        self.push_row_conditions(&mut sql);
        sql.push(format_args!(" ORDER BY r.seq DESC LIMIT {limit}) r WHERE s.id = ANY (")).push_bind(sessions);
        sql.push(format_args!(") ORDER BY r.timestamp DESC, r.seq DESC LIMIT {limit}"));
        self.visible.fetch_page(sql, rows::decode_with_place, |found| &found.row.text).await
    }
}
