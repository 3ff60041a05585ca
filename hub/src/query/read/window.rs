//! A stretch of a session's rows, with each tool call's results beside it. Its cost is the same anywhere in any session.

use std::collections::{HashMap, HashSet};

use relic_proto::api::Row;
use relic_proto::ids::RowId;
use relic_proto::pairing;
use sqlx::PgPool;

use super::{Sql, rows};

const ROWS: usize = 150;
const ROWS_BEFORE_TARGET: usize = 30;
/// A result that is further than this from its call stands alone.
const REACH: usize = 300;
/// Texts are read up to one character more, so that a longer one can be told.
pub const TEXT_CHARS: usize = 12_000;

/// Its rows must be of the session that is read.
pub enum Position {
    Start,
    End,
    Before(Row),
    After(Row),
    /// This row keeps its whole text.
    Around(Row),
}

pub struct Entry {
    pub row: Row,
    pub results: Vec<Row>,
}

pub struct Window {
    pub entries: Vec<Entry>,
    /// The first row, if there are more before it.
    pub earlier: Option<RowId>,
    /// The last row, if there are more after it.
    pub later: Option<RowId>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Before,
    After,
}

/// The caller has checked that the viewer may read `session`.
pub async fn window(pool: &PgPool, session: i64, position: Position) -> sqlx::Result<Window> {
    let reader = Reader { pool, session };
    let target = if let Position::Around(row) = &position { Some(row.head.id) } else { None };
    let (has_earlier, rows, has_later) = match position {
        Position::Start => reader.page(Side::After, None, ROWS).await.map(|(rows, more)| (false, rows, more))?,
        Position::End => reader.page(Side::Before, None, ROWS).await.map(|(rows, more)| (more, rows, false))?,
        Position::After(row) => {
            reader.page(Side::After, Some(&row), ROWS).await.map(|(rows, more)| (true, rows, more))?
        }
        Position::Before(row) => {
            reader.page(Side::Before, Some(&row), ROWS).await.map(|(rows, more)| (more, rows, true))?
        }
        Position::Around(row) => {
            let (before, has_earlier) = reader.page(Side::Before, Some(&row), ROWS_BEFORE_TARGET).await?;
            let (after, has_later) = reader.page(Side::After, Some(&row), ROWS - before.len() - 1).await?;
            (has_earlier, before.into_iter().chain([row]).chain(after).collect(), has_later)
        }
    };
    let (first, last) = (rows.first().filter(|_| has_earlier), rows.last().filter(|_| has_later));
    let call_ids: Vec<String> = rows.iter().filter_map(|row| row.head.call_id.clone()).collect();
    let before = reader.tool_rows(Side::Before, first, REACH, &call_ids).await?;
    // Further than a later window looks back, so that a result which that one leaves out shows in this one.
    let after = reader.tool_rows(Side::After, last, REACH + ROWS, &call_ids).await?;
    let (earlier, later) = (first.map(|row| row.head.id), last.map(|row| row.head.id));

    let own: HashSet<RowId> = rows.iter().map(|row| row.head.id).collect();
    let mut entries = paired(before.into_iter().chain(rows).chain(after).collect());
    entries.retain(|entry| {
        own.contains(&entry.row.head.id) || entry.results.iter().any(|result| Some(result.head.id) == target)
    });
    Ok(Window { entries, earlier, later })
}

fn paired(rows: Vec<Row>) -> Vec<Entry> {
    let calls = pairing::calls_answered(rows.iter().map(|row| row.head.link()));
    let mut results: HashMap<usize, Vec<Row>> = HashMap::new();
    let mut others = Vec::new();
    for (position, (row, call)) in rows.into_iter().zip(calls).enumerate() {
        match call {
            Some(call) => results.entry(call).or_default().push(row),
            None => others.push((position, row)),
        }
    }
    others
        .into_iter()
        .map(|(position, row)| Entry { row, results: results.remove(&position).unwrap_or_default() })
        .collect()
}

struct Reader<'a> {
    pool: &'a PgPool,
    session: i64,
}

impl Reader<'_> {
    /// In file order, and whether more lie beyond.
    async fn page(&self, side: Side, from: Option<&Row>, count: usize) -> sqlx::Result<(Vec<Row>, bool)> {
        let mut rows = self.fetch(self.nearest(side, from, count + 1, None)).await?;
        let has_more = rows.len() > count;
        if has_more {
            rows.remove(if side == Side::Before { 0 } else { count });
        }
        Ok((rows, has_more))
    }

    async fn tool_rows(&self, side: Side, edge: Option<&Row>, reach: usize, ids: &[String]) -> sqlx::Result<Vec<Row>> {
        if edge.is_none() || ids.is_empty() {
            return Ok(Vec::new());
        }
        self.fetch(self.nearest(side, edge, reach, Some(ids))).await
    }

    async fn fetch(&self, mut sql: Sql) -> sqlx::Result<Vec<Row>> {
        let cut = |mut row: Row| {
            if let Some((end, _)) = row.text.char_indices().nth(TEXT_CHARS + 1) {
                row.text = row.text[..end].to_owned();
            }
            row
        };
        sql.build().fetch_all(self.pool).await?.iter().map(|row| rows::decode(row).map(cut)).collect()
    }

    fn nearest(&self, side: Side, from: Option<&Row>, count: usize, call_ids: Option<&[String]>) -> Sql {
        let (comparison, order) = if side == Side::Before { ("<", "DESC") } else { (">", "ASC") };
        let mut sql = Sql::new(format!(
            "SELECT r.session_id, r.key, r.seq, r.kind, r.role, r.timestamp, r.truncated, r.preview, r.label, r.tool,
                    r.call_id, r.is_error, r.model, r.uuid, r.parent_uuid, r.files, r.action, s.name AS session,
                    substr(r.text, 1, {}) AS text, r.packed_rest
             FROM (SELECT * FROM rows WHERE hidden = 0 AND session_id = ",
            TEXT_CHARS + 1
        ));
        sql.push_bind(self.session);
        if let Some(Row { head, .. }) = from {
            sql.push(format_args!(" AND (seq, key) {comparison} (")).push_bind(head.seq.cast_signed());
            sql.push(", ").push_bind(head.id.record.signed()).push(")");
        }
        sql.push(format_args!(" ORDER BY seq {order}, key {order} LIMIT {count}) r"));
        sql.push(" JOIN sessions s ON s.id = r.session_id");
        if let Some(call_ids) = call_ids {
            sql.push(" WHERE r.call_id = ANY (").push_bind(call_ids.to_vec()).push(")");
        }
        sql.push(" ORDER BY r.seq, r.key");
        sql
    }
}
